//! Overrides, changes and their undo, from the journal through the reporter's view to the proof.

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

fn asked(action: Action, user: &str, more: Value) -> Intent {
    let own = json!({"user": user, "proposer": user, "manifest": fastrand::u64(..).to_string()});
    serde_json::from_value(merged(merged(json!(intent(action)), own), more)).unwrap()
}

fn overriding(user: &str, desired: DesiredState, until: Until) -> Intent {
    asked(Action::SetOverride, user, json!({"override": Override { desired, until: Some(until) }}))
}

fn changing(from: u32, to: u32, settings: Value) -> Intent {
    asked(Action::ApplyChange, "alice", json!({"change": {"from": from, "to": to, "settings": settings}}))
}

#[derive(Default)]
struct Node(Journal);

impl Node {
    /// What the reporter makes of a unit that was last up at second 90.
    fn reports(
        &self,
        (name, state): (&str, UnitState),
        boot_id: &str,
        now: f64,
        accepts_stop: bool,
    ) -> (Option<Reason>, UnitEvidence) {
        let (standing, mut unit) =
            (self.0.memory().standing(), UnitEvidence { name: name.into(), state, ..Default::default() });
        let reason = if state.is_down() { Reason::UnitInactive } else { Reason::Running };
        let context = Context { standing: &standing, boot_id, clocks: clocks(now), accepts_stop };
        (overrides::apply(&mut unit, reason, LastUp(Some(at(90.0))), context).map(|mask| mask.outcome.reason), unit)
    }

    fn begin(&mut self, intent: &Intent, change: Change) -> Result<(), TransitionReason> {
        let mut look = look(1);
        change(&mut look);
        look.unit.override_ = self.reports((&look.unit.name, look.unit.state), "boot", 100.0, true).1.override_;
        let observed = observed(1, "boot", look, 100.0);
        let authorized =
            admit(intent, Some(&observed), &limits(), self.0.memory(), clocks(100.0)).map_err(|it| it.reason)?;
        self.note(JournalEvent::Began(authorized.begin("id", at(100.0)).into()));
        Ok(())
    }

    /// Through the file, as after a restart.
    fn note(&mut self, event: JournalEvent) {
        self.0 = Journal::parse(&self.0.append(event).unwrap()).unwrap();
    }

    fn end(&mut self, step: Step, reason: TransitionReason) {
        let record = json!({"id": "id", "proposal": "p", "daemon": "d", "action": "Stop", "proposer": "", "step": step, "reason": reason, "message": "", "time": whole_seconds(wall(0))});
        self.note(JournalEvent::Ended(serde_json::from_value::<TransitionRecord>(record).unwrap().into()));
    }

    fn carry_out(&mut self, intent: &Intent, change: Change) -> Result<(), TransitionReason> {
        self.begin(intent, change).map(|()| self.end(Step::Succeeded, Proven))
    }

    fn generations(&self) -> Generations {
        self.0.memory().standing().generations("d.service")
    }
}

const DOWN: Change = |look| (look.unit.state, look.company) = (UnitState::Stopped, Default::default());

#[test]
fn an_override_holds_from_its_journal_entry_until_it_says() {
    let (up, down, dependent) =
        (("d.service", UnitState::Running), ("d.service", UnitState::Stopped), ("e.service", UnitState::Stopped));
    for (until, same_boot, next_boot) in
        [(Until::NextBoot, true, false), (Until::Explicit, true, true), (Until::Time(wall(200)), false, false)]
    {
        let mut node = Node::default();
        node.begin(&overriding("alice", DesiredState::Stopped, until), |_| {}).unwrap();
        assert_eq!(node.reports(up, "boot", 100.0, false).0, Some(Reason::Overridden));
        node.end(Step::Succeeded, Proven);
        let reasons = [up, down, dependent].map(|unit| node.reports(unit, "boot", 199.0, false).0);
        assert_eq!(reasons, [Reason::OverrideViolated, Reason::Overridden, Reason::Overridden].map(Some));
        assert_eq!(node.reports(down, "next", 200.0, false).0.is_some(), next_boot);
        // Its end is no stop to infer another from.
        assert_eq!([down, dependent].map(|unit| node.reports(unit, "boot", 200.0, true).0.is_some()), [same_boot; 2]);
    }
    let mut node = Node::default();
    node.begin(&overriding("alice", DesiredState::LeaveAlone, Until::Explicit), |_| {}).unwrap();
    node.end(Step::Refused, FactsChanged);
    assert_eq!(node.reports(up, "boot", 100.0, false).0, None);
    assert_eq!(node.begin(&overriding("alice", DesiredState::Stopped, Until::Time(wall(100))), |_| {}), Err(Expired));
}

#[test]
fn only_its_holder_replaces_an_override_and_only_they_or_an_administrator_lift_it() {
    let (mut node, lift) = (Node::default(), |user, administrator| {
        asked(Action::LiftOverride, user, json!({"administrator": administrator}))
    });
    assert_eq!(node.begin(&lift("alice", true), |_| {}), Err(FactsChanged));
    node.carry_out(&overriding("alice", DesiredState::LeaveAlone, Until::Explicit), |_| {}).unwrap();
    let others = Intent { administrator: true, ..overriding("bob", DesiredState::Stopped, Until::NextBoot) };
    let runs = [Action::Start, Action::Restart, Action::Reload].map(|action| asked(action, "alice", json!({})));
    for intent in runs.iter().chain(&[others, lift("bob", false), changing(0, 1, json!({"Nice": 1}))]) {
        assert_eq!(node.begin(intent, |_| {}), Err(Overridden), "{intent:?}");
    }
    let neighbour = asked(Action::Restart, "alice", json!({"unit": "e.service", "affected": ["d.service"]}));
    let reaching: [Change; 2] = [
        |it| (it.unit.name, it.unit.dependents) = ("e.service".into(), vec!["d.service".into()]),
        |it| (it.unit.name, it.unit.dependents, it.pulls) = ("e.service".into(), vec![], ["d.service".into()].into()),
    ];
    assert_eq!(reaching.map(|change| node.begin(&neighbour, change)), [Err(Overridden); 2]);
    node.carry_out(&overriding("alice", DesiredState::Stopped, Until::Explicit), |_| {}).unwrap();
    node.carry_out(&lift("bob", true), DOWN).unwrap();
    node.begin(&runs[0], DOWN).unwrap();
    assert_eq!(node.0.memory().open.as_ref().unwrap().dependents, ["e.service"]);
}

#[test]
fn a_clean_stop_is_inferred_where_that_is_accepted_and_grants_nothing() {
    let mut node = Node::default();
    let seen = |node: &Node, unit, accepts| {
        let (reason, unit) = node.reports(unit, "boot", 101.0, accepts);
        (reason, unit.ending)
    };
    let down = ("d.service", UnitState::Stopped);
    assert_eq!(seen(&node, down, true), (Some(Reason::Overridden), Some(UnattributedExit::Stopped)));
    assert_eq!(seen(&node, down, false), (None, Some(UnattributedExit::Stopped)));
    assert_eq!(seen(&node, ("ssh.service", UnitState::Stopped), true), (None, Some(UnattributedExit::Stopped)));
    assert_eq!(seen(&node, ("d.service", UnitState::Failed), true), (None, Some(UnattributedExit::Crashed)));
    assert_eq!(Node::default().begin(&asked(Action::Start, "bob", json!({})), DOWN), Ok(()));
    node.carry_out(&asked(Action::LiftOverride, "bob", json!({})), DOWN).unwrap();
    assert_eq!(seen(&node, down, true), (None, None));
}

#[test]
fn the_executor_holds_a_change_to_the_catalog_its_flags_and_its_journal() {
    let mut node = Node::default();
    for (intent, refusal) in [
        (changing(0, 1, json!({"User": "root"})), DirectiveNotAllowed),
        (changing(0, 1, json!({"Nice": "1\nUser=root"})), DirectiveNotAllowed),
        (changing(0, 1, json!({"MemoryMax": "1G"})), DirectiveNotAllowed),
        (changing(1, 2, json!({"Nice": 1})), FactsChanged),
        (changing(0, 0, json!({})), FactsChanged),
        (Intent { action: Action::SwitchGeneration, ..changing(0, 1, json!({"Nice": 1})) }, FactsChanged),
        (Intent { action: Action::Restart, ..changing(0, 1, json!({"Nice": 1})) }, Unsupported),
    ] {
        assert_eq!(node.begin(&intent, |_| {}), Err(refusal), "{intent:?}");
    }
    let stray: Change = |look| look.unit.generations = Some(Generations { edited: true, ..Default::default() });
    assert_eq!(node.begin(&changing(0, 1, json!({"Nice": 1})), stray), Err(Conflict));
    let kubelet: Change = |look| look.unit.dependents = vec!["kubelet.service".into()];
    assert_eq!(node.begin(&changing(0, 1, json!({"Nice": 1})), kubelet), Err(UnitNotAllowed));
}

#[test]
fn a_failed_undo_blocks_the_node_until_it_is_resolved() {
    let mut node = Node::default();
    node.carry_out(&changing(0, 1, json!({"Nice": 1})), |_| {}).unwrap();
    for (to, end) in [(2, Undone), (3, UndoFailed)] {
        node.begin(&changing(1, to, json!({"Nice": to})), |_| {}).unwrap();
        node.note(JournalEvent::Undoing(ActionFailed.because("").into(), at(101.0)));
        assert_eq!(node.generations().current, to);
        node.note(JournalEvent::Restored(at(102.0)));
        node.end(Step::Failed, end);
        assert_eq!(node.generations().current, 1);
    }
    assert_eq!(node.generations().kept.iter().map(|it| it.proven).collect::<Vec<_>>(), [true, false, false]);
    let [restart, resolve] = [Action::Restart, Action::Resolve].map(|action| asked(action, "alice", json!({})));
    assert_eq!(node.begin(&restart, |_| {}), Err(Blocked));
    node.carry_out(&resolve, DOWN).unwrap();
    assert_eq!(node.begin(&restart, |_| {}), Ok(()));
}

#[test]
fn a_change_is_proven_with_its_own_findings_closed_and_its_undo_by_being_as_before() {
    let mut node = Node::default();
    node.begin(&changing(0, 1, json!({"PrivateTmp": true})), |look| look.verdicts[1].reason = Reason::BindingConflict)
        .unwrap();
    let change = node.0.memory().open.clone().unwrap();
    node.note(JournalEvent::Undoing(ActionFailed.because("").into(), at(100.0)));
    let undo = node.0.memory().open.clone().unwrap();
    fn short(look: &mut UnitSnapshot, of: Directive, sound: bool) {
        (look.verdicts[0].reason, look.findings, look.sound) = (Reason::UnitNotHardened, vec![of], sound);
    }
    let cases: [(Change, _); 7] = [
        (|_| {}, [Proven, Proven]),
        (|it| short(it, Directive::UMask, true), [Proven, Proven]),
        (|it| short(it, Directive::UMask, false), [NotProven, NotProven]),
        (|it| short(it, Directive::PrivateTmp, true), [NotProven, Proven]),
        (|it| it.verdicts[1].reason = Reason::BindingConflict, [NotProven, Proven]),
        (|it| it.verdicts[1].reason = Reason::HealthSilent, [NotProven, NotProven]),
        (|it| it.unit.generations = Some(Generations { edited: true, ..Default::default() }), [NotProven, NotProven]),
    ];
    for (index, (alter, expected)) in cases.into_iter().enumerate() {
        let host = |_, look: &mut UnitSnapshot| {
            look.unit.generations = Some(Generations::default());
            alter(look);
            Some(1)
        };
        assert_eq!([&change, &undo].map(|open| proven(open.clone(), true, host).0), expected, "case {index}");
    }
    assert_eq!(proven(change, false, |_, _| None), (Interrupted, 101));
    // Neither a reporter that is away nor a reboot blocks the node, and a daemon that was only unwell must come back.
    let back = |session| {
        move |second, look: &mut UnitSnapshot| {
            look.unit.generations = Some(Generations::default());
            (second >= 500).then_some(session)
        }
    };
    assert_eq!([1, 0].map(|session| proven(undo.clone(), true, back(session))), [(Proven, 505), (Proven, 500)]);
    let dead = |_, look: &mut UnitSnapshot| {
        DOWN(look);
        Some(1)
    };
    let after = |reason| proven(InFlight { faults_before: vec![reason], ..undo.clone() }, true, dead).0;
    assert_eq!([Reason::HealthDegraded, Reason::UnitFailed].map(after), [NotProven, Proven]);
}

#[test]
fn a_stop_is_proven_by_a_unit_that_stays_down_under_its_override() {
    let mut node = Node::default();
    node.begin(&overriding("alice", DesiredState::Stopped, Until::NextBoot), |_| {}).unwrap();
    let (open, unit) = (
        node.0.memory().open.clone().unwrap(),
        node.reports(("d.service", UnitState::Stopped), "boot", 101.0, false).1,
    );
    let down = |during: std::ops::Range<u32>, acted| {
        proven(open.clone(), acted, |second, look| {
            look.unit = UnitEvidence {
                state: if during.contains(&second) { unit.state } else { UnitState::Running },
                ..unit.clone()
            };
            Some(1)
        })
    };
    assert_eq!([down(0..200, true), down(0..200, false)], [(Proven, 106); 2]);
    assert_eq!([down(0..104, true), down(0..0, false)], [(NotProven, 104), (Interrupted, 105)]);
    let unrelayed = |_, look: &mut UnitSnapshot| {
        DOWN(look);
        Some(1)
    };
    assert_eq!(proven(open.clone(), true, unrelayed), (NotProven, 121));
}
