//! [`Reader`]: one read of a host, and all that it has to watch.

use std::{collections::BTreeSet, sync::Arc};

use nodevouch_api::{IdentityCheckSpec, Outcome, ReceiptCheckSpec};
use nodevouch_model::facts::{
    ConformanceFacts, DaemonFacts, LivenessFacts, Process, Reach, ReceiptFacts, Receipts, Supervised,
};

use crate::{files::Files, open_host::OpenHost, stale_processes::StaleCount, watch_set::WatchSet};

/// Reads facts from a host. Any method may block on a file, however it is declared.
///
/// An error is a fault of the reporter's, and never of the daemon's. A method that takes [`DaemonFacts`] needs those
/// that this reader has read last.
pub struct Reader {
    /// The host, or why it cannot be read.
    opened: Result<Arc<OpenHost>, Outcome>,
    watches: WatchSet,
}

impl Reader {
    pub(crate) fn new(opened: Result<Arc<OpenHost>, Outcome>) -> Self {
        Self { opened, watches: WatchSet::default() }
    }

    pub(crate) fn into_watches(self) -> WatchSet {
        self.watches
    }

    fn parts(&mut self) -> Result<(&OpenHost, &mut WatchSet), Outcome> {
        Ok((self.opened.as_deref().map_err(Clone::clone)?, &mut self.watches))
    }

    pub fn boot_id(&self) -> Option<&str> {
        self.opened.as_ref().ok().map(|host| &*host.boot_id)
    }

    /// Returns a reader of files.
    pub fn files(&mut self) -> Result<Files<'_>, Outcome> {
        let (host, watches) = self.parts()?;
        Ok(host.files(watches))
    }

    /// Reads a daemon's unit, processes and accounts.
    pub async fn daemon(&mut self, spec: &IdentityCheckSpec) -> Result<DaemonFacts, Outcome> {
        self.watches = WatchSet::default();
        let (host, watches) = self.parts()?;
        host.daemon(spec, watches).await
    }

    /// Lists the services that the host's init system has running.
    pub async fn services(&mut self) -> Result<Vec<String>, Outcome> {
        let (host, watches) = self.parts()?;
        let mut files = host.files(watches);
        host.init.detect(&mut files)?.running_services(&mut files).await
    }

    /// Whether the unit or the template with this full name is installed.
    pub async fn is_installed(&mut self, unit: &str) -> Result<bool, Outcome> {
        let (host, watches) = self.parts()?;
        let mut files = host.files(watches);
        host.init.detect(&mut files)?.is_installed(unit, &mut files).await
    }

    /// Lists the enabled, running and failed services whose names start with `prefix`, such as `ceph-osd@`.
    pub async fn instances(&mut self, prefix: &str) -> Result<BTreeSet<String>, Outcome> {
        let (host, watches) = self.parts()?;
        let mut files = host.files(watches);
        host.init.detect(&mut files)?.instances(prefix, &mut files).await
    }

    /// Reads which other units a job on the daemon's unit would reach. `stopped_dependents` are the units that would be
    /// started with it.
    pub async fn reach(&mut self, daemon: &DaemonFacts, stopped_dependents: &[String]) -> Result<Reach, Outcome> {
        let (host, watches) = self.parts()?;
        let Some(unit) = daemon.supervisor.unit() else { return Ok(Reach::default()) };
        host.init.get(unit.init).reach(unit, stopped_dependents, &mut host.files(watches)).await
    }

    /// Reads what tells whether a daemon that is up also works.
    pub async fn liveness(&mut self, spec: &IdentityCheckSpec, daemon: &DaemonFacts) -> Result<LivenessFacts, Outcome> {
        let (host, watches) = self.parts()?;
        host.liveness(spec, daemon, watches).await
    }

    /// Reads the processes that the daemon's main process has started, if that is a shell or a supervisor.
    pub async fn supervised(&mut self, daemon: &DaemonFacts) -> Result<Vec<Supervised>, Outcome> {
        let (host, watches) = self.parts()?;
        host.supervised(daemon, watches).await
    }

    /// Reads what the conformance checks need. `daemon` is `None` for a registry's session row, which has a user unit
    /// and no process to verify.
    pub async fn conformance(
        &mut self,
        spec: &IdentityCheckSpec,
        daemon: Option<&DaemonFacts>,
    ) -> Result<ConformanceFacts, Outcome> {
        let (host, watches) = self.parts()?;
        match daemon.map(|daemon| daemon.supervisor.systemd()) {
            Some(None) => Ok(ConformanceFacts::default()),
            unit => host.conformance(spec, unit.flatten(), watches).await,
        }
    }

    /// Reads a StartupReceipt's files. `None` if the spec has no path.
    pub fn receipts(&mut self, spec: &ReceiptCheckSpec) -> Result<Option<Receipts>, Outcome> {
        let (host, watches) = self.parts()?;
        spec.path.as_ref().map(|path| host.receipts(path, watches)).transpose()
    }

    /// Reads what a StartupReceipt's checks need beyond `daemon`. `stale` is kept from one read of the daemon to the next.
    pub async fn receipt(
        &mut self,
        spec: &ReceiptCheckSpec,
        daemon: &DaemonFacts,
        main: &Process,
        stale: &mut StaleCount,
    ) -> Result<ReceiptFacts, Outcome> {
        let (host, watches) = self.parts()?;
        host.receipt(spec, daemon, main, stale, watches).await
    }
}
