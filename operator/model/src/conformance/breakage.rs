//! What each directive of the Hardened profile is known to break.

use nodevouch_api::Directive;

/// Says what stops working under the directive's canonical value. The text follows the word "breaks".
#[deny(clippy::wildcard_enum_match_arm)]
pub fn known_to_break(directive: Directive) -> &'static str {
    use Directive::*;
    match directive {
        ProtectSystem => "every write outside ReadWritePaths and the unit's own directories, such as StateDirectory",
        ProtectHome => "reading /home, /root and /run/user, and reporting on file systems mounted there",
        PrivateTmp => "sharing files or sockets with other processes through /tmp and /var/tmp",
        NoNewPrivileges => "sudo, setuid helpers and file capabilities",
        RestrictAddressFamilies => "netlink and packet sockets, and with them listing interfaces, routes and addresses",
        RestrictNamespaces => "starting containers and sandboxes, and entering their namespaces",
        RestrictRealtime => "real-time scheduling, as audio and time daemons use it",
        RestrictSUIDSGID => "making setuid or setgid files and directories, as in unpacking images or packages",
        LockPersonality => "tools that change the execution domain, such as setarch and debuggers",
        MemoryDenyWriteExecute => "JIT compilers, such as those of Java, Node.js, .NET, LuaJIT and PCRE",
        SystemCallArchitectures => "32-bit programs on a 64-bit node",
        SystemCallFilter => {
            "system calls such as adjtimex, mount, ptrace and bpf: the first one kills the daemon with SIGSYS, which may be long after its start"
        }
        ProtectKernelTunables => "writing to /proc/sys and /sys",
        ProtectKernelModules => "loading kernel modules, and reading /usr/lib/modules",
        ProtectKernelLogs => "reading the kernel's log, as with /dev/kmsg or dmesg",
        ProtectControlGroups => "creating or changing cgroups",
        ProtectProc => "seeing other users' processes, and reading /proc/1",
        ProcSubset => {
            "reading /proc/stat, /proc/meminfo and /proc/sys, so exporters silently lose their CPU and memory series"
        }
        CapabilityBoundingSet => {
            "all that needs a capability, even as root: ports below 1024, changing user, and reading others' files"
        }
        AmbientCapabilities => "what an unprivileged daemon was granted a capability for, such as a port below 1024",
        UMask => "other users' access to the files and sockets that the daemon creates",
    }
}
