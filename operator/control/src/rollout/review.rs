//! Decides whether a proposal may start a node now. The review is made again at every step, in this order:
//!
//! 1. Nothing has halted the proposal, such as a cancel or a node that has gone bad.
//! 2. Its nodes and their facts are fixed, and the decision on them is no rejection.
//! 3. It has the approvals that the decision asks for.
//! 4. Nothing holds it up for now, such as a pause or a closed window.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use nodevouch_api::{
    ApprovalDecision, ApproverClass, Author, Cause, DecisionOutcome, Disruption, Hazard, Kind, MAX_LISTED, MAX_NODES,
    Phase, ProposalStatus, Reason, TransitionProposalSpec as Spec, TransitionReason::*,
};
use nodevouch_model::{
    action::{Capability, HostOp},
    change,
};

use super::{
    AccessReview, Nodes, Now, Proposal, Rollouts,
    access::AccessChecks,
    need::{self, Need, Work},
};
use crate::decision::{self, Authorization, Policy, approval::PendingDecision, facts::DecisionFacts};

/// How long a new proposal waits for its declaration, which may be applied together with it, and for evidence.
const ARRIVAL_TIMEOUT: Duration = Duration::from_secs(30);
/// How far ahead its `notAfter` may be for a proposal to run without approval.
const LONGEST_UNAPPROVED_LIFETIME: Duration = Duration::from_secs(24 * 3600);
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
    /// The action would deploy something there, and the policy's `deploymentBrake` is on.
    Braked,
    /// The node's facts are worse than those that were decided on.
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
}

impl<'a, N: Nodes> Reviewer<'a, N> {
    pub(super) fn new(rollouts: &'a Rollouts, proposal: &'a Proposal, nodes: &'a N, now: Now) -> Self {
        Self { rollouts, proposal, nodes, now, access: AccessChecks::new(&rollouts.access, now.moment) }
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
        let policy = self.rollouts.policy.as_ref().map_err(|invalid| {
            Stop::Wait(status.phase, PolicyInvalid.because(format!("the TransitionPolicy cannot be read: {invalid}")))
        })?;
        self.decide(spec, author, policy, status)?;
        self.count_approvals(spec, author, policy, status)?;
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
        let succeeded = &status.nodes.succeeded;
        if let Some((node, reason)) = self.unhealthy_nodes(spec).into_iter().find(|(node, _)| succeeded.contains(*node))
        {
            return Some(Regressed.because(format!("{node} was proven, and is now {reason}; see the daemon's status")));
        }
        let has_started = status.started_at.is_some() || !succeeded.is_empty();
        if let Some(not_after) = &spec.not_after
            && not_after.0 < self.now.wall
            && !has_started
        {
            return Some(Expired.because(format!("no node had started by {}", not_after.0)));
        }
        None
    }

    /// Returns why a proposal that is allowed and approved must still wait.
    fn cause_to_wait(&self, spec: &Spec, policy: &Policy, status: &ProposalStatus) -> Option<Cause> {
        let loses_sessions =
            status.facts.as_ref().is_some_and(|facts| facts.disruption.contains(&Disruption::SessionLoss));
        if self.is_repair() && loses_sessions && self.now.wall < self.proposal.created + CANCEL_PERIOD {
            return Some(AwaitingCancel.because("it ends people's sessions, and waits a moment for a cancel"));
        }
        if spec.paused {
            return Some(Paused.because("the proposal is paused; run nodevouch resume"));
        }
        if policy.spec.paused {
            return Some(Paused.because("the TransitionPolicy is paused"));
        }
        if !policy.has_open_window(self.now.wall) {
            return Some(OutsideWindow.because("no window of the TransitionPolicy is open"));
        }
        let is_unready = |node: &&String| self.nodes.node(node).is_some_and(|facts| facts.unready);
        let unready = status.nodes.succeeded.iter().find(is_unready);
        unready.map(|node| NodeNotReady.because(format!("{node} was proven, and is not Ready now; mend or delete it")))
    }

    /// The nodes on which the daemon is down or unhealthy. Empty unless the action is meant to leave it running.
    pub(super) fn unhealthy_nodes(&self, spec: &Spec) -> BTreeMap<&'a str, Reason> {
        if HostOp::from(spec).runs() { self.nodes.unhealthy(&spec.subject().name) } else { BTreeMap::new() }
    }

    fn is_repair(&self) -> bool {
        self.rollouts.is_repair(self.proposal)
    }

    /// Whether the proposer has `capability` on the proposal's declaration. `None` until the API server has answered.
    pub(super) fn proposer_may(&mut self, spec: &Spec, proposer: &Author, capability: Capability) -> Option<bool> {
        self.may(spec, "", proposer, capability)
    }

    /// Whether `user` has `capability`. `approval` names the approval that asks, and is empty for the proposal itself.
    fn may(&mut self, spec: &Spec, approval: &str, user: &Author, capability: Capability) -> Option<bool> {
        let asked_for = format!("{}/{approval}", self.proposal.uid);
        self.access.may(AccessReview { asked_for, user: user.clone(), capability, declaration: spec.subject() })
    }

    /// Fixes the proposal's nodes and facts if that has not been done, and puts the decision on them into `status`.
    fn decide(
        &mut self,
        spec: &Spec,
        author: &Author,
        policy: &Policy,
        status: &mut ProposalStatus,
    ) -> Result<(), Stop> {
        let operate = self.proposer_may(spec, author, Capability::Operate);
        let administer = self.proposer_may(spec, author, Capability::Administer);
        let (Some(operate), Some(administer)) = (operate, administer) else { return Err(Stop::AwaitingAccess) };
        if status.digest.is_none() {
            self.select_nodes(spec, status)?;
        } else if status.policy_version != Some(policy.version()) {
            self.freeze_facts(spec, fixed_facts(status), status);
        }
        let lifetime = spec.not_after.as_ref().map(|time| time.0.duration_since(self.proposal.created).as_secs());
        let authorization = Authorization {
            operate,
            administer,
            automation: author.is_service_account() || author.is_agent(),
            expires: lifetime.is_some_and(|seconds| seconds <= LONGEST_UNAPPROVED_LIFETIME.as_secs() as i64),
        };
        let decision = decision::decide(spec.action, &fixed_facts(status), policy.max_tier(), authorization);
        status.approvals_needed = decision.class.map(|_| policy.approvals_for(author, self.is_repair()));
        let decision = status.decision.insert(decision);
        match (decision.outcome, decision.rules.first()) {
            (DecisionOutcome::Reject, Some(first)) => {
                let flaws: String =
                    spec.change.iter().flat_map(change::flaws).map(|(_, flaw)| format!("; {flaw}")).collect();
                Err(Stop::Halt(Forbidden.because(format!("{}: {}{flaws}", first.rule, first.message))))
            }
            (outcome, _) if spec.dry_run => {
                Err(Stop::Halt(DryRun.because(format!("the decision is {outcome}, and nothing was done"))))
            }
            _ if status.nodes.is_empty() => {
                Err(Stop::Halt(NothingToDo.because("no node needs it, or shows any of onlyIfReason")))
            }
            _ => Ok(()),
        }
    }

    /// Fixes the proposal's nodes, and their facts. A node with no evidence stays in, because leaving it out could end
    /// in a false success.
    fn select_nodes(&self, spec: &Spec, status: &mut ProposalStatus) -> Result<(), Stop> {
        let may_wait = !self.now.is_overdue(self.proposal.created, ARRIVAL_TIMEOUT);
        let subject = spec.subject();
        let Some(declared) = need::declared_facts(spec, self.nodes) else {
            let reason = if subject.kind == Kind::IdentityRegistry { RegistryNotFound } else { DaemonNotFound };
            let cause = reason.because(format!("there is no {} {} that can be proven", subject.kind, subject.name));
            return Err(if may_wait { Stop::Wait(Phase::Pending, cause) } else { Stop::Halt(cause) });
        };
        let named = spec.node_names.iter().flatten().map(String::as_str).chain(spec.node_name.as_deref());
        let named: BTreeSet<_> = named.collect();
        if let Some(node) = named.iter().find(|node| matches!(need::of(spec, self.nodes, node), Need::NotSelected)) {
            return Err(Stop::Halt(NoNodesSelected.because(format!("{node} is no node of {}", subject.name))));
        }
        let names_no_node = spec.node_name.is_none() && spec.node_names.is_none();
        let candidates = self.nodes.all().filter(|(name, facts)| {
            (names_no_node || named.contains(name))
                && spec.node_selector.as_ref().is_none_or(|selector| selector.matches(&facts.labels))
        });
        let mut selected = 0;
        let mut pending = Vec::new();
        for (node, _) in candidates {
            match need::of(spec, self.nodes, node) {
                Need::NotSelected => continue,
                Need::Nothing => {}
                Need::Work(work) => pending.push((node.to_owned(), work.facts)),
                Need::NoEvidence if may_wait && !declared.facts.hazards.contains(&Hazard::NoUnit) => {
                    return Err(Stop::Wait(Phase::Pending, awaiting_evidence(node)));
                }
                Need::NoEvidence => pending.push((node.to_owned(), declared.clone())),
            }
            selected += 1;
        }
        if selected == 0 || pending.len() > MAX_NODES {
            let message =
                format!("it selects {selected} of the nodes of {}, and needs from 1 to {MAX_NODES}", subject.name);
            return Err(Stop::Halt(NoNodesSelected.because(message)));
        }
        let (names, facts): (_, Vec<_>) = pending.into_iter().unzip();
        status.nodes.pending = names;
        self.freeze_facts(spec, facts.into_iter().reduce(DecisionFacts::union).unwrap_or(declared), status);
        Ok(())
    }

    /// Puts the facts to decide on into `status`, with a new digest. That voids the approvals of the last one.
    fn freeze_facts(&self, spec: &Spec, frozen: DecisionFacts, status: &mut ProposalStatus) {
        let DecisionFacts { facts, circumstances } = frozen;
        status.policy_version = self.rollouts.policy.as_ref().ok().map(Policy::version);
        let manifest = decision::manifest_digest(&self.proposal.name, spec);
        // These tuples are hashed as JSON, so a change to their shape voids stored approvals. The last digest goes into
        // the next, so that an approval which has been voided stays so.
        let request = (&self.proposal.uid, manifest, &spec.author, &status.digest);
        let decided = (&status.nodes.pending, &facts, &circumstances, &status.policy_version);
        let digest = decision::digest("nodevouch.decision.v1", &(request, decided)).to_tagged();
        if let Some(earlier) = status.digest.replace(digest) {
            status.earlier_digests.insert(0, earlier);
        }
        status.earlier_digests.truncate(MAX_LISTED);
        status.started_at = None;
        status.facts = Some(facts);
        status.circumstances = circumstances;
    }

    /// Adds the present facts of every pending node to those that were decided on, which then needs a new decision.
    pub(super) fn update_facts(&self, spec: &Spec, status: &mut ProposalStatus) {
        let mut facts = fixed_facts(status);
        for node in &status.nodes.pending {
            if let Need::Work(work) = need::of(spec, self.nodes, node) {
                facts = facts.union(work.facts);
            }
        }
        self.freeze_facts(spec, facts, status);
    }

    /// Puts the proposal's approvals into `status`. Fails if a denial counts, or too few approvals do.
    fn count_approvals(
        &mut self,
        spec: &Spec,
        proposer: &Author,
        policy: &Policy,
        status: &mut ProposalStatus,
    ) -> Result<(), Stop> {
        let pending = PendingDecision {
            digest: status.digest.as_deref().unwrap_or_default(),
            earlier_digests: &status.earlier_digests,
            proposer,
            class: status.decision.as_ref().and_then(|decision| decision.class).unwrap_or(ApproverClass::Approver),
            policy,
            start: status.started_at.as_ref().map_or(self.now.wall, |time| time.0),
        };
        let all_approvals = &self.rollouts.approvals;
        let name = &self.proposal.name;
        let own = all_approvals.values().filter(|approval| *approval.spec.proposal == **name);
        let observed =
            pending.count(own, |approval, user, capability| self.may(spec, &approval.name, user, capability));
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

    /// Compares a node's present evidence with what was decided on.
    pub(super) fn readiness(&self, spec: &Spec, status: &ProposalStatus, node: &str) -> NodeReadiness {
        let braked =
            self.rollouts.policy.as_ref().is_ok_and(|policy| policy.spec.deployment_brake) && !self.is_repair();
        match need::of(spec, self.nodes, node) {
            // A node is skipped as not selected only while the declaration exists. Otherwise a declaration that is
            // being made again would briefly select no node, and all would be skipped.
            Need::NotSelected if need::declared_facts(spec, self.nodes).is_some() => NodeReadiness::NothingToDo,
            Need::NotSelected | Need::NoEvidence => NodeReadiness::NoEvidence,
            Need::Nothing => NodeReadiness::NothingToDo,
            Need::Work(work) if !fixed_facts(status).covers(&work.facts) => NodeReadiness::NeedsNewDecision,
            Need::Work(work) if braked && work.deploys => NodeReadiness::Braked,
            Need::Work(work) => NodeReadiness::Ready(work),
        }
    }
}

/// The facts that the proposal's decision is made on.
fn fixed_facts(status: &ProposalStatus) -> DecisionFacts {
    DecisionFacts { facts: status.facts.clone().unwrap_or_default(), circumstances: status.circumstances.clone() }
}

/// The cause that a proposal shows while it waits for a node's evidence.
pub(super) fn awaiting_evidence(node: &str) -> Cause {
    AwaitingEvidence.because(format!(
        "{node} has no fresh evidence of the declaration, or no receipt or binding that could show onlyIfReason; \
         run nodevouch why {node}"
    ))
}
