//! Whether a table may be put on a host, and whether all of it is there.

use std::path::Path;

use nodevouch_api::{AccountName, Cause, RegistryCheckSpec};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Table, layout::Layout};
use crate::facts::{AccountFacts, Entry};

/// A fragment in one of these hides those of its name in the later ones.
pub const TMPFILES: [&str; 4] =
    ["/etc/tmpfiles.d", "/run/tmpfiles.d", "/usr/local/lib/tmpfiles.d", "/usr/lib/tmpfiles.d"];
/// In the order in which they are run: a directory's owner must exist.
pub const TOOLS: [&str; 2] = ["systemd-sysusers", "systemd-tmpfiles"];

#[derive(Clone, Debug, Default)]
pub struct SiteFacts {
    pub accounts: AccountFacts,
    pub entries: Vec<Entry>,
    /// The path and the text of the fragment that systemd-tmpfiles would read.
    pub tmpfiles: Option<(String, String)>,
    /// What keeps any table from being put here.
    pub lacks: Option<String>,
}

/// One registry on one host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Site {
    pub table: RegistryCheckSpec,
    /// Why nothing may be done.
    pub obstacle: Option<Cause>,
    /// The host has a fragment with the table's accounts.
    pub has_sysusers: bool,
    /// The same for its directories.
    pub has_tmpfiles: bool,
    /// There is nothing to do.
    pub complete: bool,
}

/// The directories of the table that do not exist.
pub fn missing(table: &RegistryCheckSpec, entries: &[Entry]) -> Vec<String> {
    let existing: std::collections::BTreeSet<_> = entries.iter().map(|entry| &*entry.path).collect();
    let paths = Layout::directories(table).into_iter().map(|(path, _)| path);
    paths.filter(|path| !existing.contains(Path::new(path))).collect()
}

/// The executor's own check, whatever the operator has let through: a table may only make accounts under its prefix.
pub fn overreach(table: &RegistryCheckSpec) -> Option<String> {
    let (rows, prefix) = (table.rows(), format!("{}-", table.prefix));
    let is_own = |name: &str| name.starts_with(&prefix) && AccountName::try_from(name.to_owned()).is_ok();
    let stray = rows.iter().find(|row| !is_own(row.name) || row.id == 0 || !row.members.iter().all(|it| is_own(it)));
    let breaks_out = has_control(&serde_json::to_value(table).unwrap_or_default());
    (stray.map(|row| format!("the row {:?} reaches outside the prefix {prefix}", row.name)))
        .or(breaks_out.then(|| "the table has a control character in it".into()))
}

fn has_control(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(char::is_control),
        Value::Array(items) => items.iter().any(has_control),
        Value::Object(fields) => fields.values().any(has_control),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use nodevouch_api::IdentityRegistrySpec;

    use super::*;
    use crate::{registry, testing::Change};

    #[test]
    fn a_table_that_reaches_past_its_prefix_or_out_of_a_line_is_refused() {
        let table = registry::proof("acme", "uid", &IdentityRegistrySpec::parse(&crate::testing::acme()).unwrap());
        let changes: [Change<RegistryCheckSpec>; 6] = [
            |it| it.groups[0].name = "sudo".into(),
            |it| it.groups[0].members.push("nobody".into()),
            |it| it.daemons[0].id = 0,
            |it| it.daemons[0].name = "acme-../../root".into(),
            |it| it.daemons[0].description = "x\nm acme-noded sudo".into(),
            |it| it.name = "acme\nm acme-noded sudo".into(),
        ];
        assert_eq!(overreach(&table), None);
        for (index, change) in changes.into_iter().enumerate() {
            let mut table = table.clone();
            change(&mut table);
            assert!(overreach(&table).is_some(), "case {index}");
        }
    }
}
