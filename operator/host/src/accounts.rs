//! The host's users and groups, from the files that its nsswitch.conf lists. Our own libc would answer for the container.

use std::{collections::BTreeSet, path::Path};

use nodevouch_api::Outcome;
use nodevouch_model::facts::{Account, Accounts};

use crate::{files::Files, userdb};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Database {
    Users,
    Groups,
}

impl Database {
    fn name(self) -> &'static str {
        match self {
            Self::Users => "passwd",
            Self::Groups => "group",
        }
    }

    /// The entries with one of these names or ids, and root's. A name may be a number, as in `User=1000`.
    pub(crate) fn read(self, files: &mut Files, names: &[Option<&str>], ids: Vec<u32>) -> Result<Accounts, Outcome> {
        let names: BTreeSet<_> = names.iter().flatten().copied().collect();
        let ids: BTreeSet<_> = names.iter().filter_map(|name| name.parse().ok()).chain(ids).chain([0]).collect();
        // So are the users of one of the groups, unless that is root's, which may be everyone's.
        let wanted = |entry: &Account| {
            ids.contains(&entry.id)
                || names.contains(&*entry.name)
                || entry.gid.is_some_and(|gid| gid != 0 && ids.contains(&gid))
        };
        let mut accounts = Accounts::default();
        for source in self.sources(files)? {
            let directory = match source.as_str() {
                "files" | "compat" => "/etc",
                "altfiles" => "/usr/lib",
                "usrfiles" => "/usr/share/baselayout",
                "extrausers" => "/var/lib/extrausers",
                // It has only the ranges of containers.
                "mymachines" => continue,
                "systemd" => {
                    let Accounts { entries, unasked, memberships } = userdb::read(files, self)?;
                    accounts.entries.extend(entries.into_iter().filter(wanted));
                    accounts.unasked.extend(unasked);
                    accounts.memberships.extend(memberships);
                    continue;
                }
                _ => {
                    accounts.unasked.push(source);
                    continue;
                }
            };
            files.each_line(&Path::new(directory).join(self.name()), |line| {
                if line.starts_with('+') && accounts.unasked.is_empty() {
                    accounts.unasked.push("nis".into());
                }
                let Some(entry) = self.entry(line).filter(wanted) else { return };
                let members = line
                    .split(':')
                    .nth(3)
                    .filter(|_| self == Self::Groups)
                    .into_iter()
                    .flat_map(|list| list.split(','));
                let members = members.map(str::trim_start).filter(|member| names.contains(member));
                accounts.memberships.extend(members.map(|member| (member.into(), entry.name.clone())));
                accounts.entries.push(entry);
            })?;
        }
        Ok(accounts)
    }

    fn sources(self, files: &mut Files) -> Result<Vec<String>, Outcome> {
        let mut sources = vec!["files".to_owned()];
        files.each_line(Path::new("/etc/nsswitch.conf"), |line| {
            let entry = line.split('#').next().and_then(|line| line.split_once(':'));
            if let Some((_, listed)) = entry.filter(|(database, _)| database.trim() == self.name()) {
                // Actions stand in brackets, as in `files[NOTFOUND=return]`.
                let outside = listed.split(['[', ']']).step_by(2);
                sources = outside.flat_map(str::split_whitespace).map(str::to_owned).collect();
            }
        })?;
        Ok(sources)
    }

    fn entry(self, line: &str) -> Option<Account> {
        let mut fields = line.trim_start().split(':');
        let name = fields.next().filter(|name| !name.starts_with(['#', '+', '-']))?.to_owned();
        let id = fields.nth(1)?.parse().ok()?;
        let gid = match self {
            Self::Users => Some(fields.next()?.parse().ok()?),
            Self::Groups => None,
        };
        Some(Account { name, id, gid })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::{
        root::Root,
        wake::{Inotify, WatchSet},
    };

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
        let mut files = Files { root: &root, inotify: &mut Inotify::new(), interest: &mut WatchSet::default() };
        let users = Database::Users.read(&mut files, &[Some("mail")], vec![]).unwrap();
        let entries: Vec<_> = users.entries.iter().map(|entry| (&*entry.name, entry.id, entry.gid)).collect();
        assert_eq!(entries, [("root", 0, Some(0)), ("mail", 500, Some(501))]);
        assert_eq!(users.unasked, ["sss"]);
    }
}
