//! `keygen`, `health publish` and `health verify`. The reporter's part is played by `check --health-socket`, which
//! admits with the same code.

use std::{
    fs,
    os::unix::fs::{MetadataExt, symlink},
    path::PathBuf,
    process::{Child, Command, Stdio},
    time::{Duration, Instant, SystemTime},
};

use nodevouch_evidence::{
    Digest, PublicKey, Received, SigningKey, State, Statement, Subject,
    projection::{Admission, Projection},
};
use serde_json::Value;

use crate::support::Outcome;

/// The working directory of the commands in one test.
struct Directory(tempfile::TempDir);

/// A process that is terminated when this is dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = rustix::process::kill_process(rustix::process::Pid::from_child(&self.0), rustix::process::Signal::TERM);
        let _ = self.0.wait();
    }
}

const PUBLISH: &str = "health publish --key key --daemon d --contract c --runtime d-{node} --socket socket";

impl Directory {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_nodevouch"));
        command.current_dir(&self.0).args(words.split(' '));
        command
    }

    fn run(&self, words: &str) -> Outcome {
        let output = self.command(words).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Outcome { code: output.status.code().unwrap(), stdout, stderr }
    }

    /// Makes a directory with a key, and with the binding that `keygen` prints for it.
    fn with_binding() -> Self {
        let directory = Self::new();
        let identity = "apiVersion: nodevouch.dev/v1alpha1\nkind: DaemonIdentity\nmetadata: {name: d}\n\
                        spec: {init: None, pidFile: /none, uid: 0}\n---\n";
        let binding = directory.run("keygen key --daemon d --contract c").stdout;
        fs::write(directory.path("d.yaml"), format!("{identity}{binding}")).unwrap();
        directory
    }

    /// Runs `check` with these further arguments, and returns the binding's reason.
    fn check(&self, words: &str) -> String {
        let Outcome { stdout, stderr, .. } = self.run(&format!("check -f d.yaml -o json{words}"));
        serde_json::from_str::<Value>(&stdout).expect(&stderr)["checks"][1]["reason"].as_str().unwrap().into()
    }

    /// Starts a publisher with `options`, and returns the binding's reason.
    fn publish_and_check(&self, options: &[&str]) -> String {
        let _publisher = Running(self.command(PUBLISH).args(options).stderr(Stdio::null()).spawn().unwrap());
        self.check(" --health-socket socket")
    }
}

#[test]
fn keygen_writes_a_pair_and_never_overwrites() {
    let directory = Directory::new();
    let Outcome { code, stdout: public, .. } = directory.run("keygen a.key");
    let key = || SigningKey::load(directory.path("a.key")).unwrap().public();
    let mode = |name| fs::metadata(directory.path(name)).unwrap().mode() & 0o777;
    let first = key();
    assert_eq!((code, public.parse(), mode("a.key"), mode("a.key.pub")), (0, Ok(first), 0o600, 0o644));
    fs::write(directory.path("b.pub"), "mine").unwrap();
    symlink("nowhere", directory.path("link")).unwrap();
    for name in ["a.key", "b", "link"] {
        let Outcome { code, stdout, stderr } = directory.run(&format!("keygen {name}"));
        assert!(code == 2 && stdout.is_empty() && stderr.contains("never overwritten"), "{stderr}");
    }
    assert!(directory.run("keygen no/such").stderr.contains("cannot write \"no/such\""));
    fs::remove_file(directory.path("a.key.pub")).unwrap();
    assert_eq!([(); 2].map(|()| directory.run("keygen --if-missing a.key").stdout), [public.clone(), public]);
    assert_eq!([key(), PublicKey::load(directory.path("a.key.pub")).unwrap()], [first; 2]);
    assert_eq!(fs::read_dir(&directory.0).unwrap().count(), 4);
    let binding = directory.run("keygen --if-missing a.key --daemon d --contract c --key-from").stdout;
    assert!(binding.contains(&format!("hostPath: {}", directory.path("a.key.pub").display())), "{binding}");
}

#[test]
fn the_checks_result_is_what_is_signed() {
    std::thread::scope(|scope| {
        for (options, reason) in [
            (&[][..], "HealthActive"),
            (&["--", "sh", "-c", "yes | head -c 1000000"], "HealthActive"),
            (&["--", "false"], "HealthFailed"),
            (&["--", "/no/such/check"], "HealthFailed"),
            (&["--", "sh", "-c", "kill -9 $$"], "HealthFailed"),
            (&["--degraded-on", "1", "--", "false"], "HealthDegraded"),
            (&["--warm-up", "1h", "--", "false"], "HealthWarming"),
        ] {
            scope
                .spawn(move || assert_eq!(Directory::with_binding().publish_and_check(options), reason, "{options:?}"));
        }
    });
}

#[test]
fn a_check_that_hangs_has_failed_and_is_killed_with_its_children() {
    let directory = Directory::with_binding();
    let check = ["--timeout", "2s", "--", "sh", "-c", "sleep 1000 & echo $! >> children; wait"];
    assert_eq!(directory.publish_and_check(&check), "HealthFailed");
    let deadline = Instant::now() + Duration::from_secs(30);
    for child in fs::read_to_string(directory.path("children")).unwrap().lines() {
        while fs::read(format!("/proc/{child}/cmdline")).is_ok_and(|line| line.starts_with(b"sleep")) {
            assert!(Instant::now() < deadline, "process {child} was left running");
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

#[test]
fn check_does_not_pass_a_silent_binding_and_refuses_a_socket_that_is_in_use() {
    let directory = Directory::with_binding();
    assert_eq!(directory.check(""), "SocketUnavailable");
    let manifest = fs::read_to_string(directory.path("d.yaml")).unwrap();
    fs::write(directory.path("d.yaml"), manifest + "  maxSilence: 2s\n").unwrap();
    assert_eq!(directory.check(" --health-socket socket"), "HealthSilent");
    let _taken = std::os::unix::net::UnixListener::bind(directory.path("taken")).unwrap();
    assert!(!directory.path("socket").exists());
    fs::create_dir(directory.path("run")).and_then(|()| fs::write(directory.path("run/node-name"), "n1")).unwrap();
    for path in ["taken", "key", "run/free"] {
        let Outcome { code, stderr, .. } = directory.run(&format!("check -f d.yaml --health-socket {path}"));
        assert!(code == 2 && stderr.contains("is in use"), "{stderr}");
    }
}

#[test]
fn publish_names_what_is_wrong_with_its_input() {
    let directory = Directory::with_binding();
    for (words, code, says) in [
        (PUBLISH.replace("key key", "key none"), 2, "cannot read the key \"none\""),
        (PUBLISH.replace("key key", "key key.pub"), 2, "is a public key; give the private one"),
        (PUBLISH.replace("key key", "key /dev/zero"), 2, "is not an Ed25519 private key"),
        (PUBLISH.replace("contract c", "contract \u{1b}"), 2, "the health contract must"),
        (format!("{PUBLISH} --every 0s"), 2, "more than zero"),
        (format!("{PUBLISH} --every 10"), 2, "with its unit"),
        (format!("{PUBLISH} --release 1 --witness ab --commit cd"), 2, "the release witness must"),
        (format!("{PUBLISH} --once"), 1, "cannot reach the reporter at \"socket\""),
    ] {
        let Outcome { code: found, stderr, .. } = directory.run(&words);
        assert!(found == code && stderr.contains(says), "{words}: {found} {stderr}");
    }
    let mut pasted = directory.command(&PUBLISH.replace(" --key key", ""));
    let said = pasted.arg("--key").arg(fs::read_to_string(directory.path("key")).unwrap()).output().unwrap().stderr;
    assert_eq!(said, b"error: a private key was given in place of the path of its file\n");
}

#[test]
fn verify_exits_0_only_for_a_fresh_active_projection_under_the_pinned_key() {
    let directory = Directory::new();
    let [node, other] = [1, 2].map(|seed| SigningKey::from_seed(&[seed; 32]));
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    let project = |key, state, expires| {
        let digest = Digest::of(b"");
        let statement = Statement {
            subject: Subject::new("d", "c", "r").unwrap(),
            state,
            detail: String::new(),
            incarnation: "i".into(),
            sequence: 1,
            observed: now - 10,
            release: None,
            deployment: None,
        };
        let admission =
            Admission { admitted: now - 10, binding_id: "d".into(), binding_digest: digest, digest, expires };
        Projection::new(&Received::decode(&statement.sign(&other).unwrap()).unwrap(), admission)
            .sign(key, now - 10, "p", 1)
            .unwrap()
    };
    fs::write(directory.path("pinned"), node.public().to_pem()).unwrap();
    let verify =
        |source: &str, key: &str| directory.run(&format!("health verify {source} --key {key} --daemon d --contract c"));
    for (bytes, code, says) in [
        (project(&node, State::Active, now + 600_000), 0, "Verified/HealthActive"),
        (project(&node, State::Degraded, now + 600_000), 1, "Failed/HealthDegraded"),
        (project(&node, State::Active, now), 1, "Unknown/Expired"),
        (project(&other, State::Active, now + 600_000), 1, "Unknown/WrongKey"),
        (b"<html>".to_vec(), 1, "Unknown/Malformed"),
    ] {
        fs::write(directory.path("projection"), bytes).unwrap();
        for key in ["pinned", &hex::encode(node.public().as_bytes())] {
            let Outcome { code: found, stdout, .. } = verify("projection", key);
            assert!(found == code && stdout.starts_with(says), "{says}: {found} {stdout}");
        }
    }
    assert!(verify("/dev/zero", "pinned").stdout.starts_with("Unknown/Malformed"));
    assert_eq!(
        [verify("none", "pinned").code, verify("projection", "none").code, verify("ftp://localhost", "pinned").code],
        [2; 3]
    );
}

#[test]
fn anchor_prints_the_signer_id_that_idunns_own_projection_has() {
    let vectors: Value =
        serde_json::from_str(include_str!("../../../evidence/tests/vectors/snapshot-query.json")).unwrap();
    let key = vectors["projectionPublicKeyHex"].as_str().unwrap();
    let anchor: Value =
        serde_json::from_str(&Directory::new().run(&format!("health anchor --key {key}")).stdout).unwrap();
    let payload = vectors["exchanges"]["one"]["response"]["documents"][0]["payload"].as_str().unwrap();
    for field in ["signerIdentityId", "runtimeId", "signedSchema"] {
        assert!(payload.contains(&hex::encode(anchor[field].as_str().unwrap())), "{field}");
    }
    assert_eq!([&anchor["signerPublicKey"], &anchor["serviceId"]], [key, "idunn"]);
    assert_eq!(Directory::new().run("health anchor --key nonsense").code, 2);
}
