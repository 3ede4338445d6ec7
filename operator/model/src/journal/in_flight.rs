//! A transition that the executor has begun and not ended.

use nodevouch_api::{Cause, DaemonRun, Intent, Reason};
use serde::{Deserialize, Serialize};

use crate::{Moment, action::HostOp};

/// A transition that has begun and not ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InFlight {
    /// The NodeTransition's `spec.id`.
    pub id: String,
    pub intent: Intent,
    /// The NodeTransition's `spec.proposalReason`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposal_reason: Option<String>,
    /// The boot in which the transition began.
    pub boot_id: String,
    /// When the transition began. During an undo, when the undo began or, later, when it restored the drop-in.
    pub began: Moment,
    /// The daemon's run before the action. During an undo, the run that the failed change led to, if there was one.
    pub before: DaemonRun,
    /// The init system's count of automatic restarts before the action.
    pub restarts_before: u32,
    /// The reasons why the daemon was not verified before the action. An undo does not have to fix these.
    pub faults_before: Vec<Reason>,
    /// All names of the daemon's unit.
    pub names: Vec<String>,
    /// The dependents that were running before the action, and those that an earlier stop of the unit took down.
    pub dependents: Vec<String>,
    /// When the init system finished the job. `None` until then.
    pub acted: Option<Moment>,
    /// The first run of the daemon that was seen after the action.
    #[serde(rename = "first")]
    pub first_run: Option<DaemonRun>,
    /// The undo, once a change has failed.
    pub undo: Option<Undo>,
    /// What was lost with the damaged journal that this transition, a Resolve, has set aside.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lost: Option<String>,
}

/// The return to the previous generation after a change has failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Undo {
    /// Why the change has failed.
    pub cause: Cause,
    /// Whether the previous drop-in is back, and loaded.
    pub restored: bool,
}

impl InFlight {
    /// Whether the journal shows a drop-in or an override for `unit` that the host may not have yet.
    pub fn has_half_changed(&self, unit: &str) -> bool {
        let host_op = HostOp::from(&self.intent);
        let concerns_unit = self.names.iter().chain(&self.dependents).any(|name| name == unit);
        concerns_unit && self.acted.is_none() && (host_op.writes_drop_in() || host_op.replaces_override())
    }

    /// Whether the daemon may have been down before the action. If so, an undo is not expected to bring it up.
    pub fn was_down(&self) -> bool {
        self.faults_before.iter().any(|reason| reason.may_be_down())
    }
}
