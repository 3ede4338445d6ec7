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
/// Under each of these, a daemon owns the directory `PREFIX/NAME`.
const DAEMON_OWNED: [&str; 4] = [STATE, RUNTIME, "/var/cache", "/var/log"];
/// How many levels of a daemon's configuration directory are checked.
const CONFIGURATION_DEPTH: usize = 16;

/// The directories of a registry, or of one of its daemons. Each is `TOP/PREFIX` or `TOP/PREFIX/NAME`, where `TOP` is a
/// directory such as `/etc`.
pub struct Layout<'a> {
    pub prefix: &'a str,
    pub owners: Vec<Owner<'a>>,
    /// The ids of the shared groups.
    pub shared_groups: Vec<u32>,
    /// The names, without the prefix, of the rows that are no longer live. Their directories are waiting to be removed,
    /// and are not checked.
    pub retired: Vec<&'a str>,
}

/// A daemon or a citizen that has directories.
pub struct Owner<'a> {
    pub name: &'a str,
    pub id: u32,
    /// Whether the owner's configuration directory must be closed to other users.
    pub secrets: bool,
}

/// The owner and group that a path must have, and the widest mode that it may have.
#[derive(Clone, Copy)]
pub struct Permissions {
    uid: u32,
    gid: u32,
    mode: u32,
}

impl Permissions {
    /// For a directory that is root's, and that anyone may enter.
    const ROOT: Self = Self::new(0, 0, 0o755);

    const fn new(uid: u32, gid: u32, mode: u32) -> Self {
        Self { uid, gid, mode }
    }
}

impl<'a> Layout<'a> {
    /// The layout of a whole registry.
    pub fn of(registry: &'a RegistryCheckSpec) -> Self {
        let (live, retired): (Vec<_>, Vec<_>) = registry.rows().into_iter().partition(Row::is_live);
        let owners = live.iter().filter(|row| row.stream != Stream::Group && !row.session);
        Self {
            prefix: &registry.prefix,
            owners: owners.map(|&Row { name, id, secrets, .. }| Owner { name, id, secrets }).collect(),
            shared_groups: live.iter().filter(|row| row.stream == Stream::Group).map(|row| row.id).collect(),
            retired: retired.iter().map(|row| short(&registry.prefix, row.name)).collect(),
        }
    }

    fn directory(&self, top: &str, owner: &Owner) -> String {
        format!("{top}/{}/{}", self.prefix, short(self.prefix, owner.name))
    }

    /// Returns each directory that provisioning creates. Owners are given by id, so that another account which has
    /// taken the name gets nothing.
    pub fn directories(registry: &RegistryCheckSpec) -> Vec<(String, Permissions)> {
        let layout = Layout::of(registry);
        let mut all = [CONFIGURATION, STATE, RUNTIME, SHARED]
            .map(|top| (format!("{top}/{}", layout.prefix), Permissions::ROOT))
            .to_vec();
        for owner in layout.owners.iter().filter(|owner| !is_purged(registry, owner.name)) {
            let configuration = if owner.secrets { Permissions::new(0, owner.id, 0o750) } else { Permissions::ROOT };
            all.push((layout.directory(CONFIGURATION, owner), configuration));
            for top in [STATE, RUNTIME] {
                all.push((layout.directory(top, owner), Permissions::new(owner.id, owner.id, 0o750)));
            }
        }
        all
    }

    /// Renders [`Self::directories`] as a tmpfiles.d fragment. With `create_only`, which needs systemd 252, a boot
    /// leaves the owner and mode of an existing directory as they are.
    pub fn tmpfiles(registry: &RegistryCheckSpec, create_only: bool) -> String {
        let RegistryCheckSpec { name, prefix, .. } = registry;
        let once = if create_only { ":" } else { "" };
        let mut text =
            format!("# Made by `nodevouch tmpfiles` from IdentityRegistry {name}. Install it as {prefix}.conf.\n");
        for (path, Permissions { uid, gid, mode }) in Self::directories(registry) {
            text += &format!("d {path} {once}{mode:04o} {once}{uid} {once}{gid} -\n");
        }
        text
    }

    /// Returns the paths to read for the whole registry, each with the number of levels to read below it.
    pub fn all_paths(&self) -> Vec<(String, usize)> {
        let tops =
            [(CONFIGURATION, CONFIGURATION_DEPTH + 1), (SHARED, 0)].into_iter().chain(DAEMON_OWNED.map(|top| (top, 1)));
        tops.map(|(top, depth)| (format!("{top}/{}", self.prefix), depth)).collect()
    }

    /// Like [`Self::all_paths`], but only the prefix's own directories and those of `owners`.
    pub fn owner_paths(&self) -> Vec<(String, usize)> {
        let tops = [(CONFIGURATION, CONFIGURATION_DEPTH)].into_iter().chain(DAEMON_OWNED.map(|top| (top, 0)));
        let of_owners =
            tops.flat_map(|(top, depth)| self.owners.iter().map(move |owner| (self.directory(top, owner), depth)));
        self.all_paths().into_iter().map(|(path, _)| (path, 0)).chain(of_owners).collect()
    }

    /// Objects to each missing directory of a daemon that is `running`. systemd creates them when the unit starts, and
    /// removes the runtime directory when it stops.
    pub fn missing(&self, entries: &[Entry], running: bool) -> Vec<Diagnostic> {
        if !running {
            return Vec::new();
        }
        let tops = [CONFIGURATION, STATE, RUNTIME].into_iter();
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

    /// Objects to each entry that has the wrong type, owner or mode.
    pub fn check(&self, entries: &[Entry]) -> Vec<Diagnostic> {
        entries.iter().filter_map(|entry| self.check_entry(entry)).collect()
    }

    /// Splits `TOP/PREFIX/BELOW` into `TOP` and `BELOW`. `None` for a path outside the layout.
    fn split<'p>(&self, path: &'p Path) -> Option<(&'static str, &'p Path)> {
        let mut tops = [CONFIGURATION, SHARED].into_iter().chain(DAEMON_OWNED);
        tops.find_map(|top| Some((top, path.strip_prefix(top).ok()?.strip_prefix(self.prefix).ok()?)))
    }

    /// Returns what is wrong with one entry, if anything.
    fn check_entry(&self, entry: &Entry) -> Option<Diagnostic> {
        let (top, below) = self.split(&entry.path)?;
        let path = entry.path.display();
        let file = &entry.file;
        // Depth 0 is the prefix's own directory, and depth 1 is what is directly in it.
        let depth = below.iter().count();
        let short_name = below.iter().next().and_then(|name| name.to_str()).unwrap_or_default();
        let owner = self.owners.iter().find(|owner| short(self.prefix, owner.name) == short_name);
        if owner.is_none() && self.retired.contains(&short_name) {
            return None;
        }
        let must_be_directory = depth == 0 || (depth == 1 && owner.is_some());
        if must_be_directory && !is_directory(file) {
            return Some(wrong_ownership(format!("{path} is no directory"), "move it away"));
        }
        if top == CONFIGURATION
            && let Err(message) = only_root_can_change(&path.to_string(), &entry.link_steps)
        {
            return Some(wrong_ownership(message, "or link to another place"));
        }
        if depth == 0 {
            return check_exactly_root(entry);
        }

        let (public_mode, group_mode) = if is_directory(file) { (0o755, 0o750) } else { (0o644, 0o640) };
        let readable_by = |gid| Permissions::new(0, gid, group_mode);
        let of_shared_group = self.shared_groups.contains(&file.gid);
        match (top, owner) {
            (CONFIGURATION, Some(owner)) if depth == 1 && owner.secrets => {
                check_within(entry, &[readable_by(owner.id)], "")
            }
            (_, Some(owner)) if top != CONFIGURATION => {
                let allowed = Permissions::new(owner.id, owner.id, 0o750);
                check_within(entry, &[allowed], ", and set the unit's StateDirectoryMode= and the like")
            }
            (STATE, None) if is_directory(file) => check_exactly_root(entry),
            _ if of_shared_group && entry.acl => {
                let message = format!("{path} belongs to a shared group, and has an ACL");
                Some(wrong_ownership(message, "run setfacl -b on it"))
            }
            _ if of_shared_group => check_within(entry, &[readable_by(file.gid)], ""),
            (CONFIGURATION, Some(owner)) => {
                check_within(entry, &[Permissions::new(0, 0, public_mode), readable_by(owner.id)], "")
            }
            (CONFIGURATION, None) => check_within(entry, &[Permissions::new(0, file.gid, 0o755)], ""),
            _ => None,
        }
    }
}

fn wrong_ownership(message: String, fix: &str) -> Diagnostic {
    Diagnostic::new(Reason::WrongOwnership, "spec", message, fix)
}

/// Says which owner and mode an entry has.
fn describe(entry: &Entry) -> String {
    let Ownership { uid, gid, mode, .. } = &entry.file;
    format!("{} is {uid}:{gid} with mode {:04o}", entry.path.display(), mode & 0o7777)
}

/// Requires root:root with exactly 0755. A tighter mode would keep the daemons from their own directories.
fn check_exactly_root(entry: &Entry) -> Option<Diagnostic> {
    let file = &entry.file;
    if file.uid == 0 && file.gid == 0 && file.mode & 0o7777 == 0o755 {
        return None;
    }
    Some(wrong_ownership(format!("{}, and must be root:root with 0755", describe(entry)), "chown or chmod it"))
}

/// Requires the owner and group of one of `allowed`, with its mode or a tighter one. `hint` is appended to the fix.
fn check_within(entry: &Entry, allowed: &[Permissions], hint: &str) -> Option<Diagnostic> {
    let file = &entry.file;
    // A directory's set-group-id bit grants nothing.
    let mode = file.mode & if is_directory(file) { 0o777 } else { 0o7777 };
    if allowed.iter().any(|widest| file.uid == widest.uid && file.gid == widest.gid && mode & !widest.mode == 0) {
        return None;
    }
    let allowed: Vec<_> =
        allowed.iter().map(|Permissions { uid, gid, mode }| format!("{uid}:{gid} with {mode:04o}")).collect();
    let message = format!("{}, and must be {} or tighter", describe(entry), allowed.join(" or "));
    Some(wrong_ownership(message, &format!("chown or chmod it{hint}")))
}

/// Returns the directories that a daemon's conformance level requires. `None` if the daemon has no registry or no
/// level, or is a session row.
pub fn of_identity(spec: &IdentityCheckSpec) -> Option<Layout<'_>> {
    let registration = spec.registration.as_ref().filter(|registration| !registration.session)?;
    let id = spec.conformance.and(spec.uid)?;
    let owner = Owner { name: &spec.name, id, secrets: registration.secrets };
    let shared_groups = registration.shared_groups.clone();
    Some(Layout { prefix: &registration.prefix, owners: vec![owner], shared_groups, retired: Vec::new() })
}
