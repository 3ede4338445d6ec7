//! Reads the other units on which a unit's verdict depends: those that trigger it, a timer's service, and a target's
//! members.

use std::collections::BTreeSet;

use nodevouch_api::{MAX_AFFECTED, Outcome};
use nodevouch_model::facts::SubState;

use super::{
    bus::{Bus, ListedUnit},
    failure::bad_reply,
    names::MANAGER,
    properties::{Properties, Related, object_path, read_properties},
};

/// Adds each unit that is read to `watched`.
pub(super) async fn read(bus: &Bus, unit: &Properties, watched: &mut BTreeSet<String>) -> Result<Related, Outcome> {
    let mut related = Related { listens_on: unit.streams().collect(), ..Default::default() };
    for name in &unit.triggered_by {
        let trigger = read_properties(bus, name, watched).await?;
        related.has_enabled_socket |= name.ends_with(".socket") && trigger.starts_at_boot();
        let schedules = name.ends_with(".timer") || name.ends_with(".path");
        if schedules && trigger.has_been_stopped(unit) {
            related.stopped_trigger = Some(name.clone());
        }
        if trigger.is_active() {
            related.listening |= name.ends_with(".socket");
            related.listens_on.extend(trigger.streams());
            related.scheduled |= schedules && trigger.sub_state() != SubState::Elapsed;
        }
    }
    if let Some(service) = unit.triggers.first().filter(|_| unit.id.ends_with(".timer")) {
        let job = read_properties(bus, service, watched).await?;
        related.stays_active = (job.sub_state() == SubState::Exited).then(|| service.clone());
        related.failed_job = job.has_failed().then(|| service.clone());
    }
    if unit.id.ends_with(".target") && unit.is_active() {
        related.failed_members = failed_members(bus, unit, watched).await?;
    }
    Ok(related)
}

/// A target's members are the units that it pulls in or that are part of it, and the members of the targets that are
/// part of it.
async fn failed_members(
    bus: &Bus,
    target: &Properties,
    watched: &mut BTreeSet<String>,
) -> Result<Vec<String>, Outcome> {
    let mut members: BTreeSet<_> = target.edges().starts.into_iter().collect();
    let mut parts = target.consists_of.clone();
    let mut read = BTreeSet::new();
    while let Some(part) = parts.pop() {
        if part.ends_with(".target") && read.len() < MAX_AFFECTED && read.insert(part.clone()) {
            let inner = read_properties(bus, &part, watched).await?;
            members.extend(inner.edges().starts);
            parts.extend(inner.consists_of);
        }
        members.insert(part);
    }
    watched.extend(members.iter().map(|member| object_path(member)));
    let reply = bus.call(MANAGER, "ListUnitsByNames", &Vec::from_iter(members)).await?;
    let units: Vec<ListedUnit> = reply.body().deserialize().map_err(bad_reply)?;
    Ok(units.into_iter().filter(|(_, _, _, active, ..)| active == "failed").map(|(name, ..)| name).collect())
}
