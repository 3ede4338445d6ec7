//! Reads the facts that a DaemonIdentity is judged by: its unit or PID file, its processes and its accounts.

use std::path::Path;

use nodevouch_api::{IdentityCheckSpec, Outcome, Reason};
use nodevouch_model::facts::{DaemonFacts, Supervisor};

use crate::{
    accounts::{self, Database},
    clock::{self, now},
    open_host::OpenHost,
    process::named_by,
    watch_set::WatchSet,
};

impl OpenHost {
    /// Reads a daemon. `watches` must be empty, because the processes in it are taken for the daemon's.
    pub(crate) async fn daemon(
        &self,
        spec: &IdentityCheckSpec,
        watches: &mut WatchSet,
    ) -> Result<DaemonFacts, Outcome> {
        let supervisor = self.supervisor(spec, watches).await?;
        let processes: Vec<_> = watches.processes.iter().map(|handle| handle.process.clone()).collect();
        let unit = supervisor.unit();
        let mut files = self.files(watches);
        let users = accounts::read(
            &mut files,
            Database::Users,
            &[spec.user.as_deref(), unit.and_then(|unit| unit.user.name.as_deref())],
            processes.iter().flat_map(|process| process.uids).chain(spec.uid).collect(),
        )?;
        let groups = accounts::read(
            &mut files,
            Database::Groups,
            &[spec.group.as_deref(), unit.and_then(|unit| unit.group.name.as_deref())],
            processes.iter().flat_map(|process| process.gids).chain(spec.gid).collect(),
        )?;
        Ok(DaemonFacts { at: now(), suspended: clock::suspended(), supervisor, processes, users, groups })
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
