//! Proxies, and Nodes that an autoscaler is removing.

use std::{
    fs,
    io::{self, BufRead, BufReader, Write},
    net::{Ipv4Addr, Shutdown, TcpListener, TcpStream},
    process::Command,
    sync::mpsc,
    thread,
};

use anyhow::Result;
use nodevouch_lab::{Local, Statuses, build, shell::Run};
use serde_json::{Value, json};

use crate::{Test, support::*};

pub const ALL: [(&str, Test<Local>); 2] =
    tests![the_cli_uses_a_proxy_whenever_kubectl_does, a_node_that_karpenter_is_removing_is_not_counted];

/// Starts a proxy that carries every CONNECT request to `target`, whatever it asks for. Gives its address, and a
/// channel with the first line of each request.
fn start_proxy(target: String) -> Result<(String, mpsc::Receiver<String>)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?.to_string();
    let (sender, requests) = mpsc::channel();
    let carry = move |client: TcpStream| -> Result<()> {
        let mut head = BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        sender.send(head.next().unwrap_or_default())?;
        head.for_each(drop);
        let server = TcpStream::connect(&target)?;
        (&client).write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        for (mut from, mut to) in [(client.try_clone()?, server.try_clone()?), (server, client)] {
            thread::spawn(move || io::copy(&mut from, &mut to).and_then(|_| to.shutdown(Shutdown::Both)));
        }
        Ok(())
    };
    thread::spawn(move || listener.incoming().flatten().try_for_each(carry));
    Ok((address, requests))
}

fn the_cli_uses_a_proxy_whenever_kubectl_does(lab: &Local, _: &Statuses) -> Result<()> {
    let admin: Value = serde_json::from_slice(&fs::read(lab.cluster.admin())?)?;
    let server = admin["clusters"][0]["cluster"]["server"].as_str().unwrap();
    let (proxy, requests) = start_proxy(server.replace("https://", ""))?;
    // A connection to 0.0.0.0 stays on this machine, and yet that is not a loopback address.
    let remote = json!({"server": server.replace("127.0.0.1", "0.0.0.0"), "tls-server-name": "127.0.0.1"});
    for (cluster, https_proxy, no_proxy, is_proxied) in [
        (remote.clone(), &*proxy, "", true),
        (remote.clone(), &*proxy, ",example.com,", true),
        (remote.clone(), &*proxy, "*", false),
        (remote, &*proxy, "localhost,0.0.0.0/8,", false),
        (json!({}), &*proxy, "", false),
        (json!({"proxy-url": format!("http://{proxy}")}), "", "*", true),
    ] {
        let mut config = admin.clone();
        let fields = &mut config["clusters"][0]["cluster"];
        *fields = merged(fields.take(), cluster.clone());
        let kubeconfig = lab.cluster.state.path("proxied.kubeconfig");
        fs::write(&kubeconfig, config.to_string())?;
        let mut nodevouch = Command::new(build::debug_binary());
        nodevouch.arg("inventory");
        for command in [&mut lab.cluster.kubectl("get nodes"), &mut nodevouch] {
            command.env("KUBECONFIG", &kubeconfig).env_remove("https_proxy").env_remove("no_proxy");
            command.env("HTTPS_PROXY", https_proxy).env("NO_PROXY", no_proxy).read()?;
            assert_eq!(requests.try_iter().count() > 0, is_proxied, "{command:?} with {cluster}");
        }
    }
    Ok(())
}

fn a_node_that_karpenter_is_removing_is_not_counted(lab: &Local, statuses: &Statuses) -> Result<()> {
    let selects =
        |nodes: u32| statuses.wait(&identity_key("d"), |seen| seen.object["status"]["nodes"]["selected"] == nodes);
    lab.cluster.apply(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "leaving"}}))?;
    lab.cluster.apply(identity("d", json!({"unit": "d", "user": "root"})))?;
    selects(2)?;
    lab.cluster.run("taint node leaving karpenter.sh/disrupted:NoSchedule")?;
    selects(1).map(drop)
}
