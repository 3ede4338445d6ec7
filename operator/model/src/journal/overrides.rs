//! What transitions have left in force on a node: overrides, generations, and a block. The executor keeps it in its
//! journal, and the reporter reads it from there.

use std::{collections::BTreeMap, time::Duration};

use nodevouch_api::{Generation, Generations, Override, Step, TransitionReason::UndoFailed, TransitionRecord};
use serde::{Deserialize, Serialize};

use super::in_flight::InFlight;
use crate::{
    Clocks, Moment,
    action::{HostOp, JournalOp},
    change,
};

/// For how long after an override with `thenStart` has ended its approval covers the start.
const START_WITHIN: Duration = Duration::from_secs(24 * 3600);

/// The overrides and generations of every unit on one node, and whether the node is blocked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeOverrides {
    /// Each unit's record, by the unit's canonical name.
    units: BTreeMap<String, UnitRecord>,
    /// The unit whose undo has failed.
    pub blocked_by: Option<String>,
}

/// What transitions have left in force for one unit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct UnitRecord {
    /// The unit's override. It stays here after it has expired.
    #[serde(rename = "held")]
    override_: Option<ActiveOverride>,
    /// The start that is due because an override with `thenStart` has been lifted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    start_after_lift: Option<DueStart>,
    generations: Generations,
    /// The boot that the following fields are about.
    boot_id: String,
    /// The dependents that went down with the unit, and have not been started again.
    #[serde(rename = "tookDown")]
    stopped_dependents: Vec<String>,
    /// When an override was last set or lifted. That accounts for any stop of the unit, or of `stopped_dependents`, up
    /// to this moment.
    #[serde(rename = "accounted")]
    accounted_until: Option<Moment>,
}

/// A start that the approval of a stop covers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct DueStart {
    /// The name of the TransitionProposal that stopped the unit.
    proposal: String,
    /// When the override was lifted.
    since: Moment,
}

impl UnitRecord {
    fn empty(boot_id: &str) -> Self {
        Self { boot_id: boot_id.to_owned(), ..Default::default() }
    }

    /// Forgets what is true only of another boot.
    fn move_to_boot(&mut self, boot_id: &str) {
        if self.boot_id != boot_id {
            self.boot_id = boot_id.to_owned();
            self.stopped_dependents = Vec::new();
            self.accounted_until = None;
            self.start_after_lift = None;
        }
    }

    /// Whether the override has an end time that has passed, and `moment` was no later than that time.
    fn override_expired_after(&self, moment: Moment, clocks: Clocks) -> bool {
        let ends_at = self.override_.as_ref().and_then(|active| active.terms.ends_at());
        let millis_ago = ends_at.and_then(|end| clocks.wall.checked_sub(end));
        millis_ago.is_some_and(|ago| moment + Duration::from_millis(ago) <= clocks.now)
    }
}

/// An override that a user has set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ActiveOverride {
    /// The desired state, and when the override ends.
    pub terms: Override,
    /// The name of the user who proposed the override.
    pub user: String,
    /// That user as shown in messages, including the agent if there was one.
    pub holder: String,
    /// The name of the TransitionProposal that set the override.
    pub proposal: String,
    /// All names of the unit. Once the unit has been removed, the init system no longer resolves its aliases.
    names: Vec<String>,
    /// The boot in which the override was set.
    boot_id: String,
    /// Whether the stop that goes with the override has yet to finish.
    #[serde(skip)]
    pub pending: bool,
}

impl ActiveOverride {
    fn is_in_force(&self, boot_id: &str, clocks: Clocks) -> bool {
        let covers_this_boot = self.boot_id == boot_id || self.terms.until() != nodevouch_api::Until::NextBoot;
        covers_this_boot && !self.terms.has_expired(clocks.wall)
    }
}

impl NodeOverrides {
    /// Returns the override that is in force on `unit` itself, under any of its names.
    pub fn override_on(&self, unit: &str, boot_id: &str, clocks: Clocks) -> Option<&ActiveOverride> {
        let mut all = self.units.values().filter_map(|record| record.override_.as_ref());
        all.find(|active| active.names.iter().any(|name| name == unit) && active.is_in_force(boot_id, clocks))
    }

    /// Returns the name of the proposal whose approval covers starting `unit` now, because its override with `thenStart`
    /// has recently expired or been lifted.
    pub fn start_approved_with(&self, unit: &str, boot_id: &str, clocks: Clocks) -> Option<&str> {
        let record = self.units.get(unit)?;
        let has_just_expired = |active: &&ActiveOverride| {
            let millis_ago = active.terms.ends_at().and_then(|end| clocks.wall.checked_sub(end));
            active.terms.then_start && millis_ago.is_some_and(|ago| Duration::from_millis(ago) <= START_WITHIN)
        };
        let was_just_lifted = |due: &&DueStart| record.boot_id == boot_id && clocks.now <= due.since + START_WITHIN;
        let expired = record.override_.as_ref().filter(has_just_expired).map(|active| &*active.proposal);
        expired.or(record.start_after_lift.as_ref().filter(was_just_lifted).map(|due| &*due.proposal))
    }

    /// Returns the name and the override of another unit whose stop has taken `unit` down with it.
    pub fn override_through(&self, unit: &str, boot_id: &str, clocks: Clocks) -> Option<(&str, &ActiveOverride)> {
        let mut others = self.units.keys().filter(|other| self.stopped_with(unit, other, boot_id));
        others.find_map(|other| {
            let active = self.override_on(other, boot_id, clocks).filter(|active| active.terms.stops())?;
            Some((other.as_str(), active))
        })
    }

    /// Returns the dependents that went down with `unit` in this boot, and have not been started again.
    pub fn stopped_dependents_of(&self, unit: &str, boot_id: &str) -> &[String] {
        self.units.get(unit).filter(|record| record.boot_id == boot_id).map_or(&[], |record| &record.stopped_dependents)
    }

    fn stopped_with(&self, dependent: &str, unit: &str, boot_id: &str) -> bool {
        self.stopped_dependents_of(unit, boot_id).iter().any(|name| name == dependent)
    }

    /// Whether an override, or the lifting of one, accounts for the stop of a unit that was last up at `last_up`.
    pub fn accounts_for(&self, unit: &str, last_up: Moment, boot_id: &str, clocks: Clocks) -> bool {
        self.units.iter().any(|(name, record)| {
            let concerns_unit = name == unit || self.stopped_with(unit, name, boot_id);
            let accounted = record.boot_id == boot_id && record.accounted_until.is_some_and(|until| last_up <= until);
            concerns_unit && (record.override_expired_after(last_up, clocks) || accounted)
        })
    }

    /// Returns the generations of the unit's managed drop-in.
    pub fn generations(&self, unit: &str) -> Generations {
        self.units.get(unit).map(|record| record.generations.clone()).unwrap_or_default()
    }

    /// A node with no override, on which each of these units has one generation, which is in effect.
    pub fn with_generations(in_effect: BTreeMap<String, Generation>) -> Self {
        let record = |(unit, generation): (String, Generation)| {
            let generations = Generations { current: generation.number, kept: vec![generation], edited: false };
            (unit, UnitRecord { generations, ..Default::default() })
        };
        Self { units: in_effect.into_iter().map(record).collect(), blocked_by: None }
    }

    /// The units of which the journal has any record.
    pub fn units(&self) -> impl Iterator<Item = &String> {
        self.units.keys()
    }

    /// Takes back that a generation of the unit is known good.
    pub(super) fn mark_unproven(&mut self, unit: &str, number: u32) {
        let kept = self.units.get_mut(unit).into_iter().flat_map(|record| &mut record.generations.kept);
        for generation in kept.filter(|kept| kept.number == number) {
            generation.proven = false;
        }
    }

    /// Describes each override, and each unit's generations.
    pub(super) fn describe(&self) -> Vec<String> {
        let overrides = self.units.iter().filter_map(|(unit, record)| {
            let active = record.override_.as_ref()?;
            Some(format!("{}'s override of {unit} as {}", active.holder, active.terms))
        });
        let changed = self.units.iter().filter(|(_, record)| !record.generations.kept.is_empty());
        overrides.chain(changed.map(|(unit, _)| format!("the earlier generations of {unit}"))).collect()
    }

    /// Records the effects of a transition, as far as it has got. `outcome` is `None` while it is in flight.
    pub(super) fn apply(&mut self, transition: &InFlight, outcome: Option<&TransitionRecord>) {
        let host_op = HostOp::from(&transition.intent);
        match host_op {
            HostOp::Provision | HostOp::Reboot => {}
            HostOp::JournalOnly(JournalOp::Unblock) => self.blocked_by = None,
            HostOp::Start
            | HostOp::Restart
            | HostOp::Reload
            | HostOp::Stop
            | HostOp::Change(_)
            | HostOp::JournalOnly(JournalOp::SetOverride | JournalOp::LiftOverride) => {
                self.apply_to_unit(host_op, transition, outcome);
            }
        }
    }

    /// The part of [`Self::apply`] for an operation on one unit.
    fn apply_to_unit(&mut self, host_op: HostOp, transition: &InFlight, outcome: Option<&TransitionRecord>) {
        let InFlight { intent, boot_id, .. } = transition;
        if outcome.is_some_and(|outcome| outcome.cause.reason == UndoFailed) {
            self.blocked_by = Some(intent.unit.clone());
        }
        let mut replaced = None;
        for record in self.units.values_mut() {
            // The old override may be recorded under another of the unit's names.
            let is_on_unit = record.override_.as_ref().is_some_and(|active| active.names.contains(&intent.unit));
            if host_op.replaces_override() && is_on_unit {
                replaced = record.override_.take();
            }
            record.move_to_boot(boot_id);
        }
        let record = self.units.entry(intent.unit.clone()).or_insert_with(|| UnitRecord::empty(boot_id));
        if host_op.replaces_override() {
            let lifted = replaced.filter(|old| old.terms.then_start && intent.override_.is_none());
            record.start_after_lift = lifted.map(|old| DueStart { proposal: old.proposal, since: transition.began });
            record.accounted_until = Some(transition.acted.unwrap_or(transition.began));
            record.override_ = intent.override_.map(|terms| ActiveOverride {
                terms,
                user: intent.user.clone(),
                holder: intent.proposer.clone(),
                proposal: intent.proposal.clone(),
                names: transition.names.clone(),
                boot_id: boot_id.clone(),
                pending: transition.acted.is_none() && outcome.is_none(),
            });
        }
        // The approval of a stop covers one attempt at a start.
        if host_op.starts() && outcome.is_some() {
            record.start_after_lift = None;
            if let Some(expired) = &mut record.override_ {
                expired.terms.then_start = false;
            }
        }
        if host_op.stops() || host_op.starts() {
            // Once the unit has a new run, its dependents have been started too.
            let is_up_again = transition.first_run.is_some();
            record.stopped_dependents = if is_up_again { Vec::new() } else { transition.dependents.clone() };
        }
        apply_change(&mut record.generations, transition, outcome);
        let empty = UnitRecord::empty(boot_id);
        self.units.retain(|_, record| *record != empty);
    }
}

/// Records the transition's change of generation, if it has one.
fn apply_change(generations: &mut Generations, transition: &InFlight, outcome: Option<&TransitionRecord>) {
    let Some(requested) = &transition.intent.change else { return };
    change::put_into_effect(generations, requested);
    if outcome.is_some_and(|outcome| outcome.step == Step::Succeeded) {
        for generation in generations.kept.iter_mut().filter(|kept| kept.number == requested.to) {
            generation.proven = true;
        }
    }
    if transition.undo.as_ref().is_some_and(|undo| undo.restored) {
        generations.current = requested.from;
    }
}
