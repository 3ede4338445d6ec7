//! The audit trail: one line for each decision, approval and outcome, and for each process change that none explains.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use nodevouch_api::{Action, ApprovalDecision, DecisionOutcome, Phase, ProposalStatus, TransitionReason};
use nodevouch_model::whole_seconds;
use serde::Serialize;
use strum::Display;

use super::{Nodes, Proposal, Rollouts};
use crate::index::ProcessChange;

const SCHEMA: &str = "nodevouch.audit.v1";

#[derive(Clone, Copy, Debug, Display, PartialEq, Serialize)]
pub enum AuditEvent {
    Decided,
    Approved,
    Denied,
    ApprovalIgnored,
    NodeStarted,
    NodeSucceeded,
    NodeSkipped,
    NodeFailed,
    Finished,
    ProcessChanged,
    OverrideInferred,
    // Of repair.
    Fault,
    RepairSuspended,
    RepairAbandoned,
    GateCapped,
}

/// Every line has every field, in this order. One that does not apply is null.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AuditLine {
    pub schema: &'static str,
    pub time: Time,
    pub event: AuditEvent,
    pub proposal: Option<String>,
    pub proposal_uid: Option<String>,
    pub digest: Option<String>,
    pub action: Option<Action>,
    pub daemon: Option<String>,
    pub node: Option<String>,
    pub provider_id: Option<String>,
    pub invocation_id: Option<String>,
    pub proposer: String,
    pub approvers: Vec<String>,
    pub phase: Option<Phase>,
    pub reason: Option<TransitionReason>,
    pub message: String,
    #[serde(skip)]
    pub warns: bool,
}

pub fn unattributed(change: &ProcessChange, nodes: &impl Nodes, now: Timestamp) -> AuditLine {
    let ProcessChange { daemon, node, unit, run, inferred } = change;
    let what = run.process_id.map_or_else(|| "has stopped".into(), |pid| format!("has the new process {pid}"));
    let (event, more) = match inferred {
        true => (AuditEvent::OverrideInferred, "; the policy accepts that as an override, so confirm or lift it"),
        false => (AuditEvent::ProcessChanged, ""),
    };
    let message = format!("{unit} {what}, and no transition explains it{more}");
    AuditLine {
        invocation_id: run.invocation_id.clone(),
        ..of_daemon(event, (daemon, Some(node)), &message, nodes, now)
    }
}

/// One that belongs to no proposal.
pub fn of_daemon(
    event: AuditEvent,
    (daemon, node): (&str, Option<&str>),
    message: &str,
    nodes: &impl Nodes,
    now: Timestamp,
) -> AuditLine {
    AuditLine {
        schema: SCHEMA,
        time: whole_seconds(now),
        event,
        proposal: None,
        proposal_uid: None,
        digest: None,
        action: None,
        daemon: Some(daemon.into()),
        node: node.map(Into::into),
        provider_id: node.and_then(|node| nodes.node(node)?.provider_id.clone()),
        invocation_id: None,
        proposer: "unattributed".into(),
        approvers: Vec::new(),
        phase: None,
        reason: None,
        message: node.map_or_else(|| message.into(), |node| format!("on {node}, {message}")),
        warns: true,
    }
}

/// What has happened between a proposal's stored status and the next.
pub(super) fn between(
    proposal: &Proposal,
    new: &ProposalStatus,
    world: &Rollouts,
    nodes: &impl Nodes,
    now: Timestamp,
) -> Vec<AuditLine> {
    let (old, spec, mut lines) = (&proposal.status, proposal.spec.as_ref().ok(), Vec::new());
    let line = |event, warns, message: String| AuditLine {
        schema: SCHEMA,
        time: whole_seconds(now),
        event,
        proposal: Some(proposal.name.clone()),
        proposal_uid: Some(proposal.uid.clone()),
        digest: new.digest.clone(),
        action: spec.map(|spec| spec.action),
        daemon: spec.map(|spec| spec.subject().name),
        node: None,
        provider_id: None,
        invocation_id: None,
        proposer: spec.and_then(|spec| spec.author.as_ref()).map(|author| author.label()).unwrap_or_default(),
        approvers: new.approvers(),
        phase: Some(new.phase),
        reason: None,
        message,
        warns,
    };
    if let Some(decision) =
        new.decision.as_ref().filter(|_| (&new.decision, &new.digest) != (&old.decision, &old.digest))
    {
        let rules: Vec<_> = decision.rules.iter().map(|fired| fired.rule.to_string()).collect();
        let message = format!("{} on {} nodes; rules: [{}]", decision.outcome, new.nodes.len(), rules.join(", "));
        lines.push(line(AuditEvent::Decided, decision.outcome == DecisionOutcome::Reject, message));
    }
    for seen in new.approvals.iter().filter(|seen| !old.approvals.contains(seen)) {
        let whose = format!("TransitionApproval {} by {}", seen.name, seen.author);
        lines.push(match (&seen.ignored, seen.decision) {
            (Some(why), _) => line(AuditEvent::ApprovalIgnored, true, format!("{whose} does not count: {why}")),
            (None, ApprovalDecision::Approve) => line(AuditEvent::Approved, false, whose),
            (None, ApprovalDecision::Deny) => line(AuditEvent::Denied, true, whose),
        });
    }
    let on = |node: &String, event, message: &str| {
        let own = world.transitions.get(node).filter(|transition| transition.spec.id.starts_with(&proposal.uid));
        let own = own.filter(|_| matches!(event, AuditEvent::NodeSucceeded | AuditEvent::NodeFailed));
        let line = line(event, event == AuditEvent::NodeFailed, format!("on {node}: {message}"));
        AuditLine {
            node: Some(node.clone()),
            provider_id: nodes.node(node).and_then(|facts| facts.provider_id.clone()),
            invocation_id: own.and_then(|own| own.record()?.run.as_ref()?.invocation_id.clone()),
            approvers: own
                .and_then(|own| own.spec.intent.as_ref())
                .map_or(line.approvers.clone(), |it| it.approvers.clone()),
            ..line
        }
    };
    let (was, is) = (&old.nodes, &new.nodes);
    lines.extend(
        is.succeeded.difference(&was.succeeded).map(|node| on(node, AuditEvent::NodeSucceeded, "it is proven")),
    );
    lines.extend(
        is.skipped.difference(&was.skipped).map(|node| on(node, AuditEvent::NodeSkipped, "there is nothing to do")),
    );
    lines.extend(is.failed.iter().skip(was.failed.len()).map(|failure| AuditLine {
        reason: Some(failure.cause.reason),
        ..on(&failure.node, AuditEvent::NodeFailed, &failure.cause.message)
    }));
    let started = is.running.iter().filter(|turn| !was.running.contains(turn));
    lines.extend(started.map(|turn| on(&turn.node, AuditEvent::NodeStarted, "its turn has begun")));
    if new.phase.is_final() {
        let warns = matches!(new.phase, Phase::Failed | Phase::Rejected | Phase::Expired);
        lines.push(AuditLine {
            reason: new.reason,
            ..line(AuditEvent::Finished, warns, format!("{}: {}", new.phase, new.message))
        });
    }
    lines
}
