//! A registry's directories: who owns each, and who else may write or read there.

use std::path::Path;

use nodevouch_api::{IdentityCheckSpec, Reason, RegistryCheckSpec};

use super::{Row, Stream, Table, short, sysusers::is_purged};
use crate::{
    diagnostic::Diagnostic,
    facts::{Entry, Ownership},
    trust::{is_directory, only_root_can_change},
};

const CONFIGURATION: &str = "/etc";
const STATE: &str = "/var/lib";
const RUNTIME: &str = "/run";
const SHARED: &str = "/usr/share";
/// Below the prefix's directory in each of these, a daemon owns one.
const OWN: [&str; 4] = [STATE, RUNTIME, "/var/cache", "/var/log"];
const CONFIGURATION_DEPTH: usize = 16;

pub struct Layout<'a> {
    pub prefix: &'a str,
    pub owners: Vec<Owner<'a>>,
    pub shared_groups: Vec<u32>,
    /// The rows whose directories wait to be removed, without the prefix.
    pub departed: Vec<&'a str>,
}

pub struct Owner<'a> {
    pub name: &'a str,
    pub id: u32,
    pub secrets: bool,
}

/// An owner, a group, and the widest mode.
type Allowed = (u32, u32, u32);

impl<'a> Layout<'a> {
    pub fn of(registry: &'a RegistryCheckSpec) -> Self {
        let (live, departed): (Vec<_>, Vec<_>) = registry.rows().into_iter().partition(Row::is_live);
        let owners = live.iter().filter(|row| row.stream != Stream::Group && !row.session);
        Self {
            prefix: &registry.prefix,
            owners: owners.map(|&Row { name, id, secrets, .. }| Owner { name, id, secrets }).collect(),
            shared_groups: live.iter().filter(|row| row.stream == Stream::Group).map(|row| row.id).collect(),
            departed: departed.iter().map(|row| short(&registry.prefix, row.name)).collect(),
        }
    }

    fn directory(&self, top: &str, owner: &Owner) -> String {
        format!("{top}/{}/{}", self.prefix, short(self.prefix, owner.name))
    }

    /// Each directory that is made beforehand. Owners go by number, so that another account which has come by the name
    /// gets nothing.
    pub fn directories(registry: &RegistryCheckSpec) -> Vec<(String, Allowed)> {
        let layout = Layout::of(registry);
        let mut all = [CONFIGURATION, STATE, RUNTIME, SHARED]
            .map(|top| (format!("{top}/{}", layout.prefix), (0, 0, 0o755)))
            .to_vec();
        for owner @ &Owner { id, .. } in layout.owners.iter().filter(|owner| !is_purged(registry, owner.name)) {
            all.push((
                layout.directory(CONFIGURATION, owner),
                if owner.secrets { (0, id, 0o750) } else { (0, 0, 0o755) },
            ));
            all.extend([STATE, RUNTIME].map(|top| (layout.directory(top, owner), (id, id, 0o750))));
        }
        all
    }

    /// With `create_only`, which needs systemd 252, a boot leaves what exists as it is.
    pub fn tmpfiles(registry: &RegistryCheckSpec, create_only: bool) -> String {
        let (RegistryCheckSpec { name, prefix, .. }, once) = (registry, if create_only { ":" } else { "" });
        let header =
            format!("# Made by `nodevouch tmpfiles` from IdentityRegistry {name}. Install it as {prefix}.conf.\n");
        Self::directories(registry).iter().fold(header, |text, (path, (uid, gid, mode))| {
            text + &format!("d {path} {once}{mode:04o} {once}{uid} {once}{gid} -\n")
        })
    }

    /// The paths to read for the whole registry, each with how many levels below it.
    pub fn everything(&self) -> Vec<(String, usize)> {
        let tops = [(CONFIGURATION, CONFIGURATION_DEPTH + 1), (SHARED, 0)].into_iter().chain(OWN.map(|top| (top, 1)));
        tops.map(|(top, depth)| (format!("{top}/{}", self.prefix), depth)).collect()
    }

    /// The same for what concerns its owners alone.
    pub fn own(&self) -> Vec<(String, usize)> {
        let tops = [(CONFIGURATION, CONFIGURATION_DEPTH)].into_iter().chain(OWN.map(|top| (top, 0)));
        let own =
            tops.flat_map(|(top, depth)| self.owners.iter().map(move |owner| (self.directory(top, owner), depth)));
        self.everything().into_iter().map(|(path, _)| (path, 0)).chain(own).collect()
    }

    /// The directories that systemd makes for a unit that has started. It removes the last when the unit stops.
    pub fn missing(&self, entries: &[Entry], running: bool) -> Vec<Diagnostic> {
        let tops = [CONFIGURATION, STATE, RUNTIME].into_iter().filter(|_| running);
        let paths = tops.flat_map(|top| self.owners.iter().map(move |owner| self.directory(top, owner)));
        let absent = paths.filter(|path| !entries.iter().any(|entry| entry.path == Path::new(path)));
        absent
            .map(|path| {
                Diagnostic::new(
                    Reason::DirectoryMissing,
                    "spec",
                    format!("{path} does not exist"),
                    "restart the daemon",
                )
            })
            .collect()
    }

    /// Judges what exists.
    pub fn check(&self, entries: &[Entry]) -> Vec<Diagnostic> {
        let object = |(message, fix): (String, String)| Diagnostic::new(Reason::WrongOwnership, "spec", message, fix);
        entries.iter().filter_map(|entry| self.entry(entry).err()).map(object).collect()
    }

    /// An error is what is wrong, and its fix.
    fn entry(&self, entry: &Entry) -> Result<(), (String, String)> {
        let Some((top, below)) = [CONFIGURATION, SHARED]
            .into_iter()
            .chain(OWN)
            .find_map(|top| Some((top, entry.path.strip_prefix(top).ok()?.strip_prefix(self.prefix).ok()?)))
        else {
            return Ok(());
        };
        let (path, file, depth) = (entry.path.display(), &entry.file, below.iter().count());
        let first = below.iter().next().and_then(|name| name.to_str()).unwrap_or_default();
        let owner = self.owners.iter().find(|owner| short(self.prefix, owner.name) == first);
        if owner.is_none() && self.departed.contains(&first) {
            return Ok(());
        }
        if depth == 0 || (depth == 1 && owner.is_some()) {
            is_directory(file)
                .then_some(())
                .ok_or_else(|| (format!("{path} is no directory"), "move it away".into()))?;
        }
        if top == CONFIGURATION {
            only_root_can_change(&path.to_string(), &entry.way)
                .map_err(|message| (message, "or link to another place".into()))?;
        }
        let (of_root, of_group) = if is_directory(file) { (0o755, 0o750) } else { (0o644, 0o640) };
        let shared = self.shared_groups.contains(&file.gid);
        match (top, owner) {
            _ if depth == 0 => exactly_root(entry),
            (CONFIGURATION, Some(owner)) if depth == 1 && owner.secrets => {
                within(entry, &[(0, owner.id, of_group)], "")
            }
            (_, Some(owner)) if top != CONFIGURATION => {
                within(entry, &[(owner.id, owner.id, 0o750)], ", and set the unit's StateDirectoryMode= and the like")
            }
            (STATE, None) if is_directory(file) => exactly_root(entry),
            _ if shared && entry.acl => {
                Err((format!("{path} belongs to a shared group, and has an ACL"), "run setfacl -b on it".into()))
            }
            _ if shared => within(entry, &[(0, file.gid, of_group)], ""),
            (CONFIGURATION, Some(owner)) => within(entry, &[(0, 0, of_root), (0, owner.id, of_group)], ""),
            (CONFIGURATION, None) => within(entry, &[(0, file.gid, 0o755)], ""),
            _ => Ok(()),
        }
    }
}

fn found(Entry { path, file: Ownership { uid, gid, mode, .. }, .. }: &Entry) -> String {
    format!("{} is {uid}:{gid} with mode {:04o}", path.display(), mode & 0o7777)
}

/// A tighter mode would keep the daemons from their own directories.
fn exactly_root(entry: &Entry) -> Result<(), (String, String)> {
    let right = (entry.file.uid, entry.file.gid, entry.file.mode & 0o7777) == (0, 0, 0o755);
    right
        .then_some(())
        .ok_or_else(|| (format!("{}, and must be root:root with 0755", found(entry)), "chown or chmod it".into()))
}

fn within(entry: &Entry, allowed: &[Allowed], also: &str) -> Result<(), (String, String)> {
    let file = &entry.file;
    // A directory's set-group-id bit grants nothing.
    let mode = file.mode & if is_directory(file) { 0o777 } else { 0o7777 };
    if allowed.iter().any(|&(uid, gid, widest)| (file.uid, file.gid) == (uid, gid) && mode & !widest == 0) {
        return Ok(());
    }
    let allowed: Vec<_> = allowed.iter().map(|(uid, gid, mode)| format!("{uid}:{gid} with {mode:04o}")).collect();
    Err((
        format!("{}, and must be {} or tighter", found(entry), allowed.join(" or ")),
        format!("chown or chmod it{also}"),
    ))
}

/// The directories that a daemon's conformance level requires.
pub fn of_identity(proof: &IdentityCheckSpec) -> Option<Layout<'_>> {
    let registration = proof.registration.as_ref().filter(|registration| !registration.session)?;
    let owner = Owner { name: &proof.name, id: proof.conformance.and(proof.uid)?, secrets: registration.secrets };
    let shared_groups = registration.shared_groups.clone();
    Some(Layout { prefix: &registration.prefix, owners: vec![owner], shared_groups, departed: Vec::new() })
}
