//! Applies the executor's journal to a daemon: finds its override, or else says how it went down.
//!
//! An inferred override is in no journal. It is inferred for a unit that has run in this boot and has stopped cleanly,
//! with no one on record for the stop, so it ends by itself at the next start or boot.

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

/// What [`apply`] needs to know besides the unit.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// The overrides that the executor's journal has in force.
    pub node_overrides: &'a NodeOverrides,
    pub boot_id: &'a str,
    /// The time just before the daemon was read.
    pub clocks: Clocks,
    /// The policy and the declaration let a clean stop count as an inferred override.
    pub accepts_stop: bool,
}

/// When a unit was last up in this boot. The reporter keeps this, because systemd unloads a stopped unit that nothing
/// refers to, and forgets its timestamps.
#[derive(Clone, Copy, Debug, Default)]
pub struct LastUp(pub Option<Moment>);

/// The outcome that an override puts in place of a daemon's own.
#[derive(Clone, Debug, PartialEq)]
pub struct OverrideOutcome {
    /// Replaces the outcome of the identity, and of its receipts and bindings.
    pub outcome: Outcome,
    /// When the override expires. `None` if it has no end time.
    pub ends: Option<Moment>,
}

impl LastUp {
    /// Moves the time forward: to when the unit last began to stop, or to `now` if it is running.
    pub fn observe(&mut self, unit: &UnitEvidence, facts: &DaemonFacts, now: Moment) {
        if let Some(times) = facts.supervisor.unit().and_then(|unit| unit.timestamps())
            && times.deactivation_began != Moment::default()
        {
            self.0 = self.0.max(Some(times.deactivation_began + facts.suspended));
        }
        if unit.state == UnitState::Running {
            self.0 = self.0.max(Some(now));
        }
    }
}

/// Fills in `unit`'s override, or else how it went down. `reason` is the identity's reason with no override.
///
/// Returns the outcome that replaces the daemon's own outcomes. `None` if they stand as they are.
pub fn apply(unit: &mut UnitEvidence, reason: Reason, last_up: LastUp, context: Context) -> Option<OverrideOutcome> {
    let Context { boot_id, clocks, .. } = context;
    let in_force = context.node_overrides;
    unit.blocked_by.clone_from(&in_force.blocked_by);
    if let Some(active) = in_force.override_on(&unit.name, boot_id, clocks) {
        let outcome = apply_recorded(unit, active, None, clocks);
        // An override that stops a unit does not excuse the unit for not being installed.
        let not_installed = reason == Reason::UnitNotFound && active.terms.desired == DesiredState::Stopped;
        return if not_installed { None } else { Some(outcome) };
    }
    if unit.state.is_down()
        && let Some((through, active)) = in_force.override_through(&unit.name, boot_id, clocks)
    {
        return Some(apply_recorded(unit, active, Some(through), clocks));
    }
    unit.ending = unattributed_exit(unit, reason, last_up, context);
    // A unit that has run and gone down again since its override ended is no longer down because of that override.
    if unit.state.is_down() && unit.ending.is_none() {
        unit.start_approved_with = in_force.start_approved_with(&unit.name, boot_id, clocks).map(String::from);
    }
    let is_security_unit = unit.names().any(|name| known_units::has_sensitivity(name, Sensitivity::Security));
    if context.accepts_stop && unit.ending == Some(UnattributedExit::Stopped) && !is_security_unit {
        return Some(apply_inferred(unit));
    }
    None
}

/// Applies an override from the journal. If the override is on another unit, whose stop took this one down, `through`
/// names that unit.
fn apply_recorded(
    unit: &mut UnitEvidence,
    active: &ActiveOverride,
    through: Option<&str>,
    clocks: Clocks,
) -> OverrideOutcome {
    let evidence = OverrideEvidence {
        terms: active.terms,
        holder: Some(active.holder.clone()),
        proposal: Some(active.proposal.clone()),
        through: through.map(Into::into),
    };
    unit.override_ = Some(evidence.into());
    let ends = active.terms.ends_at().map(|end| clocks.now + Duration::from_millis(end.saturating_sub(clocks.wall)));
    OverrideOutcome { outcome: recorded_outcome(unit, active, through), ends }
}

/// Applies an inferred override.
fn apply_inferred(unit: &mut UnitEvidence) -> OverrideOutcome {
    let evidence = OverrideEvidence { terms: Override::STOP, holder: None, proposal: None, through: None };
    unit.override_ = Some(evidence.into());
    let message = format!(
        "{} was stopped with no one on record, which the policy accepts until the next boot; \
         confirm this inferred override with a Stop, or lift it",
        unit.name
    );
    OverrideOutcome { outcome: Outcome::new(Reason::Overridden, message), ends: None }
}

/// Returns how the unit went down. `None` if it is not down, never ran, or the journal accounts for its stop.
fn unattributed_exit(
    unit: &UnitEvidence,
    reason: Reason,
    last_up: LastUp,
    context: Context,
) -> Option<UnattributedExit> {
    let LastUp(last_up) = last_up;
    let on_record = |at| context.node_overrides.accounts_for(&unit.name, at, context.boot_id, context.clocks);
    match unit.state {
        UnitState::Failed if !last_up.is_some_and(on_record) => Some(UnattributedExit::Crashed),
        UnitState::Stopped if reason.is_down_or_unhealthy() && last_up.is_some_and(|at| !on_record(at)) => {
            Some(UnattributedExit::Stopped)
        }
        _ => None,
    }
}

/// Returns `Overridden`, or `OverrideViolated` if the unit is up although its override has stopped it.
fn recorded_outcome(unit: &UnitEvidence, active: &ActiveOverride, through: Option<&str>) -> Outcome {
    let name = &unit.name;
    let ActiveOverride { terms, holder, proposal, .. } = active;
    let summary = format!("{holder} has overridden {} as {terms}, by {proposal}", through.unwrap_or(name));
    match through {
        Some(_) => Outcome::new(Reason::Overridden, format!("{name} is down because {summary}")),
        None if terms.stops() && !active.pending && !unit.state.is_down() => Outcome::new(
            Reason::OverrideViolated,
            format!(
                "{name} is up, though {summary}; stop the socket, timer or unit that starts it, or lift the override"
            ),
        ),
        None => Outcome::new(Reason::Overridden, summary),
    }
}
