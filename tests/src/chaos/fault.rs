//! The faults that can be injected into a lab, and how each is reverted.

use std::{
    fs,
    process::Command,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use rustix::process::Signal;
use serde_json::json;

use crate::{
    Nodes,
    node::Node,
    shell::{Run, eventually, within},
    state::Process,
    tools::Tool,
};

pub(super) const STATE: &str = "/var/lib/nodevouch";
pub(super) const JOURNAL: &str = "/var/lib/nodevouch/executor/private/journal.jsonl";
/// The shortest life that a token can be given, and the minute that the API server adds to it.
const TOKEN_LIFE: Duration = Duration::from_secs(11 * 60);
/// How long a reporter may go on using its old token. It reads the file once a minute, and one read may come just after
/// the kubelet has put a valid token back.
const TOKEN_CACHE: Duration = Duration::from_secs(140);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Component {
    Operator,
    Reporter,
    Executor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// SIGKILL, on n2.
    Kill(Component),
    /// SIGSTOP. Of the operator's replicas, the leader is frozen.
    Freeze(Component),
    /// A node is disconnected from the network.
    CutOff,
    /// A node's D-Bus is stopped.
    StopBus,
    RestartEtcd,
    RestartApiServer,
    /// etcd's history is compacted, so that watches cannot resume.
    CompactHistory,
    /// The disk of n1's state fills up, in the middle of a change to a unit there.
    FillDisk,
    /// Random bytes are written into the state files of n2's reporter and executor.
    DamageState,
    /// The token of n2's reporter is replaced with one that has expired.
    ExpireToken,
    /// Every replica of the operator is killed, and none replaces it for longer than the watchdog needs.
    LoseOperators,
    /// Breaks rules on purpose, for the oracle to notice: the Lease of a frozen reporter goes on being renewed. The run
    /// then ends with an unapproved, a repeated and an over-budget restart.
    Sabotage,
}

/// A part of the lab that a fault affects. Two faults can be active together if they have no part in common.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Component(Component),
    ControlPlane,
    Network,
    Bus,
    /// The rollout slot. With two nodes, only one may be in transition at a time.
    Slot,
}

/// For how long a fault may leave no operator able to write. Ordered so that `max` picks the longest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum LeaderLoss {
    Never,
    UntilFailover,
    UntilReverted,
}

/// A fault that has been injected, and not yet reverted.
pub(super) struct ActiveFault<'a> {
    pub(super) leader_loss: LeaderLoss,
    /// Nothing is heard from this node until the fault is reverted.
    pub(super) silences: Option<String>,
    /// Called repeatedly while the fault lasts.
    pub(super) sustain: Box<dyn Fn() -> Result<()> + 'a>,
    pub(super) revert: Box<dyn FnOnce() -> Result<()> + 'a>,
}

/// Where the operator's replicas are, before any fault of a round.
#[derive(Clone, Copy)]
pub(super) struct Operators {
    /// The number of the leader's node.
    leader: u8,
    has_standby: bool,
}

/// A token of n2's reporter, for [`Fault::ExpireToken`]. It is issued when the run starts, since it takes minutes to expire.
pub(super) struct ExpiringToken {
    value: String,
    issued: Instant,
}

impl Component {
    pub const ALL: [Self; 3] = [Self::Operator, Self::Reporter, Self::Executor];

    pub(super) fn on(self, node: &Node) -> Result<Vec<Process>> {
        node.nodevouch(&format!("{self:?}").to_lowercase())
    }
}

/// Moves n1's state to a small tmpfs, for [`Fault::FillDisk`] to fill. The node's own disk is the machine's.
pub(super) fn mount_small_state_disk(lab: &Nodes) -> Result<()> {
    let n1 = lab.node(1);
    n1.run(&format!("cp -a {STATE} /tmp/state; mount -t tmpfs -o size=4m state {STATE}; cp -a /tmp/state/. {STATE}"))?;
    // Only new containers see the mount.
    signal(&agents(&n1)?, Signal::KILL)
}

impl ExpiringToken {
    pub(super) fn issue(lab: &Nodes) -> Result<Self> {
        let bound = "--bound-object-kind Node --bound-object-name n2";
        let value = lab.cluster.run(&format!("create token nodevouch-reporter --duration 10m {bound}"))?;
        Ok(Self { value, issued: Instant::now() })
    }

    pub(super) fn has_expired(&self) -> bool {
        self.issued.elapsed() > TOKEN_LIFE
    }
}

impl<'a> ActiveFault<'a> {
    fn new(revert: impl FnOnce() -> Result<()> + 'a) -> Self {
        Self { leader_loss: LeaderLoss::Never, silences: None, sustain: Box::new(|| Ok(())), revert: Box::new(revert) }
    }
}

impl Fault {
    pub fn all() -> Vec<Self> {
        use Fault::*;
        let others = [
            CutOff,
            StopBus,
            RestartEtcd,
            RestartApiServer,
            CompactHistory,
            FillDisk,
            DamageState,
            ExpireToken,
            LoseOperators,
        ];
        [&Component::ALL.map(Kill)[..], &Component::ALL.map(Freeze), &others].concat()
    }

    fn parts(self) -> Vec<Part> {
        let [operator, reporter, executor] = Component::ALL.map(Part::Component);
        match self {
            Self::Kill(component) | Self::Freeze(component) => vec![Part::Component(component)],
            Self::LoseOperators => vec![operator],
            Self::CutOff => vec![Part::Network],
            Self::StopBus => vec![Part::Bus],
            Self::RestartEtcd | Self::RestartApiServer | Self::CompactHistory => vec![Part::ControlPlane],
            Self::FillDisk => vec![Part::Slot],
            Self::DamageState => vec![reporter, executor],
            // An expired token takes minutes to inject, and a transition on the silent node may hold the slot meanwhile.
            Self::ExpireToken => vec![reporter, Part::Slot],
            Self::Sabotage => {
                vec![operator, reporter, executor, Part::ControlPlane, Part::Network, Part::Bus, Part::Slot]
            }
        }
    }

    /// Whether the two faults can be active together.
    pub(super) fn is_compatible_with(self, other: Self) -> bool {
        self.parts().iter().all(|part| !other.parts().contains(part))
    }

    /// Whether the fault can be injected while a drain of n2 has the slot, and has evicted the operator there.
    pub(super) fn is_compatible_with_a_drain(self) -> bool {
        self != Self::Kill(Component::Operator) && !self.parts().contains(&Part::Slot)
    }

    pub(super) fn takes_the_api_away(self) -> bool {
        self.parts().contains(&Part::ControlPlane)
    }

    /// Orders a round's faults so that those which need the API server or the network are injected first.
    pub(super) fn injection_order(self) -> u8 {
        match self {
            Self::FillDisk | Self::ExpireToken => 0,
            Self::Kill(_)
            | Self::Freeze(_)
            | Self::LoseOperators
            | Self::DamageState
            | Self::StopBus
            | Self::Sabotage => 1,
            Self::CutOff => 2,
            Self::RestartEtcd | Self::RestartApiServer | Self::CompactHistory => 3,
        }
    }

    /// Injects the fault, on node `number` if it needs a node.
    ///
    /// Apart from [`Self::LoseOperators`], only processes on n2 are killed, so that those on n1 live long enough to show a
    /// leak.
    pub(super) fn inject<'a>(
        self,
        lab: &'a Nodes,
        number: u8,
        operators: Operators,
        token: &'a ExpiringToken,
    ) -> Result<ActiveFault<'a>> {
        let cluster = &lab.cluster;
        let node = lab.node(number);
        let n2 = lab.node(2);
        let leader = lab.node(operators.leader);
        let network = cluster.network()?;
        let loss_if = |affects_leader| match (affects_leader, operators.has_standby) {
            (false, _) => LeaderLoss::Never,
            (true, true) => LeaderLoss::UntilFailover,
            (true, false) => LeaderLoss::UntilReverted,
        };
        Ok(match self {
            Self::Kill(component) => {
                signal(&component.on(&n2)?, Signal::KILL)?;
                ActiveFault {
                    leader_loss: loss_if(component == Component::Operator && leader.number == 2),
                    ..ActiveFault::new(|| Ok(()))
                }
            }
            Self::Freeze(component) => {
                let frozen = component.on(if component == Component::Operator { &leader } else { &node })?;
                signal(&frozen, Signal::STOP)?;
                ActiveFault {
                    leader_loss: loss_if(component == Component::Operator),
                    silences: (component == Component::Reporter).then(|| node.name()),
                    // The signal may fail, since a failed liveness probe can have replaced the process.
                    ..ActiveFault::new(move || signal(&frozen, Signal::CONT).or(Ok(())))
                }
            }
            Self::CutOff => {
                network.set_plugged(number, false)?;
                let active = ActiveFault::new(move || network.set_plugged(number, true));
                ActiveFault { leader_loss: loss_if(leader.number == number), silences: Some(node.name()), ..active }
            }
            Self::StopBus => {
                node.run("systemctl stop dbus.socket dbus")?;
                ActiveFault::new(move || node.run("systemctl start dbus").map(drop))
            }
            Self::RestartEtcd => {
                cluster.state.process(Tool::Etcd.name())?.end(Signal::KILL)?;
                let revert = || {
                    cluster.plane.start(&cluster.state, Tool::Etcd)?;
                    eventually(|| cluster.run("get --raw /readyz")).map(drop)
                };
                ActiveFault { leader_loss: LeaderLoss::UntilReverted, ..ActiveFault::new(revert) }
            }
            Self::RestartApiServer => {
                cluster.state.process(Tool::ApiServer.name())?.end(Signal::KILL)?;
                ActiveFault {
                    leader_loss: LeaderLoss::UntilReverted,
                    ..ActiveFault::new(|| cluster.start_api_server())
                }
            }
            // Only a watch that has broken off asks for the history, so etcd is restarted too.
            Self::CompactHistory => {
                let revision = cluster.run("get lease n1 --output jsonpath={.metadata.resourceVersion}")?;
                compact(network.enter(), &revision)?;
                Self::RestartEtcd.inject(lab, number, operators, token)?
            }
            Self::LoseOperators => {
                let scale = move |replicas: u8| {
                    cluster.run(&format!("scale deployment nodevouch-operator --replicas {replicas}"))
                };
                let all = [Component::Operator.on(&lab.node(1))?, Component::Operator.on(&n2)?].concat();
                // Frozen, they cannot hand their Lease back when the kubelet tells them to end.
                signal(&all, Signal::STOP)?;
                scale(0)?;
                all.iter().try_for_each(|process| process.end(Signal::KILL))?;
                let revert = move || {
                    scale(2)?;
                    let runs = |node: Node| Component::Operator.on(&node).is_ok_and(|found| !found.is_empty());
                    eventually(|| {
                        ensure!(lab.all().any(runs), "no operator runs");
                        Ok(())
                    })
                };
                ActiveFault { leader_loss: LeaderLoss::UntilReverted, ..ActiveFault::new(revert) }
            }
            Self::FillDisk => {
                let n1 = lab.node(1);
                n1.run(&format!("mountpoint {STATE}; ! cat /dev/zero > {STATE}/filling"))?;
                ActiveFault::new(move || n1.run(&format!("rm {STATE}/filling")).map(drop))
            }
            // The files are read only at a start. The damage stays.
            Self::DamageState => {
                let agents = agents(&n2)?;
                signal(&agents, Signal::STOP)?;
                let damage = "dd if=/dev/urandom of={} bs=16 seek=1 count=1 conv=notrunc";
                n2.run(&format!("find {STATE}/*/private -type f -exec {damage} ';'"))?;
                signal(&agents, Signal::KILL)?;
                ActiveFault::new(|| Ok(()))
            }
            Self::ExpireToken => {
                let file =
                    format!("/proc/{}/root/var/run/secrets/kubernetes.io/serviceaccount/token", n2.reporter()?.pid);
                let valid = fs::read_to_string(&file)?;
                // The container sees the volume read-only, and the kubelet keeps putting its own token back.
                let find = "grep -lFf - /var/lib/kubelet/pods/*/volumes/*projected/*/token";
                let file = n2.command(find)?.feed(valid.as_bytes())?;
                let put =
                    move |value: &str| lab.node(2).command(&format!("cat > {file}"))?.feed(value.as_bytes()).map(drop);
                let expired = cluster.with_token("expired", &token.value)?;
                ensure!(
                    cluster.kubectl("auth whoami --kubeconfig").arg(expired).read().is_err(),
                    "the token has not expired"
                );
                let sustain = {
                    let put = put.clone();
                    move || put(&token.value)
                };
                within(TOKEN_CACHE, || {
                    let unknown = "get daemonidentity bench-1 --output jsonpath={.status.nodes.unknown}";
                    sustain()?;
                    sleep(Duration::from_secs(1));
                    ensure!(cluster.run(unknown)? == "1", "the reporter is still heard");
                    Ok(())
                })?;
                ActiveFault {
                    silences: Some(n2.name()),
                    sustain: Box::new(sustain),
                    ..ActiveFault::new(move || put(&valid))
                }
            }
            Self::Sabotage => {
                let renew = move || {
                    let patch = json!({"spec": {"renewTime": format!("{:.6}", jiff::Timestamp::now())}});
                    cluster.run(&format!("patch lease n{number} --type merge --patch {patch}")).map(drop)
                };
                // Freeze the kubelet too, or its readiness probe would reveal the frozen reporter after about 10 s.
                let kubelet = node.processes(|line| line.first().is_some_and(|it| it.ends_with("/kubelet")))?;
                signal(&kubelet, Signal::STOP)?;
                let frozen = Self::Freeze(Component::Reporter).inject(lab, number, operators, token)?;
                let revert = move || (frozen.revert)().and(signal(&kubelet, Signal::CONT));
                ActiveFault { sustain: Box::new(renew), revert: Box::new(revert), ..frozen }
            }
        })
    }
}

/// The processes of the reporter and the executor on a node.
fn agents(node: &Node) -> Result<Vec<Process>> {
    Ok([Component::Reporter.on(node)?, Component::Executor.on(node)?].concat())
}

fn signal(processes: &[Process], signal: Signal) -> Result<()> {
    ensure!(!processes.is_empty(), "there is no process to signal");
    processes.iter().try_for_each(|process| process.signal(signal))
}

impl Operators {
    pub(super) fn find(lab: &Nodes) -> Result<Self> {
        eventually(|| {
            let pod = lab.cluster.leader()?;
            let name = lab.cluster.run(&format!("get pod {pod} --output jsonpath={{.spec.nodeName}}"))?;
            let leader = lab.all().find(|node| node.name() == name).context("the leader is on no node")?.number;
            Ok(Self { leader, has_standby: !Component::Operator.on(&lab.node(3 - leader))?.is_empty() })
        })
    }
}

/// Compacts etcd's history up to `revision`. `inside` runs its arguments in the lab's network namespace.
fn compact(mut inside: Command, revision: &str) -> Result<()> {
    let post = "import sys, http.client as h; c = h.HTTPConnection('127.0.0.1:2379'); \
                c.request('POST', '/v3/kv/compaction', sys.stdin.read()); assert c.getresponse().status == 200";
    inside.args(["python3", "-c", post]).feed(json!({"revision": revision}).to_string().as_bytes()).map(drop)
}
