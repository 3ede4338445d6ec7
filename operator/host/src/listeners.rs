//! Finds the listening socket that a probe would connect to, and whether it is the daemon's own.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    path::{Path, PathBuf},
};

use nodevouch_api::{Outcome, Probe};
use nodevouch_model::{
    facts::{DaemonFacts, Endpoint, Listener},
    known_programs::{self, DOCKER_ONLY_SOCKET, KUBELET_ONLY_SOCKETS},
};

use crate::{
    fault::fault,
    open_host::OpenHost,
    own_processes::main_pid,
    process,
    sockets::{SELF, Socket, has_client, own_tcp_sockets, tcp_sockets, unix_sockets},
};

/// The inodes of sockets, each with a process that holds it.
type Holders = BTreeMap<u64, u32>;

impl OpenHost {
    /// Finds what listens on a TCP port.
    pub(crate) async fn tcp_listener(&self, daemon: &DaemonFacts, port: u16) -> Result<Listener, Outcome> {
        let sockets = own_tcp_sockets(port)?;
        let listener = |held: &Holders| {
            let addresses = |is_own: bool| {
                let sockets = sockets.iter().filter(|socket| held.contains_key(&socket.inode) == is_own);
                Vec::from_iter(sockets.map(|socket| socket.address.ip().to_canonical()))
            };
            choose(&addresses(true), &addresses(false), port)
        };
        let by_systemd = |address: &SocketAddr| systemd_listens(daemon, |own| own.parse() == Ok(*address));
        Ok(listener(&self.held(daemon, &sockets, by_systemd, |held| listener(held) != Listener::Foreign).await?))
    }

    /// Finds the socket on which the daemon serves the CRI.
    pub(crate) async fn cri_listener(&self, daemon: &DaemonFacts) -> Result<Listener, Outcome> {
        let mut sockets = unix_sockets(Path::new(SELF))?;
        sockets.retain(|socket| known_programs::is_cri_socket(&socket.address));
        let by_systemd = |path: &PathBuf| systemd_listens(daemon, |own| path.as_os_str() == own);
        let held = self.held(daemon, &sockets, by_systemd, |held| !held.is_empty()).await?;
        let Some((own, pid)) = sockets.iter().find_map(|socket| Some((socket, *held.get(&socket.inode)?))) else {
            return Ok(Listener::Missing);
        };
        Ok(Listener::Own(Endpoint::Cri {
            pids: [pid].into_iter().chain(by_systemd(&own.address).then_some(1)).collect(),
            belongs_to_docker: self.belongs_to_docker(&own.address, &sockets)?,
            path: own.address.clone(),
        }))
    }

    /// Whether the runtime that listens at `own` is there for Docker, because the kubelet uses another among `sockets`.
    fn belongs_to_docker(&self, own: &Path, sockets: &[Socket<PathBuf>]) -> Result<bool, Outcome> {
        // /var/run is a link to /run.
        let is_at =
            |address: &Path, known: &str| address == Path::new(known) || address == Path::new(&format!("/var{known}"));
        // A socket's name may be from another mount namespace, and only root can make these files on the host.
        let serves_a_kubelet = |address: &Path| {
            KUBELET_ONLY_SOCKETS.iter().any(|known| is_at(address, known)) && self.root.find(address).is_ok()
        };
        // A runtime that is left over from a migration listens too, but has no client.
        for other in sockets.iter().filter(|other| !serves_a_kubelet(own) && serves_a_kubelet(&other.address)) {
            if has_client(&other.address)? {
                return Ok(true);
            }
        }
        Ok(is_at(own, DOCKER_ONLY_SOCKET))
    }

    /// Returns those of `sockets` that the daemon holds. A daemon may have very many descriptors, so the search stops
    /// once what it has found `is_enough`.
    async fn held<A>(
        &self,
        daemon: &DaemonFacts,
        sockets: &[Socket<A>],
        by_systemd: impl Fn(&A) -> bool,
        is_enough: impl Fn(&Holders) -> bool,
    ) -> Result<Holders, Outcome> {
        let all = inodes(sockets);
        let of_systemd = inodes(sockets.iter().filter(|socket| by_systemd(&socket.address)));
        let mut held = Holders::new();
        let main = main_pid(daemon);
        find_held(1, &of_systemd, &mut held, &is_enough)?;
        if let Some(main) = main {
            find_held(main, &all, &mut held, &is_enough)?;
        }
        if !all.is_empty() && !is_enough(&held) {
            for process in self.own_processes(daemon).await?.iter().filter(|process| Some(process.pid) != main) {
                find_held(process.pid, &all, &mut held, &is_enough)?;
            }
        }
        Ok(held)
    }
}

/// Whether a process listens on any socket of the kind that `probe` uses, in its own network namespace.
pub(crate) fn listens_anywhere(pid: u32, probe: &Probe) -> Result<bool, Outcome> {
    let directory = process::directory(pid);
    let sought = match probe.action().port() {
        Some(_) => inodes(&tcp_sockets(&directory)?),
        None => inodes(&unix_sockets(&directory)?),
    };
    let mut held = Holders::new();
    find_held(pid, &sought, &mut held, |held| !held.is_empty())?;
    Ok(!held.is_empty())
}

fn inodes<'a, A: 'a>(sockets: impl IntoIterator<Item = &'a Socket<A>>) -> BTreeSet<u64> {
    sockets.into_iter().map(|socket| socket.inode).collect()
}

/// Whether one of the addresses on which systemd listens for the daemon passes `test`.
fn systemd_listens(daemon: &DaemonFacts, test: impl Fn(&str) -> bool) -> bool {
    daemon.supervisor.systemd().is_some_and(|unit| unit.listens_on.iter().any(|address| test(address)))
}

/// Adds those of the `sought` sockets that a process holds to `held`, until that `is_enough`.
fn find_held(
    pid: u32,
    sought: &BTreeSet<u64>,
    held: &mut Holders,
    is_enough: impl Fn(&Holders) -> bool,
) -> Result<(), Outcome> {
    if sought.is_empty() || is_enough(held) {
        return Ok(());
    }
    let directory = process::directory(pid).join("fd");
    let descriptors = match fs::read_dir(&directory) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        descriptors => descriptors.map_err(|error| fault(directory.display(), error))?,
    };
    for descriptor in descriptors.flatten() {
        let target = match fs::read_link(descriptor.path()) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                return Err(fault(directory.display(), error));
            }
            target => target.unwrap_or_default(),
        };
        let inode = target.to_str().and_then(|target| target.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok());
        if let Some(inode) = inode.filter(|inode| sought.contains(inode)) {
            held.insert(inode, pid);
            if is_enough(held) {
                break;
            }
        }
    }
    Ok(())
}

/// Chooses where to connect, given the addresses of the daemon's own sockets on a port, and of all others there.
///
/// The kernel prefers a socket that is bound to the very address over one that is bound to all. Another's socket on an
/// address that the probe does not use is no rival.
fn choose(own: &[IpAddr], foreign: &[IpAddr], port: u16) -> Listener {
    let Some(bound) = own.iter().min_by_key(|ip| (!ip.is_loopback() && !ip.is_unspecified(), ip.is_ipv6())) else {
        return if foreign.is_empty() { Listener::Missing } else { Listener::Foreign };
    };
    let targets: Vec<IpAddr> = match bound {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => vec![Ipv4Addr::LOCALHOST.into()],
        // Such a socket takes IPv4 too, unless it says otherwise, and the host may have no ::1.
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => vec![Ipv6Addr::LOCALHOST.into(), Ipv4Addr::LOCALHOST.into()],
        bound => vec![*bound],
    };
    if foreign.iter().any(|ip| targets.contains(ip) || (ip.is_unspecified() && bound.is_unspecified())) {
        return Listener::Foreign;
    }
    Listener::Own(Endpoint::Tcp(targets.into_iter().map(|ip| SocketAddr::new(ip, port)).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_foreign_socket_matters_only_if_it_could_get_the_connection() {
        for (own, foreign, expected) in [
            ("", "", "Missing"),
            ("", "10.0.0.1", "Foreign"),
            ("0.0.0.0", "", "Own(Tcp([127.0.0.1:80]))"),
            ("::", "", "Own(Tcp([[::1]:80, 127.0.0.1:80]))"),
            ("10.0.0.1 127.0.0.1", "127.0.0.53", "Own(Tcp([127.0.0.1:80]))"),
            ("10.0.0.1", "0.0.0.0", "Own(Tcp([10.0.0.1:80]))"),
            ("127.0.0.1", "127.0.0.1", "Foreign"),
            ("0.0.0.0", "127.0.0.1", "Foreign"),
            ("::", "0.0.0.0", "Foreign"),
        ] {
            let parse = |list: &str| Vec::from_iter(list.split_whitespace().map(|ip| ip.parse().unwrap()));
            assert_eq!(format!("{:?}", choose(&parse(own), &parse(foreign), 80)), expected, "{own} beside {foreign}");
        }
    }
}
