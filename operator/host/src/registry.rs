//! Reads what a registry puts on a host: its accounts, its fragment and its directories.

use std::{
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use nodevouch_api::{Outcome, PurgeCheckSpec, RegistryCheckSpec};
use nodevouch_model::{
    facts::{AccountFacts, Entry, Ownership},
    registry::{Table, layout::Layout, provision, provision::SiteFacts, sysusers},
};

use crate::{
    accounts::Database,
    fault,
    files::{Files, ownerships},
};

const MAX_ENTRIES: usize = 8192;

impl Files<'_> {
    pub fn registry_accounts(&mut self, registry: &RegistryCheckSpec) -> Result<AccountFacts, Outcome> {
        self.accounts(&registry.prefix, registry.rows().iter().map(|row| (Some(row.name), row.id)).unzip())
    }

    pub fn purged_accounts(&mut self, purge: &PurgeCheckSpec) -> Result<AccountFacts, Outcome> {
        self.accounts(&purge.prefix, (vec![Some(&purge.account)], vec![purge.id]))
    }

    fn accounts(&mut self, prefix: &str, (names, ids): (Vec<Option<&str>>, Vec<u32>)) -> Result<AccountFacts, Outcome> {
        let (users, groups) =
            (Database::Users.read(self, &names, ids.clone())?, Database::Groups.read(self, &names, ids)?);
        Ok(AccountFacts { users, groups, fragment: self.fragment(sysusers::DIRECTORIES, prefix)? })
    }

    /// The path and the text of the first that exists.
    fn fragment(&mut self, directories: [&str; 4], prefix: &str) -> Result<Option<(String, String)>, Outcome> {
        for path in directories.map(|directory| format!("{directory}/{prefix}.conf")) {
            if self.exists(&path)? {
                return self.text(Path::new(&path)).map(|text| Some((path, text)));
            }
        }
        Ok(None)
    }

    pub fn site(&mut self, table: &RegistryCheckSpec) -> Result<SiteFacts, Outcome> {
        let (accounts, entries) = (self.registry_accounts(table)?, self.entries(Layout::of(table).everything())?);
        let mut lacks = (!self.exists("/run/systemd/system")?).then(|| "this node does not run systemd".to_owned());
        for tool in provision::TOOLS {
            if self.program(tool)?.is_none() {
                lacks.get_or_insert(format!("this node has no {tool}; install it"));
            }
        }
        let fixed = ["/etc/passwd", sysusers::DIRECTORIES[0], provision::TMPFILES[0]].map(String::from);
        for path in fixed.into_iter().chain(provision::missing(table, &entries)) {
            if lacks.is_none() && self.is_read_only(Path::new(&path))? {
                lacks = Some(format!("{path} is read-only; put the registry's fragments into the node's image"));
            }
        }
        Ok(SiteFacts { accounts, entries, tmpfiles: self.fragment(provision::TMPFILES, &table.prefix)?, lacks })
    }

    /// Where the host has one of its own programs.
    pub fn program(&mut self, name: &str) -> Result<Option<String>, Outcome> {
        for path in ["/usr/bin", "/bin"].map(|directory| format!("{directory}/{name}")) {
            if self.walk(Path::new(&path))?.found.is_some() {
                return Ok(Some(path));
            }
        }
        Ok(None)
    }

    /// What exists of each path and of that many levels below it. A link is followed, and entered only if it was asked for.
    pub fn entries(&mut self, paths: Vec<(String, usize)>) -> Result<Vec<Entry>, Outcome> {
        let mut ahead: Vec<_> = paths.into_iter().rev().map(|(path, depth)| (PathBuf::from(path), depth, 0)).collect();
        let mut entries = Vec::new();
        while let Some((path, depth, below)) = ahead.pop() {
            let walk = self.walk(&path)?;
            let Some((handle, metadata)) = walk.found.clone() else { continue };
            let acl = rustix::fs::getxattr(handle.alias(), "system.posix_acl_access", &mut [0u8; 0][..]).is_ok();
            let link =
                walk.trail.iter().position(|(step, found)| found.is_symlink() && step.file_name() == path.file_name());
            // A daemon's own directory is one level down. Deeper links could lead in a circle.
            if metadata.is_dir() && depth > 0 && (link.is_none() || below <= 1) {
                let names = self.names(&path, &handle)?.into_iter().rev();
                ahead.extend(names.map(|name| (path.join(name), depth - 1, below + 1)));
            }
            if entries.len() + ahead.len() > MAX_ENTRIES {
                return Err(fault(
                    path.display(),
                    io::Error::other(format!("a registry's directories may hold {MAX_ENTRIES} entries")),
                ));
            }
            let file =
                Ownership { path: walk.path.clone(), uid: metadata.uid(), gid: metadata.gid(), mode: metadata.mode() };
            let way = link.map(|link| ownerships(walk).split_off(link)).unwrap_or_default();
            entries.push(Entry { path, file, acl, way });
        }
        Ok(entries)
    }
}
