//! A proposal's audit lines: one for each decision, approval and outcome.
//!
//! A write of the status also stores what it changes, in `lastChange`. The lines are printed once the watch shows that,
//! so there is none for a write that has failed, and the next leader can print those that this one did not.

use jiff::Timestamp;
use nodevouch_api::{
    ApprovalDecision, AuditEvent, DecisionOutcome, ObservedApproval, Phase, ProposalStatus, StatusChange, StatusEvent,
};
use nodevouch_model::whole_seconds;

use super::{Proposal, Rollouts};
use crate::audit_line::AuditLine;

/// Returns what has happened between a proposal's stored status and `new`. `None` if that is worth no line.
pub(super) fn status_change(proposal: &Proposal, new: &ProposalStatus, now: Timestamp) -> Option<StatusChange> {
    let old = &proposal.status;
    let mut events = Vec::new();
    let mut add = |event, name: &str| events.push(StatusEvent { event, name: name.into() });
    if new.decision.is_some() && (new.decision != old.decision || new.digest != old.digest) {
        add(AuditEvent::Decided, "");
    }
    for approval in &new.approvals {
        let is_same = |known: &ObservedApproval| {
            (&known.name, &known.author, known.decision, &known.ignored)
                == (&approval.name, &approval.author, approval.decision, &approval.ignored)
        };
        let event = match (&approval.ignored, approval.decision) {
            _ if old.approvals.iter().any(is_same) => continue,
            (Some(_), _) => AuditEvent::ApprovalIgnored,
            (None, ApprovalDecision::Approve) => AuditEvent::Approved,
            (None, ApprovalDecision::Deny) => AuditEvent::Denied,
        };
        add(event, &approval.name);
    }
    for node in new.nodes.succeeded.difference(&old.nodes.succeeded) {
        add(AuditEvent::NodeSucceeded, node);
    }
    for node in new.nodes.skipped.difference(&old.nodes.skipped) {
        add(AuditEvent::NodeSkipped, node);
    }
    for failure in new.nodes.failed.iter().skip(old.nodes.failed.len()) {
        add(AuditEvent::NodeFailed, &failure.node);
    }
    for scheduled in new.nodes.running.iter().filter(|scheduled| !old.nodes.running.contains(scheduled)) {
        add(AuditEvent::NodeStarted, &scheduled.node);
    }
    if new.phase.is_final() {
        add(AuditEvent::Finished, "");
    }
    (!events.is_empty()).then(|| StatusChange {
        previous_version: proposal.version.clone(),
        time: whole_seconds(now),
        events,
    })
}

impl Rollouts {
    /// Returns the lines for the last change of a proposal's stored status.
    pub(crate) fn audit_lines(&self, proposal: &Proposal) -> Vec<AuditLine> {
        let Some(StatusChange { previous_version, time, events }) = &proposal.status.last_change else {
            return Vec::new();
        };
        let line = |event: &StatusEvent| {
            let line = self.audit_line(proposal, event, time.0)?;
            Some(line.on_occasion((&proposal.uid, previous_version, &event.name)))
        };
        events.iter().filter_map(line).collect()
    }

    fn audit_line(&self, proposal: &Proposal, stored: &StatusEvent, time: Timestamp) -> Option<AuditLine> {
        use AuditEvent::*;
        let StatusEvent { event, name } = stored;
        let status = &proposal.status;
        let spec = proposal.spec.as_ref().ok();
        let line = |warns, message: String| AuditLine {
            proposal: Some(proposal.name.clone()),
            proposal_uid: Some(proposal.uid.clone()),
            proposal_reason: spec.and_then(|spec| spec.reason.as_deref()).map(Into::into),
            digest: status.digest.clone(),
            action: spec.map(|spec| spec.action),
            daemon: spec.map(|spec| spec.subject_names()).filter(|names| !names.is_empty()),
            proposer: spec.and_then(|spec| spec.author.as_ref()).map(|author| author.label()).unwrap_or_default(),
            approvers: status.approvers(),
            phase: Some(status.phase),
            warns,
            ..AuditLine::new(*event, format!("TransitionProposal/{}", proposal.name), message, time)
        };
        let node_line = |message: &str| AuditLine {
            node: Some(name.clone()),
            ..line(*event == NodeFailed, format!("on {name}: {message}"))
        };
        // An outcome names the run that resulted, and the approvers that the node's intent had.
        let outcome_line = |message: &str| {
            let mut line = node_line(message);
            if let Some(own) = self.transitions.get(name).filter(|stored| stored.spec.id.starts_with(&proposal.uid)) {
                line.invocation_id = own.record().and_then(|record| record.run.as_ref()?.invocation_id.clone());
                if let Some(intent) = &own.spec.intent {
                    line.approvers = intent.approvers.clone();
                }
            }
            line
        };
        Some(match event {
            Decided => {
                let decision = status.decision.as_ref()?;
                let rules: Vec<_> = decision.rules.iter().map(|fired| fired.rule.to_string()).collect();
                let message =
                    format!("{} on {} nodes; rules: [{}]", decision.outcome, status.nodes.len(), rules.join(", "));
                line(decision.outcome == DecisionOutcome::Reject, message)
            }
            Approved | Denied | ApprovalIgnored => {
                let approval = status.approvals.iter().find(|approval| approval.name == *name)?;
                let reason = approval.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
                let ignored =
                    approval.ignored.as_ref().map(|why| format!(" does not count: {why}")).unwrap_or_default();
                line(*event != Approved, format!("TransitionApproval {name} by {}{reason}{ignored}", approval.author))
            }
            NodeStarted => node_line("its transition has begun"),
            NodeSkipped => node_line("there is nothing to do"),
            NodeSucceeded => {
                let note = status.nodes.notes.iter().find(|note| note.node == *name);
                outcome_line(note.map_or("it is proven", |note| &note.cause.message))
            }
            NodeFailed => {
                let cause = &status.nodes.failed.iter().find(|failure| failure.node == *name)?.cause;
                AuditLine { reason: Some(cause.reason), ..outcome_line(&cause.message) }
            }
            Finished => {
                let line = line(is_bad_end(status.phase), format!("{}: {}", status.phase, status.message));
                AuditLine { reason: status.reason, ..line }
            }
            ProcessChanged | OverrideInferred | Fault | RepairSuspended | RepairAbandoned | UnattributedRestarts
            | GateCapped | GateLifted | Loosened | LogsRead => return None,
        })
    }
}

fn is_bad_end(phase: Phase) -> bool {
    use Phase::*;
    match phase {
        Failed | Rejected | Expired => true,
        Pending | AwaitingApproval | Running | Succeeded | Cancelled | DryRun => false,
    }
}
