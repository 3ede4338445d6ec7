//! What `lint` warns of in declarations that are valid, and the inputs that it refuses.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::support::nodevouch;

fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "nodevouch.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// An identity of `app.service`, with these fields changed.
fn identity(name: &str, changes: Value) -> Value {
    let mut spec = json!({"unit": "app", "user": "root"});
    spec.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    object("DaemonIdentity", name, spec)
}

fn manifest(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("---\n{object}\n")).collect()
}

/// Returns the code of each finding, and checks that only `--strict` makes them fail.
fn warnings(base: &[Value], objects: &[Value]) -> Vec<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, manifest(base)).unwrap();
    let mut arguments = vec!["lint", "-f", "-", "-o", "json"];
    if !base.is_empty() {
        arguments.extend(["--base", file.path().to_str().unwrap()]);
    }
    let outcome = nodevouch(&arguments, manifest(objects));
    assert_eq!(outcome.code, 0, "{}{}", outcome.stdout, outcome.stderr);
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap();
    let codes: Vec<_> = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| finding["code"].as_str().unwrap().to_owned())
        .collect();
    arguments.push("--strict");
    assert_eq!(nodevouch(&arguments, manifest(objects)).code, i32::from(!codes.is_empty()));
    codes
}

fn in_pool(pool: &str) -> Value {
    json!({"matchLabels": {"pool": pool}})
}

#[test]
fn what_cannot_be_meant_is_a_warning_and_its_look_alikes_are_not() {
    let dbus = |changes: Value| {
        let mut identity = identity("bus", changes);
        identity["spec"]["unit"] = json!("dbus");
        identity
    };
    let restart = object("TransitionProposal", "p", json!({"daemon": "bus", "action": "Restart"}));
    let two = |one, other| vec![identity("a", one), identity("b", other)];
    for (objects, expected) in [
        (vec![identity("a", json!({"maxUnverified": "100%"}))], &["ToleratesAll"][..]),
        (vec![identity("a", json!({"maxUnverified": "10%"})), identity("b", json!({"maxUnverified": 100}))], &[]),
        (
            two(json!({}), json!({"unit": "app.service", "user": "app", "nodeSelector": in_pool("gpu")})),
            &["UnitDisputed"],
        ),
        (two(json!({"sensitivity": ["Routine"]}), json!({"sensitivity": ["Security"]})), &["UnitDisputed"]),
        (two(json!({"nodeSelector": in_pool("web")}), json!({"user": "app", "nodeSelector": in_pool("gpu")})), &[]),
        (vec![dbus(json!({"repair": true}))], &["CoreUnit"]),
        (vec![identity("a", json!({"sensitivity": ["Core"], "restartWhenStale": true}))], &["CoreUnit"]),
        (vec![dbus(json!({})), restart], &["CoreUnit"]),
        (vec![dbus(json!({})), identity("a", json!({"repair": true}))], &[]),
    ] {
        assert_eq!(warnings(&[], &objects), expected, "{objects:?}");
    }
}

#[test]
fn too_many_declarations_are_a_warning_only_if_one_node_would_get_them() {
    let spread_over = |pools: usize| -> Vec<_> {
        let one = |n: usize| {
            identity(
                &format!("d{n}"),
                json!({"unit": format!("d{n}"), "nodeSelector": in_pool(&(n % pools).to_string())}),
            )
        };
        (0..300).map(one).collect()
    };
    assert_eq!(warnings(&[], &spread_over(1)), ["TooManyDeclarations"]);
    assert_eq!(warnings(&[], &spread_over(3)), [""; 0]);
}

#[test]
fn against_a_base_each_loosening_is_a_warning_and_its_reverse_is_not() {
    let policy = |spec| object("TransitionPolicy", "default", spec);
    let plain = || vec![identity("a", json!({}))];
    let with = |other| vec![identity("a", json!({})), other];
    for (strict, loose) in [
        (with(object("StartupReceipt", "a", json!({"daemon": "a"}))), plain()),
        (vec![identity("a", json!({"gate": "Continuous"}))], plain()),
        (vec![identity("a", json!({"probes": [{"tcpSocket": {"port": 80}}]}))], plain()),
        (
            vec![identity("a", json!({"sensitivity": ["Security"]}))],
            vec![identity("a", json!({"sensitivity": ["Routine"]}))],
        ),
        (plain(), with(policy(json!({"serviceAccountsMayApprove": true})))),
    ] {
        assert_eq!(warnings(&strict, &loose), ["Loosened"], "{strict:?}");
        assert_eq!(warnings(&loose, &strict), [""; 0], "{strict:?}");
    }
}

#[test]
fn a_fifo_that_nothing_writes_to_is_refused_and_a_shells_pipe_is_read() {
    let directory = tempfile::tempdir().unwrap();
    let fifo = directory.path().join("stuck.yaml");
    assert!(Command::new("mkfifo").arg(&fifo).status().unwrap().success());
    for (command, path) in [("lint", &*fifo), ("check", &fifo), ("lint", directory.path())] {
        let outcome = nodevouch(&[command, "-f", path.to_str().unwrap()], "");
        assert!(outcome.code == 2 && outcome.stderr.contains("stuck.yaml"), "{}", outcome.stderr);
    }
    let script = r#""$0" lint -f <(sleep 0.2; echo "$1")"#;
    let mut bash = Command::new("bash");
    assert!(
        bash.args(["-c", script, env!("CARGO_BIN_EXE_nodevouch"), &identity("a", json!({})).to_string()])
            .status()
            .unwrap()
            .success()
    );
}

#[test]
fn more_than_ten_thousand_documents_are_refused() {
    let lint = |others: usize| {
        nodevouch(
            &["lint", "-f", "-"],
            manifest(&[identity("a", json!({}))]) + &"---\n{apiVersion: v1, kind: Secret}\n".repeat(others),
        )
    };
    assert_eq!(lint(9_999).code, 0);
    let refused = lint(10_000);
    assert!(refused.code == 2 && refused.stderr.contains("10000 documents"), "{}", refused.stderr);
}
