//! How long the reporter waits for a daemon, and how often it checks one.

use std::time::Duration;

/// The age at which a process has settled. A younger one proves nothing either way, because the init system announces a
/// process before that has dropped root or executed the daemon.
pub const SETTLE: Duration = Duration::from_secs(1);

/// How long a new process may take to start its children, and to open the socket of a default probe.
pub(super) const STARTUP: Duration = Duration::from_secs(15);

/// The interval of the periodic check, for changes that raise no event, such as a process changing its own account or
/// program.
pub const RECHECK: Duration = Duration::from_secs(10);

/// A longer gap in the reporter's loop means that the reporter was frozen, or the host suspended. Events from that time
/// may still be on their way, so nothing is vouched for until it has been checked again.
pub const STALL: Duration = Duration::from_millis(2500);
