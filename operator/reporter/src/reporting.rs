//! The reporter's main loop: verify what is due, publish what has changed in the NodeReport, renew the Lease, and wait.
//!
//! Writes run as tasks beside the loop, but only the loop starts them. So the Lease is renewed only while verification
//! makes progress.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use kube::{Api, Client, api::ApiResource, runtime::watcher};
use nodevouch_api::{
    DISCOVER_ANNOTATION, Discovery, LogRequest, MAX_NOTICES, NodeReport, NodeReportStatus, RawReport, SealedLog,
};
use nodevouch_cluster::{Change, Watch};
use nodevouch_host::now;
use nodevouch_model::{Moment, plan::renew_interval};
use nodevouch_verify::{
    history::Observation,
    reporting::{CheckResults, Outbox, UndeliveredFailures, Write, shrink_to_fit},
};
use tokio::{sync::mpsc, task::JoinSet};

use crate::{
    history::History,
    logs,
    publish::Publisher,
    request::Request,
    source::{DeclarationFinding, Source, TransitionsView},
};

/// The longest pause between two tries to watch. It is long, because every node retries at once when the API server is
/// down.
const MAX_WATCH_BACKOFF: Duration = Duration::from_secs(10);
/// How long a reporter that is stopping tries to deliver its last report.
const LAST_REPORT_TIMEOUT: Duration = Duration::from_secs(4);

/// The end of one write.
struct FinishedWrite {
    write: Write,
    /// A renewal returns the Lease's new resource version.
    result: Result<Option<String>, nodevouch_cluster::Error>,
}

/// Keeps one node's NodeReport and Lease up to date with the findings of a [`Source`].
pub struct Reporter<S> {
    pub(crate) source: S,
    pub(crate) results: CheckResults,
    pub(crate) publisher: Publisher,
    /// The watch on this node's NodeReport, whose events arrive in `changes`.
    watch: Watch,
    changes: mpsc::Receiver<Change<RawReport>>,
    /// `None` while the node has no NodeReport.
    report: Option<ReportState>,
    /// The sequence number of the last report that was sent, or 0 before the first.
    sequence: u64,
    writes: JoinSet<FinishedWrite>,
    /// The Lease's resource version after the last renewal.
    lease_version: Option<String>,
    discovery: Request<String, Discovery>,
    logs: Request<LogRequest, SealedLog>,
    pub(crate) history: History,
    /// The transitions that the history has last been shown. `None` if it has yet to be shown the latest checks.
    observed: Option<Arc<TransitionsView>>,
    /// The last write failed, and not just because it lost a race.
    failing: bool,
}

/// What the reporter knows of one NodeReport object. A NodeReport that is created again starts with a new one.
struct ReportState {
    uid: Option<String>,
    /// The time between two renewals of the Lease.
    interval: Duration,
    outbox: Outbox,
    undelivered: UndeliveredFailures,
    /// The status as the watch last showed it.
    stored: Option<NodeReportStatus>,
    /// The status that was last sent, and when.
    sent: Option<(NodeReportStatus, Moment)>,
}

impl<S: Source> Reporter<S> {
    /// Starts to watch the node's NodeReport. Must be called within a runtime. Then call [`Self::run_once()`] and
    /// [`Self::wait()`] in a loop.
    pub fn new(source: S, client: Client, node: &str) -> Self {
        let publisher = Publisher::new(client.clone(), node.into());
        let (inbox, changes) = mpsc::channel(8);
        let this_node = watcher::Config::default().fields(&format!("metadata.name={node}"));
        Self {
            source,
            results: CheckResults::default(),
            watch: Watch::start(
                Api::all_with(client, &ApiResource::erase::<NodeReport>(&())),
                this_node,
                MAX_WATCH_BACKOFF,
                inbox,
                |change| change,
            ),
            publisher,
            changes,
            report: None,
            sequence: 0,
            writes: JoinSet::new(),
            lease_version: None,
            discovery: Request::new(),
            logs: Request::new(),
            history: History::new(None),
            observed: None,
            failing: false,
        }
    }

    /// Whether the node has a NodeReport.
    pub(crate) fn has_report(&self) -> bool {
        self.report.is_some()
    }

    /// Whether this reporter has renewed its Lease at least once.
    pub fn has_renewed(&self) -> bool {
        self.lease_version.is_some()
    }

    /// For how long a check has been worse than the stored report says. Zero if none is.
    pub(crate) fn age_of_undelivered_failure(&self) -> Duration {
        self.report.as_ref().map(|report| report.undelivered.age(now())).unwrap_or_default()
    }

    /// Checks whatever is due, and records the findings.
    pub(crate) async fn verify(&mut self) {
        for DeclarationFinding { key, digest, finding } in self.source.verify().await {
            self.results.record(key, digest, finding, now(), Timestamp::now());
        }
    }

    /// Waits for one event and handles it, or waits until `deadline`. Nothing is lost if the wait is cancelled.
    pub async fn wait(&mut self, deadline: Option<Moment>) {
        tokio::select! {
            biased;
            Some(Ok(finished)) = self.writes.join_next() => self.on_write_finished(finished),
            Some(change) = self.changes.recv() => self.on_watch_event(change),
            () = self.discovery.answered() => {}
            () = self.logs.answered() => {}
            () = self.history.written() => {}
            () = self.source.wait(deadline) => {}
        }
    }

    /// Runs one pass: verifies what is due, and starts the write that is due. Returns when to run the next pass, if
    /// nothing happens before.
    pub async fn run_once(&mut self) -> Option<Moment> {
        self.verify().await;
        let verified_at = now();
        let checks_changed = self.results.advance(now(), Timestamp::now());
        self.update_history(checks_changed);
        let report = self.report.as_mut()?;
        let notices: Vec<_> =
            self.source.notices().into_iter().chain(self.history.notice()).take(MAX_NOTICES).collect();
        let soft_reboots = self.source.soft_reboots();
        let shutting_down = self.source.is_shutting_down();
        let reboot = self.source.reboot_evidence();
        let logs = self.logs.answer().filter(|_| self.history.has_delivered_log_reads());
        let other_fields_differ = |(sent, _): &(NodeReportStatus, Moment)| {
            sent.notices != notices
                || sent.projection_key != self.source.projection_key()
                || sent.discovery.as_ref() != self.discovery.answer()
                || sent.logs.as_ref() != logs
                || sent.undeclared_services.as_ref() != self.source.undeclared_services()
                || sent.soft_reboots != soft_reboots
                || sent.shutting_down != shutting_down
                || sent.reboot.as_ref() != reboot
        };
        if checks_changed || report.sent.as_ref().is_some_and(other_fields_differ) {
            report.outbox.report_changed();
        } else if report.is_overwritten(verified_at) {
            tracing::warn!("the stored report is not the one that was written; writing it again");
            self.watch.restart();
            report.outbox.report_changed();
        }
        if report.outbox.delivered() {
            // The history waits for the report, so that it never delays a failure.
            self.history.publish(&self.publisher);
        } else {
            report.undelivered.observe(self.results.reasons(), verified_at);
        }
        if let Some(write) = report.outbox.next(verified_at) {
            let publisher = self.publisher.clone();
            let interval = report.interval;
            match write {
                Write::Renewal { sequence } => {
                    self.writes.spawn(async move {
                        FinishedWrite { write, result: publisher.renew(sequence, interval).await }
                    });
                }
                Write::Report { sequence } => {
                    let mut status = NodeReportStatus {
                        instance: publisher.instance.clone(),
                        boot_id: self.source.boot().map(str::to_owned),
                        soft_reboots,
                        shutting_down,
                        reboot: reboot.cloned(),
                        sequence,
                        reporter_version: env!("CARGO_PKG_VERSION").into(),
                        checks: self.results.checks(),
                        projection_key: self.source.projection_key(),
                        notices,
                        discovery: self.discovery.answer().cloned(),
                        undeclared_services: self.source.undeclared_services().cloned(),
                        logs: None,
                    };
                    shrink_to_fit(&mut status, report.stored.as_ref());
                    // The log has a bound of its own, and must not take the room of any evidence.
                    status.logs = logs.cloned();
                    log_changes(report.sent.as_ref().map(|(sent, _)| sent), &status);
                    self.sequence = sequence;
                    report.sent = Some((status.clone(), verified_at));
                    self.writes.spawn(async move {
                        let result = publisher.report(&status, interval).await.map(|()| None);
                        FinishedWrite { write, result }
                    });
                }
            }
        }
        report.outbox.deadline().into_iter().chain(self.results.deadline()).min()
    }

    /// Has the history record any change of the checks or the transitions. It records nothing during a shutdown, in
    /// which every daemon stops.
    fn update_history(&mut self, checks_changed: bool) {
        let transitions = self.source.transitions();
        let is_observed = |observed: &Arc<_>| transitions.is_none_or(|latest| Arc::ptr_eq(observed, latest));
        self.observed.take_if(|observed| checks_changed || !is_observed(observed) || self.history.is_due());
        if self.observed.is_some() || self.report.is_none() || self.source.is_shutting_down() {
            return;
        }
        let Some(boot_id) = self.source.userspace_id() else { return };
        let transitions = self.observed.insert(transitions.cloned().unwrap_or_default());
        self.history.observe(&Observation {
            boot_id: &boot_id,
            checks: &self.results.checks(),
            checks_current_at: self.results.deadline(),
            in_flight: transitions.in_flight.as_ref(),
            ended: &transitions.ended,
        });
    }

    /// Tells the outbox how a write ended. Only the first of a series of failures is logged as a warning.
    fn on_write_finished(&mut self, finished: FinishedWrite) {
        let FinishedWrite { write, result } = finished;
        if let Some(report) = &mut self.report {
            report.outbox.finished(write, result.is_ok(), now());
            if let (Write::Report { .. }, Ok(_), Some((sent, _))) = (write, &result, &report.sent) {
                report.undelivered.set_delivered(&sent.checks);
            }
        }
        let was_failing = self.failing;
        self.failing = result.as_ref().is_err_and(|error| !error.is_race());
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

    /// Handles a change to the node's NodeReport. One that cannot be read counts as deleted.
    fn on_watch_event(&mut self, change: Change<RawReport>) {
        let object = match change {
            Change::Applied { object, .. } => NodeReport::try_from(object)
                .inspect_err(|error| tracing::error!(%error, "cannot read this node's NodeReport"))
                .ok(),
            Change::Deleted { .. } => None,
            Change::Lost | Change::Synced => return,
        };
        let uid = object.as_ref().map(|object| &object.metadata.uid);
        if self.report.take_if(|report| Some(&report.uid) != uid).is_some() {
            // The NodeReport is gone or replaced. Cancel its writes, or their results would count for the next one.
            self.writes = JoinSet::new();
            self.source.abandon();
            self.history.forget_published();
        }
        let Some(NodeReport { metadata, spec, status }) = object else { return };
        let annotations = metadata.annotations.unwrap_or_default();
        self.discovery.set(annotations.get(DISCOVER_ANNOTATION).cloned(), |request| self.source.discover(request));
        self.set_log_request(LogRequest::from_annotations(&annotations));
        let node = metadata.owner_references.into_iter().flatten().find(|owner| owner.kind == "Node");
        self.history.adopt(&spec, node);
        let interval = renew_interval(Some(spec.renew_interval_seconds));
        let outbox = Outbox::new(interval, self.sequence);
        let report = self.report.get_or_insert(ReportState {
            uid: metadata.uid,
            interval,
            outbox,
            undelivered: UndeliveredFailures::default(),
            stored: None,
            sent: None,
        });
        report.interval = interval;
        report.stored = status;
        report.outbox.set_interval(interval);
        let earlier_status = if self.sequence == 0 { report.stored.as_ref() } else { None };
        self.source.adopt(&spec, earlier_status);
        self.results.retain(|key| self.source.covers(key));
    }

    /// If the request has changed, records it in the history, and starts to read the log.
    fn set_log_request(&mut self, request: Option<LogRequest>) {
        self.logs.set(request, |request| {
            let mut units = logs::units_of(&request.daemon, &self.results.checks());
            if units.is_ok() && !self.history.record_log_request(&request) {
                units = Err("this request has been answered before; ask again".into());
            }
            logs::answer(self.source.host_root(), request, units)
        });
    }

    /// Delivers a last report, and gives up the Lease, so that the node turns Unknown now and not three renewals later.
    pub(crate) async fn stop(mut self) {
        let finish = async {
            self.run_once().await;
            while let Some(Ok(finished)) = self.writes.join_next().await {
                self.on_write_finished(finished);
                if self.report.as_ref().is_some_and(|report| !report.outbox.delivered()) {
                    self.run_once().await;
                }
            }
        };
        let _ = tokio::time::timeout(LAST_REPORT_TIMEOUT, finish).await;
        if let Some(version) = &self.lease_version
            && let Err(error) = self.publisher.release(version).await
        {
            tracing::warn!(%error, "cannot release the Lease; it will run out instead");
        }
        tracing::info!("reporter stopped");
    }
}

impl ReportState {
    /// Whether the stored status is not the one that was sent, although the watch has had an interval to show it. A
    /// restore of etcd, a write that arrived late, or a manual edit can cause that.
    fn is_overwritten(&self, now: Moment) -> bool {
        let differs = |(sent, at): &(_, Moment)| now.since(*at) > self.interval && self.stored.as_ref() != Some(sent);
        self.outbox.delivered() && self.sent.as_ref().is_some_and(differs)
    }
}

/// Logs each check that is new, or whose reason has changed.
fn log_changes(before: Option<&NodeReportStatus>, after: &NodeReportStatus) {
    for check in &after.checks {
        let old =
            before.and_then(|before| before.checks.iter().find(|old| old.kind == check.kind && old.name == check.name));
        if old.map(|old| old.reason) != Some(check.reason) {
            tracing::info!(declaration = %check.key(), verdict = %check.verdict, reason = %check.reason, "{}", check.message);
        }
    }
}
