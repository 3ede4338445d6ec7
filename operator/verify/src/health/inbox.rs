//! What has arrived from one RUDP peer: the sequence numbers to acknowledge, and the fragments of its message.

use std::collections::{BTreeMap, BTreeSet};

use nodevouch_evidence::rudp::{Fragment, MAX_PAYLOAD, Packet};

/// The most fragments in one message.
pub(super) const MAX_FRAGMENTS: u16 = 64;
/// How many sequence numbers are remembered. That is enough for every fragment of a message, with acknowledgements
/// between them.
const REMEMBERED: usize = 4 * MAX_FRAGMENTS as usize;

/// A message has more bytes or fragments than the limit.
#[derive(Debug, PartialEq)]
pub(super) struct TooLarge;

#[derive(Debug, Default)]
pub(super) struct Inbox {
    received: BTreeSet<u32>,
    /// The id and the count of the fragments in `fragments`.
    message: (u16, u16),
    /// By their index. A fragment from an earlier connection can spoil a message. So they are kept after the message is
    /// delivered, and it is delivered again when the right fragment replaces that one.
    fragments: BTreeMap<u16, Vec<u8>>,
}

impl Inbox {
    /// Takes in a Connect, after which the sequence numbers may start again.
    ///
    /// It may also be a late copy, so the fragments of an unfinished message are kept. The peer has been told that they
    /// have arrived, and will not send them again.
    pub(super) fn connect(&mut self) {
        self.received.clear();
        if self.is_whole() {
            self.fragments.clear();
        }
    }

    /// Marks a sequence number as received. Returns whether it is new.
    pub(super) fn record(&mut self, sequence: u32) -> bool {
        if self.received.len() >= REMEMBERED {
            self.received.pop_first();
        }
        self.received.insert(sequence)
    }

    /// Returns the `ack` and the `ack_mask` that acknowledge `sequence`, and whatever has come of the 32 before it.
    pub(super) fn acknowledgement(&self, sequence: u32) -> (u32, u32) {
        let earlier = self.received.range(sequence.saturating_sub(u32::BITS)..sequence);
        (sequence, earlier.fold(0, |mask, earlier| mask | 1 << (sequence - earlier - 1)))
    }

    fn is_whole(&self) -> bool {
        self.fragments.len() >= self.message.1.into()
    }

    /// Adds a data packet, and returns its message once that is whole. A fragment of another message discards the
    /// earlier ones.
    pub(super) fn assemble(&mut self, packet: &Packet) -> Option<Result<Vec<u8>, TooLarge>> {
        let Fragment { id, index, count } = packet.fragment;
        if self.message != (id, count) {
            self.message = (id, count);
            self.fragments.clear();
        }
        self.fragments.insert(index, packet.payload.to_vec());
        if count > MAX_FRAGMENTS || self.fragments.values().map(Vec::len).sum::<usize>() > MAX_PAYLOAD {
            self.fragments.clear();
            return Some(Err(TooLarge));
        }
        self.is_whole().then(|| Ok(self.fragments.values().flatten().copied().collect()))
    }
}

/// Whether a packet acknowledges a sequence number.
pub(super) fn acknowledges(packet: &Packet, sequence: u32) -> bool {
    match packet.ack.checked_sub(sequence) {
        Some(0) => true,
        Some(distance) => packet.ack_mask.checked_shr(distance - 1).is_some_and(|mask| mask & 1 == 1),
        None => false,
    }
}
