//! Users who keep restarting two daemons through proposals, while the rounds inject their faults.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread::sleep,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{
    clock::now,
    oracle::{Restart, RestartProposal, Span},
};
use crate::{
    Nodes,
    fixtures::{binding, list, object},
    shell::Run,
};

pub(super) const DAEMONS: [&str; 2] = ["lab-chaos-a", "lab-chaos-b"];
/// How long a proposal may take, in seconds. This exceeds the longest fault plus the proposal's own timeouts.
const PROPOSAL_TIMEOUT: f64 = 400.0;

/// A rule of rollouts that is broken on purpose, for the oracle to notice. Each has a daemon of its own.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum BrokenRule {
    /// The policy lets a proposal run without approval.
    Unapproved,
    /// A node restarts the daemon a second time for one approval.
    Repeated,
    /// The policy and the proposal let both nodes restart at once.
    OverBudget,
}

impl BrokenRule {
    pub(super) const ALL: [Self; 3] = [Self::Unapproved, Self::Repeated, Self::OverBudget];

    pub(super) fn daemon(self) -> &'static str {
        match self {
            Self::Unapproved => "lab-chaos-unapproved",
            Self::Repeated => "lab-chaos-repeated",
            Self::OverBudget => "lab-chaos-over-budget",
        }
    }

    /// Breaks the rule, by restarting its daemon on both nodes. No other restart may be under way.
    pub(super) fn run(self, lab: &Nodes) -> Result<RestartProposal> {
        let daemon = self.daemon();
        let not_after = jiff::Timestamp::now() + Duration::from_secs(3600);
        let (policy, more) = match self {
            Self::Unapproved => (json!({"maxTier": "Runtime"}), json!({"notAfter": not_after.to_string()})),
            Self::Repeated => (json!({}), json!({})),
            Self::OverBudget => (json!({"maxUnavailable": 2}), json!({"rollout": {"maxUnavailable": 2}})),
        };
        if self == Self::OverBudget {
            // A slow stop makes sure that the two restarts overlap, on a busy machine too.
            let slow = "[Service]\nExecStop=/bin/sleep 4\n";
            lab.all().try_for_each(|node| node.write_unit(&format!("{daemon}.service.d/slow.conf"), slow))?;
        }
        lab.cluster.apply(object("TransitionPolicy", "default", policy))?;
        let (mut span, status) = restart(lab, daemon, daemon, more)?;
        ensure!(status["phase"] == "Succeeded", "{daemon} ended as {status:#}");
        if self == Self::Repeated {
            lab.node(2).run(&format!("systemctl restart {daemon}"))?;
            span.to = now();
        }
        Ok(RestartProposal { daemon: daemon.into(), nodes: 2, span, succeeded: true })
    }
}

/// Starts and declares the daemons, whose units write down each stop and start.
pub(super) fn prepare(lab: &Nodes, daemons: &[&str]) -> Result<()> {
    let note = "/bin/sh -c 'date +%%s.%%N >> /run/%N.log'";
    let unit = format!(
        "[Unit]\nStartLimitIntervalSec=0\n[Service]\nExecStartPre={note}\nExecStart=/bin/sleep inf\nExecStop={note}\nExecStop=/bin/sleep 1\n"
    );
    for (daemon, node) in daemons.iter().flat_map(|daemon| lab.all().map(move |node| (daemon, node))) {
        node.write_unit(&format!("{daemon}.service"), &unit)?;
        node.run(&format!("systemctl restart {daemon}; : > /run/{daemon}.log"))?;
    }
    let identity =
        |unit: &&str| object("DaemonIdentity", unit, json!({"unit": unit, "user": "root", "sensitivity": ["Routine"]}));
    let roles = [binding("proposer", &["proposer"]), binding("approver", &["proposer", "approver"])];
    lab.cluster.apply(list(daemons.iter().map(identity).chain(roles))).map(drop)
}

/// Reads the restarts of these daemons from the times that their units have logged.
pub(super) fn read_logs(lab: &Nodes, daemons: &[&str]) -> Result<Vec<Restart>> {
    let mut all = Vec::new();
    for (daemon, node) in daemons.iter().flat_map(|daemon| lab.all().map(move |node| (daemon, node))) {
        let times: Vec<f64> =
            node.run(&format!("cat /run/{daemon}.log"))?.lines().map(str::parse).collect::<Result<_, _>>()?;
        all.extend(times.chunks(2).map(|pair| Restart {
            daemon: daemon.to_string(),
            node: node.name(),
            span: Span { from: pair[0], to: pair.get(1).copied().unwrap_or(f64::MAX) },
        }));
    }
    Ok(all)
}

/// Restarts a daemon with one proposal after another. The last one begins once `faults_ended` is set, and must succeed.
pub(super) fn keep_restarting(lab: &Nodes, daemon: &str, faults_ended: &AtomicBool) -> Result<Vec<RestartProposal>> {
    let mut proposals = Vec::new();
    loop {
        let last = faults_ended.load(Ordering::Relaxed);
        let name = format!("{daemon}-{}", proposals.len());
        let (span, status) = restart(lab, daemon, &name, json!({}))?;
        proposals.push(RestartProposal {
            daemon: daemon.into(),
            nodes: 2,
            span,
            succeeded: status["phase"] == "Succeeded",
        });
        if last {
            ensure!(status["phase"] == "Succeeded", "with no fault active, {name} ended as {status:#}");
            return Ok(proposals);
        }
    }
}

/// Takes one proposal to its end. Its proposer approves it first, which must not count.
///
/// `spec` has any further fields of the proposal. Gives the time from the valid approval to the end, and the final status.
fn restart(lab: &Nodes, daemon: &str, name: &str, mut spec: Value) -> Result<(Span, Value)> {
    let kubectl = |user: &str, words: &str, input: &Value| {
        let mut kubectl = lab.cluster.kubectl(&format!("{words} --request-timeout 5s --output json"));
        let output = kubectl
            .env("KUBECONFIG", lab.cluster.state.path(format!("{user}.kubeconfig")))
            .feed(input.to_string().as_bytes())?;
        anyhow::Ok(serde_json::from_str::<Value>(&output)?)
    };
    let apply = |user: &str, manifest: &Value| kubectl(user, "apply --validate=false --filename -", manifest);
    spec["daemon"] = daemon.into();
    spec["action"] = "Restart".into();
    spec["rollout"]["soak"] = "1s".into();
    spec["rollout"]["timeout"] = "30s".into();
    let proposal = object("TransitionProposal", name, spec);
    let began = now();
    let mut approved = None;
    let mut self_approved = false;
    let mut last = Ok(Value::Null);
    let mut made = format!("transitionproposal/{name}");
    while now() < began + PROPOSAL_TIMEOUT {
        last = apply("proposer", &proposal).map(|mut found| found["status"].take());
        let status = last.as_ref().unwrap_or(&Value::Null);
        let mut approval = |user: &str| {
            let digest = status["digest"].as_str().context("the proposal has no digest")?;
            let spec = json!({"proposal": name, "digest": digest, "decision": "Approve"});
            let name = format!("{name}-{user}-{}", &digest[digest.len() - 8..]);
            apply(user, &object("TransitionApproval", &name, spec))?;
            made += &format!(" transitionapproval/{name}");
            anyhow::Ok(())
        };
        match status["phase"].as_str() {
            Some("AwaitingApproval") if !self_approved => {
                self_approved = approval("proposer").is_ok();
                // Long enough for a restart to begin.
                sleep(Duration::from_secs(2));
            }
            Some("AwaitingApproval") => {
                approved.get_or_insert(now());
                drop(approval("approver"));
            }
            Some("Succeeded" | "Failed" | "Rejected" | "Expired" | "Cancelled") => {
                let span = Span { from: approved.unwrap_or(f64::MAX), to: now() };
                // The operator keeps every stored proposal in memory, which would hide a leak. A fault may leave a few.
                drop(lab.cluster.run(&format!("delete {made} --wait=false --request-timeout 5s")));
                return Ok((span, status.clone()));
            }
            _ => {}
        }
        sleep(Duration::from_secs(1));
    }
    anyhow::bail!("{name} has not ended after {PROPOSAL_TIMEOUT} s: {last:?}")
}
