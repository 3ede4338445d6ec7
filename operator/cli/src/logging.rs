//! The logging flags of the operator, the watchdog, the reporter and the executor.

use clap::ValueEnum;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// How log lines are written to standard error
    #[arg(long, env = "NODEVOUCH_LOG_FORMAT", default_value = "text")]
    log_format: Format,
    /// A level, or levels by module such as `info,nodevouch_host=debug`
    #[arg(long, env = "NODEVOUCH_LOG_LEVEL", default_value = "info")]
    log_level: Targets,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Args {
    /// Installs the global logger.
    pub fn init(&self) {
        // kube logs each failed request as an error, which our own line about the retry already covers.
        let filter = self
            .log_level
            .clone()
            .with_target("kube_client::client::builder", tracing::level_filters::LevelFilter::OFF);
        let registry = tracing_subscriber::registry().with(filter);
        let lines = fmt::layer().with_writer(std::io::stderr);
        match self.log_format {
            Format::Text => registry.with(lines).init(),
            Format::Json => registry.with(lines.json().flatten_event(true)).init(),
        }
    }
}
