//! The parts of a status that only one kind has, from what each node adds to them.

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

use super::summary::{Summary, unheard};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum NodeDetail {
    Signed(Signer),
    /// Shared with the report, which is kept too.
    Started(Arc<ProcessEvidence>),
    Conformed(Box<ConformanceEvidence>),
}

pub(crate) fn of_check(target: &Target, check: &CheckResult) -> Option<NodeDetail> {
    if let Some(binding) = target.binding() {
        return signer(binding, check).map(NodeDetail::Signed);
    }
    if let Some(conformance) = &check.conformance {
        return Some(NodeDetail::Conformed(conformance.clone()));
    }
    check.evidence.clone().filter(|evidence| evidence.grade.is_some()).map(NodeDetail::Started)
}

/// If this is a purge: its registry's name, and what the status of that says of it. Every node must prove it, so one
/// that is joining or excused holds it up, as it does no declaration.
pub(crate) fn purge_status<'a>(target: &'a Target, summary: &Summary) -> Option<(&'a str, PurgeStatus)> {
    let CheckSpec::Purge(proof) = target.spec() else { return None };
    let outcome = match summary.ready.verdict() {
        Verdict::Verified if summary.nodes.joining > 0 => {
            Outcome::new(Reason::NodesJoining, "a new node has not reported yet")
        }
        Verdict::Verified if summary.excused => unheard(),
        _ => summary.ready.clone(),
    };
    let status = PurgeStatus {
        name: proof.account.clone(),
        verdict: outcome.verdict(),
        reason: if outcome.verdict() == Verdict::Verified { Reason::Purged } else { outcome.reason },
        message: outcome.message().into(),
        token: (outcome.verdict() == Verdict::Verified).then(|| purge::token(proof)),
    };
    Some((proof.name.split_once('/')?.0, status))
}

/// The notes come with their nodes.
pub(crate) fn of_declaration<'a>(
    target: &Target,
    notes: impl Iterator<Item = (&'a str, &'a NodeDetail)> + Clone,
) -> Details {
    match target.spec() {
        CheckSpec::Registry(_, next) => Details { next: Some(*next), ..Default::default() },
        CheckSpec::Purge(_) => Details::default(),
        CheckSpec::Identity(_) => of_conformance(
            notes.filter_map(|(_, note)| if let NodeDetail::Conformed(found) = note { Some(&**found) } else { None }),
        ),
        CheckSpec::Receipt(proof) => {
            let starts =
                notes.filter_map(
                    |(node, note)| if let NodeDetail::Started(start) = note { Some((node, &**start)) } else { None },
                );
            let details = of_starts(starts);
            Details { grade: if proof.path.is_some() { details.grade } else { Some(Grade::InitObserved) }, ..details }
        }
        CheckSpec::Binding(_) => {
            let signed = |signer| notes.clone().filter(|(_, note)| **note == NodeDetail::Signed(signer)).count() as u32;
            let keys = KeyCounts { current: signed(Signer::Current), next: signed(Signer::Next) };
            Details { keys: Some(keys), ..Default::default() }
        }
    }
}

fn of_starts<'a>(starts: impl Iterator<Item = (&'a str, &'a ProcessEvidence)> + Clone) -> Details {
    let mut builds = BTreeMap::<_, u32>::new();
    let all = starts.clone().map(|(_, start)| (start.version.as_deref(), start.executable_sha256.as_deref()));
    all.filter(|build| *build != (None, None)).for_each(|build| *builds.entry(build).or_default() += 1);
    let mut builds: Vec<_> = builds.into_iter().collect();
    builds.sort_by_key(|(_, nodes)| Reverse(*nodes));
    let count = |((version, sha256), nodes): ((Option<&str>, Option<&str>), u32)| VersionCount {
        version: version.map(Into::into),
        sha256: sha256.map(Into::into),
        nodes,
    };
    let slowest = starts.clone().filter_map(|(node, start)| Some((start.start_to_active_ms?, node))).max();
    Details {
        grade: starts.filter_map(|(_, start)| start.grade).min(),
        versions: builds.into_iter().take(MAX_VERSIONS).map(count).collect(),
        slowest_start: slowest.map(|(start_to_active_ms, node)| SlowestStart { node: node.into(), start_to_active_ms }),
        ..Default::default()
    }
}

fn of_conformance<'a>(found: impl Iterator<Item = &'a ConformanceEvidence>) -> Details {
    let (mut deviations, mut findings) = (BTreeMap::<_, u32>::new(), BTreeMap::<_, u32>::new());
    for evidence in found {
        evidence
            .deviations
            .iter()
            .for_each(|one| *deviations.entry((one.directive, Some(&*one.reason))).or_default() += 1);
        evidence.findings.iter().for_each(|directive| *findings.entry((*directive, None)).or_default() += 1);
    }
    let [deviations, findings] = [deviations, findings].map(|counts| {
        let count = |((directive, reason), nodes): ((_, Option<&str>), _)| DirectiveCount {
            directive,
            reason: reason.map(str::to_owned),
            nodes,
        };
        counts.into_iter().take(Directive::VARIANTS.len()).map(count).collect()
    });
    Details { deviations, findings, ..Default::default() }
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
            purge_status(purge, &summary).unwrap().1.token
        };
        // printf 'nodevouch.purge-token.v1\0uid-acme\0acme-rest\000601' | sha256sum
        assert_eq!(token(NodeVerdict::Verified).unwrap(), "purge-4f71bf63a7487a96");
        assert_eq!(
            [NodeVerdict::Joining, NodeVerdict::Excused, Outcome::from(Reason::ReporterSilent).into()].map(token),
            [None, None, None]
        );
    }
}
