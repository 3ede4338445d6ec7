//! The registry as a sysusers.d fragment.

use std::collections::BTreeMap;

use nodevouch_api::{Reason, RegistryCheckSpec};

use super::{Row, State, Stream, Table, days_after};
use crate::{
    diagnostic::{Diagnostic, Place},
    unit_file::words,
};

/// A fragment in one of these hides those of its name in the later ones.
pub const DIRECTORIES: [&str; 4] =
    ["/etc/sysusers.d", "/run/sysusers.d", "/usr/local/lib/sysusers.d", "/usr/lib/sysusers.d"];

pub fn render(registry: &RegistryCheckSpec, quarantine_days: u32) -> String {
    let mut text = format!(
        "# Made by `nodevouch sysusers` from IdentityRegistry {}. Install it as {}.conf.\n",
        registry.name, registry.prefix
    );
    for row @ Row { name, id, .. } in registry.rows() {
        text += &match row.state {
            // Its line would make the account again at the next boot.
            State::Live if is_purged(registry, name) => format!("# purge: {name} {id}\n"),
            State::Live if row.stream == Stream::Group => {
                let members = row.members.iter().filter(|member| !is_purged(registry, member));
                members.fold(format!("g {name} {id}\n"), |lines, member| format!("{lines}m {member} {name}\n"))
            }
            State::Live => {
                let description = row.description.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%");
                format!("u {name} {id} \"{description}\" /nonexistent /usr/sbin/nologin\n")
            }
            State::Tombstoned(stone) => format!("# tombstone: {name} {id} retired {} — {}\n", stone.date, stone.reason),
            State::Retired(date) => {
                format!("# quarantine: {name} {id} retired {date} — eligible {}\n", days_after(date, quarantine_days))
            }
            State::Reclaimed(date, record) => {
                format!(
                    "# reclaimed: {name} {id} retired {date} reclaimed {} verifier {}\n",
                    record.date, record.verifier
                )
            }
        };
    }
    text
}

pub fn is_purged(registry: &RegistryCheckSpec, name: &str) -> bool {
    registry.purge.iter().any(|purged| purged == name)
}

/// Each entry as its fields, with the number and the text of its line.
pub fn entries(text: &str) -> BTreeMap<Vec<String>, (usize, &str)> {
    let lines = text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    let entry = |(line, number)| {
        let mut fields = words(line);
        while fields.last().is_some_and(|field| field == "-") {
            fields.pop();
        }
        if let Some(ids) = fields.get_mut(2) {
            ids.truncate(ids.split_once(':').filter(|(uid, gid)| uid == gid).map_or(ids.len(), |(uid, _)| uid.len()));
        }
        (fields, (number, line))
    };
    lines.map(entry).collect()
}

/// By entries, whatever their order, spacing, quotes and comments.
pub fn compare(registry: &RegistryCheckSpec, path: &str, text: &str) -> Vec<Diagnostic> {
    let rendered = render(registry, 0);
    let (expected, found) = (entries(&rendered), entries(text));
    let object = |line, message| {
        Diagnostic::new(
            Reason::FragmentDiffers,
            Place::Line(path.into(), line),
            message,
            "install what nodevouch sysusers prints",
        )
    };
    // A row that is being purged may still have its own lines.
    let before_purge = render(&RegistryCheckSpec { purge: Vec::new(), ..registry.clone() }, 0);
    let allowed = entries(&before_purge);
    let mut missing: Vec<_> = expected.iter().filter(|(fields, _)| !found.contains_key(*fields)).collect();
    let mut extra: Vec<_> = found.iter().filter(|(fields, _)| !allowed.contains_key(*fields)).collect();
    [&mut missing, &mut extra].into_iter().for_each(|entries| entries.sort_by_key(|(_, (line, _))| *line));
    let mut diagnostics = Vec::new();
    for (fields, (line, text)) in extra {
        let meant = missing.iter().position(|(wanted, _)| wanted.get(..2) == fields.get(..2));
        diagnostics.push(match meant.map(|index| missing.remove(index)) {
            Some((_, (_, wanted))) => object(*line, format!("{path} has `{text}`, and the registry has `{wanted}`")),
            None => object(*line, format!("{path} has `{text}`, which is not in the registry")),
        });
    }
    diagnostics.extend(missing.iter().map(|(_, (_, wanted))| object(1, format!("{path} lacks `{wanted}`"))));
    diagnostics
}
