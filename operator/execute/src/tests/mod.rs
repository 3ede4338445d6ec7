//! Tests of admission, the postcondition and the journal. `crashes` tests the whole state machine.

mod crashes;

use nodevouch_api::{
    Action, DaemonRun, Intent, PendingFiles, Reason, Step, TransitionReason::*, TransitionRecord, UnitState,
};
use nodevouch_model::{
    init::InitSystem,
    journal::{InFlight, Journal, JournalEvent, JournalState},
    observer::UnitSnapshot,
    testing::{at, wall},
    whole_seconds,
};
use serde_json::json;

use crate::{admit, testing::*};

#[test]
fn the_executor_refuses_what_its_allowlist_or_a_fresh_snapshot_forbids() {
    let refusal = |intent: &Intent, edit: SnapshotEdit, now| {
        let mut snapshot = snapshot_started_at(1);
        edit(&mut snapshot);
        admit(intent, Some(&observed(1, "boot", snapshot, 100.0)), &allowlist(), &JournalState::default(), clocks(now))
            .err()
            .map(|cause| cause.reason)
    };
    let cases: [(SnapshotEdit, _); 9] = [
        (|_| {}, None),
        (|snapshot| snapshot.unit.name = "other.service".into(), Some(UnitNotAllowed)),
        (|snapshot| snapshot.unit.dependents.push("other.service".into()), Some(UnitNotAllowed)),
        (|snapshot| snapshot.unit.dependents.push("dbus.service".into()), Some(UnitNotAllowed)),
        (|snapshot| snapshot.unit.conflicts.push("kubelet.service".into()), Some(UnitNotAllowed)),
        (|snapshot| snapshot.unit.truncated = true, Some(UnitNotAllowed)),
        (|snapshot| snapshot.init = InitSystem::OpenRc, Some(Unsupported)),
        (|snapshot| snapshot.unit.dependents.push("e2.service".into()), Some(FactsChanged)),
        (|snapshot| snapshot.unit.name = "e3.service".into(), Some(FactsChanged)),
    ];
    let restart = intent(Action::Restart);
    for (index, (edit, expected)) in cases.into_iter().enumerate() {
        assert_eq!(refusal(&restart, edit, 100.75), expected, "case {index}");
    }
    assert_eq!([100.76, 121.0].map(|now| refusal(&restart, |_| {}, now)), [Some(ObserverUnavailable), Some(Expired)]);
    assert_eq!(
        refusal(&Intent { assumes: Some(UnitState::Failed), ..restart.clone() }, |_| {}, 100.0),
        Some(FactsChanged)
    );
    assert_eq!(
        refusal(&Intent { only_if_reason: vec![Reason::WrongUser], ..restart }, |_| {}, 100.0),
        Some(FactsChanged)
    );
    assert_eq!(refusal(&intent(Action::Reload), |snapshot| snapshot.can_reload = false, 100.0), Some(Unsupported));
}

#[test]
fn the_executor_reboots_only_with_its_own_flag_and_under_systemd() {
    let refusal = |reboot, edit: SnapshotEdit| {
        let mut snapshot = UnitSnapshot::default();
        edit(&mut snapshot);
        let allowlist = nodevouch_model::allowlist::Allowlist { reboot, units: vec!["*".into()], ..Default::default() };
        let observed = observed(1, "boot", snapshot, 100.0);
        admit(&intent(Action::Reboot), Some(&observed), &allowlist, &JournalState::default(), clocks(100.0))
            .err()
            .map(|cause| cause.reason)
    };
    assert_eq!(refusal(true, |_| {}), None);
    assert_eq!(refusal(false, |_| {}), Some(RebootNotAllowed));
    assert_eq!(refusal(true, |node| node.busy = true), Some(FactsChanged));
    assert_eq!(refusal(true, |node| node.init = InitSystem::OpenRc), Some(Unsupported));
}

#[test]
fn the_approval_of_a_stop_covers_one_start_within_a_day_of_its_end() {
    let stop = |then_start| {
        let mut stop = begun(Action::Stop);
        stop.intent.override_ = serde_json::from_value(
            json!({"desired": "Stopped", "until": wall(200).to_string(), "thenStart": then_start}),
        )
        .unwrap();
        stop
    };
    let refusal = |journaled: Vec<InFlight>, stop_name: &str, now| {
        let mut journal = Journal::default();
        journaled.into_iter().for_each(|in_flight| drop(end(&mut journal, in_flight, Step::Succeeded)));
        let start = Intent {
            manifest: "start".into(),
            approved_with: Some(stop_name.into()),
            expires_at: whole_seconds(wall(999_999)),
            ..intent(Action::Start)
        };
        let observed = observed(1, "boot", snapshot_started_at(1), now);
        admit(&start, Some(&observed), &allowlist(), journal.state(), clocks(now)).err().map(|cause| cause.reason)
    };
    let lift = || InFlight { intent: intent(Action::LiftOverride), ..begun(Action::Stop) };
    assert_eq!(refusal(vec![stop(true)], "p", 199.0), Some(Overridden));
    assert_eq!(refusal(vec![stop(true)], "p", 200.0), None);
    assert_eq!(refusal(vec![stop(true), lift()], "p", 150.0), None);
    for (journaled, stop_name, now) in [
        (vec![stop(true)], "other", 200.0),
        (vec![stop(true)], "p", 90_000.0),
        (vec![stop(true), lift()], "p", 90_000.0),
        (vec![stop(false)], "p", 200.0),
        (vec![stop(false), lift()], "p", 150.0),
        (vec![stop(true), begun(Action::Start)], "p", 200.0),
        (vec![stop(true), lift(), begun(Action::Start)], "p", 150.0),
        (Vec::new(), "p", 200.0),
    ] {
        assert_eq!(refusal(journaled.clone(), stop_name, now), Some(FactsChanged), "{journaled:#?}");
    }
}

#[test]
fn the_executor_loads_no_other_files_than_those_that_were_decided_on() {
    let refusal = |action, decided: Option<&str>, found: Option<&str>, files_changing| {
        let mut snapshot = snapshot_started_at(1);
        snapshot.unit.pending = found.map(|id| PendingFiles { id: id.into(), ..Default::default() }.into());
        snapshot.unit.files_changing = files_changing;
        let intent = Intent { loads: decided.map(String::from), ..intent(action) };
        let observed = observed(1, "boot", snapshot, 100.0);
        admit(&intent, Some(&observed), &allowlist(), &JournalState::default(), clocks(100.0))
            .err()
            .map(|cause| cause.reason)
    };
    assert_eq!(refusal(Action::Restart, Some("a"), Some("a"), false), None);
    assert_eq!(refusal(Action::Restart, Some("a"), None, false), None);
    assert_eq!(refusal(Action::Restart, Some("a"), Some("b"), false), Some(FactsChanged));
    assert_eq!(refusal(Action::Restart, None, Some("b"), false), Some(FactsChanged));
    assert_eq!(refusal(Action::Restart, None, None, true), Some(ObserverUnavailable));
    assert_eq!(refusal(Action::Stop, None, Some("b"), true), None);
}

#[test]
fn a_restart_is_proven_by_one_new_run_that_stays_verified_through_a_whole_soak() {
    // The seconds during which the snapshot is edited, the edit, and the outcome with its second.
    let cases: [(std::ops::Range<u32>, SnapshotEdit, _); 14] = [
        (0..0, |_| {}, (Proven, 106)),
        (0..200, |snapshot| *snapshot = snapshot_started_at(1), (NotProven, 121)),
        (0..200, |snapshot| *snapshot = snapshot_started_at(99), (NotProven, 121)),
        (105..200, |snapshot| *snapshot = snapshot_started_at(105), (DiedAgain, 105)),
        (0..200, |snapshot| snapshot.restarts = 1, (DiedAgain, 101)),
        (
            0..200,
            |snapshot| {
                snapshot.unit.state = UnitState::Failed;
                snapshot.run = DaemonRun::default();
                snapshot.started = None;
            },
            (DiedAgain, 104),
        ),
        (0..110, |snapshot| snapshot.verdicts[1].reason = Reason::HealthSilent, (Proven, 115)),
        (104..105, |snapshot| snapshot.verdicts[1].reason = Reason::HealthDegraded, (NotProven, 104)),
        (104..105, |snapshot| snapshot.verdicts[1].reason = Reason::HealthWarming, (Proven, 110)),
        (104..200, |snapshot| snapshot.worsened = at(103.5), (Proven, 109)),
        (0..200, |snapshot| snapshot.health_observed_at = Some(at(100.4)), (NotProven, 121)),
        (0..200, |snapshot| snapshot.health_observed_at = Some(at(100.6)), (Proven, 106)),
        (0..200, |snapshot| snapshot.running_dependents.clear(), (NotProven, 121)),
        (104..200, |snapshot| snapshot.running_dependents.values_mut().for_each(String::clear), (Proven, 109)),
    ];
    for (index, (during, edit, expected)) in cases.into_iter().enumerate() {
        let host = |second, snapshot: &mut UnitSnapshot| {
            if during.contains(&second) {
                edit(snapshot);
            }
            Some(1)
        };
        assert_eq!(prove(begun(Action::Restart), true, host), expected, "case {index}");
    }
}

#[test]
fn a_new_session_starts_the_soak_again_and_a_lost_link_or_a_reboot_proves_nothing() {
    let after = |session| prove(begun(Action::Restart), true, |second, _| if second < 104 { Some(1) } else { session });
    assert_eq!([after(Some(2)), after(None), after(Some(0))], [(Proven, 109), (NotProven, 129), (Interrupted, 104)]);
}

#[test]
fn after_a_crash_the_evidence_says_what_was_done_and_a_reload_keeps_its_process() {
    let running = |started| {
        move |_, snapshot: &mut UnitSnapshot| {
            *snapshot = snapshot_started_at(started);
            Some(1)
        }
    };
    assert_eq!(prove(begun(Action::Restart), false, running(100)), (Proven, 106));
    assert_eq!(prove(begun(Action::Restart), false, running(1)), (Interrupted, 105));
    assert_eq!(prove(begun(Action::Start), false, running(1)), (Proven, 106));
    assert_eq!(prove(begun(Action::Reload), false, running(1)), (Interrupted, 101));
    assert_eq!(prove(begun(Action::Reload), true, running(1)), (Proven, 106));
    assert_eq!(prove(begun(Action::Reload), true, running(100)), (DiedAgain, 101));
}

/// Journals a whole transition that ends at `step`. Returns the journal's file.
fn carry_out(journal: &mut Journal, manifest: String, step: Step) -> Vec<u8> {
    let mut in_flight = begun(Action::Restart);
    in_flight.intent.manifest = manifest;
    end(journal, in_flight, step)
}

fn end(journal: &mut Journal, in_flight: InFlight, step: Step) -> Vec<u8> {
    let record = json!({
        "id": "id", "proposal": "p", "daemon": "d", "action": "Restart", "proposer": "alice",
        "step": step, "reason": "Proven", "message": "", "time": whole_seconds(wall(0)),
    });
    journal.append(JournalEvent::Began(in_flight.into())).unwrap();
    journal.append(JournalEvent::Ended(serde_json::from_value::<TransitionRecord>(record).unwrap().into())).unwrap()
}

#[test]
fn the_journal_stays_bounded_remembers_what_was_carried_out_and_shows_any_edit() {
    let mut journal = Journal::default();
    carry_out(&mut journal, "m".into(), Step::Failed);
    let short = carry_out(&mut journal, "refused".into(), Step::Refused);
    let long =
        (0..300).map(|n| carry_out(&mut journal, n.to_string(), Step::Succeeded)).fold(Vec::new(), |_, last| last);
    let read = Journal::parse(&long).unwrap();
    assert!(read.state() == journal.state() && long.split(|byte| *byte == b'\n').count() <= 257);
    assert_eq!(["m", "299", "refused"].map(|manifest| read.state().has_carried_out(manifest)), [true, true, false]);
    let intent = intent(Action::Restart);
    let observed = observed(1, "boot", snapshot_started_at(1), 100.0);
    assert_eq!(
        admit(&intent, Some(&observed), &allowlist(), read.state(), clocks(100.0)).unwrap_err().reason,
        AlreadyCarriedOut
    );

    let text = String::from_utf8(short).unwrap();
    let without = |gone| {
        text.lines().enumerate().filter(|(index, _)| *index != gone).map(|(_, line)| format!("{line}\n")).collect()
    };
    for damaged in [
        text.replace("alice", "bob"),
        text.replace("\"version\":1", "\"version\":2"),
        text[..text.len() - 9].into(),
        without(0),
        without(2),
        String::new(),
    ] {
        assert!(Journal::parse(damaged.as_bytes()).is_err(), "{damaged}");
    }
}
