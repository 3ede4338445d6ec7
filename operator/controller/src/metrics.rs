//! The operator's metrics. They are made anew for each scrape, so none outlives its object, and no label names a node.

use axum::{Router, http::StatusCode, routing::get};
use nodevouch_api::{ConditionStatus, Phase, TransitionReason, Verdict};
use nodevouch_control::View;
use prometheus_client::{
    encoding::text::encode,
    metrics::{family::Family, gauge::Gauge},
    registry::Registry,
};
use strum::VariantArray;
use tokio::sync::{mpsc, oneshot};

use crate::inbox::Message;

type Label<'a> = (&'static str, &'a dyn ToString);

pub(crate) fn router(inbox: mpsc::Sender<Message>) -> Router {
    let scrape = async move || {
        let (reply, text) = oneshot::channel();
        let _ = inbox.send(Message::Scrape(reply)).await;
        text.await.map(nodevouch_cluster::metrics_response).map_err(|_| StatusCode::SERVICE_UNAVAILABLE)
    };
    Router::new().route("/metrics", get(scrape))
}

/// Only a leader that is in contact with the cluster has `state` to stand behind.
pub(crate) fn render(state: Option<View>) -> String {
    let mut registry = Registry::with_prefix("nodevouch");
    let mut gauge = |name: &str, help: &str| {
        let family = Family::<Vec<(&str, String)>, Gauge>::default();
        registry.register(name, help, family.clone());
        move |labels: &[Label], value: usize| {
            let labels = labels.iter().map(|(name, value)| (*name, value.to_string())).collect();
            family.get_or_create(&labels).inc_by(value as i64);
        }
    };
    gauge("leader", "Whether this replica leads, and hears the cluster")(
        &[("version", &env!("CARGO_PKG_VERSION"))],
        state.is_some().into(),
    );
    if let Some(View { index, gates, rollouts, repairs }) = state {
        let ready =
            gauge("declaration_ready", "1 for the status that a declaration's Ready has, and 0 for the other two");
        let nodes = gauge("declaration_nodes", "A declaration's nodes, by verdict");
        let reasons = gauge("declaration_reason_nodes", "A declaration's failed and unknown nodes, by reason");
        for (key, summary) in index.summaries() {
            let (kind, name, counts): (Label, Label, _) = (("kind", &key.kind), ("name", &key.name), summary.nodes);
            let verdict = if summary.rests_on_excuse() { Verdict::Unknown } else { summary.ready.verdict() };
            for status in [ConditionStatus::True, ConditionStatus::False, ConditionStatus::Unknown] {
                ready(&[kind, name, ("status", &status)], (status == verdict.into()).into());
            }
            for (verdict, count) in [
                ("Verified", counts.verified),
                ("Failed", counts.failed),
                ("Unknown", counts.unknown),
                ("Joining", counts.joining),
            ] {
                nodes(&[kind, name, ("verdict", &verdict)], count as usize);
            }
            summary
                .reasons
                .iter()
                .for_each(|count| reasons(&[kind, name, ("reason", &count.reason)], count.nodes as usize));
        }
        let (tainted, (registered, imposed)) =
            (gauge("gate_tainted_nodes", "Nodes that have the gate's taint, by how they came by it"), gates.tainted());
        tainted(&[("since", &"Registration")], registered);
        tainted(&[("since", &"Service")], imposed);
        let spared = gauge("gate_spared_nodes", "Nodes that a daemon's gate would taint, but for the cap");
        gates.over_cap().iter().for_each(|(daemon, count)| spared(&[("daemon", daemon)], *count));
        let proposals = gauge("proposals", "TransitionProposals, by phase");
        Phase::VARIANTS.iter().for_each(|phase| proposals(&[("phase", phase)], 0));
        rollouts.proposals.values().for_each(|proposal| proposals(&[("phase", &proposal.status.phase)], 1));
        let blocked = |cause: &nodevouch_api::Cause| cause.reason.traits().node == nodevouch_api::Refused::Blocked;
        let stuck =
            rollouts.transitions.values().filter(|it| it.current.as_ref().is_some_and(|record| blocked(&record.cause)));
        gauge("blocked_nodes", "Nodes whose last transition found an undo failed")(
            &[("reason", &TransitionReason::UndoFailed)],
            stuck.count(),
        );
        let suspended = gauge("repair_suspended", "1 for a daemon that is down on too many nodes to be repaired");
        repairs.suspended().for_each(|daemon| suspended(&[("daemon", daemon)], 1));
    }
    let mut text = String::new();
    let _ = encode(&mut text, &registry);
    text
}
