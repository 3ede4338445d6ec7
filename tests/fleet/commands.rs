//! Times the commands that read a whole fleet, each beside a bare list of the objects that it reads.

use std::{
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use futures::io::{copy_buf, sink};
use kube::core::Request;
use nodevouch_lab::{
    DECLARATIONS, Local,
    bench::{Targets, Times},
    shell::step,
};

use crate::swarm::Swarm;

const ROUNDS: usize = 5;
/// Each command, and the resource that it lists besides the Nodes and the declarations.
const COMMANDS: [(&str, &str); 4] = [
    ("status", "transitionproposals"),
    ("inventory", "nodereports"),
    ("coverage", "nodereports"),
    ("report", "nodereports"),
];

pub fn measure(lab: &Local, swarm: &Swarm, targets: &mut Targets) -> Result<()> {
    for (command, resource) in COMMANDS {
        let mut floors = Vec::new();
        let mut times = Vec::new();
        let mut mebibytes = 0.0_f64;
        step(&format!("Running nodevouch {command}"), || {
            for _ in 0..ROUNDS {
                floors.push(list_bare(swarm, resource)?);
                let (took, peak) = run(lab, command)?;
                times.push(took);
                mebibytes = mebibytes.max(peak);
            }
            Ok(())
        })?;
        let [took, floor] = [times, floors].map(|all| Times::from_iter(all).percentile(50));
        println!("nodevouch {command}: {took:.0} ms and {mebibytes:.0} MiB; a bare list: {floor:.0} ms");
        targets.at_most(&format!("{command}, as a multiple of a bare list"), took / floor, 2.0);
        targets.at_most(&format!("the memory of {command}, in MiB"), mebibytes, 256.0);
    }
    Ok(())
}

/// Lists the Nodes, the declarations and `resource`, each in one request, and drops the bytes unread.
fn list_bare(swarm: &Swarm, resource: &str) -> Result<Duration> {
    let ours = DECLARATIONS.into_iter().chain([resource]).map(|name| format!("/apis/nodevouch.dev/v1alpha1/{name}"));
    let began = Instant::now();
    for path in ours.chain(["/api/v1/nodes".into()]) {
        let request = Request::new(path).list(&Default::default())?;
        swarm
            .runtime
            .block_on(async { anyhow::Ok(copy_buf(swarm.admin.request_stream(request).await?, &mut sink()).await?) })?;
    }
    Ok(began.elapsed())
}

/// Returns how long the command takes, and its peak resident memory in MiB.
fn run(lab: &Local, command: &str) -> Result<(Duration, f64)> {
    let began = Instant::now();
    let mut child = Command::new(&lab.binary)
        .env("KUBECONFIG", lab.cluster.admin())
        .arg(command)
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()?;
    let process = procfs::process::Process::new(child.id() as i32)?;
    let mut peak = 0;
    while child.try_wait()?.is_none() {
        peak = process.status().ok().and_then(|status| status.vmhwm).unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(5));
    }
    let took = began.elapsed();
    // The exit status says how the fleet is doing. A command that could not tell prints an error.
    let errors = child.wait_with_output()?.stderr;
    ensure!(errors.is_empty(), "{}", String::from_utf8_lossy(&errors));
    Ok((took, peak as f64 / 1024.0))
}
