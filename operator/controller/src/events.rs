//! Events, and audit lines. Each Event goes out by itself, so that it never delays a status.

use std::io::Write;

use k8s_openapi::api::core::v1::ObjectReference;
use kube::{
    Client,
    runtime::events::{Event, EventType, Recorder, Reporter},
};
use nodevouch_api::{
    API_VERSION, Condition, ConditionStatus, DeclarationKey, DeclarationStatus, GATE_TAINT, Kind, printable,
};
use nodevouch_cluster::within;
use nodevouch_control::{index::KeyChange, objects::StoredDeclaration, rollout::audit::AuditLine, write::NodePatch};

const TIMEOUT: std::time::Duration = std::time::Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct Events {
    client: Client,
    reporter: Reporter,
    /// It counts the repeats of an Event, so that a flapping daemon does not make one object for each.
    repeats: Recorder,
}

impl Events {
    pub(crate) fn new(client: Client, pod_name: String) -> Self {
        let reporter = Reporter { controller: "nodevouch.dev/operator".into(), instance: Some(pod_name) };
        Self { repeats: Recorder::new(client.clone(), reporter.clone()), client, reporter }
    }

    /// If `status` changes Ready.
    pub(crate) fn status_written(&self, key: &DeclarationKey, stored: &StoredDeclaration, status: &DeclarationStatus) {
        let headline = |ready: &Condition| (ready.status, ready.reason);
        let before = stored.status.as_ref().and_then(DeclarationStatus::ready).map(headline);
        let Some(ready) = status.ready().filter(|ready| Some(headline(ready)) != before) else { return };
        tracing::info!(declaration = %key, ready = %ready.status, reason = %ready.reason, "{}", ready.message);
        // The first Unknown of a new declaration only means that no node has been asked yet.
        if before.is_some() || ready.status != ConditionStatus::Unknown {
            let type_ = if ready.status == ConditionStatus::True { EventType::Normal } else { EventType::Warning };
            let node =
                status.problems.iter().find(|problem| problem.reason == ready.reason).map(|problem| &*problem.node);
            record(
                self.repeats.clone(),
                reference(key.kind, &key.name, &stored.uid),
                event(type_, ready.reason.to_string(), ready.message.clone(), node),
            );
        }
    }

    pub(crate) fn key_changed(&self, KeyChange { binding, node, from, to }: &KeyChange, uid: &str) {
        let key = DeclarationKey::new(Kind::TrustBinding, binding);
        let note = printable(&format!("the key of {node} has changed from {from} to {to}"), 512);
        tracing::warn!(declaration = %key, node, "{note}");
        // A repeat would keep the note of the first, and with it the wrong keys.
        let recorder = Recorder::new(self.client.clone(), self.reporter.clone());
        record(
            recorder,
            reference(key.kind, &key.name, uid),
            event(EventType::Warning, "NodeKeyChanged".into(), note, Some(node)),
        );
    }

    pub(crate) fn gated(&self, NodePatch { node, to, .. }: &NodePatch, uid: Option<String>) {
        let (type_, reason, what) = match to.tainted {
            true => (EventType::Warning, "NodeHeld", "has the taint"),
            false => (EventType::Normal, "NodeReleased", "no longer has the taint"),
        };
        let why = to.condition.as_ref().map_or("no gate selects it", |condition| condition.message());
        let note = format!("{node} {what} {GATE_TAINT}: {why}");
        tracing::info!(node, reason, "{note}");
        let regarding = ObjectReference { api_version: Some("v1".into()), uid, ..reference("Node", node, "") };
        record(
            self.repeats.clone(),
            regarding,
            Event { action: "Gate".into(), ..event(type_, reason.into(), note, None) },
        );
    }

    /// `uid` is that of the line's proposal, or else of its daemon. Logs go to standard error, and only these to standard
    /// output.
    pub(crate) fn audit(&self, line: &AuditLine, uid: &str) {
        let text = serde_json::to_string(line).unwrap_or_default();
        if let Err(error) = writeln!(std::io::stdout(), "{text}") {
            tracing::error!(%error, line = text, "cannot write an audit line");
        }
        let (recorder, regarding) = match (&line.proposal, &line.daemon) {
            (Some(name), _) => {
                (Recorder::new(self.client.clone(), self.reporter.clone()), reference("TransitionProposal", name, uid))
            }
            (None, name) => {
                (self.repeats.clone(), reference(Kind::DaemonIdentity, name.as_deref().unwrap_or_default(), uid))
            }
        };
        let type_ = if line.warns { EventType::Warning } else { EventType::Normal };
        let event = event(type_, line.event.to_string(), printable(&line.message, 1000), line.node.as_deref());
        record(recorder, regarding, Event { action: "Transition".into(), ..event });
    }
}

/// Naming the node keeps an Event from being taken for a repeat of one about another.
fn event(type_: EventType, reason: String, note: String, node: Option<&str>) -> Event {
    let (api_version, kind) = (Some("v1".into()), Some("Node".into()));
    let secondary =
        node.map(|node| ObjectReference { api_version, kind, name: Some(node.into()), ..Default::default() });
    Event { type_, reason, note: Some(note), action: "Verify".into(), secondary }
}

fn reference(kind: impl ToString, name: &str, uid: &str) -> ObjectReference {
    let [api_version, kind, name, uid] = [API_VERSION, &kind.to_string(), name, uid].map(|text| Some(text.to_owned()));
    ObjectReference { api_version, kind, name, uid, ..Default::default() }
}

fn record(recorder: Recorder, regarding: ObjectReference, event: Event) {
    tokio::spawn(async move {
        if let Err(error) = within(TIMEOUT, recorder.publish(&event, &regarding)).await {
            tracing::warn!(object = regarding.name, %error, "cannot record an Event");
        }
    });
}
