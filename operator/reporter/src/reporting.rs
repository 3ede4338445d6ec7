//! One node's side of its NodeReport and Lease: verify what is due, publish what has changed, wait. Writes run beside
//! that loop, but only it starts them, so a Lease is renewed only while verifying makes progress.

use std::time::Duration;

use jiff::Timestamp;
use kube::{Api, Client, api::ApiResource, runtime::watcher};
use nodevouch_api::{
    DISCOVER_ANNOTATION, DeclarationKey, Discovery, NodeReport, NodeReportSpec, NodeReportStatus, RawReport,
};
use nodevouch_cluster::{Change, Watch};
use nodevouch_host::now;
use nodevouch_model::{Moment, plan::renew_interval};
use nodevouch_verify::reporting::{CheckResults, Outbox, Write};
use tokio::{sync::mpsc, task::JoinSet};

use crate::{Verified, publish::Publisher};

/// Long, because every node of the fleet retries at once when the API server is down.
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);

type Written = (Write, Result<Option<String>, nodevouch_cluster::Error>);

/// Where findings come from: a real host, or for a benchmark one of thousands that are simulated.
pub trait Source {
    /// Nothing, if the host cannot be read.
    fn boot(&self) -> Option<&str>;
    /// `earlier` is the report of this reporter's predecessor, until this one has written its own.
    fn adopt(&mut self, spec: &NodeReportSpec, earlier: Option<&NodeReportStatus>);
    /// The NodeReport is gone.
    fn abandon(&mut self);
    fn covers(&self, key: &DeclarationKey) -> bool;
    /// Looks at whatever is due. When it returns, what has been found so far is current.
    fn verify(&mut self) -> impl Future<Output = Vec<Verified>>;
    /// Waits until something may be due, and no longer than `until`. Nothing is lost if the wait is cancelled.
    fn wait(&mut self, until: Option<Moment>) -> impl Future<Output = ()>;
    fn notices(&self) -> Vec<String>;
    fn projection_key(&self) -> Option<String>;
    fn discover(&self, request: String) -> impl Future<Output = Discovery> + Send + 'static;
}

pub struct Reporter<S> {
    pub(crate) source: S,
    pub(crate) ledger: CheckResults,
    pub(crate) publisher: Publisher,
    watch: Watch,
    changes: mpsc::Receiver<Change<RawReport>>,
    /// Absent while the node has no NodeReport.
    report: Option<Report>,
    sequence: u64,
    writes: JoinSet<Written>,
    lease_version: Option<String>,
    /// The request that the NodeReport has, and its answer once the task has given one.
    discovery: (Option<String>, Option<Discovery>),
    discovering: JoinSet<Discovery>,
    failing: bool,
}

struct Report {
    uid: Option<String>,
    interval: Duration,
    outbox: Outbox,
    /// The status as the watch last showed it, and as it was last sent.
    stored: Option<NodeReportStatus>,
    sent: Option<(NodeReportStatus, Moment)>,
}

impl<S: Source> Reporter<S> {
    /// Must be called within a runtime. Then call [`Self::turn`] and [`Self::wait`] by turns.
    pub fn new(source: S, client: Client, node: &str) -> Self {
        let (publisher, (inbox, changes)) = (Publisher::new(client.clone(), node.into()), mpsc::channel(8));
        let own = watcher::Config::default().fields(&format!("metadata.name={node}"));
        Self {
            source,
            ledger: CheckResults::default(),
            watch: Watch::start(
                Api::all_with(client, &ApiResource::erase::<NodeReport>(&())),
                own,
                LONGEST_BACKOFF,
                inbox,
                |change| change,
            ),
            publisher,
            changes,
            report: None,
            sequence: 0,
            writes: JoinSet::new(),
            lease_version: None,
            discovery: (None, None),
            discovering: JoinSet::new(),
            failing: false,
        }
    }

    pub(crate) fn has_report(&self) -> bool {
        self.report.is_some()
    }

    pub fn has_renewed(&self) -> bool {
        self.lease_version.is_some()
    }

    pub(crate) async fn verify(&mut self) {
        for Verified { key, digest, finding } in self.source.verify().await {
            self.ledger.record(key, digest, finding, now(), Timestamp::now());
        }
    }

    /// Nothing is lost if it is cancelled.
    pub async fn wait(&mut self, deadline: Option<Moment>) {
        tokio::select! {
            biased;
            Some(Ok(written)) = self.writes.join_next() => self.written(written),
            Some(change) = self.changes.recv() => self.watched(change),
            Some(Ok(found)) = self.discovering.join_next() => self.discovery.1 = Some(found),
            () = self.source.wait(deadline) => {}
        }
    }

    /// Gives the time of the next turn, if nothing happens before.
    pub async fn turn(&mut self) -> Option<Moment> {
        self.verify().await;
        let (now, changed) = (now(), self.ledger.advance(now(), Timestamp::now()));
        let report = self.report.as_mut()?;
        let notices = self.source.notices();
        if changed
            || report
                .sent
                .as_ref()
                .is_some_and(|(sent, _)| sent.notices != notices || sent.discovery != self.discovery.1)
        {
            report.outbox.report_changed();
        } else if report.is_overwritten(now) {
            tracing::warn!("the stored report is not the one that was written; writing it again");
            self.watch.restart();
            report.outbox.report_changed();
        }
        if let Some(write) = report.outbox.next(now) {
            let (publisher, interval) = (self.publisher.clone(), report.interval);
            match write {
                Write::Renewal { sequence } => {
                    self.writes.spawn(async move { (write, publisher.renew(sequence, interval).await) });
                }
                Write::Report { sequence } => {
                    let status = NodeReportStatus {
                        instance: publisher.instance.clone(),
                        boot_id: self.source.boot().map(str::to_owned),
                        sequence,
                        reporter_version: env!("CARGO_PKG_VERSION").into(),
                        checks: self.ledger.checks(),
                        projection_key: self.source.projection_key(),
                        notices,
                        discovery: self.discovery.1.clone(),
                    };
                    log_changes(report.sent.as_ref().map(|(sent, _)| sent), &status);
                    (self.sequence, report.sent) = (sequence, Some((status.clone(), now)));
                    self.writes.spawn(async move { (write, publisher.report(&status, interval).await.map(|()| None)) });
                }
            }
        }
        report.outbox.deadline().into_iter().chain(self.ledger.deadline()).min()
    }

    fn written(&mut self, (write, result): Written) {
        if let Some(report) = &mut self.report {
            report.outbox.finished(write, result.is_ok(), now());
        }
        let was_failing = std::mem::replace(&mut self.failing, result.as_ref().is_err_and(|error| !error.is_race()));
        match result {
            Ok(Some(version)) => self.lease_version = Some(version),
            Err(error) if self.failing && !was_failing => tracing::warn!(%error, "cannot write; trying again"),
            Err(error) => tracing::debug!(%error, "cannot write; trying again"),
            Ok(None) => {}
        }
        if was_failing && !self.failing {
            tracing::info!("writes go through again");
            // Whatever broke the writes has probably broken the watch too, and it may never find out.
            self.watch.restart();
        }
    }

    fn watched(&mut self, change: Change<RawReport>) {
        let object = match change {
            Change::Applied { object, .. } => NodeReport::try_from(object)
                .inspect_err(|error| tracing::error!(%error, "cannot read this node's NodeReport"))
                .ok(),
            Change::Deleted { .. } => None,
            Change::Lost | Change::Synced => return,
        };
        let uid = object.as_ref().map(|object| &object.metadata.uid);
        if self.report.take_if(|report| Some(&report.uid) != uid).is_some() {
            // Their results would be taken for those of the next NodeReport.
            self.writes = JoinSet::new();
            self.source.abandon();
        }
        let Some(NodeReport { metadata, spec, status }) = object else { return };
        let request = metadata.annotations.as_ref().and_then(|all| all.get(DISCOVER_ANNOTATION)).cloned();
        if self.discovery.0 != request {
            (self.discovery, self.discovering) = ((request.clone(), None), JoinSet::new());
            request.map(|request| self.discovering.spawn(self.source.discover(request)));
        }
        let interval = renew_interval(Some(spec.renew_interval_seconds));
        let outbox = Outbox::new(interval, self.sequence);
        let report =
            self.report.get_or_insert(Report { uid: metadata.uid, interval, outbox, stored: None, sent: None });
        (report.interval, report.stored) = (interval, status);
        report.outbox.set_interval(interval);
        self.source.adopt(&spec, report.stored.as_ref().filter(|_| self.sequence == 0));
        self.ledger.retain(|key| self.source.covers(key));
    }

    /// Gives up the Lease, so that the node turns Unknown now and not three renewals later.
    pub(crate) async fn stop(mut self) {
        let finish = async {
            while let Some(Ok(written)) = self.writes.join_next().await {
                self.written(written);
            }
        };
        let _ = tokio::time::timeout(Duration::from_secs(2), finish).await;
        if let Some(version) = &self.lease_version
            && let Err(error) = self.publisher.release(version).await
        {
            tracing::warn!(%error, "cannot release the Lease; it will run out instead");
        }
        tracing::info!("reporter stopped");
    }
}

impl Report {
    /// By a restore of etcd, a write that arrived late, or someone's hand. The watch has had an interval to show ours.
    fn is_overwritten(&self, now: Moment) -> bool {
        let differs = |(sent, at): &(_, Moment)| now.since(*at) > self.interval && self.stored.as_ref() != Some(sent);
        self.outbox.delivered() && self.sent.as_ref().is_some_and(differs)
    }
}

fn log_changes(before: Option<&NodeReportStatus>, after: &NodeReportStatus) {
    for check in &after.checks {
        let old =
            before.and_then(|before| before.checks.iter().find(|old| old.kind == check.kind && old.name == check.name));
        if old.map(|old| old.reason) != Some(check.reason) {
            tracing::info!(declaration = %check.key(), verdict = %check.verdict, reason = %check.reason, "{}", check.message);
        }
    }
}
