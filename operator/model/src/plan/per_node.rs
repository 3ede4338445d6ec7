//! Finds the TrustBindings under which one health statement would count on several nodes.
//!
//! A statement names its subject and is signed with a key. If the same subject and key are bound on two nodes, a
//! statement from one of them could be replayed on the other. The keys of a `keyFrom` are not known here, so the
//! operator compares those when the nodes report them.

use std::collections::{BTreeMap, BTreeSet};

use nodevouch_api::{DeclarationKey, Labels};
use nodevouch_evidence::{NODE, Subject};

use super::{binding::subject, target::Target};

/// A binding whose source runtime has no `{node}`, and so is the same on every node.
struct FixedRuntime<'a> {
    declaration: &'a DeclarationKey,
    target: &'a Target,
    /// Each pair of subject and key that the binding accepts.
    signers: Vec<(Subject, &'a str)>,
}

impl<'a> FixedRuntime<'a> {
    /// `None` if the target is not such a binding.
    fn of(declaration: &'a DeclarationKey, target: &'a Target) -> Option<Self> {
        let binding = target.binding().filter(|binding| !binding.source_runtime.contains(NODE))?;
        let signers = binding.public_keys.iter().map(|key| (subject(binding, NODE), &**key)).collect();
        Some(Self { declaration, target, signers })
    }
}

/// Returns the bindings with a subject and key that are bound on more than one node, by them or by other bindings.
pub(super) fn violations<'t, 'n>(
    targets: impl Iterator<Item = (&'t DeclarationKey, &'t Target)>,
    nodes: impl Iterator<Item = (&'n str, &'n Labels)> + Clone,
) -> BTreeSet<DeclarationKey> {
    let bindings: Vec<_> = targets.filter_map(|(key, target)| FixedRuntime::of(key, target)).collect();
    let mut nodes_of_signer = BTreeMap::<_, BTreeSet<&str>>::new();
    for FixedRuntime { target, signers, .. } in &bindings {
        let bound_on: Vec<&str> = match target.node_name.as_deref() {
            Some(name) => vec![name],
            None => {
                let selected = nodes.clone().filter(|(name, labels)| target.selects(name, labels));
                // Two nodes are already too many.
                selected.take(2).map(|(name, _)| name).collect()
            }
        };
        for signer in signers {
            nodes_of_signer.entry(signer).or_default().extend(&bound_on);
        }
    }
    let shared =
        bindings.iter().filter(|binding| binding.signers.iter().any(|signer| nodes_of_signer[signer].len() > 1));
    shared.map(|binding| binding.declaration.clone()).collect()
}
