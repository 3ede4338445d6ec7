//! [`Host`]: the reporter's access to its host, which remembers what to watch for each daemon.

use std::collections::BTreeMap;

use nodevouch_api::{IdentityCheckSpec, Outcome, ReceiptCheckSpec};
use nodevouch_model::facts::{ConformanceFacts, DaemonFacts, Process, Reach, ReceiptFacts, Receipts};

use crate::{files::Files, open_host::OpenHost, root::HostRoot, wake, watch_set::WatchSet};

/// Reads facts from a host, and waits for them to change.
///
/// An error from any method is a fault of the reporter's, and never of the daemon's.
pub struct Host {
    /// The host, or why it cannot be read.
    opened: Result<OpenHost, Outcome>,
    /// What is watched, by the name of the daemon or the name that was given to [`Self::files`].
    watch_sets: BTreeMap<String, WatchSet>,
}

impl Host {
    /// Opens the host. This must be called within a Tokio runtime. If the host cannot be opened, every read returns
    /// that fault.
    pub fn open(host_root: HostRoot) -> Self {
        Self { opened: OpenHost::new(host_root), watch_sets: BTreeMap::new() }
    }

    pub fn boot_id(&self) -> Result<&str, &Outcome> {
        self.opened.as_ref().map(|host| &*host.boot_id)
    }

    /// Reads a daemon's unit, processes and accounts. What is read replaces what was watched for the daemon.
    pub async fn daemon(&mut self, spec: &IdentityCheckSpec) -> Result<DaemonFacts, Outcome> {
        let host = self.opened.as_mut().map_err(|fault| fault.clone())?;
        let mut watches = WatchSet::default();
        let facts = host.daemon(spec, &mut watches).await;
        self.watch_sets.insert(spec.name.clone(), watches);
        facts
    }

    /// Lists the services that the host's init system has running. Nothing is watched.
    pub async fn services(&mut self) -> Result<Vec<String>, Outcome> {
        let host = self.opened.as_mut().map_err(|fault| fault.clone())?;
        let mut unwatched = WatchSet::default();
        let (init, mut files) = host.init_and_files(&mut unwatched);
        init.detect(&mut files)?.running_services(&mut files).await
    }

    /// Reads which other units a job on the daemon's unit would reach.
    ///
    /// `daemon` must be the daemon's latest facts. `stopped_dependents` are the units that would be started with it.
    pub async fn reach(
        &mut self,
        spec: &IdentityCheckSpec,
        daemon: &DaemonFacts,
        stopped_dependents: &[String],
    ) -> Result<Reach, Outcome> {
        let host = self.opened.as_mut().map_err(|fault| fault.clone())?;
        let watches = self.watch_sets.entry(spec.name.clone()).or_default();
        let Some(unit) = daemon.supervisor.unit() else { return Ok(Reach::default()) };
        let (init, mut files) = host.init_and_files(watches);
        init.get(unit.init).reach(unit, stopped_dependents, &mut files).await
    }

    /// Reads what the conformance checks need.
    ///
    /// `daemon` must be the daemon's latest facts. It is `None` for a registry's session row, which has a user unit and
    /// no process to verify.
    pub async fn conformance(
        &mut self,
        spec: &IdentityCheckSpec,
        daemon: Option<&DaemonFacts>,
    ) -> Result<ConformanceFacts, Outcome> {
        let host = self.opened.as_mut().map_err(|fault| fault.clone())?;
        let watches = self.watch_sets.entry(spec.name.clone()).or_default();
        let Some(daemon) = daemon else {
            // No read of the daemon has replaced what was watched before.
            *watches = WatchSet::default();
            return host.conformance(spec, None, watches).await;
        };
        match daemon.supervisor.systemd() {
            Some(unit) => host.conformance(spec, Some(unit), watches).await,
            None => Ok(ConformanceFacts::default()),
        }
    }

    /// Reads a StartupReceipt's files. `None` if the spec has no path. The daemon must have been read just before.
    pub fn receipts(&mut self, spec: &ReceiptCheckSpec) -> Result<Option<Receipts>, Outcome> {
        let host = self.opened.as_mut().map_err(|fault| fault.clone())?;
        let watches = self.watch_sets.entry(spec.daemon.to_string()).or_default();
        spec.path.as_ref().map(|path| host.receipts(path, watches)).transpose()
    }

    /// Reads what a StartupReceipt's checks need beyond `daemon`, which must be the latest facts of its daemon.
    pub async fn receipt(
        &mut self,
        spec: &ReceiptCheckSpec,
        daemon: &DaemonFacts,
        main: &Process,
    ) -> Result<ReceiptFacts, Outcome> {
        let host = self.opened.as_mut().map_err(|fault| fault.clone())?;
        host.receipt(spec, daemon, main, self.watch_sets.entry(spec.daemon.to_string()).or_default()).await
    }

    /// Returns a reader for files that belong to no daemon. What it reads replaces what is watched under `name`.
    pub fn files(&mut self, name: &str) -> Result<Files<'_>, Outcome> {
        self.watch_sets.remove(name);
        self.more_files(name)
    }

    /// Returns a reader whose reads add to what is watched under `name`.
    pub fn more_files(&mut self, name: &str) -> Result<Files<'_>, Outcome> {
        let host = self.opened.as_mut().map_err(|fault| fault.clone())?;
        Ok(host.files(self.watch_sets.entry(name.to_owned()).or_default()))
    }

    /// Forgets the names that are no longer wanted, and removes the inotify watches that no name still needs.
    pub fn retain(&mut self, wanted: impl Fn(&str) -> bool) {
        self.watch_sets.retain(|name, _| wanted(name));
        if let Ok(host) = &mut self.opened {
            host.stale_processes.retain(&wanted);
            host.inotify.retain(self.watch_sets.values());
        }
    }

    /// Waits until some daemons may have changed, and returns their names. Nothing is lost if the wait is cancelled.
    pub async fn changed(&mut self) -> Vec<String> {
        match &mut self.opened {
            Ok(host) => wake::changed(&self.watch_sets, &host.inotify, host.init.current(), &host.digests).await,
            Err(_) => std::future::pending().await,
        }
    }
}
