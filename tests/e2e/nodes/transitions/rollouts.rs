//! Rollouts across both nodes: their order, the executor's proof and their audit trail.

use anyhow::Result;
use nodevouch_lab::{
    Nodes, Statuses,
    shell::{Run, eventually},
};
use rustix::time::{ClockId, clock_gettime};
use serde_json::json;

use super::{super::verified, *};

pub const ALL: [(&str, Test<Nodes>); 11] = tests![
    containerd_is_restarted_node_by_node_while_pods_run_on,
    the_kubelet_is_restarted_node_by_node_while_pods_run_on,
    a_dead_kubelet_is_started_through_the_api_once_its_node_is_not_ready,
    a_rollout_leaves_an_audit_line_and_an_event_for_each_step,
    a_daemon_that_dies_during_its_soak_halts_the_rollout,
    a_restart_by_hand_is_audited_as_unattributed,
    a_daemon_with_no_health_after_its_restart_halts_the_rollout_until_a_retry,
    a_reload_does_not_restart_the_daemon,
    dependents_that_start_after_the_decision_need_an_approval_and_are_restarted_as_listed,
    a_start_lists_the_conflicting_unit_that_it_stops,
    a_failed_reload_halts_the_rollout,
];

/// Runs a pod on each node. Gives [`containers`].
fn start_pods(lab: &Nodes) -> Result<String> {
    lab.cluster.apply(list([pod("one", "n1"), pod("two", "n2")]))?;
    lab.cluster.run("wait pod/one pod/two --for condition=Ready")?;
    containers(lab)
}

/// A description of every container, which changes if one is restarted.
fn containers(lab: &Nodes) -> Result<String> {
    lab.cluster.run("get pods --output jsonpath={..containerID}{..restartCount}{..running.startedAt}")
}

/// Waits until [`containers`] is as `before`. The last canary pod is deleted only after its proposal has succeeded.
fn no_container_has_restarted(lab: &Nodes, before: &str) -> Result<()> {
    eventually(|| {
        let now = containers(lab)?;
        holds!(now == before, "the containers were {before}, and are {now}")
    })
}

/// The clock of systemd's monotonic timestamps, which the nodes share with this machine.
fn monotonic_micros() -> Result<u64> {
    Ok(Duration::try_from(clock_gettime(ClockId::Monotonic))?.as_micros().try_into()?)
}

/// Checks that `unit` has been stopped on both nodes since `began`, and on the second only after it had been up for
/// the soak of 2 s on the first. `began` is a result of [`monotonic_micros`].
fn assert_restarted_node_by_node(lab: &Nodes, unit: &str, began: u64) -> Result<()> {
    let time = |node, of| -> Result<u64> {
        Ok(lab.node(node).run(&format!("systemctl show {unit} --value -p {of}TimestampMonotonic"))?.parse()?)
    };
    let (first, second) = if time(1, "ActiveExit")? < time(2, "ActiveExit")? { (1, 2) } else { (2, 1) };
    assert!(time(first, "ActiveExit")? > began, "{unit} has not been restarted on n{first}");
    let (started, stopped) = (time(first, "ActiveEnter")?, time(second, "ActiveExit")?);
    assert!(
        started + 2_000_000 < stopped,
        "{unit} started on n{first} at {started} µs, and stopped on n{second} at {stopped} µs"
    );
    Ok(())
}

fn containerd_is_restarted_node_by_node_while_pods_run_on(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    cluster.apply(example("containerd.yaml")?)?;
    verified(statuses, "containerd")?;
    let before = start_pods(lab)?;
    let began = monotonic_micros()?;
    lab.all().try_for_each(|node| node.run("cd /usr/bin; cp containerd new; mv new containerd").map(drop))?;
    statuses.wait(&receipt_key("containerd"), |seen| seen.object["status"]["nodes"]["failed"] == 2)?;

    people.proposer.apply(proposal("trial", "containerd", json!({"dryRun": true})))?;
    phase(cluster, "trial", "DryRun")?;
    cluster.run("delete proposal trial")?;
    let dry = people.proposer.nodevouch("propose restart containerd --dry-run")?;
    assert!(dry.contains("AskFirst") && cluster.run("get proposals --output name")?.is_empty(), "{dry}");
    people.proposer.apply(example("transitions/restart-containerd.yaml")?.replace("30s", "2s"))?;
    let asked = refusal(people.approver.nodevouch("approve restart-containerd-cve"));
    for shown in ["2: n1, n2", "containerd.service", "disruption Brief", "External: ", "AboveMaxTier: ", "give --yes"] {
        assert!(asked.contains(shown), "{shown}: {asked}");
    }
    people.approver.nodevouch("approve restart-containerd-cve --yes")?;
    phase(cluster, "restart-containerd-cve", "Succeeded/Proven")?;
    verified(statuses, "containerd")?;
    assert_restarted_node_by_node(lab, "containerd", began)?;
    no_container_has_restarted(lab, &before)?;
    let history = people.approver.nodevouch("history --daemon containerd --node n2")?;
    assert!(
        history.lines().any(|line| line.contains("Restart Succeeded") && line.contains("restart-containerd-cve")),
        "{history}"
    );
    nothing_is_held(cluster)
}

/// Declares the kubelet, and restarts it on both nodes with `propose --wait` and an approval.
fn restart_kubelet(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    cluster.apply(identity("kubelet", json!({"unit": "kubelet", "user": "root"})))?;
    super::super::on_both(statuses, &identity_key("kubelet"))?;
    std::thread::scope(|scope| {
        let waiting =
            scope.spawn(|| people.proposer.nodevouch("propose restart kubelet --name kubelet --soak 2s --wait"));
        phase(cluster, "kubelet", "AwaitingApproval")?;
        people.approver.nodevouch("approve kubelet --yes")?;
        holds!(waiting.join().unwrap()?.contains("kubelet Succeeded: nodes proven: 2"))
    })
}

fn a_dead_kubelet_is_started_through_the_api_once_its_node_is_not_ready(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(cluster)?;
    let key = identity_key("kubelet");
    cluster.apply(identity("kubelet", json!({"unit": "kubelet", "user": "root"})))?;
    super::super::on_both(statuses, &key)?;
    lab.node(2).run("systemctl stop kubelet")?;
    cluster.run("wait node/n2 --for condition=Ready=Unknown --timeout 2m")?;
    statuses.until(&key, "False/UnitInactive")?;

    people.proposer.nodevouch("propose start kubelet --node n2 --name start-kubelet --soak 2s")?;
    people.approver.nodevouch("approve start-kubelet --yes")?;
    phase(cluster, "start-kubelet", "Succeeded/Proven")?;
    cluster.run("wait node/n2 --for condition=Ready --timeout 1m")?;
    statuses.until(&key, "True").map(drop)
}

fn the_kubelet_is_restarted_node_by_node_while_pods_run_on(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let before = start_pods(lab)?;
    let began = monotonic_micros()?;
    restart_kubelet(lab, statuses)?;
    assert_restarted_node_by_node(lab, "kubelet", began)?;
    no_container_has_restarted(lab, &before)?;
    nothing_is_held(&lab.cluster)
}

fn a_rollout_leaves_an_audit_line_and_an_event_for_each_step(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    restart_kubelet(lab, statuses)?;

    let lines = eventually(|| {
        let lines = audit(lab, |line| line["daemon"] == "kubelet")?;
        ensure!(lines.len() >= 7, "{lines:?}");
        Ok(lines)
    })?;
    let events: Vec<_> = lines.iter().map(|line| line["event"].as_str().unwrap()).collect();
    assert_eq!(events.join(" "), "Decided Approved NodeStarted NodeSucceeded NodeStarted NodeSucceeded Finished");
    let invocation = lab.node(1).run("systemctl show kubelet --value -p InvocationID")?;
    let succeeded = lines.iter().find(|line| line["event"] == "NodeSucceeded" && line["node"] == "n1").unwrap();
    let fields = ["node", "providerId", "invocationId", "proposer", "approvers"].map(|field| succeeded[field].clone());
    assert_eq!(json!(fields), json!(["n1", "lab://n1", invocation, "proposer", ["approver"]]));
    let recorded = || {
        cluster.run(
            "get events --namespace default --field-selector involvedObject.name=kubelet --output jsonpath={..reason}",
        )
    };
    eventually(|| {
        recorded().and_then(|recorded| holds!(events.iter().all(|event| recorded.contains(event)), "{recorded}"))
    })?;

    nothing_is_held(cluster)
}

fn a_daemon_that_dies_during_its_soak_halts_the_rollout(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    let dies = "Restart=always\nExecStart=\nExecStart=/bin/sh -c 'rm /run/%N.dies && exec sleep 5; exec sleep inf'";
    let service = Service::start(lab, statuses, "lab-frail", dies)?;
    lab.all().try_for_each(|node| node.run("touch /run/lab-frail.dies").map(drop))?;
    approved(&people, proposal("dies", "lab-frail", json!({"rollout": {"soak": "8s"}})))?;
    let nodes = phase(cluster, "dies", "Failed/DiedAgain")?.nodes;
    assert_eq!((nodes.failed.len(), nodes.pending.len()), (1, 1));
    assert!(service.count("start")?.contains(&0));

    nothing_is_held(cluster)
}

fn a_restart_by_hand_is_audited_as_unattributed(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    Service::start(lab, statuses, "lab-frail", "")?;
    lab.node(2).run("systemctl restart lab-frail")?;
    let by_hand = eventually(|| {
        audit(lab, |line| line["event"] == "ProcessChanged" && line["daemon"] == "lab-frail" && line["node"] == "n2")?
            .pop()
            .ok_or(anyhow::anyhow!("no line"))
    })?;
    assert_eq!(by_hand["proposer"], "unattributed");
    Ok(())
}

fn a_daemon_with_no_health_after_its_restart_halts_the_rollout_until_a_retry(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    let service = Service::start(lab, statuses, "lab-frail", "")?;
    // A restart ends the publisher. With /run/lab-frail.mute no new one starts, so the only health statements
    // are those of the daemon's previous run.
    let key = cluster.state.path("frail.key");
    let bound = std::process::Command::new(nodevouch_lab::build::debug_binary())
        .words("keygen --daemon lab-frail --contract c")
        .arg(&key)
        .read()?;
    for node in lab.all() {
        node.install_binary()?;
        node.command("install -m 600 /dev/stdin /run/lab-frail.key")?.feed(&std::fs::read(&key)?)?;
        let publish = "/usr/local/bin/nodevouch health publish --key /run/%N.key --daemon %N --contract c --runtime %N-{node} --every 500ms";
        node.write_unit(
            "lab-frail.service.d/health.conf",
            &format!("[Service]\nExecStartPost=/bin/sh -c 'test -e /run/%N.mute || {publish} &'\n"),
        )?;
        node.run("systemctl restart lab-frail")?;
    }
    cluster.apply(bound)?;
    super::super::on_both(statuses, &binding_key("lab-frail"))?;
    let starts = service.total("start")?;
    lab.all().try_for_each(|node| node.run("touch /run/lab-frail.mute").map(drop))?;
    approved(&people, proposal("mute", "lab-frail", json!({"rollout": {"soak": "1s", "timeout": "4s"}})))?;
    assert!(phase(cluster, "mute", "Failed/NotProven")?.message.contains("HealthVoided"));
    assert_eq!(service.total("start")?, starts + 1);

    lab.all().try_for_each(|node| node.run("rm /run/lab-frail.mute").map(drop))?;
    people.proposer.nodevouch("retry mute --name again")?;
    people.approver.nodevouch("approve again --yes")?;
    assert_eq!(phase(cluster, "again", "Succeeded")?.nodes.succeeded.len(), 2);
    nothing_is_held(cluster)
}

/// Starts `lab-base`, and writes units on n1 that are tied to it in each way, without starting those.
fn start_base<'a>(lab: &'a Nodes, statuses: &Statuses) -> Result<Service<'a>> {
    let n1 = lab.node(1);
    let service = Service::start(lab, statuses, "lab-base", "")?;
    let others = [
        ("needs", "Requires=lab-base.service"),
        ("part", "PartOf=lab-needs.service"),
        ("bound", "BindsTo=lab-part.service"),
        ("wants", "Wants=lab-base.service"),
    ];
    for (name, edge) in others.into_iter().chain([("rival", "Conflicts=lab-base.service")]) {
        n1.write_unit(
            &format!("lab-{name}.service"),
            &format!("[Unit]\n{edge}\n[Service]\nExecStart=/bin/sleep inf\n"),
        )?;
    }
    Ok(service)
}

fn a_reload_does_not_restart_the_daemon(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    let service = start_base(lab, statuses)?;
    cluster.apply(policy(json!({"maxTier": "Runtime"})))?;
    people.proposer.nodevouch("propose reload lab-base --node n1 --soak 0s --wait")?;
    assert_eq!([service.count("reload")?, service.count("start")?], [[1, 0], [0, 0]]);
    Ok(())
}

fn dependents_that_start_after_the_decision_need_an_approval_and_are_restarted_as_listed(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    let n1 = lab.node(1);
    start_base(lab, statuses)?;
    let runs = || n1.run("systemctl show --value -p InvocationID lab-needs lab-part lab-bound lab-wants | xargs");
    // The pause holds the proposal between its decision and its start.
    cluster.apply(policy(json!({"maxTier": "Runtime", "paused": true})))?;
    people.proposer.nodevouch("propose restart lab-base --name grown --node n1 --soak 0s")?;
    n1.run("systemctl start lab-needs lab-part lab-bound lab-wants")?;
    let before = runs()?;
    cluster.apply(policy(json!({"maxTier": "Runtime"})))?;
    let units = phase(cluster, "grown", "AwaitingApproval")?.facts.unwrap().units;
    assert_eq!(json!(units), json!(["lab-base.service", "lab-bound.service", "lab-needs.service", "lab-part.service"]));
    assert_eq!(runs()?, before);
    people.approver.nodevouch("approve grown --yes")?;
    phase(cluster, "grown", "Succeeded")?;
    assert!(runs()?.split(' ').zip(before.split(' ')).map(|(new, old)| new != old).eq([true, true, true, false]));
    Ok(())
}

fn a_start_lists_the_conflicting_unit_that_it_stops(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    let n1 = lab.node(1);
    start_base(lab, statuses)?;
    cluster.apply(policy(json!({"maxTier": "Runtime"})))?;

    n1.run("systemctl start lab-rival")?;
    statuses.until(&identity_key("lab-base"), "False/UnitInactive")?;
    approved(&people, proposal("start", "lab-base", json!({"action": "Start", "onlyIfReason": ["UnitInactive"]})))?;
    assert_eq!(
        json!(phase(cluster, "start", "Succeeded")?.facts.unwrap().units),
        json!(["lab-base.service", "lab-rival.service"])
    );
    Ok(())
}

fn a_failed_reload_halts_the_rollout(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    let service = Service::start(lab, statuses, "lab-base", "ExecReload=/bin/false")?;
    cluster.apply(policy(json!({"maxTier": "Runtime"})))?;

    let broken = refusal(people.proposer.nodevouch("propose reload lab-base --soak 0s --wait"));
    assert!(broken.contains("ended as failed") && service.total("reload")? == 1, "{broken}");
    Ok(())
}
