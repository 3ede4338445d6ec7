//! The checks that a daemon runs the code and the configuration that are on disk.

use std::path::Path;

use nodevouch_api::{FileChange, FileRole, Outcome, Reason, ReceiptCheckSpec};
use nodevouch_evidence::Digest;
use nodevouch_model::facts::{DaemonFacts, FileContent, SetContent};

use super::input::{DiskInput, ProcessInput};
use crate::daemon::{
    describe::display_name,
    staleness::{ComparedSet, Comparison, Difference},
};

/// Checks the executables of the daemon's other processes, and the launcher that its unit starts.
pub(super) fn other_executables(input: &mut ProcessInput) -> Result<(), Outcome> {
    Compared::of(input).executables()
}

/// Checks the libraries of every process that a restart would replace.
pub(super) fn libraries(input: &mut ProcessInput) -> Result<(), Outcome> {
    Compared::of(input).mapped_code(FileRole::Library)
}

/// Checks the unit's files, its environment files, the daemon's scripts and the declared files.
pub(super) fn files(input: &mut ProcessInput) -> Result<(), Outcome> {
    Compared::of(input).sets(Reason::FileChanged)
}

/// Makes the checks that need no field of a StartupReceipt, for a daemon that has none. Returns those that do not pass.
pub fn staleness_without_receipt(daemon: &DaemonFacts, comparison: &Comparison) -> Vec<Outcome> {
    if daemon.processes.is_empty() {
        return Vec::new();
    }
    let compared = Compared { daemon, comparison, receipt: None };
    let results = [
        compared.executables(),
        compared.mapped_code(FileRole::Library),
        compared.sets(Reason::FileChanged),
        check_readable(comparison.of_receipt(None)),
    ];
    results.into_iter().filter_map(Result::err).collect()
}

/// Checks that each set of files could be compared.
pub(super) fn readable(input: &DiskInput) -> Result<(), Outcome> {
    check_readable(input.comparison.of_receipt(Some(input.spec)))
}

/// Checks each declared digest against the disk. [`files`] checks that the daemon has loaded what is there.
pub(super) fn digests(input: &DiskInput) -> Result<(), Outcome> {
    for (declared, expected) in input.spec.files.iter().filter_map(|file| Some((&file.path, file.sha256.as_ref()?))) {
        let compared = input.comparison.with_role(FileRole::Config).find(|compared| compared.set.name == **declared);
        let Some(compared) = compared else { continue };
        let content = compared.set.content.as_ref().map_err(Clone::clone)?;
        let found = digest_of(declared, content).to_hex();
        if expected.is(&found) {
            continue;
        }
        let what = if content.files.is_empty() {
            "has no file".into()
        } else if content.files.values().all(|file| file.public_digest().is_some()) {
            format!("has SHA-256 {found}")
        } else {
            "has another SHA-256, which is not shown because it is not world-readable".into()
        };
        let message = format!("{declared} {what}; restore it, or correct its sha256 in spec.files");
        return Err(Outcome::new(Reason::WrongFileDigest, message));
    }
    Ok(())
}

/// Returns the digest of the file at `path` or, for a directory or a glob, of what `sha256sum` prints for its files.
fn digest_of(path: &str, content: &SetContent) -> Digest {
    let line = |(path, file): (&String, &FileContent)| format!("{}  {path}\n", file.digest.to_hex());
    match content.files.iter().find(|(found, _)| Path::new(found) == Path::new(path)) {
        Some((_, file)) => file.digest,
        None => Digest::of(content.files.iter().map(line).collect::<String>().as_bytes()),
    }
}

/// A daemon's comparison with the disk, as far as it counts for one StartupReceipt, or for a daemon with none.
struct Compared<'a> {
    daemon: &'a DaemonFacts,
    comparison: &'a Comparison,
    receipt: Option<&'a ReceiptCheckSpec>,
}

impl<'a> Compared<'a> {
    fn of(input: &ProcessInput<'a>) -> Self {
        Self { daemon: input.daemon, comparison: input.comparison, receipt: Some(input.spec) }
    }

    fn executables(&self) -> Result<(), Outcome> {
        self.mapped_code(FileRole::Executable)?;
        self.sets(Reason::ExecutableReplaced)
    }

    fn mapped_code(&self, role: FileRole) -> Result<(), Outcome> {
        let code = self.comparison.code.as_ref().map_err(Clone::clone)?;
        let paths: Vec<_> = code.replaced.iter().filter(|code| code.role == role).map(|code| &code.path).collect();
        let Some(first) = paths.first() else {
            let uncompared = code.uncompared_library.as_ref().filter(|_| role == FileRole::Library);
            return uncompared.map_or(Ok(()), |(_, fault)| Err(fault.clone()));
        };
        let name = display_name(self.daemon);
        let message = format!(
            "{} was replaced or removed after {name} started{}; restart it",
            first.display(),
            others(paths.len())
        );
        Err(Outcome::new(role.stale_reason(), message))
    }

    /// Checks the sets of files whose change gives `reason`.
    fn sets(&self, reason: Reason) -> Result<(), Outcome> {
        let sets =
            self.comparison.of_receipt(self.receipt).filter(|compared| compared.set.role.stale_reason() == reason);
        let mut differences: Vec<_> =
            sets.flat_map(|compared| compared.differences.iter().map(|found| (compared.set.role, found))).collect();
        differences.sort_by_key(|(_, difference)| syntax_error_line(difference).is_none());
        let Some((_, first)) = differences.first() else { return Ok(()) };
        let has_only = |role| differences.iter().all(|(other, _)| *other == role);
        let can_reload = self.daemon.supervisor.systemd().is_some_and(|unit| unit.can_reload);
        let advice = match syntax_error_line(first) {
            Some(line) => format!("correct the syntax error in line {line} before you restart it"),
            None if self.comparison.needs_daemon_reload => "run systemctl daemon-reload, and restart it".into(),
            None if can_reload && has_only(FileRole::Config) => "reload or restart it".into(),
            None => "restart it".into(),
        };
        Err(Outcome::new(reason, format!("{}{}; {advice}", describe(first, self.daemon), others(differences.len()))))
    }
}

/// Checks that the daemon was started under the unit's files that are on disk, and that its next start will be.
pub(super) fn check_unit_is_in_effect(comparison: &Comparison, daemon: &DaemonFacts) -> Result<(), Outcome> {
    check_readable(comparison.with_role(FileRole::Unit))?;
    let difference = comparison.with_role(FileRole::Unit).find_map(|unit| unit.differences.first());
    let message = match difference.filter(|_| !daemon.processes.is_empty()) {
        _ if comparison.needs_daemon_reload => format!(
            "the files of {} are not the ones that are loaded; run systemctl daemon-reload, and restart it",
            display_name(daemon)
        ),
        Some(difference) => format!("{}; restart it", describe(difference, daemon)),
        // The caller has judged the files that are on disk, so it must not wait for a change of those to settle.
        None if comparison.unit_has_just_changed && !daemon.processes.is_empty() => {
            format!("the files of {} have just changed; restart it", display_name(daemon))
        }
        None => return Ok(()),
    };
    Err(Outcome::new(Reason::RestartRequired, message))
}

fn check_readable<'a>(mut sets: impl Iterator<Item = &'a ComparedSet>) -> Result<(), Outcome> {
    sets.try_for_each(|compared| compared.set.content.as_ref().map(drop).map_err(Clone::clone))
}

fn syntax_error_line(difference: &Difference) -> Option<u32> {
    difference.on_disk.as_ref()?.syntax_error_line
}

fn describe(Difference { path, change, on_disk }: &Difference, daemon: &DaemonFacts) -> String {
    let name = display_name(daemon);
    match change {
        FileChange::Changed => format!("{path} has changed since {name} loaded it"),
        FileChange::Added => format!("{path} was added after {name} loaded its files"),
        FileChange::Removed => format!("{path} was removed after {name} loaded it"),
        FileChange::MayHaveChanged if on_disk.is_none() => {
            format!("a file may have been removed from {path} since {name} loaded its files, while no reporter watched")
        }
        FileChange::MayHaveChanged | FileChange::Unreadable => {
            format!("{path} may have changed since {name} loaded its files, and no reporter saw what it held then")
        }
    }
}

/// Counts the files besides the one that a message names.
fn others(count: usize) -> String {
    match count {
        0 | 1 => String::new(),
        2 => " (and 1 other file)".into(),
        _ => format!(" (and {} other files)", count - 1),
    }
}
