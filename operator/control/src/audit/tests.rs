use nodevouch_api::{Kind, NodeHistory};
use nodevouch_model::testing::{at, clocks, declare, wall};
use serde_json::{Value, json};

use super::*;

/// A replica that leads, and the cluster as it sees that.
struct Leader {
    trail: AuditTrail,
    index: Index,
    queue: WriteQueue,
    now: f64,
}

impl Leader {
    fn new(stored: Option<Checkpoint>, now: f64) -> Self {
        let mut trail = AuditTrail::default();
        // The checkpoint passes through its ConfigMap.
        trail.set_stored(stored.map(|stored| (serde_json::from_value(json!(stored)).unwrap(), "1".into())));
        trail.lead(clocks(now));
        Self { trail, index: Index::new(std::num::NonZeroU32::MAX), queue: WriteQueue::default(), now }
    }

    fn lines(&mut self) -> Vec<AuditLine> {
        self.now += 1.0;
        self.trail.specs_changed = true;
        self.trail.reconcile(&self.index, &Rollouts::default(), true, &mut self.queue, clocks(self.now))
    }

    fn gate(&mut self, gate: &str) -> Vec<AuditLine> {
        let (key, declaration) = declare(Kind::DaemonIdentity, "d", json!({"unit": "d", "user": "root", "gate": gate}));
        self.index.set_declaration(key, Some(declaration));
        self.lines()
    }

    fn checkpoint(&self) -> Option<Checkpoint> {
        Some(self.trail.leading.as_ref()?.checkpoint.clone())
    }

    fn cap(&mut self) -> Option<String> {
        let line = AuditLine::of_daemon(AuditEvent::GateCapped, "d", None, "", wall(self.now as i64));
        self.trail.trouble_began(line).map(|line| line.id)
    }
}

fn ids(lines: &[AuditLine]) -> Vec<&str> {
    lines.iter().map(|line| &*line.id).collect()
}

#[test]
fn a_loosening_is_printed_again_with_its_id_until_the_checkpoint_has_it() {
    let mut first = Leader::new(None, 0.0);
    assert_eq!(first.gate("Continuous"), []);
    let before = first.checkpoint();
    let printed = first.gate("Audit");
    assert_eq!(printed[0].message, "spec.gate goes from Continuous to Audit");
    assert_eq!(ids(&Leader::new(before, 60.0).gate("Audit")), ids(&printed));
    assert_eq!(Leader::new(first.checkpoint(), 60.0).gate("Audit"), []);

    assert_eq!(first.gate("Continuous"), []);
    assert_ne!(ids(&first.gate("Audit")), ids(&printed));
}

#[test]
fn a_declaration_that_is_deleted_while_no_operator_runs_gets_its_line() {
    let mut first = Leader::new(None, 0.0);
    first.gate("Audit");
    let lines = Leader::new(first.checkpoint(), 60.0).lines();
    assert_eq!((lines.len(), &*lines[0].object, &*lines[0].message), (1, "DaemonIdentity/d", "it is removed"));
}

#[test]
fn a_trouble_has_one_id_for_as_long_as_it_lasts() {
    let mut first = Leader::new(None, 0.0);
    let before = first.checkpoint();
    let id = first.cap().unwrap();
    assert_eq!(Leader::new(before, 60.0).cap(), Some(id.clone()));

    let mut next = Leader::new(first.checkpoint(), 60.0);
    next.trail.end_troubles(|_| false, at(61.0));
    assert_eq!(next.cap(), None);
    next.trail.end_troubles(|_| false, at(62.0));
    next.trail.set_stored(next.checkpoint().map(|saved| (saved, "2".into())));
    assert!(next.cap().is_some_and(|again| again != id));
}

#[test]
fn a_trouble_that_a_new_leader_finds_late_is_not_printed_again() {
    let mut first = Leader::new(None, 0.0);
    first.cap();
    let mut next = Leader::new(first.checkpoint(), 60.0);
    next.trail.end_troubles(|_| true, at(100.0));
    assert_eq!(next.cap(), None);
}

fn history(audited: u64) -> Option<HistoryFacts> {
    let entry = |serial, event, more: Value| {
        let mut entry = json!({"serial": serial, "time": wall(0).to_string(), "event": event, "daemon": "d"});
        entry.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        entry
    };
    let run = json!({"processId": 7, "processStartTicks": 7});
    let entries = [
        entry(1, "ProcessChanged", json!({"run": {}})),
        entry(2, "Failed", json!({})),
        entry(3, "ProcessChanged", json!({"run": run, "followsOverride": true})),
        entry(4, "ProcessChanged", json!({"run": run})),
        entry(5, "LogsRead", json!({"user": "alice"})),
    ];
    let object = json!({"metadata": {}, "spec": {"entries": entries}, "status": {"audited": audited}});
    Some(serde_json::from_value::<NodeHistory>(object).unwrap().into())
}

#[test]
fn a_history_is_printed_from_where_the_last_leader_is_known_to_have_got() {
    let mut first = Leader::new(None, 0.0);
    assert_eq!(first.trail.histories.set("n1", history(0), wall(0)), ["d"]);
    let printed = first.lines();
    assert_eq!((printed.len(), &*printed[3].proposer), (4, "alice"));
    assert_eq!((first.trail.histories.set("n1", history(0), wall(0)), first.lines()), (vec![], vec![]));
    let write = first.trail.start_write(&AuditKey::History("n1".into()));
    assert!(matches!(write, Some(Request::HistoryAudited { serial: 5, .. })), "{write:?}");

    let mut next = Leader::new(None, 60.0);
    assert_eq!(next.trail.histories.set("n1", history(3), wall(1)), [""; 0], "an old restart holds up no rollout");
    assert_eq!(ids(&next.lines()), ids(&printed[2..]));
}
