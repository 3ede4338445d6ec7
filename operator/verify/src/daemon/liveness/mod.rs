//! Follows whether a daemon that is up also works. Each part needs more than one look at the daemon, so each keeps
//! state between reads.

mod children;
mod probes;
mod progress;

use std::mem;

use nodevouch_api::Child;
use nodevouch_model::{
    Moment,
    facts::{DaemonFacts, LivenessFacts, ProcessId},
};
use serde::{Deserialize, Serialize};

pub use self::probes::{Attempt, ProbeError};
pub(super) use self::{children::Children, probes::Probes, progress::Progress};

/// The default children and probes that one run of a daemon has had. They are required from then on, so the next reporter
/// must know them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RequiredDefaults {
    main: Option<ProcessId>,
    children: Vec<Child>,
    /// The processes that have listened for their default probe.
    listeners: Vec<ProcessId>,
}

/// What has been seen of the daemon's current run.
#[derive(Clone, Debug, Default)]
pub(super) struct Liveness {
    /// The main process that the rest is about.
    main: Option<ProcessId>,
    pub(super) progress: Progress,
    pub(super) children: Children,
    pub(super) probes: Probes,
    pub(super) required: RequiredDefaults,
}

impl Liveness {
    /// Takes in the latest facts. Returns the probes to make now.
    pub(super) fn observe(&mut self, daemon: &DaemonFacts, facts: &LivenessFacts) -> Vec<Attempt> {
        let main = daemon.processes.first();
        let id = main.map(|main| main.id);
        // A socket-activated service comes and goes, and its socket stays the same.
        let has_same_socket =
            daemon.supervisor.unit().is_some_and(|unit| unit.listening) && (id.is_none() || self.main.is_none());
        if id != self.main {
            self.children = Children::default();
            if !has_same_socket {
                self.probes = Probes::default();
            }
        }
        self.main = id;
        self.progress.observe(&facts.processes, daemon.at);
        let earlier = Some(mem::take(&mut self.required)).filter(|earlier| earlier.main == id).unwrap_or_default();
        self.children.observe(&facts.children, &earlier.children, daemon.at);
        let attempts = self.probes.observe(&facts.probes, &earlier.listeners, main.map(|main| main.started), daemon.at);
        self.required =
            RequiredDefaults { main: id, children: self.children.all(), listeners: self.probes.listeners() };
        attempts
    }

    /// When the daemon must be looked at again.
    pub(super) fn due(&self, now: Moment) -> Option<Moment> {
        [self.progress.due(now), self.children.due(now), self.probes.due()].into_iter().flatten().min()
    }
}
