//! One view of a registry's rows, whichever stream they are in.

use jiff::Span;
use nodevouch_api::{
    CitizenRow, DaemonRow, Date, GroupRow, IdentityRegistrySpec, Reclaimed, RegistryCheckSpec, Tombstone,
};
use strum::{Display, EnumString};

/// Which of a registry's three lists a row is in.
// The order only makes sorted output stable.
#[derive(Clone, Copy, Debug, Display, EnumString, PartialEq, Eq, PartialOrd, Ord)]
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
    /// The row's position in its stream.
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

/// Where a row is in its life cycle.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State<'a> {
    Live,
    /// A retired daemon or group. Its id is never reused.
    Tombstoned(&'a Tombstone),
    /// A citizen that was retired on this date, and whose id is in quarantine.
    Retired(Date),
    /// A citizen that was retired on this date, and whose id is free again.
    Reclaimed(Date, &'a Reclaimed),
}

impl Row<'_> {
    pub fn is_live(&self) -> bool {
        self.state == State::Live
    }

    /// Whether the row keeps its id from being used by any other row.
    pub(super) fn reserves_id(&self) -> bool {
        match self.state {
            State::Live | State::Tombstoned(_) | State::Retired(_) => true,
            State::Reclaimed(..) => false,
        }
    }

    /// Returns the path of one of the row's fields, such as `spec.daemons[2].id` for `.id`.
    pub fn field(&self, below: &str) -> String {
        format!("spec.{}s[{}]{below}", self.stream, self.index)
    }
}

/// Anything with a registry's rows: the registry's spec, or the check spec that a node gets.
pub trait Table {
    fn streams(&self) -> (&[DaemonRow], &[GroupRow], &[CitizenRow]);

    /// The daemons, then the groups, then the citizens.
    fn rows(&self) -> Vec<Row<'_>> {
        fn row<'a>(stream: Stream, index: usize, name: &'a str, id: u32, description: &'a str) -> Row<'a> {
            Row {
                stream,
                index,
                name,
                id,
                description,
                service_name: None,
                session: false,
                secrets: false,
                members: &[],
                state: State::Live,
            }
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

    /// Returns the row with this name. If a retired name has been used again, this is the live row.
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

/// Returns what a node must check for a registry.
pub fn check_spec(name: &str, object_uid: &str, spec: &IdentityRegistrySpec) -> RegistryCheckSpec {
    let IdentityRegistrySpec { prefix, daemons, groups, citizens, purge, .. } = spec.clone();
    RegistryCheckSpec { name: name.into(), object_uid: object_uid.into(), prefix, daemons, groups, citizens, purge }
}

/// Returns a row's name without the prefix and its hyphen.
pub fn short<'a>(prefix: &str, name: &'a str) -> &'a str {
    name.strip_prefix(prefix).and_then(|rest| rest.strip_prefix('-')).unwrap_or(name)
}

/// Returns the date that is `days` after `date`.
pub(super) fn days_after(date: Date, days: u32) -> Date {
    Span::new().try_days(days).map_or(date, |span| Date(date.0.saturating_add(span)))
}
