//! Fixtures for tests of the executor's decisions: the daemon `d`, and its dependent `e`.
#![allow(clippy::panic, clippy::unwrap_used, reason = "a test fails by panicking")]

use nodevouch_api::{Action, DaemonRun, Intent, Reason, TransitionReason::*, UnitEvidence, UnitState};
pub use nodevouch_model::testing::clocks;
use nodevouch_model::{
    journal::{InFlight, JournalEvent, JournalState},
    observer::{DeclarationResult, Frame, FrameCause, SCHEMA, Snapshot, UnitSnapshot},
    testing::{at, wall},
};
use serde_json::json;

use crate::{
    admit::{Allowlist, admit},
    postcondition::{Postcondition, Progress},
    session::{Observed, Session},
};

pub type Change = fn(&mut UnitSnapshot);

pub fn intent(action: Action) -> Intent {
    let intent = json!({
        "proposal": "p", "manifest": "m", "daemon": "d", "action": action, "unit": "d.service", "affected": ["e.service"],
        "timeoutMillis": 20_000, "soakMillis": 5000, "expiresAt": wall(120).to_string(), "proposer": "alice",
    });
    serde_json::from_value(intent).unwrap()
}

/// Verified, with the process that started at that second.
pub fn look(started: u32) -> UnitSnapshot {
    UnitSnapshot {
        unit: UnitEvidence {
            name: "d.service".into(),
            state: UnitState::Running,
            dependents: vec!["e.service".into()],
            ..Default::default()
        },
        run: DaemonRun {
            invocation_id: Some(started.to_string()),
            process_id: Some(started),
            process_start_ticks: Some(started.into()),
        },
        started: Some(at(started.into())),
        can_reload: true,
        company: [("e.service".into(), "1".into())].into(),
        verdicts: [Reason::Running, Reason::HealthActive]
            .map(|reason| DeclarationResult { declaration: "d".into(), reason, message: String::new() })
            .into(),
        ..Default::default()
    }
}

pub fn observed(session: u64, boot: &str, look: UnitSnapshot, now: f64) -> Observed {
    let mut session = Session::new(session, at(now));
    let snapshot =
        Some(Snapshot { request: session.ask(at(now)), taken: at(now), boot_id: boot.into(), look: Some(look) });
    let (schema, instance, path, cause) = (SCHEMA.into(), String::new(), String::new(), FrameCause::Hello);
    let frame = Frame { schema, instance, sequence: 0, epoch: 0, monotonic: at(now), cause, path, snapshot };
    session.receive(&serde_json::to_vec(&frame).unwrap(), at(now)).unwrap().unwrap()
}

pub fn limits() -> Allowlist {
    let (units, directives) =
        (["d", "e*", "dbus", "kubelet"].map(String::from).into(), vec!["N*".into(), "Private*".into(), "User".into()]);
    Allowlist { units, directives, ..Default::default() }
}

pub fn open(action: Action) -> InFlight {
    let (intent, observed) = (intent(action), observed(1, "boot", look(1), 100.0));
    admit(&intent, Some(&observed), &limits(), &JournalState::default(), clocks(100.0)).unwrap().begin("id", at(100.0))
}

/// Looks once a second from 101 on, and gives the end and its time. `host` changes the look, or breaks the link.
pub fn proven(
    mut open: InFlight,
    acted: bool,
    host: impl Fn(u32, &mut UnitSnapshot) -> Option<u64>,
) -> (nodevouch_api::TransitionReason, u32) {
    let mut proof = Postcondition::new(at(101.0));
    open.acted = acted.then_some(at(100.5));
    for second in 101..999 {
        let (mut look, now) = (look(if open.intent.action == Action::Reload { 1 } else { 100 }), f64::from(second));
        let observed = host(second, &mut look)
            .map(|session| observed(session, if session == 0 { "next" } else { "boot" }, look, now));
        loop {
            match proof.look(&open, observed.as_ref(), clocks(now)) {
                Progress::Note(JournalEvent::Acted(at)) => open.acted = Some(at),
                Progress::Note(JournalEvent::Seen(run)) => open.first = Some(run),
                Progress::Wait(_) | Progress::Note(_) => break,
                Progress::Proven => return (Proven, second),
                Progress::Failed(cause) => return (cause.reason, second),
            }
        }
    }
    panic!("it never ends")
}
