//! A TransitionPolicy, with its defaults filled in and its time zones looked up.

use std::time::Duration;

use jiff::{
    Timestamp,
    civil::{Time, Weekday},
    tz::TimeZone,
};
use nodevouch_api::{Author, Day, InvalidSpec, Tier, TransitionPolicySpec};

use super::digest::digest;

/// The version of the decision rules. Raising it voids the approvals of the proposals that have not ended. Stricter
/// rules and new facts apply to those proposals anyway, so raise it only if their approvers must look again.
const RULES_VERSION: u32 = 1;

/// A TransitionPolicy that is valid. The default is that of a cluster which has none.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub spec: TransitionPolicySpec,
    windows: Vec<Window>,
}

/// A time in which nodes may start. If `end` is not after `start`, the window passes midnight.
#[derive(Clone, Debug)]
struct Window {
    /// The days on which the window opens. Empty means every day.
    days: Vec<Day>,
    start: Time,
    end: Time,
    zone: TimeZone,
}

impl Policy {
    /// Fails if a window names a time zone that does not exist.
    pub fn new(spec: TransitionPolicySpec) -> Result<Self, InvalidSpec> {
        let windows = spec.windows.iter().enumerate().map(|(index, window)| {
            let name = window.time_zone.as_deref().unwrap_or("UTC");
            let zone = TimeZone::get(name).map_err(|_| InvalidSpec {
                field: format!("spec.windows[{index}].timeZone"),
                problem: format!("must be an IANA time zone, such as Europe/Berlin, but is {name:?}"),
            })?;
            let start = window.start.parse().unwrap_or_default();
            let end = window.end.parse().unwrap_or_default();
            Ok(Window { days: window.days.clone(), start, end, zone })
        });
        Ok(Self { windows: windows.collect::<Result<_, _>>()?, spec })
    }

    /// The highest tier that may run without approval.
    pub fn max_tier(&self) -> Tier {
        self.spec.max_tier()
    }

    /// How many approvals a proposal needs in general, and how many if a service account has made it.
    fn approvals(&self) -> (u32, u32) {
        (self.spec.approvals(), self.spec.approvals_for_service_accounts())
    }

    /// How many approvals a proposal of `proposer` needs, if it needs any. A service account's may need more, because a
    /// person could hide behind it. No one hides behind a proposal that the operator makes unattended.
    pub fn approvals_for(&self, proposer: &Author, is_unattended: bool) -> u32 {
        let (anyone, service_account) = self.approvals();
        if proposer.is_service_account() && !is_unattended { anyone.max(service_account) } else { anyone }
    }

    /// How old an approval may be when the first node starts, and how long a rollout may make no progress.
    pub fn approval_lifetime(&self) -> Duration {
        self.spec.approval_lifetime()
    }

    /// A digest of the fields that decisions depend on. A new version voids approvals. Pausing, braking, the windows
    /// and the budget are left out, so they void none.
    pub fn version(&self) -> String {
        let deciding = (RULES_VERSION, self.max_tier(), self.approvals(), self.spec.service_accounts_may_approve);
        digest("nodevouch.policy.v1", &deciding).to_hex().chars().take(16).collect()
    }

    /// How many of the cluster's `nodes` may be in transition at once, across all proposals.
    pub fn budget(&self, nodes: usize) -> usize {
        self.spec.max_unavailable().of(nodes as u32).max(1) as usize
    }

    /// Whether the windows let a node start at `now`. A policy with no windows always does.
    pub fn has_open_window(&self, now: Timestamp) -> bool {
        self.windows.is_empty() || self.windows.iter().any(|window| window.is_open(now))
    }
}

impl Window {
    /// Compares local times, so that a window keeps its hours when daylight saving time begins or ends.
    fn is_open(&self, now: Timestamp) -> bool {
        let local = self.zone.to_datetime(now);
        let time = local.time();
        let today = local.weekday();
        if self.start < self.end {
            self.opens_on(today) && (self.start..self.end).contains(&time)
        } else {
            (self.opens_on(today) && time >= self.start) || (self.opens_on(today.previous()) && time < self.end)
        }
    }

    fn opens_on(&self, weekday: Weekday) -> bool {
        let day = match weekday {
            Weekday::Monday => Day::Mon,
            Weekday::Tuesday => Day::Tue,
            Weekday::Wednesday => Day::Wed,
            Weekday::Thursday => Day::Thu,
            Weekday::Friday => Day::Fri,
            Weekday::Saturday => Day::Sat,
            Weekday::Sunday => Day::Sun,
        };
        self.days.is_empty() || self.days.contains(&day)
    }
}
