//! `nodevouch check`, against real processes of this machine.

use std::{
    fs::{self, File},
    os::unix::fs::{PermissionsExt, symlink},
    time::{Duration, SystemTime},
};

use serde_json::{Value, json};

use crate::support::{Daemon, Outcome, check};

#[test]
fn a_live_daemon_is_verified_whatever_its_name_and_not_once_it_is_dead() {
    let mut daemons = ["plain", "a) b (c", "ends in (deleted)", "line\nbreak\u{1b}[2J"].map(Daemon::start);
    for daemon in &mut daemons {
        assert_eq!(daemon.verdicts(), "0 Running Started");
        // The process is not reaped, so that it stays as a zombie with its PID.
        daemon.child.kill().unwrap();
        rustix::process::waitid(
            rustix::process::WaitId::Pid(rustix::process::Pid::from_child(&daemon.child)),
            rustix::process::WaitIdOptions::EXITED | rustix::process::WaitIdOptions::NOWAIT,
        )
        .unwrap();
        assert_eq!(daemon.verdicts(), "1 ProcessExited ProcessExited");
    }
}

#[test]
fn each_way_of_replacing_the_executable_needs_a_restart() {
    let ways: [fn(&Daemon); 3] = [
        |daemon| fs::remove_file(daemon.path("v1")).unwrap(),
        |daemon| {
            fs::rename(daemon.path("v1"), daemon.path("v1.old")).unwrap();
            fs::write(daemon.path("v1"), "new").unwrap();
        },
        |daemon| {
            fs::write(daemon.path("v2"), "new").unwrap();
            fs::remove_file(daemon.path("current")).unwrap();
            symlink("v2", daemon.path("current")).unwrap();
        },
    ];
    for (daemon, replace) in ["v1"; 3].map(Daemon::start).iter().zip(ways) {
        assert_eq!(daemon.verdicts(), "0 Running Started");
        replace(daemon);
        assert_eq!(daemon.verdicts(), "1 Running ExecutableReplaced");
    }
}

#[test]
fn a_pid_file_counts_only_when_it_is_current_and_sound() {
    let daemon = Daemon::start("d");
    let pid = daemon.child.id();
    let path = daemon.path("pid");
    daemon.write_pid_file(&format!("  {pid}\r\n/var/lib/postgresql\n"));
    assert_eq!(daemon.verdicts(), "0 Running Started");
    File::options()
        .write(true)
        .open(&path)
        .unwrap()
        .set_modified(SystemTime::now() - Duration::from_secs(600))
        .unwrap();
    assert_eq!(daemon.verdicts(), "1 PidFileStale PidFileStale");
    for content in ["", "0", "-1", "root:secret", "99999999999"] {
        daemon.write_pid_file(content);
        assert_eq!(daemon.verdicts(), "1 PidFileInvalid PidFileInvalid", "{content}");
        assert!(!check(&["-f", "-"], daemon.manifest()).stdout.contains("secret"));
    }
    daemon.write_pid_file(&pid.to_string());
    fs::set_permissions(&path, fs::Permissions::from_mode(0o666)).unwrap();
    assert_eq!(daemon.verdicts(), "1 PidFileInvalid PidFileInvalid");
    fs::remove_file(&path).unwrap();
    assert_eq!(daemon.verdicts(), "1 PidFileMissing PidFileMissing");
    rustix::fs::mkfifoat(rustix::fs::CWD, &path, rustix::fs::Mode::RUSR).unwrap();
    assert_eq!(daemon.verdicts(), "1 PidFileInvalid PidFileInvalid");
}

#[test]
fn control_characters_in_a_file_name_are_escaped_in_the_table() {
    let daemon = Daemon::start("line\nbreak\u{1b}[2J");
    let table = check(&["-f", "-"], daemon.manifest().replace("/current", "/other")).stdout;
    assert!(table.lines().count() == 3 && table.contains(r"line\nbreak\u{1b}[2J, expected"), "{table}");
}

#[test]
fn manifests_as_people_save_them_give_the_same_result() {
    let daemon = Daemon::start("d");
    let clean = daemon.manifest();
    let [mut identity, receipt] = daemon.objects();
    let expected = check(&["-f", "-"], &clean);
    assert_eq!(expected.code, 0);
    let list = |items: [&Value; 2]| json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();
    let json_list = list([&receipt, &identity]);
    identity["metadata"] =
        json!({"name": "d", "uid": "1", "creationTimestamp": "2026-01-01T00:00:00Z", "labels": null});
    identity["status"] = json!({"observedGeneration": 1});
    identity["spec"]["nodeSelector"] = Value::Null;
    let others = "---\n---\n# nothing\n---\napiVersion: v1\nkind: ConfigMap\ndata: {1: 1.5, day: 2026-01-01, on: !!binary aGk=}\n---\n";
    let forms: [Vec<u8>; 8] = [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into(),
        [0xfeff].into_iter().chain(clean.encode_utf16()).flat_map(u16::to_le_bytes).collect(),
        format!("{others}{clean}...\n").into(),
        format!("{clean}---\n{clean}").into(),
        clean.replace("  name: d", "  name: &name d").replace("daemon: d", "<<: {daemon: *name}").into(),
        json_list.into(),
        list([&identity, &receipt]).into(),
        clean.trim_end().into(),
    ];
    for form in forms {
        let found = check(&["-f", "-"], &form);
        assert_eq!(found.stdout, expected.stdout, "{}\n{}", found.stderr, String::from_utf8_lossy(&form));
    }

    fs::create_dir_all(daemon.path("git/deep")).unwrap();
    for (file, content) in
        [("git/a.json", identity.to_string()), ("git/deep/b.yml", receipt.to_string()), ("git/notes.md", "{".into())]
    {
        fs::write(daemon.path(file), content).unwrap();
    }
    let git = daemon.path("git").display().to_string();
    assert_eq!(check(&["-f", &git], "").stdout.lines().count(), 2);
    assert_eq!(check(&["-R", "-f", &git], "").stdout, expected.stdout);
}

#[test]
fn node_labels_choose_what_is_verified() {
    let daemon = Daemon::start("d");
    let manifest = daemon.manifest().replace("  init:", "  nodeSelector: {matchLabels: {pool: gpu}}\n  init:");
    let code = |labels| check(&["-f", "-", "--node-labels", labels], &manifest).code;
    assert_eq!([check(&["-f", "-"], &manifest).code, code("zone=a,pool=gpu"), code("pool=cpu")], [0, 0, 2]);
}

#[test]
fn bad_input_exits_2_and_names_its_cause_and_line() {
    let good = "apiVersion: nodevouch.dev/v1alpha1\nkind: DaemonIdentity\nmetadata: {name: d}\nspec:\n  unit: d\n  user: root\n";
    // A "billion laughs" document: each anchor doubles the one before.
    let laughs: String = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    for (input, says) in [
        (String::new(), "no IdentityRegistry or DaemonIdentity"),
        (good.replace("user", "usr"), "input:6: spec.usr: unknown field `usr`"),
        (good.replace("unit: d", "unit: \"d\\e[2J\""), r#"input:5: spec.unit: must name one unit"#),
        (good.replace("  user", "user"), "input:6: user: is not a field of a DaemonIdentity"),
        (format!("{good}  user: bin\n"), "duplicate"),
        (good.replace("Identity", "Identiy"), "input:2: kind: must be"),
        (good.replace("v1alpha1", "v1"), "input:1: apiVersion: must be nodevouch.dev/v1alpha1"),
        (good.replace("{name: d}", "{}"), "input:3: metadata.name: must be given"),
        (
            format!("{good}---\n{}", good.replace("root", "bin")),
            "input:8: DaemonIdentity/d is declared differently at standard input:1",
        ),
        (format!("{good}---\n{}", good.replace("kind", "knd")), "kind: must be"),
        (format!("{good}---\n- {}", good.replace('\n', "\n  ")), "input:8: a document must be one object"),
        (
            good.replace("DaemonIdentity", "StartupReceipt").replace("unit: d\n  user: root", "daemon: e"),
            "DaemonIdentity e does not exist",
        ),
        (good.replace("  user", "\tuser"), "found a tab at line"),
        ("[".repeat(100_000), "limit"),
        (format!("a0: &a0 x\n{laughs}"), "limit"),
        (" ".repeat(17 << 20), "over the limit of 16 MiB"),
    ] {
        let Outcome { code, stdout, stderr } = check(&["-f", "-"], &input);
        assert!(
            code == 2 && stdout.is_empty() && stderr.contains(says) && !stderr.contains('\u{1b}'),
            "{says}: {code} {stderr}"
        );
    }
    assert!(check(&["-f", "/no/such.yaml"], "").stderr.contains("/no/such.yaml: No such file"));
}
