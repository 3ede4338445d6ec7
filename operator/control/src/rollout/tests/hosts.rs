//! The simulated nodes, each with the daemon `d` and its pods.

use jiff::Timestamp;
use nodevouch_model::allowlist::Allowlist;

use super::*;
use crate::{decision::facts::Declared, objects::NodeFacts};

/// A node with the daemon `d`.
#[derive(Clone)]
pub(super) struct Host {
    pub(super) facts: NodeFacts,
    pub(super) unit: UnitEvidence,
    pub(super) reason: Reason,
    /// If the daemon is a template: its instances, each with its reason.
    pub(super) instances: Vec<(UnitEvidence, Reason)>,
    /// What the node reports of the units of [`Hosts::others`].
    pub(super) other_units: Vec<UnitEvidence>,
    /// More daemons, by name. They have the same identity as `d`.
    pub(super) more: BTreeMap<&'static str, MoreDaemon>,
    /// How often the node has rebooted.
    pub(super) boots: u32,
    /// The reason of the daemon's binding, and whether the daemon has ever sent a statement.
    pub(super) health: Option<(Reason, bool)>,
    /// A reason of the daemon's receipt that no action cures.
    pub(super) stale: Option<Reason>,
    /// The node has no fresh report.
    pub(super) is_silent: bool,
    pub(super) is_joining: bool,
    pub(super) coverage: Coverage,
    pub(super) pods: Vec<PodFacts>,
    /// What becomes of a canary pod on the node.
    pub(super) canary: Canary,
    /// The step with which the node's executor ends a transition. `None` if the executor does not answer.
    pub(super) outcome: Option<Step>,
    /// What an action does to the node, besides restarting the daemon.
    pub(super) after_action: Change<Host>,
    /// The proposals that the executor has acted for.
    pub(super) acts: Vec<String>,
    /// The units that it has acted on.
    pub(super) acted_on: Vec<String>,
    pub(super) last_acted: Option<Timestamp>,
}

/// A daemon besides `d`.
#[derive(Clone)]
pub(super) struct MoreDaemon {
    pub(super) unit: UnitEvidence,
    pub(super) reason: Reason,
    /// The id of its process, which a restart raises by one.
    pub(super) pid: u32,
}

#[derive(Clone)]
pub(super) struct Hosts {
    pub(super) by_name: BTreeMap<String, Host>,
    /// The identity of `d`.
    pub(super) identity: DaemonIdentitySpec,
    pub(super) identity_uid: String,
    /// Other identities, each with its name. Its unit is the service of that name.
    pub(super) others: Vec<(&'static str, DaemonIdentitySpec)>,
    /// The names of the pods that a disruption budget keeps from being evicted.
    pub(super) protected_pods: Vec<&'static str>,
}

/// The pod of an executor that may act on the units which match `pattern`.
pub(super) fn executor(node: &str, pattern: &str) -> ExecutorPod {
    let allowlist = Allowlist {
        units: vec![pattern.into()],
        directives: vec!["*".into()],
        reboot: pattern == "*",
        ..Default::default()
    };
    ExecutorPod { node: node.into(), allowlist }
}

/// A workload's pod that has been Ready for an hour.
pub(super) fn pod(name: &str) -> PodFacts {
    PodFacts {
        id: PodId { namespace: "a".into(), name: name.into(), uid: name.into() },
        labels: [("app".into(), name.into())].into(),
        ready_since: Some(wall(-3600)),
        started: Some(wall(-3600)),
        ..Default::default()
    }
}

impl Hosts {
    /// The nodes `n1`, `n2` and so on, which take turns in two zones.
    pub(super) fn new(nodes: usize) -> Self {
        let host = |number: usize| Host {
            facts: NodeFacts {
                uid: number.to_string(),
                labels: [("zone".into(), (number % 2).to_string())].into(),
                ..Default::default()
            },
            unit: UnitEvidence { name: "d.service".into(), state: UnitState::Running, ..Default::default() },
            reason: Reason::Running,
            instances: Vec::new(),
            other_units: Vec::new(),
            more: BTreeMap::new(),
            boots: 0,
            health: None,
            stale: None,
            is_silent: false,
            is_joining: false,
            coverage: Coverage { receipt: true, health: true, ..Default::default() },
            pods: Vec::new(),
            canary: Canary::Started,
            outcome: Some(Step::Succeeded),
            after_action: |_| {},
            acts: Vec::new(),
            acted_on: Vec::new(),
            last_acted: None,
        };
        Self {
            by_name: (1..=nodes).map(|number| (format!("n{number}"), host(number))).collect(),
            identity: serde_json::from_value(json!({"sensitivity": ["Routine"]})).unwrap(),
            identity_uid: String::new(),
            others: Vec::new(),
            protected_pods: Vec::new(),
        }
    }

    fn declared_more<'a>(&'a self, host: &'a Host) -> impl Iterator<Item = Declared<'a>> {
        host.more.iter().map(|(name, MoreDaemon { unit, .. })| Declared {
            name,
            unit: unit.name.clone(),
            spec: &self.identity,
            evidence: Some(unit),
        })
    }
}

impl Host {
    fn reasons(&self) -> Vec<Reason> {
        let instances = self.instances.iter().map(|(_, reason)| *reason);
        [self.reason]
            .into_iter()
            .chain(instances)
            .chain(self.stale)
            .chain(self.health.map(|(reason, _)| reason))
            .collect()
    }

    pub(super) fn run(&self) -> DaemonRun {
        DaemonRun { invocation_id: Some(self.acts.len().to_string()), ..Default::default() }
    }

    pub(super) fn run_of(&self, daemon: &str) -> DaemonRun {
        let process = |more: &MoreDaemon| DaemonRun {
            invocation_id: None,
            process_id: Some(more.pid),
            process_start_ticks: Some(0),
        };
        self.more.get(daemon).map_or_else(|| self.run(), process)
    }

    fn reasons_of(&self, daemon: &str) -> Vec<Reason> {
        self.more.get(daemon).map_or_else(|| self.reasons(), |more| vec![more.reason])
    }

    /// Adds a daemon that runs a replaced library. `unit` has further fields of its unit's evidence.
    pub(super) fn add_stale(&mut self, name: &'static str, unit: Value) {
        let pending = json!({"id": "lib", "files": [{"role": "Library", "path": "/lib/x.so", "change": "Changed"}]});
        let unit = merged(json!({"name": UnitName::qualify(name), "state": "Running", "pending": pending}), unit);
        self.more.insert(
            name,
            MoreDaemon { unit: serde_json::from_value(unit).unwrap(), reason: Reason::LibraryReplaced, pid: 1 },
        );
    }

    pub(super) fn daemon(&mut self, name: &str) -> &mut MoreDaemon {
        self.more.get_mut(name).unwrap()
    }

    /// Carries out what the intent asks of the daemons besides `d`, and of the node.
    pub(super) fn act_on_more(&mut self, intent: &Intent) {
        let reboots = intent.action == Action::Reboot;
        if reboots {
            self.boots += 1;
            self.facts.reboot = None;
        }
        for MoreDaemon { unit, reason, pid } in self.more.values_mut() {
            if reboots || unit.name == intent.unit || intent.affected.contains(&unit.name) {
                *unit = UnitEvidence {
                    state: UnitState::Running,
                    pending: None,
                    start_approved_with: None,
                    override_: None,
                    ..unit.clone()
                };
                *reason = Reason::Running;
                *pid += 1;
            }
        }
    }
}

impl Nodes for Hosts {
    fn all(&self) -> impl Iterator<Item = (&str, &NodeFacts)> {
        self.by_name.iter().map(|(name, host)| (&**name, &host.facts))
    }

    fn node(&self, name: &str) -> Option<&NodeFacts> {
        self.by_name.get(name).map(|host| &host.facts)
    }

    fn daemon(&self, name: &str) -> Option<Daemon<'_>> {
        let unit = Some(UnitName::qualify(name));
        self.daemon_names().contains(&name).then_some(Daemon {
            spec: &self.identity,
            unit,
            nodes: self.by_name.len(),
            joining: 0,
        })
    }

    fn is_joining(&self, node: &str) -> bool {
        self.by_name.get(node).is_some_and(|host| host.is_joining)
    }

    fn daemon_names(&self) -> Vec<&str> {
        let more = self.by_name.values().flat_map(|host| host.more.keys().copied());
        more.chain(["d"]).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    fn stale(&self, daemon: &str) -> Vec<&str> {
        let is_stale = |host: &Host| !host.is_silent && host.reasons_of(daemon).iter().any(|reason| reason.is_stale());
        self.by_name.iter().filter(|(_, host)| is_stale(host)).map(|(name, _)| &**name).collect()
    }

    fn changed_files(&self, node: &str) -> Vec<&str> {
        let units = self.daemon_names().into_iter().flat_map(|daemon| self.units(node, daemon));
        units.filter_map(|unit| Some(&*unit.pending.as_ref()?.id)).collect()
    }

    fn view_node(&self, node: &str) -> Option<NodeView<'_>> {
        let host = self.by_name.get(node).filter(|host| !host.is_silent)?;
        let declarations = host.more.iter().map(|(name, more)| DeclarationView {
            key: DeclarationKey::new(Kind::DaemonIdentity, name),
            reason: more.reason,
            message: "see its log",
            is_verified: more.reason.verdict() == Verdict::Verified && !host.facts.unready,
            run: host.run_of(name),
        });
        Some(NodeView {
            boot_id: ["first", "second", "third"][host.boots as usize],
            reboot: RebootFinding::combine(host.facts.reboot.iter().cloned().collect()),
            declared: self.declared_more(host).collect(),
            declarations: declarations.collect(),
        })
    }

    fn registry(&self, _: &str) -> Option<Registry<'_>> {
        None
    }

    fn unhealthy(&self, daemon: &str) -> BTreeMap<&str, Reason> {
        let seen = self.by_name.iter().filter(|(_, host)| !host.is_silent);
        seen.filter_map(|(name, host)| {
            Some((&**name, host.reasons_of(daemon).into_iter().find(|reason| reason.is_down_or_unhealthy())?))
        })
        .collect()
    }

    fn unavailable(&self, daemon: &str) -> BTreeMap<&str, Unavailable> {
        let down =
            self.unhealthy(daemon).into_iter().map(|(node, reason)| (node, Unavailable { reason, is_down: true }));
        let unknown = Unavailable { reason: Reason::ReporterSilent, is_down: false };
        let silent = self.by_name.iter().filter(|(_, host)| host.is_silent).map(|(name, _)| (&**name, unknown));
        let unusable = self.by_name.iter().filter(|(_, host)| host.reason.is_unusable_unit());
        let unusable = unusable.map(|(name, host)| (&**name, Unavailable { reason: host.reason, is_down: true }));
        down.chain(silent).chain(unusable).collect()
    }

    fn units(&self, node: &str, daemon: &str) -> Vec<&UnitEvidence> {
        let Some(host) = self.by_name.get(node).filter(|host| !host.is_silent) else { return Vec::new() };
        if let Some(more) = host.more.get(daemon) {
            return vec![&more.unit];
        }
        if host.instances.is_empty() { vec![&host.unit] } else { host.instances.iter().map(|(unit, _)| unit).collect() }
    }

    fn declaration_uid(&self, key: &DeclarationKey) -> Option<&str> {
        self.daemon(&key.name).is_some().then_some(&self.identity_uid)
    }

    fn view_daemon<'a>(&'a self, node: &str, daemon: &str) -> Seen<DaemonView<'a>> {
        let host = match self.by_name.get(node) {
            None => return Seen::NotSelected,
            Some(host) if host.is_silent => return Seen::NoEvidence,
            Some(host) => host,
        };
        let own =
            Declared { name: "d", unit: host.unit.name.clone(), spec: &self.identity, evidence: Some(&host.unit) };
        let others = self.others.iter().map(|(name, spec)| {
            let unit = UnitName::qualify(name);
            Declared { name, evidence: host.other_units.iter().find(|other| other.name == unit), unit, spec }
        });
        let instances = host.instances.iter().map(|(unit, _)| Declared {
            name: "d",
            unit: unit.name.clone(),
            spec: &self.identity,
            evidence: Some(unit),
        });
        let declared: std::rc::Rc<[_]> =
            [own].into_iter().chain(instances).chain(others).chain(self.declared_more(host)).collect();
        let view_of = |unit, reason: &Reason| DaemonView {
            unit,
            run: host.run_of(daemon),
            reasons: vec![*reason],
            unverified: Vec::from_iter(Some(*reason).filter(|reason| reason.verdict() != Verdict::Verified)),
            coverage: host.coverage,
            lapsed: false,
            declared: declared.clone(),
            instances: Vec::new(),
        };
        if let Some(more) = host.more.get(daemon) {
            return Seen::Visible(view_of(&more.unit, &more.reason));
        }
        Seen::Visible(DaemonView {
            unit: &host.unit,
            run: host.run(),
            reasons: host.reasons(),
            unverified: host.reasons().into_iter().filter(|reason| reason.verdict() != Verdict::Verified).collect(),
            coverage: host.coverage,
            lapsed: host.health.is_some_and(|(_, heard)| heard),
            instances: host.instances.iter().map(|(unit, reason)| view_of(unit, reason)).collect(),
            declared: declared.clone(),
        })
    }

    fn view_registry(&self, _: &str, _: &str) -> Seen<bool> {
        Seen::NotSelected
    }
}
