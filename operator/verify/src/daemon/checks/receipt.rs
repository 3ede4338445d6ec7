//! The checks of a receipt's file: only the daemon could have written it, in this boot, about its main process.

use std::time::Duration;

use nodevouch_api::{Outcome, Reason};
use nodevouch_evidence::receipt::Receipt;
use nodevouch_model::Moment;

use super::input::FileInput;
use crate::daemon::{describe::display_name, receipt_file};

/// A process's start is known only to the tick, and `/proc/uptime` to 10 ms.
const CLOCK_PRECISION: Duration = Duration::from_millis(20);
/// The receipt is read a moment after the facts that it is compared with.
const READ_DELAY: Duration = Duration::from_secs(2);

impl<'a> FileInput<'a> {
    /// The user that the file must belong to: the main process's.
    fn owner(&self) -> u32 {
        self.main.uids[0]
    }

    /// Returns the file's content. In the checks after `digest` this cannot fail, since an earlier check would have.
    pub(in crate::daemon) fn startup(&self) -> Result<&'a Receipt, Outcome> {
        receipt_file::content(&self.files.path, receipt_file::startup_file(self.files)?)
    }
}

/// Checks that the file exists, and is private to the daemon's user.
pub(super) fn file(input: &FileInput) -> Result<(), Outcome> {
    receipt_file::check_private_file(&input.files.path, receipt_file::startup_file(input.files)?, input.owner())
}

/// Checks that no other user can replace the file through its directories.
pub(super) fn directory(input: &FileInput) -> Result<(), Outcome> {
    receipt_file::check_directories(&input.files.path, receipt_file::startup_file(input.files)?, input.owner())
}

/// Checks that the file is a well-formed startup receipt. A wrong digest is left to [`digest`].
pub(super) fn format(input: &FileInput) -> Result<(), Outcome> {
    match input.startup() {
        Ok(receipt) => receipt_file::check_is_startup(input.files, receipt),
        Err(outcome) if outcome.reason == Reason::ReceiptEdited => Ok(()),
        Err(outcome) => Err(outcome),
    }
}

/// Checks the receipt's own digest. Parsing has compared it, and [`format`](fn@format) has reported every other flaw.
pub(super) fn digest(input: &FileInput) -> Result<(), Outcome> {
    input.startup().map(drop)
}

/// Checks that the receipt was written in this boot.
pub(super) fn boot(input: &FileInput) -> Result<(), Outcome> {
    receipt_file::check_boot(input.files, input.startup()?)
}

/// Checks that the process that the receipt names is still alive.
pub(super) fn process(input: &FileInput) -> Result<(), Outcome> {
    receipt_file::process(input.files, input.startup()?).map(drop)
}

/// Checks that the process that the receipt names is the daemon's main process.
pub(super) fn is_of_main_process(input: &FileInput) -> Result<(), Outcome> {
    let (process, ancestors) = receipt_file::process(input.files, input.startup()?)?;
    if process.id == input.main.id {
        return Ok(());
    }
    let main_pid = input.main.id.pid;
    let (reason, advice) = if ancestors.contains(&main_pid) {
        (Reason::MainProcessIsWrapper, "which started it; have the wrapper exec the daemon")
    } else {
        (Reason::ReceiptOtherProcess, "which did not write it; give each daemon a path of its own")
    };
    let message = format!(
        "{} is about process {}, and the main process of {} is {main_pid}, {advice}",
        input.files.path,
        process.id.pid,
        display_name(input.receipt.daemon)
    );
    Err(Outcome::new(reason, message))
}

/// Checks that the receipt names this daemon.
pub(super) fn daemon(input: &FileInput) -> Result<(), Outcome> {
    let spec = input.receipt.spec;
    receipt_file::check_daemon_name(&input.files.path, input.startup()?, &spec.daemon, spec.daemon_id.as_deref())
}

/// Checks that the receipt's time lies within the life of its process.
pub(super) fn time(input: &FileInput) -> Result<(), Outcome> {
    let active = Moment(Duration::from_millis(input.startup()?.boot_age_ms));
    if active + CLOCK_PRECISION < input.main.started || active > input.receipt.daemon.at + READ_DELAY {
        let path = &input.files.path;
        let message = format!("{path} has a time outside the life of its process; its writer must use CLOCK_BOOTTIME");
        return Err(Outcome::new(Reason::ReceiptTimeInvalid, message));
    }
    Ok(())
}
