//! What the operator asks of a node before and after its reboot.

use nodevouch_api::{
    ConditionStatus, Kind, Reason, RebootChecks, TransitionProposalSpec as Spec, TransitionReason::*, Verdict,
};
use nodevouch_model::{allowlist::Allowlist, plan};

use super::{
    DeclarationView, Nodes,
    soak::Sample,
    work::{Need, Work},
};
use crate::decision::{facts, refusal::Refusal};

/// Returns what a Reboot has to do on `node`. `allowlist` is that of the node's executor, if it has one.
pub(super) fn need(spec: &Spec, nodes: &impl Nodes, node: &str, allowlist: Option<&Allowlist>) -> Need {
    if nodes.node(node).is_none_or(|facts| facts.terminating || !plan::can_run_reporter(&facts.labels)) {
        return Need::NotSelected;
    }
    let Some(view) = nodes.view_node(node) else { return Need::NoEvidence };
    match view.reboot.reason.status() {
        ConditionStatus::False if spec.only_if_required => return Need::Nothing,
        ConditionStatus::Unknown if spec.only_if_required => return Need::NoEvidence,
        ConditionStatus::True | ConditionStatus::False | ConditionStatus::Unknown => {}
    }
    let units = view.declared.iter().filter_map(|identity| identity.evidence);
    if units.clone().any(|unit| unit.half_changed || unit.files_changing) {
        return Need::NoEvidence;
    }
    let refusal = allowlist.and_then(|allowlist| Refusal::of_reboot(units, allowlist));
    let mut facts = facts::of_reboot(spec, &view.declared);
    facts.facts.hazards.extend(refusal.as_ref().map(|refusal| refusal.hazard));
    let (expected, others): (Vec<_>, Vec<_>) =
        view.declarations.iter().partition(|found| must_be_verified_after(found.reason));
    let working = others.into_iter().filter(|found| found.key.kind == Kind::DaemonIdentity && is_working(found));
    Need::Work(Box::new(Work {
        deploys: view.reboot.reason.status() != ConditionStatus::False || !facts.facts.loads.is_empty(),
        facts,
        refusal,
        start_pod: true,
        reboot: Some(RebootChecks {
            boot_id: view.boot_id.into(),
            declarations: expected.iter().map(|found| found.key.to_string()).collect(),
            working: working.map(|found| found.key.to_string()).collect(),
        }),
        ..Default::default()
    }))
}

/// Whether a declaration that has this reason before a reboot must be verified after it. One that is only stale must,
/// and so must one that is just being checked, or a reboot at an unlucky moment would prove less.
fn must_be_verified_after(reason: Reason) -> bool {
    reason != Reason::NotApplicable
        && (reason.verdict() == Verdict::Verified || reason.is_stale() || reason.is_in_progress())
}

/// Whether an identity's daemon has a process that is not known to be unhealthy, however it differs from its
/// declaration.
fn is_working(identity: &DeclarationView) -> bool {
    identity.run.process().is_some() && !identity.reason.is_down_or_unhealthy()
}

/// Says whether the node shows all that proves its reboot, apart from its pods.
pub(super) fn sample(before: &RebootChecks, nodes: &impl Nodes, node: &str) -> Sample {
    let Some(view) = nodes.view_node(node).filter(|view| view.boot_id != before.boot_id) else {
        return Sample::NotYet(
            Unconfirmed.because("the node has no fresh report from a new boot; see its reporter's pod"),
        );
    };
    let expected = || view.declarations.iter().filter(|found| before.declarations.contains(&found.key.to_string()));
    let describe = |DeclarationView { key, reason, message, .. }: &DeclarationView| {
        Sample::NotYet(NotProven.because(format!("after the reboot, {key} is {reason}: {message}")))
    };
    // A daemon that has not started explains more than a Node that is not Ready for want of it.
    let gravest = expected().min_by_key(|found| found.reason.gravity());
    if let Some(failing) = gravest.filter(|found| found.reason.verdict() != Verdict::Verified) {
        return describe(failing);
    }
    let were_working = || view.declarations.iter().filter(|found| before.working.contains(&found.key.to_string()));
    if let Some(broken) = were_working().find(|found| !found.is_verified && !is_working(found)) {
        return describe(broken);
    }
    if nodes.node(node).is_none_or(|facts| facts.unready) {
        return Sample::NotYet(
            NodeNotReady.because("after the reboot, the Node is not Ready; see kubectl describe node"),
        );
    }
    match expected().find(|found| !found.is_verified) {
        Some(gone) if gone.reason == Reason::NotApplicable => return describe(gone),
        Some(_) => {
            return Sample::NotYet(Unconfirmed.because(
                "the node's report passes, but the operator does not yet count it as verified; see nodevouch why",
            ));
        }
        None => {}
    }
    let message = &view.reboot.message;
    match view.reboot.reason.status() {
        ConditionStatus::True => Sample::NotYet(
            RebootStillRequired.because(format!("the node has rebooted, and still requires a reboot: {message}")),
        ),
        ConditionStatus::Unknown => Sample::NotYet(
            Unconfirmed.because(format!("it is not known whether the node still requires a reboot: {message}")),
        ),
        ConditionStatus::False => Sample::Verified(
            expected()
                .chain(were_working())
                .filter_map(|found| Some((found.key.to_string(), found.run.process()?)))
                .collect(),
        ),
    }
}
