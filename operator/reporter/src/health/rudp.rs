//! The RUDP listener. A datagram that is over a rate or cannot be read gets no reply, so an honest publisher resends.

use std::num::NonZeroU32;

use nodevouch_evidence::{
    Refusal,
    rudp::{Kind, MAX_DATAGRAM, Packet},
};
use nodevouch_host::now;
use nodevouch_verify::health::{Limiter, Reception, Sessions};
use tokio::net::UdpSocket;

use super::intake::{HealthIntake, Transport};

/// Datagrams a second from one address and port. The port counts, because every local publisher has the same address.
const SENDER_RATE: NonZeroU32 = NonZeroU32::new(100).unwrap();
/// Data packets a second from all senders together, which bounds the signatures to check.
const TOTAL_RATE: NonZeroU32 = NonZeroU32::new(5000).unwrap();

/// Receives datagrams, submits the envelopes in them, and sends the acknowledgements.
pub(super) async fn serve(socket: UdpSocket, intake: HealthIntake) {
    let mut sender_limiter = Limiter::per_second(SENDER_RATE);
    let mut total_limiter = Limiter::per_second(TOTAL_RATE);
    let mut sessions = Sessions::default();
    // One byte more than the limit, so that a datagram that is too large is not cut to fit.
    let mut buffer = vec![0; MAX_DATAGRAM + 1];
    loop {
        let Ok((length, from)) = socket.recv_from(&mut buffer).await else { continue };
        let packet = match Packet::decode(&buffer[..length]) {
            Ok(_) if !sender_limiter.allows(from, now()) => Err(Refusal::RateLimited),
            Ok(packet) if packet.kind == Kind::Data && !total_limiter.allows((), now()) => Err(Refusal::RateLimited),
            packet => packet,
        };
        let Reception { reply, envelope } = match packet {
            Ok(packet) => sessions.receive(from, &packet),
            Err(refusal) => Reception { reply: None, envelope: Some(Err(refusal)) },
        };
        if let Some(envelope) = envelope {
            let _ = intake.submit(Transport::Rudp, envelope.as_deref().map_err(|refusal| *refusal));
        }
        if let Some(reply) = reply {
            let _ = socket.try_send_to(&reply, from);
        }
    }
}
