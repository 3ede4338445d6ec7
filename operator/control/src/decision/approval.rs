//! Whose approvals and denials count.

use jiff::Timestamp;
use nodevouch_api::{ApprovalDecision, ApproverClass, Author, MAX_LISTED, ObservedApproval, TransitionApprovalSpec};
use nodevouch_model::action::Capability;

use super::policy::Policy;

#[derive(Clone, Debug)]
pub struct Approval {
    pub name: String,
    pub created: Timestamp,
    pub spec: TransitionApprovalSpec,
}

/// One decision that waits for its answers.
pub struct PendingDecision<'a> {
    pub digest: &'a str,
    /// Those that the same proposal has had before.
    pub earlier: &'a [String],
    pub proposer: &'a Author,
    pub class: ApproverClass,
    pub policy: &'a Policy,
    /// When the first node started, or else now.
    pub start: Timestamp,
}

/// Identity providers differ in how they spell one address.
fn same_person(one: &Author, other: &Author) -> bool {
    one.name.to_lowercase() == other.name.to_lowercase()
}

impl PendingDecision<'_> {
    /// `may` says whether an approval's author has a capability. Nothing, until it can say so of all that matter.
    pub fn count<'a>(
        &self,
        approvals: impl IntoIterator<Item = &'a Approval>,
        mut may: impl FnMut(&Approval, &Author, Capability) -> Option<bool>,
    ) -> Option<Vec<ObservedApproval>> {
        let mut approvals: Vec<_> = approvals.into_iter().collect();
        approvals.sort_by_key(|approval| (approval.created, &approval.name));
        let (mut seen, mut counted, mut known) = (Vec::new(), Vec::<&Author>::new(), true);
        for approval @ Approval { name, spec, .. } in approvals {
            let approves = spec.decision == ApprovalDecision::Approve;
            let mut ignored = self.flaw(approval, &counted).map(str::to_owned);
            if let Some(author) = spec.author.as_ref().filter(|_| ignored.is_none()) {
                let also = (approves && self.class == ApproverClass::Administrator).then_some(Capability::Administer);
                for capability in [Capability::Approve].into_iter().chain(also) {
                    let answer = may(approval, author, capability);
                    known &= answer.is_some();
                    let lacks = || format!("its author lacks the verb {capability} on this declaration");
                    ignored = ignored.or((answer != Some(true)).then(lacks));
                }
                counted.extend((approves && ignored.is_none()).then_some(author));
            }
            let author = spec.author.as_ref().map(Author::label).unwrap_or_default();
            seen.push(ObservedApproval { name: name.clone(), author, decision: spec.decision, ignored });
        }
        // No heap of worthless ones may hide one that counts, and no heap of approvals a denial.
        seen.reverse();
        seen.sort_by_key(|seen| (seen.ignored.is_some(), seen.decision == ApprovalDecision::Approve));
        seen.truncate(MAX_LISTED);
        known.then_some(seen)
    }

    fn flaw(&self, Approval { created, spec, .. }: &Approval, counted: &[&Author]) -> Option<&'static str> {
        let Some(author) = &spec.author else { return Some("it has no author, so the webhook did not see it") };
        let expired = self.start.duration_since(*created).as_secs_f64() > self.policy.approval_lifetime().as_secs_f64();
        Some(match spec.decision {
            ApprovalDecision::Deny if self.earlier.iter().any(|earlier| *earlier == *spec.digest) => return None,
            _ if *spec.digest != *self.digest => {
                "it is for another digest: an earlier decision, or an earlier proposal"
            }
            ApprovalDecision::Deny => return None,
            _ if same_person(author, self.proposer) => "no one approves their own proposal",
            _ if author.is_agent() => "an agent never approves",
            _ if author.is_service_account() && !self.policy.spec.service_accounts_may_approve => {
                "the policy does not let a service account approve"
            }
            _ if expired => "it expired before the first node started",
            _ if counted.iter().any(|other| same_person(author, other)) => "its author has already approved",
            _ => return None,
        })
    }
}
