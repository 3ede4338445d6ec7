//! A host with one daemon, and its reporter: the real ledger and outbox.

use std::time::Duration;

use jiff::Timestamp;
use nodevouch_api::{NodeReportStatus, Outcome, Reason};
use nodevouch_control::objects::Heartbeat;
use nodevouch_model::{Moment, plan::identity_digest};
use nodevouch_verify::reporting::{CheckResults, Outbox, Write};

use super::{
    Dice, Sabotage,
    cluster::{Cluster, Object},
    operator::{KEY, SPEC},
};

const INTERVAL: u64 = 2000;

pub struct Node {
    index: usize,
    pub daemon_up: bool,
    mends_at: u64,
    boot: u32,
    booted_at: u64,
    /// The kubelet has yet to say which boot it is in.
    announces_at: Option<u64>,
    clock_error: i64,
    reporter: Option<Reporter>,
    /// Frozen or dead until then.
    wakes_at: u64,
    /// Its reports are refused until then, and its renewals are not.
    refused_until: u64,
    cut_off_until: u64,
}

struct Reporter {
    instance: String,
    ledger: CheckResults,
    outbox: Outbox,
    saw_up: Option<bool>,
    sent: Option<(NodeReportStatus, u64)>,
    /// Each with when it ends, and whether it succeeds.
    writes: Vec<(Write, u64, bool)>,
}

impl Node {
    pub fn new(index: usize) -> Self {
        let (mends_at, boot, booted_at, clock_error, reporter, wakes_at, refused_until, cut_off_until) =
            Default::default();
        let (daemon_up, announces_at) = (true, Some(0));
        Self {
            index,
            daemon_up,
            mends_at,
            boot,
            booted_at,
            announces_at,
            clock_error,
            reporter,
            wakes_at,
            refused_until,
            cut_off_until,
        }
    }

    /// Its daemon and its reporter stop together.
    pub fn lose_power(&mut self, until: u64) {
        (self.mends_at, self.wakes_at, self.reporter) = (until, until, None);
    }

    fn suffer(&mut self, dice: &mut Dice, now: u64) {
        let until = now + dice.random.u64(..60_000);
        // A fault that hides the daemon is most dangerous just before it dies.
        let hidden = now < self.wakes_at.max(self.refused_until).max(self.cut_off_until);
        if dice.every(if hidden { 10 } else { 400 }) {
            self.mends_at = until;
        }
        if dice.every(1500) {
            (self.boot, self.booted_at, self.reporter) = (self.boot + 1, now, None);
            (self.mends_at, self.wakes_at, self.announces_at) = (until, now + dice.random.u64(..20_000), Some(until));
        }
        if dice.every(400) {
            self.wakes_at = now + dice.random.u64(..30_000);
            self.reporter.take_if(|_| dice.random.bool());
        }
        if dice.every(800) {
            self.refused_until = until;
        }
        if dice.every(800) {
            self.cut_off_until = until;
        }
        if dice.every(300) {
            self.clock_error = dice.random.i64(-600_000..=600_000);
        }
        self.daemon_up = now >= self.mends_at;
    }

    pub fn step(&mut self, cluster: &mut Cluster, dice: &mut Dice, sabotage: Option<Sabotage>, now: u64) {
        self.suffer(dice, now);
        if self.announces_at.take_if(|at| *at <= now && cluster.is_up(now)).is_some() {
            cluster.store(self.index, Object::Boot(self.boot.to_string()));
        }
        if now < self.wakes_at {
            let blind = self.reporter.as_mut().filter(|_| sabotage == Some(Sabotage::FreezesHideDeaths));
            blind.into_iter().for_each(|reporter| reporter.saw_up = Some(self.daemon_up));
            return;
        }
        let (moment, wall) = (Moment(Duration::from_millis(now - self.booted_at)), now as i64 + self.clock_error);
        let Reporter { instance, ledger, outbox, saw_up, sent, writes } =
            self.reporter.get_or_insert_with(|| Reporter {
                instance: now.to_string(),
                ledger: CheckResults::default(),
                outbox: Outbox::new(Duration::from_millis(INTERVAL), 0),
                saw_up: None,
                sent: None,
                writes: Vec::new(),
            });
        for (write, _, succeeded) in writes.extract_if(.., |(_, ends, _)| *ends <= now) {
            outbox.finished(write, succeeded, moment);
        }
        let stamp = Timestamp::from_millisecond(wall).unwrap();
        if saw_up.replace(self.daemon_up) != Some(self.daemon_up) {
            let outcome = Outcome::from(if self.daemon_up { Reason::Running } else { Reason::UnitFailed });
            ledger.record(KEY.clone(), identity_digest(&SPEC.identities[0]), outcome.into(), moment, stamp);
        }
        let overwritten = |(status, at): &(_, u64)| now - at > INTERVAL && cluster.report(self.index) != Some(status);
        let sees_cluster = cluster.is_up(now) && now >= self.cut_off_until;
        if ledger.advance(moment, stamp)
            || (outbox.delivered() && sees_cluster && sent.as_ref().is_some_and(overwritten))
        {
            outbox.report_changed();
        }
        let heedless =
            sabotage == Some(Sabotage::StuckReportsAreRenewed) && sees_cluster && now.is_multiple_of(INTERVAL);
        if let Some(sequence) = cluster.report(self.index).filter(|_| heedless).map(|report| report.sequence) {
            cluster.store(self.index, Object::Lease(Heartbeat { instance: instance.clone(), sequence, stamp: wall }));
        }
        let Some(write) = outbox.next(moment) else { return };
        let (object, refused) = match write {
            Write::Renewal { sequence } => {
                (Object::Lease(Heartbeat { instance: instance.clone(), sequence, stamp: wall }), false)
            }
            Write::Report { sequence } => {
                let status = serde_json::json!({
                    "instance": instance, "bootId": self.boot.to_string(), "sequence": sequence, "checks": ledger.checks(),
                });
                let (status, _) = sent.insert((serde_json::from_value(status).unwrap(), now));
                (Object::Report(status.clone()), now < self.refused_until)
            }
        };
        let arrives = (sees_cluster && !refused).then(|| cluster.send(self.index, object, dice, now)).flatten();
        // A write that has timed out may still arrive.
        let answered = arrives.filter(|at| *at < now + INTERVAL);
        writes.push((write, answered.unwrap_or(now + INTERVAL), answered.is_some()));
    }
}
