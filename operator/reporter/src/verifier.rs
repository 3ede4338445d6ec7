//! Verifies the declarations of one NodeReport's spec on the real host. Each is checked when something that it depends
//! on changes, or when its periodic check is due.
//!
//! The reporter and `nodevouch check` share this code, so that they cannot disagree.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Arc,
    time::Duration,
};

use nodevouch_api::{
    DeclarationKey, Discovery, Kind, MAX_NOTICES, NodeReportSpec, NodeReportStatus, Outcome, RebootEvidence,
    UnitEvidence,
};
use nodevouch_host::{Host, HostRoot, PATIENCE, PrivateSocket, now};
use nodevouch_model::{
    Moment,
    facts::SystemState,
    observer::{DeclarationResult, Request, UnitSnapshot},
};
use nodevouch_verify::{daemon::STALL, reporting::CheckResults};

use crate::{
    boot_state::{BootState, Identities},
    daemon::{DaemonSpec, Surroundings},
    discovery::discover,
    health::{Endpoints, Health},
    identity::Identity,
    init_check::InitCheck,
    journal::JournalReader,
    probe::Prober,
    reboot_check::RebootCheck,
    registries::Registries,
    service_check::ServiceCheck,
    source::{DeclarationFinding, Source, TransitionsView},
    state_file::{StateFile, StateWriter},
};

/// The longest that [`Verifier::wait`] sleeps.
const MAX_SLEEP: Duration = Duration::from_secs(1);
/// How long to wait for a read when what was read before may be much too old: at the start, and after a stall.
const LONG_PATIENCE: Duration = Duration::from_secs(2);

/// The [`Source`] of findings for a real host.
pub struct Verifier {
    host: Host,
    host_root: HostRoot,
    private: PrivateSocket,
    init_check: InitCheck,
    reboot_check: RebootCheck,
    /// `None` unless [`Self::list_undeclared_services`] has been called.
    service_check: Option<ServiceCheck>,
    /// The init system has told the reporter to exit. Nothing is read any more.
    pub(crate) is_stopped_by_init: bool,
    daemons: BTreeMap<String, Identity>,
    /// The units of those daemons.
    declared_units: Arc<BTreeSet<String>>,
    prober: Prober,
    pub(crate) health: Health,
    bindings: BTreeMap<String, BindingResult>,
    registries: Registries,
    journal: JournalReader,
    /// What the previous reporter in this boot knew, until the first spec takes it over.
    inherited: Identities,
    boot_state: Option<StateWriter<BootState>>,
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
    pub fn new(
        host_root: HostRoot,
        private: PrivateSocket,
        endpoints: Endpoints,
        executor_state: Option<&Path>,
        prober: Prober,
    ) -> Self {
        let mut host = Host::open(host_root, private.clone());
        host.patience = LONG_PATIENCE;
        Self {
            host_root,
            private,
            init_check: InitCheck::new(&host),
            reboot_check: RebootCheck::new(&host),
            service_check: None,
            is_stopped_by_init: false,
            daemons: BTreeMap::new(),
            declared_units: Arc::default(),
            prober,
            health: Health::new(&host, endpoints),
            bindings: BTreeMap::new(),
            registries: Registries::new(&host, host_root),
            journal: JournalReader::new(&host, executor_state),
            inherited: Identities::new(),
            boot_state: None,
            last_active: now(),
            host,
        }
    }

    /// Takes over the state in `file`, and keeps that up to date. Call this before the first spec is set.
    pub(crate) fn keep_state_in(&mut self, file: StateFile) {
        if let Ok(boot_id) = self.host.boot_id() {
            let writer = file.open::<BootState>();
            self.inherited = writer.get().into_identities(boot_id);
            self.boot_state = Some(writer);
        }
    }

    /// Has the running services that nothing declares listed from now on, except those that match an `ignored` pattern.
    pub(crate) fn list_undeclared_services(&mut self, ignored: Vec<String>) {
        self.service_check = Some(ServiceCheck::new(&self.host, ignored));
    }

    /// Has the state written, if a daemon's has changed.
    fn save_state(&mut self) {
        let (Some(writer), Ok(boot_id)) = (&self.boot_state, self.host.boot_id()) else { return };
        if self.daemons.values().any(|daemon| daemon.has_unsaved_state) {
            let identities = self.daemons.iter_mut().map(|(name, daemon)| (name.clone(), daemon.take_state()));
            writer.save(&BootState::new(boot_id, identities.collect()));
        }
    }

    /// Returns the host's boot id, or the fault that keeps the host from being read.
    pub fn boot_id(&self) -> Result<&str, &Outcome> {
        self.host.boot_id()
    }

    /// Makes the next [`Self::verify`] ask the init system whether the host is shutting down, and wait for its answer.
    pub(crate) fn check_init_again(&mut self) {
        self.init_check.start_over();
        self.host.patience = LONG_PATIENCE;
    }

    /// Replaces the declarations to verify. Those that have not changed keep their state.
    pub fn set_spec(&mut self, spec: &NodeReportSpec) {
        let mut before = std::mem::take(&mut self.daemons);
        for identity in &spec.identities {
            let receipts =
                spec.startup_receipts.iter().filter(|receipt| *receipt.daemon == identity.name).cloned().collect();
            let accepts_stop = spec.accepted_stops.contains(&identity.name);
            let spec = DaemonSpec { identity: identity.clone(), receipts, accepts_stop };
            let daemon = match before.remove(&identity.name) {
                Some(mut daemon) => {
                    daemon.set_spec(spec);
                    daemon
                }
                None => Identity::new(&self.host, spec, self.inherited.remove(&identity.name).unwrap_or_default()),
            };
            self.daemons.insert(identity.name.clone(), daemon);
        }
        let units = spec.identities.iter().filter_map(|identity| Some(identity.unit.as_ref()?.qualified()));
        let before = std::mem::replace(&mut self.declared_units, Arc::new(units.collect()));
        if let Some(check) = self.service_check.as_mut().filter(|_| before != self.declared_units) {
            check.make_due();
        }
        let mut before = std::mem::take(&mut self.bindings);
        for binding in &spec.trust_bindings {
            let latest = before.remove(&binding.name).and_then(|old| old.latest);
            self.bindings.insert(binding.name.clone(), BindingResult { daemon: binding.daemon.to_string(), latest });
        }
        self.health.set_bindings(&spec.trust_bindings);
        self.registries.set_spec(spec);
    }

    /// Makes the next [`Self::verify`] read the journal, and whatever the executor asks about.
    pub(crate) fn make_due(&mut self, request: &Request) {
        self.journal.reading.make_due();
        if request.registry {
            self.registries.request_site(&request.daemon);
        } else if request.is_for_node() {
            self.init_check.make_due();
        } else if let Some(monitor) =
            self.daemons.get_mut(&request.daemon).and_then(|daemon| daemon.monitor(&request.unit))
        {
            monitor.reading.make_due();
        }
    }

    /// Returns the snapshot of a daemon, a registry or the node as of the last [`Self::verify`], whose findings must be
    /// in `results`. `None` if the spec has no such declaration, or if it has not been read since [`Self::make_due`].
    pub(crate) fn snapshot(&mut self, request: &Request, results: &CheckResults) -> Option<UnitSnapshot> {
        if request.is_for_node() {
            return self.node_snapshot();
        }
        let name = &request.daemon;
        let mut outcomes = Vec::new();
        let mut snapshot = if request.registry {
            outcomes.push((DeclarationKey::new(Kind::IdentityRegistry, name), None));
            UnitSnapshot { site: Some(self.registries.site.take()?.into()), ..Default::default() }
        } else {
            let monitor =
                self.daemons.get_mut(name)?.monitor(&request.unit).filter(|monitor| monitor.reading.is_current())?;
            let bindings = self.health.last_heard(name);
            // An instance of a template has outcomes of its own.
            for (key, finding) in monitor.daemon.spec.keys().zip(&monitor.findings) {
                outcomes.extend(finding.outcomes().map(|outcome| (key.clone(), Some(outcome))));
            }
            outcomes.extend(bindings.iter().map(|(name, _)| (DeclarationKey::new(Kind::TrustBinding, name), None)));
            UnitSnapshot {
                health_observed_at: bindings.iter().map(|(_, heard_at)| heard_at.unwrap_or_default()).min(),
                ..monitor.daemon.snapshot.clone()?
            }
        };
        for (key, own) in outcomes {
            let (reported, worsened_at) = results.latest(&key)?;
            let outcome = own.unwrap_or(reported);
            snapshot.worsened = snapshot.worsened.max(worsened_at);
            snapshot.verdicts.push(DeclarationResult {
                declaration: key.to_string(),
                reason: outcome.reason,
                message: outcome.message().into(),
            });
        }
        Some(snapshot)
    }

    fn node_snapshot(&self) -> Option<UnitSnapshot> {
        Some(UnitSnapshot {
            init: self.host.reader().init_system()?,
            busy: self.is_shutting_down(),
            unit: UnitEvidence { journal_damaged: self.journal.view.is_damaged, ..Default::default() },
            ..Default::default()
        })
    }

    /// Checks the daemons that are due. If the reporter stalls before or during that, events may have been missed, so
    /// it starts over with every daemon, and has the journal, the key files and the registries read again too.
    async fn verify_daemons(&mut self) -> Vec<DeclarationFinding> {
        let mut after_stall = detect_stall(&mut self.last_active);
        let mut findings = Vec::new();
        loop {
            let mut stalled_again = false;
            if after_stall {
                self.host.patience = LONG_PATIENCE;
                self.journal.reading.start_over();
                self.health.reading.expire();
                self.registries.reading.expire();
                self.daemons.values_mut().for_each(Identity::expire);
            }
            if self.journal.refresh(&mut self.host).await {
                self.daemons.values_mut().for_each(Identity::make_due);
            }
            stalled_again |= detect_stall(&mut self.last_active);
            let surroundings =
                Surroundings { journal: self.journal.view.clone(), declared_units: self.declared_units.clone() };
            for daemon in self.daemons.values_mut() {
                let on_progress = || stalled_again |= detect_stall(&mut self.last_active);
                findings.extend(daemon.advance(&mut self.host, &surroundings, &self.prober, on_progress).await);
            }
            if !stalled_again {
                return findings;
            }
            after_stall = true;
        }
    }

    /// Returns the bindings' findings that have changed. Also repeats those of each daemon in `just_checked`, because
    /// its override may have come or gone.
    async fn verify_bindings(&mut self, just_checked: &[DeclarationFinding]) -> Vec<DeclarationFinding> {
        let identities = just_checked.iter().filter(|entry| entry.key.kind == Kind::DaemonIdentity);
        let checked_daemons: BTreeSet<_> = identities.map(|entry| &entry.key.name).collect();
        for name in &checked_daemons {
            if let Some(cutoff) = self.daemons.get(*name).and_then(Identity::statement_cutoff) {
                self.health.set_statement_cutoff(name, cutoff);
            }
        }
        let mut changed: BTreeMap<_, _> =
            self.health.verify(&mut self.host).await.into_iter().map(|entry| (entry.key.name.clone(), entry)).collect();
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
                entry.finding = daemon.adjust_binding(entry.finding);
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

    fn userspace_id(&self) -> Option<String> {
        self.host.reader().userspace_id()
    }

    fn host_root(&self) -> HostRoot {
        self.host_root
    }

    fn transitions(&self) -> Option<&Arc<TransitionsView>> {
        Some(&self.journal.view.transitions)
    }

    fn undeclared_services(&self) -> Option<&Arc<[String]>> {
        self.service_check.as_ref()?.undeclared.as_ref()
    }

    fn soft_reboots(&self) -> Option<u32> {
        self.host.soft_reboots()
    }

    fn is_shutting_down(&self) -> bool {
        self.is_stopped_by_init || self.init_check.state == SystemState::ShuttingDown
    }

    fn reboot_evidence(&self) -> Option<&RebootEvidence> {
        self.reboot_check.evidence.as_ref()
    }

    fn adopt(&mut self, spec: &NodeReportSpec, earlier: Option<&NodeReportStatus>) {
        self.set_spec(spec);
        let is_of_this_boot = earlier.is_some_and(|status| {
            let has_soft_rebooted = status.soft_reboots.zip(self.soft_reboots()).is_some_and(|(then, now)| then != now);
            status.boot_id.as_deref() == self.host.boot_id().ok() && !has_soft_rebooted
        });
        for check in earlier.iter().flat_map(|status| &status.checks).filter(|check| check.kind == Kind::DaemonIdentity)
        {
            if let Some(daemon) = self.daemons.get_mut(&*check.name) {
                daemon.restore(check, is_of_this_boot);
            }
        }
    }

    /// Drops the bindings. With no NodeReport, the reporter would not learn that a key has been revoked, so until the
    /// next spec no key is trusted, and nothing is projected.
    ///
    /// Deleting the NodeReport is also how people say that a device has been taken out of the node.
    fn abandon(&mut self) {
        self.daemons.values_mut().for_each(Identity::forget_applied);
        self.bindings.clear();
        self.health.set_bindings(&[]);
    }

    fn covers(&self, key: &DeclarationKey) -> bool {
        match key.kind {
            Kind::IdentityRegistry => self.registries.covers(&key.name),
            Kind::DaemonIdentity => self.daemons.contains_key(&key.name),
            Kind::StartupReceipt => {
                self.daemons.values().flat_map(|daemon| &daemon.spec.receipts).any(|receipt| receipt.name == key.name)
            }
            Kind::TrustBinding => self.health.covers(&key.name),
        }
    }

    async fn verify(&mut self) -> Vec<DeclarationFinding> {
        if self.is_stopped_by_init {
            return Vec::new();
        }
        let was_shutting_down = self.is_shutting_down();
        self.init_check.advance(&mut self.host).await;
        // The network is about to go down, so that news must not wait for the daemons to be read.
        if self.is_shutting_down() && !was_shutting_down {
            return Vec::new();
        }
        let mut findings = self.verify_daemons().await;
        self.save_state();
        findings.extend(self.registries.verify(&mut self.host).await);
        let bindings = self.verify_bindings(&findings).await;
        findings.extend(bindings);
        self.reboot_check.advance(&mut self.host).await;
        if let Some(check) = &mut self.service_check {
            check.advance(&mut self.host, &self.declared_units).await;
        }
        self.host.patience = PATIENCE;
        self.host.clean_up();
        findings
    }

    async fn wait(&mut self, until: Option<Moment>) {
        let others = [
            self.health.deadline(),
            self.registries.deadline(),
            self.journal.deadline(),
            Some(self.init_check.deadline()),
            Some(self.reboot_check.deadline()),
            self.service_check.as_ref().map(ServiceCheck::deadline),
            until,
        ];
        let due = self.daemons.values().map(Identity::deadline).chain(others).flatten().min();
        tokio::select! {
            () = self.host.changed() => {}
            () = self.health.changed() => {}
            () = tokio::time::sleep(due.map_or(MAX_SLEEP, |due| due.since(now()).min(MAX_SLEEP))) => {}
        }
    }

    fn notices(&self) -> Vec<String> {
        let of_state = self.boot_state.as_ref().and_then(StateWriter::notice);
        let init_notice = self.init_check.notice().into_iter();
        init_notice
            .chain(self.journal.view.notices())
            .chain(self.health.notices())
            .chain(of_state)
            .take(MAX_NOTICES)
            .collect()
    }

    fn projection_key(&self) -> Option<String> {
        self.health.projection_key.clone()
    }

    fn discover(&self, request: String) -> impl Future<Output = Discovery> + Send + 'static {
        let host_root = self.host_root;
        let private = self.private.clone();
        async move { discover(host_root, private, &request).await }
    }
}

/// Moves `last_active` to now, and returns whether the gap was long enough to be a stall.
fn detect_stall(last_active: &mut Moment) -> bool {
    let now = now();
    let gap = now.since(*last_active);
    *last_active = now;
    gap > STALL
}
