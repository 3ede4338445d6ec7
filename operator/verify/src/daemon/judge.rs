//! Runs a daemon's checks, and combines their outcome with the evidence into a [`Finding`].

use std::time::Duration;

use nodevouch_api::{
    Declared, FileRole, Grade, IdentityCheckSpec, Outcome, ProcessEvidence, Reason, Verdict, printable,
};
use nodevouch_evidence::receipt::{Author, Receipt};
use nodevouch_model::{
    Moment, conformance,
    facts::{
        ConformanceFacts, DaemonFacts, IdleFacts, LivenessFacts, LoadState, Process, ReceiptFacts, Receipts, Unit,
    },
};

use super::{
    account,
    checks::{
        self, CheckFn, ConformanceInput, FileInput, IdentityInput, LivenessInput, ProcessInput, Profile, ReceiptInput,
        all_failures, first_failure,
    },
    describe::display_name,
    finding::Finding,
    history::History,
    liveness::{Attempt, ProbeError},
    presence::{self, Presence},
    staleness::Comparison,
    timing::{RECHECK, SETTLE},
};

/// The result of the checks of whether a daemon that is up also works.
#[derive(Default)]
pub struct LivenessResult {
    /// The outcomes of the checks that do not pass.
    pub failures: Vec<Outcome>,
    /// The gravest failure is of probes or children that have all worked earlier in this run, so a restart may cure it.
    pub lapsed: bool,
    /// When the oldest of the probes' latest successes began. `None` if the daemon has no probe.
    pub probed_at: Option<Moment>,
    /// The probes to make now. Each result goes to [`History::record_probe`].
    pub attempts: Vec<Attempt>,
    /// When to check again.
    pub due: Option<Moment>,
}

impl History {
    /// Runs the checks of a DaemonIdentity. Returns the finding, and when to check again if no event comes first.
    pub fn judge(&mut self, spec: &IdentityCheckSpec, facts: &DaemonFacts) -> (Finding, Moment) {
        self.observe_set_up(facts);
        let presence = match Presence::of(spec, facts, &mut self.named_by_pid_file) {
            Presence::Live if self.settles_at(facts).is_some() => Presence::Starting,
            presence => presence,
        };
        self.observe(facts, &presence);
        let input = IdentityInput { spec, facts, presence: &presence, history: self };
        let failure = first_failure(Declared { identity: spec, receipt: None }, |check| match check {
            CheckFn::Identity(judge) => Some(judge(&input)),
            _ => None,
        });
        let mut finding = Finding::from(failure.unwrap_or_else(|| checks::passing_reason(&input).into()));
        if matches!(presence, Presence::Live)
            && !self.crashes.is_looping(facts.at)
            && let Some((process, _)) = account::worst_process(spec, facts)
        {
            let evidence =
                ProcessEvidence { uid: Some(process.uids[0]), gid: Some(process.gids[0]), ..evidence_of(process) };
            finding.evidence = Some(evidence.into());
        }
        (finding, self.next_check_at(facts))
    }

    /// Returns when a process that was slow to be set up will have settled. `None` once it has.
    fn settles_at(&self, facts: &DaemonFacts) -> Option<Moment> {
        self.seen_executed.map(|executed| executed + SETTLE).filter(|settled| facts.at < *settled)
    }

    /// Returns when the daemon must be checked again, because its verdict could change with no event.
    fn next_check_at(&self, facts: &DaemonFacts) -> Moment {
        // A daemon that drops privileges or executes another program does so early, so check a young one often.
        let by_age = match presence::began_running_at(facts) {
            Some(began) if facts.at < began + SETTLE => began + SETTLE,
            Some(began) => facts.at + facts.at.since(began).min(RECHECK),
            None => facts.at + RECHECK,
        };
        let deadlines =
            [self.crashes.loop_ends_at(facts.at), presence::idle_grace_ends_at(facts), self.settles_at(facts)];
        deadlines.into_iter().flatten().fold(by_age, Moment::min)
    }

    /// Runs the checks of whether the daemon works. [`Self::judge`] must have found it up.
    pub fn judge_liveness(
        &mut self,
        spec: &IdentityCheckSpec,
        daemon: &DaemonFacts,
        facts: &LivenessFacts,
    ) -> LivenessResult {
        let attempts = self.liveness.observe(daemon, facts);
        let input = LivenessInput { daemon, liveness: &self.liveness };
        let failures = all_failures(Declared { identity: spec, receipt: None }, |check| match check {
            CheckFn::Liveness(judge) => Some(judge(&input)),
            _ => None,
        });
        let probed_at = self.liveness.probes.succeeded_at();
        let has_worked = probed_at != Some(Moment::default()) && self.liveness.children.have_worked();
        let may_lapse = |failure: &Outcome| matches!(failure.reason, Reason::ProbeFailed | Reason::ChildMissing);
        let gravest = failures.iter().min_by_key(|failure| failure.reason.gravity());
        let lapsed = has_worked && gravest.is_some_and(may_lapse);
        LivenessResult { failures, lapsed, probed_at, attempts, due: self.liveness.due(daemon.at) }
    }

    /// Takes in the result of a probe, which counts from the next [`Self::judge_liveness`] on.
    pub fn record_probe(&mut self, attempt: &Attempt, result: Result<(), ProbeError>, now: Moment) {
        self.liveness.probes.record(attempt, result, now);
    }

    /// Has the probes made again without waiting for their period, if the last attempts began before `moment`.
    pub fn probe_again_after(&mut self, moment: Moment) {
        self.liveness.probes.repeat_after(moment);
    }
}

/// Runs the checks of `conformance` and `replaces`, and adds their result to the `finding` of [`History::judge`].
pub fn judge_conformance(
    spec: &IdentityCheckSpec,
    daemon: &DaemonFacts,
    facts: &ConformanceFacts,
    comparison: &Comparison,
    finding: Finding,
) -> Finding {
    let Some(unit) = daemon.supervisor.systemd() else {
        let message = "conformance and replaces need systemd; leave this node out with spec.nodeSelector";
        return finding.with_failures([Outcome::new(Reason::ConformanceUnsupported, message)]);
    };
    let has_profile = spec.conformance.is_some() && unit.load == LoadState::Loaded;
    let profile = has_profile.then(|| {
        let mut text = checks::unit_text(facts);
        if !unit.knows_v257_values {
            conformance::remove_v257_values(&mut text);
        }
        Profile { unit, judgement: conformance::judge(spec, &unit.id, &text, &unit.unsupported), text }
    });
    let input = ConformanceInput { spec, daemon, facts, comparison, profile, running: finding.has_live_process() };
    let failures = all_failures(Declared { identity: spec, receipt: None }, |check| match check {
        CheckFn::Conformance(judge) => Some(judge(&input)),
        _ => None,
    });
    let evidence = input.profile.map(|profile| profile.judgement.evidence);
    let conformance = evidence.filter(|evidence| *evidence != Default::default()).map(Box::new);
    Finding { conformance, ..finding }.with_failures(failures)
}

/// Judges the identity of a registry's session row. Its user unit runs once for each user who logs in, so there is no
/// one process to check, and only the unit's files are judged.
pub fn judge_session(spec: &IdentityCheckSpec, facts: &ConformanceFacts) -> Finding {
    let id = spec.unit.as_ref().map(|unit| unit.qualified()).unwrap_or_default();
    let files = match facts.files.first() {
        None => {
            Err(Outcome::new(Reason::UnitNotFound, format!("no user unit {id} is installed for all users; install it")))
        }
        Some((_, text)) if text.is_empty() => {
            Err(Outcome::new(Reason::UnitMasked, format!("{id} is masked; unmask it")))
        }
        Some(_) => checks::check_profile_files(facts, &conformance::judge(spec, &id, &checks::unit_text(facts), &[])),
    };
    let failures = [files, checks::check_replaced_units(facts)].into_iter().filter_map(Result::err);
    Finding::from(Outcome::from(Reason::SessionUnitInstalled)).with_failures(failures)
}

/// What a StartupReceipt is about: the main process, and the startup receipt if one is declared.
pub struct ReceiptSubject<'a> {
    pub main: &'a Process,
    startup: Option<&'a Receipt>,
    /// The failures that are known already: of the daemon's account, and of the receipt's file.
    pub failures: Vec<Outcome>,
}

/// A StartupReceipt is judged in two steps, because the second needs facts about the process that the first finds.
impl<'a> ReceiptInput<'a> {
    /// Returns the unit of a socket-activated service that waits for a connection, or is being started or stopped for
    /// one. [`Self::judge_idle`] then takes the place of both steps.
    pub fn idle_unit(self) -> Option<&'a Unit> {
        self.daemon.supervisor.unit().filter(|_| self.identity_finding.outcome.reason == Reason::Listening)
    }

    /// Judges a service that has no process by what its next start will load.
    pub fn judge_idle(self, facts: &IdleFacts) -> Finding {
        let failures = all_failures(self.declared(), |check| match check {
            CheckFn::Disk(judge) => Some(judge(&self.on_disk(&facts.definition))),
            _ => None,
        });
        let of_program = checks::check_idle_program(self.spec, self.daemon, facts).err();
        Finding::from(Outcome::from(Reason::Listening)).with_failures(of_program).with_failures(failures)
    }

    /// The first step: finds the main process, and runs the checks of the receipt's file. If there is no main process,
    /// the error is the receipt's finding.
    pub fn find_subject(self, history: &History) -> Result<ReceiptSubject<'a>, Box<Finding>> {
        let main = checks::main_process(self, history)?;
        let of_account = self.identity_finding.outcomes().filter(|outcome| outcome.verdict() != Verdict::Verified);
        let mut subject = ReceiptSubject { main, startup: None, failures: of_account.cloned().collect() };
        match self.receipts.map(|files| self.check_file(main, files)) {
            Some(Ok(startup)) => subject.startup = Some(startup),
            Some(Err(failure)) => subject.failures.push(failure),
            None => {}
        }
        Ok(subject)
    }

    /// Runs the checks of the receipt's file, and returns its content.
    fn check_file(self, main: &'a Process, files: &'a Receipts) -> Result<&'a Receipt, Outcome> {
        let input = FileInput { receipt: self, main, files };
        let failure = first_failure(self.declared(), |check| match check {
            CheckFn::ReceiptFile(judge) => Some(judge(&input)),
            _ => None,
        });
        let Some(failure) = failure else { return input.startup() };
        // The file is missing, or an earlier process left it. Any other failure is reported at once.
        use Reason::{ReceiptFromOtherBoot, ReceiptMissing, ReceiptPidReused, ReceiptProcessGone};
        let not_written_yet =
            matches!(failure.reason, ReceiptMissing | ReceiptFromOtherBoot | ReceiptProcessGone | ReceiptPidReused);
        if not_written_yet && self.receipt_deadline().is_some() {
            let message = format!(
                "{} has yet to write its receipt, and is within budget.startToActive",
                display_name(self.daemon)
            );
            return Err(Outcome::new(Reason::AwaitingReceipt, message));
        }
        Err(failure)
    }

    /// Returns the time by which the daemon must write its receipt. `None` if there is no such time, or it has passed.
    pub fn receipt_deadline(self) -> Option<Moment> {
        let budget = self.spec.budget.as_ref()?.start_to_active.as_ref()?.duration();
        let until = checks::start_began_at(self.daemon, self.daemon.processes.first()?) + budget;
        Some(until).filter(|until| self.receipts.is_some() && self.daemon.at < *until)
    }

    /// The second step: runs the checks of the main process and its unit.
    pub fn judge(self, receipt_subject: ReceiptSubject, facts: &ReceiptFacts, history: &mut History) -> Finding {
        let ReceiptSubject { main, startup, failures: known } = receipt_subject;
        let timing = checks::timing(self, main, startup, history);
        let Self { spec, daemon, comparison, .. } = self;
        let mut input = ProcessInput { spec, daemon, main, facts, startup, timing, comparison, history };
        let failures = all_failures(self.declared(), |check| match check {
            CheckFn::Process(judge) => Some(judge(&mut input)),
            CheckFn::Disk(judge) => Some(judge(&self.on_disk(&facts.definition))),
            _ => None,
        });
        let started =
            Finding { evidence: Some(evidence_of_start(&input).into()), ..Outcome::from(Reason::Started).into() };
        started.with_failures(known).with_failures(failures)
    }
}

/// Returns the evidence that identifies a process.
fn evidence_of(process: &Process) -> ProcessEvidence {
    ProcessEvidence { process_id: process.id.pid, process_start_ticks: process.id.start_ticks, ..Default::default() }
}

/// Returns a StartupReceipt's evidence: the process, its executable, who says that it started, and how long that took.
fn evidence_of_start(input: &ProcessInput) -> ProcessEvidence {
    let facts = input.facts;
    let stated = input.stated();
    let grade = match stated.as_ref().map(|stated| stated.author) {
        None => Grade::InitObserved,
        Some(Author::Hook) => Grade::HookAuthored,
        Some(Author::Daemon) => Grade::DaemonAuthored,
    };
    let milliseconds =
        |time: Option<Duration>| time.filter(|_| !input.lacks_receipt_file()).map(|time| time.as_millis() as u64);
    let configuration = [FileRole::Config, FileRole::Environment, FileRole::Script];
    let version = stated.map(|stated| stated.version).filter(|version| !version.is_empty());
    ProcessEvidence {
        executable: Some(printable(&facts.running.path.to_string_lossy(), 1024)),
        executable_sha256: facts.running_digest.filter(|_| facts.is_world_readable).map(|digest| digest.to_hex()),
        on_disk_sha256: facts.on_disk_digest.map(|digest| digest.to_hex()),
        stale_processes: input
            .comparison
            .code
            .as_ref()
            .ok()
            .map(|code| code.stale_processes)
            .filter(|count| *count > 0),
        unit_hash: input.comparison.short_hash(input.spec, &[FileRole::Unit]),
        config_hash: input.comparison.short_hash(input.spec, &configuration),
        grade: Some(grade).filter(|_| !input.lacks_receipt_file()),
        version: version.map(|version| printable(version, 128)),
        start_to_active_ms: milliseconds(input.timing.start_to_active),
        boot_to_active_ms: milliseconds(input.timing.boot_to_active),
        ..evidence_of(input.main)
    }
}
