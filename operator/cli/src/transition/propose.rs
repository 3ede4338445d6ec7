//! `nodevouch propose` and `nodevouch retry`.

use std::{collections::BTreeSet, process::ExitCode};

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, ListParams, ObjectMeta, PostParams},
};
use nodevouch_api::{
    Action, DesiredState, Drain, DurationString, InvalidSpec, NodeReport, ObjectName, Override, Phase,
    TransitionProposal, TransitionProposalSpec, Until,
};
use nodevouch_cluster::within;
use nodevouch_control::decision::START_WITHIN;
use nodevouch_model::whole_seconds;
use serde_json::{Map, Value, json};

use super::{Cluster, Named, TIMEOUT, follow, show};
use crate::{FAILURE, finish, pair, text};

#[derive(clap::Args)]
pub struct Args {
    /// Start, Restart, Reload, Stop, SetOverride, LiftOverride, ApplyChange, SwitchGeneration, Rollback, Resolve or Provision
    #[arg(value_parser = action)]
    action: Action,
    /// The DaemonIdentity, or for Provision the IdentityRegistry
    daemon: String,
    /// For SetOverride: LeaveAlone, Stopped or Absent
    #[arg(long, value_name = "STATE", value_parser = desired)]
    desired: Option<DesiredState>,
    /// When that override ends: a time, a duration from now, NextBoot or Explicit [default: NextBoot]
    #[arg(long, value_name = "END", requires = "desired", value_parser = until)]
    until: Option<Until>,
    /// For ApplyChange: a directive and its value. May be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    set: Vec<(String, String)>,
    /// For SwitchGeneration: its number
    #[arg(long, value_name = "NUMBER")]
    generation: Option<u32>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    submission: Submission,
    #[command(flatten)]
    cluster: Cluster,
}

/// What every action takes.
#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Scope {
    /// Why, for the approvers and the record
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Only this node. May be repeated
    #[arg(long, value_name = "NAME", conflicts_with = "selector", value_parser = text::<ObjectName>)]
    node: Vec<ObjectName>,
    /// Only the nodes with these labels
    #[arg(long, short = 'l', value_name = "KEY=VALUE,…", value_delimiter = ',', value_parser = pair)]
    selector: Vec<(String, String)>,
    /// Only the nodes that show this reason, such as ExecutableReplaced. May be repeated
    #[arg(long, value_name = "REASON", value_delimiter = ',')]
    only_if_reason: Vec<String>,
    /// How many nodes at once: a count or a percentage [default: 1]
    #[arg(long, value_name = "COUNT")]
    max_unavailable: Option<String>,
    /// A node label. That many then go at once for each of its values
    #[arg(long, value_name = "KEY")]
    per_topology: Option<String>,
    /// How long the daemon must stay verified on each node [default: 30s]
    #[arg(long, value_name = "DURATION")]
    soak: Option<DurationString>,
    /// How long it may take to be verified [default: 5m]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<DurationString>,
    /// None, Cordon or Evict [default: None]
    #[arg(long, value_name = "MODE")]
    drain: Option<Drain>,
}

#[derive(clap::Args)]
pub struct RetryArgs {
    #[command(flatten)]
    earlier: Named,
    #[command(flatten)]
    submission: Submission,
}

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Submission {
    /// What to call the new proposal [default: the action, the daemon and the time]
    #[arg(long = "name", value_name = "NAME", value_parser = text::<ObjectName>)]
    new_name: Option<ObjectName>,
    /// Expire unless the first node has started by then [default: 23h, and with --output never]
    #[arg(long, value_name = "DURATION")]
    start_within: Option<DurationString>,
    /// Show what would be decided, and do nothing
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,
    /// Wait until it has ended
    #[arg(long, conflicts_with = "output")]
    wait: bool,
    /// Print the manifest, and create nothing
    #[arg(long, short)]
    output: Option<Format>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Format {
    Yaml,
    Json,
}

/// In any case, and with or without hyphens.
fn action(word: &str) -> Result<Action, String> {
    let all = || <Action as strum::VariantArray>::VARIANTS.iter().map(Action::to_string).collect::<Vec<_>>().join(", ");
    word.replace('-', "").parse().map_err(|_| format!("must be one of {}", all()))
}

fn desired(word: &str) -> Result<DesiredState, &'static str> {
    word.replace('-', "").parse().map_err(|_| "must be LeaveAlone, Stopped or Absent")
}

fn until(text: &str) -> Result<Until, String> {
    let ahead = text.parse::<DurationString>().ok().and_then(|span| Timestamp::now().checked_add(span.duration()).ok());
    ahead.map_or_else(|| text.parse(), |time| Ok(Until::Time(whole_seconds(time).0)))
}

/// Nothing, for none.
fn distinct(flag: &str, pairs: &[(String, String)]) -> Result<Option<Map<String, Value>>, InvalidSpec> {
    let map: Map<_, _> = pairs.iter().map(|(key, value)| (key.clone(), json!(value))).collect();
    let twice = InvalidSpec { field: flag.into(), problem: "names one key twice".into() };
    if map.len() < pairs.len() { Err(twice) } else { Ok(Some(map).filter(|map| !map.is_empty())) }
}

impl Scope {
    /// `spec` has the action, and what is particular to it.
    pub(super) fn complete(&self, mut spec: Value) -> Result<TransitionProposalSpec, InvalidSpec> {
        let width = self.max_unavailable.as_ref().map(|text| text.parse::<u64>().map_or(json!(text), Value::from));
        spec["reason"] = self.reason.as_ref().map_or(spec["reason"].take(), |reason| json!(reason));
        spec["nodeSelector"] =
            json!(distinct("--selector", &self.selector)?.map(|labels| json!({"matchLabels": labels})));
        spec["nodeName"] = json!((self.node.len() == 1).then(|| &self.node[0]));
        spec["nodeNames"] = json!((self.node.len() > 1).then_some(&self.node));
        spec["onlyIfReason"] = json!(self.only_if_reason);
        spec["rollout"] = json!({
            "maxUnavailable": width, "perTopology": self.per_topology, "soak": self.soak, "timeout": self.timeout, "drain": self.drain,
        });
        TransitionProposalSpec::parse(&spec)
    }
}

pub(super) async fn propose(args: &Args) -> Result<ExitCode> {
    let spec = args.scope.complete(json!({
        (if args.action == Action::Provision { "registry" } else { "daemon" }): args.daemon,
        "action": args.action,
        "override": args.desired.map(|desired| Override { desired, until: args.until }),
        "change": distinct("--set", &args.set)?,
        "generation": args.generation,
    }))?;
    args.submission.submit(spec, &args.cluster).await
}

pub(super) async fn retry(RetryArgs { earlier, submission }: &RetryArgs) -> Result<ExitCode> {
    let (proposals, TransitionProposal { spec, status, .. }) = earlier.get().await?;
    let (status, name) = (status.unwrap_or_default(), &earlier.name);
    ensure!(status.phase.is_final(), "{name} is {}; cancel it, or wait for its end", status.phase);
    ensure!(status.phase != Phase::Succeeded, "{name} has succeeded, and left no node undone");
    let mut spec = TransitionProposalSpec { paused: false, cancelled: false, dry_run: false, author: None, ..spec };
    if !status.nodes.is_empty() {
        // A node on which it failed shows another reason by now, and must not be passed over for that.
        if !status.nodes.failed.is_empty() {
            spec.only_if_reason.clear();
        }
        let reports = Api::<NodeReport>::all(proposals.into_client());
        let existing = within(TIMEOUT, reports.list_metadata(&ListParams::default())).await?;
        let existing: BTreeSet<_> = existing.iter().map(ResourceExt::name_any).collect();
        let undone = status.nodes.failed.iter().map(|failure| failure.node.clone()).chain(status.nodes.pending);
        let undone: Vec<_> = undone.filter(|node| existing.contains(node)).collect();
        ensure!(!undone.is_empty(), "{name} has left no node undone that still exists");
        (spec.node_selector, spec.node_name, spec.node_names) = (None, None, Some(undone));
    }
    submission.submit(spec, &earlier.cluster).await
}

impl Submission {
    /// Only prints the manifest.
    pub(super) fn printing(new_name: Option<ObjectName>, format: Format) -> Self {
        Self { new_name, start_within: None, dry_run: false, wait: false, output: Some(format) }
    }

    pub(super) async fn submit(&self, spec: TransitionProposalSpec, cluster: &Cluster) -> Result<ExitCode> {
        let (now, within_default) = (Timestamp::now(), self.output.is_none().then_some(START_WITHIN));
        let not_after: Option<Time> = match self.start_within.as_ref().map(DurationString::duration).or(within_default)
        {
            Some(span) => Some(whole_seconds(now.checked_add(span)?)),
            None => None,
        };
        let stem = format!("{}-{:.200}", spec.action, spec.subject().name).to_lowercase();
        let dated = format!("{}-{}", stem.trim_end_matches(['.', '-']), now.strftime("%Y%m%d-%H%M%S"));
        let metadata = match (&self.new_name, self.output) {
            (Some(name), _) => ObjectMeta { name: Some(name.to_string()), ..Default::default() },
            (None, Some(_)) => ObjectMeta { name: Some(dated), ..Default::default() },
            (None, None) => ObjectMeta { generate_name: Some(format!("{dated}-")), ..Default::default() },
        };
        let spec = TransitionProposalSpec { dry_run: self.dry_run, not_after, ..spec };
        let proposal = TransitionProposal { metadata, spec, status: None };
        match self.output {
            Some(Format::Yaml) => Ok(finish(&serde_yaml::to_string(&proposal)?, ExitCode::SUCCESS)),
            Some(Format::Json) => Ok(finish(&serde_json::to_string_pretty(&proposal)?, ExitCode::SUCCESS)),
            None => self.create(&Api::all(cluster.connect().await?), &proposal).await,
        }
    }

    async fn create(&self, proposals: &Api<TransitionProposal>, proposal: &TransitionProposal) -> Result<ExitCode> {
        let created = within(TIMEOUT, proposals.create(&PostParams::default(), proposal)).await?;
        let decided = follow::until(proposals, &created, |status| status.phase != Phase::Pending).await;
        if self.dry_run {
            let _ = within(TIMEOUT, proposals.delete(&created.name_any(), &DeleteParams::default())).await;
        }
        let decided = decided?;
        let code = |phase| {
            if matches!(phase, Phase::Rejected | Phase::Failed | Phase::Expired) {
                FAILURE.into()
            } else {
                ExitCode::SUCCESS
            }
        };
        let phase = decided.status.as_ref().map_or(Phase::Pending, |status| status.phase);
        let shown = finish(&show::proposal(&decided), code(phase));
        if !self.wait {
            return Ok(shown);
        }
        let status = follow::to_the_end(proposals, &decided).await?;
        let said = format!("{} {}: {}", created.name_any(), status.phase, status.message);
        if status.phase == Phase::Succeeded { Ok(finish(&said, shown)) } else { bail!(said) }
    }
}
