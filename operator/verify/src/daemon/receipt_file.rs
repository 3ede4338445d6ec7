//! Whether a receipt's file is one that only its daemon could have written, in this boot, about a live process. No
//! message repeats anything in the file but the process id.

use nodevouch_api::{Outcome, Reason};
use nodevouch_evidence::receipt::{Event, Flaw, Name, Receipt};
use nodevouch_model::{
    facts::{Ownership, Process, ReceiptFile, Receipts},
    trust::{STICKY, is_link},
};

const REWRITE: &str = "restart the daemon, so that it is written again";

/// The startup receipt, if it is sound and of this boot. It must belong to `owner`, if that is known.
pub(super) fn startup(receipts: &Receipts, owner: Option<u32>) -> Result<&Receipt, Outcome> {
    let file = active(receipts)?;
    let receipt = sound(&receipts.path, file, owner.unwrap_or(file.file.uid))?;
    is_startup(receipts, receipt)?;
    is_of_this_boot(receipts, receipt)?;
    Ok(receipt)
}

/// The file of the startup receipt.
pub(super) fn active(receipts: &Receipts) -> Result<&ReceiptFile, Outcome> {
    let missing = "does not exist; have the daemon or a hook write it, or correct spec.path";
    receipts.active.as_ref().ok_or_else(|| about(&receipts.path, Reason::ReceiptMissing, missing))
}

pub(super) fn is_startup(receipts: &Receipts, receipt: &Receipt) -> Result<(), Outcome> {
    match receipt.event {
        Event::Started { .. } => Ok(()),
        Event::Stopped { .. } => Err(about(
            &receipts.path,
            Reason::ReceiptMalformed,
            "is a shutdown receipt; name the startup receipt in spec.path",
        )),
    }
}

pub(super) fn is_of_this_boot(receipts: &Receipts, receipt: &Receipt) -> Result<(), Outcome> {
    if receipt.boot_id == receipts.boot_id {
        return Ok(());
    }
    let what = "is left over from another boot; no start in this one has written it";
    Err(about(&receipts.path, Reason::ReceiptFromOtherBoot, what))
}

fn about(path: &str, reason: Reason, what: &str) -> Outcome {
    Outcome::new(reason, format!("{path} {what}"))
}

fn not_regular(path: &str) -> Outcome {
    about(path, Reason::ReceiptNotRegular, "is not a regular file; remove it, or correct spec.path")
}

/// The file's content, if only root or `owner` can have written it.
fn sound<'a>(path: &str, found: &'a ReceiptFile, owner: u32) -> Result<&'a Receipt, Outcome> {
    is_private_file(path, found, owner)?;
    is_in_trusted_directory(path, found, owner)?;
    content(path, found)
}

pub(super) fn is_private_file(path: &str, found: &ReceiptFile, owner: u32) -> Result<(), Outcome> {
    let refuse = |reason, what: String| Err(about(path, reason, &what));
    let Ownership { uid, mode, .. } = found.file;
    if is_link(&found.file) {
        return refuse(Reason::ReceiptIsSymlink, "is a symbolic link, which is never followed; remove it".into());
    }
    if found.content.is_none() {
        return Err(not_regular(path));
    }
    if found.links > 1 {
        return refuse(
            Reason::ReceiptHardLinked,
            format!("has {} hard links, and must have one; {REWRITE}", found.links),
        );
    }
    if uid != owner {
        return refuse(
            Reason::ReceiptWrongOwner,
            format!("belongs to uid {uid}, and the daemon is uid {owner}; {REWRITE}"),
        );
    }
    if mode & 0o7777 != 0o600 {
        return refuse(
            Reason::ReceiptWrongMode,
            format!("has mode {:04o}, and must have 0600; {REWRITE}", mode & 0o7777),
        );
    }
    Ok(())
}

pub(super) fn is_in_trusted_directory(path: &str, found: &ReceiptFile, owner: u32) -> Result<(), Outcome> {
    let last = found.trail.iter().rposition(|step| !is_link(step));
    let untrusted = |(index, step): &(usize, &Ownership)| {
        // Above the parent, no one can replace what root or the daemon has put in a sticky directory.
        let guarded = is_link(step) || (step.mode & STICKY != 0 && Some(*index) != last);
        let writable = step.mode & 0o002 != 0 || (step.mode & 0o020 != 0 && (step.gid != 0 || Some(*index) == last));
        ![0, owner].contains(&step.uid) || (writable && !guarded)
    };
    if let Some((_, Ownership { path: step, uid, gid, mode })) = found.trail.iter().enumerate().find(untrusted) {
        let what = format!(
            "can be replaced by others than root and the daemon: {} is {uid}:{gid} with mode {:04o}; chown or chmod it",
            step.display(),
            mode & 0o7777
        );
        return Err(about(path, Reason::ReceiptDirectoryUntrusted, &what));
    }
    Ok(())
}

pub(super) fn content<'a>(path: &str, found: &'a ReceiptFile) -> Result<&'a Receipt, Outcome> {
    let content = found.content.as_ref().ok_or_else(|| not_regular(path))?;
    content.as_ref().map_err(|flaw| {
        let reason = match flaw {
            Flaw::TooLarge => Reason::ReceiptTooLarge,
            Flaw::MissingKey(_) => Reason::ReceiptMissingKey,
            Flaw::ExtraKey => Reason::ReceiptExtraKey,
            Flaw::WrongDigest => Reason::ReceiptEdited,
            _ => Reason::ReceiptMalformed,
        };
        Outcome::new(reason, format!("{path} {flaw}; check what wrote it, and {REWRITE}"))
    })
}

pub(super) fn named(path: &str, receipt: &Receipt, daemon: &str, id: Option<&str>) -> Result<(), Outcome> {
    let agrees = match &receipt.name {
        Name::Daemon(name) => name == id.unwrap_or(daemon),
        Name::Instance(name) => id.is_none_or(|id| name == id),
    };
    let message = format!("{path} is not for {}; correct the writer, spec.path or spec.daemonId", id.unwrap_or(daemon));
    if agrees { Ok(()) } else { Err(Outcome::new(Reason::ReceiptWrongDaemon, message)) }
}

/// The process that the receipt is about, if that is still alive, with its ancestors.
pub(super) fn process<'a>(receipts: &'a Receipts, startup: &Receipt) -> Result<&'a (Process, Vec<u32>), Outcome> {
    let (path, pid) = (&receipts.path, startup.process_id);
    match &receipts.named {
        Some(named) if named.0.id.start_ticks == startup.process_start_ticks => Ok(named),
        Some(_) => {
            let message = format!("{path} is about an earlier process than the one that now has PID {pid}; {REWRITE}");
            Err(Outcome::new(Reason::ReceiptPidReused, message))
        }
        None => {
            let message = format!("{path} is about process {pid}, which has ended; no later start has written it");
            Err(Outcome::new(Reason::ReceiptProcessGone, message))
        }
    }
}

/// The shutdown receipt, if it is as sound as the startup receipt beside it.
fn shutdown(receipts: &Receipts) -> Option<&Receipt> {
    sound(&receipts.path, receipts.stopped.as_ref()?, receipts.active.as_ref()?.file.uid).ok()
}

pub(super) fn is_ended(receipts: &Receipts, startup: &Receipt) -> bool {
    shutdown(receipts).is_some_and(|shutdown| shutdown.ends(startup))
}

/// Whether an earlier process of this boot has left its shutdown receipt.
pub(super) fn follows_a_stop(receipts: &Receipts, main: &Process) -> bool {
    shutdown(receipts).is_some_and(|shutdown| {
        matches!(shutdown.event, Event::Stopped { .. })
            && shutdown.boot_id == receipts.boot_id
            && shutdown.process_start_ticks < main.id.start_ticks
    })
}
