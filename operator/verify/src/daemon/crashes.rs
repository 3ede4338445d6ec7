//! Tells a crash loop from a daemon that is up.
//!
//! Three deaths with no long run between them are a loop. It ends when the daemon has stayed up twice as long as it
//! managed during the loop, so that one which dies every half minute is never called healthy in between. A restart that
//! someone asked systemd for is not a death. Without an init system the two cannot be told apart, and both count.

use std::time::Duration;

use nodevouch_model::{
    Moment,
    facts::{DaemonFacts, ProcessId, Unit},
};

use super::presence::Presence;

const DEATHS_IN_A_LOOP: u32 = 3;
/// A run this long forgets every death before it.
const LONG_RUN: Duration = Duration::from_secs(120);
const LEAST_PROOF: Duration = Duration::from_secs(10);
/// Assumed for the runs that systemd counted before we began to watch.
const UNSEEN_RUN: Duration = Duration::from_secs(15);

#[derive(Debug, Default)]
pub(super) struct Crashes {
    run: Option<Run>,
    up_since: Option<Moment>,
    deaths: u32,
    longest_run: Duration,
    recovering: bool,
}

#[derive(Debug)]
struct Run {
    id: RunId,
    restarts: u32,
    /// Its end has been accounted for.
    ended: bool,
}

#[derive(Debug, PartialEq)]
enum RunId {
    Invocation(Vec<u8>),
    Process(ProcessId),
}

impl Crashes {
    pub(super) fn observe(&mut self, facts: &DaemonFacts, presence: &Presence) {
        let main = facts.processes.first();
        // The deaths that systemd counted before we began to watch are older than the unit's last activation.
        let unseen = facts.supervisor.unit().and_then(Unit::timestamps).filter(|_| self.run.is_none());
        let rested = unseen.map_or(facts.at, |times| facts.at.min(times.activation_began + facts.suspended));
        if let Some((id, restarts)) = current_run(facts, presence)
            && self.run.as_ref().is_none_or(|run| run.id != id)
        {
            self.count_unseen_deaths(&id, restarts, facts.at);
            self.run = Some(Run { id, restarts, ended: false });
        }
        match presence {
            Presence::Died(_) => {
                if self.run.as_mut().is_some_and(|run| !std::mem::replace(&mut run.ended, true)) {
                    self.count(1, facts.at);
                }
            }
            Presence::Absent(_) => {
                // A stop in good order, or a PID file that was taken away: whatever starts next follows no death.
                self.run.iter_mut().for_each(|run| run.ended |= matches!(run.id, RunId::Process(_)));
                self.recovering = false;
            }
            Presence::Live | Presence::Resting(_) => self.recovering = false,
            Presence::Starting => {}
        }
        self.up_since = match presence {
            Presence::Live | Presence::Starting => main.map(|main| main.started),
            Presence::Resting(_) => self.up_since.or(Some(rested)),
            Presence::Died(_) | Presence::Absent(_) => None,
        };
        self.forgive(facts.at);
    }

    fn count_unseen_deaths(&mut self, next: &RunId, restarts: u32, now: Moment) {
        let deaths = match (&self.run, next) {
            (None, _) => {
                self.longest_run = if restarts >= DEATHS_IN_A_LOOP { UNSEEN_RUN } else { Duration::ZERO };
                restarts
            }
            (Some(last), RunId::Invocation(_)) => {
                restarts.saturating_sub(last.restarts).saturating_sub(last.ended.into())
            }
            (Some(last), RunId::Process(_)) => (!last.ended).into(),
        };
        if deaths > 0 {
            self.count(deaths, now);
        }
    }

    fn count(&mut self, deaths: u32, now: Moment) {
        self.forgive(now);
        if self.deaths > 0 {
            self.longest_run = self.longest_run.max(self.uptime(now));
        }
        self.deaths = self.deaths.saturating_add(deaths);
        self.up_since = None;
        self.recovering = true;
    }

    fn forgive(&mut self, now: Moment) {
        if self.uptime(now) >= LONG_RUN {
            (self.deaths, self.longest_run) = (0, Duration::ZERO);
        } else if !self.looping(now) {
            // A loop that has ended begins again with the next death, and not with the next start.
            self.deaths = self.deaths.min(DEATHS_IN_A_LOOP - 1);
        }
    }

    fn uptime(&self, now: Moment) -> Duration {
        self.up_since.map_or(Duration::ZERO, |since| now.since(since))
    }

    fn proof(&self) -> Duration {
        (self.longest_run * 2).clamp(LEAST_PROOF, LONG_RUN)
    }

    pub(super) fn looping(&self, now: Moment) -> bool {
        self.deaths >= DEATHS_IN_A_LOOP && self.uptime(now) < self.proof()
    }

    /// When a loop ends if the daemon stays up.
    pub(super) fn clears_at(&self, now: Moment) -> Option<Moment> {
        self.up_since.filter(|_| self.looping(now)).map(|since| since + self.proof())
    }

    /// It died, and has not been seen up since.
    pub(super) fn recovering(&self) -> bool {
        self.recovering
    }
}

fn current_run(facts: &DaemonFacts, presence: &Presence) -> Option<(RunId, u32)> {
    let unit = facts.supervisor.unit();
    let id = match unit.and_then(|unit| unit.invocation.clone()) {
        Some(invocation) => RunId::Invocation(invocation),
        None if matches!(presence, Presence::Absent(_)) => return None,
        None => RunId::Process(facts.processes.first()?.id),
    };
    Some((id, unit.map_or(0, Unit::restarts)))
}
