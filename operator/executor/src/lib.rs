//! The executor: the only program that changes a host. It acts on one intent at a time, within its allowlist, and only
//! while the reporter's evidence is live.
//!
//! This crate does the I/O. Every decision is in [`nodevouch_execute::Executor`], which `run` drives.

mod drop_in;
mod files;
mod init;
mod link;
mod options;
mod refusals;
mod run;
mod store;
mod transition_client;

pub use init::openrc;
pub use nodevouch_cluster::Error;
pub use options::Options;

/// Runs the executor until SIGTERM.
///
/// The executor stops at once, even in the middle of a transition. The next one resumes from the journal, as it does
/// after a crash.
pub async fn run(options: Options) -> Result<(), Error> {
    let termination = nodevouch_cluster::termination()?;
    let probes = nodevouch_cluster::Probes::serve(options.probe_address, Default::default()).await?;
    let client = nodevouch_cluster::connect(None).await?;
    tracing::info!(node = options.node, units = ?options.allowlist.units, "executor started");
    tokio::select! {
        () = termination => {}
        never = run::run(options, client, probes) => match never {},
    }
    tracing::info!("executor stopped");
    Ok(())
}
