//! Reads and judges one daemon: its identity, its receipts, and the snapshot of its unit for transitions.

use std::{collections::BTreeSet, path::Path, sync::Arc};

use nodevouch_api::{
    DeclarationKey, DropInUnsupported, Exit, IdentityCheckSpec, Kind, Outcome, Reason, ReceiptCheckSpec, UnitEvidence,
    UnitState, Verdict,
};
use nodevouch_host::{ReadCache, Reader, clocks, now};
use nodevouch_model::{
    Clocks, Moment, change,
    facts::{DaemonFacts, UnitDefinition},
    init::InitSystem,
    observer::UnitSnapshot,
};
use nodevouch_verify::daemon::{
    Attempt, Comparison, Finding, History, LivenessResult, LoadedFiles, RECHECK, ReceiptInput, Runs, judge_conformance,
    judge_session, overrides,
    overrides::{Context, LastUp, OverrideOutcome},
    staleness_without_receipt, unit,
};

use crate::{boot_state::DaemonState, journal::JournalView};

/// A DaemonIdentity and its StartupReceipts.
#[derive(Clone, PartialEq)]
pub(crate) struct DaemonSpec {
    pub(crate) identity: IdentityCheckSpec,
    pub(crate) receipts: Vec<ReceiptCheckSpec>,
    /// A clean stop with no one on record counts as an inferred override.
    pub(crate) accepts_stop: bool,
}

impl DaemonSpec {
    /// The keys of the identity, and then of the receipts.
    pub(crate) fn keys(&self) -> impl Iterator<Item = DeclarationKey> {
        let receipts = self.receipts.iter().map(|receipt| DeclarationKey::new(Kind::StartupReceipt, &receipt.name));
        [DeclarationKey::new(Kind::DaemonIdentity, &self.identity.name)].into_iter().chain(receipts)
    }
}

/// What the judgement of a daemon depends on, besides the daemon itself.
#[derive(Clone, Default)]
pub(crate) struct Surroundings {
    pub(crate) journal: Arc<JournalView>,
    /// The units of all the node's DaemonIdentities.
    pub(crate) declared_units: Arc<BTreeSet<String>>,
}

/// One daemon, or one instance of a template, with what the reporter remembers of it.
#[derive(Clone)]
pub(crate) struct Daemon {
    pub(crate) spec: Arc<DaemonSpec>,
    pub(crate) history: History,
    pub(crate) files: LoadedFiles,
    cache: ReadCache,
    pub(crate) last_up: LastUp,
    pub(crate) runs: Runs,
    /// The unit at the last verification, without the verdicts.
    pub(crate) snapshot: Option<UnitSnapshot>,
    /// How the last run ended. The init system forgets that when it starts the next.
    last_exit: Option<(Box<Exit>, u32)>,
    /// What the daemon's override, if it has one, puts in place of its outcomes.
    override_outcome: Option<OverrideOutcome>,
}

/// The result of one verification.
pub(crate) struct Verification {
    /// The findings in the order of [`DaemonSpec::keys`].
    pub(crate) findings: Vec<Finding>,
    /// The probes to make now.
    pub(crate) attempts: Vec<Attempt>,
    /// When the daemon must be read again.
    pub(crate) due: Moment,
}

impl Daemon {
    pub(crate) fn new(spec: Arc<DaemonSpec>) -> Self {
        Self {
            spec,
            history: History::default(),
            files: LoadedFiles::default(),
            cache: ReadCache::default(),
            last_up: LastUp::default(),
            runs: Runs::default(),
            snapshot: None,
            last_exit: None,
            override_outcome: None,
        }
    }

    /// What the next reporter must know.
    pub(crate) fn state(&mut self) -> DaemonState {
        DaemonState {
            baseline: self.files.baseline.clone(),
            content: self.cache.seen_content().clone(),
            defaults: self.history.required_defaults().clone(),
        }
    }

    /// Takes over what the previous reporter has known.
    pub(crate) fn inherit(&mut self, state: DaemonState) {
        self.files.baseline = state.baseline;
        *self.cache.seen_content() = state.content;
        *self.history.required_defaults() = state.defaults;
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
            finding.other_failures.clear();
        }
        finding
    }

    /// Reads the daemon from the host and judges it.
    pub(crate) async fn verify(&mut self, reader: &mut Reader, surroundings: &Surroundings) -> Verification {
        let spec = self.spec.clone();
        let identity = &spec.identity;
        self.snapshot = None;
        self.override_outcome = None;
        if identity.registration.as_ref().is_some_and(|registration| registration.session) {
            // A session row has only its unit's files to check.
            let facts = reader.conformance(identity, None, &mut self.cache).await;
            let finding = facts.map_or_else(Finding::from, |facts| judge_session(identity, &facts));
            return Verification { findings: vec![finding], attempts: Vec::new(), due: now() + RECHECK };
        }
        let before_read = clocks();
        let facts = match reader.daemon(identity, &mut self.cache).await {
            Ok(facts) => facts,
            Err(fault) => {
                let findings = spec.keys().map(|_| fault.clone().into()).collect();
                return Verification { findings, attempts: Vec::new(), due: now() + RECHECK / 5 };
            }
        };
        let (presence, mut due) = self.history.judge(identity, &facts);
        self.runs.observe(&facts, presence.outcome.reason);
        let liveness = self.verify_liveness(reader, &facts, &presence, &surroundings.journal).await;
        // Read the unit's files before comparing them, so that an edit in between is not taken to be loaded.
        let has_conformance = identity.conformance.is_some() || !identity.replaces.is_empty();
        let conformance = if has_conformance {
            Some(reader.conformance(identity, Some(&facts), &mut self.cache).await)
        } else {
            None
        };
        let definition = reader.unit_definition(&spec.receipts, &facts, &mut self.cache);
        let comparison = self.compare_files(reader, &facts).await;
        // A receipt's own checks run even if the daemon fails liveness or conformance. Its finding also gets the
        // liveness failures, and not those of conformance.
        let mut findings = Vec::new();
        for receipt in &spec.receipts {
            let receipts = reader.receipts(receipt);
            let judged = receipts.map_or_else(Finding::from, |receipts| {
                let input = ReceiptInput {
                    spec: receipt,
                    identity,
                    identity_finding: &presence,
                    daemon: &facts,
                    receipts: receipts.as_ref(),
                    comparison: &comparison,
                };
                due = input.receipt_deadline().map_or(due, |deadline| deadline.min(due));
                self.verify_receipt(reader, input, definition.clone())
            });
            findings.push(judged.with_failures(liveness.failures.clone()));
        }
        let finding = presence.with_failures(liveness.failures);
        // The identity's reason before its conformance and its override are applied.
        let base_reason = finding.outcome.reason;
        let mut finding = match conformance {
            Some(Ok(conformance)) => judge_conformance(identity, &facts, &conformance, &comparison, finding),
            Some(Err(fault)) => finding.with_failures([fault]),
            None => finding,
        };
        if spec.receipts.is_empty() && finding.has_live_process() {
            finding = finding.with_failures(staleness_without_receipt(&facts, &comparison));
        }
        self.snapshot = self.read_unit(reader, &surroundings.journal, &facts, base_reason, before_read).await;
        if let Some(snapshot) = &mut self.snapshot {
            snapshot.verified_ignoring_conformance = base_reason.verdict() == Verdict::Verified;
            snapshot.findings =
                finding.conformance.as_ref().map(|evidence| evidence.findings.clone()).unwrap_or_default();
            snapshot.probed_at = liveness.probed_at;
            snapshot.unit.is_probed = identity.probes.iter().flatten().any(|probe| probe.needs_an_answer());
            snapshot.needs_daemon_reload =
                snapshot.init == InitSystem::Systemd && comparison.start_needs_daemon_reload();
            comparison.add_to(&mut snapshot.unit, finding.has_live_process());
            snapshot.unit.lapsed = liveness.lapsed;
            snapshot.unit.starts = snapshot.would_start.intersection(&surroundings.declared_units).cloned().collect();
            snapshot.unit.after = unit::declared_predecessors(&facts, &surroundings.declared_units);
            finding.unit = Some(reported_unit(&snapshot.unit, base_reason).into());
        }
        let override_ends = self.override_outcome.as_ref().and_then(|outcome| outcome.ends);
        Verification {
            findings: [finding].into_iter().chain(findings).map(|finding| self.under_override(finding)).collect(),
            // A probe could start a socket-activated service that an override has stopped.
            attempts: if self.override_outcome.is_some() { Vec::new() } else { liveness.attempts },
            due: [liveness.due, override_ends, comparison.settles_at].into_iter().flatten().fold(due, Moment::min),
        }
    }

    /// Compares the daemon's code and files with the disk.
    pub(crate) async fn compare_files(&mut self, reader: &mut Reader, facts: &DaemonFacts) -> Comparison {
        let content = reader.content(&self.spec.receipts, facts, &mut self.cache).await;
        content.map_or_else(Comparison::unreadable, |content| self.files.compare(facts, content))
    }

    /// Judges whether the daemon works, if `presence` says that it is up.
    async fn verify_liveness(
        &mut self,
        reader: &mut Reader,
        facts: &DaemonFacts,
        presence: &Finding,
        journal: &JournalView,
    ) -> LivenessResult {
        if !presence.is_up() {
            return LivenessResult::default();
        }
        let unit = facts.supervisor.unit().map(|unit| unit.qualified_name());
        let transition =
            journal.transitions.in_flight.as_ref().filter(|in_flight| Some(&in_flight.intent.unit) == unit.as_ref());
        // The proof of a transition needs a probe from after its action.
        if let Some(acted) = transition.and_then(|in_flight| in_flight.acted).filter(|acted| *acted <= facts.at) {
            self.history.probe_again_after(acted);
        }
        match reader.liveness(&self.spec.identity, facts).await {
            Ok(liveness) => self.history.judge_liveness(&self.spec.identity, facts, &liveness),
            Err(fault) => {
                LivenessResult { failures: vec![fault], due: Some(now() + RECHECK / 5), ..Default::default() }
            }
        }
    }

    /// Reads the rest of what one receipt needs, and judges it.
    fn verify_receipt(
        &mut self,
        reader: &mut Reader,
        input: ReceiptInput,
        definition: Result<UnitDefinition, Outcome>,
    ) -> Finding {
        if let Some(unit) = input.idle_unit() {
            let facts = definition.and_then(|definition| reader.idle_receipt(input.spec, unit, definition));
            return facts.map_or_else(Finding::from, |facts| input.judge_idle(&facts));
        }
        let subject = match input.find_subject(&self.history) {
            Ok(subject) => subject,
            Err(without_process) => return *without_process,
        };
        match definition.and_then(|definition| reader.receipt(input.spec, input.daemon, subject.main, definition)) {
            Ok(facts) => input.judge(subject, &facts, &mut self.history),
            Err(fault) => Finding::from(fault).with_failures(subject.failures),
        }
    }

    /// Returns the snapshot of the daemon's unit, and sets [`Self::override_outcome`] from its override. `before_read`
    /// is from just before `facts` were read.
    ///
    /// `None` if the daemon has no unit, or if part of the snapshot cannot be read. The override applies even if the
    /// unit's dependents or its drop-in cannot be read.
    async fn read_unit(
        &mut self,
        reader: &mut Reader,
        journal: &JournalView,
        facts: &DaemonFacts,
        base_reason: Reason,
        before_read: Clocks,
    ) -> Option<UnitSnapshot> {
        let in_force = &journal.overrides;
        let boot_id = reader.userspace_id()?;
        let stopped_dependents = facts
            .supervisor
            .unit()
            .map_or(&[][..], |unit| in_force.stopped_dependents_of(&unit.qualified_name(), &boot_id));
        let reach = reader.reach(facts, stopped_dependents).await;
        let reach_is_known = reach.is_ok();
        let mut snapshot = unit::snapshot(facts, reach.unwrap_or_default())?;
        let unit = &mut snapshot.unit;

        unit.half_changed =
            journal.transitions.in_flight.as_ref().is_some_and(|in_flight| in_flight.has_half_changed(&unit.name));
        unit.journal_damaged = journal.is_damaged;
        if unit.last_exit.is_none() && unit.restarts > 0 {
            // After two restarts, it is not the last exit. A crash loop keeps it, so that its report stays the same.
            let is_last =
                |(_, restarts): &(_, u32)| unit.restarts <= restarts + 1 || base_reason == Reason::CrashLooping;
            unit.last_exit = self.last_exit.clone().filter(is_last).map(|(exit, _)| exit);
        } else {
            self.last_exit = unit.last_exit.clone().map(|exit| (exit, unit.restarts));
        }
        // A oneshot exits cleanly at each run, and reporting that would rewrite the report each time.
        unit.last_exit
            .take_if(|exit| exit.result.is_none() && unit.restarts == 0 && base_reason.verdict() != Verdict::Failed);

        self.last_up.observe(unit, facts, before_read.now);
        let context = Context {
            node_overrides: in_force,
            boot_id: &boot_id,
            clocks: before_read,
            accepts_stop: self.spec.accepts_stop,
        };
        self.override_outcome = overrides::apply(unit, base_reason, self.last_up, context);

        if snapshot.init == InitSystem::Systemd && unit.name.ends_with(".service") {
            unit.unchangeable = journal.drop_ins_read_only.then_some(DropInUnsupported::ReadOnly);
            let mut generations = in_force.generations(&unit.name);
            let path = change::path(&unit.name);
            let on_disk = reader.files().ok()?.text(Path::new(&path)).ok()?;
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
        UnitEvidence {
            state: UnitState::Respawning,
            invocation_id: None,
            restarts: unit.restarts.checked_ilog2().map_or(0, |exponent| 1 << exponent),
            has_job: false,
            files_changing: false,
            ..unit.clone()
        }
    } else {
        unit.clone()
    }
}
