//! The commands that look at a whole fleet: `discover`, `status`, `why`, `inventory` and `doctor`.

use std::process::Command;

use anyhow::{Result, ensure};
use nodevouch_lab::{
    Nodes, Statuses, build,
    shell::{Run, eventually},
};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{examples, fails_with, words};
use crate::{Test, people::*, support::*};

pub const ALL: [(&str, Test<Nodes>); 15] = tests![
    what_is_discovered_goes_ready_with_no_edit,
    discover_is_forbidden_without_the_admin_role,
    what_is_discovered_locally_passes_check,
    an_executable_with_an_unusual_path_is_declared_by_its_real_path_or_not_at_all,
    discovering_all_pools_declares_shared_daemons_once_and_gives_the_others_names_of_their_own,
    status_shows_a_stopped_daemon_even_if_it_is_tolerated,
    status_uses_colour_on_a_terminal_unless_no_color_is_set,
    why_explains_a_stopped_daemon_and_says_what_to_do,
    why_refuses_a_node_or_a_declaration_that_does_not_apply,
    why_explains_a_declaration_that_no_node_can_check,
    inventory_tells_a_replaced_executable_from_the_running_one,
    doctor_tells_a_viewer_what_they_may_not_check,
    doctor_names_each_missing_part_of_the_chart,
    discover_suggests_repair_for_a_firewall_and_doctor_says_when_a_dead_one_would_only_be_reported,
    doctor_names_a_replaced_socket_until_the_reporter_restarts,
];

/// Starts two units on n1 only: an instance of a template with a dynamic user, and a transient unit.
fn start_unusual_units(lab: &Nodes) -> Result<String> {
    lab.node(1).write_unit("Only@.service", "[Service]\nDynamicUser=yes\nExecStart=/bin/sleep inf\n")?;
    lab.node(1).run("systemctl start Only@n1; systemd-run --unit passing sleep inf")
}

fn what_is_discovered_goes_ready_with_no_edit(lab: &Nodes, _: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    start_unusual_units(lab)?;
    cluster.apply(binding("admin", &["second"]))?;
    let found = eventually(|| {
        let found = people.second.nodevouch("discover --node n1")?;
        ensure!(!found.contains("# "), "{found}");
        Ok(found)
    })?;
    cluster.apply(&found)?;
    cluster.run("wait daemonidentities,startupreceipts --all --for condition=Ready --timeout 60s")?;
    let declared = |name: &str| {
        cluster
            .get(&format!("daemonidentity {name}"))
            .map(|it| json!([it["spec"]["sensitivity"][0], it["spec"]["user"], it["status"]["nodes"]["verified"]]))
    };
    for (name, expected) in [
        ("ssh", json!(["Security", "root", 2])),
        ("dbus", json!(["Core", "messagebus", 2])),
        ("kubelet", json!(["Routine", "root", 2])),
        ("prometheus-node-exporter", json!(["Routine", "prometheus", 2])),
        ("only-n1", json!(["External", "Only", 1])),
    ] {
        assert_eq!(declared(name)?, expected, "{name}");
    }
    assert!(!found.contains("passing"), "{found}");
    eventually(|| people.approver.nodevouch("status"))?;
    eventually(|| holds!(!cluster.get("nodereport n1")?.to_string().contains("\"discovery\":{")))?;
    Ok(())
}

fn discover_is_forbidden_without_the_admin_role(lab: &Nodes, _: &Statuses) -> Result<()> {
    let people = People::of(&lab.cluster)?;

    let said = refusal(people.approver.nodevouch("discover --node n1"));
    assert!(said.contains("forbidden") && said.contains("the ClusterRole nodevouch-admin"), "{said}");
    Ok(())
}

fn what_is_discovered_locally_passes_check(lab: &Nodes, _: &Statuses) -> Result<()> {
    start_unusual_units(lab)?;
    lab.node(1).install_binary()?;
    let check = "nodevouch discover --local | nodevouch check -f - | grep -q 'only-n1 .*Verified'";
    eventually(|| lab.node(1).run(check)).map(drop)
}

fn an_executable_with_an_unusual_path_is_declared_by_its_real_path_or_not_at_all(
    lab: &Nodes,
    _: &Statuses,
) -> Result<()> {
    let node = lab.node(1);
    for (name, file) in [("space", r"a b"), ("backslash", r"a\\b"), ("newline", r"a\nb"), ("latin", r"caf\351")] {
        node.run(&format!("cp /bin/sleep \"$(printf '/opt/{file}')\"; ln -s \"$(printf '/opt/{file}')\" /opt/{name}"))?;
        super::start(lab, &[(&format!("lab-{name}"), &format!("ExecStart=/opt/{name} inf"))])?;
    }
    node.install_binary()?;
    // A service that has only just started is left out.
    let found = eventually(|| {
        let found = node.run("nodevouch discover --local")?;
        holds!(!found.contains("is starting"), "{found}").map(|()| found)
    })?;
    eventually(|| node.run("nodevouch discover --local | nodevouch check -f -"))?;
    let has_receipt = |name| found.contains(&format!("daemon: lab-{name}"));
    let has_note = |name| found.contains(&format!("# lab-{name}.service has no StartupReceipt"));
    assert!(has_receipt("space") && has_receipt("backslash"), "{found}");
    assert!(["newline", "latin"].into_iter().all(|name| has_receipt(name) != has_note(name)), "{found}");
    Ok(())
}

fn discovering_all_pools_declares_shared_daemons_once_and_gives_the_others_names_of_their_own(
    lab: &Nodes,
    _: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    let admin = People::of(cluster)?.admin;
    for (number, pool, user) in [(1, "web", "root"), (2, "gpu", "nobody")] {
        cluster.run(&format!("label node n{number} pool={pool}"))?;
        lab.node(number).write_unit("agent.service", &format!("[Service]\nUser={user}\nExecStart=/bin/sleep inf\n"))?;
        lab.node(number).run("systemctl start agent")?;
    }
    let found = eventually(|| {
        admin
            .nodevouch("discover --all-pools")
            .and_then(|found| holds!(!found.contains("# "), "{found}").map(|()| found))
    })?;
    cluster.apply(found)?;
    cluster.run("wait daemonidentities,startupreceipts --all --for condition=Ready --timeout 60s")?;
    for (name, user, selector) in [
        ("containerd", "root", json!(null)),
        ("agent-web", "root", json!({"pool": "web"})),
        ("agent-gpu", "nobody", json!({"pool": "gpu"})),
    ] {
        let spec = &cluster.get(&format!("daemonidentity {name}"))?["spec"];
        assert_eq!((&spec["user"], &spec["nodeSelector"]["matchLabels"]), (&json!(user), &selector), "{name}");
    }
    eventually(|| admin.nodevouch("coverage")).map(drop)
}

/// Stops sshd on n2, where the declarations tolerate that. A tolerance keeps them Ready, but does not verify the node.
fn stop_tolerated_sshd(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    lab.cluster
        .run(r#"patch daemonidentity/sshd startupreceipt/sshd --type merge --patch {"spec":{"maxUnverified":1}}"#)?;
    lab.node(2).run("systemctl stop ssh")?;
    both(statuses, "sshd", "True/WithinTolerance").map(drop)
}

fn status_shows_a_stopped_daemon_even_if_it_is_tolerated(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let viewer = People::of(&lab.cluster)?.approver;
    let cluster = &lab.cluster;
    examples(lab, statuses)?;

    let green = ["DAEMON VERIFIED n1 n2", "containerd 2/2 ✔ ✔", "node-exporter 2/2 ✔ ✔", "sshd 2/2 ✔ ✔"];
    assert_eq!(words(&eventually(|| viewer.nodevouch("status"))?), green);
    let mut watch = Command::new(build::debug_binary());
    let watch =
        cluster.state.spawn("status", watch.words("status --watch -o json --kubeconfig").arg(cluster.admin()))?;
    let watched = |verdict: &str| {
        eventually(|| {
            holds!(
                cluster.state.log_tail("status").ends_with(&format!("\"verdict\":\"{verdict}\"}}")),
                "{}",
                cluster.state.log_tail("status")
            )
        })
    };
    watched("Verified")?;

    stop_tolerated_sshd(lab, statuses)?;
    watched("Failed")?;
    watch.end(Signal::KILL)?;

    fails_with(
        &viewer,
        "status",
        &["sshd 1/2 ✔ ✘", "sshd UnitInactive n2 ssh.service is not active; run systemctl start ssh.service"],
    )?;
    Ok(())
}

fn status_uses_colour_on_a_terminal_unless_no_color_is_set(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    examples(lab, statuses)?;
    stop_tolerated_sshd(lab, statuses)?;
    let coloured = |variables: &[&str]| {
        let mut status = Command::new("script");
        status
            .env("KUBECONFIG", cluster.admin())
            .env("TERM", "xterm")
            .env_remove("NO_COLOR")
            .env_remove("CLICOLOR")
            .env_remove("CLICOLOR_FORCE")
            .envs(variables.iter().map(|name| (name, "1")));
        status
            .words("--quiet --command")
            .arg(format!("{} status", build::debug_binary().display()))
            .arg("/dev/null")
            .read()
            .map(|text| text.contains("\x1b[31m"))
    };
    assert_eq!([coloured(&[])?, coloured(&["NO_COLOR"])?], [true, false]);
    Ok(())
}

fn why_explains_a_stopped_daemon_and_says_what_to_do(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let viewer = People::of(&lab.cluster)?.approver;
    examples(lab, statuses)?;
    stop_tolerated_sshd(lab, statuses)?;
    fails_with(
        &viewer,
        "why n2",
        &[
            "DaemonIdentity/sshd on n2: Failed/UnitInactive",
            "Expected unit sshd.service, user root",
            "Found ssh.service is not active",
            "Since 20",
            "Transition none on record",
            "Next run systemctl start ssh.service; or nodevouch propose start sshd --node n2",
            "Verified DaemonIdentity/containerd",
        ],
    )?;
    assert!(eventually(|| viewer.nodevouch("why n1 sshd"))?.contains("processId"));
    Ok(())
}

fn why_refuses_a_node_or_a_declaration_that_does_not_apply(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let viewer = People::of(&lab.cluster)?.approver;
    let cluster = &lab.cluster;
    assert!(refusal(viewer.nodevouch("why n9")).contains("no Node n9"));
    let nowhere = json!({"unit": "d", "uid": 0, "allowEmpty": true, "nodeSelector": {"matchLabels": {"no": "such"}}});
    cluster.apply(identity("nowhere", nowhere))?;
    statuses.until(&identity_key("nowhere"), "True")?;
    assert!(refusal(viewer.nodevouch("why n1 nowhere")).contains("no such declaration selects n1"));
    Ok(())
}

fn why_explains_a_declaration_that_no_node_can_check(lab: &Nodes, _: &Statuses) -> Result<()> {
    let viewer = People::of(&lab.cluster)?.approver;
    let cluster = &lab.cluster;

    cluster.apply(identity("sourceless", json!({"init": "None", "uid": 0})))?;
    fails_with(&viewer, "why n1", &["DaemonIdentity/sourceless on n1: Failed/NoProcessSource"])?;
    Ok(())
}

fn inventory_tells_a_replaced_executable_from_the_running_one(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let viewer = People::of(&lab.cluster)?.approver;
    examples(lab, statuses)?;
    statuses.wait(&receipt_key("node-exporter"), is_hashed)?;
    lab.node(2).run("cd /usr/bin; cp prometheus-node-exporter new; echo >> new; mv new prometheus-node-exporter")?;
    statuses.until(&receipt_key("node-exporter"), "False/ExecutableReplaced")?;
    let [old, new] =
        [1, 2].map(|node| lab.node(node).run("sha256sum /usr/bin/prometheus-node-exporter | cut -c -64").unwrap());
    eventually(|| {
        let groups: Vec<Value> = serde_json::from_str(&viewer.nodevouch("inventory node-exporter -o json")?)?;
        let found: Vec<_> =
            groups.iter().map(|group| json!([group["nodes"], group["running"], group["onDisk"]])).collect();
        holds!(
            found.len() == 2
                && [json!([["n1"], old, old]), json!([["n2"], old, new])].iter().all(|group| found.contains(group)),
            "{found:?}"
        )
    })?;
    assert!(viewer.nodevouch("inventory node-exporter")?.contains("the same"));
    Ok(())
}

/// Applies the examples, and waits until `doctor` finds nothing wrong.
fn healthy_install<'a>(lab: &'a Nodes, statuses: &Statuses) -> Result<People<'a>> {
    let people = People::of(&lab.cluster)?;
    examples(lab, statuses)?;
    eventually(|| people.admin.nodevouch("doctor"))?;
    Ok(people)
}

/// Waits until `doctor` fails with these words.
fn doctor_says(people: &People, words: &str) -> Result<()> {
    eventually(|| {
        holds!(people.admin.nodevouch("doctor").is_err_and(|said| said.to_string().contains(words)), "{words}")
    })
}

fn doctor_tells_a_viewer_what_they_may_not_check(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let people = healthy_install(lab, statuses)?;
    assert!(refusal(people.approver.nodevouch("doctor")).contains("you may not check this"));
    Ok(())
}

fn discover_suggests_repair_for_a_firewall_and_doctor_says_when_a_dead_one_would_only_be_reported(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    let admin = People::of(cluster)?.admin;
    super::start(lab, &[("nftables", "Type=oneshot\nRemainAfterExit=yes\nExecStart=/bin/true")])?;
    cluster.apply(admin.nodevouch("discover --node n1")?)?;
    statuses.until(&identity_key("nftables"), "True")?;
    let repaired = cluster.run("get daemonidentities --output jsonpath={.items[?(@.spec.repair)].metadata.name}")?;
    assert_eq!(repaired, "nftables");
    let warning = "! Firewalls    if nftables died, that would only be reported;";
    eventually(|| {
        holds!(admin.nodevouch("doctor")?.contains(&format!("{warning} enable the executor with nftables.service")))
    })?;
    edit_identity(cluster, "nftables", json!({"repair": false}))?;
    eventually(|| holds!(admin.nodevouch("doctor")?.contains(&format!("{warning} set repair: true"))))
}

fn doctor_names_each_missing_part_of_the_chart(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = healthy_install(lab, statuses)?;
    for (object, words) in [
        ("validatingadmissionpolicybinding nodevouch-own-node", "nodevouch-own-node is not in force"),
        ("mutatingwebhookconfiguration nodevouch", "it does not stamp proposals"),
        ("rolebinding nodevouch-reporter", "the reporter may not patch leases"),
    ] {
        let saved = cluster.run(&format!("get {object} --output yaml --show-managed-fields"))?;
        cluster.run(&format!("delete {object}"))?;
        doctor_says(&people, words)?;
        cluster.kubectl("create --filename -").feed(saved.as_bytes())?;
    }
    eventually(|| people.admin.nodevouch("doctor")).map(drop)
}

fn doctor_names_a_replaced_socket_until_the_reporter_restarts(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = healthy_install(lab, statuses)?;
    lab.node(2).run("rm /run/nodevouch/health.sock")?;
    cluster.apply(
        Command::new(build::debug_binary())
            .words("keygen --daemon sshd --contract c")
            .arg(cluster.state.path("doctor.key"))
            .read()?,
    )?;
    doctor_says(&people, "n2: SocketReplaced")?;
    lab.node(2).reporter()?.end(Signal::KILL)?;
    eventually(|| people.admin.nodevouch("doctor")).map(drop)
}
