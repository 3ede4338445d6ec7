//! The one binary: the operator, the reporter, and the commands for people.

#[cfg(target_os = "linux")]
mod check;
mod cluster;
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
mod receipt;
mod registry;
mod serve;
mod transition;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, ValueEnum};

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
    /// Check declarations, edits of registries and unit files, with no cluster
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
    /// Exits 0 if they agree, 1 if they do not or it cannot be told, and 2 on bad input. It changes nothing.
    #[cfg(target_os = "linux")]
    Preflight(registry::PreflightArgs),
    /// Make a key for a daemon's signed health
    ///
    /// Writes the private key to FILE with mode 0600 and the public key to FILE.pub, and never overwrites either. Prints
    /// the public key, or with --daemon and --contract a TrustBinding for it.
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
    /// Run the reporter, which verifies this node's daemons
    #[cfg(target_os = "linux")]
    Reporter(serve::ReporterArgs),
    /// Run the executor, which carries out transitions on this node
    #[cfg(target_os = "linux")]
    Executor(serve::ExecutorArgs),
    #[cfg(target_os = "linux")]
    #[command(name = nodevouch_executor::openrc::SUBCOMMAND, hide = true)]
    OpenRc(serve::OpenRcArgs),
}

#[derive(Clone, Copy, ValueEnum)]
enum Output {
    #[value(alias = "text")]
    Table,
    Json,
}

fn main() -> ExitCode {
    let program = std::env::args_os().next().map(std::path::PathBuf::from).unwrap_or_default();
    let plugin = program.file_stem().is_some_and(|name| name == "kubectl-nodevouch");
    let parser = Command::command().bin_name(if plugin { "kubectl nodevouch" } else { "nodevouch" });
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
        #[cfg(target_os = "linux")]
        Command::Executor(args) => serve::executor(args),
        #[cfg(target_os = "linux")]
        Command::OpenRc(args) => serve::openrc(&args),
        Command::Operator(args) => serve::operator(args),
        #[cfg(target_os = "linux")]
        Command::Reporter(args) => serve::reporter(args),
    }
}

/// Reads an argument as one of the API's strings.
fn text<T: TryFrom<String, Error = String>>(argument: &str) -> Result<T, String> {
    argument.to_owned().try_into()
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("expected KEY=VALUE")
}

fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}

/// The command could not do its work.
const FAILURE: u8 = 1;
/// It was asked for something that it cannot mean, and did nothing.
const BAD_INPUT: u8 = 2;

fn fail(code: u8, error: impl std::fmt::Display) -> ExitCode {
    eprintln!("error: {}", nodevouch_api::printable(&format!("{error:#}"), 2048));
    code.into()
}

/// Prints a line, and gives `code` unless that fails.
fn finish(text: &str, code: ExitCode) -> ExitCode {
    match std::io::Write::write_all(&mut std::io::stdout(), format!("{}\n", text.trim_end()).as_bytes()) {
        Ok(()) => code,
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => FAILURE.into(),
        Err(error) => fail(FAILURE, error),
    }
}

/// As kubectl prints one.
fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(header).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 3));
    }
    table.trim_fmt()
}
