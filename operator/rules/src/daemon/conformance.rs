//! A daemon's conformance on a node: its unit's files, its directories, the units that it replaces, and then whether
//! the running process was started under those files.

use nodevouch_api::{Directive, IdentityProof, Outcome, Reason, Verdict};
use nodevouch_evidence::Digest;

use super::{
    Finding, History,
    dating::{Dated, dated},
};
use crate::{
    conformance::{self, Judgement, Sandbox},
    facts::{ActiveState, Confinement, ConformanceFacts, DaemonFacts, LoadState, Mounts, Unit},
    objection::{Code, Objection, worst},
    registry::layout::{Layout, Owner},
    trust::only_root_can_change,
    unit::UnitText,
};

/// The directories that its level holds it to.
pub fn layout(proof: &IdentityProof) -> Option<Layout<'_>> {
    let registration = proof.registration.as_ref().filter(|registration| !registration.session)?;
    let owner = Owner { name: &proof.name, id: proof.conformance.and(proof.uid)?, secrets: registration.secrets };
    let shared_groups = registration.shared_groups.clone();
    Some(Layout { prefix: &registration.prefix, owners: vec![owner], shared_groups, departed: Vec::new() })
}

/// A session row's user unit runs once for each person, so only its files are judged.
pub fn session(proof: &IdentityProof, facts: &ConformanceFacts) -> Finding {
    let id = proof.unit.as_ref().map(|unit| unit.qualified()).unwrap_or_default();
    let outcome = match facts.files.first() {
        None => Some(Outcome::new(
            Reason::UnitNotFound,
            format!("no user unit {id} is installed for all users; install it"),
        )),
        Some((_, text)) if text.is_empty() => {
            Some(Outcome::new(Reason::UnitMasked, format!("{id} is masked; unmask it")))
        }
        Some(_) => of_files(facts, &conformance::judge(proof, &id, &text(facts), &[])),
    };
    outcome.or_else(|| replaced(facts)).unwrap_or_else(|| Reason::SessionUnitInstalled.into()).into()
}

impl History {
    /// Adds conformance to what [`Self::judge`] has found. A failure of that comes first.
    pub fn conform(
        &mut self,
        proof: &IdentityProof,
        daemon: &DaemonFacts,
        facts: &ConformanceFacts,
        found: Finding,
    ) -> Finding {
        let (mut outcome, mut evidence) = (replaced(facts), None);
        match daemon.supervisor.systemd() {
            None => {
                let message = "conformance and replaces need systemd; leave this node out with spec.nodeSelector";
                outcome = Some(Outcome::new(Reason::ConformanceUnsupported, message));
            }
            Some(unit) if proof.conformance.is_some() && unit.load == LoadState::Loaded => {
                let (text, running) = (text(facts), found.outcome.reason == Reason::Running);
                let judgement = conformance::judge(proof, &unit.id, &text, &unit.unsupported);
                let directories = layout(proof).and_then(|layout| {
                    worst(&[layout.check(&facts.entries), layout.missing(&facts.entries, running)].concat())
                });
                let stale = self.stale(unit, daemon, facts);
                let process = daemon.processes.iter().filter(|_| running);
                let mut process = process.filter_map(|process| {
                    unconfined(&unit.id, (process.confinement, facts.mounts), Sandbox(&text), &judgement.required)
                });
                outcome = of_files(facts, &judgement).or(directories).or(outcome).or(stale).or_else(|| process.next());
                evidence = Some(judgement.evidence).filter(|evidence| *evidence != Default::default()).map(Box::new);
            }
            Some(_) => {}
        }
        // The gate lets a due restart pass, so that must not hide a doubt about the daemon itself.
        let outcome = outcome.filter(|outcome| {
            found.outcome.verdict() == Verdict::Verified
                || (outcome.verdict() < found.outcome.verdict() && outcome.reason != Reason::RestartRequired)
        });
        Finding { outcome: outcome.unwrap_or(found.outcome), conformance: evidence, ..found }
    }

    /// Why the files on disk may not be those that the process was started under.
    fn stale(&mut self, unit: &Unit, daemon: &DaemonFacts, facts: &ConformanceFacts) -> Option<Outcome> {
        let (id, loaded) = (&unit.id, facts.loaded && !unit.needs_reload);
        let mut hasher = Digest::hasher();
        facts.files.iter().for_each(|(_, text)| hasher.update(text.as_bytes()));
        let (digest, main) = (Some(hasher.finish()).filter(|_| loaded), daemon.processes.first());
        let edited = main.is_some_and(|main| *self.conformed.get(main.id, digest) != digest);
        if !loaded {
            let message = format!(
                "the files of {id} are not the ones that are loaded; run systemctl daemon-reload, and restart it"
            );
            return Some(Outcome::new(Reason::RestartRequired, message));
        }
        // Every reload writes a generator's files again.
        let files = facts.files.iter().map(|(file, _)| file).chain(&facts.directories);
        let newest =
            files.filter(|file| !file.path.starts_with("/run/systemd/generator")).max_by_key(|file| file.changed);
        let (reason, message) =
            match newest.zip(main).map(|(file, main)| (file, dated(file.changed, main.started, daemon))) {
                Some((file, Dated::InTheFuture)) => (
                    Reason::ClockStepped,
                    format!("{} is dated in the future; correct the clock, or touch it and restart {id}", file.path),
                ),
                Some((file, Dated::Later)) => {
                    (Reason::RestartRequired, format!("{} has changed since {id} started; restart it", file.path))
                }
                _ if edited => (Reason::RestartRequired, format!("{id} was started under other files; restart it")),
                _ => return None,
            };
        Some(Outcome::new(reason, message))
    }
}

fn text(facts: &ConformanceFacts) -> UnitText {
    UnitText::parse(facts.files.iter().map(|(file, text)| (&*file.path, &**text)))
}

fn of_files(facts: &ConformanceFacts, judgement: &Judgement) -> Option<Outcome> {
    let decides = |objection: &&Objection| matches!(objection.code, Code::Reason(_));
    let mut files = facts.files.iter().map(|(file, _)| file).chain(&facts.directories);
    let untrusted = files.find_map(|file| only_root_can_change(&file.path, &file.trail).err());
    (untrusted.map(|message| Outcome::new(Reason::UnitFileUntrusted, message)))
        .or_else(|| worst(&judgement.objections.iter().filter(decides).cloned().collect::<Vec<_>>()))
}

fn replaced(facts: &ConformanceFacts) -> Option<Outcome> {
    facts.replaced.iter().find_map(|Unit { id, load, active, .. }| {
        let wrong = match (load, active) {
            (LoadState::Masked, ActiveState::Inactive | ActiveState::Failed) => return None,
            (LoadState::Masked, _) => "is masked, and still runs",
            _ => "is not masked",
        };
        Some(Outcome::new(Reason::ReplacedUnitNotMasked, format!("{id} {wrong}; run systemctl mask --now {id}")))
    })
}

/// A process may confine itself further than its unit does, and never less.
fn unconfined(
    id: &str,
    (process, mounts): (Confinement, Option<Mounts>),
    sandbox: Sandbox,
    required: &[Directive],
) -> Option<Outcome> {
    use Directive::*;
    let lacks = |directive: &&Directive| match **directive {
        ProtectSystem => mounts.is_some_and(|mounts| !mounts.root_read_only),
        ProtectHome => mounts.is_some_and(|mounts| !mounts.home_read_only),
        PrivateTmp => mounts.is_some_and(|mounts| !mounts.private_tmp),
        NoNewPrivileges => !process.no_new_privileges,
        SystemCallFilter | SystemCallArchitectures | RestrictAddressFamilies | RestrictNamespaces | LockPersonality => {
            !process.seccomp
        }
        CapabilityBoundingSet => process.bounding & !sandbox.capabilities(CapabilityBoundingSet) != 0,
        AmbientCapabilities => process.ambient & !sandbox.capabilities(AmbientCapabilities) != 0,
        UMask => process.umask & 0o027 != 0o027,
        _ => false,
    };
    let directive = required.iter().find(lacks)?;
    let also = if *directive == UMask { ", or declare a deviation if it sets its own" } else { "" };
    let message = format!("the process of {id} does not have the {directive}= of its unit; restart it{also}");
    Some(Outcome::new(Reason::RestartRequired, message))
}
