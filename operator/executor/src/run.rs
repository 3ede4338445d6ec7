//! Drives the [`Executor`] state machine: carries out its commands, and sends it their results. Nothing is decided
//! here.

use std::{convert::Infallible, time::Duration};

use kube::Client;
use nodevouch_api::{Cause, TransitionReason::Unsupported};
use nodevouch_cluster::Probes;
use nodevouch_execute::{Command, Event, Executor, InitStep, JobResult, Reservation, Salvage};
use nodevouch_host::{HostRoot, clocks, now};
use tokio::time::{sleep, timeout};

use crate::{
    drop_in, init::InitConnection, link::Link, options::Options, refusals::Refusals, store::Store,
    transition_client::TransitionClient,
};

/// How often the liveness probe is told that the executor is alive, while a job runs.
const KEEP_ALIVE: Duration = Duration::from_millis(200);

/// Everything that the executor's commands are carried out with.
struct Driver {
    host_root: HostRoot,
    link: Link,
    store: Store,
    refusals: Refusals,
    init: InitConnection,
    transition: TransitionClient,
    probes: Probes,
}

/// The executor's main loop.
pub(crate) async fn run(options: Options, client: Client, probes: Probes) -> Infallible {
    let mut executor = Executor::new(options.allowlist, clocks());
    let mut driver = Driver {
        host_root: options.host_root,
        link: Link::start(options.observer_socket),
        store: Store::new(&options.state_directory),
        refusals: Refusals::load(&options.state_directory),
        init: InitConnection::new(options.host_root),
        transition: TransitionClient::start(client, options.node),
        probes,
    };
    loop {
        driver.probes.record_progress();
        let event = match executor.poll_write() {
            Some(command) => driver.perform(command).await,
            None => Some(driver.wait(&executor).await),
        };
        if let Some(object_changed) = driver.transition.take_change() {
            executor.handle(object_changed, clocks());
        }
        if let Some(event) = event {
            executor.handle(event, clocks());
        }
    }
}

impl Driver {
    /// Waits until the executor's timeout or a change of the NodeTransition. Marks the pod ready if the executor is.
    async fn wait(&mut self, executor: &Executor) -> Event {
        self.init.close();
        if executor.is_idle_and_ready() && self.link.is_up() {
            self.probes.ready();
        }
        let time = executor.poll_timeout().map_or(KEEP_ALIVE, |until| until.since(now()));
        let _ = timeout(time, self.transition.changed()).await;
        Event::Tick
    }

    /// Carries out one command. Returns the event that answers it, or `None` for a command that has no answer.
    async fn perform(&mut self, command: Command) -> Option<Event> {
        Some(match command {
            Command::SetStatus(status) => {
                self.refusals.keep_from(&status);
                self.transition.set_status(*status);
                return None;
            }
            Command::OpenJournal => Event::JournalOpened(self.store.open().map(Box::new)),
            Command::WriteJournal(bytes) => Event::JournalWritten(self.store.write(&bytes)),
            Command::Reserve(reservation) => Event::Reserved(self.reserve(&reservation)),
            Command::Release => {
                // If another executor holds the journal's lock, the reserved files are that executor's.
                if self.store.holds_lock() {
                    self.store.release();
                    drop_in::discard_undo(self.host_root);
                }
                return None;
            }
            Command::SetJournalAside => Event::JournalSetAside(self.salvage()),
            Command::Observe { name, unit, registry } => {
                Event::Observed(self.link.observe(name, unit, registry).await.map(Box::new))
            }
            Command::Connect(init) => Event::Connected(self.init.open(init).await),
            Command::WriteDropIn(wanted) => Event::DropInWritten(drop_in::write(self.host_root, &wanted)),
            Command::RunSteps { steps, limit } => Event::JobEnded(self.run_steps(&steps, limit).await),
        })
    }

    fn salvage(&mut self) -> Result<Salvage, Cause> {
        Ok(Salvage { journal: self.store.set_aside()?, drop_ins: drop_in::read_all(self.host_root) })
    }

    fn reserve(&mut self, reservation: &Reservation) -> Result<(), Cause> {
        self.store.reserve(reservation.journal_writes, reservation.journal_growth)?;
        let Some(undo) = &reservation.undo else { return Ok(()) };
        drop_in::prepare_undo(self.host_root, undo).map_err(|why| Unsupported.because(why))
    }

    /// Runs the steps within `limit`, and keeps the liveness probe passing meanwhile.
    async fn run_steps(&mut self, steps: &[InitStep], limit: Duration) -> JobResult {
        let ended = tokio::select! {
            ended = timeout(limit, self.init.run(steps)) => ended,
            never = keep_alive(&self.probes) => match never {},
        };
        self.init.close();
        match ended {
            Ok(Ok(())) => JobResult::Done,
            Ok(Err(cause)) => JobResult::Failed(cause),
            Err(_) => JobResult::TimedOut,
        }
    }
}

async fn keep_alive(probes: &Probes) -> Infallible {
    loop {
        probes.record_progress();
        sleep(KEEP_ALIVE).await;
    }
}
