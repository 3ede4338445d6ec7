//! The executor: the only code that changes a host. It acts on one intent at a time, within its own flags, and only
//! while the reporter's evidence is live.
//!
//! This crate has its I/O. Every decision is in [`nodevouch_execute::Executor`], which `run` drives.

mod files;
mod init;
mod link;
mod options;
mod run;
mod store;
mod transition_client;

pub use init::openrc;
pub use nodevouch_cluster::Error;
pub use nodevouch_execute::Allowlist;
pub use options::Options;

/// Runs until SIGTERM. That may come at any point, as a crash may: the next executor goes on from the journal.
pub async fn run(options: Options) -> Result<(), Error> {
    let termination = nodevouch_cluster::termination()?;
    let probes = nodevouch_cluster::Probes::serve(options.probe_address, Default::default()).await?;
    let client = nodevouch_cluster::connect(None).await?;
    tracing::info!(node = options.node, units = ?options.limits.units, "executor started");
    tokio::select! {
        () = termination => {}
        never = run::run(options, client, probes) => match never {},
    }
    tracing::info!("executor stopped");
    Ok(())
}
