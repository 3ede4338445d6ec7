//! [`Reading`]: something that is read from the host again and again, each time on another thread than the caller's.
//!
//! The caller waits a moment for each read, which is nearly always enough. A read that takes longer goes on in the
//! background, so a hung file holds up nothing else. Once its call is known to be hung, the read is started over. The
//! new one gets an error for that path, and so still finds out all the rest.

use std::time::Duration;

use nodevouch_api::{Outcome, Reason};
use nodevouch_model::Moment;
use tokio::{runtime::Handle, task::JoinHandle, time::timeout};

use crate::{clock::now, host::Host, hung, reader::Reader, wake::Waker, watch_set::WatchSet};

/// What was read earlier stands for this long while a new read is in progress. That is less than the time for which
/// the operator believes a silent reporter.
const OVERDUE: Duration = Duration::from_secs(5);
/// The patience for the rest of a pass in which one read has been slow, so that many slow ones do not add up.
const SHORT_PATIENCE: Duration = Duration::from_millis(5);
/// How often a read in the background is looked at, until it is overdue.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The schedule of one repeated read, and the read that is in progress. It is due at once when it is new, and whenever
/// something that it has read changes.
pub struct Reading<T> {
    /// The least time between two reads that changes cause.
    min_gap: Duration,
    due: Moment,
    /// When the last read began.
    began: Moment,
    task: Option<JoinHandle<(T, WatchSet)>>,
    /// When the result that is awaited is overdue. A retry does not put that off. `None` once it has been reported.
    overdue_at: Option<Moment>,
    waker: Waker,
}

impl<T: Send + 'static> Reading<T> {
    pub fn new(host: &Host, min_gap: Duration) -> Self {
        Self {
            min_gap,
            due: Moment::default(),
            began: Moment::default(),
            task: None,
            overdue_at: None,
            waker: host.waker(),
        }
    }

    /// Makes the next read due by `moment` at the latest.
    pub fn schedule(&mut self, moment: Moment) {
        self.due = self.due.min(moment);
    }

    /// Makes the next read due as soon as no other is in progress.
    pub fn make_due(&mut self) {
        self.due = Moment::default();
    }

    /// Like [`Self::make_due`], and drops the result of the read in progress.
    pub fn start_over(&mut self) {
        self.task = None;
        self.make_due();
    }

    /// Like [`Self::start_over`], for when what was read before is too old to stand while the next read is slow.
    pub fn expire(&mut self) {
        self.start_over();
        self.overdue_at = Some(Moment::default());
    }

    /// Returns a handle with which a task can have this read again.
    pub fn waker(&self) -> Waker {
        self.waker.clone()
    }

    /// Whether the last read has ended, and [`Self::make_due`] has not been called since it began.
    pub fn is_current(&self) -> bool {
        self.task.is_none() && self.due != Moment::default()
    }

    /// When to call [`Self::advance`] next.
    pub fn deadline(&self) -> Moment {
        match self.task {
            Some(_) if self.overdue_at.is_some() => now() + POLL_INTERVAL,
            Some(_) => now() + OVERDUE,
            None if self.waker.is_woken() => self.due.min(self.began + self.min_gap),
            None => self.due,
        }
    }

    /// Starts a read if one is due, and returns the result of one that has ended. `prepare` makes the read, which must
    /// work on copies, because it may be given up. The next one is due after `interval`, unless it is scheduled sooner.
    ///
    /// Gives an error once if a read is overdue. What was read before must then be reported as Unknown.
    pub async fn advance<F>(
        &mut self,
        host: &mut Host,
        interval: Duration,
        prepare: impl FnOnce() -> F,
    ) -> Option<Result<T, Outcome>>
    where
        F: AsyncFnOnce(&mut Reader) -> T + Send + 'static,
    {
        let is_retry = self.task.take_if(|task| !task.is_finished() && hung::found_since(self.began)).is_some();
        let mut patience = Duration::ZERO;
        if self.task.is_none() && (is_retry || self.deadline() <= now()) {
            self.began = now();
            self.due = self.began + interval;
            if !is_retry {
                self.overdue_at = Some(self.overdue_at.unwrap_or(self.began + OVERDUE));
            }
            let read = prepare();
            let mut reader = host.begin_read(&self.waker);
            self.task = Some(tokio::task::spawn_blocking(move || {
                let result = Handle::current().block_on(read(&mut reader));
                (result, reader.into_watches())
            }));
            patience = host.patience;
        }
        let task = self.task.as_mut()?;
        let ended = if patience.is_zero() && !task.is_finished() { None } else { timeout(patience, task).await.ok() };
        let Some(ended) = ended else {
            if !patience.is_zero() {
                host.patience = SHORT_PATIENCE;
            }
            return self.overdue_at.take_if(|overdue_at| now() > *overdue_at).map(|_| Err(overdue()));
        };
        self.task = None;
        self.overdue_at = None;
        // A read is never cancelled, so this is a panic, which must end the reporter like any other.
        let (result, watches) = ended.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        host.end_read(&self.waker, watches);
        if now() <= self.began + OVERDUE {
            return Some(Ok(result));
        }
        // What such a slow read has found is too old to report.
        self.schedule(now() + OVERDUE);
        Some(Err(overdue()))
    }
}

fn overdue() -> Outcome {
    Outcome::new(
        Reason::HostUnreadable,
        "a read of the host is overdue; check the node's load, and look for a hung mount",
    )
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{HostRoot, PrivateSocket};

    #[tokio::test]
    async fn only_the_first_of_many_slow_reads_is_waited_for_and_each_gives_its_result_later() {
        let mut host = Host::open(HostRoot::Host, PrivateSocket::Direct);
        let gate = Arc::new(tokio::sync::RwLock::new(()));
        let closed = gate.write().await;
        let advance = async |reading: &mut Reading<()>, host: &mut Host| {
            let gate = gate.clone();
            reading.advance(host, OVERDUE, || async move |_: &mut Reader| drop(gate.read().await)).await
        };
        let mut readings = [(); 3].map(|()| Reading::new(&host, Duration::ZERO));
        for reading in &mut readings {
            assert_eq!(advance(reading, &mut host).await, None);
            assert_eq!(host.patience, SHORT_PATIENCE);
        }
        readings[0].expire();
        assert_eq!(advance(&mut readings[0], &mut host).await, Some(Err(overdue())));

        drop(closed);
        for reading in &mut readings {
            while !reading.is_current() {
                assert_ne!(advance(reading, &mut host).await, Some(Err(overdue())));
                tokio::task::yield_now().await;
            }
        }
    }
}
