//! How long a transition may take on its node. The executor keeps to it, and the operator waits for that long.

use std::time::Duration;

use nodevouch_api::Intent;

use crate::action::HostOp;

/// A failed undo blocks the node, so a hasty timeout must not fail it. systemd gives a stop 90 s.
const LEAST_UNDO_TIMEOUT: Duration = Duration::from_secs(120);
/// The settings that an undo puts back have had their soak.
const LONGEST_UNDO_SOAK: Duration = Duration::from_secs(5);

pub fn timeout(intent: &Intent, undoing: bool) -> Duration {
    Duration::from_millis(intent.timeout_millis).max(if undoing { LEAST_UNDO_TIMEOUT } else { Duration::ZERO })
}

pub fn soak(intent: &Intent, undoing: bool) -> Duration {
    let asked = Duration::from_millis(if HostOp::from(intent).asks_init() { intent.soak_millis } else { 0 });
    if undoing { asked.min(LONGEST_UNDO_SOAK) } else { asked }
}

/// From the act to the outcome, with the undo that a change may need.
pub fn longest(intent: &Intent) -> Duration {
    let phase = |undoing| timeout(intent, undoing) + soak(intent, undoing);
    phase(false) + intent.change.as_ref().map_or(Duration::ZERO, |_| phase(true))
}
