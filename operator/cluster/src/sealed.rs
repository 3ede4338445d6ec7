//! Encrypts a reply to a key that the caller has just made, so that it can pass through an object that others can read.
//!
//! This is HPKE (RFC 9180) in its base mode, with X25519, HKDF-SHA256 and AES-256-GCM. A sealed text is the
//! encapsulated key followed by the ciphertext, in base64.

use base64::{Engine, prelude::BASE64_STANDARD};
use tokio_rustls::rustls::crypto::{
    aws_lc_rs::hpke::DH_KEM_X25519_HKDF_SHA256_AES_256 as SUITE,
    hpke::{EncapsulatedSecret, Hpke, HpkePrivateKey, HpkePublicKey},
};

const INFO: &[u8] = b"nodevouch.logs.v1";
const ENCAPSULATED_BYTES: usize = 32;

/// A key pair for one reply. The private half never leaves this process.
pub struct ReplyKey {
    /// The public half, in base64.
    pub public: String,
    private: HpkePrivateKey,
}

impl ReplyKey {
    /// `None` if the system has no randomness.
    pub fn generate() -> Option<Self> {
        let (public, private) = SUITE.generate_key_pair().ok()?;
        Some(Self { public: BASE64_STANDARD.encode(public.0), private })
    }

    /// `None` unless `sealed` was sealed to this key, and is unchanged.
    pub fn open(&self, sealed: &str) -> Option<Vec<u8>> {
        let bytes = BASE64_STANDARD.decode(sealed).ok()?;
        let (encapsulated, ciphertext) = bytes.split_at_checked(ENCAPSULATED_BYTES)?;
        SUITE.open(&EncapsulatedSecret(encapsulated.into()), INFO, &[], ciphertext, &self.private).ok()
    }
}

/// Seals `text` to a [`ReplyKey::public`]. `None` if that is no valid key.
pub fn seal(public: &str, text: &[u8]) -> Option<String> {
    let key = HpkePublicKey(BASE64_STANDARD.decode(public).ok()?);
    let (encapsulated, ciphertext) = SUITE.seal(INFO, &[], text, &key).ok()?;
    Some(BASE64_STANDARD.encode([encapsulated.0, ciphertext].concat()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_callers_key_opens_a_reply() {
        let [own, other] = [(); 2].map(|()| ReplyKey::generate().unwrap());
        let sealed = seal(&own.public, b"a secret").unwrap();
        assert_eq!((own.open(&sealed), other.open(&sealed)), (Some(b"a secret".into()), None));
        assert_eq!(own.open(&sealed[..sealed.len() - 4]), None);
        for invalid in ["", "AAAA", "not base64", &BASE64_STANDARD.encode([0; 32])] {
            assert_eq!(seal(invalid, b"a secret"), None, "{invalid}");
        }
    }
}
