//! The outward projection: a reporter's signed record, for consumers outside the cluster, that it admitted a statement.
//! A projection has no field for the statement's detail.

use serde::{Deserialize, Serialize};

use crate::{
    Digest, MAX_FRAME, PublicKey, Received, SigningKey, State,
    wire::{self, ALGORITHM},
};

pub(crate) const SCHEMA: &str = "idunn.authenticated_provider_health_projection.v1";
const SIGNATURE_DOMAIN: &str = "idunn.service-identity.signature.v1";
const PURPOSE: &str = "idunn.authenticated-provider-health-projection.v1";
const SIGNER_DOMAIN: &str = "idunn.service-identity.id.v1";
pub(crate) const PROJECTOR: &str = "idunn-daemon";
/// How far the node's clock may be ahead of the consumer's. Such a clock makes a projection outlive its expiry by as
/// much.
const SKEW_MS: u64 = 30_000;

/// A projection. Its 28 fields are encoded as an array, so their order must not change. Times are Unix milliseconds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Projection {
    schema: String,
    /// The record key, by which a query asks for the projection.
    pub id: String,
    pub daemon: String,
    pub contract: String,
    state: String,
    reason: String,
    pub observed: u64,
    pub admitted: u64,
    pub evaluated: u64,
    pub binding_id: String,
    pub binding_digest: String,
    pub statement_digest: String,
    pub admission_digest: String,
    pub provider_signer_id: String,
    pub incarnation: String,
    pub sequence: u64,
    pub release: Option<String>,
    pub release_witness: Option<String>,
    pub source_commit: Option<String>,
    pub deployment: Option<String>,
    projector: String,
    projector_signer_id: String,
    pub projector_incarnation: String,
    pub projector_sequence: u64,
    algorithm: String,
    signature: Vec<u8>,
    private_state_exposed: bool,
    pub expires: u64,
}

/// When a statement was admitted, under which binding, and until when it holds. Times are Unix milliseconds.
#[derive(Clone, Debug)]
pub struct Admission {
    pub admitted: u64,
    pub binding_id: String,
    pub binding_digest: Digest,
    pub digest: Digest,
    pub expires: u64,
}

/// Why a consumer must not believe a projection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
#[non_exhaustive]
pub enum Rejection {
    #[error("it is not a projection")]
    Malformed,
    #[error("it is signed by a key other than the pinned one")]
    WrongKey,
    #[error("its signature does not verify")]
    BadSignature,
    #[error("its times are out of order, or it has only part of a release and its deployment")]
    Inconsistent,
    #[error("it is about another daemon or contract")]
    WrongSubject,
    #[error("it has expired")]
    Expired,
    #[error("it was made over 30 s in the future; check both clocks")]
    FromTheFuture,
}

/// Returns the id by which a projection names the reporter's key.
fn signer_id(key: &PublicKey) -> String {
    Digest::in_domain(SIGNER_DOMAIN, key.as_bytes()).to_hex()
}

/// Returns the key under which the projections of a daemon id and a contract are served.
pub fn record_key(daemon: &str, contract: &str) -> String {
    format!("provider-health:{}", Digest::in_domain(daemon, contract.as_bytes()).to_hex())
}

/// What an Idunn consumer pins in order to believe one reporter's projections. The fields are in the order of Idunn's
/// record.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TrustAnchor {
    schema_version: &'static str,
    trust_anchor_id: String,
    service_id: &'static str,
    runtime_id: &'static str,
    signer_identity_id: String,
    /// In hex.
    signer_public_key: String,
    signature_algorithm: &'static str,
    signing_purpose: &'static str,
    signed_schema: &'static str,
    binding_authority: &'static str,
    bound_at_unix_millis: u64,
    expires_at_unix_millis: Option<u64>,
    private_state_exposed: bool,
}

impl TrustAnchor {
    /// Makes an anchor for a reporter's key that holds from `now` on, which is in Unix milliseconds.
    pub fn new(id: &str, key: &PublicKey, now: u64) -> Self {
        Self {
            schema_version: "gamecult.service_trust_anchor.v1",
            trust_anchor_id: id.into(),
            service_id: "idunn",
            runtime_id: PROJECTOR,
            signer_identity_id: signer_id(key),
            signer_public_key: hex::encode(key.as_bytes()),
            signature_algorithm: ALGORITHM,
            signing_purpose: PURPOSE,
            signed_schema: SCHEMA,
            binding_authority: "root",
            bound_at_unix_millis: now,
            expires_at_unix_millis: None,
            private_state_exposed: false,
        }
    }
}

impl Projection {
    /// Makes an unsigned projection of an admitted statement.
    ///
    /// Idunn's consumers take a release only together with a deployment, so a release that has none is left out. They
    /// also refuse an admission before the observation, so a statement that is slightly ahead counts as admitted at its
    /// own time.
    pub fn new(statement: &Received, admission: Admission) -> Self {
        let claims = statement.claims();
        let subject = &claims.subject;
        let release = claims.release.as_ref().filter(|_| claims.deployment.is_some());
        let admitted = admission.admitted.max(claims.observed);
        Self {
            schema: SCHEMA.into(),
            id: record_key(&subject.daemon, &subject.contract),
            daemon: subject.daemon.clone(),
            contract: subject.contract.clone(),
            state: claims.state.to_string(),
            reason: format!("authenticated_provider_{}", claims.state),
            observed: claims.observed,
            admitted,
            evaluated: admitted,
            binding_id: admission.binding_id,
            binding_digest: admission.binding_digest.to_tagged(),
            statement_digest: statement.digest().to_tagged(),
            admission_digest: admission.digest.to_tagged(),
            provider_signer_id: statement.signer_id().into(),
            incarnation: claims.incarnation.clone(),
            sequence: claims.sequence,
            release: release.map(|release| release.id.clone()),
            release_witness: release.map(|release| release.witness.clone()),
            source_commit: release.map(|release| release.commit.to_ascii_lowercase()),
            deployment: release.and(claims.deployment.clone()),
            projector: PROJECTOR.into(),
            projector_signer_id: String::new(),
            projector_incarnation: String::new(),
            projector_sequence: 0,
            algorithm: ALGORITHM.into(),
            signature: Vec::new(),
            private_state_exposed: false,
            expires: admission.expires,
        }
    }

    /// Returns the state that the daemon stated.
    pub fn state(&self) -> State {
        self.state.parse().unwrap_or(State::Failed)
    }

    /// Signs the projection, and returns the bytes to serve. `incarnation` and `sequence` are the signer's own, and not
    /// the statement's. Fails if a consumer would refuse the result.
    pub fn sign(mut self, key: &SigningKey, now: u64, incarnation: &str, sequence: u64) -> Result<Vec<u8>, Rejection> {
        self.evaluated = now.max(self.admitted);
        self.projector_signer_id = signer_id(&key.public());
        self.projector_incarnation = incarnation.into();
        self.projector_sequence = sequence;
        self.is_consistent().then(|| self.with_signature(key)).ok_or(Rejection::Inconsistent)
    }

    fn with_signature(mut self, key: &SigningKey) -> Vec<u8> {
        self.signature.clear();
        self.signature = key.sign(&wire::signed_bytes(SIGNATURE_DOMAIN, PURPOSE, &self));
        wire::encode(&self)
    }

    /// Returns the projection if the pinned `key` signed it, for this daemon and contract, and it holds at `now`. The
    /// daemon is healthy only if its [`Self::state`] is also active.
    pub fn verify(bytes: &[u8], key: &PublicKey, daemon: &str, contract: &str, now: u64) -> Result<Self, Rejection> {
        if bytes.len() > MAX_FRAME {
            return Err(Rejection::Malformed);
        }
        let mut projection: Self =
            wire::decode_canonical(bytes).ok().filter(Self::is_well_formed).ok_or(Rejection::Malformed)?;
        let signature = std::mem::take(&mut projection.signature);
        if projection.projector_signer_id != signer_id(key) {
            Err(Rejection::WrongKey)
        } else if !key.verifies(&wire::signed_bytes(SIGNATURE_DOMAIN, PURPOSE, &projection), &signature) {
            Err(Rejection::BadSignature)
        } else if !projection.is_consistent() {
            Err(Rejection::Inconsistent)
        } else if projection.daemon != daemon || projection.contract != contract {
            Err(Rejection::WrongSubject)
        } else if now >= projection.expires {
            Err(Rejection::Expired)
        } else if projection.evaluated > now.saturating_add(SKEW_MS) {
            Err(Rejection::FromTheFuture)
        } else {
            Ok(projection)
        }
    }

    /// Whether the fields agree with each other as Idunn's consumers require.
    fn is_consistent(&self) -> bool {
        let release = [&self.release, &self.release_witness, &self.source_commit, &self.deployment];
        [1, self.observed, self.admitted, self.evaluated].is_sorted()
            && self.evaluated < self.expires
            && release.iter().all(|field| field.is_some() == self.release.is_some())
    }

    fn is_well_formed(&self) -> bool {
        self.schema == SCHEMA
            && self.algorithm == ALGORITHM
            && !self.private_state_exposed
            && self.state.parse::<State>().is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Release, Statement, Subject};

    /// The projection of a statement that was observed at 2000, and admitted at 1500.
    fn projection(deployment: Option<&str>) -> Projection {
        let statement = Statement {
            subject: Subject::new("d", "c", "r").unwrap(),
            state: State::Active,
            detail: String::new(),
            incarnation: "i".into(),
            sequence: 1,
            observed: 2000,
            release: Release::new("1", &Digest::of(b"").to_tagged(), &"A".repeat(40)).ok(),
            deployment: deployment.map(Into::into),
        };
        let digest = Digest::of(b"");
        let admission =
            Admission { admitted: 1500, binding_id: "b".into(), binding_digest: digest, digest, expires: 9000 };
        Projection::new(&Received::decode(&statement.sign(&key()).unwrap()).unwrap(), admission)
    }

    fn key() -> SigningKey {
        SigningKey::from_seed(&[1; 32])
    }

    fn verify(bytes: &[u8]) -> Result<Projection, Rejection> {
        Projection::verify(bytes, &key().public(), "d", "c", 2000)
    }

    #[test]
    fn a_statement_that_is_ahead_or_has_no_deployment_still_gives_a_projection_that_idunn_accepts() {
        let [without, with] =
            [None, Some("blue")].map(|id| verify(&projection(id).sign(&key(), 1600, "p", 1).unwrap()).unwrap());
        assert_eq!([without.observed, without.admitted, without.evaluated], [2000; 3]);
        assert_eq!((without.release, with.source_commit), (None, Some("a".repeat(40))));
    }

    #[test]
    fn what_idunn_refuses_is_neither_signed_nor_verified() {
        let edits: [fn(&mut Projection); 4] =
            [|it| it.admitted -= 1, |it| it.deployment = None, |it| it.observed = 0, |it| it.expires = it.evaluated];
        for edit in edits {
            let mut wrong = verify(&projection(Some("blue")).sign(&key(), 2000, "p", 1).unwrap()).unwrap();
            edit(&mut wrong);
            assert_eq!(wrong.clone().sign(&key(), 2000, "p", 1), Err(Rejection::Inconsistent));
            assert_eq!(verify(&wrong.with_signature(&key())), Err(Rejection::Inconsistent));
        }
    }
}
