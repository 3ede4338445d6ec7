//! The commands that show or check a whole fleet, and `release`.

mod coverage;
mod discover;
mod doctor;
mod format;
mod history;
mod inventory;
mod logs;
mod matrix;
mod node_reports;
mod open_proposals;
mod plan;
mod reboots;
mod release;
mod report;
mod slim_node;
mod status;
mod timeline;
mod view;
mod why;

use std::process::ExitCode;

pub use self::inventory::{StaleDaemon, stale_daemons};
use crate::cluster::{self, Role};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show every daemon on every node
    ///
    /// Exits 0 only if every declaration is verified on every node that it selects.
    Status(status::Args),
    /// Explain a node's verdicts: what was expected, what was found, since when, and what to do
    Why(why::Args),
    /// Print the last lines of a daemon's journal on one node
    Logs(logs::Args),
    /// List what has happened on nodes: failures, recoveries, taints, reboots, restarts and transitions
    History(history::Args),
    /// List the running services that nothing declares, and the nodes that nothing selects
    ///
    /// Exits 0 only if there are none, and every node's services are known.
    Coverage(coverage::Args),
    /// Say which nodes would gain or lose a declaration or a gate, if the cluster had these manifests
    Plan(plan::Args),
    /// Print the evidence for the fleet or for one proposal, as JSON or as one HTML page
    Report(report::Args),
    /// List the stale daemons and the nodes that require a reboot, or group one daemon's nodes by its binary
    Inventory(inventory::Args),
    /// Print declarations for what runs on a node
    Discover(discover::Args),
    /// Check the install: its objects, permissions, policies and webhook, and each node's access
    Doctor(doctor::Args),
    /// Remove nodevouch's taints, conditions and finalizers, and turn its statuses Unknown, once its operator is gone
    Release(release::Args),
}

pub fn run(command: Command) -> ExitCode {
    let role = match command {
        Command::Status(_)
        | Command::Why(_)
        | Command::History(_)
        | Command::Coverage(_)
        | Command::Plan(_)
        | Command::Report(_)
        | Command::Inventory(_) => Some(Role::Viewer),
        Command::Logs(_) => Some(Role::LogReader),
        Command::Discover(_) => Some(Role::Admin),
        Command::Doctor(_) | Command::Release(_) => None,
    };
    cluster::run(role, async {
        match command {
            Command::Status(args) => status::run(&args).await,
            Command::Why(args) => why::run(&args).await,
            Command::Logs(args) => logs::run(&args).await,
            Command::History(args) => history::run(&args).await,
            Command::Coverage(args) => coverage::run(&args).await,
            Command::Plan(args) => plan::run(&args).await,
            Command::Report(args) => report::run(&args).await,
            Command::Inventory(args) => inventory::run(&args).await,
            Command::Discover(args) => discover::run(&args).await,
            Command::Doctor(args) => doctor::run(&args).await,
            Command::Release(args) => release::run(&args).await,
        }
    })
}
