//! A simulated host. Its daemons are all as declared until one is broken.
//! Its evidence is as large as a real host's.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::Arc,
};

use nodevouch_api::{
    DaemonRun, DeclarationKey, Discovery, Grade, HealthEvidence, Kind, NodeReportSpec, NodeReportStatus, Outcome,
    ProcessEvidence, Reason, RebootEvidence, UnitEvidence, UnitState,
};
use nodevouch_lab::fixtures::EXECUTABLE;
use nodevouch_model::{
    Moment,
    plan::{binding_digest, identity_digest, receipt_digest},
};
use nodevouch_reporter::{DeclarationFinding, Source, TransitionsView};
use nodevouch_verify::daemon::Finding;
use tokio::sync::watch;

pub const BOOT: &str = "0b6f3c1e-7d52-4c0a-9e1b-2a8d4f6c7e90";

/// What has happened to a host's daemons.
#[derive(Default)]
pub struct Daemons {
    /// The names of those that are down.
    pub broken: BTreeSet<String>,
    /// When each was last restarted, by its name.
    pub restarted: BTreeMap<String, Moment>,
    /// What the executor's journal says.
    pub transitions: Arc<TransitionsView>,
    /// Gives this host its own process ids and invocation ids.
    pub seed: u64,
}

impl Daemons {
    /// The daemon's run, which stays the same until it is restarted.
    pub fn run_of(&self, name: &str) -> DaemonRun {
        let mut random = self.random_for(name);
        DaemonRun {
            invocation_id: Some(format!("{:032x}", random.u128(..))),
            process_id: Some(random.u32(300..9000)),
            process_start_ticks: Some(random.u64(..99999)),
        }
    }

    fn random_for(&self, name: &str) -> fastrand::Rng {
        let run = (self.seed, name, self.restarted.get(name).map(|at| at.0));
        fastrand::Rng::with_seed(BuildHasherDefault::<DefaultHasher>::default().hash_one(run))
    }
}

pub struct Host {
    daemons: watch::Receiver<Daemons>,
    spec: NodeReportSpec,
    /// The spec or the daemons have changed since the last `verify`.
    due: bool,
    transitions: Arc<TransitionsView>,
    undeclared: Arc<[String]>,
    reboot: RebootEvidence,
}

impl Host {
    pub fn new(daemons: watch::Receiver<Daemons>) -> Self {
        let undeclared = ["cron.service", "rsyslog.service"].map(String::from).into();
        Self {
            daemons,
            spec: NodeReportSpec::default(),
            due: false,
            transitions: Arc::default(),
            undeclared,
            reboot: RebootEvidence::default(),
        }
    }
}

impl Source for Host {
    fn boot(&self) -> Option<&str> {
        Some(BOOT)
    }

    fn transitions(&self) -> Option<&Arc<TransitionsView>> {
        Some(&self.transitions)
    }

    fn undeclared_services(&self) -> Option<&Arc<[String]>> {
        Some(&self.undeclared)
    }

    fn reboot_evidence(&self) -> Option<&RebootEvidence> {
        Some(&self.reboot)
    }

    fn adopt(&mut self, spec: &NodeReportSpec, _: Option<&NodeReportStatus>) {
        self.due |= self.spec != *spec;
        self.spec = spec.clone();
    }

    fn abandon(&mut self) {
        self.spec = NodeReportSpec::default();
    }

    fn covers(&self, key: &DeclarationKey) -> bool {
        self.spec.keys().any(|(kind, name)| kind == key.kind && name == key.name)
    }

    async fn verify(&mut self) -> Vec<DeclarationFinding> {
        let mut found = Vec::new();
        if !std::mem::take(&mut self.due) {
            return found;
        }
        let daemons = self.daemons.borrow();
        self.transitions = daemons.transitions.clone();
        for identity in &self.spec.identities {
            let name = &identity.name;
            let down = daemons.broken.contains(name);
            let run = daemons.run_of(name);
            let mut random = daemons.random_for(name);
            let mut add = |kind, name: &str, digest, finding: Finding| {
                let failed = Outcome::new(Reason::UnitFailed, "it has failed; see its journal");
                found.push(DeclarationFinding {
                    key: DeclarationKey::new(kind, name),
                    digest,
                    finding: if down { failed.into() } else { finding },
                });
            };
            let process = ProcessEvidence {
                process_id: run.process_id.unwrap_or_default(),
                process_start_ticks: run.process_start_ticks.unwrap_or_default(),
                ..Default::default()
            };
            let unit = UnitEvidence {
                name: identity.unit.as_ref().map(|unit| unit.qualified()).unwrap_or_default(),
                state: UnitState::Running,
                invocation_id: run.invocation_id,
                ..Default::default()
            };
            let account = ProcessEvidence { uid: Some(65534), gid: Some(65534), ..process.clone() };
            let running = Finding { evidence: Some(account.into()), unit: Some(unit.into()), ..pass(Reason::Running) };
            add(Kind::DaemonIdentity, name, identity_digest(identity), running);
            let program = ProcessEvidence {
                executable: Some(EXECUTABLE.into()),
                executable_sha256: Some("5a".repeat(32)),
                grade: Some(Grade::InitObserved),
                start_to_active_ms: Some(random.u64(..900)),
                boot_to_active_ms: Some(random.u64(..30_000)),
                ..process
            };
            for receipt in self.spec.startup_receipts.iter().filter(|receipt| *receipt.daemon == *name) {
                let started = Finding { evidence: Some(program.clone().into()), ..pass(Reason::Started) };
                add(Kind::StartupReceipt, &receipt.name, receipt_digest(identity, receipt), started);
            }
            for binding in self.spec.trust_bindings.iter().filter(|binding| *binding.daemon == *name) {
                let health = HealthEvidence { signed_by: binding.public_keys.first().cloned(), ..Default::default() };
                let active = Finding { health: Some(health.into()), ..pass(Reason::HealthActive) };
                add(Kind::TrustBinding, &binding.name, binding_digest(binding), active);
            }
        }
        found
    }

    async fn wait(&mut self, until: Option<Moment>) {
        let pause = until.map_or(std::time::Duration::MAX, |until| until.since(nodevouch_host::now()));
        tokio::select! {
            Ok(()) = self.daemons.changed() => self.due = true,
            () = tokio::time::sleep(pause) => {}
        }
    }

    fn notices(&self) -> Vec<String> {
        Vec::new()
    }

    fn projection_key(&self) -> Option<String> {
        None
    }

    fn discover(&self, request: String) -> impl Future<Output = Discovery> + Send + 'static {
        std::future::ready(Discovery { request, ..Default::default() })
    }
}

fn pass(reason: Reason) -> Finding {
    Outcome::from(reason).into()
}
