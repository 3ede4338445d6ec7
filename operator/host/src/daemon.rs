//! Reads the facts that a DaemonIdentity is judged by: its unit or PID file, its processes and its accounts.

use std::path::Path;

use nodevouch_api::{IdentityCheckSpec, Outcome, Reason};
use nodevouch_model::facts::{Accounts, DaemonFacts, Supervisor};

use crate::{
    accounts::{self, Database},
    cached::Cached,
    clock::{self, now},
    files::Files,
    open_host::OpenHost,
    process::named_by,
    watch_set::WatchSet,
};

/// The last read of a daemon's users, and of its groups.
#[derive(Clone, Default)]
pub(crate) struct AccountsCache(Cached<[Wanted; 2], [Accounts; 2]>);

/// The accounts to look up in one database.
#[derive(PartialEq)]
struct Wanted {
    names: [Option<String>; 2],
    ids: Vec<u32>,
}

impl Wanted {
    fn read(&self, files: &mut Files, database: Database) -> Result<Accounts, Outcome> {
        accounts::read(files, database, &self.names.each_ref().map(Option::as_deref), self.ids.clone())
    }
}

impl OpenHost {
    /// Reads a daemon. `watches` must be empty, because the processes in it are taken for the daemon's.
    pub(crate) async fn daemon(
        &self,
        spec: &IdentityCheckSpec,
        cache: &mut AccountsCache,
        watches: &mut WatchSet,
    ) -> Result<DaemonFacts, Outcome> {
        let supervisor = self.supervisor(spec, watches).await?;
        // A daemon that is declared with no unit does not need the init system.
        let boot = if spec.unit.is_some() { Some(self.boot(watches).await?) } else { self.boot.get().copied() };
        let boot_began = boot.unwrap_or_default().began;
        let processes: Vec<_> = watches.processes.iter().map(|handle| handle.process.clone()).collect();
        let unit = supervisor.unit();
        let mut files = self.files(watches);
        // A unit with no process and no `User=` would run as root.
        let root = processes.is_empty().then_some(0);
        let wanted = [
            Wanted {
                names: [spec.user.as_deref().map(String::from), unit.and_then(|unit| unit.user.name.clone())],
                ids: processes.iter().flat_map(|process| process.uids).chain(spec.uid).chain(root).collect(),
            },
            Wanted {
                names: [spec.group.as_deref().map(String::from), unit.and_then(|unit| unit.group.name.clone())],
                ids: processes.iter().flat_map(|process| process.gids).chain(spec.gid).collect(),
            },
        ];
        // Reading the accounts may wait for a file, and a process must not seem older for that than when it was read.
        let at = now();
        let [users, groups] = cache.0.get(&mut files, wanted, |files, [users, groups]| {
            Ok([users.read(files, Database::Users)?, groups.read(files, Database::Groups)?])
        })?;
        Ok(DaemonFacts { at, suspended: clock::suspended(), boot_began, supervisor, processes, users, groups })
    }

    /// Reads whatever says which processes are the daemon's, and puts those processes in `watches`.
    async fn supervisor(&self, spec: &IdentityCheckSpec, watches: &mut WatchSet) -> Result<Supervisor, Outcome> {
        let supervisor = match (&spec.unit, &spec.pid_file, &spec.receipt) {
            (Some(name), ..) => {
                let mut files = self.files(watches);
                let reader = self.init.detect(&mut files)?;
                Supervisor::Init(reader.unit(name, &mut files).await?.into())
            }
            (None, Some(path), _) => {
                let file = self.files(watches).pid_file(Path::new(&**path))?;
                watches.processes.extend(named_by(&file)?);
                Supervisor::PidFile { path: path.to_string(), file }
            }
            (None, None, Some(path)) => Supervisor::Receipt(Box::new(self.receipts(path, watches)?)),
            (None, None, None) => {
                return Err(Outcome::new(Reason::AwaitingEvidence, "this reporter cannot tell which process is meant"));
            }
        };
        Ok(supervisor)
    }
}
