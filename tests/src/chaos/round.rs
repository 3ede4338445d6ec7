//! One round: two faults are injected, the daemon is broken while they are active, and an administrator then repairs it.

use std::{fmt, thread::sleep, time::Duration};

use anyhow::Result;
use fastrand::Rng;

use super::{
    change,
    clock::now,
    daemon::{self, DaemonFault},
    drain::BlockedDrain,
    environment::Environment,
    fault::{ActiveFault, Component, Fault, LeaderLoss, Operators},
    observe::has_condition,
    oracle::{DETECTION, EXPIRY, FAILOVER, OnNode, Outage, RECOVERY, Record, Span},
};
use crate::shell::eventually;

/// What one round does. All of it follows from the seed.
pub(super) struct Round {
    pub(super) number: usize,
    /// In the order in which they are injected.
    pub(super) faults: Vec<Fault>,
    pub(super) daemon_fault: DaemonFault,
    /// The numbers of the nodes on which the daemon gets its fault.
    pub(super) victims: Vec<u8>,
    /// The faults are injected during a drain of n2.
    pub(super) drains: bool,
    pub(super) random: Rng,
}

impl fmt::Display for Round {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let faults: Vec<_> = self.faults.iter().map(|fault| format!("{fault:?}")).collect();
        let victims: Vec<_> = self.victims.iter().map(|number| format!("n{number}")).collect();
        let during = if self.drains { " during a drain" } else { "" };
        write!(
            f,
            "{}{during}, with {:?} of the daemon on {}",
            faults.join(" and "),
            self.daemon_fault,
            victims.join(" and ")
        )
    }
}

/// Keeps the faults active until the time `end`.
fn wait_until(end: f64, active: &[ActiveFault]) -> Result<()> {
    while now() < end {
        active.iter().try_for_each(|fault| (fault.sustain)())?;
        sleep(Duration::from_millis(500));
    }
    Ok(())
}

impl Round {
    /// Runs the round, and adds what happened to `record`. Fails if the product does not recover.
    pub(super) fn run(&mut self, environment: &Environment, record: &mut Record) -> Result<()> {
        let Environment { lab, admin, .. } = environment;
        let drain = self.drains.then(|| BlockedDrain::begin(lab, admin, self.number)).transpose()?;
        let operators = Operators::find(lab)?;
        let changes = self.faults.contains(&Fault::FillDisk);
        let change = changes.then(|| change::begin(lab, admin, self.random.bool())).transpose()?;

        let began = now();
        let cut_off = self.inject_and_revert(environment, operators, record)?;

        // Each of these proposals needs the one slot, so the one that has it goes first.
        record.changes.extend(change.map(|begun| change::finish(lab, admin, begun)).transpose()?);
        if let Some(drain) = drain {
            let (drain, proposal) = drain.finish(lab, admin, self.random.bool())?;
            record.drains.push(drain);
            record.proposals.push(proposal);
        }
        if self.faults.contains(&Fault::DamageState) {
            admin.carry_out(&format!("resolve {} --node n2", daemon::NAME))?;
        }
        let restarted = now();
        let nodes: String = self.victims.iter().map(|number| format!(" --node n{number}")).collect();
        admin.carry_out(&format!("restart {}{nodes} --soak 1s --timeout 150s", daemon::NAME))?;
        environment.await_recovery()?;

        // A restart takes even a stale daemon down for a moment.
        let down = Span { from: if self.daemon_fault.breaks_it() { began } else { restarted }, to: now() };
        let on_victims = |span| self.victims.iter().map(move |number| OnNode { node: lab.node(*number).name(), span });
        record.daemon_faults.extend(on_victims(Span { from: began, to: now() }));
        record.taintable.extend(on_victims(down));
        record.taintable.extend(cut_off.map(|node| OnNode { node, span: Span { from: began, to: now() } }));
        Ok(())
    }

    /// Injects the faults, breaks the daemon, and reverts the faults. Waits until every verdict is due, and returns the
    /// node that was cut off, if one was.
    fn inject_and_revert(
        &mut self,
        environment: &Environment,
        operators: Operators,
        record: &mut Record,
    ) -> Result<Option<String>> {
        let Environment { lab, token, slack, .. } = environment;
        let began = now();
        let mut active = Vec::new();
        for fault in &self.faults {
            active.push(fault.inject(lab, self.random.u8(1..=2), operators, token)?);
        }
        let injected = now();
        let leader_loss = self.leader_loss(&active);
        sleep(Duration::from_millis(self.random.u64(..2000)));
        self.victims.iter().try_for_each(|number| self.daemon_fault.inject(&lab.node(*number)))?;
        let (keys, delay) = self.daemon_fault.affected_declarations();
        let noticeable = now() + delay;

        let hold = DETECTION + slack + 2.0 + self.random.f64() * 3.0;
        let failover = (leader_loss == LeaderLoss::UntilFailover).then_some(injected + FAILOVER);
        wait_until(noticeable.max(failover.unwrap_or(0.0)) + hold, &active)?;
        if self.tests_the_watchdog() {
            wait_until(injected + EXPIRY + 3.0, &active)?;
            record.without_operator.push(Span { from: injected, to: now() });
        }
        let outage = |node: String, keys, from, ends_condition: bool| {
            let span = Span { from, to: now() };
            let node_still_verified = ends_condition
                && has_condition(&eventually(|| lab.cluster.get(&format!("node {node}")))?, "DaemonsVerified");
            anyhow::Ok(Outage { cause: self.to_string(), node, keys, span, node_still_verified })
        };
        for node in
            active.iter().filter_map(|it| it.silences.clone()).filter(|_| leader_loss != LeaderLoss::UntilReverted)
        {
            // The sabotage hides its silence from the operator.
            if !self.faults.contains(&Fault::Sabotage) {
                record.silences.push(OnNode { node: node.clone(), span: Span { from: injected, to: now() } });
            }
            record.outages.push(outage(node, daemon::keys(), injected, true)?);
        }
        let cut_off = self.faults.iter().zip(&active).find(|(fault, _)| **fault == Fault::CutOff);
        let cut_off = cut_off.and_then(|(_, active)| active.silences.clone());
        active.into_iter().rev().try_for_each(|fault| (fault.revert)())?;

        // An operator that comes back must not vouch from what it knew before.
        let back = (leader_loss == LeaderLoss::UntilReverted).then(|| now() + RECOVERY);
        wait_until(back.map_or(0.0, |back| back + hold), &[])?;
        for number in &self.victims {
            record.outages.push(outage(
                lab.node(*number).name(),
                keys.clone(),
                noticeable,
                self.daemon_fault.breaks_it(),
            )?);
        }
        record.leaderless.extend(failover.or(back).map(|to| Span { from: began, to }));
        Ok(cut_off)
    }

    /// For how long the active faults together may leave no operator able to write.
    fn leader_loss(&self, active: &[ActiveFault]) -> LeaderLoss {
        let longest = active.iter().map(|fault| fault.leader_loss).max().unwrap_or(LeaderLoss::Never);
        let affects_operator = [Fault::Kill(Component::Operator), Fault::Freeze(Component::Operator)]
            .iter()
            .any(|fault| self.faults.contains(fault));
        // One fault may take the leader, and the other its standby.
        if longest != LeaderLoss::Never && affects_operator && self.faults.contains(&Fault::CutOff) {
            return LeaderLoss::UntilReverted;
        }
        longest
    }

    /// Whether every operator is lost, while the watchdog can reach the API server.
    fn tests_the_watchdog(&self) -> bool {
        self.faults.contains(&Fault::LoseOperators)
            && !self.faults.iter().any(|fault| *fault == Fault::CutOff || fault.takes_the_api_away())
    }
}
