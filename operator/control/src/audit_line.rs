//! One line of the audit trail.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use nodevouch_api::{Action, AuditEvent, Kind, Phase, TransitionReason};
use nodevouch_evidence::Digest;
use nodevouch_model::whole_seconds;
use serde::Serialize;

const SCHEMA: &str = "nodevouch.audit.v1";

/// Every line has every field, in this order. A field that does not apply is null.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AuditLine {
    pub schema: &'static str,
    /// The same for a line that is printed again, and different for any other.
    pub id: String,
    pub time: Time,
    pub event: AuditEvent,
    /// The object that the line is about, as `Kind/name`. The line's Event is recorded on it.
    pub object: String,
    pub proposal: Option<String>,
    pub proposal_uid: Option<String>,
    pub proposal_reason: Option<String>,
    pub digest: Option<String>,
    pub action: Option<Action>,
    pub daemon: Option<String>,
    pub node: Option<String>,
    pub provider_id: Option<String>,
    pub invocation_id: Option<String>,
    pub proposer: String,
    pub approvers: Vec<String>,
    pub phase: Option<Phase>,
    pub reason: Option<TransitionReason>,
    pub message: String,
    /// The line's Event has the type Warning.
    #[serde(skip)]
    pub warns: bool,
}

impl AuditLine {
    /// Makes a warning that belongs to no proposal and no user. It has no id yet.
    pub(crate) fn new(event: AuditEvent, object: String, message: String, now: Timestamp) -> Self {
        Self {
            schema: SCHEMA,
            id: String::new(),
            time: whole_seconds(now),
            event,
            object,
            proposal: None,
            proposal_uid: None,
            proposal_reason: None,
            digest: None,
            action: None,
            daemon: None,
            node: None,
            provider_id: None,
            invocation_id: None,
            proposer: "unattributed".into(),
            approvers: Vec::new(),
            phase: None,
            reason: None,
            message,
            warns: true,
        }
    }

    /// Like [`Self::new`], for a line about a daemon, perhaps on one node.
    pub(crate) fn of_daemon(
        event: AuditEvent,
        daemon: &str,
        node: Option<&str>,
        message: &str,
        now: Timestamp,
    ) -> Self {
        let message = node.map_or_else(|| message.into(), |node| format!("on {node}, {message}"));
        let line = Self::new(event, format!("{}/{daemon}", Kind::DaemonIdentity), message, now);
        Self { daemon: Some(daemon.into()), node: node.map(Into::into), ..line }
    }

    /// Gives the line its id. `occasion` must tell it from other lines with the same event, object and node, and must
    /// be the same for any replica that would print it.
    pub(crate) fn on_occasion(self, occasion: impl Serialize) -> Self {
        let text = serde_json::json!([self.event, self.object, self.node, occasion]).to_string();
        Self { id: format!("{:.32}", Digest::in_domain(SCHEMA, text.as_bytes()).to_hex()), ..self }
    }
}
