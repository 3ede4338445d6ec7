//! `nodevouch plan`: says what a set of manifests would change on the cluster's nodes. It changes nothing.

use std::{
    collections::{BTreeMap, BTreeSet},
    process::ExitCode,
};

use anyhow::Result;
use kube::Api;
use nodevouch_api::{DeclarationKey, Gate, Kind, Spec, TransitionPolicy, TransitionPolicySpec, printable};
use nodevouch_cluster::within;
use nodevouch_model::{
    loosening,
    plan::{Declaration, Declarations, Plan, refuse_excess},
};
use serde::Serialize;
use serde_json::json;

use super::{
    format::name_nodes,
    view::{self, DeclarationView, NodeOutcome, Nodes},
};
use crate::{
    cluster::{Cluster, TIMEOUT},
    exit::finish,
    manifests,
    output::{Output, table},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: manifests::Args,
    /// Keep what the cluster has and the input lacks, as kubectl apply does [default: count that as deleted]
    #[arg(long)]
    keep_others: bool,
    /// How to print the changes. JSON has every node
    #[arg(long, short, default_value = "table")]
    output: Output,
    #[command(flatten)]
    cluster: Cluster,
}

/// What would happen to a node.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "change")]
enum Effect {
    Gains,
    Loses,
    /// The node would have to verify a new version of the declaration.
    VerifiesAgain,
    GainsGate {
        gate: Gate,
    },
    LosesGate {
        gate: Gate,
    },
}

impl Effect {
    fn in_words(self) -> String {
        match self {
            Self::Gains => "+ gain it".into(),
            Self::Loses => "- lose it".into(),
            Self::VerifiesAgain => "~ verify its new version".into(),
            Self::GainsGate { gate } => format!("+ gain its gate {gate}"),
            Self::LosesGate { gate } => format!("- lose its gate {gate}"),
        }
    }
}

/// The nodes on which each declaration would have each effect.
type Changes<'a> = BTreeMap<(DeclarationKey, Effect), Vec<&'a String>>;

/// One version of the cluster's declarations.
struct Version {
    declarations: Declarations,
    plan: Plan,
}

impl Version {
    fn new(declarations: Declarations, nodes: &Nodes) -> Self {
        let mut plan = Plan::compile(&declarations);
        plan.update_nodes(nodes.iter().map(|(name, node)| (&**name, &node.facts.labels)));
        Self { declarations, plan }
    }

    fn spec(&self, key: &DeclarationKey) -> Option<&Spec> {
        self.declarations.get(key)?.spec.as_ref().ok()
    }

    fn gate(&self, key: &DeclarationKey) -> Option<Gate> {
        let Spec::Identity(spec) = self.spec(key)? else { return None };
        Some(spec.gate()).filter(|gate| *gate != Gate::None)
    }
}

pub(super) async fn run(args: &Args) -> Result<ExitCode> {
    let manifests = match args.input.read_any() {
        Ok(manifests) => manifests,
        Err(errors) => return Ok(manifests::refuse(&errors)),
    };
    let client = args.cluster.connect().await?;
    let nodes = view::nodes(&client).await?;
    let live = view::declarations(&client, &nodes).await?;
    let live_policy = within(TIMEOUT, Api::<TransitionPolicy>::all(client).get_opt(TransitionPolicySpec::NAME)).await?;
    let old_policy = live_policy.map(|policy| policy.spec).unwrap_or_default();
    let new_policy = manifests.policy().or(args.keep_others.then_some(&old_policy)).cloned().unwrap_or_default();

    let stored = live.iter().filter_map(|one| Some((one.key.clone(), Declaration::offline(one.spec.clone()?))));
    let old = Version::new(stored.collect(), &nodes);
    let mut wanted = if args.keep_others { old.declarations.clone() } else { Declarations::new() };
    wanted.extend(manifests.declarations);
    let new = Version::new(wanted, &nodes);

    let (changes, mut warnings) = compare(&old, &new, &nodes);
    warnings.extend(newly_gated_failures(&changes, &live, &nodes));
    let of_declarations = old
        .declarations
        .keys()
        .filter_map(|key| Some((key.to_string(), loosening::of_declaration(old.spec(key)?, new.spec(key)))));
    let of_policy =
        (format!("TransitionPolicy/{}", TransitionPolicySpec::NAME), loosening::of_policy(&old_policy, &new_policy));
    let loosenings: Vec<_> = of_declarations
        .chain([of_policy])
        .flat_map(|(object, all)| all.into_iter().map(move |one| format!("{object}: {one}")))
        .collect();
    let text = match args.output {
        Output::Json => as_json(&changes, &loosenings, &warnings),
        Output::Table => as_text(&changes, &loosenings, &warnings),
    };
    Ok(finish(&text, ExitCode::SUCCESS))
}

/// Returns the changes, and a warning for each thing that would not work out.
fn compare<'a>(old: &Version, new: &Version, nodes: &'a Nodes) -> (Changes<'a>, Vec<String>) {
    let mut changes = Changes::new();
    let mut selecting_some = BTreeSet::new();
    let mut without_room = BTreeMap::<_, Vec<_>>::new();
    let mut abandoned = Vec::new();
    for (name, node) in nodes {
        let before: BTreeMap<_, _> = old.plan.selecting(name, &node.facts.labels).into_iter().collect();
        let mut after = new.plan.selecting(name, &node.facts.labels);
        selecting_some.extend(after.iter().map(|(key, _)| *key));
        for (key, outcome) in refuse_excess(&mut after, |key| before.contains_key(key)) {
            without_room.entry((key, outcome.reason)).or_default().push(name);
        }
        let after = BTreeMap::from_iter(after);
        for key in BTreeSet::from_iter(before.keys().chain(after.keys()).copied()) {
            let effect = match (before.get(key), after.get(key)) {
                (None, _) => Some(Effect::Gains),
                (_, None) => Some(Effect::Loses),
                (Some(was), Some(is)) => (was.digest() != is.digest()).then_some(Effect::VerifiesAgain),
            };
            let old_gate = old.gate(key).filter(|_| before.contains_key(key));
            let new_gate = new.gate(key).filter(|_| after.contains_key(key));
            let of_gate =
                [old_gate.map(|gate| Effect::LosesGate { gate }), new_gate.map(|gate| Effect::GainsGate { gate })];
            for effect in effect.into_iter().chain(of_gate.into_iter().flatten().filter(|_| old_gate != new_gate)) {
                changes.entry((key.clone(), effect)).or_default().push(name);
            }
        }
        let has_daemon = |keys: &BTreeMap<&DeclarationKey, _>| keys.keys().any(|key| key.kind == Kind::DaemonIdentity);
        if has_daemon(&before) && !has_daemon(&after) {
            abandoned.push(name);
        }
    }
    let mut warnings = Vec::new();
    for (key, target) in new.plan.entries() {
        match target {
            Err(outcome) => warnings.push(format!("{key} would be {}: {}", outcome.reason, outcome.message())),
            Ok(_) if !selecting_some.contains(key) => warnings.push(format!("{key} would select no node")),
            Ok(_) => {}
        }
    }
    warnings.extend(
        without_room
            .iter()
            .map(|((key, reason), nodes)| format!("{key} would be {reason} on {}", name_nodes(nodes, nodes.len()))),
    );
    if !abandoned.is_empty() {
        warnings.push(format!("no daemon would be checked on {} any more", name_nodes(&abandoned, abandoned.len())));
    }
    (changes, warnings)
}

/// Warns of the nodes that would gain a gate which can taint them, and on which its daemon is not verified now.
fn newly_gated_failures(changes: &Changes, live: &[DeclarationView], nodes: &Nodes) -> Vec<String> {
    let warning = |((key, effect), gated): (&(DeclarationKey, Effect), &Vec<&String>)| {
        let own: Vec<_> = live.iter().filter(|declaration| declaration.subject() == key.name).collect();
        let fails = |declaration: &&DeclarationView, node: &str| matches!(declaration.on_node(node, nodes), Some(NodeOutcome::Unverified(outcome)) if !outcome.reason.is_stale());
        let failing: Vec<_> =
            gated.iter().filter(|node| own.iter().any(|declaration| fails(declaration, node))).collect();
        let can_taint = matches!(effect, Effect::GainsGate { gate: Gate::Startup | Gate::Continuous });
        (can_taint && !failing.is_empty()).then(|| {
            format!(
                "{} is not verified on {} now, so its gate may taint there",
                key.name,
                name_nodes(&failing, failing.len())
            )
        })
    };
    changes.iter().filter_map(warning).collect()
}

fn as_json(changes: &Changes, loosenings: &[String], warnings: &[String]) -> String {
    let change = |((key, effect), nodes): (&(DeclarationKey, Effect), _)| {
        let mut change = json!(effect);
        change["declaration"] = json!(key.to_string());
        change["nodes"] = json!(nodes);
        change
    };
    format!(
        "{:#}",
        json!({"changes": changes.iter().map(change).collect::<Vec<_>>(), "loosenings": loosenings, "warnings": warnings})
    )
}

fn as_text(changes: &Changes, loosenings: &[String], warnings: &[String]) -> String {
    let rows = changes.iter().map(|((key, effect), nodes)| {
        [key.to_string(), effect.in_words(), nodes.len().to_string(), name_nodes(nodes, nodes.len())]
    });
    let mut text = if changes.is_empty() {
        "No node would gain or lose a declaration or a gate.".into()
    } else {
        table(["DECLARATION", "NODES WOULD", "COUNT", "NODES"], rows)
    };
    for (label, lines) in [("Loosened", loosenings), ("Warning", warnings)] {
        if !lines.is_empty() {
            text.push('\n');
        }
        text.extend(lines.iter().map(|line| format!("\n{label:10}{}", printable(line, 1024))));
    }
    text
}
