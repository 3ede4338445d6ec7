//! Reads accounts from each source that the host's nsswitch.conf lists.

use std::{collections::BTreeSet, path::Path};

use nodevouch_api::Outcome;
use nodevouch_model::facts::{Account, Accounts};

use super::{database::Database, userdb};
use crate::files::Files;

/// Reads the entries that have one of these names or ids, and root's. A name may be a number, as in `User=1000`.
///
/// A source that cannot be read from files, such as LDAP, is named in [`Accounts::unqueried_sources`].
pub(crate) fn read(
    files: &mut Files,
    database: Database,
    names: &[Option<&str>],
    ids: Vec<u32>,
) -> Result<Accounts, Outcome> {
    let names: BTreeSet<_> = names.iter().flatten().copied().collect();
    let ids: BTreeSet<_> = names.iter().filter_map(|name| name.parse().ok()).chain(ids).chain([0]).collect();
    // A user whose primary group is one of `ids` is wanted too, unless that is root's group, which may be everyone's.
    let wanted = |entry: &Account| {
        ids.contains(&entry.id)
            || names.contains(&*entry.name)
            || entry.gid.is_some_and(|gid| gid != 0 && ids.contains(&gid))
    };
    let mut accounts = Accounts::default();
    for source in sources(files, database)? {
        let directory = match source.as_str() {
            "files" | "compat" => "/etc",
            "altfiles" => "/usr/lib",
            "usrfiles" => "/usr/share/baselayout",
            "extrausers" => "/var/lib/extrausers",
            // This source has only the id ranges of containers.
            "mymachines" => continue,
            "systemd" => {
                let Accounts { entries, unqueried_sources, memberships } = userdb::read(files, database)?;
                accounts.entries.extend(entries.into_iter().filter(wanted));
                accounts.unqueried_sources.extend(unqueried_sources);
                accounts.memberships.extend(memberships);
                continue;
            }
            _ => {
                accounts.unqueried_sources.push(source);
                continue;
            }
        };
        let path = Path::new(directory).join(database.name());
        // A file that is still being written is empty, or ends in the middle of a line.
        let is_incomplete = |file: &Result<AccountFile, _>| file.as_ref().is_ok_and(|file| !file.ends_with_newline);
        let file = files.read_after_rewrite(&path, |files| read_file(files, database, &path, wanted), is_incomplete)?;
        if file.includes_nis && accounts.unqueried_sources.is_empty() {
            accounts.unqueried_sources.push("nis".into());
        }
        accounts.entries.extend(file.accounts.entries);
        accounts.memberships.extend(file.accounts.memberships);
    }
    Ok(accounts)
}

/// What a file such as /etc/passwd holds.
#[derive(Default)]
struct AccountFile {
    /// The entries that the caller has asked for.
    accounts: Accounts,
    includes_nis: bool,
    ends_with_newline: bool,
}

fn read_file(
    files: &mut Files,
    database: Database,
    path: &Path,
    wanted: impl Fn(&Account) -> bool,
) -> Result<AccountFile, Outcome> {
    let mut file = AccountFile::default();
    files.each_raw_line(path, |line| {
        file.ends_with_newline = line.ends_with(b"\n");
        let line = String::from_utf8_lossy(line);
        let line = line.trim_end_matches('\n');
        file.includes_nis |= line.starts_with('+');
        let Some(entry) = database.parse_line(line).filter(&wanted) else { return };
        file.accounts.memberships.extend(database.members(line).map(|member| (member.into(), entry.name.clone())));
        file.accounts.entries.push(entry);
    })?;
    Ok(file)
}

/// Returns the sources that nsswitch.conf lists for the database, in order. The default is `files`.
fn sources(files: &mut Files, database: Database) -> Result<Vec<String>, Outcome> {
    let mut sources = vec!["files".to_owned()];
    let path = Path::new("/etc/nsswitch.conf");
    // Some hosts never have this file, so a missing one is not waited for.
    if !files.exists(path)? {
        return Ok(sources);
    }
    let is_empty = |text: &Result<String, Outcome>| text.as_ref().is_ok_and(String::is_empty);
    for line in files.read_after_rewrite(path, |files| files.text(path), is_empty)?.lines() {
        let entry = line.split('#').next().and_then(|line| line.split_once(':'));
        if let Some((_, listed)) = entry.filter(|(name, _)| name.trim() == database.name()) {
            // Actions stand in brackets, as in `files[NOTFOUND=return]`.
            let outside_brackets = listed.split(['[', ']']).step_by(2);
            sources = outside_brackets.flat_map(str::split_whitespace).map(str::to_owned).collect();
        }
    }
    Ok(sources)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::{inotify::Inotify, root::Root, watch_set::WatchSet};

    #[tokio::test]
    async fn accounts_come_from_each_listed_file_and_other_sources_are_named() {
        let directory = tempfile::tempdir().unwrap();
        for (path, content) in [
            (
                "etc/nsswitch.conf",
                &b"# passwd: ldap\npasswd:  altfiles[ NOTFOUND = continue ]files sss[UNAVAIL=return] # nis\n"[..],
            ),
            ("etc/passwd", b"#mail:x:1:1\nbroken\nother:x:7:7\nmail:x:500:501:J\xf6rg:/:/bin/false"),
            ("usr/lib/passwd", b"root:x:0:0::/root:/bin/sh\n"),
        ] {
            let path = directory.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        let root = Root::at(directory.path()).unwrap();
        let mut files = Files { root: &root, inotify: &Inotify::new(), watches: &mut WatchSet::default() };
        let users = read(&mut files, Database::Users, &[Some("mail")], vec![]).unwrap();
        let entries: Vec<_> = users.entries.iter().map(|entry| (&*entry.name, entry.id, entry.gid)).collect();
        assert_eq!(entries, [("root", 0, Some(0)), ("mail", 500, Some(501))]);
        assert_eq!(users.unqueried_sources, ["sss"]);
    }
}
