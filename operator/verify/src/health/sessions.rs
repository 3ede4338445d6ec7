//! The listening end of Idunn's RUDP: datagrams in; acknowledgements and whole envelopes out.
//!
//! A session carries no authority, since a statement stands on its signature alone. So data needs no session to be
//! taken in, and a flood that pushes sessions out loses no one's statement but one that is in fragments.

use std::{collections::BTreeMap, net::SocketAddr};

use nodevouch_evidence::{
    Refusal,
    rudp::{CONTROL_CHANNEL, Fragment, Kind, MAX_PAYLOAD, ORDERED, Packet, RELIABLE, SCHEMA_CHANNEL},
};

const MAX_SESSIONS: usize = 256;
const MAX_FRAGMENTS: u16 = 64;

#[derive(Debug, Default)]
pub struct Sessions {
    sessions: BTreeMap<SocketAddr, Session>,
    packets: u64,
}

#[derive(Debug, Default)]
struct Session {
    /// The count of all packets when this one last had one.
    used: u64,
    sent: u32,
    ack: u32,
    ack_mask: u32,
    /// The id and count of the envelope that is in fragments, and those that have come.
    partial: ((u16, u16), BTreeMap<u16, Vec<u8>>),
}

#[derive(Debug, Default, PartialEq)]
pub struct Reception {
    /// To send back. It says that a datagram arrived, and nothing of admission.
    pub reply: Option<Vec<u8>>,
    pub envelope: Option<Result<Vec<u8>, Refusal>>,
}

impl Sessions {
    pub fn receive(&mut self, from: SocketAddr, packet: &Packet) -> Reception {
        if matches!(packet.kind, Kind::Connect | Kind::Disconnect) {
            self.sessions.remove(&from);
        }
        if matches!(packet.kind, Kind::Disconnect | Kind::Accept | Kind::Pong) {
            return Reception::default();
        }
        let session = self.session(from);
        let new = session.note(packet.sequence);
        let envelope = match packet.kind {
            Kind::Data if new && packet.channel == SCHEMA_CHANNEL => session.assemble(packet),
            Kind::Data if new => Some(Err(Refusal::WrongEnvelope)),
            _ => None,
        };
        let reply = match packet.kind {
            Kind::Connect => Some(session.reply(Kind::Accept, RELIABLE | ORDERED, &[])),
            Kind::Data => Some(session.reply(Kind::Ack, 0, &[])),
            Kind::Ping => Some(session.reply(Kind::Pong, 0, packet.payload)),
            _ => None,
        };
        Reception { reply, envelope }
    }

    fn session(&mut self, from: SocketAddr) -> &mut Session {
        if self.sessions.len() >= MAX_SESSIONS && !self.sessions.contains_key(&from) {
            // Half at a time, so that a flood does not pay for a search with every packet.
            self.sessions.retain(|_, session| self.packets - session.used < MAX_SESSIONS as u64 / 2);
        }
        self.packets += 1;
        let session = self.sessions.entry(from).or_default();
        session.used = self.packets;
        session
    }
}

impl Session {
    /// Says whether the sequence is new, as far as the mask remembers.
    fn note(&mut self, sequence: u32) -> bool {
        let bit = |distance: u32| 1u32.checked_shl(distance - 1).unwrap_or(0);
        if sequence > self.ack {
            let ahead = sequence - self.ack;
            let previous = if self.ack == 0 { 0 } else { bit(ahead) };
            (self.ack, self.ack_mask) = (sequence, self.ack_mask.checked_shl(ahead).unwrap_or(0) | previous);
            return true;
        }
        let new = sequence < self.ack && self.ack_mask & bit(self.ack - sequence) == 0;
        if new {
            self.ack_mask |= bit(self.ack - sequence);
        }
        new
    }

    fn assemble(&mut self, packet: &Packet) -> Option<Result<Vec<u8>, Refusal>> {
        let Fragment { id, index, count } = packet.fragment;
        if self.partial.0 != (id, count) {
            self.partial = ((id, count), BTreeMap::new());
        }
        let pieces = &mut self.partial.1;
        pieces.insert(index, packet.payload.to_vec());
        if count > MAX_FRAGMENTS || pieces.values().map(Vec::len).sum::<usize>() > MAX_PAYLOAD {
            pieces.clear();
            return Some(Err(Refusal::TooLarge));
        }
        (pieces.len() >= count.into()).then(|| Ok(std::mem::take(pieces).into_values().flatten().collect()))
    }

    fn reply(&mut self, kind: Kind, flags: u8, payload: &[u8]) -> Vec<u8> {
        self.sent = self.sent.wrapping_add(1);
        let (sequence, ack, ack_mask, fragment) = (self.sent, self.ack, self.ack_mask, Fragment::default());
        Packet { kind, flags, sequence, ack, ack_mask, fragment, channel: CONTROL_CHANNEL, payload }.encode()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn send(
        sessions: &mut Sessions,
        port: u16,
        sequence: u32,
        (index, count): (u16, u16),
        payload: &[u8],
    ) -> Reception {
        let (fragment, channel) = (Fragment { id: 1, index, count }, SCHEMA_CHANNEL);
        let packet = Packet { kind: Kind::Data, flags: 0, sequence, ack: 0, ack_mask: 0, fragment, channel, payload };
        sessions.receive(([127, 0, 0, 1], port).into(), &packet)
    }

    #[test]
    fn fragments_in_any_order_make_one_envelope_and_a_resend_is_only_acknowledged() {
        let mut sessions = Sessions::default();
        let mut send = |sequence, index, payload: &[u8]| {
            let Reception { reply, envelope } = send(&mut sessions, 1, sequence, (index, 3), payload);
            let ack = Packet::decode(reply.as_ref().unwrap()).unwrap();
            (ack.ack, ack.ack_mask, envelope)
        };
        assert_eq!([send(4, 2, b"c"), send(2, 0, b"a"), send(2, 0, b"a")], [(4, 0, None), (4, 2, None), (4, 2, None)]);
        assert_eq!([send(3, 1, b"b"), send(3, 1, b"b")], [(4, 3, Some(Ok(b"abc".to_vec()))), (4, 3, None)]);
        assert_eq!([send(u32::MAX, 0, b""), send(0, 0, b"")], [(u32::MAX, 0, None), (u32::MAX, 0, None)]);
    }

    #[test]
    fn neither_fragments_nor_senders_grow_without_bound() {
        let mut sessions = Sessions::default();
        assert_eq!(send(&mut sessions, 1, 1, (0, 65), b"a").envelope, Some(Err(Refusal::TooLarge)));
        assert_eq!(send(&mut sessions, 1, 2, (0, 3), &[0; MAX_PAYLOAD]).envelope, None);
        assert_eq!(send(&mut sessions, 1, 3, (1, 3), b"a").envelope, Some(Err(Refusal::TooLarge)));
        for port in 2..5000 {
            assert_eq!(send(&mut sessions, port, 3, (0, 0), b"whole").envelope, Some(Ok(b"whole".to_vec())));
            assert!(sessions.sessions.len() <= MAX_SESSIONS);
        }
    }
}
