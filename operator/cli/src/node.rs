//! The commands that run on every node: the reporter and the executor, and the child processes of each.

use std::{net::SocketAddr, num::NonZeroU32, path::PathBuf, process::ExitCode};

use clap::Parser;

use crate::{
    exit::{FAILURE, fail},
    host_root::HostRootArgs,
    parse::validated,
    serve::{Common, run_logged},
};

/// The default of `--health-rate`: 500 frames a second.
pub const HEALTH_RATE: NonZeroU32 = NonZeroU32::MIN.saturating_add(499);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the reporter, which verifies this node's daemons
    Reporter(ReporterArgs),
    /// Run the executor, which carries out transitions on this node
    Executor(ExecutorArgs),
    #[command(name = nodevouch_executor::openrc::SUBCOMMAND, hide = true)]
    OpenRc(OpenRcArgs),
    #[command(name = nodevouch_reporter::HELPER_SUBCOMMAND, hide = true)]
    Helper(HostRootArgs),
}

impl Command {
    pub fn run(self) -> ExitCode {
        match self {
            Self::Reporter(args) => reporter(args),
            Self::Executor(args) => executor(args),
            Self::OpenRc(args) => openrc(&args),
            Self::Helper(host_root) => helper(&host_root),
        }
    }
}

/// The parts of nodevouch that run on every node
#[derive(Parser)]
#[command(name = "nodevouch-node", version)]
struct Program {
    #[command(subcommand)]
    command: Command,
}

/// Runs `nodevouch-node`.
pub fn main() -> ExitCode {
    Program::parse().command.run()
}

#[derive(clap::Args)]
pub struct ReporterArgs {
    /// The name of this host's Node
    #[arg(long, env = "NODE_NAME", value_parser = validated::<nodevouch_api::ObjectName>)]
    node_name: nodevouch_api::ObjectName,
    /// The socket on which daemons publish their health. Its path must be the same on the host
    #[arg(long, value_name = "PATH", env = "NODEVOUCH_HEALTH_SOCKET", default_value = nodevouch_evidence::SOCKET)]
    health_socket: PathBuf,
    /// Health frames a second from each user. Connections that have had a statement admitted get ten times as many
    #[arg(long, value_name = "COUNT", default_value_t = HEALTH_RATE)]
    health_rate: NonZeroU32,
    /// Also take statements over Idunn's RUDP, on this UDP address
    #[arg(long, value_name = "ADDRESS")]
    rudp_bind: Option<SocketAddr>,
    /// Serve the signed outward projection over HTTP, on this address
    #[arg(long, value_name = "ADDRESS")]
    projection_bind: Option<SocketAddr>,
    /// Serve the projection to Idunn's consumers, by their snapshot query, on this UDP address
    #[arg(long, value_name = "ADDRESS")]
    query_bind: Option<SocketAddr>,
    /// Where to keep the records that stop statements from being replayed, and the projection's key
    #[arg(long, value_name = "DIR", env = "NODEVOUCH_STATE_DIR", default_value = "/var/lib/nodevouch/reporter")]
    state_dir: PathBuf,
    /// Serve the observer link, for an executor, on this socket
    #[arg(long, value_name = "PATH")]
    observer_socket: Option<PathBuf>,
    /// The executor's state directory on the host. The reporter relays the overrides in the journal there
    #[arg(long, value_name = "DIR")]
    executor_state_dir: Option<PathBuf>,
    /// A service that is not reported as undeclared. A * stands for anything. May be repeated
    #[arg(long, value_name = "UNIT")]
    coverage_ignore: Vec<String>,
    #[command(flatten)]
    host_root: HostRootArgs,
    #[command(flatten)]
    common: Common,
}

fn reporter(args: ReporterArgs) -> ExitCode {
    let probe_address = args.common.init();
    let options = nodevouch_reporter::Options {
        node: args.node_name.to_string(),
        namespace: args.common.namespace,
        host_root: args.host_root.get(),
        observer_socket: args.observer_socket,
        executor_state: args.executor_state_dir,
        coverage_ignore: args.coverage_ignore,
        health: nodevouch_reporter::HealthOptions {
            socket: Some(args.health_socket),
            rate: args.health_rate,
            rudp: args.rudp_bind,
            projection: args.projection_bind,
            query: args.query_bind,
            state_directory: Some(args.state_dir),
        },
        probe_address,
    };
    run_logged(|| Ok(nodevouch_reporter::run(options)?))
}

#[derive(clap::Args)]
pub struct ExecutorArgs {
    /// The name of this host's Node
    #[arg(long, env = "NODE_NAME", value_parser = validated::<nodevouch_api::ObjectName>)]
    node_name: nodevouch_api::ObjectName,
    /// A unit that the executor may act on or disturb. A * stands for anything. May be repeated
    #[arg(long, value_name = "UNIT")]
    allow_unit: Vec<String>,
    /// A directive of the catalog that the executor may set or remove. A * stands for anything. May be repeated
    #[arg(long, value_name = "NAME")]
    allow_directive: Vec<String>,
    /// An IdentityRegistry that the executor may provision. A * stands for anything. May be repeated
    #[arg(long, value_name = "NAME")]
    allow_registry: Vec<String>,
    /// Allow the executor to reboot its node
    #[arg(long)]
    allow_reboot: bool,
    /// Also act on OpenRC's services, which needs every privilege
    #[arg(long)]
    openrc: bool,
    /// The reporter's socket for the observer link
    #[arg(long, value_name = "PATH", default_value = "/run/nodevouch-observer/link.sock")]
    observer_socket: PathBuf,
    /// Where to keep the journal
    #[arg(long, value_name = "DIR", default_value = "/var/lib/nodevouch/executor")]
    state_dir: PathBuf,
    #[command(flatten)]
    host_root: HostRootArgs,
    #[command(flatten)]
    common: Common,
}

fn executor(args: ExecutorArgs) -> ExitCode {
    let options = nodevouch_executor::Options {
        probe_address: args.common.init(),
        node: args.node_name.to_string(),
        host_root: args.host_root.get(),
        allowlist: nodevouch_model::allowlist::Allowlist {
            units: args.allow_unit,
            directives: args.allow_directive,
            registries: args.allow_registry,
            reboot: args.allow_reboot,
            openrc: args.openrc,
        },
        observer_socket: args.observer_socket,
        state_directory: args.state_dir,
    };
    run_logged(|| Ok(crate::runtime::current_thread()?.block_on(nodevouch_executor::run(options))?))
}

#[derive(clap::Args)]
pub struct OpenRcArgs {
    verb: nodevouch_executor::openrc::Verb,
    #[arg(value_parser = validated::<nodevouch_api::UnitName>)]
    unit: nodevouch_api::UnitName,
    #[command(flatten)]
    host_root: HostRootArgs,
}

/// The hidden command with which the executor runs an OpenRC service's script.
fn openrc(args: &OpenRcArgs) -> ExitCode {
    match nodevouch_executor::openrc::become_script(args.host_root.get(), args.verb, &args.unit) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => fail(FAILURE, error),
    }
}

/// The hidden command with which the reporter starts its helper.
fn helper(host_root: &HostRootArgs) -> ExitCode {
    match nodevouch_reporter::run_helper(host_root.get()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => fail(FAILURE, error),
    }
}
