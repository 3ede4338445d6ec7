//! The nodes' own results, as far as the operator believes them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::Result;
use kube::{Api, Client, ResourceExt, api::ApiResource};
use nodevouch_api::{CheckResult, NodeReport, Outcome, RawReport, Reason, Verdict};

use super::view::{DeclarationView, NodeOutcome, Nodes};
use crate::cluster::collect;

/// What is kept of each node's report, by the node's name.
#[derive(Default)]
pub(super) struct Reports(BTreeMap<String, Report>);

#[derive(Default)]
struct Report {
    checks: Vec<CheckResult>,
    undeclared_services: Option<Arc<[String]>>,
}

impl Reports {
    /// Lists the NodeReports, and keeps the checks of these declarations.
    pub(super) async fn read(client: Client, declarations: &[DeclarationView]) -> Result<Self> {
        let wanted: BTreeSet<_> = declarations.iter().map(|declaration| &declaration.key).collect();
        let keep = |report: RawReport| {
            let name = report.name_any();
            let Some(mut status) = NodeReport::try_from(report).ok().and_then(|report| report.status) else {
                return (name, Report::default());
            };
            status.checks.retain(|check| wanted.contains(&check.key()));
            status.checks.shrink_to_fit();
            (name, Report { checks: status.checks, undeclared_services: status.undeclared_services })
        };
        let api = Api::all_with(client, &ApiResource::erase::<NodeReport>(&()));
        Ok(Self(collect(&api, keep).await?.into_iter().collect()))
    }

    /// Returns the services that the node's report lists as undeclared, however old that is.
    pub(super) fn undeclared_services(&self, node: &str) -> Option<&[String]> {
        self.0.get(node)?.undeclared_services.as_deref()
    }

    fn check(&self, declaration: &DeclarationView, node: &str) -> Option<&CheckResult> {
        let key = &declaration.key;
        self.0.get(node)?.checks.iter().find(|check| check.kind == key.kind && *check.name == key.name)
    }

    /// Returns a declaration's check on a node, or `None` if it does not select the node. If the operator does not trust
    /// the node's report, the error is the operator's reason, because old evidence says nothing of what runs now.
    pub(super) fn current_check(
        &self,
        declaration: &DeclarationView,
        node: &str,
        nodes: &Nodes,
    ) -> Option<Result<&CheckResult, Reason>> {
        Some(match declaration.on_node(node, nodes)? {
            NodeOutcome::Unverified(outcome) if !outcome.reason.is_reported() => Err(outcome.reason),
            NodeOutcome::Unlisted if may_omit_silent_nodes(declaration) => Err(Reason::AwaitingEvidence),
            NodeOutcome::Unverified(_) | NodeOutcome::Unlisted | NodeOutcome::Verified => {
                self.check(declaration, node).ok_or(Reason::NoReport)
            }
        })
    }

    /// Gives the declaration an outcome for each of its nodes, also for those that its status has no room to list.
    ///
    /// A report does not show that its reporter has gone silent, but the Node does. A report is believed only if the
    /// Nodes account for every node that the status counts as Unknown.
    pub(super) fn resolve(&self, declaration: &mut DeclarationView, nodes: &Nodes) {
        let mut outcomes = BTreeMap::new();
        let mut only_reported = Vec::new();
        for name in declaration.selected.iter() {
            let reported = self.check(declaration, name).map(CheckResult::outcome);
            let outcome = match declaration.on_node(name, nodes) {
                Some(NodeOutcome::Unverified(outcome)) => outcome,
                Some(NodeOutcome::Verified) | None => reported
                    .filter(|outcome| outcome.reason == Reason::NotApplicable)
                    .unwrap_or(Reason::Verified.into()),
                Some(NodeOutcome::Unlisted) => match (nodes.get(name), reported) {
                    (Some(node), Some(reported)) if node.facts.unready && reported.verdict() != Verdict::Failed => {
                        Outcome::new(Reason::NodeNotReady, "the Node is not Ready")
                    }
                    (Some(node), Some(reported)) if node.has_fresh_report() => {
                        only_reported.push(name);
                        reported
                    }
                    _ => Outcome::new(Reason::AwaitingEvidence, "the node has no fresh report; run nodevouch doctor"),
                },
            };
            outcomes.insert(name.clone(), outcome);
        }
        let counts = declaration.counts();
        let unknown = outcomes.values().filter(|outcome| outcome.verdict() == Verdict::Unknown).count();
        if declaration.is_miscounted() || unknown < (counts.unknown + counts.joining) as usize {
            let unsure = "the node has reported, but it may be among the Unknown nodes that the status does not name; run nodevouch doctor";
            outcomes.extend(
                only_reported.into_iter().map(|name| (name.clone(), Outcome::new(Reason::AwaitingEvidence, unsure))),
            );
        }
        outcomes.retain(|_, outcome| outcome.verdict() != Verdict::Verified || outcome.reason == Reason::NotApplicable);
        declaration.resolved = Some(outcomes);
    }
}

/// Whether a node that the status does not list may be one whose report is out of date. A failure that the status omits
/// can be read from the node's report, but a report does not show that its reporter has gone silent.
fn may_omit_silent_nodes(declaration: &DeclarationView) -> bool {
    let counts = declaration.counts();
    declaration.is_miscounted() || counts.joining > 0 || counts.unknown as usize > declaration.listed_unknown()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use jiff::Timestamp;
    use nodevouch_api::{CountOrPercent, Kind, RebootReason};
    use nodevouch_control::{index::Summary, objects::NodeFacts};
    use serde_json::{from_value, json};

    use super::*;
    use crate::fleet::view::{self, NodeView};

    /// Resolves 30 stale nodes, which fill the status, then a silent node and a healthy one. Gives the last three.
    fn last_three(silent_node_shows: RebootReason) -> Vec<Reason> {
        let name = |number| format!("n{number:02}");
        let reported = |number| if number < 30 { Reason::FileChanged } else { Reason::Running };
        let node = |number| {
            let reason = if number == 30 { silent_node_shows } else { RebootReason::UpToDate };
            (
                name(number),
                NodeView {
                    facts: NodeFacts { reboot: Some(reason.because("")), ..Default::default() },
                    age: Duration::MAX,
                },
            )
        };
        let nodes: Nodes = (0..32).map(node).collect();
        let believed =
            |number| Outcome::from(if number == 30 { Reason::ReporterSilent } else { reported(number) }).into();
        let verdicts: Vec<_> = (0..32).map(believed).collect();
        let summary = Summary::count(nodes.keys().map(String::as_str).zip(&verdicts), CountOrPercent::Count(0), false);
        let status = summary.update(None, 1, Timestamp::UNIX_EPOCH);
        let object = json!({"metadata": {"name": "d", "generation": 1}, "spec": {"unit": "d", "user": "root"}, "status": status});
        let mut declared =
            view::read(vec![(Kind::DaemonIdentity, from_value(object).unwrap())], &nodes, Timestamp::UNIX_EPOCH);
        let report = |number| {
            let check = json!({"kind": "DaemonIdentity", "name": "d", "digest": "", "verdict": reported(number).verdict(),
                "reason": reported(number), "since": "2026-01-01T00:00:00Z"});
            (name(number), Report { checks: vec![from_value(check).unwrap()], undeclared_services: None })
        };
        Reports((0..32).map(report).collect()).resolve(&mut declared[0], &nodes);
        (29..32).map(|number| declared[0].resolved_on(&name(number)).unwrap().reason).collect()
    }

    #[test]
    fn a_report_counts_only_if_every_silent_node_is_accounted_for() {
        assert_eq!(
            last_three(RebootReason::NoEvidence),
            [Reason::FileChanged, Reason::AwaitingEvidence, Reason::Verified]
        );
        assert_eq!(last_three(RebootReason::UpToDate), [Reason::AwaitingEvidence; 3]);
    }
}
