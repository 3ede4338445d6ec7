//! What the history is made from.

use nodevouch_api::{CheckResult, TransitionRecord};
use nodevouch_model::{Moment, journal::InFlight};

/// What the reporter knows of its node at one moment.
pub struct Observation<'a> {
    /// An id that differs after any reboot, a soft one included.
    pub boot_id: &'a str,
    pub checks: &'a [CheckResult],
    /// `checks` may lag behind the host, because the report delays some findings. This is when it will have caught up.
    pub checks_current_at: Option<Moment>,
    /// The transition that the executor has begun and not ended.
    pub in_flight: Option<&'a InFlight>,
    /// The transitions that have ended, as far as the executor still has them.
    pub ended: &'a [TransitionRecord],
}
