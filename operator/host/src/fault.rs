//! Turns an I/O error of the reporter into the outcome to report.

use std::io;

use nodevouch_api::{Outcome, Reason};

/// Returns the outcome for a failed read of `what`. Such a failure says nothing about the daemon.
pub(crate) fn fault(what: impl std::fmt::Display, error: impl Into<io::Error>) -> Outcome {
    let error = error.into();
    let (reason, advice) = match error.kind() {
        io::ErrorKind::PermissionDenied => (
            Reason::AccessDenied,
            "run as root, or in a pod with SYS_PTRACE and DAC_READ_SEARCH that AppArmor and SELinux leave unconfined",
        ),
        io::ErrorKind::Unsupported => (Reason::HostUnreadable, "Linux 5.3 or later is needed"),
        _ => (Reason::HostUnreadable, "check the node's kernel log and file systems"),
    };
    Outcome::new(reason, format!("cannot read {what}: {error}; {advice}"))
}
