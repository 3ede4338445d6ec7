//! Verifies the declarations of one NodeReport's spec on the real host. Each is checked when something that it depends
//! on changes, or when its periodic check is due.
//!
//! The reporter and `nodevouch check` share this code, so that they cannot disagree.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    time::Duration,
};

use nodevouch_api::{DeclarationKey, Discovery, Kind, MAX_NOTICES, NodeReportSpec, NodeReportStatus, Outcome};
use nodevouch_host::{Host, HostRoot, now};
use nodevouch_model::{
    Moment,
    observer::{DeclarationResult, UnitSnapshot},
};
use nodevouch_verify::{
    daemon::{STALL, overrides::LastUp},
    reporting::CheckResults,
};

use crate::{
    daemon::Daemon,
    discovery::discover,
    health::{self, Endpoints, Health},
    journal::{self, JournalReader},
    registries::{self, Registries},
    source::{DeclarationFinding, Source},
};

/// The longest that [`Verifier::wait`] sleeps.
const MAX_SLEEP: Duration = Duration::from_secs(1);
/// The least time between two checks of a daemon, however fast its events come.
const MIN_CHECK_GAP: Duration = Duration::from_millis(10);

/// The [`Source`] of findings for a real host.
pub struct Verifier {
    host: Host,
    host_root: HostRoot,
    daemons: BTreeMap<String, Daemon>,
    /// The units of those daemons.
    declared_units: BTreeSet<String>,
    pub(crate) health: Health,
    bindings: BTreeMap<String, BindingResult>,
    registries: Registries,
    journal: JournalReader,
    /// When [`Self::verify`] last made progress. A long gap is a stall.
    last_active: Moment,
}

/// What it takes to report a TrustBinding again when its daemon's override comes or goes.
struct BindingResult {
    /// The name of its DaemonIdentity.
    daemon: String,
    /// Its latest finding, as that would be with no override.
    latest: Option<DeclarationFinding>,
}

impl Verifier {
    /// Opens the host. Must be called within a runtime. With no `executor_state`, overrides are not applied.
    pub fn new(host_root: HostRoot, endpoints: Endpoints, executor_state: Option<&Path>) -> Self {
        Self {
            host: Host::open(host_root),
            host_root,
            daemons: BTreeMap::new(),
            declared_units: BTreeSet::new(),
            health: Health::new(endpoints),
            bindings: BTreeMap::new(),
            registries: Registries::new(host_root),
            journal: JournalReader::new(executor_state),
            last_active: now(),
        }
    }

    /// Returns the host's boot id, or the fault that keeps the host from being read.
    pub fn boot_id(&self) -> Result<&str, &Outcome> {
        self.host.boot_id()
    }

    /// Replaces the declarations to verify. Those that have not changed keep their state.
    pub fn set_spec(&mut self, spec: &NodeReportSpec) {
        let mut before = std::mem::take(&mut self.daemons);
        for identity in &spec.identities {
            let receipts =
                spec.startup_receipts.iter().filter(|receipt| *receipt.daemon == identity.name).cloned().collect();
            let accepts_stop = spec.accepted_stops.contains(&identity.name);
            let daemon = Daemon::new(before.remove(&identity.name), identity.clone(), receipts, accepts_stop);
            self.daemons.insert(identity.name.clone(), daemon);
        }
        self.declared_units =
            spec.identities.iter().filter_map(|identity| Some(identity.unit.as_ref()?.qualified())).collect();
        let mut before = std::mem::take(&mut self.bindings);
        for binding in &spec.trust_bindings {
            let latest = before.remove(&binding.name).and_then(|old| old.latest);
            self.bindings.insert(binding.name.clone(), BindingResult { daemon: binding.daemon.to_string(), latest });
        }
        self.health.set_bindings(&spec.trust_bindings);
        self.registries.set_spec(spec);
        // Stop watching for whatever has left the spec.
        self.host.retain(|name| match name {
            health::WATCH_NAME => self.health.has_bindings(),
            journal::WATCH_NAME => true,
            registries::WATCH_NAME => self.registries.deadline().is_some(),
            _ => self.daemons.contains_key(name),
        });
    }

    /// Takes over the inferred overrides of the previous reporter in this boot. systemd may have forgotten that those
    /// units ever ran.
    fn restore_last_up(&mut self, status: &NodeReportStatus) {
        if status.boot_id.as_deref() != self.host.boot_id().ok() {
            return;
        }
        for check in &status.checks {
            if check.unit.as_ref().is_some_and(|unit| unit.ending.is_some())
                && let Some(daemon) = self.daemons.get_mut(&*check.name)
            {
                daemon.last_up = LastUp(Some(now()));
            }
        }
    }

    /// Makes the next [`Self::verify`] read the journal, and check this daemon or the registries.
    pub(crate) fn make_due(&mut self, key: &DeclarationKey) {
        self.journal.files_changed();
        match self.daemons.get_mut(&key.name).filter(|_| key.kind == Kind::DaemonIdentity) {
            Some(daemon) => daemon.due = Moment::default(),
            None => self.registries.make_due(),
        }
    }

    /// Returns the snapshot of a daemon or a registry as of the last [`Self::verify`], whose findings must be in
    /// `results`. `None` if the spec has no such declaration, or if it could not be read.
    pub(crate) fn snapshot(&mut self, subject: &DeclarationKey, results: &CheckResults) -> Option<UnitSnapshot> {
        let name = &subject.name;
        let mut keys = vec![subject.clone()];
        let mut snapshot = if subject.kind == Kind::IdentityRegistry {
            UnitSnapshot { site: Some(self.registries.site(name, &mut self.host)?.into()), ..Default::default() }
        } else {
            let daemon = self.daemons.get(name)?;
            let bindings = self.health.last_heard(name);
            keys.extend(daemon.receipts.iter().map(|receipt| DeclarationKey::new(Kind::StartupReceipt, &receipt.name)));
            keys.extend(bindings.iter().map(|(name, _)| DeclarationKey::new(Kind::TrustBinding, name)));
            UnitSnapshot {
                health_observed_at: bindings.iter().map(|(_, heard_at)| heard_at.unwrap_or_default()).min(),
                ..daemon.snapshot.clone()?
            }
        };
        for key in keys {
            let (outcome, worsened_at) = results.latest(&key)?;
            snapshot.worsened = snapshot.worsened.max(worsened_at);
            snapshot.verdicts.push(DeclarationResult {
                declaration: key.to_string(),
                reason: outcome.reason,
                message: outcome.message().into(),
            });
        }
        Some(snapshot)
    }

    /// Checks the daemons that are due. If the reporter stalls before or during that, events may have been missed, so
    /// it starts over with every daemon, and has the journal, the key files and the registries read again too.
    async fn verify_daemons(&mut self) -> Vec<DeclarationFinding> {
        let mut after_stall = detect_stall(&mut self.last_active);
        loop {
            let began = now();
            let mut findings = Vec::new();
            let mut stalled_again = false;
            if after_stall {
                self.journal.files_changed();
            }
            let journal_changed = self.journal.refresh(&mut self.host);
            let all_are_due = journal_changed || after_stall;
            for daemon in self.daemons.values_mut().filter(|daemon| all_are_due || daemon.due <= began) {
                findings.extend(daemon.verify(&mut self.host, &self.journal, &self.declared_units).await);
                stalled_again |= detect_stall(&mut self.last_active);
            }
            if after_stall {
                self.health.files_changed();
                self.registries.files_changed();
            }
            if !stalled_again {
                return findings;
            }
            after_stall = true;
        }
    }

    /// Returns the bindings' findings that have changed. Also repeats those of each daemon in `just_checked`, because
    /// its override may have come or gone.
    fn verify_bindings(&mut self, just_checked: &[DeclarationFinding]) -> Vec<DeclarationFinding> {
        let mut changed: BTreeMap<_, _> =
            self.health.verify(&mut self.host).into_iter().map(|entry| (entry.key.name.clone(), entry)).collect();
        let identities = just_checked.iter().filter(|entry| entry.key.kind == Kind::DaemonIdentity);
        let checked_daemons: BTreeSet<_> = identities.map(|entry| &entry.key.name).collect();
        let mut findings = Vec::new();
        if changed.is_empty() && checked_daemons.is_empty() {
            return findings;
        }
        for (name, binding) in &mut self.bindings {
            if let Some(new) = changed.remove(name) {
                binding.latest = Some(new);
            } else if !checked_daemons.contains(&binding.daemon) {
                continue;
            }
            let Some(mut entry) = binding.latest.clone() else { continue };
            if let Some(daemon) = self.daemons.get(&binding.daemon) {
                entry.finding = daemon.under_override(entry.finding);
            }
            findings.push(entry);
        }
        findings
    }
}

impl Source for Verifier {
    fn boot(&self) -> Option<&str> {
        self.boot_id().ok()
    }

    fn adopt(&mut self, spec: &NodeReportSpec, earlier: Option<&NodeReportStatus>) {
        self.set_spec(spec);
        if let Some(status) = earlier {
            self.restore_last_up(status);
        }
    }

    /// Drops the bindings. With no NodeReport, the reporter would not learn that a key has been revoked, so until the
    /// next spec no key is trusted, and nothing is projected.
    fn abandon(&mut self) {
        self.bindings.clear();
        self.health.set_bindings(&[]);
    }

    fn covers(&self, key: &DeclarationKey) -> bool {
        match key.kind {
            Kind::IdentityRegistry => self.registries.covers(&key.name),
            Kind::DaemonIdentity => self.daemons.contains_key(&key.name),
            Kind::StartupReceipt => {
                self.daemons.values().flat_map(|daemon| &daemon.receipts).any(|receipt| receipt.name == key.name)
            }
            Kind::TrustBinding => self.health.covers(&key.name),
        }
    }

    async fn verify(&mut self) -> Vec<DeclarationFinding> {
        let mut findings = self.verify_daemons().await;
        findings.extend(self.registries.verify(&mut self.host));
        let bindings = self.verify_bindings(&findings);
        findings.extend(bindings);
        if !findings.is_empty() {
            // Keep every name, but release the watches that these reads have replaced.
            self.host.retain(|_| true);
        }
        findings
    }

    async fn wait(&mut self, until: Option<Moment>) {
        let due = self
            .daemons
            .values()
            .map(|daemon| daemon.due)
            .chain(self.health.deadline())
            .chain(self.registries.deadline())
            .chain(until)
            .min();
        let changed_names = tokio::select! {
            changed_names = self.host.changed() => changed_names,
            () = self.health.changed() => return,
            () = tokio::time::sleep(due.map_or(MAX_SLEEP, |due| due.since(now()).min(MAX_SLEEP))) => return,
        };
        for name in changed_names {
            match self.daemons.get_mut(&name) {
                Some(daemon) => daemon.due = daemon.due.min(daemon.checked_at + MIN_CHECK_GAP),
                None if name == journal::WATCH_NAME => self.journal.files_changed(),
                None if name == registries::WATCH_NAME => self.registries.files_changed(),
                None => self.health.files_changed(),
            }
        }
    }

    fn notices(&self) -> Vec<String> {
        self.journal.notices().chain(self.health.notices()).take(MAX_NOTICES).collect()
    }

    fn projection_key(&self) -> Option<String> {
        self.health.projection_key.clone()
    }

    fn discover(&self, request: String) -> impl Future<Output = Discovery> + Send + 'static {
        let host_root = self.host_root;
        async move { discover(host_root, &request).await }
    }
}

/// Moves `last_active` to now, and returns whether the gap was long enough to be a stall.
fn detect_stall(last_active: &mut Moment) -> bool {
    let now = now();
    let gap = now.since(*last_active);
    *last_active = now;
    gap > STALL
}
