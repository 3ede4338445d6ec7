//! Which writes the whole [`Controller`] starts, and when.

use std::{collections::BTreeMap, num::NonZeroU32, time::Duration};

use nodevouch_api::{CountOrPercent, Kind, NodeReportSpec, Reason};
use nodevouch_model::{
    plan::identity_digest,
    testing::{at, clocks, declare, wall},
};
use serde_json::json;

use crate::{
    Config, Controller, Event, Notice, Resource,
    gate::GateLimits,
    index::NodeObjectOp,
    objects::{
        Heartbeat, LeaseState, NodeFacts, NodeGateState, OwnedObject, ReportFacts, SpecFacts, StoredDeclaration,
    },
    queue::BULK_LIMIT,
    write::{Request, Write, WriteKey, WriteResult, WriteResult::*},
};

/// A leader whose watches are healthy.
struct World {
    controller: Controller,
    now: f64,
    /// The spec that each node was last given.
    specs: BTreeMap<String, NodeReportSpec>,
    declaration: StoredDeclaration,
}

fn object() -> OwnedObject {
    OwnedObject { uid: String::new(), node_uid: Some(String::new()) }
}

/// Node names, from `000-{suffix}` on.
fn numbered(count: usize, suffix: &str) -> Vec<String> {
    (0..count).map(|number| format!("{number:03}-{suffix}")).collect()
}

fn node_of(write: &Write) -> String {
    let WriteKey::NodeObjects(node) = &write.key else { panic!("{write:?}") };
    node.clone()
}

impl World {
    fn new(nodes: &[impl AsRef<str>]) -> Self {
        let gate = GateLimits { grace: Duration::from_secs(300), cap: CountOrPercent::Count(1) };
        let controller =
            Controller::new(Config { renewals_per_second: NonZeroU32::MAX, gate, operator: String::new() });
        let declaration =
            StoredDeclaration { uid: String::new(), version: "1".into(), generation: 1, spec: json!({}), status: None };
        let mut world = Self { controller, now: 0.0, specs: BTreeMap::new(), declaration };
        Resource::all().for_each(|resource| world.send(Event::Watch { resource, synced: true }));
        world.send(Event::Leadership { until: Some(at(1e6)) });
        world.add(nodes);
        world
    }

    fn send(&mut self, event: Event) {
        self.controller.handle(event, clocks(self.now));
    }

    /// Adds nodes. Letters in a name say which objects exist: `n` the Node, `l` its Lease, `r` an outdated report.
    fn add(&mut self, nodes: &[impl AsRef<str>]) {
        for name in nodes.iter().map(AsRef::as_ref) {
            let report = ReportFacts { object: object(), spec: None, status: None };
            self.send(Event::Node(name.into(), name.contains('n').then(|| (NodeFacts::default(), Duration::MAX))));
            self.set_lease(name, name.contains('l').then_some(LeaseState::Vacant));
            self.send(Event::Report(name.into(), name.contains('r').then(|| report.into())));
        }
    }

    fn set_lease(&mut self, node: &str, state: Option<LeaseState>) {
        self.send(Event::Lease { node: node.into(), lease: state.map(|state| (object(), state)), listed: false });
    }

    /// Declares the daemon `d` with this user, or shows it again with what is in `self.declaration`.
    fn declare(&mut self, user: &str) {
        let (key, declaration) = declare(Kind::DaemonIdentity, "d", json!({"unit": "d", "user": user}));
        self.send(Event::Declaration(key, Some((declaration, self.declaration.clone()).into())));
    }

    /// Every write that starts at that time, except those of the audit trail, which are stored at once.
    fn start_all(&mut self, now: f64) -> Vec<Write> {
        self.now = now;
        self.send(Event::Probed { version: now.to_string(), began: at(now), renewed: true });
        self.send(Event::LeaderLease { version: Some(now.to_string()), vacant: false });
        self.send(Event::Tick);
        let writes = std::iter::from_fn(|| self.controller.poll_write(clocks(now)));
        let (audit, others): (Vec<_>, _) = writes.partition(|write| matches!(write.key, WriteKey::Audit(_)));
        for Write { key, request, .. } in audit {
            self.send(Event::Written { key, result: Accepted });
            if let Request::AuditCheckpoint { checkpoint, .. } = request {
                self.send(Event::AuditCheckpoint(Some((*checkpoint, now.to_string()))));
            }
        }
        others
    }

    /// The writes of nodes' objects that start at that time. Statuses are stored at once.
    fn start(&mut self, now: f64) -> Vec<Write> {
        let mut writes = self.start_all(now);
        let statuses: Vec<_> = writes.extract_if(.., |write| matches!(write.key, WriteKey::Status(_))).collect();
        for Write { key, request, .. } in statuses {
            let Request::Status { status, .. } = request else { unreachable!() };
            self.declaration.status = Some(*status);
            self.send(Event::Written { key, result: Accepted });
        }
        writes
    }

    /// The nodes whose writes start at that time. Each ends at once with `result`, and changes nothing.
    fn attempt(&mut self, now: f64, result: WriteResult) -> Vec<String> {
        let writes = self.start(now);
        writes.iter().for_each(|write| self.send(Event::Written { key: write.key.clone(), result: result.clone() }));
        writes.iter().map(node_of).collect()
    }

    /// Refuses writes at that time until no more start. Returns their nodes.
    fn refuse_all(&mut self, now: f64) -> Vec<String> {
        std::iter::repeat_with(|| self.attempt(now, Failed)).take_while(|nodes| !nodes.is_empty()).flatten().collect()
    }

    /// The nodes whose writes start at that time. Each is a new spec, which is stored at once.
    fn store(&mut self, now: f64) -> Vec<String> {
        let writes = self.start(now);
        for write in &writes {
            let Request::NodeObject { node, op: NodeObjectOp::UpdateReport { spec } } = &write.request else {
                panic!("{write:?}")
            };
            self.specs.insert(node.clone(), spec.clone());
            self.send(Event::Written { key: write.key.clone(), result: Accepted });
            self.report(node, None);
        }
        writes.iter().map(node_of).collect()
    }

    /// Shows the node's report with its last spec. The report has a check with `reason`, or none yet.
    fn report(&mut self, node: &str, reason: Option<Reason>) {
        let spec = &self.specs[node];
        let check = |reason: Reason| {
            json!({"kind": "DaemonIdentity", "name": "d", "digest": identity_digest(&spec.identities[0]),
                "verdict": reason.verdict(), "reason": reason, "since": wall(0).to_string()})
        };
        let status =
            json!({"instance": "a", "sequence": 1, "bootId": "boot", "checks": Vec::from_iter(reason.map(check))});
        let status = Some(serde_json::from_value(status).unwrap());
        let report = ReportFacts { object: object(), spec: Some(SpecFacts::of(spec)), status };
        self.send(Event::Report(node.into(), Some(report.into())));
        let heartbeat = Heartbeat { instance: "a".into(), sequence: 1, stamp: (self.now * 1000.0) as i64 };
        self.set_lease(node, Some(LeaseState::Held(heartbeat)));
    }

    /// One node, on which `d` is verified and stored as Ready at second 2.
    fn ready() -> Self {
        let mut world = Self::new(&["a-nlr"]);
        world.declare("root");
        world.store(1.0);
        world.report("a-nlr", Some(Reason::Running));
        world.start(2.0);
        world.declaration.version = "2".into();
        world.declare("root");
        assert_eq!(world.declaration.status.as_ref().unwrap().ready().unwrap().reason, Reason::Verified);
        world
    }
}

#[test]
fn a_new_node_does_not_wait_for_an_edit_nor_an_edit_for_new_nodes() {
    let mut world = World::new(&[numbered(100, "nlr"), numbered(100, "n")].concat());
    let started = world.attempt(0.0, Failed);
    assert_eq!(started, [numbered(BULK_LIMIT, "n"), numbered(BULK_LIMIT, "nlr")].concat());
}

#[test]
fn writes_that_hang_hold_up_no_other_kind() {
    let mut world = World::new(&numbered(100, "n"));
    assert_eq!(world.start(0.0).len(), BULK_LIMIT);
    world.add(&["x-nlr"]);
    assert_eq!(world.attempt(0.0, Failed), ["x-nlr"]);
}

#[test]
fn a_new_node_gets_its_report_before_later_ones_get_their_leases() {
    let mut world = World::new(&numbered(100, "n"));
    world.attempt(0.0, Accepted);
    world.set_lease("000-n", Some(LeaseState::Vacant));
    assert_eq!(world.attempt(0.0, Accepted), [format!("{BULK_LIMIT:03}-n"), "000-n".into()]);
}

#[test]
fn a_new_spec_counts_against_the_limit_until_its_node_reports_or_two_seconds_pass() {
    let mut world = World::new(&numbered(100, "nlr"));
    world.declare("root");
    assert_eq!([1.0, 1.0].map(|now| world.store(now).len()), [BULK_LIMIT, 0]);
    world.report("000-nlr", Some(Reason::Running));
    assert_eq!([1.0, 2.9, 3.0].map(|now| world.store(now).len()), [1, 0, BULK_LIMIT]);
}

#[test]
fn a_burst_of_edits_costs_a_node_one_write_and_delays_it_at_most_a_second() {
    let mut world = World::new(&["a-nlr"]);
    let written = (0..30).filter(|step| {
        world.now = f64::from(*step) * 0.05;
        world.declare(&format!("user{step}"));
        !world.store(world.now).is_empty()
    });
    assert_eq!(Vec::from_iter(written), [20]);
    assert_eq!([1.54, 1.55].map(|now| world.store(now).len()), [0, 1]);
}

#[test]
fn frequent_edits_reach_every_node_in_turn() {
    let names = numbered(BULK_LIMIT * 4, "nlr");
    let mut world = World::new(&names);
    let mut written = Vec::new();
    for edit in 0..8 {
        world.declare(&format!("user{edit}"));
        written.extend(world.store(f64::from(edit) + 1.0));
    }
    assert_eq!(written, [&names[..], &names].concat());
}

#[test]
fn a_write_that_changes_nothing_is_tried_ever_more_slowly() {
    let mut world = World::new(&["a-l"]);
    let tried = (0..100).filter(|second| !world.attempt((*second).into(), Accepted).is_empty());
    assert_eq!(Vec::from_iter(tried), [0, 2, 6, 14, 30, 60, 90]);
}

#[test]
fn a_fleet_that_refuses_is_retried_at_a_bounded_rate_and_recovers_at_full_speed() {
    let mut world = World::new(&numbered(500, "nlr"));
    let tried = [0.0, 1.0, 2.0, 3.0, 4.0].map(|now| world.refuse_all(now).len());
    assert_eq!(tried, [500, 0, BULK_LIMIT, 0, BULK_LIMIT]);
    let stored = std::iter::repeat_with(|| world.store(60.0).len()).take_while(|count| *count > 0);
    assert_eq!(stored.sum::<usize>(), 500);
}

#[test]
fn retries_do_not_delay_a_first_attempt_and_one_failure_goes_before_many() {
    // Few enough that each has been retried by second 200, and too many for the retries to keep up.
    let mut world = World::new(&numbered(BULK_LIMIT * 50, "nlr"));
    for second in 0..200 {
        world.refuse_all(second.into());
    }
    world.add(&["x-nlr"]);
    assert_eq!([200.0, 202.0].map(|now| world.refuse_all(now).remove(0)), ["x-nlr", "x-nlr"]);
}

#[test]
fn another_write_for_a_node_starts_afresh_and_a_node_that_is_gone_is_forgotten() {
    let mut world = World::new(&["a-l", "b-l"]);
    for second in 0..40 {
        world.attempt(second.into(), Accepted);
    }
    ["a-l", "b-l"].into_iter().for_each(|node| world.set_lease(node, None));
    world.send(Event::Node("a-l".into(), Some((NodeFacts::default(), Duration::ZERO))));
    let [write] = &world.start(40.0)[..] else { panic!("one write") };
    assert_eq!((&*node_of(write), write.retries.total), ("a-l", 0));
    world.send(Event::Node("a-l".into(), None));
    world.send(Event::Written { key: write.key.clone(), result: Accepted });
    assert!(world.start(40.0).is_empty() && world.controller.queue.is_empty());
}

#[test]
fn a_refused_deletion_is_no_sign_of_a_finalizer() {
    let mut world = World::new(&["a-l"]);
    let accepted = [(0.0, Failed), (2.0, Accepted), (6.0, Accepted)].map(|(now, result)| {
        let write = world.start(now).remove(0);
        world.send(Event::Written { key: write.key, result });
        write.retries.accepted
    });
    assert_eq!(accepted, [0, 0, 1]);
}

#[test]
fn a_key_has_one_write_in_flight_however_its_object_changes() {
    let mut world = World::new(&["a-n"]);
    let key = world.start(0.0).remove(0).key;
    world.set_lease("a-n", Some(LeaseState::Vacant));
    assert!(world.start(1.0).is_empty());
    world.send(Event::Written { key, result: Accepted });
    assert!(matches!(
        world.start(1.0)[..],
        [Write { request: Request::NodeObject { op: NodeObjectOp::CreateReport { .. }, .. }, .. }]
    ));
}

#[test]
fn bulk_writes_wait_for_a_revocation() {
    let mut world = World::ready();
    world.add(&["x-l"]);
    world.report("a-nlr", Some(Reason::UnitFailed));
    let [Write { key: key @ WriteKey::Status(_), .. }] = &world.start_all(2.0)[..] else { panic!("only the status") };
    assert!(world.start_all(2.5).is_empty());
    world.send(Event::Written { key: key.clone(), result: Accepted });
    assert_eq!(world.attempt(2.5, Accepted), ["x-l"]);
}

#[test]
fn a_revocation_that_fails_is_tried_every_second_however_long_that_lasts() {
    let mut world = World::ready();
    world.report("a-nlr", Some(Reason::UnitFailed));
    let mut tries = 0;
    for half_second in 4..204 {
        for write in world.start_all(f64::from(half_second) / 2.0) {
            tries += 1;
            world.send(Event::Written { key: write.key, result: Failed });
        }
    }
    assert_eq!(tries, 100);
}

#[test]
fn a_spec_that_twice_is_not_the_stored_one_has_the_declarations_listed_again() {
    let mut world = World::new(&[""; 0]);
    world.declare("root");
    let relists = [0.0, 1.0, 2.0].map(|now| {
        let key = world.start_all(now).remove(0).key;
        world.send(Event::Written { key, result: Unprocessable });
        matches!(world.controller.poll_notice(), Some(Notice::RelistDeclarations))
    });
    assert_eq!(relists, [false, true, false]);
}

#[test]
fn nothing_is_written_without_the_leadership_or_with_a_watch_that_is_not_synced() {
    let mut world = World::new(&["a-n"]);
    world.send(Event::Leadership { until: Some(at(1.0)) });
    assert!(world.start(1.0).is_empty());
    world.send(Event::Leadership { until: Some(at(9.0)) });
    world.send(Event::Watch { resource: Resource::Nodes, synced: false });
    assert!(world.start(2.0).is_empty());
    world.send(Event::Watch { resource: Resource::Nodes, synced: true });
    world.now = 3.0;
    world.send(Event::Probed { version: "3".into(), began: at(3.0), renewed: true });
    world.send(Event::LeaderLease { version: Some("3".into()), vacant: false });
    world.send(Event::Tick);
    assert!(world.controller.poll_write(clocks(9.0)).is_none(), "the leadership has run out during the tick");
    assert!(world.controller.poll_write(clocks(3.0)).is_some());
}

/// A leader with these Nodes, each of which still has the gate's condition although no daemon is gated.
fn with_leftover_conditions(nodes: &[String]) -> World {
    let mut world = World::new(&[""; 0]);
    nodes.iter().for_each(|node| leave_gate_state(&mut world, node, false));
    world
}

fn leave_gate_state(world: &mut World, node: &str, tainted: bool) {
    let gate = NodeGateState { tainted, condition: Some(Reason::Verified.into()), ..Default::default() };
    world.send(Event::Node(node.into(), Some((NodeFacts { gate, ..Default::default() }, Duration::MAX))));
}

/// The Nodes whose patches start at that time. Each is accepted at once, and changes nothing.
fn patch_all(world: &mut World, now: f64) -> Vec<String> {
    let mut patched = Vec::new();
    loop {
        let count = patched.len();
        for Write { key, .. } in world.start(now) {
            if let WriteKey::Gate(node) = &key {
                patched.push(node.clone());
                world.send(Event::Written { key, result: Accepted });
            }
        }
        if patched.len() == count {
            return patched;
        }
    }
}

#[test]
fn conditions_of_many_nodes_are_patched_at_a_bounded_rate_however_fast_the_api_server_is() {
    let mut world = with_leftover_conditions(&numbered(100, "n"));
    assert_eq!([1.0, 1.04, 1.06].map(|now| patch_all(&mut world, now).len()), [8, 0, 8]);
}

#[test]
fn a_taint_does_not_wait_for_the_conditions_of_other_nodes() {
    let mut world = with_leftover_conditions(&numbered(100, "n"));
    patch_all(&mut world, 1.0);
    leave_gate_state(&mut world, "x-n", true);
    assert_eq!(patch_all(&mut world, 1.06)[0], "x-n");
}

#[test]
fn a_node_patch_that_is_undone_is_repeated_a_few_times_and_then_ever_more_slowly() {
    let mut world = with_leftover_conditions(&numbered(1, "n"));
    let tried = (2..40).filter(|half_second| !patch_all(&mut world, f64::from(*half_second) / 2.0).is_empty());
    assert_eq!(Vec::from_iter(tried), [2, 3, 4, 5, 6, 8, 12, 20, 36]);
}

#[test]
fn statuses_are_written_whichever_watches_for_transitions_fail() {
    let mut world = World::new(&["a-n"]);
    for resource in Resource::all().filter(|resource| !resource.is_needed_for_verdicts()) {
        world.send(Event::Watch { resource, synced: false });
    }
    world.declare("root");
    let writes_a_status = |now| world.start_all(now).iter().any(|write| matches!(write.key, WriteKey::Status(_)));
    // A replica that has just started gives the policy a few seconds to arrive.
    assert_eq!([1.0, 3.0, 5.0, 6.0].map(writes_a_status), [false, false, false, true]);
}
