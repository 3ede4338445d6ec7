//! The identity registry: three streams of rows, each row an account with a fixed number.
//!
//! - [`check`] judges one table, and [`Edit`] the step from one to the next. The lint, the webhook and the operator
//!   all call these.
//! - [`sysusers`] and [`layout`] say what a table puts on a host.
//! - [`provision`] and [`purge`] have what the programs share about installing a table and removing a row.

mod edit;
pub mod layout;
pub mod provision;
pub mod purge;
pub mod sysusers;
mod table;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub use edit::{Edit, Purges, deletion};
use jiff::Span;
use nodevouch_api::{
    CitizenRow, DaemonRow, Date, GroupRow, IdRange, IdentityRegistrySpec, NextIds, Reclaimed, RegistryCheckSpec,
    Tombstone,
};
use strum::{Display, EnumString};
pub use table::{check, overlap};

use crate::diagnostic::{Diagnostic, Rule};

#[derive(Clone, Copy, Debug, Display, EnumString, PartialEq)]
#[strum(serialize_all = "lowercase")]
pub enum Stream {
    Daemon,
    Group,
    Citizen,
}

/// A row of any stream.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    pub stream: Stream,
    pub index: usize,
    pub name: &'a str,
    pub id: u32,
    pub description: &'a str,
    pub service_name: Option<&'a str>,
    pub session: bool,
    pub secrets: bool,
    pub members: &'a [String],
    pub state: State<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State<'a> {
    Live,
    Tombstoned(&'a Tombstone),
    Retired(Date),
    Reclaimed(Date, &'a Reclaimed),
}

impl Row<'_> {
    pub fn is_live(&self) -> bool {
        self.state == State::Live
    }

    /// No other row may have its number.
    fn holds_number(&self) -> bool {
        !matches!(self.state, State::Reclaimed(..))
    }

    /// Such as `spec.daemons[2].id`, given `.id`.
    pub fn field(&self, below: &str) -> String {
        format!("spec.{}s[{}]{below}", self.stream, self.index)
    }
}

/// What has rows: a registry's spec, or the part of it that a node gets.
pub trait Table {
    fn streams(&self) -> (&[DaemonRow], &[GroupRow], &[CitizenRow]);

    /// The daemons, then the groups, then the citizens.
    fn rows(&self) -> Vec<Row<'_>> {
        fn row<'a>(stream: Stream, index: usize, name: &'a str, id: u32, description: &'a str) -> Row<'a> {
            let (service_name, members, state) = (None, &[][..], State::Live);
            Row { stream, index, name, id, description, service_name, session: false, secrets: false, members, state }
        }
        let (daemons, groups, citizens) = self.streams();
        let daemons = daemons.iter().enumerate().map(|(index, daemon)| Row {
            service_name: daemon.service_name.as_deref(),
            session: daemon.session,
            secrets: daemon.secrets,
            state: daemon.tombstoned.as_ref().map_or(State::Live, State::Tombstoned),
            ..row(Stream::Daemon, index, &daemon.name, daemon.id, &daemon.description)
        });
        let groups = groups.iter().enumerate().map(|(index, group)| Row {
            members: &group.members,
            state: group.tombstoned.as_ref().map_or(State::Live, State::Tombstoned),
            ..row(Stream::Group, index, &group.name, group.id, &group.description)
        });
        let citizens = citizens.iter().enumerate().map(|(index, citizen)| Row {
            service_name: citizen.service_name.as_deref(),
            secrets: citizen.secrets,
            state: match (citizen.retired, &citizen.reclaimed) {
                (None, _) => State::Live,
                (Some(retired), None) => State::Retired(retired),
                (Some(retired), Some(reclaimed)) => State::Reclaimed(retired, reclaimed),
            },
            ..row(Stream::Citizen, index, &citizen.name, citizen.id, &citizen.description)
        });
        daemons.chain(groups).chain(citizens).collect()
    }

    /// A name that has returned means its live row.
    fn row(&self, name: &str) -> Option<Row<'_>> {
        self.rows().into_iter().filter(|row| row.name == name).max_by_key(Row::is_live)
    }
}

impl Table for IdentityRegistrySpec {
    fn streams(&self) -> (&[DaemonRow], &[GroupRow], &[CitizenRow]) {
        (&self.daemons, &self.groups, &self.citizens)
    }
}

impl Table for RegistryCheckSpec {
    fn streams(&self) -> (&[DaemonRow], &[GroupRow], &[CitizenRow]) {
        (&self.daemons, &self.groups, &self.citizens)
    }
}

pub fn proof(name: &str, object_uid: &str, spec: &IdentityRegistrySpec) -> RegistryCheckSpec {
    let IdentityRegistrySpec { prefix, daemons, groups, citizens, purge, .. } = spec.clone();
    RegistryCheckSpec { name: name.into(), object_uid: object_uid.into(), prefix, daemons, groups, citizens, purge }
}

/// A row's name without the prefix.
pub fn short<'a>(prefix: &str, name: &'a str) -> &'a str {
    name.strip_prefix(prefix).and_then(|rest| rest.strip_prefix('-')).unwrap_or(name)
}

fn range(spec: &IdentityRegistrySpec, stream: Stream) -> IdRange {
    match stream {
        Stream::Daemon => spec.daemon_range(),
        Stream::Group => spec.group_range(),
        Stream::Citizen => spec.citizen_range(),
    }
}

fn held(rows: &[Row]) -> BTreeSet<u32> {
    rows.iter().filter(|row| row.holds_number()).map(|row| row.id).collect()
}

fn lowest_free(range: IdRange, held: &BTreeSet<u32>) -> Option<u32> {
    (range.first..=range.last).find(|id| !held.contains(id))
}

pub fn next_ids(spec: &IdentityRegistrySpec) -> NextIds {
    let held = held(&spec.rows());
    let next = |stream| lowest_free(range(spec, stream), &held);
    NextIds { daemon: next(Stream::Daemon), group: next(Stream::Group), citizen: next(Stream::Citizen) }
}

/// The number of a new row and its place in its stream, or what is wrong with adding it.
pub fn allocate(
    spec: &IdentityRegistrySpec,
    stream: Stream,
    name: &str,
    description: &str,
) -> Result<(u32, usize), Vec<Diagnostic>> {
    let rows = spec.rows();
    let id = lowest_free(range(spec, stream), &held(&rows)).ok_or_else(|| vec![range_full(spec, stream)])?;
    let index = rows.iter().filter(|row| row.stream == stream && (stream == Stream::Citizen || row.id < id)).count();
    let (mut grown, name, description) = (spec.clone(), name.to_owned(), description.to_owned());
    let (service_name, secrets, tombstoned) = (None, false, None);
    match stream {
        Stream::Daemon => grown
            .daemons
            .insert(index, DaemonRow { name, id, description, service_name, session: false, secrets, tombstoned }),
        Stream::Group => grown.groups.insert(index, GroupRow { name, id, description, members: vec![], tombstoned }),
        Stream::Citizen => {
            grown.citizens.push(CitizenRow {
                name,
                id,
                description,
                service_name,
                secrets,
                retired: None,
                reclaimed: None,
            });
        }
    }
    let errors: Vec<_> = check(&grown).into_iter().filter(|diagnostic| !diagnostic.is_warning()).collect();
    if errors.is_empty() { Ok((id, index)) } else { Err(errors) }
}

fn range_full(spec: &IdentityRegistrySpec, stream: Stream) -> Diagnostic {
    let (IdRange { first, last }, field) = (range(spec, stream), range_field(stream));
    let message = format!("every number for a {stream}, from {first} to {last}, is taken");
    Diagnostic::new(Rule::RangeFull, field, message, format!("raise {field}.last"))
}

fn range_field(stream: Stream) -> &'static str {
    if stream == Stream::Citizen { "spec.citizenRange" } else { "spec.daemonRange" }
}

fn days_after(date: Date, days: u32) -> Date {
    Span::new().try_days(days).map_or(date, |span| Date(date.0.saturating_add(span)))
}
