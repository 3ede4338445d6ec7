//! The Helm chart: its values, and its CRDs.

use anyhow::Result;
use nodevouch_lab::{Local, Statuses, shell::Run};
use serde_json::json;

use crate::{Test, support::*};

pub const ALL: [(&str, Test<Local>); 7] = tests![
    the_chart_passes_helms_lint,
    the_chart_renders_the_same_every_time,
    turning_the_crds_off_leaves_them_out,
    pod_values_reach_the_operator_and_the_reporter,
    a_wrong_value_is_refused_by_name,
    an_upgrade_brings_the_crds_up_to_date,
    an_uninstall_keeps_the_crds_and_their_declarations,
];

fn render(lab: &Local, options: &str) -> Result<String> {
    lab.cluster.helm(&format!("template nodevouch charts/nodevouch {options}")).read()
}

fn the_chart_passes_helms_lint(lab: &Local, _: &Statuses) -> Result<()> {
    lab.cluster.helm("lint --strict charts/nodevouch").read()?;
    Ok(())
}

fn the_chart_renders_the_same_every_time(lab: &Local, _: &Statuses) -> Result<()> {
    assert_eq!(render(lab, "")?, render(lab, "")?);
    Ok(())
}

fn turning_the_crds_off_leaves_them_out(lab: &Local, _: &Statuses) -> Result<()> {
    assert!(!render(lab, "--set crds.install=false")?.contains("CustomResourceDefinition"));
    Ok(())
}

fn pod_values_reach_the_operator_and_the_reporter(lab: &Local, _: &Statuses) -> Result<()> {
    let pod = json!({
        "tolerations": [{"key": "only", "operator": "Exists"}],
        "resources": {"limits": {"memory": "1Gi"}},
        "podLabels": {"app.kubernetes.io/component": "other", "team": "platform"},
        "extraEnv": [{"name": "EXTRA", "value": "1"}],
    });
    let values =
        json!({"image": {"repository": "example.com/nodevouch", "tag": 20261225}, "operator": pod, "reporter": pod});
    let rendered = render(
        lab,
        &format!("--set-json {values} --show-only templates/operator.yaml --show-only templates/reporter.yaml"),
    )?;
    let accepted =
        lab.cluster.kubectl("apply --dry-run=server --output json --filename -").feed(rendered.as_bytes())?;
    let accepted: serde_json::Value = serde_json::from_str(&accepted)?;
    let pods: Vec<_> =
        accepted["items"].as_array().unwrap().iter().filter_map(|object| object["spec"].get("template")).collect();
    assert_eq!(pods.len(), 2);
    for template in pods {
        let labels = &template["metadata"]["labels"];
        let container = &template["spec"]["containers"][0];
        assert_eq!(container["image"], "example.com/nodevouch:20261225");
        assert_eq!(container["resources"]["limits"]["memory"], "1Gi");
        assert!(container["env"].as_array().unwrap().contains(&pod["extraEnv"][0]));
        let gate = json!({"key": nodevouch_api::GATE_TAINT, "operator": "Exists"});
        assert_eq!(template["spec"]["tolerations"], json!([pod["tolerations"][0], gate]));
        assert_eq!((&labels["team"], &labels["app.kubernetes.io/component"]), (&json!("platform"), &container["name"]));
    }
    Ok(())
}

fn a_wrong_value_is_refused_by_name(lab: &Local, _: &Statuses) -> Result<()> {
    for (setting, named) in [
        ("image.repositry=x", "repositry"),
        ("log.format=xml", "format"),
        ("reporter.maxUnavailable=0", "maxUnavailable"),
    ] {
        assert!(refusal(render(lab, &format!("--set {setting}"))).contains(named), "{setting}");
    }
    Ok(())
}

fn an_upgrade_brings_the_crds_up_to_date(lab: &Local, _: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let crd = "crd daemonidentities.nodevouch.dev";
    let versions = || cluster.get(crd).map(|crd| crd["spec"]["versions"].clone());
    let current = versions()?;
    let older = json!([{"op": "remove", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/allowEmpty"}]);
    cluster.run(&format!("patch {crd} --type json --patch {older}"))?;
    assert_ne!(versions()?, current);
    cluster.install("--force-conflicts")?;
    assert_eq!(versions()?, current);
    Ok(())
}

fn an_uninstall_keeps_the_crds_and_their_declarations(lab: &Local, _: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    cluster.apply(identity("kept", json!({"unit": "kept", "user": "root"})))?;
    cluster.helm("uninstall nodevouch --no-hooks").read()?;
    assert_eq!(cluster.run("get daemonsets,deployments,validatingadmissionpolicies --output name")?, "");
    cluster.run("get daemonidentity kept")?;
    cluster.install("")
}
