//! Probes of the lab's own etcd and API server, which are real servers of gRPC and HTTPS.

use std::{fs, process::Command};

use anyhow::Result;
use nodevouch_lab::{Local, Statuses, shell::Run};
use serde_json::{Value, json};

use crate::{Test, support::*};

pub const ALL: [(&str, Test<Local>); 1] =
    tests![grpc_and_https_probes_pass_real_servers_only_when_asked_the_right_thing];

fn grpc_and_https_probes_pass_real_servers_only_when_asked_the_right_thing(lab: &Local, _: &Statuses) -> Result<()> {
    let state = &lab.cluster.state;
    let port_of = |program: &str, flag: &str| -> Result<u16> {
        let pid = state.process(program)?.pid;
        fs::write(state.path(format!("probed-{program}")), pid.to_string())?;
        let arguments = procfs::process::Process::new(pid)?.cmdline()?;
        let value = arguments.iter().skip_while(|argument| *argument != flag).nth(1).unwrap();
        Ok(value.rsplit(':').next().unwrap().parse()?)
    };
    let etcd = port_of("etcd", "--listen-client-urls")?;
    let api = port_of("kube-apiserver", "--secure-port")?;
    let get = |scheme| json!({"httpGet": {"port": api, "path": "/livez", "scheme": scheme}});
    let cases = [
        ("another", "kube-apiserver", json!({"grpc": {"port": etcd}}), "PortNotOwned"),
        ("grpc", "etcd", json!({"grpc": {"port": etcd}}), "Running"),
        ("https", "kube-apiserver", get("HTTPS"), "Running"),
        ("no-service", "etcd", json!({"grpc": {"port": etcd, "service": "absent"}}), "ProbeFailed"),
        ("no-tls", "kube-apiserver", get("HTTP"), "ProbeFailed"),
    ];
    let uid = rustix::process::geteuid().as_raw();
    let manifests = list(cases.iter().map(|(name, program, probe, _)| {
        let pid_file = state.path(format!("probed-{program}"));
        let probe = merged(probe.clone(), json!({"periodSeconds": 1}));
        identity(name, json!({"init": "None", "pidFile": pid_file, "uid": uid, "probes": [probe]}))
    }));
    // The lab's reporter may run as another user than these servers, and then cannot see their sockets.
    let mut check = Command::new("sh");
    check.args(["-c", r#""$0" check -f - -o json || true"#]).arg(&lab.binary);
    let report: Value = serde_json::from_str(&check.feed(manifests.to_string().as_bytes())?)?;
    let reasons: Vec<_> = report["checks"].as_array().unwrap().iter().map(|check| &check["reason"]).collect();
    assert_eq!(reasons, cases.map(|(.., reason)| reason), "{report:#}");
    Ok(())
}
