//! Asks a node's reporter for snapshots, as its executor does.

use std::{
    io::{Read, Write},
    os::unix::net::UnixStream,
    time::Instant,
};

use anyhow::{Result, ensure};
use nodevouch_lab::{bench::Times, node::Node};
use serde_json::{Value, json};

const COUNT: u32 = 10_000;

/// Times snapshots of a daemon. Fails if the reporter has ever spawned a process other than its helper.
pub fn measure(node: &Node, daemon: &str) -> Result<Times> {
    let mut link = UnixStream::connect(node.path("/run/nodevouch-observer/link.sock")?)?;
    let mut times = Vec::new();
    for request in 0..COUNT {
        let asked = json!({"schema": "nodevouch.observer.v1", "request": request, "daemon": daemon}).to_string();
        let began = Instant::now();
        link.write_all(&[&(asked.len() as u32).to_be_bytes(), asked.as_bytes()].concat())?;
        let snapshot = loop {
            let mut length = [0; 4];
            link.read_exact(&mut length)?;
            let mut bytes = vec![0; u32::from_be_bytes(length) as usize];
            link.read_exact(&mut bytes)?;
            if let Some(snapshot) = serde_json::from_slice::<Value>(&bytes)?.get_mut("snapshot") {
                break snapshot.take();
            }
        };
        times.push(began.elapsed());
        ensure!(snapshot["request"] == request && snapshot["look"]["unit"]["state"] == "Running", "{snapshot}");
    }
    // A child that has ended has left its page faults with its parent.
    let reporter = procfs::process::Process::new(node.reporter()?.pid)?;
    let living = reporter.tasks()?.flatten().flat_map(|task| task.children()).flatten().count();
    ensure!(living == 1 && reporter.stat()?.cminflt == 0, "the reporter has spawned a process");
    Ok(times.into_iter().collect())
}
