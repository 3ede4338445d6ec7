//! Decides one Node's taint, annotation and condition, leaving the cap aside.

use std::time::Duration;

use nodevouch_api::{Gate, Outcome, Reason};
use nodevouch_model::Moment;

use super::state::{Gated, State};
use crate::objects::{GateAnnotation, NodeFacts, NodeGateState};

/// A Node that a gate selects, or that still has something of the gate on it.
#[derive(Debug, Default)]
pub(super) struct GatedNode {
    /// What is on the Node now.
    pub(super) stored: NodeGateState,
    pub(super) boot_id: Option<String>,
    /// How many soft reboots the node has reported in that boot. Absent if it has not said.
    pub(super) soft_reboots: Option<u32>,
    bypassed: bool,
    daemons: Vec<TimedDaemon>,
    /// Until this time a requested taint counts against the cap, even if the watch has not shown it.
    pub(super) reserved_until: Moment,
}

#[derive(Debug)]
struct TimedDaemon {
    gated: Gated,
    /// When its grace period began. Absent unless it is Unknown and the node is to blame for that.
    unknown_since: Option<Moment>,
}

impl GatedNode {
    /// `before` is the same Node's last state, from which the grace periods and the reservation carry over.
    pub(super) fn new(before: &Self, facts: &NodeFacts, gated: Vec<Gated>, now: Moment) -> Self {
        let track = |gated: Gated| {
            let earlier = before.daemons.iter().find(|earlier| earlier.gated.daemon == gated.daemon);
            let since = earlier.and_then(|earlier| earlier.unknown_since).unwrap_or(now);
            TimedDaemon { unknown_since: matches!(gated.state, State::Unknown(_)).then_some(since), gated }
        };
        Self {
            stored: facts.gate.clone(),
            boot_id: facts.boot_id.clone(),
            soft_reboots: None,
            bypassed: facts.bypassed,
            daemons: gated.into_iter().map(track).collect(),
            reserved_until: if facts.gate.tainted { Moment::default() } else { before.reserved_until },
        }
    }

    /// Stops the grace period of each daemon that is Unknown for a reason that `applies` to.
    pub(super) fn suspend_grace(&mut self, applies: impl Fn(Reason) -> bool) {
        for daemon in &mut self.daemons {
            if matches!(daemon.gated.state, State::Unknown(reason) if applies(reason)) {
                daemon.unknown_since = None;
            }
        }
    }

    pub(super) fn restart_grace(&mut self, now: Moment) {
        for since in self.daemons.iter_mut().filter_map(|daemon| daemon.unknown_since.as_mut()) {
            *since = now;
        }
    }

    /// The daemons that may taint the Node: all but those with `gate: Audit`.
    pub(super) fn enforced(&self) -> impl Iterator<Item = &Gated> {
        self.daemons.iter().map(|daemon| &daemon.gated).filter(|gated| gated.mode != Gate::Audit)
    }

    pub(super) fn all_passed(&self) -> bool {
        self.daemons.iter().all(|daemon| matches!(daemon.gated.state, State::Passed | State::NotApplicable))
    }

    /// Whether the Node has a taint that was added while it was in service.
    pub(super) fn is_imposed(&self) -> bool {
        self.stored.tainted && self.stored.annotation.as_ref().is_some_and(|annotation| annotation.imposed)
    }

    fn has_rebooted(&self) -> bool {
        self.stored.annotation.as_ref().is_some_and(|annotation| {
            let has_soft_rebooted =
                annotation.soft_reboots.zip(self.soft_reboots).is_some_and(|(then, now)| then != now);
            has_soft_rebooted || (annotation.boot_id.is_some() && annotation.boot_id != self.boot_id)
        })
    }

    /// Whether a daemon with `gate: Startup` has already been verified in this boot.
    fn was_proven(&self, gated: &Gated) -> bool {
        let recorded =
            self.stored.annotation.as_ref().is_some_and(|annotation| annotation.proven.contains(&gated.daemon));
        gated.mode == Gate::Startup && recorded && !self.has_rebooted()
    }

    fn may_block(&self, gated: &Gated) -> bool {
        gated.mode != Gate::Audit && !self.bypassed && !self.was_proven(gated)
    }

    /// Whether the daemon asks for the taint without waiting for a grace period.
    fn blocks_at_once(&self, gated: &Gated) -> bool {
        let blocks = match gated.state {
            State::Passed | State::NotApplicable => false,
            State::Failed(_) => true,
            State::Unprovable(_) => self.stored.tainted,
            // The daemon works, so it does not keep up a taint that another fault has put on a Node in service.
            State::Stale(_) if gated.mode == Gate::Continuous && self.is_imposed() => self.has_rebooted(),
            State::Unknown(_) | State::AwaitingRenewal | State::Stale(_) => self.stored.tainted || self.has_rebooted(),
        };
        blocks && self.may_block(gated)
    }

    /// The daemons that ask for the taint.
    pub(super) fn blocking_daemons(&self, grace: Duration, now: Moment) -> Vec<&str> {
        let blocks = |daemon: &&TimedDaemon| {
            let grace_is_over = daemon.unknown_since.is_some_and(|since| since + grace <= now);
            self.blocks_at_once(&daemon.gated) || (grace_is_over && self.may_block(&daemon.gated))
        };
        self.daemons.iter().filter(blocks).map(|daemon| &*daemon.gated.daemon).collect()
    }

    /// What should be on the Node, with the taint or without.
    pub(super) fn wanted(&self, tainted: bool) -> NodeGateState {
        NodeGateState {
            tainted,
            has_outdated_taint: false,
            annotation: self.annotation(tainted),
            condition: self.condition(),
        }
    }

    /// What should be on a Node that only the cap keeps from being tainted.
    pub(super) fn wanted_over_cap(&self) -> NodeGateState {
        let mut wanted = self.wanted(false);
        // Keeping the last boot's annotation keeps the reboot visible, so the Node is tainted once there is room.
        if self.has_rebooted() {
            wanted.annotation.clone_from(&self.stored.annotation);
        }
        wanted
    }

    fn annotation(&self, tainted: bool) -> Option<GateAnnotation> {
        let is_proven =
            |gated: &&Gated| self.was_proven(gated) || (gated.mode == Gate::Startup && gated.state == State::Passed);
        let of_this_boot = self.stored.annotation.as_ref().filter(|annotation| annotation.boot_id == self.boot_id);
        self.enforced().next().is_some().then(|| GateAnnotation {
            version: 1,
            boot_id: self.boot_id.clone(),
            soft_reboots: self.soft_reboots.or(of_this_boot.and_then(|annotation| annotation.soft_reboots)),
            proven: self.enforced().filter(is_proven).map(|gated| gated.daemon.clone()).collect(),
            imposed: tainted && (self.is_imposed() || !self.stored.tainted),
        })
    }

    fn condition(&self) -> Option<Outcome> {
        let states = self.daemons.iter().map(|TimedDaemon { gated, .. }| match gated.state {
            State::Stale(reason) if self.blocks_at_once(gated) => (State::Failed(reason), &gated.daemon),
            state => (state, &gated.daemon),
        });
        let unproven = states.clone().filter_map(|(state, daemon)| match state {
            State::Failed(reason) | State::Unknown(reason) | State::Unprovable(reason) => {
                Some(format!("{daemon} is {reason}"))
            }
            State::AwaitingRenewal | State::Stale(_) | State::NotApplicable | State::Passed => None,
        });
        match states.map(|(state, _)| state).min_by_key(|state| state.worst_first())? {
            State::Failed(reason) | State::Unknown(reason) | State::Unprovable(reason) => {
                Some(Outcome::new(reason, format!("{}; see nodevouch why", unproven.collect::<Vec<_>>().join(", "))))
            }
            // The condition stays as it is, or an operator's cold start would cost two writes of every Node.
            State::AwaitingRenewal => self.stored.condition.clone().filter(|_| !self.has_rebooted()),
            State::Stale(_) | State::NotApplicable | State::Passed => {
                Some(Outcome::new(Reason::Verified, "every gated daemon is verified, or only awaits a restart"))
            }
        }
    }
}
