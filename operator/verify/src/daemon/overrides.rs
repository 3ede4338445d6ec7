//! A daemon under what the executor's journal says: whose override it has, and how it went down if it has none.
//!
//! An inferred override is in no journal. It follows from a unit that has run in this boot and has stopped cleanly, with
//! no one on record for that, so it ends by itself at the next start or boot.

use std::time::Duration;

use nodevouch_api::{
    DesiredState, Outcome, Override, OverrideEvidence, Reason, Sensitivity, UnattributedExit, UnitEvidence, UnitState,
};
use nodevouch_model::{
    Clocks, Moment,
    facts::DaemonFacts,
    journal::{ActiveOverride, NodeOverrides},
    known_units,
};

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub standing: &'a NodeOverrides,
    pub boot_id: &'a str,
    /// From before the daemon was read.
    pub clocks: Clocks,
    /// The policy and the declaration let a stop count as an override.
    pub accepts_stop: bool,
}

/// When a unit was last up in this boot. systemd forgets that of one which nothing refers to.
#[derive(Clone, Copy, Debug, Default)]
pub struct LastUp(pub Option<Moment>);

/// An override's part in a daemon's verdicts.
#[derive(Clone, Debug, PartialEq)]
pub struct Mask {
    /// Of the identity, and of its receipts and bindings.
    pub outcome: Outcome,
    pub ends: Option<Moment>,
}

impl LastUp {
    pub fn observe(&mut self, unit: &UnitEvidence, facts: &DaemonFacts, now: Moment) {
        let left = facts.supervisor.unit().and_then(|unit| unit.timestamps()).map(|times| times.deactivation_began);
        let left = left.filter(|left| *left != Moment::default()).map(|left| left + facts.suspended);
        self.0 = self.0.max(left).max((unit.state == UnitState::Running).then_some(now));
    }
}

/// Adds the override and the ending to `unit`, whose identity would otherwise have `reason`.
pub fn apply(unit: &mut UnitEvidence, reason: Reason, LastUp(last_up): LastUp, context: Context) -> Option<Mask> {
    let (Context { standing, boot_id, clocks, .. }, dead) = (context, unit.state.is_down());
    unit.blocked_by.clone_from(&standing.blocked_by);
    let own = standing.held(&unit.name, boot_id, clocks).map(|held| (None, held));
    let through = standing.held_through(&unit.name, boot_id, clocks).filter(|_| dead);
    if let Some((through, held)) = own.or(through.map(|(other, held)| (Some(other), held))) {
        let (holder, proposal) = (Some(held.holder.clone()), Some(held.proposal.clone()));
        unit.override_ =
            Some(OverrideEvidence { terms: held.terms, holder, proposal, through: through.map(Into::into) }.into());
        let ends = held.terms.ends_at().map(|end| clocks.now + Duration::from_millis(end.saturating_sub(clocks.wall)));
        let missing =
            reason == Reason::UnitNotFound && held.terms.desired == DesiredState::Stopped && through.is_none();
        return (!missing).then(|| Mask { outcome: attested(unit, held, through), ends });
    }
    let on_record = |last_up| standing.accounts_for(&unit.name, last_up, boot_id, clocks);
    unit.ending = match unit.state {
        UnitState::Failed if !last_up.is_some_and(on_record) => Some(UnattributedExit::Crashed),
        UnitState::Stopped if reason.is_down_or_unhealthy() && last_up.is_some_and(|at| !on_record(at)) => {
            Some(UnattributedExit::Stopped)
        }
        _ => None,
    };
    let guarded = unit.names().any(|name| known_units::is(name, Sensitivity::Security));
    (context.accepts_stop && unit.ending == Some(UnattributedExit::Stopped) && !guarded).then(|| {
        unit.override_ =
            Some(OverrideEvidence { terms: Override::STOP, holder: None, proposal: None, through: None }.into());
        let message = format!(
            "{} was stopped with no one on record, which the policy accepts until the next boot; \
             confirm this inferred override with a Stop, or lift it",
            unit.name
        );
        Mask { outcome: Outcome::new(Reason::Overridden, message), ends: None }
    })
}

fn attested(unit: &UnitEvidence, held: &ActiveOverride, through: Option<&str>) -> Outcome {
    let (name, ActiveOverride { terms, holder, proposal, .. }) = (&unit.name, held);
    let whose = format!("{holder} has overridden {} as {terms}, by {proposal}", through.unwrap_or(name));
    match through {
        Some(_) => Outcome::new(Reason::Overridden, format!("{name} is down because {whose}")),
        None if terms.stops() && !held.pending && !unit.state.is_down() => Outcome::new(
            Reason::OverrideViolated,
            format!(
                "{name} is up, though {whose}; stop the socket, timer or unit that starts it, or lift the override"
            ),
        ),
        None => Outcome::new(Reason::Overridden, whose),
    }
}
