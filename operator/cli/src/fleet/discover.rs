//! `nodevouch discover`: prints declarations for the daemons that run on a node.

use std::{collections::BTreeSet, process::ExitCode, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use kube::{
    Api, Client,
    api::{Patch, PatchParams},
};
use nodevouch_api::{
    API_VERSION, DISCOVER_ANNOTATION, DiscoveredService, Discovery, Kind, Labels, NodeReport, ObjectName, UnitName,
    printable,
};
use nodevouch_cluster::within;
use nodevouch_model::{known_units, plan::can_run_reporter};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::view;
use crate::{
    cluster::{Cluster, TIMEOUT},
    exit::finish,
    parse::{key_value, validated},
};

/// How long a reporter may take to answer.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);
/// The most other nodes of the pool that are asked, to learn whether they run the same daemons.
const MAX_PEERS: usize = 8;
const HOSTNAME: &str = "kubernetes.io/hostname";

#[derive(clap::Args)]
pub struct Args {
    /// The Node whose reporter to ask [default: the first that is Ready]
    #[arg(long, value_name = "NAME", value_parser = validated::<ObjectName>)]
    node: Option<ObjectName>,
    /// Look at this host, with no cluster. It takes root to see every daemon
    #[arg(long, conflicts_with = "node")]
    local: bool,
    /// Declare everything for the nodes with these labels [default: the node's pool for a daemon that a sample of
    /// the pool also runs, and otherwise the node alone]
    #[arg(long, short = 'l', value_name = "KEY=VALUE,…", value_delimiter = ',', value_parser = key_value)]
    selector: Vec<(String, String)>,
    #[cfg(target_os = "linux")]
    #[command(flatten)]
    host_root: crate::host_root::HostRootArgs,
    #[command(flatten)]
    cluster: Cluster,
}

/// Each daemon, with the `nodeSelector` to declare for it. A null selects every node.
type Daemons = Vec<(DiscoveredService, Value)>;

/// The names of objects.
type Names = BTreeSet<String>;

pub(super) async fn run(args: &Args) -> Result<ExitCode> {
    let given =
        (!args.selector.is_empty()).then(|| json!({"matchLabels": args.selector.iter().cloned().collect::<Labels>()}));
    let (found, taken) = if args.local {
        (daemons(local(args).await?)?.into_iter().map(|daemon| (daemon, json!(given))).collect(), Names::new())
    } else {
        in_cluster(&args.cluster.connect().await?, args.node.as_deref(), given).await?
    };
    let text = manifests(&found, taken)?;
    ensure!(found.iter().any(|(daemon, _)| is_declarable(daemon)), "nothing was found that can be declared\n{text}");
    Ok(finish(&text, ExitCode::SUCCESS))
}

#[cfg(target_os = "linux")]
async fn local(args: &Args) -> Result<Discovery> {
    Ok(nodevouch_reporter::discover(args.host_root.get(), nodevouch_reporter::PrivateSocket::Direct, "").await)
}

#[cfg(not(target_os = "linux"))]
async fn local(_: &Args) -> Result<Discovery> {
    bail!("only a Linux host can be looked at")
}

fn daemons(discovery: Discovery) -> Result<Vec<DiscoveredService>> {
    if let Some(fault) = discovery.fault {
        bail!("the host's services cannot be listed: {fault}");
    }
    Ok(discovery.daemons)
}

/// Whether the daemon's account is known. A DaemonIdentity must name it.
fn is_declarable(daemon: &DiscoveredService) -> bool {
    daemon.user.is_some() || daemon.uid.is_some()
}

/// Asks one node for its daemons. Unless a selector is given, also asks some of its peers, to choose each
/// daemon's selector. Also returns the names that other nodes' identities have, which the output must not overwrite.
async fn in_cluster(client: &Client, node: Option<&str>, given: Option<Value>) -> Result<(Daemons, Names)> {
    let nodes = view::nodes(client).await?;
    let linux_nodes =
        || nodes.iter().map(|(name, node)| (name, &node.facts)).filter(|(_, facts)| can_run_reporter(&facts.labels));
    let chosen = linux_nodes().find(|(name, facts)| node.map_or(!facts.unready, |node| node == *name));
    let (name, facts) = chosen.with_context(|| {
        format!("there is no Linux Node {}; virtual Nodes are left out", node.unwrap_or("that is Ready"))
    })?;

    let pool = pool_label(&facts.labels);
    let in_pool = |labels: &Labels| pool.iter().all(|(key, value)| labels.get(key) == Some(value));
    let peers: Vec<_> = linux_nodes()
        .filter(|(peer, facts)| given.is_none() && *peer != name && !facts.unready && in_pool(&facts.labels))
        .map(|(peer, _)| peer)
        .collect();
    let sample = peers.iter().step_by(peers.len().div_ceil(MAX_PEERS).max(1));

    let reports = Api::all(client.clone());
    let requests = [name].into_iter().chain(sample.copied()).map(|name| ask_reporter(&reports, name));
    let mut answers = futures::future::join_all(requests).await.into_iter();
    let own_daemons = answers.next().context("no node was asked")??;
    // A peer that does not answer counts as running nothing.
    let warn = |error: &anyhow::Error| eprintln!("warning: {}", printable(&format!("{error:#}"), 600));
    let peers_daemons: Vec<_> = answers.map(|answer| answer.inspect_err(warn).unwrap_or_default()).collect();

    let selector = |daemon: &DiscoveredService| {
        if let Some(given) = &given {
            given.clone()
        } else if peers_daemons.iter().all(|theirs| find_same(theirs, daemon).is_some()) {
            if pool.is_empty() { Value::Null } else { json!({"matchLabels": pool}) }
        } else {
            json!({"matchLabels": {HOSTNAME: facts.labels.get(HOSTNAME).unwrap_or(name)}})
        }
    };
    let declare = |daemon: &DiscoveredService| {
        let mut same = peers_daemons.iter().filter_map(|theirs| find_same(theirs, daemon));
        let enabled = daemon.enabled && same.all(|theirs| theirs.enabled);
        (DiscoveredService { enabled, ..daemon.clone() }, selector(daemon))
    };
    let declared = view::declarations(client, &nodes).await?.into_iter();
    let of_other_nodes =
        declared.filter(|other| other.key.kind == Kind::DaemonIdentity && !other.selected.contains(name));
    Ok((own_daemons.iter().map(declare).collect(), of_other_nodes.map(|other| other.key.name).collect()))
}

/// Finds the service that the same declarations would verify. A declared file does not have to exist, so the services'
/// files may differ.
fn find_same<'a>(services: &'a [DiscoveredService], wanted: &DiscoveredService) -> Option<&'a DiscoveredService> {
    let essentials =
        |service: &DiscoveredService| DiscoveredService { files: Vec::new(), enabled: false, ..service.clone() };
    services.iter().find(|service| service.unit == wanted.unit && essentials(service) == essentials(wanted))
}

/// Returns the one label that names a Node's pool, or no label if the Node has none.
fn pool_label(labels: &Labels) -> Labels {
    let label = nodevouch_model::node_pools::provider_label(labels);
    label.map(|(key, value)| (key.clone(), value.clone())).into_iter().collect()
}

/// Asks a node's reporter for its daemons. The request is an annotation on the NodeReport, which is removed afterwards.
async fn ask_reporter(reports: &Api<NodeReport>, node: &str) -> Result<Vec<DiscoveredService>> {
    let annotate = async |value: Option<&str>| {
        let patch = Patch::Merge(json!({"metadata": {"annotations": {DISCOVER_ANNOTATION: value}}}));
        within(TIMEOUT, reports.patch_metadata(node, &PatchParams::default(), &patch)).await
    };
    let request = nodevouch_cluster::instance_id();
    let began = Instant::now();
    annotate(Some(&request)).await.with_context(|| format!("cannot ask the reporter of {node}"))?;
    let answer = loop {
        let found = within(TIMEOUT, reports.get(node)).await.ok().and_then(|report| report.status?.discovery);
        let found = found.filter(|found| found.request == request);
        if found.is_some() || began.elapsed() > ANSWER_TIMEOUT {
            break found;
        }
        sleep(Duration::from_millis(200)).await;
    };
    let _ = annotate(None).await;
    daemons(answer.with_context(|| format!("the reporter of {node} has not answered; run nodevouch doctor"))?)
}

/// Makes a valid object name from a unit's name, with a number if it is in `taken`, and adds it to `taken`.
fn object_name(unit: &str, taken: &mut Names) -> String {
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

/// Returns the declarations as YAML, after a comment for each daemon that could not be declared in full.
fn manifests(found: &Daemons, mut taken: Names) -> Result<String> {
    let mut documents = Vec::new();
    let mut notes = String::new();
    for (daemon @ DiscoveredService { unit, user, uid, executable, children, files, enabled, problem }, selector) in
        found
    {
        if let Some(problem) = problem {
            let lacks = if is_declarable(daemon) { "has no StartupReceipt" } else { "is left out" };
            notes += &format!("# {}\n", printable(&format!("{unit} {lacks}: {problem}"), 1024));
        }
        if !is_declarable(daemon) {
            continue;
        }
        let name = object_name(unit, &mut taken);
        let sensitivity = known_units::suggested(&UnitName::qualify(unit));
        let children: Vec<_> = children.iter().map(|path| json!({"executable": path})).collect();
        let children = Some(children).filter(|children| !children.is_empty());
        let identity = json!({"unit": unit, "user": user, "uid": uid, "children": children, "sensitivity": sensitivity, "nodeSelector": selector});
        let files: Vec<_> = files.iter().map(|path| json!({"path": path})).collect();
        let receipt = json!({
            "daemon": name,
            "executable": executable.as_ref().map(|path| json!({"path": path})),
            "files": Some(files).filter(|files| !files.is_empty()),
            "requireEnabled": enabled.then_some(true),
        });
        let receipt = problem.is_none().then_some(("StartupReceipt", receipt));
        for (kind, mut spec) in [("DaemonIdentity", identity)].into_iter().chain(receipt) {
            if let Some(fields) = spec.as_object_mut() {
                fields.retain(|_, value| !value.is_null());
            }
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
