//! The nodes' own results, as far as the operator believes them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use kube::{Api, Client, ResourceExt, core::DeserializeGuard};
use nodevouch_api::{CheckResult, NodeReport, Reason};

use crate::{
    cluster::collect,
    fleet::view::{DeclarationView, NodeOutcome, Nodes},
};

/// The checks in each node's report, by the node's name.
pub(super) struct Reports(BTreeMap<String, Vec<CheckResult>>);

impl Reports {
    /// Lists the NodeReports, and keeps the checks of these declarations.
    pub(super) async fn read(client: Client, declarations: &[DeclarationView]) -> Result<Self> {
        let wanted: BTreeSet<_> = declarations.iter().map(|declaration| &declaration.key).collect();
        let wanted_checks = |report: DeserializeGuard<NodeReport>| {
            let name = report.name_any();
            let mut checks =
                report.0.ok().and_then(|report| report.status).map(|status| status.checks).unwrap_or_default();
            checks.retain(|check| wanted.contains(&check.key()));
            checks.shrink_to_fit();
            (name, checks)
        };
        Ok(Self(collect(&Api::all(client), wanted_checks).await?.into_iter().collect()))
    }

    /// Returns a declaration's check on a node, or `None` if it does not select the node. If the operator does not trust
    /// the node's report, the error is the operator's reason, because old evidence says nothing of what runs now.
    pub(super) fn current_check(
        &self,
        declaration: &DeclarationView,
        node: &str,
        nodes: &Nodes,
    ) -> Option<Result<&CheckResult, Reason>> {
        let key = &declaration.key;
        let mut checks = self.0.get(node).into_iter().flatten();
        Some(match declaration.on_node(node, nodes)? {
            NodeOutcome::Unverified(outcome) if !outcome.reason.is_reported() => Err(outcome.reason),
            NodeOutcome::Unlisted if may_omit_silent_nodes(declaration) => Err(Reason::AwaitingEvidence),
            NodeOutcome::Unverified(_) | NodeOutcome::Unlisted | NodeOutcome::Verified => {
                checks.find(|check| check.kind == key.kind && *check.name == key.name).ok_or(Reason::NoReport)
            }
        })
    }
}

/// Whether a node that the status does not list may be one whose report is out of date. A failure that the status omits
/// can be read from the node's report, but a report does not show that its reporter has gone silent.
fn may_omit_silent_nodes(declaration: &DeclarationView) -> bool {
    let counts = declaration.counts();
    declaration.is_miscounted() || counts.joining > 0 || counts.unknown as usize > declaration.listed_unknown()
}
