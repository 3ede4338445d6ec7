//! Fixtures for tests of the executor's decisions: the daemon `d`, and its dependent `e`.
#![allow(clippy::panic, clippy::unwrap_used, reason = "a test fails by panicking")]

use nodevouch_api::{Action, DaemonRun, Intent, Reason, TransitionReason::*, UnitEvidence, UnitState};
pub use nodevouch_model::testing::clocks;
use nodevouch_model::{
    allowlist::Allowlist,
    journal::{InFlight, JournalEvent, JournalState},
    observer::{DeclarationResult, Frame, FrameCause, SCHEMA, Snapshot, UnitSnapshot},
    testing::{at, wall},
};
use serde_json::json;

use crate::{
    admit::admit,
    postcondition::{Postcondition, Progress},
    session::{Observed, Session},
};

/// Alters a snapshot for one test case.
pub type SnapshotEdit = fn(&mut UnitSnapshot);

/// An intent for `d`, with a timeout of 20 s and a soak of 5 s, that expires at second 120.
pub fn intent(action: Action) -> Intent {
    let intent = json!({
        "proposal": "p", "manifest": "m", "daemon": "d", "action": action, "unit": "d.service",
        "affected": ["e.service"], "timeoutMillis": 20_000, "soakMillis": 5000,
        "expiresAt": wall(120).to_string(), "proposer": "alice",
    });
    serde_json::from_value(intent).unwrap()
}

/// A snapshot of `d`, verified and running with `e`, whose process started at second `started`.
pub fn snapshot_started_at(started: u32) -> UnitSnapshot {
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
        running_dependents: [("e.service".into(), "1".into())].into(),
        verdicts: [Reason::Running, Reason::HealthActive]
            .map(|reason| DeclarationResult { declaration: "d".into(), reason, message: String::new() })
            .into(),
        ..Default::default()
    }
}

/// Passes `snapshot` through a new session with this number, at second `now` of the boot `boot_id`.
pub fn observed(session: u64, boot_id: &str, snapshot: UnitSnapshot, now: f64) -> Observed {
    let mut session = Session::new(session, at(now));
    let request = session.ask(at(now));
    let frame = Frame {
        schema: SCHEMA.into(),
        instance: String::new(),
        sequence: 0,
        epoch: 0,
        monotonic: at(now),
        cause: FrameCause::Hello,
        path: String::new(),
        snapshot: Some(Snapshot { request, taken: at(now), boot_id: boot_id.into(), unit_snapshot: Some(snapshot) }),
    };
    session.receive(&serde_json::to_vec(&frame).unwrap(), at(now)).unwrap().unwrap()
}

pub fn allowlist() -> Allowlist {
    Allowlist {
        units: ["d", "e*", "dbus", "kubelet"].map(String::from).into(),
        directives: vec!["N*".into(), "Private*".into(), "User".into()],
        ..Default::default()
    }
}

/// The journal's entry for an action that began at second 100, on a process that started at second 1.
pub fn begun(action: Action) -> InFlight {
    let intent = intent(action);
    let observed = observed(1, "boot", snapshot_started_at(1), 100.0);
    admit(&intent, Some(&observed), &allowlist(), &JournalState::default(), clocks(100.0))
        .unwrap()
        .begin("id", at(100.0))
}

/// Checks the postcondition once a second from second 101 on. Returns the outcome's reason, and the second at which it
/// came.
///
/// `acted` says whether the end of the job was journaled. `host` may alter each second's snapshot, and returns the
/// number of the session that delivers it: `None` if the link is down, and 0 if the node has rebooted.
pub fn prove(
    mut in_flight: InFlight,
    acted: bool,
    host: impl Fn(u32, &mut UnitSnapshot) -> Option<u64>,
) -> (nodevouch_api::TransitionReason, u32) {
    let mut postcondition = Postcondition::new(at(101.0));
    in_flight.acted = acted.then_some(at(100.5));
    for second in 101..999 {
        let now = f64::from(second);
        let mut snapshot = snapshot_started_at(if in_flight.intent.action == Action::Reload { 1 } else { 100 });
        let observed = host(second, &mut snapshot).map(|session| {
            let boot_id = if session == 0 { "next" } else { "boot" };
            observed(session, boot_id, snapshot, now)
        });
        loop {
            match postcondition.check(&in_flight, observed.as_ref(), clocks(now)) {
                Progress::Append(JournalEvent::Acted(at)) => in_flight.acted = Some(at),
                Progress::Append(JournalEvent::Seen(run)) => in_flight.first_run = Some(run),
                Progress::Wait(_) | Progress::Append(_) => break,
                Progress::Proven => return (Proven, second),
                Progress::Failed(cause) => return (cause.reason, second),
            }
        }
    }
    panic!("it never ends")
}
