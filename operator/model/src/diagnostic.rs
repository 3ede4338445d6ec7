//! What a rule has against a manifest, a unit or a host. Rules can only object, and all objections are collected.

use std::fmt;

use nodevouch_api::{Outcome, Reason, Verdict, printable};
use serde::Serialize;
use strum::{Display, VariantArray};

/// The rules whose breach no node reports. `docs/reference/lint.md` has each.
#[derive(Clone, Copy, Debug, Display, PartialEq, Serialize, VariantArray)]
pub enum Rule {
    // Of one registry.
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
    // Of an edit.
    SettingChanged,
    RowRemoved,
    RowRenumbered,
    RecordChanged,
    DateInvalid,
    PurgeUnverified,
    RegistryDeleted,
    // Of a unit file.
    DeviationInvalid,
    DeviationUnused,
    DirectiveOrder,
    DirectoryMode,
    ValueIgnored,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Code {
    Rule(Rule),
    /// What a status would say.
    Reason(Reason),
}

// Ordered from worst to best.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Error,
    Unknown,
    Warning,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    /// Of the declaration, such as `spec.daemons[2].id`.
    Field(String),
    Line(String, usize),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    pub code: Code,
    pub severity: Severity,
    pub place: Place,
    pub message: String,
    pub fix: String,
}

impl Diagnostic {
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

    /// From an outcome, whose message ends in its cure.
    pub fn of(outcome: &Outcome, place: impl Into<Place>) -> Self {
        let (message, fix) = outcome.finding_and_cure();
        Self::new(outcome.reason, place, message, fix.unwrap_or("correct it"))
    }

    pub fn warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    pub fn is_warning(&self) -> bool {
        self.severity == Severity::Warning
    }
}

/// The worst of the objections as a verdict, unless all are warnings.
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
