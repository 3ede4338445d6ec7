//! Signed health through the chart's mounts, with real accounts and a real containerd.

use std::{
    fs::{self, File},
    io::Write,
    os::fd::AsRawFd,
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::{Duration, Instant},
};

use anyhow::Result;
use nodevouch_evidence::PublicKey;
use nodevouch_lab::{Nodes, Statuses, node::Node, shell::eventually};
use rustix::process::{Signal, Uid};
use serde_json::json;

use super::{on_both, only_on};
use crate::{
    Test,
    speaker::{Line, Speaker, frame},
    support::*,
};

pub const ALL: [(&str, Test<Nodes>); 10] = tests![
    the_example_unit_gives_containerd_signed_health_under_each_nodes_own_key,
    a_frozen_daemon_fails_its_health,
    a_check_has_its_own_grade_and_why_points_to_its_publisher,
    a_key_file_that_others_could_replace_is_untrusted,
    a_new_node_key_is_accepted_and_raises_an_event,
    a_key_file_or_an_account_file_that_is_rewritten_in_place_fails_nothing,
    the_reporters_account_cannot_reach_its_state_or_its_socket_from_the_host,
    a_removed_socket_directory_is_unknown_until_the_reporters_pod_is_replaced,
    a_fixed_runtime_works_until_two_nodes_have_the_same_key,
    a_flood_from_one_user_does_not_silence_anothers_daemon,
];

/// Waits until containerd's binding is verified on both nodes.
fn verified(statuses: &Statuses) -> Result<()> {
    on_both(statuses, &binding_key("containerd"))
}

/// The public key in a node's own key file.
fn own_key(node: &Node) -> Result<String> {
    Ok(node.run("cat /etc/nodevouch/containerd.key.pub")?.parse::<PublicKey>()?.to_string())
}

/// Gives containerd signed health as the example does, and waits until both nodes verify it.
fn start_example(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let key = binding_key("containerd");
    cluster.run("apply --filename examples/containerd.yaml --filename examples/health/containerd.yaml")?;
    statuses.until(&identity_key("containerd"), "True")?;
    statuses.until(&key, "False/KeyFileMissing")?;
    let unit = example("health/containerd-health.service")?;
    for node in lab.all() {
        node.install_binary()?;
        node.write_unit("containerd-health.service", &unit)?;
        node.run("systemctl start containerd-health")?;
    }
    verified(statuses)
}

fn the_example_unit_gives_containerd_signed_health_under_each_nodes_own_key(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    let node = lab.node(2);
    start_example(lab, statuses)?;

    let first = own_key(&node)?;
    let shown = cluster.run("get nodereports --output jsonpath={..nodeKey}")?;
    assert!(shown.ends_with(&first) && !shown.starts_with(&first), "{shown}");
    Ok(())
}

fn a_frozen_daemon_fails_its_health(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let key = binding_key("containerd");
    let node = lab.node(2);
    start_example(lab, statuses)?;

    let containerd = node.processes(|line| line == ["/usr/bin/containerd"])?[0];
    containerd.signal(Signal::STOP)?;
    let failed = blames(statuses, &key, "False/HealthFailed", "n2");
    containerd.signal(Signal::CONT)?;
    failed?;
    verified(statuses)
}

fn a_key_file_that_others_could_replace_is_untrusted(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let key = binding_key("containerd");
    let node = lab.node(2);
    start_example(lab, statuses)?;

    node.run("chmod o+w /etc/nodevouch")?;
    blames(statuses, &key, "False/KeyFileUntrusted", "n2")?;
    node.run("chmod o-w /etc/nodevouch")?;
    verified(statuses)
}

fn a_new_node_key_is_accepted_and_raises_an_event(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let node = lab.node(2);
    start_example(lab, statuses)?;
    let first = own_key(&node)?;
    node.run("rm /etc/nodevouch/*; systemctl restart containerd-health")?;
    let second = eventually(|| own_key(&node))?;
    let change = format!("the key of n2 has changed from {first} to {second}");
    let events = || {
        cluster
            .run("get events --namespace default --field-selector reason=NodeKeyChanged --output jsonpath={..message}")
    };
    eventually(|| holds!(events()? == change, "{}", events()?))?;
    verified(statuses)
}

fn a_key_file_or_an_account_file_that_is_rewritten_in_place_fails_nothing(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let node = lab.node(2);
    let keys = [binding_key("containerd"), identity_key("containerd")];
    start_example(lab, statuses)?;
    on_both(statuses, &keys[1])?;

    let since = Instant::now();
    for file in ["/etc/nodevouch/containerd.key.pub", "/etc/passwd"] {
        let path = node.path(file)?;
        let content = fs::read(&path)?;
        for clear in [|path| fs::write(path, ""), |path| fs::remove_file(path)] {
            clear(path.clone())?;
            std::thread::sleep(Duration::from_millis(100));
            fs::write(&path, &content)?;
        }
    }
    // Imitate a writer that has stopped within root's line.
    let passwd = node.path("/etc/passwd")?;
    let accounts = fs::read(&passwd)?;
    fs::write(&passwd, "root:x:")?;
    std::thread::sleep(Duration::from_millis(100));
    fs::write(&passwd, &accounts)?;
    await_renewals(&lab.cluster, "n2", 2)?;
    keys.iter().for_each(|key| assert_stayed_true(statuses, key, since));

    node.run(": > /etc/nodevouch/containerd.key.pub")?;
    blames(statuses, &keys[0], "False/KeyFileInvalid", "n2").map(drop)
}

fn the_reporters_account_cannot_reach_its_state_or_its_socket_from_the_host(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let node = lab.node(2);
    start_example(lab, statuses)?;

    let record = "/var/lib/nodevouch/reporter/private/health/containerd";
    eventually(|| node.run(&format!("test -s {record}")))?;
    for attempt in [format!("cat {record}"), "rm /run/nodevouch/health.sock".into()] {
        assert!(refusal(node.run(&format!("setpriv --reuid 65534 {attempt}"))).contains("Permission denied"));
    }
    Ok(())
}

fn a_removed_socket_directory_is_unknown_until_the_reporters_pod_is_replaced(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    let key = binding_key("containerd");
    let node = lab.node(2);
    start_example(lab, statuses)?;

    node.run("rm -r /run/nodevouch")?;
    blames(statuses, &key, "Unknown/SocketReplaced", "n2")?;
    cluster.run("delete pod --selector app.kubernetes.io/component=reporter --field-selector spec.nodeName=n2")?;
    verified(statuses)?;
    Ok(())
}

fn a_fixed_runtime_works_until_two_nodes_have_the_same_key(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let key = binding_key("containerd");
    start_example(lab, statuses)?;

    cluster.run(&format!("patch {key} --type merge --patch {}", json!({"spec": {"sourceRuntime": "fixed"}})))?;
    edit_identity(cluster, "containerd", json!({"gate": "Continuous"}))?;
    let restart = "systemctl daemon-reload; systemctl restart containerd-health";
    for node in lab.all() {
        node.run(&format!(
            "sed -i 's/containerd-{{node}}/fixed/' /etc/systemd/system/containerd-health.service; {restart}"
        ))?;
    }
    verified(statuses)?;

    for file in ["/etc/nodevouch/containerd.key", "/etc/nodevouch/containerd.key.pub"] {
        fs::copy(lab.node(1).path(file)?, lab.node(2).path(file)?)?;
    }
    lab.node(2).run(restart)?;
    statuses.wait(&key, |seen| {
        seen.ready() == "False/RuntimeNotPerNode" && seen.object["status"]["nodes"]["failed"] == 2
    })?;
    ["n1", "n2"].iter().try_for_each(|node| await_gate(cluster, node, "Unknown/DeclarationInvalid"))?;
    lab.node(2).run(&format!("rm /etc/nodevouch/containerd.key*; {restart}"))?;
    verified(statuses)
}

fn a_check_has_its_own_grade_and_why_points_to_its_publisher(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let viewer = crate::people::People::of(&lab.cluster)?.approver;
    start_example(lab, statuses)?;
    statuses.wait(&binding_key("containerd"), |seen| seen.object["status"]["grade"] == "CheckAuthored")?;
    let unit = "/etc/systemd/system/containerd-health.service";
    lab.node(1).run(&format!("sed -i 's/containers list/no-such-command/' {unit}; sed -i 's/--warm-up [^ ]*//' {unit}; systemctl daemon-reload; systemctl restart containerd-health"))?;
    super::fails_with(
        &viewer,
        "why n1",
        &["Grade CheckAuthored", "see the log of its publisher, containerd-health.service"],
    )
    .map(drop)
}

fn a_flood_from_one_user_does_not_silence_anothers_daemon(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let mut speaker = Speaker::new("victim", "n1")?;
    let key = binding_key("victim");
    let daemon = identity("victim", only_on("n1", "ssh", "root"));
    lab.cluster.apply(list([daemon, speaker.binding(json!({"maxSilence": "5s"}))]))?;
    // The flooding user may not follow /proc/PID/root into the node, so the socket is reached through a descriptor.
    let directory = File::open(lab.node(1).path("/run/nodevouch")?)?;
    let socket = PathBuf::from(format!("/proc/thread-self/fd/{}/health.sock", directory.as_raw_fd()));
    let forgeries = frame(&speaker.forged()).repeat(50);
    let done = AtomicBool::new(false);
    let flood = |hoards: bool| -> Result<Vec<String>> {
        let user = Uid::from_raw(1234);
        rustix::thread::set_thread_res_uid(user, user, user)?;
        let mut held = std::collections::VecDeque::new();
        let mut answers = std::collections::BTreeSet::new();
        while !done.load(Relaxed) {
            let mut line = Line::open(&socket)?;
            line.0.set_nonblocking(true)?;
            let _ = line.0.write_all(&forgeries);
            held.push_back(line);
            if held.len() > if hoards { 600 } else { 20 } {
                answers.extend(held.pop_front().unwrap().answer());
            }
        }
        Ok(answers.into_iter().collect())
    };
    // The daemon opens a new connection for each statement, which gives it the least protection.
    let mut beat = || Line::open(&socket)?.ask(&speaker.active());
    eventually(|| holds!(beat()? == "admitted"))?;
    let ready = statuses.until(&key, "True")?.at;
    let (beats, answers) = std::thread::scope(|scope| {
        let floods = [true, false].map(|hoards| scope.spawn(move || flood(hoards)));
        let beats = (0..40)
            .map(|_| {
                std::thread::sleep(Duration::from_millis(200));
                beat()
            })
            .collect::<Result<Vec<_>>>();
        done.store(true, Relaxed);
        (beats, floods.map(|flood| flood.join().unwrap()).into_iter().collect::<Result<Vec<_>>>())
    });
    assert_eq!(beats?, ["admitted"; 40]);
    let answers = answers?.concat();
    assert!(["RateLimited", "WrongKey"].iter().all(|answer| answers.contains(&answer.to_string())), "{answers:?}");
    assert_stayed_true(statuses, &key, ready);
    Ok(())
}
