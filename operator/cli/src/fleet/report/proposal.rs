//! What the report on one proposal says.

use anyhow::{Context, Result};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{Api, Client, ResourceExt};
use nodevouch_api::{
    Author, Cause, Decision, Facts, HistoryEntry, Load, ObservedApproval, Phase, ProposalStatus, TransitionApproval,
    TransitionEntry, TransitionProposal, TransitionProposalSpec,
};
use nodevouch_cluster::within;
use serde::Serialize;

use crate::{cluster::TIMEOUT, fleet::timeline, node_sets};

const NOT_PROVEN: [&str; 6] = [
    "The names are those that the API server has authenticated. A service account does not show who was behind it.",
    "The reasons are what people have typed. Nothing checks a ticket that one of them names.",
    "A node's times are by its own clock, and its digests are the word of its reporter. Whoever is root on a node can deceive it.",
    "The digests cover only files that every user of the node can read. The executable has a digest only if the daemon has a StartupReceipt. A reboot has no digests.",
    "A node keeps its last 64 transitions, and its history goes when its Node is deleted. A node with no details below may still have been acted on.",
    "This file is not signed. Whoever has it can edit it.",
];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ProposalReport {
    pub(super) name: String,
    pub(super) uid: String,
    pub(super) proposer: String,
    /// The spec, without its author.
    pub(super) spec: TransitionProposalSpec,
    pub(super) phase: Phase,
    pub(super) message: String,
    pub(super) digest: Option<String>,
    pub(super) created_at: Option<Time>,
    pub(super) started_at: Option<Time>,
    pub(super) finished_at: Option<Time>,
    pub(super) facts: Option<Facts>,
    pub(super) decision: Option<Decision>,
    pub(super) loads: Vec<Load>,
    pub(super) approvals: Vec<ObservedApproval>,
    /// The failures come first.
    pub(super) nodes: Vec<NodeRecord>,
    pub(super) not_proven: &'static [&'static str],
}

#[derive(Serialize)]
pub(super) struct NodeRecord {
    pub(super) name: String,
    pub(super) result: NodeResult,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) failure: Option<Cause>,
    /// One for each unit and each attempt, oldest first.
    pub(super) transitions: Vec<TransitionEntry>,
}

/// The list of the proposal's status that a node is in.
#[derive(Clone, Copy, PartialEq, Serialize, strum::Display, strum::VariantArray)]
pub(super) enum NodeResult {
    Failed,
    Running,
    Succeeded,
    Skipped,
    Pending,
}

impl ProposalReport {
    pub(super) async fn read(client: &Client, name: &str) -> Result<Self> {
        let proposal = within(TIMEOUT, Api::<TransitionProposal>::all(client.clone()).get_opt(name)).await?;
        let mut proposal = proposal.with_context(|| {
            format!("there is no proposal {name}; nodevouch history lists what a deleted one has done")
        })?;
        node_sets::expand(client, &mut proposal).await?;
        let uid = proposal.uid().unwrap_or_default();
        let is_own = |entry: &HistoryEntry| {
            entry.transition.as_ref().is_some_and(|transition| transition.record.id.starts_with(&uid))
        };
        let mut by_node = timeline::read(client, None, is_own).await?;
        let transitions = |node: &str| {
            by_node.remove(node).into_iter().flatten().filter_map(|entry| Some(*entry.transition?)).collect()
        };
        let mut report = Self::of(proposal, transitions);
        // A status that release 0.1.0 has written has neither the time nor the reason of an approval.
        for approval in report.approvals.iter_mut().filter(|approval| approval.time.is_none()) {
            if let Some(object) =
                within(TIMEOUT, Api::<TransitionApproval>::all(client.clone()).get_opt(&approval.name)).await?
            {
                approval.time = object.creation_timestamp();
                approval.reason = object.spec.reason.as_deref().map(Into::into);
            }
        }
        Ok(report)
    }

    /// `transitions` gives what a node has on record of the proposal.
    pub(super) fn of(proposal: TransitionProposal, mut transitions: impl FnMut(&str) -> Vec<TransitionEntry>) -> Self {
        let TransitionProposal { metadata, mut spec, status } = proposal;
        let ProposalStatus {
            phase,
            message,
            digest,
            started_at,
            finished_at,
            facts,
            decision,
            loads,
            approvals,
            nodes,
            ..
        } = status.unwrap_or_default();
        let mut record =
            |name: String, result, failure| NodeRecord { transitions: transitions(&name), name, result, failure };
        let mut records: Vec<_> = nodes
            .failed
            .into_iter()
            .map(|failure| record(failure.node, NodeResult::Failed, Some(failure.cause)))
            .collect();
        let running = nodes.running.into_iter().map(|scheduled| scheduled.node).collect();
        for (result, names) in [
            (NodeResult::Running, running),
            (NodeResult::Succeeded, nodes.succeeded),
            (NodeResult::Skipped, nodes.skipped),
            (NodeResult::Pending, nodes.pending),
        ] {
            records.extend(names.into_iter().map(|name| record(name, result, None)));
        }
        Self {
            name: metadata.name.unwrap_or_default(),
            uid: metadata.uid.unwrap_or_default(),
            proposer: spec.author.take().as_ref().map(Author::label).unwrap_or_default(),
            spec,
            phase,
            message,
            digest,
            created_at: metadata.creation_timestamp,
            started_at,
            finished_at,
            facts,
            decision,
            loads,
            approvals,
            nodes: records,
            not_proven: &NOT_PROVEN,
        }
    }
}
