//! Decides whose approvals and denials count.

use jiff::Timestamp;
use nodevouch_api::{
    ApprovalDecision, ApproverClass, Author, DeclarationKey, Kind, MAX_LISTED, ObservedApproval, ProposalStatus,
    TransitionApprovalSpec, TransitionProposalSpec as Spec,
};
use nodevouch_model::{
    action::{Capability, HostOp},
    whole_seconds,
};

use super::policy::Policy;

/// A TransitionApproval.
#[derive(Clone, Debug, PartialEq)]
pub struct Approval {
    pub name: String,
    pub created: Timestamp,
    pub spec: TransitionApprovalSpec,
}

/// A proposal's decision, for which approvals are counted.
pub struct PendingDecision<'a> {
    pub digest: &'a str,
    /// The digests that the same proposal has had before.
    pub earlier_digests: &'a [String],
    pub proposer: &'a Author,
    /// The proposal's own declarations, followed by the others that its action reaches.
    pub declarations: Vec<DeclarationKey>,
    /// How many of those are the proposal's own.
    pub own_declarations: usize,
    pub class: ApproverClass,
    pub policy: &'a Policy,
    /// When the first node started under these approvals, or else now.
    pub start: Timestamp,
}

/// Ignores case, because identity providers differ in how they spell one address.
fn same_person(one: &Author, other: &Author) -> bool {
    one.name.to_lowercase() == other.name.to_lowercase()
}

/// Says that a user lacks a verb. A key with no name stands for all declarations of its kind, as it does in RBAC.
pub fn describe_lack(capability: Capability, declaration: &DeclarationKey) -> String {
    if declaration.name.is_empty() {
        return format!("lacks the verb {capability} on every {}, with no resourceNames", declaration.kind);
    }
    format!("lacks the verb {capability} on {declaration}")
}

/// The declarations that the proposal names. A reboot needs its verbs on all DaemonIdentities, for which an access
/// review has an empty name.
pub(crate) fn own_declarations(spec: &Spec) -> Vec<DeclarationKey> {
    if HostOp::from(spec) == HostOp::Reboot {
        vec![DeclarationKey::new(Kind::DaemonIdentity, "")]
    } else {
        spec.subjects()
    }
}

/// The proposal's own declarations, followed by the other DaemonIdentities that its action reaches.
pub(crate) fn reached_declarations(spec: &Spec, status: &ProposalStatus) -> Vec<DeclarationKey> {
    let others = status.facts.iter().flat_map(|facts| &facts.daemons);
    own_declarations(spec)
        .into_iter()
        .chain(others.map(|name| DeclarationKey::new(Kind::DaemonIdentity, name)))
        .collect()
}

impl<'p> PendingDecision<'p> {
    /// Takes the decision that is in `status`.
    pub fn new(
        spec: &Spec,
        proposer: &'p Author,
        status: &'p ProposalStatus,
        policy: &'p Policy,
        now: Timestamp,
    ) -> Self {
        Self {
            declarations: reached_declarations(spec, status),
            own_declarations: own_declarations(spec).len(),
            digest: status.digest.as_deref().unwrap_or_default(),
            earlier_digests: &status.earlier_digests,
            proposer,
            class: status.decision.as_ref().and_then(|decision| decision.class).unwrap_or(ApproverClass::Approver),
            policy,
            start: status.started_at.as_ref().map_or(now, |time| time.0),
        }
    }

    /// Returns the approvals for the proposal's status, each with why it is ignored if it does not count.
    ///
    /// `may` says whether an approval's author has a capability on a declaration. The result is `None` until `may` has
    /// an answer for every approval that matters.
    pub fn count<'a>(
        &self,
        approvals: impl IntoIterator<Item = &'a Approval>,
        mut may: impl FnMut(&Approval, &Author, Capability, &DeclarationKey) -> Option<bool>,
    ) -> Option<Vec<ObservedApproval>> {
        let mut approvals: Vec<_> = approvals.into_iter().collect();
        approvals.sort_by_key(|approval| (approval.created, &approval.name));
        let mut observed = Vec::new();
        let mut approvers = Vec::<&Author>::new();
        let mut all_answered = true;
        for approval in approvals {
            let Approval { name, spec, .. } = approval;
            let mut ignored = self.why_ignored(approval, &approvers).map(str::to_owned);
            if ignored.is_none()
                && let Some(author) = &spec.author
            {
                let needed = self.capabilities_for(spec.decision);
                let mut lacking = Vec::new();
                for (capability, declaration) in &needed {
                    let allowed = may(approval, author, *capability, declaration);
                    all_answered &= allowed.is_some();
                    if allowed != Some(true) {
                        lacking.push(describe_lack(*capability, declaration));
                    }
                }
                let has_enough = spec.decision == ApprovalDecision::Deny && lacking.len() < needed.len();
                ignored = lacking.first().filter(|_| !has_enough).map(|lack| format!("its author {lack}"));
                if spec.decision == ApprovalDecision::Approve && ignored.is_none() {
                    approvers.push(author);
                }
            }
            let author = spec.author.as_ref().map(Author::label).unwrap_or_default();
            observed.push(ObservedApproval {
                name: name.clone(),
                author,
                decision: spec.decision,
                reason: spec.reason.as_deref().map(Into::into),
                time: Some(whole_seconds(approval.created)),
                ignored,
            });
        }
        // Sort those that count first, and denials first among them, so that truncating the list cannot hide one behind
        // ignored approvals, nor a denial behind approvals. Otherwise the newest come first.
        observed.reverse();
        observed.sort_by_key(|approval| (approval.ignored.is_some(), approval.decision == ApprovalDecision::Approve));
        observed.truncate(MAX_LISTED);
        all_answered.then_some(observed)
    }

    /// The capabilities that a user needs in order to approve, or to deny, each with its declaration. A denial needs
    /// only one of them, on any of the proposal's own declarations.
    pub fn capabilities_for(&self, decision: ApprovalDecision) -> Vec<(Capability, &DeclarationKey)> {
        let on_all = |capability| self.declarations.iter().map(move |declaration| (capability, declaration));
        match (decision, self.class) {
            (ApprovalDecision::Approve, ApproverClass::Administrator) => {
                on_all(Capability::Approve).chain(on_all(Capability::Administer)).collect()
            }
            (ApprovalDecision::Approve, ApproverClass::Approver) => on_all(Capability::Approve).collect(),
            (ApprovalDecision::Deny, _) => on_all(Capability::Approve).take(self.own_declarations).collect(),
        }
    }

    /// Returns why an approval does not count, whatever its author's capabilities. `approvers` are counted already.
    fn why_ignored(&self, approval: &Approval, approvers: &[&Author]) -> Option<&'static str> {
        let spec = &approval.spec;
        let Some(author) = &spec.author else { return Some("it has no author, so the webhook did not see it") };
        let denies = spec.decision == ApprovalDecision::Deny;
        // Unlike an approval, a denial still counts after the proposal has been decided again.
        if denies && self.earlier_digests.iter().any(|earlier| *earlier == *spec.digest) {
            return None;
        }
        if *spec.digest != *self.digest {
            return Some("it is for another digest: an earlier decision, or an earlier proposal");
        }
        if denies {
            return None;
        }
        let age = self.start.duration_since(approval.created);
        if same_person(author, self.proposer) {
            Some("no one approves their own proposal")
        } else if author.is_agent() {
            Some("an agent never approves")
        } else if author.is_service_account() && !self.policy.spec.service_accounts_may_approve {
            Some("the policy does not let a service account approve")
        } else if age.as_secs_f64() > self.policy.approval_lifetime().as_secs_f64() {
            Some("it expired before a node started, or while the rollout made no progress")
        } else if approvers.iter().any(|approver| same_person(author, approver)) {
            Some("its author has already approved")
        } else {
            None
        }
    }
}
