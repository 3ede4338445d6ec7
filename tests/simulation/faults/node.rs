//! A host with one daemon, and its reporter, with the real [`CheckResults`] and [`Outbox`].

use std::time::Duration;

use jiff::Timestamp;
use nodevouch_api::{NodeReportStatus, Outcome, Reason};
use nodevouch_control::objects::Heartbeat;
use nodevouch_model::{Moment, plan::identity_digest};
use nodevouch_verify::reporting::{CheckResults, Outbox, Write};

use super::{
    Faults, Sabotage,
    cluster::{Cluster, Object},
    operator::{KEY, SPEC},
};

/// The reporter's renewal interval.
const INTERVAL: u64 = 2000;

pub struct Node {
    index: usize,
    pub daemon_up: bool,
    daemon_up_at: u64,
    boot: u32,
    booted_at: u64,
    /// When the kubelet puts the present boot into the Node. `None` once it has.
    announces_at: Option<u64>,
    clock_error: i64,
    reporter: Option<Reporter>,
    /// The reporter is frozen or dead until then.
    wakes_at: u64,
    /// The node's reports are refused until then, but its renewals are not.
    refused_until: u64,
    cut_off_until: u64,
}

struct Reporter {
    instance: String,
    results: CheckResults,
    outbox: Outbox,
    /// Whether the daemon was up when the reporter last looked.
    saw_up: Option<bool>,
    /// The last report that was sent, and when.
    sent: Option<(NodeReportStatus, u64)>,
    writes: Vec<PendingWrite>,
}

struct PendingWrite {
    write: Write,
    ends_at: u64,
    succeeds: bool,
}

impl Node {
    pub fn new(index: usize) -> Self {
        Self {
            index,
            daemon_up: true,
            daemon_up_at: 0,
            boot: 0,
            booted_at: 0,
            announces_at: Some(0),
            clock_error: 0,
            reporter: None,
            wakes_at: 0,
            refused_until: 0,
            cut_off_until: 0,
        }
    }

    /// Stops the daemon and the reporter together.
    pub fn lose_power(&mut self, until: u64) {
        self.daemon_up_at = until;
        self.wakes_at = until;
        self.reporter = None;
    }

    fn inject_faults(&mut self, faults: &mut Faults, now: u64) {
        let until = now + faults.random.u64(..60_000);
        // A fault that hides the daemon is most dangerous just before it dies.
        let hidden = now < self.wakes_at.max(self.refused_until).max(self.cut_off_until);
        if faults.every(if hidden { 10 } else { 400 }) {
            self.daemon_up_at = until;
        }
        // The node reboots.
        if faults.every(1500) {
            self.boot += 1;
            self.booted_at = now;
            self.reporter = None;
            self.daemon_up_at = until;
            self.wakes_at = now + faults.random.u64(..20_000);
            self.announces_at = Some(until);
        }
        // The reporter freezes, or dies.
        if faults.every(400) {
            self.wakes_at = now + faults.random.u64(..30_000);
            self.reporter.take_if(|_| faults.random.bool());
        }
        if faults.every(800) {
            self.refused_until = until;
        }
        if faults.every(800) {
            self.cut_off_until = until;
        }
        if faults.every(300) {
            self.clock_error = faults.random.i64(-600_000..=600_000);
        }
        self.daemon_up = now >= self.daemon_up_at;
    }

    pub fn step(&mut self, cluster: &mut Cluster, faults: &mut Faults, sabotage: Option<Sabotage>, now: u64) {
        self.inject_faults(faults, now);
        if self.announces_at.take_if(|at| *at <= now && cluster.is_up(now)).is_some() {
            cluster.store(self.index, Object::Boot(self.boot.to_string()));
        }
        if now < self.wakes_at {
            if sabotage == Some(Sabotage::FreezesHideDeaths)
                && let Some(reporter) = &mut self.reporter
            {
                reporter.saw_up = Some(self.daemon_up);
            }
            return;
        }
        let moment = Moment(Duration::from_millis(now - self.booted_at));
        let wall = now as i64 + self.clock_error;
        let Reporter { instance, results, outbox, saw_up, sent, writes } =
            self.reporter.get_or_insert_with(|| Reporter {
                instance: now.to_string(),
                results: CheckResults::default(),
                outbox: Outbox::new(Duration::from_millis(INTERVAL), 0),
                saw_up: None,
                sent: None,
                writes: Vec::new(),
            });
        for ended in writes.extract_if(.., |pending| pending.ends_at <= now) {
            outbox.finished(ended.write, ended.succeeds, moment);
        }
        let stamp = Timestamp::from_millisecond(wall).unwrap();
        if saw_up.replace(self.daemon_up) != Some(self.daemon_up) {
            let outcome = Outcome::from(if self.daemon_up { Reason::Running } else { Reason::UnitFailed });
            results.record(KEY.clone(), identity_digest(&SPEC.identities[0]), outcome.into(), moment, stamp);
        }
        let overwritten = |(status, at): &(_, u64)| now - at > INTERVAL && cluster.report(self.index) != Some(status);
        let sees_cluster = cluster.is_up(now) && now >= self.cut_off_until;
        if results.advance(moment, stamp)
            || (outbox.delivered() && sees_cluster && sent.as_ref().is_some_and(overwritten))
        {
            outbox.report_changed();
        }
        let renews_anyway =
            sabotage == Some(Sabotage::StuckReportsAreRenewed) && sees_cluster && now.is_multiple_of(INTERVAL);
        if let Some(sequence) = cluster.report(self.index).filter(|_| renews_anyway).map(|report| report.sequence) {
            cluster.store(self.index, Object::Lease(Heartbeat { instance: instance.clone(), sequence, stamp: wall }));
        }
        let Some(write) = outbox.next(moment) else { return };
        let (object, refused) = match write {
            Write::Renewal { sequence } => {
                (Object::Lease(Heartbeat { instance: instance.clone(), sequence, stamp: wall }), false)
            }
            Write::Report { sequence } => {
                let status = serde_json::json!({
                    "instance": instance, "bootId": self.boot.to_string(), "sequence": sequence, "checks": results.checks(),
                });
                let (status, _) = sent.insert((serde_json::from_value(status).unwrap(), now));
                (Object::Report(status.clone().into()), now < self.refused_until)
            }
        };
        let arrives = if sees_cluster && !refused { cluster.send(self.index, object, faults, now) } else { None };
        // A write that has timed out may still arrive.
        let answered = arrives.filter(|at| *at < now + INTERVAL);
        writes.push(PendingWrite { write, ends_at: answered.unwrap_or(now + INTERVAL), succeeds: answered.is_some() });
    }
}
