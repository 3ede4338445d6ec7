//! The checks of what the main process runs: its executable, that file's digest, its arguments and its version.

use std::{path::Path, time::Duration};

use nodevouch_api::{FileRole, Outcome, Reason, ReceiptCheckSpec};
use nodevouch_evidence::{Digest, receipt::Receipt};
use nodevouch_model::{
    Moment,
    facts::{DaemonFacts, IdleFacts, OnDisk},
};

use super::input::ProcessInput;
use crate::daemon::{
    dating::{FileDate, compare_date},
    describe::display_name,
};

/// Checks that the process runs the declared file, and the file that its receipt names.
pub(super) fn executable(input: &mut ProcessInput) -> Result<(), Outcome> {
    check_declared_file(input)?;
    if let Some(receipt) = input.startup
        && let Some(stated) = input.stated()
    {
        check_stated_file(input, stated.executable)?;
        check_no_later_exec(input, receipt)?;
    }
    Ok(())
}

/// Fails if the process runs another file than the declared one, or a file that has since been replaced. Files are
/// compared by inode, so any path to the same file will do.
fn check_declared_file(input: &ProcessInput) -> Result<(), Outcome> {
    let ProcessInput { main, facts, .. } = input;
    let name = display_name(input.daemon);
    let running = &facts.running;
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
    let argv0 = Path::new(facts.argv.first().map_or("", String::as_str));
    let is_replaced = |on_disk: &OnDisk| {
        let mut started = input.comparison.with_role(FileRole::Executable).flat_map(|compared| &compared.differences);
        on_disk.path == running.path
            || on_disk.has_replaced(path, main, &running.path, argv0)
            || started.any(|program| Path::new(&program.path) == path && path.file_name() == running.path.file_name())
    };
    if on_disk.is_some_and(is_replaced) {
        return replaced(path);
    }
    let message = format!(
        "{name} runs {}, expected {}; correct spec.executable.path, or have a wrapper exec the daemon",
        running.path.display(),
        path.display()
    );
    Err(Outcome::new(Reason::WrongExecutable, message))
}

fn declared_path<'a>(input: &ProcessInput<'a>) -> Option<&'a str> {
    input.spec.executable.as_ref()?.path.as_deref()
}

/// Fails if the receipt names neither the running executable nor the declared one. A process keeps its PID and its
/// start ticks when it executes another program, and its receipt must not vouch for that program.
fn check_stated_file(input: &ProcessInput, stated: &str) -> Result<(), Outcome> {
    let facts = input.facts;
    let running = facts.running.path.to_string_lossy();
    if stated == running || Some(stated) == declared_path(input) {
        return Ok(());
    }
    let message = format!(
        "{} runs {running}, and its receipt names another executable; if a wrapper execs it, give the hook --executable",
        display_name(input.daemon)
    );
    Err(Outcome::new(Reason::WrongExecutable, message))
}

/// Fails if the process has executed a new build at the same path since its receipt was written.
fn check_no_later_exec(input: &mut ProcessInput, receipt: &Receipt) -> Result<(), Outcome> {
    let facts = input.facts;
    let running = &facts.running;
    let written = Moment(Duration::from_millis(receipt.boot_age_ms));
    let born_later = running.born.is_some_and(|born| compare_date(born, written, input.daemon) == FileDate::Later);
    let first_seen = *input.history.receipt_executable.get_or_insert(receipt.digest.clone(), running.file);
    if first_seen == running.file && !born_later {
        return Ok(());
    }
    let message = format!(
        "{} has executed a new {} since its receipt was written; restart it",
        display_name(input.daemon),
        running.path.display()
    );
    Err(Outcome::new(Reason::WrongExecutable, message))
}

/// Checks that the running executable has one of the declared digests. The result is `Hashing` until the file is read.
pub(super) fn digest(input: &mut ProcessInput) -> Result<(), Outcome> {
    let facts = input.facts;
    check_digest(input.spec, &facts.running.path, facts.running_digest, facts.is_world_readable)
}

/// Checks the file that a socket-activated service will run, as [`executable`] and [`digest`] will once it runs.
pub(in crate::daemon) fn check_idle_program(
    spec: &ReceiptCheckSpec,
    daemon: &DaemonFacts,
    facts: &IdleFacts,
) -> Result<(), Outcome> {
    let name = display_name(daemon);
    let wrong = |message| Err(Outcome::new(Reason::WrongExecutable, message));
    let Some(program) = &facts.program else {
        let message =
            format!("{name} is idle, and its unit does not show which file it would run; connect to start it");
        return if spec.executable.is_some() { Err(Outcome::new(Reason::Starting, message)) } else { Ok(()) };
    };
    let path = program.path.display();
    if program.file.is_none() {
        return wrong(format!("{name} would run {path}, which does not exist; install it"));
    }
    if let Some(declared) = facts.declared.as_ref().filter(|declared| declared.file != program.file) {
        let expected = declared.path.display();
        return wrong(format!(
            "{name} would run {path}, expected {expected}; correct spec.executable.path or the unit"
        ));
    }
    check_digest(spec, &program.path, facts.digest, facts.is_world_readable)
}

fn check_digest(
    spec: &ReceiptCheckSpec,
    path: &Path,
    found: Option<Digest>,
    is_world_readable: bool,
) -> Result<(), Outcome> {
    let Some(declared) = spec.executable.as_ref().filter(|declared| !declared.sha256.is_empty()) else {
        return Ok(());
    };
    let path = path.display();
    let found = found.ok_or_else(|| Outcome::new(Reason::Hashing, format!("reading {path}")))?.to_hex();
    if declared.sha256.iter().any(|digest| digest.is(&found)) {
        return Ok(());
    }
    let digest = if is_world_readable {
        format!("SHA-256 {found}")
    } else {
        "another SHA-256, which is not shown because it is not world-readable".into()
    };
    let message = format!("{path} has {digest}; install a build that spec.executable.sha256 lists, or list this one");
    Err(Outcome::new(Reason::WrongDigest, message))
}

/// Checks the command line. It may hold a secret, so the message gives only the position of the first difference.
pub(super) fn arguments(input: &mut ProcessInput) -> Result<(), Outcome> {
    let facts = input.facts;
    let declared = &input.spec.argv;
    let found = &facts.argv;
    let matches = |(declared, found): &(&String, &String)| argument_matches(declared, found);
    let matching_items = declared.iter().zip(found).take_while(matches).count();
    if declared.is_empty() || matching_items == declared.len().max(found.len()) {
        return Ok(());
    }
    let message = format!(
        "the command line of {} departs from spec.argv at item {matching_items}; correct one, and restart the daemon",
        display_name(input.daemon)
    );
    Err(Outcome::new(Reason::WrongArguments, message))
}

/// `*` stands only for a whole item, or for an option's whole value. If it could stand for a part, the verdicts would
/// disclose a secret letter by letter.
fn argument_matches(declared: &str, found: &str) -> bool {
    match declared.split_once('=') {
        Some((option, "*")) => found.split_once('=').is_some_and(|(name, _)| name == option),
        _ => declared == "*" || declared == found,
    }
}

/// Checks that the receipt states the declared version.
pub(super) fn version(input: &mut ProcessInput) -> Result<(), Outcome> {
    if input.lacks_receipt_file() {
        return Ok(());
    }
    let stated = input.stated().map(|stated| stated.version);
    let Some(declared) = input.spec.version.as_deref().filter(|declared| stated != Some(declared)) else {
        return Ok(());
    };
    let message = format!(
        "{} is not version {declared}; upgrade and restart it, or correct spec.version",
        display_name(input.daemon)
    );
    Err(Outcome::new(Reason::WrongVersion, message))
}
