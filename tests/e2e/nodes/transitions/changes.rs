//! Changes to a unit's settings, their undo, and their generations.

use anyhow::Result;
use nodevouch_api::ApproverClass;
use nodevouch_lab::{Nodes, Statuses};
use rustix::process::Signal;
use serde_json::json;

use super::{super::operators_settle, *};

pub const ALL: [(&str, Test<Nodes>); 12] = tests![
    harden_proposes_the_missing_settings_and_closes_the_findings,
    weakening_a_hardened_unit_needs_an_administrator_but_rolling_that_back_does_not,
    a_setting_outside_the_catalog_is_rejected,
    a_change_to_the_kubelet_is_rejected,
    an_ordinary_proposer_may_not_change_a_unit,
    a_change_is_loaded_by_systemd_and_can_be_rolled_back_and_switched_to_again,
    a_change_is_rejected_while_the_unit_directory_is_read_only,
    a_change_that_breaks_the_daemon_is_undone_and_its_generation_stays_unproven,
    a_breaking_change_is_undone_while_the_api_server_is_down,
    a_breaking_change_is_undone_though_the_executor_is_killed_while_it_acts,
    a_breaking_change_is_undone_though_the_executor_is_killed_during_the_undo,
    a_failed_undo_blocks_its_node_until_an_administrator_resolves_it,
];

fn change(name: &str, daemon: &str, settings: Value) -> Value {
    proposal(name, daemon, json!({"action": "ApplyChange", "change": settings}))
}

/// The text of a unit's drop-ins on a node.
fn drop_in(lab: &Nodes, node: u8, unit: &str) -> Result<String> {
    lab.node(node).run(&format!("cat /etc/systemd/system/{unit}.service.d/* 2> /dev/null || true"))
}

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
    phase(cluster, "harden", "Succeeded/Proven")?;
    service.verified(statuses)?;
    assert_eq!((service.count("start")?, people.admin.nodevouch("harden lab-soft")?), ([1, 1], String::new()));
    people.admin.apply(manifest.replace("name: harden", "name: again"))?;
    phase(cluster, "again", "Succeeded/NothingToDo")?;
    Ok(())
}

fn weakening_a_hardened_unit_needs_an_administrator_but_rolling_that_back_does_not(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let cluster = &lab.cluster;
    let people = People::of(&lab.cluster)?;
    let key = identity_key("lab-soft");
    let service = start_soft(lab, statuses)?;
    people.admin.apply(proposal_to_harden(&people, statuses, &service)?)?;
    people.approver.nodevouch("approve harden --yes")?;
    phase(cluster, "harden", "Succeeded/Proven")?;
    service.verified(statuses)?;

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
    assert!(propose(&people, "switch-generation lab-soft --generation 0 --dry-run")?.contains("BelowConformance"));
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

/// The service `lab-needy`, which cannot start unless /etc is writable, and `lab-leaning`, which requires it.
struct Needy<'a> {
    lab: &'a Nodes,
    people: People<'a>,
    service: Service<'a>,
    dependent: Service<'a>,
    /// The drop-in on n1 that an undo must put back.
    good: String,
}

/// Shell commands for [`await_on`]: the daemon is being stopped; the undo has put the old drop-in back.
const STOPPING: &str = "grep -q stop /run/lab-needy.log";
const RESTORED: &str = "tail -1 $journal | grep -q '\"event\":{\"restored'";

impl<'a> Needy<'a> {
    /// Starts both services, and makes one harmless change on n1.
    fn start(lab: &'a Nodes, statuses: &Statuses) -> Result<Self> {
        let people = People::of(&lab.cluster)?;
        let needs =
            "ExecStartPre=/bin/sh -c 'sleep 0.5; test -w /etc && test ! -e /run/%N.broken'\nExecStop=/bin/sleep 0.5";
        let service = Service::start(lab, statuses, "lab-needy", needs)?;
        let dependent = Service::start(
            lab,
            statuses,
            "lab-leaning",
            "[Unit]\nRequires=lab-needy.service\nAfter=lab-needy.service",
        )?;
        lab.cluster.apply(policy(json!({"maxTier": "Tested"})))?;
        people.admin.nodevouch("propose apply-change lab-needy --set Nice=3 --node n1 --soak 1s --wait")?;
        Ok(Self { lab, people, service, dependent, good: drop_in(lab, 1, "lab-needy")? })
    }

    /// Proposes and approves a change that keeps the daemon from starting.
    fn begin_breaking_change(&self, name: &str) -> Result<()> {
        self.lab.node(1).run(": > /run/lab-needy.log")?;
        eventually(|| self.people.admin.apply(change(name, "lab-needy", json!({"ProtectSystem": "strict"}))))?;
        let digest = phase(&self.lab.cluster, name, "AwaitingApproval")?.digest;
        eventually(|| self.people.approver.apply(approval(name, name, &digest))).map(drop)
    }

    /// Waits until n1 has undone the change, without asking the cluster.
    fn await_undo_on_n1(&self, name: &str) -> Result<()> {
        let n1 = self.lab.node(1);
        await_on(&n1, &format!("tail -1 $journal | grep -q 'ended.*\"{name}\".*Undone'"))?;
        n1.run("systemctl is-active lab-needy && systemctl is-active lab-leaning")?;
        assert_eq!(drop_in(self.lab, 1, "lab-needy")?, self.good, "{name}");
        Ok(())
    }

    /// Waits until the proposal has failed as undone, and checks that it never reached n2.
    fn await_failure(&self, statuses: &Statuses, name: &str) -> Result<()> {
        let nodes = phase(&self.lab.cluster, name, "Failed/Undone")?.nodes;
        assert!(
            nodes.pending.contains("n2") && self.service.count("stop")?[1] == 0 && self.service.count("start")?[0] <= 3,
            "{name}"
        );
        operators_settle(self.lab, 2)?;
        self.service.verified(statuses)?;
        self.dependent.verified(statuses)
    }
}

fn a_change_that_breaks_the_daemon_is_undone_and_its_generation_stays_unproven(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    let needy = Needy::start(lab, statuses)?;
    needy.begin_breaking_change("plain")?;
    needy.await_undo_on_n1("plain")?;
    needy.await_failure(statuses, "plain")?;
    let switch =
        needy.people.admin.nodevouch("propose switch-generation lab-needy --generation 2 --node n1 --dry-run")?;
    assert!(switch.contains("GenerationUnproven"), "{switch}");
    Ok(())
}

fn a_breaking_change_is_undone_while_the_api_server_is_down(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let needy = Needy::start(lab, statuses)?;
    needy.begin_breaking_change("headless")?;
    await_on(&lab.node(1), STOPPING)?;
    lab.cluster.state.process("kube-apiserver")?.end(Signal::KILL)?;
    needy.await_undo_on_n1("headless")?;
    lab.cluster.start_api_server()?;
    needy.await_failure(statuses, "headless")
}

fn a_breaking_change_is_undone_though_the_executor_is_killed_while_it_acts(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    kill_executor_during_breaking_change(lab, statuses, "acting", STOPPING)
}

fn a_breaking_change_is_undone_though_the_executor_is_killed_during_the_undo(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    kill_executor_during_breaking_change(lab, statuses, "undoing", RESTORED)
}

/// Kills n1's executor once the shell command `reached` succeeds there, and checks that the change is still undone.
fn kill_executor_during_breaking_change(lab: &Nodes, statuses: &Statuses, name: &str, reached: &str) -> Result<()> {
    let needy = Needy::start(lab, statuses)?;
    let executors = lab.node(1).nodevouch("executor")?;
    needy.begin_breaking_change(name)?;
    await_on(&lab.node(1), reached)?;
    executors.into_iter().try_for_each(|executor| executor.end(Signal::KILL))?;
    needy.await_undo_on_n1(name)?;
    needy.await_failure(statuses, name)
}

fn a_failed_undo_blocks_its_node_until_an_administrator_resolves_it(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let n1 = lab.node(1);
    let needy = Needy::start(lab, statuses)?;
    let Needy { people, service, dependent, .. } = &needy;
    n1.run("touch /run/lab-needy.broken")?;
    needy.begin_breaking_change("blocking")?;
    phase(cluster, "blocking", "Failed/UndoFailed")?;
    n1.run("rm /run/lab-needy.broken")?;
    service.shows("n1", |unit| unit.blocked_by.is_some())?;
    let propose = |words: &str| people.admin.nodevouch(&format!("propose {words} --soak 1s --wait"));
    assert!(refusal(propose("start lab-leaning --node n1")).contains("propose Resolve"));
    propose("restart lab-needy --node n2")?;
    assert!(refusal(people.proposer.nodevouch("propose resolve lab-needy")).contains("NoCapability"));
    assert!(propose("resolve lab-needy")?.contains("nodes proven: 1"));
    propose("start lab-needy --node n1")?;
    dependent.verified(statuses)?;
    nothing_is_held(cluster)
}
