//! Keeps one daemon's findings current: has it read when that is due, and makes its probes.

use std::{sync::Arc, time::Duration};

use nodevouch_host::{Host, Reader, Reading, now};
use nodevouch_model::Moment;
use nodevouch_verify::daemon::{Attempt, Finding, ProbeError, RECHECK};
use tokio::{sync::mpsc, task::JoinSet};

use crate::{
    daemon::{Daemon, DaemonSpec, Surroundings, Verification},
    probe::Prober,
};

/// The least time between two checks of a daemon, however fast its events come.
pub(crate) const MIN_CHECK_GAP: Duration = Duration::from_millis(10);

/// How long after its timeout a probe may end, and still count as failed.
const MAX_LATENESS: Duration = Duration::from_secs(1);

type ProbeResult = (Attempt, Result<(), ProbeError>, Moment);

/// One daemon, or one instance of a template.
pub(crate) struct Monitor {
    /// The daemon as of the last read that has ended.
    pub(crate) daemon: Daemon,
    /// The findings of that read, in the order of [`DaemonSpec::keys`]. Empty until there are any for the present spec.
    pub(crate) findings: Vec<Finding>,
    pub(crate) reading: Reading<(Daemon, Verification)>,
    attempts: JoinSet<()>,
    /// The attempts' results, which the next read takes in. There are never more than the daemon has probes.
    results: (mpsc::UnboundedSender<ProbeResult>, mpsc::UnboundedReceiver<ProbeResult>),
}

impl Monitor {
    pub(crate) fn new(host: &Host, spec: Arc<DaemonSpec>) -> Self {
        Self {
            daemon: Daemon::new(spec),
            findings: Vec::new(),
            reading: Reading::new(host, MIN_CHECK_GAP),
            attempts: JoinSet::new(),
            results: mpsc::unbounded_channel(),
        }
    }

    /// Takes an edited spec of the same process. The history is kept, so that an edit does not clear a crash loop.
    pub(crate) fn set_spec(&mut self, spec: Arc<DaemonSpec>) {
        self.daemon.spec = spec;
        self.findings.clear();
        self.reading.start_over();
    }

    /// Does what is due. Returns whether there are new findings.
    pub(crate) async fn advance(&mut self, host: &mut Host, surroundings: &Surroundings, prober: &Prober) -> bool {
        let Self { daemon, results: (_, results), .. } = self;
        let prepare = || {
            while let Ok((attempt, result, ended)) = results.try_recv() {
                daemon.history.record_probe(&attempt, result, ended);
            }
            let mut daemon = daemon.clone();
            let surroundings = surroundings.clone();
            async move |reader: &mut Reader| {
                let verification = daemon.verify(reader, &surroundings).await;
                (daemon, verification)
            }
        };
        match self.reading.advance(host, RECHECK, prepare).await {
            None => return false,
            Some(Err(overdue)) => self.findings = self.daemon.spec.keys().map(|_| overdue.clone().into()).collect(),
            Some(Ok((daemon, Verification { findings, attempts, due }))) => {
                self.daemon = daemon;
                self.findings = findings;
                self.reading.schedule(due);
                while self.attempts.try_join_next().is_some() {}
                attempts.into_iter().for_each(|attempt| self.start(attempt, prober.clone()));
            }
        }
        true
    }

    /// Makes an attempt in a task of its own. Unless it is a routine success, the daemon is then judged at once.
    fn start(&mut self, attempt: Attempt, prober: Prober) {
        let (results, _) = &self.results;
        let results = results.clone();
        let waker = self.reading.waker();
        self.attempts.spawn(async move {
            let deadline = now() + attempt.probe.timeout();
            let result = prober.attempt(&attempt).await;
            // The reporter itself has not been running, so the daemon may not have had its time to answer.
            if matches!(result, Err(ProbeError::Failed(_))) && now() > deadline + MAX_LATENESS {
                return;
            }
            let is_news = result.is_err() || !attempt.is_routine;
            if results.send((attempt, result, now())).is_ok() && is_news {
                waker.wake();
            }
        });
    }
}
