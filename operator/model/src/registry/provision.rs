//! What the reporter and the executor share about provisioning: installing a registry's table on a host.

use std::path::Path;

use nodevouch_api::{AccountName, Cause, RegistryCheckSpec};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Table, layout::Layout};
use crate::facts::{AccountFacts, Entry};

/// The directories of tmpfiles.d fragments. A fragment in one hides those with the same name in the later ones.
pub const TMPFILES: [&str; 4] =
    ["/etc/tmpfiles.d", "/run/tmpfiles.d", "/usr/local/lib/tmpfiles.d", "/usr/lib/tmpfiles.d"];
/// The programs that install a table, in the order in which they are run. A directory's owner must exist first.
pub const TOOLS: [&str; 2] = ["systemd-sysusers", "systemd-tmpfiles"];

/// The facts from which the reporter makes a [`Site`].
#[derive(Clone, Debug, Default)]
pub struct SiteFacts {
    pub accounts: AccountFacts,
    pub entries: Vec<Entry>,
    /// The path and the text of the fragment that systemd-tmpfiles would read.
    pub tmpfiles: Option<(String, String)>,
    /// Why no table can be installed on this host, such as a missing tool.
    pub unsupported: Option<String>,
}

/// The state of one registry on one host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Site {
    pub table: RegistryCheckSpec,
    /// Why the table must not be installed. `None` if it may be, or if it is already complete.
    pub obstacle: Option<Cause>,
    /// Whether the host has a sysusers.d fragment with the table's accounts.
    pub has_sysusers: bool,
    /// Whether the host has a tmpfiles.d fragment with the table's directories.
    pub has_tmpfiles: bool,
    /// Whether all of the table is installed, so that there is nothing to do.
    pub complete: bool,
}

/// Returns the table's directories that do not exist.
pub fn missing(table: &RegistryCheckSpec, entries: &[Entry]) -> Vec<String> {
    let existing: std::collections::BTreeSet<_> = entries.iter().map(|entry| &*entry.path).collect();
    let paths = Layout::directories(table).into_iter().map(|(path, _)| path);
    paths.filter(|path| !existing.contains(Path::new(path))).collect()
}

/// Says why a table is not safe to install, if it is not. A table may only create accounts under its prefix. The
/// executor checks this itself, whatever the operator has let through.
pub fn overreach(table: &RegistryCheckSpec) -> Option<String> {
    let prefix = format!("{}-", table.prefix);
    let is_own = |name: &str| name.starts_with(&prefix) && AccountName::try_from(name.to_owned()).is_ok();
    for row in table.rows() {
        if !is_own(row.name) || row.id == 0 || !row.members.iter().all(|member| is_own(member)) {
            return Some(format!("the row {:?} reaches outside the prefix {prefix}", row.name));
        }
    }
    // A newline in any field could add a line of its own to a fragment.
    if has_control_character(&serde_json::to_value(table).unwrap_or_default()) {
        return Some("the table has a control character in it".into());
    }
    None
}

fn has_control_character(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(char::is_control),
        Value::Array(items) => items.iter().any(has_control_character),
        Value::Object(fields) => fields.values().any(has_control_character),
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
        let table = registry::check_spec("acme", "uid", &IdentityRegistrySpec::parse(&crate::testing::acme()).unwrap());
        let changes: [Change<RegistryCheckSpec>; 6] = [
            |table| table.groups[0].name = "sudo".into(),
            |table| table.groups[0].members.push("nobody".into()),
            |table| table.daemons[0].id = 0,
            |table| table.daemons[0].name = "acme-../../root".into(),
            |table| table.daemons[0].description = "x\nm acme-noded sudo".into(),
            |table| table.name = "acme\nm acme-noded sudo".into(),
        ];
        assert_eq!(overreach(&table), None);
        for (index, change) in changes.into_iter().enumerate() {
            let mut table = table.clone();
            change(&mut table);
            assert!(overreach(&table).is_some(), "case {index}");
        }
    }
}
