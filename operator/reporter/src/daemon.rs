//! Gathers and judges one daemon: its identity, its receipts, and its unit as a transition sees it.

use std::{path::Path, sync::Arc};

use nodevouch_api::{
    DeclarationKey, DropInUnsupported, IdentityCheckSpec, Kind, Reason, ReceiptCheckSpec, UnitEvidence, UnitState,
    Verdict,
};
use nodevouch_host::{Host, clocks, now};
use nodevouch_model::{
    Clocks, Moment, change,
    facts::DaemonFacts,
    init::InitSystem,
    observer::UnitSnapshot,
    plan::{identity_digest, receipt_digest},
};
use nodevouch_verify::daemon::{
    Finding, History, RECHECK, ReceiptInput, judge_session, overrides,
    overrides::{Context, LastUp, Mask},
    unit,
};

use crate::{Verified, journal::Relay};

pub(crate) struct Daemon {
    pub(crate) identity: IdentityCheckSpec,
    pub(crate) receipts: Vec<ReceiptCheckSpec>,
    pub(crate) accepts_stop: bool,
    history: History,
    pub(crate) last_up: LastUp,
    /// Its unit at the last look, without the verdicts.
    pub(crate) look: Option<UnitSnapshot>,
    mask: Option<Mask>,
    pub(crate) looked: Moment,
    pub(crate) due: Moment,
}

impl Daemon {
    /// `old` is what had its name before.
    pub(crate) fn new(
        old: Option<Self>,
        identity: IdentityCheckSpec,
        receipts: Vec<ReceiptCheckSpec>,
        accepts_stop: bool,
    ) -> Self {
        let due = Moment::default();
        match old {
            Some(old) if (&old.identity, &old.receipts, old.accepts_stop) == (&identity, &receipts, accepts_stop) => {
                old
            }
            // An edit does not make a crash loop forgotten.
            Some(old) if located(&old.identity) == located(&identity) => {
                Self { identity, receipts, accepts_stop, due, ..old }
            }
            _ => {
                let (history, last_up, look, mask) = Default::default();
                Self { identity, receipts, accepts_stop, history, last_up, look, mask, looked: due, due }
            }
        }
    }

    /// What is reported of one of its checks.
    pub(crate) fn masked(&self, mut finding: Finding) -> Finding {
        // A run that has never been admitted may have the wrong key or release, which no restart cures.
        if finding.last_heard.is_some() && finding.last_heard >= self.look.as_ref().and_then(|look| look.started) {
            Arc::make_mut(finding.health.get_or_insert_default()).lapsed = true;
        }
        Finding { outcome: self.mask.as_ref().map_or(finding.outcome, |mask| mask.outcome.clone()), ..finding }
    }

    /// Its receipts, and then its identity.
    pub(crate) async fn verify(&mut self, host: &mut Host, relay: &Relay) -> Vec<Verified> {
        let (key, digest) =
            (DeclarationKey::new(Kind::DaemonIdentity, &self.identity.name), identity_digest(&self.identity));
        if self.identity.registration.as_ref().is_some_and(|registration| registration.session) {
            let facts = host.conformance(&self.identity, None).await;
            (self.looked, self.due) = (now(), now() + RECHECK);
            let finding = facts.map_or_else(Finding::from, |facts| judge_session(&self.identity, &facts));
            return vec![Verified { key, digest, finding }];
        }
        let (began, facts) = (clocks(), host.daemon(&self.identity).await);
        self.looked = now();
        let (identity, due) = match &facts {
            Ok(facts) => self.history.judge(&self.identity, facts),
            Err(fault) => (fault.clone().into(), self.looked + RECHECK / 5),
        };
        self.due = due;
        let (mut verified, bare) = (Vec::new(), identity.outcome.reason);
        for proof in &self.receipts {
            let judged = match &facts {
                Ok(facts) => {
                    judge_receipt(host, proof, (&self.identity, &identity), facts, &mut self.history, &mut self.due)
                        .await
                }
                Err(_) => Err(identity.clone()),
            };
            let (key, digest) =
                (DeclarationKey::new(Kind::StartupReceipt, &proof.name), receipt_digest(&self.identity, proof));
            verified.push(Verified { key, digest, finding: judged.unwrap_or_else(|finding| finding) });
        }
        // After the receipts, which speak of the process whatever its sandbox.
        let finding = match &facts {
            Ok(facts) if self.identity.conformance.is_some() || !self.identity.replaces.is_empty() => {
                match host.conformance(&self.identity, Some(facts)).await {
                    Ok(more) => self.history.conform(&self.identity, facts, &more, identity),
                    Err(_) if identity.outcome.verdict() == Verdict::Failed => identity,
                    Err(fault) => fault.into(),
                }
            }
            _ => identity,
        };
        (self.look, self.mask) = (None, None);
        if let Ok(facts) = &facts {
            let findings = finding.conformance.as_ref().map(|it| it.findings.clone()).unwrap_or_default();
            let look = self.see(host, relay, facts, (bare, began)).await;
            self.look = look.map(|look| UnitSnapshot { sound: bare.verdict() == Verdict::Verified, findings, ..look });
        }
        self.due = self.mask.iter().filter_map(|mask| mask.ends).fold(self.due, Moment::min);
        let unit = self.look.as_ref().map(|look| reported(&look.unit, bare).into());
        verified.push(Verified { key, digest, finding: Finding { unit, ..finding } });
        verified.into_iter().map(|one| Verified { finding: self.masked(one.finding), ..one }).collect()
    }

    /// Also sets the mask. `bare` is the identity's reason before its conformance, as it was after `began`.
    async fn see(
        &mut self,
        host: &mut Host,
        relay: &Relay,
        facts: &DaemonFacts,
        (bare, began): (Reason, Clocks),
    ) -> Option<UnitSnapshot> {
        let (standing, boot_id) = (&relay.standing, host.boot_id().ok()?.to_owned());
        let stopped_dependents =
            facts.supervisor.unit().map_or(&[][..], |unit| standing.took_down(&unit.qualified_name(), &boot_id));
        let reach = host.reach(&self.identity, facts, stopped_dependents).await;
        let whole = reach.is_ok();
        let mut look = unit::snapshot(facts, reach.unwrap_or_default())?;
        let unit = &mut look.unit;
        self.last_up.observe(unit, facts, began.now);
        let context = Context { standing, boot_id: &boot_id, clocks: began, accepts_stop: self.accepts_stop };
        self.mask = overrides::apply(unit, bare, self.last_up, context);
        unit.unchangeable = match look.init == InitSystem::Systemd && unit.name.ends_with(".service") {
            true => relay.read_only.then_some(DropInUnsupported::ReadOnly),
            false => Some(DropInUnsupported::NeedsSystemd),
        };
        if unit.unchangeable != Some(DropInUnsupported::NeedsSystemd) {
            let (mut all, path) = (standing.generations(&unit.name), change::path(&unit.name));
            let found = host.more_files(&self.identity.name).ok()?.text(Path::new(&path)).ok()?;
            all.edited = found != change::render(all.current, &change::settings(&all, all.current));
            unit.generations = Some(all).filter(|all| *all != Default::default());
        }
        whole.then_some(look)
    }
}

/// A crash loop must not cost a write for each of its runs.
fn reported(unit: &UnitEvidence, reason: Reason) -> UnitEvidence {
    match reason == Reason::CrashLooping && !unit.state.is_down() {
        true => UnitEvidence { state: UnitState::Respawning, invocation_id: None, ..unit.clone() },
        false => unit.clone(),
    }
}

/// What says which process is the daemon.
fn located(identity: &IdentityCheckSpec) -> impl PartialEq {
    (&identity.unit, &identity.pid_file, &identity.receipt)
}

/// An error is a finding that was reached early. `due` is brought forward if the finding can change by time alone.
async fn judge_receipt(
    host: &mut Host,
    proof: &ReceiptCheckSpec,
    identity: (&IdentityCheckSpec, &Finding),
    daemon: &DaemonFacts,
    history: &mut History,
    due: &mut Moment,
) -> Result<Finding, Finding> {
    let receipts = host.receipts(proof)?;
    let case = ReceiptInput { proof, identity, daemon, receipts: receipts.as_ref() };
    *due = case.awaited_until().map_or(*due, |until| until.min(*due));
    let subject = case.subject(history)?;
    Ok(case.judge(subject, &host.receipt(proof, daemon, subject.main).await?, history))
}
