//! The TransitionPolicy kind: the cluster-wide settings that govern all proposals.

use std::time::Duration;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{MAX_DAEMONS, Tier};
use crate::{CountOrPercent, DurationString, InvalidSpec, ObjectName, deserialize::deserialize_spec, text::TimeOfDay};

const MAX_APPROVALS: u32 = 8;
const MAX_WINDOWS: usize = 32;
const LONGEST_APPROVAL: Duration = Duration::from_secs(24 * 3600);
const LIFETIME_RULE: &str = "must be from 1s to 24h";

/// Which actions can run without approval, how many approvals the others need, and when and on how many nodes at once
/// transitions can run.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "nodevouch.dev",
    version = "v1alpha1",
    kind = "TransitionPolicy",
    plural = "transitionpolicies",
    category = "nodevouch",
    doc = "A TransitionPolicy governs all TransitionProposals in the cluster. There can be only one, and it must be \
           named default. If it does not exist, the default of each field applies.",
    printcolumn(name = "Max Tier", type_ = "string", json_path = ".spec.maxTier"),
    printcolumn(name = "Paused", type_ = "boolean", json_path = ".spec.paused"),
    printcolumn(name = "Brake", type_ = "boolean", json_path = ".spec.deploymentBrake")
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TransitionPolicySpec {
    /// The highest tier of action that can run without approval, provided that no other rule requires one. With
    /// Observe, every action needs approval. Runtime covers Start, Restart, Reload, overrides, Rollback and Resolve.
    /// Tested also covers ApplyChange and SwitchGeneration, which count as a Rollback if they have its effect.
    /// Provision and Reboot always need approval. Defaults to Observe.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tier: Option<Tier>,
    /// The number of different users who must approve a proposal that needs approval. From 1 to 8. Defaults to 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_APPROVALS))]
    pub approvals: Option<u32>,
    /// The minimum number of approvals for a proposal that a service account created. A GitOps controller hides who
    /// wrote the commit, so with only one approval that person could approve their own change. Does not apply to the
    /// operator's own proposals. From 1 to 8. Defaults to 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_APPROVALS))]
    pub approvals_for_service_accounts: Option<u32>,
    /// If true, approvals from service accounts count. Approvals from agents never count. Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub service_accounts_may_approve: bool,
    /// How long an approval stays valid. The first node must start within this time of the approval's creation, and
    /// a rollout that then makes no progress for this long needs new approvals. From 1s to 24h. Defaults to 24h.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Lifetime>")]
    pub approval_lifetime: Option<DurationString>,
    /// The maximum number of nodes that can be in transition at once, across all proposals: a count, or a percentage of
    /// the cluster's nodes that is rounded down. At least one node is always allowed. Defaults to 10%.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_unavailable: Option<CountOrPercent>,
    /// What to do when a daemon with repair enabled is stopped outside nodevouch, for example by systemctl stop.
    /// Restore proposes a restart after 10 seconds. Accept treats the stop as intended, and infers an override.
    /// Defaults to Restore.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unattributed_stops: Option<UnattributedStops>,
    /// If true, transitions that would put a new binary or new settings into service wait. Rollbacks, repairs and other
    /// restarts continue. Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deployment_brake: bool,
    /// If true, the operator proposes a Reboot of the nodes that require one. That proposal always waits for approval,
    /// and needs the chart's executor.allowReboot. Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reboot_when_required: bool,
    /// The names of DaemonIdentities that are meant to restart often outside nodevouch, such as by a timer. Their
    /// restarts on many nodes raise no alert, and hold no rollout.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_DAEMONS))]
    pub ignore_restarts_of: Vec<ObjectName>,
    /// Set to true to pause all proposals. Nodes in progress finish, and no other node starts. Defaults to false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
    /// Maintenance windows. A node can start a transition only while one of them is open. If omitted, nodes can start
    /// at any time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_WINDOWS))]
    pub windows: Vec<MaintenanceWindow>,
}

/// What to do when a daemon with repair enabled is stopped outside nodevouch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum UnattributedStops {
    Restore,
    Accept,
}

crate::duration::bounded!(Lifetime, "1s", "24h", LIFETIME_RULE);

/// A recurring period in which nodes can start transitions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MaintenanceWindow {
    /// The days of the week on which the window opens. Defaults to every day.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 7))]
    pub days: Vec<Day>,
    /// The time of day at which the window opens, as HH:MM in quotes, such as "02:00".
    pub start: TimeOfDay,
    /// The time of day at which the window closes, as HH:MM in quotes. If this is not later than start, the window
    /// closes on the next day.
    pub end: TimeOfDay,
    /// The IANA time zone of days, start and end, such as Europe/Berlin. Defaults to UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64), extend("x-kubernetes-validations" = [{
        "rule": "self.matches('^[A-Z]') && self != 'Local' && timestamp('2026-01-01T00:00:00Z').getHours(self) >= 0",
        "message": "must be an IANA time zone, such as Europe/Berlin",
    }]))]
    pub time_zone: Option<String>,
}

/// A day of the week.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Day {
    Mon,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}

impl TransitionPolicySpec {
    /// The only name that a policy may have.
    pub const NAME: &str = "default";

    /// Parses a spec, applying the CRD's validation except for the check of time zones.
    pub fn parse(spec: &Value) -> Result<Self, InvalidSpec> {
        let spec: Self = deserialize_spec(spec)?;
        for (field, count) in
            [("approvals", spec.approvals), ("approvalsForServiceAccounts", spec.approvals_for_service_accounts)]
        {
            let fits = count.is_none_or(|count| (1..=MAX_APPROVALS).contains(&count));
            InvalidSpec::ensure(fits, field, &format!("must be from 1 to {MAX_APPROVALS}"))?;
        }
        let lifetime_in_range = (Duration::from_secs(1)..=LONGEST_APPROVAL).contains(&spec.approval_lifetime());
        InvalidSpec::ensure(lifetime_in_range, "approvalLifetime", LIFETIME_RULE)?;
        InvalidSpec::at_most("ignoreRestartsOf", spec.ignore_restarts_of.len(), MAX_DAEMONS)?;
        InvalidSpec::at_most("windows", spec.windows.len(), MAX_WINDOWS)?;
        Ok(spec)
    }

    /// The highest tier that may run without approval.
    pub fn max_tier(&self) -> Tier {
        self.max_tier.unwrap_or(Tier::Observe)
    }

    /// `approvals`, with the default applied.
    pub fn approvals(&self) -> u32 {
        self.approvals.unwrap_or(1)
    }

    /// `approvalsForServiceAccounts`, with the default applied.
    pub fn approvals_for_service_accounts(&self) -> u32 {
        self.approvals_for_service_accounts.unwrap_or(2)
    }

    /// `maxUnavailable`, with the default applied.
    pub fn max_unavailable(&self) -> CountOrPercent {
        self.max_unavailable.unwrap_or(CountOrPercent::Percent(10))
    }

    /// Whether the policy has `unattributedStops: Accept`.
    pub fn accepts_stops(&self) -> bool {
        self.unattributed_stops == Some(UnattributedStops::Accept)
    }

    /// The approval lifetime, with the default applied.
    pub fn approval_lifetime(&self) -> Duration {
        self.approval_lifetime.as_ref().map_or(LONGEST_APPROVAL, DurationString::duration)
    }
}
