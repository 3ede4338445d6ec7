//! The observer link: the frames that a reporter sends to its executor. Each is JSON behind a four-byte length.
//!
//! `Epochs` in `nodevouch-verify` is the reporter's half, and `Session` in `nodevouch-execute` is the executor's.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    time::Duration,
};

use nodevouch_api::{DaemonRun, Directive, Reason, UnitEvidence};
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::{Moment, init::InitSystem, registry::provision::Site};

pub const SCHEMA: &str = "nodevouch.observer.v1";
/// The largest is the one with a registry's table.
pub const MAX_FRAME: usize = 2 << 20;
pub const HEARTBEAT: Duration = Duration::from_secs(1);
pub const SNAPSHOT_DEADLINE: Duration = Duration::from_millis(250);
pub const SNAPSHOT_AGE: Duration = Duration::from_millis(750);
pub const HANDSHAKE: Duration = Duration::from_secs(2);

/// All that an executor can say.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub schema: String,
    pub request: u64,
    pub daemon: String,
    /// That is the name of a registry.
    #[serde(default)]
    pub registry: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    pub schema: String,
    pub instance: String,
    /// From 0 in each session.
    pub sequence: u64,
    pub epoch: u64,
    pub monotonic: Moment,
    pub cause: FrameCause,
    /// The node's network path, as an HMAC under a key that only this session of the reporter has.
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<Snapshot>,
}

#[derive(Clone, Copy, Debug, Display, PartialEq, Serialize, Deserialize)]
pub enum FrameCause {
    Hello,
    Heartbeat,
    Reply,
    // The epoch has turned.
    Resumed,
    ClockStepped,
    InitReexecuted,
    PathChanged,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    pub request: u64,
    /// When the look began.
    pub taken: Moment,
    pub boot_id: String,
    /// Absent if the reporter has no such daemon, or cannot see its unit.
    pub look: Option<UnitSnapshot>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UnitSnapshot {
    pub unit: UnitEvidence,
    pub init: InitSystem,
    pub run: DaemonRun,
    /// The dependents that are fully up, each with what tells one of its runs from the next.
    pub company: BTreeMap<String, String>,
    /// The units that are down, and that a start of it would start.
    pub pulls: BTreeSet<String>,
    /// When that process started.
    pub started: Option<Moment>,
    /// Init is in the middle of something with it.
    pub busy: bool,
    /// How often init has brought it back by itself.
    pub restarts: u32,
    pub can_reload: bool,
    /// Of its identity, and then of its receipts and bindings.
    pub verdicts: Vec<DeclarationResult>,
    /// Its identity is verified, if its conformance is left aside.
    pub sound: bool,
    /// The directives that do not conform.
    pub findings: Vec<Directive>,
    /// When any verdict last got worse.
    pub worsened: Moment,
    /// If it has bindings, when the oldest of their current statements was observed.
    pub heard: Option<Moment>,
    /// Of a registry, which has only this and its verdict.
    pub site: Option<Box<Site>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeclarationResult {
    pub declaration: String,
    pub reason: Reason,
    pub message: String,
}

impl fmt::Display for DeclarationResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is {}: {}", self.declaration, self.reason, self.message)
    }
}
