//! Renders a registry as a sysusers.d fragment, and compares a fragment on a host with it.

use std::collections::BTreeMap;

use nodevouch_api::{Reason, RegistryCheckSpec};

use super::row::{Row, State, Stream, Table, days_after};
use crate::{
    diagnostic::{Diagnostic, Place},
    unit_file::words,
};

/// The directories of sysusers.d fragments. A fragment in one hides those with the same name in the later ones.
pub const DIRECTORIES: [&str; 4] =
    ["/etc/sysusers.d", "/run/sysusers.d", "/usr/local/lib/sysusers.d", "/usr/lib/sysusers.d"];

const NOLOGIN: [&str; 4] = ["/usr/sbin/nologin", "/sbin/nologin", "/usr/bin/nologin", "/bin/nologin"];

/// Returns the fragment. A row that is not live becomes a comment.
pub fn render(registry: &RegistryCheckSpec, quarantine_days: u32) -> String {
    let mut text = format!(
        "# Made by `nodevouch sysusers` from IdentityRegistry {}. Install it as {}.conf.\n",
        registry.name, registry.prefix
    );
    for row @ Row { name, id, .. } in registry.rows() {
        text += &match row.state {
            // A purged row's usual line would create the account again at the next boot.
            State::Live if is_purged(registry, name) => format!("# purge: {name} {id}\n"),
            State::Live if row.stream == Stream::Group => {
                let members = row.members.iter().filter(|member| !is_purged(registry, member));
                members.fold(format!("g {name} {id}\n"), |lines, member| format!("{lines}m {member} {name}\n"))
            }
            State::Live => {
                let description = row.description.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%");
                format!("u {name} {id} \"{description}\" /nonexistent /usr/sbin/nologin\n")
            }
            State::Tombstoned(tombstone) => {
                format!("# tombstone: {name} {id} retired {} — {}\n", tombstone.date, tombstone.reason)
            }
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

/// Whether the row is listed in the registry's `spec.purge`.
pub fn is_purged(registry: &RegistryCheckSpec, name: &str) -> bool {
    registry.purge.iter().any(|purged| purged == name)
}

/// The line of a fragment that an entry came from.
pub struct Line<'a> {
    /// The line number, which counts from 1.
    pub number: usize,
    pub text: &'a str,
}

/// Parses a sysusers.d or tmpfiles.d fragment. Each entry is keyed by its normalized fields.
pub fn entries(text: &str) -> BTreeMap<Vec<String>, Line<'_>> {
    let lines = text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    lines.map(|(text, number)| (normalized_fields(text), Line { number, text })).collect()
}

/// Splits a line into fields, so that two ways of writing the same entry compare equal.
fn normalized_fields(line: &str) -> Vec<String> {
    let mut fields = words(line);
    // A trailing `-` is the same as no field.
    while fields.last().is_some_and(|field| field == "-") {
        fields.pop();
    }
    // Distributions keep `nologin` in different places, and it is also the default shell.
    if matches!(&fields[..], [kind, _, _, _, _, shell] if kind == "u" && NOLOGIN.contains(&&**shell)) {
        fields.pop();
    }
    // `500:500` is the same as `500`.
    if let Some(ids) = fields.get_mut(2)
        && let Some((uid, gid)) = ids.split_once(':')
        && uid == gid
    {
        *ids = uid.to_owned();
    }
    fields
}

/// Returns a diagnostic for each entry in which the fragment at `path` differs from the registry. Order, spacing,
/// quotes and comments do not matter.
pub fn compare(registry: &RegistryCheckSpec, path: &str, text: &str) -> Vec<Diagnostic> {
    let rendered = render(registry, 0);
    let expected = entries(&rendered);
    let found = entries(text);
    // A row that is being purged may still have its lines.
    let before_purge = render(&RegistryCheckSpec { purge: Vec::new(), ..registry.clone() }, 0);
    let allowed = entries(&before_purge);

    let mut missing: Vec<_> = expected.iter().filter(|(fields, _)| !found.contains_key(*fields)).collect();
    missing.sort_by_key(|(_, line)| line.number);
    let mut extra: Vec<_> = found.iter().filter(|(fields, _)| !allowed.contains_key(*fields)).collect();
    extra.sort_by_key(|(_, line)| line.number);

    let differs = |number, message: String| {
        let place = Place::Line(path.into(), number);
        Diagnostic::new(Reason::FragmentDiffers, place, message, "install what nodevouch sysusers prints")
    };
    let mut diagnostics = Vec::new();
    for (fields, line) in extra {
        // An extra and a missing entry with the same type and name are reported together, as one wrong line.
        let message = match missing.iter().position(|(wanted, _)| wanted.get(..2) == fields.get(..2)) {
            Some(index) => {
                let (_, wanted) = missing.remove(index);
                format!("{path} has `{}`, and the registry has `{}`", line.text, wanted.text)
            }
            None => format!("{path} has `{}`, which is not in the registry", line.text),
        };
        diagnostics.push(differs(line.number, message));
    }
    diagnostics.extend(missing.iter().map(|(_, wanted)| differs(1, format!("{path} lacks `{}`", wanted.text))));
    diagnostics
}
