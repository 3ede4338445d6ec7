//! Signed health, from the socket to the status.

mod admission;
mod consumer;
mod keys;
mod processes;
mod publishers;
mod query;
mod transports;

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    process::Command,
};

use anyhow::Result;
use nodevouch_lab::{LOCAL_NODE, Local, Seen, Statuses, shell::Run, state::Process};
use serde_json::{Value, json};

use crate::{
    Test,
    speaker::{Line, Speaker},
    support::*,
};

pub fn all() -> Vec<(&'static str, Test<Local>)> {
    [&admission::ALL[..], &keys::ALL, &transports::ALL, &query::ALL, &publishers::ALL, &processes::ALL].concat()
}

/// Applies a binding with an identity for it, and waits until the reporter has it. Gives the binding's status key.
fn bind(lab: &Local, statuses: &Statuses, binding: Value) -> Result<String> {
    let name = binding["metadata"]["name"].as_str().unwrap().to_owned();
    lab.cluster.apply(list([identity(&name, json!({"init": "None", "pidFile": "/none", "uid": 0})), binding]))?;
    statuses.wait(&binding_key(&name), |seen| seen.ready().contains("Health"))?;
    Ok(binding_key(&name))
}

/// Binds a daemon and makes it Ready with one statement. Gives its publisher, its connection and the binding's key
/// in `Statuses`.
fn healthy(lab: &Local, statuses: &Statuses, name: &str, changes: Value) -> Result<(Speaker, Line, String)> {
    let mut speaker = Speaker::new(name, LOCAL_NODE)?;
    let mut line = Line::open(&lab.health_socket())?;
    let key = bind(lab, statuses, speaker.binding(changes))?;
    assert_eq!(line.ask(&speaker.active())?, "admitted");
    statuses.until(&key, "True")?;
    Ok((speaker, line, key))
}

fn edit(lab: &Local, key: &str, spec: Value) -> Result<String> {
    lab.cluster.kubectl(&format!("patch {key} --type merge --patch")).arg(json!({"spec": spec}).to_string()).read()
}

fn message(seen: &Seen) -> String {
    status(seen).ready().unwrap().message.clone()
}

/// Sends an HTTP GET to a loopback port, and gives the body of the answer.
fn get(port: u16, path: &str) -> Result<String> {
    Ok(String::from_utf8_lossy(&get_bytes(port, path)?).into())
}

fn get_bytes(port: u16, path: &str) -> Result<Vec<u8>> {
    let mut stream = TcpStream::connect(("127.0.0.1", port))?;
    let mut answer = Vec::new();
    stream.write_all(format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n").as_bytes())?;
    stream.read_to_end(&mut answer)?;
    let head = answer.windows(4).position(|window| window == b"\r\n\r\n").map_or(0, |at| at + 4);
    Ok(answer.split_off(head))
}

/// The reporter's count of the statements that came by `transport` and got `result`.
fn counted(lab: &Local, transport: &str, result: &str) -> Result<u64> {
    let series = format!("nodevouch_health_statements_total{{transport=\"{transport}\",result=\"{result}\"}} ");
    let metrics = get(lab.ports.probes, "/metrics")?;
    Ok(metrics.lines().find_map(|line| line.strip_prefix(&series)).unwrap_or("0").parse()?)
}

/// What `nodevouch health verify` makes of the projection, with the key from the NodeReport: its exit code and reason.
fn projected(lab: &Local, daemon: &str) -> Result<String> {
    let key = lab.cluster.run(&format!("get nodereport {LOCAL_NODE} --output jsonpath={{.status.projectionKey}}"))?;
    let words = format!("health verify http://127.0.0.1:{} --daemon {daemon} --contract test/v1", lab.ports.projection);
    let output = Command::new(&lab.binary).words(&words).args(["-o", "json", "--key", &key]).output()?;
    let report: Value = serde_json::from_slice(&output.stdout)?;
    Ok(format!("{} {}", output.status.code().unwrap(), report["reason"].as_str().unwrap()))
}

fn restart_reporter(
    lab: &Local,
    signal: rustix::process::Signal,
    meanwhile: impl FnOnce() -> Result<()>,
) -> Result<Process> {
    lab.cluster.state.process("reporter")?.end(signal)?;
    meanwhile()?;
    lab.start_reporter("reporter", LOCAL_NODE)
}

/// The directory of the reporter's health records.
fn records(lab: &Local) -> std::path::PathBuf {
    lab.health_socket().with_file_name("private/health")
}

fn log(lab: &Local, name: &str) -> Result<String> {
    Ok(fs::read_to_string(lab.cluster.state.path(format!("{name}.log")))?)
}
