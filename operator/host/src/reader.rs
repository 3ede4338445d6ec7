//! [`Reader`]: one read of a host, and all that it has to watch.

use std::{collections::BTreeSet, sync::Arc};

use nodevouch_api::{IdentityCheckSpec, Outcome, RebootEvidence, ReceiptCheckSpec};
use nodevouch_model::{
    facts::{
        ConformanceFacts, ContentFacts, DaemonFacts, IdleFacts, LivenessFacts, Process, Reach, ReceiptFacts, Receipts,
        Supervised, SystemState, Unit, UnitDefinition,
    },
    init::InitSystem,
};

use crate::{
    conformance::ConformanceCache,
    content::{ContentCache, SeenContent},
    daemon::AccountsCache,
    files::Files,
    open_host::OpenHost,
    process::ProcessHandle,
    receipt::{self, UnitFilesCache},
    watch_set::WatchSet,
};

/// What is kept from one read of a daemon to the next, so that files which have not changed are not read again.
#[derive(Clone, Default)]
pub struct ReadCache {
    accounts: AccountsCache,
    conformance: ConformanceCache,
    content: ContentCache,
    unit_files: UnitFilesCache,
}

impl ReadCache {
    /// The part that cannot be read again, and so must outlast the reporter.
    pub fn seen_content(&mut self) -> &mut Arc<SeenContent> {
        &mut self.content.seen
    }
}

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

    /// Returns an id that differs after any reboot, a soft one included. `None` until a unit has been read, or
    /// [`Self::check_init`] has passed.
    pub fn userspace_id(&self) -> Option<String> {
        self.opened.as_ref().ok()?.userspace_id()
    }

    /// Returns whether the host is shutting down. Fails if it has an init system that cannot be asked.
    pub async fn check_init(&mut self) -> Result<SystemState, Outcome> {
        let (host, watches) = self.parts()?;
        host.boot(watches).await?;
        match host.init.find(&mut host.files(watches))? {
            Some(init) => {
                init.check_access().await?;
                init.system_state(&mut host.files(watches)).await
            }
            None => Ok(SystemState::Running),
        }
    }

    /// Returns the host's init system. `None` until one has been found.
    pub fn init_system(&self) -> Option<InitSystem> {
        self.opened.as_ref().ok()?.init.detected()
    }

    /// Reads whether the host requires a reboot.
    pub async fn reboot_evidence(&mut self) -> Result<RebootEvidence, Outcome> {
        let (host, watches) = self.parts()?;
        Ok(host.reboot_evidence(watches).await)
    }

    /// Returns a reader of files.
    pub fn files(&mut self) -> Result<Files<'_>, Outcome> {
        let (host, watches) = self.parts()?;
        Ok(host.files(watches))
    }

    /// Reads a daemon's unit, processes and accounts.
    pub async fn daemon(&mut self, spec: &IdentityCheckSpec, cache: &mut ReadCache) -> Result<DaemonFacts, Outcome> {
        self.watches = WatchSet::default();
        let (host, watches) = self.parts()?;
        host.daemon(spec, &mut cache.accounts, watches).await
    }

    /// Lists the services that the host's init system has running.
    pub async fn services(&mut self) -> Result<Vec<String>, Outcome> {
        let (host, watches) = self.parts()?;
        let mut files = host.files(watches);
        host.init.detect(&mut files)?.running_services(&mut files).await
    }

    /// Reads one unit, without the accounts that a daemon's checks need.
    pub async fn unit(&mut self, name: &str) -> Result<Unit, Outcome> {
        let (host, watches) = self.parts()?;
        let mut files = host.files(watches);
        host.init.detect(&mut files)?.unit(name, &mut files).await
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
        host.boot(watches).await?;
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
        cache: &mut ReadCache,
    ) -> Result<ConformanceFacts, Outcome> {
        let (host, watches) = self.parts()?;
        match daemon.map(|daemon| daemon.supervisor.systemd()) {
            Some(None) => Ok(ConformanceFacts::default()),
            unit => host.conformance(spec, unit.flatten(), &mut cache.conformance, watches).await,
        }
    }

    /// Reads the code and the files that the daemon loads, including those that its `receipts` declare.
    pub async fn content(
        &mut self,
        receipts: &[ReceiptCheckSpec],
        daemon: &DaemonFacts,
        cache: &mut ReadCache,
    ) -> Result<ContentFacts, Outcome> {
        let (host, watches) = self.parts()?;
        Ok(host.content(receipts, daemon, &mut cache.content, watches).await)
    }

    /// Reads the command line of one of the daemon's processes. Empty if it has exited.
    pub fn arguments(&mut self, process: &Process) -> Result<Vec<String>, Outcome> {
        let handle = ProcessHandle::open(process.id.pid)?.filter(|handle| handle.process.id == process.id);
        Ok(handle.map(|handle| handle.arguments()).transpose()?.flatten().unwrap_or_default())
    }

    /// Reads a StartupReceipt's files. `None` if the spec has no path.
    pub fn receipts(&mut self, spec: &ReceiptCheckSpec) -> Result<Option<Receipts>, Outcome> {
        let (host, watches) = self.parts()?;
        spec.path.as_ref().map(|path| host.receipts(path, watches)).transpose()
    }

    /// Reads what the daemon's `receipts` need to know of the files that define its unit.
    pub fn unit_definition(
        &mut self,
        receipts: &[ReceiptCheckSpec],
        daemon: &DaemonFacts,
        cache: &mut ReadCache,
    ) -> Result<UnitDefinition, Outcome> {
        match daemon.supervisor.unit().filter(|_| !receipts.is_empty()) {
            Some(unit) => receipt::definition(&mut self.files()?, receipts, unit, &mut cache.unit_files),
            None => Ok(UnitDefinition::default()),
        }
    }

    /// Reads what a StartupReceipt's checks need of a socket-activated service that has no process.
    pub fn idle_receipt(
        &mut self,
        spec: &ReceiptCheckSpec,
        unit: &Unit,
        definition: UnitDefinition,
    ) -> Result<IdleFacts, Outcome> {
        let (host, watches) = self.parts()?;
        host.idle_receipt(spec, unit, definition, watches)
    }

    /// Reads what a StartupReceipt's checks need beyond `daemon`.
    pub fn receipt(
        &mut self,
        spec: &ReceiptCheckSpec,
        daemon: &DaemonFacts,
        main: &Process,
        definition: UnitDefinition,
    ) -> Result<ReceiptFacts, Outcome> {
        let (host, watches) = self.parts()?;
        host.receipt(spec, daemon, main, definition, watches)
    }
}
