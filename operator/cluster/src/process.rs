//! The name of this run of the process, and the signal that ends it.

use crate::Error;

/// Returns a new random name, such as for this run of the process.
pub fn instance_id() -> String {
    format!("{:016x}", fastrand::u64(..))
}

/// Resolves on SIGTERM or SIGINT. Both are caught from this call on.
#[cfg(unix)]
pub fn termination() -> Result<impl Future<Output = ()>, Error> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate()).map_err(Error::Signals)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Error::Signals)?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// Resolves on Ctrl-C.
#[cfg(not(unix))]
pub fn termination() -> Result<impl Future<Output = ()>, Error> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
