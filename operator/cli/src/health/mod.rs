//! `nodevouch health`: the commands that publish signed health and verify its projection.

mod anchor;
#[cfg(target_os = "linux")]
mod publish;
mod verify;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a check again and again, and sign each result, for a daemon that cannot sign its own
    ///
    /// The check is run with no shell. Exit status 0 is active; any other, or a timeout, is failed. This proves that
    /// the holder of the key ran the check and saw that result, and nothing that the check does not test.
    #[cfg(target_os = "linux")]
    Publish(Box<publish::Args>),
    /// Verify a node's outward projection of a daemon's health
    ///
    /// Exits 0 if the pinned key signed it, it has not expired and the daemon is active; 1 if not; and 2 on bad input.
    Verify(verify::Args),
    /// Print the fields of the trust anchor with which an Idunn consumer believes one node's projections
    Anchor(anchor::Args),
}

pub fn run(command: Command) -> ExitCode {
    match command {
        #[cfg(target_os = "linux")]
        Command::Publish(args) => publish::run(&args),
        Command::Verify(args) => verify::run(&args),
        Command::Anchor(args) => crate::cluster::run(Some(crate::cluster::Role::Viewer), anchor::run(&args)),
    }
}
