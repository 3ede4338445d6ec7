//! The checks of `nodevouch doctor` that look at every Node.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use k8s_openapi::api::coordination::v1::Lease;
use kube::{Api, ResourceExt, core::DeserializeGuard};
use nodevouch_api::{COVERAGE_LABEL, NodeReport, NodeReportStatus, Reason};
use nodevouch_model::plan::can_run_reporter;

use super::{Doctor, is_renewed};
use crate::{
    cluster::collect,
    fleet::{format::name_nodes, view},
};

impl Doctor {
    /// Checks that no Node has a taint or a cordon of ours that no operator is left to remove.
    pub(super) async fn taints(&self) -> Result<String> {
        let nodes = view::nodes(&self.client).await?;
        let held = nodes.iter().filter(|(_, node)| node.facts.gate.tainted || node.facts.cordoned);
        let held: Vec<_> = held.map(|(name, _)| name).collect();
        if held.is_empty() {
            return Ok("no Node has nodevouch's taint or cordon".into());
        }
        let names = name_nodes(&held, held.len());
        ensure!(
            self.leader().await?.is_some(),
            "nodevouch keeps pods off {names}, and no operator runs to lift that; if it is gone for good, run nodevouch release"
        );
        Ok(format!("nodevouch keeps pods off {names}; nodevouch why NODE says why"))
    }

    /// Checks that some daemon is declared for every Linux Node, once any is declared at all.
    pub(super) async fn coverage(&self) -> Result<String> {
        let nodes = view::nodes(&self.client).await?;
        let declarations = view::declarations(&self.client, &nodes).await?;
        if declarations.is_empty() {
            return Ok("nothing is declared yet; start with nodevouch discover".into());
        }
        let unselected = view::unselected(&declarations, &nodes);
        ensure!(
            unselected.is_empty(),
            "nothing is checked on {}; see nodevouch coverage, or label such a Node {COVERAGE_LABEL}=ignore",
            name_nodes(&unselected, unselected.len())
        );
        Ok("every node has a declared daemon; nodevouch coverage lists the services that are not declared".into())
    }

    /// Checks that the reporter of every Linux Node has reported, renews its Lease and has no fault of its own.
    pub(super) async fn nodes(&self) -> Result<String> {
        let nodes = view::nodes(&self.client).await?;
        let leases = Api::namespaced(self.client.clone(), &self.namespace);
        let renewed = collect(&leases, |lease: Lease| (lease.name_any(), is_renewed(&lease))).await?;
        let renewed: BTreeMap<_, _> = renewed.into_iter().collect();
        let read_report = |report: DeserializeGuard<NodeReport>| {
            let name = report.name_any();
            let status = report.0.ok().and_then(|report| report.status);
            (name, status.map(ReporterState::from))
        };
        let reporters: BTreeMap<_, _> =
            collect(&Api::all(self.client.clone()), read_report).await?.into_iter().collect();

        let mut versions = BTreeMap::<_, usize>::new();
        let mut faults = BTreeMap::<_, Vec<_>>::new();
        for node in nodes.iter().filter(|(_, node)| can_run_reporter(&node.facts.labels)).map(|(name, _)| name) {
            let fault = match reporters.get(node).and_then(Option::as_ref) {
                None => "no reporter has reported; check reporter.nodeSelector and tolerations",
                Some(_) if renewed.get(node) != Some(&true) => "the reporter is silent; see its pod",
                Some(ReporterState { fault: Some(fault), .. }) => fault.as_str(),
                Some(ReporterState { fault: None, version }) => {
                    *versions.entry(version).or_default() += 1;
                    continue;
                }
            };
            faults.entry(fault).or_default().push(node);
        }
        let faults: Vec<_> = faults
            .iter()
            .take(10)
            .map(|(fault, nodes)| format!("{}: {fault}", name_nodes(nodes, nodes.len())))
            .collect();
        ensure!(faults.is_empty(), "{}", faults.join("\n"));
        ensure!(!versions.is_empty(), "there is no Linux node");
        let versions: Vec<_> = versions.iter().map(|(version, nodes)| format!("{nodes} at {version}")).collect();
        Ok(format!("every reporter reads its host: {}", versions.join(", ")))
    }
}

/// What a NodeReport says of its reporter.
struct ReporterState {
    version: String,
    /// Why the reporter cannot do its work or, failing that, its first notice.
    fault: Option<String>,
}

impl From<NodeReportStatus> for ReporterState {
    fn from(status: NodeReportStatus) -> Self {
        let fault = match status.checks.iter().find(|check| is_reporter_fault(check.reason)) {
            Some(check) => Some(format!("{}: {}", check.reason, check.message)),
            None if status.boot_id.is_none() => Some("the reporter cannot read the host; see its log".to_owned()),
            None => status.notices.into_iter().next(),
        };
        Self { version: status.reporter_version, fault }
    }
}

/// Whether `reason` is about the reporter's own access or sockets, and not about a daemon.
fn is_reporter_fault(reason: Reason) -> bool {
    reason.is_no_access()
        || [Reason::HostUnreadable, Reason::SocketUnavailable, Reason::SocketReplaced].contains(&reason)
}
