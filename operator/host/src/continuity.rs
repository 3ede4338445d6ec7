//! Reads what the observer link's epoch turns on.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use netlink_packet_core::{NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
use netlink_packet_route::{
    AddressFamily, RouteNetlinkMessage,
    route::{RouteAttribute, RouteMessage},
};
use netlink_sys::{Socket, protocols::NETLINK_ROUTE};
use nodevouch_model::facts::Continuity;

use crate::{clock, process};

/// Reserved for documentation, so only a default route leads there. They are looked up, and nothing is sent.
const ELSEWHERE: [(AddressFamily, IpAddr, u8); 2] = [
    (AddressFamily::Inet, IpAddr::V4(Ipv4Addr::new(198, 51, 100, 77)), 32),
    (AddressFamily::Inet6, IpAddr::V6(Ipv6Addr::new(0x2001, 0xdb8, 0xffff, 0, 0, 0, 0, 1)), 128),
];

pub fn continuity() -> Continuity {
    let init = process::stat(1).map(|init| [init.startcode, init.startstack, init.start_brk.unwrap_or_default()]);
    Continuity {
        clocks: clock::clocks(),
        suspended: clock::suspended(),
        init: init.unwrap_or_default(),
        path: format!("{:?}", ELSEWHERE.map(route)),
    }
}

/// The interface, the source address and the gateway. Nothing, if there is no route.
fn route((family, address, bits): (AddressFamily, IpAddr, u8)) -> Option<Vec<RouteAttribute>> {
    let mut query = RouteMessage::default();
    (query.header.address_family, query.header.destination_prefix_length) = (family, bits);
    query.attributes.push(RouteAttribute::Destination(address.into()));
    let mut message = NetlinkMessage::from(RouteNetlinkMessage::GetRoute(query));
    message.header.flags = NLM_F_REQUEST;
    message.finalize();
    let (socket, mut bytes) = (Socket::new(NETLINK_ROUTE).ok()?, vec![0; message.buffer_len()]);
    message.serialize(&mut bytes);
    // The kernel has answered by the time that the send returns.
    let (reply, _) =
        socket.set_non_blocking(true).and(socket.send(&bytes, 0)).and_then(|_| socket.recv_from_full()).ok()?;
    let NetlinkPayload::InnerMessage(RouteNetlinkMessage::NewRoute(route)) =
        NetlinkMessage::deserialize(&reply).ok()?.payload
    else {
        return None;
    };
    use RouteAttribute::{Gateway, Oif, PrefSource, Via};
    Some(
        route
            .attributes
            .into_iter()
            .filter(|part| matches!(part, Oif(_) | PrefSource(_) | Gateway(_) | Via(_)))
            .collect(),
    )
}
