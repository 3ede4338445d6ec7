//! One TrustBinding on one node: its keys, its last admitted statement, and the verdict that follows.

use std::{sync::Arc, time::Duration};

use nodevouch_api::{BindingCheckSpec, BoundRelease, Grade, HealthEvidence, Outcome, Reason, UnitName};
use nodevouch_evidence::{
    Digest, NODE, PublicKey, Received, Refusal, State, Statement,
    projection::{Admission, Projection},
};
use nodevouch_model::{
    Clocks, Moment,
    facts::KeyFile,
    plan::{binding_digest, full_binding_digest, release_digest, subject},
};

use super::keys::{self, BoundKey, UnusableKey};
use crate::daemon::{Finding, StatementCutoff};

/// The least time between two changes of the refusal that a binding's message names. Each change doubles the wait for
/// the next. Otherwise a stream of forgeries would cause a stream of writes.
const REFUSAL_BACKOFF: Duration = Duration::from_secs(10);
/// The time that a publisher needs to be heard again after the reporter has stalled.
const CATCH_UP: Duration = Duration::from_secs(1);

/// A binding's finding, with the name and the digest under which it is reported.
#[derive(Debug)]
pub struct BindingFinding {
    pub name: String,
    pub digest: String,
    pub finding: Finding,
}

#[derive(Debug)]
pub(super) struct Binding {
    pub(super) spec: BindingCheckSpec,
    digest: String,
    keys: Result<Vec<BoundKey>, UnusableKey>,
    /// The name of another binding for the same subject.
    conflict: Option<String>,
    /// The last admitted statement, or else the reason to report while waiting for one.
    last_statement: Result<AdmittedStatement, Reason>,
    /// When the last statement was observed, or the wait for one began. `maxSilence` counts from here.
    heard_at: Moment,
    pub(super) statement_cutoff: StatementCutoff,
    /// A finding has already reported that `maxSilence` has passed.
    reported_silent: bool,
    /// A stall has already restarted the wait, and no statement has come since.
    extended_for_stall: bool,
    /// The latest refusal since the last admitted statement.
    last_refusal: Option<Refusal>,
    /// The refusal that the message names. It follows `last_refusal` with a backoff.
    reported_refusal: Option<Refusal>,
    reported_refusal_at: Moment,
    /// Starts at half of [`REFUSAL_BACKOFF`], because reporting the first refusal doubles it.
    refusal_backoff: Duration,
    /// The finding may differ from the last one that was taken.
    pub(super) changed: bool,
}

/// A statement that one of the binding's keys signed, for one of its releases.
#[derive(Debug)]
pub(super) struct Authentic {
    statement: Received,
    key: PublicKey,
}

/// An authentic statement that has also passed the clock and the chain.
#[derive(Debug)]
struct AdmittedStatement {
    authentic: Authentic,
    /// Wall-clock milliseconds.
    admitted_at: u64,
}

impl Binding {
    /// Returns the binding for `spec`. The state of `old` is kept, and its statement checked against the new spec, if
    /// it is the same object with the same subject and `keyFrom`.
    pub(super) fn update(old: Option<Self>, spec: &BindingCheckSpec, now: Moment) -> Self {
        let digest = binding_digest(spec);
        let spec = spec.clone();
        let identity = |spec: &BindingCheckSpec| (spec.object_uid.clone(), subject(spec, NODE));
        let mut binding = match old.filter(|old| identity(&old.spec) == identity(&spec)) {
            Some(old) if old.spec == spec => return old,
            Some(old) if old.spec.key_from == spec.key_from => Self { spec, digest, reported_silent: false, ..old },
            _ => Self {
                spec,
                digest,
                keys: Ok(Vec::new()),
                conflict: None,
                last_statement: Err(Reason::AwaitingHealth),
                heard_at: now,
                statement_cutoff: StatementCutoff::default(),
                reported_silent: false,
                extended_for_stall: false,
                last_refusal: None,
                reported_refusal: None,
                reported_refusal_at: Moment::default(),
                refusal_backoff: REFUSAL_BACKOFF / 2,
                changed: true,
            },
        };
        if binding.spec.key_from.is_none() {
            let keys = binding.spec.public_keys.iter().filter_map(|key| key.parse().ok());
            binding.keys = Ok(keys.map(BoundKey::new).collect());
        }
        binding.revalidate();
        binding
    }

    /// When the binding turns silent if no statement comes.
    pub(super) fn silent_at(&self) -> Moment {
        self.heard_at + Duration::from_millis(self.spec.max_silence_millis)
    }

    /// Names another binding for the same subject, or none. A change discards the last statement.
    pub(super) fn set_conflict(&mut self, conflict: Option<String>, now: Moment) {
        if self.conflict != conflict {
            self.conflict = conflict;
            self.restart_wait(Reason::AwaitingHealth, now);
        }
    }

    /// Reads the key again, if the binding has a `keyFrom`.
    pub(super) fn read_key_file(&mut self, read: impl FnOnce(&str) -> Result<KeyFile, Outcome>, now: Moment) {
        let Some(from) = &self.spec.key_from else { return };
        let file = read(&from.host_path).map_err(UnusableKey::unavailable);
        let keys = file.and_then(|file| keys::from_file(&from.host_path, file)).map(|key| vec![BoundKey::new(key)]);
        let before = std::mem::replace(&mut self.keys, keys);
        if before != self.keys {
            self.revalidate();
            // The daemon could not have been heard without a key.
            if before.is_err() {
                self.restart_wait(Reason::AwaitingHealth, now);
            }
        }
    }

    /// Voids the last statement if its key or its release is no longer bound. `maxSilence` keeps counting from it.
    fn revalidate(&mut self) {
        let is_valid = |Authentic { statement, key }: &Authentic| {
            self.keys.iter().flatten().any(|bound| bound.key == *key) && self.find_release(statement.claims()).is_ok()
        };
        if self.last_statement.as_ref().is_ok_and(|last| !is_valid(&last.authentic)) {
            self.last_statement = Err(Reason::HealthVoided);
        }
        self.changed = true;
    }

    /// Discards the last statement, and counts `maxSilence` from `now`. `reason` is reported in the meantime.
    pub(super) fn restart_wait(&mut self, reason: Reason, now: Moment) {
        self.last_statement = Err(reason);
        self.heard_at = now;
        self.reported_silent = false;
        self.changed = true;
    }

    /// Restarts the wait of a binding with no current statement, since the reporter's fault kept it from being heard.
    pub(super) fn resume_after_fault(&mut self, now: Moment) {
        if self.current(now).is_none() {
            self.restart_wait(Reason::AwaitingHealth, now);
        }
    }

    /// Restarts the wait if a stall of the reporter has used it up, since the daemon is not to blame for that silence.
    /// This happens at most once between two statements.
    pub(super) fn extend_for_stall(&mut self, now: Moment) {
        if !self.reported_silent && !self.extended_for_stall && self.silent_at() < now + CATCH_UP {
            self.restart_wait(Reason::AwaitingHealth, now);
            self.extended_for_stall = true;
        }
    }

    /// Checks a statement's signature and release. `others` are the bindings of other daemons, which are used only to
    /// give a more exact refusal.
    pub(super) fn authenticate<'a>(
        &self,
        statement: &Received,
        others: impl Iterator<Item = &'a Self>,
    ) -> Result<Authentic, Refusal> {
        let keys = self.keys.as_ref().map_err(|unusable| unusable.refusal)?;
        let is_named = |bound: &BoundKey| bound.signer_id == statement.signer_id();
        let key = match keys.iter().find(|bound| is_named(bound)) {
            Some(bound) if statement.is_signed_by(&bound.key) => bound.key,
            Some(_) => return Err(Refusal::BadSignature),
            None if keys.iter().any(|bound| statement.is_signed_by(&bound.key)) => return Err(Refusal::WrongSignerId),
            None => {
                let is_borrowed = others.flat_map(|other| other.keys.iter().flatten()).any(is_named);
                return Err(if is_borrowed { Refusal::OtherDaemonsKey } else { Refusal::WrongKey });
            }
        };
        self.find_release(statement.claims())?;
        Ok(Authentic { statement: statement.clone(), key })
    }

    /// Returns the entry of `releases` that a statement matches as a whole. `Ok(None)` if the binding lists no release,
    /// and the statement names none.
    fn find_release(&self, claims: &Statement) -> Result<Option<&BoundRelease>, Refusal> {
        let Some(claimed) = &claims.release else {
            return match (self.spec.releases.is_empty(), &claims.deployment) {
                (true, None) => Ok(None),
                (true, Some(_)) => Err(Refusal::WrongDeployment),
                (false, _) => Err(Refusal::WrongRelease),
            };
        };
        let mut same_build = self.spec.releases.iter().filter(|bound| {
            *bound.id == claimed.id
                && *bound.witness == claimed.witness
                && bound.commit.eq_ignore_ascii_case(&claimed.commit)
        });
        if same_build.clone().next().is_none() {
            return Err(Refusal::WrongRelease);
        }
        let same_deployment = same_build.find(|bound| bound.deployment.as_deref() == claims.deployment.as_deref());
        same_deployment.map(Some).ok_or(Refusal::WrongDeployment)
    }

    /// Makes an admitted statement the current one. A heartbeat that repeats the last statement changes no finding.
    pub(super) fn accept(&mut self, authentic: Authentic, clocks: Clocks) {
        let claims = authentic.statement.claims();
        let repeats = self.last_statement.as_ref().is_ok_and(|last| {
            let old = last.authentic.statement.claims();
            last.authentic.key == authentic.key
                && old.state == claims.state
                && old.unit_of_check() == claims.unit_of_check()
                && old.release == claims.release
                && old.deployment == claims.deployment
        });
        self.changed |= self.reported_silent || !repeats || self.vouches_for_ended_run();
        // Silence counts from when the statement was observed, and not from when it arrived.
        let age = Duration::from_millis(clocks.wall.saturating_sub(claims.observed));
        self.heard_at = Moment(clocks.now.0.saturating_sub(age));
        self.last_statement = Ok(AdmittedStatement { authentic, admitted_at: clocks.wall });
        self.reported_silent = false;
        self.extended_for_stall = false;
        self.last_refusal = None;
        self.reported_refusal = None;
        self.refusal_backoff = REFUSAL_BACKOFF / 2;
    }

    /// Remembers a refusal, for the message of a binding that has no current statement.
    pub(super) fn record_refusal(&mut self, refusal: Refusal) {
        self.last_refusal = Some(refusal);
    }

    /// Whether the last statement says `active` of a run that has ended. Any other state stands, since it passes
    /// nothing.
    fn vouches_for_ended_run(&self) -> bool {
        let is_active = |last: &AdmittedStatement| last.authentic.statement.claims().state == State::Active;
        !self.statement_cutoff.includes(self.heard_at) && self.last_statement.as_ref().is_ok_and(is_active)
    }

    /// Returns the last statement, unless it is older than `maxSilence`, or vouches for a run that has ended.
    fn current(&self, now: Moment) -> Option<&AdmittedStatement> {
        self.last_statement.as_ref().ok().filter(|_| now < self.silent_at() && !self.vouches_for_ended_run())
    }

    /// Returns what the current statement says. `None` if there is none.
    pub(super) fn statement(&self, now: Moment) -> Option<&Statement> {
        self.current(now).map(|current| current.authentic.statement.claims())
    }

    pub(super) fn state(&self, now: Moment) -> Option<State> {
        self.statement(now).map(|statement| statement.state)
    }

    /// Returns who has made the last statement, even if it has expired.
    fn grade(&self) -> Option<Grade> {
        let statement = self.last_statement.as_ref().ok()?.authentic.statement.claims();
        Some(if statement.unit_of_check().is_some() { Grade::CheckAuthored } else { Grade::DaemonAuthored })
    }

    /// Returns the unit of the `nodevouch health publish` that has made the last statement, if one has.
    fn publisher_unit(&self) -> Option<UnitName> {
        self.last_statement.as_ref().ok()?.authentic.statement.claims().unit_of_check()?.to_owned().try_into().ok()
    }

    /// Returns when the current statement was observed. `None` if there is none.
    pub(super) fn last_heard(&self, now: Moment) -> Option<Moment> {
        self.current(now).map(|_| self.heard_at)
    }

    /// Returns when the binding turns silent. `None` if that has been reported.
    pub(super) fn deadline(&self) -> Option<Moment> {
        (!self.reported_silent).then_some(self.silent_at())
    }

    /// Returns the finding, if it may have changed since the last call. `fault` is the reporter's own.
    pub(super) fn take_finding(&mut self, fault: Option<&Outcome>, now: Moment) -> Option<BindingFinding> {
        if !self.reported_silent && now >= self.silent_at() {
            self.reported_silent = true;
            self.changed = true;
        }
        self.update_reported_refusal(now);
        if !self.changed {
            return None;
        }
        self.changed = false;
        Some(BindingFinding {
            name: self.spec.name.clone(),
            digest: self.digest.clone(),
            finding: self.finding(fault, now),
        })
    }

    /// Puts the latest refusal in the message, if the backoff allows that or the finding is changing anyway.
    fn update_reported_refusal(&mut self, now: Moment) {
        let may_change =
            self.changed || self.reported_refusal.is_none() || now >= self.reported_refusal_at + self.refusal_backoff;
        if self.current(now).is_none() && self.reported_refusal != self.last_refusal && may_change {
            self.reported_refusal = self.last_refusal;
            self.reported_refusal_at = now;
            self.refusal_backoff = self.refusal_backoff.saturating_mul(2);
            self.changed = true;
        }
    }

    fn finding(&self, fault: Option<&Outcome>, now: Moment) -> Finding {
        let current = self.current(now).map(|current| &current.authentic);
        let release = current.and_then(|current| self.find_release(current.statement.claims()).ok().flatten());
        let node_key = if self.spec.key_from.is_some() { self.keys.iter().flatten().next() } else { None };
        let health = HealthEvidence {
            signed_by: current.map(|current| current.key.to_string()),
            node_key: node_key.map(|bound| bound.key.to_string()),
            release: release.map(|release| release.id.to_string()),
            release_digest: release.map(release_digest),
            grade: self.grade(),
            publisher_unit: self.publisher_unit(),
            lapsed: false,
        };
        let health = Some(health).filter(|health| *health != HealthEvidence::default()).map(Arc::new);
        let last_heard = (self.last_statement.is_ok() && now >= self.silent_at()).then_some(self.heard_at);
        Finding { health, last_heard, ..self.outcome(fault, now).into() }
    }

    fn outcome(&self, fault: Option<&Outcome>, now: Moment) -> Outcome {
        let daemon = &self.spec.daemon_id;
        if let Some(other) = &self.conflict {
            let message =
                format!("TrustBinding {other} has the same daemon id, contract and runtime; remove or narrow one");
            return Outcome::new(Reason::BindingConflict, message);
        }
        if let Err(unusable) = &self.keys {
            return unusable.outcome.clone();
        }
        let says = |reason, what| match self.grade() {
            Some(Grade::CheckAuthored) => Outcome::new(
                reason,
                format!("the check of {daemon} says that it {what}; {}", self.see_publishers_log()),
            ),
            _ => Outcome::new(reason, format!("{daemon} says that it {what}; see its log")),
        };
        // The reporter's own fault never hides a daemon's statement that it is unwell.
        match (self.state(now), fault) {
            (Some(State::Failed), _) => says(Reason::HealthFailed, "has failed"),
            (Some(State::Degraded), _) => says(Reason::HealthDegraded, "is degraded"),
            (None, Some(fault)) => fault.clone(),
            (Some(_), Some(fault)) if fault.reason == Reason::SocketReplaced => fault.clone(),
            (Some(State::Warming), _) => says(Reason::HealthWarming, "is warming up"),
            (Some(State::Active), _) => Reason::HealthActive.into(),
            (None, None) => self.outcome_without_statement(now),
        }
    }

    /// The outcome with no current statement: the reason for the wait while that lasts, and then `HealthSilent`.
    fn outcome_without_statement(&self, now: Moment) -> Outcome {
        let daemon = &self.spec.daemon_id;
        let seconds = self.spec.max_silence_millis as f64 / 1000.0;
        let reason = match self.last_statement {
            Err(waiting) if now < self.silent_at() => waiting,
            Ok(_) if now < self.silent_at() => Reason::HealthVoided,
            Ok(_) | Err(_) => Reason::HealthSilent,
        };
        let what = match reason {
            Reason::HealthSilent => format!("no statement from {daemon} has been admitted in {seconds} s"),
            Reason::HealthVoided if self.vouches_for_ended_run() => {
                format!("the process that {daemon}'s last statement was about has ended")
            }
            Reason::HealthVoided => format!("the key or the release of {daemon}'s last statement is no longer bound"),
            Reason::ClockStepped => format!("the node's clock was stepped, and {daemon} has not been heard since"),
            _ => format!("waiting for a statement from {daemon}"),
        };
        let detail = match self.reported_refusal {
            Some(refusal) => format!("; the last was refused as {refusal}: {}", refusal.explain()),
            None if reason == Reason::HealthSilent => format!("; {}", self.see_publishers_log()),
            None => String::new(),
        };
        Outcome::new(reason, what + &detail)
    }

    fn see_publishers_log(&self) -> String {
        let unit = self.publisher_unit().map(|unit| format!(", {unit}")).unwrap_or_default();
        format!("see the log of its publisher{unit}")
    }

    /// Returns the unsigned projection of the current statement. `None` if there is none.
    pub(super) fn projection(&self, now: Moment) -> Option<Projection> {
        let AdmittedStatement { authentic, admitted_at } = self.current(now)?;
        let statement = &authentic.statement;
        let binding_digest = full_binding_digest(&self.spec);
        let admission = format!("{} {} {admitted_at}", binding_digest.to_tagged(), statement.digest().to_tagged());
        let admission = Admission {
            admitted: *admitted_at,
            binding_id: self.spec.name.clone(),
            binding_digest,
            digest: Digest::in_domain("nodevouch.admission.v1", admission.as_bytes()),
            expires: statement.claims().observed.saturating_add(self.spec.max_silence_millis),
        };
        Some(Projection::new(statement, admission))
    }
}
