//! Reads a Linux host into facts, and says when they may have changed. It starts no process and writes nothing.
//!
//! Whatever is read for a daemon is watched from just before the read: its processes by pidfd, its units by D-Bus
//! signals, its files by inotify. So no change can fall between a look and the wait that follows it.

mod accounts;
mod clock;
mod conformance;
mod continuity;
mod digests;
mod files;
mod init;
#[cfg(test)]
mod parsers;
mod process;
mod receipt;
mod registry;
mod root;
mod scan;
mod userdb;
mod wake;

use std::{collections::BTreeMap, io, path::Path};

pub use clock::{clocks, now};
pub use continuity::continuity;
pub use files::{Files, Tree, file_id};
pub use init::{MANAGER, SYSTEMD, system_bus};
use nodevouch_api::{IdentityCheckSpec, Outcome, Reason, ReceiptCheckSpec};
use nodevouch_model::facts::{ConformanceFacts, DaemonFacts, Process, Reach, ReceiptFacts, Receipts, Supervisor};
pub use root::HostRoot;
pub use scan::Search;

use self::{
    accounts::Database,
    digests::Digests,
    init::InitReaders,
    process::named_by,
    root::Root,
    wake::{Inotify, WatchSet},
};

pub struct Host {
    open: Result<OpenHost, Outcome>,
    interests: BTreeMap<String, WatchSet>,
}

struct OpenHost {
    root: Root,
    boot_id: String,
    inotify: Inotify,
    init: InitReaders,
    digests: Digests,
    censuses: BTreeMap<String, receipt::Census>,
}

impl Host {
    /// Must be called within a runtime. A host that cannot be opened gives its fault for every daemon.
    pub fn open(host_root: HostRoot) -> Self {
        let open = Root::open(host_root).and_then(|root| {
            let boot_id = root.boot_id()?;
            let init = InitReaders::new(root.clone());
            Ok(OpenHost {
                root,
                boot_id,
                inotify: Inotify::new(),
                init,
                digests: Digests::default(),
                censuses: BTreeMap::new(),
            })
        });
        Self { open, interests: BTreeMap::new() }
    }

    pub fn boot_id(&self) -> Result<&str, &Outcome> {
        self.open.as_ref().map(|open| &*open.boot_id)
    }

    /// Reads a daemon, and replaces what is watched for it. An error is a fault of ours, and never the daemon's.
    pub async fn daemon(&mut self, proof: &IdentityCheckSpec) -> Result<DaemonFacts, Outcome> {
        let open = self.open.as_mut().map_err(|fault| fault.clone())?;
        let mut interest = WatchSet::default();
        let facts = open.daemon(proof, &mut interest).await;
        self.interests.insert(proof.name.clone(), interest);
        facts
    }

    /// The services that the host's init system has running.
    pub async fn services(&mut self) -> Result<Vec<String>, Outcome> {
        let (open, mut unwatched) = (self.open.as_mut().map_err(|fault| fault.clone())?, WatchSet::default());
        let (init, mut files) = open.init_and_files(&mut unwatched);
        init.detect(&mut files)?.running_services(&mut files).await
    }

    /// Reads what a job on its unit would reach. `daemon` must be its latest facts, and `stopped_dependents` would be started with it.
    pub async fn reach(
        &mut self,
        proof: &IdentityCheckSpec,
        daemon: &DaemonFacts,
        stopped_dependents: &[String],
    ) -> Result<Reach, Outcome> {
        let open = self.open.as_mut().map_err(|fault| fault.clone())?;
        let interest = self.interests.entry(proof.name.clone()).or_default();
        let Some(unit) = daemon.supervisor.unit() else { return Ok(Reach::default()) };
        let (init, mut files) = open.init_and_files(interest);
        init.get(unit.init).reach(unit, stopped_dependents, &mut files).await
    }

    /// Reads what its conformance needs. `daemon` must be its latest facts, and is absent for a session row.
    pub async fn conformance(
        &mut self,
        proof: &IdentityCheckSpec,
        daemon: Option<&DaemonFacts>,
    ) -> Result<ConformanceFacts, Outcome> {
        let open = self.open.as_mut().map_err(|fault| fault.clone())?;
        let interest = self.interests.entry(proof.name.clone()).or_default();
        match daemon.map(|daemon| daemon.supervisor.systemd()) {
            Some(None) => Ok(ConformanceFacts::default()),
            Some(unit) => open.conformance(proof, unit, interest).await,
            None => {
                *interest = WatchSet::default();
                open.conformance(proof, None, interest).await
            }
        }
    }

    /// Reads the files of a receipt that has a path. Its daemon must have been read just before.
    pub fn receipts(&mut self, proof: &ReceiptCheckSpec) -> Result<Option<Receipts>, Outcome> {
        let open = self.open.as_mut().map_err(|fault| fault.clone())?;
        let interest = self.interests.entry(proof.daemon.to_string()).or_default();
        proof.path.as_ref().map(|path| open.receipts(path, interest)).transpose()
    }

    /// Reads what a receipt needs beyond `daemon`, which must be the latest facts of its daemon.
    pub async fn receipt(
        &mut self,
        proof: &ReceiptCheckSpec,
        daemon: &DaemonFacts,
        main: &Process,
    ) -> Result<ReceiptFacts, Outcome> {
        let open = self.open.as_mut().map_err(|fault| fault.clone())?;
        open.receipt(proof, daemon, main, self.interests.entry(proof.daemon.to_string()).or_default()).await
    }

    /// For reading files that belong to no daemon. They replace what is watched under `name`.
    pub fn files(&mut self, name: &str) -> Result<Files<'_>, Outcome> {
        self.interests.remove(name);
        self.more_files(name)
    }

    /// The same, but they add to it.
    pub fn more_files(&mut self, name: &str) -> Result<Files<'_>, Outcome> {
        let open = self.open.as_mut().map_err(|fault| fault.clone())?;
        Ok(open.files(self.interests.entry(name.to_owned()).or_default()))
    }

    /// Stops watching for the daemons that are no longer wanted, and whatever no daemon still needs.
    pub fn retain(&mut self, wanted: impl Fn(&str) -> bool) {
        self.interests.retain(|name, _| wanted(name));
        if let Ok(open) = &mut self.open {
            open.censuses.retain(|name, _| wanted(name));
            open.inotify.retain(self.interests.values());
        }
    }

    /// Waits until some daemons may have changed, and names them. Nothing is lost if the wait is cancelled.
    pub async fn changed(&mut self) -> Vec<String> {
        match &mut self.open {
            Ok(open) => wake::changed(&self.interests, &open.inotify, open.init.current(), &open.digests).await,
            Err(_) => std::future::pending().await,
        }
    }
}

impl OpenHost {
    async fn daemon(&mut self, proof: &IdentityCheckSpec, interest: &mut WatchSet) -> Result<DaemonFacts, Outcome> {
        let supervisor = match (&proof.unit, &proof.pid_file, &proof.receipt) {
            (Some(name), ..) => {
                let (init, mut files) = self.init_and_files(interest);
                Supervisor::Init(init.detect(&mut files)?.unit(name, &mut files).await?.into())
            }
            (None, Some(path), _) => {
                let file = self.files(interest).pid_file(Path::new(&**path))?;
                interest.processes.extend(named_by(&file)?);
                Supervisor::PidFile { path: path.to_string(), file }
            }
            (None, None, Some(path)) => Supervisor::Receipt(Box::new(self.receipts(path, interest)?)),
            (None, None, None) => {
                return Err(Outcome::new(Reason::AwaitingEvidence, "this reporter cannot tell which process is meant"));
            }
        };
        let processes: Vec<_> = interest.processes.iter().map(|held| held.process.clone()).collect();
        let unit = supervisor.unit();
        let mut files = self.files(interest);
        let users = Database::Users.read(
            &mut files,
            &[proof.user.as_deref(), unit.and_then(|unit| unit.user.name.as_deref())],
            processes.iter().flat_map(|process| process.uids).chain(proof.uid).collect(),
        )?;
        let groups = Database::Groups.read(
            &mut files,
            &[proof.group.as_deref(), unit.and_then(|unit| unit.group.name.as_deref())],
            processes.iter().flat_map(|process| process.gids).chain(proof.gid).collect(),
        )?;
        Ok(DaemonFacts { at: now(), suspended: clock::suspended(), supervisor, processes, users, groups })
    }

    /// For asking the init system, which reads through the same files.
    fn init_and_files<'a>(&'a mut self, interest: &'a mut WatchSet) -> (&'a mut InitReaders, Files<'a>) {
        (&mut self.init, Files { root: &self.root, inotify: &mut self.inotify, interest })
    }

    fn files<'a>(&'a mut self, interest: &'a mut WatchSet) -> Files<'a> {
        Files { root: &self.root, inotify: &mut self.inotify, interest }
    }
}

/// A read that failed for a reason that says nothing about the daemon.
fn fault(what: impl std::fmt::Display, error: impl Into<io::Error>) -> Outcome {
    let error = error.into();
    let (reason, cure) = match error.kind() {
        io::ErrorKind::PermissionDenied => (
            Reason::AccessDenied,
            "run as root, or in a pod with SYS_PTRACE and DAC_READ_SEARCH that AppArmor and SELinux leave unconfined",
        ),
        io::ErrorKind::Unsupported => (Reason::HostUnreadable, "Linux 5.3 or later is needed"),
        _ => (Reason::HostUnreadable, "check the node's kernel log and file systems"),
    };
    Outcome::new(reason, format!("cannot read {what}: {error}; {cure}"))
}
