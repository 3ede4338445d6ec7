//! The code of two binaries. `nodevouch` has the commands that people run, the operator, the reporter and the executor.
//! `nodevouch-node` has only the reporter and the executor.
//!
//! The doc comments on clap types, here and in each command's module, are the text of `--help`.

#[cfg(target_os = "linux")]
mod check;
mod cluster;
mod exit;
mod findings;
mod fleet;
mod health;
#[cfg(target_os = "linux")]
mod host_root;
mod keygen;
mod lint;
mod logging;
mod manifests;
#[cfg(target_os = "linux")]
mod node;
mod node_sets;
mod output;
mod parse;
#[cfg(target_os = "linux")]
mod receipt;
mod registry;
mod runtime;
mod serve;
mod transition;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

use crate::exit::finish;
#[cfg(target_os = "linux")]
pub use crate::node::main as node_main;

/// Proves the host daemons under a Kubernetes cluster
#[derive(Parser)]
#[command(name = "nodevouch", version)]
enum Command {
    #[command(flatten)]
    Fleet(fleet::Command),
    /// Verify declarations on this host, with no cluster
    ///
    /// Exits 0 if every one is verified, 1 if any is failed or unknown, and 2 on bad input.
    #[cfg(target_os = "linux")]
    Check(check::Args),
    /// Check declarations, their edits and unit files, with no cluster
    ///
    /// Exits 0 with no finding or only warnings, 1 with any other finding, and 2 on bad input.
    Lint(lint::Args),
    /// Print a registry's accounts as a sysusers.d fragment
    Sysusers(registry::Args),
    /// Print a registry's directories as a tmpfiles.d fragment
    Tmpfiles(registry::TmpfilesArgs),
    /// Print the next row of a registry
    Allocate(registry::AllocateArgs),
    /// Check this host's accounts, or an image's, against a registry
    ///
    /// Exits 0 if they agree, 1 if they differ or cannot be compared, and 2 on bad input. It changes nothing.
    #[cfg(target_os = "linux")]
    Preflight(registry::PreflightArgs),
    /// Make a key for a daemon's signed health
    ///
    /// Writes the private key to FILE with mode 0600 and the public key to FILE.pub, and never overwrites either.
    /// Prints the public key, or with --daemon and --contract a TrustBinding for it.
    Keygen(keygen::Args),
    /// Publish a daemon's signed health, or verify its outward projection
    #[command(subcommand)]
    Health(health::Command),
    /// Write a startup or shutdown receipt from a hook, or verify one
    #[cfg(target_os = "linux")]
    #[command(subcommand)]
    Receipt(receipt::Command),
    #[command(flatten)]
    Transition(transition::Command),
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Run the operator, which gives nodes their work and writes the status of declarations
    Operator(serve::OperatorArgs),
    /// Run the watchdog, which turns statuses and Node conditions Unknown once no operator keeps them up to date
    Watchdog(serve::WatchdogArgs),
    #[cfg(target_os = "linux")]
    #[command(flatten)]
    Node(node::Command),
}

/// Runs `nodevouch`.
pub fn main() -> ExitCode {
    let program = std::env::args_os().next().map(std::path::PathBuf::from).unwrap_or_default();
    let is_plugin = program.file_stem().is_some_and(|name| name == "kubectl-nodevouch");
    let parser = Command::command().bin_name(if is_plugin { "kubectl nodevouch" } else { "nodevouch" });
    match Command::from_arg_matches(&parser.get_matches()).unwrap_or_else(|error| error.exit()) {
        Command::Fleet(command) => fleet::run(command),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "nodevouch", &mut script);
            finish(&String::from_utf8_lossy(&script), ExitCode::SUCCESS)
        }
        #[cfg(target_os = "linux")]
        Command::Check(args) => check::run(&args),
        Command::Lint(args) => lint::run(&args),
        Command::Sysusers(args) => registry::sysusers(&args),
        Command::Tmpfiles(args) => registry::tmpfiles(&args),
        Command::Allocate(args) => registry::allocate(&args),
        #[cfg(target_os = "linux")]
        Command::Preflight(args) => registry::preflight(&args),
        Command::Keygen(args) => keygen::run(&args),
        Command::Health(command) => health::run(command),
        #[cfg(target_os = "linux")]
        Command::Receipt(command) => receipt::run(&command),
        Command::Transition(command) => transition::run(command),
        Command::Operator(args) => serve::operator(args),
        Command::Watchdog(args) => serve::watchdog(args),
        #[cfg(target_os = "linux")]
        Command::Node(command) => command.run(),
    }
}
