//! Admission: which signed statements count, and the verdict of each TrustBinding that follows.
//!
//! A statement finds its binding by its subject, and must then pass that binding's key, its releases, the clock and the
//! [chain](chain) of what was admitted before. One that is refused changes no verdict, deadline or floor.

mod binding;
mod chain;
mod limiter;
mod sessions;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, time::Duration};

pub use chain::Record;
pub use limiter::Limiter;
use nodevouch_api::{BindingCheckSpec, MAX_CHECKS_PER_KIND, Outcome, Reason};
use nodevouch_evidence::{NODE, Received, Refusal, Subject, projection::Projection};
use nodevouch_model::{Clocks, Moment, facts::KeyFile, plan::subject};
pub use sessions::{Reception, Sessions};

use self::{binding::Binding, chain::Chain};
use crate::daemon::{Finding, STALL};

/// How far ahead of the node's clock a statement may be.
const FUTURE_MS: u64 = 1000;
/// Slewing moves the wall clock less than this between two looks, which are a second apart at most.
const STEP_MS: u64 = 250;
/// The time that a publisher takes to find a new socket.
const RECONNECT: Duration = Duration::from_millis(500);
/// Chains outlive their bindings, which may be made again, until there are this many.
const MAX_CHAINS: usize = 2 * MAX_CHECKS_PER_KIND;

#[derive(Debug)]
pub struct Admissions {
    node: String,
    bindings: BTreeMap<Subject, Vec<Binding>>,
    chains: BTreeMap<Subject, Chain>,
    /// An earlier reporter may have admitted anything up to this time.
    start_floor: u64,
    /// No publisher can have been heard before this.
    audible_at: Moment,
    /// The latest time in a chain that has been dropped.
    forgotten: u64,
    clocks: Clocks,
    fault: Option<Outcome>,
}

impl Admissions {
    /// No statement can pass until [`Self::DEAF_FOR`] after `clocks`.
    pub fn new(node: &str, clocks: Clocks) -> Self {
        Self {
            node: node.into(),
            bindings: BTreeMap::new(),
            chains: BTreeMap::new(),
            start_floor: clocks.wall + FUTURE_MS,
            audible_at: clocks.now + Self::DEAF_FOR + RECONNECT,
            forgotten: 0,
            clocks,
            fault: None,
        }
    }

    /// The previous reporter would have admitted a statement from that far in its future.
    pub const DEAF_FOR: Duration = Duration::from_millis(FUTURE_MS + 2);

    /// Takes a record from disk as a floor against replay. It is never health.
    pub fn restore(&mut self, record: &Record) -> Result<(), &'static str> {
        let (subject, chain) = Chain::restore(record)?;
        self.chains.insert(subject, chain);
        Ok(())
    }

    pub fn set_bindings(&mut self, proofs: &[BindingCheckSpec], clocks: Clocks) {
        self.observe(clocks);
        let now = clocks.now.max(self.audible_at);
        let before = std::mem::take(&mut self.bindings).into_values().flatten();
        let mut before: BTreeMap<_, _> = before.map(|binding| (binding.proof.name.clone(), binding)).collect();
        for proof in proofs {
            let binding = Binding::update(before.remove(&proof.name), proof, now);
            self.bindings.entry(subject(proof, &self.node)).or_default().push(binding);
        }
        for rivals in self.bindings.values_mut() {
            let names: Vec<_> = rivals.iter().map(|binding| binding.proof.name.clone()).collect();
            for binding in rivals {
                binding.set_rival(names.iter().find(|name| **name != binding.proof.name).cloned(), now);
            }
        }
        let excess = self.chains.len().saturating_sub(MAX_CHAINS);
        for (_, chain) in self.chains.extract_if(.., |subject, _| !self.bindings.contains_key(subject)).take(excess) {
            self.forgotten = self.forgotten.max(chain.observed);
        }
    }

    /// Takes in what `read` finds at the path of each `keyFrom`.
    pub fn set_key_files(&mut self, mut read: impl FnMut(&str) -> Result<KeyFile, Outcome>, clocks: Clocks) {
        self.observe(clocks);
        let now = clocks.now.max(self.audible_at);
        self.all_mut().for_each(|binding| binding.read_key_file(&mut read, now));
    }

    /// A fault of the reporter's own, for which no daemon is blamed.
    pub fn set_fault(&mut self, fault: Option<Outcome>) {
        if std::mem::replace(&mut self.fault, fault) != self.fault {
            let (now, cleared) = (self.clocks.now, self.fault.is_none());
            for binding in self.all_mut() {
                binding.news = true;
                if cleared {
                    binding.listen_anew(now);
                }
            }
        }
    }

    fn all(&self) -> impl Iterator<Item = &Binding> {
        self.bindings.values().flatten()
    }

    fn all_mut(&mut self) -> impl Iterator<Item = &mut Binding> {
        self.bindings.values_mut().flatten()
    }

    /// Notices a step of the wall clock, a stall, and silence.
    fn observe(&mut self, clocks: Clocks) {
        let before = std::mem::replace(&mut self.clocks, clocks);
        let passed = clocks.now.since(before.now);
        let step = clocks.wall as i64 - before.wall as i64 - passed.as_millis() as i64;
        if step.unsigned_abs() > STEP_MS {
            let chains = self.chains.values_mut().map(|chain| &mut chain.observed);
            for floor in chains.chain([&mut self.start_floor, &mut self.forgotten]).filter(|floor| **floor > 0) {
                *floor = floor.saturating_add_signed(step);
            }
            self.all_mut().for_each(|binding| binding.await_anew(Reason::ClockStepped, clocks.now));
        } else if passed > STALL {
            self.all_mut().for_each(|binding| binding.excuse(clocks.now));
        }
    }

    pub fn admit(&mut self, statement: &Received, clocks: Clocks) -> Result<(), Refusal> {
        self.observe(clocks);
        let result = self.try_admit(statement, clocks);
        if let Err(refusal) = result {
            let claimed = &statement.claims().subject;
            let bound = self.bindings.contains_key(claimed);
            let concerned = |subject: &Subject| subject == claimed || (!bound && subject.daemon == claimed.daemon);
            let concerned = self.bindings.iter_mut().filter(|(subject, _)| concerned(subject));
            concerned.flat_map(|(_, bindings)| bindings).for_each(|binding| binding.refused(refusal));
        }
        result
    }

    /// For what was refused before it could be read whole, and claimed to be from `daemon`.
    pub fn refused(&mut self, daemon: &str, refusal: Refusal) {
        self.all_mut().filter(|binding| binding.proof.daemon_id == daemon).for_each(|binding| binding.refused(refusal));
    }

    fn try_admit(&mut self, statement: &Received, clocks: Clocks) -> Result<(), Refusal> {
        let claims = statement.claims();
        let binding = match self.bindings.get(&claims.subject).map(Vec::as_slice) {
            Some([binding]) => binding,
            Some(_) => return Err(Refusal::BindingConflict),
            None => return Err(self.why_unbound(&claims.subject)),
        };
        let others = self.all().filter(|other| other.proof.daemon_id != claims.subject.daemon);
        let authentic = binding.authenticate(statement, others)?;
        if claims.observed > clocks.wall.saturating_add(FUTURE_MS) {
            return Err(Refusal::FromTheFuture);
        }
        if claims.observed.saturating_add(binding.proof.max_silence_millis) <= clocks.wall {
            return Err(Refusal::Stale);
        }
        if claims.observed <= self.start_floor {
            return Err(Refusal::BeforeReporterStarted);
        }
        match self.chains.get_mut(&claims.subject) {
            Some(chain) => chain.extend(statement)?,
            None if claims.observed <= self.forgotten => return Err(Refusal::Replayed),
            None => drop(self.chains.insert(claims.subject.clone(), Chain::begin(statement))),
        }
        if let Some([binding]) = self.bindings.get_mut(&claims.subject).map(Vec::as_mut_slice) {
            binding.hold(authentic, clocks);
        }
        Ok(())
    }

    fn why_unbound(&self, claimed: &Subject) -> Refusal {
        let nearest = |binding: &Binding| {
            let (proof, around) = (&binding.proof, binding.proof.source_runtime.split_once(NODE));
            let other_node = around.and_then(|(before, _)| claimed.runtime.strip_prefix(before)).is_some_and(|rest| {
                proof.source_runtime.rsplit_once(NODE).is_some_and(|(_, after)| rest.ends_with(after))
            });
            match (proof.daemon_id == claimed.daemon, proof.health_contract == claimed.contract) {
                (false, _) => (0, Refusal::UnknownDaemon),
                (true, false) => (1, Refusal::WrongContract),
                (true, true) if !other_node => (2, Refusal::WrongRuntime),
                (true, true) => (3, Refusal::WrongNode),
            }
        };
        self.all().map(nearest).max_by_key(|(nearness, _)| *nearness).map_or(Refusal::UnknownDaemon, |(_, why)| why)
    }

    /// Whether [`Self::findings`] has something to give before its deadline.
    pub fn has_news(&self) -> bool {
        self.all().any(|binding| binding.news)
    }

    /// The name, digest and finding of each binding whose finding may have changed since the last call.
    pub fn findings(&mut self, clocks: Clocks) -> Vec<(String, String, Finding)> {
        self.observe(clocks);
        let bindings = self.bindings.values_mut().flatten();
        bindings.filter_map(|binding| binding.news(self.fault.as_ref(), clocks.now)).collect()
    }

    /// The bindings of a DaemonIdentity by name, each with when its current statement was observed.
    pub fn heard(&self, daemon: &str, now: Moment) -> Vec<(String, Option<Moment>)> {
        let own = self.all().filter(|binding| *binding.proof.daemon == *daemon);
        own.map(|binding| (binding.proof.name.clone(), binding.heard(now))).collect()
    }

    /// When to ask for findings, if nothing happens before.
    pub fn deadline(&self) -> Option<Moment> {
        self.all().filter_map(Binding::deadline).min()
    }

    /// The records that are due to be written, each with its binding's name.
    pub fn unsaved(&mut self, now: Moment) -> Vec<(String, Record)> {
        let chains = self.chains.iter_mut();
        let named = chains.filter_map(|(subject, chain)| Some((self.bindings.get(subject)?.first()?, chain)));
        named
            .filter_map(|(binding, chain)| Some((chain.save(now)?, binding)))
            .map(|(record, binding)| (binding.proof.name.clone(), record))
            .collect()
    }

    /// Unsigned. Of several runtimes of one daemon it gives the worst, and nothing unless all have a current statement.
    pub fn projection(&mut self, daemon: &str, contract: &str, clocks: Clocks) -> Option<Projection> {
        self.observe(clocks);
        let bound =
            self.all().filter(|bound| bound.proof.daemon_id == daemon && bound.proof.health_contract == contract);
        let projections = bound.map(|binding| binding.projection(clocks.now)).collect::<Option<Vec<_>>>()?;
        projections.into_iter().min_by_key(|projection| (projection.state(), projection.expires))
    }
}
