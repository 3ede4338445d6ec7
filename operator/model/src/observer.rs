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

/// The version of the protocol, which every request and frame states.
pub const SCHEMA: &str = "nodevouch.observer.v1";
/// The maximum size of a frame, in bytes. The largest frames are those that hold a registry's table.
pub const MAX_FRAME: usize = 2 << 20;
/// How often the reporter sends a heartbeat frame.
pub const HEARTBEAT: Duration = Duration::from_secs(1);
/// How soon after a request its snapshot must arrive.
pub const SNAPSHOT_DEADLINE: Duration = Duration::from_millis(250);
/// The maximum age of a snapshot that the executor uses.
pub const SNAPSHOT_AGE: Duration = Duration::from_millis(750);
/// How long the executor waits for a session's first frame.
pub const HANDSHAKE: Duration = Duration::from_secs(2);

/// A request for a snapshot, which is the only message that an executor can send.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub schema: String,
    pub request: u64,
    /// The name of a DaemonIdentity or, if `registry` is set, of an IdentityRegistry. Empty for the node as a whole.
    pub daemon: String,
    /// The daemon's unit. If the daemon is declared by a template, this says which instance is meant.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub unit: String,
    /// Whether `daemon` names an IdentityRegistry.
    #[serde(default)]
    pub registry: bool,
}

impl Request {
    pub fn is_for_node(&self) -> bool {
        self.daemon.is_empty()
    }
}

/// One message from the reporter to the executor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    pub schema: String,
    pub instance: String,
    /// The frame's number, which counts from 0 in each session.
    pub sequence: u64,
    /// A counter that increases whenever earlier evidence may no longer describe the host.
    pub epoch: u64,
    pub monotonic: Moment,
    pub cause: FrameCause,
    /// The node's network path, as an HMAC under a key that only this session of the reporter has.
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<Snapshot>,
}

/// Why a frame was sent.
#[derive(Clone, Copy, Debug, Display, PartialEq, Serialize, Deserialize)]
pub enum FrameCause {
    Hello,
    Heartbeat,
    Reply,
    // Each of the following begins a new epoch.
    Resumed,
    ClockStepped,
    InitReexecuted,
    PathChanged,
}

/// The reporter's answer to a [`Request`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    pub request: u64,
    /// When the reporter began to read the host for this snapshot.
    pub taken: Moment,
    /// An id that differs after any reboot, a soft one included. Empty if the reporter cannot tell.
    pub boot_id: String,
    /// What the reporter found. `None` if it has no such daemon, or cannot see its unit.
    #[serde(rename = "look")]
    pub unit_snapshot: Option<UnitSnapshot>,
}

/// The state of one daemon at one moment. For a registry, only `site`, `verdicts` and `worsened` are filled in. For the
/// node as a whole, only `init` and `unit.journal_damaged` are, and `busy` says that it is shutting down.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UnitSnapshot {
    pub unit: UnitEvidence,
    pub init: InitSystem,
    pub run: DaemonRun,
    /// The dependents that are fully up, each with an id that differs between its runs.
    #[serde(rename = "company")]
    pub running_dependents: BTreeMap<String, String>,
    /// The units that are down, and that starting this unit would pull in.
    #[serde(rename = "pulls")]
    pub would_start: BTreeSet<String>,
    /// When the main process started.
    pub started: Option<Moment>,
    /// Whether the unit has a job queued, or is between states.
    pub busy: bool,
    /// How often the init system has restarted the unit by itself.
    pub restarts: u32,
    pub can_reload: bool,
    /// Whether the init system must read the unit's files again before a start can load them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_daemon_reload: bool,
    /// The results for the daemon's identity, followed by those for its receipts and bindings. A declaration has one for
    /// each check that has not passed, the gravest first, or else one that has passed.
    pub verdicts: Vec<DeclarationResult>,
    /// Whether the daemon's identity is verified if its conformance is ignored.
    #[serde(rename = "sound")]
    pub verified_ignoring_conformance: bool,
    /// The directives that do not conform.
    pub findings: Vec<Directive>,
    /// When any verdict last got worse.
    pub worsened: Moment,
    /// When the oldest of the current health statements was observed. Zero if a binding has no current statement, and
    /// `None` if the daemon has no binding.
    #[serde(rename = "heard")]
    pub health_observed_at: Option<Moment>,
    /// When the oldest of the probes' latest successes began. `None` if the daemon has no probe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probed_at: Option<Moment>,
    /// For a registry, its state on this host.
    pub site: Option<Box<Site>>,
}

/// The latest result for one declaration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeclarationResult {
    /// The declaration, as `KIND/NAME`.
    pub declaration: String,
    pub reason: Reason,
    pub message: String,
}

impl fmt::Display for DeclarationResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is {}: {}", self.declaration, self.reason, self.message)
    }
}
