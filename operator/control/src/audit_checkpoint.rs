//! The [`Checkpoint`]: the state of the cluster up to which the audit trail is complete.

use std::collections::{BTreeMap, BTreeSet};

use nodevouch_api::{AuditEvent, DeclarationKey, Kind, Spec, TransitionPolicySpec};
use nodevouch_model::{Clocks, loosening, loosening::Loosening, plan::Declarations};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::audit_line::AuditLine;

/// The specs and the troubles for which all lines have been printed. It is stored as JSON in a ConfigMap.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Checkpoint {
    /// The last valid spec of each declaration, by its `Kind/name`.
    declarations: BTreeMap<String, SeenSpec>,
    policy: Option<SeenSpec>,
    /// The troubles that have had their line, and still last.
    pub(crate) troubles: BTreeSet<Trouble>,
    /// Rises whenever troubles end, so that a trouble which comes back has another id.
    pub(crate) troubles_ended: u64,
}

/// A state that gets one line when it begins, such as a gate that is at its cap.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Trouble {
    pub(crate) event: AuditEvent,
    pub(crate) daemon: String,
    pub(crate) node: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct SeenSpec {
    /// When a leader first saw this version, in Unix milliseconds. The ids of the next edit's lines are made from it.
    since: u64,
    spec: Value,
}

impl Checkpoint {
    /// The counter starts from the clock, so that no id of an earlier install comes up again.
    pub(crate) fn new(clocks: Clocks) -> Self {
        Self { troubles_ended: clocks.wall, ..Default::default() }
    }

    /// Takes in the declarations, and returns a line for each loosening since the last call.
    pub(crate) fn set_declarations(&mut self, declarations: &Declarations, clocks: Clocks) -> Vec<AuditLine> {
        let mut before = std::mem::take(&mut self.declarations);
        let mut lines = Vec::new();
        for (key, declaration) in declarations {
            let old = before.remove(&key.to_string());
            let seen = match (&declaration.spec, old) {
                (Ok(spec), Some(old)) if old.spec != to_store(spec) => {
                    lines.extend(of_declaration(key, &old, Some(spec), clocks));
                    SeenSpec { since: clocks.wall, spec: to_store(spec) }
                }
                (_, Some(old)) => old,
                (Ok(spec), None) => SeenSpec { since: clocks.wall, spec: to_store(spec) },
                (Err(_), None) => continue,
            };
            self.declarations.insert(key.to_string(), seen);
        }
        for (object, old) in before {
            lines.extend(object.parse().iter().flat_map(|key| of_declaration(key, &old, None, clocks)));
        }
        lines
    }

    /// Like [`Self::set_declarations`], for the policy.
    pub(crate) fn set_policy(&mut self, policy: &TransitionPolicySpec, clocks: Clocks) -> Vec<AuditLine> {
        let spec = json!(policy);
        if self.policy.as_ref().is_some_and(|old| old.spec == spec) {
            return Vec::new();
        }
        let Some(old) = self.policy.replace(SeenSpec { since: clocks.wall, spec }) else { return Vec::new() };
        let found = TransitionPolicySpec::parse(&old.spec).map(|old| loosening::of_policy(&old, policy));
        let object = format!("TransitionPolicy/{}", TransitionPolicySpec::NAME);
        found.iter().flatten().map(|found| line(object.clone(), found, &old, clocks)).collect()
    }
}

/// A registry's rows are left out. They can be large, and no loosening is about them.
fn to_store(spec: &Spec) -> Value {
    let mut stored = json!(spec);
    if let (Spec::Registry(_), Some(fields)) = (spec, stored.as_object_mut()) {
        fields.retain(|_, value| !value.is_array());
    }
    stored
}

fn of_declaration(key: &DeclarationKey, old: &SeenSpec, new: Option<&Spec>, clocks: Clocks) -> Vec<AuditLine> {
    let found = Spec::parse(key.kind, &old.spec).map(|old| loosening::of_declaration(&old, new));
    let daemon = if key.kind == Kind::DaemonIdentity { Some(&*key.name) } else { old.spec["daemon"].as_str() };
    let line = |found| AuditLine { daemon: daemon.map(Into::into), ..line(key.to_string(), found, old, clocks) };
    found.iter().flatten().map(line).collect()
}

fn line(object: String, found: &Loosening, old: &SeenSpec, clocks: Clocks) -> AuditLine {
    AuditLine::new(AuditEvent::Loosened, object, found.to_string(), clocks.timestamp())
        .on_occasion((old.since, found.to_string()))
}
