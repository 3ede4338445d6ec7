//! The commands that run in the cluster: the operator, the watchdog, the reporter and the executor.

use std::{
    net::{IpAddr, SocketAddr},
    num::NonZeroU32,
    path::PathBuf,
    process::ExitCode,
    time::Duration,
};

use crate::{logging, parse::validated};

/// The default of `--health-rate`: 500 frames a second.
pub const HEALTH_RATE: NonZeroU32 = NonZeroU32::MIN.saturating_add(499);

#[derive(clap::Args)]
struct Common {
    /// The namespace of the nodes' Leases [default: the pod's, or the kubeconfig's]
    #[arg(long, short, env = "NODEVOUCH_NAMESPACE")]
    namespace: Option<String>,
    /// Serve /livez, /readyz and any /metrics on this port
    #[arg(long, value_name = "PORT")]
    probe_port: Option<u16>,
    /// The address to serve the probes and metrics on
    #[arg(long, value_name = "IP", default_value = "127.0.0.1")]
    probe_ip: IpAddr,
    #[command(flatten)]
    logging: logging::Args,
}

impl Common {
    /// Starts logging. Returns the address on which to serve the probes, if there is one.
    fn init(&self) -> Option<SocketAddr> {
        self.logging.init();
        self.probe_port.map(|port| SocketAddr::new(self.probe_ip, port))
    }
}

#[derive(clap::Args)]
pub struct OperatorArgs {
    /// What to call this replica in the leader's Lease and in Events
    #[arg(long, env = "POD_NAME", default_value = "nodevouch-operator")]
    pod_name: String,
    /// Lease renewals a second for the whole fleet. To stay within it, the nodes of a large fleet renew less often
    /// than every 2 s
    #[arg(long, value_name = "COUNT", default_value = "50")]
    renewal_budget: NonZeroU32,
    /// How long a gated daemon may be Unknown before a Node that is in service is tainted
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    gate_grace: nodevouch_api::DurationString,
    /// How many of the gated Nodes may be tainted out of service, in all and in each pool and zone: a count or a
    /// percentage, and at least one
    #[arg(long, value_name = "COUNT", default_value = "20%", value_parser = count_or_percent)]
    gate_cap: nodevouch_api::CountOrPercent,
    /// The key of the gate's taint
    #[arg(long, value_name = "KEY", default_value = nodevouch_api::GATE_TAINT)]
    gate_taint_key: nodevouch_controller::GateTaint,
    /// Serve the admission webhook on this port
    #[arg(long, value_name = "PORT")]
    webhook_port: Option<u16>,
    /// The address to serve the webhook on
    #[arg(long, value_name = "IP", default_value = "127.0.0.1")]
    webhook_ip: IpAddr,
    /// How long the webhook's certificate is valid. It is replaced after half of that
    #[arg(long, value_name = "DURATION", default_value = "720h", value_parser = lifetime)]
    certificate_lifetime: Duration,
    /// Our own image, for the pod that shows whether a node can start pods after a transition
    #[arg(long, value_name = "IMAGE")]
    canary_image: Option<String>,
    /// A Secret with which to pull that image. May be repeated
    #[arg(long, value_name = "NAME")]
    canary_pull_secret: Vec<String>,
    #[command(flatten)]
    common: Common,
}

fn count_or_percent(text: &str) -> Result<nodevouch_api::CountOrPercent, String> {
    let value = match text.parse::<u64>() {
        Ok(count) => serde_json::Value::from(count),
        Err(_) => serde_json::Value::from(text),
    };
    value.try_into()
}

fn lifetime(text: &str) -> Result<Duration, String> {
    let lifetime = text.parse::<nodevouch_api::DurationString>()?.duration();
    if lifetime < Duration::from_secs(10) { Err("must be at least 10s".into()) } else { Ok(lifetime) }
}

pub fn operator(args: OperatorArgs) -> ExitCode {
    let probe_address = args.common.init();
    let options = nodevouch_controller::Options {
        namespace: args.common.namespace,
        pod_name: args.pod_name,
        renewals_per_second: args.renewal_budget,
        gate: nodevouch_control::gate::GateLimits { grace: args.gate_grace.duration(), cap: args.gate_cap },
        gate_taint: args.gate_taint_key,
        webhook: args.webhook_port.map(|port| nodevouch_controller::WebhookOptions {
            address: SocketAddr::new(args.webhook_ip, port),
            certificate_lifetime: args.certificate_lifetime,
        }),
        canary: nodevouch_controller::CanaryOptions { image: args.canary_image, pull_secrets: args.canary_pull_secret },
        probe_address,
    };
    run_logged(|| Ok(crate::runtime::current_thread()?.block_on(nodevouch_controller::run(options))?))
}

#[derive(clap::Args)]
pub struct WatchdogArgs {
    /// The namespace of the operator's Lease [default: the pod's, or the kubeconfig's]
    #[arg(long, short, env = "NODEVOUCH_NAMESPACE")]
    namespace: Option<String>,
    #[command(flatten)]
    logging: logging::Args,
}

pub fn watchdog(args: WatchdogArgs) -> ExitCode {
    args.logging.init();
    run_logged(|| Ok(crate::runtime::current_thread()?.block_on(nodevouch_controller::run_watchdog(args.namespace))?))
}

#[cfg(target_os = "linux")]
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
    host_root: crate::host_root::HostRootArgs,
    #[command(flatten)]
    common: Common,
}

#[cfg(target_os = "linux")]
pub fn reporter(args: ReporterArgs) -> ExitCode {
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

#[cfg(target_os = "linux")]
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
    host_root: crate::host_root::HostRootArgs,
    #[command(flatten)]
    common: Common,
}

#[cfg(target_os = "linux")]
pub fn executor(args: ExecutorArgs) -> ExitCode {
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

#[cfg(target_os = "linux")]
#[derive(clap::Args)]
pub struct OpenRcArgs {
    verb: nodevouch_executor::openrc::Verb,
    #[arg(value_parser = validated::<nodevouch_api::UnitName>)]
    unit: nodevouch_api::UnitName,
    #[command(flatten)]
    host_root: crate::host_root::HostRootArgs,
}

/// The hidden command with which the executor runs an OpenRC service's script.
#[cfg(target_os = "linux")]
pub fn openrc(args: &OpenRcArgs) -> ExitCode {
    match nodevouch_executor::openrc::become_script(args.host_root.get(), args.verb, &args.unit) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => crate::exit::fail(crate::exit::FAILURE, error),
    }
}

/// The hidden command with which the reporter starts its helper.
#[cfg(target_os = "linux")]
pub fn helper(host_root: &crate::host_root::HostRootArgs) -> ExitCode {
    match nodevouch_reporter::run_helper(host_root.get()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => crate::exit::fail(crate::exit::FAILURE, error),
    }
}

/// Runs a long-lived program. If it fails, the error goes to the log, in the log's format.
fn run_logged(run: impl FnOnce() -> anyhow::Result<()>) -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error}");
            ExitCode::FAILURE
        }
    }
}
