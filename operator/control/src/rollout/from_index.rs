//! Implements [`Nodes`] for the [`Index`], as of its last [`Index::advance`].

use std::collections::BTreeMap;

use nodevouch_api::{
    CheckResult, DaemonIdentitySpec, DeclarationKey, InstanceResult, Kind, Reason, Spec, UnitEvidence, UnitState,
    Verdict,
};
use nodevouch_model::plan::Plan;

use super::view::{Coverage, Daemon, DaemonView, DeclarationView, NodeView, Nodes, Registry, Seen, Unavailable};
use crate::{
    decision::facts::Declared,
    index::{Index, NodeVerdict, find_check, reboot_finding},
    objects::NodeFacts,
};

impl Index {
    pub(crate) fn identity_spec(&self, key: &DeclarationKey) -> Option<&DaemonIdentitySpec> {
        let Ok(Spec::Identity(spec)) = &self.declarations().get(key)?.spec else { return None };
        Some(spec)
    }

    /// The nodes on which one of the daemon's declarations has failed with a reason that passes `test`.
    fn failing_with(&self, daemon: &str, test: fn(Reason) -> bool) -> BTreeMap<&str, Reason> {
        let own = self.plan().into_iter().flat_map(Plan::targets).filter(|(_, target)| target.daemon() == Some(daemon));
        let failing = own.filter(|(key, _)| self.summary(key).is_none_or(|summary| summary.nodes.failed > 0));
        let mut nodes = BTreeMap::new();
        for (node, verdict) in failing.flat_map(|(key, _)| self.verdicts(key)) {
            if let NodeVerdict::Unverified(outcome) = verdict
                && test(outcome.reason)
            {
                nodes.entry(node).or_insert(outcome.reason);
            }
        }
        nodes
    }

    /// The state of an identity's unit, by the node's report. `None` unless that is fresh and shows the unit.
    fn unit_state(&self, node: &str, key: &DeclarationKey) -> Option<UnitState> {
        let check = find_check(self.fresh_checks(node)?, key, self.plan()?.target_of(key)?)?;
        Some(check.unit.as_ref()?.state)
    }

    /// Returns every identity that selects the node, and each instance of a template. `checks` are the node's.
    fn declared_on<'a>(&'a self, node: &str, plan: &'a Plan, checks: &'a [CheckResult]) -> Vec<Declared<'a>> {
        let mut declared = Vec::new();
        for (key, target) in plan.targets().filter(|(key, _)| self.verdict(key, node).is_some()) {
            if let Some((check_spec, spec)) = target.identity().zip(self.identity_spec(key)) {
                // The declared name may be an alias, so the one that the node has found is better.
                let check = find_check(checks, key, target);
                let instances = check.iter().flat_map(|check| &check.instances);
                declared.extend(instances.map(|instance| Declared {
                    name: &key.name,
                    unit: instance.name.clone(),
                    spec,
                    evidence: instance.unit.as_deref(),
                }));
                let found = check.and_then(|check| check.unit.as_deref());
                let name =
                    found.map(|unit| unit.name.clone()).or(check_spec.unit.as_ref().map(|unit| unit.qualified()));
                declared.extend(name.map(|unit| Declared { name: &key.name, unit, spec, evidence: found }));
            }
        }
        declared
    }

    /// `None` unless the node's report is fresh, shows the daemon's unit, and has a result for each of the daemon's
    /// declarations that select the node.
    fn daemon_view(&self, node: &str, daemon: &str) -> Option<DaemonView<'_>> {
        let plan = self.plan()?;
        let checks = self.fresh_checks(node)?;
        let mut own_checks = Vec::<&CheckResult>::new();
        let mut unverified = Vec::new();
        for (key, target) in plan.targets().filter(|(_, target)| target.daemon() == Some(daemon)) {
            if let Some(verdict) = self.verdict(key, node) {
                own_checks.push(find_check(checks, key, target)?);
                match verdict {
                    NodeVerdict::Verified | NodeVerdict::NotApplicable => {}
                    NodeVerdict::Unverified(outcome) => unverified.push(outcome.reason),
                    NodeVerdict::ExtendedByOutage | NodeVerdict::Joining => unverified.push(Reason::AwaitingRenewal),
                }
            }
        }
        // An identity sorts before its receipts and bindings.
        let identity = own_checks.first()?;
        let reasons = own_checks.iter().flat_map(|check| check.reasons()).collect();
        let lapsed = own_checks.iter().any(|check| check.health.as_ref().is_some_and(|health| health.lapsed));
        let unprovable = plan.unprovable(self.declarations(), daemon, node, &self.node(node)?.labels);
        let is_covered = |kind| {
            own_checks.iter().any(|check| check.kind == kind) && unprovable.iter().all(|(other, _)| *other != kind)
        };
        let mut receipts = own_checks.iter().filter_map(|check| plan.target_of(&check.key())?.receipt());
        let coverage = Coverage {
            receipt: is_covered(Kind::StartupReceipt),
            health: is_covered(Kind::TrustBinding),
            conformance: plan.target_of(&identity.key())?.identity()?.conformance.is_some(),
            unit_files: receipts.any(|receipt| receipt.unit_sha256.is_some()),
        };
        unverified.extend(unprovable.into_iter().map(|(_, reason)| reason));
        let unit = identity.unit.as_deref()?;
        let declared = self.declared_on(node, plan, checks).into();
        let mut view = DaemonView {
            unit,
            run: identity.run(),
            reasons,
            unverified,
            coverage,
            lapsed,
            declared,
            instances: Vec::new(),
        };
        view.instances = identity
            .instances
            .iter()
            .map(|instance| instance_view(&view, instance, &own_checks))
            .collect::<Option<_>>()?;
        Some(view)
    }
}

/// Returns the view of one instance of a template. `checks` are those of all the daemon's declarations.
fn instance_view<'a>(
    whole: &DaemonView<'a>,
    instance: &'a InstanceResult,
    checks: &[&CheckResult],
) -> Option<DaemonView<'a>> {
    let reasons_in = |check: &&CheckResult| match check.instances.iter().find(|other| other.name == instance.name) {
        Some(own) => [&[own.reason], &own.other_reasons[..]].concat(),
        None => check.reasons().collect(),
    };
    let reasons: Vec<_> = checks.iter().flat_map(reasons_in).collect();
    let reported = reasons.iter().filter(|reason| reason.verdict() != Verdict::Verified);
    let of_the_operator = whole.unverified.iter().filter(|reason| !reason.is_reported());
    Some(DaemonView {
        unit: instance.unit.as_deref()?,
        run: instance.run.clone()?,
        unverified: reported.chain(of_the_operator).copied().collect(),
        reasons,
        coverage: whole.coverage,
        lapsed: whole.lapsed,
        declared: whole.declared.clone(),
        instances: Vec::new(),
    })
}

impl Nodes for Index {
    fn all(&self) -> impl Iterator<Item = (&str, &NodeFacts)> {
        self.nodes().filter(|(_, facts)| !facts.terminating && nodevouch_model::plan::can_run_reporter(&facts.labels))
    }

    fn node(&self, name: &str) -> Option<&NodeFacts> {
        Index::node(self, name)
    }

    fn daemon(&self, name: &str) -> Option<Daemon<'_>> {
        let key = DeclarationKey::new(Kind::DaemonIdentity, name);
        let check_spec = self.plan()?.target_of(&key)?.identity()?;
        let is_user_unit = check_spec.registration.as_ref().is_some_and(|registration| registration.session);
        let counts = self.summary(&key).map(|summary| summary.nodes).unwrap_or_default();
        Some(Daemon {
            spec: self.identity_spec(&key)?,
            unit: check_spec.unit.as_ref().filter(|_| !is_user_unit).map(|unit| unit.qualified()),
            nodes: self.selected(&key).saturating_sub(counts.not_applicable as usize),
            joining: counts.joining as usize,
        })
    }

    fn is_joining(&self, node: &str) -> bool {
        Index::is_joining(self, node)
    }

    fn daemon_names(&self) -> Vec<&str> {
        self.declarations().keys().filter(|key| key.kind == Kind::DaemonIdentity).map(|key| &*key.name).collect()
    }

    fn registry(&self, name: &str) -> Option<Registry<'_>> {
        let key = DeclarationKey::new(Kind::IdentityRegistry, name);
        let Ok(Spec::Registry(spec)) = &self.declarations().get(&key)?.spec else { return None };
        Some(Registry { spec, table: self.plan()?.target_of(&key)?.digest() })
    }

    fn unhealthy(&self, daemon: &str) -> BTreeMap<&str, Reason> {
        let mut unhealthy = self.failing_with(daemon, Reason::is_down_or_unhealthy);
        unhealthy.retain(|node, _| Index::node(self, node).is_some_and(|facts| !facts.terminating));
        unhealthy
    }

    fn stale(&self, daemon: &str) -> Vec<&str> {
        self.failing_with(daemon, Reason::is_stale).into_keys().collect()
    }

    fn changed_files(&self, node: &str) -> Vec<&str> {
        let checks = self.fresh_checks(node).into_iter().flatten();
        let units = checks.flat_map(|check| check.instances.iter().map(|instance| &instance.unit).chain([&check.unit]));
        units.filter_map(|unit| Some(&*unit.as_ref()?.pending.as_ref()?.id)).collect()
    }

    fn unavailable(&self, daemon: &str) -> BTreeMap<&str, Unavailable> {
        // A degraded daemon still serves.
        let down =
            self.failing_with(daemon, |reason| reason.is_down_or_unhealthy() && reason != Reason::HealthDegraded);
        let down = down.into_iter().map(|(node, reason)| (node, Unavailable { reason, is_down: true }));
        let mut unavailable: BTreeMap<_, _> = down.collect();
        let key = DeclarationKey::new(Kind::DaemonIdentity, daemon);
        for (node, verdict) in self.verdicts(&key) {
            let NodeVerdict::Unverified(outcome) = verdict else { continue };
            if outcome.verdict() != Verdict::Unknown && !outcome.reason.is_unusable_unit() {
                continue;
            }
            // Such a daemon may still be seen to run, as under a LeaveAlone override, or if it was masked while it ran.
            let state = self.unit_state(node, &key);
            let is_out_of_service = outcome.reason == Reason::NodeNotReady;
            if state != Some(UnitState::Running) || is_out_of_service {
                let is_down = is_out_of_service || state.is_some_and(UnitState::is_down);
                unavailable.entry(node).or_insert(Unavailable { reason: outcome.reason, is_down });
            }
        }
        unavailable.retain(|node, _| Index::node(self, node).is_some_and(|facts| !facts.terminating));
        unavailable
    }

    fn units(&self, node: &str, daemon: &str) -> Vec<&UnitEvidence> {
        let mut checks = self.fresh_checks(node).into_iter().flatten();
        let Some(check) = checks.find(|check| check.kind == Kind::DaemonIdentity && *check.name == *daemon) else {
            return Vec::new();
        };
        if check.instances.is_empty() {
            return check.unit.as_deref().into_iter().collect();
        }
        check.instances.iter().filter_map(|instance| instance.unit.as_deref()).collect()
    }

    fn declaration_uid(&self, key: &DeclarationKey) -> Option<&str> {
        self.declarations().get(key).map(|declaration| &*declaration.uid)
    }

    fn view_node(&self, node: &str) -> Option<NodeView<'_>> {
        let plan = self.plan()?;
        let status = self.fresh_status(node).filter(|_| !self.awaiting_report(node))?;
        // A purge is a target, and no declaration.
        let targets = plan.targets().filter(|(key, _)| self.declarations().contains_key(*key));
        let declarations = targets.filter_map(|(key, target)| {
            let is_verified = *self.verdict(key, node)? == NodeVerdict::Verified;
            let check = find_check(&status.checks, key, target)?;
            let reason = check.outcome().reason;
            Some(DeclarationView { key: key.clone(), reason, message: &check.message, is_verified, run: check.run() })
        });
        Some(NodeView {
            boot_id: status.boot_id.as_deref()?,
            reboot: reboot_finding(status, self),
            declared: self.declared_on(node, plan, &status.checks),
            declarations: declarations.collect(),
        })
    }

    fn view_registry(&self, node: &str, registry: &str) -> Seen<bool> {
        let is_fresh = self.fresh_checks(node).is_some();
        match self.verdict(&DeclarationKey::new(Kind::IdentityRegistry, registry), node) {
            None => Seen::NotSelected,
            Some(NodeVerdict::Verified) => Seen::Visible(true),
            Some(NodeVerdict::Unverified(outcome)) if is_fresh && outcome.reason.is_reported() => Seen::Visible(false),
            Some(_) => Seen::NoEvidence,
        }
    }

    fn view_daemon(&self, node: &str, daemon: &str) -> Seen<DaemonView<'_>> {
        match self.verdict(&DeclarationKey::new(Kind::DaemonIdentity, daemon), node) {
            None | Some(NodeVerdict::NotApplicable) => Seen::NotSelected,
            Some(NodeVerdict::Unverified(outcome)) if outcome.reason == Reason::NoInstances => Seen::NotSelected,
            Some(_) => self.daemon_view(node, daemon).map_or(Seen::NoEvidence, Seen::Visible),
        }
    }
}
