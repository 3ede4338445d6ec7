//! The rules for an edit of a registry, which compare the old version with the new one.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{Timestamp, tz::TimeZone};
use nodevouch_api::{
    ALLOW_DELETE_ANNOTATION, Date, DeclarationStatus, IdentityRegistrySpec as Spec, Reclaimed, Verdict,
};

use super::{
    ids::{lowest_free, range, reserved_ids},
    row::{Row, State, Stream, Table, days_after},
    table::check,
};
use crate::diagnostic::{Diagnostic, Rule};

/// How many days in the past a new retirement date may be. A pull request may wait that long, but an earlier date would
/// shorten the quarantine too much.
const BACKDATED_DAYS: u32 = 7;

/// What is known about the results of the old version's purges.
#[derive(Clone, Copy)]
pub enum Purges<'a> {
    /// There is no cluster to ask, as in the lint.
    Unknown,
    /// The stored registry's status, and its `metadata.generation`.
    Stored { status: Option<&'a DeclarationStatus>, generation: i64 },
}

/// A change from one version of a registry to the next.
pub struct Edit<'a> {
    pub old: &'a Spec,
    pub new: &'a Spec,
    pub purges: Purges<'a>,
    pub now: Timestamp,
}

/// Objects to deleting a registry unless that is allowed. `allowed` is the value of its [`ALLOW_DELETE_ANNOTATION`].
pub fn deletion(name: &str, allowed: Option<&str>) -> Option<Diagnostic> {
    let message = format!("deleting IdentityRegistry {name} would forget its tombstones");
    let fix = format!("if that is meant, first give it the annotation {ALLOW_DELETE_ANNOTATION}=true");
    (allowed != Some("true")).then(|| Diagnostic::new(Rule::RegistryDeleted, "metadata.name", message, fix))
}

/// Identifies a row across versions. If any of these differs, it is another row.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RowKey<'a> {
    stream: Stream,
    name: &'a str,
    id: u32,
}

impl<'a> RowKey<'a> {
    fn of(row: &Row<'a>) -> Self {
        Self { stream: row.stream, name: row.name, id: row.id }
    }
}

impl Edit<'_> {
    /// Returns the problems of the new version itself, followed by those of the edit.
    pub fn check(&self) -> Vec<Diagnostic> {
        let mut out = check(self.new);
        // One version alone can only warn that an id may have been skipped. `check_added` knows whether it was.
        out.retain(|diagnostic| diagnostic.code != Rule::NumberSkipped.into());
        self.check_settings(&mut out);

        let old_rows = self.old.rows();
        let new_rows = self.new.rows();
        // Matching each old row takes it out of this map, which leaves the rows that the edit adds.
        let mut added: BTreeMap<_, _> = new_rows.iter().map(|row| (RowKey::of(row), row)).collect();
        let pairs: Vec<_> = old_rows.iter().map(|row| (row, added.remove(&RowKey::of(row)))).collect();
        let mut previous = None::<&Row>;
        for (old, new) in pairs {
            let Some(new) = new else {
                out.extend(self.check_removed(old, added.values().copied()));
                continue;
            };
            out.extend(self.check_state(old.state, new));
            // Citizens must keep their order. The other streams are in the order of their ids, which `check` enforces.
            if previous.is_some_and(|previous| previous.stream == Stream::Citizen && previous.index > new.index) {
                let message = format!("{} has moved", new.name);
                out.push(Diagnostic::new(Rule::RowOutOfOrder, new.field(""), message, "put it back"));
            }
            previous = Some(new);
        }

        // An id that this edit frees counts as taken here, so a new row may use it, but does not have to.
        let taken = &reserved_ids(&old_rows) | &reserved_ids(&new_rows);
        for row in added.values() {
            self.check_added(row, &taken, &mut out);
        }
        out
    }

    /// A new row must not skip a free id, and a new citizen must come after all the old ones.
    fn check_added(&self, row: &Row, taken: &BTreeSet<u32>, out: &mut Vec<Diagnostic>) {
        if let Some(next) = lowest_free(range(self.new, row.stream), taken).filter(|next| *next < row.id) {
            let message = format!("{} takes {}, and the next free number is {next}", row.name, row.id);
            out.push(Diagnostic::new(Rule::NumberSkipped, row.field(".id"), message, format!("take {next}")));
        }
        // A row that is added as retired must follow the same rules as a live row that is being retired.
        out.extend(self.check_state(State::Live, row));
        if row.stream == Stream::Citizen && self.precedes_an_old_citizen(row) {
            let message = format!("{} is new, and comes before an older citizen", row.name);
            out.push(Diagnostic::new(Rule::RowOutOfOrder, row.field(""), message, "put it last"));
        }
    }

    fn precedes_an_old_citizen(&self, citizen: &Row) -> bool {
        let later = &self.new.citizens[citizen.index + 1..];
        later.iter().any(|row| self.old.citizens.iter().any(|old| old.name == row.name))
    }

    fn today(&self) -> Date {
        Date(self.now.to_zoned(TimeZone::UTC).date())
    }

    /// The prefix never changes, nor does the start of a range that has rows. The quarantine must not be shortened
    /// while a citizen is in it.
    fn check_settings(&self, out: &mut Vec<Diagnostic>) {
        let Self { old, new, .. } = *self;
        let mut report = |field: &str, message: String| {
            out.push(Diagnostic::new(Rule::SettingChanged, format!("spec.{field}"), message, "put it back"));
        };
        for (field, stream) in [
            ("daemonRange.first", Stream::Daemon),
            ("firstGroupId", Stream::Group),
            ("citizenRange.first", Stream::Citizen),
        ] {
            let has_rows = old.rows().iter().any(|row| row.stream == stream);
            let was = range(old, stream).first;
            if has_rows && was != range(new, stream).first {
                report(field, format!("{field} was {was}, and rows have been numbered from it"));
            }
        }
        if old.prefix != new.prefix {
            report("prefix", format!("the prefix was {}, and never changes", old.prefix));
        }
        let in_quarantine = old.rows().into_iter().chain(new.rows()).find(|row| matches!(row.state, State::Retired(_)));
        if let Some(row) = in_quarantine
            && new.quarantine_days() < old.quarantine_days()
        {
            let message = format!("the quarantine was {} days, and {} is in it", old.quarantine_days(), row.name);
            report("quarantineDays", message);
        }
    }

    /// Objects to an old row that the new version lacks. Only a live daemon whose purge is verified may be removed.
    fn check_removed<'a>(&self, old: &Row, mut added: impl Iterator<Item = &'a Row<'a>>) -> Option<Diagnostic> {
        let Row { name, id, stream, .. } = old;
        let list = format!("spec.{stream}s");
        if let Some(new) = added.find(|row| row.name == *name) {
            let message = format!("{name} was {stream} {id}, and is {} {}", new.stream, new.id);
            return Some(Diagnostic::new(Rule::RowRenumbered, new.field(".id"), message, "put it back"));
        }
        if *stream == Stream::Daemon && old.is_live() && self.old.purge.iter().any(|purged| purged == name) {
            return self.check_purged(name, list, None);
        }
        let fix = match stream {
            Stream::Daemon if old.is_live() => {
                "put it back and tombstone it; if it never ran, list it in spec.purge first"
            }
            Stream::Group if old.is_live() => "put it back and tombstone it",
            Stream::Citizen if old.is_live() => "put it back and retire it",
            _ => "put it back",
        };
        Some(Diagnostic::new(Rule::RowRemoved, list, format!("{stream} {name} ({id}) is gone, and rows stay"), fix))
    }

    /// Checks the step from the state `before` to the state of `row`. A row only moves forward in its life cycle.
    fn check_state(&self, before: State, row: &Row) -> Vec<Diagnostic> {
        let name = row.name;
        match (before, row.state) {
            (old, new) if old == new => vec![],
            (State::Live, State::Tombstoned(tombstone)) => {
                self.check_not_in_future(row, ".tombstoned.date", tombstone.date).into_iter().collect()
            }
            (State::Live, State::Retired(date)) => self.check_retirement(row, date).into_iter().collect(),
            // A later date only makes the quarantine longer.
            (State::Retired(old), State::Retired(new)) if old < new => {
                self.check_not_in_future(row, ".retired", new).into_iter().collect()
            }
            // Only `reclaimed.quarantineDays` has changed.
            (State::Reclaimed(old_retired, old), State::Reclaimed(new_retired, new))
                if old_retired == new_retired && old.date == new.date && old.verifier == new.verifier =>
            {
                vec![]
            }
            (State::Live, State::Reclaimed(..)) => {
                let message = format!("{name} is retired and reclaimed in one step");
                vec![Diagnostic::new(Rule::NotRetired, row.field(".reclaimed"), message, "retire it first")]
            }
            // Only the tombstone's reason or successor has changed.
            (State::Tombstoned(old), State::Tombstoned(new)) if old.date == new.date => vec![],
            (State::Retired(old), State::Reclaimed(new, reclaimed)) if old == new => {
                self.check_reclaim(row, old, reclaimed)
            }
            _ => {
                let message = format!("the record of {name}'s retirement has been changed or removed");
                let fix = "put it back; a service that returns gets a new row";
                vec![Diagnostic::new(Rule::RecordChanged, row.field(""), message, fix)]
            }
        }
    }

    /// A citizen's new retirement date must be neither in the future nor more than [`BACKDATED_DAYS`] ago.
    fn check_retirement(&self, row: &Row, date: Date) -> Option<Diagnostic> {
        if days_after(date, BACKDATED_DAYS) < self.today() {
            let message = format!("{} is retired as of {date}, which would shorten its quarantine", row.name);
            let fix = format!("write {}", self.today());
            return Some(Diagnostic::new(Rule::DateInvalid, row.field(".retired"), message, fix));
        }
        self.check_not_in_future(row, ".retired", date)
    }

    /// A citizen may be reclaimed only when its quarantine is over and its purge is verified.
    fn check_reclaim(&self, row: &Row, retired: Date, reclaimed: &Reclaimed) -> Vec<Diagnostic> {
        let eligible = days_after(retired, self.new.quarantine_days());
        let mut out = Vec::new();
        if self.today() < eligible {
            let message = format!("{} is in quarantine, and today is {}", row.name, self.today());
            let fix = format!("wait until {eligible}");
            out.push(Diagnostic::new(Rule::QuarantineNotOver, row.field(".reclaimed"), message, fix));
        } else {
            out.extend(self.check_not_in_future(row, ".reclaimed.date", reclaimed.date));
        }
        out.extend(self.check_purged(row.name, row.field(".reclaimed.verifier"), Some(&reclaimed.verifier)));
        out
    }

    /// Objects to a date after tomorrow. Tomorrow is allowed, because it has already begun in some time zones.
    fn check_not_in_future(&self, row: &Row, field: &str, date: Date) -> Option<Diagnostic> {
        if date <= days_after(self.today(), 1) {
            return None;
        }
        let message = format!("{date} is in the future");
        Some(Diagnostic::new(Rule::DateInvalid, row.field(field), message, format!("write {}", self.today())))
    }

    /// Objects at `field` unless the stored status shows right now that the row `name` is purged. If there is a
    /// `verifier`, it must be that purge's token.
    fn check_purged(&self, name: &str, field: String, verifier: Option<&str>) -> Option<Diagnostic> {
        const WAIT: &str = "wait until status.purge shows its token";
        let unverified = |message: String, fix: &str| Diagnostic::new(Rule::PurgeUnverified, &field, message, fix);
        if !self.old.purge.iter().any(|purged| purged == name) {
            let message = format!("no purge of {name} has been asked for");
            return Some(unverified(message, "first apply an edit that adds it to spec.purge"));
        }
        let Purges::Stored { status, generation } = self.purges else {
            let message = format!("only the cluster can tell that the purge of {name} is verified");
            return Some(unverified(message, WAIT).warning());
        };
        let current = status.filter(|status| {
            status.observed_generation == generation
                && status.valid_until.as_ref().is_some_and(|until| until.0 > self.now)
        });
        let Some(purge) = current.and_then(|status| status.details.purge.iter().find(|purge| purge.name == name))
        else {
            let message = format!("the registry's status says nothing current of the purge of {name}");
            return Some(unverified(message, WAIT));
        };
        if purge.verdict != Verdict::Verified {
            return Some(unverified(format!("the purge of {name} is {}: {}", purge.verdict, purge.message), WAIT));
        }
        if verifier.is_some() && verifier != purge.token.as_deref() {
            let message = format!("this is not the token of the purge of {name}");
            return Some(unverified(message, "copy it from status.purge"));
        }
        None
    }
}
