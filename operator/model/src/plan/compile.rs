//! The [`Plan`]: every declaration compiled to a target, or to the reason why no node can check it.

use std::collections::{BTreeMap, BTreeSet};

use nodevouch_api::{
    DeclarationKey, IdentityCheckSpec, IdentityRegistrySpec, InvalidSpec, Kind, Labels, Outcome, Reason, Spec,
};

use super::{
    binding::{binding_check_spec, subject},
    declaration::{Declaration, Declarations},
    digest::{binding_digest, identity_digest, receipt_digest, registry_digest},
    identity::identity_check_spec,
    per_node,
    receipt::receipt_check_spec,
    target::{CheckSpec, Target},
};
use crate::{diagnostic::worst, registry, registry::purge};

/// Each declaration as a [`Target`] that nodes can check, or else the reason why they cannot.
///
/// A purge is checked as if it were a declaration of its own, under its registry's kind and the name `REGISTRY/ROW`.
#[derive(Debug, Default)]
pub struct Plan {
    pub(super) targets: BTreeMap<DeclarationKey, Result<Target, Outcome>>,
    /// The bindings under which one statement would count on several nodes. No node is asked to check them.
    not_per_node: BTreeSet<DeclarationKey>,
}

impl Plan {
    /// Compiles every declaration. One that is invalid affects only those that refer to it.
    pub fn compile(declarations: &Declarations) -> Self {
        let mut plan = Self::default();
        // Each kind sorts, and so is compiled, before the kinds that refer to it.
        for (key, declaration) in declarations {
            let target = plan.compile_one(&key.name, declaration, declarations);
            if let (Ok(_), Ok(Spec::Registry(spec))) = (&target, &declaration.spec) {
                for purge in purge::check_specs(&key.name, &declaration.uid, spec) {
                    let key = DeclarationKey::new(key.kind, &purge.name);
                    plan.targets.insert(key, Ok(Target::purge(purge, declaration.created)));
                }
            }
            plan.targets.insert(key.clone(), target);
        }
        plan
    }

    /// Compiles one declaration. The declarations that it refers to must already be in the plan.
    fn compile_one(&self, name: &str, declaration: &Declaration, all: &Declarations) -> Result<Target, Outcome> {
        let invalid = |invalid: &InvalidSpec| Outcome::new(Reason::InvalidSpec, invalid.to_string());
        let spec = declaration.spec.as_ref().map_err(invalid)?;
        let uid = &declaration.uid;
        let mut selectors: Vec<_> = spec.node_selector().into_iter().cloned().collect();
        let mut node_name = None;
        let (digest, compiled) = match spec.clone() {
            Spec::Registry(spec) => {
                if let Some(outcome) = worst(&registry::check(&spec)) {
                    return Err(outcome);
                }
                let table = registry::check_spec(name, uid, &spec);
                (registry_digest(&table), CheckSpec::Registry(table, registry::next_ids(&spec)))
            }
            Spec::Identity(spec) => {
                let registry = spec.registry.as_ref().map(|name| self.find_registry(name, all)).transpose()?;
                selectors.extend(registry.and_then(|registry| registry.node_selector.clone()));
                let identity = identity_check_spec(name, uid, spec, registry, all)?;
                (identity_digest(&identity), CheckSpec::Identity(identity))
            }
            Spec::Receipt(spec) => {
                let (daemon, identity) = self.find_daemon(&spec.daemon)?;
                let receipt = receipt_check_spec(name, uid, spec, identity)?;
                selectors.extend_from_slice(&daemon.selectors);
                (receipt_digest(identity, &receipt), CheckSpec::Receipt(receipt))
            }
            Spec::Binding(spec) => {
                let binding = binding_check_spec(name, uid, &spec).map_err(|error| invalid(&error))?;
                let (daemon, _) = self.find_daemon(&spec.daemon)?;
                selectors.extend_from_slice(&daemon.selectors);
                node_name = spec.node_name;
                (binding_digest(&binding), CheckSpec::Binding(binding))
            }
        };
        Ok(Target {
            digest,
            max_unverified: spec.max_unverified(),
            allow_empty: spec.allow_empty(),
            selectors,
            node_name,
            accepts_stop: false,
            created: declaration.created,
            bytes: compiled.bytes(),
            spec: compiled,
        })
    }

    /// Returns the spec of the registry that an identity names. Fails if it does not exist, or did not compile.
    fn find_registry<'a>(&self, name: &str, all: &'a Declarations) -> Result<&'a IdentityRegistrySpec, Outcome> {
        let key = DeclarationKey::new(Kind::IdentityRegistry, name);
        let problem = match (self.targets.get(&key), all.get(&key).map(|declaration| &declaration.spec)) {
            (Some(Ok(_)), Some(Ok(Spec::Registry(spec)))) => return Ok(spec),
            (Some(_), _) => "cannot be proven as it is; mend that first",
            (None, _) => "does not exist; add it, or correct spec.registry",
        };
        Err(Outcome::new(Reason::RegistryNotFound, format!("IdentityRegistry {name} {problem}")))
    }

    /// Returns the identity that a receipt or a binding names. Fails if it does not exist, or did not compile.
    fn find_daemon(&self, name: &str) -> Result<(&Target, &IdentityCheckSpec), Outcome> {
        let problem = match self.targets.get(&DeclarationKey::new(Kind::DaemonIdentity, name)) {
            Some(Ok(target @ Target { spec: CheckSpec::Identity(identity), .. })) => return Ok((target, identity)),
            Some(_) => "cannot be proven as it is; mend that first",
            None => "does not exist; add it, or correct spec.daemon",
        };
        Err(Outcome::new(Reason::DaemonNotFound, format!("DaemonIdentity {name} {problem}")))
    }

    /// Applies a policy with `unattributedStops: Accept` to the identities that allow it.
    pub fn accept_stops(&mut self, declarations: &Declarations) {
        for (key, declaration) in declarations {
            if let (Ok(Spec::Identity(spec)), Some(Ok(target))) = (&declaration.spec, self.targets.get_mut(key)) {
                target.accepts_stop = spec.infers_stops();
            }
        }
    }

    /// Tells the plan which nodes exist, so that it can exclude the bindings under which one statement would count on
    /// several of them. Returns whether that has changed the plan.
    pub fn update_nodes<'a>(&mut self, nodes: impl Iterator<Item = (&'a str, &'a Labels)> + Clone) -> bool {
        let compiled = self.targets.iter().filter_map(|(key, target)| Some((key, target.as_ref().ok()?)));
        let not_per_node = per_node::violations(compiled, nodes);
        let changed = not_per_node != self.not_per_node;
        self.not_per_node = not_per_node;
        changed
    }

    /// Every declaration in the order of their keys, each with its target or the reason why it has none.
    pub fn entries(&self) -> impl Iterator<Item = (&DeclarationKey, Result<&Target, Outcome>)> {
        self.targets.iter().map(|(key, target)| {
            if self.not_per_node.contains(key) {
                let message = "this runtime and key are bound on several nodes, so a statement could be carried \
                               between them; put {node} in spec.sourceRuntime";
                return (key, Err(Outcome::new(Reason::RuntimeNotPerNode, message)));
            }
            (key, target.as_ref().map_err(Clone::clone))
        })
    }

    /// The declarations that nodes can check.
    pub fn targets(&self) -> impl Iterator<Item = (&DeclarationKey, &Target)> {
        let included = self.targets.iter().filter(|(key, _)| !self.not_per_node.contains(key));
        included.filter_map(|(key, target)| Some((key, target.as_ref().ok()?)))
    }

    /// Returns the target of a declaration that compiled, even if [`Self::update_nodes`] has excluded it.
    pub fn target_of(&self, key: &DeclarationKey) -> Option<&Target> {
        self.targets.get(key)?.as_ref().ok()
    }

    /// The declarations that a node must check.
    pub fn selecting(&self, node: &str, labels: &Labels) -> Vec<(&DeclarationKey, &Target)> {
        without_replaced_bindings(node, self.targets().filter(|(_, target)| target.selects(node, labels)).collect())
    }

    /// Like [`Self::selecting`], for a node whose labels are not known: every selector counts as met.
    pub fn selecting_ignoring_labels(&self, node: &str) -> Vec<(&DeclarationKey, &Target)> {
        without_replaced_bindings(node, self.targets().filter(|(_, target)| target.allows_node_name(node)).collect())
    }

    /// Returns the kind and the reason of each of a daemon's receipts and bindings that was meant for this node, but
    /// that no node can check.
    pub fn unprovable(&self, all: &Declarations, daemon: &str, node: &str, labels: &Labels) -> Vec<(Kind, Reason)> {
        let meant = self.entries().filter_map(|(key, target)| {
            let reason = target.err()?.reason;
            let partial = &all.get(key)?.partial;
            (partial.daemon.as_deref() == Some(daemon) && partial.selects(node, labels)).then_some((key.kind, reason))
        });
        meant.collect()
    }
}

/// Removes each binding that only selects the node, if another with the same subject names it in `nodeName`.
fn without_replaced_bindings<'a>(
    node: &str,
    mut targets: Vec<(&'a DeclarationKey, &'a Target)>,
) -> Vec<(&'a DeclarationKey, &'a Target)> {
    let subject = |target: &Target| target.binding().map(|binding| subject(binding, node));
    let named = targets.iter().filter(|(_, target)| target.node_name.is_some());
    let named: Vec<_> = named.map(|(_, target)| subject(target)).collect();
    if !named.is_empty() {
        targets.retain(|(_, target)| target.node_name.is_some() || !named.contains(&subject(target)));
    }
    targets
}
