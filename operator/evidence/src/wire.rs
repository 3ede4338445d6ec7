//! The canonical MessagePack encoding of statements and projections, and the bytes that their signatures cover.

use std::io::ErrorKind;

use rmp_serde::decode::Error;
use serde::{Deserialize, Serialize};

use crate::Refusal;

pub(crate) const ALGORITHM: &str = "ed25519";
const MAX_DEPTH: usize = 16;

/// Encodes canonically: a struct becomes an array, and every value takes its shortest form.
pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    // Strings, integers and bytes always serialize.
    rmp_serde::to_vec(value).unwrap_or_default()
}

/// Decodes any MessagePack form of a value, within a limit on nesting.
pub(crate) fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, Refusal> {
    let mut reader = rmp_serde::Deserializer::from_read_ref(bytes);
    reader.set_max_depth(MAX_DEPTH);
    T::deserialize(&mut reader).map_err(|error| match error {
        Error::InvalidMarkerRead(io) | Error::InvalidDataRead(io) if io.kind() == ErrorKind::UnexpectedEof => {
            Refusal::Truncated
        }
        _ => Refusal::Malformed,
    })
}

/// Decodes only the form that [`encode`] gives, so that equal values have equal digests.
pub(crate) fn decode_canonical<'a, T: Deserialize<'a> + Serialize>(bytes: &'a [u8]) -> Result<T, Refusal> {
    let value = decode(bytes)?;
    if encode(&value) == bytes { Ok(value) } else { Err(Refusal::NonCanonical) }
}

/// Returns the items of an encoded array, up to the first that is not a string.
pub(crate) fn leading_strings(mut bytes: &[u8]) -> impl Iterator<Item = &str> {
    let items = rmp::decode::read_array_len(&mut bytes).unwrap_or(0);
    (0..items).map_while(move |_| {
        let (text, rest) = rmp::decode::read_str_from_slice(bytes).ok()?;
        bytes = rest;
        Some(text)
    })
}

/// Returns the bytes to sign: the domain, a NUL, and then the purpose and the value, each after its 64-bit length.
pub(crate) fn signed_bytes(domain: &str, purpose: &str, unsigned: &impl Serialize) -> Vec<u8> {
    let purpose = purpose.as_bytes();
    let unsigned = encode(unsigned);
    let length = |bytes: &[u8]| (bytes.len() as u64).to_be_bytes();
    [domain.as_bytes(), &[0], &length(purpose), purpose, &length(&unsigned), &unsigned].concat()
}
