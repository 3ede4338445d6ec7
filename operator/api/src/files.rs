//! The files that a daemon loads: those that a StartupReceipt declares, and those that have changed since it loaded them.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::{FilePattern, Reason, Sha256, status::is_zero};

/// The maximum number of entries in a StartupReceipt's `files`.
pub const MAX_DECLARED_FILES: usize = 16;

/// A file, a directory or a glob that the daemon loads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeclaredFile {
    /// The absolute path of a file or a directory on the host. In any part of it, * matches any characters and ?
    /// matches one. It can stand for up to 256 files, and does not have to exist.
    pub path: FilePattern,
    /// The SHA-256 that the file must have. For a directory or a glob, this is the SHA-256 of what sha256sum prints for
    /// its files, sorted by path. If omitted, any content is accepted as long as the daemon has loaded it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sha256: Option<Sha256>,
}

/// What a file is to a daemon.
// The order only makes sorted output stable.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum FileRole {
    Config,
    Unit,
    Environment,
    Script,
    Executable,
    Library,
}

impl FileRole {
    /// The reason that a StartupReceipt has once a file with this role has changed.
    pub fn stale_reason(self) -> Reason {
        match self {
            Self::Config | Self::Unit | Self::Environment | Self::Script => Reason::FileChanged,
            Self::Executable => Reason::ExecutableReplaced,
            Self::Library => Reason::LibraryReplaced,
        }
    }
}

/// How a file differs from what the daemon has loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum FileChange {
    Changed,
    Added,
    Removed,
    MayHaveChanged,
    Unreadable,
}

impl FileChange {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Changed => "changed",
            Self::Added => "added",
            Self::Removed => "removed",
            Self::MayHaveChanged => "may have changed",
            Self::Unreadable => "cannot be read",
        }
    }
}

/// A file that is not as the daemon has loaded it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PendingFile {
    /// What the file is to the daemon: Config (listed in a StartupReceipt's files), Unit, Environment, Script,
    /// Executable or Library.
    pub role: FileRole,
    /// The file's path on the host.
    #[schemars(length(max = PendingFile::MAX_PATH))]
    pub path: String,
    /// Changed, Added, Removed, Unreadable, or MayHaveChanged (it is newer than the daemon, and no reporter saw what it
    /// held before).
    pub change: FileChange,
    /// The SHA-256 of the file on disk. Absent unless every user of the host can read the file.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub sha256: Option<String>,
    /// The line of the first syntax error, if this is a Config file in TOML, JSON or YAML that no longer parses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub syntax_error_line: Option<u32>,
}

impl PendingFile {
    /// The maximum length of `path`, in bytes.
    pub const MAX_PATH: usize = 256;
}

impl std::fmt::Display for PendingFile {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { role, path, change, sha256, syntax_error_line } = self;
        let digest = sha256.as_ref().map(|digest| format!(", SHA-256 {digest:.12}")).unwrap_or_default();
        let error = syntax_error_line.map(|line| format!(", SYNTAX ERROR in line {line}")).unwrap_or_default();
        write!(f, "{role} {path}: {}{digest}{error}", change.in_words())
    }
}

/// What a restart of a daemon would newly load on one node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PendingFiles {
    /// Identifies all of these files and their content. An approval is bound to this value.
    #[schemars(length(max = 64))]
    pub id: String,
    /// Up to 16 of the files. Those with a syntax error come first, and libraries last.
    #[schemars(length(max = PendingFiles::MAX_LISTED))]
    pub files: Vec<PendingFile>,
    /// How many more files there are.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub unlisted: u32,
    /// The fingerprints of the new content. A daemon whose loaded fingerprints include them all already runs it.
    /// Absent if it cannot be compared with another node's, because a file is not world-readable or is gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprints: Option<Fingerprints>,
}

impl PendingFiles {
    /// The maximum number of entries in `files`.
    pub const MAX_LISTED: usize = 16;
}

/// Short hashes of world-readable content, of eight hex digits each, sorted and joined.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Fingerprints(#[schemars(length(max = Fingerprints::MAX * Fingerprints::DIGITS))] Arc<str>);

impl Fingerprints {
    /// The maximum number of fingerprints.
    pub const MAX: usize = 256;
    const DIGITS: usize = 8;

    /// Makes the fingerprints of the first [`Self::MAX`] digests, which are in hex.
    pub fn of(digests: impl IntoIterator<Item = String>) -> Self {
        let shorten = |digest: String| format!("{digest:.0$}", Self::DIGITS);
        let mut all: Vec<_> = digests.into_iter().take(Self::MAX).map(shorten).collect();
        all.sort();
        all.dedup();
        Self(all.concat().into())
    }

    /// Whether each of the `others` is among these.
    pub fn includes(&self, others: &Self) -> bool {
        others.each().all(|other| self.each().any(|own| own == other))
    }

    fn each(&self) -> impl Iterator<Item = &[u8]> {
        self.0.as_bytes().chunks(Self::DIGITS)
    }
}
