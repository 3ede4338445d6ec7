//! Compiles declarations into what each node must prove.

mod binding;
mod digest;
mod identity;
mod partial;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

pub use binding::{Signer, signer, subject};
pub use digest::{
    binding_digest, identity_digest, purge_digest, receipt_digest, registry_digest, release_digest, spec_digest,
    whole_binding_digest,
};
pub use identity::proof as identity_check_spec;
use nodevouch_api::{
    BindingCheckSpec, CheckResult, CountOrPercent, DeclarationKey, IdentityCheckSpec, IdentityRegistrySpec,
    InvalidSpec, Kind, Labels, MAX_CHECKS_PER_KIND, NextIds, NodeReportSpec, NodeSelector, ObjectName, Outcome,
    PurgeCheckSpec, Reason, ReceiptCheckSpec, RegistryCheckSpec, Spec,
};
use nodevouch_evidence::NODE;
pub use partial::PartialSpec;

use crate::{diagnostic::worst, registry, registry::purge};

#[derive(Clone, Debug, PartialEq)]
pub struct Declaration {
    pub uid: String,
    pub spec: Result<Spec, InvalidSpec>,
    pub partial: PartialSpec,
}

impl Declaration {
    /// As a cluster stores it.
    pub fn read(kind: Kind, uid: &str, spec: &serde_json::Value) -> Self {
        Self { uid: uid.into(), spec: Spec::parse(kind, spec), partial: PartialSpec::of(spec) }
    }

    /// From a file. It has no uid, and gates nothing.
    pub fn offline(spec: Spec) -> Self {
        Self { uid: String::new(), spec: Ok(spec), partial: Default::default() }
    }
}

pub type Declarations = BTreeMap<DeclarationKey, Declaration>;

/// Each declaration as something that nodes can prove, or else the reason why they cannot. A purge is proven as if it
/// were a declaration of its own, under its registry's kind and the name `REGISTRY/ROW`.
#[derive(Debug, Default)]
pub struct Plan {
    targets: BTreeMap<DeclarationKey, Result<Target, Outcome>>,
    /// The bindings under which one statement would count on several nodes. No node is asked to prove them.
    crowded: BTreeSet<DeclarationKey>,
}

#[derive(Debug)]
pub struct Target {
    digest: String,
    pub max_unverified: CountOrPercent,
    pub allow_empty: bool,
    selectors: Vec<NodeSelector>,
    node_name: Option<ObjectName>,
    /// A clean stop that no one is on record for counts as an override.
    accepts_stop: bool,
    proof: CheckSpec,
}

#[derive(Debug)]
pub enum CheckSpec {
    Registry(RegistryCheckSpec, NextIds),
    Purge(PurgeCheckSpec),
    Identity(IdentityCheckSpec),
    Receipt(ReceiptCheckSpec),
    Binding(BindingCheckSpec),
}

impl Plan {
    pub fn compile(declarations: &Declarations) -> Self {
        let mut plan = Self::default();
        // Each kind sorts, and so is compiled, before those that refer to it.
        for (key, declaration) in declarations {
            let target = plan.target(&key.name, declaration, declarations);
            if let (Ok(_), Ok(Spec::Registry(spec))) = (&target, &declaration.spec) {
                let purges = purge::proofs(&key.name, &declaration.uid, spec).into_iter();
                plan.targets
                    .extend(purges.map(|proof| (DeclarationKey::new(key.kind, &proof.name), Ok(Target::purge(proof)))));
            }
            plan.targets.insert(key.clone(), target);
        }
        plan
    }

    fn target(&self, name: &str, declaration: &Declaration, all: &Declarations) -> Result<Target, Outcome> {
        let invalid = |invalid: &InvalidSpec| Outcome::new(Reason::InvalidSpec, invalid.to_string());
        let spec = declaration.spec.as_ref().map_err(invalid)?;
        let (name, object_uid, mut node_name) = (name.to_owned(), declaration.uid.clone(), None);
        let mut selectors: Vec<_> = spec.node_selector().into_iter().cloned().collect();
        let (digest, proof) = match spec.clone() {
            Spec::Registry(spec) => {
                worst(&registry::check(&spec)).map_or(Ok(()), Err)?;
                let proof = registry::proof(&name, &object_uid, &spec);
                (registry_digest(&proof), CheckSpec::Registry(proof, registry::next_ids(&spec)))
            }
            Spec::Identity(spec) => {
                let registry = spec.registry.as_ref().map(|name| self.registry(name, all)).transpose()?;
                selectors.extend(registry.and_then(|registry| registry.node_selector.clone()));
                let proof = identity::proof((&name, &object_uid), spec, registry, all)?;
                (identity_digest(&proof), CheckSpec::Identity(proof))
            }
            Spec::Receipt(spec) => {
                let (daemon, identity) = self.daemon(&spec.daemon)?;
                if identity.registration.as_ref().is_some_and(|registration| registration.session) {
                    return Err(Outcome::new(
                        Reason::InvalidSpec,
                        "spec.daemon: is a session row, which has no one process to prove",
                    ));
                }
                selectors.extend_from_slice(&daemon.selectors);
                let proof = ReceiptCheckSpec {
                    name,
                    object_uid,
                    daemon: spec.daemon,
                    executable: spec.executable,
                    path: spec.path,
                    daemon_id: spec.daemon_id,
                    argv: spec.argv,
                    version: spec.version,
                    unit_sha256: spec.unit_sha256,
                    require_enabled: spec.require_enabled == Some(true),
                    budget: spec.budget,
                };
                (receipt_digest(identity, &proof), CheckSpec::Receipt(proof))
            }
            Spec::Binding(spec) => {
                let proof = binding::proof(name, object_uid, &spec).map_err(|error| invalid(&error))?;
                selectors.extend_from_slice(&self.daemon(&spec.daemon)?.0.selectors);
                node_name = spec.node_name;
                (binding_digest(&proof), CheckSpec::Binding(proof))
            }
        };
        let (max_unverified, allow_empty) = (spec.max_unverified(), spec.allow_empty());
        Ok(Target { digest, max_unverified, allow_empty, selectors, node_name, accepts_stop: false, proof })
    }

    /// For a policy with `unattributedStops: Accept`.
    pub fn accept_stops(&mut self, declarations: &Declarations) {
        for (key, declaration) in declarations {
            if let (Ok(Spec::Identity(spec)), Some(Ok(target))) = (&declaration.spec, self.targets.get_mut(key)) {
                target.accepts_stop = spec.infers_stops();
            }
        }
    }

    fn registry<'a>(&self, name: &str, all: &'a Declarations) -> Result<&'a IdentityRegistrySpec, Outcome> {
        let key = DeclarationKey::new(Kind::IdentityRegistry, name);
        let found = match (self.targets.get(&key), all.get(&key).map(|declaration| &declaration.spec)) {
            (Some(Ok(_)), Some(Ok(Spec::Registry(spec)))) => return Ok(spec),
            (Some(_), _) => "cannot be proven as it is; mend that first",
            (None, _) => "does not exist; add it, or correct spec.registry",
        };
        Err(Outcome::new(Reason::RegistryNotFound, format!("IdentityRegistry {name} {found}")))
    }

    fn daemon(&self, name: &str) -> Result<(&Target, &IdentityCheckSpec), Outcome> {
        let found = match self.targets.get(&DeclarationKey::new(Kind::DaemonIdentity, name)) {
            Some(Ok(target @ Target { proof: CheckSpec::Identity(proof), .. })) => return Ok((target, proof)),
            Some(_) => "cannot be proven as it is; mend that first",
            None => "does not exist; add it, or correct spec.daemon",
        };
        Err(Outcome::new(Reason::DaemonNotFound, format!("DaemonIdentity {name} {found}")))
    }

    /// Takes in which nodes there are, and says whether that has changed the plan.
    pub fn survey<'a>(&mut self, nodes: impl Iterator<Item = (&'a str, &'a Labels)> + Clone) -> bool {
        let fixed = self.targets.iter().filter_map(|(key, target)| {
            let target = target.as_ref().ok()?;
            let binding = target.binding().filter(|binding| !binding.source_runtime.contains(NODE))?;
            // Statements that verify under one of these verify wherever it is bound.
            let keys = binding.public_keys.iter().map(Ok).chain(binding.key_from.iter().map(|_| Err(key)));
            Some((key, target, keys.map(|signer| (subject(binding, NODE), signer)).collect::<Vec<_>>()))
        });
        let (fixed, mut reach): (Vec<_>, BTreeMap<_, BTreeSet<&str>>) = (fixed.collect(), BTreeMap::new());
        for (_, target, signers) in &fixed {
            let selected = nodes.clone().filter(|(name, labels)| target.selects(name, labels)).map(|(name, _)| name);
            let selected: Vec<_> =
                target.node_name.as_deref().map_or_else(|| selected.take(2).collect(), |name| vec![name]);
            signers.iter().for_each(|signer| reach.entry(signer).or_default().extend(&selected));
        }
        let crowded = fixed.iter().filter(|(.., signers)| signers.iter().any(|signer| reach[signer].len() > 1));
        let crowded = crowded.map(|(key, ..)| (*key).clone()).collect();
        std::mem::replace(&mut self.crowded, crowded) != self.crowded
    }

    /// Every declaration, in the order of their keys.
    pub fn entries(&self) -> impl Iterator<Item = (&DeclarationKey, Result<&Target, Outcome>)> {
        let crowded = || {
            let message = "this runtime and key are bound on several nodes, so a statement could be carried between them; \
                           put {node} in spec.sourceRuntime";
            Outcome::new(Reason::RuntimeNotPerNode, message)
        };
        self.targets.iter().map(move |(key, target)| {
            (key, if self.crowded.contains(key) { Err(crowded()) } else { target.as_ref().map_err(Clone::clone) })
        })
    }

    /// The declarations that can be proven.
    pub fn targets(&self) -> impl Iterator<Item = (&DeclarationKey, &Target)> {
        let uncrowded = self.targets.iter().filter(|(key, _)| !self.crowded.contains(key));
        uncrowded.filter_map(|(key, target)| Some((key, target.as_ref().ok()?)))
    }

    pub fn target_of(&self, key: &DeclarationKey) -> Option<&Target> {
        self.targets.get(key)?.as_ref().ok()
    }

    /// The declarations that a node must prove.
    pub fn selecting(&self, node: &str, labels: &Labels) -> Vec<(&DeclarationKey, &Target)> {
        outrank(node, self.targets().filter(|(_, target)| target.selects(node, labels)).collect())
    }

    /// The same for a node whose labels are not known: every selector counts as met.
    pub fn whatever_its_labels(&self, node: &str) -> Vec<(&DeclarationKey, &Target)> {
        outrank(node, self.targets().filter(|(_, target)| target.may_be(node)).collect())
    }
}

impl Plan {
    /// The kinds and reasons of a daemon's receipts and bindings that were meant for this node, and cannot be proven.
    pub fn unprovable(&self, all: &Declarations, daemon: &str, node: &str, labels: &Labels) -> Vec<(Kind, Reason)> {
        let meant = self.entries().filter_map(|(key, target)| {
            let (reason, partial) = (target.err()?.reason, &all.get(key)?.partial);
            (partial.daemon.as_deref() == Some(daemon) && partial.selects(node, labels)).then_some((key.kind, reason))
        });
        meant.collect()
    }
}

/// A binding that names the node replaces those that only select it.
fn outrank<'a>(
    node: &str,
    mut targets: Vec<(&'a DeclarationKey, &'a Target)>,
) -> Vec<(&'a DeclarationKey, &'a Target)> {
    let subject = |target: &Target| target.binding().map(|binding| subject(binding, node));
    let named = targets.iter().filter(|(_, target)| target.node_name.is_some());
    let named: Vec<_> = named.map(|(_, target)| subject(target)).collect();
    targets.retain(|(_, target)| named.is_empty() || target.node_name.is_some() || !named.contains(&subject(target)));
    targets
}

impl Target {
    /// It selects every Linux node.
    fn purge(proof: PurgeCheckSpec) -> Self {
        let (digest, max_unverified) = (purge_digest(&proof), CountOrPercent::Count(0));
        Self {
            digest,
            max_unverified,
            allow_empty: false,
            selectors: vec![],
            node_name: None,
            accepts_stop: false,
            proof: CheckSpec::Purge(proof),
        }
    }

    pub fn digest(&self) -> &str {
        &self.digest
    }

    pub fn identity(&self) -> Option<&IdentityCheckSpec> {
        if let CheckSpec::Identity(identity) = &self.proof { Some(identity) } else { None }
    }

    pub fn receipt(&self) -> Option<&ReceiptCheckSpec> {
        if let CheckSpec::Receipt(receipt) = &self.proof { Some(receipt) } else { None }
    }

    /// The DaemonIdentity that it is or speaks of.
    pub fn daemon(&self) -> Option<&str> {
        match &self.proof {
            CheckSpec::Identity(proof) => Some(&proof.name),
            CheckSpec::Receipt(ReceiptCheckSpec { daemon, .. })
            | CheckSpec::Binding(BindingCheckSpec { daemon, .. }) => Some(daemon),
            CheckSpec::Registry(..) | CheckSpec::Purge(_) => None,
        }
    }

    fn selects(&self, node: &str, labels: &Labels) -> bool {
        self.may_be(node) && is_linux(labels) && self.selectors.iter().all(|selector| selector.matches(labels))
    }

    fn may_be(&self, node: &str) -> bool {
        self.node_name.as_deref().is_none_or(|name| name == node)
    }

    pub fn spec(&self) -> &CheckSpec {
        &self.proof
    }

    pub fn binding(&self) -> Option<&BindingCheckSpec> {
        if let CheckSpec::Binding(binding) = &self.proof { Some(binding) } else { None }
    }

    /// Whether a check of this declaration is about its present version.
    pub fn accepts(&self, check: &CheckResult) -> bool {
        *check.digest == self.digest && self.binding().is_none_or(|binding| binding::still_stands(binding, check))
    }
}

/// A Node that has yet to say what it runs counts as Linux, so that it cannot escape a declaration.
pub fn is_linux(labels: &Labels) -> bool {
    labels.get("kubernetes.io/os").is_none_or(|os| os == "linux")
}

/// What a node is asked to prove. Past [`MAX_CHECKS_PER_KIND`] of a kind, the last by name are left out.
pub fn report_spec(targets: &[(&DeclarationKey, &Target)], renew_interval_seconds: u32) -> NodeReportSpec {
    fn ask<P: Clone>(proofs: &mut Vec<P>, proof: &P) {
        proofs.extend((proofs.len() < MAX_CHECKS_PER_KIND).then(|| proof.clone()));
    }
    let mut spec = NodeReportSpec { renew_interval_seconds, ..Default::default() };
    for (key, target) in targets {
        if target.accepts_stop {
            ask(&mut spec.accepted_stops, &key.name);
        }
        match &target.proof {
            CheckSpec::Registry(proof, _) => ask(&mut spec.identity_registries, proof),
            CheckSpec::Purge(proof) => ask(&mut spec.purges, proof),
            CheckSpec::Identity(proof) => ask(&mut spec.identities, proof),
            CheckSpec::Receipt(proof) => ask(&mut spec.startup_receipts, proof),
            CheckSpec::Binding(proof) => ask(&mut spec.trust_bindings, proof),
        }
    }
    spec
}

/// The outcome for a declaration that [`report_spec`] left out, if it did.
pub fn left_out(spec: &NodeReportSpec, key: &DeclarationKey) -> Option<Outcome> {
    let asked = match key.kind {
        Kind::IdentityRegistry => {
            let names = spec.identity_registries.iter().map(|proof| &proof.name);
            names.chain(spec.purges.iter().map(|proof| &proof.name)).any(|name| *name == key.name)
        }
        Kind::DaemonIdentity => spec.identities.iter().any(|proof| proof.name == key.name),
        Kind::StartupReceipt => spec.startup_receipts.iter().any(|proof| {
            proof.name == key.name && spec.identities.iter().any(|identity| identity.name == *proof.daemon)
        }),
        Kind::TrustBinding => spec.trust_bindings.iter().any(|proof| proof.name == key.name),
    };
    (!asked).then(|| {
        let message = format!(
            "more than {MAX_CHECKS_PER_KIND} declarations of one kind select this node; narrow their selectors"
        );
        Outcome::new(Reason::TooManyDeclarations, message)
    })
}

/// How often a reporter renews its Lease in a small fleet.
pub const SHORTEST_RENEW_INTERVAL_SECONDS: u32 = 2;

/// The renewal interval that a NodeReport's spec asks for, if it has one.
pub fn renew_interval(seconds: Option<u32>) -> std::time::Duration {
    std::time::Duration::from_secs(seconds.unwrap_or(SHORTEST_RENEW_INTERVAL_SECONDS).max(1).into())
}
