//! A consumer of Idunn's snapshot query, with the checks that Idunn's own makes. It uses none of nodevouch's code.

use std::{
    collections::BTreeMap,
    net::UdpSocket,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use ed25519_dalek::{Signature, VerifyingKey};
use rmpv::Value;

const CONNECT: u8 = 1;
const ACCEPT: u8 = 2;
const DATA: u8 = 3;
const ACK: u8 = 4;
const RESEND: Duration = Duration::from_millis(250);
/// Idunn's client has 2 s. A busy machine must not fail a test, and the server stops resending before that anyway.
const PATIENCE: Duration = Duration::from_secs(5);

pub fn now() -> u64 {
    jiff::Timestamp::now().as_millisecond().unsigned_abs()
}

pub fn encode(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, value).unwrap();
    bytes
}

pub fn decode(mut bytes: &[u8]) -> Result<Value> {
    Ok(rmpv::decode::read_value(&mut bytes)?)
}

fn datagram(kind: u8, sequence: u32, [ack, mask]: [u32; 2], payload: &[u8]) -> Vec<u8> {
    let channel = if kind == DATA { "schema" } else { "control" };
    let flags = if kind == ACK { 0 } else { 3 };
    let numbers = [0x1d0d_0002, sequence, ack, mask].map(u32::to_be_bytes).concat();
    let length = (payload.len() as u32).to_be_bytes();
    let start = [kind, flags, 36 + channel.len() as u8];
    [b"CNR0\0", &start[..], &numbers, &[0; 6], &length, &[channel.len() as u8, 0], channel.as_bytes(), payload].concat()
}

/// The datagrams of a handshake and a request, for a sender that does not wait for answers.
pub fn blind_exchange(request: &[u8]) -> [Vec<u8>; 2] {
    [datagram(CONNECT, 1, [0, 0], &[]), datagram(DATA, 3, [1, 0], request)]
}

/// One direction of a network that loses, repeats and reorders datagrams.
struct Link {
    /// `None` for a network that does none of that.
    random: Option<fastrand::Rng>,
    held: Vec<Vec<u8>>,
    losses_left: u8,
}

impl Link {
    fn new(seed: Option<u64>) -> Self {
        Self { random: seed.map(fastrand::Rng::with_seed), held: Vec::new(), losses_left: 3 }
    }

    /// Returns what arrives when `datagram` is sent.
    fn carry(&mut self, datagram: Vec<u8>) -> Vec<Vec<u8>> {
        let Some(random) = &mut self.random else { return vec![datagram] };
        match random.u8(..4) {
            0 if self.losses_left > 0 => self.losses_left -= 1,
            1 if self.held.is_empty() => self.held.push(datagram),
            2 => return [vec![datagram.clone()], std::mem::replace(&mut self.held, vec![datagram])].concat(),
            _ => return [vec![datagram], std::mem::take(&mut self.held)].concat(),
        }
        Vec::new()
    }
}

/// Sends one request, and returns the answer. With a `seed`, the network is a bad one.
pub fn ask(port: u16, request: &[u8], seed: Option<u64>) -> Result<Value> {
    let socket = UdpSocket::bind("127.0.0.1:0")?;
    socket.connect(("127.0.0.1", port))?;
    socket.set_read_timeout(Some(Duration::from_millis(20)))?;
    let [mut up, mut down] = [seed, seed.map(|seed| !seed)].map(Link::new);
    let mut send = |datagram| up.carry(datagram).iter().try_for_each(|datagram| socket.send(datagram).map(drop));
    let [connect, request] = blind_exchange(request);
    let mut unacknowledged = Some(connect.clone());
    let mut fragments = BTreeMap::new();
    let began = Instant::now();
    let mut resend_at = began;
    loop {
        ensure!(began.elapsed() < PATIENCE, "no whole answer, and {} fragments", fragments.len());
        if let Some(datagram) = unacknowledged.clone().filter(|_| Instant::now() >= resend_at) {
            send(datagram)?;
            resend_at = Instant::now() + RESEND;
        }
        let mut buffer = [0; 2048];
        let Ok(length) = socket.recv(&mut buffer) else { continue };
        for got in down.carry(buffer[..length].into()) {
            let number = |at: usize, size: usize| {
                got[at..at + size].iter().fold(0, |number, byte| number << 8 | u32::from(*byte))
            };
            let (flags, sequence, ack, payload) = (got[6], number(12, 4), number(16, 4), &got[usize::from(got[7])..]);
            ensure!(
                got.starts_with(b"CNR0\0") && number(8, 4) == 0x1d0d_0002 && number(30, 4) as usize == payload.len()
            );
            if got[5] == ACCEPT {
                ensure!([sequence, ack] == [1, 1], "an Accept has the sequence {sequence} and the ack {ack}");
                if unacknowledged.as_ref() == Some(&connect) {
                    send(datagram(ACK, 2, [1, 0], &[]))?;
                    (unacknowledged, resend_at) = (Some(request.clone()), began);
                }
                continue;
            }
            let (id, index, count) = (number(24, 2), number(26, 2), number(28, 2));
            ensure!(
                got[5] == DATA
                    && &got[36..42] == b"schema"
                    && ack == 3
                    && sequence == 2 + index
                    && payload.len() <= 1200
            );
            ensure!(if count > 1 { flags == 11 && id != 0 } else { flags == 3 && id == 0 });
            unacknowledged = None;
            fragments.insert(sequence, payload.to_vec());
            if fragments.len() >= count as usize {
                let last = 1 + fragments.len() as u32;
                send(datagram(ACK, 4, [last, u32::MAX >> 33u32.saturating_sub(last)], &[]))?;
                return decode(&fragments.into_values().flatten().collect::<Vec<_>>());
            }
        }
    }
}

/// Remembers the last projection under each record key, as Idunn's consumer does.
pub struct Consumer {
    key: VerifyingKey,
    last: BTreeMap<String, Vec<Value>>,
}

impl Consumer {
    /// Takes the output of `nodevouch health anchor`.
    pub fn pinning(anchor: &serde_json::Value) -> Result<Self> {
        let key = hex::decode(anchor["signerPublicKey"].as_str().context("no key")?)?;
        Ok(Self { key: VerifyingKey::try_from(&key[..])?, last: BTreeMap::new() })
    }

    /// Checks one document of a response, and returns its projection. `now` is from before the request.
    pub fn check(&mut self, document: &Value, now: u64) -> Result<Vec<Value>> {
        let Value::Binary(payload) = &document["payload"] else { anyhow::bail!("the payload is no bin") };
        let slots = decode(payload)?.as_array().context("the payload is no array")?.clone();
        ensure!(slots.len() == 28 && encode(&slots.clone().into()) == *payload && slots[1] == document["recordKey"]);

        let mut unsigned = slots.clone();
        let signature = std::mem::replace(&mut unsigned[25], Value::Array(Vec::new()));
        let signature: Vec<_> =
            signature.as_array().into_iter().flatten().filter_map(|byte| Some(byte.as_u64()? as u8)).collect();
        let counted = |bytes: &[u8]| [&(bytes.len() as u64).to_be_bytes(), bytes].concat();
        let purpose = counted(b"idunn.authenticated-provider-health-projection.v1");
        let signed =
            [&b"idunn.service-identity.signature.v1\0"[..], &purpose, &counted(&encode(&unsigned.into()))].concat();
        self.key.verify_strict(&signed, &Signature::from_slice(&signature)?)?;

        let number = |slots: &[Value], slot: usize| slots[slot].as_u64().unwrap();
        let times = [1, number(&slots, 6), number(&slots, 7), number(&slots, 8), now, number(&slots, 27) - 1];
        ensure!(times.is_sorted(), "the times are out of order: {times:?}");
        ensure!(slots[16..20].iter().all(|slot| slot.is_nil() == slots[16].is_nil()), "it has part of a release");
        if let Some(last) = self.last.insert(slots[1].to_string(), slots.clone()).filter(|last| *last != slots) {
            for [incarnation, sequence, time] in [[22, 23, 8], [14, 15, 6]] {
                let rises = |slot| number(&slots, slot) > number(&last, slot);
                let follows = if slots[incarnation] == last[incarnation] {
                    rises(sequence) && number(&slots, time) >= number(&last, time)
                } else {
                    rises(time)
                };
                ensure!(follows, "{slots:?} does not follow {last:?}");
            }
        }
        Ok(slots)
    }
}
