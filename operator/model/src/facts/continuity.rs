//! What the reporter watches to tell whether earlier evidence still describes the host.

use std::time::Duration;

use crate::Clocks;

/// The values that show whether a host has been suspended, had its clock stepped, re-executed its init or changed its
/// network path. A reboot needs no value here, because it ends the observer session.
#[derive(Clone, Debug)]
pub struct Continuity {
    pub clocks: Clocks,
    pub suspended: Duration,
    /// The addresses of process 1's code, stack and heap. An exec changes them.
    pub init: [u64; 3],
    /// The interface, source address and gateway of the default routes.
    pub path: String,
}
