//! The operator's metrics. They are made anew for each scrape, so none outlives its object.

mod fleet;
mod gauges;

use axum::{Router, http::StatusCode, routing::get};
use nodevouch_api::{ConditionStatus, Phase, RebootReason, Refused, TransitionReason, Verdict};
use nodevouch_control::{
    View,
    gate::Gates,
    index::Index,
    rollout::{Repairs, Rollouts},
};
use prometheus_client::{encoding::text::encode, registry::Registry};
use strum::VariantArray;
use tokio::sync::{mpsc, oneshot};

use self::gauges::{Gauges, Label};
use crate::inbox::Message;

/// Serves `/metrics`, by asking the main loop to [`render`] them.
pub(crate) fn router(inbox: mpsc::Sender<Message>) -> Router {
    let scrape = async move || {
        let (reply, text) = oneshot::channel();
        let _ = inbox.send(Message::Scrape(reply)).await;
        text.await.map(nodevouch_cluster::metrics_response).map_err(|_| StatusCode::SERVICE_UNAVAILABLE)
    };
    Router::new().route("/metrics", get(scrape))
}

/// Returns the metrics as text. Only a leader with healthy watches has a `view`. Any other replica gives only `leader`.
pub(crate) fn render(view: Option<View>) -> String {
    let mut registry = Registry::with_prefix("nodevouch");
    let leader = Gauges::register(&mut registry, "leader", "Whether this replica leads, and hears the cluster");
    leader.add(&[("version", &env!("CARGO_PKG_VERSION"))], view.is_some().into());
    if let Some(View { index, gates, rollouts, repairs, unsynced }) = view {
        add_declarations(&mut registry, index);
        fleet::add(&mut registry, index, rollouts);
        add_gate(&mut registry, gates);
        add_reboots(&mut registry, index);
        add_rollouts(&mut registry, rollouts, repairs);
        let help = "1 for a watch that holds up rollouts and repairs, because it is listing or keeps failing";
        let watches = Gauges::register(&mut registry, "watch_unsynced", help);
        unsynced.iter().for_each(|resource| watches.add(&[("resource", resource)], 1));
    }
    let mut text = String::new();
    let _ = encode(&mut text, &registry);
    text
}

fn add_declarations(registry: &mut Registry, index: &Index) {
    let ready = Gauges::register(
        registry,
        "declaration_ready",
        "1 for the status that a declaration's Ready has, and 0 for the other two",
    );
    let ignoring_stale = Gauges::register(
        registry,
        "declaration_ready_ignoring_stale",
        "Like declaration_ready, with the nodes that only need a restart counted as verified",
    );
    let stale =
        Gauges::register(registry, "declaration_stale_nodes", "A declaration's failed nodes that only need a restart");
    let nodes = Gauges::register(registry, "declaration_nodes", "A declaration's nodes, by verdict");
    let reasons =
        Gauges::register(registry, "declaration_reason_nodes", "A declaration's failed and unknown nodes, by reason");
    for (key, summary) in index.summaries() {
        let kind: Label = ("kind", &key.kind);
        let name: Label = ("name", &key.name);
        for (gauges, verdict) in [(&ready, summary.ready.verdict()), (&ignoring_stale, summary.ready_ignoring_stale)] {
            let is_extended = verdict == Verdict::Verified && summary.is_ready_only_by_extension();
            let verdict = if is_extended { Verdict::Unknown } else { verdict };
            for status in [ConditionStatus::True, ConditionStatus::False, ConditionStatus::Unknown] {
                gauges.add(&[kind, name, ("status", &status)], (status == verdict.into()).into());
            }
        }
        stale.add(&[kind, name], summary.stale_nodes() as usize);
        for (verdict, count) in [
            ("Verified", summary.nodes.verified),
            ("Failed", summary.nodes.failed),
            ("Unknown", summary.nodes.unknown),
            ("Joining", summary.nodes.joining),
            ("NotApplicable", summary.nodes.not_applicable),
        ] {
            nodes.add(&[kind, name, ("verdict", &verdict)], count as usize);
        }
        for count in &summary.reasons {
            reasons.add(&[kind, name, ("reason", &count.reason)], count.nodes as usize);
        }
    }
}

fn add_gate(registry: &mut Registry, gates: &Gates) {
    let tainted =
        Gauges::register(registry, "gate_tainted_nodes", "Nodes that have the gate's taint, by how they came by it");
    let (registered, imposed) = gates.tainted();
    tainted.add(&[("since", &"Registration")], registered);
    tainted.add(&[("since", &"Service")], imposed);
    let over_cap =
        Gauges::register(registry, "gate_spared_nodes", "Nodes that a daemon's gate would taint, but for the cap");
    for (daemon, count) in gates.over_cap() {
        over_cap.add(&[("daemon", daemon)], *count);
    }
}

fn add_reboots(registry: &mut Registry, index: &Index) {
    let required =
        Gauges::register(registry, "reboot_required_nodes", "Nodes that require a reboot, by their first reason");
    for reason in RebootReason::VARIANTS.iter().filter(|reason| reason.is_required()) {
        let has_it =
            index.nodes().filter(|(_, facts)| facts.reboot.as_ref().is_some_and(|found| found.reason == *reason));
        required.add(&[("reason", reason)], has_it.count());
    }
}

fn add_rollouts(registry: &mut Registry, rollouts: &Rollouts, repairs: &Repairs) {
    let proposals = Gauges::register(registry, "proposals", "TransitionProposals, by phase");
    for phase in Phase::VARIANTS {
        proposals.add(&[("phase", phase)], 0);
    }
    for proposal in rollouts.proposals.values() {
        proposals.add(&[("phase", &proposal.status.phase)], 1);
    }
    let blocked = Gauges::register(registry, "blocked_nodes", "Nodes whose last transition found an undo failed");
    let records = rollouts.transitions.values().filter_map(|transition| transition.current.as_ref());
    let count = records.filter(|record| record.cause.reason.traits().node == Refused::Blocked).count();
    blocked.add(&[("reason", &TransitionReason::UndoFailed)], count);
    let help =
        "Nodes on which a daemon has just been restarted outside nodevouch, if there are enough to hold its rollouts";
    let restarted = Gauges::register(registry, "unattributed_restart_nodes", help);
    for (daemon, nodes) in rollouts.unattributed.widespread() {
        restarted.add(&[("daemon", daemon)], *nodes);
    }
    let suspended =
        Gauges::register(registry, "repair_suspended", "1 for a daemon that is down on too many nodes to be repaired");
    for daemon in repairs.suspended() {
        suspended.add(&[("daemon", daemon)], 1);
    }
}
