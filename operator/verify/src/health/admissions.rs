//! Admits or refuses the statements for all the TrustBindings of one node.

use std::{collections::BTreeMap, time::Duration};

use nodevouch_api::{BindingCheckSpec, MAX_CHECKS_PER_KIND, Outcome, Reason};
use nodevouch_evidence::{NODE, Received, Refusal, Subject};
use nodevouch_model::{Clocks, Moment, facts::KeyFile, plan::subject};

use super::{
    binding::{Binding, BindingFinding},
    chain::{Chain, Record},
};
use crate::daemon::{STALL, StatementCutoff};

/// How far ahead of the node's clock a statement may be.
pub(super) const MAX_AHEAD_MS: u64 = 1000;
/// A larger move of the wall clock is a step. Slewing moves it less between two observations, which are at most a
/// second apart.
const CLOCK_STEP_MS: u64 = 250;
/// The time that a publisher takes to find a new socket.
const RECONNECT: Duration = Duration::from_millis(500);
/// A chain outlives its binding, which may be created again, until there are this many chains.
pub(super) const MAX_CHAINS: usize = 2 * MAX_CHECKS_PER_KIND;

/// The state of signed health on one node.
///
/// A *floor* is a wall-clock time, in milliseconds, that a statement must be later than. Floors keep a statement from
/// being admitted twice.
#[derive(Debug)]
pub struct Admissions {
    node: String,
    /// Several bindings for one subject are a conflict, and admit nothing.
    bindings: BTreeMap<Subject, Vec<Binding>>,
    pub(super) chains: BTreeMap<Subject, Chain>,
    /// The floor for every statement. An earlier reporter may have admitted anything up to this time.
    start_floor: u64,
    /// No publisher can have reached this reporter before this time, so silence is counted from no earlier.
    reachable_at: Moment,
    /// The floor for a subject that has no chain: the latest time in any chain that has been dropped.
    dropped_floor: u64,
    /// The clocks at the last observation.
    clocks: Clocks,
    /// The reporter's own fault, such as a missing socket.
    fault: Option<Outcome>,
}

impl Admissions {
    /// Starts with no bindings. No statement is admitted until [`Self::STARTUP_DELAY`] after `clocks`.
    pub fn new(node: &str, clocks: Clocks) -> Self {
        Self {
            node: node.into(),
            bindings: BTreeMap::new(),
            chains: BTreeMap::new(),
            start_floor: clocks.wall + MAX_AHEAD_MS,
            reachable_at: clocks.now + Self::STARTUP_DELAY + RECONNECT,
            dropped_floor: 0,
            clocks,
            fault: None,
        }
    }

    /// How long a new reporter refuses statements. The previous reporter may have admitted one that was dated this far
    /// ahead.
    pub const STARTUP_DELAY: Duration = Duration::from_millis(MAX_AHEAD_MS + 2);

    /// Restores a chain from its record on disk. A record only prevents replay, and never counts as health.
    pub fn restore(&mut self, record: &Record) -> Result<(), &'static str> {
        let (subject, chain) = Chain::restore(record)?;
        self.chains.insert(subject, chain);
        Ok(())
    }

    /// Replaces the bindings. A binding that is still there keeps its last statement, if that is still valid.
    pub fn set_bindings(&mut self, specs: &[BindingCheckSpec], clocks: Clocks) {
        self.observe_clocks(clocks);
        let now = clocks.now.max(self.reachable_at);
        let before = std::mem::take(&mut self.bindings).into_values().flatten();
        let mut before: BTreeMap<_, _> = before.map(|binding| (binding.spec.name.clone(), binding)).collect();
        for spec in specs {
            let binding = Binding::update(before.remove(&spec.name), spec, now);
            self.bindings.entry(subject(spec, &self.node)).or_default().push(binding);
        }
        for same_subject in self.bindings.values_mut() {
            let names: Vec<_> = same_subject.iter().map(|binding| binding.spec.name.clone()).collect();
            for binding in same_subject {
                binding.set_conflict(names.iter().find(|name| **name != binding.spec.name).cloned(), now);
            }
        }
        self.drop_excess_chains();
    }

    /// Drops chains that have no binding until no more than [`MAX_CHAINS`] are left.
    fn drop_excess_chains(&mut self) {
        let excess = self.chains.len().saturating_sub(MAX_CHAINS);
        for (_, chain) in self.chains.extract_if(.., |subject, _| !self.bindings.contains_key(subject)).take(excess) {
            self.dropped_floor = self.dropped_floor.max(chain.observed);
        }
    }

    /// Reads the key of each binding that has a `keyFrom`, by calling `read` with its path.
    pub fn set_key_files(&mut self, mut read: impl FnMut(&str) -> Result<KeyFile, Outcome>, clocks: Clocks) {
        self.observe_clocks(clocks);
        let now = clocks.now.max(self.reachable_at);
        for binding in self.all_mut() {
            binding.read_key_file(&mut read, now);
        }
    }

    /// Sets the earliest time at which a statement about a DaemonIdentity counts. An earlier `active` passes nothing.
    pub fn set_statement_cutoff(&mut self, daemon: &str, cutoff: StatementCutoff) {
        for binding in self.all_mut().filter(|binding| *binding.spec.daemon == *daemon) {
            binding.changed |= binding.statement_cutoff != cutoff;
            binding.statement_cutoff = cutoff;
        }
    }

    /// Sets or clears a fault of the reporter's own, for which no daemon is blamed.
    pub fn set_fault(&mut self, fault: Option<Outcome>) {
        if self.fault == fault {
            return;
        }
        self.fault = fault;
        let now = self.clocks.now;
        let cleared = self.fault.is_none();
        for binding in self.all_mut() {
            binding.changed = true;
            if cleared {
                binding.resume_after_fault(now);
            }
        }
    }

    fn all(&self) -> impl Iterator<Item = &Binding> {
        self.bindings.values().flatten()
    }

    fn all_mut(&mut self) -> impl Iterator<Item = &mut Binding> {
        self.bindings.values_mut().flatten()
    }

    /// Compares the clocks with the last observation, and handles a step of the wall clock or a stall of the reporter.
    fn observe_clocks(&mut self, clocks: Clocks) {
        let before = std::mem::replace(&mut self.clocks, clocks);
        let passed = clocks.now.since(before.now);
        let step = clocks.wall as i64 - before.wall as i64 - passed.as_millis() as i64;
        if step.unsigned_abs() > CLOCK_STEP_MS {
            // The floors move with the clock, so that a step neither allows a replay nor locks a daemon out.
            // A floor of 0 is unset, and stays so.
            let chains = self.chains.values_mut().map(|chain| &mut chain.observed);
            for floor in chains.chain([&mut self.start_floor, &mut self.dropped_floor]).filter(|floor| **floor > 0) {
                *floor = floor.saturating_add_signed(step);
            }
            self.all_mut().for_each(|binding| binding.restart_wait(Reason::ClockStepped, clocks.now));
        } else if passed > STALL {
            self.all_mut().for_each(|binding| binding.extend_for_stall(clocks.now));
        }
    }

    /// Admits or refuses a statement. A refusal is recorded on the subject's bindings, or if it has none, on those of
    /// the daemon that it names, so that their messages can explain a silence.
    pub fn admit(&mut self, statement: &Received, clocks: Clocks) -> Result<(), Refusal> {
        self.observe_clocks(clocks);
        let result = self.try_admit(statement, clocks);
        if let Err(refusal) = result {
            let claimed = &statement.claims().subject;
            let is_bound = self.bindings.contains_key(claimed);
            for (subject, bindings) in &mut self.bindings {
                if subject == claimed || (!is_bound && subject.daemon == claimed.daemon) {
                    bindings.iter_mut().for_each(|binding| binding.record_refusal(refusal));
                }
            }
        }
        result
    }

    /// Records the refusal of a statement that could not be decoded, and that claimed to be from `daemon`.
    pub fn record_refusal(&mut self, daemon: &str, refusal: Refusal) {
        self.all_mut()
            .filter(|binding| binding.spec.daemon_id == daemon)
            .for_each(|binding| binding.record_refusal(refusal));
    }

    fn try_admit(&mut self, statement: &Received, clocks: Clocks) -> Result<(), Refusal> {
        let claims = statement.claims();
        let binding = match self.bindings.get(&claims.subject).map(Vec::as_slice) {
            Some([binding]) => binding,
            Some(_) => return Err(Refusal::BindingConflict),
            None => return Err(self.why_unbound(&claims.subject)),
        };
        let others = self.all().filter(|other| other.spec.daemon_id != claims.subject.daemon);
        let authentic = binding.authenticate(statement, others)?;
        if claims.observed > clocks.wall.saturating_add(MAX_AHEAD_MS) {
            return Err(Refusal::FromTheFuture);
        }
        if claims.observed.saturating_add(binding.spec.max_silence_millis) <= clocks.wall {
            return Err(Refusal::Stale);
        }
        if claims.observed <= self.start_floor {
            return Err(Refusal::BeforeReporterStarted);
        }
        match self.chains.get_mut(&claims.subject) {
            Some(chain) => chain.extend(statement)?,
            None if claims.observed <= self.dropped_floor => return Err(Refusal::Replayed),
            None => {
                self.chains.insert(claims.subject.clone(), Chain::begin(statement));
            }
        }
        if let Some([binding]) = self.bindings.get_mut(&claims.subject).map(Vec::as_mut_slice) {
            binding.accept(authentic, clocks);
        }
        Ok(())
    }

    /// Returns the refusal for a subject that has no binding: how it differs from the binding that is most like it.
    fn why_unbound(&self, claimed: &Subject) -> Refusal {
        // The number ranks the likeness: the higher, the more of the subject matches.
        let compare = |binding: &Binding| {
            let spec = &binding.spec;
            if spec.daemon_id != claimed.daemon {
                (0, Refusal::UnknownDaemon)
            } else if spec.health_contract != claimed.contract {
                (1, Refusal::WrongContract)
            } else if !fits_some_node(&spec.source_runtime, &claimed.runtime) {
                (2, Refusal::WrongRuntime)
            } else {
                (3, Refusal::WrongNode)
            }
        };
        let closest = self.all().map(compare).max_by_key(|(likeness, _)| *likeness);
        closest.map_or(Refusal::UnknownDaemon, |(_, refusal)| refusal)
    }

    /// Whether [`Self::take_findings`] has something to return before its deadline.
    pub fn has_changes(&self) -> bool {
        self.all().any(|binding| binding.changed)
    }

    /// Returns the findings that may have changed since the last call.
    pub fn take_findings(&mut self, clocks: Clocks) -> Vec<BindingFinding> {
        self.observe_clocks(clocks);
        let bindings = self.bindings.values_mut().flatten();
        bindings.filter_map(|binding| binding.take_finding(self.fault.as_ref(), clocks.now)).collect()
    }

    /// Returns the names of a DaemonIdentity's bindings, each with when its current statement was observed, if it has
    /// one.
    pub fn last_heard(&self, daemon: &str, now: Moment) -> Vec<(String, Option<Moment>)> {
        let own = self.all().filter(|binding| *binding.spec.daemon == *daemon);
        own.map(|binding| (binding.spec.name.clone(), binding.last_heard(now))).collect()
    }

    /// Returns when to call [`Self::take_findings`], if nothing happens before.
    pub fn deadline(&self) -> Option<Moment> {
        self.all().filter_map(Binding::deadline).min()
    }

    /// Returns the records that are due to be written, each with its binding's name, and counts them as written.
    pub fn take_unsaved(&mut self, now: Moment) -> Vec<(String, Record)> {
        let mut records = Vec::new();
        for (subject, chain) in &mut self.chains {
            if let Some(binding) = self.bindings.get(subject).and_then(|bindings| bindings.first())
                && let Some(record) = chain.take_due_record(now)
            {
                records.push((binding.spec.name.clone(), record));
            }
        }
        records
    }

    /// Returns the binding whose statement to project, for each daemon id and contract. Of several runtimes, that is
    /// the worst, and one with no current statement is the worst of all.
    pub(super) fn to_project(&self, now: Moment) -> BTreeMap<(&str, &str), &Binding> {
        let rank = |binding: &Binding| (binding.state(now), binding.silent_at());
        let mut worst = BTreeMap::<_, &Binding>::new();
        for binding in self.all() {
            let so_far = worst.entry((&*binding.spec.daemon_id, &*binding.spec.health_contract)).or_insert(binding);
            *so_far = std::cmp::min_by_key(*so_far, binding, |binding| rank(binding));
        }
        worst
    }
}

/// Whether `runtime` begins and ends as the `sourceRuntime` template does around its `{node}`.
fn fits_some_node(template: &str, runtime: &str) -> bool {
    let Some((prefix, _)) = template.split_once(NODE) else { return false };
    let Some((_, suffix)) = template.rsplit_once(NODE) else { return false };
    runtime.strip_prefix(prefix).is_some_and(|rest| rest.ends_with(suffix))
}
