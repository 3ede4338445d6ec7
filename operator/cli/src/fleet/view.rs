//! The state of the fleet, read from the declarations' statuses.
//!
//! This module takes no verdict from a NodeReport, because only the operator knows whose evidence is fresh.
//! `node_reports` fills in the nodes that a status has no room to list.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use anyhow::{Result, anyhow, ensure};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use kube::{
    Api, Client, ResourceExt,
    api::{DynamicObject, ListParams},
};
use nodevouch_api::{
    CountOrPercent, DeclarationKey, DeclarationStatus, Kind, NodeCounts, Outcome, Reason, RebootReason, Spec, Verdict,
};
use nodevouch_cluster::within;
use nodevouch_control::{
    index::{JOINING, Summary},
    objects::NodeFacts,
    status::VALID_FOR,
    watchdog,
};
use nodevouch_model::plan::{Declaration, Plan, is_virtual, needs_coverage};
use serde::Deserialize;
use strum::VariantArray;

use super::slim_node::SlimNode;
use crate::cluster::{TIMEOUT, collect};

/// The margin in comparing a Node's age with a status's. Both are in whole seconds, and the Nodes were read first.
const AGE_MARGIN: Duration = Duration::from_secs(3);

/// The Nodes by name, without those that are terminating.
pub(super) type Nodes = BTreeMap<String, NodeView>;

#[derive(Clone)]
pub(super) struct NodeView {
    pub(super) facts: NodeFacts,
    /// The time since the Node was created.
    pub(super) age: Duration,
}

impl NodeView {
    /// Whether the operator counts the node's report as fresh. A Node has no field for that, but its `RebootRequired`
    /// condition turns `NoEvidence` within seconds when the report stops counting.
    pub(super) fn has_fresh_report(&self) -> bool {
        let is_without = |reason| matches!(reason, RebootReason::NoEvidence | RebootReason::StatusExpired);
        self.facts.reboot.as_ref().is_some_and(|found| !is_without(found.reason))
    }
}

/// One declaration, with its status and the nodes that it selects.
pub(super) struct DeclarationView {
    pub(super) key: DeclarationKey,
    /// `None` if the spec is invalid.
    pub(super) spec: Option<Spec>,
    /// `spec.daemon`, which is known even if the rest of the spec cannot be read.
    daemon: Option<String>,
    /// The status, or why it does not count: it is missing, is of an older generation, or has expired.
    pub(super) status: Result<DeclarationStatus, Outcome>,
    /// The nodes that it selects, by the labels that they have now. Declarations with the same nodes share the set.
    pub(super) selected: Arc<BTreeSet<String>>,
    /// The declaration cannot be verified on any node, so there is no telling which nodes it was meant for.
    pub(super) unverifiable: bool,
    /// A selected Node was created after the status was written.
    has_new_node: bool,
    /// The outcome on each selected node that is not verified, or not applicable. `None` until
    /// [`Reports::resolve`](super::node_reports::Reports::resolve) has been called.
    pub(super) resolved: Option<BTreeMap<String, Outcome>>,
}

/// What a declaration's status says of one node that it selects.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum NodeOutcome {
    Unverified(Outcome),
    /// The status lists no problem for this node, but there may be one: the list is cut short, the Nodes have changed
    /// since they were counted, or the node may still be joining.
    Unlisted,
    Verified,
}

pub(super) async fn nodes(client: &Client) -> Result<Nodes> {
    let read_node = |node: SlimNode| {
        let name = node.name_any();
        let (facts, age) = nodevouch_controller::node_facts(node.into(), &Default::default());
        (name, NodeView { facts, age })
    };
    let nodes = collect(&Api::all(client.clone()), read_node).await?;
    Ok(nodes.into_iter().filter(|(_, node)| !node.facts.terminating && !is_virtual(&node.facts.labels)).collect())
}

/// Returns the names of the Nodes that have the gate's taint.
pub(super) fn tainted(nodes: &Nodes) -> Vec<&String> {
    nodes.iter().filter(|(_, node)| node.facts.gate.tainted).map(|(name, _)| name).collect()
}

/// Returns the names of the Nodes that no DaemonIdentity selects, although one should.
pub(super) fn unselected<'a>(declarations: &[DeclarationView], nodes: &'a Nodes) -> Vec<&'a String> {
    let identities: Vec<_> =
        declarations.iter().filter(|declaration| declaration.key.kind == Kind::DaemonIdentity).collect();
    let expected = nodes.iter().filter(|(_, node)| needs_coverage(&node.facts.labels)).map(|(name, _)| name);
    expected.filter(|name| identities.iter().all(|identity| !identity.selected.contains(*name))).collect()
}

/// Returns those of `nodes` that match a label selector, which is written as for kubectl. Fails if there are none.
pub(super) async fn matching(client: &Client, nodes: &Nodes, selector: &str) -> Result<Nodes> {
    let listed =
        within(TIMEOUT, Api::<Node>::all(client.clone()).list_metadata(&ListParams::default().labels(selector)))
            .await?;
    let names = listed.iter().map(ResourceExt::name_any);
    let matching: Nodes = names.filter_map(|name| Some((name.clone(), nodes.get(&name)?.clone()))).collect();
    ensure!(!matching.is_empty(), "no Node matches {selector}");
    Ok(matching)
}

/// Lists the declarations of every kind.
pub(super) async fn declarations(client: &Client, nodes: &Nodes) -> Result<Vec<DeclarationView>> {
    let mut objects = Vec::new();
    for kind in Kind::VARIANTS {
        let listed =
            collect(&Api::<DynamicObject>::all_with(client.clone(), &kind.resource()), |object| (*kind, object)).await;
        objects.extend(listed.map_err(|error| match error.code() {
            Some(404) => anyhow!("this cluster does not know {kind}; install the chart"),
            _ => error.into(),
        })?);
    }
    Ok(read(objects, nodes, Timestamp::now()))
}

/// Reads each object's spec and status, and works out which of `nodes` it selects.
pub(super) fn read(objects: Vec<(Kind, DynamicObject)>, nodes: &Nodes, now: Timestamp) -> Vec<DeclarationView> {
    let mut all = BTreeMap::new();
    let mut declarations = BTreeMap::new();
    for (kind, object) in objects {
        let key = DeclarationKey::new(kind, &object.name_any());
        let declaration = Declaration::read(kind, "", &object.data["spec"]);
        all.insert(
            key.clone(),
            DeclarationView {
                key: key.clone(),
                spec: declaration.spec.clone().ok(),
                daemon: object.data["spec"]["daemon"].as_str().map(String::from),
                status: current_status(&object, now),
                selected: Arc::default(),
                unverifiable: false,
                has_new_node: false,
                resolved: None,
            },
        );
        declarations.insert(key, declaration);
    }
    let mut plan = Plan::compile(&declarations);
    plan.update_nodes(nodes.iter().map(|(name, node)| (&**name, &node.facts.labels)));
    for (key, target) in plan.entries() {
        if let Some(declared) = all.get_mut(key) {
            declared.unverifiable = target.is_err();
        }
    }
    let listed = Vec::from_iter(nodes);
    // The positions in `listed` of each declaration's nodes.
    let mut selections = BTreeMap::<_, Vec<_>>::new();
    for (position, (name, node)) in listed.iter().enumerate() {
        for (key, _) in plan.selecting(name, &node.facts.labels) {
            selections.entry(key).or_default().push(position);
        }
    }
    let mut sets = BTreeMap::<_, Arc<BTreeSet<_>>>::new();
    for (key, positions) in selections {
        let Some(declared) = all.get_mut(key) else { continue };
        let until = declared.status.as_ref().ok().and_then(|status| status.valid_until.as_ref());
        let status_age = until.and_then(|until| Duration::try_from(now.duration_since(until.0) + VALID_FOR).ok());
        let youngest = positions.iter().map(|position| listed[*position].1.age).min();
        declared.has_new_node =
            youngest.zip(status_age).is_some_and(|(age, status_age)| age.saturating_add(AGE_MARGIN) < status_age);
        let names = |positions: &Vec<usize>| Arc::new(positions.iter().map(|at| listed[*at].0.clone()).collect());
        declared.selected = sets.entry(positions).or_insert_with_key(names).clone();
    }
    all.into_values().collect()
}

/// Returns the object's status if that is of its current generation and has not expired.
fn current_status(object: &DynamicObject, now: Timestamp) -> Result<DeclarationStatus, Outcome> {
    let status = DeclarationStatus::deserialize(&object.data["status"]).ok();
    let Some(status) = status.filter(|status| Some(status.observed_generation) == object.metadata.generation) else {
        return Err(Outcome::new(
            Reason::AwaitingEvidence,
            "the operator has not seen this version of it; if that lasts, run nodevouch doctor",
        ));
    };
    let is_marked_expired = status.ready().is_some_and(|ready| ready.reason == Reason::StatusExpired);
    if is_marked_expired || status.valid_until.as_ref().is_none_or(|until| until.0 <= now) {
        return Err(watchdog::expired());
    }
    Ok(status)
}

impl DeclarationView {
    /// Returns the name of the daemon that the declaration is about, or `registry/NAME` for a registry.
    pub(super) fn subject(&self) -> String {
        match (&self.daemon, self.key.kind) {
            (Some(daemon), Kind::StartupReceipt | Kind::TrustBinding) => daemon.clone(),
            (_, Kind::IdentityRegistry) => format!("registry/{}", self.key.name),
            _ => self.key.name.clone(),
        }
    }

    /// Returns the status's counts of nodes. If there are none, every selected node counts as Unknown.
    pub(super) fn counts(&self) -> NodeCounts {
        let selected = self.selected.len() as u32;
        self.status.as_ref().ok().and_then(|status| status.nodes).unwrap_or(NodeCounts {
            selected,
            unknown: selected,
            ..Default::default()
        })
    }

    /// How many Unknown nodes the status names.
    pub(super) fn listed_unknown(&self) -> usize {
        let problems = self.status.iter().flat_map(|status| &status.problems);
        problems.filter(|problem| problem.verdict == Verdict::Unknown).count()
    }

    /// Whether the Nodes have changed since the operator counted them, or since they were read here.
    pub(super) fn is_miscounted(&self) -> bool {
        self.has_new_node || self.counts().selected as usize != self.selected.len()
    }

    /// Returns the worst outcome on any node. Unlike the Ready condition, it tolerates no node that is not verified.
    pub(super) fn outcome(&self) -> Outcome {
        let status = match &self.status {
            Ok(status) => status,
            Err(outcome) => return outcome.clone(),
        };
        match (status.problems.first(), status.ready()) {
            (Some(worst), _) => problem_outcome(worst.reason, worst.verdict, &worst.message),
            (None, _) if self.counts().joining > 0 => {
                Outcome::new(Reason::NodesJoining, "a new node has not reported yet")
            }
            (None, _) if self.is_miscounted() => {
                Outcome::new(Reason::AwaitingEvidence, "the operator has yet to count the Nodes as they now are")
            }
            (None, Some(ready)) => Outcome::new(ready.reason, &ready.message),
            (None, None) => Reason::Unrecognized.into(),
        }
    }

    /// Returns the outcome on a node. `None` if the declaration does not select it, or has not been resolved.
    pub(super) fn resolved_on(&self, node: &str) -> Option<Outcome> {
        let outcomes = self.resolved.as_ref().filter(|_| self.selected.contains(node))?;
        Some(outcomes.get(node).cloned().unwrap_or_else(|| Reason::Verified.into()))
    }

    /// Counts a resolved declaration again, as if `nodes` were the whole cluster.
    pub(super) fn narrow(&mut self, nodes: &Nodes) {
        Arc::make_mut(&mut self.selected).retain(|name| nodes.contains_key(name));
        self.has_new_node = false;
        let verdicts: Vec<_> =
            self.selected.iter().filter_map(|name| Some((&**name, self.resolved_on(name)?.into()))).collect();
        let summary =
            Summary::count(verdicts.iter().map(|(name, verdict)| (*name, verdict)), CountOrPercent::Count(0), true);
        if let (Ok(status), Some(narrowed)) = (&mut self.status, summary.update(None, 0, Timestamp::now())) {
            *status = narrowed;
        }
    }

    /// Returns what the status says of `node`. `None` if the declaration does not select it.
    pub(super) fn on_node(&self, node: &str, nodes: &Nodes) -> Option<NodeOutcome> {
        self.outcome_on(node, self.selected.contains(node), nodes)
    }

    /// Like [`Self::on_node`] for each of `nodes` in turn, in one pass over the selected nodes.
    pub(super) fn on_each_node(&self, nodes: &Nodes) -> impl Iterator<Item = Option<NodeOutcome>> {
        let mut selected = self.selected.iter().peekable();
        nodes.keys().map(move |node| {
            // Both collections are sorted, so the node is selected if it is the last name up to its own.
            let is_selected = std::iter::from_fn(|| selected.next_if(|name| *name <= node)).last() == Some(node);
            self.outcome_on(node, is_selected, nodes)
        })
    }

    fn outcome_on(&self, node: &str, is_selected: bool, nodes: &Nodes) -> Option<NodeOutcome> {
        if self.resolved.is_some() {
            let outcome = self.resolved_on(node)?;
            return Some(if outcome.verdict() == Verdict::Verified {
                NodeOutcome::Verified
            } else {
                NodeOutcome::Unverified(outcome)
            });
        }
        let status = match &self.status {
            Ok(status) => status,
            Err(outcome) => return is_selected.then(|| NodeOutcome::Unverified(outcome.clone())),
        };
        if let Some(problem) = status.problems.iter().find(|problem| problem.node == node) {
            return Some(NodeOutcome::Unverified(problem_outcome(problem.reason, problem.verdict, &problem.message)));
        }
        if !is_selected {
            return None;
        }
        let counts = self.counts();
        let list_is_cut_short = (counts.failed + counts.unknown) as usize > status.problems.len();
        let may_be_joining = counts.joining > 0 && nodes.get(node).is_none_or(|node| node.age < JOINING);
        Some(if list_is_cut_short || self.is_miscounted() || may_be_joining {
            NodeOutcome::Unlisted
        } else {
            NodeOutcome::Verified
        })
    }
}

/// Returns the outcome of a problem in a status. A newer operator may give a reason that this release does not know, or
/// pairs with another verdict. That becomes `Unrecognized`, so that a problem is never shown as Verified.
fn problem_outcome(reason: Reason, verdict: Verdict, message: &str) -> Outcome {
    let is_understood = reason.verdict() == verdict && verdict != Verdict::Verified;
    Outcome::new(if is_understood { reason } else { Reason::Unrecognized }, message)
}

/// Groups the declarations by the daemon that they are about.
pub(super) fn by_subject(declarations: &[DeclarationView]) -> BTreeMap<String, Vec<&DeclarationView>> {
    let mut rows = BTreeMap::<_, Vec<_>>::new();
    for declaration in declarations {
        rows.entry(declaration.subject()).or_default().push(declaration);
    }
    rows
}

#[cfg(test)]
mod tests {
    use nodevouch_control::index::NodeVerdict;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_binding_that_cannot_be_read_is_still_shown_under_its_daemon() {
        let object = json!({"metadata": {"name": "b"}, "spec": {"daemon": "d", "newer": 1}});
        let objects = vec![(Kind::TrustBinding, Deserialize::deserialize(&object).unwrap())];
        let declared = read(objects, &Nodes::new(), Timestamp::UNIX_EPOCH);
        assert_eq!((&*declared[0].subject(), declared[0].unverifiable), ("d", true));
    }

    #[test]
    fn a_status_vouches_only_for_the_nodes_that_it_has_counted() {
        let summary = Summary::count([("n0", &NodeVerdict::Verified)].into_iter(), CountOrPercent::Count(0), false);
        let status = summary.update(None, 1, Timestamp::UNIX_EPOCH);
        let object = json!({"metadata": {"name": "d", "generation": 1}, "spec": {"unit": "d", "user": "root"}, "status": status});
        let verdict = |ages: &[u64]| {
            let node = |(index, age): (usize, &u64)| {
                (format!("n{index}"), NodeView { facts: Default::default(), age: Duration::from_secs(*age) })
            };
            let nodes = ages.iter().enumerate().map(node).collect();
            let now = Timestamp::UNIX_EPOCH + Duration::from_secs(20);
            let declared = read(vec![(Kind::DaemonIdentity, Deserialize::deserialize(&object).unwrap())], &nodes, now);
            (declared[0].outcome().verdict(), declared[0].on_node("n0", &nodes).unwrap())
        };
        assert_eq!(verdict(&[20]), (Verdict::Verified, NodeOutcome::Verified));
        assert_eq!(verdict(&[99, 99]), (Verdict::Unknown, NodeOutcome::Unlisted));
        assert_eq!(verdict(&[5]), (Verdict::Unknown, NodeOutcome::Unlisted));
    }
}
