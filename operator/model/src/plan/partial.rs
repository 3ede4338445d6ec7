//! Reads just enough of a spec that may be invalid to tell which nodes it was meant for.

use nodevouch_api::{Gate, LabelSelector, Labels};
use serde::Deserialize;
use serde_json::Value;

/// What the gate must know about a spec. Each field is read on its own, so that a spec which is invalid, or is from a
/// newer release, opens no gate.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PartialSpec {
    /// The declared gate. A value that cannot be read counts as `Continuous`.
    pub gate: Option<Gate>,
    pub daemon: Option<String>,
    pub registry: Option<String>,
    node_name: Option<String>,
    /// The node selector. One that cannot be read selects every node.
    selector: Option<LabelSelector>,
}

impl PartialSpec {
    pub(super) fn of(spec: &Value) -> Self {
        let text = |field: &str| spec[field].as_str().map(String::from);
        Self {
            gate: Deserialize::deserialize(&spec["gate"]).unwrap_or(Some(Gate::Continuous)),
            daemon: text("daemon"),
            registry: text("registry"),
            node_name: text("nodeName"),
            selector: Deserialize::deserialize(&spec["nodeSelector"]).unwrap_or_default(),
        }
    }

    /// Whether the spec's own `nodeName` and `nodeSelector` allow this node.
    pub fn selects(&self, node: &str, labels: &Labels) -> bool {
        self.node_name.as_deref().is_none_or(|name| name == node)
            && self.selector.as_ref().is_none_or(|selector| selector.matches(labels))
    }
}
