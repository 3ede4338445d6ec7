//! One round: two faults strike, the daemon is harmed while they last, and an administrator then brings it back.

use std::{fmt, thread::sleep, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;

use super::{
    admin::Admin,
    change,
    clock::now,
    daemon::{self, Harm},
    drain::BlockedDrain,
    fault::{Blinds, Component, Fault, Kit, Operators, Struck},
    observe::{has_condition, has_gates_taint},
    oracle::{DETECTION, EXPIRY, FAILOVER, OnNode, Outage, RETURN, Record, Span},
};
use crate::{
    Nodes, Statuses,
    shell::{PATIENCE, eventually, within},
};

/// The longest that a daemon must stay up to end a crash loop.
const LOOP_PROOF: Duration = Duration::from_secs(120);

/// What one round does. All of it follows from the seed.
pub(super) struct Round {
    pub(super) number: usize,
    /// In the order in which they strike.
    pub(super) faults: Vec<Fault>,
    pub(super) harm: Harm,
    /// The numbers of the nodes whose daemon is harmed.
    pub(super) victims: Vec<u8>,
    /// The faults strike during a drain of n2.
    pub(super) drains: bool,
    pub(super) random: Rng,
}

/// What every round works with.
pub(super) struct Stage<'a> {
    pub(super) lab: &'a Nodes,
    pub(super) statuses: &'a Statuses,
    pub(super) admin: Admin<'a>,
    pub(super) kit: Kit,
    /// Seconds that are added to the bound on detection.
    pub(super) slack: f64,
}

impl fmt::Display for Round {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let faults: Vec<_> = self.faults.iter().map(|fault| format!("{fault:?}")).collect();
        let victims: Vec<_> = self.victims.iter().map(|number| format!("n{number}")).collect();
        let during = if self.drains { " during a drain" } else { "" };
        write!(f, "{}{during}, with {:?} of the daemon on {}", faults.join(" and "), self.harm, victims.join(" and "))
    }
}

fn wait_until(end: f64, in_force: &[Struck]) -> Result<()> {
    while now() < end {
        in_force.iter().try_for_each(|struck| (struck.sustain)())?;
        sleep(Duration::from_millis(500));
    }
    Ok(())
}

impl Round {
    /// Plays the round into `record`. Fails if the product does not recover.
    pub(super) fn play(&mut self, stage: &Stage, record: &mut Record) -> Result<()> {
        let Stage { lab, admin, .. } = stage;
        let drain = self.drains.then(|| BlockedDrain::begin(lab, admin, self.number)).transpose()?;
        let operators = Operators::find(lab)?;
        let changes = self.faults.contains(&Fault::FillDisk);
        let change = changes.then(|| change::begin(lab, admin, self.random.bool())).transpose()?;

        let began = now();
        let cut_off = self.strike_and_mend(stage, operators, record)?;

        // Each of these proposals needs the one slot, so the one that has it goes first.
        record.changes.extend(change.map(|begun| change::finish(lab, admin, begun)).transpose()?);
        if let Some(drain) = drain {
            let (drain, grant) = drain.finish(lab, admin, self.random.bool())?;
            record.drains.push(drain);
            record.grants.push(grant);
        }
        if self.faults.contains(&Fault::DamageState) {
            admin.carry_out(&format!("resolve {} --node n2", daemon::NAME))?;
        }
        let restarted = now();
        let nodes: String = self.victims.iter().map(|number| format!(" --node n{number}")).collect();
        admin.carry_out(&format!("restart {}{nodes} --soak 1s --timeout 150s", daemon::NAME))?;
        stage.await_recovery()?;

        // A restart takes even a stale daemon down for a moment.
        let down = Span { from: if self.harm.breaks_it() { began } else { restarted }, to: now() };
        record
            .taintable
            .extend(self.victims.iter().map(|number| OnNode { node: lab.node(*number).name(), span: down }));
        record.taintable.extend(cut_off.map(|node| OnNode { node, span: Span { from: began, to: now() } }));
        Ok(())
    }

    /// Strikes the faults, harms the daemon, and ends the faults. Returns once every verdict has had its time, with the
    /// node that was cut off, if one was.
    fn strike_and_mend(&mut self, stage: &Stage, operators: Operators, record: &mut Record) -> Result<Option<String>> {
        let Stage { lab, kit, slack, .. } = stage;
        let began = now();
        let mut in_force = Vec::new();
        for fault in &self.faults {
            in_force.push(fault.strike(lab, self.random.u8(1..=2), operators, kit)?);
        }
        let struck = now();
        let blinds = self.blinds(&in_force);
        sleep(Duration::from_millis(self.random.u64(..2000)));
        self.victims.iter().try_for_each(|number| self.harm.inflict(&lab.node(*number)))?;
        let (keys, unseen) = self.harm.shows_in();
        let noticeable = now() + unseen;

        let hold = DETECTION + slack + 2.0 + self.random.f64() * 3.0;
        let failover = (blinds == Blinds::UntilFailover).then_some(struck + FAILOVER);
        wait_until(noticeable.max(failover.unwrap_or(0.0)) + hold, &in_force)?;
        if self.tests_the_watchdog() {
            wait_until(struck + EXPIRY + 3.0, &in_force)?;
            record.without_operator.push(Span { from: struck, to: now() });
        }
        let outage = |node: String, keys, from, ends_condition: bool| {
            let span = Span { from, to: now() };
            let condition_stood = ends_condition
                && has_condition(&eventually(|| lab.cluster.get(&format!("node {node}")))?, "DaemonsVerified");
            anyhow::Ok(Outage { cause: self.to_string(), node, keys, span, condition_stood })
        };
        for node in in_force.iter().filter_map(|it| it.silences.clone()).filter(|_| blinds != Blinds::UntilMended) {
            // The sabotage hides its silence from the operator.
            if !self.faults.contains(&Fault::Sabotage) {
                record.silences.push(OnNode { node: node.clone(), span: Span { from: struck, to: now() } });
            }
            record.outages.push(outage(node, daemon::keys(), struck, true)?);
        }
        let cut_off = self.faults.iter().zip(&in_force).find(|(fault, _)| **fault == Fault::CutOff);
        let cut_off = cut_off.and_then(|(_, struck)| struck.silences.clone());
        in_force.into_iter().rev().try_for_each(|struck| (struck.mend)())?;

        // An operator that comes back must not vouch from what it knew before.
        let back = (blinds == Blinds::UntilMended).then(|| now() + RETURN);
        wait_until(back.map_or(0.0, |back| back + hold), &[])?;
        for number in &self.victims {
            record.outages.push(outage(lab.node(*number).name(), keys.clone(), noticeable, self.harm.breaks_it())?);
        }
        record.blind.extend(failover.or(back).map(|to| Span { from: began, to }));
        Ok(cut_off)
    }

    fn blinds(&self, in_force: &[Struck]) -> Blinds {
        let longest = in_force.iter().map(|struck| struck.blinds).max().unwrap_or(Blinds::Never);
        let strikes_operator = [Fault::Kill(Component::Operator), Fault::Freeze(Component::Operator)]
            .iter()
            .any(|fault| self.faults.contains(fault));
        // One fault may take the leader, and the other its standby.
        if longest != Blinds::Never && strikes_operator && self.faults.contains(&Fault::CutOff) {
            return Blinds::UntilMended;
        }
        longest
    }

    /// Whether every operator is lost, while the watchdog can reach the API server.
    fn tests_the_watchdog(&self) -> bool {
        self.faults.contains(&Fault::LoseOperators)
            && !self.faults.iter().any(|fault| *fault == Fault::CutOff || fault.takes_the_api_away())
    }
}

impl Stage<'_> {
    /// Waits until all is verified by what the restarted daemon has said, no node is tainted or cordoned, and every pod is
    /// ready.
    pub(super) fn await_recovery(&self) -> Result<()> {
        let cluster = &self.lab.cluster;
        within(LOOP_PROOF + PATIENCE, || {
            for node in self.lab.all() {
                let pid = node.run(&format!("systemctl show -P MainPID {}", daemon::UNIT))?;
                let name = node.name();
                let report = cluster.get(&format!("nodereport {name}"))?["status"].to_string();
                ensure!(
                    report.contains(&format!("\"processId\":{pid},")),
                    "{name} has not reported process {pid}: {report}"
                );
                let object = cluster.get(&format!("node {name}"))?;
                ensure!(has_condition(&object, "DaemonsVerified"), "the Node {name} is not verified");
                ensure!(!has_gates_taint(&object), "the Node {name} is still tainted");
                ensure!(object["spec"]["unschedulable"] != true, "the Node {name} is still cordoned");
            }
            for key in daemon::keys() {
                let seen = self.statuses.latest(&key).context("it is not declared")?;
                let status = &seen.object["status"];
                ensure!(status["nodes"]["verified"] == 2 && seen.is_valid(), "{key} has {status:#}");
            }
            cluster.run("wait pods --selector app.kubernetes.io/name=nodevouch --for condition=Ready --timeout 5s")?;
            self.spread_operators()
        })
    }

    /// Fails unless each node runs one operator. A drain leaves both on n1, so the younger is then deleted.
    fn spread_operators(&self) -> Result<()> {
        let operators = "pods --selector app.kubernetes.io/component=operator --sort-by .metadata.creationTimestamp";
        let listed = self.lab.cluster.get(operators)?;
        let Some([older, younger]) = listed["items"].as_array().map(Vec::as_slice) else {
            bail!("there are not two operators");
        };
        if older["spec"]["nodeName"] == younger["spec"]["nodeName"] {
            self.lab
                .cluster
                .run(&format!("delete pod {}", younger["metadata"]["name"].as_str().unwrap_or_default()))?;
            bail!("both operators are on one node");
        }
        Ok(())
    }
}
