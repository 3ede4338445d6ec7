//! How `nodevouch logs` asks a reporter for a daemon's log, and the answer.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::reason::MAX_MESSAGE;

const DAEMON: &str = "nodevouch.dev/logs-daemon";
const USER: &str = "nodevouch.dev/logs-user";
const LINES: &str = "nodevouch.dev/logs-lines";
const KEY: &str = "nodevouch.dev/logs-key";

/// A request, which is stored in annotations on the node's NodeReport. The chart's admission policy `nodevouch-logs`
/// checks that `user` is the caller, and has the verb `logs` on `daemon`.
#[derive(Clone, Debug, PartialEq)]
pub struct LogRequest {
    /// The name of a DaemonIdentity.
    pub daemon: String,
    pub user: String,
    pub lines: usize,
    /// The public key, in base64, to which the answer is encrypted. The caller makes one for each request.
    pub key: String,
}

impl LogRequest {
    /// The most lines in one answer.
    pub const MAX_LINES: usize = 1000;
    /// The names of a request's annotations.
    pub const ANNOTATIONS: [&str; 4] = [DAEMON, USER, LINES, KEY];

    /// Returns the request in a NodeReport's annotations, if they have a whole one.
    pub fn from_annotations(annotations: &BTreeMap<String, String>) -> Option<Self> {
        Some(Self {
            daemon: annotations.get(DAEMON).filter(|name| name.len() <= 253)?.clone(),
            user: annotations.get(USER)?.clone(),
            lines: annotations.get(LINES)?.parse::<usize>().ok()?.min(Self::MAX_LINES),
            key: annotations.get(KEY).filter(|key| key.len() <= 64)?.clone(),
        })
    }

    pub fn annotations(&self) -> BTreeMap<&'static str, String> {
        let Self { daemon, user, lines, key } = self.clone();
        [(DAEMON, daemon), (USER, user), (LINES, lines.to_string()), (KEY, key)].into()
    }
}

/// The reporter's answer to a request for a daemon's log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SealedLog {
    /// The public key of the request that this answers.
    #[schemars(length(max = 64))]
    pub key: String,
    /// The lines, encrypted to that key, in base64. Only the caller can read them.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = LogExcerpt::MAX_BYTES * 3 / 2))]
    pub sealed: Option<String>,
    /// Why there are no lines. Absent on success.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_MESSAGE))]
    pub fault: Option<String>,
}

/// What [`SealedLog::sealed`] holds, as JSON.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LogExcerpt {
    /// Oldest first.
    pub lines: Vec<LogLine>,
    /// Why older lines that were asked for are missing, if any are.
    pub cut_short: Option<String>,
}

impl LogExcerpt {
    /// The most bytes of JSON in the lines.
    pub const MAX_BYTES: usize = 64 << 10;
}

/// One entry of the journal. Its text is as the daemon wrote it, and must be escaped before it is shown.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct LogLine {
    pub time: Timestamp,
    /// The program and its process id, as in `sshd[812]`.
    pub source: String,
    pub message: String,
}
