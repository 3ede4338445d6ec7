//! Finds out whether an approval or a denial would count, by the operator's own rules, before it is created.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec};
use kube::{Api, Client, api::PostParams};
use nodevouch_api::{
    ApprovalDecision, DeclarationKey, GROUP, TransitionApproval, TransitionPolicy, TransitionPolicySpec,
    TransitionProposal,
};
use nodevouch_cluster::within;
use nodevouch_control::decision::{
    Policy,
    approval::{Approval, PendingDecision},
};
use nodevouch_model::action::Capability;

use crate::cluster::TIMEOUT;

/// Returns why the operator would ignore `approval`. `None` if it would count, or if the caller cannot tell.
pub(super) async fn why_ignored(
    client: Client,
    proposal: &TransitionProposal,
    approval: &TransitionApproval,
) -> Result<Option<String>> {
    // A dry run has the webhook say who the author is.
    let dry_run = PostParams { dry_run: true, ..Default::default() };
    let spec = within(TIMEOUT, Api::all(client.clone()).create(&dry_run, approval)).await?.spec;
    let (Some(author), Some(proposer), Some(status)) = (&spec.author, &proposal.spec.author, &proposal.status) else {
        return Ok(None);
    };
    if spec.decision == ApprovalDecision::Approve && status.approvers().contains(&author.label()) {
        return Ok(Some("its author has already approved".into()));
    }
    let policy =
        match within(TIMEOUT, Api::<TransitionPolicy>::all(client.clone()).get_opt(TransitionPolicySpec::NAME)).await {
            Ok(policy) => policy.map(|policy| policy.spec).unwrap_or_default(),
            // A role need not let its user read the policy, so assume what would let the approval count.
            Err(_) => TransitionPolicySpec { service_accounts_may_approve: true, ..Default::default() },
        };
    let Ok(policy) = Policy::new(policy) else { return Ok(None) };
    let now = Timestamp::now();
    let pending = PendingDecision::new(&proposal.spec, proposer, status, &policy, now);
    let mut allowed = BTreeMap::new();
    for (capability, declaration) in pending.capabilities_for(spec.decision) {
        allowed.insert((capability, declaration.clone()), may(client.clone(), capability, declaration).await?);
    }
    let trial = Approval { name: String::new(), created: now, spec };
    let observed = pending
        .count([&trial], |_, _, capability, declaration| allowed.get(&(capability, declaration.clone())).copied());
    Ok(observed.into_iter().flatten().find_map(|observed| observed.ignored))
}

async fn may(client: Client, capability: Capability, declaration: &DeclarationKey) -> Result<bool> {
    let attributes = ResourceAttributes {
        group: Some(GROUP.into()),
        resource: Some(declaration.kind.resource().plural),
        name: Some(declaration.name.clone()),
        verb: Some(capability.to_string()),
        ..Default::default()
    };
    let spec = SelfSubjectAccessReviewSpec { resource_attributes: Some(attributes), ..Default::default() };
    let review = SelfSubjectAccessReview { spec, ..Default::default() };
    let answer = within(TIMEOUT, Api::all(client).create(&PostParams::default(), &review)).await?;
    Ok(answer.status.is_some_and(|status| status.allowed))
}
