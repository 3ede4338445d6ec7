//! What a reporter says of a daemon's unit. The operator and the executor decide on a transition from this.

use std::{collections::BTreeSet, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::{DropInUnsupported, Generations, OverrideEvidence, UnattributedExit};
use crate::{Disruption, Exit, Fingerprints, PendingFiles, status::is_zero};

/// The maximum number of units that one action may affect on one node.
pub const MAX_AFFECTED: usize = 64;

/// The state of a daemon's unit on one node, and the running units that an action on it would affect.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UnitEvidence {
    /// The unit's canonical name. For an OpenRC service, this is the service's name with .service appended.
    #[schemars(length(max = 256))]
    pub name: String,
    /// The unit's other names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_AFFECTED), inner(length(max = 256)))]
    pub aliases: Vec<String>,
    /// The unit's state: Running, Stopped, Failed, Respawning (the init system is about to restart it) or Changing
    /// (between states, such as starting or stopping).
    pub state: UnitState,
    /// The systemd invocation id of the unit's current or most recent run.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32))]
    pub invocation_id: Option<String>,
    /// How the unit's last run ended. Absent while the unit runs, unless the init system has restarted it by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_exit: Option<Box<Exit>>,
    /// How often the init system has restarted the unit by itself, since the last start that someone asked for. In a
    /// crash loop this is rounded down to a power of two, so that the loop does not cause a write for each restart.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub restarts: u32,
    /// The running units that stop or restart when this unit does.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_AFFECTED), inner(length(max = 256)))]
    pub dependents: Vec<String>,
    /// The running units that stop when this unit starts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_AFFECTED), inner(length(max = 256)))]
    pub conflicts: Vec<String>,
    /// The running units that reload when this unit does.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_AFFECTED), inner(length(max = 256)))]
    pub reloads: Vec<String>,
    /// The units of other DaemonIdentities that are down, and that start when this unit starts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_AFFECTED), inner(length(max = 256)))]
    pub starts: Vec<String>,
    /// The units of other DaemonIdentities that this unit is ordered after, as by After=.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_AFFECTED), inner(length(max = 256)))]
    pub after: Vec<String>,
    /// True if neither the unit, nor a socket or a timer that starts it, is enabled.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub not_enabled: bool,
    /// True if an action on this unit would affect more units than the lists can hold.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    /// True if the init system has an unfinished job for this unit, or for a unit that stops or restarts with it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_job: bool,
    /// True if the daemon is declared with a probe that needs an answer from it, which any kind but tcpSocket does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_probed: bool,
    /// True if the daemon's probes or children now fail, and all of them have worked earlier in this run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lapsed: bool,
    /// True if the unit has no way to reload.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cannot_reload: bool,
    /// What else a stop or restart would kill, because it is in the cgroup of this unit or of a dependent, and KillMode
    /// does not spare it. DataInterruption stands for container shims, and SessionLoss for login sessions.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(length(max = 8))]
    pub kills: BTreeSet<Disruption>,
    /// The files that have changed since the daemon loaded them, and that a restart would load. Absent if there are
    /// none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending: Option<Arc<PendingFiles>>,
    /// True while one of the daemon's files is being written or hashed. No restart is decided or begun until then.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub files_changing: bool,
    /// The fingerprints of the world-readable code and files that the daemon has loaded. They show whether another
    /// node's pending files already run here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loaded: Option<Fingerprints>,
    /// The override that applies to the unit. Absent if there is none.
    #[serde(rename = "override", skip_serializing_if = "Option::is_none")]
    pub override_: Option<Box<OverrideEvidence>>,
    /// The name of the TransitionProposal whose stop of the unit has ended, and whose approval covers starting it
    /// again. Set only while the unit is still down.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub start_approved_with: Option<String>,
    /// Set if the unit went down in this boot and no transition or override accounts for it. Crashed means that it
    /// failed or was killed, and Stopped that it stopped cleanly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ending: Option<UnattributedExit>,
    /// The saved versions of the drop-in that nodevouch manages for this unit. Absent if the unit has never had one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generations: Option<Generations>,
    /// Why the unit cannot have a managed drop-in: NeedsSystemd (it is not a systemd service) or ReadOnly
    /// (/etc/systemd/system is read-only). Absent if it can have one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unchangeable: Option<DropInUnsupported>,
    /// The unit on this node whose last change could not be undone. While this is set, the node refuses every
    /// transition except Resolve.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub blocked_by: Option<String>,
    /// True if the executor has journaled a change or an override for this unit, and has not finished carrying it out.
    /// The fields generations and override may then differ from the host, so no proposal is decided on them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub half_changed: bool,
    /// True if the executor's journal on this node is damaged. A Resolve sets it aside.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub journal_damaged: bool,
}

impl UnitEvidence {
    /// The unit's canonical name, followed by its aliases.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        [&self.name].into_iter().chain(&self.aliases)
    }

    /// The override on this unit itself, ignoring one that applies only because another unit's stop took this one down.
    pub fn own_override(&self) -> Option<&OverrideEvidence> {
        self.override_.as_deref().filter(|found| found.through.is_none())
    }

    /// Whether the unit is under an override that a user set, as opposed to an inferred one.
    pub fn has_explicit_override(&self) -> bool {
        self.override_.as_ref().is_some_and(|found| found.holder.is_some())
    }
}

/// A unit's state, in terms that are the same for every init system.
#[derive(Clone, Copy, Debug, Default, Display, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum UnitState {
    Running,
    Stopped,
    Failed,
    Respawning,
    #[default]
    Changing,
}

impl UnitState {
    /// Whether the unit is down, and the init system is not bringing it back.
    pub fn is_down(self) -> bool {
        match self {
            Self::Stopped | Self::Failed => true,
            Self::Running | Self::Respawning | Self::Changing => false,
        }
    }
}
