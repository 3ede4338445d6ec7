//! Runs the binary, and starts processes for it to verify.

use std::{
    fs,
    io::Write,
    os::unix::fs::{PermissionsExt, symlink},
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use serde_json::{Value, json};

/// How a run of the binary ended.
pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn check(arguments: &[&str], input: impl AsRef<[u8]>) -> Outcome {
    nodevouch(&[&["check"], arguments].concat(), input)
}

/// Runs the binary with `input` on its standard input.
pub fn nodevouch(arguments: &[&str], input: impl AsRef<[u8]>) -> Outcome {
    let mut command = Command::new(env!("CARGO_BIN_EXE_nodevouch"));
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    // The command may refuse the input before it has read it all.
    let _ = child.stdin.take().unwrap().write_all(input.as_ref());
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Outcome { code: output.status.code().unwrap(), stdout, stderr }
}

/// A stand-in for a daemon: a copy of bash that waits on its standard input.
pub struct Daemon {
    pub directory: tempfile::TempDir,
    pub child: Child,
}

impl Daemon {
    /// Starts the program, called `name`, through the symlink `current`, and writes its PID file.
    pub fn start(name: &str) -> Self {
        let directory = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o700)).tempdir().unwrap();
        let program = directory.path().join(name);
        // Copy in another process. A descriptor of ours that is open for writing could leak into a parallel test's
        // child, and the copy could then not be executed.
        assert!(Command::new("cp").arg("/bin/bash").arg(&program).status().unwrap().success());
        symlink(&program, directory.path().join("current")).unwrap();
        let child = Command::new(directory.path().join("current")).stdin(Stdio::piped()).spawn().unwrap();
        let daemon = Self { directory, child };
        daemon.write_pid_file(&format!("{}\n", daemon.child.id()));
        daemon
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn write_pid_file(&self, content: &str) {
        fs::write(self.path("pid"), content).unwrap();
    }

    /// Returns the daemon's DaemonIdentity and StartupReceipt.
    pub fn objects(&self) -> [Value; 2] {
        let object = |kind, spec| json!({"apiVersion": "nodevouch.dev/v1alpha1", "kind": kind, "metadata": {"name": "d"}, "spec": spec});
        let uid = rustix::process::geteuid().as_raw();
        [
            object("DaemonIdentity", json!({"init": "None", "pidFile": self.path("pid"), "uid": uid})),
            object("StartupReceipt", json!({"daemon": "d", "executable": {"path": self.path("current")}})),
        ]
    }

    pub fn manifest(&self) -> String {
        self.objects().map(|object| serde_saphyr::to_string(&object).unwrap()).join("---\n")
    }

    /// Runs `check`, and returns the exit code, then the identity's reason and the receipt's.
    pub fn verdicts(&self) -> String {
        let outcome = check(&["-f", "-", "-o", "json"], self.manifest());
        let report: Value = serde_json::from_str(&outcome.stdout).expect(&outcome.stderr);
        let reason = |index: usize| report["checks"][index]["reason"].as_str().unwrap();
        format!("{} {} {}", outcome.code, reason(0), reason(1))
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
