//! Generates keys, and loads them from files.

use std::{
    io::{self, Read},
    path::{Path, PathBuf},
    str::FromStr,
};

use zeroize::Zeroizing;

use crate::{KeyError, PublicKey, SigningKey};

/// The most of a file that is read. It is generous, so that even a large RSA key gets an error that says what it is.
const MAX_BYTES: usize = 16 << 10;

/// Why no key could be loaded from a file.
#[derive(Debug, thiserror::Error)]
pub enum KeyFileError {
    #[error("cannot read the key {0:?}: {1}")]
    Unreadable(PathBuf, io::Error),
    #[error("{0:?} {1}")]
    Invalid(PathBuf, KeyError),
    #[error("a private key was given in place of the path of its file")]
    NotAPath,
}

fn load<K: FromStr<Err = KeyError>>(path: &Path) -> Result<K, KeyFileError> {
    // The other errors repeat the path, so catch a private key that was pasted in its place.
    if path.to_string_lossy().parse::<PublicKey>() == Err(KeyError::Private) && !path.exists() {
        return Err(KeyFileError::NotAPath);
    }
    let mut bytes = Zeroizing::new(Vec::with_capacity(MAX_BYTES));
    let read = crate::open_input(path).and_then(|file| file.take(MAX_BYTES as u64).read_to_end(&mut bytes));
    read.map_err(|error| KeyFileError::Unreadable(path.into(), error))?;
    String::from_utf8_lossy(&bytes).parse().map_err(|error| KeyFileError::Invalid(path.into(), error))
}

impl SigningKey {
    /// Generates a new key from the system's randomness.
    pub fn generate() -> io::Result<Self> {
        let mut seed = Zeroizing::new([0; 32]);
        getrandom::fill(&mut *seed)?;
        Ok(Self::from_seed(&seed))
    }

    /// Loads a private key from a file, as PKCS#8 PEM or in OpenSSH's format.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, KeyFileError> {
        load(path.as_ref())
    }
}

impl PublicKey {
    /// Loads a public key from a file, as PEM, an OpenSSH line, base64 or hex.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, KeyFileError> {
        load(path.as_ref())
    }
}
