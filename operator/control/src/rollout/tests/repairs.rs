//! When the operator proposes a repair, and when it gives up.

use nodevouch_api::AuditEvent;

use super::*;

fn crash(host: &mut Host) {
    host.reason = Reason::UnitFailed;
    host.unit.state = UnitState::Failed;
    host.unit.ending = Some(UnattributedExit::Crashed);
}

fn stop(host: &mut Host) {
    host.reason = Reason::UnitInactive;
    host.unit.state = UnitState::Stopped;
    host.unit.ending = Some(UnattributedExit::Stopped);
}

fn recover(host: &mut Host) {
    host.reason = Reason::Running;
    host.unit.state = UnitState::Running;
}

fn override_by(holder: &str, host: &mut Host) {
    let found = OverrideEvidence { terms: Override::STOP, holder: Some(holder.into()), proposal: None, through: None };
    host.reason = Reason::Overridden;
    host.unit.override_ = Some(found.into());
}

/// Returns a world whose daemon asks for repair. `identity` is merged into its spec.
fn repairing(nodes: usize, policy: Value, identity: Value) -> World {
    let mut world = World::new(nodes, policy);
    world.hosts.identity =
        serde_json::from_value(merged(json!({"sensitivity": ["Routine"], "repair": true}), identity)).unwrap();
    world
}

/// Returns a world in which repairs need no approval.
fn autonomous(nodes: usize) -> World {
    repairing(nodes, json!({"maxTier": "Runtime", "deploymentBrake": true}), json!({}))
}

impl World {
    /// Runs for `seconds`. Returns the seconds from now at which repairs were proposed.
    fn proposed_in(&mut self, seconds: u32) -> Vec<u32> {
        let mut seen: std::collections::BTreeSet<_> =
            self.store.proposals.values().map(|proposal| proposal.uid.clone()).collect();
        let mut times = Vec::new();
        for tick in 0..seconds * 4 {
            self.tick(0.25);
            times.extend(
                self.store.proposals.values().filter(|proposal| seen.insert(proposal.uid.clone())).map(|_| tick / 4),
            );
        }
        times
    }

    fn audit_lines(&self, event: AuditEvent) -> usize {
        self.audit.iter().filter(|line| line.event == event).count()
    }
}

#[test]
fn a_fault_is_repaired_soon_a_stop_after_ten_seconds_and_nothing_else_at_all() {
    let respawning: Change<Host> = |host| {
        host.reason = Reason::ProcessExited;
        host.unit.state = UnitState::Respawning;
    };
    let crash_looping: Change<Host> = |host| {
        host.reason = Reason::CrashLooping;
        host.health = Some((Reason::HealthSilent, true));
    };
    let starting: Change<Host> = |host| {
        host.reason = Reason::Starting;
        host.unit.state = UnitState::Changing;
        host.health = Some((Reason::HealthSilent, true));
    };
    let crashed_and_silent: Change<Host> = |host| {
        crash(host);
        host.is_silent = true;
    };
    let crashed_and_blocked: Change<Host> = |host| {
        crash(host);
        host.unit.blocked_by = Some("d.service".into());
    };
    // The trouble, changes to the identity, the seconds at which repairs are proposed, and how many faults are audited.
    let cases: [(Change<Host>, Value, &[u32], usize); 15] = [
        (crash, json!({}), &[3], 1),
        (stop, json!({}), &[10], 0),
        (stop, json!({"inferStops": false}), &[3], 1),
        (stop, json!({"sensitivity": ["Security"]}), &[3], 1),
        (crash, json!({"repair": false}), &[], 0),
        (|host| host.health = Some((Reason::HealthFailed, false)), json!({}), &[10], 0),
        (|host| host.health = Some((Reason::HealthSilent, true)), json!({}), &[10], 0),
        (|host| host.health = Some((Reason::HealthSilent, false)), json!({}), &[], 0),
        (|host| host.health = Some((Reason::HealthDegraded, true)), json!({}), &[], 0),
        (|host| host.reason = Reason::WrongUser, json!({}), &[], 0),
        (respawning, json!({}), &[], 0),
        (crash_looping, json!({}), &[], 0),
        (starting, json!({}), &[], 0),
        (crashed_and_silent, json!({}), &[], 0),
        (crashed_and_blocked, json!({}), &[], 0),
    ];
    for (index, (trouble, identity, times, faults)) in cases.into_iter().enumerate() {
        let mut world = repairing(2, json!({"maxTier": "Runtime"}), identity);
        trouble(world.host("n2"));
        assert_eq!((&*world.proposed_in(120), world.audit_lines(AuditEvent::Fault)), (times, faults), "case {index}");
        assert_eq!([world.host("n1").acts.len(), world.host("n2").acts.len()], [0, times.len()], "case {index}");
        assert!(world.store.proposals.values().all(|proposal| proposal.status.phase == Phase::Succeeded));
    }
}

#[test]
fn repair_backs_off_gives_up_and_stays_so_while_the_trouble_lasts() {
    let mut world = autonomous(1);
    world.host("n1").outcome = Some(Step::Failed);
    crash(world.host("n1"));
    let times = world.proposed_in(2 * 3600);
    let abandoned = world.audit_lines(AuditEvent::RepairAbandoned);
    world.repairs = Repairs::default();
    assert!(world.proposed_in(60).is_empty());
    assert!(
        times.len() == 3 && (10..15).contains(&(times[1] - times[0])) && (40..45).contains(&(times[2] - times[1])),
        "{times:?}"
    );
    assert_eq!((abandoned, world.store.proposals.len()), (1, 3));
    recover(world.host("n1"));
    assert!(world.proposed_in(1).is_empty() && world.store.proposals.is_empty());

    // A trouble that every restart cures for a while.
    let mut world = autonomous(1);
    for _ in 0..30 {
        crash(world.host("n1"));
        world.proposed_in(100);
    }
    assert_eq!(world.host("n1").acts.len(), 5);
}

#[test]
fn repair_is_suspended_while_much_of_the_fleet_is_down() {
    for (nodes, down, repaired) in [(1, 1, 1), (2, 2, 0), (20, 4, 4), (20, 5, 0)] {
        let mut world = autonomous(nodes);
        (1..=down).for_each(|node| crash(world.host(&format!("n{node}"))));
        assert_eq!(world.proposed_in(60).len(), repaired, "{down} of {nodes}");
        assert_eq!(world.audit_lines(AuditEvent::RepairSuspended), usize::from(repaired == 0));
    }
}

#[test]
fn a_repair_that_waits_is_taken_back_when_it_is_no_longer_wanted_and_not_made_again_once_cancelled() {
    let changes: [(Change<World>, usize); 4] = [
        (|world| world.host("n1").is_silent = true, 1),
        (|world| recover(world.host("n1")), 0),
        (|world| crash(world.host("n2")), 0),
        (|world| world.edit("repair-d-n1-1", |spec| spec.cancelled = true), 1),
    ];
    let waiting = || {
        let mut world = repairing(2, json!({}), json!({}));
        crash(world.host("n1"));
        assert_eq!(world.proposed_in(60), [3]);
        let status = &world.store.proposals["repair-d-n1-1"].status;
        assert_eq!((status.phase, status.approvals_needed), (Phase::AwaitingApproval, Some(1)));
        world
    };
    for (change, left) in changes {
        let mut world = waiting();
        change(&mut world);
        world.proposed_in(5);
        world.repairs = Repairs::default();
        assert!(
            world.proposed_in(60).is_empty() && world.store.proposals.len() == left && world.host("n1").acts.is_empty()
        );
    }
    let mut world = waiting();
    override_by("alice", world.host("n1"));
    assert!(world.proposed_in(60).is_empty() && world.store.proposals.is_empty());
}

#[test]
fn an_automatic_restart_that_loses_sessions_waits_for_a_cancel() {
    let mut world = repairing(1, json!({"maxTier": "Runtime"}), json!({"disruption": ["SessionLoss"]}));
    world.host("n1").health = Some((Reason::HealthFailed, true));
    assert_eq!(world.proposed_in(12), [10]);
    let spec = json!({"proposal": "repair-d-n1-1", "digest": world.store.proposals["repair-d-n1-1"].status.digest, "decision": "Approve", "author": {"name": "bob"}});
    let approval =
        Approval { name: "a".into(), created: world.now().wall, spec: TransitionApprovalSpec::parse(&spec).unwrap() };
    world.store.approvals.insert("a".into(), approval);
    world.proposed_in(7);
    assert_eq!(world.store.proposals["repair-d-n1-1"].status.reason, Some(AwaitingCancel));
    world.proposed_in(5);
    assert_eq!(world.host("n1").acts.len(), 1);
}

#[test]
fn an_overridden_node_goes_last() {
    let mut world = World::new(3, json!({"maxTier": "Runtime"}));
    override_by("bob", world.host("n1"));
    world.host("n1").outcome = Some(Step::Refused);
    world.propose("p", json!({}));
    assert_eq!(world.settled(), "Failed/ActionFailed 011");
}
