//! The rules for one version of a registry. `edit` has the rules that compare two versions.

use std::collections::{BTreeMap, BTreeSet};

use nodevouch_api::{IdRange, IdentityRegistrySpec as Spec, Successor, Tombstone, printable};

use super::{
    ids::{lowest_free, next_ids, range, range_field, range_full, reserved_ids},
    row::{Row, State, Stream, Table, days_after, short},
};
use crate::diagnostic::{Diagnostic, Rule};

/// The longest account name that systemd-sysusers allows.
const LONGEST_NAME: usize = 31;
/// The highest id that a row may have. Above it are systemd's dynamic users, `nobody`, and the ranges of containers.
const LAST_ID: u32 = 59_999;

/// A rule adds a diagnostic for each problem that it finds in the spec and its rows.
type TableRule = fn(&Spec, &[Row], &mut Vec<Diagnostic>);

/// Runs every rule, and returns all errors and warnings.
pub fn check(spec: &Spec) -> Vec<Diagnostic> {
    let rules: [TableRule; 12] = [
        ranges,
        names,
        repeated_names,
        ids,
        skipped_ids,
        order,
        service_names,
        texts,
        members,
        successors,
        citizens,
        purges,
    ];
    let rows = spec.rows();
    let mut diagnostics = Vec::new();
    for rule in rules {
        rule(spec, &rows, &mut diagnostics);
    }
    diagnostics
}

/// Each range must be valid, the ranges must not overlap, and the first group id must be in the daemon range.
fn ranges(spec: &Spec, _: &[Row], out: &mut Vec<Diagnostic>) {
    let mut report =
        |field: &str, message: String, fix| out.push(Diagnostic::new(Rule::RangeInvalid, field, message, fix));
    let daemons = spec.daemon_range();
    let groups = spec.group_range();
    let citizens = spec.citizen_range();
    for (stream, IdRange { first, last }) in [(Stream::Daemon, daemons), (Stream::Citizen, citizens)] {
        if first == 0 || first > last || last > LAST_ID {
            let message = format!("{first} to {last} is no range within 1 to {LAST_ID}");
            report(range_field(stream), message, "correct first and last");
        }
    }
    if spec.first_group_id.is_some() && !(daemons.first..=daemons.last).contains(&groups.first) {
        report("spec.firstGroupId", format!("{} is outside daemonRange", groups.first), "give a number within it");
    }
    if daemons.first <= citizens.last && citizens.first <= daemons.last {
        let message = format!("{} to {} overlaps daemonRange", citizens.first, citizens.last);
        report("spec.citizenRange", message, "move one of them");
    }
}

/// Whether `word` matches `[a-z][a-z0-9-]{1,30}`.
fn is_word(word: &str) -> bool {
    let plain = word.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
    plain && (2..=LONGEST_NAME).contains(&word.len()) && word.starts_with(|c: char| c.is_ascii_lowercase())
}

/// Each name must be the prefix, a hyphen and a word. A live row's name must not be in `sessionExclusions`.
fn names(spec: &Spec, rows: &[Row], out: &mut Vec<Diagnostic>) {
    let excluded: BTreeSet<_> = spec.session_exclusions.iter().map(|name| short(&spec.prefix, name)).collect();
    for row @ Row { name, .. } in rows {
        let word = short(&spec.prefix, name);
        let field = row.field(".name");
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

/// Two rows may share a name only if they are in the same stream, and one is a tombstone with a successor.
fn repeated_names(_: &Spec, rows: &[Row], out: &mut Vec<Diagnostic>) {
    let has_successor = |row: &Row| matches!(row.state, State::Tombstoned(Tombstone { successor: Some(_), .. }));
    // For each name, the row that still has it, or else the last that had it.
    let mut holders = BTreeMap::<&str, &Row>::new();
    for row in rows {
        let holder = *holders.entry(row.name).or_insert(row);
        let may_reuse = holder.stream == row.stream && (has_successor(holder) || has_successor(row));
        if has_successor(holder) {
            holders.insert(row.name, row);
        }
        let is_same_row = holder.stream == row.stream && holder.index == row.index;
        if !may_reuse && !is_same_row {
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

/// Each id must be in its stream's range, and must not be reserved by an earlier row.
fn ids(spec: &Spec, rows: &[Row], out: &mut Vec<Diagnostic>) {
    let free = next_ids(spec);
    let mut holders = BTreeMap::<u32, &Row>::new();
    for row @ Row { name, id, stream, .. } in rows {
        let IdRange { first, last } = range(spec, *stream);
        let next = match stream {
            Stream::Daemon => free.daemon,
            Stream::Group => free.group,
            Stream::Citizen => free.citizen,
        };
        let fix = next.map_or_else(|| range_full(spec, *stream).fix, |next| format!("take {next}"));
        if let Some(holder) = holders.insert(*id, row).filter(|holder| holder.reserves_id()) {
            let message = format!("{name} has {id}, which belongs to {} {}", holder.stream, holder.name);
            out.push(Diagnostic::new(Rule::NumberRepeated, row.field(".id"), message, fix));
        } else if *id > last && next.is_none() {
            out.push(Diagnostic { place: row.field(".id").into(), ..range_full(spec, *stream) });
        } else if !(first..=last).contains(id) {
            let message = format!("{name} has {id}, and a {stream} needs a number from {first} to {last}");
            out.push(Diagnostic::new(Rule::NumberOutOfRange, row.field(".id"), message, fix));
        }
    }
}

/// Warns about an unused id below a used one. This is no error, because a purged daemon leaves such a gap too. Only an
/// edit shows whether the id was really skipped.
fn skipped_ids(spec: &Spec, rows: &[Row], out: &mut Vec<Diagnostic>) {
    let ever_used: BTreeSet<_> = rows.iter().map(|row| row.id).collect();
    for stream in [Stream::Daemon, Stream::Group, Stream::Citizen] {
        let IdRange { first, last } = range(spec, stream);
        let Some(gap) = lowest_free(IdRange { first, last }, &ever_used) else { continue };
        if let Some(row) = rows.iter().find(|row| row.stream == stream && row.id > gap && row.id <= last) {
            let message = format!("{} has {}, and no row has {gap}", row.name, row.id);
            let fix = format!("if the row is new, take {gap}");
            out.push(Diagnostic::new(Rule::NumberSkipped, row.field(".id"), message, fix).warning());
        }
    }
}

/// Daemons and groups must be in the order of their ids.
fn order(_: &Spec, rows: &[Row], out: &mut Vec<Diagnostic>) {
    for (above, row) in rows.iter().zip(rows.iter().skip(1)) {
        if row.stream == above.stream && row.stream != Stream::Citizen && row.id < above.id {
            let message = format!("{} ({}) comes after {} ({})", row.name, row.id, above.name, above.id);
            out.push(Diagnostic::new(Rule::RowOutOfOrder, row.field(""), message, "keep the order of the numbers"));
        }
    }
}

/// Each live daemon and citizen must have a valid service name that no other has.
fn service_names(spec: &Spec, rows: &[Row], out: &mut Vec<Diagnostic>) {
    let mut owners = BTreeMap::new();
    for row in rows.iter().filter(|row| row.is_live() && row.stream != Stream::Group) {
        let field = row.field(".serviceName");
        let service = row.service_name.unwrap_or(short(&spec.prefix, row.name));
        if (row.service_name.is_some() && !is_word(service)) || short(&spec.prefix, service) != service {
            let message = format!("service name {service:?} must match [a-z][a-z0-9-]{{1,30}} and have no prefix");
            out.push(Diagnostic::new(Rule::ServiceNameInvalid, field, message, "set another serviceName"));
        } else if let Some(owner) = owners.insert(service, row.name).filter(|owner| *owner != row.name) {
            let message = format!("{} has the service name {service}, and so has {owner}", row.name);
            out.push(Diagnostic::new(Rule::ServiceNameRepeated, field, message, "set another serviceName"));
        }
    }
}

/// Free text must be safe to write into a sysusers.d fragment. Quotes and `%` are escaped there, but no escape exists
/// for what [`text_flaw`] finds.
fn texts(_: &Spec, rows: &[Row], out: &mut Vec<Diagnostic>) {
    for row in rows {
        let record = match row.state {
            State::Tombstoned(tombstone) => Some((".tombstoned.reason", &*tombstone.reason)),
            State::Reclaimed(_, reclaimed) => Some((".reclaimed.verifier", &*reclaimed.verifier)),
            State::Live | State::Retired(_) => None,
        };
        for (field, text) in [(".description", row.description)].into_iter().chain(record) {
            let Some(flaw) = text_flaw(field, text) else { continue };
            let message = format!("the {} of {} {flaw}", &field[1..], row.name);
            out.push(Diagnostic::new(Rule::TextInvalid, row.field(field), message, "write one plain line"));
        }
    }
}

/// Says what is wrong with the text in one of a row's fields, if anything.
fn text_flaw(field: &str, text: &str) -> Option<&'static str> {
    if matches!(text.trim(), "" | "-") {
        Some("is empty")
    } else if text.contains(['\n', '\r']) {
        Some("has a newline")
    } else if printable(text, usize::MAX) != text {
        Some("has a control character")
    } else if field == ".description" && text.contains(':') {
        Some("has a colon, which /etc/passwd cannot hold")
    } else if field == ".reclaimed.verifier" && (text.len() > 64 || text.contains(' ')) {
        Some("is no token")
    } else {
        None
    }
}

/// Each member of a live group must be a live daemon or citizen.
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

/// A tombstone's successor must be another row.
fn successors(_: &Spec, rows: &[Row], out: &mut Vec<Diagnostic>) {
    for row in rows {
        let State::Tombstoned(Tombstone { successor: Some(successor), .. }) = row.state else { continue };
        let is_successor = |other: &Row| match successor {
            Successor::Id(id) => other.id == *id,
            Successor::Name(name) => other.name == name,
        };
        if !rows.iter().any(|other| other.id != row.id && is_successor(other)) {
            let field = row.field(".tombstoned.successor");
            let message = format!("no other row succeeds {}", row.name);
            out.push(Diagnostic::new(Rule::SuccessorInvalid, field, message, "give that row's number or name"));
        }
    }
}

/// A reclaimed citizen must have been retired, and its quarantine must have been over.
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

/// Each name in `spec.purge` should be a row that still reserves its id. A live row may be purged only if it is a
/// daemon.
fn purges(spec: &Spec, _: &[Row], out: &mut Vec<Diagnostic>) {
    for (index, name) in spec.purge.iter().enumerate() {
        let invalid = |what, fix| {
            Diagnostic::new(Rule::PurgeInvalid, format!("spec.purge[{index}]"), format!("{name:?} {what}"), fix)
        };
        out.extend(match spec.row(name) {
            None => Some(invalid("is no row, so no node looks for it", "remove it, or correct the name").warning()),
            Some(row) if !row.reserves_id() => Some(invalid("has been reclaimed", "remove it").warning()),
            Some(row) if row.is_live() && row.stream != Stream::Daemon => Some(invalid("is live", "retire it first")),
            Some(_) => None,
        });
    }
}

/// Objects if `spec` shares its prefix or an id with the registry `other`, which is called `name`. This is only a
/// warning if the two have different node selectors, because they may then never be on the same node.
pub fn overlap(spec: &Spec, name: &str, other: &Spec) -> Option<Diagnostic> {
    let theirs = reserved_ids(&other.rows());
    let shared = spec.rows().into_iter().find(|row| row.reserves_id() && theirs.contains(&row.id));
    let (field, what) = if spec.prefix == other.prefix {
        ("spec.prefix".into(), format!("the prefix {}", spec.prefix))
    } else {
        let row = shared?;
        (row.field(".id"), format!("the number {}", row.id))
    };
    let message = format!("IdentityRegistry {name} also has {what}");
    let diagnostic =
        Diagnostic::new(Rule::RegistriesOverlap, field, message, "change it, or keep them on separate nodes");
    let may_be_apart = spec.node_selector.as_ref().zip(other.node_selector.as_ref()).is_some_and(|(a, b)| a != b);
    Some(if may_be_apart { diagnostic.warning() } else { diagnostic })
}
