//! The public keys that a binding trusts, and the checks of a key that is read from the node with `keyFrom`.

use nodevouch_api::{Outcome, Reason};
use nodevouch_evidence::{KeyError, PublicKey, Refusal};
use nodevouch_model::{
    facts::KeyFile,
    trust::{anyone_can_read, only_root_can_change},
};

/// A trusted key, with the signer id by which statements name it.
#[derive(Debug, PartialEq)]
pub(super) struct BoundKey {
    pub(super) key: PublicKey,
    pub(super) signer_id: String,
}

impl BoundKey {
    pub(super) fn new(key: PublicKey) -> Self {
        Self { key, signer_id: key.signer_id() }
    }
}

/// Why a binding has no key.
#[derive(Debug, PartialEq)]
pub(super) struct UnusableKey {
    /// The answer to the binding's statements.
    pub(super) refusal: Refusal,
    /// The binding's own outcome.
    pub(super) outcome: Outcome,
}

impl UnusableKey {
    pub(super) fn unavailable(outcome: Outcome) -> Self {
        Self { refusal: Refusal::KeyUnavailable, outcome }
    }
}

/// Returns the key in the file of a `keyFrom`, if only root can change that file.
///
/// No message repeats the file's content, because the path may lead to anything.
pub(super) fn from_file(path: &str, file: KeyFile) -> Result<PublicKey, UnusableKey> {
    let unusable = |reason, message| UnusableKey::unavailable(Outcome::new(reason, message));
    match file {
        KeyFile::Missing => {
            let message = format!("{path} does not exist; run nodevouch keygen on the node, or correct spec.keyFrom");
            Err(unusable(Reason::KeyFileMissing, message))
        }
        KeyFile::NotRegular => Err(unusable(Reason::KeyFileInvalid, format!("{path} is not a regular file"))),
        KeyFile::Found { key, labelled, path_steps } => {
            only_root_can_change(path, &path_steps).map_err(|message| unusable(Reason::KeyFileUntrusted, message))?;
            // The key is shown in the NodeReport, and half of all 32-byte secrets parse as a public key.
            if !labelled && !anyone_can_read(&path_steps) {
                let message = format!(
                    "{path} is not PEM or an OpenSSH line, and not everyone may read it, so it may be a secret"
                );
                return Err(unusable(Reason::KeyFileInvalid, message));
            }
            key.map(|key| *key).map_err(|error| UnusableKey {
                refusal: if error == KeyError::Weak { Refusal::WeakKey } else { Refusal::KeyUnavailable },
                outcome: Outcome::new(Reason::KeyFileInvalid, format!("{path} {error}")),
            })
        }
    }
}
