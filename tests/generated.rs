//! Checks that the CRDs, the chart and the manual agree with the code.
//! `cargo lab generate` rewrites the generated parts.
#![cfg(test)]

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use nodevouch_lab::{repository, shell::Run, tools::Tool};
use serde_json::Value;

const HEADER: &str = "# Generated from operator/api by `cargo lab generate`.\n";

/// Returns the content of each CRD's file and of the chart's template of CRDs, by path.
fn crd_files() -> BTreeMap<PathBuf, String> {
    let mut files = BTreeMap::new();
    let mut template = String::new();
    for crd in nodevouch_api::crds() {
        let yaml = serde_yaml::to_string(&crd).unwrap();
        assert!(!yaml.contains("{{"), "Helm would take that for a template");
        let metadata = "\nmetadata:\n  {{- include \"nodevouch.crdMetadata\" . | nindent 2 }}\n";
        template += &format!("---\n{}", yaml.replacen("\nmetadata:\n", metadata, 1));
        files.insert(
            format!("crds/{}.yaml", crd["spec"]["names"]["plural"].as_str().unwrap()).into(),
            format!("{HEADER}{yaml}"),
        );
    }
    let template = format!("{{{{- if .Values.crds.install }}}}\n{HEADER}{template}{{{{- end }}}}\n");
    files.insert("charts/nodevouch/templates/crds.yaml".into(), template);
    files
}

/// Asserts that the file has `content`. With NODEVOUCH_REGENERATE set, writes it first.
fn assert_current(path: &Path, content: &str) {
    if std::env::var_os("NODEVOUCH_REGENERATE").is_some() {
        fs::write(repository().join(path), content).unwrap();
    }
    let found = fs::read_to_string(repository().join(path)).unwrap_or_default();
    assert!(found == content, "{} has drifted; run cargo lab generate", path.display());
}

/// Renders the chart, without comments and without Helm's own labels and annotations.
fn kustomize_base() -> String {
    let mut helm = Command::new(Tool::Helm.path().unwrap());
    let rendered = helm
        .current_dir(repository())
        .words("template nodevouch charts/nodevouch --namespace nodevouch-system --kube-version 1.34.0")
        .words("--set gate.releaseOnUninstall=false");
    let rendered = rendered.read().unwrap();
    let lines = rendered.lines().filter(|line| {
        !line.is_empty() && !line.starts_with('#') && !line.contains("helm.sh/") && !line.ends_with("managed-by: Helm")
    });
    lines.fold("# Generated from charts/nodevouch by `cargo lab generate`.\n".to_owned(), |text, line| {
        text + line + "\n"
    })
}

/// Returns a Markdown row for each field of `schema`, down to `depth` levels. The fields of a selector, an author and a
/// condition are left out, because the manual explains them elsewhere.
fn field_rows(prefix: &str, schema: &Value, depth: usize) -> String {
    let row = |(name, field): (&String, &Value)| {
        let item = field.get("items").unwrap_or(field);
        let choices = item["enum"]
            .as_array()
            .map(|all| all.iter().map(|one| format!("`{}`", one.as_str().unwrap())).collect::<Vec<_>>());
        let kind = choices
            .map_or_else(|| item["type"].as_str().unwrap_or("integer or string").to_owned(), |all| all.join(", "));
        let (list, step) = if field["type"] == "array" { ("list of ", "[].") } else { ("", ".") };
        let required = schema["required"].as_array().is_some_and(|all| all.iter().any(|one| one == name));
        let meaning = field["description"].as_str().unwrap().replace('|', "\\|");
        let own =
            format!("| `{prefix}{name}` | {list}{kind}{} | {meaning} |\n", if required { "; required" } else { "" });
        let descends = depth > 1 && !["nodeSelector", "author", "conditions"].contains(&name.as_str());
        own + &if descends { field_rows(&format!("{prefix}{name}{step}"), item, depth - 1) } else { String::new() }
    };
    schema["properties"].as_object().into_iter().flatten().map(row).collect()
}

/// A page asks for a table of fields with `<!-- fields of Kind.spec -->`, and the table ends at `<!-- end -->`.
#[test]
fn the_manual_has_each_kinds_fields_as_its_schema_describes_them() {
    const OPENS: &str = "<!-- fields of ";
    let crds = nodevouch_api::crds();
    let mut described = Vec::new();
    for page in fs::read_dir(repository().join("docs/reference"))
        .unwrap()
        .flatten()
        .filter(|page| page.path().extension() == Some("md".as_ref()))
    {
        let text = fs::read_to_string(page.path()).unwrap();
        let mut parts = text.split(OPENS);
        let mut filled = parts.next().unwrap().to_owned();
        for part in parts {
            let (what, _) = part.split_once(" -->").unwrap();
            let (_, after) = part.split_once("<!-- end -->").unwrap();
            let (kind, field) = what.split_once('.').unwrap();
            let crd = crds.iter().find(|crd| crd["spec"]["names"]["kind"] == kind).unwrap();
            let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"][field];
            let rows = field_rows("", schema, if (kind, field) == ("NodeReport", "spec") { 1 } else { 2 });
            filled +=
                &format!("{OPENS}{what} -->\n| Field | Type | Meaning |\n|---|---|---|\n{rows}<!-- end -->{after}");
            described.push(what.to_owned());
        }
        assert_current(&page.path(), &filled);
    }
    crds.iter().for_each(|crd| {
        assert!(described.contains(&format!("{}.spec", crd["spec"]["names"]["kind"].as_str().unwrap())))
    });
}

#[test]
fn the_crds_are_those_of_the_types_and_the_kustomize_base_is_the_chart() {
    let files = crd_files();
    files.iter().for_each(|(path, content)| assert_current(path, content));
    assert_current(Path::new("config/kustomize/chart.yaml"), &kustomize_base());
    for entry in fs::read_dir(repository().join("crds")).unwrap() {
        let path = PathBuf::from("crds").join(entry.unwrap().file_name());
        assert!(files.contains_key(&path), "{} belongs to no type", path.display());
    }
}

/// A chart can read only the files in its own directory.
#[test]
fn the_chart_has_the_monitoring_files() {
    for file in ["prometheus/alerts.yaml", "prometheus/podmonitor.yaml", "grafana/dashboard.json"].map(Path::new) {
        let content = fs::read_to_string(repository().join("config").join(file)).unwrap();
        assert_current(&Path::new("charts/nodevouch/files").join(file.file_name().unwrap()), &content);
    }
}

#[test]
fn every_field_is_described_and_every_string_and_list_is_bounded() {
    fn visit(path: &str, schema: &Value) {
        let closed = schema.get("enum").is_some() || schema["format"] == "date-time";
        assert!(schema["type"] != "string" || closed || schema.get("maxLength").is_some(), "{path} has no bound");
        assert!(schema["type"] != "array" || schema.get("maxItems").is_some(), "{path} has no bound");
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            assert!(
                field["description"].as_str().is_some_and(|text| text.len() > 10),
                "{path}.{name} has no description"
            );
            visit(&format!("{path}.{name}"), field);
        }
        ["items", "additionalProperties"].iter().filter_map(|key| schema.get(key)).for_each(|inner| visit(path, inner));
    }
    for crd in nodevouch_api::crds() {
        visit(crd["spec"]["names"]["kind"].as_str().unwrap(), &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]);
    }
}

#[test]
fn the_chart_has_the_workspaces_version() {
    let chart: Value =
        serde_yaml::from_slice(&fs::read(repository().join("charts/nodevouch/Chart.yaml")).unwrap()).unwrap();
    assert_eq!([&chart["version"], &chart["appVersion"]], [env!("CARGO_PKG_VERSION"); 2]);
}

#[test]
fn the_manual_has_every_reason_under_its_verdict() {
    let page = fs::read_to_string(repository().join("docs/reference/reasons.md")).unwrap();
    for reason in <nodevouch_api::Reason as strum::VariantArray>::VARIANTS {
        let section = page.split("\n## ").find(|section| section.starts_with(&reason.verdict().to_string())).unwrap();
        assert!(section.contains(&format!("\n| `{reason}` |")), "docs/reference/reasons.md lacks {reason}");
    }
}

#[test]
fn the_manual_has_every_rule_of_the_lint() {
    let page = fs::read_to_string(repository().join("docs/reference/lint.md")).unwrap();
    for rule in <nodevouch_model::diagnostic::Rule as strum::VariantArray>::VARIANTS {
        assert!(page.contains(&format!("\n| `{rule}` |")), "docs/reference/lint.md lacks {rule}");
    }
}

#[test]
fn the_manual_has_every_refusal() {
    let page = fs::read_to_string(repository().join("docs/reference/health-protocol.md")).unwrap();
    for refusal in <nodevouch_evidence::Refusal as strum::VariantArray>::VARIANTS {
        assert!(page.contains(&format!("\n| `{refusal}` |")), "docs/reference/health-protocol.md lacks {refusal}");
    }
}

#[test]
fn the_manual_has_every_reason_and_rule_of_a_transition() {
    use nodevouch_api::{DecisionRule, TransitionReason};
    use strum::VariantArray;
    let reasons =
        TransitionReason::VARIANTS.iter().map(|reason| ("docs/reference/transitionproposal.md", reason.to_string()));
    for (page, name) in
        reasons.chain(DecisionRule::VARIANTS.iter().map(|rule| ("docs/reference/decisions.md", rule.to_string())))
    {
        assert!(
            fs::read_to_string(repository().join(page)).unwrap().contains(&format!("\n| `{name}` |")),
            "{page} lacks {name}"
        );
    }
}

#[test]
fn every_link_of_the_manual_and_of_the_alerts_leads_somewhere() {
    let anchors = |page: &Path| -> Vec<String> {
        let text = fs::read_to_string(page).unwrap();
        let slug = |heading: &str| {
            heading.trim().to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && c != '-', "")
        };
        text.lines().filter(|line| line.starts_with('#')).map(|line| slug(line.trim_start_matches('#'))).collect()
    };
    let check = |from: &Path, base: &Path, link: &str| {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let target = if file.is_empty() { from.to_owned() } else { base.join(file) };
        let found = target.exists() && (anchor.is_empty() || anchors(&target).iter().any(|one| one == anchor));
        assert!(found, "{} links to {link}", from.display());
    };
    let in_docs = walkdir::WalkDir::new(repository().join("docs"));
    let at_root = walkdir::WalkDir::new(repository()).max_depth(1);
    let files = in_docs.into_iter().chain(at_root).flatten().map(walkdir::DirEntry::into_path);
    for page in files.filter(|file| file.extension() == Some("md".as_ref())) {
        let text = fs::read_to_string(&page).unwrap();
        let links =
            text.split("](").skip(1).filter_map(|rest| rest.split(')').next()).filter(|link| !link.starts_with("http"));
        links.for_each(|link| check(&page, page.parent().unwrap(), link));
    }
    let alerts = repository().join("config/prometheus/alerts.yaml");
    let rules: Value = serde_yaml::from_slice(&fs::read(&alerts).unwrap()).unwrap();
    for rule in rules["groups"][0]["rules"].as_array().unwrap() {
        check(&alerts, repository(), rule["annotations"]["runbook_url"].as_str().unwrap());
    }
}
