//! Tells a crash loop from a daemon that is up.
//!
//! Three deaths with no long run between them are a loop. The loop ends when the daemon has stayed up twice as long as
//! its longest run in the loop, so a daemon that dies every half minute is never called healthy in between. A restart
//! that someone asked systemd for is not a death. Without an init system the two cannot be told apart, and both count.

use std::time::Duration;

use nodevouch_model::{
    Moment,
    facts::{DaemonFacts, ProcessId, Unit},
};

use super::presence::Presence;

const DEATHS_IN_A_LOOP: u32 = 3;
/// A run this long resets the count of deaths.
const LONG_RUN: Duration = Duration::from_secs(120);
/// The least uptime that ends a loop.
const MIN_RECOVERY_UPTIME: Duration = Duration::from_secs(10);
/// The length that is assumed for the runs that systemd counted before the reporter began to watch.
const UNSEEN_RUN: Duration = Duration::from_secs(15);

/// One daemon's recent deaths.
#[derive(Clone, Debug, Default)]
pub(super) struct Crashes {
    /// The latest run that was seen.
    run: Option<Run>,
    /// `None` while the daemon is down.
    up_since: Option<Moment>,
    deaths: u32,
    /// The longest run between the deaths that are counted.
    longest_run: Duration,
    /// The daemon has died, and has not been seen up since.
    recovering: bool,
}

/// One run of a daemon, from a start to its end.
#[derive(Clone, Debug)]
struct Run {
    id: RunId,
    /// The init system's count of automatic restarts when this run was first seen.
    restarts: u32,
    /// The end of this run has been seen, so the next start must not count it as a death.
    ended: bool,
}

/// What tells one run from the next: the init system's invocation id if there is one, or else the main process.
#[derive(Clone, Debug, PartialEq)]
enum RunId {
    Invocation(Vec<u8>),
    Process(ProcessId),
}

impl Crashes {
    /// Updates the count of deaths and the uptime from the daemon's latest facts.
    pub(super) fn observe(&mut self, facts: &DaemonFacts, presence: &Presence) {
        let main = facts.processes.first();
        // The deaths that systemd counted before the first observation are older than the unit's last activation.
        let first_timestamps = facts.supervisor.unit().and_then(Unit::timestamps).filter(|_| self.run.is_none());
        let resting_since =
            first_timestamps.map_or(facts.at, |times| facts.at.min(times.activation_began + facts.suspended));
        if let Some((id, restarts)) = current_run(facts, presence)
            && self.run.as_ref().is_none_or(|run| run.id != id)
        {
            self.count_unseen_deaths(&id, restarts, facts.at);
            self.run = Some(Run { id, restarts, ended: false });
        }
        match presence {
            Presence::Died(_) => {
                if let Some(run) = &mut self.run
                    && !run.ended
                {
                    run.ended = true;
                    self.count_deaths(1, facts.at);
                }
            }
            Presence::Absent(_) => {
                // The daemon was stopped cleanly, or its PID file was removed, so the next start follows no death.
                if let Some(run) = &mut self.run
                    && matches!(run.id, RunId::Process(_))
                {
                    run.ended = true;
                }
                self.recovering = false;
            }
            Presence::Live | Presence::Resting(_) => self.recovering = false,
            Presence::Starting => {}
        }
        self.up_since = match presence {
            Presence::Live | Presence::Starting => main.map(|main| main.started),
            Presence::Resting(_) => self.up_since.or(Some(resting_since)),
            Presence::Died(_) | Presence::Absent(_) => None,
        };
        self.expire_deaths(facts.at);
    }

    /// Like [`Self::observe`], for a daemon's child. `started` is `None` unless one has settled. So it is no death if
    /// one of several equal workers exits.
    pub(super) fn observe_child(&mut self, started: Option<Moment>, now: Moment) {
        match started {
            Some(started) => self.up_since = self.up_since.or(Some(started)),
            None if self.up_since.is_some() => self.count_deaths(1, now),
            None => {}
        }
        self.expire_deaths(now);
    }

    /// Counts the deaths that happened between two observations, now that a new run has been found.
    fn count_unseen_deaths(&mut self, next: &RunId, restarts: u32, now: Moment) {
        let deaths = match (&self.run, next) {
            (None, _) => {
                self.longest_run = if restarts >= DEATHS_IN_A_LOOP { UNSEEN_RUN } else { Duration::ZERO };
                restarts
            }
            (Some(last), RunId::Invocation(_)) => {
                let already_counted = u32::from(last.ended);
                restarts.saturating_sub(last.restarts).saturating_sub(already_counted)
            }
            (Some(last), RunId::Process(_)) => u32::from(!last.ended),
        };
        if deaths > 0 {
            self.count_deaths(deaths, now);
        }
    }

    fn count_deaths(&mut self, deaths: u32, now: Moment) {
        self.expire_deaths(now);
        if self.deaths > 0 {
            self.longest_run = self.longest_run.max(self.uptime(now));
        }
        self.deaths = self.deaths.saturating_add(deaths);
        self.up_since = None;
        self.recovering = true;
    }

    /// Lowers the count of deaths once the daemon has stayed up for long enough.
    fn expire_deaths(&mut self, now: Moment) {
        if self.uptime(now) >= LONG_RUN {
            self.deaths = 0;
            self.longest_run = Duration::ZERO;
        } else if !self.is_looping(now) {
            // Keep the count below the threshold, so that only another death makes this a crash loop again.
            self.deaths = self.deaths.min(DEATHS_IN_A_LOOP - 1);
        }
    }

    fn uptime(&self, now: Moment) -> Duration {
        self.up_since.map_or(Duration::ZERO, |since| now.since(since))
    }

    /// How long the daemon must stay up to end a loop.
    fn recovery_uptime(&self) -> Duration {
        (self.longest_run * 2).clamp(MIN_RECOVERY_UPTIME, LONG_RUN)
    }

    /// Whether the daemon is in a crash loop.
    pub(super) fn is_looping(&self, now: Moment) -> bool {
        self.deaths >= DEATHS_IN_A_LOOP && self.uptime(now) < self.recovery_uptime()
    }

    /// Returns when the loop ends if the daemon stays up. `None` if the daemon is down, or not in a loop.
    pub(super) fn loop_ends_at(&self, now: Moment) -> Option<Moment> {
        self.up_since.filter(|_| self.is_looping(now)).map(|since| since + self.recovery_uptime())
    }

    /// Whether the daemon has died, and has not been seen up since.
    pub(super) fn is_recovering(&self) -> bool {
        self.recovering
    }
}

/// Returns the id of the daemon's current run, and the init system's count of automatic restarts.
fn current_run(facts: &DaemonFacts, presence: &Presence) -> Option<(RunId, u32)> {
    let unit = facts.supervisor.unit();
    let id = match unit.and_then(|unit| unit.invocation.clone()) {
        Some(invocation) => RunId::Invocation(invocation),
        None if matches!(presence, Presence::Absent(_)) => return None,
        None => RunId::Process(facts.processes.first()?.id),
    };
    Some((id, unit.map_or(0, Unit::restarts)))
}
