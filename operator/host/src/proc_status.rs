//! Parses `/proc/PID/status`.

use std::io;

use nodevouch_model::facts::{Confinement, ThreadState};

/// Parses a thread's state, and its count of context switches, from its `status`.
pub(crate) fn activity(status: &str) -> (ThreadState, u64) {
    let state = match field(status, "State:").chars().next() {
        Some('T') => ThreadState::Stopped,
        Some('t') => ThreadState::Traced,
        Some('D') => ThreadState::Uninterruptible,
        _ => ThreadState::Normal,
    };
    let count = |label| field(status, label).parse::<u64>().unwrap_or(0);
    (state, count("voluntary_ctxt_switches:").wrapping_add(count("nonvoluntary_ctxt_switches:")))
}

/// Parses the `Uid:` or `Gid:` line of `/proc/PID/status` into the effective, real, saved and file-system ids.
///
/// The procfs crate is not used for this, because it refuses the whole file when the process's name is not UTF-8. That
/// happens when the kernel cuts a name short.
pub(crate) fn ids(status: &str, label: &str) -> io::Result<[u32; 4]> {
    match field(status, label).split_whitespace().map_while(|id| id.parse().ok()).collect::<Vec<u32>>()[..] {
        [real, effective, saved, file_system] => Ok([effective, real, saved, file_system]),
        _ => Err(io::Error::other(format!("its status has no {label} line"))),
    }
}

/// Returns the value after `label` in `/proc/PID/status`, or an empty string.
pub(crate) fn field<'a>(status: &'a str, label: &str) -> &'a str {
    status.lines().find_map(|line| line.strip_prefix(label)).unwrap_or_default().trim()
}

/// Parses what `/proc/PID/status` shows of a sandbox. A field that the kernel does not show counts as unconfined.
pub(crate) fn confinement(status: &str) -> Confinement {
    let capabilities = |label| u64::from_str_radix(field(status, label), 16).unwrap_or(u64::MAX);
    Confinement {
        no_new_privileges: field(status, "NoNewPrivs:") == "1",
        seccomp: field(status, "Seccomp:") == "2",
        bounding: capabilities("CapBnd:"),
        ambient: capabilities("CapAmb:"),
        umask: u32::from_str_radix(field(status, "Umask:"), 8).unwrap_or(0),
    }
}
