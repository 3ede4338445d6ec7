//! `nodevouch discover`.

use std::{collections::BTreeSet, process::ExitCode, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use kube::{
    Api, Client,
    api::{Patch, PatchParams},
};
use nodevouch_api::{
    API_VERSION, DISCOVER_ANNOTATION, DiscoveredService, Discovery, Labels, NodeReport, ObjectName, UnitName, printable,
};
use nodevouch_cluster::within;
use nodevouch_model::{known_units, plan::is_linux};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::view;
use crate::{
    cluster::{Cluster, TIMEOUT},
    finish, pair, text,
};

const PATIENCE: Duration = Duration::from_secs(20);
/// How many other nodes of the pool are asked.
const SAMPLE: usize = 8;
const HOSTNAME: &str = "kubernetes.io/hostname";
/// The labels by which the common providers tell one kind of node from another.
const POOLS: [&str; 7] = [
    "node-role.kubernetes.io/control-plane",
    "karpenter.sh/nodepool",
    "eks.amazonaws.com/nodegroup",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "doks.digitalocean.com/node-pool",
    "kops.k8s.io/instancegroup",
];

#[derive(clap::Args)]
pub struct Args {
    /// The Node whose reporter to ask [default: the first that is Ready]
    #[arg(long, value_name = "NAME", value_parser = text::<ObjectName>)]
    node: Option<ObjectName>,
    /// Look at this host, with no cluster. It takes root to see every daemon
    #[arg(long, conflicts_with = "node")]
    local: bool,
    /// Declare everything for the nodes with these labels [default: the node's pool, for what a sample of it runs too]
    #[arg(long, short = 'l', value_name = "KEY=VALUE,…", value_delimiter = ',', value_parser = pair)]
    selector: Vec<(String, String)>,
    #[cfg(target_os = "linux")]
    #[command(flatten)]
    host_root: crate::host_root::HostRootArgs,
    #[command(flatten)]
    cluster: Cluster,
}

/// Each daemon with the selector for its nodes, which is null for all.
type Found = Vec<(DiscoveredService, Value)>;

pub(super) async fn run(args: &Args) -> Result<ExitCode> {
    let given =
        (!args.selector.is_empty()).then(|| json!({"matchLabels": args.selector.iter().cloned().collect::<Labels>()}));
    let found = match args.local {
        true => daemons(local(args).await?)?.into_iter().map(|daemon| (daemon, json!(given))).collect(),
        false => in_cluster(&args.cluster.connect().await?, args.node.as_deref(), given).await?,
    };
    let text = manifests(&found)?;
    ensure!(found.iter().any(|(daemon, _)| is_declarable(daemon)), "nothing was found that can be declared\n{text}");
    Ok(finish(&text, ExitCode::SUCCESS))
}

#[cfg(target_os = "linux")]
async fn local(args: &Args) -> Result<Discovery> {
    Ok(nodevouch_reporter::discover(args.host_root.get(), "").await)
}

#[cfg(not(target_os = "linux"))]
async fn local(_: &Args) -> Result<Discovery> {
    bail!("only a Linux host can be looked at")
}

fn daemons(discovery: Discovery) -> Result<Vec<DiscoveredService>> {
    discovery.fault.map_or(Ok(discovery.daemons), |fault| bail!("the host's services cannot be listed: {fault}"))
}

fn is_declarable(daemon: &DiscoveredService) -> bool {
    daemon.user.is_some() || daemon.uid.is_some()
}

async fn in_cluster(client: &Client, node: Option<&str>, given: Option<Value>) -> Result<Found> {
    let (nodes, reports) = (view::nodes(client).await?, Api::all(client.clone()));
    let usable = || nodes.iter().map(|(name, (facts, _))| (name, facts)).filter(|(_, facts)| is_linux(&facts.labels));
    let chosen = usable().find(|(name, facts)| node.map_or(!facts.unready, |node| node == *name));
    let (name, facts) =
        chosen.with_context(|| format!("there is no Linux Node {}", node.unwrap_or("that is Ready")))?;
    let pool: Labels = POOLS
        .iter()
        .find_map(|key| facts.labels.get_key_value(*key))
        .map(|(key, value)| (key.clone(), value.clone()))
        .into_iter()
        .collect();
    let peers: Vec<_> = usable()
        .filter(|(_, facts)| !facts.unready)
        .filter(|(other, theirs)| {
            *other != name && given.is_none() && pool.iter().all(|(key, value)| theirs.labels.get(key) == Some(value))
        })
        .collect();
    let sample = peers.iter().step_by(peers.len().div_ceil(SAMPLE).max(1));
    let asked = [name].into_iter().chain(sample.map(|(peer, _)| *peer)).map(|name| ask(&reports, name));
    let mut answers = futures::future::join_all(asked).await.into_iter();
    let own = answers.next().context("no node was asked")??;
    let others: Vec<_> = answers
        .map(|answer| {
            answer
                .inspect_err(|error| eprintln!("warning: {}", printable(&format!("{error:#}"), 600)))
                .unwrap_or_default()
        })
        .collect();
    let selector = |daemon: &DiscoveredService| match (&given, others.iter().all(|theirs| theirs.contains(daemon))) {
        (Some(given), _) => given.clone(),
        (None, true) => json!((!pool.is_empty()).then(|| json!({"matchLabels": pool}))),
        (None, false) => json!({"matchLabels": {HOSTNAME: facts.labels.get(HOSTNAME).unwrap_or(name)}}),
    };
    Ok(own.iter().map(|daemon| (daemon.clone(), selector(daemon))).collect())
}

/// Through an annotation on its NodeReport, which is taken away again.
async fn ask(reports: &Api<NodeReport>, node: &str) -> Result<Vec<DiscoveredService>> {
    let annotate = async |value: Option<&str>| {
        let patch = Patch::Merge(json!({"metadata": {"annotations": {DISCOVER_ANNOTATION: value}}}));
        within(TIMEOUT, reports.patch_metadata(node, &PatchParams::default(), &patch)).await
    };
    let (request, began) = (nodevouch_cluster::instance_id(), Instant::now());
    annotate(Some(&request)).await.with_context(|| format!("cannot ask the reporter of {node}"))?;
    let answer = loop {
        let found = within(TIMEOUT, reports.get(node)).await.ok().and_then(|report| report.status?.discovery);
        let found = found.filter(|found| found.request == request);
        if found.is_some() || began.elapsed() > PATIENCE {
            break found;
        }
        sleep(Duration::from_millis(200)).await;
    };
    let _ = annotate(None).await;
    daemons(answer.with_context(|| format!("the reporter of {node} has not answered; run nodevouch doctor"))?)
}

fn object_name(unit: &str, taken: &mut BTreeSet<String>) -> String {
    let stem = unit.strip_suffix(".service").unwrap_or(unit).to_ascii_lowercase();
    let words: Vec<_> = stem.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let base = if words.is_empty() {
        "daemon".into()
    } else {
        format!("{:.200}", words.join("-")).trim_end_matches('-').to_owned()
    };
    let mut names = [base.clone()].into_iter().chain((2..).map(|number| format!("{base}-{number}")));
    names.find(|name| taken.insert(name.clone())).unwrap_or_default()
}

fn manifests(found: &Found) -> Result<String> {
    let (mut documents, mut notes, mut taken) = (Vec::new(), String::new(), BTreeSet::new());
    for (daemon @ DiscoveredService { unit, user, uid, executable, problem }, selector) in found {
        if let Some(problem) = problem {
            let lacks = if is_declarable(daemon) { "has no StartupReceipt" } else { "is left out" };
            notes += &format!("# {}\n", printable(&format!("{unit} {lacks}: {problem}"), 1024));
        }
        if !is_declarable(daemon) {
            continue;
        }
        let (name, sensitivity) = (object_name(unit, &mut taken), known_units::suggested(&UnitName::qualify(unit)));
        let identity =
            json!({"unit": unit, "user": user, "uid": uid, "sensitivity": sensitivity, "nodeSelector": selector});
        let receipt =
            executable.as_ref().map(|path| ("StartupReceipt", json!({"daemon": name, "executable": {"path": path}})));
        for (kind, mut spec) in [("DaemonIdentity", identity)].into_iter().chain(receipt) {
            spec.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
            documents.push(serde_yaml::to_string(
                &json!({"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}),
            )?);
        }
    }
    Ok(notes + &documents.join("---\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unit_gets_an_object_name_of_its_own() {
        let mut taken = BTreeSet::new();
        let names = ["NetworkManager.service", "wg-quick@wg0.service", "wg_quick-wg0", "_"]
            .map(|unit| object_name(unit, &mut taken));
        assert_eq!(names, ["networkmanager", "wg-quick-wg0", "wg-quick-wg0-2", "daemon"]);
    }
}
