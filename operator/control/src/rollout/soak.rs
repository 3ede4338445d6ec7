//! The soak that the operator times itself, because it covers more than the one unit that an executor watches: several
//! daemons together, or a whole node after its reboot.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use nodevouch_api::{Cause, TransitionProposalSpec as Spec, TransitionReason::*};
use nodevouch_model::{Moment, action::HostOp};

use super::{Nodes, Seen};

/// The id and the start time of each main process, by the name of its unit or declaration.
type Processes = BTreeMap<String, (u32, u64)>;

/// What a node shows at one step.
pub(super) enum Sample {
    Verified(Processes),
    /// Something is not verified, and may still come to be.
    NotYet(Cause),
    Failed(Cause),
}

/// What it means for a soak that a daemon has a new process.
#[derive(Clone, Copy)]
pub(super) enum OnRestart {
    Fail,
    /// A host's own setup may restart a daemon soon after a boot.
    StartOver,
}

#[derive(Clone, Debug)]
pub(super) enum Soak {
    NotBegun(Cause),
    Running { began: Moment, processes: Processes },
    Failed(Cause),
}

impl Soak {
    /// Returns the soak after one more sample. `earlier` is `None` at the first.
    pub(super) fn next(earlier: Option<Self>, sample: Sample, on_restart: OnRestart, now: Moment) -> Self {
        match (earlier, sample) {
            (Some(Self::Failed(cause)), _) | (_, Sample::Failed(cause)) => Self::Failed(cause),
            (_, Sample::NotYet(cause)) => Self::NotBegun(cause),
            (None | Some(Self::NotBegun(_)), Sample::Verified(processes)) => Self::Running { began: now, processes },
            (Some(Self::Running { began, processes: before }), Sample::Verified(processes)) => {
                let restarted =
                    processes.iter().find(|(name, process)| before.get(*name).is_some_and(|old| old != *process));
                match (restarted, on_restart) {
                    (None, _) => Self::Running { began, processes },
                    (Some(_), OnRestart::StartOver) => Self::Running { began: now, processes },
                    (Some((name, _)), OnRestart::Fail) => {
                        Self::Failed(DiedAgain.because(format!("{name} came up, and did not stay up; see its log")))
                    }
                }
            }
        }
    }

    /// Fails unless the soak has lasted for `length`.
    pub(super) fn check(&self, length: Duration, now: Moment) -> Result<(), Cause> {
        match self {
            Self::Running { began, .. } if now.since(*began) >= length => Ok(()),
            Self::Running { .. } => Err(NotProven.because("its daemons have not stayed verified for a whole soak yet")),
            Self::NotBegun(cause) | Self::Failed(cause) => Err(cause.clone()),
        }
    }
}

/// Says whether these units of the proposal's daemons are verified on the node. One that is down or unhealthy fails.
pub(super) fn sample_units(spec: &Spec, units: &BTreeSet<String>, nodes: &impl Nodes, node: &str) -> Sample {
    let mut processes = Processes::new();
    let mut lacking = None;
    for daemon in spec.daemon_names() {
        let view = match nodes.view_daemon(node, daemon) {
            Seen::Visible(view) => view,
            Seen::NotSelected => continue,
            Seen::NoEvidence => {
                return Sample::NotYet(Unconfirmed.because(format!("the node has no fresh evidence of {daemon}")));
            }
        };
        for view in view.units().iter().filter(|view| units.contains(&view.unit.name)) {
            let unit = &view.unit.name;
            let describe = |reason| NotProven.because(format!("{unit} is {reason}; run nodevouch why {node}"));
            if let Some(reason) = view.why_down_or_unhealthy() {
                return Sample::Failed(describe(reason));
            }
            let mut unverified =
                view.unverified.iter().filter(|reason| !HostOp::from(spec).leaves_stale(**reason, view.unit));
            lacking = lacking.or(unverified.next().copied().map(describe));
            processes.extend(view.run.process().map(|process| (unit.clone(), process)));
        }
    }
    lacking.map_or(Sample::Verified(processes), Sample::NotYet)
}
