//! What the API server accepts, and that `nodevouch check` draws the same line.

use std::{fs, process::Command};

use anyhow::Result;
use nodevouch_lab::{Local, Statuses, repository, shell::Run};
use serde_json::{Value, json};

use crate::{Test, support::*};

pub const ALL: [(&str, Test<Local>); 4] = tests![
    a_proposal_whose_fields_do_not_go_together_is_refused_by_the_api_server_and_by_lint,
    a_wrong_spec_is_refused_by_the_api_server_and_by_check_with_its_field,
    every_manifest_in_the_examples_and_the_docs_is_accepted,
    kubectl_explains_the_fields,
];

fn a_wrong_spec_is_refused_by_the_api_server_and_by_check_with_its_field(lab: &Local, _: &Statuses) -> Result<()> {
    let with = |field: &str, value: Value| {
        let mut object = identity("d", json!({"unit": "d", "user": "root"}));
        object["spec"][field] = value;
        object
    };
    let term = |term: Value| with("nodeSelector", json!({"matchExpressions": [term]}));
    let unmanaged = |path: &str| identity("d", json!({"init": "None", "pidFile": path, "uid": 0}));
    let speaker = crate::speaker::Speaker::new("d", "n1")?;
    let bound = |changes| speaker.binding(changes);
    let key = speaker.key.public().to_string();
    let release = |witness: &str| json!({"id": "1", "witness": witness, "commit": "a".repeat(40)});
    let proving = |field: &str, value: Value| object("StartupReceipt", "d", json!({"daemon": "d", field: value}));
    let wrong = [
        ("spec.publicKey", bound(json!({"publicKey": null}))),
        ("spec.publicKey", bound(json!({"keyFrom": {"hostPath": "/key"}}))),
        ("spec.publicKey", bound(json!({"publicKey": "ssh-rsa AAAAB3NzaC1yc2EAAAADAQAB"}))),
        (
            "spec.nextPublicKey",
            bound(json!({"publicKey": null, "keyFrom": {"hostPath": "/key"}, "nextPublicKey": key})),
        ),
        ("spec.keyFrom.hostPath", bound(json!({"publicKey": null, "keyFrom": {"hostPath": "key"}}))),
        ("spec.healthContract", bound(json!({"healthContract": " "}))),
        ("spec.sourceRuntime", bound(json!({"sourceRuntime": "a\nb"}))),
        ("spec.maxSilence", bound(json!({"maxSilence": "15"}))),
        ("spec.maxSilence", bound(json!({"maxSilence": 15}))),
        ("spec.maxSilence", bound(json!({"maxSilence": "999ms"}))),
        ("spec.maxSilence", bound(json!({"maxSilence": "24h1s"}))),
        ("spec.nodeName", bound(json!({"nodeName": "n1", "nodeSelector": {}}))),
        ("spec.releases[0].witness", bound(json!({"releases": [release("sha256:ab")]}))),
        ("spec.releases", bound(json!({"releases": vec![release(&format!("sha256-{}", "a".repeat(64))); 9]}))),
        ("spec.unit", with("unit", Value::Null)),
        ("spec.unit", with("unit", json!(""))),
        ("spec.unit", with("unit", json!("two words"))),
        ("spec.unit", with("unit", json!("d\n"))),
        ("spec.unit", with("unit", json!("getty@.socket"))),
        ("spec.probes", with("probes", json!(vec![json!({"cri": {}}); 5]))),
        ("spec.probes", identity("d", json!({"unit": "osd@.service", "user": "root", "probes": [{"cri": {}}]}))),
        ("spec.probes[0]", with("probes", json!([{"periodSeconds": 1}]))),
        ("spec.probes[0]", with("probes", json!([{"cri": {}, "tcpSocket": {"port": 1}}]))),
        ("spec.probes[0].periodSeconds", with("probes", json!([{"cri": {}, "periodSeconds": 0}]))),
        ("spec.probes[0].httpGet.host", with("probes", json!([{"httpGet": {"port": 1, "host": "localhost"}}]))),
        ("spec.probes[0].httpGet.path", with("probes", json!([{"httpGet": {"port": 1, "path": "/a\r\nB: c"}}]))),
        ("spec.probes[0].tcpSocket.port", with("probes", json!([{"tcpSocket": {"port": 0}}]))),
        ("spec.probes[0].grpc.port", with("probes", json!([{"grpc": {"port": 65536}}]))),
        ("spec.children[0].executable", with("children", json!([{"executable": "kubelet"}]))),
        ("spec.children", with("children", json!([{"executable": "/a"}, {"executable": "/a"}]))),
        ("spec.onlyIf", with("onlyIf", json!({}))),
        ("spec.onlyIf", with("onlyIf", json!({"unitInstalled": false}))),
        ("spec.onlyIf", with("onlyIf", json!({"unitInstalled": true, "pathExists": "/dev/a"}))),
        ("spec.unit", with("unit", json!("ssh*"))),
        ("spec.unit", with("unit", json!("u".repeat(248)))),
        ("spec.unit", with("init", json!("None"))),
        ("spec.init", with("init", json!("Upstart"))),
        ("spec.pidFile", with("pidFile", json!("/run/d.pid"))),
        ("spec.pidFile", unmanaged("run/d.pid")),
        ("spec.pidFile", unmanaged("/run/")),
        ("spec.user", with("user", Value::Null)),
        ("spec.user", with("user", json!("1000"))),
        ("spec.user", with("user", json!(1000))),
        ("spec.group", with("group", json!("a:b"))),
        ("spec.uid", with("uid", json!(-1))),
        ("spec.gid", with("gid", json!(u32::MAX))),
        ("spec.maxUnverified", with("maxUnverified", json!(-1))),
        ("spec.maxUnverified", with("maxUnverified", json!("101%"))),
        ("spec.maxUnverified", with("maxUnverified", json!("3"))),
        ("spec.sensitivity", with("sensitivity", json!(["Core", "Core"]))),
        ("spec.registry", with("registry", json!("acme"))),
        ("spec.conformance", with("conformance", json!("Registered"))),
        ("spec.conformance", identity("d", json!({"init": "None", "uid": 0, "conformance": "Hardened"}))),
        ("spec.replaces", identity("d", json!({"init": "None", "uid": 0, "replaces": ["e"]}))),
        ("spec.deviations", with("deviations", json!([{"directive": "UMask", "reason": "shares files"}]))),
        ("spec.deviations[0].directive", with("deviations", json!([{"directive": "User", "reason": "needs root"}]))),
        ("spec.deviations[0].reason", with("deviations", json!([{"directive": "UMask", "reason": " "}]))),
        ("spec.prefix", object("IdentityRegistry", "r", json!({"prefix": "Acme"}))),
        (
            "spec.daemons[0].name",
            object(
                "IdentityRegistry",
                "r",
                json!({"prefix": "acme", "daemons": [{"name": "d", "id": 500, "description": "D"}]}),
            ),
        ),
        ("spec.restartWhenStale", identity("d", json!({"init": "None", "uid": 0, "restartWhenStale": true}))),
        ("spec.gate", with("gate", json!("Sometimes"))),
        ("spec.usr", with("usr", json!("root"))),
        ("spec.nodeSelector.pool", with("nodeSelector", json!({"pool": "gpu"}))),
        ("spec.nodeSelector.matchLabels", with("nodeSelector", json!({"matchLabels": {"a b": "c"}}))),
        ("spec.nodeSelector.matchLabels", with("nodeSelector", json!({"matchLabels": {"a": "b c"}}))),
        ("spec.nodeSelector.matchExpressions[0].values", term(json!({"key": "a", "operator": "In"}))),
        (
            "spec.nodeSelector.matchExpressions[0].values",
            term(json!({"key": "a", "operator": "Exists", "values": ["b"]})),
        ),
        (
            "spec.nodeSelector.matchExpressions[0].operator",
            term(json!({"key": "a", "operator": "Gt", "values": ["1"]})),
        ),
        ("spec.executable.path", receipt("d", "sshd")),
        ("spec.executable.path", proving("executable", json!({"sha256": []}))),
        ("spec.executable.sha256[0]", proving("executable", json!({"sha256": ["abc"]}))),
        ("spec.path", proving("path", json!("active.json"))),
        ("spec.version", proving("version", json!("1"))),
        ("spec.daemonId", proving("daemonId", json!("e"))),
        ("spec.argv", proving("argv", json!(["a".repeat(1025)]))),
        ("spec.budget.startToActive", proving("budget", json!({"startToActive": "soon"}))),
        ("spec.daemon", object("StartupReceipt", "d", json!({"daemon": "Not A Name"}))),
    ];
    let create = |object: &Value| {
        lab.cluster.kubectl("create --dry-run=server --filename -").feed(object.to_string().as_bytes())
    };
    let check = |object: &Value| {
        let daemon = (object["kind"] == "TrustBinding").then(|| identity("d", json!({"unit": "d", "uid": 0})));
        let input = list(daemon.into_iter().chain([object.clone()])).to_string();
        Command::new(&lab.binary).words("check -f -").feed(input.as_bytes())
    };
    for (field, object) in wrong {
        let server = refusal(create(&object));
        let check = refusal(check(&object));
        assert!(server.contains(field), "{object}: {server}");
        assert!(check.contains(field) && check.starts_with(" exit status: 2"), "{object}: {check}");
    }
    for object in [
        with("unit", json!(r"systemd-fsck@dev-disk-by\x2duuid-1.service")),
        with("user", json!("DOMAIN.user$")),
        with("maxUnverified", json!("100%")),
        bound(json!({"maxSilence": "1m30.5s", "daemonId": "Mail dæmon/1"})),
        with("nodeSelector", json!({"matchLabels": {"node-role.kubernetes.io/worker": ""}})),
        with("nodeSelector", Value::Null),
        unmanaged("/var/run/a dæmon (1).pid"),
        identity(
            "d",
            json!({"unit": "d", "uid": u32::MAX - 1, "conformance": "None", "gate": "None", "sensitivity": ["Routine"]}),
        ),
    ] {
        create(&object)?;
        assert!(refusal(check(&object)).starts_with(" exit status: 1"), "{object}");
    }
    Ok(())
}

fn a_proposal_whose_fields_do_not_go_together_is_refused_by_the_api_server_and_by_lint(
    lab: &Local,
    _: &Statuses,
) -> Result<()> {
    let many: Vec<_> = (0..=nodevouch_api::MAX_DAEMONS).map(|number| format!("d{number}")).collect();
    for (field, spec) in [
        ("spec.daemon", json!({"action": "Restart"})),
        ("spec.daemon", json!({"action": "Reboot", "daemon": "d"})),
        ("spec.daemons", json!({"action": "Restart", "daemon": "d", "daemons": ["e"]})),
        ("spec.daemons", json!({"action": "Rollback", "daemons": ["d", "e"]})),
        ("spec.daemons", json!({"action": "Restart", "daemons": []})),
        ("spec.daemons", json!({"action": "Restart", "daemons": ["d", "d"]})),
        ("spec.daemons", json!({"action": "Restart", "daemons": many})),
        ("spec.onlyIfStale", json!({"action": "Stop", "daemon": "d", "onlyIfStale": true})),
        (
            "spec.onlyIfStale",
            json!({"action": "Restart", "daemon": "d", "onlyIfStale": true, "onlyIfReason": ["UnitFailed"]}),
        ),
        ("spec.onlyIfReason", json!({"action": "Reboot", "onlyIfReason": ["UnitFailed"]})),
        ("spec.onlyIfRequired", json!({"action": "Restart", "daemon": "d", "onlyIfRequired": true})),
        ("spec.until", json!({"action": "Restart", "daemon": "d", "until": "Explicit"})),
        (
            "spec.override.thenStart",
            json!({"action": "SetOverride", "daemon": "d", "override": {"desired": "Absent", "until": "Explicit", "thenStart": true}}),
        ),
        (
            "spec.override.thenStart",
            json!({"action": "SetOverride", "daemon": "d", "override": {"desired": "Stopped", "thenStart": true}}),
        ),
    ] {
        let manifest = object("TransitionProposal", "p", spec).to_string();
        let server = refusal(lab.cluster.kubectl("create --dry-run=server --filename -").feed(manifest.as_bytes()));
        let lint = refusal(Command::new(&lab.binary).words("lint -f -").feed(manifest.as_bytes()));
        assert!(server.contains(field) && lint.contains(field), "{manifest}: {server}; {lint}");
    }
    Ok(())
}

fn every_manifest_in_the_examples_and_the_docs_is_accepted(lab: &Local, _: &Statuses) -> Result<()> {
    assert!(lab.cluster.run("create --dry-run=server --recursive --filename examples")?.lines().count() >= 8);
    let pages = walkdir::WalkDir::new(repository().join("docs"))
        .into_iter()
        .flatten()
        .map(walkdir::DirEntry::into_path)
        .filter(|path| path.extension() == Some("md".as_ref()))
        .chain([repository().join("README.md")]);
    let text = pages.map(fs::read_to_string).collect::<Result<String, _>>()?;
    let blocks: Vec<_> = text
        .split("```")
        .filter_map(|block| block.strip_prefix("yaml\n"))
        .filter(|yaml| yaml.contains("apiVersion:"))
        .collect();
    assert!(blocks.len() >= 3);
    blocks.iter().try_for_each(|yaml| {
        lab.cluster.kubectl("create --dry-run=server --filename -").feed(yaml.as_bytes()).map(drop)
    })
}

fn kubectl_explains_the_fields(lab: &Local, _: &Statuses) -> Result<()> {
    let explained = nodevouch_lab::shell::eventually(|| lab.cluster.run("explain daemonidentity.spec.unit"))?;
    assert!(explained.contains("An alias is fine"), "{explained}");
    Ok(())
}
