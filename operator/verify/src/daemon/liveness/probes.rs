//! Decides when to probe a daemon, and what the answers mean.
//!
//! A new process is Unknown until its first success. It is probed often until then, and fails once it has had the time
//! of `failureThreshold` periods. After a success, it takes that many failures in a row.

use std::time::Duration;

use nodevouch_api::{Outcome, Probe, Reason};
use nodevouch_model::{
    Moment,
    facts::{DaemonFacts, Endpoint, Listener, ProbeFacts, ProcessId},
};

use crate::daemon::{
    describe::{display_name, where_to_look},
    timing::{STALL, STARTUP},
};

/// The time between two attempts, while a new process is awaited.
const STARTUP_PERIOD: Duration = Duration::from_millis(500);

/// One request for the reporter to make.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub probe: Probe,
    pub endpoint: Endpoint,
    /// The runtime is Docker's, and nobody has declared that it must serve the CRI.
    pub may_lack_cri: bool,
    /// The last attempt has succeeded, so another success changes nothing.
    pub is_routine: bool,
    began: Moment,
}

/// Why an attempt has not succeeded.
#[derive(Clone, Debug, PartialEq)]
pub enum ProbeError {
    /// The text says what happened. It holds nothing of the daemon's reply but a status code.
    Failed(String),
    /// A socket that is not the daemon's would have answered.
    NotOwned,
    /// The reporter could not make the attempt, which says nothing about the daemon.
    Fault(Outcome),
}

/// The daemon's probes, during one run.
#[derive(Clone, Debug, Default)]
pub(in crate::daemon) struct Probes(Vec<ProbeState>);

#[derive(Clone, Debug)]
struct ProbeState {
    probe: Probe,
    /// The process whose default probe this is.
    default_of: Option<ProcessId>,
    /// Kept for the run, so that Docker's runtime does not fail whenever the kubelet's is down.
    may_lack_cri: bool,
    /// Whether the probe applies. One that is not required applies only while its process starts.
    applies: bool,
    /// Whether the probe can fail the daemon. A default one cannot if its socket has never been found, and the daemon
    /// may have been configured to listen elsewhere.
    is_required: bool,
    /// The daemon has had the probe's socket in this run.
    was_found: bool,
    /// When the first attempt was due.
    first: Moment,
    next: Moment,
    /// When the last attempt began.
    attempted: Option<Moment>,
    /// When the last successful attempt began.
    succeeded: Option<Moment>,
    /// The failures since then.
    failures: u32,
    /// Why the last attempt has not succeeded.
    error: Option<ProbeError>,
}

impl ProbeState {
    fn new(facts: &ProbeFacts, started: Option<Moment>, now: Moment) -> Self {
        let probe = &facts.probe;
        let first = started.map_or(now, |started| now.max(started + probe.initial_delay()));
        Self {
            probe: probe.clone(),
            default_of: facts.default_of.as_ref().map(|process| process.id),
            may_lack_cri: false,
            applies: false,
            is_required: false,
            was_found: false,
            first,
            next: first,
            attempted: None,
            succeeded: None,
            failures: 0,
            error: None,
        }
    }

    fn is_for(&self, facts: &ProbeFacts) -> bool {
        self.probe == facts.probe && self.default_of == facts.default_of.as_ref().map(|process| process.id)
    }

    /// The time between two attempts.
    fn interval(&self) -> Duration {
        self.probe.period().max(self.probe.timeout())
    }

    /// Whether the first success may still come in time.
    fn is_starting(&self, now: Moment) -> bool {
        self.succeeded.is_none() && now < self.first + self.probe.period() * self.probe.failure_threshold()
    }

    /// Returns the attempt that is due, if there is a socket to make it on.
    fn observe(&mut self, facts: &ProbeFacts, now: Moment) -> Option<Attempt> {
        let applied = self.applies;
        self.was_found |= matches!(facts.listener, Listener::Own(_));
        self.is_required = self.was_found || facts.listener != Listener::Elsewhere;
        self.may_lack_cri |= self.default_of.is_some()
            && matches!(facts.listener, Listener::Own(Endpoint::Cri { belongs_to_docker: true, .. }));
        self.applies =
            self.is_required || facts.default_of.as_ref().is_some_and(|process| now < process.started + STARTUP);
        if !applied {
            self.first = self.first.max(now);
        }
        if !self.applies || now < self.next {
            return None;
        }
        self.next = now + self.interval();
        self.attempted = Some(now);
        let error = match &facts.listener {
            Listener::Own(endpoint) => {
                let is_routine =
                    self.succeeded.is_some_and(|at| now < at + self.interval() * 2) && self.error.is_none();
                return Some(Attempt {
                    probe: self.probe.clone(),
                    endpoint: endpoint.clone(),
                    may_lack_cri: self.may_lack_cri,
                    is_routine,
                    began: now,
                });
            }
            Listener::Foreign => ProbeError::NotOwned,
            Listener::Missing | Listener::Elsewhere => ProbeError::Failed("it has no such socket".into()),
        };
        self.record(now, Err(error), now);
        None
    }

    fn record(&mut self, began: Moment, result: Result<(), ProbeError>, now: Moment) {
        match &result {
            Ok(()) => {
                self.succeeded = Some(began);
                self.failures = 0;
            }
            Err(ProbeError::Fault(_)) => {}
            Err(ProbeError::Failed(_) | ProbeError::NotOwned) => {
                self.failures = self.failures.saturating_add(1);
                if self.is_starting(now) {
                    self.next = now + STARTUP_PERIOD;
                }
            }
        }
        self.error = result.err();
    }

    /// `None` if the probe passes.
    fn outcome(&self, daemon: &DaemonFacts) -> Option<Outcome> {
        let name = display_name(daemon);
        let action = self.probe.action();
        let threshold = self.probe.failure_threshold();
        let has_failed = self.is_required
            && if self.succeeded.is_some() { self.failures >= threshold } else { !self.is_starting(daemon.at) };
        // A success expires, in case the reporter has not been able to probe since.
        let lifetime = self.interval() * threshold + self.probe.timeout() + STALL;
        match &self.error {
            Some(ProbeError::Fault(fault)) => Some(fault.clone()),
            Some(ProbeError::Failed(why)) if has_failed => Some(Outcome::new(
                Reason::ProbeFailed,
                format!("{name} fails the probe {action}: {why}; {}", where_to_look(daemon)),
            )),
            Some(ProbeError::NotOwned) if has_failed => Some(Outcome::new(
                Reason::PortNotOwned,
                format!(
                    "a process outside this run of {name} listens for the probe {action}; find it with ss -lnp, and end it or correct the probe"
                ),
            )),
            _ if self.succeeded.is_some_and(|at| daemon.at < at + lifetime) => None,
            _ => Some(Outcome::new(Reason::AwaitingProbe, format!("{name} has yet to pass the probe {action}"))),
        }
    }
}

impl Probes {
    /// Returns the attempts to make now. `started` is when the daemon's main process started, if it has one.
    /// `listeners` are the processes that have listened for their default probe.
    pub(super) fn observe(
        &mut self,
        probes: &[ProbeFacts],
        listeners: &[ProcessId],
        started: Option<Moment>,
        now: Moment,
    ) -> Vec<Attempt> {
        self.0.retain(|state| probes.iter().any(|facts| state.is_for(facts)));
        let mut attempts = Vec::new();
        for facts in probes {
            let index = self.0.iter().position(|state| state.is_for(facts)).unwrap_or_else(|| {
                self.0.push(ProbeState::new(facts, started, now));
                self.0.len() - 1
            });
            let state = &mut self.0[index];
            state.was_found |= state.default_of.is_some_and(|process| listeners.contains(&process));
            attempts.extend(state.observe(facts, now));
        }
        attempts
    }

    /// The processes that have listened for their default probe.
    pub(super) fn listeners(&self) -> Vec<ProcessId> {
        self.0.iter().filter(|state| state.was_found).filter_map(|state| state.default_of).collect()
    }

    /// Takes in the end of an attempt. One that was made on an earlier process is ignored.
    pub(in crate::daemon) fn record(&mut self, attempt: &Attempt, result: Result<(), ProbeError>, now: Moment) {
        if let Some(state) =
            self.0.iter_mut().find(|state| state.probe == attempt.probe && state.first <= attempt.began)
        {
            state.record(attempt.began, result, now);
        }
    }

    /// Brings forward the next attempt of each probe whose last one began before `moment`.
    pub(in crate::daemon) fn repeat_after(&mut self, moment: Moment) {
        for state in self.0.iter_mut().filter(|state| state.attempted.is_some_and(|at| at <= moment)) {
            state.next = state.next.min(moment);
        }
    }

    fn applicable(&self) -> impl Iterator<Item = &ProbeState> {
        self.0.iter().filter(|state| state.applies)
    }

    pub(in crate::daemon) fn check(&self, daemon: &DaemonFacts) -> Result<(), Outcome> {
        self.applicable().filter_map(|state| state.outcome(daemon)).min_by_key(Outcome::verdict).map_or(Ok(()), Err)
    }

    /// Whether some probe passes only if the daemon itself answers.
    pub(in crate::daemon) fn need_an_answer(&self) -> bool {
        self.applicable().any(|state| state.probe.needs_an_answer())
    }

    /// When the oldest of the probes' last successes began. Zero if one has had none, and `None` if there is no probe.
    pub(in crate::daemon) fn succeeded_at(&self) -> Option<Moment> {
        self.applicable().map(|state| state.succeeded.unwrap_or_default()).min()
    }

    pub(super) fn due(&self) -> Option<Moment> {
        self.applicable().map(|state| state.next).min()
    }
}
