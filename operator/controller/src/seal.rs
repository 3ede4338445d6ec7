//! Encrypts an author's `uid` and `extra`, so that access reviews can carry them and viewers cannot read them.
//!
//! The key is in a Secret that the chart creates empty, and that the first replica to need it fills in. It is read for
//! each use, so the replicas always agree on it.

use std::{collections::BTreeMap, time::Duration};

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{Api, Client, api::PostParams};
use nodevouch_cluster::{Error, within};
use serde::{Deserialize, Serialize};

const SECRET: &str = "nodevouch-author-key";
const SECRET_KEY: &str = "key";
/// The API server gives the webhook 5 s, in which up to three calls must fit.
const TIMEOUT: Duration = Duration::from_millis(1500);

/// The parts of a request's user that are kept from viewers.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Credentials {
    pub(crate) uid: Option<String>,
    pub(crate) extra: Option<BTreeMap<String, Vec<String>>>,
}

/// The key that seals and opens [`Credentials`].
pub(crate) struct Key(Vec<u8>);

impl Key {
    /// Reads the key from its Secret, and makes one if that is empty.
    pub(crate) async fn load(client: Client) -> Result<Self, Error> {
        let secrets = Api::<Secret>::default_namespaced(client);
        let mut secret = within(TIMEOUT, secrets.get(SECRET)).await?;
        if Self::of(&secret).is_none() {
            let mut key = vec![0; AES_256_GCM.key_len()];
            if aws_lc_rs::rand::fill(&mut key).is_ok() {
                secret.data.get_or_insert_default().insert(SECRET_KEY.into(), ByteString(key));
            }
            secret = match within(TIMEOUT, secrets.replace(SECRET, &PostParams::default(), &secret)).await {
                Err(error) if error.is_race() => within(TIMEOUT, secrets.get(SECRET)).await?,
                replaced => replaced?,
            };
        }
        Ok(Self::of(&secret).unwrap_or(Self(Vec::new())))
    }

    fn of(secret: &Secret) -> Option<Self> {
        let key = &secret.data.as_ref()?.get(SECRET_KEY)?.0;
        (key.len() == AES_256_GCM.key_len()).then(|| Self(key.clone()))
    }

    /// Returns the nonce and the ciphertext in base64. They open only for the same user name.
    pub(crate) fn seal(&self, user: &str, credentials: &Credentials) -> Option<String> {
        let cipher = RandomizedNonceKey::new(&AES_256_GCM, &self.0).ok()?;
        let mut text = serde_json::to_vec(credentials).ok()?;
        let nonce = cipher.seal_in_place_append_tag(Aad::from(user), &mut text).ok()?;
        Some(BASE64_STANDARD.encode([&nonce.as_ref()[..], &text].concat()))
    }

    /// `None` unless `sealed` was made with this key for this user.
    pub(crate) fn open(&self, user: &str, sealed: &str) -> Option<Credentials> {
        let cipher = RandomizedNonceKey::new(&AES_256_GCM, &self.0).ok()?;
        let mut bytes = BASE64_STANDARD.decode(sealed).ok()?;
        let (nonce, text) = bytes.split_at_mut_checked(NONCE_LEN)?;
        let text = cipher.open_in_place(Nonce::try_assume_unique_for_key(nonce).ok()?, Aad::from(user), text).ok()?;
        serde_json::from_slice(text).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_open_only_with_the_same_key_and_for_the_same_user() {
        let credentials =
            Credentials { uid: Some("7".into()), extra: Some([("scope".into(), vec!["all".into()])].into()) };
        let key = Key(vec![1; 32]);
        let sealed = key.seal("alice", &credentials).unwrap();
        assert_eq!(key.open("alice", &sealed), Some(credentials));
        assert_eq!(key.open("mallory", &sealed), None);
        assert_eq!(Key(vec![2; 32]).open("alice", &sealed), None);
        assert_eq!(key.open("alice", &sealed[..8]), None);
    }
}
