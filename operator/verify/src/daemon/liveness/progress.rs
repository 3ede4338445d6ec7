//! Finds a process that exists and cannot work: it is stopped, frozen, stuck in the kernel or out of file descriptors.
//!
//! Each of these also happens to a healthy process for a moment. So a state counts only once it has lasted, with the
//! process's main thread not running in between.

use std::time::Duration;

use nodevouch_api::{Outcome, Reason};
use nodevouch_model::{
    Moment,
    facts::{DaemonFacts, Freezer, ProcessLiveness, ThreadState},
};

use crate::daemon::{describe::display_name, timing::RECHECK};

/// How long a process may be stopped or frozen. With [`RECHECK`], that is found within 15 s.
const PAUSE: Duration = Duration::from_secs(3);
/// How long a process may wait in the kernel. The kernel's own warning of a hung task comes after the same time.
const UNINTERRUPTIBLE: Duration = Duration::from_secs(120);
/// How long a process may be without a free file descriptor.
const EXHAUSTED: Duration = Duration::from_secs(10);
/// How often a process in one of these states is looked at, at most.
const LEAST_INTERVAL: Duration = Duration::from_secs(1);

/// The last look at each of a daemon's processes.
#[derive(Clone, Debug, Default)]
pub(in crate::daemon) struct Progress(Vec<Sample>);

#[derive(Clone, Debug)]
struct Sample {
    facts: ProcessLiveness,
    symptom: Option<Symptom>,
    /// Since when the process has had that symptom without a break.
    since: Moment,
    /// The process has been seen to work, or was seen when it was new. Otherwise a symptom may be much older than
    /// `since`.
    has_worked: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum Symptom {
    Frozen(Freezer),
    Stopped,
    Traced,
    Uninterruptible,
    /// The process has reached this limit on its descriptors.
    Exhausted(u64),
}

impl Symptom {
    fn of(facts: &ProcessLiveness) -> Option<Self> {
        match (&facts.frozen, facts.process.state) {
            (Some(freezer), _) => Some(Self::Frozen(freezer.clone())),
            (None, ThreadState::Stopped) => Some(Self::Stopped),
            (None, ThreadState::Traced) => Some(Self::Traced),
            (None, ThreadState::Uninterruptible) => Some(Self::Uninterruptible),
            (None, ThreadState::Normal) => facts.exhausted_descriptors.map(Self::Exhausted),
        }
    }

    /// How long a healthy process may have this symptom.
    fn tolerance(&self) -> Duration {
        match self {
            Self::Frozen(_) | Self::Stopped | Self::Traced => PAUSE,
            Self::Uninterruptible => UNINTERRUPTIBLE,
            Self::Exhausted(_) => EXHAUSTED,
        }
    }

    fn outcome(&self, pid: u32, daemon: &DaemonFacts) -> Outcome {
        let name = display_name(daemon);
        let (reason, problem) = match self {
            Self::Frozen(Freezer::V1(file)) => {
                (Reason::ProcessFrozen, format!("is frozen; to thaw it, write THAWED to {}", file.display()))
            }
            Self::Frozen(Freezer::V2(file)) => {
                let command = daemon.supervisor.systemd().map(|unit| format!("run systemctl thaw {}, or ", unit.id));
                (
                    Reason::ProcessFrozen,
                    format!("is frozen; to thaw it, {}write 0 to {}", command.unwrap_or_default(), file.display()),
                )
            }
            Self::Stopped => (Reason::ProcessStopped, format!("has been stopped by a signal; run kill -CONT {pid}")),
            Self::Traced => {
                (Reason::ProcessStopped, "is held by a debugger; detach that, or let the process continue".into())
            }
            Self::Uninterruptible => (
                Reason::ProcessStuck,
                format!(
                    "has been in state D for over 2 minutes; see /proc/{pid}/stack and the kernel's log for what it waits on"
                ),
            ),
            Self::Exhausted(limit) => (
                Reason::DescriptorsExhausted,
                format!(
                    "has used all of its {limit} file descriptors; restart it, and raise LimitNOFILE or find the leak"
                ),
            ),
        };
        Outcome::new(reason, format!("process {pid} of {name} {problem}"))
    }
}

impl Progress {
    pub(super) fn observe(&mut self, processes: &[ProcessLiveness], now: Moment) {
        let sample = |facts: &ProcessLiveness| {
            let symptom = Symptom::of(facts);
            let last = self.0.iter().find(|last| last.facts.process.id == facts.process.id);
            // A process that is out of descriptors still runs.
            let has_run = !matches!(symptom, Some(Symptom::Exhausted(_)))
                && last.is_some_and(|last| last.facts.process.context_switches != facts.process.context_switches);
            // A job that a timer has just started may well be reading a file at the first look.
            let is_young = symptom.as_ref().is_some_and(|symptom| now < facts.process.started + symptom.tolerance());
            Sample {
                since: last.filter(|last| last.symptom == symptom && !has_run).map_or(now, |last| last.since),
                has_worked: symptom.is_none() || is_young || has_run || last.is_some_and(|last| last.has_worked),
                facts: facts.clone(),
                symptom,
            }
        };
        self.0 = processes.iter().map(sample).collect();
    }

    /// `answers_probes` says that the daemon has probes, which all succeed. Then one stuck thread is no failure.
    pub(in crate::daemon) fn check(&self, daemon: &DaemonFacts, answers_probes: bool) -> Result<(), Outcome> {
        let outcome = |sample: &Sample| {
            let symptom =
                sample.symptom.as_ref().filter(|symptom| !answers_probes || **symptom != Symptom::Uninterruptible)?;
            let pid = sample.facts.process.id.pid;
            if daemon.at >= sample.since + symptom.tolerance() {
                return Some(symptom.outcome(pid, daemon));
            }
            let message = format!("process {pid} of {} has not been seen to work yet", display_name(daemon));
            (!sample.has_worked).then(|| Outcome::new(Reason::AwaitingProgress, message))
        };
        self.0.iter().filter_map(outcome).min_by_key(Outcome::verdict).map_or(Ok(()), Err)
    }

    pub(super) fn due(&self, now: Moment) -> Option<Moment> {
        let due = |sample: &Sample| {
            let symptom = sample.symptom.as_ref()?;
            let fails_at = Some(sample.since + symptom.tolerance()).filter(|fails_at| now < *fails_at);
            let interval = match symptom {
                // A daemon that does much I/O is in this state at most looks.
                Symptom::Uninterruptible if sample.has_worked => RECHECK,
                _ => LEAST_INTERVAL,
            };
            Some(fails_at.map_or(now + interval, |fails_at| fails_at.min(now + interval)))
        };
        self.0.iter().filter_map(due).min()
    }
}
