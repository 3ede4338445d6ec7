//! How long the reporter waits, and how often it looks.

use std::time::Duration;

/// A younger process proves nothing either way. Init announces it before it has dropped root or executed the daemon.
pub const SETTLE: Duration = Duration::from_secs(1);

/// The slow re-check, for the changes that raise no event: a process that changes its own account or program.
pub const RECHECK: Duration = Duration::from_secs(10);

/// A longer gap between two looks means that the reporter was frozen, or the host suspended. Events from that time may
/// still be on their way, so nothing is vouched for until it has been looked at again.
pub const STALL: Duration = Duration::from_millis(2500);
