//! The undo of a change that breaks its daemon.

use anyhow::Result;
use nodevouch_api::UnitState;
use nodevouch_lab::{Nodes, Statuses, shell::Run};
use rustix::process::Signal;
use serde_json::json;

use super::{super::operators_settle, *};

pub const ALL: [(&str, Test<Nodes>); 6] = tests![
    a_change_that_breaks_the_daemon_is_undone_and_its_generation_stays_unproven,
    a_breaking_change_is_undone_while_the_api_server_is_down,
    a_breaking_change_is_undone_though_the_executor_is_killed_while_it_acts,
    a_breaking_change_is_undone_though_the_executor_is_killed_during_the_undo,
    an_undo_runs_once_though_the_executors_disk_fills_up,
    a_failed_undo_blocks_its_node_until_an_administrator_resolves_it,
];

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
        // A rollout passes over a node that is not ready for it, and the next one must begin with n1.
        nothing_is_held(&lab.cluster)?;
        for each in [&service, &dependent] {
            each.shows("n1", |unit| unit.state == UnitState::Running && !unit.has_job && !unit.files_changing)?;
            each.verified(statuses)?;
        }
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
        await_on(&n1, &format!("tail -1 $journal | grep -q 'ended.*\"{name}\".*Undone'")).with_context(|| {
            self.lab
                .cluster
                .run(&format!("get transitionproposal {name} --output jsonpath={{.status}}"))
                .unwrap_or_default()
        })?;
        n1.run("systemctl is-active lab-needy && systemctl is-active lab-leaning")?;
        assert_eq!(drop_in(self.lab, 1, "lab-needy")?, self.good, "{name}");
        Ok(())
    }

    /// Waits until the proposal has failed as undone, and checks that it never reached n2.
    fn await_failure(&self, statuses: &Statuses, name: &str) -> Result<()> {
        let nodes = phase(&self.lab.cluster, name, "Failed/Undone")?.nodes;
        let [starts_on_n1, _] = self.service.count("start")?;
        let [_, stops_on_n2] = self.service.count("stop")?;
        assert!(nodes.pending.contains("n2") && stops_on_n2 == 0, "{name} has reached n2: {nodes:?}");
        assert!(starts_on_n1 <= 3, "{name} has started the daemon {starts_on_n1} times");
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

fn an_undo_runs_once_though_the_executors_disk_fills_up(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let n1 = lab.node(1);
    // The node's disk is the machine's, so a small tmpfs is filled instead. Only a new container sees that mount.
    let state = "/var/lib/nodevouch/executor";
    n1.run(&format!("mount -t tmpfs -o size=2m state {state}"))?;
    restart_executor(&n1)?;
    let needy = Needy::start(lab, statuses)?;
    needy.begin_breaking_change("full")?;
    await_on(&n1, STOPPING)?;
    // This also takes any space that comes free.
    let fill = format!("while true; do cat /dev/zero >> {state}/filler; sleep 0.02; done 2> /dev/null");
    n1.command(r#"systemd-run --unit filler sh -c "$0""#)?.arg(fill).read()?;
    needy.await_failure(statuses, "full")?;

    let starts = needy.service.count("start")?;
    restart_executor(&n1)?;
    await_renewals(&lab.cluster, "n1", 2)?;
    assert_eq!((needy.service.count("start")?, drop_in(lab, 1, "lab-needy")?), (starts, needy.good));
    lab.cluster.run("delete nodetransitions --all")?;
    n1.run(&format!("systemctl stop filler; umount --lazy {state}"))?;
    restart_executor(&n1)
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
    propose("restart lab-needy --node n2 --max-unavailable 2")?;
    assert!(refusal(people.proposer.nodevouch("propose resolve lab-needy")).contains("NoCapability"));
    assert!(propose("resolve lab-needy")?.contains("nodes proven: 1"));
    propose("start lab-needy --node n1")?;
    dependent.verified(statuses)?;
    nothing_is_held(cluster)
}
