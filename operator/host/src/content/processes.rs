//! Tells the processes of a unit that a restart would replace from those that it would leave running.

use std::{collections::BTreeMap, fs, iter::successors, time::Duration};

use nodevouch_model::{
    Moment,
    facts::{DaemonFacts, Process},
    known_programs,
};

use crate::{
    hung::Call,
    own_processes::{OwnProcess, UnitProcesses},
    proc_status, process,
};

/// A younger process is left out. It has only just loaded its code, and most such processes are about to exit.
pub(super) const LEAST_AGE: Duration = Duration::from_secs(1);
/// A process that starts this soon after the main one need not reach [`LEAST_AGE`] itself. Otherwise the daemon's first
/// verdict would leave out its workers, and their files would not be seen until the next periodic check.
const WITH_MAIN: Duration = Duration::from_millis(500);

/// The processes that start this soon after the main one are part of the daemon's start. Later ones come and go, and
/// would keep changing the report.
pub(super) const STARTUP: Duration = Duration::from_secs(15);
/// The age from which such a later process is taken to be there to stay.
const LONG_LIVED: Duration = Duration::from_secs(10);

/// One process of the unit. While these fields stay the same, so does the code that it has mapped.
#[derive(PartialEq)]
pub(super) struct Member {
    pub(super) pid: u32,
    pub(super) started: Moment,
    /// Whether a restart would leave the process running: a shim, a login, a job, or what an earlier run has left.
    pub(super) survives_restart: bool,
    /// Whether the process has been there since the daemon's start, or for a while. Only then does its script count.
    pub(super) is_long_lived: bool,
    stack: u64,
    /// The `VmLib` of its status, which grows when it loads a library. Not read for a process that survives.
    library_size: String,
}

/// Returns the unit's processes, apart from those of containers. `main` comes first.
pub(super) fn members(daemon: &DaemonFacts, main: &Process, all: &UnitProcesses) -> Vec<Member> {
    let by_pid: BTreeMap<_, _> = all.own.iter().chain(&all.left_over).map(|process| (process.pid, process)).collect();
    let service = daemon.supervisor.unit().and_then(|unit| unit.service.as_ref());
    let kills_only_main = service.is_some_and(|service| service.kills_only_main);
    let main_pid = main.id.pid;
    let mut members = Vec::new();
    let own = all.own.iter().map(|process| (process, true));
    for (process, is_own) in own.chain(all.left_over.iter().map(|process| (process, false))) {
        // The bound keeps a reused PID from making a cycle.
        let ancestry = successors(Some(process), |child| by_pid.get(&child.parent).copied()).take(by_pid.len());
        let below_main: Vec<&OwnProcess> = ancestry.clone().take_while(|process| process.pid != main_pid).collect();
        let is_descendant = below_main.len() < ancestry.count();
        let is_shim = known_programs::is_shim(&process.command);
        let is_in_container = below_main.iter().skip(1).any(|above| known_programs::is_shim(&above.command))
            || (process.pid != main_pid && !is_shim && has_own_namespaces(process.pid, main_pid));
        if is_in_container || (process.pid != main_pid && is_too_young(process.started, main.started, daemon.at)) {
            continue;
        }
        let survives_restart = process.pid != main_pid
            && (!is_own
                || is_shim
                || known_programs::is_session_server(&main.command)
                || below_main.iter().any(|process| known_programs::is_login(&process.command))
                || (kills_only_main && !is_descendant));
        let library_size = if survives_restart { String::new() } else { library_size(process.pid) };
        let OwnProcess { pid, started, stack, .. } = *process;
        let is_long_lived = started <= main.started + STARTUP || daemon.at >= started + LONG_LIVED;
        members.push(Member { pid, started, survives_restart, is_long_lived, stack, library_size });
    }
    members.sort_by_key(|member| member.pid != main_pid);
    members
}

fn is_too_young(started: Moment, main_started: Moment, now: Moment) -> bool {
    started > main_started + WITH_MAIN && now < started + LEAST_AGE
}

/// Whether a process has other PID and mount namespaces than the main process, as a container's has.
fn has_own_namespaces(pid: u32, main_pid: u32) -> bool {
    let namespace = |pid: u32, kind: &str| fs::read_link(format!("/proc/{pid}/ns/{kind}")).ok();
    let differs = |kind| namespace(pid, kind).zip(namespace(main_pid, kind)).is_some_and(|(own, main)| own != main);
    differs("pid") && differs("mnt")
}

fn library_size(pid: u32) -> String {
    let read = |path| Call::begin(&path).and_then(|_call| fs::read(&path)).unwrap_or_default();
    let size = |status: Vec<u8>| proc_status::field(&String::from_utf8_lossy(&status), "VmLib:").to_owned();
    let of_main_thread = size(read(std::path::PathBuf::from(format!("/proc/{pid}/status"))));
    // A main thread that has exited shows no memory.
    if of_main_thread.is_empty() { size(read(process::directory(pid).join("status"))) } else { of_main_thread }
}

#[cfg(test)]
mod tests {
    use nodevouch_model::testing::at;

    use super::*;

    #[test]
    fn a_child_that_started_with_the_main_process_counts_in_the_first_verdict_and_a_later_one_after_a_second() {
        let counts = |started, now| !is_too_young(at(started), at(10.0), at(now));
        assert!(counts(10.01, 11.0));
        assert!(!counts(10.9, 11.0));
        assert!(!counts(50.0, 50.9));
        assert!(counts(50.0, 51.0));
    }
}
