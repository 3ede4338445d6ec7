//! Decides whether a proposal may start a node now. The review is made again at every step, in this order:
//!
//! 1. Nothing has halted the proposal, such as a cancel or a node that has gone bad.
//! 2. Its nodes and their facts are fixed, and the decision on them is no rejection.
//! 3. It has the approvals that the decision asks for.
//! 4. Nothing holds it up for now, such as a pause or a closed window.

mod decide;
mod loads;

use std::time::Duration;

use nodevouch_api::{
    ApprovalDecision, Author, Cause, Circumstance, DeclarationKey, Disruption, Phase, ProposalStatus,
    TransitionProposalSpec as Spec, TransitionReason::*, Uids,
};
use nodevouch_model::action::{Capability, GenerationTarget, HostOp};

use super::{
    AccessReview, Effect, Nodes, Now, Proposal, Rollouts, Seen,
    access::AccessChecks,
    need,
    work::{Need, Work},
};
use crate::decision::{
    Policy,
    approval::{PendingDecision, own_declarations},
    facts::DecisionFacts,
};

/// How long a repair that ends people's sessions waits for someone to cancel it.
const CANCEL_PERIOD: Duration = Duration::from_secs(10);

/// Why a proposal may not start a node.
pub(super) enum Stop {
    /// An access review is needed, and nothing changes until the API server has answered it.
    AwaitingAccess,
    /// The proposal stays in this phase, and may go on later.
    Wait(Phase, Cause),
    /// The proposal starts no more nodes, and ends once those that are running have.
    Halt(Cause),
}

/// Whether one node of a proposal could start now.
pub(super) enum NodeReadiness {
    NothingToDo,
    NoEvidence,
    /// The node had an executor when the proposal was decided, and has none now.
    NoExecutor,
    /// The proposal is the operator's answer to an upgrade, and the node's files have changed again since.
    FilesChanging,
    /// The action would deploy something there, and the policy's `deploymentBrake` is on.
    Braked,
    /// Something else is restarting this daemon on this many nodes.
    UnattributedRestarts(String, usize),
    /// The node's facts are worse than those that were decided on, or it is another Node of the same name.
    NeedsNewDecision,
    Ready(Box<Work>),
}

/// Reviews one proposal during one step. The decision and the approvals go into the status that the caller passes in.
pub(super) struct Reviewer<'a, N> {
    rollouts: &'a Rollouts,
    proposal: &'a Proposal,
    nodes: &'a N,
    now: Now,
    /// The access reviews that this step has relied on.
    pub(super) access: AccessChecks<'a>,
    /// The calls that the review needs, apart from access reviews.
    pub(super) effects: Vec<Effect>,
}

impl<'a, N: Nodes> Reviewer<'a, N> {
    pub(super) fn new(rollouts: &'a Rollouts, proposal: &'a Proposal, nodes: &'a N, now: Now) -> Self {
        Self {
            rollouts,
            proposal,
            nodes,
            now,
            access: AccessChecks::new(&rollouts.access, now.moment),
            effects: Vec::new(),
        }
    }

    /// Returns the proposal's spec if it may start nodes, or else why it may not.
    pub(super) fn review(&mut self, status: &mut ProposalStatus) -> Result<&'a Spec, Stop> {
        let spec =
            self.proposal.spec.as_ref().map_err(|invalid| Stop::Halt(InvalidSpec.because(invalid.to_string())))?;
        let Some(author) = &spec.author else {
            let message = "it has no author, so the webhook did not see it; install the whole chart";
            return Err(Stop::Halt(Unstamped.because(message)));
        };
        if let Some(cause) = self.cause_to_halt(spec, status) {
            return Err(Stop::Halt(cause));
        }
        if let Some(compact) = &status.nodes.compact {
            let message = format!(
                "the ProposalNodeSet {}, which names its nodes, is not to be found; if that lasts, cancel the proposal, \
                 and propose again",
                compact.node_set
            );
            return Err(Stop::Wait(Phase::Running, NodeSetMissing.because(message)));
        }
        let policy = self.rollouts.policy.as_ref().map_err(|invalid| {
            Stop::Wait(status.phase, PolicyInvalid.because(format!("the TransitionPolicy cannot be read: {invalid}")))
        })?;
        self.decide(spec, author, policy, status)?;
        self.count_approvals(spec, author, policy, status)?;
        self.pause_if_due(spec, status)?;
        match self.cause_to_wait(spec, policy, status) {
            Some(cause) => Err(Stop::Wait(Phase::Running, cause)),
            None => Ok(spec),
        }
    }

    /// Returns why the proposal must end, whatever its decision and approvals are.
    fn cause_to_halt(&self, spec: &Spec, status: &ProposalStatus) -> Option<Cause> {
        if spec.cancelled {
            return Some(Cancelled.because("it was cancelled"));
        }
        if self.proposal.deleting {
            return Some(Cancelled.because("it was deleted"));
        }
        for (daemon, unhealthy) in need::unhealthy_by_daemon(spec, self.nodes) {
            let was_failing =
                |node: &str| status.nodes.already_failing.get(node).is_some_and(|all| all.contains(daemon));
            let was_healthy = |node: &str| status.nodes.succeeded.contains(node) && !was_failing(node);
            if let Some((node, reason)) = unhealthy.into_iter().find(|(node, _)| was_healthy(node)) {
                return Some(
                    Regressed.because(format!("{node} was proven, and is now {reason}; see the status of {daemon}")),
                );
            }
        }
        if let Some(cause) = self.regressed_unit(spec, status) {
            return Some(cause);
        }
        let has_started = status.started_at.is_some() || status.nodes.has_proven_any();
        if let Some(not_after) = &spec.not_after
            && not_after.0 < self.now.wall
            && !has_started
        {
            return Some(Expired.because(format!("no node had started by {}", not_after.0)));
        }
        None
    }

    /// Says which unit has gone down since it was proven, on a node that has more to do.
    fn regressed_unit(&self, spec: &Spec, status: &ProposalStatus) -> Option<Cause> {
        let unfinished = status.nodes.instances_done.iter().filter(|_| HostOp::from(spec).runs());
        unfinished.flat_map(|node| spec.daemon_names().map(move |daemon| (node, daemon))).find_map(
            |((node, done), daemon)| {
                let Seen::Visible(view) = self.nodes.view_daemon(node, daemon) else { return None };
                // A later action may take the unit along, and is then proven only once that is back.
                let mut proven = view.units().iter().filter(|view| {
                    done.contains(&view.unit.name) && !self.rollouts.is_acting_on(node, &view.unit.name)
                });
                let (unit, reason) = proven.find_map(|view| Some((&view.unit.name, view.why_down_or_unhealthy()?)))?;
                Some(
                    Regressed
                        .because(format!("{unit} on {node} was proven, and is now {reason}; see the daemon's status")),
                )
            },
        )
    }

    /// Makes the pause that `pauseAfter` asks for. It sets `spec.paused`, so that it is resumed like any other pause.
    fn pause_if_due(&mut self, spec: &Spec, status: &mut ProposalStatus) -> Result<(), Stop> {
        let has_enough = spec.rollout.pause_after.is_some_and(|count| status.nodes.succeeded.len() >= count as usize);
        if status.has_paused || !has_enough || status.nodes.pending.is_empty() {
            return Ok(());
        }
        if spec.paused {
            status.has_paused = true;
            return Ok(());
        }
        self.effects
            .push(Effect::Pause { proposal: self.proposal.name.clone(), version: self.proposal.version.clone() });
        Err(Stop::Wait(Phase::Running, RollingOut.because("pausing, as rollout.pauseAfter asks")))
    }

    /// Returns why a proposal that is allowed and approved must still wait.
    fn cause_to_wait(&self, spec: &Spec, policy: &Policy, status: &ProposalStatus) -> Option<Cause> {
        let loses_sessions =
            status.facts.as_ref().is_some_and(|facts| facts.disruption.contains(&Disruption::SessionLoss));
        if self.is_repair() && loses_sessions && self.now.wall < self.proposal.created + CANCEL_PERIOD {
            return Some(AwaitingCancel.because("it ends people's sessions, and waits a moment for a cancel"));
        }
        if spec.paused {
            let name = &self.proposal.name;
            let advice = if status.has_paused {
                "check that the daemon works on the nodes that have succeeded, and "
            } else {
                ""
            };
            return Some(Paused.because(format!("the proposal is paused; {advice}run nodevouch resume {name}")));
        }
        if policy.spec.paused {
            return Some(Paused.because("the TransitionPolicy is paused"));
        }
        // The end of a stop has been approved for its own time, and the daemon is down until then.
        if !policy.has_open_window(self.now.wall) && !status.circumstances.contains(&Circumstance::ApprovedWithStop) {
            return Some(OutsideWindow.because("no window of the TransitionPolicy is open"));
        }
        let is_unready = |node: &&String| self.nodes.node(node).is_some_and(|facts| facts.unready);
        let unready = status.nodes.succeeded.iter().find(is_unready);
        unready.map(|node| NodeNotReady.because(format!("{node} was proven, and is not Ready now; mend or delete it")))
    }

    fn is_repair(&self) -> bool {
        self.rollouts.is_repair(self.proposal)
    }

    fn is_unattended(&self) -> bool {
        self.rollouts.is_unattended(self.proposal)
    }

    /// Whether the proposer has `capability` on the proposal's own declarations. `None` until the API server has
    /// answered.
    pub(super) fn proposer_may(&mut self, spec: &Spec, proposer: &Author, capability: Capability) -> Option<bool> {
        Some(self.first_denied(proposer, capability, &own_declarations(spec)).ok()?.is_none())
    }

    /// Whether `user` has `capability`. `approval` names the approval that asks, and is empty for the proposal itself.
    fn may(
        &mut self,
        approval: &str,
        user: &Author,
        capability: Capability,
        declaration: &DeclarationKey,
    ) -> Option<bool> {
        let asked_for = format!("{}/{approval}", self.proposal.uid);
        self.access.may(AccessReview { asked_for, user: user.clone(), capability, declaration: declaration.clone() })
    }

    /// Puts the proposal's approvals into `status`. Fails if a denial counts, or too few approvals do.
    fn count_approvals(
        &mut self,
        spec: &Spec,
        proposer: &Author,
        policy: &Policy,
        status: &mut ProposalStatus,
    ) -> Result<(), Stop> {
        let pending = PendingDecision::new(spec, proposer, status, policy, self.now.wall);
        let all_approvals = &self.rollouts.approvals;
        let name = &self.proposal.name;
        let own = all_approvals.values().filter(|approval| *approval.spec.proposal == **name);
        let observed = pending.count(own, |approval, user, capability, declaration| {
            self.may(&approval.name, user, capability, declaration)
        });
        status.approvals = observed.ok_or(Stop::AwaitingAccess)?;

        let mut counted = status.approvals.iter().filter(|observed| observed.ignored.is_none());
        if let Some(denial) = counted.find(|observed| observed.decision == ApprovalDecision::Deny) {
            let why = all_approvals.get(&denial.name).and_then(|approval| approval.spec.reason.as_ref());
            let why = why.map(|why| format!(": {why}")).unwrap_or_default();
            return Err(Stop::Halt(Denied.because(format!("{} denied it{why}", denial.author))));
        }
        let given = status.approvers().len();
        let needed = status.approvals_needed.unwrap_or(0) as usize;
        if given < needed {
            let message = format!("it has {given} of {needed} approvals; run nodevouch approve {name}");
            return Err(Stop::Wait(Phase::AwaitingApproval, AwaitingApproval.because(message)));
        }
        Ok(())
    }

    /// Returns what the proposal has to do on `node`.
    pub(super) fn need(&self, spec: &Spec, node: &str) -> Need {
        need::of(
            spec,
            self.nodes,
            node,
            self.rollouts.executors.on(node),
            self.proposal.status.nodes.instances_done.get(node),
        )
    }

    /// Compares a node's present evidence with what was decided on.
    pub(super) fn readiness(&self, spec: &Spec, status: &ProposalStatus, node: &str) -> NodeReadiness {
        let braked =
            self.rollouts.policy.as_ref().is_ok_and(|policy| policy.spec.deployment_brake) && !self.is_repair();
        let is_same_node = |uids: &Uids| self.nodes.node(node).is_some_and(|facts| uids.has_node(&facts.uid));
        match self.need(spec, node) {
            // A node is skipped as not selected only while the declaration exists. Otherwise a declaration that is
            // being made again would briefly select no node, and all would be skipped.
            Need::NotSelected if need::declared_facts(spec, self.nodes).is_ok() => NodeReadiness::NothingToDo,
            Need::NotSelected | Need::NoEvidence => NodeReadiness::NoEvidence,
            Need::Nothing => NodeReadiness::NothingToDo,
            Need::Work(work) if !fixed_facts(status).covers(&work.facts) => NodeReadiness::NeedsNewDecision,
            Need::Work(_) if !status.uids.as_ref().is_some_and(is_same_node) => NodeReadiness::NeedsNewDecision,
            Need::Work(_) if self.rollouts.executors.on(node).is_none() => NodeReadiness::NoExecutor,
            Need::Work(work) if braked && work.deploys => NodeReadiness::Braked,
            Need::Work(_)
                if self.rollouts.follows_upgrade(self.proposal)
                    && self.rollouts.quiet.is_changing(node, self.now.moment) =>
            {
                NodeReadiness::FilesChanging
            }
            Need::Work(work) => {
                match self.daemon_with_unattributed_restarts(spec, status).filter(|_| !work.is_broken) {
                    Some((daemon, nodes)) => NodeReadiness::UnattributedRestarts(daemon.clone(), *nodes),
                    None => NodeReadiness::Ready(work),
                }
            }
        }
    }

    /// Returns a daemon that the action reaches and that something else is restarting, with the number of its nodes.
    /// A start, a stop and a rollback do not wait, because they may end those restarts.
    fn daemon_with_unattributed_restarts(
        &self,
        spec: &Spec,
        status: &ProposalStatus,
    ) -> Option<(&'a String, &'a usize)> {
        let is_reached = |daemon: &String| match HostOp::from(spec) {
            HostOp::Reboot => true,
            HostOp::Restart | HostOp::Reload | HostOp::Change(GenerationTarget::New | GenerationTarget::Numbered) => {
                spec.daemon_names().any(|own| own == daemon)
                    || status.facts.iter().any(|facts| facts.daemons.contains(daemon))
            }
            HostOp::Start
            | HostOp::Stop
            | HostOp::Change(GenerationTarget::LastProven)
            | HostOp::Provision
            | HostOp::JournalOnly(_) => false,
        };
        self.rollouts.unattributed.widespread().iter().find(|(daemon, _)| is_reached(daemon))
    }
}

/// The facts that the proposal's decision is made on.
fn fixed_facts(status: &ProposalStatus) -> DecisionFacts {
    DecisionFacts { facts: status.facts.clone().unwrap_or_default(), circumstances: status.circumstances.clone() }
}

/// The cause that a proposal shows while it waits for a node's evidence.
pub(super) fn awaiting_evidence(node: &str) -> Cause {
    AwaitingEvidence.because(format!(
        "{node} has no fresh evidence of the declaration, has files that are being changed, or has no receipt or binding \
         that could show onlyIfReason; run nodevouch why {node}, or to go on without it, delete the Node or cancel"
    ))
}

/// The cause that a proposal shows while it waits for a node's executor.
pub(super) fn awaiting_executor(node: &str) -> Cause {
    AwaitingExecutor.because(format!("{node} has no executor; see the DaemonSet nodevouch-executor"))
}
