//! One TrustBinding on one node: its keys, the statement that it holds, and the verdict that follows.

use std::{sync::Arc, time::Duration};

use nodevouch_api::{BindingCheckSpec, BoundRelease, HealthEvidence, Outcome, Reason};
use nodevouch_evidence::{
    Digest, KeyError, NODE, PublicKey, Received, Refusal, State, Statement,
    projection::{Admission, Projection},
};
use nodevouch_model::{
    Clocks, Moment,
    facts::KeyFile,
    plan::{binding_digest, release_digest, subject, whole_binding_digest},
    trust::{anyone_can_read, only_root_can_change},
};

use crate::daemon::Finding;

/// The refusal that a message names changes no more often, and each change doubles the wait for the next. Otherwise a
/// stream of forgeries would be a stream of writes.
const REFUSAL_GAP: Duration = Duration::from_secs(10);
/// The time that a publisher needs to be heard again after the reporter has stalled.
const CATCH_UP: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct Binding {
    pub(super) proof: BindingCheckSpec,
    digest: String,
    /// Each with its signer id.
    keys: Result<Vec<(PublicKey, String)>, (Refusal, Outcome)>,
    /// Another binding for the same subject.
    rival: Option<String>,
    /// Or else the reason for awaiting one.
    held: Result<Held, Reason>,
    /// When the last statement was observed, or the wait for one began.
    heard_at: Moment,
    told_silent: bool,
    /// A stall has already put off the silence, and no statement has come since.
    excused: bool,
    last_refusal: Option<Refusal>,
    told_refusal: (Option<Refusal>, Moment),
    refusal_gap: Duration,
    pub(super) news: bool,
}

/// A statement that one of the binding's keys signed, for one of its releases.
#[derive(Debug)]
pub(super) struct Authentic {
    statement: Received,
    key: PublicKey,
}

#[derive(Debug)]
struct Held {
    authentic: Authentic,
    admitted: u64,
}

fn with_id(key: PublicKey) -> (PublicKey, String) {
    (key, key.signer_id())
}

impl Binding {
    /// What `old` holds is judged anew, if it is the same object and has the same subject.
    pub(super) fn update(old: Option<Self>, proof: &BindingCheckSpec, now: Moment) -> Self {
        let (digest, proof) = (binding_digest(proof), proof.clone());
        let identity = |proof: &BindingCheckSpec| (proof.object_uid.clone(), subject(proof, NODE));
        let mut binding = match old.filter(|old| identity(&old.proof) == identity(&proof)) {
            Some(old) if old.proof == proof => return old,
            Some(old) if old.proof.key_from == proof.key_from => Self { proof, digest, told_silent: false, ..old },
            _ => Self {
                proof,
                digest,
                keys: Ok(Vec::new()),
                rival: None,
                held: Err(Reason::AwaitingHealth),
                heard_at: now,
                told_silent: false,
                excused: false,
                last_refusal: None,
                told_refusal: (None, Moment::default()),
                refusal_gap: REFUSAL_GAP / 2,
                news: true,
            },
        };
        if binding.proof.key_from.is_none() {
            let keys = binding.proof.public_keys.iter().filter_map(|key| key.parse().ok());
            binding.keys = Ok(keys.map(with_id).collect());
        }
        binding.reconsider();
        binding
    }

    fn silent_at(&self) -> Moment {
        self.heard_at + Duration::from_millis(self.proof.max_silence_millis)
    }

    pub(super) fn set_rival(&mut self, rival: Option<String>, now: Moment) {
        if std::mem::replace(&mut self.rival, rival) != self.rival {
            self.await_anew(Reason::AwaitingHealth, now);
        }
    }

    pub(super) fn read_key_file(&mut self, read: impl FnOnce(&str) -> Result<KeyFile, Outcome>, now: Moment) {
        let Some(from) = &self.proof.key_from else { return };
        let file = read(&from.host_path).map_err(|fault| (Refusal::KeyUnavailable, fault));
        let keys = file.and_then(|file| node_key(&from.host_path, file)).map(|key| vec![with_id(key)]);
        let before = std::mem::replace(&mut self.keys, keys);
        if before != self.keys {
            self.reconsider();
            // The daemon could not have been heard without a key.
            if before.is_err() {
                self.await_anew(Reason::AwaitingHealth, now);
            }
        }
    }

    /// Voids the statement that is held, if its key or its release is gone. The silence clock runs on.
    fn reconsider(&mut self) {
        let stands = |Authentic { statement, key }: &Authentic| {
            self.keys.iter().flatten().any(|(bound, _)| bound == key) && self.release(statement.claims()).is_ok()
        };
        if self.held.as_ref().is_ok_and(|held| !stands(&held.authentic)) {
            self.held = Err(Reason::HealthVoided);
        }
        self.news = true;
    }

    pub(super) fn await_anew(&mut self, why: Reason, now: Moment) {
        (self.held, self.heard_at, self.told_silent, self.news) = (Err(why), now, false, true);
    }

    /// The daemon could not have been heard until now.
    pub(super) fn listen_anew(&mut self, now: Moment) {
        if self.current(now).is_none() {
            self.await_anew(Reason::AwaitingHealth, now);
        }
    }

    /// The daemon is not to blame for a silence in which the reporter was not listening.
    pub(super) fn excuse(&mut self, now: Moment) {
        if !self.told_silent && !self.excused && self.silent_at() < now + CATCH_UP {
            self.await_anew(Reason::AwaitingHealth, now);
            self.excused = true;
        }
    }

    /// `others` are the bindings of other daemons, which only sharpen the reason for a refusal.
    pub(super) fn authenticate<'a>(
        &self,
        statement: &Received,
        others: impl Iterator<Item = &'a Self>,
    ) -> Result<Authentic, Refusal> {
        let keys = self.keys.as_ref().map_err(|(refusal, _)| *refusal)?;
        let is_named = |(_, id): &&(PublicKey, String)| id == statement.signer_id();
        let key = match keys.iter().find(is_named) {
            Some((key, _)) if statement.is_signed_by(key) => *key,
            Some(_) => return Err(Refusal::BadSignature),
            None if keys.iter().any(|(key, _)| statement.is_signed_by(key)) => return Err(Refusal::WrongSignerId),
            None => {
                let borrowed = others.flat_map(|other| other.keys.iter().flatten()).find(is_named);
                return Err(borrowed.map_or(Refusal::WrongKey, |_| Refusal::OtherDaemonsKey));
            }
        };
        self.release(statement.claims()).map(|_| Authentic { statement: statement.clone(), key })
    }

    fn release(&self, claims: &Statement) -> Result<Option<&BoundRelease>, Refusal> {
        let Some(claimed) = &claims.release else {
            return match (self.proof.releases.is_empty(), &claims.deployment) {
                (true, None) => Ok(None),
                (true, Some(_)) => Err(Refusal::WrongDeployment),
                (false, _) => Err(Refusal::WrongRelease),
            };
        };
        let mut listed = self.proof.releases.iter().filter(|bound| {
            *bound.id == claimed.id
                && *bound.witness == claimed.witness
                && bound.commit.eq_ignore_ascii_case(&claimed.commit)
        });
        listed.clone().next().ok_or(Refusal::WrongRelease)?;
        let whole = listed.find(|bound| bound.deployment.as_deref() == claims.deployment.as_deref());
        whole.map(Some).ok_or(Refusal::WrongDeployment)
    }

    pub(super) fn hold(&mut self, authentic: Authentic, clocks: Clocks) {
        let claims = authentic.statement.claims();
        let repeats = self.held.as_ref().is_ok_and(|Held { authentic: before, .. }| {
            let old = before.statement.claims();
            before.key == authentic.key
                && (old.state, &old.release, &old.deployment) == (claims.state, &claims.release, &claims.deployment)
        });
        self.news |= self.told_silent || !repeats;
        let age = Duration::from_millis(clocks.wall.saturating_sub(claims.observed));
        self.heard_at = Moment(clocks.now.0.saturating_sub(age));
        (self.told_silent, self.excused, self.last_refusal, self.told_refusal.0) = (false, false, None, None);
        (self.held, self.refusal_gap) = (Ok(Held { authentic, admitted: clocks.wall }), REFUSAL_GAP / 2);
    }

    pub(super) fn refused(&mut self, refusal: Refusal) {
        self.last_refusal = Some(refusal);
    }

    fn current(&self, now: Moment) -> Option<&Held> {
        self.held.as_ref().ok().filter(|_| now < self.silent_at())
    }

    pub(super) fn heard(&self, now: Moment) -> Option<Moment> {
        self.current(now).map(|_| self.heard_at)
    }

    pub(super) fn deadline(&self) -> Option<Moment> {
        (!self.told_silent).then_some(self.silent_at())
    }

    /// The name, digest and finding, if the finding may have changed since the last call.
    pub(super) fn news(&mut self, fault: Option<&Outcome>, now: Moment) -> Option<(String, String, Finding)> {
        if !self.told_silent && now >= self.silent_at() {
            (self.told_silent, self.news) = (true, true);
        }
        let (told, at) = self.told_refusal;
        let may_change = self.news || told.is_none() || now >= at + self.refusal_gap;
        if self.current(now).is_none() && told != self.last_refusal && may_change {
            (self.told_refusal, self.news) = ((self.last_refusal, now), true);
            self.refusal_gap = self.refusal_gap.saturating_mul(2);
        }
        std::mem::take(&mut self.news).then(|| (self.proof.name.clone(), self.digest.clone(), self.finding(fault, now)))
    }

    fn finding(&self, fault: Option<&Outcome>, now: Moment) -> Finding {
        let current = self.current(now).map(|held| &held.authentic);
        let release = current.and_then(|current| self.release(current.statement.claims()).ok().flatten());
        let node_key = self.keys.iter().flatten().find(|_| self.proof.key_from.is_some());
        let health = HealthEvidence {
            signed_by: current.map(|current| current.key.to_string()),
            node_key: node_key.map(|(key, _)| key.to_string()),
            release: release.map(|release| release.id.to_string()),
            release_digest: release.map(release_digest),
            lapsed: false,
        };
        let health = Some(health).filter(|health| *health != HealthEvidence::default()).map(Arc::new);
        let last_heard = (self.held.is_ok() && current.is_none()).then_some(self.heard_at);
        Finding { health, last_heard, ..self.outcome(fault, now).into() }
    }

    fn outcome(&self, fault: Option<&Outcome>, now: Moment) -> Outcome {
        let daemon = &self.proof.daemon_id;
        if let Some(rival) = &self.rival {
            let message =
                format!("TrustBinding {rival} has the same daemon id, contract and runtime; remove or narrow one");
            return Outcome::new(Reason::BindingConflict, message);
        }
        if let Err((_, outcome)) = &self.keys {
            return outcome.clone();
        }
        let says = |reason, what| Outcome::new(reason, format!("{daemon} says that it {what}; see its log"));
        match (self.current(now).map(|held| held.authentic.statement.claims().state), fault) {
            (Some(State::Failed), _) => says(Reason::HealthFailed, "has failed"),
            (Some(State::Degraded), _) => says(Reason::HealthDegraded, "is degraded"),
            (None, Some(fault)) => fault.clone(),
            (Some(_), Some(fault)) if fault.reason == Reason::SocketReplaced => fault.clone(),
            (Some(State::Warming), _) => says(Reason::HealthWarming, "is warming up"),
            (Some(State::Active), _) => Reason::HealthActive.into(),
            (None, None) => self.unheard(now),
        }
    }

    fn unheard(&self, now: Moment) -> Outcome {
        let (daemon, seconds) = (&self.proof.daemon_id, self.proof.max_silence_millis as f64 / 1000.0);
        let reason =
            self.held.as_ref().err().filter(|_| now < self.silent_at()).map_or(Reason::HealthSilent, |why| *why);
        let what = match reason {
            Reason::HealthSilent => format!("no statement from {daemon} has been admitted in {seconds} s"),
            Reason::HealthVoided => format!("the key or the release of {daemon}'s last statement is no longer bound"),
            Reason::ClockStepped => format!("the node's clock was stepped, and {daemon} has not been heard since"),
            _ => format!("waiting for a statement from {daemon}"),
        };
        let more = match self.told_refusal.0 {
            Some(refusal) => format!("; the last was refused as {refusal}: {}", refusal.explain()),
            None if reason == Reason::HealthSilent => "; see the log of its publisher".into(),
            None => String::new(),
        };
        Outcome::new(reason, what + &more)
    }

    pub(super) fn projection(&self, now: Moment) -> Option<Projection> {
        let Held { authentic: Authentic { statement, .. }, admitted } = self.current(now)?;
        let binding_digest = whole_binding_digest(&self.proof);
        let admission = format!("{} {} {admitted}", binding_digest.to_tagged(), statement.digest().to_tagged());
        let admission = Admission {
            admitted: *admitted,
            binding_id: self.proof.name.clone(),
            binding_digest,
            digest: Digest::in_domain("nodevouch.admission.v1", admission.as_bytes()),
            expires: statement.claims().observed.saturating_add(self.proof.max_silence_millis),
        };
        Some(Projection::new(statement, admission))
    }
}

/// The file's content is never repeated: the path may lead to anything.
fn node_key(path: &str, file: KeyFile) -> Result<PublicKey, (Refusal, Outcome)> {
    let unusable = |reason, message| (Refusal::KeyUnavailable, Outcome::new(reason, message));
    match file {
        KeyFile::Missing => {
            let message = format!("{path} does not exist; run nodevouch keygen on the node, or correct spec.keyFrom");
            Err(unusable(Reason::KeyFileMissing, message))
        }
        KeyFile::NotRegular => Err(unusable(Reason::KeyFileInvalid, format!("{path} is not a regular file"))),
        KeyFile::Found { key, labelled, trail } => {
            only_root_can_change(path, &trail).map_err(|message| unusable(Reason::KeyFileUntrusted, message))?;
            // A key is shown in the NodeReport, and half of all 32-byte secrets read as one.
            if !labelled && !anyone_can_read(&trail) {
                let message = format!(
                    "{path} is not PEM or an OpenSSH line, and not everyone may read it, so it may be a secret"
                );
                return Err(unusable(Reason::KeyFileInvalid, message));
            }
            key.map(|key| *key).map_err(|error| {
                let (refusal, outcome) = unusable(Reason::KeyFileInvalid, format!("{path} {error}"));
                (if error == KeyError::Weak { Refusal::WeakKey } else { refusal }, outcome)
            })
        }
    }
}
