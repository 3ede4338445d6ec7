//! What can be done to a lab, and how each is undone.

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
/// A client reads its token again once a minute, and the kubelet's own may be back just then.
const TOKEN_CACHE: Duration = Duration::from_secs(140);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Component {
    Operator,
    Reporter,
    Executor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill(Component),
    Freeze(Component),
    CutOff,
    StopBus,
    RestartEtcd,
    RestartApiServer,
    CompactHistory,
    /// The disk of n1's state fills up, in the middle of a change to a unit there.
    FillDisk,
    DamageState,
    ExpireToken,
    /// Every replica of the operator is killed, and none replaces it for longer than the watchdog needs.
    LoseOperators,
    /// Breaks rules on purpose, for the oracle to notice: the Lease of a frozen reporter goes on being renewed. The run
    /// then ends with an unapproved, a repeated and an over-budget restart.
    Sabotage,
}

/// What a fault takes hold of. Two faults can be in force together if they have no part in common.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Component(Component),
    ControlPlane,
    Network,
    Bus,
    /// The one node that may be in transition.
    Slot,
}

/// For how long a fault may leave no operator able to write. Ordered so that `max` picks the longest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Blinds {
    Never,
    UntilFailover,
    UntilMended,
}

/// A fault that is in force.
pub(super) struct Struck<'a> {
    pub(super) blinds: Blinds,
    /// Nothing is heard from this node until it is mended.
    pub(super) silences: Option<String>,
    /// Called repeatedly while the fault lasts.
    pub(super) sustain: Box<dyn Fn() -> Result<()> + 'a>,
    pub(super) mend: Box<dyn FnOnce() -> Result<()> + 'a>,
}

/// Where the operator's replicas are, before any fault of a round.
#[derive(Clone, Copy)]
pub(super) struct Operators {
    /// The number of the leader's node.
    leader: u8,
    has_standby: bool,
}

/// What some faults need and is slow to prepare: a token that will have expired, and when it was made.
pub(super) struct Kit {
    token: (String, Instant),
}

impl Component {
    pub const ALL: [Self; 3] = [Self::Operator, Self::Reporter, Self::Executor];

    pub(super) fn on(self, node: &Node) -> Result<Vec<Process>> {
        node.nodevouch(&format!("{self:?}").to_lowercase())
    }
}

impl Kit {
    pub(super) fn new(lab: &Nodes, faults: &[Fault]) -> Result<Self> {
        if faults.contains(&Fault::FillDisk) {
            // The node's disk is the machine's, so a small tmpfs is filled instead. Only new containers see that mount.
            let n1 = lab.node(1);
            n1.run(&format!(
                "cp -a {STATE} /tmp/state; mount -t tmpfs -o size=4m state {STATE}; cp -a /tmp/state/. {STATE}"
            ))?;
            signal(&agents(&n1)?, Signal::KILL)?;
        }
        let bound = "--bound-object-kind Node --bound-object-name n2";
        let token = lab.cluster.run(&format!("create token nodevouch-reporter --duration 10m {bound}"))?;
        Ok(Self { token: (token, Instant::now()) })
    }

    pub(super) fn allows(&self, fault: Fault) -> bool {
        fault != Fault::ExpireToken || self.token.1.elapsed() > TOKEN_LIFE
    }
}

impl<'a> Struck<'a> {
    fn until(mend: impl FnOnce() -> Result<()> + 'a) -> Self {
        Self { blinds: Blinds::Never, silences: None, sustain: Box::new(|| Ok(())), mend: Box::new(mend) }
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
            // It takes minutes to strike, and a transition on the silent node may hold the slot meanwhile.
            Self::ExpireToken => vec![reporter, Part::Slot],
            Self::Sabotage => {
                vec![operator, reporter, executor, Part::ControlPlane, Part::Network, Part::Bus, Part::Slot]
            }
        }
    }

    /// Whether the two faults can be in force together.
    pub(super) fn goes_with(self, other: Self) -> bool {
        self.parts().iter().all(|part| !other.parts().contains(part))
    }

    /// Whether the fault can strike while a drain of n2 has the slot, and has evicted the operator there.
    pub(super) fn goes_with_a_drain(self) -> bool {
        self != Self::Kill(Component::Operator) && !self.parts().contains(&Part::Slot)
    }

    pub(super) fn takes_the_api_away(self) -> bool {
        self.parts().contains(&Part::ControlPlane)
    }

    /// Orders a round's faults so that those which need the API server or the network strike first.
    pub(super) fn rank(self) -> u8 {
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

    /// Puts the fault in force, on node `number` if it needs a node.
    ///
    /// Apart from [`Self::LoseOperators`], only processes on n2 are killed, so that those on n1 live long enough to show a
    /// leak.
    pub(super) fn strike<'a>(
        self,
        lab: &'a Nodes,
        number: u8,
        operators: Operators,
        kit: &'a Kit,
    ) -> Result<Struck<'a>> {
        let cluster = &lab.cluster;
        let node = lab.node(number);
        let n2 = lab.node(2);
        let leader = lab.node(operators.leader);
        let network = cluster.plane.network.as_ref().context("the lab has no network")?;
        let blinds = |leader_is_struck| match (leader_is_struck, operators.has_standby) {
            (false, _) => Blinds::Never,
            (true, true) => Blinds::UntilFailover,
            (true, false) => Blinds::UntilMended,
        };
        Ok(match self {
            Self::Kill(component) => {
                signal(&component.on(&n2)?, Signal::KILL)?;
                Struck {
                    blinds: blinds(component == Component::Operator && leader.number == 2),
                    ..Struck::until(|| Ok(()))
                }
            }
            Self::Freeze(component) => {
                let frozen = component.on(if component == Component::Operator { &leader } else { &node })?;
                signal(&frozen, Signal::STOP)?;
                Struck {
                    blinds: blinds(component == Component::Operator),
                    silences: (component == Component::Reporter).then(|| node.name()),
                    // The signal may fail, since a failed liveness probe can have replaced the process.
                    ..Struck::until(move || signal(&frozen, Signal::CONT).or(Ok(())))
                }
            }
            Self::CutOff => {
                network.set_plugged(number, false)?;
                let struck = Struck::until(move || network.set_plugged(number, true));
                Struck { blinds: blinds(leader.number == number), silences: Some(node.name()), ..struck }
            }
            Self::StopBus => {
                node.run("systemctl stop dbus.socket dbus")?;
                Struck::until(move || node.run("systemctl start dbus").map(drop))
            }
            Self::RestartEtcd => {
                cluster.state.process(Tool::Etcd.name())?.end(Signal::KILL)?;
                let mend = || {
                    cluster.plane.start(&cluster.state, Tool::Etcd)?;
                    eventually(|| cluster.run("get --raw /readyz")).map(drop)
                };
                Struck { blinds: Blinds::UntilMended, ..Struck::until(mend) }
            }
            Self::RestartApiServer => {
                cluster.state.process(Tool::ApiServer.name())?.end(Signal::KILL)?;
                Struck { blinds: Blinds::UntilMended, ..Struck::until(|| cluster.start_api_server()) }
            }
            // Only a watch that has broken off asks for the history, so etcd is restarted too.
            Self::CompactHistory => {
                let revision = cluster.run("get lease n1 --output jsonpath={.metadata.resourceVersion}")?;
                compact(network.enter(), &revision)?;
                Self::RestartEtcd.strike(lab, number, operators, kit)?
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
                let mend = move || {
                    scale(2)?;
                    let runs = |node: Node| Component::Operator.on(&node).is_ok_and(|found| !found.is_empty());
                    eventually(|| {
                        ensure!(lab.all().any(runs), "no operator runs");
                        Ok(())
                    })
                };
                Struck { blinds: Blinds::UntilMended, ..Struck::until(mend) }
            }
            Self::FillDisk => {
                let n1 = lab.node(1);
                n1.run(&format!("mountpoint {STATE}; ! cat /dev/zero > {STATE}/filling"))?;
                Struck::until(move || n1.run(&format!("rm {STATE}/filling")).map(drop))
            }
            // The files are read only at a start. The damage stays.
            Self::DamageState => {
                let agents = agents(&n2)?;
                signal(&agents, Signal::STOP)?;
                let damage = "dd if=/dev/urandom of={} bs=16 seek=1 count=1 conv=notrunc";
                n2.run(&format!("find {STATE}/*/private -type f -exec {damage} ';'"))?;
                signal(&agents, Signal::KILL)?;
                Struck::until(|| Ok(()))
            }
            Self::ExpireToken => {
                let file =
                    format!("/proc/{}/root/var/run/secrets/kubernetes.io/serviceaccount/token", n2.reporter()?.pid);
                let pod = fs::read_to_string(&file)?;
                // The container sees the volume read-only, and the kubelet keeps putting its own token back.
                let find = "grep -lFf - /var/lib/kubelet/pods/*/volumes/*projected/*/token";
                let file = n2.command(find)?.feed(pod.as_bytes())?;
                let put =
                    move |token: &str| lab.node(2).command(&format!("cat > {file}"))?.feed(token.as_bytes()).map(drop);
                let expired = cluster.with_token("expired", &kit.token.0)?;
                ensure!(cluster.kubectl("auth whoami --kubeconfig").arg(expired).read().is_err(), "it has not expired");
                let sustain = {
                    let put = put.clone();
                    move || put(&kit.token.0)
                };
                within(TOKEN_CACHE, || {
                    let unknown = "get daemonidentity bench-1 --output jsonpath={.status.nodes.unknown}";
                    sustain()?;
                    sleep(Duration::from_secs(1));
                    ensure!(cluster.run(unknown)? == "1", "the reporter is still heard");
                    Ok(())
                })?;
                Struck { silences: Some(n2.name()), sustain: Box::new(sustain), ..Struck::until(move || put(&pod)) }
            }
            Self::Sabotage => {
                let renew = move || {
                    let patch = json!({"spec": {"renewTime": format!("{:.6}", jiff::Timestamp::now())}});
                    cluster.run(&format!("patch lease n{number} --type merge --patch {patch}")).map(drop)
                };
                // Freeze the kubelet too, or its readiness probe would reveal the frozen reporter after about 10 s.
                let kubelet = node.processes(|line| line.first().is_some_and(|it| it.ends_with("/kubelet")))?;
                signal(&kubelet, Signal::STOP)?;
                let frozen = Self::Freeze(Component::Reporter).strike(lab, number, operators, kit)?;
                let mend = move || (frozen.mend)().and(signal(&kubelet, Signal::CONT));
                Struck { sustain: Box::new(renew), mend: Box::new(mend), ..frozen }
            }
        })
    }
}

fn agents(node: &Node) -> Result<Vec<Process>> {
    Ok([Component::Reporter.on(node)?, Component::Executor.on(node)?].concat())
}

fn signal(processes: &[Process], signal: Signal) -> Result<()> {
    ensure!(!processes.is_empty(), "there is no process to strike");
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
