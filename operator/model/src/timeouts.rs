//! How long a transition may take on its node. The executor enforces these limits, and the operator waits as long.

use std::time::Duration;

use nodevouch_api::Intent;

use crate::action::HostOp;

/// The minimum timeout for an undo. A failed undo blocks the node, so a short timeout in the proposal must not fail it.
/// systemd allows 90 s for a stop.
const LEAST_UNDO_TIMEOUT: Duration = Duration::from_secs(120);
/// The maximum soak for an undo. It is short because the settings that an undo restores have already had their soak.
const LONGEST_UNDO_SOAK: Duration = Duration::from_secs(5);

/// How long to wait for the daemon to become verified after the action, or after its undo.
pub fn timeout(intent: &Intent, undoing: bool) -> Duration {
    let requested = Duration::from_millis(intent.timeout_millis);
    if undoing { requested.max(LEAST_UNDO_TIMEOUT) } else { requested }
}

/// How long the daemon must then stay verified. An operation that changes only the journal has no soak.
pub fn soak(intent: &Intent, undoing: bool) -> Duration {
    if !HostOp::from(intent).asks_init() {
        return Duration::ZERO;
    }
    let requested = Duration::from_millis(intent.soak_millis);
    if undoing { requested.min(LONGEST_UNDO_SOAK) } else { requested }
}

/// The longest time from the action to its outcome, including the undo that a change may need.
pub fn longest(intent: &Intent) -> Duration {
    let phase = |undoing| timeout(intent, undoing) + soak(intent, undoing);
    let undo = if intent.change.is_some() { phase(true) } else { Duration::ZERO };
    phase(false) + undo
}
