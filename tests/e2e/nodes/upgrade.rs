//! An upgrade from the released chart and image to those of the working tree.

use std::{
    fs,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::Result;
use nodevouch_api::{GATE_ANNOTATION, GATE_TAINT, ProposalStatus};
use nodevouch_lab::{
    Cluster, Nodes, Seen, Statuses, fixtures,
    package::IMAGE,
    released::Release,
    shell::{eventually, step, within},
};
use serde_json::{Value, json};

use super::{
    on_both, reported,
    transitions::{JOURNAL, Service},
};
use crate::{Test, Tier, people::*, support::*};

pub const TEST: (&str, Test<ReleasedLab>) = tests![an_upgrade_from_the_release_loses_repeats_and_taints_nothing][0];

/// With this value, each reporter keeps a projection key.
const PROJECTION: &str = "--set reporter.projectionBind=127.0.0.1:19471";
const DROP_IN: &str = "/etc/systemd/system/lab-tuned.service.d/zz-nodevouch.conf";

/// Two nodes that run the release, and have the working tree's image ready. This is a tier of its own, so that the test
/// neither takes over another test's lab nor hands its lab on.
pub struct ReleasedLab {
    nodes: Nodes,
    release: Release,
}

impl Tier for ReleasedLab {
    fn start() -> Result<Self> {
        Nodes::require_root()?;
        let release = Release::get()?;
        let nodes = Nodes::boot(Path::new(crate::PROGRAM), 2, &[&release.image, crate::image()?])?;
        let options = format!("--set executor.enabled=true,executor.allowedUnits={{lab-*}} {PROJECTION}");
        step("Installing the released chart", || release.install(&nodes.cluster, &options))?;
        Ok(Self { nodes, release })
    }

    fn cluster(&self) -> &Cluster {
        &self.nodes.cluster
    }
}

impl crate::restore::Restore for ReleasedLab {
    type Baseline = ();

    fn record_baseline(&self) -> Result<()> {
        Ok(())
    }

    fn restore(&self, _: &()) -> Result<()> {
        anyhow::bail!("it has been upgraded")
    }
}

impl ReleasedLab {
    /// Runs the release's `nodevouch` as one of the lab's users.
    fn released_cli(&self, user: &str, words: &str) -> Result<String> {
        self.cluster().run_as(user, &self.release.binary, words)
    }
}

fn an_upgrade_from_the_release_loses_repeats_and_taints_nothing(lab: &ReleasedLab, statuses: &Statuses) -> Result<()> {
    let (nodes, cluster) = (&lab.nodes, lab.cluster());
    let people = People::of(cluster)?;
    let watch = NodeWatch::start(cluster)?;
    cluster.apply(policy(json!({"maxTier": "Tested"})))?;
    let _gated = leave_a_gate_that_only_the_annotation_keeps_open(nodes, statuses)?;
    leave_signed_health(nodes, statuses)?;
    let idle = leave_an_override(lab, statuses)?;
    let tuned = leave_a_change(lab, statuses)?;
    let (rolled, paused) = leave_half_a_rollout(lab, statuses)?;
    let before = [Stored::on(nodes, 1)?, Stored::on(nodes, 2)?];
    let (last_serial, began) = (slots_serial(cluster)?, Instant::now());

    step("Upgrading to the working tree", || upgrade(nodes))?;

    // The new reporters find what the old ones did, and the old publishers are still heard.
    reported(nodes, "n1", "DaemonIdentity", &[("lab-idle", "Overridden")])?;
    for node in ["n1", "n2"] {
        reported(nodes, node, "TrustBinding", &[("bench-1", "HealthActive")])?;
        tuned.shows(node, |unit| unit.generations.as_ref().is_some_and(|all| all.current == 1 && !all.edited))?;
    }
    assert_eq!([Stored::on(nodes, 1)?, Stored::on(nodes, 2)?], before);
    assert_eq!(rolled.total("start")?, 1);

    // The rollout goes on under the approval that it had, and only on the node that was left.
    people.proposer.nodevouch("resume half")?;
    let finished = phase(cluster, "half", "Succeeded/Proven")?;
    assert_eq!((&finished.digest, finished.approvers()), (&paused.digest, vec!["approver".to_owned()]));
    assert_eq!(json!(finished.nodes), json!({"succeeded": ["n1", "n2"]}));
    assert_eq!(slots_serial(cluster)?, last_serial + 1);
    assert_eq!([rolled.count("start")?, tuned.count("start")?, idle.count("start")?], [[1, 1], [1, 1], [0, 0]]);
    blames(statuses, &identity_key("lab-idle"), "Unknown/Overridden", "n1")?;
    for key in [identity_key("lab-idle"), identity_key("lab-tuned"), binding_key("bench-1")] {
        assert_never_false(statuses, &key, began)?;
    }

    // The new executors work from the old journals: they can undo the change, and they add to the old history.
    people.admin.nodevouch("propose rollback lab-tuned --name back --soak 1s --wait")?;
    for node in [1, 2] {
        let was_left = paused.nodes.pending.contains(&nodes.node(node).name());
        let added = if was_left { json!(["half", "back"]) } else { json!(["back"]) };
        let (old, new) = (&before[usize::from(node) - 1].history, history(cluster, node)?);
        assert_eq!(new.get(..old.len()), Some(&old[..]));
        assert_eq!(new[old.len()..].iter().map(|record| record["proposal"].clone()).collect::<Value>(), added);
        nodes.node(node).run(&format!("test ! -e {DROP_IN}"))?;
    }
    assert_eq!(idle.count("start")?, [0, 0]);
    nothing_is_held(cluster)?;

    let seen = watch.finish()?;
    assert_eq!(seen.lines().find(|event| event.contains(GATE_TAINT)), None);
    Ok(())
}

/// Asserts that the Ready condition of `key` has not been False since `began`.
///
/// The API server ends every watch when a CRD changes, and those cannot be resumed. A change of Ready in that gap still
/// shows, as a `lastTransitionTime` that has moved between two versions with the same status.
fn assert_never_false(statuses: &Statuses, key: &str, began: Instant) -> Result<()> {
    // This waits until the record has the latest version.
    statuses.since(key, Instant::now())?;
    let versions: Vec<_> = statuses.all().into_iter().filter(|seen| seen.key == key).collect();
    let in_force = versions.iter().rposition(|seen| seen.at < began).unwrap();
    let ready = |seen: &Seen| {
        let conditions = seen.object["status"]["conditions"].as_array().unwrap();
        let ready = conditions.iter().find(|condition| condition["type"] == "Ready").unwrap();
        (ready["status"].clone(), ready["lastTransitionTime"].clone())
    };
    let mut readies: Vec<_> = versions[in_force..].iter().map(ready).collect();
    readies.dedup();
    assert!(readies.iter().all(|(status, _)| status != "False"), "{key} was {readies:?}");
    assert!(readies.windows(2).all(|pair| pair[0].0 != pair[1].0), "{key} changed unseen: {readies:?}");
    Ok(())
}

/// A daemon with `gate: Startup` that was proven in this boot, and is now down on n2. An operator that could not read
/// the Node's annotation would taint n2.
fn leave_a_gate_that_only_the_annotation_keeps_open<'a>(nodes: &'a Nodes, statuses: &Statuses) -> Result<Service<'a>> {
    let service = Service::start(nodes, statuses, "lab-gated", "")?;
    service.declare(json!({"gate": "Startup"}))?;
    eventually(|| holds!(gate_annotation(&nodes.cluster, 2)?.contains("lab-gated")))?;
    nodes.node(2).run("systemctl stop lab-gated")?;
    blames(statuses, &identity_key("lab-gated"), "False/UnitInactive", "n2")?;
    Ok(service)
}

/// A daemon with `gate: Continuous`, whose health the release's binary goes on publishing after the upgrade.
fn leave_signed_health(nodes: &Nodes, statuses: &Statuses) -> Result<()> {
    let key = fixtures::install_daemons(&nodes.all().collect::<Vec<_>>(), 1)?;
    let [mut identity, receipt, binding] = fixtures::declarations(1, &key, ("kubernetes.io/os", "linux"));
    nodes.cluster.apply(list([identity.clone(), receipt, binding]))?;
    fixtures::KINDS.iter().try_for_each(|kind| on_both(statuses, &fixtures::key(kind, 1)))?;
    identity["spec"]["gate"] = json!("Continuous");
    nodes.cluster.apply(identity).map(drop)
}

/// A daemon that is stopped on n1. It asks for repair, so it would be started if its override were lost.
fn leave_an_override<'a>(lab: &'a ReleasedLab, statuses: &Statuses) -> Result<Service<'a>> {
    let service = Service::start(&lab.nodes, statuses, "lab-idle", "")?;
    service.declare(json!({"repair": true}))?;
    let stop = "propose set-override lab-idle --desired stopped --until Explicit --node n1 --soak 1s --wait";
    lab.released_cli("proposer", stop)?;
    blames(statuses, &identity_key("lab-idle"), "Unknown/Overridden", "n1")?;
    Ok(service)
}

fn leave_a_change<'a>(lab: &'a ReleasedLab, statuses: &Statuses) -> Result<Service<'a>> {
    let service = Service::start(&lab.nodes, statuses, "lab-tuned", "")?;
    lab.released_cli("admin", "propose apply-change lab-tuned --set LimitNOFILE=4000 --soak 1s --wait")?;
    service.verified(statuses)?;
    Ok(service)
}

/// An approved restart that is proven on one node, and paused before the other.
fn leave_half_a_rollout<'a>(lab: &'a ReleasedLab, statuses: &Statuses) -> Result<(Service<'a>, ProposalStatus)> {
    let cluster = lab.cluster();
    let service = Service::start_with_blocking_stop(&lab.nodes, statuses, "lab-rolled")?;
    People::of(cluster)?.proposer.apply(proposal("half", "lab-rolled", json!({"rollout": {"soak": "1s"}})))?;
    phase(cluster, "half", "AwaitingApproval")?;
    lab.released_cli("approver", "approve half --yes")?;
    service.await_first_stop()?;
    lab.released_cli("proposer", "pause half")?;
    service.finish_stops()?;
    let paused = progress(cluster, "half", |status| status.nodes.succeeded.len() == 1)?;
    assert_eq!((paused.nodes.running.len(), paused.nodes.pending.len()), (0, 1));
    Ok((service, paused))
}

/// Runs `helm upgrade`, and waits until no pod of the release is left and each node's report is from its new reporter.
fn upgrade(nodes: &Nodes) -> Result<()> {
    let cluster = &nodes.cluster;
    let reporters = || cluster.run("get nodereports --output jsonpath={.items[*].status.instance}");
    let old_reporters = reporters()?;
    nodes.install(PROJECTION)?;
    let image = format!("{}:{}", IMAGE.0, IMAGE.1);
    within(Duration::from_secs(180), || {
        let images = cluster.run("get pods --output jsonpath={.items[*].spec.containers[*].image}")?;
        // Two each of the operator, the reporter and the executor, and the watchdog.
        holds!(images.split(' ').eq([&image; 7]), "the pods have {images}")
    })?;
    eventually(|| holds!(reporters()?.split(' ').all(|instance| !old_reporters.contains(instance))))
}

/// What an upgrade must leave as it is on one node.
#[derive(Debug, PartialEq)]
struct Stored {
    journal: String,
    drop_in: String,
    history: Vec<Value>,
    gate_annotation: String,
    projection_key: String,
    /// A reporter adds a notice for each state file that it cannot read.
    notices: Value,
    /// systemd gives each run of a unit a new id.
    invocation_ids: String,
}

impl Stored {
    fn on(nodes: &Nodes, number: u8) -> Result<Self> {
        let (cluster, node) = (&nodes.cluster, nodes.node(number));
        let report = cluster.get(&format!("nodereport {}", node.name()))?;
        let units = "lab-gated lab-idle lab-tuned lab-rolled bench@1 kubelet containerd";
        Ok(Self {
            journal: node.run(&format!("cat {JOURNAL}"))?,
            drop_in: node.run(&format!("cat {DROP_IN}"))?,
            history: history(cluster, number)?,
            gate_annotation: gate_annotation(cluster, number)?,
            projection_key: report["status"]["projectionKey"].as_str().unwrap().to_owned(),
            notices: report["status"]["notices"].clone(),
            invocation_ids: node.run(&format!("systemctl show --property Id,InvocationID {units}"))?,
        })
    }
}

fn history(cluster: &Cluster, node: u8) -> Result<Vec<Value>> {
    Ok(serde_json::from_value(cluster.get(&format!("nodetransition n{node}"))?["status"]["history"].take())?)
}

fn gate_annotation(cluster: &Cluster, node: u8) -> Result<String> {
    let node = cluster.get(&format!("node n{node}"))?;
    Ok(serde_json::from_value(node["metadata"]["annotations"][GATE_ANNOTATION].clone())?)
}

/// The serial of the last slot that the operator gave out.
fn slots_serial(cluster: &Cluster) -> Result<u64> {
    let slots: Value =
        serde_json::from_str(&cluster.run("get configmap nodevouch-slots --output jsonpath={.data.*}")?)?;
    Ok(slots["serial"].as_u64().unwrap())
}

/// One unbroken watch, which logs every version of every Node.
struct NodeWatch<'a>(&'a Cluster);

impl<'a> NodeWatch<'a> {
    fn start(cluster: &'a Cluster) -> Result<Self> {
        let mut kubectl = cluster.kubectl("get --raw /api/v1/nodes?watch=1&timeoutSeconds=3600");
        cluster.state.spawn("node-watch", &mut kubectl)?;
        let watch = Self(cluster);
        watch.catch_up("began").map(|_| watch)
    }

    /// Gives the events, one on each line.
    fn finish(self) -> Result<String> {
        self.catch_up("ended")
    }

    /// Marks a Node and waits for the watch to show the mark, which proves that it has every event up to now.
    fn catch_up(&self, moment: &str) -> Result<String> {
        let mark = format!("example.com/watch-{moment}");
        self.0.run(&format!("annotate node n1 {mark}=true"))?;
        eventually(|| {
            let events = fs::read_to_string(self.0.state.path("node-watch.log"))?;
            holds!(events.contains(&mark), "the watch of the Nodes has not shown {mark}").map(|()| events)
        })
    }
}
