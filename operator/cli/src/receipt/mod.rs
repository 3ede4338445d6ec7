//! `nodevouch receipt`: the commands that write and verify startup and shutdown receipts.

mod peek;
mod verify;
mod write;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a receipt for a daemon that cannot write its own
    ///
    /// ExecStartPost=nodevouch receipt write --daemon NAME --pid $MAINPID /var/lib/NAME/active.json
    ///
    /// ExecStopPost=nodevouch receipt write --daemon NAME --stopped /var/lib/NAME/active.json
    Write(write::Args),
    /// Verify a receipt against the live process, and explain each check
    ///
    /// Exits 0 if it is verified, 1 if not, and 2 on bad input. A shutdown receipt is verified if
    /// it proves a graceful stop.
    Verify(Box<verify::Args>),
}

pub fn run(command: &Command) -> ExitCode {
    match command {
        Command::Write(args) => write::run(args),
        Command::Verify(args) => verify::run(args),
    }
}
