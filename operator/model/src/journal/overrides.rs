//! What transitions have left in force on a node: overrides, generations, and a block. The executor keeps it in its
//! journal, and the reporter reads it from there.

use std::{collections::BTreeMap, time::Duration};

use nodevouch_api::{Generations, Override, Step, TransitionReason::UndoFailed, TransitionRecord};
use serde::{Deserialize, Serialize};

use super::in_flight::InFlight;
use crate::{
    Clocks, Moment,
    action::{HostOp, JournalOp},
    change,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeOverrides {
    /// By the unit's own name.
    units: BTreeMap<String, Unit>,
    /// The unit whose undo has failed.
    pub blocked_by: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Unit {
    /// It stays here when it has run out.
    held: Option<ActiveOverride>,
    generations: Generations,
    /// The boot that the rest is about.
    boot_id: String,
    /// The dependents that went down with it, and have not been brought back.
    took_down: Vec<String>,
    /// Someone is on record for a stop of it, or of those, up to then.
    accounted: Option<Moment>,
}

/// An override that someone has set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ActiveOverride {
    pub terms: Override,
    pub user: String,
    /// With the agent, if there was one.
    pub holder: String,
    pub proposal: String,
    /// Every name of the unit. An alias is a name of its own once the unit has been removed.
    names: Vec<String>,
    boot_id: String,
    /// The stop that goes with it has not finished.
    #[serde(skip)]
    pub pending: bool,
}

impl ActiveOverride {
    fn is_in_force(&self, boot_id: &str, clocks: Clocks) -> bool {
        let this_boot = self.boot_id == boot_id || self.terms.until() != nodevouch_api::Until::NextBoot;
        this_boot && !self.terms.has_expired(clocks.wall)
    }
}

impl NodeOverrides {
    /// The override on this very unit.
    pub fn held(&self, unit: &str, boot_id: &str, clocks: Clocks) -> Option<&ActiveOverride> {
        let mut all = self.units.values().filter_map(|unit| unit.held.as_ref());
        all.find(|held| held.names.iter().any(|name| name == unit) && held.is_in_force(boot_id, clocks))
    }

    /// The override on another unit whose stop has taken this one down, with that unit's name.
    pub fn held_through(&self, unit: &str, boot_id: &str, clocks: Clocks) -> Option<(&str, &ActiveOverride)> {
        let mut others = self.units.keys().filter(|other| self.took_down(other, boot_id).iter().any(|it| it == unit));
        others.find_map(|other| Some((&**other, self.held(other, boot_id, clocks).filter(|held| held.terms.stops())?)))
    }

    pub fn took_down(&self, unit: &str, boot_id: &str) -> &[String] {
        self.units.get(unit).filter(|found| found.boot_id == boot_id).map_or(&[], |found| &found.took_down)
    }

    /// Whether an override, or the lifting of one, accounts for a unit that was last up at `last_up`.
    pub fn accounts_for(&self, unit: &str, last_up: Moment, boot_id: &str, clocks: Clocks) -> bool {
        self.units.iter().any(|(name, found)| {
            let ended = found.held.as_ref().and_then(|held| clocks.wall.checked_sub(held.terms.ends_at()?));
            let ran_out = ended.is_some_and(|ago| last_up + Duration::from_millis(ago) <= clocks.now);
            let noted = found.boot_id == boot_id && found.accounted.is_some_and(|until| last_up <= until);
            (name == unit || self.took_down(name, boot_id).iter().any(|it| it == unit)) && (ran_out || noted)
        })
    }

    pub fn generations(&self, unit: &str) -> Generations {
        self.units.get(unit).map(|found| found.generations.clone()).unwrap_or_default()
    }

    /// Takes in a transition as far as it has come. `end` is its outcome, if it has one.
    pub(super) fn take_in(&mut self, open: &InFlight, end: Option<&TransitionRecord>) {
        let (intent, host_op) = (&open.intent, HostOp::from(&open.intent));
        match host_op {
            HostOp::Provision => return,
            HostOp::JournalOnly(JournalOp::Unblock) => {
                self.blocked_by = None;
                return;
            }
            HostOp::Start
            | HostOp::Restart
            | HostOp::Reload
            | HostOp::Stop
            | HostOp::Change(_)
            | HostOp::JournalOnly(JournalOp::SetOverride | JournalOp::LiftOverride) => {}
        }
        if end.is_some_and(|end| end.cause.reason == UndoFailed) {
            self.blocked_by = Some(intent.unit.clone());
        }
        let overrides = host_op.replaces_override();
        for unit in self.units.values_mut() {
            unit.held.take_if(|held| overrides && held.names.contains(&intent.unit));
            if unit.boot_id != open.boot_id {
                (unit.boot_id, unit.took_down, unit.accounted) = (open.boot_id.clone(), Vec::new(), None);
            }
        }
        let new = || Unit { boot_id: open.boot_id.clone(), ..Default::default() };
        let unit = self.units.entry(intent.unit.clone()).or_insert_with(new);
        if overrides {
            unit.accounted = Some(open.acted.unwrap_or(open.began));
            unit.held = intent.override_.map(|terms| ActiveOverride {
                terms,
                user: intent.user.clone(),
                holder: intent.proposer.clone(),
                proposal: intent.proposal.clone(),
                names: open.names.clone(),
                boot_id: open.boot_id.clone(),
                pending: open.acted.is_none() && end.is_none(),
            });
        }
        if host_op.stops() || host_op.starts() {
            // They have had their start once the unit has had its own.
            unit.took_down = open.dependents.iter().filter(|_| open.first.is_none()).cloned().collect();
        }
        if let Some(step) = &intent.change {
            let all = &mut unit.generations;
            change::enter(all, step);
            let proven = end.is_some_and(|end| end.step == Step::Succeeded);
            all.kept.iter_mut().for_each(|kept| kept.proven |= proven && kept.number == step.to);
            all.current = if open.undo.as_ref().is_some_and(|undo| undo.restored) { step.from } else { step.to };
        }
        self.units.retain(|_, unit| *unit != new());
    }
}
