//! The TransitionApproval kind, and the author that the webhook records on proposals and approvals.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::Display;

use crate::{Identifier, InvalidSpec, ObjectName, TaggedDigest, deserialize::deserialize_spec};

/// The maximum length of a user name, a group name or another string in an [`Author`].
pub(super) const MAX_USER: usize = 1024;

/// The proposal that is approved or denied, and by whom. The spec cannot be edited after creation.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "nodevouch.dev",
    version = "v1alpha1",
    kind = "TransitionApproval",
    shortname = "approval",
    shortname = "approvals",
    category = "nodevouch",
    doc = "A TransitionApproval approves or denies a TransitionProposal. It has no status of its own: the proposal's \
           status.approvals shows whether it counts.",
    printcolumn(name = "Proposal", type_ = "string", json_path = ".spec.proposal"),
    printcolumn(name = "Decision", type_ = "string", json_path = ".spec.decision"),
    printcolumn(name = "Author", type_ = "string", json_path = ".spec.author.name")
)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": "an approval cannot be edited"}]))]
pub struct TransitionApprovalSpec {
    /// The name of the TransitionProposal to approve or deny.
    pub proposal: ObjectName,
    /// The proposal's status.digest, which identifies what you reviewed: the proposal's spec, its nodes, what the
    /// action would disturb, and the policy. An approval stops counting if the proposal's digest changes.
    pub digest: TaggedDigest,
    /// Approve or Deny. A denial ends the proposal and cannot be undone.
    pub decision: ApprovalDecision,
    /// One line of free text that says why the proposal is approved or denied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Identifier>,
    /// The user who created the approval. Set by the operator's admission webhook, which overwrites any value that you
    /// supply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub author: Option<Author>,
}

impl TransitionApprovalSpec {
    /// Parses a spec, applying the same validation as the CRD's schema.
    pub fn parse(spec: &Value) -> Result<Self, InvalidSpec> {
        deserialize_spec(spec)
    }
}

/// Whether a TransitionApproval approves or denies its proposal.
#[derive(Clone, Copy, Debug, Display, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum ApprovalDecision {
    Approve,
    Deny,
}

/// The authenticated user who created a proposal or an approval.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Author {
    /// The user name, as authenticated by the API server.
    #[schemars(length(max = MAX_USER))]
    pub name: String,
    /// The groups that the user belonged to when the object was created.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1024), inner(length(max = MAX_USER)))]
    pub groups: Vec<String>,
    /// The UID of the caller's pod or, if it has none, the id of its credential. Absent if the request carried neither.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_USER))]
    pub instance: Option<String>,
    /// The name of the agent that acted for the user, from the user extra nodevouch.dev/agent. Absent if the user acted
    /// directly.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_USER))]
    pub agent: Option<String>,
    /// The user's uid and extra, which some authorizers need. They can hold credentials, so they are encrypted with a
    /// key that only the operator has. Absent if the request carried neither.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = Author::MAX_SEALED))]
    pub sealed: Option<String>,
}

impl Author {
    /// The maximum length of `sealed`.
    pub const MAX_SEALED: usize = 32 << 10;

    /// Whether the author is a Kubernetes service account.
    pub fn is_service_account(&self) -> bool {
        self.name.starts_with("system:serviceaccount:")
    }

    /// Whether the author is an agent or a kubelet. An approval from either never counts.
    pub fn is_agent(&self) -> bool {
        self.agent.is_some() || self.name.starts_with("system:node:")
    }

    /// The author as shown in statuses and audit lines: `USER`, or `AGENT for USER`.
    pub fn label(&self) -> String {
        let label = self.agent.as_ref().map_or_else(|| self.name.clone(), |agent| format!("{agent} for {}", self.name));
        crate::printable(&label, 256)
    }
}
