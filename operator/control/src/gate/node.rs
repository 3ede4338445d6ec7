//! Decides one Node's taint, annotation and condition, leaving the cap aside.

use std::{collections::BTreeSet, time::Duration};

use nodevouch_api::{Gate, Outcome, Reason};
use nodevouch_model::{Moment, node_pools::pool_of};

use super::state::{Gated, State};
use crate::{
    index::Contact,
    objects::{GateAnnotation, NodeFacts, NodeGateState},
};

const ZONE_LABEL: &str = "topology.kubernetes.io/zone";

/// What the index knows of one Node.
pub(super) struct Observation<'a> {
    pub(super) facts: &'a NodeFacts,
    pub(super) contact: Contact,
    /// How many soft reboots the node has reported in the Node's boot. Absent if it has not said.
    pub(super) soft_reboots: Option<u32>,
    pub(super) gated: Vec<Gated>,
}

/// Whether a Node is to have the taint, and how that counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Taint {
    Absent,
    /// The Node has had the taint since it registered.
    FromRegistration,
    /// The Node is out of service anyway.
    OutsideCap,
    UnderCap,
}

/// A Node that a gate selects, or that still has something of the gate on it.
#[derive(Debug, Default)]
pub(super) struct GatedNode {
    /// What is on the Node now.
    pub(super) stored: NodeGateState,
    pub(super) boot_id: Option<String>,
    soft_reboots: Option<u32>,
    contact: Contact,
    unready: bool,
    unschedulable: bool,
    bypassed: bool,
    pub(super) pool: String,
    pub(super) zone: Option<String>,
    daemons: Vec<TimedDaemon>,
    /// The daemons that a running proposal stops on the node.
    pub(super) stopping: BTreeSet<String>,
    /// Until when the node counts as out of service because it is rebooting. Absent if it is not.
    booting_until: Option<Moment>,
    /// Until this time a requested taint counts against the cap, even if the watch has not shown it.
    pub(super) reserved_until: Moment,
}

#[derive(Debug)]
struct TimedDaemon {
    gated: Gated,
    /// When its grace period began. Absent unless it is Unknown and the node is to blame for that.
    unknown_since: Option<Moment>,
    /// When it was first seen down. An Unknown does not end that, or a daemon that keeps starting would never taint.
    down_since: Option<Moment>,
}

impl TimedDaemon {
    fn new(gated: Gated, earlier: Option<&Self>, now: Moment) -> Self {
        let unknown_since = earlier.and_then(|earlier| earlier.unknown_since).unwrap_or(now);
        let down_since = earlier.and_then(|earlier| earlier.down_since);
        let (unknown_since, down_since) = match gated.state {
            State::Failed(_) | State::Stopped => (None, down_since.or(Some(now))),
            State::Unknown(_) => (Some(unknown_since), down_since),
            State::Unprovable(_) | State::AwaitingRenewal => (None, down_since),
            State::Stale(_) | State::NotApplicable | State::Passed => (None, None),
        };
        Self { gated, unknown_since, down_since }
    }

    /// Whether the daemon has been down for its `gateAfter`, or Unknown for the grace period.
    fn is_overdue(&self, grace: Duration, now: Moment) -> bool {
        let is_down = matches!(self.gated.state, State::Failed(_) | State::Stopped);
        let down_too_long = is_down && self.down_since.is_some_and(|since| since + self.gated.gate_after <= now);
        down_too_long || self.unknown_since.is_some_and(|since| since + grace <= now)
    }
}

/// Following the Node.
impl GatedNode {
    /// `before` is the same Node's last state, from which the timers carry over.
    pub(super) fn new(name: &str, before: Option<&Self>, seen: Observation, grace: Duration, now: Moment) -> Self {
        let Observation { facts, contact, soft_reboots, gated } = seen;
        let track = |gated: Gated| {
            let earlier = before.and_then(|before| before.daemon(&gated.daemon));
            TimedDaemon::new(gated, earlier, now)
        };
        let mut node = Self {
            stored: facts.gate.clone(),
            boot_id: facts.boot_id.clone(),
            soft_reboots,
            contact,
            unready: facts.unready,
            unschedulable: facts.unschedulable,
            bypassed: facts.bypassed,
            pool: pool_of(name, &facts.labels),
            zone: facts.labels.get(ZONE_LABEL).cloned(),
            daemons: gated.into_iter().map(track).collect(),
            stopping: before.map(|before| before.stopping.clone()).unwrap_or_default(),
            booting_until: None,
            reserved_until: Moment::default(),
        };
        node.booting_until = node.next_booting_until(before, grace, now);
        if node.taint() != Taint::UnderCap {
            node.reserved_until = before.map(|before| before.reserved_until).unwrap_or_default();
        }
        node
    }

    /// A reboot lasts until the daemons have passed, and at most for the grace period from when the Node is Ready
    /// again. Without that limit, a mistyped declaration would hold every Node that reboots.
    fn next_booting_until(&self, before: Option<&Self>, grace: Duration, now: Moment) -> Option<Moment> {
        if self.all_passed() {
            return None;
        }
        let Some(before) = before else {
            // An operator that has just started cannot tell how long a Node has been back.
            return (self.has_rebooted() || self.taint() == Taint::OutsideCap).then(|| now + grace);
        };
        let has_just_rebooted = self.has_rebooted() && (!before.has_rebooted() || before.boot_id != self.boot_id);
        // A lost node may be rebooting, so it stays outside the cap until it reports its boot.
        let doubts_a_proof = self.contact == Contact::Lost && self.enforced().any(|gated| self.was_proven(gated));
        if has_just_rebooted || doubts_a_proof || (before.unready && before.booting_until.is_some()) {
            return Some(now + grace);
        }
        before.booting_until.filter(|until| now < *until)
    }

    fn daemon(&self, name: &str) -> Option<&TimedDaemon> {
        self.daemons.iter().find(|daemon| daemon.gated.daemon == name)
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
}

/// Deciding on the taint.
impl GatedNode {
    /// The daemons that may taint the Node: all but those with `gate: Audit`.
    pub(super) fn enforced(&self) -> impl Iterator<Item = &Gated> {
        self.daemons.iter().map(|daemon| &daemon.gated).filter(|gated| gated.mode != Gate::Audit)
    }

    /// The daemons that may taint the Node, and have failed on it.
    pub(super) fn failing(&self) -> impl Iterator<Item = &Gated> {
        self.enforced().filter(|gated| matches!(gated.state, State::Failed(_)) && self.may_block(gated))
    }

    pub(super) fn all_passed(&self) -> bool {
        self.daemons.iter().all(|daemon| matches!(daemon.gated.state, State::Passed | State::NotApplicable))
    }

    /// The taint that the Node has now.
    pub(super) fn taint(&self) -> Taint {
        match self.stored.annotation.as_ref().filter(|annotation| annotation.imposed) {
            _ if !self.stored.tainted => Taint::Absent,
            None => Taint::FromRegistration,
            Some(annotation) if annotation.out_of_service => Taint::OutsideCap,
            Some(_) => Taint::UnderCap,
        }
    }

    /// Whether the Node would take no pods without the gate either, or is rebooting.
    pub(super) fn is_out_of_service(&self, now: Moment) -> bool {
        self.unready || self.unschedulable || self.booting_until.is_some_and(|until| now < until)
    }

    /// Whether the Node has a place under the cap.
    pub(super) fn is_under_cap(&self, now: Moment) -> bool {
        self.taint() == Taint::UnderCap || now < self.reserved_until
    }

    /// Whether the boot that the annotation is about has ended, or is ending.
    fn has_rebooted(&self) -> bool {
        let is_of_another_boot = |annotation: &GateAnnotation| {
            let has_soft_rebooted =
                annotation.soft_reboots.zip(self.soft_reboots).is_some_and(|(then, now)| then != now);
            has_soft_rebooted || (annotation.boot_id.is_some() && annotation.boot_id != self.boot_id)
        };
        self.contact == Contact::ShuttingDown || self.stored.annotation.as_ref().is_some_and(is_of_another_boot)
    }

    /// Whether the node has been lost, and has not shown since that it is still in the same boot. The Node's boot id
    /// does not show that, because a soft reboot keeps it.
    fn may_have_rebooted(&self) -> bool {
        let counts_soft_reboots = self.stored.annotation.as_ref().is_some_and(|stored| stored.soft_reboots.is_some());
        match self.contact {
            Contact::Lost | Contact::ShuttingDown => true,
            Contact::Fresh if self.soft_reboots.is_some() || !counts_soft_reboots => false,
            Contact::Fresh | Contact::Uncertain => self.taint() == Taint::OutsideCap,
        }
    }

    /// Whether a daemon with `gate: Startup` has been verified in this boot, as far as is known.
    fn was_proven(&self, gated: &Gated) -> bool {
        let recorded =
            self.stored.annotation.as_ref().is_some_and(|annotation| annotation.proven.contains(&gated.daemon));
        gated.mode == Gate::Startup && recorded && !self.has_rebooted()
    }

    fn may_block(&self, gated: &Gated) -> bool {
        gated.mode != Gate::Audit && !self.bypassed && (!self.was_proven(gated) || self.may_have_rebooted())
    }

    /// Whether the daemon asks for the taint without waiting for its `gateAfter` or the grace period.
    fn blocks_at_once(&self, gated: &Gated) -> bool {
        let is_new_boot = self.has_rebooted() || self.contact == Contact::Lost;
        let was_in_service = matches!(self.taint(), Taint::UnderCap | Taint::OutsideCap);
        let blocks = match gated.state {
            State::NotApplicable => false,
            _ if gated.mode == Gate::Continuous && self.stopping.contains(&gated.daemon) => true,
            State::Passed => false,
            State::Unprovable(_) => self.stored.tainted,
            // The daemon works, so it does not keep up a taint that another fault has put on a Node in service.
            State::Stale(_) if gated.mode == Gate::Continuous && was_in_service => is_new_boot,
            State::Failed(_) | State::Stopped | State::Unknown(_) | State::AwaitingRenewal | State::Stale(_) => {
                self.stored.tainted || is_new_boot
            }
        };
        blocks && self.may_block(gated)
    }

    /// The daemons that ask for the taint.
    pub(super) fn blocking_daemons(&self, grace: Duration, now: Moment) -> Vec<&str> {
        let blocks = |daemon: &&TimedDaemon| {
            self.blocks_at_once(&daemon.gated) || (daemon.is_overdue(grace, now) && self.may_block(&daemon.gated))
        };
        self.daemons.iter().filter(blocks).map(|daemon| &*daemon.gated.daemon).collect()
    }
}

/// Deciding what to write.
impl GatedNode {
    /// What should be on the Node if it is to have this taint.
    pub(super) fn wanted(&self, taint: Taint) -> NodeGateState {
        NodeGateState {
            tainted: taint != Taint::Absent,
            has_outdated_taint: false,
            annotation: self.annotation(taint),
            condition: self.condition(),
        }
    }

    fn annotation(&self, taint: Taint) -> Option<GateAnnotation> {
        // A stale daemon works, so on a Node that is in service it has started as it should.
        let has_started =
            |state| state == State::Passed || (matches!(state, State::Stale(_)) && taint == Taint::Absent);
        let is_proven =
            |gated: &&Gated| self.was_proven(gated) || (gated.mode == Gate::Startup && has_started(gated.state));
        let of_this_boot = self.stored.annotation.as_ref().filter(|annotation| annotation.boot_id == self.boot_id);
        self.enforced().next().is_some().then(|| GateAnnotation {
            version: 1,
            boot_id: self.boot_id.clone(),
            soft_reboots: self.soft_reboots.or(of_this_boot.and_then(|annotation| annotation.soft_reboots)),
            proven: self.enforced().filter(is_proven).map(|gated| gated.daemon.clone()).collect(),
            imposed: matches!(taint, Taint::UnderCap | Taint::OutsideCap),
            out_of_service: taint == Taint::OutsideCap,
        })
    }

    /// The condition is False only if a daemon has failed on this node, because other tools remediate a Node for that.
    fn condition(&self) -> Option<Outcome> {
        let states = self.daemons.iter().map(|TimedDaemon { gated, .. }| match gated.state {
            State::Stale(reason) if self.blocks_at_once(gated) && !self.stopping.contains(&gated.daemon) => {
                (State::Failed(reason), &gated.daemon)
            }
            state => (state, &gated.daemon),
        });
        let unproven = states.clone().filter_map(|(state, daemon)| match state {
            State::Failed(reason) | State::Unknown(reason) | State::Unprovable(reason) => {
                Some(format!("{daemon} is {reason}"))
            }
            State::Stopped => Some(format!("{daemon} is {}", Reason::Overridden)),
            State::AwaitingRenewal | State::Stale(_) | State::NotApplicable | State::Passed => None,
        });
        let reason = match states.map(|(state, _)| state).min_by_key(|state| state.worst_first())? {
            State::Failed(reason) | State::Unknown(reason) => reason,
            State::Stopped => Reason::Overridden,
            State::Unprovable(_) => Reason::DeclarationInvalid,
            // The condition stays as it is, or an operator's cold start would cost two writes of every Node.
            State::AwaitingRenewal => return self.stored.condition.clone().filter(|_| !self.has_rebooted()),
            State::Stale(_) | State::NotApplicable | State::Passed => {
                return Some(Outcome::new(
                    Reason::Verified,
                    "every gated daemon is verified, or only awaits a restart",
                ));
            }
        };
        Some(Outcome::new(reason, format!("{}; see nodevouch why", unproven.collect::<Vec<_>>().join(", "))))
    }
}
