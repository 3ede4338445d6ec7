//! What is known about a unit from its name alone. A declaration can add to this, but never remove anything.

use std::collections::BTreeSet;

use nodevouch_api::{
    Disruption::{self, *},
    Sensitivity::{self, *},
    UnitName,
};
use wildmatch::WildMatch;

/// The kubelets and container runtimes. Without these, nothing would be left on the node to undo a mistake.
const NODE_CRITICAL: &str = "kubelet containerd crio cri-o cri-docker docker k3s k3s-agent rke2-agent rke2-server k0sworker \
    k0scontroller snap.microk8s.daemon-* snap.k8s.* snap.kubelet*";

/// Each row has patterns of unit names, and the sensitivity and the disruption that those units have.
const TABLE: [(&str, Option<Sensitivity>, Option<Disruption>); 10] = [
    ("dbus dbus-broker systemd-journald systemd-journald-* init.scope -.slice -.mount system.slice", Some(Core), None),
    (
        "sysinit basic sockets.target local-fs.target multi-user graphical default.target kubepods*.slice",
        Some(Core),
        None,
    ),
    (
        "shutdown reboot soft-reboot poweroff halt halt.sh kexec exit final umount* emergency rescue ctrl-alt-del killprocs \
         sleep.target suspend* hibernate hybrid-sleep systemd-*reboot systemd-poweroff systemd-halt systemd-kexec \
         systemd-exit systemd-suspend* systemd-hibernate systemd-hybrid-sleep",
        Some(Core),
        None,
    ),
    (
        "ssh sshd dropbear auditd fail2ban apparmor polkit sssd usbguard* falco falco-* osqueryd keylime*",
        Some(Security),
        None,
    ),
    ("ssh@* sshd@*", Some(Security), Some(SessionLoss)),
    (
        "firewalld nftables iptables ip6tables ufw netfilter-persistent shorewall* openvpn* wg-quick* strongswan* ipsec \
         tailscaled zerotier-one",
        Some(Security),
        Some(ConnectivityLoss),
    ),
    (
        "networking network NetworkManager systemd-networkd net.* ifup@* wicked* dhcpcd* ovs* openvswitch*",
        None,
        Some(ConnectivityLoss),
    ),
    (
        "getty@* serial-getty@* user@* session-*.scope systemd-logind display-manager gdm* sddm lightdm",
        None,
        Some(SessionLoss),
    ),
    ("docker iscsid multipathd nfs-server *.mount", None, Some(DataInterruption)),
    (NODE_CRITICAL, None, Some(Brief)),
];

/// Whether one of the space-separated patterns matches the unit. A pattern without a unit type matches every type.
fn matches_any(patterns: &str, unit: &str) -> bool {
    let stem = unit.rsplit_once('.').map_or(unit, |(stem, _)| stem);
    patterns.split_whitespace().map(WildMatch::new).any(|pattern| pattern.matches(unit) || pattern.matches(stem))
}

/// Returns the sensitivity and the disruption from each row of the table that matches the unit.
pub fn traits(unit: &str) -> impl Iterator<Item = (Option<Sensitivity>, Option<Disruption>)> {
    let rows = TABLE.into_iter().filter(move |(patterns, ..)| matches_any(patterns, unit));
    rows.map(|(_, sensitivity, disruption)| (sensitivity, disruption))
}

/// Whether the table gives the unit this sensitivity.
pub fn has_sensitivity(unit: &str, sensitivity: Sensitivity) -> bool {
    traits(unit).any(|(known, _)| known == Some(sensitivity))
}

/// The name under which every distribution's SSH server can be declared.
pub const SSHD: &str = "sshd.service";

/// Returns the unit that `name` stands for on a host that has no unit of that name.
///
/// Debian and Ubuntu make `sshd.service` an alias only when the service is enabled, and not when just its socket is.
pub fn alias_target(name: &str) -> Option<&'static str> {
    (name == SSHD).then_some("ssh.service")
}

/// Whether one of the `declared` names stands for `unit`: as its own, its template's, or the one of [`alias_target`].
pub fn is_among(unit: &str, declared: &BTreeSet<String>) -> bool {
    declared.contains(unit)
        || UnitName::template_of(unit).is_some_and(|template| declared.contains(&template))
        || declared.iter().any(|name| alias_target(name) == Some(unit))
}

/// Whether one of a user's patterns matches the unit. `*` stands for any text, and `.service` can be left out.
pub fn is_listed(unit: &str, patterns: &[String]) -> bool {
    patterns.iter().any(|pattern| matches_any(pattern, unit))
}

/// The services that load a host's firewall. Most of them exit once they have.
pub const FIREWALLS: [&str; 8] =
    ["firewalld", "nftables", "iptables", "ip6tables", "ufw", "netfilter-persistent", "shorewall", "shorewall6"];

pub fn is_firewall(unit: &str) -> bool {
    FIREWALLS.contains(&unit.strip_suffix(".service").unwrap_or(unit))
}

/// Whether the unit belongs to a user's login session.
pub fn is_session(unit: &str) -> bool {
    matches_any("*getty* user@* ssh@* sshd@*", unit)
}

/// Whether the unit, unless it is enabled, is started for a request and exits when idle.
pub fn is_on_demand(unit: &str) -> bool {
    matches_any("systemd-* packagekit fwupd udisks2 upower polkit colord accounts-daemon", unit)
}

/// Returns the sensitivity to suggest for a unit of which only the name is known. It errs towards requiring approval.
pub fn suggested(unit: &str) -> Vec<Sensitivity> {
    const STORES: &str =
        "etcd* postgres* mysql* mariadb mongod redis* ceph* iscsid multipathd nfs-* rpc* gluster* zfs-* lvm2-* minio";
    const QUIET: &str = "*exporter* node-problem-detector cron crond atd chrony* ntp* systemd-timesyncd rsyslog syslog-ng \
        irqbalance smartmontools smartd tuned acpid haveged rngd unattended-upgrades qemu-guest-agent";
    // Pods outlive a restart of their kubelet or runtime, and a rollout checks that they do.
    let listed = [(STORES, UserData), (QUIET, Routine), ("kubelet containerd crio cri-o", Routine)]
        .into_iter()
        .filter(|(patterns, _)| matches_any(patterns, unit));
    let mut candidates = traits(unit).filter_map(|(known, _)| known).chain(listed.map(|(_, guessed)| guessed));
    vec![candidates.next().unwrap_or(External)]
}

/// Whether the node's networking, or that of its pods, depends on the unit.
pub fn is_networking(unit: &str) -> bool {
    const POD_NETWORKING: &str = "kube-proxy kube-router flannel* calico* cilium* ovn* frr bird* systemd-resolved";
    matches_any(POD_NETWORKING, unit) || traits(unit).any(|(_, disruption)| disruption == Some(ConnectivityLoss))
}

/// Whether the unit starts container shims or login sessions, which may stay in its cgroup.
pub fn may_have_guests(unit: &str) -> bool {
    is_node_critical(unit) || matches_any("ssh sshd", unit)
}

/// Returns the disruption of killing a process, if its command line is that of a container's shim or of an SSH session.
pub fn disruption_of_killing(command_line: &str) -> Option<Disruption> {
    // systemd quotes an argument that has a space in it, as the title of an sshd process does.
    let mut words = command_line.trim_start_matches('"').split_whitespace();
    let program = words.next()?.rsplit('/').next()?;
    if program.starts_with("containerd-shim") || program == "conmon" {
        return Some(DataInterruption);
    }
    let is_session = matches!(program, "sshd:" | "sshd-session:") && words.next()?.contains('@');
    is_session.then_some(SessionLoss)
}

/// Whether the unit is a kubelet or a container runtime.
pub fn is_node_critical(unit: &str) -> bool {
    matches_any(NODE_CRITICAL, unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn security_agents_are_security_units_and_their_namesakes_are_not() {
        let is_security = |unit: &str| has_sensitivity(&format!("{unit}.service"), Security);
        assert!(["usbguard", "falco", "falco-modern-bpf", "osqueryd", "keylime_agent"].into_iter().all(is_security));
        assert!(!is_security("falcon-api"));
    }

    #[test]
    fn only_shims_and_sessions_are_a_loss_when_they_are_killed() {
        for (command_line, expected) in [
            ("/usr/bin/containerd-shim-runc-v2 -namespace k8s.io", Some(DataInterruption)),
            ("/usr/libexec/crio/conmon -b /run/containers", Some(DataInterruption)),
            ("\"sshd: alice@pts/0\"", Some(SessionLoss)),
            ("sshd-session: alice@notty", Some(SessionLoss)),
            ("\"sshd: /usr/sbin/sshd -D [listener] 0 of 10-100 startups\"", None),
            ("/usr/bin/containerd --config /etc/containerd-shim.toml", None),
            ("", None),
        ] {
            assert_eq!(disruption_of_killing(command_line), expected, "{command_line}");
        }
    }
}
