//! Builds the parts of a status that only one kind of declaration has, such as a receipt's versions.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use nodevouch_api::{
    CheckResult, ConformanceEvidence, Details, Directive, DirectiveCount, Grade, KeyCounts, MAX_VERSIONS, Outcome,
    ProcessEvidence, PurgeStatus, Reason, SlowestStart, Verdict, VersionCount,
};
use nodevouch_model::{
    plan::{CheckSpec, Signer, Target, signer},
    registry::purge,
};
use strum::VariantArray;

use super::summary::{Summary, awaiting_renewal};

/// What one node adds to a declaration's [`Details`].
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum NodeDetail {
    /// For a binding: the key that has signed the daemon's health, and who has made the statement.
    Health(Option<Signer>, Option<Grade>),
    /// For a receipt: how the daemon started. The evidence is shared with the report, which the index keeps too.
    Start(Arc<ProcessEvidence>),
    /// For an identity: its unit's deviations and findings.
    Conformance(Box<ConformanceEvidence>),
}

/// Returns what a node's check adds to its declaration's details, if anything.
pub(crate) fn of_check(target: &Target, check: &CheckResult) -> Option<NodeDetail> {
    if let Some(binding) = target.binding() {
        return Some(NodeDetail::Health(signer(binding, check), check.health.as_ref()?.grade));
    }
    if let Some(conformance) = &check.conformance {
        return Some(NodeDetail::Conformance(conformance.clone()));
    }
    check.evidence.clone().filter(|evidence| evidence.grade.is_some()).map(NodeDetail::Start)
}

/// Returns a purge's registry name, and the purge's entry in that registry's status. `None` if `target` is no purge.
///
/// Every node must prove a purge. So unlike a declaration, a purge is held up by a node that is joining, or
/// whose report counts only because an outage extended it.
pub(crate) fn purge_status<'a>(target: &'a Target, summary: &Summary) -> Option<(&'a str, PurgeStatus)> {
    let CheckSpec::Purge(spec) = target.spec() else { return None };
    let outcome = match summary.ready.verdict() {
        Verdict::Verified if summary.nodes.joining > 0 => {
            Outcome::new(Reason::NodesJoining, "a new node has not reported yet")
        }
        Verdict::Verified if summary.extended => awaiting_renewal(),
        _ => summary.ready.clone(),
    };
    let is_purged = outcome.verdict() == Verdict::Verified;
    let status = PurgeStatus {
        name: spec.account.clone(),
        verdict: outcome.verdict(),
        reason: if is_purged { Reason::Purged } else { outcome.reason },
        message: outcome.message().into(),
        token: is_purged.then(|| purge::token(spec)),
    };
    let (registry, _account) = spec.name.split_once('/')?;
    Some((registry, status))
}

/// Adds up a declaration's details from those of its nodes, each of which comes with its node's name.
pub(crate) fn of_declaration<'a>(
    target: &Target,
    nodes: impl Iterator<Item = (&'a str, &'a NodeDetail)> + Clone,
) -> Details {
    match target.spec() {
        CheckSpec::Registry(_, next) => Details { next: Some(*next), ..Default::default() },
        CheckSpec::Purge(_) => Details::default(),
        CheckSpec::Identity(_) => of_conformance(nodes.filter_map(|(_, detail)| match detail {
            NodeDetail::Conformance(evidence) => Some(&**evidence),
            NodeDetail::Health(..) | NodeDetail::Start(_) => None,
        })),
        CheckSpec::Receipt(spec) => {
            let mut details = of_starts(nodes.filter_map(|(node, detail)| match detail {
                NodeDetail::Start(start) => Some((node, &**start)),
                NodeDetail::Health(..) | NodeDetail::Conformance(_) => None,
            }));
            if spec.path.is_none() {
                details.grade = Some(Grade::InitObserved);
            }
            details
        }
        CheckSpec::Binding(_) => {
            let health = nodes.filter_map(|(_, detail)| match detail {
                NodeDetail::Health(signer, grade) => Some((*signer, *grade)),
                NodeDetail::Start(_) | NodeDetail::Conformance(_) => None,
            });
            let signed_by = |wanted| health.clone().filter(|(signer, _)| *signer == Some(wanted)).count() as u32;
            let keys = KeyCounts { current: signed_by(Signer::Current), next: signed_by(Signer::Next) };
            Details { keys: Some(keys), grade: health.filter_map(|(_, grade)| grade).min(), ..Default::default() }
        }
    }
}

/// Returns a receipt's details: the lowest grade, the most common builds, and the slowest start.
fn of_starts<'a>(starts: impl Iterator<Item = (&'a str, &'a ProcessEvidence)> + Clone) -> Details {
    let mut builds = BTreeMap::<_, u32>::new();
    for (_, start) in starts.clone() {
        if start.version.is_some() || start.executable_sha256.is_some() {
            *builds.entry((start.version.as_deref(), start.executable_sha256.as_deref())).or_default() += 1;
        }
    }
    let mut builds: Vec<_> = builds.into_iter().collect();
    builds.sort_by_key(|(_, nodes)| Reverse(*nodes));
    let versions = builds.into_iter().take(MAX_VERSIONS).map(|((version, sha256), nodes)| VersionCount {
        version: version.map(Into::into),
        sha256: sha256.map(Into::into),
        nodes,
    });
    let slowest = starts.clone().filter_map(|(node, start)| Some((start.start_to_active_ms?, node))).max();
    Details {
        grade: starts.filter_map(|(_, start)| start.grade).min(),
        versions: versions.collect(),
        slowest_start: slowest.map(|(start_to_active_ms, node)| SlowestStart { node: node.into(), start_to_active_ms }),
        ..Default::default()
    }
}

/// How many nodes have each directive, with the reason if it is a deviation.
type DirectiveCounts<'a> = BTreeMap<(Directive, Option<&'a str>), u32>;

/// Returns an identity's details: how many nodes have each deviation, and each finding.
fn of_conformance<'a>(nodes: impl Iterator<Item = &'a ConformanceEvidence>) -> Details {
    let mut deviations = DirectiveCounts::new();
    let mut findings = DirectiveCounts::new();
    for evidence in nodes {
        for deviation in &evidence.deviations {
            *deviations.entry((deviation.directive, Some(&*deviation.reason))).or_default() += 1;
        }
        for directive in &evidence.findings {
            *findings.entry((*directive, None)).or_default() += 1;
        }
    }
    Details { deviations: bounded_list(deviations), findings: bounded_list(findings), ..Default::default() }
}

fn bounded_list(counts: DirectiveCounts) -> Vec<DirectiveCount> {
    let counts = counts.into_iter().take(Directive::VARIANTS.len());
    counts
        .map(|((directive, reason), nodes)| DirectiveCount { directive, reason: reason.map(str::to_owned), nodes })
        .collect()
}

#[cfg(test)]
mod tests {
    use nodevouch_api::{Kind, Labels};
    use nodevouch_model::{
        plan::Plan,
        testing::{acme, declare, merged},
    };
    use serde_json::json;

    use super::*;
    use crate::index::NodeVerdict;

    #[test]
    fn a_purge_is_asked_of_every_linux_node_and_has_a_token_only_while_all_prove_it() {
        let registry =
            json!({"purge": ["acme-rest"], "maxUnverified": 9, "nodeSelector": {"matchLabels": {"pool": "a"}}});
        let registry = declare(Kind::IdentityRegistry, "acme", merged(acme(), registry));
        let plan =
            Plan::compile(&[registry, declare(Kind::DaemonIdentity, "acme-maild", json!({"registry": "acme"}))].into());
        let [(key, purge)] = plan.selecting("n1", &Labels::new())[..] else { panic!("only the purge selects it") };
        assert_eq!(key.name, "acme/acme-rest");
        let token = |other: NodeVerdict| {
            let summary = Summary::count(
                [("n1", &NodeVerdict::Verified), ("n2", &other)].into_iter(),
                purge.max_unverified,
                purge.allow_empty,
            );
            let (_, status) = purge_status(purge, &summary).unwrap();
            status.token
        };
        // printf 'nodevouch.purge-token.v1\0uid-acme\0acme-rest\000601' | sha256sum
        assert_eq!(token(NodeVerdict::Verified).unwrap(), "purge-4f71bf63a7487a96");
        assert_eq!(
            [NodeVerdict::Joining, NodeVerdict::ExtendedByOutage, Outcome::from(Reason::ReporterSilent).into()]
                .map(token),
            [None, None, None]
        );
    }
}
