//! Receipts, against real processes. Forged receipts are built here from the format, with none of the writer's code.

use std::{
    fs,
    io::Write,
    os::unix::fs::{PermissionsExt, symlink},
    process::Command,
    time::{Duration, Instant},
};

use nodevouch_evidence::Digest;
use serde_json::{Value, json};

use crate::support::{Daemon, Outcome, check, nodevouch};

/// A receipt's keys and values, in order.
type Fields = Vec<(&'static str, Value)>;

fn compact(fields: &Fields) -> String {
    format!("{{{}}}", fields.iter().map(|(key, value)| format!("\"{key}\":{value}")).collect::<Vec<_>>().join(","))
}

/// Appends the `sha256` that the schema asks for.
fn sealed(mut fields: Fields) -> Fields {
    let schema = fields.iter().find(|(key, _)| *key == "schema").unwrap().1.as_str().unwrap();
    let digest = Digest::of(format!("{}\0{}", schema.replace(['/', '@'], "."), compact(&fields)).as_bytes());
    fields.push(("sha256", json!(digest.to_hex())));
    fields
}

/// Replaces the value of `key`.
fn with(mut fields: Fields, key: &str, value: Value) -> Fields {
    fields.iter_mut().find(|(found, _)| *found == key).unwrap().1 = value;
    fields
}

/// Returns the entry for `key`.
fn field(fields: &Fields, key: &str) -> (&'static str, Value) {
    fields.iter().find(|(found, _)| *found == key).unwrap().clone()
}

fn value(fields: &Fields, key: &str) -> Value {
    let (_, value) = field(fields, key);
    value
}

/// Returns when a process started, in clock ticks since boot.
fn ticks(pid: u32) -> u64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    stat.rsplit_once(')').unwrap().1.split_whitespace().nth(19).unwrap().parse().unwrap()
}

impl Daemon {
    /// Returns the fields of a startup receipt for a process that became active half a second after its start.
    fn fields_of(&self, pid: u32) -> Fields {
        vec![
            ("schema", json!("nodevouch/startup-receipt@v1")),
            ("daemon", json!("d")),
            ("author", json!("daemon")),
            ("bootId", json!(fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap().trim())),
            ("activeBootAgeMs", json!(ticks(pid) * 10 + 500)),
            ("processId", json!(pid)),
            ("processStartTicks", json!(ticks(pid).to_string())),
            ("executable", json!(fs::read_link(format!("/proc/{pid}/exe")).unwrap())),
            ("version", json!("1.2")),
        ]
    }

    fn fields(&self) -> Fields {
        self.fields_of(self.child.id())
    }

    fn write_private(&self, name: &str, content: &str) {
        let _ = fs::remove_file(self.path(name));
        fs::write(self.path(name), content).unwrap();
        self.chmod(name, 0o600);
    }

    fn chmod(&self, name: &str, mode: u32) {
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(mode)).unwrap();
    }

    fn write_receipt(&self, fields: Fields) {
        self.write_private("active.json", &(compact(&fields) + "\n"));
    }

    /// Writes a receipt with a correct digest and one field changed.
    fn forge(&self, key: &str, value: Value) {
        self.write_receipt(sealed(with(self.fields(), key, value)));
    }

    /// Runs `check` with these fields added to the two specs, and returns the receipt's row.
    fn check_receipt(&self, identity: Value, receipt: Value) -> Value {
        let mut objects = self.objects();
        objects[1]["spec"]["path"] = json!(self.path("active.json"));
        for (object, changes) in objects.iter_mut().zip([identity, receipt]) {
            object["spec"].as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        }
        let Outcome { code, stdout, stderr } =
            check(&["-f", "-", "-o", "json"], json!({"kind": "List", "items": objects}).to_string());
        assert!(!stdout.contains("secret"), "{stdout}");
        let found = serde_json::from_str::<Value>(&stdout).expect(&stderr)["checks"][1].take();
        assert_eq!(code == 0, found["reason"] == "Started");
        found
    }

    fn reason(&self) -> Value {
        self.check_receipt(json!({}), json!({}))["reason"].take()
    }

    /// Runs `receipt write` with these further arguments.
    fn hook(&self, words: &str) -> Outcome {
        let path = self.path("active.json");
        let words = ["receipt", "write", "--daemon", "d", path.to_str().unwrap()].into_iter().chain(words.split(' '));
        nodevouch(&words.collect::<Vec<_>>(), "")
    }

    fn verify(&self, name: &str, options: &[&str]) -> Outcome {
        nodevouch(&[&["receipt", "verify", self.path(name).to_str().unwrap()], options].concat(), "")
    }

    fn kill(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}

#[test]
fn each_fault_of_the_file_has_its_own_reason() {
    let [daemon, stranger, mut dead] = ["d"; 3].map(Daemon::start);
    let of_dead = sealed(dead.fields());
    let active = daemon.path("active.json");
    dead.kill();
    let d = &daemon;
    let good = sealed(daemon.fields());
    let faults: [(&str, &dyn Fn()); 21] = [
        ("Started", &|| {}),
        ("ReceiptMissing", &|| fs::remove_file(&active).unwrap()),
        ("ReceiptFromOtherBoot", &|| d.forge("bootId", json!("00000000-0000-4000-8000-000000000001"))),
        ("ReceiptProcessGone", &|| d.write_receipt(of_dead.clone())),
        ("ReceiptPidReused", &|| d.forge("processStartTicks", json!((ticks(d.child.id()) - 1).to_string()))),
        ("ReceiptOtherProcess", &|| d.write_receipt(sealed(stranger.fields()))),
        ("ReceiptWrongDaemon", &|| d.forge("daemon", json!("secret"))),
        ("WrongExecutable", &|| d.forge("executable", json!("/secret"))),
        ("ReceiptTimeInvalid", &|| d.forge("activeBootAgeMs", json!(1))),
        ("ReceiptTimeInvalid", &|| d.forge("activeBootAgeMs", json!(u64::MAX))),
        ("ReceiptEdited", &|| d.write_receipt(with(good.clone(), "version", json!("secret")))),
        ("ReceiptExtraKey", &|| d.write_receipt(sealed([d.fields(), vec![("secret", json!(1))]].concat()))),
        ("ReceiptExtraKey", &|| d.write_receipt([good.clone(), vec![("processId", json!(1))]].concat())),
        ("ReceiptMissingKey", &|| d.write_receipt(sealed(d.fields()[..8].into()))),
        ("ReceiptMalformed", &|| d.forge("processStartTicks", json!(1))),
        ("ReceiptMalformed", &|| d.write_private("active.json", "root:secret")),
        ("ReceiptTooLarge", &|| d.forge("version", json!("1".repeat(4096)))),
        ("ReceiptWrongMode", &|| d.chmod("active.json", 0o640)),
        ("ReceiptHardLinked", &|| fs::hard_link(&active, d.path("link")).unwrap()),
        ("ReceiptIsSymlink", &|| fs::rename(&active, d.path("real")).and_then(|()| symlink("real", &active)).unwrap()),
        ("ReceiptNotRegular", &|| {
            fs::remove_file(&active).unwrap();
            rustix::fs::mkfifoat(rustix::fs::CWD, &active, rustix::fs::Mode::from_raw_mode(0o600)).unwrap();
        }),
    ];
    for (reason, fault) in faults {
        daemon.write_receipt(good.clone());
        fault();
        assert_eq!(daemon.reason(), reason);
    }
    daemon.write_receipt(good);
    for mode in [0o770, 0o707, 0o1777] {
        daemon.chmod("", mode);
        assert_eq!(daemon.reason(), "ReceiptDirectoryUntrusted");
    }
}

#[test]
fn what_is_declared_of_the_process_must_hold() {
    let daemon = Daemon::start("d");
    daemon.write_receipt(sealed(daemon.fields()));
    let program = daemon.path("current");
    let digest = Digest::of(&fs::read(daemon.path("d")).unwrap()).to_hex();
    let other = "0".repeat(64);
    let other_uid = rustix::process::geteuid().as_raw() + 1;
    for (identity, receipt, reason) in [
        (json!({}), json!({"executable": {"sha256": [other, format!("sha256:{}", digest.to_uppercase())]}}), "Started"),
        (json!({}), json!({"argv": [program], "version": "1.2", "budget": {"startToActive": "500ms"}}), "Started"),
        (json!({"pidFile": null}), json!({}), "Started"),
        (json!({}), json!({"executable": {"path": "/bin/bash"}}), "WrongExecutable"),
        (json!({}), json!({"executable": {"sha256": [other]}}), "WrongDigest"),
        (json!({}), json!({"argv": [program, ""]}), "WrongArguments"),
        (json!({}), json!({"argv": ["d"]}), "WrongArguments"),
        (json!({}), json!({"version": "1"}), "WrongVersion"),
        (json!({}), json!({"daemonId": "e"}), "ReceiptWrongDaemon"),
        (json!({"pidFile": null}), json!({"daemonId": "e"}), "ReceiptWrongDaemon"),
        (json!({"uid": other_uid}), json!({}), "WrongUser"),
        (json!({"uid": other_uid, "pidFile": null}), json!({}), "ReceiptWrongOwner"),
        (json!({}), json!({"budget": {"startToActive": "499ms"}}), "StartBudgetExceeded"),
        (json!({}), json!({"budget": {"bootToActive": "1ms"}}), "BootBudgetExceeded"),
        (json!({}), json!({"budget": {"startToActive": "1h"}, "path": null}), "BudgetUnmeasurable"),
        (json!({}), json!({"requireEnabled": true}), "UnitNotEnabled"),
        (json!({}), json!({"unitSha256": digest}), "WrongUnitDigest"),
    ] {
        assert_eq!(daemon.check_receipt(identity, receipt.clone())["reason"], reason, "{receipt}");
    }
}

#[test]
fn a_wrapper_is_not_the_daemon_that_it_starts() {
    let mut wrapper = Daemon::start("d");
    let script = format!("cat <&0 & echo $! > {0}.new; mv {0}.new {0}\n", wrapper.path("child").display());
    wrapper.child.stdin.as_mut().unwrap().write_all(script.as_bytes()).unwrap();
    let deadline = Instant::now() + Duration::from_secs(30);
    while !wrapper.path("child").exists() {
        assert!(Instant::now() < deadline);
        std::thread::sleep(Duration::from_millis(10));
    }
    let child = fs::read_to_string(wrapper.path("child")).unwrap();
    assert_eq!(wrapper.hook(&format!("--pid {} --executable /bin/cat", child.trim())).code, 0);
    assert_eq!(wrapper.reason(), "MainProcessIsWrapper");
    let refused = wrapper.hook(&format!("--pid {} --executable /bin/cat --timeout 50ms", wrapper.child.id()));
    assert!(refused.code == 1 && refused.stderr.contains("and not the daemon"), "{}", refused.stderr);
}

#[test]
fn a_receipt_does_not_follow_its_process_into_a_new_build_and_no_secret_is_hashed() {
    let mut daemon = Daemon::start("d");
    daemon.write_receipt(sealed(daemon.fields()));
    daemon.write_private("private", "secret");
    let found = daemon
        .check_receipt(json!({}), json!({"executable": {"path": daemon.path("private"), "sha256": ["0".repeat(64)]}}));
    assert_eq!((&found["reason"], &found["evidence"]["onDiskSha256"]), (&json!("WrongExecutable"), &Value::Null));
    let script = format!("cd {}; cp /bin/cat new; mv new d; exec ./d\n", daemon.path("").display());
    daemon.child.stdin.as_mut().unwrap().write_all(script.as_bytes()).unwrap();
    let deadline = Instant::now() + Duration::from_secs(30);
    while fs::read(format!("/proc/{}/cmdline", daemon.child.id())).unwrap() != b"./d\0" {
        assert!(Instant::now() < deadline);
        std::thread::sleep(Duration::from_millis(10));
    }
    if fs::metadata(daemon.path("d")).unwrap().created().is_ok() {
        assert_eq!(daemon.reason(), "WrongExecutable");
    }
}

#[test]
fn the_hook_writes_the_documented_bytes_whatever_the_daemon_is_called() {
    for daemon in ["a) b (c", "ends in (deleted)", "quote\" line\n é"].map(Daemon::start) {
        assert_eq!(daemon.hook(&format!("--pid {} --version 1.2", daemon.child.id())).code, 0);
        let written = fs::read_to_string(daemon.path("active.json")).unwrap();
        let age = serde_json::from_str::<Value>(&written).unwrap()["activeBootAgeMs"].take();
        let expected = with(with(daemon.fields(), "author", json!("hook")), "activeBootAgeMs", age);
        assert_eq!(written, compact(&sealed(expected)) + "\n");
        let found = daemon.check_receipt(json!({}), json!({}));
        assert_eq!([&found["reason"], &found["evidence"]["grade"]], ["Started", "HookAuthored"]);
    }
}

#[test]
fn the_hook_writes_only_where_it_is_safe_and_keeps_what_was_there() {
    let daemon = Daemon::start("d");
    let hook = || daemon.hook(&format!("--pid {}", daemon.child.id()));
    let refused = |says: &str| {
        let Outcome { code, stderr, .. } = hook();
        assert!(code == 1 && stderr.contains(says), "{stderr}");
        assert_eq!(["active.json", "precious"].map(|name| fs::read(daemon.path(name)).unwrap()), [b"old"; 2]);
    };
    ["active.json", "precious"].iter().for_each(|name| daemon.write_private(name, "old"));
    let stage = daemon.path("active.json.stage");
    let leftovers: [&dyn Fn(); 4] = [
        &|| symlink("precious", &stage).unwrap(),
        &|| fs::hard_link(daemon.path("precious"), &stage).unwrap(),
        &|| assert!(Command::new("mkfifo").args(["-m", "600"]).arg(&stage).status().unwrap().success()),
        &|| {
            daemon.write_private("active.json.stage", "");
            daemon.chmod("active.json.stage", 0o644);
        },
    ];
    for make_leftover in leftovers {
        make_leftover();
        refused("that no writer left");
        fs::remove_file(&stage).unwrap();
    }
    daemon.chmod("", 0o770);
    refused("no one else can write");
    daemon.chmod("", 0o700);
    daemon.write_private("active.json.stage", &"torn".repeat(1000));
    assert_eq!((hook().code, daemon.reason(), stage.exists()), (0, json!("Started"), false));
    assert_eq!(["--version 1", "--stopped", "--pid 0"].map(|words| daemon.hook(words).code), [2; 3]);
}

#[test]
fn a_stop_is_proven_only_by_the_shutdown_receipt_of_that_start_once_the_process_is_gone() {
    let mut daemon = Daemon::start("d");
    let startup = sealed(daemon.fields());
    daemon.write_receipt(startup.clone());
    assert!(daemon.hook("--stopped --signal SIGTERM --pid 1").code == 0 && !daemon.path("stopped.json").exists());
    assert_eq!(daemon.hook("--stopped --signal SIGTERM").code, 0);
    assert_eq!((daemon.reason(), daemon.verify("stopped.json", &[]).code), (json!("Started"), 1));
    daemon.kill();
    assert_eq!(daemon.reason(), "StoppedGracefully");
    assert_eq!(["stopped.json", "active.json"].map(|name| daemon.verify(name, &[]).code), [0, 1]);
    let mut later = Daemon::start("d");
    later.kill();
    daemon.write_pid_file(&later.child.id().to_string());
    assert_eq!(daemon.reason(), "StopUnproven", "a later run was credited with this stop");
    daemon.write_pid_file(&daemon.child.id().to_string());

    let shutdown: Fields = vec![
        ("schema", json!("nodevouch/shutdown-receipt@v1")),
        ("daemon", json!("d")),
        ("signal", json!("SIGTERM")),
        ("startupReceiptDigest", value(&startup, "sha256")),
        field(&startup, "bootId"),
        ("stoppedBootAgeMs", json!(value(&startup, "activeBootAgeMs").as_u64().unwrap() + 1)),
        field(&startup, "processId"),
        field(&startup, "processStartTicks"),
    ];
    for (fields, reason) in [
        (shutdown.clone(), "StoppedGracefully"),
        (with(shutdown.clone(), "startupReceiptDigest", json!("0".repeat(64))), "StopUnproven"),
        (with(shutdown.clone(), "bootId", json!("0".repeat(32))), "StopUnproven"),
        (with(shutdown.clone(), "stoppedBootAgeMs", value(&startup, "activeBootAgeMs")), "StopUnproven"),
        (with(shutdown.clone(), "processId", json!(1)), "StopUnproven"),
        (with(shutdown, "processStartTicks", json!("1")), "StopUnproven"),
        (startup[..9].into(), "StopUnproven"),
    ] {
        daemon.write_private("stopped.json", &compact(&sealed(fields.clone())));
        assert_eq!(
            [json!({}), json!({"pidFile": null})]
                .map(|identity| daemon.check_receipt(identity, json!({}))["reason"].take()),
            [reason; 2],
            "{fields:?}"
        );
    }
}

#[test]
fn qinglongs_receipts_prove_a_start_and_a_stop() {
    let mut daemon = Daemon::start("node");
    let ours = daemon.fields();
    let head = |event| {
        let schema = format!("qinglong/local-application-{event}-receipt@v1");
        vec![
            ("schemaVersion", json!(1)),
            ("schema", json!(schema)),
            ("instanceId", json!("edge-1")),
            ("profile", json!("edge")),
        ]
    };
    let tail = vec![
        field(&ours, "processId"),
        field(&ours, "processStartTicks"),
        ("nodeExecutable", value(&ours, "executable")),
        ("nodeVersion", json!("v24.18.0")),
    ];
    let startup = sealed(
        [
            head("startup"),
            vec![("aiStatus", json!("inactive")), field(&ours, "bootId"), field(&ours, "activeBootAgeMs")],
            tail.clone(),
        ]
        .concat(),
    );
    let stop = vec![
        ("signal", json!("SIGTERM")),
        ("stopResult", json!("stopped")),
        ("startupReceiptDigest", value(&startup, "sha256")),
        field(&ours, "bootId"),
        ("stoppedBootAgeMs", json!(value(&ours, "activeBootAgeMs").as_u64().unwrap() + 1)),
    ];
    daemon.write_private("app.json.active.json", &(compact(&startup) + "\n"));
    daemon.write_private("app.json.stopped.json", &(compact(&sealed([head("shutdown"), stop, tail].concat())) + "\n"));
    let check_receipt = |daemon: &Daemon, id: Value| {
        daemon.check_receipt(
            json!({}),
            json!({"path": daemon.path("app.json.active.json"), "version": "v24.18.0", "daemonId": id}),
        )
    };
    assert_eq!(check_receipt(&daemon, Value::Null)["evidence"]["grade"], "DaemonAuthored");
    let reasons = [Value::Null, json!("edge-1"), json!("edge-2")].map(|id| check_receipt(&daemon, id)["reason"].take());
    assert_eq!(reasons, ["Started", "Started", "ReceiptWrongDaemon"]);
    daemon.kill();
    assert_eq!(check_receipt(&daemon, Value::Null)["reason"], "StoppedGracefully");
}

#[test]
fn verify_says_which_checks_passed_which_failed_and_which_were_not_reached() {
    let daemon = Daemon::start("d");
    // The exit code, then the first letter of each check's verdict.
    let verdicts = |options: &[&str]| {
        let Outcome { code, stdout, .. } = daemon.verify("active.json", options);
        let letters = stdout.lines().skip(1).map(|line| line.split_whitespace().nth(1).unwrap()[..1].to_owned());
        format!("{code} {}", letters.collect::<String>())
    };
    assert_eq!(verdicts(&[]), "1 F----------------");
    daemon.forge("bootId", json!("0".repeat(32)));
    assert_eq!(verdicts(&[]), "1 VVVVF------------");
    daemon.write_receipt(sealed(daemon.fields()));
    assert_eq!(verdicts(&[]), "0 VVVVVVVVVVVVVVVVV");
    assert_eq!(verdicts(&["--daemon", "e"]), "1 VVVVVVF----------");
    assert_eq!(verdicts(&["--version", "2", "--sha256", &"0".repeat(64)]), "1 VVVVVVVVVVFFVVVVVVV");
    assert_eq!(verdicts(&["--sha256", "0"]), "2 ");
}
