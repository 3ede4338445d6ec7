use nodevouch_api::{MAX_HISTORY_ENTRIES, Step, TransitionRecord};
use nodevouch_model::{
    journal::InFlight,
    testing::{clocks, wall},
};
use serde_json::{Value, from_value, json};

use super::*;

/// A node with the daemons `d` and `e`.
struct Node {
    recorder: NodeRecorder,
    boot_id: String,
    checks: BTreeMap<&'static str, CheckResult>,
    in_flight: Option<InFlight>,
    ended: Vec<TransitionRecord>,
    now: f64,
}

fn recorder(stored: Stored) -> NodeRecorder {
    let identities = ["d", "e"].map(|name| json!({"name": name, "objectUid": "", "unit": name}));
    let mut recorder = NodeRecorder::new(stored);
    recorder.set_spec(&from_value(json!({"renewIntervalSeconds": 2, "identities": identities})).unwrap());
    recorder
}

impl Node {
    fn new() -> Self {
        let recorder = recorder(Stored::default());
        let mut node =
            Self { recorder, boot_id: "a".into(), checks: BTreeMap::new(), in_flight: None, ended: vec![], now: 0.0 };
        node.show("d", Reason::Running, Some(1));
        node.show("e", Reason::Running, Some(2));
        node
    }

    fn show(&mut self, daemon: &'static str, reason: Reason, pid: Option<u32>) {
        self.show_with(daemon, reason, pid, json!({}));
    }

    /// Observes the daemon ten seconds later. `unit` has more fields of its unit's evidence.
    fn show_with(&mut self, daemon: &'static str, reason: Reason, pid: Option<u32>, mut unit: Value) {
        unit["name"] = json!(format!("{daemon}.service"));
        unit["state"] = json!(if pid.is_some() { "Running" } else { "Stopped" });
        let evidence =
            pid.map(|pid| json!({"processId": pid, "processStartTicks": 1, "executableSha256": pid.to_string()}));
        let check = json!({"kind": "DaemonIdentity", "name": daemon, "digest": "", "verdict": reason.verdict(), "reason": reason,
            "message": "it is so; do this", "since": wall(0).to_string(), "unit": unit, "evidence": evidence});
        self.checks.insert(daemon, from_value(check).unwrap());
        self.wait(10.0);
    }

    fn wait(&mut self, seconds: f64) {
        self.now += seconds;
        let checks = Vec::from_iter(self.checks.values().cloned());
        let Self { boot_id, in_flight, ended, .. } = self;
        let seen =
            Observation { boot_id, checks: &checks, checks_current_at: None, in_flight: in_flight.as_ref(), ended };
        self.recorder.observe(&seen, clocks(self.now));
    }

    fn restart_reporter(&mut self) {
        self.recorder = recorder(from_value(json!(self.recorder.stored())).unwrap());
    }

    fn begin_restart_of_d(&mut self) {
        let intent = json!({"proposal": "p", "manifest": "", "daemon": "d", "action": "Restart", "unit": "d.service",
            "timeoutMillis": 1, "soakMillis": 1, "expiresAt": wall(0).to_string(), "proposer": "alice"});
        let in_flight = json!({"id": "t", "intent": intent, "bootId": "a", "began": 0, "before": {}, "restartsBefore": 0,
            "faultsBefore": [], "names": [], "dependents": []});
        self.in_flight = from_value(in_flight).unwrap();
        self.wait(1.0);
    }

    fn end_transition(&mut self, step: Step) {
        let record = json!({"id": "t", "proposal": "p", "daemon": "d", "action": "Restart", "proposer": "alice", "step": step,
            "reason": "Proven", "message": "", "time": wall(self.now as i64).to_string()});
        self.in_flight = None;
        self.ended = vec![from_value(record).unwrap()];
        self.wait(0.0);
    }

    fn entries(&self) -> &[HistoryEntry] {
        self.recorder.stored().entries()
    }

    fn events(&self) -> String {
        self.entries().iter().map(|entry| entry.event.to_string()).collect::<Vec<_>>().join(" ")
    }
}

#[test]
fn a_healthy_node_has_no_history_and_an_unknown_daemon_adds_none() {
    let mut node = Node::new();
    node.show("d", Reason::HostUnreadable, None);
    node.restart_reporter();
    node.show("d", Reason::Running, Some(1));
    assert_eq!(node.events(), "");
}

#[test]
fn a_death_is_one_failure_with_its_last_reason_and_its_exit() {
    let mut node = Node::new();
    node.show("d", Reason::ProcessExited, None);
    node.now -= 9.5;
    node.show_with("d", Reason::UnitFailed, None, json!({"lastExit": {"status": 3, "result": "exit-code"}}));
    node.wait(60.0);
    node.show("d", Reason::Running, Some(3));
    assert_eq!(node.events(), "ProcessChanged Failed ProcessChanged Recovered");
    let failure = &node.entries()[1];
    assert_eq!((failure.reason, &*failure.message), (Some(Reason::UnitFailed), "it is so: exit status 3"));
}

#[test]
fn the_next_reporter_records_what_happened_meanwhile_and_repeats_nothing() {
    let mut node = Node::new();
    node.show("e", Reason::FileChanged, Some(2));
    node.restart_reporter();
    node.show("d", Reason::Running, Some(3));
    assert_eq!(node.events(), "Stale ProcessChanged");
    node.restart_reporter();
    node.boot_id = "b".into();
    node.checks.clear();
    node.show("d", Reason::Running, Some(4));
    node.show("e", Reason::Running, Some(5));
    assert_eq!(node.events(), "Stale ProcessChanged Booted Recovered");
}

#[test]
fn a_transition_explains_its_own_restart_and_no_other() {
    let mut node = Node::new();
    node.begin_restart_of_d();
    node.show("d", Reason::UnitInactive, None);
    node.restart_reporter();
    node.show("d", Reason::Running, Some(3));
    node.show("e", Reason::Running, Some(4));
    node.end_transition(Step::Succeeded);
    node.wait(2.0);
    node.show("d", Reason::Running, Some(5));
    node.end_transition(Step::Failed);
    assert_eq!(node.events(), "ProcessChanged Transition ProcessChanged");
    let transition = node.entries()[1].transition.as_ref().unwrap();
    let executables =
        [&transition.before, &transition.after].map(|digests| digests.clone().unwrap().executable.unwrap());
    assert_eq!((transition.record.step, executables), (Step::Failed, ["1", "3"].map(String::from)));
}

#[test]
fn a_daemon_that_a_transition_leaves_down_has_failed() {
    let mut node = Node::new();
    node.begin_restart_of_d();
    node.show("d", Reason::UnitFailed, None);
    node.end_transition(Step::Failed);
    assert!(node.recorder.deadline().is_some());
    node.wait(1.0);
    assert_eq!((&*node.events(), node.recorder.deadline()), ("Transition Failed", None));
}

#[test]
fn only_the_first_start_after_an_override_follows_it() {
    let mut node = Node::new();
    let held = json!({"override": {"terms": {"desired": "Stopped"}, "holder": "alice", "through": "other.service"}});
    node.show_with("d", Reason::Overridden, None, held);
    node.show("d", Reason::UnitInactive, None);
    node.show("d", Reason::Running, Some(3));
    node.show("d", Reason::Running, Some(4));
    let starts = node.entries().iter().filter(|entry| entry.run.as_ref().is_some_and(|run| run.process().is_some()));
    assert_eq!(starts.map(|entry| entry.follows_override).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn a_flood_is_bounded_and_pushes_out_no_other_daemon() {
    let mut node = Node::new();
    node.show("e", Reason::UnitFailed, None);
    for round in 0..200 {
        node.show("d", Reason::UnitFailed, None);
        node.show("d", Reason::Running, Some(round + 10));
        let request = LogRequest { daemon: "d".into(), user: "alice".into(), lines: 1, key: round.to_string() };
        assert!(node.recorder.record_log_request(&request, clocks(node.now)));
        assert!(!node.recorder.record_log_request(&request, clocks(node.now)));
        node.end_transition(Step::Refused);
        node.ended[0].id = round.to_string();
        node.wait(1.0);
    }
    assert_eq!(node.entries().iter().filter(|entry| entry.daemon.as_deref() == Some("e")).count(), 2);
    for round in 0..20 {
        node.boot_id = round.to_string();
        node.wait(1.0);
    }
    assert_eq!(node.entries().len(), MAX_HISTORY_ENTRIES);
    assert!(node.entries().is_sorted_by(|earlier, later| earlier.serial < later.serial));
}
