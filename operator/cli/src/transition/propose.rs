//! `nodevouch propose` and `nodevouch retry`: build a proposal's spec from flags, or from an earlier proposal.

use std::{collections::BTreeSet, process::ExitCode};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use kube::{Api, ResourceExt, api::ListParams};
use nodevouch_api::{
    Action, DesiredState, Drain, DurationString, InvalidSpec, NodeReport, ObjectName, Override, Phase,
    TransitionProposal, TransitionProposalSpec, Until,
};
use nodevouch_cluster::within;
use nodevouch_model::{
    action::{ActionTraits, HostOp},
    whole_seconds,
};
use serde_json::{Map, Value, json};

use super::{named::NamedProposal, stale, submit::Submission};
use crate::{
    cluster::{Cluster, TIMEOUT},
    parse::{key_value, validated},
};

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_parser = action, help = format!("One of {}", action_names()))]
    action: Action,
    /// The DaemonIdentity, or for Provision the IdentityRegistry. Start, Restart and Reload take several, and Reboot none
    #[arg(value_name = "DAEMON")]
    daemons: Vec<String>,
    /// For Restart and Reload: only where a daemon is stale. With no DAEMON, take every daemon that is stale somewhere
    #[arg(long, visible_alias = "only-if-stale", conflicts_with = "only_if_reason")]
    stale: bool,
    /// For Reboot: only the nodes that require one
    #[arg(long)]
    if_required: bool,
    /// For SetOverride: LeaveAlone, Stopped or Absent
    #[arg(long, value_name = "STATE", value_parser = desired)]
    desired: Option<DesiredState>,
    /// When the stop or the override ends: a time, a duration from now, NextBoot or Explicit. After a Stop that does
    /// not end with a boot, the daemon is started again [default: NextBoot]
    #[arg(long, value_name = "END", value_parser = until)]
    until: Option<Until>,
    /// For ApplyChange: a directive and its value. May be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = key_value)]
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

/// The flags that every action takes: the reason, the nodes and the pace of the rollout.
#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Scope {
    /// Why, for the approvers and the record
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Only this node. May be repeated
    #[arg(long, value_name = "NAME", conflicts_with = "selector", value_parser = validated::<ObjectName>)]
    node: Vec<ObjectName>,
    /// Only the nodes with these labels
    #[arg(long, short = 'l', value_name = "KEY=VALUE,…", value_delimiter = ',', value_parser = key_value)]
    selector: Vec<(String, String)>,
    /// Only the nodes that show this reason, such as ExecutableReplaced. May be repeated
    #[arg(long, value_name = "REASON", value_delimiter = ',')]
    only_if_reason: Vec<String>,
    /// How many nodes may be in transition, down or unknown at once: a count or a percentage [default: 1]
    #[arg(long, value_name = "COUNT")]
    max_unavailable: Option<String>,
    /// A node label. --max-unavailable then applies to each of its values
    #[arg(long, value_name = "KEY")]
    per_topology: Option<String>,
    /// How long the daemon must stay verified on each node [default: 30s]
    #[arg(long, value_name = "DURATION")]
    soak: Option<DurationString>,
    /// How long the daemon may take to be verified [default: 5m, and for Reboot 15m]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<DurationString>,
    /// None, Cordon or Evict [default: None, and for Reboot Evict]
    #[arg(long, value_name = "MODE")]
    drain: Option<Drain>,
    /// Cordon each node, and wait for its pods with these labels to finish
    #[arg(long, value_name = "KEY=VALUE,…", value_delimiter = ',', value_parser = key_value)]
    wait_for_pods: Vec<(String, String)>,
    /// Pause after this many nodes, until someone resumes
    #[arg(long, value_name = "COUNT")]
    pause_after: Option<u32>,
}

#[derive(clap::Args)]
pub struct RetryArgs {
    #[command(flatten)]
    earlier: NamedProposal,
    #[command(flatten)]
    submission: Submission,
}

fn action_names() -> String {
    <Action as strum::VariantArray>::VARIANTS.iter().map(Action::to_string).collect::<Vec<_>>().join(", ")
}

/// Parses an action's name, in upper or lower case, and with or without hyphens.
fn action(word: &str) -> Result<Action, String> {
    word.replace('-', "").parse().map_err(|_| format!("must be one of {}", action_names()))
}

fn desired(word: &str) -> Result<DesiredState, &'static str> {
    word.replace('-', "").parse().map_err(|_| "must be LeaveAlone, Stopped or Absent")
}

/// Parses the end of an override. A word is read like an action's name, and a duration becomes the time that far from now.
fn until(text: &str) -> Result<Until, String> {
    let is_meant = |end: &Until| String::from(*end).eq_ignore_ascii_case(&text.replace('-', ""));
    if let Some(end) = [Until::NextBoot, Until::Explicit].into_iter().find(is_meant) {
        return Ok(end);
    }
    let ahead = text.parse::<DurationString>().ok().and_then(|span| Timestamp::now().checked_add(span.duration()).ok());
    ahead.map_or_else(|| text.parse(), |time| Ok(Until::Time(whole_seconds(time).0)))
}

/// Collects the `KEY=VALUE` pairs of a flag, and refuses a repeated key. `None` if there are no pairs.
fn to_map(flag: &str, pairs: &[(String, String)]) -> Result<Option<Map<String, Value>>, InvalidSpec> {
    let map: Map<_, _> = pairs.iter().map(|(key, value)| (key.clone(), json!(value))).collect();
    if map.len() < pairs.len() {
        return Err(InvalidSpec { field: flag.into(), problem: "names one key twice".into() });
    }
    Ok((!map.is_empty()).then_some(map))
}

impl Scope {
    /// Adds these flags to `spec`, which has the action and that action's own fields, and validates the result.
    pub(super) fn complete(&self, mut spec: Value) -> Result<TransitionProposalSpec, InvalidSpec> {
        let max_unavailable =
            self.max_unavailable.as_ref().map(|text| text.parse::<u64>().map_or(json!(text), Value::from));
        if let Some(reason) = &self.reason {
            spec["reason"] = json!(reason);
        }
        spec["nodeSelector"] =
            json!(to_map("--selector", &self.selector)?.map(|labels| json!({"matchLabels": labels})));
        spec["nodeName"] = json!((self.node.len() == 1).then(|| &self.node[0]));
        spec["nodeNames"] = json!((self.node.len() > 1).then_some(&self.node));
        spec["onlyIfReason"] = json!(self.only_if_reason);
        spec["rollout"] = json!({
            "maxUnavailable": max_unavailable,
            "perTopology": self.per_topology,
            "soak": self.soak,
            "timeout": self.timeout,
            "drain": self.drain,
            "waitForPods": to_map("--wait-for-pods", &self.wait_for_pods)?.map(|labels| json!({"matchLabels": labels})),
            "pauseAfter": self.pause_after,
        });
        TransitionProposalSpec::parse(&spec)
    }
}

pub(super) async fn propose(args: &Args) -> Result<ExitCode> {
    let requested_override = args.desired.map(|desired| Override { desired, until: args.until, then_start: false });
    let mut spec = json!({
        "action": args.action,
        "override": requested_override,
        "until": args.until.filter(|_| requested_override.is_none()),
        "change": to_map("--set", &args.set)?,
        "generation": args.generation,
        "onlyIfStale": args.stale,
        "onlyIfRequired": args.if_required,
    });
    let takes_all_stale = args.stale && args.daemons.is_empty();
    match &args.daemons[..] {
        // The placeholder lets the other flags be validated before the cluster is asked.
        [] if takes_all_stale => spec["daemons"] = json!(["stale"]),
        [] => {}
        [registry] if ActionTraits::of(args.action).host_op(requested_override) == HostOp::Provision => {
            spec["registry"] = json!(registry)
        }
        [daemon] => spec["daemon"] = json!(daemon),
        several => spec["daemons"] = json!(several),
    }
    let mut spec = args.scope.complete(spec)?;
    if takes_all_stale {
        let choice = stale::choose(args.cluster.connect().await?, &spec, args.submission.only_prints()).await?;
        choice.left_out.iter().for_each(|line| eprintln!("{line}"));
        if choice.daemons.is_empty() {
            ensure!(choice.left_out.is_empty(), "every stale daemon was left out, for the reasons above");
            eprintln!("No daemon is known to be stale, so nothing is proposed.");
            return Ok(ExitCode::SUCCESS);
        }
        spec.daemons = Some(choice.daemons);
    }
    args.submission.submit(spec, &args.cluster).await
}

/// Proposes the same again, for the nodes on which the earlier proposal failed or never started.
pub(super) async fn retry(RetryArgs { earlier, submission }: &RetryArgs) -> Result<ExitCode> {
    let (proposals, TransitionProposal { spec, status, .. }) = earlier.get().await?;
    let status = status.unwrap_or_default();
    let name = &earlier.name;
    ensure!(status.phase.is_final(), "{name} is {}; cancel it, or wait for its end", status.phase);
    ensure!(status.phase != Phase::Succeeded, "{name} has succeeded, and left no node undone");
    ensure!(status.nodes.compact.is_none(), "{name} has lost the list of its nodes; propose it anew");
    let mut spec = TransitionProposalSpec { paused: false, cancelled: false, dry_run: false, author: None, ..spec };
    if !status.nodes.is_empty() {
        // A node that failed may no longer meet the proposal's condition, and would then be skipped with no proof.
        if !status.nodes.failed.is_empty() {
            spec.only_if_reason.clear();
            spec.only_if_stale = false;
            spec.only_if_required = false;
        }
        let reports = Api::<NodeReport>::all(proposals.into_client());
        let existing = within(TIMEOUT, reports.list_metadata(&ListParams::default())).await?;
        let existing: BTreeSet<_> = existing.iter().map(ResourceExt::name_any).collect();
        let undone = status.nodes.failed.iter().map(|failure| failure.node.clone()).chain(status.nodes.pending);
        let undone: Vec<_> = undone.filter(|node| existing.contains(node)).collect();
        ensure!(!undone.is_empty(), "{name} has left no node undone that still exists");
        spec.node_selector = None;
        spec.node_name = None;
        spec.node_names = Some(undone);
    }
    submission.submit(spec, &earlier.cluster).await
}
