//! What the main process is running.

use std::{path::Path, time::Duration};

use nodevouch_api::{Outcome, Reason};
use nodevouch_evidence::receipt::Receipt;

use super::{Case, History, subject};
use crate::{
    Moment,
    daemon::dating::{Dated, dated},
    facts::{Process, ReceiptFacts},
};

/// Files are compared by inode, so that any way of reaching the same file is as good as another.
pub(super) fn executable(case: Case, main: &Process, facts: &ReceiptFacts) -> Result<(), Outcome> {
    let (name, running) = (subject(case.daemon), &facts.running);
    let replaced = |path: &Path| {
        let message = format!("{} was replaced or removed after {name} started; restart it", path.display());
        Err(Outcome::new(Reason::ExecutableReplaced, message))
    };
    let Some(declared) = declared_path(case) else {
        return if running.unlinked { replaced(&running.path) } else { Ok(()) };
    };
    let path = Path::new(declared);
    let on_disk = facts.declared.as_ref();
    if on_disk.and_then(|on_disk| on_disk.file) == Some(running.file) {
        return Ok(());
    }
    // A binary that was moved aside, or a link that now leads to a new version, leaves the process with another path.
    let moved_on = on_disk.is_some_and(|on_disk| on_disk.changed > main.started && was_run_as(main, path));
    if moved_on || on_disk.is_some_and(|on_disk| on_disk.path == running.path) {
        return replaced(path);
    }
    let message = format!(
        "{name} runs {}, expected {}; correct spec.executable.path, or have a wrapper exec the daemon",
        running.path.display(),
        path.display()
    );
    Err(Outcome::new(Reason::WrongExecutable, message))
}

fn was_run_as(process: &Process, path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().iter().take(15).eq(process.command.as_bytes()))
}

fn declared_path(case: Case<'_>) -> Option<&str> {
    case.proof.executable.as_ref()?.path.as_deref()
}

/// A process keeps its PID and its ticks when it executes another program, and its receipt must not follow it there.
pub(super) fn stated(case: Case, stated: &str, facts: &ReceiptFacts) -> Result<(), Outcome> {
    let running = facts.running.path.to_string_lossy();
    if stated == running || Some(stated) == declared_path(case) {
        return Ok(());
    }
    let message = format!(
        "{} runs {running}, and its receipt names another executable; if a wrapper execs it, give the hook --executable",
        subject(case.daemon)
    );
    Err(Outcome::new(Reason::WrongExecutable, message))
}

/// Nor may it follow the process into a new build at the same path, which did not exist when it was written.
pub(super) fn not_succeeded(
    case: Case,
    receipt: &Receipt,
    facts: &ReceiptFacts,
    history: &mut History,
) -> Result<(), Outcome> {
    let (running, written) = (&facts.running, Moment(Duration::from_millis(receipt.boot_age_ms)));
    let born_later = running.born.is_some_and(|born| dated(born, written, case.daemon) == Dated::Later);
    if *history.receipted.get(receipt.digest.clone(), running.file) == running.file && !born_later {
        return Ok(());
    }
    let message = format!(
        "{} has executed a new {} since its receipt was written; restart it",
        subject(case.daemon),
        running.path.display()
    );
    Err(Outcome::new(Reason::WrongExecutable, message))
}

pub(super) fn digest(case: Case, facts: &ReceiptFacts) -> Result<(), Outcome> {
    let Some(declared) = case.proof.executable.as_ref().filter(|declared| !declared.sha256.is_empty()) else {
        return Ok(());
    };
    let path = facts.running.path.display();
    let found = facts.running_digest.ok_or_else(|| Outcome::new(Reason::Hashing, format!("reading {path}")))?.to_hex();
    if declared.sha256.iter().any(|digest| digest.is(&found)) {
        return Ok(());
    }
    let message =
        format!("{path} has SHA-256 {found}; install a build that spec.executable.sha256 lists, or list this one");
    Err(Outcome::new(Reason::WrongDigest, message))
}

/// A command line may hold a secret, so the message gives only the place.
pub(super) fn arguments(case: Case, facts: &ReceiptFacts) -> Result<(), Outcome> {
    let (declared, found) = (&case.proof.argv, &facts.argv);
    let same = declared.iter().zip(found).take_while(|(declared, found)| declared.as_bytes() == *found).count();
    if declared.is_empty() || same == declared.len().max(found.len()) {
        return Ok(());
    }
    let message = format!(
        "the command line of {} departs from spec.argv at item {same}; correct one, and restart the daemon",
        subject(case.daemon)
    );
    Err(Outcome::new(Reason::WrongArguments, message))
}

pub(super) fn version(case: Case, stated: Option<&str>) -> Result<(), Outcome> {
    let Some(declared) = case.proof.version.as_deref().filter(|declared| stated != Some(declared)) else {
        return Ok(());
    };
    let message =
        format!("{} is not version {declared}; upgrade and restart it, or correct spec.version", subject(case.daemon));
    Err(Outcome::new(Reason::WrongVersion, message))
}
