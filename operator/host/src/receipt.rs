//! Reads what a StartupReceipt needs beyond the facts of its daemon.

use std::{
    fs::{File, Metadata},
    os::unix::fs::MetadataExt,
    path::Path,
};

use nodevouch_api::{Outcome, Reason, ReceiptCheckSpec};
use nodevouch_evidence::{Digest, receipt::stopped_path};
use nodevouch_model::{
    facts::{DaemonFacts, Ownership, Parent, Process, ReceiptFacts, Receipts, Running, Unit, UnitDefinition, UnitFile},
    trust::anyone_can_read,
};

use crate::{
    cached::Cached,
    fault::fault,
    files::{Files, Opened, file_id, ownerships},
    hung::Call,
    init::openrc,
    open_host::OpenHost,
    process::{self, ProcessHandle},
    watch_set::WatchSet,
};

/// The last read of who owns a unit's files, by their paths.
pub(crate) type UnitFilesCache = Cached<Vec<String>, Vec<UnitFile>>;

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

    /// Reads the main process's executable, arguments and parent.
    pub(crate) fn receipt(
        &self,
        spec: &ReceiptCheckSpec,
        daemon: &DaemonFacts,
        main: &Process,
        definition: UnitDefinition,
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
        let next_path = declared_path.map_or(&*running.path, Path::new);
        let replacement = if replaced { open_public_program(&mut files, next_path) } else { None };
        let is_world_readable = is_world_readable(&mut files, &running, &file)?;
        let unit = daemon.supervisor.unit();
        let supervised = unit.is_some_and(|unit| unit.init.traits().needs_supervise_daemon);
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
        let running_digest = of_running.or_else(|fault| if digest_is_declared { Err(fault) } else { Ok(None) })?;
        let on_disk_digest = replacement.and_then(|file| digest(file).ok().flatten());
        let needs_argv = replaced || !spec.argv.is_empty();
        let argv = if needs_argv { handle.arguments()?.ok_or_else(exited)? } else { Vec::new() };
        Ok(ReceiptFacts {
            running,
            declared,
            running_digest,
            on_disk_digest,
            is_world_readable,
            argv,
            definition,
            parent,
        })
    }
}

/// Reads who owns the files that define a unit and, if one of `receipts` pins it, their digest.
pub(crate) fn definition(
    files: &mut Files,
    receipts: &[ReceiptCheckSpec],
    unit: &Unit,
    cache: &mut UnitFilesCache,
) -> Result<UnitDefinition, Outcome> {
    let paths = [&unit.files[..], &unit.extension_paths].concat();
    Ok(UnitDefinition {
        files: cache.get(files, paths, |files, paths| paths.iter().map(|path| files.unit_file(path)).collect())?,
        digest: if receipts.iter().any(|spec| spec.unit_sha256.is_some()) { unit_digest(files, unit)? } else { None },
    })
}

/// Returns the digest of the files that define the unit. `None` if it has none.
fn unit_digest(files: &mut Files, unit: &Unit) -> Result<Option<Digest>, Outcome> {
    let mut hasher = Digest::hasher();
    for path in &unit.files {
        files.each_raw_line(Path::new(path), |line| hasher.update(line))?;
    }
    Ok((!unit.files.is_empty()).then(|| hasher.finish()))
}

/// Whether every user may read a running executable, going by its own mode and by the directories on its path.
fn is_world_readable(files: &mut Files, running: &Running, file: &Metadata) -> Result<bool, Outcome> {
    let mut steps = ownerships(files.walk(running.path.parent().unwrap_or(&running.path))?);
    steps.push(Ownership { path: running.path.clone(), uid: file.uid(), gid: file.gid(), mode: file.mode() });
    Ok(anyone_can_read(&steps))
}

/// Opens the file at `path` if it is a program that every user may read. The declared path may lead to anything, and
/// the digest of a short secret gives it away.
fn open_public_program(files: &mut Files, path: &Path) -> Option<File> {
    let walk = files.walk(path).ok()?;
    let Opened::File(file) = files.open_found(path, &walk).ok()? else { return None };
    let is_program = file.metadata().is_ok_and(|file| file.mode() & 0o001 != 0);
    (is_program && anyone_can_read(&ownerships(walk))).then_some(file)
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
