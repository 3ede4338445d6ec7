//! Finds the processes that belong to a daemon's current run.
//!
//! Under systemd, those are the process trees in the unit's cgroup that are younger than the run, and the main
//! process's children wherever they are. What an earlier run has left in the cgroup, as `KillMode=process` does, is not
//! among them. Without systemd, they are the main process and its descendants.

use std::{collections::BTreeMap, io::ErrorKind, iter::successors, time::Duration};

use nodevouch_api::Outcome;
use nodevouch_model::{Moment, facts::DaemonFacts};
use rustix::io::Errno;

use crate::{clock, fault::fault, open_host::OpenHost, process};

/// The precision of a process's start time.
const START_TIME_PRECISION: Duration = Duration::from_millis(20);

/// One of a daemon's processes. No pidfd holds it.
pub(crate) struct OwnProcess {
    pub(crate) pid: u32,
    pub(crate) parent: u32,
    pub(crate) command: String,
    pub(crate) started: Moment,
    /// The address of its stack, which an exec changes.
    pub(crate) stack: u64,
}

/// The processes of a daemon's unit, the oldest first.
#[derive(Default)]
pub(crate) struct UnitProcesses {
    pub(crate) own: Vec<OwnProcess>,
    /// The processes that an earlier run has left.
    pub(crate) left_over: Vec<OwnProcess>,
}

/// Returns the daemon's main process. A unit that is judged by the processes in its cgroup has none.
pub(crate) fn main_pid(daemon: &DaemonFacts) -> Option<u32> {
    match daemon.supervisor.unit() {
        Some(unit) => unit.service.as_ref()?.main_pid,
        None => daemon.processes.first().map(|main| main.id.pid),
    }
}

/// When the unit's current run began, at the earliest. `None` unless the init system says.
fn run_began(daemon: &DaemonFacts) -> Option<Moment> {
    let times = daemon.supervisor.unit()?.timestamps()?;
    // Since systemd 254, an automatic restart does not test the conditions again, so their time may be an earlier
    // run's.
    let tested = times.conditions_tested.filter(|tested| *tested >= times.deactivation_began);
    Some(tested.unwrap_or(times.activation_began) + daemon.suspended)
}

impl OpenHost {
    /// Returns the processes of the daemon's current run, the oldest first.
    pub(crate) async fn own_processes(&self, daemon: &DaemonFacts) -> Result<Vec<OwnProcess>, Outcome> {
        Ok(self.unit_processes(daemon).await?.own)
    }

    pub(crate) async fn unit_processes(&self, daemon: &DaemonFacts) -> Result<UnitProcesses, Outcome> {
        if daemon.processes.is_empty() {
            return Ok(UnitProcesses::default());
        }
        let in_cgroup = match daemon.supervisor.unit() {
            Some(unit) => self.init.get(unit.init).processes(unit).await?,
            None => None,
        };
        let main = main_pid(daemon);
        let has_cgroup = in_cgroup.is_some();
        let pids = match in_cgroup {
            Some(pids) => [pids, main.map(process::children).unwrap_or_default()].concat(),
            None => main.and_then(process::with_descendants).unwrap_or_else(|| process::all().collect()),
        };
        let mut candidates = BTreeMap::new();
        for pid in pids {
            let stat = match process::stat(pid) {
                Err(error)
                    if error.kind() == ErrorKind::NotFound || Errno::from_io_error(&error) == Some(Errno::SRCH) =>
                {
                    continue;
                }
                stat => stat.map_err(|error| fault(format_args!("process {pid}"), error))?,
            };
            let started = clock::from_ticks(stat.starttime);
            let parent = stat.ppid.unsigned_abs();
            candidates.insert(pid, OwnProcess { pid, parent, command: stat.comm, started, stack: stat.startstack });
        }
        let began = run_began(daemon);
        let is_own = |process: &&OwnProcess| {
            // The bound keeps a reused PID from making a cycle.
            let ancestry = || successors(Some(*process), |child| candidates.get(&child.parent)).take(candidates.len());
            ancestry().any(|ancestor| Some(ancestor.pid) == main)
                || began
                    .zip(ancestry().last())
                    .is_some_and(|(began, root)| root.started + START_TIME_PRECISION >= began)
        };
        let pids: Vec<_> = candidates.values().filter(is_own).map(|process| process.pid).collect();
        let mut own: Vec<_> = pids.iter().filter_map(|pid| candidates.remove(pid)).collect();
        own.sort_by_key(|process| process.started);
        Ok(UnitProcesses { own, left_over: candidates.into_values().filter(|_| has_cgroup).collect() })
    }
}
