//! Idunn's datagram transport: the packet, and the envelope that carries a statement in it.

use serde::Deserialize;
use strum::FromRepr;

use crate::{Received, Refusal, statement::refuse_schema, wire};

/// The flag that asks for a packet to be acknowledged.
pub const RELIABLE: u8 = 1;
/// The flag that asks for delivery in order.
pub const ORDERED: u8 = 2;
/// The flag of a packet that carries a fragment.
pub const FRAGMENTED: u8 = 8;
/// The channel of the packets that manage a connection.
pub const CONTROL_CHANNEL: &[u8] = b"control";
/// The channel of the packets that carry envelopes.
pub const SCHEMA_CHANNEL: &[u8] = b"schema";
/// The most bytes in an envelope, whole or in fragments.
pub const MAX_PAYLOAD: usize = 8192;
/// The most bytes in one datagram.
pub const MAX_DATAGRAM: usize = HEADER + MAX_CHANNEL + MAX_PAYLOAD;

const MAGIC: [u8; 5] = *b"CNR0\0";
/// The length of the header, without the channel's name that follows it.
const HEADER: usize = 36;
/// The longest name of a channel. The header's length, which includes that name, must fit in one byte.
const MAX_CHANNEL: usize = u8::MAX as usize - HEADER;

/// The type of a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromRepr)]
#[repr(u8)]
pub enum Kind {
    Connect = 1,
    Accept,
    Data,
    Ack,
    Ping,
    Pong,
    Disconnect,
}

/// What a packet's connection is for. The value is its id on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromRepr)]
#[repr(u32)]
pub enum Connection {
    /// A publisher sends statements.
    Health = 0x1d0d_0001,
    /// A consumer asks for projections.
    Query = 0x1d0d_0002,
}

/// Which part of a fragmented payload a packet carries. All fields are zero if the payload is not fragmented.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fragment {
    pub id: u16,
    pub index: u16,
    pub count: u16,
}

/// One datagram: a header, the channel's name and the payload. The header's integers are big-endian.
///
/// | Offset | Bytes | Field |
/// |---|---|---|
/// | 0 | 5 | Magic |
/// | 5 | 1 | `kind` |
/// | 6 | 1 | `flags` |
/// | 7 | 1 | Length of the header and the channel's name |
/// | 8 | 4 | `connection` |
/// | 12, 16, 20 | 4 each | `sequence`, `ack`, `ack_mask` |
/// | 24, 26, 28 | 2 each | The fragment's `id`, `index`, `count` |
/// | 30 | 4 | Length of the payload |
/// | 34 | 1 | Length of the channel's name |
/// | 35 | 1 | Zero |
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packet<'a> {
    pub kind: Kind,
    pub flags: u8,
    pub connection: Connection,
    pub sequence: u32,
    pub ack: u32,
    /// Bit n acknowledges `ack - n - 1`.
    pub ack_mask: u32,
    pub fragment: Fragment,
    pub channel: &'a [u8],
    pub payload: &'a [u8],
}

impl<'a> Packet<'a> {
    /// Decodes a datagram, which must be exactly one packet.
    pub fn decode(datagram: &'a [u8]) -> Result<Self, Refusal> {
        if datagram.iter().zip(MAGIC).any(|(found, expected)| *found != expected) {
            return Err(Refusal::Malformed);
        }
        let (header, rest) = datagram.split_first_chunk::<HEADER>().ok_or(Refusal::Truncated)?;
        let u16_at = |at: usize| u16::from_be_bytes([header[at], header[at + 1]]);
        let u32_at = |at: usize| u32::from(u16_at(at)) << 16 | u32::from(u16_at(at + 2));
        let channel_length = usize::from(header[34]);
        let payload_length = u32_at(30) as usize;
        if payload_length > MAX_PAYLOAD {
            return Err(Refusal::TooLarge);
        }
        if rest.len() < channel_length + payload_length {
            return Err(Refusal::Truncated);
        }
        let (channel, payload) = rest.split_at(channel_length);
        let fragment = Fragment { id: u16_at(24), index: u16_at(26), count: u16_at(28) };
        let well_formed = usize::from(header[7]) == HEADER + channel_length
            && header[35] == 0
            && payload.len() == payload_length
            && fragment.index < fragment.count.max(1);
        if !well_formed {
            return Err(Refusal::Malformed);
        }
        let kind = Kind::from_repr(header[5]).ok_or(Refusal::Malformed)?;
        Ok(Self {
            kind,
            flags: header[6],
            connection: Connection::from_repr(u32_at(8)).ok_or(Refusal::Malformed)?,
            sequence: u32_at(12),
            ack: u32_at(16),
            ack_mask: u32_at(20),
            fragment,
            channel,
            payload,
        })
    }

    /// Returns the datagram. A channel's name is cut to the 219 bytes that the header can count.
    pub fn encode(&self) -> Vec<u8> {
        let channel = &self.channel[..self.channel.len().min(MAX_CHANNEL)];
        let mut datagram = MAGIC.to_vec();
        datagram.extend([self.kind as u8, self.flags, (HEADER + channel.len()) as u8]);
        datagram.extend(
            [self.connection as u32, self.sequence, self.ack, self.ack_mask].into_iter().flat_map(u32::to_be_bytes),
        );
        datagram.extend(
            [self.fragment.id, self.fragment.index, self.fragment.count].into_iter().flat_map(u16::to_be_bytes),
        );
        datagram.extend((self.payload.len() as u32).to_be_bytes());
        [&datagram, &[channel.len() as u8, 0][..], channel, self.payload].concat()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    schema_version: &'a str,
    document: Document<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a> {
    schema_id: &'a str,
    record_key: &'a str,
    payload_encoding: &'a str,
    payload: serde_bytes::ByteBuf,
    source_runtime_id: Option<&'a str>,
    source_role: Option<&'a str>,
}

/// Returns the statement in a data packet's payload.
///
/// The envelope is unsigned, so nothing is taken from it. Its fields only have to agree with the statement's.
pub fn open_envelope(payload: &[u8]) -> Result<Received, Refusal> {
    let Envelope { schema_version, document } = wire::decode(payload)?;
    if let Some(refusal) = refuse_schema(document.schema_id) {
        return Err(refusal);
    }
    let statement = Received::decode(&document.payload)?;
    let subject = &statement.claims().subject;
    let agrees = schema_version == "cultnet.document_put_raw.v0"
        && document.payload_encoding == "messagepack"
        && document.source_role == Some("daemon-health-publisher")
        && document.record_key == subject.daemon
        && document.source_runtime_id == Some(&subject.runtime);
    if agrees { Ok(statement) } else { Err(Refusal::WrongEnvelope) }
}

/// Returns the daemon id on an envelope, even on one that [`open_envelope`] refuses. The id is not authenticated.
pub fn record_key(payload: &[u8]) -> Option<&str> {
    wire::decode::<Envelope>(payload).ok().map(|envelope| envelope.document.record_key)
}
