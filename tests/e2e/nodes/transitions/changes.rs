//! Changes to a unit's settings, and their generations.

use anyhow::Result;
use nodevouch_api::ApproverClass;
use nodevouch_lab::{Nodes, Statuses};
use serde_json::json;

use super::*;

pub const ALL: [(&str, Test<Nodes>); 10] = tests![
    harden_proposes_the_missing_settings_and_closes_the_findings,
    harden_warns_of_what_it_breaks_and_pauses_after_one_node_if_nothing_checks_the_daemon,
    rolling_back_a_hardening_needs_no_higher_approver_than_making_it_did,
    weakening_a_hardened_unit_needs_an_administrator_but_rolling_that_back_does_not,
    a_setting_outside_the_catalog_is_rejected,
    a_change_to_the_kubelet_is_rejected,
    an_ordinary_proposer_may_not_change_a_unit,
    a_change_is_loaded_by_systemd_and_can_be_rolled_back_and_switched_to_again,
    a_rollback_loses_neither_an_earlier_change_nor_an_edit_by_hand,
    a_change_is_rejected_while_the_unit_directory_is_read_only,
];

/// Runs `nodevouch propose WORDS` for n1 as the cluster's administrator.
fn propose(people: &People, words: &str) -> Result<String> {
    people.admin.nodevouch(&format!("propose {words} --node n1 --soak 1s"))
}

/// Starts `lab-soft`, which has only a few of the Hardened profile's settings.
fn start_soft<'a>(lab: &'a Nodes, statuses: &Statuses) -> Result<Service<'a>> {
    Service::start(lab, statuses, "lab-soft", "PrivateTmp=yes\nAmbientCapabilities=CAP_CHOWN\nSystemCallFilter=~@mount")
}

/// Declares `lab-soft` as Hardened, and waits until both nodes fail it. Gives the proposal that `harden` then prints.
fn proposal_to_harden(people: &People, statuses: &Statuses, service: &Service) -> Result<String> {
    service.declare(
        json!({"conformance": "Hardened", "deviations": [{"directive": "UMask", "reason": "Shares files"}]}),
    )?;
    statuses.wait(&identity_key("lab-soft"), |seen| {
        seen.ready() == "False/UnitNotHardened" && status(seen).nodes.unwrap().failed == 2
    })?;
    people.admin.nodevouch("harden lab-soft --name harden --soak 1s")
}

fn harden_proposes_the_missing_settings_and_closes_the_findings(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    let service = start_soft(lab, statuses)?;
    assert!(refusal(people.admin.nodevouch("harden lab-soft")).contains("declares no conformance"));

    let manifest = proposal_to_harden(&people, statuses, &service)?;
    assert!(
        manifest.contains("ProtectSystem: strict") && !manifest.contains("PrivateTmp") && !manifest.contains("UMask"),
        "{manifest}"
    );
    people.admin.apply(&manifest)?;
    let shown = people.approver.nodevouch("approve harden --yes")?;
    assert!(shown.contains("Setting   ProtectSystem=strict") && shown.contains("NotRoutine"), "{shown}");
    assert!(
        shown.contains("sensitivity Routine, but a changed setting") && shown.contains("the daemon is Routine, but"),
        "{shown}"
    );
    phase(cluster, "harden", "Running/Paused")?;
    people.admin.nodevouch("resume harden")?;
    phase(cluster, "harden", "Succeeded/Proven")?;
    service.verified(statuses)?;
    assert_eq!((service.count("start")?, people.admin.nodevouch("harden lab-soft")?), ([1, 1], String::new()));
    people.admin.apply(manifest.replace("name: harden", "name: again"))?;
    phase(cluster, "again", "Succeeded/NothingToDo")?;
    Ok(())
}

fn harden_warns_of_what_it_breaks_and_pauses_after_one_node_if_nothing_checks_the_daemon(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(cluster)?;
    let spec = json!({"unit": "prometheus-node-exporter", "user": "prometheus", "conformance": "Hardened"});
    cluster.apply(identity("node-exporter", spec))?;
    statuses.wait(&identity_key("node-exporter"), |seen| status(seen).nodes.is_some_and(|nodes| nodes.failed == 2))?;
    let manifest = people.admin.nodevouch("harden node-exporter --name harden --soak 1s")?;
    people.admin.apply(&manifest)?;
    let shown = people.approver.nodevouch("approve harden --yes")?;
    let paused = phase(cluster, "harden", "Running/Paused")?;

    let has_cpu_series = |node| {
        lab.node(node).run("busybox wget -q -O - http://127.0.0.1:9100/metrics | grep -q ^node_cpu_seconds").is_ok()
    };
    assert_eq!([has_cpu_series(1), has_cpu_series(2)], [false, true]);
    assert!(paused.message.contains("check that the daemon works") && shown.contains("NoHealthCheck"), "{shown}");
    let beside = |directive: &str| manifest.lines().find(|line| line.trim().starts_with(directive)).unwrap();
    assert!(beside("SystemCallFilter").contains("SIGSYS") && beside("ProcSubset").contains("CPU and memory series"));
    Ok(())
}

/// Starts `lab-soft`, and hardens it on both nodes with an ordinary approver's approval.
fn start_hardened<'a>(lab: &'a Nodes, statuses: &Statuses, people: &People) -> Result<Service<'a>> {
    let service = start_soft(lab, statuses)?;
    people.admin.apply(proposal_to_harden(people, statuses, &service)?.replace("pauseAfter: 1", ""))?;
    people.approver.nodevouch("approve harden --yes")?;
    phase(&lab.cluster, "harden", "Succeeded/Proven")?;
    service.verified(statuses).map(|()| service)
}

fn rolling_back_a_hardening_needs_no_higher_approver_than_making_it_did(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let people = People::of(&lab.cluster)?;
    start_hardened(lab, statuses, &people)?;
    propose(&people, "rollback lab-soft --name back")?;
    people.approver.nodevouch("approve back --yes")?;
    phase(&lab.cluster, "back", "Succeeded/Proven")?;
    holds!(drop_in(lab, 1, "lab-soft")?.is_empty())
}

fn weakening_a_hardened_unit_needs_an_administrator_but_rolling_that_back_does_not(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    let key = identity_key("lab-soft");
    let service = start_hardened(lab, statuses, &people)?;

    cluster.apply(list([policy(json!({"maxTier": "Tested"})), binding("admin", &["second"])]))?;
    propose(&people, "apply-change lab-soft --set ProtectHome=no --name weaken")?;
    assert_eq!(
        phase(cluster, "weaken", "AwaitingApproval")?.decision.unwrap().class,
        Some(ApproverClass::Administrator)
    );
    assert!(refusal(people.approver.nodevouch("approve weaken --yes")).contains("lacks the verb administer"));
    people.second.nodevouch("approve weaken --yes")?;
    phase(cluster, "weaken", "Succeeded/Proven")?;
    blames(statuses, &key, "False/UnitNotHardened", "n1")?;

    let shown = propose(&people, "rollback lab-soft --name back")?;
    assert!(shown.contains("Setting   ProtectHome=yes") && shown.contains("SensitiveSetting"), "{shown}");
    people.approver.nodevouch("approve back --yes")?;
    phase(cluster, "back", "Succeeded/Proven")?;
    service.verified(statuses)?;
    assert_eq!(drop_in(lab, 1, "lab-soft")?, drop_in(lab, 2, "lab-soft")?);
    assert!(propose(&people, "switch-generation lab-soft --generation 2 --dry-run")?.contains("BelowConformance"));
    assert!(refusal(propose(&people, "switch-generation lab-soft --generation 9")).contains("GenerationUnknown"));
    Ok(())
}

/// Starts `lab-tuned`, under a policy that allows changes.
fn start_tuned<'a>(lab: &'a Nodes, statuses: &Statuses) -> Result<Service<'a>> {
    lab.cluster.apply(policy(json!({"maxTier": "Tested"})))?;
    Service::start(lab, statuses, "lab-tuned", "")
}

fn a_setting_outside_the_catalog_is_rejected(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    let service = start_tuned(lab, statuses)?;

    for (index, (settings, rule)) in [
        (json!({"ExecStart": "/bin/true"}), "DirectiveLocked"),
        (json!({"User": "root"}), "DirectiveLocked"),
        (json!({"Nice": 1, "Environment": "A=b"}), "DirectiveLocked"),
        (json!({"MemoryMax": "1G\nExecStartPre=/bin/true"}), "DirectiveUnknown"),
        (json!({"MemoryMax": "1G User=root"}), "DirectiveUnknown"),
        (json!({"ReadWritePaths": "/run/%N"}), "DirectiveUnknown"),
        (json!({"Nice=1\nUser": "1"}), "DirectiveUnknown"),
    ]
    .into_iter()
    .enumerate()
    {
        people.admin.apply(change(&format!("bad-{index}"), "lab-tuned", settings))?;
        assert!(phase(cluster, &format!("bad-{index}"), "Rejected/Forbidden")?.message.starts_with(rule));
    }
    assert_eq!((service.count("stop")?, drop_in(lab, 1, "lab-tuned")?), ([0, 0], String::new()));
    Ok(())
}

fn a_change_to_the_kubelet_is_rejected(lab: &Nodes, _: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    cluster.apply(list([
        policy(json!({"maxTier": "Tested"})),
        identity("kubelet", json!({"unit": "kubelet", "user": "root"})),
    ]))?;
    assert!(refusal(propose(&people, "apply-change kubelet --set Nice=1")).contains("StopsLifeline"));
    Ok(())
}

fn an_ordinary_proposer_may_not_change_a_unit(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let people = People::of(&lab.cluster)?;
    let service = start_tuned(lab, statuses)?;

    assert!(refusal(people.proposer.nodevouch("propose apply-change lab-tuned --set Nice=1")).contains("NoCapability"));
    assert_eq!((service.count("stop")?, drop_in(lab, 1, "lab-tuned")?), ([0, 0], String::new()));
    Ok(())
}

fn a_change_is_loaded_by_systemd_and_can_be_rolled_back_and_switched_to_again(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    let n1 = lab.node(1);
    start_tuned(lab, statuses)?;
    // The values are unquoted, as people write them in YAML.
    let manifest = "apiVersion: nodevouch.dev/v1alpha1\nkind: TransitionProposal\nmetadata: {name: tune}\nspec:\n  daemon: lab-tuned\n  \
        action: ApplyChange\n  nodeName: n1\n  rollout: {soak: 1s}\n  change:\n    LimitNOFILE: 4000\n    Restart: no\n    \
        MemoryHigh: 50%\n    StartLimitBurst: 9\n    RestartSec: 1min 30s\n";
    people.admin.apply(manifest)?;
    assert!(refusal(people.admin.apply(manifest.replace("4000", "4001"))).contains("only paused and cancelled"));
    people.approver.nodevouch("approve tune --yes")?;
    phase(cluster, "tune", "Succeeded/Proven")?;
    let loaded =
        || n1.run("systemctl show lab-tuned -p LimitNOFILE,StartLimitBurst,RestartUSec --value | sort | xargs");
    assert_eq!(loaded()?, "1min 30s 4000 9");
    n1.run("systemd-analyze verify lab-tuned.service 2>&1 | (! grep zz-nodevouch)")?;
    propose(&people, "rollback lab-tuned --wait")?;
    assert_eq!(drop_in(lab, 1, "lab-tuned")?, "");
    propose(&people, "switch-generation lab-tuned --generation 1 --wait")?;
    assert_eq!(loaded()?, "1min 30s 4000 9");
    Ok(())
}

fn a_rollback_loses_neither_an_earlier_change_nor_an_edit_by_hand(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let people = People::of(&lab.cluster)?;
    let service = start_tuned(lab, statuses)?;
    lab.cluster.apply(binding("admin", &["second"]))?;
    let carry_out = |name: &str, words: &str| {
        people.admin.nodevouch(&format!("propose {words} --name {name} --soak 1s"))?;
        people.second.nodevouch(&format!("approve {name} --yes"))?;
        phase(&lab.cluster, name, "Succeeded/Proven")
    };
    carry_out("earlier", "apply-change lab-tuned --set Nice=1")?;
    carry_out("later", "apply-change lab-tuned --set Nice=2 --node n1")?;
    assert!(refusal(people.admin.nodevouch("propose rollback lab-tuned")).contains("GenerationsDiffer"));

    let n1 = lab.node(1);
    n1.run("echo '# by hand' >> /etc/systemd/system/lab-tuned.service.d/zz-nodevouch.conf")?;
    blames(statuses, &identity_key("lab-tuned"), "False/FileChanged", "n1")?;
    let edited = drop_in(lab, 1, "lab-tuned")?;
    carry_out("back", "rollback lab-tuned --node n1")?;
    service.verified(statuses)?;
    assert_eq!(drop_in(lab, 1, "lab-tuned")?, drop_in(lab, 2, "lab-tuned")?);
    assert_eq!(n1.run("cat /etc/systemd/system/.nodevouch-lab-tuned.service.edited")?, edited.trim());
    Ok(())
}

fn a_change_is_rejected_while_the_unit_directory_is_read_only(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let people = People::of(&lab.cluster)?;
    let n1 = lab.node(1);
    let service = start_tuned(lab, statuses)?;

    let directory = "/etc/systemd/system";
    n1.run(&format!("mount --bind {directory} {directory}; mount -o remount,bind,ro {directory}"))?;
    let seen = service.shows("n1", |unit| unit.unchangeable.is_some());
    let said = propose(&people, "apply-change lab-tuned --set Nice=1");
    n1.run(&format!("umount {directory}"))?;
    assert!(seen.is_ok() && refusal(said).contains("ReadOnly: on some node /etc/systemd/system is read-only"));
    // The executor asks for a new snapshot, which brings the evidence up to date.
    propose(&people, "restart lab-tuned --wait").map(drop)
}
