//! The webhook that guards IdentityRegistries, behind a real API server.

use std::process::Command;

use anyhow::Result;
use nodevouch_api::ALLOW_DELETE_ANNOTATION;
use nodevouch_lab::{
    Local, Statuses,
    shell::{Run, eventually},
};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{Test, support::*};

pub const ALL: [(&str, Test<Local>); 6] = tests![
    a_bad_edit_is_stopped_by_the_lint_and_again_by_the_webhook,
    deleting_a_registry_without_the_annotation_is_refused,
    the_examples_pass_the_lint,
    with_the_operator_down_a_registry_can_be_deleted_but_not_created,
    the_webhooks_certificate_is_rotated_with_no_request_refused,
    a_removed_ca_bundle_is_put_back,
];

const WEBHOOK: &str = "validatingwebhookconfiguration nodevouch";

fn a_bad_edit_is_stopped_by_the_lint_and_again_by_the_webhook(lab: &Local, statuses: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    cluster.run("apply --filename examples/registry/registry.yaml")?;
    let next = |seen: nodevouch_lab::Seen| seen.object["status"]["next"].clone();
    assert_eq!(
        next(statuses.wait(REGISTRY_KEY, |seen| !seen.ready().is_empty())?),
        json!({"daemon": 504, "group": 511, "citizen": 601})
    );
    let base = cluster.state.path("base.yaml");
    std::fs::write(&base, cluster.run("get identityregistries --output yaml")?)?;
    let lint = |edited: &Value| {
        Command::new(&lab.binary).words("lint -f - --base").arg(&base).feed(edited.to_string().as_bytes())
    };
    let row = |id: u32| json!({"name": "acme-webd", "id": id, "description": "Web"});
    let edited = |change: &dyn Fn(&mut Vec<Value>)| -> Result<Value> {
        let mut registry = example_registry()?;
        change(registry["spec"]["daemons"].as_array_mut().unwrap());
        Ok(registry)
    };
    for (code, registry) in [
        ("RowRenumbered", edited(&|rows| rows[3]["id"] = json!(504))?),
        ("RowRemoved", edited(&|rows| drop(rows.remove(2)))?),
        ("RowOutOfOrder", edited(&|rows| rows.swap(0, 1))?),
        ("RecordChanged", edited(&|rows| rows[2]["tombstoned"] = Value::Null)?),
        ("NumberRepeated", edited(&|rows| rows.push(row(502)))?),
        ("NumberSkipped", edited(&|rows| rows.push(row(505)))?),
        ("TextInvalid", edited(&|rows| rows[0]["description"] = json!("a\nb"))?),
    ] {
        for said in [refusal(lint(&registry)), refusal(cluster.apply(&registry))] {
            assert!(said.contains(code), "{code}: {said}");
        }
    }
    let grown = edited(&|rows| rows.push(row(504)))?;
    lint(&grown).and_then(|_| cluster.apply(&grown))?;
    statuses.wait(REGISTRY_KEY, |seen| next(seen.clone())["daemon"] == 505)?;
    Ok(())
}

fn deleting_a_registry_without_the_annotation_is_refused(lab: &Local, _: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    cluster.run("apply --filename examples/registry/registry.yaml")?;
    for delete in ["delete identityregistry acme", "delete --raw /apis/nodevouch.dev/v1alpha1/identityregistries"] {
        assert!(refusal(cluster.run(delete)).contains(ALLOW_DELETE_ANNOTATION), "{delete}");
    }
    Ok(())
}

fn the_examples_pass_the_lint(lab: &Local, _: &Statuses) -> Result<()> {
    Command::new(&lab.binary)
        .current_dir(nodevouch_lab::repository())
        .words("lint -f examples -f examples/registry --units examples/registry/units")
        .read()
        .map(drop)
}

/// Asks the API server whether it would admit the example registry.
fn try_create(lab: &Local) -> Result<String> {
    lab.cluster.run("create --dry-run=server --filename examples/registry/registry.yaml")
}

fn ca_bundle(lab: &Local) -> Result<String> {
    lab.cluster.run(&format!("get {WEBHOOK} --output jsonpath={{..caBundle}}"))
}

fn with_the_operator_down_a_registry_can_be_deleted_but_not_created(lab: &Local, _: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    cluster.apply(object("IdentityRegistry", "other", json!({"prefix": "other"})))?;
    cluster.state.process("operator")?.end(Signal::TERM)?;
    assert!(refusal(try_create(lab)).contains("failed calling webhook"));
    cluster.run(&format!("annotate identityregistry other {ALLOW_DELETE_ANNOTATION}=true"))?;
    cluster.run("delete identityregistry other")?;
    Ok(())
}

fn the_webhooks_certificate_is_rotated_with_no_request_refused(lab: &Local, _: &Statuses) -> Result<()> {
    lab.cluster.state.process("operator")?.end(Signal::TERM)?;
    lab.start_operator_with("operator", "--certificate-lifetime 10s")?;
    // By the third rotation, the first certificate has expired.
    let mut bundles = vec![ca_bundle(lab)?];
    let mut refusals = Vec::new();
    eventually(|| {
        refusals.extend(try_create(lab).err());
        bundles.push(ca_bundle(lab)?);
        bundles.dedup();
        holds!(bundles.len() > 3, "the certificate is not being replaced")
    })?;
    assert!(refusals.is_empty(), "{refusals:?}");
    Ok(())
}

fn a_removed_ca_bundle_is_put_back(lab: &Local, _: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let wipe = json!([{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]);
    cluster.run(&format!("patch {WEBHOOK} --type json --patch {wipe}"))?;
    eventually(|| holds!(!ca_bundle(lab)?.is_empty() && try_create(lab).is_ok()))
}
