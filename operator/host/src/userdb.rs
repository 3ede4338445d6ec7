//! The records that nss-systemd reads from files. Its dynamic users and home areas have numbers above any registry's.

use std::{collections::BTreeSet, path::Path};

use nodevouch_api::Outcome;
use nodevouch_model::facts::{Account, Accounts};
use serde::Deserialize;

use crate::{accounts::Database, files::Files};

const DIRECTORIES: [&str; 5] =
    ["/etc/userdb", "/run/userdb", "/run/host/userdb", "/usr/local/lib/userdb", "/usr/lib/userdb"];
const SERVICES: &str = "/run/systemd/userdb";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Record {
    user_name: Option<String>,
    group_name: Option<String>,
    uid: Option<u32>,
    gid: Option<u32>,
    members: Vec<String>,
    member_of: Vec<String>,
}

pub(crate) fn read(files: &mut Files, database: Database) -> Result<Accounts, Outcome> {
    let (mut accounts, mut seen) = (Accounts::default(), BTreeSet::new());
    let foreign = files.list(SERVICES)?.into_iter().flatten().filter(|service| !service.starts_with("io.systemd."));
    accounts.unasked.extend(foreign.map(|service| format!("systemd with {service}")));
    for directory in DIRECTORIES {
        for name in files.list(directory)?.into_iter().flatten().filter(|name| seen.insert(name.clone())) {
            match name.rsplit_once('.') {
                Some((pair, "membership")) => {
                    accounts.memberships.extend(pair.split_once(':').map(|(user, group)| (user.into(), group.into())));
                }
                Some((_, kind @ ("user" | "group"))) => {
                    let path = Path::new(directory).join(&name);
                    let record = serde_json::from_str(&files.text(&path)?).unwrap_or_default();
                    match entry(kind, record, &mut accounts) {
                        _ if (kind == "user") != (database == Database::Users) => {}
                        Some(entry) => accounts.entries.push(entry),
                        // Its number may be in a section for one machine.
                        None => accounts.unasked.push(format!("systemd with {}", path.display())),
                    }
                }
                _ => {}
            }
        }
    }
    Ok(accounts)
}

/// Also adds the record's memberships.
fn entry(kind: &str, record: Record, accounts: &mut Accounts) -> Option<Account> {
    if kind == "user" {
        let (name, id) = (record.user_name?, record.uid?);
        accounts.memberships.extend(record.member_of.into_iter().map(|group| (name.clone(), group)));
        Some(Account { name, id, gid: record.gid.or(Some(id)) })
    } else {
        let (name, id) = (record.group_name?, record.gid?);
        accounts.memberships.extend(record.members.into_iter().map(|user| (user, name.clone())));
        Some(Account { name, id, gid: None })
    }
}
