//! The whole [`Executor`] on a simulated node, killed after each of its commands in turn.

use nodevouch_api::{
    Action, Generations, Intent, NodeTransition, NodeTransitionSpec, Reason, Stage, Step, TransitionReason,
    TransitionReason::*, TransitionRecord,
};
use nodevouch_model::{allowlist::Allowlist, journal::Journal};
use serde_json::json;

use crate::{
    Command, DropIn, Event, Executor, InitStep, Job, JobResult,
    testing::{allowlist, clocks, intent, observed, snapshot_started_at},
};

/// A simulated node and its NodeTransition: everything that outlives an executor process.
struct Node {
    /// The node's clock.
    seconds: u32,
    object: NodeTransition,
    journal: Option<Vec<u8>>,
    /// These writes of the journal fail, counting from 1.
    failing_writes: std::ops::Range<usize>,
    journal_writes: usize,
    /// The disk is full from this write of the journal on, counting from 1. Only reserved writes work then.
    full_from: usize,
    /// How many writes of the journal are still reserved.
    reserved_writes: usize,
    /// Whether the watch shows the statuses that are set.
    api_is_up: bool,
    /// The second at which the daemon's process started, if it has one.
    started: Option<u32>,
    /// The generation of the drop-in on disk.
    on_disk: u32,
    /// The generation that systemd has loaded.
    loaded: u32,
    /// The generation that the daemon's process runs under.
    running: u32,
    /// The daemon fails its checks under this generation.
    bad_generation: Option<u32>,
    /// How often the node has been asked to reboot.
    reboots: u32,
    /// The number of the boot that the reporter shows.
    boot: u32,
    /// The generation of each start.
    starts: Vec<u32>,
}

impl Node {
    fn new(intent: Intent) -> Self {
        let spec = NodeTransitionSpec {
            id: "id".into(),
            serial: 1,
            proposal_reason: None,
            instances_done: 0,
            stage: Stage::Act,
            intent: Some(intent),
            withdrawal: None,
            checks: None,
            result: None,
        };
        Self {
            seconds: 50,
            object: NodeTransition::new("n1", spec),
            journal: None,
            failing_writes: 0..0,
            journal_writes: 0,
            full_from: usize::MAX,
            reserved_writes: 0,
            api_is_up: true,
            started: Some(1),
            on_disk: 0,
            loaded: 0,
            running: 0,
            bad_generation: None,
            reboots: 0,
            boot: 0,
            starts: Vec::new(),
        }
    }

    /// A node whose intent is a change from generation 0 to 1.
    fn changing() -> Self {
        let change = serde_json::from_value(json!({"from": 0, "to": 1, "settings": {"Nice": "5"}})).unwrap();
        Self::new(Intent { change: Some(change), ..intent(Action::ApplyChange) })
    }

    /// Starts an executor, and runs it until the transition has an outcome or ten minutes have passed. Kills it early
    /// once it has given `commands` commands, and returns whether that happened.
    fn run(&mut self, commands: usize) -> bool {
        let mut executor = Executor::new(Allowlist { reboot: true, ..allowlist() }, clocks(self.seconds.into()));
        let mut given = 0;
        let mut shown = None;
        let end = self.seconds + 600;
        while self.seconds < end && (given == 0 || self.outcome().is_none()) {
            let now = clocks(self.seconds.into());
            if shown.as_ref() != Some(&self.object.status) {
                shown = Some(self.object.status.clone());
                executor.handle(Event::Stored(Some(self.object.clone().into())), now);
            }
            let Some(command) = executor.poll_write() else {
                self.seconds += 1;
                executor.handle(Event::Tick, clocks(self.seconds.into()));
                continue;
            };
            let event = self.perform(command);
            given += 1;
            if given == commands {
                return true;
            }
            if let Some(event) = event {
                executor.handle(event, clocks(self.seconds.into()));
            }
        }
        false
    }

    fn perform(&mut self, command: Command) -> Option<Event> {
        Some(match command {
            Command::SetStatus(status) => {
                let succeeded = status.current.as_ref().is_some_and(|record| record.step == Step::Succeeded);
                assert!(!succeeded || self.stored_journal().state().in_flight.is_none(), "the disk lacks the success");
                if self.api_is_up {
                    self.object.status = Some(*status);
                }
                return None;
            }
            Command::OpenJournal => Event::JournalOpened(Ok(self.stored_journal().into())),
            Command::WriteJournal(bytes) => {
                self.journal_writes += 1;
                let lacks_space = self.journal_writes >= self.full_from && self.reserved_writes == 0;
                if lacks_space || self.failing_writes.contains(&self.journal_writes) {
                    return Some(Event::JournalWritten(Err(JournalUnusable.because("the disk is full"))));
                }
                self.reserved_writes = self.reserved_writes.saturating_sub(1);
                self.journal = Some(bytes);
                Event::JournalWritten(Ok(()))
            }
            Command::Reserve(_) if self.journal_writes >= self.full_from => {
                Event::Reserved(Err(JournalUnusable.because("the disk is full")))
            }
            Command::Reserve(reservation) => {
                self.reserved_writes = reservation.journal_writes;
                Event::Reserved(Ok(()))
            }
            Command::Release => {
                self.reserved_writes = 0;
                return None;
            }
            Command::SetJournalAside => panic!("this journal is not damaged"),
            Command::Observe { .. } => {
                let mut snapshot = snapshot_started_at(self.started.unwrap());
                let generations = self.stored_journal().state().overrides().generations("d.service");
                snapshot.unit.generations =
                    Some(Generations { edited: generations.current != self.on_disk, ..generations });
                snapshot.busy = self.reboots > self.boot;
                if self.bad_generation == Some(self.running) {
                    snapshot.verdicts[1].reason = Reason::HealthFailed;
                }
                Event::Observed(Some(observed(1, &self.boot.to_string(), snapshot, self.seconds.into()).into()))
            }
            Command::Connect(_) => Event::Connected(Ok(())),
            Command::WriteDropIn(DropIn { generation, .. }) => {
                self.on_disk = generation;
                Event::DropInWritten(Ok(()))
            }
            Command::RunSteps { steps, .. } => {
                steps.iter().for_each(|step| self.apply_step(step));
                Event::JobEnded(JobResult::Done)
            }
        })
    }

    fn apply_step(&mut self, step: &InitStep) {
        match step {
            InitStep::ReloadUnits => self.loaded = self.on_disk,
            InitStep::Reboot => {
                assert!(self.stored_journal().state().in_flight.is_some(), "it reboots with nothing in the journal");
                self.reboots += 1;
            }
            InitStep::TryStop { .. } => self.started = None,
            InitStep::Run { job, .. } if *job == Job::Restart || self.started.is_none() => {
                assert!(self.stored_journal().state().in_flight.is_some(), "it acts with nothing in the journal");
                self.seconds += 1;
                self.started = Some(self.seconds);
                self.running = self.loaded;
                self.starts.push(self.loaded);
            }
            _ => {}
        }
    }

    fn stored_journal(&self) -> Journal {
        self.journal.as_deref().map_or_else(Journal::default, |bytes| Journal::parse(bytes).unwrap())
    }

    fn current_record(&self) -> Option<&TransitionRecord> {
        self.object.status.as_ref()?.current.as_ref()
    }

    fn outcome(&self) -> Option<(Step, TransitionReason)> {
        self.current_record().filter(|record| record.step.is_final()).map(|record| (record.step, record.cause.reason))
    }
}

/// For each command of an undisturbed run, kills the executor after that command and lets a second executor finish.
/// Returns the nodes as they end up.
fn after_each_crash(node: impl Fn() -> Node) -> Vec<Node> {
    let crashed = (1..).map_while(|commands| {
        let mut node = node();
        node.run(commands).then_some(node)
    });
    let recovered = crashed.map(|mut node| {
        node.run(usize::MAX);
        assert_eq!(node.stored_journal().state().in_flight, None);
        node
    });
    recovered.collect()
}

#[test]
fn an_undisturbed_restart_acts_once_and_succeeds() {
    let mut node = Node::new(intent(Action::Restart));
    node.run(usize::MAX);
    assert_eq!((node.outcome(), node.starts.len()), (Some((Step::Succeeded, Proven)), 1));
}

#[test]
fn a_crash_at_any_point_never_repeats_a_restart_and_succeeds_only_if_it_was_done() {
    let ends = after_each_crash(|| Node::new(intent(Action::Restart)));
    let mut ends: Vec<_> = ends.iter().map(|node| (node.outcome().unwrap(), node.starts.len())).collect();
    ends.dedup();
    let succeeded = ((Step::Succeeded, Proven), 1);
    // A crash before Acting is reported; one from then until init is asked; and one after that.
    assert_eq!(ends, [succeeded, ((Step::Failed, Interrupted), 0), succeeded]);
}

#[test]
fn a_crash_at_any_point_leaves_a_change_either_proven_or_undone() {
    let ends = after_each_crash(Node::changing);
    for node in &ends {
        let generation = u32::from(node.outcome() == Some((Step::Succeeded, Proven)));
        assert_eq!([node.on_disk, node.loaded, node.running], [generation; 3], "{:?}", node.current_record());
        assert!(node.starts.iter().filter(|generation| **generation == 1).count() <= 1);
    }
    let mut reasons: Vec<_> = ends.iter().map(|node| node.outcome().unwrap().1).collect();
    reasons.dedup();
    assert_eq!(reasons, [Proven, Interrupted, Undone, Proven]);
}

#[test]
fn a_crash_at_any_point_of_an_undo_still_restores_the_daemon_with_one_start() {
    for node in after_each_crash(|| Node { bad_generation: Some(1), ..Node::changing() }) {
        assert_eq!([node.on_disk, node.loaded, node.running], [0; 3], "{:?}", node.current_record());
        assert!([&[][..], &[0], &[1, 0]].contains(&&*node.starts), "{:?}", node.starts);
        let reason = if node.starts.is_empty() { Interrupted } else { Undone };
        assert_eq!(node.outcome(), Some((Step::Failed, reason)));
    }
}

#[test]
fn the_executor_does_not_act_until_its_watch_shows_the_acting_status() {
    let mut node = Node { api_is_up: false, ..Node::new(intent(Action::Restart)) };
    node.run(usize::MAX);
    assert_eq!((node.starts.len(), node.journal), (0, None));
}

#[test]
fn a_withdrawn_intent_is_refused() {
    let mut node = Node::new(intent(Action::Restart));
    node.object.spec.stage = Stage::Withdrawn;
    node.run(usize::MAX);
    assert_eq!((node.outcome(), node.starts.len()), (Some((Step::Refused, Held)), 0));
}

#[test]
fn the_executor_does_not_act_if_it_cannot_journal_that_it_begins() {
    let mut node = Node { failing_writes: 1..usize::MAX, ..Node::new(intent(Action::Restart)) };
    node.run(usize::MAX);
    assert_eq!((node.outcome(), node.starts.len()), (Some((Step::Refused, JournalUnusable)), 0));
}

#[test]
fn the_executor_does_not_report_a_success_that_the_disk_does_not_have() {
    let mut node = Node { failing_writes: 4..9, ..Node::new(intent(Action::Restart)) };
    node.run(usize::MAX);
    assert_eq!(node.journal_writes, 9);
    assert_eq!((node.outcome(), node.starts.len()), (Some((Step::Succeeded, Proven)), 1));
}

#[test]
fn an_outcome_in_the_journal_is_repeated_if_the_status_is_lost() {
    let mut node = Node::new(intent(Action::Restart));
    node.run(usize::MAX);
    node.object.status = None;
    node.run(usize::MAX);
    assert_eq!((node.outcome(), node.starts.len()), (Some((Step::Succeeded, Proven)), 1));
}

#[test]
fn the_executor_does_not_act_if_the_disk_has_no_room_for_the_whole_transition() {
    let mut node = Node { full_from: 0, ..Node::changing() };
    node.run(usize::MAX);
    assert_eq!((node.outcome(), node.on_disk, node.starts.len()), (Some((Step::Refused, JournalUnusable)), 0, 0));
}

#[test]
fn an_undo_runs_once_if_the_disk_fills_up_and_the_executor_crashes_at_any_points() {
    for full_from in 1..10 {
        for mut node in after_each_crash(|| Node { full_from, bad_generation: Some(1), ..Node::changing() }) {
            // Each later executor finds that the transition has ended.
            for _ in 0..3 {
                node.object.status = None;
                node.run(usize::MAX);
            }
            assert_eq!([node.on_disk, node.loaded, node.running], [0; 3], "{:?}", node.current_record());
            assert!([&[][..], &[0], &[1, 0]].contains(&&*node.starts), "{full_from}: {:?}", node.starts);
            assert!(node.starts.is_empty() || node.outcome() == Some((Step::Failed, Undone)), "{:?}", node.outcome());
        }
    }
}

#[test]
fn later_executors_do_not_repeat_an_undo_that_the_disk_cannot_record() {
    // The disk takes `Began` and `Acted`, and then nothing more, not even what was reserved.
    let mut node = Node { failing_writes: 3..usize::MAX, bad_generation: Some(1), ..Node::changing() };
    node.run(usize::MAX);
    assert_eq!(node.starts, [1, 0]);
    for _ in 0..3 {
        node.object.status = None;
        node.run(usize::MAX);
    }
    assert_eq!((&*node.starts, node.running), (&[1, 0][..], 0));
}

#[test]
fn a_change_that_the_operators_checks_fail_is_no_longer_a_proven_generation() {
    let mut node = Node::changing();
    node.run(usize::MAX);
    let is_proven = |node: &Node| node.stored_journal().state().overrides().generations("d.service").kept[0].proven;
    assert!(is_proven(&node));
    node.object.spec.result = Some(PodsRegressed.because("pod a/b"));
    node.object.status = None;
    node.run(usize::MAX);
    assert_eq!(
        (node.outcome(), is_proven(&node), &*node.starts),
        (Some((Step::Failed, PodsRegressed)), false, &[1][..])
    );
}

fn rebooting() -> Node {
    Node::new(Intent { daemon: String::new(), unit: String::new(), ..intent(Action::Reboot) })
}

#[test]
fn a_node_is_rebooted_at_most_once_wherever_its_executor_is_killed_before_or_after_the_boot() {
    let mut outcomes = std::collections::BTreeSet::new();
    for (before, after) in (1..30).flat_map(|before| (1..12).map(move |after| (before, after))) {
        let mut node = rebooting();
        for commands in [before, after, 30, usize::MAX] {
            node.run(commands);
            node.boot = node.reboots;
        }
        let (step, reason) = node.outcome().unwrap();
        assert_eq!(node.reboots, u32::from(step == Step::Succeeded), "{before}, {after}: {reason}");
        outcomes.insert(reason.to_string());
    }
    assert_eq!(Vec::from_iter(outcomes), ["Interrupted", "Proven"]);
}

#[test]
fn a_shutdown_that_never_ends_fails_and_is_not_asked_for_again() {
    let mut node = rebooting();
    node.run(usize::MAX);
    node.run(usize::MAX);
    assert_eq!((node.outcome(), node.reboots), (Some((Step::Failed, NotProven)), 1));
}

#[test]
fn a_node_whose_journal_does_not_survive_the_reboot_is_not_rebooted_again() {
    let mut node = rebooting();
    node.run(20);
    node.boot = 1;
    node.journal = None;
    node.run(usize::MAX);
    assert_eq!((node.outcome(), node.reboots), (Some((Step::Failed, Interrupted)), 1));
}
