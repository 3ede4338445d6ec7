//! The publisher's own thread, which does all the waiting so that the daemon does none.

use std::{
    convert::Infallible,
    io,
    ops::ControlFlow,
    sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender},
    time::{Duration, Instant},
};

use super::{Health, Link, PublishError, Publisher};

/// How often to see whether the reporter has gone or come back. It is also the first delay after a refusal.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// A running publisher. Dropping it stops the publishing, without waiting.
#[derive(Debug)]
#[must_use = "publishing stops when this is dropped"]
pub struct Publishing(SyncSender<()>);

impl Publishing {
    /// Asks for a check and a statement now. Call it when the daemon knows that its state has changed. It never blocks.
    pub fn refresh(&self) {
        // A full channel means that a refresh is already on its way.
        let _ = self.0.try_send(());
    }
}

impl Publisher {
    /// Publishes from a new thread, on which `check` is run. If the reporter is absent, the thread waits for it and
    /// publishes as soon as it is back. After a refusal it tries again in 250 ms, and then at doubling intervals.
    pub fn spawn(self, mut check: impl FnMut() -> Health + Send + 'static) -> io::Result<Publishing> {
        self.start(move || Some(check()))
    }

    /// Like [`Self::spawn`], for an async daemon on any runtime. The check runs within this future, so a runtime that
    /// is stuck falls silent. The future publishes until it is dropped, and returns only if its thread cannot run.
    ///
    /// ```
    /// # use nodevouch_evidence::{Health, Publisher, SigningKey, Subject};
    /// # async fn database_answers() -> bool { true }
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let publisher = Publisher::new(SigningKey::generate()?, Subject::new("maild", "v1", "maild-{node}")?);
    /// tokio::spawn(publisher.run(|| async {
    ///     if database_answers().await { Health::active() } else { Health::failed("no database") }
    /// }));
    /// # Ok(()) }
    /// ```
    pub async fn run<F: Future<Output = Health>>(self, mut check: impl FnMut() -> F) -> io::Result<Infallible> {
        let (ask, mut asked) = futures_channel::mpsc::unbounded();
        let _publishing = self.start(move || {
            let (reply, replied) = mpsc::channel();
            ask.unbounded_send(reply).ok()?;
            replied.recv().ok()
        })?;
        while let Ok(reply) = asked.recv().await {
            let _ = reply.send(check().await);
        }
        Err(io::Error::other("the publisher's thread has ended"))
    }

    /// Starts the thread. It ends when the [`Publishing`] is dropped, or when `check` returns `None`.
    fn start(self, check: impl FnMut() -> Option<Health> + Send + 'static) -> io::Result<Publishing> {
        let (refresh, refreshes) = mpsc::sync_channel(1);
        let thread = std::thread::Builder::new().name("nodevouch".into());
        thread.spawn(move || self.keep_publishing(check, &refreshes))?;
        Ok(Publishing(refresh))
    }

    fn keep_publishing(mut self, mut check: impl FnMut() -> Option<Health>, refreshes: &Receiver<()>) {
        let mut last_result = None;
        let mut backoff = POLL_INTERVAL;
        loop {
            let began = Instant::now();
            // The check does not run if the reporter cannot be reached.
            let mut check_ran = false;
            let mut must_stop = false;
            let result = self.publish(|| {
                let health = check();
                check_ran = true;
                must_stop = health.is_none();
                health
            });
            if must_stop {
                return;
            }
            // Errors cannot be compared, so compare their messages.
            let this_result = Some(result.as_ref().map_err(PublishError::to_string).copied());
            if this_result != last_result {
                last_result = this_result;
                (self.on_change)(result.as_ref().copied());
            }
            // A refusal is often for a binding that is on its way, so try again soon, and then ever more rarely.
            let failed = check_ran && result.is_err();
            let pause = if failed { backoff.min(self.every) } else { self.every };
            if self.wait(began, pause, refreshes).is_break() {
                return;
            }
            backoff = if failed { backoff.saturating_mul(2) } else { POLL_INTERVAL };
        }
    }

    /// Waits until `pause` has passed since `began`, a refresh is asked for, or there is no connection. Returns `Break`
    /// if the [`Publishing`] has been dropped.
    fn wait(&mut self, began: Instant, pause: Duration, refreshes: &Receiver<()>) -> ControlFlow<()> {
        loop {
            match refreshes.recv_timeout(pause.saturating_sub(began.elapsed()).min(POLL_INTERVAL)) {
                Ok(()) => return ControlFlow::Continue(()),
                Err(RecvTimeoutError::Disconnected) => return ControlFlow::Break(()),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if began.elapsed() >= pause || !self.link.as_mut().is_some_and(Link::is_open) {
                return ControlFlow::Continue(());
            }
        }
    }
}
