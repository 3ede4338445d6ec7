//! The outward projection: a reporter's signed record, for consumers outside the cluster, that it admitted a statement.
//! A projection has no field for the statement's detail.

use serde::{Deserialize, Serialize};

use crate::{
    Digest, MAX_FRAME, PublicKey, Received, SigningKey, State,
    wire::{self, ALGORITHM},
};

const SCHEMA: &str = "idunn.authenticated_provider_health_projection.v1";
const SIGNATURE_DOMAIN: &str = "idunn.service-identity.signature.v1";
const PURPOSE: &str = "idunn.authenticated-provider-health-projection.v1";
const SIGNER_DOMAIN: &str = "idunn.service-identity.id.v1";
const PROJECTOR: &str = "idunn-daemon";
/// How far the node's clock may be ahead of the consumer's. Such a clock makes a projection outlive its expiry by as
/// much.
const SKEW_MS: u64 = 30_000;

/// A projection. Its 28 fields are encoded as an array, so their order must not change. Times are Unix milliseconds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Projection {
    schema: String,
    id: String,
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

impl Projection {
    /// Makes an unsigned projection of an admitted statement.
    pub fn new(statement: &Received, admission: Admission) -> Self {
        let claims = statement.claims();
        let subject = &claims.subject;
        let release = claims.release.as_ref();
        Self {
            schema: SCHEMA.into(),
            id: format!("provider-health:{}", Digest::in_domain(&subject.daemon, subject.contract.as_bytes()).to_hex()),
            daemon: subject.daemon.clone(),
            contract: subject.contract.clone(),
            state: claims.state.to_string(),
            reason: format!("authenticated_provider_{}", claims.state),
            observed: claims.observed,
            admitted: admission.admitted,
            evaluated: admission.admitted,
            binding_id: admission.binding_id,
            binding_digest: admission.binding_digest.to_tagged(),
            statement_digest: statement.digest().to_tagged(),
            admission_digest: admission.digest.to_tagged(),
            provider_signer_id: statement.signer_id().into(),
            incarnation: claims.incarnation.clone(),
            sequence: claims.sequence,
            release: release.map(|release| release.id.clone()),
            release_witness: release.map(|release| release.witness.clone()),
            source_commit: release.map(|release| release.commit.clone()),
            deployment: claims.deployment.clone(),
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
    /// the statement's.
    pub fn sign(mut self, key: &SigningKey, now: u64, incarnation: &str, sequence: u64) -> Vec<u8> {
        self.evaluated = now;
        self.projector_signer_id = signer_id(&key.public());
        self.projector_incarnation = incarnation.into();
        self.projector_sequence = sequence;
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

    fn is_well_formed(&self) -> bool {
        self.schema == SCHEMA
            && self.algorithm == ALGORITHM
            && !self.private_state_exposed
            && self.state.parse::<State>().is_ok()
    }
}
