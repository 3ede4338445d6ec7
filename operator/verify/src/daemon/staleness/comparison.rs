//! [`Comparison`]: how the files on disk differ from those that a daemon has loaded.

use std::sync::Arc;

use nodevouch_api::{FileChange, FileRole, Outcome, Reason, ReceiptCheckSpec};
use nodevouch_model::{
    Moment,
    facts::{Code, FileContent, FileSet, ReplacedCode},
};

/// The result of comparing one daemon's files and code with the disk.
#[derive(Clone, Debug)]
pub struct Comparison {
    pub(in crate::daemon) sets: Vec<ComparedSet>,
    pub code: Result<Arc<Code>, Outcome>,
    /// The init system has not loaded the content that the unit's files have now, or is not known to have.
    pub(in crate::daemon) needs_daemon_reload: bool,
    /// The unit's files have changed too recently to count in `sets`.
    pub(in crate::daemon) unit_has_just_changed: bool,
    /// When to compare again. `None` unless a file has changed too recently to count yet.
    pub settles_at: Option<Moment>,
}

#[derive(Clone, Debug)]
pub(in crate::daemon) struct ComparedSet {
    pub set: FileSet,
    pub differences: Vec<Difference>,
}

/// A file that is not as the daemon has loaded it.
#[derive(Clone, Debug)]
pub(in crate::daemon) struct Difference {
    pub path: String,
    pub change: FileChange,
    /// `None` if no file is at the path.
    pub on_disk: Option<FileContent>,
}

impl Comparison {
    /// The comparison for a daemon whose host cannot be read.
    pub fn unreadable(fault: Outcome) -> Self {
        Self {
            sets: Vec::new(),
            code: Err(fault),
            needs_daemon_reload: false,
            unit_has_just_changed: false,
            settles_at: None,
        }
    }

    /// Drops the file that the unit starts if the main process runs that very file, whatever its date and its earlier
    /// content. Also drops it while it is being hashed, if it is known to have been replaced anyway.
    pub(super) fn leave_out_running_executable(&mut self) {
        let Ok(code) = &self.code else { return };
        let is_replaced = code.replaced.iter().any(|replaced| replaced.role == FileRole::Executable);
        self.sets.retain(|ComparedSet { set, .. }| {
            let is_hashing = set.content.as_ref().is_err_and(|outcome| outcome.reason == Reason::Hashing);
            set.role != FileRole::Executable || !(code.is_started_directly || (is_replaced && is_hashing))
        });
    }

    pub(in crate::daemon) fn with_role(&self, role: FileRole) -> impl Iterator<Item = &ComparedSet> {
        self.sets.iter().filter(move |compared| compared.set.role == role)
    }

    /// The sets that count for one StartupReceipt, or for a daemon with none. That leaves out those that only another
    /// receipt declares.
    pub(in crate::daemon) fn of_receipt(&self, spec: Option<&ReceiptCheckSpec>) -> impl Iterator<Item = &ComparedSet> {
        self.sets.iter().filter(move |ComparedSet { set, .. }| {
            !set.is_declared || spec.is_some_and(|spec| spec.files.iter().any(|file| *file.path == set.name))
        })
    }

    pub(in crate::daemon) fn replaced_code(&self) -> &[ReplacedCode] {
        self.code.as_ref().map_or(&[], |code| &code.replaced)
    }

    /// Whether a start would not load the unit's files that are on disk, unless the init system reads them first.
    pub fn start_needs_daemon_reload(&self) -> bool {
        // systemd goes by modification times, so it may not have noticed a change.
        self.needs_daemon_reload || self.with_role(FileRole::Unit).any(|unit| !unit.differences.is_empty())
    }

    /// Whether a declared path can be read, and has files or is known to have had none since the daemon loaded it.
    pub fn is_worth_declaring(&self, path: &str) -> bool {
        self.with_role(FileRole::Config).filter(|compared| compared.set.name == path).any(|compared| {
            compared
                .set
                .content
                .as_ref()
                .is_ok_and(|content| !content.files.is_empty() || compared.differences.is_empty())
        })
    }
}
