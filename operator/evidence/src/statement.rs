//! A statement: what a daemon says of its own health, under its own key.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use strum::{Display, EnumString, IntoStaticStr};

use crate::{
    Digest, MAX_FRAME, PublicKey, Refusal, SigningKey,
    wire::{self, ALGORITHM},
};

pub(crate) const SCHEMA: &str = "idunn.signed_daemon_health.v1";
const UNSIGNED_SCHEMA: &str = "idunn.daemon_health";
const SIGNATURE_DOMAIN: &str = "gamecult.provider-health.signature.v1";
const SIGNER_DOMAIN: &str = "gamecult.provider-health.identity.v1";
/// The prefix that marks an incarnation as that of `nodevouch health publish`, since a statement has no field for who
/// made it. The whole incarnation is `health-publish/UNIT/RANDOM`.
pub(crate) const CHECK_PUBLISHER: &str = "health-publish/";
const MAX_IDENTIFIER: usize = 256;
pub(crate) const MAX_DETAIL: usize = 512;

/// A value that no statement may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the {field} must {must}")]
pub struct InvalidField {
    field: &'static str,
    must: &'static str,
}

fn require(holds: bool, field: &'static str, must: &'static str) -> Result<(), InvalidField> {
    if holds { Ok(()) } else { Err(InvalidField { field, must }) }
}

/// Checks that `text` is a valid id or name. `field` is for the error.
pub(crate) fn validate_identifier(field: &'static str, text: &str) -> Result<(), InvalidField> {
    let holds = !text.trim().is_empty() && text.len() <= MAX_IDENTIFIER && !text.contains(char::is_control);
    require(holds, field, "be at most 256 bytes, not blank, and free of control characters")
}

/// The daemon that a statement is about. Its TrustBinding must name the same three values.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject {
    pub daemon: String,
    /// Names what the daemon checks before it calls itself active.
    pub contract: String,
    /// Names this one running copy of the daemon.
    pub runtime: String,
}

impl Subject {
    /// Makes a subject. Each value must be at most 256 bytes, not blank, and free of control characters.
    pub fn new(daemon: &str, contract: &str, runtime: &str) -> Result<Self, InvalidField> {
        let subject = Self { daemon: daemon.into(), contract: contract.into(), runtime: runtime.into() };
        subject.validate().map(|()| subject)
    }

    fn validate(&self) -> Result<(), InvalidField> {
        validate_identifier("daemon id", &self.daemon)?;
        validate_identifier("health contract", &self.contract)?;
        validate_identifier("source runtime", &self.runtime)
    }
}

/// A daemon's state of health. Only `Active` is Verified. States compare from worst to best, so `min` picks the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum State {
    Failed,
    Degraded,
    Warming,
    Active,
}

impl Ord for State {
    fn cmp(&self, other: &Self) -> Ordering {
        let rank = |state: &Self| match state {
            Self::Failed => 0,
            Self::Degraded => 1,
            Self::Warming => 2,
            Self::Active => 3,
        };
        u8::cmp(&rank(self), &rank(other))
    }
}

impl PartialOrd for State {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The build of the daemon that makes a statement.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Release {
    pub id: String,
    /// `sha256-` and 64 lower-case hex digits.
    pub witness: String,
    /// 40 hex digits.
    pub commit: String,
}

impl Release {
    /// Makes a release, and checks the form of each value.
    pub fn new(id: &str, witness: &str, commit: &str) -> Result<Self, InvalidField> {
        let release = Self { id: id.into(), witness: witness.into(), commit: commit.into() };
        release.validate().map(|()| release)
    }

    fn validate(&self) -> Result<(), InvalidField> {
        validate_identifier("release id", &self.id)?;
        let digest = Digest::from_tagged(&self.witness).is_some();
        require(digest, "release witness", "be sha256- and 64 lower-case hex digits")?;
        let commit = self.commit.len() == 40 && self.commit.bytes().all(|digit| digit.is_ascii_hexdigit());
        require(commit, "source commit", "be 40 hex digits")
    }
}

/// One statement, unsigned. A daemon that uses the publisher never has to make one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statement {
    pub subject: Subject,
    pub state: State,
    /// At most 512 bytes. It never leaves the node.
    pub detail: String,
    /// Different for each run of the publisher.
    pub incarnation: String,
    /// Rises from 1 within an incarnation.
    pub sequence: u64,
    /// Unix time, in milliseconds.
    pub observed: u64,
    pub release: Option<Release>,
    pub deployment: Option<String>,
}

impl Statement {
    /// For a statement from `nodevouch health publish`, returns the unit in which that command runs, which is empty if
    /// there is none. `None` for the daemon's own statement.
    pub fn unit_of_check(&self) -> Option<&str> {
        Some(self.incarnation.strip_prefix(CHECK_PUBLISHER)?.rsplit_once('/')?.0)
    }
}

/// A statement as it is sent. Its 17 fields are encoded as an array, so their order must not change.
#[derive(Serialize, Deserialize)]
struct WireStatement<'a> {
    schema: &'a str,
    daemon: &'a str,
    contract: &'a str,
    runtime: &'a str,
    state: &'a str,
    detail: &'a str,
    signer: &'a str,
    incarnation: &'a str,
    sequence: u64,
    observed: u64,
    release: Option<&'a str>,
    witness: Option<&'a str>,
    commit: Option<&'a str>,
    deployment: Option<&'a str>,
    algorithm: &'a str,
    signature: Option<ByteBuf>,
    private_state_exposed: bool,
}

impl PublicKey {
    /// Returns the id by which a statement names this key.
    pub fn signer_id(&self) -> String {
        Digest::in_domain(SIGNER_DOMAIN, self.as_bytes()).to_hex()
    }
}

impl Statement {
    /// Validates and signs the statement, and returns the bytes to send.
    pub fn sign(&self, key: &SigningKey) -> Result<Vec<u8>, InvalidField> {
        self.validate()?;
        let release = self.release.as_ref();
        let signer = key.public().signer_id();
        let mut fields = WireStatement {
            schema: SCHEMA,
            daemon: &self.subject.daemon,
            contract: &self.subject.contract,
            runtime: &self.subject.runtime,
            state: self.state.into(),
            detail: &self.detail,
            signer: &signer,
            incarnation: &self.incarnation,
            sequence: self.sequence,
            observed: self.observed,
            release: release.map(|release| &*release.id),
            witness: release.map(|release| &*release.witness),
            commit: release.map(|release| &*release.commit),
            deployment: self.deployment.as_deref(),
            algorithm: ALGORITHM,
            signature: Some(ByteBuf::new()),
            private_state_exposed: false,
        };
        fields.signature = Some(key.sign(&wire::signed_bytes(SIGNATURE_DOMAIN, SCHEMA, &fields)).into());
        Ok(wire::encode(&fields))
    }

    fn validate(&self) -> Result<(), InvalidField> {
        self.subject.validate()?;
        require(self.detail.len() <= MAX_DETAIL, "detail", "be at most 512 bytes")?;
        validate_identifier("incarnation", &self.incarnation)?;
        require(self.sequence > 0, "sequence", "start from 1")?;
        if let Some(release) = &self.release {
            release.validate()?;
        }
        if let Some(deployment) = &self.deployment {
            validate_identifier("deployment id", deployment)?;
        }
        Ok(())
    }
}

/// A well-formed statement whose signature has not been checked.
#[derive(Clone, Debug)]
pub struct Received {
    claims: Statement,
    signer_id: String,
    signature: ByteBuf,
    signed: Vec<u8>,
    bytes: Vec<u8>,
}

/// Returns why a schema's id is refused, or `None` for that of a signed statement. Idunn writes an id with or without
/// its version.
pub(crate) fn refuse_schema(schema: &str) -> Option<Refusal> {
    match schema.strip_suffix(".v1").unwrap_or(schema) {
        UNSIGNED_SCHEMA => Some(Refusal::UnsignedDiagnostic),
        bare => (SCHEMA.strip_suffix(".v1") != Some(bare)).then_some(Refusal::WrongSchema),
    }
}

/// Whether these bytes are a statement whose signature is encoded as an array of integers.
fn has_array_signature(bytes: &[u8]) -> bool {
    let Ok(WireStatement { signature: Some(signature), private_state_exposed, .. }) = wire::decode(bytes) else {
        return false;
    };
    bytes.ends_with(&[wire::encode(&signature.into_vec()), wire::encode(&private_state_exposed)].concat())
}

impl Received {
    /// Decodes a statement, and checks its form but not its signature.
    pub fn decode(bytes: &[u8]) -> Result<Self, Refusal> {
        if bytes.len() > MAX_FRAME {
            return Err(Refusal::TooLarge);
        }
        if let Some(other) = wire::leading_strings(bytes).next().filter(|schema| *schema != SCHEMA) {
            return Err(refuse_schema(other).unwrap_or(Refusal::WrongSchema));
        }
        let mut fields: WireStatement = wire::decode_canonical(bytes)
            .map_err(|refusal| if has_array_signature(bytes) { Refusal::SignatureIsArray } else { refusal })?;
        let release = match (fields.release, fields.witness, fields.commit) {
            (Some(id), Some(witness), Some(commit)) => {
                Some(Release { id: id.into(), witness: witness.into(), commit: commit.into() })
            }
            (None, None, None) => None,
            _ => return Err(Refusal::InvalidField),
        };
        let claims = Statement {
            subject: Subject {
                daemon: fields.daemon.into(),
                contract: fields.contract.into(),
                runtime: fields.runtime.into(),
            },
            state: fields.state.parse().map_err(|_| Refusal::InvalidField)?,
            detail: fields.detail.into(),
            incarnation: fields.incarnation.into(),
            sequence: fields.sequence,
            observed: fields.observed,
            release,
            deployment: fields.deployment.map(Into::into),
        };
        if fields.private_state_exposed || claims.validate().is_err() {
            return Err(Refusal::InvalidField);
        }
        // The signature covers the statement with an empty signature in its place.
        let signature = fields.signature.replace(ByteBuf::new());
        let signature = signature.filter(|signature| !signature.is_empty() && fields.algorithm == ALGORITHM);
        Ok(Self {
            claims,
            signer_id: fields.signer.into(),
            signature: signature.ok_or(Refusal::Unsigned)?,
            signed: wire::signed_bytes(SIGNATURE_DOMAIN, SCHEMA, &fields),
            bytes: bytes.to_vec(),
        })
    }

    /// Returns the daemon id in `bytes` even if they do not decode, so that a refusal can be reported for that daemon.
    pub fn daemon_in(bytes: &[u8]) -> Option<&str> {
        wire::leading_strings(bytes).nth(1)
    }

    /// Returns what the statement says. Anyone could have written it, unless [`Self::is_signed_by`] says otherwise.
    pub fn claims(&self) -> &Statement {
        &self.claims
    }

    /// Returns the id of the key that the statement claims to be signed by.
    pub fn signer_id(&self) -> &str {
        &self.signer_id
    }

    /// Verifies the signature, strictly. It does not compare the signer id.
    pub fn is_signed_by(&self, key: &PublicKey) -> bool {
        key.verifies(&self.signed, &self.signature)
    }

    /// Returns the bytes that the signature covers, and the signature.
    pub fn signed_parts(&self) -> (&[u8], &[u8]) {
        (&self.signed, &self.signature)
    }

    /// Returns the statement as it was sent.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Returns the digest of [`Self::bytes`].
    pub fn digest(&self) -> Digest {
        Digest::of(&self.bytes)
    }
}
