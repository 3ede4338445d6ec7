//! The directives that a change may set, each with the values that it may have.
//!
//! No pattern accepts a newline, a backslash, a quote or a specifier, so a value can never set a second directive.
//! Names and numbers that systemd would ignore are refused too, or a change with no effect would count as proven.

use std::{collections::BTreeMap, sync::LazyLock};

use nodevouch_api::{Conformance, Directive, Hazard};
use regex_lite::Regex;
use wildmatch::WildMatch;

use crate::{
    conformance::{Sandbox, is_capability},
    unit_file::{UnitText, boolean},
};

/// The directives that no change may set, because they run code, choose what is run, or change the account.
const LOCKED: &str = "Exec* User Group SupplementaryGroups DynamicUser PAMName *Environment* Root* WorkingDirectory \
    Bind*Paths MountImages Extension* Standard* *Credential* OnFailure* OnSuccess* *Action PermissionsStartOnly SecureBits \
    SELinuxContext AppArmorProfile BPFProgram Type";

/// The address families that a value may name, without `AF_`.
const FAMILIES: &str = "UNIX LOCAL INET INET6 NETLINK PACKET AX25 IPX APPLETALK BRIDGE X25 KEY RDS LLC IB MPLS CAN TIPC \
    BLUETOOTH RXRPC ALG NFC VSOCK KCM SMC XDP PPPOX";
/// The groups of system calls that a value may name, without `@`.
const CALL_GROUPS: &str = "aio basic-io chown clock cpu-emulation debug default file-system io-event ipc keyring memlock \
    module mount network-io obsolete pkey privileged process raw-io reboot resources setuid signal swap sync \
    system-service timer";

/// What a directive controls. The class decides how sensitive a change is, and how it is written.
#[derive(Clone, Copy, PartialEq)]
enum Class {
    /// A resource limit, or the restart policy.
    Routine,
    /// A routine directive that belongs in the section `[Unit]`.
    StartLimit,
    /// A sandboxing directive with a single value.
    Hardening,
    /// A sandboxing directive whose assignments accumulate, so that earlier ones must be reset first.
    HardeningList,
}

/// The values that a directive may have: a regular expression, and its description for messages.
type Grammar = (&'static str, &'static str);

const SWITCH: Grammar = ("yes|no|true|false|on|off", "yes or no");
const SIZE: Grammar = (
    "[1-9][0-9]{0,14}|[1-9][0-9]{0,6}[KMGT]|(100|[1-9][0-9]?)%|infinity",
    "a size such as 512M, a percentage, or infinity",
);
const SIZE_OR_NONE: Grammar =
    ("[0-9]{1,15}|[0-9]{1,7}[KMGT]|(100|[1-9]?[0-9])%|infinity", "0, a size such as 512M, a percentage, or infinity");
const WEIGHT: Grammar = ("10000|[1-9][0-9]{0,3}", "from 1 to 10000");
const COUNT_LIMIT: Grammar =
    ("([0-9]{1,12}|infinity)(:([0-9]{1,12}|infinity))?", "a number or infinity, or soft:hard in that order");
const SIZE_LIMIT: Grammar = (
    "([0-9]{1,15}|[0-9]{1,7}[KMGT]|infinity)(:([0-9]{1,15}|[0-9]{1,7}[KMGT]|infinity))?",
    "a size or infinity, or soft:hard in that order",
);
const TIME: Grammar = (
    "[0-9]{1,6}|[0-9]{1,6}(ms|s|m|min|h)( ?[0-9]{1,6}(ms|s|m|min|h)){0,3}|infinity",
    "a time such as 5s or 1min 30s, or infinity",
);

/// Each row has the names of one or more directives, their class, and the values that they may have.
#[rustfmt::skip]
const TABLE: &[(&str, Class, Grammar)] = &[
    ("MemoryMax MemoryHigh", Class::Routine, SIZE),
    ("MemoryMin MemoryLow MemorySwapMax", Class::Routine, SIZE_OR_NONE),
    ("CPUWeight IOWeight", Class::Routine, WEIGHT),
    ("CPUQuota", Class::Routine, ("[1-9][0-9]{0,5}%", "a percentage of one core, such as 200%")),
    ("TasksMax", Class::Routine, ("[1-9][0-9]{0,8}|(100|[1-9][0-9]?)%|infinity", "a number, a percentage, or infinity")),
    ("LimitNOFILE LimitNPROC", Class::Routine, COUNT_LIMIT),
    ("LimitCORE LimitMEMLOCK LimitSTACK LimitAS LimitFSIZE", Class::Routine, SIZE_LIMIT),
    ("Nice", Class::Routine, ("-20|-?1?[0-9]", "from -20 to 19")),
    ("OOMScoreAdjust", Class::Routine, ("-?(1000|[1-9][0-9]{0,2}|0)", "from -1000 to 1000")),
    ("OOMPolicy", Class::Routine, ("continue|stop|kill", "continue, stop or kill")),
    ("Restart", Class::Routine, ("no|always|on-(success|failure|abnormal|watchdog|abort)", "no, always, or one such as on-failure")),
    ("RestartSec TimeoutStartSec TimeoutStopSec", Class::Routine, TIME),
    ("StartLimitIntervalSec", Class::StartLimit, TIME),
    ("StartLimitBurst", Class::StartLimit, ("[1-9][0-9]{0,5}|0", "a number")),
    ("PrivateTmp NoNewPrivileges RestrictRealtime RestrictSUIDSGID LockPersonality MemoryDenyWriteExecute \
      ProtectKernelTunables ProtectKernelModules ProtectKernelLogs ProtectControlGroups PrivateDevices PrivateNetwork \
      PrivateIPC ProtectClock ProtectHostname", Class::Hardening, SWITCH),
    ("ProtectSystem", Class::Hardening, ("yes|no|true|false|full|strict", "yes, no, full or strict")),
    ("ProtectHome", Class::Hardening, ("yes|no|true|false|read-only|tmpfs", "yes, no, read-only or tmpfs")),
    ("ProtectProc", Class::Hardening, ("default|invisible|noaccess|ptraceable", "default, invisible, noaccess or ptraceable")),
    ("ProcSubset", Class::Hardening, ("all|pid", "all or pid")),
    ("UMask", Class::Hardening, ("0[0-7]{3}", "four octal digits in quotes, such as \"0027\"")),
    ("RestrictAddressFamilies", Class::HardeningList, ("|none|~?AF_[A-Z0-9]+( AF_[A-Z0-9]+)*", "known AF_ names, none, or \"\"")),
    ("RestrictNamespaces", Class::HardeningList, ("yes|no|true|false|~?(cgroup|ipc|net|mnt|pid|user|uts)( (cgroup|ipc|net|mnt|pid|user|uts))*", "yes, no, or kinds of namespace")),
    ("SystemCallArchitectures", Class::HardeningList, ("|native( (x86|x32|arm))*", "native, perhaps with x86, x32 or arm, or \"\"")),
    ("SystemCallFilter", Class::HardeningList, ("|~?@[a-z-]+( @[a-z-]+)*", "known @groups of system calls, or \"\"")),
    ("CapabilityBoundingSet", Class::HardeningList, ("|~?CAP_[A-Z_]+( CAP_[A-Z_]+)*", "known CAP_ names, or \"\"")),
    ("AmbientCapabilities", Class::HardeningList, ("", "\"\"")),
    ("ReadWritePaths ReadOnlyPaths InaccessiblePaths", Class::HardeningList, ("|-?/[A-Za-z0-9_.@+/-]*( -?/[A-Za-z0-9_.@+/-]*)*", "absolute paths of letters, digits and _.@+-, or \"\"")),
];

struct Entry {
    class: Class,
    pattern: Regex,
    /// The pattern in words, for messages.
    expected: &'static str,
}

/// [`TABLE`] by directive name, with its patterns compiled.
static CATALOG: LazyLock<BTreeMap<&str, Entry>> = LazyLock::new(|| {
    let mut catalog = BTreeMap::new();
    for &(names, class, (pattern, expected)) in TABLE {
        // A test counts the directives, so a pattern that does not compile cannot go unnoticed.
        let Ok(pattern) = Regex::new(&format!("^({pattern})$")) else { continue };
        for name in names.split_whitespace() {
            catalog.insert(name, Entry { class, pattern: pattern.clone(), expected });
        }
    }
    catalog
});

/// The names of all directives that a change may set.
pub fn names() -> impl Iterator<Item = &'static str> {
    CATALOG.keys().copied()
}

/// Returns the hazard and the message for a setting that is not allowed, or `None` if it is allowed.
pub fn flaw(name: &str, value: &str) -> Option<(Hazard, String)> {
    let grants_capabilities = name == "AmbientCapabilities" && !value.is_empty();
    if grants_capabilities || LOCKED.split_whitespace().any(|locked| WildMatch::new(locked).matches(name)) {
        return Some((Hazard::DirectiveLocked, format!("{name}= is locked")));
    }
    let Some(entry) = CATALOG.get(name) else {
        return Some((Hazard::DirectiveUnknown, format!("{name:?} is not in the catalog")));
    };
    if entry.pattern.is_match(value) && has_valid_parts(name, value) {
        return None;
    }
    Some((Hazard::DirectiveUnknown, format!("{name} takes {}, and not {value:?}", entry.expected)))
}

/// Checks what a pattern does not: that each name in a list is known, that no path has a `..`, and that a soft limit is
/// not above its hard limit.
fn has_valid_parts(name: &str, value: &str) -> bool {
    let mut words = value.trim_start_matches('~').split_whitespace();
    let is_in = |list: &str, word: &str| list.split_whitespace().any(|known| known == word);
    match name {
        "CapabilityBoundingSet" => words.all(is_capability),
        "RestrictAddressFamilies" => {
            words.all(|word| word.strip_prefix("AF_").is_none_or(|family| is_in(FAMILIES, family)))
        }
        "SystemCallFilter" => words.all(|word| word.strip_prefix('@').is_some_and(|group| is_in(CALL_GROUPS, group))),
        _ if name.ends_with("Paths") => !value.split([' ', '/']).any(|component| component == ".."),
        _ => value.split_once(':').is_none_or(|(soft, hard)| limit_value(soft) <= limit_value(hard)),
    }
}

/// Returns a limit such as `512M` as a number. `infinity` is the greatest.
fn limit_value(limit: &str) -> u128 {
    let power = "KMGT".chars().position(|suffix| limit.ends_with(suffix)).map_or(0, |index| index + 1);
    limit.trim_end_matches(['K', 'M', 'G', 'T']).parse().map_or(u128::MAX, |number: u128| number << (10 * power))
}

fn class(name: &str) -> Option<Class> {
    CATALOG.get(name).map(|entry| entry.class)
}

/// Whether the directive is in the catalog and has nothing to do with hardening.
pub(super) fn is_routine(name: &str) -> bool {
    match class(name) {
        Some(Class::Routine | Class::StartLimit) => true,
        Some(Class::Hardening | Class::HardeningList) | None => false,
    }
}

/// The section of a unit file that the directive belongs in.
pub(super) fn section(name: &str) -> &'static str {
    match class(name) {
        Some(Class::StartLimit) => "Unit",
        Some(Class::Routine | Class::Hardening | Class::HardeningList) | None => "Service",
    }
}

/// Returns the drop-in lines that put `value` into effect, whatever the unit's other files say.
pub(super) fn lines(name: &str, value: &str) -> String {
    let assignment = format!("{name}={value}\n");
    let needs_reset = class(name) == Some(Class::HardeningList) && !value.is_empty();
    if !needs_reset {
        return assignment;
    }
    // A list of exclusions must start from the full bounding set, `~`. An empty set would leave nothing to exclude.
    let reset = if name == "CapabilityBoundingSet" && value.starts_with('~') { "~" } else { "" };
    format!("{name}={reset}\n{assignment}")
}

/// Returns the lowest conformance level that a weak value of the directive undermines. `None` for a routine directive.
pub(super) fn level(name: &str) -> Option<Conformance> {
    match name.parse::<Directive>() {
        Ok(directive) => Some(directive.level()),
        Err(_) if name == "ReadWritePaths" => Some(Directive::ProtectSystem.level()),
        Err(_) => (!is_routine(name)).then_some(Conformance::Hardened),
    }
}

/// Whether the setting is at least as strict as whatever a conforming unit may have had in its place.
pub fn is_strong(name: &str, value: &str) -> bool {
    match name.parse() {
        Ok(Directive::CapabilityBoundingSet) => value.is_empty(),
        Ok(directive) => {
            let text = format!("[Service]\n{}", lines(name, value));
            Sandbox(&UnitText::parse([("", text.as_str())])).conforms(directive)
        }
        Err(_) if name == "ReadWritePaths" => value.is_empty(),
        Err(_) => boolean(value) == Some(true),
    }
}
