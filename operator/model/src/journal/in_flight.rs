//! A transition that the executor has begun and not ended.

use nodevouch_api::{Cause, DaemonRun, Intent, Reason};
use serde::{Deserialize, Serialize};

use crate::Moment;

/// A transition that has begun and not ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InFlight {
    pub id: String,
    pub intent: Intent,
    pub boot_id: String,
    pub began: Moment,
    pub before: DaemonRun,
    pub restarts_before: u32,
    /// The reasons for which it was not verified before. An undo need not cure those.
    pub faults_before: Vec<Reason>,
    /// Every name of its unit.
    pub names: Vec<String>,
    /// The units that ran with it, or that its last stop took down.
    pub dependents: Vec<String>,
    pub acted: Option<Moment>,
    pub first: Option<DaemonRun>,
    pub undo: Option<Undo>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Undo {
    /// Why the change has failed.
    pub cause: Cause,
    pub restored: bool,
}

impl InFlight {
    /// No undo can then be expected to bring it up.
    pub fn was_down(&self) -> bool {
        self.faults_before.iter().any(|reason| reason.may_be_down())
    }
}
