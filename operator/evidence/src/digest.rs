//! SHA-256 digests, and the forms in which they are written.

use sha2::{Digest as _, Sha256};

/// A SHA-256 digest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest([u8; 32]);

impl Digest {
    /// Hashes `bytes` as they are.
    pub fn of(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// Hashes `domain`, a NUL and `bytes`, so that a digest made for one purpose never passes for another.
    pub fn in_domain(domain: &str, bytes: &[u8]) -> Self {
        Self(Sha256::new().chain_update(domain).chain_update([0]).chain_update(bytes).finalize().into())
    }

    /// Returns a hasher, for input that is too large to hash at once.
    pub fn hasher() -> Hasher {
        Hasher(Sha256::new())
    }

    /// Returns the digest as 64 lower-case hex digits.
    pub fn to_hex(self) -> String {
        hex::encode(self.0)
    }

    /// Returns `sha256-` and the hex digits, as statements and projections write a digest.
    pub fn to_tagged(self) -> String {
        format!("sha256-{}", self.to_hex())
    }

    /// Reads exactly what [`Self::to_tagged`] writes.
    pub fn from_tagged(text: &str) -> Option<Self> {
        let mut digest = Self([0; 32]);
        hex::decode_to_slice(text.strip_prefix("sha256-")?, &mut digest.0).ok()?;
        (digest.to_tagged() == text).then_some(digest)
    }
}

/// Computes a [`Digest`] from input that comes in pieces.
#[derive(Debug)]
pub struct Hasher(Sha256);

impl Hasher {
    /// Adds the next piece of input.
    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    /// Returns the digest of all the input.
    pub fn finish(self) -> Digest {
        Digest(self.0.finalize().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_agrees_with_sha256sum_of_domain_nul_and_bytes() {
        // printf 'domain\0bytes' | sha256sum
        assert_eq!(
            Digest::in_domain("domain", b"bytes").to_hex(),
            "ac28e1ada43dd3cc4b9dbaac792f2df9cc156d7a13ea647ab8eee5f67d7ca2c3"
        );
    }
}
