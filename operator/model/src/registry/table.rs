//! The rules that one registry can be held to by itself.

use std::collections::{BTreeMap, BTreeSet};

use nodevouch_api::{IdRange, IdentityRegistrySpec as Spec, Successor, Tombstone, printable};

use super::{Row, State, Stream, Table, days_after, held, lowest_free, range, range_field, range_full, short};
use crate::diagnostic::{Diagnostic, Rule};

/// What systemd-sysusers allows.
const LONGEST_NAME: usize = 31;
/// From here up are systemd's dynamic users, `nobody`, and the ranges of containers.
const LAST_ID: u32 = 59_999;

type Check = fn(&Spec, &[Row], &mut Vec<Diagnostic>);

pub fn check(spec: &Spec) -> Vec<Diagnostic> {
    let rules: [Check; 11] =
        [ranges, names, repeated_names, numbers, order, service_names, texts, members, successors, citizens, purges];
    let (rows, mut diagnostics) = (spec.rows(), Vec::new());
    rules.iter().for_each(|rule| rule(spec, &rows, &mut diagnostics));
    diagnostics
}

fn ranges(spec: &Spec, _: &[Row], out: &mut Vec<Diagnostic>) {
    let mut object =
        |field: &str, message: String, fix| out.push(Diagnostic::new(Rule::RangeInvalid, field, message, fix));
    let (daemons, groups, citizens) = (spec.daemon_range(), spec.group_range(), spec.citizen_range());
    for (stream, IdRange { first, last }) in [(Stream::Daemon, daemons), (Stream::Citizen, citizens)] {
        if first == 0 || first > last || last > LAST_ID {
            let message = format!("{first} to {last} is no range within 1 to {LAST_ID}");
            object(range_field(stream), message, "correct first and last");
        }
    }
    if spec.first_group_id.is_some() && !(daemons.first..=daemons.last).contains(&groups.first) {
        object("spec.firstGroupId", format!("{} is outside daemonRange", groups.first), "give a number within it");
    }
    if daemons.first <= citizens.last && citizens.first <= daemons.last {
        let message = format!("{} to {} overlaps daemonRange", citizens.first, citizens.last);
        object("spec.citizenRange", message, "move one of them");
    }
}

/// `[a-z][a-z0-9-]{1,30}`.
fn is_word(word: &str) -> bool {
    let plain = word.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
    plain && (2..=LONGEST_NAME).contains(&word.len()) && word.starts_with(|c: char| c.is_ascii_lowercase())
}

fn names(spec: &Spec, rows: &[Row], out: &mut Vec<Diagnostic>) {
    let excluded: BTreeSet<_> = spec.session_exclusions.iter().map(|name| short(&spec.prefix, name)).collect();
    for row @ Row { name, .. } in rows {
        let (word, field) = (short(&spec.prefix, name), row.field(".name"));
        if name.len() > LONGEST_NAME {
            let message = format!("{name:?} is longer than the {LONGEST_NAME} characters of an account's name");
            out.push(Diagnostic::new(Rule::NameInvalid, field, message, "shorten it"));
        } else if word == *name || !is_word(word) {
            let message = format!("{name:?} does not match {}-[a-z][a-z0-9-]{{1,30}}", spec.prefix);
            out.push(Diagnostic::new(Rule::NameInvalid, field, message, "rename it"));
        } else if row.is_live() && excluded.contains(word) {
            let message = format!("{name} is in spec.sessionExclusions, and must never be registered");
            out.push(Diagnostic::new(Rule::NameExcluded, field, message, "remove the row"));
        }
    }
}

fn repeated_names(_: &Spec, rows: &[Row], out: &mut Vec<Diagnostic>) {
    let succeeded = |row: &Row| matches!(row.state, State::Tombstoned(Tombstone { successor: Some(_), .. }));
    // For each name, the row that still has it, or else the last that had it.
    let mut holders = BTreeMap::<&str, &Row>::new();
    for row in rows {
        let holder = *holders.entry(row.name).or_insert(row);
        let returns = holder.stream == row.stream && (succeeded(holder) || succeeded(row));
        if succeeded(holder) {
            holders.insert(row.name, row);
        }
        if !returns && holder.field("") != row.field("") {
            let fix = match holder.state {
                State::Tombstoned(_) if holder.stream == row.stream => {
                    format!("take another name, or set {} to {}", holder.field(".tombstoned.successor"), row.id)
                }
                _ => "take another name".into(),
            };
            let message = format!("{} is also the name of {} {}", row.name, holder.stream, holder.id);
            out.push(Diagnostic::new(Rule::NameRepeated, row.field(".name"), message, fix));
        }
    }
}

fn numbers(spec: &Spec, rows: &[Row], out: &mut Vec<Diagnostic>) {
    let (held, mut holders) = (held(rows), BTreeMap::<u32, &Row>::new());
    let streams = [Stream::Daemon, Stream::Group, Stream::Citizen];
    let free = streams.map(|stream| lowest_free(range(spec, stream), &held));
    for row @ Row { name, id, stream, .. } in rows {
        let (IdRange { first, last }, next) = (range(spec, *stream), free[*stream as usize]);
        let take = next.map_or_else(|| range_full(spec, *stream).fix, |next| format!("take {next}"));
        if let Some(holder) = holders.insert(*id, row).filter(|holder| holder.holds_number()) {
            let message = format!("{name} has {id}, which belongs to {} {}", holder.stream, holder.name);
            out.push(Diagnostic::new(Rule::NumberRepeated, row.field(".id"), message, take));
        } else if *id > last && next.is_none() {
            out.push(Diagnostic { place: row.field(".id").into(), ..range_full(spec, *stream) });
        } else if !(first..=last).contains(id) {
            let message = format!("{name} has {id}, and a {stream} needs a number from {first} to {last}");
            out.push(Diagnostic::new(Rule::NumberOutOfRange, row.field(".id"), message, take));
        }
    }
    // A dropped daemon leaves a gap too, so only an edit shows whether a number was skipped.
    let ever: BTreeSet<_> = rows.iter().map(|row| row.id).collect();
    for stream in streams {
        let IdRange { first, last } = range(spec, stream);
        let Some(gap) = lowest_free(IdRange { first, last }, &ever) else { continue };
        if let Some(row) = rows.iter().find(|row| row.stream == stream && row.id > gap && row.id <= last) {
            let message = format!("{} has {}, and no row has {gap}", row.name, row.id);
            let fix = format!("if the row is new, take {gap}");
            out.push(Diagnostic::new(Rule::NumberSkipped, row.field(".id"), message, fix).warning());
        }
    }
}

fn order(_: &Spec, rows: &[Row], out: &mut Vec<Diagnostic>) {
    for (above, row) in rows.iter().zip(rows.iter().skip(1)) {
        if row.stream == above.stream && row.stream != Stream::Citizen && row.id < above.id {
            let message = format!("{} ({}) comes after {} ({})", row.name, row.id, above.name, above.id);
            out.push(Diagnostic::new(Rule::RowOutOfOrder, row.field(""), message, "keep the order of the numbers"));
        }
    }
}

fn service_names(spec: &Spec, rows: &[Row], out: &mut Vec<Diagnostic>) {
    let mut owners = BTreeMap::new();
    for row in rows.iter().filter(|row| row.is_live() && row.stream != Stream::Group) {
        let (word, field) = (short(&spec.prefix, row.name), row.field(".serviceName"));
        let service = row.service_name.unwrap_or(word);
        if (row.service_name.is_some() && !is_word(service)) || short(&spec.prefix, service) != service {
            let message = format!("service name {service:?} must match [a-z][a-z0-9-]{{1,30}} and have no prefix");
            out.push(Diagnostic::new(Rule::ServiceNameInvalid, field, message, "set another serviceName"));
        } else if let Some(owner) = owners.insert(service, row.name).filter(|owner| *owner != row.name) {
            let message = format!("{} has the service name {service}, and so has {owner}", row.name);
            out.push(Diagnostic::new(Rule::ServiceNameRepeated, field, message, "set another serviceName"));
        }
    }
}

/// Quotes and `%` are escaped where they are written. No escape exists for these.
fn texts(_: &Spec, rows: &[Row], out: &mut Vec<Diagnostic>) {
    for row in rows {
        let record = match row.state {
            State::Tombstoned(tombstone) => Some((".tombstoned.reason", &*tombstone.reason)),
            State::Reclaimed(_, reclaimed) => Some((".reclaimed.verifier", &*reclaimed.verifier)),
            _ => None,
        };
        for (field, text) in [(".description", row.description)].into_iter().chain(record) {
            let flaw = match field {
                _ if matches!(text.trim(), "" | "-") => "is empty",
                _ if text.contains(['\n', '\r']) => "has a newline",
                _ if printable(text, usize::MAX) != text => "has a control character",
                ".description" if text.contains(':') => "has a colon, which /etc/passwd cannot hold",
                ".reclaimed.verifier" if text.len() > 64 || text.contains(' ') => "is no token",
                _ => continue,
            };
            let message = format!("the {} of {} {flaw}", &field[1..], row.name);
            out.push(Diagnostic::new(Rule::TextInvalid, row.field(field), message, "write one plain line"));
        }
    }
}

fn members(_: &Spec, rows: &[Row], out: &mut Vec<Diagnostic>) {
    let users = rows.iter().filter(|row| row.is_live() && row.stream != Stream::Group);
    let users: BTreeSet<_> = users.map(|row| row.name).collect();
    for group in rows.iter().filter(|row| row.is_live()) {
        for (index, member) in group.members.iter().enumerate().filter(|(_, member)| !users.contains(member.as_str())) {
            let message = format!("{member:?} is in {}, and is no live daemon or citizen", group.name);
            let field = group.field(&format!(".members[{index}]"));
            out.push(Diagnostic::new(Rule::MemberUnknown, field, message, "remove it, or correct its name"));
        }
    }
}

fn successors(_: &Spec, rows: &[Row], out: &mut Vec<Diagnostic>) {
    for row in rows {
        let State::Tombstoned(Tombstone { successor: Some(successor), .. }) = row.state else { continue };
        let is_it = |other: &Row| match successor {
            Successor::Id(id) => other.id == *id,
            Successor::Name(name) => other.name == name,
        };
        if !rows.iter().any(|other| other.id != row.id && is_it(other)) {
            let (field, message) = (row.field(".tombstoned.successor"), format!("no other row succeeds {}", row.name));
            out.push(Diagnostic::new(Rule::SuccessorInvalid, field, message, "give that row's number or name"));
        }
    }
}

fn citizens(spec: &Spec, rows: &[Row], out: &mut Vec<Diagnostic>) {
    for (row, citizen) in rows.iter().filter(|row| row.stream == Stream::Citizen).zip(&spec.citizens) {
        let Some(reclaimed) = &citizen.reclaimed else { continue };
        let days = reclaimed.quarantine_days.unwrap_or(spec.quarantine_days());
        match citizen.retired.map(|retired| days_after(retired, days)) {
            None => {
                let message = format!("{} is reclaimed, and was never retired", row.name);
                out.push(Diagnostic::new(Rule::NotRetired, row.field(".reclaimed"), message, "retire it first"));
            }
            Some(eligible) if reclaimed.date < eligible => {
                let message = format!("{} is reclaimed on {}, in its quarantine", row.name, reclaimed.date);
                let fix =
                    format!("wait until {eligible}; if the quarantine was shorter then, set reclaimed.quarantineDays");
                out.push(Diagnostic::new(Rule::QuarantineNotOver, row.field(".reclaimed.date"), message, fix));
            }
            Some(_) => {}
        }
    }
}

fn purges(spec: &Spec, _: &[Row], out: &mut Vec<Diagnostic>) {
    for (index, name) in spec.purge.iter().enumerate() {
        let object = |what, fix| {
            Diagnostic::new(Rule::PurgeInvalid, format!("spec.purge[{index}]"), format!("{name:?} {what}"), fix)
        };
        out.extend(match spec.row(name) {
            None => Some(object("is no row, so no node looks for it", "remove it, or correct the name").warning()),
            Some(row) if !row.holds_number() => Some(object("has been reclaimed", "remove it").warning()),
            Some(row) if row.is_live() && row.stream != Stream::Daemon => Some(object("is live", "retire it first")),
            Some(_) => None,
        });
    }
}

/// Two registries that may meet on a node must keep out of each other's way there.
pub fn overlap(spec: &Spec, (name, other): (&str, &Spec)) -> Option<Diagnostic> {
    let theirs = held(&other.rows());
    let shared = spec.rows().into_iter().find(|row| row.holds_number() && theirs.contains(&row.id));
    let (field, what) = match shared {
        _ if spec.prefix == other.prefix => ("spec.prefix".into(), format!("the prefix {}", spec.prefix)),
        Some(row) => (row.field(".id"), format!("the number {}", row.id)),
        None => return None,
    };
    let message = format!("IdentityRegistry {name} also has {what}");
    let diagnostic =
        Diagnostic::new(Rule::RegistriesOverlap, field, message, "change it, or keep them on separate nodes");
    let may_be_apart = spec.node_selector.as_ref().zip(other.node_selector.as_ref()).is_some_and(|(a, b)| a != b);
    Some(if may_be_apart { diagnostic.warning() } else { diagnostic })
}
