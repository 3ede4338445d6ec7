//! Signs a projection once for each admitted statement.
//!
//! Idunn's consumers read their clock before they ask, and allow no skew. So they would refuse a projection that is
//! signed at the time of the request.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use nodevouch_evidence::{SigningKey, State, Statement, projection::record_key, query::Record};
use nodevouch_model::Clocks;

use super::{
    admissions::{Admissions, MAX_AHEAD_MS},
    binding::Binding,
    projections::{Projections, Signed, Slot},
};

/// Holds the reporter's key.
pub struct Projector {
    key: SigningKey,
    /// The id of this run of the reporter, within which `sequence` counts the projections.
    incarnation: String,
    sequence: u64,
    /// What has last been signed, for each daemon id and then each contract.
    signed: BTreeMap<String, BTreeMap<String, LastSigned>>,
}

#[derive(Default)]
struct LastSigned {
    record_key: String,
    state: Option<State>,
    /// The publisher's incarnation, sequence number and time in the statement.
    incarnation: String,
    sequence: u64,
    observed: u64,
}

impl LastSigned {
    /// Whether Idunn's consumers would accept the projection of `statement` after this one. With several runtimes, the
    /// worst statement can be an older one.
    fn is_followed_by(&self, statement: &Statement, wall: u64) -> bool {
        let is_next = statement.sequence > self.sequence && statement.observed >= self.observed;
        let clock_went_back = self.observed > wall + MAX_AHEAD_MS && statement.observed < self.observed;
        clock_went_back
            || if statement.incarnation == self.incarnation { is_next } else { statement.observed > self.observed }
    }
}

impl Projector {
    pub fn new(key: SigningKey, incarnation: String) -> Self {
        Self { key, incarnation, sequence: 0, signed: BTreeMap::new() }
    }

    /// Signs what has been admitted since the last call, and withdraws the projections of statements that no longer
    /// count.
    pub fn update(&mut self, admissions: &Admissions, projections: &mut Projections, clocks: Clocks) {
        let to_project = admissions.to_project(clocks.now);
        self.signed.retain(|daemon, contracts| {
            let withdrawn = contracts.extract_if(.., |contract, _| !to_project.contains_key(&(daemon, contract)));
            withdrawn.for_each(|(_, last)| drop(projections.0.remove(&last.record_key)));
            !contracts.is_empty()
        });
        for ((daemon, contract), binding) in to_project {
            let new = || LastSigned { record_key: record_key(daemon, contract), ..Default::default() };
            let last = self.signed.entry(daemon.into()).or_default().entry(contract.into()).or_insert_with(new);
            let slot = projections.0.entry(last.record_key.clone()).or_default();
            let statement = binding.statement(clocks.now);
            let state = statement.map(|statement| statement.state);
            if state != last.state {
                *slot = Slot::default();
                last.state = state;
            }
            if let Some(due) = slot.next.take_if(|next| next.from <= clocks.now) {
                slot.current = Some(due);
            }
            // A projection that waits in `next` is not replaced, or else a fast publisher would never be served.
            if let Some(statement) =
                statement.filter(|new| slot.next.is_none() && last.is_followed_by(new, clocks.wall))
            {
                self.sequence += 1;
                slot.next = sign(binding, &self.key, &self.incarnation, self.sequence, clocks);
                last.incarnation.clone_from(&statement.incarnation);
                last.sequence = statement.sequence;
                last.observed = statement.observed;
            }
            // An edit may have shortened `maxSilence`. A projection that waits ends later by as much as it waits.
            for signed in slot.current.iter_mut().chain(&mut slot.next) {
                signed.until = signed.until.min(binding.silent_at() + signed.from.since(clocks.now));
            }
        }
    }
}

fn sign(binding: &Binding, key: &SigningKey, incarnation: &str, sequence: u64, clocks: Clocks) -> Option<Signed> {
    let projection = binding.projection(clocks.now)?;
    let at = |wall: u64| clocks.now + Duration::from_millis(wall.saturating_sub(clocks.wall));
    let from = at(projection.admitted);
    let until = at(projection.expires);
    let stored_at = Timestamp::from_millisecond(projection.admitted.max(clocks.wall).try_into().ok()?).ok()?;
    let record_key = projection.id.clone();
    let bytes = projection.sign(key, clocks.wall, incarnation, sequence).ok()?;
    Some(Signed { record: Record { key: record_key, stored_at: stored_at.to_string(), bytes }, from, until })
}
