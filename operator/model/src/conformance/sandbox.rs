//! The value that systemd ends up with for each directive of the Hardened profile.

use std::collections::BTreeSet;

use nodevouch_api::Directive::{self, *};

use crate::{
    diagnostic::{Diagnostic, Rule},
    unit_file,
    unit_file::{UnitText, boolean, words},
};

/// In the order of their bits.
const CAPABILITIES: &str = "CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE \
    NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE SYS_PACCT \
    SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP \
    MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE";
/// What systemd takes out of the bounding set by itself.
const IMPLIED_DROPS: [(&str, &str); 4] = [
    ("PrivateDevices", "CAP_MKNOD CAP_SYS_RAWIO"),
    ("ProtectClock", "CAP_SYS_TIME CAP_WAKE_ALARM"),
    ("ProtectKernelLogs", "CAP_SYSLOG"),
    ("ProtectKernelModules", "CAP_SYS_MODULE"),
];
const PARTS_OF_SYSTEM_SERVICE: &str = "@aio @basic-io @chown @default @file-system @io-event @ipc @keyring @memlock \
    @network-io @process @resources @setuid @signal @sync @timer";
const FAMILIES: &str = "AF_UNIX AF_INET AF_INET6";
const NAMESPACES: [&str; 8] = ["cgroup", "ipc", "net", "mnt", "pid", "user", "uts", "time"];

/// The value that conforms and, where several do, suits the most daemons.
pub fn canonical(directive: Directive) -> &'static str {
    match directive {
        ProtectSystem => "strict",
        RestrictAddressFamilies => FAMILIES,
        SystemCallArchitectures => "native",
        SystemCallFilter => "@system-service",
        ProtectProc => "invisible",
        ProcSubset => "pid",
        CapabilityBoundingSet | AmbientCapabilities => "",
        UMask => "0027",
        _ => "yes",
    }
}

pub fn is_capability(name: &str) -> bool {
    CAPABILITIES.split_whitespace().any(|known| name.strip_prefix("CAP_") == Some(known))
}

pub(super) fn fix(directive: Directive) -> String {
    match directive {
        RestrictAddressFamilies => format!("allow no more than {FAMILIES}"),
        CapabilityBoundingSet => "set it to nothing, or to the CAP_ names that it needs".into(),
        AmbientCapabilities => "keep it within CapabilityBoundingSet=".into(),
        _ => format!("set {directive}={}", canonical(directive)),
    }
}

/// For a directive with one value: whether `value` conforms, or nothing if systemd would ignore it.
fn single(directive: Directive, value: &str) -> Option<bool> {
    match (directive, value) {
        (ProtectSystem, "strict") | (ProtectProc, "invisible") | (ProcSubset, "pid") => Some(true),
        (ProtectSystem, "full") | (ProtectHome, "read-only" | "tmpfs") | (ProtectControlGroups, "private") => {
            Some(false)
        }
        (ProtectProc, "default" | "noaccess" | "ptraceable") | (ProcSubset, "all") => Some(false),
        (ProtectProc | ProcSubset, _) => None,
        (ProtectSystem, _) => boolean(value).map(|_| false),
        (UMask, _) => unit_file::mode(value).map(|mask| mask & 0o027 == 0o027),
        _ => boolean(value),
    }
}

fn is_list(directive: Directive) -> bool {
    let filters = [RestrictAddressFamilies, RestrictNamespaces, SystemCallArchitectures, SystemCallFilter];
    filters.contains(&directive) || matches!(directive, CapabilityBoundingSet | AmbientCapabilities)
}

/// Whether a list begins with `~`, and its words.
fn inverted(value: &str) -> (bool, Vec<String>) {
    (value.starts_with('~'), words(value.strip_prefix('~').unwrap_or(value)))
}

#[derive(Clone, Copy)]
pub struct Sandbox<'a>(pub &'a UnitText);

impl Sandbox<'_> {
    pub fn conforms(self, directive: Directive) -> bool {
        let (unit, key) = (self.0, directive.into());
        match directive {
            ProtectSystem | PrivateTmp | NoNewPrivileges | RestrictSUIDSGID if self.is_dynamic() => true,
            RestrictAddressFamilies => {
                self.families().is_some_and(|all| all.iter().all(|one| FAMILIES.split(' ').any(|ours| ours == one)))
            }
            RestrictNamespaces => unit.list(key).iter().fold(false, |restricted, assignment| {
                let (denies, kinds) = inverted(&assignment.value);
                let allows = !denies && kinds.iter().all(|kind| NAMESPACES.contains(&kind.as_str()));
                boolean(&assignment.value).unwrap_or(restricted && !allows)
            }),
            // The first assignment decides whether the list allows or denies.
            SystemCallArchitectures | SystemCallFilter => {
                // systemd takes no quotes off the names of calls.
                let lists = unit.list(key);
                let is_part = |name| PARTS_OF_SYSTEM_SERVICE.split_whitespace().any(|part| part == name);
                let allowing = lists.iter().filter(|list| !list.value.starts_with('~'));
                let mut allowed = allowing.flat_map(|list| list.value.split_whitespace());
                lists.first().is_some_and(|list| !list.value.starts_with('~'))
                    && allowed
                        .all(|name| name == canonical(directive) || (directive == SystemCallFilter && is_part(name)))
            }
            // Only a set that was never given, or was given by exclusion, has the top bit.
            CapabilityBoundingSet => self.capabilities(directive) >> 63 == 0,
            AmbientCapabilities => self.capabilities(directive) & !self.capabilities(CapabilityBoundingSet) == 0,
            _ => unit.last(key, |value| single(directive, value)) == Some(true),
        }
    }

    pub(super) fn is_dynamic(self) -> bool {
        self.0.last("DynamicUser", boolean) == Some(true)
    }

    /// Those that are allowed, unless all are but some.
    fn families(self) -> Option<BTreeSet<String>> {
        // Nothing while there is no filter; then whether it denies, and what.
        let mut filter = None::<(bool, BTreeSet<_>)>;
        for assignment in self.0.list(RestrictAddressFamilies.into()) {
            if assignment.value == "none" {
                filter = Some((false, BTreeSet::new()));
                continue;
            }
            let (denies, names) = inverted(&assignment.value.to_ascii_uppercase().replace("AF_LOCAL", "AF_UNIX"));
            let (of_filter, listed) = filter.get_or_insert((denies, BTreeSet::new()));
            listed.retain(|name| !names.contains(name));
            listed.extend(names.into_iter().filter(|_| *of_filter == denies));
        }
        filter.filter(|(denies, _)| !denies).map(|(_, allowed)| allowed)
    }

    pub fn capabilities(self, directive: Directive) -> u64 {
        let bit = |name: &String| {
            let named = |known: &str| name.eq_ignore_ascii_case(&format!("CAP_{known}"));
            name.parse().ok().filter(|bit| *bit < 63).or(CAPABILITIES.split_whitespace().position(named))
        };
        let initial = if directive == CapabilityBoundingSet { u64::MAX } else { 0 };
        let implied = IMPLIED_DROPS.iter().filter(|(key, _)| initial != 0 && self.0.last(key, boolean) == Some(true));
        let dropped = implied.flat_map(|(_, names)| words(names)).filter_map(|name| bit(&name));
        let kept = dropped.fold(u64::MAX, |kept, bit| kept & !(1 << bit));
        kept & self.0.get("Service", directive.into()).fold(initial, |set, assignment| {
            let (excludes, names) = inverted(&assignment.value);
            let named = names.iter().filter_map(bit).fold(0, |bits, bit| bits | 1 << bit);
            match (excludes, named == 0 || set == initial) {
                (false, true) => named,
                (true, true) => !named,
                (false, false) => set | named,
                (true, false) => set & !named,
            }
        })
    }

    /// What the unit says of a directive, to follow its name.
    pub(super) fn shows(self, directive: Directive) -> String {
        match self.0.get("Service", directive.into()).last() {
            Some(last) => format!("has {directive}={} at {}", last.value, last.place),
            None => format!("does not set {directive}="),
        }
    }

    pub(super) fn ignored(self) -> impl Iterator<Item = Diagnostic> {
        self.0.section("Service").filter_map(|assignment| {
            let directive = assignment.key.parse().ok().filter(|directive| !is_list(*directive))?;
            let message = format!("systemd may ignore {directive}={}, and keep the value before it", assignment.value);
            let diagnostic = Diagnostic::new(Rule::ValueIgnored, assignment.place.clone(), message, fix(directive));
            single(directive, &assignment.value).is_none().then(|| diagnostic.warning())
        })
    }
}
