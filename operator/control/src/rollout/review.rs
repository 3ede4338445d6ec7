//! Whether a proposal may start a node now: its nodes and facts, the decision, the approvals, and what holds it.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use nodevouch_api::{
    ApprovalDecision, ApproverClass, Author, Cause, DecisionOutcome, Disruption, Hazard, Kind, MAX_LISTED, MAX_NODES,
    Phase, Reason, TransitionProposalSpec as Spec, TransitionReason::*,
};
use nodevouch_model::{
    action::{Capability, HostOp},
    change,
};

use super::{
    AccessReview, Nodes,
    need::{self, Need, Work},
    proposal::ProposalReconciler,
};
use crate::{
    decision,
    decision::{Authorization, Policy, approval::PendingDecision, decide, facts::DecisionFacts},
};

/// For a daemon that is applied together with its proposal, and then for its first evidence.
const ARRIVAL: Duration = Duration::from_secs(30);
/// How far ahead a notAfter may be for a proposal to run unasked.
const UNASKED_WITHIN: Duration = Duration::from_secs(24 * 3600);
/// How long an automatic action that loses sessions waits for someone to cancel it.
const LAST_CALL: Duration = Duration::from_secs(10);

pub(super) enum Stop {
    /// The API server is being asked, and nothing changes until it has answered.
    Asking,
    Wait(Phase, Cause),
    Halt(Cause),
}

/// A node, as its proposal finds it now.
pub(super) enum NodeReadiness {
    /// There is nothing to do there.
    Needless,
    NoEvidence,
    Braked,
    /// Its facts are worse than those that were decided on.
    Exceeds,
    Fit(Box<Work>),
}

impl<'a, N: Nodes> ProposalReconciler<'a, N> {
    pub(super) fn review(&mut self) -> Result<&'a Spec, Stop> {
        let spec =
            self.proposal.spec.as_ref().map_err(|invalid| Stop::Halt(InvalidSpec.because(invalid.to_string())))?;
        let unstamped =
            || Unstamped.because("it has no author, so the webhook did not see it; install the whole chart");
        let author = spec.author.as_ref().ok_or_else(|| Stop::Halt(unstamped()))?;
        if spec.cancelled || self.proposal.deleting {
            return Err(Stop::Halt(Cancelled.because(if spec.cancelled {
                "it was cancelled"
            } else {
                "it was deleted"
            })));
        }
        let (troubled, done) = (self.troubled(spec), &self.status.nodes.succeeded);
        if let Some((node, reason)) = troubled.iter().find(|(node, _)| done.contains(**node)) {
            return Err(Stop::Halt(
                Regressed.because(format!("{node} was proven, and is now {reason}; see the daemon's status")),
            ));
        }
        let untouched = self.status.started_at.is_none() && done.is_empty();
        if let Some(time) = spec.not_after.as_ref().filter(|time| time.0 < self.now.wall && untouched) {
            return Err(Stop::Halt(Expired.because(format!("no node had started by {}", time.0))));
        }
        let policy = self.world.policy.as_ref().map_err(|invalid| {
            Stop::Wait(
                self.status.phase,
                PolicyInvalid.because(format!("the TransitionPolicy cannot be read: {invalid}")),
            )
        })?;
        self.decide(spec, author, policy)?;
        self.approve(spec, author, policy)?;
        let loses_sessions =
            self.status.facts.as_ref().is_some_and(|it| it.disruption.contains(&Disruption::SessionLoss));
        let held = match () {
            () if self.is_automatic() && loses_sessions && self.now.wall < self.proposal.created + LAST_CALL => {
                AwaitingCancel.because("it ends people's sessions, and waits a moment for a cancel")
            }
            () if spec.paused => Paused.because("the proposal is paused; run nodevouch resume"),
            () if policy.spec.paused => Paused.because("the TransitionPolicy is paused"),
            () if !policy.is_open(self.now.wall) => OutsideWindow.because("no window of the TransitionPolicy is open"),
            () => {
                match self.status.nodes.succeeded.iter().find(|node| self.nodes.node(node).is_some_and(|it| it.unready))
                {
                    Some(node) => {
                        NodeNotReady.because(format!("{node} was proven, and is not Ready now; mend or delete it"))
                    }
                    None => return Ok(spec),
                }
            }
        };
        Err(Stop::Wait(Phase::Running, held))
    }

    /// Only an action that is to leave the daemon running minds where it is not.
    pub(super) fn troubled(&self, spec: &Spec) -> BTreeMap<&'a str, Reason> {
        if HostOp::from(spec).runs() { self.nodes.troubled(&spec.subject().name) } else { BTreeMap::new() }
    }

    fn is_automatic(&self) -> bool {
        self.world.is_automatic(self.proposal)
    }

    pub(super) fn may(&mut self, spec: &Spec, occasion: &str, who: &Author, capability: Capability) -> Option<bool> {
        let (occasion, on) = (format!("{}/{occasion}", self.proposal.uid), spec.subject());
        self.inquiry.may(AccessReview { occasion, who: who.clone(), capability, on })
    }

    fn decide(&mut self, spec: &Spec, author: &Author, policy: &Policy) -> Result<(), Stop> {
        let answers = [Capability::Operate, Capability::Administer].map(|verb| self.may(spec, "", author, verb));
        let [Some(operate), Some(administer)] = answers else { return Err(Stop::Asking) };
        if self.status.digest.is_none() {
            self.select(spec)?;
        } else if self.status.policy_version != Some(policy.version()) {
            self.freeze(spec, self.frozen());
        }
        let ahead = spec.not_after.as_ref().map(|time| time.0.duration_since(self.proposal.created).as_secs());
        let expires = ahead.is_some_and(|ahead| ahead <= UNASKED_WITHIN.as_secs() as i64);
        let automation = author.is_service_account() || author.is_agent();
        let (authorization, needed) = (
            Authorization { operate, administer, automation, expires },
            policy.approvals_for(author, self.is_automatic()),
        );
        let decision =
            self.status.decision.insert(decide(spec.action, &self.frozen(), policy.max_tier(), authorization));
        self.status.approvals_needed = decision.class.map(|_| needed);
        match (decision.outcome, decision.rules.first()) {
            (DecisionOutcome::Reject, Some(first)) => {
                let flaws: String =
                    spec.change.iter().flat_map(change::flaws).map(|(_, flaw)| format!("; {flaw}")).collect();
                Err(Stop::Halt(Forbidden.because(format!("{}: {}{flaws}", first.rule, first.message))))
            }
            (outcome, _) if spec.dry_run => {
                Err(Stop::Halt(DryRun.because(format!("the decision is {outcome}, and nothing was done"))))
            }
            _ if self.status.nodes.is_empty() => {
                Err(Stop::Halt(NothingToDo.because("no node needs it, or shows any of onlyIfReason")))
            }
            _ => Ok(()),
        }
    }

    /// Fixes the nodes. One with no evidence stays in, because leaving it out could end in a success that is none.
    fn select(&mut self, spec: &Spec) -> Result<(), Stop> {
        let patient = !self.now.is_overdue(self.proposal.created, ARRIVAL);
        let subject = spec.subject();
        let Some(declared) = need::declared(spec, self.nodes) else {
            let reason = if subject.kind == Kind::IdentityRegistry { RegistryNotFound } else { DaemonNotFound };
            let cause = reason.because(format!("there is no {} {} that can be proven", subject.kind, subject.name));
            return Err(if patient { Stop::Wait(Phase::Pending, cause) } else { Stop::Halt(cause) });
        };
        let named = spec.node_names.iter().flatten().map(String::as_str).chain(spec.node_name.as_deref());
        let named: BTreeSet<_> = named.collect();
        if let Some(stranger) = named.iter().find(|node| matches!(need::of(spec, self.nodes, node), Need::NotSelected))
        {
            return Err(Stop::Halt(NoNodesSelected.because(format!("{stranger} is no node of {}", subject.name))));
        }
        let chosen = self.nodes.all().filter(|(name, facts)| {
            (named.contains(name) || (spec.node_name.is_none() && spec.node_names.is_none()))
                && spec.node_selector.as_ref().is_none_or(|selector| selector.matches(&facts.labels))
        });
        let (mut selected, mut cases) = (0, Vec::new());
        for (node, _) in chosen {
            let case = match need::of(spec, self.nodes, node) {
                Need::NotSelected => continue,
                Need::Nothing => None,
                Need::Work(work) => Some(work.case),
                Need::NoEvidence if patient && !declared.facts.hazards.contains(&Hazard::NoUnit) => {
                    return Err(Stop::Wait(Phase::Pending, awaiting(node)));
                }
                Need::NoEvidence => Some(declared.clone()),
            };
            selected += 1;
            cases.extend(case.map(|case| (node.to_owned(), case)));
        }
        if selected == 0 || cases.len() > MAX_NODES {
            let message =
                format!("it selects {selected} of the nodes of {}, and needs from 1 to {MAX_NODES}", subject.name);
            return Err(Stop::Halt(NoNodesSelected.because(message)));
        }
        let (nodes, cases): (_, Vec<_>) = cases.into_iter().unzip();
        self.status.nodes.pending = nodes;
        self.freeze(spec, cases.into_iter().reduce(DecisionFacts::union).unwrap_or(declared));
        Ok(())
    }

    fn frozen(&self) -> DecisionFacts {
        DecisionFacts {
            facts: self.status.facts.clone().unwrap_or_default(),
            circumstances: self.status.circumstances.clone(),
        }
    }

    /// The last digest goes into the next, so that an approval which has been voided stays so.
    fn freeze(&mut self, spec: &Spec, DecisionFacts { facts, circumstances }: DecisionFacts) {
        let status = &mut self.status;
        status.policy_version = self.world.policy.as_ref().ok().map(Policy::version);
        let manifest = decision::manifest_digest(&self.proposal.name, spec);
        let request = (&self.proposal.uid, manifest, &spec.author, &status.digest);
        let decided = (&status.nodes.pending, &facts, &circumstances, &status.policy_version);
        let digest = decision::digest("nodevouch.decision.v1", &(request, decided)).to_tagged();
        status.earlier_digests.splice(0..0, status.digest.replace(digest));
        status.earlier_digests.truncate(MAX_LISTED);
        status.started_at = None;
        (status.facts, status.circumstances) = (Some(facts), circumstances);
    }

    /// Takes in the present facts of every node that is still to come, which needs a new decision.
    pub(super) fn ask_again(&mut self, spec: &Spec) {
        let cases = self.status.nodes.pending.iter().filter_map(|node| match need::of(spec, self.nodes, node) {
            Need::Work(work) => Some(work.case),
            _ => None,
        });
        self.freeze(spec, cases.fold(self.frozen(), DecisionFacts::union));
    }

    fn approve(&mut self, spec: &Spec, proposer: &Author, policy: &Policy) -> Result<(), Stop> {
        let (digest, class) =
            (self.status.digest.clone().unwrap_or_default(), self.status.decision.as_ref().and_then(|it| it.class));
        let start = self.status.started_at.as_ref().map_or(self.now.wall, |time| time.0);
        let earlier = self.status.earlier_digests.clone();
        let ballot = PendingDecision {
            digest: &digest,
            earlier: &earlier,
            proposer,
            class: class.unwrap_or(ApproverClass::Approver),
            policy,
            start,
        };
        let (world, name) = (self.world, &self.proposal.name);
        let approvals = world.approvals.values().filter(|approval| *approval.spec.proposal == **name);
        let counted = ballot.count(approvals, |approval, who, verb| self.may(spec, &approval.name, who, verb));
        self.status.approvals = counted.ok_or(Stop::Asking)?;
        let denial =
            self.status.approvals.iter().find(|seen| seen.decision == ApprovalDecision::Deny && seen.ignored.is_none());
        if let Some(denial) = denial {
            let why = world.approvals.get(&denial.name).and_then(|approval| approval.spec.reason.as_ref());
            let why = why.map(|why| format!(": {why}")).unwrap_or_default();
            return Err(Stop::Halt(Denied.because(format!("{} denied it{why}", denial.author))));
        }
        let (given, needed) = (self.status.approvers().len(), self.status.approvals_needed.unwrap_or(0) as usize);
        let message = format!("it has {given} of {needed} approvals; run nodevouch approve {name}");
        if given < needed {
            Err(Stop::Wait(Phase::AwaitingApproval, AwaitingApproval.because(message)))
        } else {
            Ok(())
        }
    }

    pub(super) fn fitness(&self, spec: &Spec, node: &str) -> NodeReadiness {
        let braked =
            self.world.policy.as_ref().is_ok_and(|policy| policy.spec.deployment_brake) && !self.is_automatic();
        match need::of(spec, self.nodes, node) {
            // A declaration that is being made again must not pass for one that has let every node go.
            Need::NotSelected if need::declared(spec, self.nodes).is_some() => NodeReadiness::Needless,
            Need::NotSelected | Need::NoEvidence => NodeReadiness::NoEvidence,
            Need::Nothing => NodeReadiness::Needless,
            Need::Work(work) if !self.frozen().covers(&work.case) => NodeReadiness::Exceeds,
            Need::Work(work) if braked && work.deploys => NodeReadiness::Braked,
            Need::Work(work) => NodeReadiness::Fit(work),
        }
    }
}

pub(super) fn awaiting(node: &str) -> Cause {
    AwaitingEvidence.because(format!("{node} has no fresh evidence of the declaration, or no receipt or binding that could show onlyIfReason; run nodevouch why {node}"))
}
