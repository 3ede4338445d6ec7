//! Carries out a rollout's [`Effect`] as calls to the API server.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::{
        authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
        core::v1::ConfigMap,
    },
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::{
    Api, Client, Resource,
    api::{DeleteParams, DynamicObject, ObjectMeta, Patch, PostParams, Preconditions},
};
use nodevouch_api::{
    GROUP, NodeTransition, ProposalNodeSet, TransitionApproval, TransitionPolicy, TransitionPolicySpec,
    TransitionProposal,
};
use nodevouch_cluster::{Error, each, json_patch, within};
use nodevouch_control::{
    rollout::{AccessReview, Effect, PodList, PolicyAndApprovals},
    write::WriteResult,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use super::{
    CanaryOptions, canary, node,
    params::{WRITE_TIMEOUT, owned_by_node, patching, posting},
    pods,
};
use crate::{
    names::{FINALIZER, MANAGED_BY, SLOTS, SLOTS_KEY},
    seal::{Credentials, Key},
    watches::{self, untyped},
};

pub(super) async fn perform(client: Client, canary: &CanaryOptions, effect: Effect) -> Result<WriteResult, Error> {
    let proposals = untyped::<TransitionProposal>(client.clone());
    let transitions = Api::<NodeTransition>::all(client.clone());
    match effect {
        Effect::ReviewAccess(review) => {
            return review_access(client, &review).await.map(|allowed| WriteResult::Reviewed { allowed });
        }
        Effect::ReadPolicyAndApprovals => {
            return read_policy_and_approvals(client).await.map(|read| WriteResult::PolicyAndApprovals(read.into()));
        }
        Effect::Propose { proposal, spec } => {
            let metadata = ObjectMeta { name: Some(proposal), labels: managed_labels(), ..Default::default() };
            create_or_replace(&Api::all(client), &TransitionProposal { metadata, spec: *spec, status: None }).await?;
        }
        Effect::DeleteProposal { proposal, version } => delete(&proposals, &proposal, version).await?,
        Effect::Status { proposal, version, status } => {
            let patch = json_patch(json!([
                {"op": "replace", "path": "/metadata/resourceVersion", "value": version},
                {"op": "add", "path": "/status", "value": status},
            ]))?;
            within(WRITE_TIMEOUT, proposals.patch_status(&proposal, &patching(), &patch)).await?;
        }
        Effect::CreateNodeSet { name, proposal, proposal_uid, spec } => {
            let owner = OwnerReference {
                api_version: TransitionProposal::api_version(&()).into(),
                kind: TransitionProposal::kind(&()).into(),
                name: proposal,
                uid: proposal_uid,
                ..Default::default()
            };
            let metadata = ObjectMeta {
                name: Some(name),
                labels: managed_labels(),
                owner_references: Some(vec![owner]),
                ..Default::default()
            };
            create_or_replace(&Api::all(client), &ProposalNodeSet { metadata, spec }).await?;
        }
        Effect::SetFinalizer { proposal, version, has_finalizer } => {
            set_finalizer(client, &proposal, Some(version), has_finalizer).await?
        }
        Effect::Pause { proposal, version } => {
            let patch = Patch::Merge(json!({"metadata": {"resourceVersion": version}, "spec": {"paused": true}}));
            within(WRITE_TIMEOUT, proposals.patch(&proposal, &patching(), &patch)).await?;
        }
        Effect::Slots { version, slots } => store(client, SLOTS, SLOTS_KEY, version, slots).await?,
        Effect::Transition { node, node_uid, version, spec } => {
            let metadata = ObjectMeta { resource_version: version, ..owned_by_node(&node, node_uid, "executor") };
            create_or_replace(&transitions, &NodeTransition { metadata, spec: *spec, status: None }).await?;
        }
        Effect::DeleteTransition { node, version } => {
            delete(&untyped::<NodeTransition>(client), &node, version).await?
        }
        Effect::Cordon { node, to } => node::cordon(client, &node, to).await?,
        Effect::ListPods { node, requested, .. } => {
            return Ok(answer(pods::list(client, &node).await, |pods| WriteResult::Pods(PodList { requested, pods })));
        }
        Effect::Evict { pod, .. } => return Ok(answer(pods::evict(client, &pod).await, |()| WriteResult::Accepted)),
        Effect::FindEmptyDirPods { nodes, waited_for, .. } => {
            return Ok(answer(
                pods::with_empty_dir(client, &nodes, waited_for.as_ref()).await,
                WriteResult::EmptyDirPods,
            ));
        }
        Effect::CreateCanary { transition, node } => {
            return Ok(answer(canary::create(client, canary, &transition, &node).await, |()| WriteResult::Accepted));
        }
        Effect::DeleteCanary { transition } => canary::delete(client, &transition).await?,
    }
    Ok(WriteResult::Accepted)
}

/// Returns the result of a call whose error goes into a proposal's status, and not into the log.
fn answer<T>(result: Result<T, impl ToString>, success: impl FnOnce(T) -> WriteResult) -> WriteResult {
    result.map_or_else(|error| WriteResult::FailedWith(error.to_string()), success)
}

/// Adds or removes our finalizer, on that version of the proposal or else on the present one.
pub(crate) async fn set_finalizer(
    client: Client,
    proposal: &str,
    version: Option<String>,
    has_finalizer: bool,
) -> Result<(), Error> {
    let proposals = untyped::<TransitionProposal>(client);
    let found = within(WRITE_TIMEOUT, proposals.get_metadata(proposal)).await?.metadata;
    let version = version.or(found.resource_version);
    let mut finalizers = found.finalizers.unwrap_or_default();
    finalizers.retain(|finalizer| finalizer != FINALIZER);
    if has_finalizer {
        finalizers.push(FINALIZER.into());
    }
    let patch = Patch::Merge(json!({"metadata": {"resourceVersion": version, "finalizers": finalizers}}));
    within(WRITE_TIMEOUT, proposals.patch_metadata(proposal, &patching(), &patch)).await.map(drop)
}

/// Creates one of the operator's ConfigMaps, or replaces that `version` of it. It has one key, with JSON.
pub(super) async fn store(
    client: Client,
    name: &str,
    key: &str,
    version: Option<String>,
    content: impl Serialize,
) -> Result<(), Error> {
    let metadata = ObjectMeta {
        name: Some(name.into()),
        resource_version: version,
        labels: managed_labels(),
        ..Default::default()
    };
    let data = Some([(key.into(), json!(content).to_string())].into());
    create_or_replace(&Api::default_namespaced(client), &ConfigMap { metadata, data, ..Default::default() }).await
}

fn managed_labels() -> Option<BTreeMap<String, String>> {
    Some([(MANAGED_BY.0.into(), MANAGED_BY.1.into())].into())
}

/// Deletes an object, provided that it still has this resource version.
async fn delete(api: &Api<DynamicObject>, name: &str, version: String) -> Result<(), Error> {
    let only_version =
        DeleteParams::default().preconditions(Preconditions { resource_version: Some(version), uid: None });
    within(WRITE_TIMEOUT, api.delete(name, &only_version)).await.map(drop)
}

/// Replaces the resource version that the object names, or creates the object if it names none.
async fn create_or_replace<K>(api: &Api<K>, object: &K) -> Result<(), Error>
where
    K: Resource + Clone + DeserializeOwned + Serialize + std::fmt::Debug,
{
    let params = posting();
    let metadata = object.meta();
    match metadata.resource_version.as_ref().and(metadata.name.as_ref()) {
        Some(name) => within(WRITE_TIMEOUT, api.replace(name, &params, object)).await.map(drop),
        None => within(WRITE_TIMEOUT, api.create(&params, object)).await.map(drop),
    }
}

/// Lists the policy and the approvals, and reads them as their watches do.
async fn read_policy_and_approvals(client: Client) -> Result<PolicyAndApprovals, Error> {
    let mut policy = None;
    each(&untyped::<TransitionPolicy>(client.clone()), |object| {
        if object.metadata.name.as_deref() == Some(TransitionPolicySpec::NAME) {
            policy = Some(object);
        }
    })
    .await?;
    let mut approvals = BTreeMap::new();
    each(&untyped::<TransitionApproval>(client), |object| {
        approvals.extend(watches::approval(object).map(|approval| (approval.name.clone(), approval)));
    })
    .await?;
    Ok(PolicyAndApprovals { policy: watches::policy(policy).map(|policy| policy.spec), approvals })
}

/// Asks the API server whether a user has a capability, which is an RBAC verb, on a declaration.
async fn review_access(client: Client, review: &AccessReview) -> Result<bool, Error> {
    let AccessReview { user, capability, declaration, .. } = review;
    let credentials = match &user.sealed {
        Some(sealed) => Key::load(client.clone()).await?.open(&user.name, sealed),
        None => Some(Credentials::default()),
    };
    // An extra can also narrow a user's rights, so the review is never made without it.
    let Some(Credentials { uid, extra }) = credentials else {
        tracing::warn!(user = user.label(), "an author was sealed with another key, and so has no permissions");
        return Ok(false);
    };
    let attributes = ResourceAttributes {
        group: Some(GROUP.into()),
        resource: Some(declaration.kind.resource().plural),
        name: Some(declaration.name.clone()).filter(|name| !name.is_empty()),
        verb: Some(capability.to_string()),
        ..Default::default()
    };
    let spec = SubjectAccessReviewSpec {
        user: Some(user.name.clone()),
        groups: Some(user.groups.clone()),
        uid,
        extra,
        resource_attributes: Some(attributes),
        ..Default::default()
    };
    let review = SubjectAccessReview { spec, ..Default::default() };
    let answered = within(WRITE_TIMEOUT, Api::all(client).create(&PostParams::default(), &review)).await?;
    Ok(answered.status.is_some_and(|status| status.allowed))
}
