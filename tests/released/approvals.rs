//! The digests that approvals depend on. If one changes, an upgrade voids the approvals that are open.

use std::num::NonZeroU32;

use nodevouch_api::{
    Phase, ProposalStatus, TransitionApproval, TransitionPolicy, TransitionProposal, TransitionProposalSpec,
};
use nodevouch_control::{
    decision::{Policy, approval::Approval},
    index::Index,
    rollout::{Effect, Now, Proposal, Rollouts},
};
use nodevouch_model::Moment;
use serde_json::Value;

use crate::{object, read};

/// The digest that the release gave the proposal under the stored policy. The stored approval names it.
const DIGEST: &str = "sha256-4bc031ea9e42756a223380d69c3c5c01118f5fcb7dfda61c0f7a237f43994168";
const EARLIER_DIGEST: &str = "sha256-58933da2f2e654d00f372e64caeedc88a9a71437ccb8187279d61f078077c98b";

/// The status that an operator writes next for the proposal in `file`, given the stored policy and approval, when RBAC
/// allows everything.
fn next_status(file: &str) -> ProposalStatus {
    let TransitionProposal { metadata, status, .. } = read(file);
    let proposal = Proposal {
        name: metadata.name.unwrap(),
        uid: metadata.uid.unwrap(),
        version: metadata.resource_version.unwrap(),
        generation: metadata.generation.unwrap(),
        created: metadata.creation_timestamp.unwrap().0,
        deleting: false,
        has_finalizer: false,
        spec: TransitionProposalSpec::parse(&read::<Value>(file)["spec"]),
        status: status.unwrap(),
    };
    let TransitionApproval { metadata, spec } = object("transitionapprovals", "restart-maild-9xnw4");
    let approval = Approval { name: metadata.name.unwrap(), created: metadata.creation_timestamp.unwrap().0, spec };
    let now = Now { wall: approval.created, moment: Moment::default(), healthy_since: Moment::default() };
    let mut rollouts = Rollouts::default();
    rollouts.policy = Policy::new(object::<TransitionPolicy>("transitionpolicies", "default").spec);
    rollouts.proposals.insert(proposal.name.clone(), proposal);
    rollouts.approvals.insert(approval.name.clone(), approval);
    // The proposal's nodes and facts are fixed in its status, so the operator needs to know of none.
    let nodes = Index::new(NonZeroU32::MIN);
    // The operator reviews the proposer's access, then the approver's, and then writes.
    for _ in 0..3 {
        let effects = rollouts.step(&nodes, now);
        let needs_review = effects.iter().any(|effect| matches!(effect, Effect::ReviewAccess(_)));
        for effect in effects {
            match effect {
                Effect::ReviewAccess(review) => rollouts.access.record(review, true, now.moment),
                Effect::Status { status, .. } if !needs_review => return *status,
                _ => {}
            }
        }
    }
    panic!("the operator wrote no status");
}

#[test]
fn the_stored_approval_still_counts_for_the_stored_proposal() {
    let status = next_status("approval/proposal-awaiting-approval.json");
    assert_eq!((status.phase, status.approvers()), (Phase::Running, vec!["approver".to_owned()]));
    assert_eq!((status.digest.as_deref(), status.policy_version.as_deref()), (Some(DIGEST), Some("50e852e221b2e940")));
}

/// The policy has changed since this proposal was decided, so it is decided again, and is then bound to UIDs too.
#[test]
fn a_stored_proposal_is_decided_again_under_a_new_policy() {
    let status = next_status("approval/proposal-under-earlier-policy.json");
    assert_eq!((status.phase, status.policy_version.as_deref()), (Phase::AwaitingApproval, Some("50e852e221b2e940")));
    assert!(status.uids.is_some());
    assert_eq!(status.earlier_digests, [EARLIER_DIGEST]);
}
