//! The commands that run the operator and the watchdog, and what they share with the reporter and the executor.

use std::{
    net::{IpAddr, SocketAddr},
    num::NonZeroU32,
    process::ExitCode,
    time::Duration,
};

use crate::logging;

#[derive(clap::Args)]
pub struct Common {
    /// The namespace of the nodes' Leases [default: the pod's, or the kubeconfig's]
    #[arg(long, short, env = "NODEVOUCH_NAMESPACE")]
    pub namespace: Option<String>,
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
    pub fn init(&self) -> Option<SocketAddr> {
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

/// Runs a long-lived program. If it fails, the error goes to the log, in the log's format.
pub fn run_logged(run: impl FnOnce() -> anyhow::Result<()>) -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error}");
            ExitCode::FAILURE
        }
    }
}
