//! Tests of the conformance checks.

use nodevouch_model::testing::{check_spec, hardened};

use super::*;

type Change = fn(&mut DaemonFacts, &mut ConformanceFacts);

/// Returns the reasons of a hardened, running maild, after `change`.
fn conformance_reasons(change: Change) -> Vec<Reason> {
    let spec = check_spec("maild", json!({"unit": "maild", "user": "mail", "conformance": "Hardened"}));
    let file = UnitFile { path: "/etc/maild.service".into(), path_steps: vec![] };
    let mut daemon = running();
    let mut facts = ConformanceFacts { files: vec![(file, hardened())], ..Default::default() };
    daemon.processes[0].confinement =
        Confinement { no_new_privileges: true, seccomp: true, bounding: 0, ambient: 0, umask: 0o077 };
    change(&mut daemon, &mut facts);
    let (finding, _) = History::default().judge(&spec, &daemon);
    let finding = judge_conformance(&spec, &daemon, &facts, &compare_unit(&daemon, 50.0), finding);
    finding.outcomes().map(|outcome| outcome.reason).collect()
}

#[test]
fn a_hardened_unit_counts_only_for_a_process_that_has_its_settings() {
    let cases: [(Change, Reason); 12] = [
        (|_, _| {}, Running),
        (|_, facts| facts.files[0].1 += "UMask=0", UnitNotHardened),
        (|_, facts| facts.mounts = Some(Mounts::default()), RestartRequired),
        (|daemon, _| unit(daemon).files_loaded = FilesLoaded::No, RestartRequired),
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
            |daemon, _| {
                unit(daemon).active = ActiveState::Failed;
                unit(daemon).files_loaded = FilesLoaded::No;
            },
            UnitFailed,
        ),
        (
            |daemon, _| {
                unit(daemon).active = ActiveState::Activating;
                unit(daemon).files_loaded = FilesLoaded::No;
            },
            Starting,
        ),
    ];
    for (index, (change, expected)) in cases.into_iter().enumerate() {
        assert_eq!(conformance_reasons(change)[0], expected, "case {index}");
    }
}

#[test]
fn a_directive_that_the_files_lack_too_asks_for_no_restart() {
    let reasons = conformance_reasons(|daemon, facts| {
        facts.files[0].1 += "UMask=0";
        daemon.processes[0].confinement.umask = 0;
    });
    assert_eq!(reasons, [UnitNotHardened]);
}
