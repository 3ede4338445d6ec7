use super::{audit::AuditEvent, *};

type Alter = fn(&mut Host);

const CRASH: Alter = |it| {
    (it.reason, it.unit.state, it.unit.ending) =
        (Reason::UnitFailed, UnitState::Failed, Some(UnattributedExit::Crashed))
};
const STOP: Alter = |it| {
    (it.reason, it.unit.state, it.unit.ending) =
        (Reason::UnitInactive, UnitState::Stopped, Some(UnattributedExit::Stopped))
};

fn repairing(nodes: usize, policy: Value, identity: Value) -> World {
    let mut world = World::new(nodes, policy);
    world.hosts.1 =
        serde_json::from_value(merged(json!({"sensitivity": ["Routine"], "repair": true}), identity)).unwrap();
    world
}

fn autonomous(nodes: usize) -> World {
    repairing(nodes, json!({"maxTier": "Runtime", "deploymentBrake": true}), json!({}))
}

impl World {
    /// The seconds from now at which a repair was proposed, in that many.
    fn proposed_in(&mut self, seconds: u32) -> Vec<u32> {
        let mut seen: std::collections::BTreeSet<_> = self.store.proposals.values().map(|it| it.uid.clone()).collect();
        let mut times = Vec::new();
        for tick in 0..seconds * 4 {
            self.tick(0.25);
            times.extend(self.store.proposals.values().filter(|it| seen.insert(it.uid.clone())).map(|_| tick / 4));
        }
        times
    }

    fn told(&self, event: AuditEvent) -> usize {
        self.audit.iter().filter(|line| line.event == event).count()
    }
}

#[test]
fn a_fault_is_repaired_soon_a_stop_after_ten_seconds_and_nothing_else_at_all() {
    let cases: [(Alter, Value, &[u32], usize); 15] = [
        (CRASH, json!({}), &[3], 1),
        (STOP, json!({}), &[10], 0),
        (STOP, json!({"inferStops": false}), &[3], 1),
        (STOP, json!({"sensitivity": ["Security"]}), &[3], 1),
        (CRASH, json!({"repair": false}), &[], 0),
        (|it| it.health = Some((Reason::HealthFailed, false)), json!({}), &[10], 0),
        (|it| it.health = Some((Reason::HealthSilent, true)), json!({}), &[10], 0),
        (|it| it.health = Some((Reason::HealthSilent, false)), json!({}), &[], 0),
        (|it| it.health = Some((Reason::HealthDegraded, true)), json!({}), &[], 0),
        (|it| it.reason = Reason::WrongUser, json!({}), &[], 0),
        (|it| (it.reason, it.unit.state) = (Reason::ProcessExited, UnitState::Respawning), json!({}), &[], 0),
        (|it| (it.reason, it.health) = (Reason::CrashLooping, Some((Reason::HealthSilent, true))), json!({}), &[], 0),
        (
            |it| {
                (it.reason, it.unit.state, it.health) =
                    (Reason::Starting, UnitState::Changing, Some((Reason::HealthSilent, true)))
            },
            json!({}),
            &[],
            0,
        ),
        (|it| (it.blind, _) = (true, CRASH(it)), json!({}), &[], 0),
        (|it| (it.unit.blocked_by, _) = (Some("d.service".into()), CRASH(it)), json!({}), &[], 0),
    ];
    for (index, (alter, identity, times, faults)) in cases.into_iter().enumerate() {
        let mut world = repairing(2, json!({"maxTier": "Runtime"}), identity);
        alter(world.host("n2"));
        assert_eq!((&*world.proposed_in(120), world.told(AuditEvent::Fault)), (times, faults), "case {index}");
        assert_eq!([world.host("n1").acts.len(), world.host("n2").acts.len()], [0, times.len()], "case {index}");
        assert!(world.store.proposals.values().all(|it| it.status.phase == Phase::Succeeded));
    }
}

#[test]
fn repair_backs_off_gives_up_and_stays_so_while_the_trouble_lasts() {
    let mut world = autonomous(1);
    world.host("n1").outcome = Some(Step::Failed);
    CRASH(world.host("n1"));
    let times = world.proposed_in(2 * 3600);
    let abandoned = world.told(AuditEvent::RepairAbandoned);
    world.repairs = Repairs::default();
    assert!(world.proposed_in(60).is_empty());
    assert!(
        times.len() == 3 && (10..15).contains(&(times[1] - times[0])) && (40..45).contains(&(times[2] - times[1])),
        "{times:?}"
    );
    assert_eq!((abandoned, world.store.proposals.len()), (1, 3));
    (world.host("n1").reason, world.host("n1").unit.state) = (Reason::Running, UnitState::Running);
    assert!(world.proposed_in(1).is_empty() && world.store.proposals.is_empty());

    // One that every restart cures for a while.
    let mut world = autonomous(1);
    for _ in 0..30 {
        CRASH(world.host("n1"));
        world.proposed_in(100);
    }
    assert_eq!(world.host("n1").acts.len(), 5);
}

#[test]
fn repair_stands_down_while_much_of_the_fleet_is_down() {
    for (nodes, down, repaired) in [(1, 1, 1), (2, 2, 0), (20, 4, 4), (20, 5, 0)] {
        let mut world = autonomous(nodes);
        (1..=down).for_each(|node| CRASH(world.host(&format!("n{node}"))));
        assert_eq!(world.proposed_in(60).len(), repaired, "{down} of {nodes}");
        assert_eq!(world.told(AuditEvent::RepairSuspended), usize::from(repaired == 0));
    }
}

#[test]
fn a_repair_that_waits_is_taken_back_when_it_is_no_longer_wanted_and_not_made_again_once_cancelled() {
    let overridden: Alter = |it| {
        let found =
            OverrideEvidence { terms: Override::STOP, holder: Some("alice".into()), proposal: None, through: None };
        (it.reason, it.unit.override_) = (Reason::Overridden, Some(found.into()));
    };
    let changes: [(Change<World>, usize); 4] = [
        (|world| world.host("n1").blind = true, 1),
        (|world| (world.host("n1").reason, world.host("n1").unit.state) = (Reason::Running, UnitState::Running), 0),
        (|world| CRASH(world.host("n2")), 0),
        (|world| world.edit("repair-d-n1-1", |spec| spec.cancelled = true), 1),
    ];
    let waiting = || {
        let mut world = repairing(2, json!({}), json!({}));
        CRASH(world.host("n1"));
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
    overridden(world.host("n1"));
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
fn an_overridden_node_has_its_turn_last() {
    let mut world = World::new(3, json!({"maxTier": "Runtime"}));
    let found = OverrideEvidence { terms: Override::STOP, holder: Some("bob".into()), proposal: None, through: None };
    let host = world.host("n1");
    (host.reason, host.unit.override_, host.outcome) = (Reason::Overridden, Some(found.into()), Some(Step::Refused));
    world.propose("p", json!({}));
    assert_eq!(world.settled(), "Failed/ActionFailed 011");
}
