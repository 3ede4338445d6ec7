mod crashes;

use nodevouch_api::{Action, DaemonRun, Intent, Reason, Step, TransitionReason::*, TransitionRecord, UnitState};
use nodevouch_model::{
    init::InitSystem,
    journal::{Journal, JournalEvent, JournalState},
    observer::UnitSnapshot,
    testing::{at, wall},
    whole_seconds,
};
use serde_json::json;

use crate::{admit, testing::*};

#[test]
fn the_executor_refuses_what_its_own_limits_or_a_fresh_look_forbid() {
    let refusal = |intent: &Intent, change: Change, now| {
        let mut look = look(1);
        change(&mut look);
        admit(intent, Some(&observed(1, "boot", look, 100.0)), &limits(), &JournalState::default(), clocks(now))
            .err()
            .map(|it| it.reason)
    };
    let cases: [(Change, _); 9] = [
        (|_| {}, None),
        (|look| look.unit.name = "other.service".into(), Some(UnitNotAllowed)),
        (|look| look.unit.dependents.push("other.service".into()), Some(UnitNotAllowed)),
        (|look| look.unit.dependents.push("dbus.service".into()), Some(UnitNotAllowed)),
        (|look| look.unit.conflicts.push("kubelet.service".into()), Some(UnitNotAllowed)),
        (|look| look.unit.truncated = true, Some(UnitNotAllowed)),
        (|look| look.init = InitSystem::OpenRc, Some(Unsupported)),
        (|look| look.unit.dependents.push("e2.service".into()), Some(FactsChanged)),
        (|look| look.unit.name = "e3.service".into(), Some(FactsChanged)),
    ];
    let restart = intent(Action::Restart);
    for (index, (change, expected)) in cases.into_iter().enumerate() {
        assert_eq!(refusal(&restart, change, 100.75), expected, "case {index}");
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
    assert_eq!(refusal(&intent(Action::Reload), |look| look.can_reload = false, 100.0), Some(Unsupported));
}

#[test]
fn a_restart_is_proven_by_one_new_run_that_stays_verified_through_a_whole_soak() {
    let cases: [(std::ops::Range<u32>, Change, _); 14] = [
        (0..0, |_| {}, (Proven, 106)),
        (0..200, |it| *it = look(1), (NotProven, 121)),
        (0..200, |it| *it = look(99), (NotProven, 121)),
        (105..200, |it| *it = look(105), (DiedAgain, 105)),
        (0..200, |it| it.restarts = 1, (DiedAgain, 101)),
        (
            0..200,
            |it| (it.unit.state, it.run, it.started) = (UnitState::Failed, DaemonRun::default(), None),
            (DiedAgain, 104),
        ),
        (0..110, |it| it.verdicts[1].reason = Reason::HealthSilent, (Proven, 115)),
        (104..105, |it| it.verdicts[1].reason = Reason::HealthDegraded, (NotProven, 104)),
        (104..105, |it| it.verdicts[1].reason = Reason::HealthWarming, (Proven, 110)),
        (104..200, |it| it.worsened = at(103.5), (Proven, 109)),
        (0..200, |it| it.heard = Some(at(100.4)), (NotProven, 121)),
        (0..200, |it| it.heard = Some(at(100.6)), (Proven, 106)),
        (0..200, |it| it.company.clear(), (NotProven, 121)),
        (104..200, |it| it.company.values_mut().for_each(String::clear), (Proven, 109)),
    ];
    for (index, (during, change, expected)) in cases.into_iter().enumerate() {
        let host = |second, look: &mut UnitSnapshot| {
            during.contains(&second).then(|| change(look));
            Some(1)
        };
        assert_eq!(proven(open(Action::Restart), true, host), expected, "case {index}");
    }
}

#[test]
fn a_new_session_starts_the_soak_again_and_a_lost_link_or_a_reboot_proves_nothing() {
    let after = |session| proven(open(Action::Restart), true, |second, _| if second < 104 { Some(1) } else { session });
    assert_eq!([after(Some(2)), after(None), after(Some(0))], [(Proven, 109), (NotProven, 129), (Interrupted, 104)]);
}

#[test]
fn after_a_crash_the_evidence_says_what_was_done_and_a_reload_keeps_its_process() {
    let running = |started| {
        move |_, it: &mut UnitSnapshot| {
            *it = look(started);
            Some(1)
        }
    };
    assert_eq!(proven(open(Action::Restart), false, running(100)), (Proven, 106));
    assert_eq!(proven(open(Action::Restart), false, running(1)), (Interrupted, 105));
    assert_eq!(proven(open(Action::Start), false, running(1)), (Proven, 106));
    assert_eq!(proven(open(Action::Reload), false, running(1)), (Interrupted, 101));
    assert_eq!(proven(open(Action::Reload), true, running(1)), (Proven, 106));
    assert_eq!(proven(open(Action::Reload), true, running(100)), (DiedAgain, 101));
}

fn carry_out(journal: &mut Journal, manifest: String, step: Step) -> Vec<u8> {
    let mut open = open(Action::Restart);
    open.intent.manifest = manifest;
    let record = json!({"id": "id", "proposal": "p", "daemon": "d", "action": "Restart", "proposer": "alice", "step": step, "reason": "Proven", "message": "", "time": whole_seconds(wall(0))});
    journal.append(JournalEvent::Began(open.into())).unwrap();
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
    assert!(read.memory() == journal.memory() && long.split(|byte| *byte == b'\n').count() <= 257);
    assert_eq!(["m", "299", "refused"].map(|manifest| read.memory().has_carried_out(manifest)), [true, true, false]);
    let (intent, observed) = (intent(Action::Restart), observed(1, "boot", look(1), 100.0));
    assert_eq!(
        admit(&intent, Some(&observed), &limits(), read.memory(), clocks(100.0)).unwrap_err().reason,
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
