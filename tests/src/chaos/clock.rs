//! The clock by which the lab, the nodes' units and the oracle compare times.

use std::time::SystemTime;

/// Unix time, in seconds.
pub(super) fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}
