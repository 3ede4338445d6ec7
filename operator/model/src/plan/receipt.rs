//! Builds the check spec of a StartupReceipt.

use nodevouch_api::{IdentityCheckSpec, Outcome, Reason, ReceiptCheckSpec, StartupReceiptSpec};

/// Returns what a node must check for a receipt. `identity` is the check spec of the receipt's daemon.
pub(super) fn receipt_check_spec(
    name: &str,
    object_uid: &str,
    spec: StartupReceiptSpec,
    identity: &IdentityCheckSpec,
) -> Result<ReceiptCheckSpec, Outcome> {
    if identity.registration.as_ref().is_some_and(|registration| registration.session) {
        let message = "spec.daemon: is a session row, which has no one process to prove";
        return Err(Outcome::new(Reason::InvalidSpec, message));
    }
    if identity.instance_prefix().is_some() && spec.path.is_some() {
        let message = "spec.path: the instances of a template cannot share one receipt file; leave it out";
        return Err(Outcome::new(Reason::InvalidSpec, message));
    }
    Ok(ReceiptCheckSpec {
        name: name.into(),
        object_uid: object_uid.into(),
        daemon: spec.daemon,
        executable: spec.executable,
        path: spec.path,
        daemon_id: spec.daemon_id,
        argv: spec.argv,
        files: spec.files,
        version: spec.version,
        unit_sha256: spec.unit_sha256,
        require_enabled: spec.require_enabled == Some(true),
        budget: spec.budget,
    })
}
