//! The fleet as its declarations' statuses tell it. Only the operator knows whose evidence is fresh, so no verdict is
//! taken from a NodeReport.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use kube::{Api, Client, ResourceExt, api::DynamicObject};
use nodevouch_api::{DeclarationKey, DeclarationStatus, Kind, NodeCounts, Outcome, Reason, Spec, Verdict};
use nodevouch_control::{index::JOINING, objects::NodeFacts, status::VALID_FOR};
use nodevouch_model::plan::{Declaration, Plan};
use serde::Deserialize;
use strum::VariantArray;

use crate::cluster::collect;

/// Both times are in whole seconds, and the Nodes were read first.
const COARSE: Duration = Duration::from_secs(3);

/// Each with its age. Those that are terminating count for nothing.
pub(super) type Nodes = BTreeMap<String, (NodeFacts, Duration)>;

pub(super) struct Declared {
    pub(super) key: DeclarationKey,
    pub(super) spec: Option<Spec>,
    /// The one that it names, even if the rest of its spec cannot be read.
    daemon: Option<String>,
    /// Or else why none stands.
    pub(super) status: Result<DeclarationStatus, Outcome>,
    /// By the labels that the Nodes have now.
    pub(super) selected: BTreeSet<String>,
    /// It can be proven nowhere, so it may have been meant for any node.
    pub(super) unprovable: bool,
    /// A selected Node is younger than the status.
    has_newcomer: bool,
}

/// One declaration on one node that it selects.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Cell {
    Unverified(Outcome),
    /// The status counts more problems than it lists, and this node may be one of them.
    Unlisted,
    Verified,
}

pub(super) async fn nodes(client: &Client) -> Result<Nodes> {
    let nodes =
        collect(&Api::<Node>::all(client.clone()), |node| (node.name_any(), nodevouch_controller::node_facts(node)))
            .await?;
    Ok(nodes.into_iter().filter(|(_, (facts, _))| !facts.terminating).collect())
}

pub(super) async fn declarations(client: &Client, nodes: &Nodes) -> Result<Vec<Declared>> {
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

pub(super) fn read(objects: Vec<(Kind, DynamicObject)>, nodes: &Nodes, now: Timestamp) -> Vec<Declared> {
    let (mut all, mut declarations) = (BTreeMap::new(), BTreeMap::new());
    for (kind, object) in objects {
        let (key, declaration) =
            (DeclarationKey::new(kind, &object.name_any()), Declaration::read(kind, "", &object.data["spec"]));
        let unseen = || {
            Outcome::new(
                Reason::AwaitingEvidence,
                "the operator has not seen this version of it; if that lasts, run nodevouch doctor",
            )
        };
        let status = DeclarationStatus::deserialize(&object.data["status"]).ok();
        let status =
            status.filter(|status| Some(status.observed_generation) == object.metadata.generation).ok_or_else(unseen);
        let status = status.and_then(|status| match status.valid_until.as_ref().is_some_and(|until| until.0 > now) {
            true => Ok(status),
            false => Err(Outcome::new(
                Reason::StatusExpired,
                "no operator stands behind its status any more; run nodevouch doctor",
            )),
        });
        all.insert(
            key.clone(),
            Declared {
                key: key.clone(),
                spec: declaration.spec.clone().ok(),
                daemon: object.data["spec"]["daemon"].as_str().map(String::from),
                status,
                selected: BTreeSet::new(),
                unprovable: false,
                has_newcomer: false,
            },
        );
        declarations.insert(key, declaration);
    }
    let mut plan = Plan::compile(&declarations);
    plan.survey(nodes.iter().map(|(name, (facts, _))| (&**name, &facts.labels)));
    for (key, target) in plan.entries() {
        all.get_mut(key).into_iter().for_each(|declared| declared.unprovable = target.is_err());
    }
    for (name, (facts, age)) in nodes {
        for (key, _) in plan.selecting(name, &facts.labels) {
            let Some(declared) = all.get_mut(key) else { continue };
            let until = declared.status.as_ref().ok().and_then(|status| status.valid_until.as_ref());
            let written = until.and_then(|until| Duration::try_from(now.duration_since(until.0) + VALID_FOR).ok());
            declared.has_newcomer |= written.is_some_and(|ago| age.saturating_add(COARSE) < ago);
            declared.selected.insert(name.clone());
        }
    }
    all.into_values().collect()
}

impl Declared {
    /// The daemon that it is or speaks of. A registry stands by itself.
    pub(super) fn subject(&self) -> String {
        match (&self.daemon, self.key.kind) {
            (Some(daemon), Kind::StartupReceipt | Kind::TrustBinding) => daemon.clone(),
            (_, Kind::IdentityRegistry) => format!("registry/{}", self.key.name),
            _ => self.key.name.clone(),
        }
    }

    pub(super) fn counts(&self) -> NodeCounts {
        let selected = self.selected.len() as u32;
        self.status.as_ref().ok().and_then(|status| status.nodes).unwrap_or(NodeCounts {
            selected,
            unknown: selected,
            ..Default::default()
        })
    }

    /// The Nodes have changed since the operator counted them, or since they were read here.
    pub(super) fn is_miscounted(&self) -> bool {
        self.has_newcomer || self.counts().selected as usize != self.selected.len()
    }

    /// Unlike Ready, it tolerates nothing.
    pub(super) fn outcome(&self) -> Outcome {
        let status = match &self.status {
            Ok(status) => status,
            Err(outcome) => return outcome.clone(),
        };
        match (status.problems.first(), status.ready()) {
            (Some(worst), _) => known(worst.reason, worst.verdict, &worst.message),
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

    pub(super) fn on(&self, node: &str, nodes: &Nodes) -> Option<Cell> {
        let (counts, young) = (self.counts(), nodes.get(node).is_none_or(|(_, age)| *age < JOINING));
        let status = match &self.status {
            Ok(status) => status,
            Err(outcome) => return self.selected.contains(node).then(|| Cell::Unverified(outcome.clone())),
        };
        let unlisted = (counts.failed + counts.unknown) as usize > status.problems.len();
        Some(match status.problems.iter().find(|problem| problem.node == node) {
            Some(problem) => Cell::Unverified(known(problem.reason, problem.verdict, &problem.message)),
            None if !self.selected.contains(node) => return None,
            None if unlisted || self.is_miscounted() || (counts.joining > 0 && young) => Cell::Unlisted,
            None => Cell::Verified,
        })
    }
}

/// A problem is no pass, whatever a newer release calls it.
fn known(reason: Reason, verdict: Verdict, message: &str) -> Outcome {
    Outcome::new(
        if reason.verdict() == verdict && verdict != Verdict::Verified { reason } else { Reason::Unrecognized },
        message,
    )
}

/// The declarations of each daemon.
pub(super) fn by_subject(declared: &[Declared]) -> BTreeMap<String, Vec<&Declared>> {
    let mut rows = BTreeMap::<_, Vec<_>>::new();
    declared.iter().for_each(|one| rows.entry(one.subject()).or_default().push(one));
    rows
}

#[cfg(test)]
mod tests {
    use nodevouch_api::CountOrPercent;
    use nodevouch_control::index::{NodeVerdict, Summary};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_binding_that_cannot_be_read_still_speaks_of_its_daemon() {
        let object = json!({"metadata": {"name": "b"}, "spec": {"daemon": "d", "newer": 1}});
        let objects = vec![(Kind::TrustBinding, Deserialize::deserialize(&object).unwrap())];
        let declared = read(objects, &Nodes::new(), Timestamp::UNIX_EPOCH);
        assert_eq!((&*declared[0].subject(), declared[0].unprovable), ("d", true));
    }

    #[test]
    fn a_status_vouches_only_for_the_nodes_that_it_has_counted() {
        let summary = Summary::count([("n0", &NodeVerdict::Verified)].into_iter(), CountOrPercent::Count(0), false);
        let status = summary.update(None, 1, Timestamp::UNIX_EPOCH);
        let object = json!({"metadata": {"name": "d", "generation": 1}, "spec": {"unit": "d", "user": "root"}, "status": status});
        let verdict = |ages: &[u64]| {
            let node =
                |(index, age): (usize, &u64)| (format!("n{index}"), (Default::default(), Duration::from_secs(*age)));
            let (nodes, now) =
                (ages.iter().enumerate().map(node).collect(), Timestamp::UNIX_EPOCH + Duration::from_secs(20));
            let declared = read(vec![(Kind::DaemonIdentity, Deserialize::deserialize(&object).unwrap())], &nodes, now);
            (declared[0].outcome().verdict(), declared[0].on("n0", &nodes).unwrap())
        };
        assert_eq!(verdict(&[20]), (Verdict::Verified, Cell::Verified));
        assert_eq!(verdict(&[99, 99]), (Verdict::Unknown, Cell::Unlisted));
        assert_eq!(verdict(&[5]), (Verdict::Unknown, Cell::Unlisted));
    }
}
