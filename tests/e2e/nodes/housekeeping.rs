//! nodevouch makes no needless write, leaves nothing behind, and keeps one object's trouble from the others.

use std::{collections::BTreeSet, fs, time::Instant};

use anyhow::{Result, ensure};
use nodevouch_lab::{
    Nodes, Statuses,
    shell::{Run, eventually},
};
use serde_json::{Value, json};

use super::{EXAMPLES, examples, verified};
use crate::{Test, support::*};

pub const ALL: [(&str, Test<Nodes>); 3] = tests![
    with_nothing_changing_the_only_writes_are_leases_and_valid_until,
    a_deleted_declaration_leaves_nothing_behind,
    one_malformed_object_does_not_stop_the_others,
];

fn with_nothing_changing_the_only_writes_are_leases_and_valid_until(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    examples(lab, statuses)?;
    EXAMPLES.iter().try_for_each(|name| statuses.wait(&receipt_key(name), is_hashed).map(drop))?;
    await_renewals(&lab.cluster, "n1", 1)?;
    let audit = || fs::read_to_string(lab.cluster.state.path("audit.log"));
    let keys: Vec<_> = EXAMPLES.iter().flat_map(|name| [identity_key(name), receipt_key(name)]).collect();
    let before = keys.iter().map(|key| statuses.until(key, "True")).collect::<Result<Vec<_>>>()?;
    let skip = audit()?.lines().count();
    for before in before {
        let old = status(&before);
        let new = status(&statuses.wait(&before.key, |seen| seen.at > before.at)?);
        assert!(new.valid_until > old.valid_until && old.valid_until.as_ref().unwrap().0 > jiff::Timestamp::now());
        assert_eq!(nodevouch_api::DeclarationStatus { valid_until: old.valid_until.clone(), ..new }, old);
    }
    let writes: Vec<Value> = audit()?.lines().skip(skip).map_while(|line| serde_json::from_str(line).ok()).collect();
    let (leases, others): (Vec<_>, Vec<_>) =
        writes.iter().map(|write| &write["objectRef"]).partition(|object| object["resource"] == "leases");
    let renewed: BTreeSet<_> = leases.iter().map(|lease| lease["name"].as_str().unwrap()).collect();
    assert_eq!(renewed, ["n1", "n2", LEADER_LEASE].into());
    assert!(
        others.len() <= keys.len()
            && others.iter().all(|object| object["resource"] != "nodereports" && object["subresource"] == "status"),
        "{others:#?}"
    );
    Ok(())
}

fn a_deleted_declaration_leaves_nothing_behind(lab: &Nodes, statuses: &Statuses) -> Result<()> {
    let reporter = lab.node(1).reporter()?.pid;
    // Counts the reporter's pidfds and inotify watches.
    let held = || -> Result<usize> {
        let descriptions = fs::read_dir(format!("/proc/{reporter}/fdinfo"))?
            .flatten()
            .filter_map(|fd| fs::read_to_string(fd.path()).ok());
        Ok(descriptions.map(|text| text.matches("inotify wd:").count() + text.matches("\nPid:").count()).sum())
    };
    // Even with nothing declared, the reporter watches the executor's journal.
    eventually(|| holds!(lab.cluster.get("nodereport n1")?["status"]["checks"] == json!([])))?;
    // It removes unused watches every 10 s, and may still have those of an earlier test.
    std::thread::sleep(std::time::Duration::from_secs(13));
    let idle = held()?;
    examples(lab, statuses)?;
    assert!(held()? > idle + 6);
    lab.cluster.run("delete --filename examples")?;
    eventually(|| {
        let left = lab.cluster.run("get daemonidentities,startupreceipts,nodereports,leases --output yaml")?;
        // The units' own names remain, because the reports list them as undeclared services.
        let mut lines = left.lines().filter(|line| !line.ends_with(".service"));
        ensure!(!lines.any(|line| EXAMPLES.iter().any(|name| line.contains(name))), "{left}");
        holds!(held()? == idle, "the reporter still watches {} things", held()?)
    })
}

/// A malformed object can be stored under another release's CRD. The test imitates that by loosening the schema.
fn one_malformed_object_does_not_stop_the_others(lab: &Nodes, _: &Statuses) -> Result<()> {
    let cluster = &lab.cluster;
    let crd = "crd daemonidentities.nodevouch.dev";
    let path = "/spec/versions/0/schema/openAPIV3Schema/properties/spec";
    let strict = cluster.get(crd)?.pointer(path).unwrap().clone();
    let set_schema = |schema: &Value| {
        let patch = json!([{"op": "replace", "path": path, "value": schema}]).to_string();
        cluster.kubectl(&format!("patch {crd} --field-manager helm --type json --patch")).arg(patch).read()
    };
    set_schema(&json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}))?;
    let malformed = [
        ("a-type", json!({"unit": 7, "user": "root"}), "spec.unit"),
        ("a-field", json!({"unit": "ssh", "user": "root", "novel": 1}), "spec.novel"),
    ];
    eventually(|| cluster.apply(list(malformed.iter().map(|(name, spec, _)| identity(name, spec.clone())))))?;
    // A change of schema ends every watch of the kind.
    let statuses = &Statuses::watch(cluster)?;
    let began = Instant::now();
    for (name, _, field) in &malformed {
        let stalled = status(&statuses.until(&identity_key(name), "False/InvalidSpec")?);
        assert!(stalled.condition(nodevouch_api::ConditionType::Stalled).unwrap().message.starts_with(field));
    }
    // A new operator finds the malformed objects in its first list.
    cluster.run("rollout restart deployment nodevouch-operator")?;
    examples(lab, statuses)?;
    let ready = Instant::now();
    cluster.run("rollout status deployment nodevouch-operator")?;
    super::operators_settle(lab, 2)?;
    assert_stayed_true(statuses, &identity_key("sshd"), ready);
    lab.node(1).run("systemctl stop ssh")?;
    blames(statuses, &identity_key("sshd"), "False/UnitInactive", "n1")?;
    lab.node(1).run("systemctl start ssh")?;
    verified(statuses, "sshd")?;
    assert_never_true(statuses, &identity_key("a-field"), began);

    cluster.run("delete daemonidentities,startupreceipts --all")?;
    set_schema(&strict)?;
    let probe = malformed[0].1.clone();
    let try_create = || {
        cluster
            .kubectl("create --dry-run=server --filename -")
            .feed(identity("probe", probe.clone()).to_string().as_bytes())
    };
    eventually(|| holds!(try_create().is_err()))?;
    await_renewals(cluster, "n1", 1)
}
