//! The RUDP listener. A datagram that is over a rate or cannot be read gets no reply, so an honest publisher resends.

use std::num::NonZeroU32;

use nodevouch_evidence::{
    Refusal,
    rudp::{Kind, MAX_DATAGRAM, Packet},
};
use nodevouch_host::now;
use nodevouch_verify::health::{Limiter, Reception, Sessions};
use tokio::net::UdpSocket;

use super::desk::{HealthIntake, Transport};

/// Datagrams a second from one address and port. Every local publisher has the same address.
const FROM_ONE: NonZeroU32 = NonZeroU32::MIN.saturating_add(99);
/// Data packets a second from all, which bounds the signatures to check.
const FROM_ALL: NonZeroU32 = NonZeroU32::MIN.saturating_add(4999);

pub(super) async fn serve(socket: UdpSocket, desk: HealthIntake) {
    let (mut each, mut all) = (Limiter::per_second(FROM_ONE), Limiter::per_second(FROM_ALL));
    let (mut sessions, mut buffer) = (Sessions::default(), vec![0; MAX_DATAGRAM + 1]);
    loop {
        let Ok((length, from)) = socket.recv_from(&mut buffer).await else { continue };
        let packet = match Packet::decode(&buffer[..length]) {
            Ok(_) if !each.allows(from, now()) => Err(Refusal::RateLimited),
            Ok(packet) if packet.kind == Kind::Data && !all.allows((), now()) => Err(Refusal::RateLimited),
            packet => packet,
        };
        let refused = |refusal| Reception { reply: None, envelope: Some(Err(refusal)) };
        let Reception { reply, envelope } = packet.map_or_else(refused, |packet| sessions.receive(from, &packet));
        if let Some(envelope) = envelope {
            let _ = desk.submit(Transport::Rudp, envelope.as_deref().map_err(|refusal| *refusal));
        }
        if let Some(reply) = reply {
            let _ = socket.try_send_to(&reply, from);
        }
    }
}
