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
    /// The reason of the daemon's binding, and whether the daemon has ever sent a statement.
    pub(super) health: Option<(Reason, bool)>,
    /// A reason of the daemon's receipt that no action cures.
    pub(super) stale: Option<Reason>,
    /// The node has no fresh report.
    pub(super) is_silent: bool,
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
    let allowlist = Allowlist { units: vec![pattern.into()], directives: vec!["*".into()], ..Default::default() };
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
            health: None,
            stale: None,
            is_silent: false,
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
}

impl Nodes for Hosts {
    fn all(&self) -> impl Iterator<Item = (&str, &NodeFacts)> {
        self.by_name.iter().map(|(name, host)| (&**name, &host.facts))
    }

    fn node(&self, name: &str) -> Option<&NodeFacts> {
        self.by_name.get(name).map(|host| &host.facts)
    }

    fn daemon(&self, name: &str) -> Option<Daemon<'_>> {
        let unit = Some("d.service".into());
        (name == "d").then_some(Daemon { spec: &self.identity, unit, nodes: self.by_name.len(), joining: 0 })
    }

    fn daemons_with_repair(&self) -> Vec<&str> {
        if self.identity.repairs() { vec!["d"] } else { Vec::new() }
    }

    fn registry(&self, _: &str) -> Option<Registry<'_>> {
        None
    }

    fn unhealthy(&self, _: &str) -> BTreeMap<&str, Reason> {
        let seen = self.by_name.iter().filter(|(_, host)| !host.is_silent);
        seen.filter_map(|(name, host)| {
            Some((&**name, host.reasons().into_iter().find(|reason| reason.is_down_or_unhealthy())?))
        })
        .collect()
    }

    fn unavailable(&self, daemon: &str) -> BTreeMap<&str, Unavailable> {
        let down =
            self.unhealthy(daemon).into_iter().map(|(node, reason)| (node, Unavailable { reason, is_down: true }));
        let unknown = Unavailable { reason: Reason::ReporterSilent, is_down: false };
        let silent = self.by_name.iter().filter(|(_, host)| host.is_silent).map(|(name, _)| (&**name, unknown));
        down.chain(silent).collect()
    }

    fn units(&self, node: &str, _: &str) -> Vec<&UnitEvidence> {
        let Some(host) = self.by_name.get(node).filter(|host| !host.is_silent) else { return Vec::new() };
        if host.instances.is_empty() { vec![&host.unit] } else { host.instances.iter().map(|(unit, _)| unit).collect() }
    }

    fn declaration_uid(&self, key: &DeclarationKey) -> Option<&str> {
        (key.name == "d").then_some(&self.identity_uid)
    }

    fn view_daemon<'a>(&'a self, node: &str, _: &str) -> Seen<DaemonView<'a>> {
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
        let declared: std::rc::Rc<[_]> = [own].into_iter().chain(instances).chain(others).collect();
        let instance = |(unit, reason): &'a (UnitEvidence, Reason)| DaemonView {
            unit,
            run: host.run(),
            reasons: vec![*reason],
            unverified: Vec::from_iter(Some(*reason).filter(|reason| reason.verdict() != Verdict::Verified)),
            coverage: host.coverage,
            lapsed: false,
            declared: declared.clone(),
            instances: Vec::new(),
        };
        Seen::Visible(DaemonView {
            unit: &host.unit,
            run: host.run(),
            reasons: host.reasons(),
            unverified: host.reasons().into_iter().filter(|reason| reason.verdict() != Verdict::Verified).collect(),
            coverage: host.coverage,
            lapsed: host.health.is_some_and(|(_, heard)| heard),
            instances: host.instances.iter().map(instance).collect(),
            declared: declared.clone(),
        })
    }

    fn view_registry(&self, _: &str, _: &str) -> Seen<bool> {
        Seen::NotSelected
    }
}
