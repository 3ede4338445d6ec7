//! Reads the host's clocks, its init process and its network path. A break in any of them starts a new epoch of the
//! observer link.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use netlink_packet_core::{NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
use netlink_packet_route::{
    AddressFamily, RouteNetlinkMessage,
    route::{RouteAttribute, RouteMessage},
};
use netlink_sys::{Socket, protocols::NETLINK_ROUTE};
use nodevouch_model::facts::Continuity;

use crate::{clock, process};

/// Addresses that are reserved for documentation, so only a default route leads there. Their routes are looked up, and
/// nothing is sent to them.
const OUTSIDE_ADDRESSES: [IpAddr; 2] =
    [IpAddr::V4(Ipv4Addr::new(198, 51, 100, 77)), IpAddr::V6(Ipv6Addr::new(0x2001, 0xdb8, 0xffff, 0, 0, 0, 0, 1))];

/// Reads the values that stay the same for as long as the host's time, init and network are unbroken.
pub fn continuity() -> Continuity {
    let init = process::stat(1).map(|init| [init.startcode, init.startstack, init.start_brk.unwrap_or_default()]);
    Continuity {
        clocks: clock::clocks(),
        suspended: clock::suspended(),
        init: init.unwrap_or_default(),
        path: format!("{:?}", OUTSIDE_ADDRESSES.map(route)),
    }
}

/// Asks the kernel for the interface, the source address and the gateway of the route to `address`. `None` if there is
/// no route.
fn route(address: IpAddr) -> Option<Vec<RouteAttribute>> {
    let (family, prefix_length) = match address {
        IpAddr::V4(_) => (AddressFamily::Inet, 32),
        IpAddr::V6(_) => (AddressFamily::Inet6, 128),
    };
    let mut query = RouteMessage::default();
    query.header.address_family = family;
    query.header.destination_prefix_length = prefix_length;
    query.attributes.push(RouteAttribute::Destination(address.into()));
    let mut message = NetlinkMessage::from(RouteNetlinkMessage::GetRoute(query));
    message.header.flags = NLM_F_REQUEST;
    message.finalize();
    let mut bytes = vec![0; message.buffer_len()];
    message.serialize(&mut bytes);
    let socket = Socket::new(NETLINK_ROUTE).ok()?;
    // The kernel has answered by the time that the send returns, so the receive need not block.
    socket.set_non_blocking(true).ok()?;
    socket.send(&bytes, 0).ok()?;
    let (reply, _) = socket.recv_from_full().ok()?;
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
