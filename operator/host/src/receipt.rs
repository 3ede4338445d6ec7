//! Reads what a StartupReceipt needs beyond the facts of its daemon.

use std::{fs::File, os::unix::fs::MetadataExt, path::Path, time::Duration};

use nodevouch_api::{Outcome, Reason, ReceiptCheckSpec};
use nodevouch_evidence::{Digest, receipt::stopped_path};
use nodevouch_model::{
    Moment,
    facts::{DaemonFacts, Parent, Process, ProcessId, ReceiptFacts, Receipts, Supervisor, UnitFile},
};

use crate::{
    OpenHost, fault,
    files::{Files, Opened, file_id},
    init::openrc,
    now,
    process::{self, ProcessHandle},
    wake::WatchSet,
};

/// Counting a unit's stale processes reads every one of them, and decides no verdict.
const RECOUNT: Duration = Duration::from_secs(60);

/// How many stale processes there were, when, and for which main process and whether that had been replaced.
pub(crate) type Census = (u32, Moment, (ProcessId, bool));

impl OpenHost {
    /// The process that the startup receipt names is added to `interest`.
    pub(crate) fn receipts(&mut self, path: &str, interest: &mut WatchSet) -> Result<Receipts, Outcome> {
        let mut files = self.files(interest);
        let active = files.receipt(Path::new(path))?;
        let stopped = stopped_path(Path::new(path)).map(|path| files.receipt(&path)).transpose()?.flatten();
        let startup = active.as_ref().and_then(|file| file.content.as_ref()?.as_ref().ok());
        let held = startup.map(|receipt| ProcessHandle::open(receipt.process_id)).transpose()?.flatten();
        let named = held.as_ref().map(|held| (held.process.clone(), process::ancestors(held.process.id.pid).collect()));
        interest.processes.extend(held);
        Ok(Receipts { path: path.into(), active, stopped, named, boot_id: self.boot_id.clone() })
    }

    pub(crate) async fn receipt(
        &mut self,
        proof: &ReceiptCheckSpec,
        daemon: &DaemonFacts,
        main: &Process,
        interest: &mut WatchSet,
    ) -> Result<ReceiptFacts, Outcome> {
        let exited = || Outcome::new(Reason::ProcessExited, format!("process {} has just exited", main.id.pid));
        let held = ProcessHandle::open(main.id.pid)?.filter(|held| held.process.id == main.id).ok_or_else(exited)?;
        let (link, file) = held.executable()?.ok_or_else(exited)?;
        let mut files = self.files(interest);
        let running = files.running(link, &file)?;
        let declared_path = proof.executable.as_ref().and_then(|declared| declared.path.as_deref());
        let declared = declared_path.map(|path| files.on_disk(Path::new(path))).transpose()?;
        let replaced = declared.as_ref().map_or(running.unlinked, |declared| declared.file != Some(running.file));
        let successor = replaced.then(|| files.open(declared_path.map_or(&running.path, Path::new)));
        let (unit_files, unit_digest) = unit_files(&mut files, &daemon.supervisor, proof.unit_sha256.is_some())?;
        let supervised = daemon.supervisor.unit().is_some_and(|unit| unit.init.traits().needs_supervise_daemon);
        let parent = if supervised { parent(&mut files, main)? } else { None };

        let mut digest = |file: File| -> Result<_, Outcome> {
            let digest = self.digests.of(file).map_err(|error| fault(running.path.display(), error))?;
            interest.hashing |= digest.is_none();
            Ok(digest)
        };
        let wanted = proof.executable.as_ref().is_some_and(|declared| !declared.sha256.is_empty());
        let of_running = held.open_executable().and_then(|file| digest(file.ok_or_else(exited)?));
        // Unless it decides the verdict it only informs, so a failure to read the file must not hide that.
        let running_digest = of_running.or_else(|fault| if wanted && !replaced { Err(fault) } else { Ok(None) })?;
        let on_disk_digest = match successor {
            // The declared path may lead to anything, and the digest of a short secret gives it away.
            Some(Ok(Opened::File(file))) if file.metadata().is_ok_and(|file| file.mode() & 0o005 == 0o005) => {
                digest(file).ok().flatten()
            }
            _ => None,
        };
        let argv = if proof.argv.is_empty() { Vec::new() } else { held.arguments()?.ok_or_else(exited)? };
        let stale_processes = self.stale_processes(&proof.daemon, daemon, main, replaced).await;
        Ok(ReceiptFacts {
            running,
            declared,
            running_digest,
            on_disk_digest,
            stale_processes,
            argv,
            unit_files,
            unit_digest,
            parent,
        })
    }

    /// Without systemd there is no list, so they are sought among the descendants of a main process that is itself stale.
    async fn stale_processes(&mut self, name: &str, daemon: &DaemonFacts, main: &Process, replaced: bool) -> u32 {
        let recent = self.censuses.get(name).filter(|(_, at, of)| *of == (main.id, replaced) && now() < *at + RECOUNT);
        if let Some((count, ..)) = recent {
            return *count;
        }
        let listed = match daemon.supervisor.unit() {
            Some(unit) => self.init.get(unit.init).processes(unit).await,
            None => None,
        };
        let pids = match listed {
            Some(pids) => pids,
            None if replaced => {
                process::all().filter(|pid| process::ancestors(*pid).any(|above| above == main.id.pid)).collect()
            }
            None => Vec::new(),
        };
        let count =
            pids.into_iter().filter(|pid| *pid != main.id.pid && process::runs_an_unlinked_file(*pid)).count() as u32;
        self.censuses.insert(name.into(), (count, now(), (main.id, replaced)));
        count
    }
}

/// The files that make the unit what it is, then the places where someone could add to it; and the digest of the first.
fn unit_files(
    files: &mut Files,
    supervisor: &Supervisor,
    digest: bool,
) -> Result<(Vec<UnitFile>, Option<Digest>), Outcome> {
    let Some(unit) = supervisor.unit() else { return Ok((Vec::new(), None)) };
    let loaded = &unit.files;
    let mut hasher = Digest::hasher();
    for path in loaded.iter().filter(|_| digest) {
        files.each_raw_line(Path::new(path), |line| hasher.update(line))?;
    }
    let all = loaded.iter().map(|path| (path, true)).chain(unit.extension_paths.iter().map(|path| (path, false)));
    let all = all.map(|(path, loaded)| files.unit_file(path, loaded)).collect::<Result<_, _>>()?;
    Ok((all, (digest && !loaded.is_empty()).then(|| hasher.finish())))
}

fn parent(files: &mut Files, main: &Process) -> Result<Option<Parent>, Outcome> {
    // A process that is younger than its child has only inherited the parent's PID.
    let Some(held) = ProcessHandle::open(main.parent)?.filter(|held| held.process.started <= main.started) else {
        return Ok(None);
    };
    let Some((_, file)) = held.executable()? else { return Ok(None) };
    let mut parent = Parent { process: held.process.clone(), supervisor: None };
    for path in openrc::SUPERVISORS {
        parent.supervisor = parent.supervisor.or(files.trail_to(path, file_id(&file))?);
    }
    files.interest.processes.push(held);
    Ok(Some(parent))
}
