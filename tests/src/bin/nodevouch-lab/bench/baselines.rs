//! Two baselines for the time from a daemon's death to its status: the least that it could be, and a poller's.

use std::{
    io::{Read, Write},
    net::TcpStream,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use nodevouch_lab::{
    Nodes, Statuses,
    bench::Times,
    fixtures::{KINDS, key},
    free_ports,
    node::Node,
    shell::{Run, eventually},
};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::daemons::{DAEMONS, kill};

const POLL: Duration = Duration::from_secs(10);

/// Times a write to a NodeReport's status and then to a declaration's, until a watch shows the second.
///
/// The operators and the node's reporter are frozen meanwhile.
pub fn floor(lab: &Nodes, statuses: &Statuses, trials: u32) -> Result<Times> {
    let [port] = free_ports()?;
    let proxy = lab.cluster.state.spawn("proxy", lab.cluster.kubectl("proxy").words(&format!("--port {port}")))?;
    eventually(|| Ok(TcpStream::connect(("127.0.0.1", port))?))?;
    let mut frozen = lab.all().map(|node| node.nodevouch("operator")).collect::<Result<Vec<_>>>()?.concat();
    frozen.push(lab.node(2).reporter()?);
    frozen.iter().try_for_each(|process| process.signal(Signal::STOP))?;
    let trial = |number: u32| {
        let began = Instant::now();
        let selected = 1000 + number;
        patch(port, "nodereports/n2", json!({"reporterVersion": number.to_string()}))?;
        patch(port, "daemonidentities/bench-1", json!({"nodes": {"selected": selected}}))?;
        Ok(statuses.wait(&key(KINDS[0], 1), |seen| seen.object["status"]["nodes"]["selected"] == selected)?.at - began)
    };
    let times = (0..trials).map(trial).collect();
    frozen.iter().try_for_each(|process| process.signal(Signal::CONT))?;
    proxy.end(Signal::KILL).and(times)
}

/// Patches an object's status. It uses HTTP/1.0, whose answers are never chunked.
fn patch(port: u16, object: &str, status: Value) -> Result<()> {
    let body = json!({"status": status}).to_string();
    let request = format!(
        "PATCH /apis/nodevouch.dev/v1alpha1/{object}/status HTTP/1.0\r\nHost: localhost\r\n\
         Content-Type: application/merge-patch+json\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    let mut link = TcpStream::connect(("127.0.0.1", port))?;
    let mut answer = String::new();
    link.write_all(request.as_bytes())?;
    link.read_to_string(&mut answer)?;
    ensure!(answer.starts_with("HTTP/1.0 200"), "{answer}");
    Ok(())
}

/// Times a poller: the daemons die at even intervals between two rounds of `systemctl is-active`.
pub fn poller(node: &Node) -> Result<Times> {
    let up = || node.run(&format!("systemctl is-active $(seq -f bench@%g {DAEMONS}) | grep -cx active || true"));
    let began = Instant::now();
    ensure!(up()? == DAEMONS.to_string(), "not every daemon is running");
    let until =
        |share: f64| std::thread::sleep((began + POLL.mul_f64(share)).saturating_duration_since(Instant::now()));
    let deaths = (1..=DAEMONS).map(|daemon| {
        until((f64::from(daemon) - 0.5) / f64::from(DAEMONS));
        kill(node, daemon)
    });
    let deaths = deaths.collect::<Result<Vec<_>>>()?;
    until(1.0);
    ensure!(up()? == "0", "not every daemon has died");
    Ok(deaths.iter().map(Instant::elapsed).collect())
}
