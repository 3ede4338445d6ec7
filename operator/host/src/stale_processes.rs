//! Counts a daemon's stale processes: those other than the main one whose executable has been deleted or replaced.

use std::time::Duration;

use nodevouch_model::{
    Moment,
    facts::{DaemonFacts, ProcessId},
};

use crate::{clock::now, init::InitReaders, process};

/// How long a count is reused. Counting reads every process of the unit, and decides no verdict.
const MAX_AGE: Duration = Duration::from_secs(60);

/// The latest count for one daemon.
#[derive(Clone, Default)]
pub struct StaleCount(Option<Count>);

#[derive(Clone)]
struct Count {
    stale: u32,
    taken: Moment,
    /// The main process at that time.
    main: ProcessId,
    /// Whether its executable had been replaced.
    replaced: bool,
}

impl StaleCount {
    /// Counts the stale processes of the daemon, or reuses a recent count.
    ///
    /// `replaced` says whether the main process's own executable has been replaced. Without systemd there is no list of
    /// a daemon's processes, so the main process's descendants are searched, and only if `replaced` is set.
    pub(crate) async fn count(
        &mut self,
        init: &InitReaders,
        daemon: &DaemonFacts,
        main: ProcessId,
        replaced: bool,
    ) -> u32 {
        if let Some(last) = &self.0
            && last.main == main
            && last.replaced == replaced
            && now() < last.taken + MAX_AGE
        {
            return last.stale;
        }
        let listed = match daemon.supervisor.unit() {
            Some(unit) => init.get(unit.init).processes(unit).await.unwrap_or(Some(Vec::new())),
            None => None,
        };
        let pids = match listed {
            Some(pids) => pids,
            None if replaced => {
                process::all().filter(|pid| process::ancestors(*pid).any(|ancestor| ancestor == main.pid)).collect()
            }
            None => Vec::new(),
        };
        let stale =
            pids.into_iter().filter(|pid| *pid != main.pid && process::runs_an_unlinked_file(*pid)).count() as u32;
        self.0 = Some(Count { stale, taken: now(), main, replaced });
        stale
    }
}
