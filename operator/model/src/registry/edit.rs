//! The rules for the step from one version of a registry to the next. A row is known by its stream, name and number.

use std::collections::BTreeMap;

use jiff::{Timestamp, tz::TimeZone};
use nodevouch_api::{ALLOW_DELETE_ANNOTATION, Date, DeclarationStatus, IdentityRegistrySpec as Spec, Verdict};

use super::{Row, State, Stream, Table, check, days_after, held, lowest_free, range};
use crate::diagnostic::{Diagnostic, Rule};

/// How long a pull request may wait before the date in it would shorten a quarantine too much.
const BACKDATED_DAYS: u32 = 7;

/// What is known of the old version's purges.
#[derive(Clone, Copy)]
pub enum Purges<'a> {
    /// Only the cluster can tell.
    Unknown,
    Stored {
        status: Option<&'a DeclarationStatus>,
        generation: i64,
    },
}

pub struct Edit<'a> {
    pub old: &'a Spec,
    pub new: &'a Spec,
    pub purges: Purges<'a>,
    pub now: Timestamp,
}

/// `allowed` is the value of the registry's annotation.
pub fn deletion(name: &str, allowed: Option<&str>) -> Option<Diagnostic> {
    let message = format!("deleting IdentityRegistry {name} would forget its tombstones");
    let fix = format!("if that is meant, first give it the annotation {ALLOW_DELETE_ANNOTATION}=true");
    (allowed != Some("true")).then(|| Diagnostic::new(Rule::RegistryDeleted, "metadata.name", message, fix))
}

fn identity<'a>(row: &Row<'a>) -> (u8, &'a str, u32) {
    (row.stream as u8, row.name, row.id)
}

impl Edit<'_> {
    /// Those against the new version by itself, and those against the step.
    pub fn check(&self) -> Vec<Diagnostic> {
        let mut out = check(self.new);
        out.retain(|diagnostic| diagnostic.code != Rule::NumberSkipped.into());
        self.settings(&mut out);
        let (old, new) = (self.old.rows(), self.new.rows());
        let mut added: BTreeMap<_, _> = new.iter().map(|row| (identity(row), row)).collect();
        let pairs: Vec<_> = old.iter().map(|row| (row, added.remove(&identity(row)))).collect();
        let mut above = None::<&Row>;
        for (was, is) in pairs {
            let Some(is) = is else {
                out.extend(self.vanished(was, added.values().copied()));
                continue;
            };
            out.extend(self.changed(was, is));
            // The other streams are in the order of their numbers.
            if above.replace(is).is_some_and(|above| above.stream == Stream::Citizen && above.index > is.index) {
                let message = format!("{} has moved", is.name);
                out.push(Diagnostic::new(Rule::RowOutOfOrder, is.field(""), message, "put it back"));
            }
        }
        // A number that this very edit frees may be taken, and need not be.
        let taken = &held(&old) | &held(&new);
        for row in added.values() {
            let next = lowest_free(range(self.new, row.stream), &taken).filter(|next| *next < row.id);
            out.extend(next.map(|next| {
                let message = format!("{} takes {}, and the next free number is {next}", row.name, row.id);
                Diagnostic::new(Rule::NumberSkipped, row.field(".id"), message, format!("take {next}"))
            }));
            out.extend(self.changed(&Row { state: State::Live, ..**row }, row));
            if row.stream == Stream::Citizen && self.is_kept_after(row) {
                let message = format!("{} is new, and comes before an older citizen", row.name);
                out.push(Diagnostic::new(Rule::RowOutOfOrder, row.field(""), message, "put it last"));
            }
        }
        out
    }

    fn is_kept_after(&self, citizen: &Row) -> bool {
        let later = &self.new.citizens[citizen.index + 1..];
        later.iter().any(|row| self.old.citizens.iter().any(|old| old.name == row.name))
    }

    fn today(&self) -> Date {
        Date(self.now.to_zoned(TimeZone::UTC).date())
    }

    fn settings(&self, out: &mut Vec<Diagnostic>) {
        let (old, new) = (self.old, self.new);
        let first = |stream| [old, new].map(|spec| range(spec, stream).first);
        let used = |stream| old.rows().iter().any(|row| row.stream == stream);
        let fixed = [
            ("daemonRange.first", Stream::Daemon),
            ("firstGroupId", Stream::Group),
            ("citizenRange.first", Stream::Citizen),
        ];
        let mut object = |field: &str, message: String| {
            out.push(Diagnostic::new(Rule::SettingChanged, format!("spec.{field}"), message, "put it back"));
        };
        for (field, [was, is]) in
            fixed.iter().filter(|(_, stream)| used(*stream)).map(|(field, stream)| (field, first(*stream)))
        {
            if was != is {
                object(field, format!("{field} was {was}, and rows have been numbered from it"));
            }
        }
        if old.prefix != new.prefix {
            object("prefix", format!("the prefix was {}, and never changes", old.prefix));
        }
        let resting = old.rows().into_iter().chain(new.rows()).find(|row| matches!(row.state, State::Retired(_)));
        if let Some(row) = resting.filter(|_| new.quarantine_days() < old.quarantine_days()) {
            let message = format!("the quarantine was {} days, and {} is in it", old.quarantine_days(), row.name);
            object("quarantineDays", message);
        }
    }

    fn vanished<'a>(&self, was: &Row, mut added: impl Iterator<Item = &'a Row<'a>>) -> Option<Diagnostic> {
        let (Row { name, id, stream, .. }, list) = (was, format!("spec.{}s", was.stream));
        if let Some(is) = added.find(|row| row.name == *name) {
            let message = format!("{name} was {stream} {id}, and is {} {}", is.stream, is.id);
            return Some(Diagnostic::new(Rule::RowRenumbered, is.field(".id"), message, "put it back"));
        }
        if *stream == Stream::Daemon && was.is_live() && self.old.purge.iter().any(|purged| purged == name) {
            return self.unpurged(name, list, None);
        }
        let fix = match stream {
            Stream::Daemon if was.is_live() => {
                "put it back and tombstone it; if it never ran, list it in spec.purge first"
            }
            Stream::Group if was.is_live() => "put it back and tombstone it",
            Stream::Citizen if was.is_live() => "put it back and retire it",
            _ => "put it back",
        };
        Some(Diagnostic::new(Rule::RowRemoved, list, format!("{stream} {name} ({id}) is gone, and rows stay"), fix))
    }

    fn changed(&self, was: &Row, is: &Row) -> Vec<Diagnostic> {
        let name = is.name;
        match (was.state, is.state) {
            (was, is) if was == is => vec![],
            (State::Live, State::Tombstoned(tombstone)) => {
                self.dated(is, ".tombstoned.date", tombstone.date).into_iter().collect()
            }
            (State::Live, State::Retired(date)) => {
                let message = format!("{name} is retired as of {date}, which would shorten its quarantine");
                let backdated = Diagnostic::new(
                    Rule::DateInvalid,
                    is.field(".retired"),
                    message,
                    format!("write {}", self.today()),
                );
                let backdated = (days_after(date, BACKDATED_DAYS) < self.today()).then_some(backdated);
                self.dated(is, ".retired", date).or(backdated).into_iter().collect()
            }
            (State::Retired(old), State::Retired(new)) if old < new => {
                self.dated(is, ".retired", new).into_iter().collect()
            }
            (State::Reclaimed(was, old), State::Reclaimed(is, new))
                if (was, old.date, &old.verifier) == (is, new.date, &new.verifier) =>
            {
                vec![]
            }
            (State::Live, State::Reclaimed(..)) => {
                let message = format!("{name} is retired and reclaimed in one step");
                vec![Diagnostic::new(Rule::NotRetired, is.field(".reclaimed"), message, "retire it first")]
            }
            (State::Tombstoned(old), State::Tombstoned(new)) if old.date == new.date => {
                vec![]
            }
            (State::Retired(old), State::Reclaimed(new, reclaimed)) if old == new => {
                let eligible = days_after(old, self.new.quarantine_days());
                let message = format!("{name} is in quarantine, and today is {}", self.today());
                let early = Diagnostic::new(
                    Rule::QuarantineNotOver,
                    is.field(".reclaimed"),
                    message,
                    format!("wait until {eligible}"),
                );
                let early =
                    (self.today() < eligible).then_some(early).or(self.dated(is, ".reclaimed.date", reclaimed.date));
                let unpurged = self.unpurged(name, is.field(".reclaimed.verifier"), Some(&reclaimed.verifier));
                early.into_iter().chain(unpurged).collect()
            }
            _ => {
                let message = format!("the record of {name}'s retirement has been changed or removed");
                vec![Diagnostic::new(
                    Rule::RecordChanged,
                    is.field(""),
                    message,
                    "put it back; a service that returns gets a new row",
                )]
            }
        }
    }

    /// It is already tomorrow in some places.
    fn dated(&self, row: &Row, field: &str, date: Date) -> Option<Diagnostic> {
        let (message, fix) = (format!("{date} is in the future"), format!("write {}", self.today()));
        (date > days_after(self.today(), 1)).then(|| Diagnostic::new(Rule::DateInvalid, row.field(field), message, fix))
    }

    fn unpurged(&self, name: &str, field: String, verifier: Option<&str>) -> Option<Diagnostic> {
        let object = |message: String, fix: &str| Some(Diagnostic::new(Rule::PurgeUnverified, &field, message, fix));
        const WAIT: &str = "wait until status.purge shows its token";
        if !self.old.purge.iter().any(|purged| purged == name) {
            return object(
                format!("no purge of {name} has been asked for"),
                "first apply an edit that adds it to spec.purge",
            );
        }
        let Purges::Stored { status, generation } = self.purges else {
            return object(format!("only the cluster can tell that the purge of {name} is verified"), WAIT)
                .map(Diagnostic::warning);
        };
        let current = |status: &&DeclarationStatus| {
            status.observed_generation == generation
                && status.valid_until.as_ref().is_some_and(|until| until.0 > self.now)
        };
        match status.filter(current).and_then(|status| status.details.purge.iter().find(|purge| purge.name == name)) {
            None => object(format!("the registry's status says nothing current of the purge of {name}"), WAIT),
            Some(purge) if purge.verdict != Verdict::Verified => {
                object(format!("the purge of {name} is {}: {}", purge.verdict, purge.message), WAIT)
            }
            Some(purge) if verifier.is_some() && verifier != purge.token.as_deref() => {
                object(format!("this is not the token of the purge of {name}"), "copy it from status.purge")
            }
            Some(_) => None,
        }
    }
}
