//! The paths that a unit opens to its daemon in spite of `ProtectSystem=`, `ProtectHome=` and `PrivateTmp=`.

use std::path::{Component, Path, PathBuf};

use nodevouch_api::{Directive, Reason};

use crate::{
    diagnostic::{Diagnostic, Place},
    known_units,
    unit_file::{UnitText, expand, search, words},
};

/// Where the system keeps its code, and the settings that decide what runs as root. No part of them may be writable.
const SYSTEM: &str = "/usr /boot /efi /bin /sbin /lib /lib64 /etc/systemd /etc/kubernetes /etc/passwd /etc/shadow \
    /etc/group /etc/sudoers /etc/sudoers.d /etc/pam.d /etc/crontab /etc/cron.d /etc/ld.so.preload /etc/ld.so.conf.d";
/// The state directories of the daemons that control a node. Each has the units that own it, apart from kubelets and
/// container runtimes.
const NODE_STATE: [(&str, &[&str]); 7] = [
    ("/var/lib/kubelet", &[]),
    ("/var/lib/containerd", &[]),
    ("/var/lib/docker", &[]),
    ("/var/lib/rancher", &[]),
    ("/var/lib/containers", &["podman.service"]),
    ("/var/lib/etcd", &["etcd.service", "etcd-member.service"]),
    ("/var/lib/nodevouch", &[]),
];
/// The directories in `/var/lib/kubelet` that device plugins and storage agents are meant to write to.
const FOR_PLUGINS: [&str; 5] = ["device-plugins", "plugins", "plugins_registry", "pod-resources", "pods"];
/// The directives that make systemd create a writable directory, and where it does so.
pub(super) const MANAGED: [(&str, &str); 5] = [
    ("ConfigurationDirectory", "/etc"),
    ("StateDirectory", "/var/lib"),
    ("RuntimeDirectory", "/run"),
    ("CacheDirectory", "/var/cache"),
    ("LogsDirectory", "/var/log"),
];

/// One path that a unit opens.
pub(super) struct Opening<'a> {
    pub(super) key: &'a str,
    /// The entry in the directive's list, as it is written.
    pub(super) word: String,
    pub(super) place: &'a Place,
    pub(super) path: PathBuf,
    pub(super) is_writable: bool,
}

/// Returns the paths that the unit `id` makes writable, or mounts from the host.
pub(super) fn all<'a>(unit: &'a UnitText, id: &str) -> Vec<Opening<'a>> {
    let mut openings = Vec::new();
    let listed = ["ReadWritePaths", "ReadWriteDirectories", "BindPaths", "BindReadOnlyPaths"].map(|key| (key, ""));
    for (key, base) in listed.into_iter().chain(MANAGED) {
        for assignment in unit.list(key) {
            for word in words(&assignment.value) {
                let expanded = expand(word.trim_start_matches(['-', '+']), id);
                let paths: Vec<_> = match key {
                    "ReadWritePaths" | "ReadWriteDirectories" => vec![&*expanded],
                    // The source becomes writable, and the mount replaces what is at the destination.
                    "BindPaths" => expanded.split(':').take(2).collect(),
                    _ => expanded.split(':').take(1).collect(),
                };
                // systemd ignores a relative path.
                for path in paths.into_iter().map(|path| Path::new(base).join(path)).filter(|path| path.is_absolute()) {
                    let is_writable = key != "BindReadOnlyPaths";
                    openings.push(Opening {
                        key,
                        word: word.clone(),
                        place: &assignment.place,
                        path: normalize(&path),
                        is_writable,
                    });
                }
            }
        }
    }
    openings
}

/// Objects to each path in a registry's directories that the unit `id`, which is not of that registry, makes writable.
pub fn check_outsider(prefix: &str, id: &str, unit: &UnitText) -> Vec<Diagnostic> {
    let opened = all(unit, id).into_iter().filter(|opening| opening.is_writable && opening.is_in_registry(prefix));
    let object = |Opening { key, word, place, .. }| {
        let message = format!("{id} has {key}={word}, which belongs to the daemons of the registry {prefix}");
        Diagnostic::new(Reason::UnitNotHardened, place.clone(), message, "remove it")
    };
    opened.map(object).collect()
}

/// Resolves `..`, and the link `/var/run`.
fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(normal.pop()),
            _ => normal.push(component),
        }
        if normal == Path::new("/var/run") {
            normal = "/run".into();
        }
    }
    normal
}

impl Opening<'_> {
    /// Whether the path is `directory`, or above it.
    fn covers(&self, directory: impl AsRef<Path>) -> bool {
        directory.as_ref().starts_with(&self.path)
    }

    /// Whether the path is in `directory`, or above it.
    pub(super) fn overlaps(&self, directory: impl AsRef<Path>) -> bool {
        self.path.starts_with(&directory) || self.covers(directory)
    }

    /// Whether the path is in `<prefix>` in one of the directories that systemd manages.
    pub(super) fn is_in_registry(&self, prefix: &str) -> bool {
        MANAGED.iter().any(|(_, top)| self.path.starts_with(Path::new(top).join(prefix)))
    }

    /// Whether the path is the state of some daemon other than the unit `id`, as far as that can be told.
    fn is_foreign_state(&self, id: &str, prefix: Option<&str>) -> bool {
        match prefix {
            // A registered daemon keeps all its state under the prefix.
            Some(prefix) => self.overlaps("/var/lib") && !self.is_in_registry(prefix),
            None if self.covers("/var/lib") => true,
            None if known_units::is_node_critical(id) => false,
            None if FOR_PLUGINS.iter().any(|name| self.path.starts_with(Path::new("/var/lib/kubelet").join(name))) => {
                false
            }
            None => NODE_STATE.iter().any(|(directory, owners)| self.overlaps(directory) && !owners.contains(&id)),
        }
    }

    /// Returns the protection that this undoes for the unit `id`, if any. `prefix` is that of the daemon's registry.
    pub(super) fn undoes(&self, id: &str, prefix: Option<&str>) -> Option<Directive> {
        let is_bind = self.key.starts_with("Bind");
        let is_system = SYSTEM.split_whitespace().chain(search::SYSTEM).any(|system| self.overlaps(system));
        if self.is_writable && (is_system || self.is_foreign_state(id, prefix)) {
            Some(Directive::ProtectSystem)
        } else if is_bind && (self.covers("/home") || self.covers("/root")) {
            Some(Directive::ProtectHome)
        } else if is_bind && (self.covers("/tmp") || self.covers("/var/tmp")) {
            Some(Directive::PrivateTmp)
        } else {
            None
        }
    }
}
