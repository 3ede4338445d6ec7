//! Diagnostics: what a rule finds wrong with a manifest, a unit or a host.
//!
//! A rule can only object. Every rule runs, and all of their diagnostics are collected.

use std::fmt;

use nodevouch_api::{Outcome, Reason, Verdict, printable};
use serde::Serialize;
use strum::{Display, VariantArray};

/// A rule that has no [`Reason`], because no node reports it. `docs/reference/lint.md` explains each.
#[derive(Clone, Copy, Debug, Display, PartialEq, Serialize, VariantArray)]
pub enum Rule {
    // Rules for any declaration.
    ToleratesAll,
    UnitDisputed,
    CoreUnit,
    Loosened,
    // Rules for one version of a registry.
    RangeInvalid,
    RangeFull,
    NameInvalid,
    NameExcluded,
    NameRepeated,
    NumberOutOfRange,
    NumberRepeated,
    NumberSkipped,
    RowOutOfOrder,
    ServiceNameInvalid,
    ServiceNameRepeated,
    TextInvalid,
    MemberUnknown,
    SuccessorInvalid,
    NotRetired,
    QuarantineNotOver,
    PurgeInvalid,
    RegistriesOverlap,
    // Rules for an edit of a registry.
    SettingChanged,
    RowRemoved,
    RowRenumbered,
    RecordChanged,
    DateInvalid,
    PurgeUnverified,
    RegistryDeleted,
    // Rules for a unit file.
    DeviationInvalid,
    DeviationUnused,
    DirectiveOrder,
    DirectoryMode,
    ValueIgnored,
}

/// The name of what a diagnostic has found.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Code {
    Rule(Rule),
    /// The reason that a status would show for the same problem.
    Reason(Reason),
}

/// How serious a diagnostic is. Only a warning lets a check pass.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Error,
    Unknown,
    Warning,
}

// Ordered so that `min` picks the worst.
nodevouch_api::ranked!(Severity { Error = 0, Unknown = 1, Warning = 2 });

/// Where a diagnostic points.
#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    /// A field of the declaration, such as `spec.daemons[2].id`.
    Field(String),
    /// A file's path, and a line number that counts from 1.
    Line(String, usize),
}

/// One problem: what it is, where it is, and how to fix it.
#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    pub code: Code,
    pub severity: Severity,
    pub place: Place,
    pub message: String,
    pub fix: String,
}

impl Diagnostic {
    /// Creates a diagnostic. Its severity is Error, or Unknown for a reason whose verdict is Unknown.
    pub fn new(code: impl Into<Code>, place: impl Into<Place>, message: impl AsRef<str>, fix: impl AsRef<str>) -> Self {
        let code = code.into();
        let unknown = matches!(code, Code::Reason(reason) if reason.verdict() == Verdict::Unknown);
        Self {
            code,
            severity: if unknown { Severity::Unknown } else { Severity::Error },
            place: place.into(),
            message: printable(message.as_ref(), 1024),
            fix: printable(fix.as_ref(), 1024),
        }
    }

    /// Converts an outcome, whose message ends with its fix.
    pub fn of(outcome: &Outcome, place: impl Into<Place>) -> Self {
        let (message, fix) = outcome.finding_and_fix();
        Self::new(outcome.reason, place, message, fix.unwrap_or("correct it"))
    }

    /// Lowers the severity to Warning.
    pub fn warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    pub fn is_warning(&self) -> bool {
        self.severity == Severity::Warning
    }
}

/// Returns the first of the most severe diagnostics as an outcome, with a count of the others. `None` if there are only
/// warnings.
pub fn worst(diagnostics: &[Diagnostic]) -> Option<Outcome> {
    let counted = || diagnostics.iter().filter(|diagnostic| !diagnostic.is_warning());
    let Diagnostic { code, place, message, fix, .. } = counted().min_by_key(|diagnostic| diagnostic.severity)?;
    let more = match counted().count() - 1 {
        0 => String::new(),
        more => format!(" (and {more} more)"),
    };
    Some(match code {
        Code::Reason(reason) => Outcome::new(*reason, format!("{message}; {fix}{more}")),
        Code::Rule(_) => Outcome::new(Reason::InvalidSpec, format!("{place}: {message}; {fix}{more}")),
    })
}

impl From<Rule> for Code {
    fn from(rule: Rule) -> Self {
        Self::Rule(rule)
    }
}

impl From<Reason> for Code {
    fn from(reason: Reason) -> Self {
        Self::Reason(reason)
    }
}

impl<T: Into<String>> From<T> for Place {
    fn from(field: T) -> Self {
        Self::Field(field.into())
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rule(rule) => rule.fmt(f),
            Self::Reason(reason) => reason.fmt(f),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Field(field) => field.fmt(f),
            Self::Line(file, line) => write!(f, "{file}:{line}"),
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}: {}; {}", self.place, self.code, self.message, self.fix)
    }
}
