//! Ed25519 keys, and the text formats that they are read from. No error repeats its input, which may be a secret.

use std::{fmt, str::FromStr};

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, STANDARD_NO_PAD},
};
use ed25519_dalek::{
    Signature, Signer, VerifyingKey,
    pkcs8::{
        DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey, KeypairBytes, PrivateKeyInfoRef,
        spki::der::pem::LineEnding,
    },
};
use zeroize::Zeroizing;

/// Why some text is not the key that was wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum KeyError {
    #[error("is a private key; give its public half, and replace the key if it has been shared")]
    Private,
    #[error("is not one Ed25519 public key, as PEM, an OpenSSH line, base64 or hex")]
    NotPublic,
    #[error("is a weak key, for which anyone can sign; make another with nodevouch keygen")]
    Weak,
    #[error("is a public key; give the private one")]
    Public,
    #[error("has a passphrase; a daemon needs a key without one")]
    Encrypted,
    #[error("is not an Ed25519 private key, as PKCS#8 PEM or in OpenSSH's format; make one with nodevouch keygen")]
    NotPrivate,
}

/// A public key that is not weak. It parses from PEM, an OpenSSH line, base64 or hex, and displays as base64.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PublicKey(VerifyingKey);

impl PublicKey {
    /// Returns the 32 bytes of RFC 8032.
    pub fn as_bytes(&self) -> &[u8; 32] {
        self.0.as_bytes()
    }

    /// Returns the key as PEM, as `openssl pkey -pubout` writes it.
    pub fn to_pem(&self) -> String {
        self.0.to_public_key_pem(LineEnding::LF).unwrap_or_default()
    }

    pub(crate) fn verifies(&self, message: &[u8], signature: &[u8]) -> bool {
        Signature::from_slice(signature).is_ok_and(|signature| self.0.verify_strict(message, &signature).is_ok())
    }
}

/// Removes a byte order mark and surrounding white space.
fn trim(text: &str) -> &str {
    text.trim_start_matches('\u{feff}').trim()
}

/// Strips a public key's PEM or OpenSSH framing, and decodes the hex or base64 inside.
///
/// White space is ignored, because YAML folds and indents lines. The exception is in an OpenSSH line, where it ends the
/// key and begins the comment.
fn decode_public(text: &str) -> Option<Vec<u8>> {
    let pem = || text.strip_prefix("-----BEGIN PUBLIC KEY-----")?.strip_suffix("-----END PUBLIC KEY-----");
    let openssh =
        || text.strip_prefix("ssh-ed25519").filter(|rest| !rest.contains("ssh-ed25519 "))?.split_whitespace().next();
    let body: String = pem().or_else(openssh).unwrap_or(text).split_whitespace().collect();
    hex::decode(&body).ok().or_else(|| STANDARD_NO_PAD.decode(body.trim_end_matches('=')).ok())
}

impl FromStr for PublicKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        let bytes = decode_public(trim(text)).unwrap_or_default();
        let private = PrivateKeyInfoRef::try_from(&bytes[..]).is_ok() || bytes.starts_with(b"openssh-key-v1");
        if private || text.contains("PRIVATE") {
            return Err(KeyError::Private);
        }
        let openssh =
            || VerifyingKey::from_bytes(&ssh_key::PublicKey::from_bytes(&bytes).ok()?.key_data().ed25519()?.0).ok();
        let key = VerifyingKey::try_from(&bytes[..]).ok().or_else(|| VerifyingKey::from_public_key_der(&bytes).ok());
        let key = key.or_else(openssh).ok_or(KeyError::NotPublic)?;
        if key.is_weak() { Err(KeyError::Weak) } else { Ok(Self(key)) }
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        STANDARD.encode(self.as_bytes()).fmt(f)
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PublicKey({self})")
    }
}

/// A private key. It parses from what `nodevouch keygen`, `openssl genpkey` and `ssh-keygen` write, and is wiped when
/// it is dropped.
#[derive(Clone)]
pub struct SigningKey(ed25519_dalek::SigningKey);

impl SigningKey {
    /// Makes a key from the 32 secret bytes of RFC 8032.
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        Self(ed25519_dalek::SigningKey::from_bytes(seed))
    }

    /// Returns the matching public key.
    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key())
    }

    /// Returns the key as PEM, in version 1 of PKCS#8, because OpenSSL 3.0 cannot read version 2.
    pub fn to_pem(&self) -> Zeroizing<String> {
        KeypairBytes { secret_key: self.0.to_bytes(), public_key: None }
            .to_pkcs8_pem(LineEnding::LF)
            .unwrap_or_default()
    }

    pub(crate) fn sign(&self, message: &[u8]) -> Vec<u8> {
        self.0.sign(message).to_vec()
    }
}

impl FromStr for SigningKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        let text = trim(text);
        if let Ok(key) = ed25519_dalek::SigningKey::from_pkcs8_pem(text) {
            return Ok(Self(key));
        }
        match ssh_key::PrivateKey::from_openssh(text) {
            Ok(key) if key.is_encrypted() => Err(KeyError::Encrypted),
            Ok(key) => {
                key.key_data().ed25519().map(|pair| Self::from_seed(pair.private.as_ref())).ok_or(KeyError::NotPrivate)
            }
            Err(_) if text.starts_with("-----BEGIN ENCRYPTED") => Err(KeyError::Encrypted),
            Err(_) if text.starts_with("-----BEGIN PUBLIC") || text.starts_with("ssh-") => Err(KeyError::Public),
            Err(_) => Err(KeyError::NotPrivate),
        }
    }
}

impl fmt::Debug for SigningKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SigningKey(for {})", self.public())
    }
}
