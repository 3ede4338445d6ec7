//! The objects and the daemons that the tests, the benchmarks and the chaos run share.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::{node::Node, shell::Run};

pub const KINDS: [&str; 3] = ["DaemonIdentity", "StartupReceipt", "TrustBinding"];
pub const EXECUTABLE: &str = "/usr/local/bin/nodevouch";

pub fn key(kind: &str, daemon: u32) -> String {
    format!("{kind}/bench-{daemon}")
}

/// A declaration of each of [`KINDS`], for the unit `bench@DAEMON` on the nodes with this label.
pub fn declarations(daemon: u32, public_key: &str, (label, value): (&str, &str)) -> [Value; 3] {
    let name = format!("bench-{daemon}");
    let runtime = format!("{name}-{{node}}");
    let [identity, receipt, binding] = [
        json!({"unit": format!("bench@{daemon}"), "user": "nobody", "nodeSelector": {"matchLabels": {label: value}}}),
        json!({"daemon": name, "executable": {"path": EXECUTABLE}}),
        json!({"daemon": name, "healthContract": "bench", "sourceRuntime": runtime, "publicKey": public_key}),
    ];
    [object(KINDS[0], &name, identity), object(KINDS[1], &name, receipt), object(KINDS[2], &name, binding)]
}

/// Starts `count` instances of `bench@` on each node. Each publishes its own health. Gives the public key that they share.
pub fn install_daemons(nodes: &[Node], count: u32) -> Result<String> {
    let publish =
        "health publish --key /etc/bench.key --daemon bench-%i --contract bench --runtime bench-%i-{node} --every 1s";
    let unit = format!("[Unit]\nStartLimitIntervalSec=0\n[Service]\nUser=nobody\nExecStart={EXECUTABLE} {publish}\n");
    let first = nodes.first().context("there is no node")?;
    nodes.iter().try_for_each(Node::install_binary)?;
    let key = first.run("test -e /etc/bench.key || nodevouch keygen /etc/bench.key > /dev/null; cat /etc/bench.key")?;
    for node in nodes {
        node.command("install --owner nobody --mode 600 /dev/stdin /etc/bench.key")?.feed(key.as_bytes())?;
        node.write_unit("bench@.service", &unit)?;
        node.run(&format!("systemctl start $(seq -f bench@%g {count})"))?;
    }
    first.run("cat /etc/bench.key.pub")
}

pub fn list(items: impl IntoIterator<Item = Value>) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": items.into_iter().collect::<Vec<_>>()})
}

pub fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "nodevouch.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// A ClusterRoleBinding of one of the chart's roles to these users. Applying it replaces the lab's earlier binding.
pub fn binding(role: &str, users: &[&str]) -> Value {
    let group = "rbac.authorization.k8s.io";
    let name = format!("lab-{role}");
    let subjects: Vec<_> = users.iter().map(|name| json!({"apiGroup": group, "kind": "User", "name": name})).collect();
    json!({
        "apiVersion": format!("{group}/v1"), "kind": "ClusterRoleBinding", "metadata": {"name": name}, "subjects": subjects,
        "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": format!("nodevouch-{role}")},
    })
}
