//! Reads the JSON user and group records that nss-systemd reads from files.
//!
//! Dynamic users and home areas are not read, because their ids are above any registry's.

use std::{collections::BTreeSet, path::Path};

use nodevouch_api::Outcome;
use nodevouch_model::facts::{Account, Accounts};
use serde::Deserialize;

use super::database::Database;
use crate::files::Files;

const DIRECTORIES: [&str; 5] =
    ["/etc/userdb", "/run/userdb", "/run/host/userdb", "/usr/local/lib/userdb", "/usr/lib/userdb"];
/// The directory of the sockets of userdb services. None can be asked from here, so those that are not systemd's own
/// are listed in [`Accounts::unqueried_sources`].
const SERVICES: &str = "/run/systemd/userdb";

/// The fields of a user or group record that matter here.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Record {
    user_name: Option<String>,
    group_name: Option<String>,
    uid: Option<u32>,
    gid: Option<u32>,
    shell: Option<String>,
    members: Vec<String>,
    member_of: Vec<String>,
}

/// Reads every record of `database`, and all memberships.
pub(crate) fn read(files: &mut Files, database: Database) -> Result<Accounts, Outcome> {
    let mut accounts = Accounts::default();
    // A file hides those of the same name in the later directories.
    let mut seen = BTreeSet::new();
    let foreign = files.list(SERVICES)?.into_iter().flatten().filter(|service| !service.starts_with("io.systemd."));
    accounts.unqueried_sources.extend(foreign.map(|service| format!("systemd with {service}")));
    for directory in DIRECTORIES {
        for name in files.list(directory)?.into_iter().flatten().filter(|name| seen.insert(name.clone())) {
            let kind = match name.rsplit_once('.') {
                Some((_, "user")) => Database::Users,
                Some((_, "group")) => Database::Groups,
                Some((pair, "membership")) => {
                    accounts.memberships.extend(pair.split_once(':').map(|(user, group)| (user.into(), group.into())));
                    continue;
                }
                _ => continue,
            };
            let path = Path::new(directory).join(&name);
            let record = serde_json::from_str(&files.text(&path)?).unwrap_or_default();
            // A record of the other database is read too, for its memberships.
            let account = take_record(kind, record, &mut accounts.memberships);
            if kind != database {
                continue;
            }
            match account {
                Some(account) => accounts.entries.push(account),
                // The record's id may be in a section for one machine.
                None => accounts.unqueried_sources.push(format!("systemd with {}", path.display())),
            }
        }
    }
    Ok(accounts)
}

/// Adds a record's memberships to `memberships`, and returns its account. `None` if the record lacks a name or an id.
fn take_record(kind: Database, record: Record, memberships: &mut Vec<(String, String)>) -> Option<Account> {
    match kind {
        Database::Users => {
            let name = record.user_name?;
            let id = record.uid?;
            memberships.extend(record.member_of.into_iter().map(|group| (name.clone(), group)));
            Some(Account { name, id, gid: record.gid.or(Some(id)), shell: record.shell })
        }
        Database::Groups => {
            let name = record.group_name?;
            let id = record.gid?;
            memberships.extend(record.members.into_iter().map(|user| (user, name.clone())));
            Some(Account { name, id, gid: None, shell: None })
        }
    }
}
