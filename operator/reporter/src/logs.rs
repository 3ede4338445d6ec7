//! Answers `nodevouch logs`.

use std::sync::Mutex;

use nodevouch_api::{CheckResult, Kind, LogRequest, SealedLog, printable};
use nodevouch_host::{HostRoot, last_lines};
use tokio::task::spawn_blocking;

/// Held while the journal is read. On a hung disk a read never ends, and more of them would each take a thread.
static READING: Mutex<()> = Mutex::new(());

/// Returns the units whose lines are a daemon's log: its own, or each instance of its template. Only a daemon that is
/// declared on this node has any, so no request can read another unit's log.
pub(crate) fn units_of(daemon: &str, checks: &[CheckResult]) -> Result<Vec<String>, String> {
    let check = checks.iter().find(|check| check.kind == Kind::DaemonIdentity && *check.name == *daemon);
    let check = check.ok_or_else(|| format!("no DaemonIdentity {daemon} is checked on this node, or not yet"))?;
    match &check.unit {
        _ if !check.instances.is_empty() => Ok(check.instances.iter().map(|instance| instance.name.clone()).collect()),
        Some(unit) => Ok(vec![unit.name.clone()]),
        None => Err(format!("{daemon} has no known unit here, so its lines cannot be told from others in the journal")),
    }
}

/// Reads the last lines of these units, and seals them to the request's key.
pub(crate) async fn answer(host_root: HostRoot, request: LogRequest, units: Result<Vec<String>, String>) -> SealedLog {
    let key = request.key.clone();
    let read = move || {
        let _only_read = READING.try_lock().map_err(|_| "an earlier read of the journal has not ended; try again")?;
        let excerpt = serde_json::json!(last_lines(host_root, &units?, request.lines)?).to_string();
        nodevouch_cluster::seal(&request.key, excerpt.as_bytes()).ok_or_else(|| "the request's key is invalid".into())
    };
    let sealed: Result<String, String> = spawn_blocking(read).await.unwrap_or_else(|error| Err(error.to_string()));
    SealedLog { key, fault: sealed.as_ref().err().map(|fault| printable(fault, 512)), sealed: sealed.ok() }
}
