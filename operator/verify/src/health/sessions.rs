//! The listening end of Idunn's RUDP: datagrams go in, and acknowledgements and whole envelopes come out.
//!
//! A session carries no authority, since a statement counts by its signature alone. So data is accepted with no session
//! set up, and a flood that evicts sessions can lose only a statement that is still in fragments.

use std::{collections::BTreeMap, net::SocketAddr};

use nodevouch_evidence::{
    Refusal,
    rudp::{CONTROL_CHANNEL, Connection, Fragment, Kind, ORDERED, Packet, RELIABLE, SCHEMA_CHANNEL},
};

use super::inbox::Inbox;

const MAX_SESSIONS: usize = 256;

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
    inbox: Inbox,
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
        if packet.connection != Connection::Health {
            return Reception { reply: None, envelope: Some(Err(Refusal::Malformed)) };
        }
        if packet.kind == Kind::Disconnect {
            self.sessions.remove(&from);
        }
        if matches!(packet.kind, Kind::Disconnect | Kind::Accept | Kind::Pong) {
            return Reception::default();
        }
        let session = self.session(from);
        if packet.kind == Kind::Connect {
            session.sent = 0;
            session.inbox.connect();
        }
        let is_new = session.inbox.record(packet.sequence);
        let envelope = match packet.kind {
            Kind::Data if is_new && packet.channel == SCHEMA_CHANNEL => {
                session.inbox.assemble(packet).map(|envelope| envelope.map_err(|_| Refusal::TooLarge))
            }
            Kind::Data if is_new => Some(Err(Refusal::WrongEnvelope)),
            _ => None,
        };
        let reply = match packet.kind {
            Kind::Connect => Some(session.reply(packet, Kind::Accept, RELIABLE | ORDERED, &[])),
            Kind::Data => Some(session.reply(packet, Kind::Ack, 0, &[])),
            Kind::Ping => Some(session.reply(packet, Kind::Pong, 0, packet.payload)),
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
    /// Encodes a control packet that acknowledges `to`.
    fn reply(&mut self, to: &Packet, kind: Kind, flags: u8, payload: &[u8]) -> Vec<u8> {
        self.sent = self.sent.wrapping_add(1);
        let (ack, ack_mask) = self.inbox.acknowledgement(to.sequence);
        let packet = Packet {
            kind,
            flags,
            connection: Connection::Health,
            sequence: self.sent,
            ack,
            ack_mask,
            fragment: Fragment::default(),
            channel: CONTROL_CHANNEL,
            payload,
        };
        packet.encode()
    }
}

#[cfg(test)]
mod tests {
    use nodevouch_evidence::rudp::MAX_PAYLOAD;

    use super::{super::inbox::acknowledges, *};

    fn connect(sessions: &mut Sessions) {
        let (connection, fragment, channel) = (Connection::Health, Fragment::default(), CONTROL_CHANNEL);
        let packet = Packet {
            kind: Kind::Connect,
            flags: 3,
            connection,
            sequence: 1,
            ack: 0,
            ack_mask: 0,
            fragment,
            channel,
            payload: &[],
        };
        sessions.receive(([127, 0, 0, 1], 1).into(), &packet);
    }

    fn send(
        sessions: &mut Sessions,
        port: u16,
        sequence: u32,
        (index, count): (u16, u16),
        payload: &[u8],
    ) -> Reception {
        let fragment = Fragment { id: 1, index, count };
        let channel = SCHEMA_CHANNEL;
        let packet = Packet {
            kind: Kind::Data,
            flags: 0,
            connection: Connection::Health,
            sequence,
            ack: 0,
            ack_mask: 0,
            fragment,
            channel,
            payload,
        };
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
        assert_eq!([send(4, 2, b"c"), send(2, 0, b"a"), send(2, 0, b"a")], [(4, 0, None), (2, 0, None), (2, 0, None)]);
        assert_eq!([send(3, 1, b"b"), send(3, 1, b"b")], [(3, 1, Some(Ok(b"abc".to_vec()))), (3, 1, None)]);
        assert_eq!([send(u32::MAX, 0, b"").0, send(0, 0, b"").0], [u32::MAX, 0]);
    }

    #[test]
    fn a_connect_that_is_resent_between_fragments_loses_nothing_and_a_new_connection_starts_afresh() {
        let mut sessions = Sessions::default();
        for (first, second) in [(b"a", b"b"), (b"c", b"d")] {
            connect(&mut sessions);
            assert_eq!(send(&mut sessions, 1, 3, (0, 2), first).envelope, None);
            connect(&mut sessions);
            assert_eq!(send(&mut sessions, 1, 4, (1, 2), second).envelope, Some(Ok([*first, *second].concat())));
        }
    }

    #[test]
    fn the_first_of_sixty_fragments_is_acknowledged_even_if_it_comes_last() {
        let mut sessions = Sessions::default();
        (1..60).for_each(|index| drop(send(&mut sessions, 1, u32::from(index) + 2, (index, 60), b"x")));
        for expected in [Some(Ok(vec![b'x'; 60])), None] {
            let Reception { reply, envelope } = send(&mut sessions, 1, 2, (0, 60), b"x");
            assert!(acknowledges(&Packet::decode(&reply.unwrap()).unwrap(), 2) && envelope == expected);
        }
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
