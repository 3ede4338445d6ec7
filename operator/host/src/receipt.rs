//! Reads what a StartupReceipt needs beyond the facts of its daemon.

use std::{fs::File, os::unix::fs::MetadataExt, path::Path};

use nodevouch_api::{Outcome, Reason, ReceiptCheckSpec};
use nodevouch_evidence::{Digest, receipt::stopped_path};
use nodevouch_model::facts::{DaemonFacts, Parent, Process, ReceiptFacts, Receipts, Supervisor, UnitFile};

use crate::{
    fault::fault,
    files::{Files, Opened, file_id},
    hung::Call,
    init::openrc,
    open_host::OpenHost,
    process::{self, ProcessHandle},
    stale_processes::StaleCount,
    watch_set::WatchSet,
};

impl OpenHost {
    /// Reads the startup receipt at `path` and its shutdown receipt. Adds the process that the startup receipt names to
    /// `watches`.
    pub(crate) fn receipts(&self, path: &str, watches: &mut WatchSet) -> Result<Receipts, Outcome> {
        let mut files = self.files(watches);
        let active = files.receipt(Path::new(path))?;
        let stopped = stopped_path(Path::new(path)).map(|path| files.receipt(&path)).transpose()?.flatten();
        let startup = active.as_ref().and_then(|file| file.content.as_ref()?.as_ref().ok());
        let handle = startup.map(|receipt| ProcessHandle::open(receipt.process_id)).transpose()?.flatten();
        let named =
            handle.as_ref().map(|handle| (handle.process.clone(), process::ancestors(handle.process.id.pid).collect()));
        watches.processes.extend(handle);
        Ok(Receipts { path: path.into(), active, stopped, named, boot_id: self.boot_id.clone() })
    }

    /// Reads the main process's executable, arguments and parent, and the files of its unit.
    pub(crate) async fn receipt(
        &self,
        spec: &ReceiptCheckSpec,
        daemon: &DaemonFacts,
        main: &Process,
        stale: &mut StaleCount,
        watches: &mut WatchSet,
    ) -> Result<ReceiptFacts, Outcome> {
        let exited = || Outcome::new(Reason::ProcessExited, format!("process {} has just exited", main.id.pid));
        let handle =
            ProcessHandle::open(main.id.pid)?.filter(|handle| handle.process.id == main.id).ok_or_else(exited)?;
        let (link, file) = handle.executable()?.ok_or_else(exited)?;
        let mut files = self.files(watches);
        let running = files.running(link, &file)?;
        let declared_path = spec.executable.as_ref().and_then(|declared| declared.path.as_deref());
        let declared = declared_path.map(|path| files.on_disk(Path::new(path))).transpose()?;
        let replaced = declared.as_ref().map_or(running.unlinked, |declared| declared.file != Some(running.file));
        let replacement = replaced.then(|| files.open(declared_path.map_or(&running.path, Path::new)));
        let (unit_files, unit_digest) = unit_files(&mut files, &daemon.supervisor, spec.unit_sha256.is_some())?;
        let supervised = daemon.supervisor.unit().is_some_and(|unit| unit.init.traits().needs_supervise_daemon);
        let parent = if supervised { parent(&mut files, main)? } else { None };

        // Gives `None` while the file is being hashed, and has the daemon woken when that is done.
        let mut digest = |file: File| -> Result<_, Outcome> {
            let digest = Call::begin(&running.path)
                .and_then(|_call| self.digests.of(file))
                .map_err(|error| fault(running.path.display(), error))?;
            watches.hashing |= digest.is_none();
            Ok(digest)
        };
        let digest_is_declared = spec.executable.as_ref().is_some_and(|declared| !declared.sha256.is_empty());
        let of_running = handle.open_executable().and_then(|file| digest(file.ok_or_else(exited)?));
        // Unless the digest decides the verdict, a failure to read it must not take the verdict's place.
        let running_digest =
            of_running.or_else(|fault| if digest_is_declared && !replaced { Err(fault) } else { Ok(None) })?;
        let on_disk_digest = match replacement {
            // Only a file that anyone may read and execute is hashed. The declared path may lead to anything, and the
            // digest of a short secret gives it away.
            Some(Ok(Opened::File(file))) if file.metadata().is_ok_and(|file| file.mode() & 0o005 == 0o005) => {
                digest(file).ok().flatten()
            }
            _ => None,
        };
        let argv = if spec.argv.is_empty() { Vec::new() } else { handle.arguments()?.ok_or_else(exited)? };
        let stale_processes = stale.count(&self.init, daemon, main.id, replaced).await;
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
}

/// Reads the files that define the unit, and then the paths at which someone could add to it. If `with_digest` is set,
/// also returns the digest of the files that define it.
fn unit_files(
    files: &mut Files,
    supervisor: &Supervisor,
    with_digest: bool,
) -> Result<(Vec<UnitFile>, Option<Digest>), Outcome> {
    let Some(unit) = supervisor.unit() else { return Ok((Vec::new(), None)) };
    let mut hasher = Digest::hasher();
    if with_digest {
        for path in &unit.files {
            files.each_raw_line(Path::new(path), |line| hasher.update(line))?;
        }
    }
    let mut unit_files = Vec::new();
    for path in &unit.files {
        unit_files.push(files.unit_file(path, true)?);
    }
    for path in &unit.extension_paths {
        unit_files.push(files.unit_file(path, false)?);
    }
    let digest = (with_digest && !unit.files.is_empty()).then(|| hasher.finish());
    Ok((unit_files, digest))
}

/// Reads the parent of the main process and whether it runs the host's supervise-daemon, and watches it. `None` if the
/// parent has exited.
fn parent(files: &mut Files, main: &Process) -> Result<Option<Parent>, Outcome> {
    // A process that is younger than its child has only inherited the parent's PID.
    let Some(handle) = ProcessHandle::open(main.parent)?.filter(|handle| handle.process.started <= main.started) else {
        return Ok(None);
    };
    let Some((_, file)) = handle.executable()? else { return Ok(None) };
    let mut parent = Parent { process: handle.process.clone(), supervisor: None };
    for path in openrc::SUPERVISORS {
        parent.supervisor = parent.supervisor.or(files.ownerships_to(path, file_id(&file))?);
    }
    files.watches.processes.push(handle);
    Ok(Some(parent))
}
