//! The answering end of Idunn's snapshot query: datagrams go in, and datagrams come out.
//!
//! A request has no authentication, and a small one can draw a large response. So every datagram that goes out counts
//! against a rate, and a response is sent only a few times.

use std::{
    collections::BTreeMap,
    net::{IpAddr, SocketAddr},
    num::NonZeroU32,
    time::Duration,
};

use nodevouch_evidence::{
    query::{QueryError, Request},
    rudp::{CONTROL_CHANNEL, Connection, FRAGMENTED, Fragment, Kind, ORDERED, Packet, RELIABLE, SCHEMA_CHANNEL},
};
use nodevouch_model::Moment;

use super::{
    inbox::{Inbox, MAX_FRAGMENTS, acknowledges},
    limiter::Limiter,
    projections::Projections,
};

const MAX_SESSIONS: usize = 128;
const MAX_SESSIONS_PER_ADDRESS: usize = 32;
/// Datagrams a second to one address, and to all together.
const ADDRESS_RATE: NonZeroU32 = NonZeroU32::new(250).unwrap();
const TOTAL_RATE: NonZeroU32 = NonZeroU32::new(1000).unwrap();
/// Requests a second, from all addresses. Each is decoded and answered before the rates above apply.
const REQUEST_RATE: NonZeroU32 = NonZeroU32::new(500).unwrap();
/// The most bytes of a response in one datagram.
const FRAGMENT_BYTES: usize = 1200;
/// Idunn's client gives up after 2 s.
const RESEND_AFTER: Duration = Duration::from_millis(200);
const MAX_SENDS: u32 = 8;
/// That client never disconnects, so a session ends once it has been idle for this long.
const IDLE: Duration = Duration::from_secs(3);
/// The sequence number of the Accept.
const ACCEPT: u32 = 1;

/// A datagram, and where to send it.
pub type Outgoing = (SocketAddr, Vec<u8>);

#[derive(Debug)]
pub struct QueryServer {
    sessions: BTreeMap<SocketAddr, Session>,
    per_address: Limiter<IpAddr>,
    total: Limiter<()>,
    requests: Limiter<()>,
}

#[derive(Debug, Default)]
struct Session {
    inbox: Inbox,
    /// The peer has acknowledged the Accept.
    is_established: bool,
    last_heard: Moment,
    /// How many data packets have been numbered in this session.
    data_packets: u32,
    /// The packets of the last response that the peer has not acknowledged, by their sequence numbers.
    unacknowledged: BTreeMap<u32, Vec<u8>>,
    sends_left: u32,
    send_at: Moment,
}

impl Default for QueryServer {
    fn default() -> Self {
        Self {
            sessions: BTreeMap::new(),
            per_address: Limiter::per_second(ADDRESS_RATE),
            total: Limiter::per_second(TOTAL_RATE),
            requests: Limiter::per_second(REQUEST_RATE),
        }
    }
}

impl QueryServer {
    /// Handles one datagram, and returns the reply if it gets one at once. A response comes from [`Self::take_due`].
    pub fn receive(
        &mut self,
        from: SocketAddr,
        datagram: &[u8],
        projections: &Projections,
        now: Moment,
    ) -> Option<Outgoing> {
        let packet = Packet::decode(datagram).ok().filter(|packet| packet.connection == Connection::Query)?;
        if packet.kind == Kind::Connect {
            return self.allows(from, now).then(|| (from, self.connect(from, &packet, now)));
        }
        let session = self.sessions.get_mut(&from).filter(|session| now < session.last_heard + IDLE)?;
        session.is_established |= acknowledges(&packet, ACCEPT);
        if !session.is_established {
            return None;
        }
        session.last_heard = now;
        // One acknowledgement covers at most 33 packets, and the client sends only one.
        let is_complete = packet.ack == ACCEPT.wrapping_add(session.data_packets) && packet.ack_mask == u32::MAX;
        session.unacknowledged.retain(|sequence, _| !is_complete && !acknowledges(&packet, *sequence));
        match packet.kind {
            // A request that is dropped here is not acknowledged, so its sender tries again.
            Kind::Data
                if packet.channel == SCHEMA_CHANNEL
                    && session.unacknowledged.is_empty()
                    && self.requests.allows((), now) =>
            {
                session.take_data(&packet, projections, now);
            }
            Kind::Ping if packet.payload.len() <= FRAGMENT_BYTES => {
                let pong = session.reply(&packet, Kind::Pong, 0, packet.payload).encode();
                return self.allows(from, now).then_some((from, pong));
            }
            Kind::Disconnect => drop(self.sessions.remove(&from)),
            _ => {}
        }
        None
    }

    /// Starts a session, and returns the Accept. While a response is being sent, a Connect counts as a late copy.
    fn connect(&mut self, from: SocketAddr, packet: &Packet, now: Moment) -> Vec<u8> {
        let session = self.sessions.remove(&from).filter(|session| !session.unacknowledged.is_empty());
        let is_address_full =
            self.sessions.keys().filter(|peer| peer.ip() == from.ip()).count() >= MAX_SESSIONS_PER_ADDRESS;
        if is_address_full || self.sessions.len() >= MAX_SESSIONS {
            let candidates = self.sessions.iter().filter(|(peer, _)| !is_address_full || peer.ip() == from.ip());
            if let Some((&oldest, _)) = candidates.min_by_key(|(_, session)| session.last_heard) {
                self.sessions.remove(&oldest);
            }
        }
        let session = self.sessions.entry(from).or_insert(session.unwrap_or_default());
        session.last_heard = now;
        session.inbox.record(packet.sequence);
        Packet { sequence: ACCEPT, ..session.reply(packet, Kind::Accept, RELIABLE | ORDERED, &[]) }.encode()
    }

    fn allows(&mut self, to: SocketAddr, now: Moment) -> bool {
        self.per_address.allows(to.ip(), now) && self.total.allows((), now)
    }

    /// Returns the packets of responses that are due to be sent, or sent again.
    pub fn take_due(&mut self, now: Moment) -> Vec<Outgoing> {
        let mut due = Vec::new();
        for (peer, session) in
            self.sessions.iter_mut().filter(|(_, session)| session.deadline().is_some_and(|at| at <= now))
        {
            // The client acknowledges only a whole response, so it is sent whole or not at all.
            let count = session.unacknowledged.len() as u32;
            if self.per_address.allows_all(peer.ip(), count, now) && self.total.allows_all((), count, now) {
                due.extend(session.unacknowledged.values().map(|datagram| (*peer, datagram.clone())));
            }
            session.send_at = now + RESEND_AFTER;
            session.sends_left -= 1;
            if session.sends_left == 0 {
                session.unacknowledged.clear();
            }
        }
        due
    }

    /// When to call [`Self::take_due`], if no datagram comes before.
    pub fn deadline(&self) -> Option<Moment> {
        self.sessions.values().filter_map(Session::deadline).min()
    }
}

impl Session {
    fn deadline(&self) -> Option<Moment> {
        (!self.unacknowledged.is_empty()).then_some(self.send_at)
    }

    /// Makes a control packet that acknowledges `to`. It takes no sequence number, because the client expects the data
    /// packets to be numbered with no gap.
    fn reply<'a>(&self, to: &Packet, kind: Kind, flags: u8, payload: &'a [u8]) -> Packet<'a> {
        let (ack, ack_mask) = self.inbox.acknowledgement(to.sequence);
        let connection = Connection::Query;
        let fragment = Fragment::default();
        let channel = CONTROL_CHANNEL;
        Packet { kind, flags, connection, sequence: 0, ack, ack_mask, fragment, channel, payload }
    }

    /// Takes in a data packet. If that completes a request, queues the response, which also acknowledges the request.
    fn take_data(&mut self, packet: &Packet, projections: &Projections, now: Moment) {
        let Some(request) = self.inbox.record(packet.sequence).then(|| self.inbox.assemble(packet)).flatten() else {
            return;
        };
        let request = request.map_err(|_| QueryError::RequestTooLarge).and_then(|bytes| Request::decode(&bytes));
        let fits = |response: &Vec<u8>| response.len() <= FRAGMENT_BYTES * usize::from(MAX_FRAGMENTS);
        let response = request.and_then(|request| {
            Some(request.answer(projections.all(now))).filter(fits).ok_or(QueryError::ResponseTooLarge)
        });
        let response = response.unwrap_or_else(QueryError::encode);

        let Fragment { index, count, .. } = packet.fragment;
        let last_of_request =
            Packet { sequence: packet.sequence.saturating_add(count.saturating_sub(index + 1).into()), ..*packet };
        let pieces = response.chunks(FRAGMENT_BYTES);
        let count = pieces.len() as u16;
        let id = (self.data_packets as u16).wrapping_add(1).max(1);
        for (payload, index) in pieces.zip(0..) {
            self.data_packets = self.data_packets.wrapping_add(1);
            let sequence = ACCEPT.wrapping_add(self.data_packets);
            let (flags, fragment) =
                if count > 1 { (FRAGMENTED, Fragment { id, index, count }) } else { Default::default() };
            let data = self.reply(&last_of_request, Kind::Data, RELIABLE | ORDERED | flags, payload);
            self.unacknowledged
                .insert(sequence, Packet { sequence, fragment, channel: SCHEMA_CHANNEL, ..data }.encode());
        }
        self.sends_left = MAX_SENDS;
        self.send_at = now;
    }
}

#[cfg(test)]
mod tests {
    use nodevouch_evidence::query::Record;
    use nodevouch_model::testing::at;

    use super::{
        super::projections::{Signed, Slot},
        *,
    };

    fn datagram(kind: Kind, sequence: u32, ack: u32) -> Vec<u8> {
        let (connection, fragment, channel) = (Connection::Query, Fragment::default(), SCHEMA_CHANNEL);
        Packet { kind, flags: 3, connection, sequence, ack, ack_mask: 0, fragment, channel, payload: &[1] }.encode()
    }

    /// Returns the types of the datagrams that go out at once.
    fn send(server: &mut QueryServer, from: SocketAddr, datagram: &[u8], now: f64) -> Vec<Kind> {
        let reply = server.receive(from, datagram, &Projections::default(), at(now));
        reply
            .iter()
            .chain(&server.take_due(at(now)))
            .map(|(_, datagram)| Packet::decode(datagram).unwrap().kind)
            .collect()
    }

    #[test]
    fn only_a_peer_that_has_completed_the_handshake_is_answered_and_only_a_few_times() {
        let mut server = QueryServer::default();
        let mut send = |datagram: &[u8], now| send(&mut server, ([127, 0, 0, 1], 1).into(), datagram, now);
        let request = datagram(Kind::Data, 3, ACCEPT);
        let other_connection = Packet { connection: Connection::Health, ..Packet::decode(&request).unwrap() };
        assert_eq!(
            [send(&request, 1.0), send(&Packet { kind: Kind::Connect, ..other_connection }.encode(), 1.0)],
            [[]; 2]
        );
        assert_eq!(send(&datagram(Kind::Connect, 1, 0), 1.0), [Kind::Accept]);
        assert_eq!([send(&datagram(Kind::Data, 3, 0), 1.0), send(&datagram(Kind::Ping, 2, 0), 1.0)], [[]; 2]);
        assert_eq!(send(&datagram(Kind::Ping, 2, ACCEPT), 1.0), [Kind::Pong]);
        let responses = (0..100).flat_map(|tenth| send(&request, 1.0 + f64::from(tenth) / 10.0));
        assert_eq!(Vec::from_iter(responses), [Kind::Data; MAX_SENDS as usize]);
        assert_eq!(send(&datagram(Kind::Data, 4, ACCEPT), 20.0), []);
    }

    #[test]
    fn a_large_response_is_sent_whole_and_once_and_a_larger_one_is_an_error() {
        let request = b"\x82\xadschemaVersion\xbbcultnet.snapshot_request.v0\xa9messageId\xa1a";
        let ask = |server: &mut QueryServer, port: u16, records: usize| {
            let slot = |number: usize| {
                let record = Record { key: number.to_string(), stored_at: String::new(), bytes: vec![0; 1000] };
                (
                    record.key.clone(),
                    Slot { current: Some(Signed { record, from: at(0.0), until: at(9.0) }), next: None },
                )
            };
            let projections = Projections((0..records).map(slot).collect());
            let (from, data) = (([127, 0, 0, 1], port).into(), datagram(Kind::Data, 3, ACCEPT));
            server.receive(from, &datagram(Kind::Connect, 1, 0), &projections, at(1.0));
            let request = Packet { payload: request, ..Packet::decode(&data).unwrap() };
            server.receive(from, &request.encode(), &projections, at(1.0));
            let sent = server.take_due(at(1.0));
            let ack = Packet { kind: Kind::Ack, ack: ACCEPT + sent.len() as u32, ack_mask: u32::MAX, ..request };
            server.receive(from, &ack.encode(), &projections, at(1.0));
            sent.len()
        };
        assert_eq!(ask(&mut QueryServer::default(), 1, 70), 1);
        let mut server = QueryServer::default();
        let sent = [1, 2, 3, 4, 5].map(|port| ask(&mut server, port, 55));
        let whole = sent[0];
        assert!(whole > 50 && sent == [whole, whole, whole, whole, 0], "{sent:?}");
        assert_eq!(server.take_due(at(1.4)).len(), whole);
    }

    #[test]
    fn a_flood_from_any_number_of_addresses_gets_bounded_replies_and_sessions() {
        for (addresses, rate, sessions) in
            [(1, ADDRESS_RATE, MAX_SESSIONS_PER_ADDRESS), (5000, TOTAL_RATE, MAX_SESSIONS)]
        {
            let mut server = QueryServer::default();
            let mut replies = 0;
            for number in 0..20_000 {
                let from = (std::net::Ipv4Addr::from(number % addresses), number as u16).into();
                for datagram in
                    [datagram(Kind::Connect, 1, 0), datagram(Kind::Data, 3, ACCEPT), datagram(Kind::Ping, 4, ACCEPT)]
                {
                    replies += send(&mut server, from, &datagram, 1.0 + f64::from(number) / 10_000.0).len() as u32;
                }
                assert!(server.sessions.len() <= sessions);
            }
            // Two seconds, and a second's allowance to begin with.
            assert!((2 * rate.get()..=3 * rate.get()).contains(&replies), "{replies}");
        }
    }
}
