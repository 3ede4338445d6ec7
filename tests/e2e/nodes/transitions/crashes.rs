//! Transitions while nodevouch itself, or what it stands on, goes down.

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use nodevouch_api::{Phase, TransitionReason};
use nodevouch_lab::{Nodes, Statuses, build::is_long};
use rustix::process::Signal;
use serde_json::json;

use super::{super::operators_settle, *};

pub const ALL: [(&str, Test<Nodes>); 2] = tests![
    a_kill_at_any_step_restarts_at_most_once_and_leaks_nothing,
    each_break_of_the_link_revokes_the_executors_authority
];

const VICTIMS: [&str; 4] = ["operator", "executor", "reporter", "kube-apiserver"];
/// Each with what shows on the node once it has been reached.
const STEPS: [(&str, &str); 4] = [
    ("approved", "true"),
    ("acting", "grep -q stop /run/lab-tough.log"),
    ("soaking", "tail -1 $journal | grep -q '\"seen\"'"),
    ("ended", "tail -1 $journal | grep -q \"ended.*$name\""),
];

fn a_kill_at_any_step_restarts_at_most_once_and_leaks_nothing(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let (cluster, people, n1) = (&lab.cluster, People::of(&lab.cluster)?, lab.node(1));
    let service = Service::start(lab, statuses, "lab-tough", "ExecStop=/bin/sleep 0.5")?;
    let cases = (0..16).filter(|case| case / 4 == case % 4 || is_long());
    for (victim, (step, reached)) in cases.map(|case| (VICTIMS[case / 4], STEPS[case % 4])) {
        let name = format!("{victim}-{step}");
        n1.run(": > /run/lab-tough.log")?;
        eventually(|| people.proposer.apply(proposal(&name, "lab-tough", json!({"nodeName": "n1"}))))?;
        let digest = phase(cluster, &name, "AwaitingApproval")?.digest;
        let processes = match victim {
            "kube-apiserver" => vec![cluster.state.process(victim)?],
            "operator" => [n1.nodevouch(victim)?, lab.node(2).nodevouch(victim)?].concat(),
            _ => n1.nodevouch(victim)?,
        };
        eventually(|| people.approver.apply(approval(&name, &name, &digest)))?;
        await_on(&n1, &reached.replace("$name", &name)).context(name.clone())?;
        assert!(!processes.is_empty());
        processes.into_iter().try_for_each(|process| process.end(Signal::KILL))?;
        if victim == "kube-apiserver" {
            cluster.start_api_server()?;
        }
        let (status, [starts, elsewhere]) =
            (progress(cluster, &name, |status| status.phase.is_final())?, service.count("start")?);
        // Only an executor that dies between its word and its deed leaves the node untouched.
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

fn each_break_of_the_link_revokes_the_executors_authority(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let (cluster, people, n1) = (&lab.cluster, People::of(&lab.cluster)?, lab.node(1));
    let service = Service::start(lab, statuses, "lab-linked", "")?;
    let said = |what: &str, since: Timestamp| {
        eventually(|| {
            let log = logs(lab, "executor", Some("n1"))?;
            let times =
                log.lines().filter(|line| line.contains(what)).filter_map(|line| line.split(' ').next()?.parse().ok());
            times.into_iter().find(|time: &Timestamp| *time > since).with_context(|| format!("no {what} in {log}"))
        })
    };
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
        let revoked = said(cause, before)?;
        // The bound, and the time that it takes to wake up and log.
        assert!(revoked.duration_since(after) < SignedDuration::from_millis(2250), "{cause}: {after} {revoked}");
        if cause == "Silent" {
            n1.reporter()?.signal(Signal::CONT)?;
        }
        said("authority granted", revoked)?;
    }

    // The reporter goes on reporting, and the executor cannot reach it.
    let (hidden, socket) = ("/run/nodevouch-observer/hidden", "/run/nodevouch-observer/link.sock");
    let before = Timestamp::now();
    n1.run(&format!("mv {socket} {hidden}; systemctl daemon-reexec"))?;
    said("authority revoked", before)?;
    approved(&people, proposal("unlinked", "lab-linked", json!({"nodeName": "n1"})))?;
    said("ObserverUnavailable", before)?;
    await_renewals(cluster, "n1", 1)?;
    assert_eq!(service.count("stop")?, [0, 0]);
    assert!(n1.run(&format!("mv {hidden} {socket}; stat -c %a:%u {socket}"))? == "600:0");
    phase(cluster, "unlinked", "Succeeded").map(drop)
}
