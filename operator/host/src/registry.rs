//! Reads what a registry puts on a host: its accounts, its sysusers.d and tmpfiles.d fragments, and its directories.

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
    accounts::{self, Database},
    fault::fault,
    files::{Files, ownerships},
};

const MAX_ENTRIES: usize = 8192;

/// A path that [`Files::entries`] has yet to read.
struct PendingEntry {
    path: PathBuf,
    /// How many levels below it are wanted.
    levels_left: usize,
    /// How far it is below a path that was asked for.
    depth: usize,
}

impl Files<'_> {
    /// Reads the host's accounts that have a name or an id of the registry, and the registry's sysusers.d fragment.
    pub fn registry_accounts(&mut self, registry: &RegistryCheckSpec) -> Result<AccountFacts, Outcome> {
        let (names, ids): (Vec<_>, Vec<_>) = registry.rows().iter().map(|row| (Some(row.name), row.id)).unzip();
        self.accounts(&registry.prefix, &names, ids)
    }

    /// Reads the host's accounts that have the name or the id of a purged row, and the registry's sysusers.d fragment.
    pub fn purged_accounts(&mut self, purge: &PurgeCheckSpec) -> Result<AccountFacts, Outcome> {
        self.accounts(&purge.prefix, &[Some(&purge.account)], vec![purge.id])
    }

    fn accounts(&mut self, prefix: &str, names: &[Option<&str>], ids: Vec<u32>) -> Result<AccountFacts, Outcome> {
        let users = accounts::read(self, Database::Users, names, ids.clone())?;
        let groups = accounts::read(self, Database::Groups, names, ids)?;
        Ok(AccountFacts { users, groups, fragment: self.fragment(sysusers::DIRECTORIES, prefix)? })
    }

    /// Returns the path and the text of `PREFIX.conf` in the first of `directories` that has it.
    fn fragment(&mut self, directories: [&str; 4], prefix: &str) -> Result<Option<(String, String)>, Outcome> {
        for path in directories.map(|directory| format!("{directory}/{prefix}.conf")) {
            if self.exists(&path)? {
                return self.text(Path::new(&path)).map(|text| Some((path, text)));
            }
        }
        Ok(None)
    }

    /// Reads how much of a registry the host has, and what would keep it from being provisioned.
    pub fn site(&mut self, table: &RegistryCheckSpec) -> Result<SiteFacts, Outcome> {
        let accounts = self.registry_accounts(table)?;
        let entries = self.entries(Layout::of(table).all_paths())?;
        // Only the first obstacle is reported.
        let mut unsupported =
            (!self.exists("/run/systemd/system")?).then(|| "this node does not run systemd".to_owned());
        for tool in provision::TOOLS {
            if self.program(tool)?.is_none() {
                unsupported.get_or_insert(format!("this node has no {tool}; install it"));
            }
        }
        let always_written = ["/etc/passwd", sysusers::DIRECTORIES[0], provision::TMPFILES[0]].map(String::from);
        for path in always_written.into_iter().chain(provision::missing(table, &entries)) {
            if unsupported.is_none() && self.is_read_only(Path::new(&path))? {
                unsupported = Some(format!("{path} is read-only; put the registry's fragments into the node's image"));
            }
        }
        Ok(SiteFacts { accounts, entries, tmpfiles: self.fragment(provision::TMPFILES, &table.prefix)?, unsupported })
    }

    /// Returns the path of one of the host's own programs. `None` if it is in neither /usr/bin nor /bin.
    pub fn program(&mut self, name: &str) -> Result<Option<String>, Outcome> {
        for path in ["/usr/bin", "/bin"].map(|directory| format!("{directory}/{name}")) {
            if self.walk(Path::new(&path))?.found.is_some() {
                return Ok(Some(path));
            }
        }
        Ok(None)
    }

    /// Reads each path, and the given number of levels below it. What does not exist is left out.
    ///
    /// A link's entry describes its target. A link to a directory is entered only if it is one of `paths`, or directly
    /// below one.
    pub fn entries(&mut self, paths: Vec<(String, usize)>) -> Result<Vec<Entry>, Outcome> {
        let mut pending: Vec<_> = paths
            .into_iter()
            .rev()
            .map(|(path, levels_left)| PendingEntry { path: path.into(), levels_left, depth: 0 })
            .collect();
        let mut entries = Vec::new();
        while let Some(PendingEntry { path, levels_left, depth }) = pending.pop() {
            let walk = self.walk(&path)?;
            let Some((handle, metadata)) = walk.found.clone() else { continue };
            let acl = rustix::fs::getxattr(handle.alias(), "system.posix_acl_access", &mut [0u8; 0][..]).is_ok();
            let link =
                walk.steps.iter().position(|(step, found)| found.is_symlink() && step.file_name() == path.file_name());
            // A daemon's own directory is one level down. Deeper links could lead in a circle.
            if metadata.is_dir() && levels_left > 0 && (link.is_none() || depth <= 1) {
                let names = self.names(&walk)?.into_iter().flatten().rev();
                pending.extend(names.map(|name| PendingEntry {
                    path: path.join(name),
                    levels_left: levels_left - 1,
                    depth: depth + 1,
                }));
            }
            if entries.len() + pending.len() > MAX_ENTRIES {
                return Err(fault(
                    path.display(),
                    io::Error::other(format!("a registry's directories may hold {MAX_ENTRIES} entries")),
                ));
            }
            let file =
                Ownership { path: walk.path.clone(), uid: metadata.uid(), gid: metadata.gid(), mode: metadata.mode() };
            let link_steps = link.map(|link| ownerships(walk).split_off(link)).unwrap_or_default();
            entries.push(Entry { path, file, acl, link_steps });
        }
        Ok(entries)
    }
}
