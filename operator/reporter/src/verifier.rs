//! Gathers and judges the daemons of one spec, each when something has touched it or its re-check is due. The reporter
//! and `nodevouch check` share it, so that they cannot disagree.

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
    daemon::{Finding, STALL},
    reporting::CheckResults,
};

use crate::{
    Source,
    daemon::Daemon,
    health::{self, Endpoints, Health},
    journal::{self, Relay},
    registries::{self, Registries},
};

/// The longest that [`Verifier::wait`] sleeps.
const PULSE: Duration = Duration::from_secs(1);
/// A daemon that is touched without pause is looked at no more often than this.
const REST: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub struct Verified {
    pub key: DeclarationKey,
    pub digest: String,
    pub finding: Finding,
}

pub struct Verifier {
    host: Host,
    host_root: HostRoot,
    daemons: BTreeMap<String, Daemon>,
    pub(crate) health: Health,
    /// Each binding's daemon, and its latest finding as it would be with no override.
    bindings: BTreeMap<String, (String, Option<Verified>)>,
    registries: Registries,
    relay: Relay,
    pulse: Moment,
}

impl Verifier {
    /// Must be called within a runtime. With no `executor_state`, it knows of no override.
    pub fn new(host_root: HostRoot, endpoints: Endpoints, executor_state: Option<&Path>) -> Self {
        Self {
            host: Host::open(host_root),
            host_root,
            daemons: BTreeMap::new(),
            health: Health::new(endpoints),
            bindings: BTreeMap::new(),
            registries: Registries::new(host_root),
            relay: Relay::new(executor_state),
            pulse: now(),
        }
    }

    pub fn boot_id(&self) -> Result<&str, &Outcome> {
        self.host.boot_id()
    }

    pub fn set_spec(&mut self, spec: &NodeReportSpec) {
        let mut before = std::mem::take(&mut self.daemons);
        for identity in &spec.identities {
            let receipts =
                spec.startup_receipts.iter().filter(|receipt| *receipt.daemon == identity.name).cloned().collect();
            let accepts_stop = spec.accepted_stops.contains(&identity.name);
            let daemon = Daemon::new(before.remove(&identity.name), identity.clone(), receipts, accepts_stop);
            self.daemons.insert(identity.name.clone(), daemon);
        }
        let mut before = std::mem::take(&mut self.bindings);
        for binding in &spec.trust_bindings {
            let latest = before.remove(&binding.name).and_then(|(_, latest)| latest);
            self.bindings.insert(binding.name.clone(), (binding.daemon.to_string(), latest));
        }
        self.health.set_bindings(&spec.trust_bindings);
        self.registries.set_spec(spec);
        self.host.retain(|name| match name {
            health::FILES => self.health.has_bindings(),
            journal::FILES => true,
            registries::FILES => self.registries.deadline().is_some(),
            _ => self.daemons.contains_key(name),
        });
    }

    /// Takes over the inferred overrides of this boot's last reporter. systemd may have forgotten that those units ran.
    fn recall(&mut self, status: &NodeReportStatus) {
        let checks = status.checks.iter().filter(|_| status.boot_id.as_deref() == self.host.boot_id().ok());
        for check in checks.filter(|check| check.unit.as_ref().is_some_and(|unit| unit.ending.is_some())) {
            self.daemons.get_mut(&*check.name).into_iter().for_each(|daemon| daemon.last_up.0 = Some(now()));
        }
    }

    /// Makes a daemon or a registry due now.
    pub(crate) fn touch(&mut self, key: &DeclarationKey) {
        self.relay.touched();
        match self.daemons.get_mut(&key.name).filter(|_| key.kind == Kind::DaemonIdentity) {
            Some(daemon) => daemon.due = Moment::default(),
            None => self.registries.look_now(),
        }
    }

    /// A daemon or a registry as of the last [`Self::verify`], whose findings `ledger` must have.
    pub(crate) fn look(&mut self, subject: &DeclarationKey, ledger: &CheckResults) -> Option<UnitSnapshot> {
        let (name, mut keys) = (&subject.name, vec![subject.clone()]);
        let mut look = if subject.kind == Kind::IdentityRegistry {
            UnitSnapshot { site: Some(self.registries.site(name, &mut self.host)?.into()), ..Default::default() }
        } else {
            let (daemon, bindings) = (self.daemons.get(name)?, self.health.heard(name));
            keys.extend(daemon.receipts.iter().map(|receipt| DeclarationKey::new(Kind::StartupReceipt, &receipt.name)));
            keys.extend(bindings.iter().map(|(name, _)| DeclarationKey::new(Kind::TrustBinding, name)));
            UnitSnapshot {
                heard: bindings.iter().map(|(_, heard)| heard.unwrap_or_default()).min(),
                ..daemon.look.clone()?
            }
        };
        for key in keys {
            let (outcome, worsened) = ledger.latest(&key)?;
            look.worsened = look.worsened.max(worsened);
            look.verdicts.push(DeclarationResult {
                declaration: key.to_string(),
                reason: outcome.reason,
                message: outcome.message().into(),
            });
        }
        Some(look)
    }

    /// Those that have news, and those of a daemon that has been looked at, whose override may have come or gone.
    fn bindings(&mut self, looked_at: &[Verified]) -> Vec<Verified> {
        let mut news: BTreeMap<_, _> =
            self.health.verify(&mut self.host).into_iter().map(|one| (one.key.name.clone(), one)).collect();
        let looked_at: BTreeSet<_> =
            looked_at.iter().filter(|one| one.key.kind == Kind::DaemonIdentity).map(|one| &one.key.name).collect();
        let current =
            self.bindings.iter_mut().filter(|_| !news.is_empty() || !looked_at.is_empty()).collect::<Vec<_>>();
        let masked = current.into_iter().filter_map(|(name, (daemon, latest))| {
            let one = match news.remove(name) {
                Some(new) => latest.insert(new).clone(),
                None => latest.as_ref().filter(|_| looked_at.contains(daemon))?.clone(),
            };
            let daemon = self.daemons.get(daemon);
            Some(Verified { finding: daemon.map_or(one.finding.clone(), |daemon| daemon.masked(one.finding)), ..one })
        });
        masked.collect()
    }
}

impl Source for Verifier {
    fn boot(&self) -> Option<&str> {
        self.boot_id().ok()
    }

    fn adopt(&mut self, spec: &NodeReportSpec, earlier: Option<&NodeReportStatus>) {
        self.set_spec(spec);
        earlier.into_iter().for_each(|status| self.recall(status));
    }

    /// Nothing would tell us that a key has been revoked, so until the next spec none is trusted, and nothing is projected.
    fn abandon(&mut self) {
        self.bindings.clear();
        self.health.set_bindings(&[]);
    }

    fn covers(&self, key: &DeclarationKey) -> bool {
        match key.kind {
            Kind::IdentityRegistry => self.registries.covers(&key.name),
            Kind::DaemonIdentity => self.daemons.contains_key(&key.name),
            Kind::StartupReceipt => {
                self.daemons.values().flat_map(|daemon| &daemon.receipts).any(|proof| proof.name == key.name)
            }
            Kind::TrustBinding => self.health.covers(&key.name),
        }
    }

    async fn verify(&mut self) -> Vec<Verified> {
        let mut verified = Vec::new();
        let mut everything = stalled(&mut self.pulse);
        loop {
            let (began, mut again) = (now(), false);
            if everything {
                self.relay.touched();
            }
            let all = self.relay.refresh(&mut self.host) || everything;
            for daemon in self.daemons.values_mut().filter(|daemon| all || daemon.due <= began) {
                verified.extend(daemon.verify(&mut self.host, &self.relay).await);
                again |= stalled(&mut self.pulse);
            }
            if everything {
                self.health.touched();
                self.registries.touched();
            }
            if !again {
                break;
            }
            (everything, verified) = (true, Vec::new());
        }
        verified.extend(self.registries.verify(&mut self.host));
        let bindings = self.bindings(&verified);
        verified.extend(bindings);
        if !verified.is_empty() {
            self.host.retain(|_| true);
        }
        verified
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
        let touched = tokio::select! {
            touched = self.host.changed() => touched,
            () = self.health.changed() => return,
            () = tokio::time::sleep(due.map_or(PULSE, |due| due.since(now()).min(PULSE))) => return,
        };
        for name in touched {
            match self.daemons.get_mut(&name) {
                Some(daemon) => daemon.due = daemon.due.min(daemon.looked + REST),
                None if name == journal::FILES => self.relay.touched(),
                None if name == registries::FILES => self.registries.touched(),
                None => self.health.touched(),
            }
        }
    }

    fn notices(&self) -> Vec<String> {
        self.relay.notices().chain(self.health.notices()).take(MAX_NOTICES).collect()
    }

    fn projection_key(&self) -> Option<String> {
        self.health.projection_key.clone()
    }

    fn discover(&self, request: String) -> impl Future<Output = Discovery> + Send + 'static {
        let host_root = self.host_root;
        async move { crate::discover(host_root, &request).await }
    }
}

fn stalled(pulse: &mut Moment) -> bool {
    let now = now();
    now.since(std::mem::replace(pulse, now)) > STALL
}
