//! The undo of a change that breaks its daemon.

use anyhow::Result;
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
    /// The drop-in that an undo must put back.
    good: String,
}

/// Shell commands for [`await_on`]. One succeeds at once, and one when the undo has put the old drop-in back.
const AT_ONCE: &str = "true";
const RESTORED: &str = "tail -1 $journal | grep -q '\"event\":{\"restored'";

impl<'a> Needy<'a> {
    /// Starts both services, and makes one harmless change on both nodes.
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
        people.admin.nodevouch("propose apply-change lab-needy --set Nice=3 --soak 0s --wait")?;
        service.verified(statuses)?;
        dependent.verified(statuses)?;
        Ok(Self { lab, people, service, dependent, good: drop_in(lab, 1, "lab-needy")? })
    }

    /// Proposes and approves a change that keeps the daemon from starting. Gives the number of the first node, as soon
    /// as the daemon is being stopped there.
    fn begin_breaking_change(&self, name: &str) -> Result<u8> {
        self.lab.all().try_for_each(|node| node.run(": > /run/lab-needy.log").map(drop))?;
        eventually(|| self.people.admin.apply(change(name, "lab-needy", json!({"ProtectSystem": "strict"}))))?;
        let digest = phase(&self.lab.cluster, name, "AwaitingApproval")?.digest;
        eventually(|| self.people.approver.apply(approval(name, name, &digest)))?;
        self.service.await_first_stop()
    }

    /// Waits until a node has undone the change, without asking the cluster.
    fn await_undo(&self, number: u8, name: &str) -> Result<()> {
        let node = self.lab.node(number);
        await_on(&node, &format!("tail -1 $journal | grep -q 'ended.*\"{name}\".*Undone'")).with_context(|| {
            self.lab
                .cluster
                .run(&format!("get transitionproposal {name} --output jsonpath={{.status}}"))
                .unwrap_or_default()
        })?;
        node.run("systemctl is-active lab-needy && systemctl is-active lab-leaning")?;
        assert_eq!(drop_in(self.lab, number, "lab-needy")?, self.good, "{name}");
        Ok(())
    }

    /// Waits until the proposal has failed as undone, and checks that it never reached the second node.
    fn await_failure(&self, statuses: &Statuses, name: &str) -> Result<()> {
        let nodes = phase(&self.lab.cluster, name, "Failed/Undone")?.nodes;
        let (starts, stops) = (self.service.total("start")?, self.service.count("stop")?);
        assert!(nodes.pending.len() == 1 && stops.contains(&0), "{name} has reached both nodes: {nodes:?}");
        assert!(starts <= 3, "{name} has started the daemon {starts} times");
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
    let first = needy.begin_breaking_change("plain")?;
    needy.await_undo(first, "plain")?;
    needy.await_failure(statuses, "plain")?;
    let switch = format!("propose switch-generation lab-needy --generation 2 --node n{first} --dry-run");
    let switch = needy.people.admin.nodevouch(&switch)?;
    assert!(switch.contains("GenerationUnproven"), "{switch}");
    Ok(())
}

fn a_breaking_change_is_undone_while_the_api_server_is_down(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let needy = Needy::start(lab, statuses)?;
    let first = needy.begin_breaking_change("headless")?;
    lab.cluster.state.process("kube-apiserver")?.end(Signal::KILL)?;
    needy.await_undo(first, "headless")?;
    lab.cluster.start_api_server()?;
    needy.await_failure(statuses, "headless")
}

fn a_breaking_change_is_undone_though_the_executor_is_killed_while_it_acts(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    kill_executor_during_breaking_change(lab, statuses, "acting", AT_ONCE)
}

fn a_breaking_change_is_undone_though_the_executor_is_killed_during_the_undo(
    lab: &Nodes,
    statuses: &Statuses,
) -> Result<()> {
    kill_executor_during_breaking_change(lab, statuses, "undoing", RESTORED)
}

/// Kills the first node's executor once it is stopping the daemon and the shell command `reached` succeeds there. Checks
/// that the change is still undone.
fn kill_executor_during_breaking_change(lab: &Nodes, statuses: &Statuses, name: &str, reached: &str) -> Result<()> {
    let needy = Needy::start(lab, statuses)?;
    let mut executors = lab.all().map(|node| node.nodevouch("executor")).collect::<Result<Vec<_>>>()?;
    let first = needy.begin_breaking_change(name)?;
    await_on(&lab.node(first), reached)?;
    executors.remove(usize::from(first) - 1).into_iter().try_for_each(|executor| executor.end(Signal::KILL))?;
    needy.await_undo(first, name)?;
    needy.await_failure(statuses, name)
}

fn an_undo_runs_once_though_the_executors_disk_fills_up(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    // The node's disk is the machine's, so a small tmpfs is filled instead. Only a new container sees that mount.
    let state = "/var/lib/nodevouch/executor";
    let run_and_restart =
        |script: &str| lab.all().try_for_each(|node| node.run(script).and_then(|_| restart_executor(&node)));
    run_and_restart(&format!("mount -t tmpfs -o size=2m state {state}"))?;
    let needy = Needy::start(lab, statuses)?;
    let first = needy.begin_breaking_change("full")?;
    let node = lab.node(first);
    // This also takes any space that comes free.
    let fill = format!("while true; do cat /dev/zero >> {state}/filler; sleep 0.02; done 2> /dev/null");
    node.command(r#"systemd-run --unit filler sh -c "$0""#)?.arg(fill).read()?;
    needy.await_failure(statuses, "full")?;

    let starts = needy.service.count("start")?;
    restart_executor(&node)?;
    await_renewals(&lab.cluster, &node.name(), 2)?;
    assert_eq!((needy.service.count("start")?, drop_in(lab, first, "lab-needy")?), (starts, needy.good));
    lab.cluster.run("delete nodetransitions --all")?;
    node.run("systemctl stop filler")?;
    run_and_restart(&format!("umount --lazy {state}"))
}

fn a_failed_undo_blocks_its_node_until_an_administrator_resolves_it(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let needy = Needy::start(lab, statuses)?;
    let Needy { people, service, dependent, .. } = &needy;
    lab.all().try_for_each(|node| node.run("touch /run/lab-needy.broken").map(drop))?;
    let (blocked, other) = if needy.begin_breaking_change("blocking")? == 1 { ("n1", "n2") } else { ("n2", "n1") };
    phase(cluster, "blocking", "Failed/UndoFailed")?;
    lab.all().try_for_each(|node| node.run("rm /run/lab-needy.broken").map(drop))?;
    service.shows(blocked, |unit| unit.blocked_by.is_some())?;
    let propose = |words: &str| people.admin.nodevouch(&format!("propose {words} --soak 1s --wait"));
    assert!(refusal(propose(&format!("start lab-leaning --node {blocked}"))).contains("propose Resolve"));
    propose(&format!("restart lab-needy --node {other} --max-unavailable 2"))?;
    assert!(refusal(people.proposer.nodevouch("propose resolve lab-needy")).contains("NoCapability"));
    assert!(propose("resolve lab-needy")?.contains("nodes proven: 1"));
    propose(&format!("start lab-needy --node {blocked}"))?;
    dependent.verified(statuses)?;
    nothing_is_held(cluster)
}
