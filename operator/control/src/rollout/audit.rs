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

/// What an audit line is about. The name is also the reason of the line's Event.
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
    /// A daemon that asks for repair is down, in a way that no one can have meant.
    Fault,
    RepairSuspended,
    RepairAbandoned,
    /// One daemon has been restarted on many nodes within minutes, and no transition explains that.
    UnattributedRestarts,
    GateCapped,
    /// An edit has taken a daemon's gate off Nodes on which the daemon was failing.
    GateLifted,
}

/// One line of the audit trail. Every line has every field, in this order. A field that does not apply is null.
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
    /// The line's Event has the type Warning.
    #[serde(skip)]
    pub warns: bool,
}

/// Returns the line for a process change that no transition explains.
pub fn unattributed(change: &ProcessChange, nodes: &impl Nodes, now: Timestamp) -> AuditLine {
    let ProcessChange { daemon, node, unit, run, override_inferred, .. } = change;
    let what = run.process_id.map_or_else(|| "has stopped".into(), |pid| format!("has the new process {pid}"));
    let mut message = format!("{unit} {what}, and no transition explains it");
    let event = if *override_inferred {
        message.push_str("; the policy accepts that as an override, so confirm or lift it");
        AuditEvent::OverrideInferred
    } else {
        AuditEvent::ProcessChanged
    };
    AuditLine { invocation_id: run.invocation_id.clone(), ..of_daemon(event, daemon, Some(node), &message, nodes, now) }
}

/// Returns the line for an edit that has taken a daemon's gate off the Nodes in `failing`.
pub fn gate_lifted(daemon: &str, failing: &[String], nodes: &impl Nodes, now: Timestamp) -> AuditLine {
    const NAMED: usize = 5;
    let named = failing[..failing.len().min(NAMED)].join(", ");
    let more = if failing.len() > NAMED { format!(" and {} more", failing.len() - NAMED) } else { String::new() };
    let message = format!(
        "its gate no longer applies to {named}{more}, where it was failing; check its gate, its selector and the Nodes' labels"
    );
    of_daemon(AuditEvent::GateLifted, daemon, None, &message, nodes, now)
}

/// Returns a line about a daemon that belongs to no proposal.
pub fn of_daemon(
    event: AuditEvent,
    daemon: &str,
    node: Option<&str>,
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

/// Returns the lines for what has happened between a proposal's stored status and `new`.
pub(super) fn of_status_change(
    proposal: &Proposal,
    new: &ProposalStatus,
    rollouts: &Rollouts,
    nodes: &impl Nodes,
    now: Timestamp,
) -> Vec<AuditLine> {
    let old = &proposal.status;
    let spec = proposal.spec.as_ref().ok();
    let line = |event, warns, message: String| AuditLine {
        schema: SCHEMA,
        time: whole_seconds(now),
        event,
        proposal: Some(proposal.name.clone()),
        proposal_uid: Some(proposal.uid.clone()),
        digest: new.digest.clone(),
        action: spec.map(|spec| spec.action),
        daemon: spec.map(|spec| spec.subject_names()).filter(|names| !names.is_empty()),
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
    let node_line = |node: &String, event, message: &str| AuditLine {
        node: Some(node.clone()),
        provider_id: nodes.node(node).and_then(|facts| facts.provider_id.clone()),
        ..line(event, event == AuditEvent::NodeFailed, format!("on {node}: {message}"))
    };
    // An outcome names the run that resulted, and the approvers that the node's intent had.
    let outcome_line = |node: &String, event, message: &str| {
        let mut line = node_line(node, event, message);
        if let Some(own) = rollouts.transitions.get(node).filter(|stored| stored.spec.id.starts_with(&proposal.uid)) {
            line.invocation_id = own.record().and_then(|record| record.run.as_ref()?.invocation_id.clone());
            if let Some(intent) = &own.spec.intent {
                line.approvers = intent.approvers.clone();
            }
        }
        line
    };

    let mut lines = Vec::new();
    if let Some(decision) = &new.decision
        && (new.decision != old.decision || new.digest != old.digest)
    {
        let rules: Vec<_> = decision.rules.iter().map(|fired| fired.rule.to_string()).collect();
        let message = format!("{} on {} nodes; rules: [{}]", decision.outcome, new.nodes.len(), rules.join(", "));
        lines.push(line(AuditEvent::Decided, decision.outcome == DecisionOutcome::Reject, message));
    }
    for approval in new.approvals.iter().filter(|approval| !old.approvals.contains(approval)) {
        let whose = format!("TransitionApproval {} by {}", approval.name, approval.author);
        lines.push(match (&approval.ignored, approval.decision) {
            (Some(why), _) => line(AuditEvent::ApprovalIgnored, true, format!("{whose} does not count: {why}")),
            (None, ApprovalDecision::Approve) => line(AuditEvent::Approved, false, whose),
            (None, ApprovalDecision::Deny) => line(AuditEvent::Denied, true, whose),
        });
    }
    for node in new.nodes.succeeded.difference(&old.nodes.succeeded) {
        let note = new.nodes.notes.iter().find(|note| note.node == *node);
        lines.push(outcome_line(
            node,
            AuditEvent::NodeSucceeded,
            note.map_or("it is proven", |note| &note.cause.message),
        ));
    }
    for node in new.nodes.skipped.difference(&old.nodes.skipped) {
        lines.push(node_line(node, AuditEvent::NodeSkipped, "there is nothing to do"));
    }
    for failure in new.nodes.failed.iter().skip(old.nodes.failed.len()) {
        let line = outcome_line(&failure.node, AuditEvent::NodeFailed, &failure.cause.message);
        lines.push(AuditLine { reason: Some(failure.cause.reason), ..line });
    }
    for scheduled in new.nodes.running.iter().filter(|scheduled| !old.nodes.running.contains(scheduled)) {
        lines.push(node_line(&scheduled.node, AuditEvent::NodeStarted, "its transition has begun"));
    }
    if new.phase.is_final() {
        let line = line(AuditEvent::Finished, is_bad_end(new.phase), format!("{}: {}", new.phase, new.message));
        lines.push(AuditLine { reason: new.reason, ..line });
    }
    lines
}

fn is_bad_end(phase: Phase) -> bool {
    match phase {
        Phase::Failed | Phase::Rejected | Phase::Expired => true,
        Phase::Pending | Phase::AwaitingApproval | Phase::Running | Phase::Succeeded | Phase::Cancelled => false,
    }
}
