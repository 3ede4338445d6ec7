//! A TransitionPolicy, with its defaults filled in and its time zones looked up.

use std::time::Duration;

use jiff::{Timestamp, civil::Time, tz::TimeZone};
use nodevouch_api::{Author, CountOrPercent, Day, InvalidSpec, Tier, TransitionPolicySpec, UnattributedStops};

/// Raise it when [`super::decide`] or the table of known units becomes stricter. That voids the open approvals.
const RULES_VERSION: u32 = 1;

#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub spec: TransitionPolicySpec,
    windows: Vec<Window>,
}

#[derive(Clone, Debug)]
struct Window {
    days: Vec<Day>,
    start: Time,
    end: Time,
    zone: TimeZone,
}

impl Policy {
    pub fn new(spec: TransitionPolicySpec) -> Result<Self, InvalidSpec> {
        let windows = spec.windows.iter().enumerate().map(|(index, window)| {
            let name = window.time_zone.as_deref().unwrap_or("UTC");
            let zone = TimeZone::get(name).map_err(|_| InvalidSpec {
                field: format!("spec.windows[{index}].timeZone"),
                problem: format!("must be an IANA time zone, such as Europe/Berlin, but is {name:?}"),
            })?;
            let [start, end] = [&window.start, &window.end].map(|time| time.parse().unwrap_or_default());
            Ok(Window { days: window.days.clone(), start, end, zone })
        });
        Ok(Self { windows: windows.collect::<Result<_, _>>()?, spec })
    }

    pub fn max_tier(&self) -> Tier {
        self.spec.max_tier.unwrap_or(Tier::Observe)
    }

    fn approvals(&self) -> (u32, u32) {
        (self.spec.approvals.unwrap_or(1), self.spec.approvals_for_service_accounts.unwrap_or(2))
    }

    /// `automatic` says that the proposer is the operator, behind which no one hides.
    pub fn approvals_for(&self, proposer: &Author, automatic: bool) -> u32 {
        let (anyone, service_account) = self.approvals();
        if proposer.is_service_account() && !automatic { anyone.max(service_account) } else { anyone }
    }

    pub fn accepts_stops(&self) -> bool {
        self.spec.unattributed_stops == Some(UnattributedStops::Accept)
    }

    pub fn approval_lifetime(&self) -> Duration {
        self.spec.approval_lifetime()
    }

    /// Of what decides. Pausing, braking, the windows and the budget leave approvals standing.
    pub fn version(&self) -> String {
        let deciding = (RULES_VERSION, self.max_tier(), self.approvals(), self.spec.service_accounts_may_approve);
        super::digest("nodevouch.policy.v1", &deciding).to_hex().chars().take(16).collect()
    }

    pub fn budget(&self, fleet: usize) -> usize {
        self.spec.max_unavailable.unwrap_or(CountOrPercent::Percent(10)).of(fleet as u32).max(1) as usize
    }

    /// By the clocks on the wall there, so a window keeps its hours when those change.
    pub fn is_open(&self, now: Timestamp) -> bool {
        let is_open = |Window { days, start, end, zone }: &Window| {
            let local = zone.to_datetime(now);
            let opens = |day: jiff::civil::Weekday| {
                days.is_empty() || days.iter().any(|listed| *listed as i8 == day.to_monday_zero_offset())
            };
            let (time, today) = (local.time(), local.weekday());
            match start < end {
                true => opens(today) && (*start..*end).contains(&time),
                false => (opens(today) && time >= *start) || (opens(today.previous()) && time < *end),
            }
        };
        self.windows.is_empty() || self.windows.iter().any(is_open)
    }
}
