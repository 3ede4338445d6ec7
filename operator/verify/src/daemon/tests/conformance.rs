//! Tests of the conformance checks.

use nodevouch_model::testing::{check_spec, hardened};

use super::*;

type Change = fn(&mut DaemonFacts, &mut ConformanceFacts);

/// Returns the reason of a hardened, running maild, after `change`.
fn conformance_reason(history: &mut History, change: Change) -> Reason {
    let spec = check_spec("maild", json!({"unit": "maild", "user": "mail", "conformance": "Hardened"}));
    let file = UnitFile { path: "/etc/maild.service".into(), removed: false, changed: at(50.0), path_steps: vec![] };
    let mut daemon = running();
    let mut facts = ConformanceFacts { files: vec![(file, hardened())], loaded: true, ..Default::default() };
    daemon.processes[0].confinement =
        Confinement { no_new_privileges: true, seccomp: true, bounding: 0, ambient: 0, umask: 0o077 };
    change(&mut daemon, &mut facts);
    let (finding, _) = history.judge(&spec, &daemon);
    history.judge_conformance(&spec, &daemon, &facts, finding).outcome.reason
}

#[test]
fn a_hardened_unit_counts_only_for_a_process_that_has_its_settings() {
    let cases: [(Change, Reason); 15] = [
        (|_, _| {}, Running),
        (|_, facts| facts.files[0].1 += "UMask=0", UnitNotHardened),
        (|_, facts| facts.loaded = false, RestartRequired),
        (|_, facts| facts.mounts = Some(Mounts::default()), RestartRequired),
        (|daemon, _| unit(daemon).needs_reload = true, RestartRequired),
        (|_, facts| facts.files[0].0.changed = at(101.0), RestartRequired),
        (|_, facts| facts.files[0].0.changed = at(2000.0), ClockStepped),
        (|daemon, _| daemon.processes[0].confinement.no_new_privileges = false, RestartRequired),
        (|daemon, _| daemon.processes[0].confinement.seccomp = false, RestartRequired),
        (|daemon, _| daemon.processes[0].confinement.bounding = 1, RestartRequired),
        (|daemon, _| daemon.processes[0].confinement.ambient = 1, RestartRequired),
        (|daemon, _| daemon.processes[0].confinement.umask = 0o022, RestartRequired),
        (
            |_, facts| {
                facts.replaced.push(Unit { load: LoadState::Masked, active: ActiveState::Active, ..Default::default() })
            },
            ReplacedUnitNotMasked,
        ),
        (
            |daemon, facts| {
                unit(daemon).active = ActiveState::Failed;
                facts.loaded = false;
            },
            UnitFailed,
        ),
        (
            |daemon, facts| {
                unit(daemon).active = ActiveState::Activating;
                facts.loaded = false;
            },
            Starting,
        ),
    ];
    for (index, (change, expected)) in cases.into_iter().enumerate() {
        assert_eq!(conformance_reason(&mut History::default(), change), expected, "case {index}");
    }
}

#[test]
fn a_process_that_was_seen_under_other_files_needs_a_restart_whatever_their_dates() {
    let before: [Change; 2] = [|_, facts| facts.loaded = false, |_, facts| facts.files[0].1 += "ProtectHome=no"];
    for change in before {
        let mut history = History::default();
        conformance_reason(&mut history, change);
        assert_eq!(conformance_reason(&mut history, |_, _| {}), RestartRequired);
        assert_eq!(conformance_reason(&mut history, |daemon, _| daemon.processes[0].id.pid = 8), Running);
    }
}
