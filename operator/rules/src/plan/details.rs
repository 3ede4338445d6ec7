//! The parts of a status that only one kind has, from what each node adds to them.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use nodevouch_api::{
    Check, ConformanceEvidence, Details, Directive, DirectiveCount, Evidence, Grade, KeyCounts, MAX_VERSIONS, Outcome,
    PurgeStatus, Reason, SlowestStart, Verdict, VersionCount,
};
use strum::VariantArray;

use super::{
    Proof, Target,
    binding::{self, Signer},
};
use crate::{
    registry::purge,
    status::{Summary, unheard},
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Note {
    Signed(Signer),
    /// Shared with the report, which is kept too.
    Started(Arc<Evidence>),
    Conformed(Box<ConformanceEvidence>),
}

impl Target {
    pub(crate) fn note(&self, check: &Check) -> Option<Note> {
        if let Some(binding) = self.binding() {
            return binding::signer(binding, check).map(Note::Signed);
        }
        if let Some(conformance) = &check.conformance {
            return Some(Note::Conformed(conformance.clone()));
        }
        check.evidence.clone().filter(|evidence| evidence.grade.is_some()).map(Note::Started)
    }

    /// If this is a purge: its registry's name, and what the status of that says of it. Every node must prove it, so one
    /// that is joining or excused holds it up, as it does no declaration.
    pub(crate) fn purge_status(&self, summary: &Summary) -> Option<(&str, PurgeStatus)> {
        let Proof::Purge(proof) = &self.proof else { return None };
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
    pub(crate) fn details<'a>(&self, notes: impl Iterator<Item = (&'a str, &'a Note)> + Clone) -> Details {
        match &self.proof {
            Proof::Registry(_, next) => Details { next: Some(*next), ..Default::default() },
            Proof::Purge(_) => Details::default(),
            Proof::Identity(_) => of_conformance(
                notes.filter_map(|(_, note)| if let Note::Conformed(found) = note { Some(&**found) } else { None }),
            ),
            Proof::Receipt(proof) => {
                let starts =
                    notes.filter_map(
                        |(node, note)| if let Note::Started(start) = note { Some((node, &**start)) } else { None },
                    );
                let details = of_starts(starts);
                Details {
                    grade: if proof.path.is_some() { details.grade } else { Some(Grade::InitObserved) },
                    ..details
                }
            }
            Proof::Binding(_) => {
                let signed = |signer| notes.clone().filter(|(_, note)| **note == Note::Signed(signer)).count() as u32;
                let keys = KeyCounts { current: signed(Signer::Current), next: signed(Signer::Next) };
                Details { keys: Some(keys), ..Default::default() }
            }
        }
    }
}

fn of_starts<'a>(starts: impl Iterator<Item = (&'a str, &'a Evidence)> + Clone) -> Details {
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
