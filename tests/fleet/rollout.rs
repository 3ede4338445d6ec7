//! Restarts one daemon on every node, while other daemons keep failing.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use kube::Api;
use nodevouch_api::{Phase, TransitionProposal};
use nodevouch_lab::{
    Local,
    bench::Targets,
    fixtures::{binding, list, object},
    shell::step,
};
use serde_json::json;

use crate::trials::Fleet;

const NAME: &str = "restart-everywhere";
/// The rollout's budget, in a fleet of any size.
const MAX_UNAVAILABLE: u32 = 20;

/// Returns the bytes that etcd has been given to store from the approval to the end. They include the writes of the trials
/// and of the Lease renewals.
pub fn measure(lab: &Local, fleet: &Fleet, targets: &mut Targets) -> Result<f64> {
    step("Starting the executors", || fleet.swarm.start_executors())?;
    let policy = object("TransitionPolicy", "default", json!({"maxUnavailable": MAX_UNAVAILABLE}));
    lab.cluster.apply(list([policy, binding("proposer", &["proposer"]), binding("approver", &["approver"])]))?;
    let run_as = |user, words: &str| lab.cluster.run_as(user, &lab.binary, words);
    run_as(
        "proposer",
        &format!("propose restart bench-1 --name {NAME} --max-unavailable {MAX_UNAVAILABLE} --soak 1s"),
    )?;
    let before = lab.bytes_stored()?;
    let began = Instant::now();
    run_as("approver", &format!("approve {NAME} --yes"))?;

    let proposals = Api::<TransitionProposal>::all(fleet.swarm.admin.clone());
    let has_ended = AtomicBool::new(false);
    let (status, failures) = step("Breaking daemons during a rollout", || {
        std::thread::scope(|scope| {
            let follower = scope.spawn(|| {
                let ended = follow(fleet, &proposals);
                has_ended.store(true, Ordering::Relaxed);
                ended
            });
            let failures = fleet.trials_while(|| !has_ended.load(Ordering::Relaxed));
            Ok((follower.join().ok().context("following the rollout has panicked")??, failures?))
        })
    })?;
    let took = began.elapsed();
    let bytes = lab.bytes_stored()? - before;
    let is_complete = status.phase == Phase::Succeeded && status.nodes.succeeded.len() == fleet.nodes;
    ensure!(is_complete, "the rollout is {}: {}", status.phase, status.message);
    let per_node = bytes / fleet.nodes as f64 / 1000.0;
    println!("A rollout: {took:.1?}, and {:.0} MB stored, which is {per_node:.1} kB a node", bytes / 1e6);
    println!("A failure to status meanwhile: {failures}");
    targets.at_most("a failure's p99 during a rollout, in ms", failures.percentile(99), 1000.0);
    Ok(bytes)
}

/// Waits for the proposal's end. Fails if no node is done for two minutes.
fn follow(fleet: &Fleet, proposals: &Api<TransitionProposal>) -> Result<nodevouch_api::ProposalStatus> {
    let mut done = 0;
    let mut progressed = Instant::now();
    loop {
        std::thread::sleep(Duration::from_secs(1));
        let status = fleet.swarm.runtime.block_on(proposals.get(NAME))?.status.unwrap_or_default();
        if status.phase.is_final() {
            return Ok(status);
        }
        if status.nodes.done() > done {
            done = status.nodes.done();
            progressed = Instant::now();
        }
        ensure!(progressed.elapsed() < Duration::from_secs(120), "the rollout is stuck: {}", status.message);
    }
}
