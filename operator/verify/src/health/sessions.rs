//! The listening end of Idunn's RUDP: datagrams go in, and acknowledgements and whole envelopes come out.
//!
//! A session carries no authority, since a statement counts by its signature alone. So data is accepted with no session
//! set up, and a flood that evicts sessions can lose only a statement that is still in fragments.

use std::{collections::BTreeMap, net::SocketAddr};

use nodevouch_evidence::{
    Refusal,
    rudp::{CONTROL_CHANNEL, Fragment, Kind, MAX_PAYLOAD, ORDERED, Packet, RELIABLE, SCHEMA_CHANNEL},
};

const MAX_SESSIONS: usize = 256;
const MAX_FRAGMENTS: u16 = 64;

/// The sessions of all senders, by address.
#[derive(Debug, Default)]
pub struct Sessions {
    sessions: BTreeMap<SocketAddr, Session>,
    /// The count of all packets, which serves as the clock for evicting idle sessions.
    packets: u64,
}

#[derive(Debug, Default)]
struct Session {
    /// The value of [`Sessions::packets`] at this session's latest packet.
    last_used: u64,
    /// The sequence number of the last reply.
    sent: u32,
    /// The highest sequence number received.
    ack: u32,
    /// Which of the 32 sequence numbers below `ack` have been received. Bit 0 is `ack - 1`.
    ack_mask: u32,
    partial: PartialEnvelope,
}

/// The one envelope of a session whose fragments are being collected.
#[derive(Debug, Default)]
struct PartialEnvelope {
    id: u16,
    /// How many fragments it has in all.
    count: u16,
    /// The fragments that have arrived, by index.
    pieces: BTreeMap<u16, Vec<u8>>,
}

/// What comes of one datagram.
#[derive(Debug, Default, PartialEq)]
pub struct Reception {
    /// The datagram to send back. It acknowledges receipt, and says nothing about admission.
    pub reply: Option<Vec<u8>>,
    /// The envelope that this datagram completes, or why it was refused.
    pub envelope: Option<Result<Vec<u8>, Refusal>>,
}

impl Sessions {
    /// Handles one packet from `from`.
    pub fn receive(&mut self, from: SocketAddr, packet: &Packet) -> Reception {
        if matches!(packet.kind, Kind::Connect | Kind::Disconnect) {
            self.sessions.remove(&from);
        }
        if matches!(packet.kind, Kind::Disconnect | Kind::Accept | Kind::Pong) {
            return Reception::default();
        }
        let session = self.session(from);
        let is_new = session.record_sequence(packet.sequence);
        let envelope = match packet.kind {
            Kind::Data if is_new && packet.channel == SCHEMA_CHANNEL => session.assemble(packet),
            Kind::Data if is_new => Some(Err(Refusal::WrongEnvelope)),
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

    /// Returns the sender's session, creating it if need be.
    fn session(&mut self, from: SocketAddr) -> &mut Session {
        if self.sessions.len() >= MAX_SESSIONS && !self.sessions.contains_key(&from) {
            // Evict at least half at a time, so that a flood does not pay for a search with every packet.
            self.sessions.retain(|_, session| self.packets - session.last_used < MAX_SESSIONS as u64 / 2);
        }
        self.packets += 1;
        let session = self.sessions.entry(from).or_default();
        session.last_used = self.packets;
        session
    }
}

impl Session {
    /// Marks a sequence number as received. Returns whether it is new, as far as the mask remembers.
    fn record_sequence(&mut self, sequence: u32) -> bool {
        let bit = |distance: u32| 1u32.checked_shl(distance - 1).unwrap_or(0);
        if sequence > self.ack {
            let ahead = sequence - self.ack;
            let previous = if self.ack == 0 { 0 } else { bit(ahead) };
            self.ack = sequence;
            self.ack_mask = self.ack_mask.checked_shl(ahead).unwrap_or(0) | previous;
            return true;
        }
        let is_new = sequence < self.ack && self.ack_mask & bit(self.ack - sequence) == 0;
        if is_new {
            self.ack_mask |= bit(self.ack - sequence);
        }
        is_new
    }

    /// Adds a fragment, and returns the envelope once it is whole. A fragment of another envelope discards the partial
    /// one.
    fn assemble(&mut self, packet: &Packet) -> Option<Result<Vec<u8>, Refusal>> {
        let Fragment { id, index, count } = packet.fragment;
        if self.partial.id != id || self.partial.count != count {
            self.partial = PartialEnvelope { id, count, pieces: BTreeMap::new() };
        }
        let pieces = &mut self.partial.pieces;
        pieces.insert(index, packet.payload.to_vec());
        if count > MAX_FRAGMENTS || pieces.values().map(Vec::len).sum::<usize>() > MAX_PAYLOAD {
            pieces.clear();
            return Some(Err(Refusal::TooLarge));
        }
        (pieces.len() >= count.into()).then(|| Ok(std::mem::take(pieces).into_values().flatten().collect()))
    }

    /// Encodes a control packet that acknowledges what has been received.
    fn reply(&mut self, kind: Kind, flags: u8, payload: &[u8]) -> Vec<u8> {
        self.sent = self.sent.wrapping_add(1);
        let packet = Packet {
            kind,
            flags,
            sequence: self.sent,
            ack: self.ack,
            ack_mask: self.ack_mask,
            fragment: Fragment::default(),
            channel: CONTROL_CHANNEL,
            payload,
        };
        packet.encode()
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
        let fragment = Fragment { id: 1, index, count };
        let channel = SCHEMA_CHANNEL;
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
