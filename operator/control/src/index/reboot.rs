//! Works out from a node's report whether it requires a reboot.

use nodevouch_api::{CheckResult, DeclarationKey, Kind, NodeReportStatus, RebootFinding, RebootReason, Sensitivity};
use nodevouch_model::known_units;

use super::store::Index;

/// Returns whether a node with this fresh report requires a reboot. Besides the reporter's own findings, that is so if
/// a declared Core daemon is stale, because no proposal may restart one.
pub(crate) fn reboot_finding(status: &NodeReportStatus, index: &Index) -> RebootFinding {
    let Some(evidence) = &status.reboot else {
        return RebootReason::NoEvidence
            .because("the reporter has not checked for that yet; if this lasts, upgrade the reporter");
    };
    let stale = status.checks.iter().filter(|check| check.reasons().any(|reason| reason.is_stale()));
    let core = stale.filter_map(|check| core_daemon(check, status, index));
    let mut findings = evidence.findings.clone();
    findings
        .extend(core.map(|daemon| RebootReason::StaleCoreUnit.because(format!("the Core daemon {daemon} is stale"))));
    RebootFinding::combine(findings)
}

/// Returns the name of the daemon that a check is about, if that is a Core daemon.
fn core_daemon<'a>(check: &CheckResult, status: &NodeReportStatus, index: &'a Index) -> Option<&'a str> {
    let daemon = index.plan()?.target_of(&check.key())?.daemon()?;
    let identity = index.identity_spec(&DeclarationKey::new(Kind::DaemonIdentity, daemon));
    let is_declared_core = identity.is_some_and(|spec| spec.sensitivity.contains(&Sensitivity::Core));
    let own = status.checks.iter().find(|check| check.kind == Kind::DaemonIdentity && *check.name == *daemon)?;
    let mut names = own.unit.iter().flat_map(|unit| unit.names());
    (is_declared_core || names.any(|name| known_units::has_sensitivity(name, Sensitivity::Core))).then_some(daemon)
}
