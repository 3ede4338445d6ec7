//! Checks that only its daemon could have written a receipt's file, in this boot, and that it is about a live process.
//!
//! No message repeats anything from the file but the process id.

use nodevouch_api::{Outcome, Reason};
use nodevouch_evidence::receipt::{Event, Flaw, Name, Receipt};
use nodevouch_model::{
    Moment,
    facts::{Ownership, Process, ReceiptFile, Receipts},
    trust::{STICKY, is_link},
};

const RESTART_ADVICE: &str = "restart the daemon, so that it is written again";

/// Returns the startup receipt, if its file can be trusted and is from this boot. The file must belong to `owner`, if
/// that is known.
pub(super) fn startup(receipts: &Receipts, owner: Option<u32>) -> Result<&Receipt, Outcome> {
    let file = startup_file(receipts)?;
    let receipt = trusted_content(&receipts.path, file, owner.unwrap_or(file.file.uid))?;
    check_is_startup(receipts, receipt)?;
    check_boot(receipts, receipt)?;
    Ok(receipt)
}

/// Returns the file of the startup receipt, or `ReceiptMissing`.
pub(super) fn startup_file(receipts: &Receipts) -> Result<&ReceiptFile, Outcome> {
    let missing = "does not exist; have the daemon or a hook write it, or correct spec.path";
    receipts.active.as_ref().ok_or_else(|| file_outcome(&receipts.path, Reason::ReceiptMissing, missing))
}

/// Fails if the file at the startup receipt's path holds a shutdown receipt.
pub(super) fn check_is_startup(receipts: &Receipts, receipt: &Receipt) -> Result<(), Outcome> {
    match receipt.event {
        Event::Started { .. } => Ok(()),
        Event::Stopped { .. } => Err(file_outcome(
            &receipts.path,
            Reason::ReceiptMalformed,
            "is a shutdown receipt; name the startup receipt in spec.path",
        )),
    }
}

/// Fails if the receipt was written in another boot.
pub(super) fn check_boot(receipts: &Receipts, receipt: &Receipt) -> Result<(), Outcome> {
    if receipt.boot_id == receipts.boot_id {
        return Ok(());
    }
    let what = "is left over from another boot; no start in this one has written it";
    Err(file_outcome(&receipts.path, Reason::ReceiptFromOtherBoot, what))
}

fn file_outcome(path: &str, reason: Reason, what: &str) -> Outcome {
    Outcome::new(reason, format!("{path} {what}"))
}

fn not_regular(path: &str) -> Outcome {
    file_outcome(path, Reason::ReceiptNotRegular, "is not a regular file; remove it, or correct spec.path")
}

/// Returns the file's content, if only root or `owner` can have written it.
fn trusted_content<'a>(path: &str, found: &'a ReceiptFile, owner: u32) -> Result<&'a Receipt, Outcome> {
    check_private_file(path, found, owner)?;
    check_directories(path, found, owner)?;
    content(path, found)
}

/// Fails unless the file is a regular file with one link and mode 0600, and belongs to `owner`.
pub(super) fn check_private_file(path: &str, found: &ReceiptFile, owner: u32) -> Result<(), Outcome> {
    let refuse = |reason, what: String| Err(file_outcome(path, reason, &what));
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
            format!("has {} hard links, and must have one; {RESTART_ADVICE}", found.links),
        );
    }
    if uid != owner {
        return refuse(
            Reason::ReceiptWrongOwner,
            format!("belongs to uid {uid}, and the daemon is uid {owner}; {RESTART_ADVICE}"),
        );
    }
    if mode & 0o7777 != 0o600 {
        return refuse(
            Reason::ReceiptWrongMode,
            format!("has mode {:04o}, and must have 0600; {RESTART_ADVICE}", mode & 0o7777),
        );
    }
    Ok(())
}

/// Fails if anyone but root and `owner` can change a directory or a link on the way to the file.
pub(super) fn check_directories(path: &str, found: &ReceiptFile, owner: u32) -> Result<(), Outcome> {
    let parent_index = found.path_steps.iter().rposition(|step| !is_link(step));
    let untrusted = |(index, step): &(usize, &Ownership)| {
        let is_parent = Some(*index) == parent_index;
        let has_trusted_owner = step.uid == 0 || step.uid == owner;
        let world_writable = step.mode & 0o002 != 0;
        // Above the parent, root's group may write.
        let group_writable = step.mode & 0o020 != 0 && (step.gid != 0 || is_parent);
        // A link's mode means nothing. Above the parent, no one can replace what root or the daemon has put in a sticky
        // directory.
        let mode_is_harmless = is_link(step) || (step.mode & STICKY != 0 && !is_parent);
        !has_trusted_owner || ((world_writable || group_writable) && !mode_is_harmless)
    };
    if let Some((_, Ownership { path: step, uid, gid, mode })) = found.path_steps.iter().enumerate().find(untrusted) {
        let what = format!(
            "can be replaced by others than root and the daemon: {} is {uid}:{gid} with mode {:04o}; chown or chmod it",
            step.display(),
            mode & 0o7777
        );
        return Err(file_outcome(path, Reason::ReceiptDirectoryUntrusted, &what));
    }
    Ok(())
}

/// Returns the parsed receipt, or the outcome for whatever kept the file from being parsed.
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
        Outcome::new(reason, format!("{path} {flaw}; check what wrote it, and {RESTART_ADVICE}"))
    })
}

/// Fails if the receipt is for another daemon. `daemon` is the identity's name, and `id` is the declared `daemonId`.
/// A receipt that names an instance is compared only if `id` is declared.
pub(super) fn check_daemon_name(path: &str, receipt: &Receipt, daemon: &str, id: Option<&str>) -> Result<(), Outcome> {
    let agrees = match &receipt.name {
        Name::Daemon(name) => name == id.unwrap_or(daemon),
        Name::Instance(name) => id.is_none_or(|id| name == id),
    };
    let message = format!("{path} is not for {}; correct the writer, spec.path or spec.daemonId", id.unwrap_or(daemon));
    if agrees { Ok(()) } else { Err(Outcome::new(Reason::ReceiptWrongDaemon, message)) }
}

/// Returns the process that the receipt is about, with the PIDs of its ancestors. Fails if that process has ended.
pub(super) fn process<'a>(receipts: &'a Receipts, startup: &Receipt) -> Result<(&'a Process, &'a [u32]), Outcome> {
    let path = &receipts.path;
    let pid = startup.process_id;
    match &receipts.named {
        Some((process, ancestors)) if process.id.start_ticks == startup.process_start_ticks => Ok((process, ancestors)),
        Some(_) => {
            let message =
                format!("{path} is about an earlier process than the one that now has PID {pid}; {RESTART_ADVICE}");
            Err(Outcome::new(Reason::ReceiptPidReused, message))
        }
        None => {
            let message = format!("{path} is about process {pid}, which has ended; no later start has written it");
            Err(Outcome::new(Reason::ReceiptProcessGone, message))
        }
    }
}

/// Returns the shutdown receipt, if its file can be trusted and has the same owner as the startup receipt's.
fn shutdown(receipts: &Receipts) -> Option<&Receipt> {
    trusted_content(&receipts.path, receipts.stopped.as_ref()?, receipts.active.as_ref()?.file.uid).ok()
}

/// Whether the process that wrote `startup` has left a shutdown receipt.
pub(super) fn has_shutdown_receipt(receipts: &Receipts, startup: &Receipt) -> bool {
    shutdown(receipts).is_some_and(|shutdown| shutdown.ends(startup))
}

/// Whether an earlier process has left its shutdown receipt in this boot, and after any soft reboot.
pub(super) fn follows_a_stop(receipts: &Receipts, main: &Process, boot_began: Moment) -> bool {
    shutdown(receipts).is_some_and(|shutdown| {
        matches!(shutdown.event, Event::Stopped { .. })
            && shutdown.boot_id == receipts.boot_id
            && u128::from(shutdown.boot_age_ms) >= boot_began.0.as_millis()
            && shutdown.process_start_ticks < main.id.start_ticks
    })
}
