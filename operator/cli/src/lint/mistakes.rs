//! Warns of declarations that are valid, and cannot be meant.

use std::collections::{BTreeMap, BTreeSet};

use nodevouch_api::{CountOrPercent, DaemonIdentitySpec, DeclarationKey, IdentityCheckSpec, Sensitivity, Spec};
use nodevouch_model::{
    diagnostic::{Diagnostic, Place, Rule},
    known_units,
    plan::{Plan, Target, refuse_excess},
};

use crate::{findings::Findings, manifests::Manifests};

pub(super) fn check(manifests: &Manifests, plan: &Plan, findings: &mut Findings) {
    for (key, declaration) in &manifests.declarations {
        if declaration.spec.as_ref().is_ok_and(|spec| spec.max_unverified() == CountOrPercent::Percent(100)) {
            let message = format!("{key} stays Ready for as long as one node is verified");
            let diagnostic = Diagnostic::new(
                Rule::ToleratesAll,
                "spec.maxUnverified",
                message,
                "give the share of nodes on which the daemon may be down",
            );
            findings.add(manifests, key, [diagnostic.warning()]);
        }
    }
    check_core_units(manifests, findings);
    check_shared_units(manifests, plan, findings);
    check_room(manifests, plan, findings);
}

/// Returns the spec of a DaemonIdentity, if that is a Core daemon.
fn core_identity<'a>(manifests: &'a Manifests, key: &DeclarationKey) -> Option<&'a DaemonIdentitySpec> {
    let Ok(Spec::Identity(spec)) = &manifests.declarations.get(key)?.spec else { return None };
    let is_known =
        spec.unit.as_ref().is_some_and(|unit| known_units::has_sensitivity(&unit.qualified(), Sensitivity::Core));
    (is_known || spec.sensitivity.contains(&Sensitivity::Core)).then_some(spec)
}

fn check_core_units(manifests: &Manifests, findings: &mut Findings) {
    let warn = |key: &DeclarationKey, place: Place, what: &str| {
        let message = format!("{} is a Core daemon, so the operator would reject {what}", key.name);
        Diagnostic::new(Rule::CoreUnit, place, message, "remove this, and reboot the node instead").warning()
    };
    for key in manifests.declarations.keys() {
        let Some(spec) = core_identity(manifests, key) else { continue };
        let repair = spec.repairs().then(|| warn(key, "spec.repair".into(), "every repair"));
        let restart = spec.restarts_when_stale().then(|| warn(key, "spec.restartWhenStale".into(), "every restart"));
        findings.add(manifests, key, repair.into_iter().chain(restart));
    }
    for proposal in &manifests.transitions {
        let core = proposal.subjects.iter().filter(|(key, _)| core_identity(manifests, key).is_some());
        findings.add_for(&proposal.name, core.map(|(key, place)| warn(key, place.clone(), "this proposal")));
    }
}

/// Warns of two identities of which one must fail. There are no Nodes to look at, so two identities count as sharing
/// one only if one's selector includes the other's.
fn check_shared_units(manifests: &Manifests, plan: &Plan, findings: &mut Findings) {
    let mut by_unit = BTreeMap::<_, Vec<(&DeclarationKey, &Target, &IdentityCheckSpec)>>::new();
    for (key, target) in plan.targets() {
        let Some((identity, unit)) =
            target.identity().and_then(|identity| Some((identity, identity.unit.as_ref()?.qualified())))
        else {
            continue;
        };
        let earlier = by_unit.entry(known_units::alias_target(&unit).map_or(unit.clone(), Into::into)).or_default();
        let mut overlapping =
            earlier.iter().filter(|(_, other, _)| other.selects_all_of(target) || target.selects_all_of(other));
        let dispute = |&(other_key, _, other): &(&DeclarationKey, _, &IdentityCheckSpec)| {
            let field = disputed_account(identity, other).or_else(|| disputed_handling(manifests, [key, other_key]))?;
            let message = format!("{key} and {other_key} both declare {unit} on some node, and differ in {field}");
            Some(Diagnostic::new(
                Rule::UnitDisputed,
                format!("spec.{field}"),
                message,
                "keep one, or give them selectors that exclude each other",
            ))
        };
        findings.add(manifests, key, overlapping.find_map(dispute).map(Diagnostic::warning));
        earlier.push((key, target, identity));
    }
}

fn disputed_account(one: &IdentityCheckSpec, other: &IdentityCheckSpec) -> Option<&'static str> {
    fn differ<T: PartialEq>(one: &Option<T>, other: &Option<T>) -> bool {
        one.is_some() && other.is_some() && one != other
    }
    let fields = [
        ("user", differ(&one.user, &other.user)),
        ("uid", differ(&one.uid, &other.uid)),
        ("group", differ(&one.group, &other.group)),
        ("gid", differ(&one.gid, &other.gid)),
    ];
    fields.into_iter().find_map(|(field, differs)| differs.then_some(field))
}

/// Returns `sensitivity` if both identities set that field, and differ in it. A transition goes by the stricter of the
/// two, which the author of the other one does not expect.
fn disputed_handling(manifests: &Manifests, keys: [&DeclarationKey; 2]) -> Option<&'static str> {
    let [one, other] = keys.map(|key| match &manifests.declarations.get(key)?.spec {
        Ok(Spec::Identity(spec)) if !spec.sensitivity.is_empty() => Some(BTreeSet::from_iter(&spec.sensitivity)),
        _ => None,
    });
    (one? != other?).then_some("sensitivity")
}

/// Warns once if some node would be selected by more than its NodeReport can hold.
fn check_room(manifests: &Manifests, plan: &Plan, findings: &mut Findings) {
    let all: Vec<_> = plan.targets().collect();
    if refuse_excess(&mut all.clone(), |_| false).is_empty() {
        return;
    }
    let mut tried = Vec::<&Target>::new();
    for (_, target) in &all {
        if tried.iter().any(|other| target.selects_all_of(other)) {
            continue;
        }
        tried.push(target);
        let mut on_its_nodes = all.iter().copied().filter(|(_, other)| other.selects_all_of(target)).collect();
        let refused = refuse_excess(&mut on_its_nodes, |_| false);
        if let Some((key, outcome)) = refused.first_key_value() {
            return findings.add(manifests, key, [Diagnostic::of(outcome, "spec.nodeSelector").warning()]);
        }
    }
}
