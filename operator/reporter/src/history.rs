//! Keeps the node's history: on the host, where it outlives this reporter, and as a copy in the NodeHistory.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use nodevouch_api::{HistoryEntry, HistoryEvent, LogRequest, NodeReportSpec};
use nodevouch_host::{clocks, now};
use nodevouch_model::Moment;
use nodevouch_verify::history::{NodeRecorder, Observation, Stored};
use tokio::task::JoinSet;

use crate::{
    publish::Publisher,
    state_file::{StateFile, StateWriter},
};

/// The least time between two writes of the NodeHistory.
const WRITE_INTERVAL: Duration = Duration::from_secs(2);
const RETRY_INTERVAL: Duration = Duration::from_secs(10);

pub(crate) struct History {
    recorder: NodeRecorder,
    file: Option<StateWriter<Stored>>,
    /// The Node, which owns the NodeHistory. `None` until a NodeReport has shown it.
    owner: Option<OwnerReference>,
    /// The entries that the NodeHistory has, or is being given.
    published: Vec<HistoryEntry>,
    /// The recorder may have other entries than `published`.
    is_changed: bool,
    /// The write in flight. It gives the serial of its last entry.
    write: JoinSet<Result<u64, nodevouch_cluster::Error>>,
    not_before: Moment,
    /// The serial of the last entry that the NodeHistory is known to have, or to have had.
    delivered: u64,
}

impl History {
    /// With no `file`, the history lasts only as long as this process. Must be called within a runtime.
    pub(crate) fn new(file: Option<StateFile>) -> Self {
        let file = file.map(StateFile::open);
        Self {
            recorder: NodeRecorder::new(file.as_ref().map(StateWriter::get).unwrap_or_default()),
            file,
            owner: None,
            published: Vec::new(),
            is_changed: true,
            write: JoinSet::new(),
            not_before: Moment::default(),
            delivered: 0,
        }
    }

    pub(crate) fn adopt(&mut self, spec: &NodeReportSpec, node: Option<OwnerReference>) {
        self.recorder.set_spec(spec);
        self.owner = node;
        self.save();
    }

    /// Has the NodeHistory written again, because it may have been deleted along with the NodeReport.
    pub(crate) fn forget_published(&mut self) {
        self.published.clear();
        self.is_changed = true;
    }

    pub(crate) fn observe(&mut self, seen: &Observation) {
        self.recorder.observe(seen, clocks());
        self.save();
    }

    /// Whether [`Self::observe`] must be called even if nothing has changed.
    pub(crate) fn is_due(&self) -> bool {
        self.recorder.deadline().is_some_and(|deadline| deadline <= now())
    }

    /// See [`NodeRecorder::record_log_request`].
    pub(crate) fn record_log_request(&mut self, request: &LogRequest) -> bool {
        let is_new = self.recorder.record_log_request(request, clocks());
        self.not_before = Moment::default();
        self.save();
        is_new
    }

    /// Whether the NodeHistory has had every read of a log. Until then, no log may be given out.
    pub(crate) fn has_delivered_log_reads(&self) -> bool {
        let mut undelivered = self.recorder.stored().entries().iter().filter(|entry| entry.serial > self.delivered);
        undelivered.all(|entry| entry.event != HistoryEvent::LogsRead)
    }

    /// Waits until the write in flight has ended. Nothing is lost if the wait is cancelled.
    pub(crate) async fn written(&mut self) {
        match self.write.join_next().await {
            Some(Ok(Err(error))) => {
                tracing::warn!(%error, "cannot write the NodeHistory; trying again");
                self.forget_published();
                self.not_before = now() + RETRY_INTERVAL;
            }
            Some(Ok(Ok(serial))) => self.delivered = serial,
            Some(Err(_)) => self.forget_published(),
            None => std::future::pending().await,
        }
    }

    fn save(&mut self) {
        self.is_changed = true;
        if let Some(file) = &self.file {
            file.save(self.recorder.stored());
        }
    }

    /// Starts a write of the NodeHistory, if one is due. Call this at least once a second.
    pub(crate) fn publish(&mut self, publisher: &Publisher) {
        if !self.is_changed || !self.write.is_empty() || now() < self.not_before {
            return;
        }
        self.is_changed = false;
        let entries = self.recorder.stored().entries();
        if entries != self.published {
            self.published = entries.into();
            self.not_before = now() + WRITE_INTERVAL;
            let serial = entries.last().map_or(0, |last| last.serial);
            let write = publisher.clone().history(entries.into(), self.owner.clone());
            self.write.spawn(async move { write.await.map(|()| serial) });
        }
    }

    pub(crate) fn notice(&self) -> Option<String> {
        self.file.as_ref()?.notice()
    }
}
