//! The CustomResourceDefinitions: what kube derives from the types, plus the adjustments that its macros cannot
//! express.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::{
    DaemonIdentity, IdentityRegistry, NodeHistory, NodeReport, NodeTransition, ProposalNodeSet, StartupReceipt,
    TransitionApproval, TransitionPolicy, TransitionPolicySpec, TransitionProposal, TrustBinding,
};

/// Every CRD, as JSON.
pub fn crds() -> Vec<Value> {
    let declarations = [IdentityRegistry::crd(), DaemonIdentity::crd(), StartupReceipt::crd(), TrustBinding::crd()];
    let of_nodes = [report(), finish(json!(NodeHistory::crd()), &[], |_| {})];
    declarations.into_iter().map(|crd| declaration(json!(crd))).chain(of_nodes).chain(transitions()).collect()
}

/// The CRDs of the kinds that change a daemon.
fn transitions() -> [Value; 5] {
    let name = TransitionPolicySpec::NAME;
    let name_rule = json!([{"rule": format!("self.metadata.name == '{name}'"), "message": format!("the one policy is called {name}")}]);
    [
        finish(json!(TransitionProposal::crd()), &[], |schema| schema["properties"]["status"]["default"] = json!({})),
        finish(json!(TransitionApproval::crd()), &[], |_| {}),
        finish(json!(TransitionPolicy::crd()), &[], |schema| schema["x-kubernetes-validations"] = name_rule.clone()),
        finish(json!(NodeTransition::crd()), &[], |_| {}),
        finish(json!(ProposalNodeSet::crd()), &[], |_| {}),
    ]
}

/// Adds the printer columns and the status default that all declarations share.
fn declaration(crd: Value) -> Value {
    let column = |name, type_, path: &str| json!({"name": name, "type": type_, "jsonPath": path});
    let ready = |field| format!(".status.conditions[?(@.type==\"Ready\")].{field}");
    let wide = |mut column: Value| {
        column["priority"] = json!(1);
        column
    };
    let columns = [
        column("Ready", "string", &ready("status")),
        column("Reason", "string", &ready("reason")),
        column("Nodes", "integer", ".status.nodes.selected"),
        column("Verified", "integer", ".status.nodes.verified"),
        column("Failed", "integer", ".status.nodes.failed"),
        column("Unknown", "integer", ".status.nodes.unknown"),
        wide(column("Joining", "integer", ".status.nodes.joining")),
        wide(column("Valid Until", "string", ".status.validUntil")),
        wide(column("Message", "string", &ready("message"))),
    ];
    finish(crd, &columns, |schema| {
        // Without this default, a new object has no observedGeneration, and kstatus reports it as Current before
        // anything has been verified.
        schema["properties"]["status"]["default"] = json!({});
    })
}

/// The NodeReport CRD, without CEL rules.
fn report() -> Value {
    // Only the operator writes this spec, and it does so from declarations that have passed the same rules. Keeping the
    // rules would make the API server run them again on every write from every node.
    finish(json!(NodeReport::crd()), &[], |schema| {
        each_schema(schema, &|schema| {
            schema.remove("x-kubernetes-validations");
        });
    })
}

/// Appends `columns` and Age to the printer columns, tidies the schema, and then applies `adjust` to it.
fn finish(mut crd: Value, columns: &[Value], adjust: impl Fn(&mut Value)) -> Value {
    let version = &mut crd["spec"]["versions"][0];
    let mut printed = version["additionalPrinterColumns"].as_array().cloned().unwrap_or_default();
    printed.extend_from_slice(columns);
    printed.push(json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}));
    version["additionalPrinterColumns"] = printed.into();
    let schema = &mut version["schema"]["openAPIV3Schema"];
    each_schema(schema, &tidy);
    adjust(schema);
    crd
}

type Schema = serde_json::Map<String, Value>;

/// Normalizes one node of a derived schema for the API server.
fn tidy(schema: &mut Schema) {
    // Without `nullable` the API server drops a null, so `field:` with no value means the same as omitting the field.
    schema.remove("nullable");
    if schema.get("additionalProperties") == Some(&json!(false)) {
        schema.remove("additionalProperties");
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if schema.get("type") == Some(&json!("integer")) {
        schema.insert("format".into(), json!("int64"));
        for bound in ["minimum", "maximum"] {
            if let Some(number) = schema.get(bound).and_then(Value::as_f64) {
                schema.insert(bound.into(), json!(number as i64));
            }
        }
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}

/// Calls `visit` on `schema` and on every schema nested in it.
fn each_schema(schema: &mut Value, visit: &dyn Fn(&mut Schema)) {
    let Some(schema) = schema.as_object_mut() else { return };
    visit(schema);
    for (key, child) in schema {
        match (key.as_str(), child) {
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(|field| each_schema(field, visit)),
            ("items" | "additionalProperties", child) => each_schema(child, visit),
            _ => {}
        }
    }
}
