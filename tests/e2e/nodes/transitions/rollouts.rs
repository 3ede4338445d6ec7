use std::time::Instant;

use anyhow::Result;
use nodevouch_api::{TRANSITION_TAINT, TransitionReason};
use nodevouch_lab::{
    Nodes, Statuses,
    build::is_long,
    shell::{Run, eventually},
};
use serde_json::{Value, json};

use super::{super::verified, *};

pub const ALL: [(&str, Test<Nodes>); 5] = tests![
    containerd_and_the_kubelet_are_restarted_node_by_node_and_pods_run_on,
    a_daemon_that_dies_again_or_has_no_health_halts_the_rollout,
    what_is_said_to_be_disturbed_is_what_systemd_restarts,
    an_eviction_honours_a_disruption_budget_and_a_deleted_proposal_winds_down,
    many_proposals_keep_to_the_budget_and_share_no_node,
];

fn pod(name: &str, node: &str) -> Value {
    let spec = json!({"nodeName": node, "terminationGracePeriodSeconds": 0, "containers": [{"name": "c", "image": "localhost/pause:1"}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"app": name}}, "spec": spec})
}

fn containerd_and_the_kubelet_are_restarted_node_by_node_and_pods_run_on(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let (cluster, people) = (&lab.cluster, People::of(&lab.cluster)?);
    cluster.apply(example("containerd.yaml")?)?;
    cluster.apply(list([
        identity("kubelet", json!({"unit": "kubelet", "user": "root"})),
        pod("one", "n1"),
        pod("two", "n2"),
    ]))?;
    cluster.run("wait pod/one pod/two --for condition=Ready")?;
    cluster.run(r#"patch node n1 --patch {"spec":{"providerID":"lab://n1"}}"#)?;
    verified(statuses, "containerd")?;
    let containers = || cluster.run("get pods --output jsonpath={..containerID}{..restartCount}{..running.startedAt}");
    let before = containers()?;
    lab.all().try_for_each(|node| node.run("cd /usr/bin; cp containerd new; mv new containerd").map(drop))?;
    statuses.wait(&receipt_key("containerd"), |seen| seen.object["status"]["nodes"]["failed"] == 2)?;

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
    std::thread::scope(|scope| {
        let waiting =
            scope.spawn(|| people.proposer.nodevouch("propose restart kubelet --name kubelet --soak 2s --wait"));
        phase(cluster, "kubelet", "AwaitingApproval")
            .and_then(|_| people.approver.nodevouch("approve kubelet --yes"))?;
        holds!(waiting.join().unwrap()?.contains("kubelet Succeeded: nodes proven: 2"))
    })?;
    for unit in ["containerd", "kubelet"] {
        let time = |node, of| -> Result<u64> {
            Ok(lab.node(node).run(&format!("systemctl show {unit} --value -p {of}TimestampMonotonic"))?.parse()?)
        };
        assert!(time(1, "ActiveEnter")? + 2_000_000 < time(2, "ActiveExit")?, "{unit}");
    }
    assert_eq!(containers()?, before);

    let invocation = lab.node(1).run("systemctl show kubelet --value -p InvocationID")?;
    let lines = eventually(|| {
        audit(lab, |line| line["daemon"] == "kubelet").and_then(|lines| holds!(lines.len() >= 7).map(|()| lines))
    })?;
    let events: Vec<_> = lines.iter().map(|line| line["event"].as_str().unwrap()).collect();
    assert_eq!(events.join(" "), "Decided Approved NodeStarted NodeSucceeded NodeStarted NodeSucceeded Finished");
    let fields = ["node", "providerId", "invocationId", "proposer", "approvers"].map(|field| lines[3][field].clone());
    assert_eq!(json!(fields), json!(["n1", "lab://n1", invocation, "proposer", ["approver"]]));
    let recorded = || {
        cluster.run(
            "get events --namespace default --field-selector involvedObject.name=kubelet --output jsonpath={..reason}",
        )
    };
    eventually(|| {
        recorded().and_then(|recorded| holds!(events.iter().all(|event| recorded.contains(event)), "{recorded}"))
    })?;
    let history = people.approver.nodevouch("history --daemon containerd --node n2")?;
    assert!(
        history.lines().count() == 2 && history.contains("Succeeded   Proven   restart-containerd-cve"),
        "{history}"
    );
    cluster.run("delete pod one two")?;
    nothing_is_held(cluster)
}

fn a_daemon_that_dies_again_or_has_no_health_halts_the_rollout(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let (cluster, people, n1) = (&lab.cluster, People::of(&lab.cluster)?, lab.node(1));
    let dies = "Restart=always\nExecStart=\nExecStart=/bin/sh -c 'rm /run/%N.dies && exec sleep 5; exec sleep inf'";
    let service = Service::start(lab, statuses, "lab-frail", dies)?;
    n1.run("touch /run/lab-frail.dies")?;
    approved(&people, proposal("dies", "lab-frail", json!({"rollout": {"soak": "8s"}})))?;
    let nodes = phase(cluster, "dies", "Failed/DiedAgain")?.nodes;
    assert!(nodes.failed[0].node == "n1" && nodes.pending.contains("n2") && service.count("start")?[1] == 0);

    // Its publisher goes down with it and is not started again, while the last statement is good for a minute more.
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
    statuses.until(&binding_key("lab-frail"), "True")?;
    let by_hand = eventually(|| {
        audit(lab, |line| line["event"] == "ProcessChanged" && line["daemon"] == "lab-frail" && line["node"] == "n2")?
            .pop()
            .ok_or(anyhow::anyhow!("no line"))
    })?;
    assert_eq!(by_hand["proposer"], "unattributed");
    let (starts, began) = (service.count("start")?, Instant::now());
    n1.run("touch /run/lab-frail.mute")?;
    approved(&people, proposal("mute", "lab-frail", json!({"rollout": {"soak": "1s", "timeout": "4s"}})))?;
    assert!(phase(cluster, "mute", "Failed/NotProven")?.message.contains("no health since"));
    assert_stayed_true(statuses, &binding_key("lab-frail"), began);
    assert_eq!(service.count("start")?, [starts[0] + 1, starts[1]]);

    n1.run("rm /run/lab-frail.mute")?;
    people.proposer.nodevouch("retry mute --name again")?;
    people.approver.nodevouch("approve again --yes")?;
    assert_eq!(phase(cluster, "again", "Succeeded")?.nodes.succeeded.len(), 2);
    nothing_is_held(cluster)
}

fn what_is_said_to_be_disturbed_is_what_systemd_restarts(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let (cluster, people, n1) = (&lab.cluster, People::of(&lab.cluster)?, lab.node(1));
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
    let runs = || n1.run("systemctl show --value -p InvocationID lab-needs lab-part lab-bound lab-wants | xargs");
    cluster.apply(policy(json!({"maxTier": "Runtime"})))?;
    people.proposer.nodevouch("propose reload lab-base --node n1 --soak 0s --wait")?;
    assert_eq!([service.count("reload")?, service.count("start")?], [[1, 0], [0, 0]]);

    // They start after the decision, which then no longer covers the node.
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

    n1.run("systemctl start lab-rival")?;
    statuses.until(&identity_key("lab-base"), "False/UnitInactive")?;
    approved(&people, proposal("start", "lab-base", json!({"action": "Start", "onlyIfReason": ["UnitInactive"]})))?;
    assert_eq!(
        json!(phase(cluster, "start", "Succeeded")?.facts.unwrap().units),
        json!(["lab-base.service", "lab-rival.service"])
    );
    n1.write_unit("lab-base.service.d/broken.conf", "[Service]\nExecReload=/bin/false\n")?;
    let broken = refusal(people.proposer.nodevouch("propose reload lab-base --soak 0s --wait"));
    assert!(broken.contains("ended as failed") && service.count("reload")? == [2, 0], "{broken}");
    n1.run("systemctl stop lab-wants; cd /etc/systemd/system; rm lab-needs.* lab-part.* lab-bound.* lab-wants.* lab-rival.*").map(drop)
}

fn an_eviction_honours_a_disruption_budget_and_a_deleted_proposal_winds_down(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let (cluster, people) = (&lab.cluster, People::of(&lab.cluster)?);
    let service = Service::start(lab, statuses, "lab-drained", "")?;
    let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "guarded"}}});
    let budget = json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "guarded"}, "spec": spec});
    let (mut guarded, owner) = (pod("guarded", "n1"), cluster.get("serviceaccount default")?);
    guarded["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "v1", "kind": "ServiceAccount", "name": "default", "uid": owner["metadata"]["uid"]}]);
    cluster.apply(list([guarded, budget]))?;
    cluster.run("wait pod/guarded --for condition=Ready")?;
    let evicting =
        |name| proposal(name, "lab-drained", json!({"nodeName": "n1", "rollout": {"drain": "Evict", "soak": "0s"}}));
    let refused = || {
        Ok(std::fs::read_to_string(cluster.state.path("audit.log"))?
            .lines()
            .filter(|line| line.contains("guarded/eviction") && line.contains(":429"))
            .count())
    };
    approved(&people, evicting("blocked"))?;
    eventually(|| refused().and_then(|times| holds!(times >= 2)))?;
    assert!(cluster.run("get node n1 --output jsonpath={.spec.taints}")?.contains(TRANSITION_TAINT));
    cluster.run("delete proposal blocked")?;
    nothing_is_held(cluster)?;
    assert_eq!(service.count("start")?, [0, 0]);

    // The operator's own pod on that node goes too, so another replica may finish this.
    cluster.run("delete poddisruptionbudget guarded")?;
    eventually(|| people.proposer.apply(evicting("free")))?;
    eventually(|| people.approver.nodevouch("approve free --yes"))?;
    assert_eq!(phase(cluster, "free", "Succeeded")?.reason, Some(TransitionReason::Proven));
    assert!(service.count("start")? == [1, 0] && cluster.run("get pod guarded").is_err());
    super::super::operators_settle(lab, 2)?;
    nothing_is_held(cluster)
}

fn many_proposals_keep_to_the_budget_and_share_no_node(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let (cluster, people) = (&lab.cluster, People::of(&lab.cluster)?);
    let service = Service::start(
        lab,
        statuses,
        "lab-busy",
        "ExecReload=/bin/sh -c 'echo done $$(date +%%s.%%N) >> /run/%N.log'",
    )?;
    let reload = |n| {
        proposal(
            &format!("p{n}"),
            "lab-busy",
            json!({"action": "Reload", "nodeName": format!("n{}", 1 + n % 2), "rollout": {"soak": "0s"}}),
        )
    };
    let many = if is_long() { 100 } else { 20 };
    people.proposer.kubectl("create --filename -", list((0..many).map(reload)))?;
    let all = |phase: &str| {
        let count = || {
            cluster
                .run("get proposals --output jsonpath={.items[*].status.phase}")
                .map(|all| all.matches(phase).count())
        };
        // Each step has the whole patience.
        (20..=many).step_by(20).try_for_each(|least| {
            eventually(|| {
                std::thread::sleep(std::time::Duration::from_millis(300));
                holds!(count()? >= least, "{} are {phase}", count()?)
            })
        })
    };
    all("AwaitingApproval")?;
    let proposals = cluster.get("proposals")?;
    let approvals = proposals["items"].as_array().unwrap().iter().map(|item| {
        let name = item["metadata"]["name"].as_str().unwrap();
        approval(name, name, &item["status"]["digest"].as_str().map(Into::into))
    });
    cluster.apply(policy(json!({"paused": true})))?;
    people.approver.kubectl("create --filename -", list(approvals))?;
    cluster.apply(policy(json!({})))?;
    all("Succeeded")?;
    // The budget is one node, so no two reloads may overlap anywhere.
    let spans = |node| -> Result<Vec<_>> {
        Ok(service.times(node, "reload")?.into_iter().zip(service.times(node, "done")?).collect())
    };
    let mut spans = [spans(1)?, spans(2)?].concat();
    spans.sort_by(|a, b| a.0.total_cmp(&b.0));
    assert!(service.count("reload")? == [many / 2; 2] && spans.windows(2).all(|pair| pair[0].1 < pair[1].0));
    nothing_is_held(cluster)
}
