//! Tests of overrides, changes and undos that span the executor's journal, the reporter's verdicts and the
//! postcondition.

use nodevouch_api::{
    Action, DesiredState, Directive, Generations, Intent, Override, Reason, Step, TransitionReason,
    TransitionReason::*, TransitionRecord, UnattributedExit, UnitEvidence, UnitState, Until,
};
use nodevouch_execute::{admit, testing::*};
use nodevouch_model::{
    journal::*,
    observer::UnitSnapshot,
    testing::{at, merged, wall},
    whole_seconds,
};
use nodevouch_verify::daemon::{
    overrides,
    overrides::{Context, LastUp},
};
use serde_json::{Value, json};

/// An intent that `user` has proposed, with a manifest of its own. The fields of `more` replace the defaults.
fn intent_by(action: Action, user: &str, more: Value) -> Intent {
    let own = json!({"user": user, "proposer": user, "manifest": fastrand::u64(..).to_string()});
    serde_json::from_value(merged(merged(json!(intent(action)), own), more)).unwrap()
}

fn override_intent(user: &str, desired: DesiredState, until: Until) -> Intent {
    intent_by(
        Action::SetOverride,
        user,
        json!({"override": Override { then_start: false, desired, until: Some(until) }}),
    )
}

fn change_intent(from: u32, to: u32, settings: Value) -> Intent {
    intent_by(Action::ApplyChange, "alice", json!({"change": {"from": from, "to": to, "settings": settings}}))
}

/// A unit as the reporter finds it.
#[derive(Clone, Copy)]
struct TestUnit<'a> {
    name: &'a str,
    state: UnitState,
}

const UP: TestUnit = TestUnit { name: "d.service", state: UnitState::Running };
const DOWN: TestUnit = TestUnit { name: "d.service", state: UnitState::Stopped };

/// What the reporter says of a unit.
struct Report {
    /// The reason that an override puts in place of the daemon's own.
    override_reason: Option<Reason>,
    evidence: UnitEvidence,
}

/// A node with the journal that its executor writes and its reporter reads.
#[derive(Default)]
struct Node {
    journal: Journal,
}

impl Node {
    /// Returns what the reporter says of a unit that was last up at second 90.
    fn reports(&self, unit: TestUnit, boot_id: &str, now: f64, accepts_stop: bool) -> Report {
        let overrides = self.journal.state().overrides();
        let reason = if unit.state.is_down() { Reason::UnitInactive } else { Reason::Running };
        let mut evidence = UnitEvidence { name: unit.name.into(), state: unit.state, ..Default::default() };
        let context = Context { node_overrides: &overrides, boot_id, clocks: clocks(now), accepts_stop };
        let mask = overrides::apply(&mut evidence, reason, LastUp(Some(at(90.0))), context);
        Report { override_reason: mask.map(|mask| mask.outcome.reason), evidence }
    }

    /// Admits `intent` on an edited snapshot at second 100, and journals that it begins.
    fn begin(&mut self, intent: &Intent, edit: SnapshotEdit) -> Result<(), TransitionReason> {
        let mut snapshot = snapshot_started_at(1);
        edit(&mut snapshot);
        let unit = TestUnit { name: &snapshot.unit.name, state: snapshot.unit.state };
        snapshot.unit.override_ = self.reports(unit, "boot", 100.0, true).evidence.override_;
        let observed = observed(1, "boot", snapshot, 100.0);
        let authorized = admit(intent, Some(&observed), &allowlist(), self.journal.state(), clocks(100.0))
            .map_err(|cause| cause.reason)?;
        self.append(JournalEvent::Began(authorized.begin("id", at(100.0)).into()));
        Ok(())
    }

    /// Appends an event and parses the file again, as a restarted executor would.
    fn append(&mut self, event: JournalEvent) {
        self.journal = Journal::parse(&self.journal.append(event).unwrap()).unwrap();
    }

    fn end(&mut self, step: Step, reason: TransitionReason) {
        let record = json!({
            "id": "id", "proposal": "p", "daemon": "d", "action": "Stop", "proposer": "",
            "step": step, "reason": reason, "message": "", "time": whole_seconds(wall(0)),
        });
        self.append(JournalEvent::Ended(serde_json::from_value::<TransitionRecord>(record).unwrap().into()));
    }

    fn carry_out(&mut self, intent: &Intent, edit: SnapshotEdit) -> Result<(), TransitionReason> {
        self.begin(intent, edit)?;
        self.end(Step::Succeeded, Proven);
        Ok(())
    }

    fn generations(&self) -> Generations {
        self.journal.state().overrides().generations("d.service")
    }
}

/// Stops the unit, and its dependent with it.
const STOP: SnapshotEdit = |snapshot| {
    snapshot.unit.state = UnitState::Stopped;
    snapshot.running_dependents.clear();
};

#[test]
fn an_override_holds_from_its_journal_entry_until_it_expires() {
    let dependent = TestUnit { name: "e.service", ..DOWN };
    for (until, same_boot, next_boot) in
        [(Until::NextBoot, true, false), (Until::Explicit, true, true), (Until::Time(wall(200)), false, false)]
    {
        let mut node = Node::default();
        node.begin(&override_intent("alice", DesiredState::Stopped, until), |_| {}).unwrap();
        assert_eq!(node.reports(UP, "boot", 100.0, false).override_reason, Some(Reason::Overridden));
        node.end(Step::Succeeded, Proven);
        let reasons = [UP, DOWN, dependent].map(|unit| node.reports(unit, "boot", 199.0, false).override_reason);
        assert_eq!(reasons, [Reason::OverrideViolated, Reason::Overridden, Reason::Overridden].map(Some));
        assert_eq!(node.reports(DOWN, "next", 200.0, false).override_reason.is_some(), next_boot);
        // When the override ends, the reporter must not infer a new one from the stop that it caused.
        assert_eq!(
            [DOWN, dependent].map(|unit| node.reports(unit, "boot", 200.0, true).override_reason.is_some()),
            [same_boot; 2]
        );
    }
    let mut node = Node::default();
    node.begin(&override_intent("alice", DesiredState::LeaveAlone, Until::Explicit), |_| {}).unwrap();
    node.end(Step::Refused, FactsChanged);
    assert_eq!(node.reports(UP, "boot", 100.0, false).override_reason, None);
    assert_eq!(
        node.begin(&override_intent("alice", DesiredState::Stopped, Until::Time(wall(100))), |_| {}),
        Err(Expired)
    );
}

#[test]
fn only_its_holder_replaces_an_override_and_only_they_or_an_administrator_lift_it() {
    let mut node = Node::default();
    let lift = |user, administrator| intent_by(Action::LiftOverride, user, json!({"administrator": administrator}));
    assert_eq!(node.begin(&lift("alice", true), |_| {}), Err(FactsChanged));
    node.carry_out(&override_intent("alice", DesiredState::LeaveAlone, Until::Explicit), |_| {}).unwrap();
    let others = Intent { administrator: true, ..override_intent("bob", DesiredState::Stopped, Until::NextBoot) };
    let runs = [Action::Start, Action::Restart, Action::Reload].map(|action| intent_by(action, "alice", json!({})));
    for intent in runs.iter().chain(&[others, lift("bob", false), change_intent(0, 1, json!({"Nice": 1}))]) {
        assert_eq!(node.begin(intent, |_| {}), Err(Overridden), "{intent:?}");
    }
    let neighbour = intent_by(Action::Restart, "alice", json!({"unit": "e.service", "affected": ["d.service"]}));
    let reaching: [SnapshotEdit; 2] = [
        |snapshot| {
            snapshot.unit.name = "e.service".into();
            snapshot.unit.dependents = vec!["d.service".into()];
        },
        |snapshot| {
            snapshot.unit.name = "e.service".into();
            snapshot.unit.dependents.clear();
            snapshot.would_start = ["d.service".into()].into();
        },
    ];
    assert_eq!(reaching.map(|edit| node.begin(&neighbour, edit)), [Err(Overridden); 2]);
    node.carry_out(&override_intent("alice", DesiredState::Stopped, Until::Explicit), |_| {}).unwrap();
    node.carry_out(&lift("bob", true), STOP).unwrap();
    node.begin(&runs[0], STOP).unwrap();
    assert_eq!(node.journal.state().in_flight.as_ref().unwrap().dependents, ["e.service"]);
}

#[test]
fn a_clean_stop_is_inferred_where_that_is_accepted_and_grants_nothing() {
    let mut node = Node::default();
    let seen = |node: &Node, unit, accepts| {
        let report = node.reports(unit, "boot", 101.0, accepts);
        (report.override_reason, report.evidence.ending)
    };
    assert_eq!(seen(&node, DOWN, true), (Some(Reason::Overridden), Some(UnattributedExit::Stopped)));
    assert_eq!(seen(&node, DOWN, false), (None, Some(UnattributedExit::Stopped)));
    assert_eq!(seen(&node, TestUnit { name: "ssh.service", ..DOWN }, true), (None, Some(UnattributedExit::Stopped)));
    assert_eq!(
        seen(&node, TestUnit { state: UnitState::Failed, ..DOWN }, true),
        (None, Some(UnattributedExit::Crashed))
    );
    assert_eq!(Node::default().begin(&intent_by(Action::Start, "bob", json!({})), STOP), Ok(()));
    node.carry_out(&intent_by(Action::LiftOverride, "bob", json!({})), STOP).unwrap();
    assert_eq!(seen(&node, DOWN, true), (None, None));
}

#[test]
fn a_change_is_checked_against_the_catalog_the_allowlist_and_the_journal() {
    let mut node = Node::default();
    for (intent, refusal) in [
        (change_intent(0, 1, json!({"User": "root"})), DirectiveNotAllowed),
        (change_intent(0, 1, json!({"Nice": "1\nUser=root"})), DirectiveNotAllowed),
        (change_intent(0, 1, json!({"MemoryMax": "1G"})), DirectiveNotAllowed),
        (change_intent(1, 2, json!({"Nice": 1})), FactsChanged),
        (change_intent(0, 0, json!({})), FactsChanged),
        (Intent { action: Action::SwitchGeneration, ..change_intent(0, 1, json!({"Nice": 1})) }, FactsChanged),
        (Intent { action: Action::Restart, ..change_intent(0, 1, json!({"Nice": 1})) }, Unsupported),
    ] {
        assert_eq!(node.begin(&intent, |_| {}), Err(refusal), "{intent:?}");
    }
    let stray: SnapshotEdit =
        |snapshot| snapshot.unit.generations = Some(Generations { edited: true, ..Default::default() });
    assert_eq!(node.begin(&change_intent(0, 1, json!({"Nice": 1})), stray), Err(Conflict));
    let kubelet: SnapshotEdit = |snapshot| snapshot.unit.dependents = vec!["kubelet.service".into()];
    assert_eq!(node.begin(&change_intent(0, 1, json!({"Nice": 1})), kubelet), Err(UnitNotAllowed));
}

#[test]
fn a_failed_undo_blocks_the_node_until_it_is_resolved() {
    let mut node = Node::default();
    node.carry_out(&change_intent(0, 1, json!({"Nice": 1})), |_| {}).unwrap();
    for (to, end) in [(2, Undone), (3, UndoFailed)] {
        node.begin(&change_intent(1, to, json!({"Nice": to})), |_| {}).unwrap();
        node.append(JournalEvent::Undoing(ActionFailed.because("").into(), at(101.0)));
        assert_eq!(node.generations().current, to);
        node.append(JournalEvent::Restored(at(102.0)));
        node.end(Step::Failed, end);
        assert_eq!(node.generations().current, 1);
    }
    assert_eq!(
        node.generations().kept.iter().map(|generation| generation.proven).collect::<Vec<_>>(),
        [true, false, false]
    );
    let [restart, resolve] = [Action::Restart, Action::Resolve].map(|action| intent_by(action, "alice", json!({})));
    assert_eq!(node.begin(&restart, |_| {}), Err(Blocked));
    node.carry_out(&resolve, STOP).unwrap();
    assert_eq!(node.begin(&restart, |_| {}), Ok(()));
}

#[test]
fn a_change_must_close_its_own_findings_and_an_undo_need_only_restore_the_earlier_state() {
    let mut node = Node::default();
    node.begin(&change_intent(0, 1, json!({"PrivateTmp": true})), |snapshot| {
        snapshot.verdicts[1].reason = Reason::BindingConflict
    })
    .unwrap();
    let change = node.journal.state().in_flight.clone().unwrap();
    node.append(JournalEvent::Undoing(ActionFailed.because("").into(), at(100.0)));
    let undo = node.journal.state().in_flight.clone().unwrap();
    /// Gives the unit a conformance finding. `otherwise_verified` says that its identity has no other fault.
    fn add_finding(snapshot: &mut UnitSnapshot, directive: Directive, otherwise_verified: bool) {
        snapshot.verdicts[0].reason = Reason::UnitNotHardened;
        snapshot.findings = vec![directive];
        snapshot.verified_ignoring_conformance = otherwise_verified;
    }
    // The edit of each snapshot, and the outcomes for the change and for its undo.
    let cases: [(SnapshotEdit, _); 7] = [
        (|_| {}, [Proven, Proven]),
        (|snapshot| add_finding(snapshot, Directive::UMask, true), [Proven, Proven]),
        (|snapshot| add_finding(snapshot, Directive::UMask, false), [NotProven, NotProven]),
        (|snapshot| add_finding(snapshot, Directive::PrivateTmp, true), [NotProven, Proven]),
        (|snapshot| snapshot.verdicts[1].reason = Reason::BindingConflict, [NotProven, Proven]),
        (|snapshot| snapshot.verdicts[1].reason = Reason::HealthSilent, [NotProven, NotProven]),
        (
            |snapshot| snapshot.unit.generations = Some(Generations { edited: true, ..Default::default() }),
            // The journal on disk, with which the reporter compares, may lag behind an undo.
            [NotProven, Proven],
        ),
    ];
    for (index, (edit, expected)) in cases.into_iter().enumerate() {
        let host = |_, snapshot: &mut UnitSnapshot| {
            snapshot.unit.generations = Some(Generations::default());
            edit(snapshot);
            Some(1)
        };
        assert_eq!([&change, &undo].map(|in_flight| prove(in_flight.clone(), true, host).0), expected, "case {index}");
    }
    assert_eq!(prove(change, false, |_, _| None), (Interrupted, 101));
    // Neither an absent reporter nor a reboot makes an undo fail, which would block the node.
    let link_returns = |session| {
        move |second, snapshot: &mut UnitSnapshot| {
            snapshot.unit.generations = Some(Generations::default());
            (second >= 500).then_some(session)
        }
    };
    assert_eq!([1, 0].map(|session| prove(undo.clone(), true, link_returns(session))), [(Proven, 505), (Proven, 500)]);
    // A daemon that was only unhealthy before the change must come back. One that had failed need not.
    let dead = |_, snapshot: &mut UnitSnapshot| {
        STOP(snapshot);
        Some(1)
    };
    let after = |reason| prove(InFlight { faults_before: vec![reason], ..undo.clone() }, true, dead).0;
    assert_eq!([Reason::HealthDegraded, Reason::UnitFailed].map(after), [NotProven, Proven]);
}

#[test]
fn a_stop_is_proven_by_a_unit_that_stays_down_under_its_override() {
    let mut node = Node::default();
    node.begin(&override_intent("alice", DesiredState::Stopped, Until::NextBoot), |_| {}).unwrap();
    let in_flight = node.journal.state().in_flight.clone().unwrap();
    let unit = node.reports(DOWN, "boot", 101.0, false).evidence;
    let down_during = |during: std::ops::Range<u32>, acted| {
        prove(in_flight.clone(), acted, |second, snapshot| {
            snapshot.unit = UnitEvidence {
                state: if during.contains(&second) { unit.state } else { UnitState::Running },
                ..unit.clone()
            };
            Some(1)
        })
    };
    assert_eq!([down_during(0..200, true), down_during(0..200, false)], [(Proven, 106); 2]);
    assert_eq!([down_during(0..104, true), down_during(0..0, false)], [(NotProven, 104), (Interrupted, 105)]);
    let unrelayed = |_, snapshot: &mut UnitSnapshot| {
        STOP(snapshot);
        Some(1)
    };
    assert_eq!(prove(in_flight.clone(), true, unrelayed), (NotProven, 121));
}
