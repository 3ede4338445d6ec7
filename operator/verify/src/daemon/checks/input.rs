//! The inputs of the checks: one type for each variant of [`CheckFn`](super::table::CheckFn) that has a function.

use std::time::Duration;

use nodevouch_api::{Declared, IdentityCheckSpec, ReceiptCheckSpec};
use nodevouch_evidence::receipt::{Author, Event, Receipt};
use nodevouch_model::{
    conformance::Judgement,
    facts::{ConformanceFacts, DaemonFacts, Process, ReceiptFacts, Receipts, Unit, UnitDefinition},
    unit_file::UnitText,
};

use crate::daemon::{
    finding::Finding, history::History, liveness::Liveness, presence::Presence, staleness::Comparison,
};

/// The input of a DaemonIdentity's checks.
pub(in crate::daemon) struct IdentityInput<'a> {
    pub spec: &'a IdentityCheckSpec,
    pub facts: &'a DaemonFacts,
    pub presence: &'a Presence,
    pub history: &'a History,
}

/// The input of the checks of whether a daemon that is up also works.
pub(in crate::daemon) struct LivenessInput<'a> {
    pub daemon: &'a DaemonFacts,
    pub liveness: &'a Liveness,
}

/// One StartupReceipt, with what has been read and judged of its daemon.
#[derive(Clone, Copy)]
pub struct ReceiptInput<'a> {
    pub spec: &'a ReceiptCheckSpec,
    pub identity: &'a IdentityCheckSpec,
    /// The result of the identity's own checks, without its conformance.
    pub identity_finding: &'a Finding,
    pub daemon: &'a DaemonFacts,
    /// The receipt files, if the spec has a path.
    pub receipts: Option<&'a Receipts>,
    pub comparison: &'a Comparison,
}

impl<'a> ReceiptInput<'a> {
    pub(in crate::daemon) fn on_disk(self, definition: &'a UnitDefinition) -> DiskInput<'a> {
        DiskInput { spec: self.spec, daemon: self.daemon, definition, comparison: self.comparison }
    }

    /// Returns the specs that decide which checks apply.
    pub(in crate::daemon) fn declared(self) -> Declared<'a> {
        Declared { identity: self.identity, receipt: Some(self.spec) }
    }
}

/// The input of the checks of a receipt's file.
pub(in crate::daemon) struct FileInput<'a> {
    pub receipt: ReceiptInput<'a>,
    pub main: &'a Process,
    pub files: &'a Receipts,
}

/// The input of a StartupReceipt's checks of files, which need no process.
pub(in crate::daemon) struct DiskInput<'a> {
    pub spec: &'a ReceiptCheckSpec,
    pub daemon: &'a DaemonFacts,
    pub definition: &'a UnitDefinition,
    pub comparison: &'a Comparison,
}

/// The input of a StartupReceipt's checks of the main process.
pub(in crate::daemon) struct ProcessInput<'a> {
    pub spec: &'a ReceiptCheckSpec,
    pub daemon: &'a DaemonFacts,
    pub main: &'a Process,
    pub facts: &'a ReceiptFacts,
    /// The startup receipt, if one is declared and has passed the checks of its file.
    pub startup: Option<&'a Receipt>,
    pub timing: Timing,
    pub comparison: &'a Comparison,
    pub history: &'a mut History,
}

/// What a startup receipt says of its process.
pub(in crate::daemon) struct Stated<'a> {
    pub author: Author,
    pub executable: &'a str,
    pub version: &'a str,
}

impl<'a> ProcessInput<'a> {
    /// Whether a receipt file is declared, and has not passed its checks. Nothing that it would say is judged then.
    pub fn lacks_receipt_file(&self) -> bool {
        self.spec.path.is_some() && self.startup.is_none()
    }

    /// Returns what the startup receipt says. `None` if there is none that has passed its checks.
    pub fn stated(&self) -> Option<Stated<'a>> {
        match &self.startup?.event {
            Event::Started { author, executable, version } => Some(Stated { author: *author, executable, version }),
            Event::Stopped { .. } => None,
        }
    }
}

/// How long a start took. Both times are `None` if nothing says when the daemon became active.
#[derive(Clone, Copy)]
pub(in crate::daemon) struct Timing {
    pub start_to_active: Option<Duration>,
    /// Also `None` if this is not the first start in this boot.
    pub boot_to_active: Option<Duration>,
}

/// The input of the checks of `conformance` and `replaces`.
pub(in crate::daemon) struct ConformanceInput<'a> {
    pub spec: &'a IdentityCheckSpec,
    pub daemon: &'a DaemonFacts,
    pub facts: &'a ConformanceFacts,
    pub comparison: &'a Comparison,
    /// `None` without `conformance`. Also `None` if the unit is not loaded, which the identity's own checks report.
    pub profile: Option<Profile<'a>>,
    /// The identity's own checks have found a running process.
    pub running: bool,
}

/// A unit's files, and how they compare with its conformance level.
pub(in crate::daemon) struct Profile<'a> {
    pub unit: &'a Unit,
    pub text: UnitText,
    pub judgement: Judgement,
}
