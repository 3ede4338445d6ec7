//! Records Kubernetes Events, and prints audit lines. Each Event has a task of its own, so it never delays a status.

use std::io::Write;

use k8s_openapi::api::core::v1::ObjectReference;
use kube::{
    Client,
    runtime::events::{Event, EventType, Recorder, Reporter},
};
use nodevouch_api::{
    API_VERSION, AuditEvent, Condition, ConditionStatus, DeclarationKey, DeclarationStatus, Kind, printable,
};
use nodevouch_cluster::within;
use nodevouch_control::{audit_line::AuditLine, index::KeyChange, objects::StoredDeclaration, write::NodePatch};

const TIMEOUT: std::time::Duration = std::time::Duration::from_secs(5);
/// How long Kubernetes keeps an Event by default.
const EVENT_LIFETIME: jiff::SignedDuration = jiff::SignedDuration::from_hours(1);

#[derive(Clone)]
pub(crate) struct Events {
    client: Client,
    reporter: Reporter,
    /// This recorder counts the repeats of an Event, so that a flapping daemon does not make one object for each.
    shared_recorder: Recorder,
}

impl Events {
    pub(crate) fn new(client: Client, pod_name: String) -> Self {
        let reporter = Reporter { controller: "nodevouch.dev/operator".into(), instance: Some(pod_name) };
        Self { shared_recorder: Recorder::new(client.clone(), reporter.clone()), client, reporter }
    }

    /// Logs a status that has been written, and records an Event, if it changes the status or the reason of Ready.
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
                self.shared_recorder.clone(),
                reference(key.kind, &key.name, &stored.uid),
                event(type_, ready.reason.to_string(), ready.message.clone(), node),
            );
        }
    }

    /// Returns a recorder that has seen no Event yet, and so takes none for a repeat.
    fn new_recorder(&self) -> Recorder {
        Recorder::new(self.client.clone(), self.reporter.clone())
    }

    /// Records that a node's key has changed, on the TrustBinding with this `uid`.
    pub(crate) fn key_changed(&self, change: &KeyChange, uid: &str) {
        let KeyChange { binding, node, from, to } = change;
        let key = DeclarationKey::new(Kind::TrustBinding, binding);
        let note = printable(&format!("the key of {node} has changed from {from} to {to}"), 512);
        tracing::warn!(declaration = %key, node, "{note}");
        // A repeat would keep the note of the first, and with it the wrong keys.
        let recorder = self.new_recorder();
        record(
            recorder,
            reference(key.kind, &key.name, uid),
            event(EventType::Warning, "NodeKeyChanged".into(), note, Some(node)),
        );
    }

    /// Records that the gate's taint has been added or removed, on the Node with this `uid`.
    pub(crate) fn taint_changed(&self, patch: &NodePatch, key: &str, uid: Option<String>) {
        let NodePatch { node, to, .. } = patch;
        let type_ = if to.tainted { EventType::Warning } else { EventType::Normal };
        let reason = if to.tainted { "NodeHeld" } else { "NodeReleased" };
        let what = if to.tainted { "has the taint" } else { "no longer has the taint" };
        let why = to.condition.as_ref().map_or("no gate selects it", |condition| condition.message());
        let note = format!("{node} {what} {key}: {why}");
        tracing::info!(node, reason, "{note}");
        let regarding = ObjectReference { api_version: Some("v1".into()), uid, ..reference("Node", node, "") };
        record(
            self.shared_recorder.clone(),
            regarding,
            Event { action: "Gate".into(), ..event(type_, reason.into(), note, None) },
        );
    }

    /// Prints an audit line, and records its Event unless that would have expired. `uid` is that of the line's object.
    ///
    /// Only audit lines go to standard output. Logs go to standard error.
    pub(crate) fn audit(&self, line: &AuditLine, uid: Option<String>) {
        let text = serde_json::to_string(line).unwrap_or_default();
        if let Err(error) = writeln!(std::io::stdout(), "{text}") {
            tracing::error!(%error, line = text, "cannot write an audit line");
        }
        // After a reinstall, the nodes' whole histories are printed again.
        if jiff::Timestamp::now().duration_since(line.time.0) > EVENT_LIFETIME {
            return;
        }
        // A shared recorder counts similar Events as a series, and keeps only the first one's note.
        let is_distinct = line.proposal.is_some() || matches!(line.event, AuditEvent::Loosened | AuditEvent::LogsRead);
        let recorder = if is_distinct { self.new_recorder() } else { self.shared_recorder.clone() };
        let (kind, name) = line.object.split_once('/').unwrap_or_default();
        let regarding = ObjectReference { uid, ..reference(kind, name, "") };
        let type_ = if line.warns { EventType::Warning } else { EventType::Normal };
        let event = event(type_, line.event.to_string(), printable(&line.message, 1000), line.node.as_deref());
        record(recorder, regarding, Event { action: "Transition".into(), ..event });
    }
}

/// Makes an Event. Naming the node keeps it from being taken for a repeat of one about another node.
fn event(type_: EventType, reason: String, note: String, node: Option<&str>) -> Event {
    let secondary = node.map(|node| ObjectReference {
        api_version: Some("v1".into()),
        kind: Some("Node".into()),
        name: Some(node.into()),
        ..Default::default()
    });
    Event { type_, reason, note: Some(note), action: "Verify".into(), secondary }
}

fn reference(kind: impl ToString, name: &str, uid: &str) -> ObjectReference {
    ObjectReference {
        api_version: Some(API_VERSION.into()),
        kind: Some(kind.to_string()),
        name: Some(name.into()),
        uid: Some(uid.into()),
        ..Default::default()
    }
}

fn record(recorder: Recorder, regarding: ObjectReference, event: Event) {
    tokio::spawn(async move {
        if let Err(error) = within(TIMEOUT, recorder.publish(&event, &regarding)).await {
            tracing::warn!(object = regarding.name, %error, "cannot record an Event");
        }
    });
}
