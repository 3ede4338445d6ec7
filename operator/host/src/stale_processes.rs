//! Counts a daemon's stale processes: those other than the main one whose executable has been deleted or replaced.

use std::{collections::BTreeMap, time::Duration};

use nodevouch_model::{
    Moment,
    facts::{DaemonFacts, ProcessId},
};

use crate::{clock::now, init::InitReaders, process};

/// How long a count is reused. Counting reads every process of the unit, and decides no verdict.
const MAX_AGE: Duration = Duration::from_secs(60);

/// The latest count for each daemon, by the daemon's name.
#[derive(Default)]
pub(crate) struct StaleProcessCounts(BTreeMap<String, Count>);

struct Count {
    stale: u32,
    taken: Moment,
    /// The main process at that time.
    main: ProcessId,
    /// Whether its executable had been replaced.
    replaced: bool,
}

impl StaleProcessCounts {
    /// Counts the stale processes of the daemon `name`, or reuses a recent count.
    ///
    /// `replaced` says whether the main process's own executable has been replaced. Without systemd there is no list of
    /// a daemon's processes, so the main process's descendants are searched, and only if `replaced` is set.
    pub(crate) async fn count(
        &mut self,
        init: &mut InitReaders,
        name: &str,
        daemon: &DaemonFacts,
        main: ProcessId,
        replaced: bool,
    ) -> u32 {
        if let Some(last) = self.0.get(name)
            && last.main == main
            && last.replaced == replaced
            && now() < last.taken + MAX_AGE
        {
            return last.stale;
        }
        let listed = match daemon.supervisor.unit() {
            Some(unit) => init.get(unit.init).processes(unit).await,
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
        self.0.insert(name.into(), Count { stale, taken: now(), main, replaced });
        stale
    }

    /// Forgets the daemons that are no longer wanted.
    pub(crate) fn retain(&mut self, wanted: impl Fn(&str) -> bool) {
        self.0.retain(|name, _| wanted(name));
    }
}
