//! Runs a daemon's checks, and makes a finding of their result and the evidence.

use nodevouch_api::{Declared, Grade, IdentityCheckSpec, Outcome, ProcessEvidence, Reason, Verdict, printable};
use nodevouch_evidence::{
    Digest,
    receipt::{Author, Receipt},
};
use nodevouch_model::{
    Moment, conformance,
    facts::{ConformanceFacts, DaemonFacts, LoadState, Process, ReceiptFacts, Unit},
};

use super::{
    account,
    checks::{
        self, ConformanceInput, FileInput, IdentityInput, Judgement, ProcessInput, Profile, ReceiptInput, first_failure,
    },
    describe::subject,
    finding::Finding,
    history::History,
    presence::{self, Presence},
    timing::{RECHECK, SETTLE},
};

impl History {
    /// Runs the checks of a DaemonIdentity. Also gives when to look again, if nothing happens before.
    pub fn judge(&mut self, spec: &IdentityCheckSpec, facts: &DaemonFacts) -> (Finding, Moment) {
        let presence = Presence::of(spec, facts, &mut self.named_by_pid_file);
        self.observe(facts, &presence);
        let input = IdentityInput { spec, facts, presence: &presence, history: self };
        let failure = first_failure(Declared { identity: spec, receipt: None }, |judgement| match judgement {
            Judgement::Identity(judge) => Some(judge(&input)),
            _ => None,
        });
        let mut finding = Finding::from(failure.unwrap_or_else(|| checks::passing_reason(&input).into()));
        if matches!(presence, Presence::Live)
            && !self.crashes.looping(facts.at)
            && let Some((process, _)) = account::worst_process(spec, facts)
        {
            let evidence =
                ProcessEvidence { uid: Some(process.uids[0]), gid: Some(process.gids[0]), ..evidence_of(process) };
            finding.evidence = Some(evidence.into());
        }
        (finding, self.next_look(facts))
    }

    fn next_look(&self, facts: &DaemonFacts) -> Moment {
        // A daemon that drops privileges or executes another program does so early, so look often while it is young.
        let by_age = match facts.processes.first() {
            Some(main) if facts.at < main.started + SETTLE => main.started + SETTLE,
            Some(main) => facts.at + facts.at.since(main.started).min(RECHECK),
            None => facts.at + RECHECK,
        };
        let deadlines = [self.crashes.clears_at(facts.at), presence::between_connections(facts)];
        deadlines.into_iter().flatten().fold(by_age, Moment::min)
    }

    /// Runs the checks of `conformance` and `replaces`, and adds their result to what [`Self::judge`] has `found`.
    pub fn conform(
        &mut self,
        spec: &IdentityCheckSpec,
        daemon: &DaemonFacts,
        facts: &ConformanceFacts,
        found: Finding,
    ) -> Finding {
        let Some(unit) = daemon.supervisor.systemd() else {
            let message = "conformance and replaces need systemd; leave this node out with spec.nodeSelector";
            return with_failure(found, Some(Outcome::new(Reason::ConformanceUnsupported, message)));
        };
        let has_profile = spec.conformance.is_some() && unit.load == LoadState::Loaded;
        let profile = has_profile.then(|| self.profile(spec, unit, daemon, facts));
        let input = ConformanceInput { spec, daemon, facts, profile, running: found.outcome.reason == Reason::Running };
        let failure = first_failure(Declared { identity: spec, receipt: None }, |judgement| match judgement {
            Judgement::Conformance(judge) => Some(judge(&input)),
            _ => None,
        });
        let evidence = input.profile.map(|profile| profile.judgement.evidence);
        let conformance = evidence.filter(|evidence| *evidence != Default::default()).map(Box::new);
        with_failure(Finding { conformance, ..found }, failure)
    }

    fn profile<'a>(
        &mut self,
        spec: &IdentityCheckSpec,
        unit: &'a Unit,
        daemon: &DaemonFacts,
        facts: &ConformanceFacts,
    ) -> Profile<'a> {
        let text = checks::unit_text(facts);
        let judgement = conformance::judge(spec, &unit.id, &text, &unit.unsupported);
        let loaded = facts.loaded && !unit.needs_reload;
        let mut hasher = Digest::hasher();
        facts.files.iter().for_each(|(_, text)| hasher.update(text.as_bytes()));
        let digest = loaded.then(|| hasher.finish());
        let edited = daemon.processes.first().is_some_and(|main| *self.conformed.get(main.id, digest) != digest);
        Profile { unit, text, judgement, loaded, edited }
    }
}

/// Puts a failure of conformance in place of the identity's own outcome, unless that is as bad or worse.
fn with_failure(found: Finding, failure: Option<Outcome>) -> Finding {
    let own = found.outcome.verdict();
    // The gate lets a due restart pass, so that must not hide a doubt about the daemon itself.
    let replaces =
        |failure: &Outcome| own == Verdict::Verified || (failure.verdict() < own && !failure.reason.awaits_restart());
    Finding { outcome: failure.filter(replaces).unwrap_or(found.outcome), ..found }
}

/// Judges a session row. Its user unit runs once for each person, so only its files are judged.
pub fn judge_session(spec: &IdentityCheckSpec, facts: &ConformanceFacts) -> Finding {
    let id = spec.unit.as_ref().map(|unit| unit.qualified()).unwrap_or_default();
    let files = match facts.files.first() {
        None => {
            Err(Outcome::new(Reason::UnitNotFound, format!("no user unit {id} is installed for all users; install it")))
        }
        Some((_, text)) if text.is_empty() => {
            Err(Outcome::new(Reason::UnitMasked, format!("{id} is masked; unmask it")))
        }
        Some(_) => checks::profile_files(facts, &conformance::judge(spec, &id, &checks::unit_text(facts), &[])),
    };
    let failure = files.and_then(|()| checks::replaced(facts)).err();
    failure.unwrap_or_else(|| Reason::SessionUnitInstalled.into()).into()
}

/// The main process, and the startup receipt that is about it if one is declared.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub main: &'a Process,
    written: Option<&'a Receipt>,
}

/// A StartupReceipt is judged in two steps, because the second needs facts about the process that the first finds.
impl<'a> ReceiptInput<'a> {
    /// Finds the main process, and runs the checks of the receipt's file. An error is the receipt's finding.
    pub fn subject(self, history: &History) -> Result<Subject<'a>, Finding> {
        let main = checks::main_process(self, history)?;
        let Some(files) = self.receipts else { return Ok(Subject { main, written: None }) };
        let input = FileInput { receipt: self, main, files };
        let failure = first_failure(self.declared(), |judgement| match judgement {
            Judgement::ReceiptFile(judge) => Some(judge(&input)),
            _ => None,
        });
        let Some(failure) = failure else { return Ok(Subject { main, written: Some(input.startup()?) }) };
        use Reason::{ReceiptFromOtherBoot, ReceiptMissing, ReceiptPidReused, ReceiptProcessGone};
        let not_written_yet =
            matches!(failure.reason, ReceiptMissing | ReceiptFromOtherBoot | ReceiptProcessGone | ReceiptPidReused);
        if not_written_yet && self.awaited_until().is_some() {
            let message =
                format!("{} has yet to write its receipt, and is within budget.startToActive", subject(self.daemon));
            return Err(Outcome::new(Reason::AwaitingReceipt, message).into());
        }
        Err(failure.into())
    }

    /// The end of the time that the daemon has to write its receipt, if that is still to come.
    pub fn awaited_until(self) -> Option<Moment> {
        let budget = self.proof.budget.as_ref()?.start_to_active.as_ref()?.duration();
        let until = checks::began(self.daemon, self.daemon.processes.first()?) + budget;
        Some(until).filter(|until| self.receipts.is_some() && self.daemon.at < *until)
    }

    /// Runs the checks of the main process and its unit.
    pub fn judge(self, Subject { main, written }: Subject, facts: &ReceiptFacts, history: &mut History) -> Finding {
        let timing = checks::timing(self, main, written, history);
        let needs_reload = self.daemon.supervisor.unit().is_some_and(|unit| unit.needs_reload);
        let loaded = facts.unit_digest.filter(|_| !needs_reload);
        let unit_changed =
            self.proof.unit_sha256.is_some() && *history.unit_files.get(main.id, loaded) != facts.unit_digest;
        let mut input =
            ProcessInput { spec: self.proof, daemon: self.daemon, main, facts, written, timing, unit_changed, history };
        let failure = first_failure(self.declared(), |judgement| match judgement {
            Judgement::Process(judge) => Some(judge(&mut input)),
            _ => None,
        });
        let outcome = failure.unwrap_or_else(|| Reason::Started.into());
        Finding { evidence: Some(evidence_of_start(&input).into()), ..outcome.into() }
    }
}

fn evidence_of(process: &Process) -> ProcessEvidence {
    ProcessEvidence { process_id: process.id.pid, process_start_ticks: process.id.start_ticks, ..Default::default() }
}

fn evidence_of_start(input: &ProcessInput) -> ProcessEvidence {
    let facts = input.facts;
    let stated = input.stated();
    let grade = match stated.as_ref().map(|stated| stated.author) {
        None => Grade::InitObserved,
        Some(Author::Hook) => Grade::HookAuthored,
        Some(Author::Daemon) => Grade::DaemonAuthored,
    };
    let version = stated.map(|stated| stated.version).filter(|version| !version.is_empty());
    ProcessEvidence {
        executable: Some(printable(&facts.running.path.to_string_lossy(), 1024)),
        executable_sha256: facts.running_digest.map(|digest| digest.to_hex()),
        on_disk_sha256: facts.on_disk_digest.map(|digest| digest.to_hex()),
        stale_processes: Some(facts.stale_processes).filter(|count| *count > 0),
        grade: Some(grade),
        version: version.map(|version| printable(version, 128)),
        start_to_active_ms: input.timing.start_to_active.map(|time| time.as_millis() as u64),
        boot_to_active_ms: input.timing.boot_to_active.map(|time| time.as_millis() as u64),
        ..evidence_of(input.main)
    }
}
