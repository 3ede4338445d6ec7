//! The loosenings of the TransitionPolicy.

use nodevouch_api::TransitionPolicySpec;

use super::found::Found;

pub(super) fn compare(old: &TransitionPolicySpec, new: &TransitionPolicySpec, found: &mut Found) {
    let TransitionPolicySpec {
        service_accounts_may_approve,
        deployment_brake,
        ignore_restarts_of,
        paused,
        windows,
        // These are read through their methods.
        max_tier: _,
        approvals: _,
        approvals_for_service_accounts: _,
        approval_lifetime: _,
        max_unavailable: _,
        unattributed_stops: _,
        // This only makes proposals, which always need approval.
        reboot_when_required: _,
    } = old;
    found.raised("maxTier", old.max_tier(), new.max_tier());
    found.lowered("approvals", old.approvals(), new.approvals());
    let [was, is] = [old, new].map(TransitionPolicySpec::approvals_for_service_accounts);
    found.lowered("approvalsForServiceAccounts", was, is);
    found.turned_on("serviceAccountsMayApprove", *service_accounts_may_approve, new.service_accounts_may_approve);
    found.raised("approvalLifetime", old.approval_lifetime(), new.approval_lifetime());
    found.raised_limit("maxUnavailable", old.max_unavailable(), new.max_unavailable());
    if new.accepts_stops() && !old.accepts_stops() {
        found.add("unattributedStops", "goes from Restore to Accept");
    }
    found.turned_off("deploymentBrake", *deployment_brake, new.deployment_brake);
    found.turned_off("paused", *paused, new.paused);
    found.gained("ignoreRestartsOf", ignore_restarts_of, &new.ignore_restarts_of);
    found.removed("windows", &windows.first(), &new.windows.first());
    if !windows.is_empty() && new.windows.iter().any(|window| !windows.contains(window)) {
        found.add("windows", "has a new or changed window");
    }
}
