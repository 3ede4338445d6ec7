//! The part of the review that fixes a proposal's nodes and facts, and makes the decision on them.

use std::{collections::BTreeSet, time::Duration};

use nodevouch_api::{
    Action, Author, Decision, DecisionOutcome, DecisionRule, DeclarationKey, Drain, Hazard, Kind, MAX_LISTED,
    MAX_NODES, Phase, ProposalStatus, TransitionProposalSpec as Spec, TransitionReason::*, Uids, printable,
};
use nodevouch_model::{
    action::{ActionTraits, Capability, HostOp},
    change,
};

use super::{NodeReadiness, Reviewer, Stop, awaiting_evidence, awaiting_executor, fixed_facts, loads};
use crate::{
    decision::{
        self, Authorization, Policy, RuleInput,
        approval::{describe_lack, reached_declarations},
        facts::DecisionFacts,
        refusal::Refusal,
    },
    rollout::{Effect, Nodes, need, work::Need},
};

/// How long a new proposal waits for its declaration, which may be applied together with it, and for evidence.
const ARRIVAL_TIMEOUT: Duration = Duration::from_secs(30);
/// How far ahead its `notAfter` may be for a proposal to run without approval.
const LONGEST_UNAPPROVED_LIFETIME: Duration = Duration::from_secs(24 * 3600);
/// How long a new proposal waits for a node's executor, whose pod may just be being replaced.
const EXECUTOR_TIMEOUT: Duration = Duration::from_secs(5);
/// How often the pods with an `emptyDir` are looked for again, while a proposal awaits approval.
const EMPTY_DIR_INTERVAL: Duration = Duration::from_secs(300);

impl<N: Nodes> Reviewer<'_, N> {
    /// Fixes the proposal's nodes and facts if that has not been done, and puts the decision on them into `status`.
    pub(super) fn decide(
        &mut self,
        spec: &Spec,
        author: &Author,
        policy: &Policy,
        status: &mut ProposalStatus,
    ) -> Result<(), Stop> {
        self.fix_facts(spec, policy, status)?;
        // Someone may be deciding whether to approve or to resume.
        if status.phase == Phase::AwaitingApproval || spec.paused {
            loads::find_proofs(self.nodes, &mut status.loads);
        }
        let declarations = reached_declarations(spec, status);
        let cannot_operate = self.first_denied(author, Capability::Operate, &declarations);
        let cannot_administer = self.first_denied(author, Capability::Administer, &declarations);
        let (cannot_operate, cannot_administer) = (cannot_operate?, cannot_administer?);
        let lifetime = spec.not_after.as_ref().map(|time| time.0.duration_since(self.proposal.created).as_secs());
        let authorization = Authorization {
            operate: cannot_operate.is_none(),
            administer: cannot_administer.is_none(),
            automation: author.is_service_account() || author.is_agent(),
            unattended: self.is_unattended(),
            expires: lifetime.is_some_and(|seconds| seconds <= LONGEST_UNAPPROVED_LIFETIME.as_secs() as i64),
        };
        let mut decision = decision::decide(&RuleInput {
            action: spec.action,
            host_op: HostOp::from(spec),
            facts: &fixed_facts(status),
            max_tier: policy.max_tier(),
            caller: authorization,
        });
        let capability = ActionTraits::of(spec.action).capability;
        if let Some(denied) = if capability == Capability::Operate { cannot_operate } else { cannot_administer } {
            reword(
                &mut decision,
                DecisionRule::NoCapability,
                &format!("the proposer {}", describe_lack(capability, denied)),
            );
        }
        if let Some(message) = loads::describe_syntax_error(&status.loads) {
            reword(&mut decision, DecisionRule::SyntaxError, &message);
        }
        if decision.outcome == DecisionOutcome::Reject {
            // In reverse, so that each rule ends up naming the first node that it is about.
            for node in status.nodes.pending.iter().rev() {
                if let Some(refusal) = self.refusal(spec, node) {
                    reword(&mut decision, refusal.rule, &format!("on {node}, {}", refusal.message));
                }
            }
        }
        status.approvals_needed = decision.class.map(|_| policy.approvals_for(author, self.is_unattended()));
        let outcome = decision.outcome;
        if let (DecisionOutcome::Reject, Some(first)) = (outcome, status.decision.insert(decision).rules.first()) {
            let flaws: String =
                spec.change.iter().flat_map(change::flaws).map(|(_, flaw)| format!("; {flaw}")).collect();
            return Err(Stop::Halt(Forbidden.because(format!("{}: {}{flaws}", first.rule, first.message))));
        }
        self.find_empty_dir_pods(spec, status)?;
        if spec.dry_run {
            return Err(Stop::Halt(DryRun.because(format!("the decision is {outcome}, and nothing was done"))));
        }
        if status.nodes.is_empty() {
            return Err(Stop::Halt(NothingToDo.because("no node needs it, or meets the proposal's condition")));
        }
        Ok(())
    }

    /// Fixes the nodes and the facts of a new proposal. Fixes them again if the policy has changed, if the declaration
    /// has been deleted and created again, or if a node's files have changed while the proposal awaits approval.
    fn fix_facts(&mut self, spec: &Spec, policy: &Policy, status: &mut ProposalStatus) -> Result<(), Stop> {
        if status.digest.is_none() {
            return self.select_nodes(spec, status);
        }
        // A status that release 0.1.0 has written has no UIDs.
        if status.uids.is_none() {
            status.uids = Some(self.uids(spec, status));
        }
        let declaration = self.declaration_uid(spec);
        let is_recreated =
            declaration.is_some_and(|uid| status.uids.as_ref().is_some_and(|uids| uids.declaration != uid));
        if is_recreated
            || status.policy_version != Some(policy.version())
            || (status.phase == Phase::AwaitingApproval && self.has_undecided_files(spec, status))
        {
            self.update_facts(spec, status);
        }
        Ok(())
    }

    fn has_undecided_files(&self, spec: &Spec, status: &ProposalStatus) -> bool {
        let needs_decision =
            |node: &&String| matches!(self.readiness(spec, status, node), NodeReadiness::NeedsNewDecision);
        loads::undecided_nodes(spec, self.nodes, status).iter().any(needs_decision)
    }

    /// The present UIDs of the proposal's declaration, and of the nodes that it has yet to finish.
    fn uids(&self, spec: &Spec, status: &ProposalStatus) -> Uids {
        let nodes = status.nodes.unfinished().filter_map(|node| self.nodes.node(node));
        Uids::new(&self.declaration_uid(spec).unwrap_or_default(), nodes.map(|facts| &*facts.uid))
    }

    /// The UID of the proposal's declaration, or a digest if it has several. `None` while one does not exist.
    fn declaration_uid(&self, spec: &Spec) -> Option<String> {
        let uids: Vec<_> = spec.subjects().iter().map(|key| self.nodes.declaration_uid(key)).collect::<Option<_>>()?;
        Some(if uids.len() > 1 { decision::digest("nodevouch.uids.v1", &uids).to_hex() } else { uids.concat() })
    }

    /// Returns the first of `declarations` on which the proposer lacks `capability`.
    pub(super) fn first_denied<'k>(
        &mut self,
        proposer: &Author,
        capability: Capability,
        declarations: &'k [DeclarationKey],
    ) -> Result<Option<&'k DeclarationKey>, Stop> {
        // Every review is asked for before any answer is looked at, so that they are made together.
        let answers: Vec<_> = declarations.iter().map(|key| self.may("", proposer, capability, key)).collect();
        if answers.contains(&None) {
            return Err(Stop::AwaitingAccess);
        }
        Ok(declarations.iter().zip(answers).find(|(_, allowed)| *allowed == Some(false)).map(|(key, _)| key))
    }

    /// Returns why the node would not carry the action out, whatever is decided.
    fn refusal(&self, spec: &Spec, node: &str) -> Option<Refusal> {
        if self.rollouts.executors.on(node).is_none() {
            return Some(Refusal::no_executor());
        }
        let Need::Work(work) = self.need(spec, node) else { return None };
        work.refusal
    }

    /// Puts into `status` the pods whose `emptyDir` data a drain would lose. A new proposal waits for that.
    fn find_empty_dir_pods(&mut self, spec: &Spec, status: &mut ProposalStatus) -> Result<(), Stop> {
        if spec.drain() != Drain::Evict || status.phase == Phase::Running || status.nodes.pending.is_empty() {
            return Ok(());
        }
        let last = self.rollouts.empty_dir_pods.get(&self.proposal.uid);
        if last.is_none_or(|(found, ended)| found.is_err() || self.now.moment > *ended + EMPTY_DIR_INTERVAL) {
            self.effects.push(Effect::FindEmptyDirPods {
                proposal_uid: self.proposal.uid.clone(),
                nodes: status.nodes.pending.clone(),
                waited_for: spec.rollout.wait_for_pods.clone(),
            });
        }
        let message = match last {
            Some((Ok(found), _)) => {
                status.empty_dir_pods = Some(found.clone());
                return Ok(());
            }
            _ if status.phase != Phase::Pending => return Ok(()),
            Some((Err(error), _)) => format!("the pods that the drain would evict cannot be listed: {error}"),
            None => "listing the pods that the drain would evict".into(),
        };
        Err(Stop::Wait(Phase::Pending, Deciding.because(message)))
    }

    /// Fixes the proposal's nodes, and their facts. A node with no evidence stays in, because leaving it out could end
    /// in a false success.
    fn select_nodes(&self, spec: &Spec, status: &mut ProposalStatus) -> Result<(), Stop> {
        let may_wait = !self.now.is_overdue(self.proposal.created, ARRIVAL_TIMEOUT);
        let declared = need::declared_facts(spec, self.nodes).map_err(|missing| {
            let reason = if missing.kind == Kind::IdentityRegistry { RegistryNotFound } else { DaemonNotFound };
            let cause = reason.because(format!("there is no {} {} that can be proven", missing.kind, missing.name));
            if may_wait { Stop::Wait(Phase::Pending, cause) } else { Stop::Halt(cause) }
        })?;
        let subject = if spec.action == Action::Reboot { "the cluster".into() } else { spec.subject_names() };
        let named = spec.node_names.iter().flatten().map(String::as_str).chain(spec.node_name.as_deref());
        let named: BTreeSet<_> = named.collect();
        if let Some(node) = named.iter().find(|node| matches!(self.need(spec, node), Need::NotSelected)) {
            return Err(Stop::Halt(NoNodesSelected.because(format!("{node} is no node of {subject}"))));
        }
        let candidates = self.nodes.all().filter(|(name, facts)| spec.covers(name, &facts.labels));
        let mut selected = 0;
        let mut pending = Vec::new();
        let mut new_settings = Vec::new();
        for (node, _) in candidates {
            match self.need(spec, node) {
                Need::NotSelected => continue,
                Need::Nothing => {}
                Need::Work(work) => {
                    new_settings.extend(work.change.map(|change| change.settings));
                    pending.push((node.to_owned(), work.facts));
                }
                Need::NoEvidence if may_wait && !declared.facts.hazards.contains(&Hazard::NoUnit) => {
                    return Err(Stop::Wait(Phase::Pending, awaiting_evidence(node)));
                }
                Need::NoEvidence => pending.push((node.to_owned(), declared.clone())),
            }
            selected += 1;
        }
        if selected == 0 || pending.len() > MAX_NODES {
            let message = format!("it selects {selected} of the nodes of {subject}, and needs from 1 to {MAX_NODES}");
            return Err(Stop::Halt(NoNodesSelected.because(message)));
        }
        let (names, facts): (BTreeSet<_>, Vec<_>) = pending.into_iter().unzip();
        let mut facts = facts.into_iter().reduce(DecisionFacts::union).unwrap_or(declared);
        // After a rollout has halted, the nodes that it never reached would lose the change before it.
        new_settings.dedup();
        if spec.action == Action::Rollback && named.is_empty() && new_settings.len() > 1 {
            facts.facts.hazards.insert(Hazard::GenerationsDiffer);
        }
        if let Some(node) = names.iter().find(|node| self.rollouts.executors.on(node).is_none()) {
            if !self.now.is_overdue(self.proposal.created, EXECUTOR_TIMEOUT) {
                return Err(Stop::Wait(Phase::Pending, awaiting_executor(node)));
            }
            facts.facts.hazards.insert(Hazard::NoExecutor);
        }
        status.nodes.pending = names;
        self.freeze_facts(spec, facts, status);
        Ok(())
    }

    /// Puts the facts to decide on into `status`, with a new digest. That voids the approvals of the last one.
    fn freeze_facts(&self, spec: &Spec, frozen: DecisionFacts, status: &mut ProposalStatus) {
        let DecisionFacts { facts, circumstances } = frozen;
        status.policy_version = self.rollouts.policy.as_ref().ok().map(Policy::version);
        let manifest = decision::manifest_digest(&self.proposal.name, spec);
        // The last digest goes into the next, so that an approval which has been voided stays so.
        let request = (&self.proposal.uid, manifest, &spec.author, &status.digest);
        status.uids = Some(self.uids(spec, status));
        let decided = (&status.nodes.pending, &status.uids, &facts, &circumstances, &status.policy_version);
        let digest = decision::digest("nodevouch.decision.v1", &(request, decided)).to_tagged();
        if let Some(earlier) = status.digest.replace(digest) {
            status.earlier_digests.insert(0, earlier);
        }
        status.earlier_digests.truncate(MAX_LISTED);
        status.started_at = None;
        status.facts = Some(facts);
        status.circumstances = circumstances;
        loads::list(spec, self.nodes, status);
    }

    /// Adds the present facts of every unfinished node to those that were decided on, which then needs a new decision.
    ///
    /// The files to load are replaced and not added to, so that an approval covers only those that its approver is
    /// shown.
    pub(in crate::rollout) fn update_facts(&self, spec: &Spec, status: &mut ProposalStatus) {
        let mut facts = fixed_facts(status);
        facts.facts.loads.clear();
        facts.facts.hazards.remove(&Hazard::SyntaxError);
        facts.facts.hazards.remove(&Hazard::ChangedConfiguration);
        for node in status.nodes.unfinished() {
            if let Need::Work(work) = self.need(spec, node) {
                facts = facts.union(work.facts);
            }
        }
        self.freeze_facts(spec, facts, status);
    }
}

/// Gives a rule a more precise message, if it has fired.
fn reword(decision: &mut Decision, rule: DecisionRule, message: &str) {
    for fired in decision.rules.iter_mut().filter(|fired| fired.rule == rule) {
        fired.message = printable(message, 400);
    }
}
