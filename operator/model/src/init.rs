//! The init systems that nodevouch knows, and a table of how they differ apart from the facts that they report.

use serde::{Deserialize, Serialize};
use strum::VariantArray;

/// An init system that nodevouch supports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, VariantArray)]
pub enum InitSystem {
    #[default]
    Systemd,
    OpenRc,
}

/// One row of the table of init systems. Each function takes a service's name, as the init system spells it.
pub struct InitTraits {
    pub name: &'static str,
    /// The suffix that turns a service's name into a systemd unit name, which is how the API spells every service.
    pub unit_suffix: &'static str,
    /// Whether the main process must be a child of the host's `supervise-daemon` for a StartupReceipt to pass.
    pub needs_supervise_daemon: bool,
    /// Says that the service is not installed.
    pub not_installed: fn(&str) -> String,
    /// Says that the service is stopped, and how to start it.
    pub stopped: fn(&str) -> String,
    /// Says that the service has failed, given the init system's word for how.
    pub failed: fn(&str, Option<&str>) -> String,
    /// Says where to find the service's log.
    pub see_log: fn(&str) -> String,
    /// Says how to have the service started at boot.
    pub how_to_enable: fn(&str) -> String,
}

impl InitSystem {
    /// Returns the init system's row of the table.
    #[deny(clippy::wildcard_enum_match_arm)]
    pub fn traits(self) -> InitTraits {
        match self {
            Self::Systemd => InitTraits {
                name: "systemd",
                unit_suffix: "",
                needs_supervise_daemon: false,
                not_installed: |name| format!("{name} is not installed"),
                stopped: |name| format!("{name} is not active; run systemctl start {name}"),
                failed: |name, result| format!("{name} has failed ({})", result.unwrap_or("no result")),
                see_log: |name| format!("see journalctl -u {name}"),
                how_to_enable: |name| format!("run systemctl enable {name}"),
            },
            Self::OpenRc => InitTraits {
                name: "OpenRC",
                unit_suffix: ".service",
                needs_supervise_daemon: true,
                not_installed: |name| format!("/etc/init.d has no {name}"),
                stopped: |name| format!("{name} is not started; run rc-service {name} start"),
                failed: |name, _| format!("{name} has failed"),
                see_log: |_| "see the daemon's log".into(),
                how_to_enable: |name| format!("run rc-update add {name} default"),
            },
        }
    }
}
