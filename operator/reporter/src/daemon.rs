//! Reads and judges one daemon: its identity, its receipts, and the snapshot of its unit for transitions.

use std::{collections::BTreeSet, path::Path, sync::Arc};

use nodevouch_api::{
    DeclarationKey, DropInUnsupported, IdentityCheckSpec, Kind, Outcome, Reason, ReceiptCheckSpec, UnitEvidence,
    UnitState, Verdict,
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
    overrides::{Context, LastUp, OverrideOutcome},
    unit,
};

use crate::{journal::JournalReader, source::DeclarationFinding};

/// One DaemonIdentity and its StartupReceipts, with what the reporter remembers of the daemon.
pub(crate) struct Daemon {
    pub(crate) identity: IdentityCheckSpec,
    pub(crate) receipts: Vec<ReceiptCheckSpec>,
    /// A clean stop with no one on record counts as an inferred override.
    pub(crate) accepts_stop: bool,
    history: History,
    pub(crate) last_up: LastUp,
    /// The unit at the last verification, without the verdicts.
    pub(crate) snapshot: Option<UnitSnapshot>,
    /// What the daemon's override, if it has one, puts in place of its outcomes.
    override_outcome: Option<OverrideOutcome>,
    /// When the daemon was last read.
    pub(crate) checked_at: Moment,
    /// When the daemon must be read again.
    pub(crate) due: Moment,
}

impl Daemon {
    /// Returns the daemon for these specs. `old` is the daemon that had the same name before, if any. A daemon that is
    /// new or edited is due at once.
    pub(crate) fn new(
        old: Option<Self>,
        identity: IdentityCheckSpec,
        receipts: Vec<ReceiptCheckSpec>,
        accepts_stop: bool,
    ) -> Self {
        let due = Moment::default();
        match old {
            Some(old) if old.identity == identity && old.receipts == receipts && old.accepts_stop == accepts_stop => {
                old
            }
            // Keep the history, so that an edit does not clear a crash loop.
            Some(old) if names_same_process(&old.identity, &identity) => {
                Self { identity, receipts, accepts_stop, due, ..old }
            }
            _ => Self {
                identity,
                receipts,
                accepts_stop,
                history: History::default(),
                last_up: LastUp::default(),
                snapshot: None,
                override_outcome: None,
                checked_at: Moment::default(),
                due,
            },
        }
    }

    /// Returns one of the daemon's findings as it is reported: with the override's outcome if there is one, and with
    /// `lapsed` set for a binding that has fallen silent during the current run.
    pub(crate) fn under_override(&self, mut finding: Finding) -> Finding {
        // A run that was never heard has not lapsed. It may have the wrong key or release, which no restart fixes.
        let run_started = self.snapshot.as_ref().and_then(|snapshot| snapshot.started);
        if finding.last_heard.is_some() && finding.last_heard >= run_started {
            Arc::make_mut(finding.health.get_or_insert_default()).lapsed = true;
        }
        if let Some(override_outcome) = &self.override_outcome {
            finding.outcome = override_outcome.outcome.clone();
        }
        finding
    }

    /// Reads the daemon from the host and judges it. Returns the findings of its receipts, and last that of its
    /// identity.
    pub(crate) async fn verify(
        &mut self,
        host: &mut Host,
        journal: &JournalReader,
        declared_units: &BTreeSet<String>,
    ) -> Vec<DeclarationFinding> {
        let key = DeclarationKey::new(Kind::DaemonIdentity, &self.identity.name);
        let digest = identity_digest(&self.identity);
        if self.identity.registration.as_ref().is_some_and(|registration| registration.session) {
            return vec![DeclarationFinding { key, digest, finding: self.verify_session(host).await }];
        }
        let before_read = clocks();
        let facts = host.daemon(&self.identity).await;
        self.checked_at = now();
        let (mut finding, due) = match &facts {
            Ok(facts) => self.history.judge(&self.identity, facts),
            Err(fault) => (fault.clone().into(), self.checked_at + RECHECK / 5),
        };
        self.due = due;
        // The identity's reason before its conformance and its override are applied.
        let base_reason = finding.outcome.reason;
        // The receipts come before conformance, because they are about the process whatever its sandbox.
        let mut findings = self.verify_receipts(host, &facts, &finding).await;
        self.snapshot = None;
        self.override_outcome = None;
        if let Ok(facts) = &facts {
            finding = self.add_conformance(host, facts, finding).await;
            let snapshot = self.read_unit(host, journal, facts, base_reason, before_read).await;
            self.snapshot = snapshot.map(|snapshot| UnitSnapshot {
                verified_ignoring_conformance: base_reason.verdict() == Verdict::Verified,
                findings: finding.conformance.as_ref().map(|evidence| evidence.findings.clone()).unwrap_or_default(),
                ..snapshot
            });
        }
        if let Some(snapshot) = &mut self.snapshot {
            snapshot.unit.starts = snapshot.would_start.intersection(declared_units).cloned().collect();
        }
        if let Some(override_ends) = self.override_outcome.as_ref().and_then(|outcome| outcome.ends) {
            self.due = self.due.min(override_ends);
        }
        finding.unit = self.snapshot.as_ref().map(|snapshot| reported_unit(&snapshot.unit, base_reason).into());
        findings.push(DeclarationFinding { key, digest, finding });
        findings
            .into_iter()
            .map(|entry| DeclarationFinding { finding: self.under_override(entry.finding), ..entry })
            .collect()
    }

    /// Judges the identity of a session row, which has only its unit's files to check.
    async fn verify_session(&mut self, host: &mut Host) -> Finding {
        let facts = host.conformance(&self.identity, None).await;
        self.checked_at = now();
        self.due = now() + RECHECK;
        facts.map_or_else(Finding::from, |facts| judge_session(&self.identity, &facts))
    }

    /// Judges each receipt. If the daemon could not be read, each repeats the identity's finding.
    async fn verify_receipts(
        &mut self,
        host: &mut Host,
        facts: &Result<DaemonFacts, Outcome>,
        identity_finding: &Finding,
    ) -> Vec<DeclarationFinding> {
        let mut findings = Vec::new();
        for spec in &self.receipts {
            let finding = match facts {
                Ok(facts) => {
                    let Self { identity, history, due, .. } = self;
                    let judged = judge_receipt(host, spec, identity, identity_finding, facts, history, due).await;
                    judged.unwrap_or_else(|early_finding| early_finding)
                }
                Err(_) => identity_finding.clone(),
            };
            let key = DeclarationKey::new(Kind::StartupReceipt, &spec.name);
            findings.push(DeclarationFinding { key, digest: receipt_digest(&self.identity, spec), finding });
        }
        findings
    }

    /// Adds the result of `conformance` and `replaces` to the identity's finding, if either is declared.
    async fn add_conformance(&mut self, host: &mut Host, facts: &DaemonFacts, finding: Finding) -> Finding {
        if self.identity.conformance.is_none() && self.identity.replaces.is_empty() {
            return finding;
        }
        match host.conformance(&self.identity, Some(facts)).await {
            Ok(conformance_facts) => self.history.judge_conformance(&self.identity, facts, &conformance_facts, finding),
            // The reporter's own fault must not hide a failure that it has already found.
            Err(_) if finding.outcome.verdict() == Verdict::Failed => finding,
            Err(fault) => fault.into(),
        }
    }

    /// Returns the snapshot of the daemon's unit, and sets [`Self::override_outcome`] from its override. `before_read`
    /// is from just before `facts` were read.
    ///
    /// `None` if the daemon has no unit, or if part of the snapshot cannot be read. The override applies even if the
    /// unit's dependents or its drop-in cannot be read.
    async fn read_unit(
        &mut self,
        host: &mut Host,
        journal: &JournalReader,
        facts: &DaemonFacts,
        base_reason: Reason,
        before_read: Clocks,
    ) -> Option<UnitSnapshot> {
        let in_force = &journal.overrides;
        let boot_id = host.boot_id().ok()?.to_owned();
        let stopped_dependents = facts
            .supervisor
            .unit()
            .map_or(&[][..], |unit| in_force.stopped_dependents_of(&unit.qualified_name(), &boot_id));
        let reach = host.reach(&self.identity, facts, stopped_dependents).await;
        let reach_is_known = reach.is_ok();
        let mut snapshot = unit::snapshot(facts, reach.unwrap_or_default())?;
        let unit = &mut snapshot.unit;

        unit.half_changed = journal.in_flight.as_ref().is_some_and(|in_flight| in_flight.has_half_changed(&unit.name));
        unit.journal_damaged = journal.is_damaged;

        self.last_up.observe(unit, facts, before_read.now);
        let context = Context {
            node_overrides: in_force,
            boot_id: &boot_id,
            clocks: before_read,
            accepts_stop: self.accepts_stop,
        };
        self.override_outcome = overrides::apply(unit, base_reason, self.last_up, context);

        if snapshot.init == InitSystem::Systemd && unit.name.ends_with(".service") {
            unit.unchangeable = journal.drop_ins_read_only.then_some(DropInUnsupported::ReadOnly);
            let mut generations = in_force.generations(&unit.name);
            let path = change::path(&unit.name);
            let on_disk = host.more_files(&self.identity.name).ok()?.text(Path::new(&path)).ok()?;
            let expected = change::render(generations.current, &change::settings(&generations, generations.current));
            generations.edited = on_disk != expected;
            unit.generations = Some(generations).filter(|generations| *generations != Default::default());
        } else {
            unit.unchangeable = Some(DropInUnsupported::NeedsSystemd);
        }
        reach_is_known.then_some(snapshot)
    }
}

/// Returns the unit's evidence for the report. In a crash loop it leaves out what differs for each run, so that the
/// loop does not cause a write for each.
fn reported_unit(unit: &UnitEvidence, reason: Reason) -> UnitEvidence {
    if reason == Reason::CrashLooping && !unit.state.is_down() {
        UnitEvidence { state: UnitState::Respawning, invocation_id: None, has_job: false, ..unit.clone() }
    } else {
        unit.clone()
    }
}

/// Whether two specs agree in the fields that say which process is the daemon.
fn names_same_process(old: &IdentityCheckSpec, new: &IdentityCheckSpec) -> bool {
    old.unit == new.unit && old.pid_file == new.pid_file && old.receipt == new.receipt
}

/// Reads and judges one receipt. An error is a finding that was reached before the last checks. `due` is brought
/// forward if the finding can change with time alone.
async fn judge_receipt(
    host: &mut Host,
    spec: &ReceiptCheckSpec,
    identity: &IdentityCheckSpec,
    identity_finding: &Finding,
    daemon: &DaemonFacts,
    history: &mut History,
    due: &mut Moment,
) -> Result<Finding, Finding> {
    let receipts = host.receipts(spec)?;
    let input = ReceiptInput { spec, identity, identity_finding, daemon, receipts: receipts.as_ref() };
    if let Some(deadline) = input.receipt_deadline() {
        *due = deadline.min(*due);
    }
    let subject = input.find_subject(history)?;
    let facts = host.receipt(spec, daemon, subject.main).await?;
    Ok(input.judge(subject, &facts, history))
}
