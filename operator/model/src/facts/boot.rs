//! What the init system knows of the current boot.

use crate::Moment;

/// A soft reboot restarts every process and keeps the kernel, with its boot id and its clock.
#[derive(Clone, Copy, Debug, Default)]
pub struct Boot {
    /// How many soft reboots there have been since the kernel started. `None` if the init system does not count them.
    pub soft_reboots: Option<u32>,
    /// When the last soft reboot began, or else zero.
    pub began: Moment,
}

impl Boot {
    /// Returns an id that differs after any reboot. It is the kernel's `boot_id` until the first soft reboot.
    pub fn userspace_id(self, boot_id: &str) -> String {
        match self.soft_reboots {
            None | Some(0) => boot_id.to_owned(),
            Some(count) => format!("{boot_id}+{count}"),
        }
    }

    /// Returns the kernel's `boot_id` that a [`Self::userspace_id`] was made from.
    pub fn kernel_id(userspace_id: &str) -> &str {
        userspace_id.split_once('+').map_or(userspace_id, |(boot_id, _)| boot_id)
    }
}

/// Whether the host is running or shutting down.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SystemState {
    Running,
    /// The host has begun to power off, to reboot or to soft-reboot.
    ShuttingDown,
}
