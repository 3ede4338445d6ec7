//! What the main process is running.

use std::{path::Path, time::Duration};

use nodevouch_api::{Outcome, Reason};
use nodevouch_evidence::receipt::Receipt;
use nodevouch_model::{Moment, facts::Process};

use super::input::ProcessInput;
use crate::daemon::{
    dating::{Dated, dated},
    describe::subject,
};

pub(super) fn executable(input: &mut ProcessInput) -> Result<(), Outcome> {
    runs_declared_file(input)?;
    if let (Some(receipt), Some(stated)) = (input.written, input.stated()) {
        runs_stated_file(input, stated.executable)?;
        has_not_executed_another(input, receipt)?;
    }
    Ok(())
}

/// Files are compared by inode, so that any way of reaching the same file is as good as another.
fn runs_declared_file(input: &ProcessInput) -> Result<(), Outcome> {
    let ProcessInput { main, facts, .. } = input;
    let (name, running) = (subject(input.daemon), &facts.running);
    let replaced = |path: &Path| {
        let message = format!("{} was replaced or removed after {name} started; restart it", path.display());
        Err(Outcome::new(Reason::ExecutableReplaced, message))
    };
    let Some(declared) = declared_path(input) else {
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

fn declared_path<'a>(input: &ProcessInput<'a>) -> Option<&'a str> {
    input.spec.executable.as_ref()?.path.as_deref()
}

/// A process keeps its PID and its ticks when it executes another program, and its receipt must not follow it there.
fn runs_stated_file(input: &ProcessInput, stated: &str) -> Result<(), Outcome> {
    let facts = input.facts;
    let running = facts.running.path.to_string_lossy();
    if stated == running || Some(stated) == declared_path(input) {
        return Ok(());
    }
    let message = format!(
        "{} runs {running}, and its receipt names another executable; if a wrapper execs it, give the hook --executable",
        subject(input.daemon)
    );
    Err(Outcome::new(Reason::WrongExecutable, message))
}

/// Nor may it follow the process into a new build at the same path, which did not exist when it was written.
fn has_not_executed_another(input: &mut ProcessInput, receipt: &Receipt) -> Result<(), Outcome> {
    let facts = input.facts;
    let (running, written) = (&facts.running, Moment(Duration::from_millis(receipt.boot_age_ms)));
    let born_later = running.born.is_some_and(|born| dated(born, written, input.daemon) == Dated::Later);
    if *input.history.receipted.get(receipt.digest.clone(), running.file) == running.file && !born_later {
        return Ok(());
    }
    let message = format!(
        "{} has executed a new {} since its receipt was written; restart it",
        subject(input.daemon),
        running.path.display()
    );
    Err(Outcome::new(Reason::WrongExecutable, message))
}

pub(super) fn digest(input: &mut ProcessInput) -> Result<(), Outcome> {
    let facts = input.facts;
    let Some(declared) = input.spec.executable.as_ref().filter(|declared| !declared.sha256.is_empty()) else {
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
pub(super) fn arguments(input: &mut ProcessInput) -> Result<(), Outcome> {
    let facts = input.facts;
    let (declared, found) = (&input.spec.argv, &facts.argv);
    let same = declared.iter().zip(found).take_while(|(declared, found)| declared.as_bytes() == *found).count();
    if declared.is_empty() || same == declared.len().max(found.len()) {
        return Ok(());
    }
    let message = format!(
        "the command line of {} departs from spec.argv at item {same}; correct one, and restart the daemon",
        subject(input.daemon)
    );
    Err(Outcome::new(Reason::WrongArguments, message))
}

pub(super) fn version(input: &mut ProcessInput) -> Result<(), Outcome> {
    let stated = input.stated().map(|stated| stated.version);
    let Some(declared) = input.spec.version.as_deref().filter(|declared| stated != Some(declared)) else {
        return Ok(());
    };
    let message =
        format!("{} is not version {declared}; upgrade and restart it, or correct spec.version", subject(input.daemon));
    Err(Outcome::new(Reason::WrongVersion, message))
}
