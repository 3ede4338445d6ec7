//! The network of tiers 2 and 3: a namespace of its own, with a bridge for the nodes. The machine sees one loopback port of it.

use std::{
    io,
    net::{Ipv4Addr, Shutdown, TcpListener, TcpStream},
    os::fd::{AsFd, OwnedFd},
    process::Command,
    thread,
};

use anyhow::{Result, ensure};

use crate::{
    shell::{Run, eventually},
    state::{Process, State},
    tools::debian,
};

pub(crate) const GATEWAY: &str = "10.77.0.1";
/// There is no kube-proxy, so the API server answers on its Service address itself.
pub(crate) const SERVICE_ADDRESS: &str = "10.96.0.1";
pub(crate) const API_PORT: u16 = 443;

pub(crate) struct Network {
    /// The forwarder. The namespace lasts as long as this process does.
    holder: Process,
    /// The port on the machine's loopback address that leads to the API server.
    pub(crate) port: u16,
}

pub(crate) fn inside(process: Process) -> Command {
    let mut nsenter = Command::new("nsenter");
    nsenter.words(&format!("--target {} --net", process.pid));
    nsenter
}

/// Runs `ip` commands, one a line, in the network namespace of `process`. Refuses if that is the machine's own.
fn ip(process: Process, commands: &str) -> Result<()> {
    let namespace = |of: &str| std::fs::read_link(format!("/proc/{of}/ns/net"));
    ensure!(
        namespace(&process.pid.to_string())? != namespace("self")?,
        "process {} is still in the machine's network",
        process.pid
    );
    debian("ip", "iproute2")?.under(inside(process)).words("-batch -").feed(commands.as_bytes()).map(drop)
}

impl Network {
    pub(crate) fn start(state: &State) -> Result<Self> {
        debian("ip", "iproute2")?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let port = listener.local_addr()?.port();
        let mut forwarder = Command::new("unshare");
        forwarder.arg("--net").arg(state.program()).arg("forward");
        let holder = state.spawn_with("network", &mut forwarder, OwnedFd::from(listener).into())?;
        eventually(|| ip(holder, "link set lo up\n"))?;
        // Without a fixed MAC address, the bridge would change its address as nodes come and go.
        let bridge = "link add br0 address 02:00:00:00:00:01 up type bridge";
        ip(holder, &format!("{bridge}\naddr add {GATEWAY}/24 dev br0\naddr add {SERVICE_ADDRESS}/32 dev br0\n"))?;
        Ok(Self { holder, port })
    }

    /// A command that runs its arguments in the namespace.
    pub(crate) fn enter(&self) -> Command {
        inside(self.holder)
    }

    /// Connects a node to the bridge or disconnects it. A disconnected node's packets vanish, and its link stays up.
    pub(crate) fn set_plugged(&self, number: u8, plugged: bool) -> Result<()> {
        ip(self.holder, &format!("link set n{number} {}\n", if plugged { "master br0" } else { "nomaster" }))
    }

    /// Plugs in a tap device for the virtual machine that is node `number`. The device has the node's name.
    pub(crate) fn add_tap(&self, number: u8) -> Result<()> {
        let route = format!("route replace {} via {}", pod_subnet(number), node_address(number));
        ip(self.holder, &format!("tuntap add n{number} mode tap\nlink set n{number} master br0 up\n{route}\n"))
    }

    /// Plugs in node `number`, whose init is `node`.
    pub(crate) fn connect(&self, number: u8, node: Process) -> Result<()> {
        let link = format!("n{number}");
        let address = node_address(number);
        // The last boot's link may not be gone yet.
        let _ = ip(self.holder, &format!("link delete {link}\n"));
        let peer = format!("peer name eth0 address 02:00:00:00:01:{number:02x} netns {}", node.pid);
        let route = format!("route replace {} via {address}", pod_subnet(number));
        ip(self.holder, &format!("link add {link} master br0 up type veth {peer}\n{route}\n"))?;
        ip(
            node,
            &format!(
                "link set lo up\naddr add {address}/24 dev eth0\nlink set eth0 up\nroute add default via {GATEWAY}\n"
            ),
        )
    }
}

pub(crate) fn node_address(number: u8) -> String {
    format!("10.77.0.{}", 10 + number)
}

pub(crate) fn pod_subnet(number: u8) -> String {
    format!("10.244.{number}.0/24")
}

/// Carries connections from the listener on standard input, which is outside the namespace, to the API server inside.
pub fn forward() -> Result<()> {
    let pump = |mut from: &TcpStream, mut to: &TcpStream| {
        let _ = to.set_nodelay(true).and_then(|()| io::copy(&mut from, &mut to));
        let _ = to.shutdown(Shutdown::Both);
    };
    for outer in TcpListener::from(io::stdin().as_fd().try_clone_to_owned()?).incoming().flatten() {
        thread::spawn(move || {
            let inner = TcpStream::connect((Ipv4Addr::LOCALHOST, API_PORT)).ok()?;
            thread::scope(|scope| {
                scope.spawn(|| pump(&inner, &outer));
                pump(&outer, &inner);
            });
            Some(())
        });
    }
    Ok(())
}

/// The name of the node with this number.
pub(crate) fn node_name(number: u8) -> String {
    format!("n{number}")
}
