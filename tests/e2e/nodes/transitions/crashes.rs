//! Transitions while nodevouch itself, or the API server, goes down.

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use nodevouch_api::{Phase, TransitionReason};
use nodevouch_lab::{Nodes, Statuses, build::is_long};
use rustix::process::Signal;
use serde_json::json;

use super::{
    super::{operators, operators_settle},
    *,
};

pub const ALL: [(&str, Test<Nodes>); 6] = tests![
    killing_the_operators_during_a_transition_restarts_the_daemon_once,
    killing_the_executor_during_a_transition_restarts_the_daemon_at_most_once,
    killing_the_reporter_during_a_transition_restarts_the_daemon_once,
    killing_the_api_server_during_a_transition_restarts_the_daemon_once,
    each_break_of_the_link_revokes_the_executors_authority,
    a_transition_waits_while_the_executor_cannot_reach_the_reporter,
];

/// The steps of a transition, each with a shell command that succeeds on the node once the step has been reached.
const STEPS: [(&str, &str); 4] = [
    ("approved", "true"),
    ("acting", "grep -q stop /run/lab-tough.log"),
    ("soaking", "tail -1 $journal | grep -q '\"seen\"'"),
    ("ended", "tail -1 $journal | grep -q \"ended.*$name\""),
];

fn killing_the_operators_during_a_transition_restarts_the_daemon_once(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    kill_during_transitions(lab, statuses, "operator", "approved")
}

fn killing_the_executor_during_a_transition_restarts_the_daemon_at_most_once(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    kill_during_transitions(lab, statuses, "executor", "acting")
}

fn killing_the_reporter_during_a_transition_restarts_the_daemon_once(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    kill_during_transitions(lab, statuses, "reporter", "soaking")
}

fn killing_the_api_server_during_a_transition_restarts_the_daemon_once(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    kill_during_transitions(lab, statuses, "kube-apiserver", "ended")
}

/// Kills `victim` at the step `sample` of a restart, or with `--long` at each step of one restart after another.
///
/// Checks that the daemon is restarted at most once each time, and that no slot, taint or finalizer is left.
fn kill_during_transitions(lab: &Nodes, statuses: &Statuses, victim: &str, sample: &str) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    let n1 = lab.node(1);
    let service = Service::start(lab, statuses, "lab-tough", "ExecStop=/bin/sleep 0.5")?;
    assert!(STEPS.iter().any(|(step, _)| *step == sample));
    for (step, reached) in STEPS.into_iter().filter(|(step, _)| *step == sample || is_long()) {
        let name = format!("{victim}-{step}");
        n1.run(": > /run/lab-tough.log")?;
        eventually(|| people.proposer.apply(proposal(&name, "lab-tough", json!({"nodeName": "n1"}))))?;
        let digest = phase(cluster, &name, "AwaitingApproval")?.digest;
        let processes = match victim {
            "kube-apiserver" => vec![cluster.state.process(victim)?],
            "operator" => operators(lab)?,
            _ => n1.nodevouch(victim)?,
        };
        eventually(|| people.approver.apply(approval(&name, &name, &digest)))?;
        await_on(&n1, &reached.replace("$name", &name)).context(name.clone())?;
        assert!(!processes.is_empty());
        processes.into_iter().try_for_each(|process| process.end(Signal::KILL))?;
        if victim == "kube-apiserver" {
            cluster.start_api_server()?;
        }
        let status = progress(cluster, &name, |status| status.phase.is_final())?;
        let [starts, elsewhere] = service.count("start")?;
        // The daemon goes unrestarted only if the executor dies after it has journaled the action, and before it acts.
        let interrupted = (status.reason, starts, victim) == (Some(TransitionReason::Interrupted), 0, "executor");
        assert!(
            elsewhere == 0 && ((status.phase, starts) == (Phase::Succeeded, 1) || interrupted),
            "{name}: {starts} {status:#?}"
        );
        nothing_is_held(cluster)?;
        operators_settle(lab, 2)?;
        service.verified(statuses)?;
    }
    Ok(())
}

/// Waits until n1's executor has logged `what` after `since`, and gives the time of that line.
fn executor_logged(lab: &Nodes, what: &str, since: Timestamp) -> Result<Timestamp> {
    eventually(|| {
        let log = logs(lab, "executor", Some("n1"))?;
        let mut times =
            log.lines().filter(|line| line.contains(what)).filter_map(|line| line.split(' ').next()?.parse().ok());
        times.find(|time: &Timestamp| *time > since).with_context(|| format!("no {what} in {log}"))
    })
}

fn each_break_of_the_link_revokes_the_executors_authority(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let n1 = lab.node(1);
    Service::start(lab, statuses, "lab-linked", "")?;
    let run = |script: &'static str| move || lab.node(1).run(script).map(drop);
    let signal = |signal| move || lab.node(1).reporter()?.signal(signal);
    let breaks: [(&str, &dyn Fn() -> Result<()>); 5] = [
        ("InitReexecuted", &run("systemctl daemon-reexec")),
        ("PathChanged", &run("ip route replace default via 10.77.0.12; ip route add 10.96.0.1 via 10.77.0.1")),
        ("PathChanged", &run("ip route replace default via 10.77.0.1; ip route delete 10.96.0.1")),
        ("Closed", &signal(Signal::KILL)),
        ("Silent", &signal(Signal::STOP)),
    ];
    for (cause, cut) in breaks {
        let before = Timestamp::now();
        cut()?;
        let after = Timestamp::now();
        let revoked = executor_logged(lab, cause, before)?;
        // The bound is 2 s. The rest is for the executor to wake up and log.
        assert!(revoked.duration_since(after) < SignedDuration::from_millis(2250), "{cause}: {after} {revoked}");
        if cause == "Silent" {
            n1.reporter()?.signal(Signal::CONT)?;
        }
        executor_logged(lab, "authority granted", revoked)?;
    }

    Ok(())
}

fn a_transition_waits_while_the_executor_cannot_reach_the_reporter(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    let n1 = lab.node(1);
    let service = Service::start(lab, statuses, "lab-linked", "")?;
    // The reporter goes on reporting, and the executor cannot reach it.
    let hidden = "/run/nodevouch-observer/hidden";
    let socket = "/run/nodevouch-observer/link.sock";
    let before = Timestamp::now();
    n1.run(&format!("mv {socket} {hidden}; systemctl daemon-reexec"))?;
    executor_logged(lab, "authority revoked", before)?;
    approved(&people, proposal("unlinked", "lab-linked", json!({"nodeName": "n1"})))?;
    executor_logged(lab, "ObserverUnavailable", before)?;
    await_renewals(cluster, "n1", 1)?;
    assert_eq!(service.count("stop")?, [0, 0]);
    assert!(n1.run(&format!("mv {hidden} {socket}; stat -c %a:%u {socket}"))? == "600:0");
    phase(cluster, "unlinked", "Succeeded").map(drop)
}
