//! The fleet as a rollout sees it, as of the last [`Index::advance`].

use std::collections::BTreeMap;

use nodevouch_api::{CheckResult, DaemonIdentitySpec, DeclarationKey, Kind, Reason, Spec};
use nodevouch_model::plan::{Plan, Target};

use super::view::{Coverage, Daemon, DaemonView, Nodes, Registry, Seen};
use crate::{
    index::{Index, NodeVerdict},
    objects::NodeFacts,
};

impl Index {
    fn identity(&self, key: &DeclarationKey) -> Option<&DaemonIdentitySpec> {
        if let Ok(Spec::Identity(spec)) = &self.declarations().get(key)?.spec { Some(spec) } else { None }
    }

    fn sight(&self, node: &str, daemon: &str) -> Option<DaemonView<'_>> {
        let plan = self.plan()?;
        let checks = self.fresh_checks(node)?;
        let check = |key: &DeclarationKey, target: &Target| {
            checks.iter().find(|check| check.kind == key.kind && *check.name == key.name && target.accepts(check))
        };
        let (mut own, mut declared, mut unverified) = (Vec::<&CheckResult>::new(), Vec::new(), Vec::new());
        for (key, target) in plan.targets() {
            let Some(vote) = self.verdict(key, node) else { continue };
            if target.daemon() == Some(daemon) {
                own.push(check(key, target)?);
                unverified.extend(match vote {
                    NodeVerdict::Verified => None,
                    NodeVerdict::Unverified(outcome) => Some(outcome.reason),
                    NodeVerdict::Excused | NodeVerdict::Joining => Some(Reason::AwaitingRenewal),
                });
            }
            if let Some((proof, spec)) = target.identity().zip(self.identity(key)) {
                let found = check(key, target).and_then(|check| check.unit.as_ref()).map(|unit| unit.name.clone());
                declared.extend(found.or(proof.unit.as_ref().map(|unit| unit.qualified())).map(|unit| (unit, spec)));
            }
        }
        // An identity sorts before its receipts and bindings.
        let (identity, reasons) = (own.first()?, own.iter().map(|check| check.outcome().reason).collect());
        let lapsed = own.iter().any(|check| check.health.as_ref().is_some_and(|health| health.lapsed));
        let unprovable = plan.unprovable(self.declarations(), daemon, node, &self.node(node)?.labels);
        let is_whole = |kind| own.iter().any(|check| check.kind == kind) && unprovable.iter().all(|it| it.0 != kind);
        let mut receipts = own.iter().filter_map(|check| plan.target_of(&check.key())?.receipt());
        let watched = Coverage {
            receipt: is_whole(Kind::StartupReceipt),
            health: is_whole(Kind::TrustBinding),
            conformance: plan.target_of(&identity.key())?.identity()?.conformance.is_some(),
            unit_files: receipts.any(|receipt| receipt.unit_sha256.is_some()),
        };
        unverified.extend(unprovable.into_iter().map(|(_, reason)| reason));
        let (unit, run) = (identity.unit.as_deref()?, identity.run());
        Some(DaemonView { unit, run, reasons, unverified, watched, lapsed, declared })
    }
}

impl Nodes for Index {
    fn all(&self) -> impl Iterator<Item = (&str, &NodeFacts)> {
        self.nodes().filter(|(_, facts)| !facts.terminating && nodevouch_model::plan::is_linux(&facts.labels))
    }

    fn node(&self, name: &str) -> Option<&NodeFacts> {
        Index::node(self, name)
    }

    fn daemon(&self, name: &str) -> Option<Daemon<'_>> {
        let key = DeclarationKey::new(Kind::DaemonIdentity, name);
        let proof = self.plan()?.target_of(&key)?.identity()?;
        let session = proof.registration.as_ref().is_some_and(|registration| registration.session);
        Some(Daemon {
            spec: self.identity(&key)?,
            unit: proof.unit.as_ref().filter(|_| !session).map(|unit| unit.qualified()),
            nodes: self.selected(&key),
        })
    }

    fn repaired(&self) -> Vec<&str> {
        let repairs = |key: &&DeclarationKey| self.identity(key).is_some_and(DaemonIdentitySpec::repairs);
        self.declarations().keys().filter(repairs).map(|key| &*key.name).collect()
    }

    fn registry(&self, name: &str) -> Option<Registry<'_>> {
        let key = DeclarationKey::new(Kind::IdentityRegistry, name);
        let Ok(Spec::Registry(spec)) = &self.declarations().get(&key)?.spec else { return None };
        Some(Registry { spec, table: self.plan()?.target_of(&key)?.digest() })
    }

    fn troubled(&self, daemon: &str) -> BTreeMap<&str, Reason> {
        let own = self.plan().into_iter().flat_map(Plan::targets).filter(|(_, target)| target.daemon() == Some(daemon));
        let failing = own.filter(|(key, _)| self.summary(key).is_none_or(|summary| summary.nodes.failed > 0));
        let mut troubled = BTreeMap::new();
        for (node, vote) in failing.flat_map(|(key, _)| self.verdicts(key)) {
            if let NodeVerdict::Unverified(outcome) = vote
                && outcome.reason.is_down_or_unhealthy()
            {
                troubled.entry(node).or_insert(outcome.reason);
            }
        }
        troubled
    }

    fn see_registry(&self, node: &str, registry: &str) -> Seen<bool> {
        let believed = self.fresh_checks(node).is_some();
        match self.verdict(&DeclarationKey::new(Kind::IdentityRegistry, registry), node) {
            None => Seen::NotSelected,
            Some(NodeVerdict::Verified) => Seen::Visible(true),
            Some(NodeVerdict::Unverified(outcome)) if believed && outcome.reason.is_reported() => Seen::Visible(false),
            Some(_) => Seen::NoEvidence,
        }
    }

    fn see(&self, node: &str, daemon: &str) -> Seen<DaemonView<'_>> {
        match self.verdict(&DeclarationKey::new(Kind::DaemonIdentity, daemon), node) {
            None => Seen::NotSelected,
            Some(_) => self.sight(node, daemon).map_or(Seen::NoEvidence, Seen::Visible),
        }
    }
}
