//! The value that systemd ends up with for each directive of the Hardened profile.

use nodevouch_api::Directive::{self, *};

use crate::{
    diagnostic::{Diagnostic, Rule},
    unit_file,
    unit_file::{UnitText, boolean, words},
};

/// Linux's capabilities, without `CAP_`, in the order of their bits.
const CAPABILITIES: &str = "CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE \
    NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE SYS_PACCT \
    SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP \
    MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE";
/// The directives that make systemd drop capabilities from the bounding set, each with those capabilities.
const IMPLIED_DROPS: [(&str, &str); 4] = [
    ("PrivateDevices", "CAP_MKNOD CAP_SYS_RAWIO"),
    ("ProtectClock", "CAP_SYS_TIME CAP_WAKE_ALARM"),
    ("ProtectKernelLogs", "CAP_SYSLOG"),
    ("ProtectKernelModules", "CAP_SYS_MODULE"),
];
/// The groups of system calls that `@system-service` includes.
const PARTS_OF_SYSTEM_SERVICE: &str = "@aio @basic-io @chown @default @file-system @io-event @ipc @keyring @memlock \
    @network-io @process @resources @setuid @signal @sync @timer";
/// The address families that a conforming unit may allow.
const FAMILIES: &str = "AF_UNIX AF_INET AF_INET6";
const NAMESPACES: [&str; 8] = ["cgroup", "ipc", "net", "mnt", "pid", "user", "uts", "time"];

/// Returns the value that conforms. Where several do, this is the one that suits the most daemons.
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
        ProtectHome
        | PrivateTmp
        | NoNewPrivileges
        | RestrictNamespaces
        | RestrictRealtime
        | RestrictSUIDSGID
        | LockPersonality
        | MemoryDenyWriteExecute
        | ProtectKernelTunables
        | ProtectKernelModules
        | ProtectKernelLogs
        | ProtectControlGroups => "yes",
    }
}

/// Whether `name` is a known capability, such as `CAP_KILL`.
pub fn is_capability(name: &str) -> bool {
    CAPABILITIES.split_whitespace().any(|known| name.strip_prefix("CAP_") == Some(known))
}

/// Says how to make a directive conform.
pub(super) fn fix(directive: Directive) -> String {
    match directive {
        RestrictAddressFamilies => format!("allow no more than {FAMILIES}"),
        CapabilityBoundingSet => "set it to nothing, or to the CAP_ names that it needs".into(),
        SystemCallFilter => "allow only @system-service, and put any deny list (~) last".into(),
        AmbientCapabilities => "keep it within CapabilityBoundingSet=".into(),
        _ => format!("set {directive}={}", canonical(directive)),
    }
}

/// Whether `value` conforms, for a directive that is not a list. `None` if systemd would ignore the value.
fn single_value_conforms(directive: Directive, value: &str) -> Option<bool> {
    match (directive, value) {
        (ProtectSystem, "strict") | (ProtectProc, "invisible") | (ProcSubset, "pid") => Some(true),
        (ProtectHome, "tmpfs") | (PrivateTmp, "disconnected") | (ProtectControlGroups, "strict") => Some(true),
        (ProtectSystem, "full") | (ProtectHome, "read-only") | (ProtectControlGroups, "private") => Some(false),
        (ProtectProc, "default" | "noaccess" | "ptraceable") | (ProcSubset, "all") => Some(false),
        (ProtectProc | ProcSubset, _) => None,
        (ProtectSystem, _) => boolean(value).map(|_| false),
        (UMask, _) => unit_file::mode(value).map(|mask| mask & 0o027 == 0o027),
        _ => boolean(value),
    }
}

/// Removes the assignments that systemd ignores before version 257, which keeps the value that came before them.
pub fn remove_v257_values(unit: &mut UnitText) {
    unit.retain(|assignment| {
        let setting = (&*assignment.key, &*assignment.value);
        !matches!(setting, ("PrivateTmp", "disconnected") | ("ProtectControlGroups", "strict" | "private"))
    });
}

/// Whether the directive's assignments accumulate, and do not replace each other.
fn is_list(directive: Directive) -> bool {
    match directive {
        RestrictAddressFamilies
        | RestrictNamespaces
        | SystemCallArchitectures
        | SystemCallFilter
        | CapabilityBoundingSet
        | AmbientCapabilities => true,
        ProtectSystem
        | ProtectHome
        | PrivateTmp
        | NoNewPrivileges
        | RestrictRealtime
        | RestrictSUIDSGID
        | LockPersonality
        | MemoryDenyWriteExecute
        | ProtectKernelTunables
        | ProtectKernelModules
        | ProtectKernelLogs
        | ProtectControlGroups
        | ProtectProc
        | ProcSubset
        | UMask => false,
    }
}

fn is_part_of_system_service(group: &str) -> bool {
    PARTS_OF_SYSTEM_SERVICE.split_whitespace().any(|part| part == group)
}

/// Whether a denied system call or group may have a call in common with `allowed`, which is `@system-service` or a part
/// of it.
fn may_share_calls(denied: &str, allowed: &str) -> bool {
    match denied {
        "@privileged" => ["@system-service", "@chown", "@setuid"].contains(&allowed),
        "@system-service" | "@known" => true,
        _ if is_part_of_system_service(denied) => [denied, "@system-service"].contains(&allowed),
        // The other groups are outside `@system-service`. A single call may be in any part of it.
        _ => !denied.starts_with('@'),
    }
}

/// The names in a list directive.
struct List {
    /// Whether the list began with `~`, and so names what is denied.
    denies: bool,
    names: Vec<String>,
}

impl List {
    fn parse(value: &str) -> Self {
        Self { denies: value.starts_with('~'), names: words(value.strip_prefix('~').unwrap_or(value)) }
    }
}

/// Returns the bit of a capability that is given by name or by number.
fn capability_bit(name: &str) -> Option<usize> {
    let by_number = name.parse().ok().filter(|bit| *bit < 63);
    by_number.or(CAPABILITIES.split_whitespace().position(|known| name.eq_ignore_ascii_case(&format!("CAP_{known}"))))
}

/// Returns the set of the named capabilities. Unknown names are skipped.
fn capability_set(names: &[String]) -> u64 {
    names.iter().filter_map(|name| capability_bit(name)).fold(0, |set, bit| set | 1 << bit)
}

/// The sandbox that a unit's files add up to.
#[derive(Clone, Copy)]
pub struct Sandbox<'a>(pub &'a UnitText);

impl Sandbox<'_> {
    /// Whether the value that systemd ends up with for `directive` is strict enough.
    pub fn conforms(self, directive: Directive) -> bool {
        match directive {
            // `DynamicUser=` implies these.
            ProtectSystem | PrivateTmp | NoNewPrivileges | RestrictSUIDSGID if self.is_dynamic() => true,
            RestrictAddressFamilies => self.allowed_families().is_some_and(|allowed| {
                allowed.iter().all(|family| FAMILIES.split(' ').any(|conforming| conforming == family))
            }),
            RestrictNamespaces => self.restricts_all_namespaces(),
            SystemCallArchitectures => self.allows_only_canonical(directive),
            SystemCallFilter => self.allows_only_canonical(directive) && !self.allows_denied_calls_again(),
            // Only a set that was never given, or was given by exclusion, has the top bit.
            CapabilityBoundingSet => self.capabilities(directive) >> 63 == 0,
            AmbientCapabilities => self.capabilities(directive) & !self.capabilities(CapabilityBoundingSet) == 0,
            _ => self.0.last(directive.into(), |value| single_value_conforms(directive, value)) == Some(true),
        }
    }

    /// Whether the unit has `DynamicUser=yes`.
    pub(super) fn is_dynamic(self) -> bool {
        self.0.last("DynamicUser", boolean) == Some(true)
    }

    /// Whether `RestrictNamespaces=` has been turned on, and no later assignment allows a kind of namespace again.
    fn restricts_all_namespaces(self) -> bool {
        let mut restricted = false;
        for assignment in self.0.list(RestrictNamespaces.into()) {
            let list = List::parse(&assignment.value);
            let allows_some = !list.denies && list.names.iter().all(|kind| NAMESPACES.contains(&kind.as_str()));
            restricted = boolean(&assignment.value).unwrap_or(restricted && !allows_some);
        }
        restricted
    }

    /// Whether `SystemCallFilter=` or `SystemCallArchitectures=` allows no more than its canonical value.
    fn allows_only_canonical(self, directive: Directive) -> bool {
        let lists = self.0.list(directive.into());
        // The first assignment decides whether the list allows or denies.
        let is_allow_list = lists.first().is_some_and(|list| !list.value.starts_with('~'));
        let allowing = lists.iter().filter(|list| !list.value.starts_with('~'));
        // `words` would remove quotes, and systemd does not do that for the names of system calls.
        let mut allowed = allowing.flat_map(|list| list.value.split_whitespace());
        is_allow_list
            && allowed.all(|name| {
                name == canonical(directive) || (directive == SystemCallFilter && is_part_of_system_service(name))
            })
    }

    /// Whether a later `SystemCallFilter=` allows what an earlier one has denied, and no still later one denies it again.
    fn allows_denied_calls_again(self) -> bool {
        let (mut denied, mut allowed_again) = (Vec::new(), Vec::new());
        for assignment in self.0.list(SystemCallFilter.into()) {
            match assignment.value.strip_prefix('~') {
                // A name may have an error number after it.
                Some(names) => {
                    denied.extend(names.split_whitespace().filter_map(|name| name.split(':').next()));
                    allowed_again.retain(|pair: &[_; 2]| names.split_whitespace().all(|name| !pair.contains(&name)));
                }
                None => {
                    for allowed in assignment.value.split_whitespace() {
                        let undone = denied.iter().filter(|denied| may_share_calls(denied, allowed));
                        allowed_again.extend(undone.map(|denied| [*denied, allowed]));
                    }
                }
            }
        }
        !allowed_again.is_empty()
    }

    /// Returns the address families that the unit may use. `None` if it has no filter, or a deny list.
    fn allowed_families(self) -> Option<Vec<String>> {
        let mut filter = None;
        for assignment in self.0.list(RestrictAddressFamilies.into()) {
            if assignment.value == "none" {
                filter = Some(List { denies: false, names: Vec::new() });
                continue;
            }
            let list = List::parse(&assignment.value.to_ascii_uppercase().replace("AF_LOCAL", "AF_UNIX"));
            // The first list decides whether the filter allows or denies. A later list of the same kind adds names to
            // the filter, and a list of the other kind removes them.
            let filter = filter.get_or_insert(List { denies: list.denies, names: Vec::new() });
            filter.names.retain(|name| !list.names.contains(name));
            if filter.denies == list.denies {
                filter.names.extend(list.names);
            }
        }
        filter.filter(|filter| !filter.denies).map(|filter| filter.names)
    }

    /// Returns the unit's `CapabilityBoundingSet=` or `AmbientCapabilities=`, with one bit for each capability.
    pub fn capabilities(self, directive: Directive) -> u64 {
        let is_bounding_set = directive == CapabilityBoundingSet;
        let initial = if is_bounding_set { u64::MAX } else { 0 };
        let mut set = initial;
        for assignment in self.0.get("Service", directive.into()) {
            let list = List::parse(&assignment.value);
            let named = capability_set(&list.names);
            // An empty assignment replaces the set, and so does one that finds it at its default. Others are merged.
            let replaces = named == 0 || set == initial;
            set = match (list.denies, replaces) {
                (false, true) => named,
                (true, true) => !named,
                (false, false) => set | named,
                (true, false) => set & !named,
            };
        }
        if is_bounding_set {
            for (_, names) in IMPLIED_DROPS.iter().filter(|(key, _)| self.0.last(key, boolean) == Some(true)) {
                set &= !capability_set(&words(names));
            }
        }
        set
    }

    /// Says how the unit sets a directive, as a phrase to follow the unit's name.
    pub(super) fn describe(self, directive: Directive) -> String {
        match self.0.get("Service", directive.into()).last() {
            Some(last) => format!("has {directive}={} at {}", last.value, last.place),
            None => format!("does not set {directive}="),
        }
    }

    /// Returns a warning for each assignment whose value systemd may ignore.
    pub(super) fn ignored_values(self) -> impl Iterator<Item = Diagnostic> {
        self.0.section("Service").filter_map(|assignment| {
            let directive = assignment.key.parse().ok().filter(|directive| !is_list(*directive))?;
            if single_value_conforms(directive, &assignment.value).is_some() {
                return None;
            }
            let message = format!("systemd may ignore {directive}={}, and keep the value before it", assignment.value);
            Some(Diagnostic::new(Rule::ValueIgnored, assignment.place.clone(), message, fix(directive)).warning())
        })
    }
}
