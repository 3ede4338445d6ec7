//! Moves one transition along until its executor acts: drains the node, notes its pods, and writes the intent.

use std::time::Duration;

use nodevouch_api::{
    Circumstance, Intent, NodeChecks, Reason, ScheduledTransition, Stage, Step, TransitionProposalSpec as Spec,
    TransitionReason::*,
};
use nodevouch_model::{
    Moment,
    action::{Capability, HostOp},
    whole_seconds,
};
use strum::VariantArray;

use super::ProposalReconciler;
use crate::{
    decision::manifest_digest,
    rollout::{
        Effect, Nodes, PodFacts, Transition, drain, proof,
        review::NodeReadiness,
        running::{Progress, RunningTransition},
        transition::{self, CurrentTransition},
        work::Work,
    },
};

/// With several daemons, each soaks for at most this long by itself, before the next is acted on.
const SOAK_BEFORE_NEXT_DAEMON: Duration = Duration::from_secs(5);

impl<N: Nodes> ProposalReconciler<'_, N> {
    /// Returns the next write to the NodeTransition of a transition on which the executor has not begun to act. Adds
    /// any other calls to `effects`.
    ///
    /// Without a cordon, the intent is written with the stage `Act`. With one it is written with `Prepare`, and moves
    /// to `Act` once the executor has answered `Prepared` and the node is drained.
    pub(super) fn advance_node(
        &mut self,
        spec: &Spec,
        scheduled: &ScheduledTransition,
        effects: &mut Vec<Effect>,
    ) -> Option<Effect> {
        let running = self.running(scheduled)?;
        let stored = self.stored_transition(&scheduled.node);
        let current = CurrentTransition::of(self.proposal, scheduled);
        let pending_joint_checks = current.pending_joint_checks(stored);
        let is_overdue = self.now.is_past(running.memory.began + spec.timeout());
        let work = match self.readiness(spec, &scheduled.node) {
            // An overridden daemon halts the rollout, so it waits until every other node has been done.
            NodeReadiness::Ready(work)
                if !(work.overridden
                    && pending_joint_checks.is_some()
                    && stored.is_some_and(|stored| !current.is_in(stored))) =>
            {
                work
            }
            // A restart may interrupt the evidence for a moment, and the node is not to be drained twice for that.
            NodeReadiness::NoEvidence if pending_joint_checks.is_some() && !is_overdue => return None,
            _ => return self.withdraw(scheduled, Held.because("the node is no longer as it was decided on")),
        };
        let (stage, progress) = match stored.filter(|stored| current.is_in(stored)) {
            None if spec.cordons() => (Stage::Prepare, Progress::Done(&[][..])),
            None => (Stage::Act, list_pods(&running, effects)),
            Some(own) if is_prepared(own) => (Stage::Act, drain::advance(&running, effects)),
            Some(own) if own.spec.stage == Stage::Act && spec.cordons() && running.memory.cordoned_since.is_none() => {
                return self.withdraw(scheduled, Held.because("the Node has been uncordoned since its drain"));
            }
            Some(own) => return self.withdraw_if_expired(scheduled, own),
        };
        let awaits_taint = stage == Stage::Act && self.rollouts.awaiting_taint.contains(&scheduled.node);
        let pods = match progress {
            Progress::Done(_) if awaits_taint => {
                self.obstacles.insert(scheduled.node.clone(), "waiting for the gate to taint the Node".into());
                return None;
            }
            Progress::Done(pods) => pods,
            Progress::Failed(cause) => return self.withdraw(scheduled, cause),
            Progress::Waiting(obstacle) => {
                self.note_obstacle(&scheduled.node, obstacle);
                return None;
            }
        };
        if !self.reviewer.access.require_fresh() {
            return None;
        }
        let is_checked = stage == Stage::Act && HostOp::from(spec).asks_init();
        let last_transition = stored.and_then(|stored| stored.last_acted);
        let owed = proof::owed_pods(stored, spec, &work.daemon);
        let checks = if is_checked {
            let of_pods = proof::plan(pods, owed, work.reboot.is_some(), last_transition, self.now);
            Some(NodeChecks {
                start_pod: work.start_pod,
                together: spec.has_several_daemons(),
                reboot: work.reboot.clone(),
                ..of_pods
            })
        } else if pending_joint_checks.is_some() {
            pending_joint_checks.cloned()
        } else {
            (stage == Stage::Prepare && !owed.is_empty())
                .then(|| NodeChecks { ready_pods: owed.into(), ..Default::default() })
        };
        let intent = self.intent(spec, *work)?;
        transition::write_intent(&current, stored, stage, intent, spec, checks)
    }

    /// Withdraws an intent that the executor has not taken up in time. `None` while it still may.
    fn withdraw_if_expired(&self, scheduled: &ScheduledTransition, own: &Transition) -> Option<Effect> {
        let intent = own.spec.intent.as_ref()?;
        if !self.now.is_overdue(intent.expires_at.0, Duration::ZERO) {
            return None;
        }
        let cause = match own.record() {
            Some(record) if record.step == Step::Waiting => record.cause.clone(),
            _ => ExecutorSilent.because("no executor took it up; see its pod"),
        };
        self.withdraw(scheduled, cause)
    }

    /// Returns the intent for one node. `None` if it is not known yet whether the proposer is an administrator.
    fn intent(&mut self, spec: &Spec, work: Work) -> Option<Intent> {
        let author = spec.author.as_ref()?;
        // A node carries a manifest out only once, so each of several units has one of its own.
        let unit =
            if work.is_instance || spec.has_several_daemons() { format!("/{}", work.unit) } else { String::new() };
        let stale_reasons = Reason::VARIANTS.iter().copied().filter(|reason| spec.only_if_stale && reason.is_stale());
        let soak = executor_soak(spec, &work);
        Some(Intent {
            proposal: self.proposal.name.clone(),
            manifest: manifest_digest(&format!("{}{unit}", self.proposal.name), spec),
            daemon: work.daemon,
            action: spec.action,
            unit: work.unit,
            affected: work.affected,
            assumes: work.assumes,
            override_: spec.requested_override(),
            change: work.change,
            provisioning: work.provisioning,
            loads: work.loads,
            only_if_reason: spec.only_if_reason.iter().copied().chain(stale_reasons).collect(),
            approved_with: work
                .approved_with
                .filter(|_| self.status.circumstances.contains(&Circumstance::ApprovedWithStop)),
            timeout_millis: spec.timeout().as_millis() as u64,
            soak_millis: soak.as_millis() as u64,
            // The extra second makes up for the rounding.
            expires_at: whole_seconds(self.now.wall + transition::time_to_accept(spec) + Duration::from_secs(1)),
            proposer: author.label(),
            approvers: self.status.approvers(),
            user: author.name.clone(),
            administrator: self.reviewer.proposer_may(spec, author, Capability::Administer)?,
        })
    }
}

/// How long the executor is to soak the unit. The operator times the soak of several daemons and of a reboot itself. An
/// instance of a template always gets a whole one, because the next instance may be all that stands in for it.
fn executor_soak(spec: &Spec, work: &Work) -> Duration {
    if work.reboot.is_some() {
        Duration::ZERO
    } else if spec.has_several_daemons() && !work.is_instance {
        spec.rollout.soak().min(SOAK_BEFORE_NEXT_DAEMON)
    } else {
        spec.rollout.soak()
    }
}

/// Returns the pods of a node that is not cordoned. An action that needs no init system cannot affect them.
fn list_pods<'a>(running: &RunningTransition<'a>, effects: &mut Vec<Effect>) -> Progress<&'a [PodFacts]> {
    if !HostOp::from(running.spec).asks_init() {
        return Progress::Done(&[]);
    }
    let is_overdue = running.now.is_past(running.memory.drain_began + running.spec.timeout());
    match (running.pods(Moment::default(), effects), running.memory.list_error()) {
        (Some(pods), _) => Progress::Done(pods),
        (None, Some(error)) if is_overdue => Progress::Failed(Unsupported.because(error)),
        (None, error) => Progress::Waiting(error),
    }
}

/// Whether the executor has accepted an intent at the stage `Prepare`, and waits for the drain.
fn is_prepared(transition: &Transition) -> bool {
    transition.spec.stage == Stage::Prepare && transition.record().is_some_and(|record| record.step == Step::Prepared)
}
