//! Lists the listening sockets of a network namespace.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    net::{IpAddr, SocketAddr},
    path::{Path, PathBuf},
};

use netlink_packet_core::{NLM_F_DUMP, NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
use netlink_packet_sock_diag::{
    AF_INET, AF_INET6, IPPROTO_TCP, SockDiagMessage,
    inet::{ExtensionFlags, InetRequest, SocketId, StateFlags},
};
use netlink_sys::protocols::NETLINK_SOCK_DIAG;
use nodevouch_api::Outcome;

use crate::fault::fault;

/// The state of a listening socket in `/proc/net/tcp`.
const TCP_LISTEN: &str = "0A";
/// The flags of a listening socket in `/proc/net/unix`.
const UNIX_LISTEN: &str = "00010000";

pub(crate) const SELF: &str = "/proc/self";

/// A listening socket.
#[derive(Debug, PartialEq)]
pub(crate) struct Socket<A> {
    pub(crate) address: A,
    pub(crate) inode: u64,
}

/// Returns the TCP sockets that listen on `port` in our own network namespace.
///
/// To read `/proc/net/tcp`, the kernel walks its whole table of connections, which takes milliseconds even if that is
/// empty. So sock_diag is asked first. A kernel may lack that, or a security module forbid it.
pub(crate) fn own_tcp_sockets(port: u16) -> Result<Vec<Socket<SocketAddr>>, Outcome> {
    let mut sockets = tcp_sockets_by_netlink(port).map_or_else(|| tcp_sockets(Path::new(SELF)), Ok)?;
    sockets.retain(|socket| socket.address.port() == port);
    Ok(sockets)
}

/// Port 0 stands for every port.
fn tcp_sockets_by_netlink(port: u16) -> Option<Vec<Socket<SocketAddr>>> {
    let link = netlink_sys::Socket::new(NETLINK_SOCK_DIAG).ok()?;
    link.set_non_blocking(true).ok()?;
    let mut sockets = Vec::new();
    for (family, socket_id) in [(AF_INET, SocketId::new_v4()), (AF_INET6, SocketId::new_v6())] {
        let socket_id = SocketId { source_port: port, ..socket_id };
        let extensions = ExtensionFlags::empty();
        let request = InetRequest { family, protocol: IPPROTO_TCP, extensions, states: StateFlags::LISTEN, socket_id };
        let mut message = NetlinkMessage::from(SockDiagMessage::InetRequest(request));
        message.header.flags = NLM_F_REQUEST | NLM_F_DUMP;
        message.finalize();
        let mut bytes = vec![0; message.buffer_len()];
        message.serialize(&mut bytes);
        link.send(&bytes, 0).ok()?;
        sockets.extend(receive_dump(&link)?);
    }
    Some(sockets)
}

/// `None` unless the whole dump has arrived.
fn receive_dump(link: &netlink_sys::Socket) -> Option<Vec<Socket<SocketAddr>>> {
    let mut sockets = Vec::new();
    loop {
        let (datagram, _) = link.recv_from_full().ok()?;
        let mut rest = &datagram[..];
        while !rest.is_empty() {
            let message = NetlinkMessage::<SockDiagMessage>::deserialize(rest).ok()?;
            rest = rest.get(message.header.length as usize..)?;
            match message.payload {
                NetlinkPayload::InnerMessage(SockDiagMessage::InetResponse(response)) => {
                    let id = response.header.socket_id;
                    let address = SocketAddr::new(id.source_address, id.source_port);
                    sockets.push(Socket { address, inode: response.header.inode.into() });
                }
                NetlinkPayload::Done(done) if done.code == 0 => return Some(sockets),
                _ => return None,
            }
        }
    }
}

/// Returns the lines of a table in a process's `net` directory, without its heading. A kernel without IPv6 has no table
/// for that.
fn table(process: &Path, name: &str) -> Result<impl Iterator<Item = String> + use<>, Outcome> {
    let path = process.join("net").join(name);
    let file = match File::open(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        file => Some(file.map_err(|error| fault(path.display(), error))?),
    };
    let lines = file.into_iter().flat_map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok));
    Ok(lines.skip(1).map(|line| String::from_utf8_lossy(&line).into_owned()))
}

/// Returns the listening TCP sockets in a process's network namespace. The kernel lists them first, so a node's many
/// connections are never read.
pub(crate) fn tcp_sockets(process: &Path) -> Result<Vec<Socket<SocketAddr>>, Outcome> {
    let listening = |name| Ok::<_, Outcome>(table(process, name)?.map_while(|line| parse_tcp(&line)));
    Ok(listening("tcp")?.chain(listening("tcp6")?).collect())
}

pub(crate) fn unix_sockets(process: &Path) -> Result<Vec<Socket<PathBuf>>, Outcome> {
    Ok(table(process, "unix")?.filter_map(|line| parse_unix(&line)).collect())
}

/// Whether a listening Unix socket has a connection. The kernel lists each one under the listener's name.
pub(crate) fn has_client(address: &Path) -> Result<bool, Outcome> {
    let has_name = |line: &String| line.split_whitespace().nth(7).is_some_and(|name| Path::new(name) == address);
    Ok(table(Path::new(SELF), "unix")?.filter(has_name).count() > 1)
}

/// Parses a line of `/proc/net/tcp` or `tcp6`. `None` unless it is a listening socket.
pub(crate) fn parse_tcp(line: &str) -> Option<Socket<SocketAddr>> {
    let [_, local, _, TCP_LISTEN, _, _, _, _, _, inode, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let (ip, port) = local.split_once(':')?;
    // The address is printed as 32-bit words in the host's byte order.
    let words = hex::decode(ip).ok()?;
    let bytes: Vec<_> = words.as_chunks().0.iter().flat_map(|word| u32::from_be_bytes(*word).to_ne_bytes()).collect();
    let ip =
        <[u8; 4]>::try_from(&*bytes).map(IpAddr::from).or_else(|_| <[u8; 16]>::try_from(&*bytes).map(IpAddr::from));
    Some(Socket { address: SocketAddr::new(ip.ok()?, u16::from_str_radix(port, 16).ok()?), inode: inode.parse().ok()? })
}

/// Parses a line of `/proc/net/unix`. `None` unless it is a listening socket with a name that has no spaces.
pub(crate) fn parse_unix(line: &str) -> Option<Socket<PathBuf>> {
    let [_, _, _, UNIX_LISTEN, _, _, inode, path] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    Some(Socket { address: path.into(), inode: inode.parse().ok()? })
}

#[cfg(test)]
mod tests {
    use std::net::{Ipv4Addr, Ipv6Addr, TcpListener};

    use super::*;

    #[test]
    fn netlink_and_proc_agree_on_more_listeners_than_one_datagram_holds() {
        let addresses = [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()];
        let listeners: Vec<_> = (0..400).filter_map(|n| TcpListener::bind((addresses[n % 2], 0)).ok()).collect();
        let bound: Vec<_> = listeners.iter().map(|listener| listener.local_addr().unwrap()).collect();
        let ours = |mut sockets: Vec<Socket<SocketAddr>>| {
            sockets.retain(|socket| bound.contains(&socket.address));
            sockets.sort_by_key(|socket| socket.inode);
            sockets
        };
        let by_netlink = ours(tcp_sockets_by_netlink(0).unwrap());
        assert_eq!(by_netlink.len(), bound.len());
        assert_eq!(by_netlink, ours(tcp_sockets(Path::new(SELF)).unwrap()));
        let on_one_port = tcp_sockets_by_netlink(bound[0].port()).unwrap();
        assert!(on_one_port.iter().any(|socket| socket.address == bound[0]));
        assert!(on_one_port.iter().all(|socket| socket.address.port() == bound[0].port()));
    }
}
