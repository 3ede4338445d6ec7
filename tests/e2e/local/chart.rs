//! The Helm chart: its values, and its CRDs.

use anyhow::Result;
use nodevouch_lab::{Local, Statuses, shell::Run};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Test, support::*};

pub const ALL: [(&str, Test<Local>); 12] = tests![
    the_chart_passes_helms_lint,
    the_chart_renders_the_same_every_time,
    turning_the_crds_off_leaves_them_out,
    pod_values_reach_the_operator_and_the_reporter,
    a_wrong_value_is_refused_by_name,
    the_values_of_each_platform_give_pods_that_the_api_server_accepts,
    the_scc_is_granted_only_where_its_api_exists,
    the_chart_can_install_the_monitor_the_rules_and_the_dashboard,
    no_uninstall_hook_is_cluster_scoped,
    a_given_node_affinity_still_leaves_out_virtual_nodes,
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
    let accepted: Value = serde_json::from_str(&accepted)?;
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
        let mut tolerations = vec![pod["tolerations"][0].clone(), gate];
        if container["name"] == "operator" {
            tolerations.push(json!({"key": nodevouch_api::TRANSITION_TAINT, "operator": "Exists"}));
        }
        assert_eq!(template["spec"]["tolerations"], json!(tolerations));
        assert_eq!((&labels["team"], &labels["app.kubernetes.io/component"]), (&json!("platform"), &container["name"]));
    }
    Ok(())
}

fn a_wrong_value_is_refused_by_name(lab: &Local, _: &Statuses) -> Result<()> {
    for (setting, named) in [
        ("image.repositry=x", "repositry"),
        ("log.format=xml", "format"),
        ("gate.taintKey=node-role.kubernetes.io/control-plane", "taintKey"),
        ("reporter.maxUnavailable=0", "maxUnavailable"),
    ] {
        assert!(refusal(render(lab, &format!("--set {setting}"))).contains(named), "{setting}");
    }
    Ok(())
}

/// The objects that the chart renders with these options, leaving out the CRDs.
fn objects(lab: &Local, options: &str) -> Result<Vec<Value>> {
    let rendered = render(lab, &format!("--set crds.install=false {options}"))?;
    Ok(serde_yaml::Deserializer::from_str(&rendered).map(Value::deserialize).collect::<Result<_, _>>()?)
}

fn the_values_of_each_platform_give_pods_that_the_api_server_accepts(lab: &Local, _: &Statuses) -> Result<()> {
    for (platform, has) in
        [("bottlerocket", "super_t"), ("openshift", "required-scc"), ("k3s", "=k3s-agent"), ("kind", "Never")]
    {
        let options = format!("--values charts/nodevouch/values/{platform}.yaml --set executor.enabled=true");
        let daemon_sets = objects(lab, &options)?.into_iter().filter(|object| object["kind"] == "DaemonSet");
        let apply = "apply --dry-run=server --output json --filename -";
        assert!(lab.cluster.kubectl(apply).feed(list(daemon_sets).to_string().as_bytes())?.contains(has), "{platform}");
    }
    Ok(())
}

fn the_scc_is_granted_only_where_its_api_exists(lab: &Local, _: &Statuses) -> Result<()> {
    let users = |options: &str| -> Result<Vec<Value>> {
        let all = objects(lab, &format!("--set executor.enabled=true {options}"))?;
        let bindings =
            all.iter().filter(|object| object["roleRef"]["name"].as_str().is_some_and(|name| name.ends_with("-scc")));
        Ok(bindings.map(|binding| binding["subjects"][0]["name"].clone()).collect())
    };
    assert_eq!(users("")?, [""; 0]);
    assert_eq!(users("--api-versions security.openshift.io/v1")?, ["nodevouch-reporter", "nodevouch-executor"]);
    Ok(())
}

fn the_chart_can_install_the_monitor_the_rules_and_the_dashboard(lab: &Local, _: &Statuses) -> Result<()> {
    assert!(!render(lab, "")?.contains("monitoring.coreos.com"));
    let on = json!({"enabled": true, "namespace": "monitoring", "labels": {"release": "prometheus"}});
    let rules = merged(on.clone(), json!({"runbookUrl": "https://example.com/runbook.md"}));
    let values = json!({"monitoring": {"podMonitor": on, "rules": rules, "dashboard": on}});
    let all = objects(lab, &format!("--set-json {values} --show-only templates/monitoring.yaml"))?;
    let [dashboard, monitor, rules] = &all[..] else { panic!("{all:?}") };
    let shipped = |file| -> Result<Value> {
        Ok(serde_yaml::from_slice(&std::fs::read(nodevouch_lab::repository().join("config").join(file))?)?)
    };
    let expected =
        shipped("prometheus/alerts.yaml")?.to_string().replace("docs/runbook.md", "https://example.com/runbook.md");
    assert_eq!(rules["spec"], serde_json::from_str::<Value>(&expected)?);
    assert_eq!(
        serde_json::from_str::<Value>(dashboard["data"]["nodevouch.json"].as_str().unwrap())?,
        shipped("grafana/dashboard.json")?
    );
    assert_eq!(monitor["spec"]["namespaceSelector"]["matchNames"], json!(["nodevouch-system"]));
    assert!(all.iter().all(|object| object["metadata"]["labels"]["release"] == "prometheus"));
    assert!(render(lab, "--set reporter.queryBind=0.0.0.0:17871")?.contains("--query-bind=0.0.0.0:17871"));
    assert!(render(lab, "--set coverage.ignore={lab-*}")?.contains("--coverage-ignore=lab-*"));
    Ok(())
}

/// Argo CD up to 3.3 would wait for such a hook for ever.
fn no_uninstall_hook_is_cluster_scoped(lab: &Local, _: &Statuses) -> Result<()> {
    let all = objects(lab, "")?;
    let hooks = all.iter().filter(|object| object["metadata"]["annotations"]["helm.sh/hook"].is_string());
    assert_eq!(hooks.map(|hook| &hook["kind"]).collect::<Vec<_>>(), ["ServiceAccount", "Job"]);
    Ok(())
}

fn a_given_node_affinity_still_leaves_out_virtual_nodes(lab: &Local, _: &Statuses) -> Result<()> {
    let required = "requiredDuringSchedulingIgnoredDuringExecution";
    let terms = ["a", "b"].map(|key| json!({"matchExpressions": [{"key": key, "operator": "Exists"}]}));
    let affinity = json!({"nodeAffinity": {required: {"nodeSelectorTerms": terms}}});
    let reporter =
        &objects(lab, &format!("--set-json reporter.affinity={affinity} --show-only templates/reporter.yaml"))?[0];
    let terms =
        reporter["spec"]["template"]["spec"]["affinity"]["nodeAffinity"][required]["nodeSelectorTerms"].as_array();
    let keys = |term: &Value| {
        json!(term["matchExpressions"].as_array().unwrap().iter().map(|it| &it["key"]).collect::<Vec<_>>())
    };
    let expected = ["a", "b"].map(|key| json!([key, "eks.amazonaws.com/compute-type", "type"]));
    assert_eq!(terms.unwrap().iter().map(keys).collect::<Vec<_>>(), expected);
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
