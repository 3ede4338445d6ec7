//! The operator's own proposals, for daemons that are down or unwell. They are decided and approved like any other.
//!
//! The attempts so far are the proposals that still exist, so a failover forgets only how long a symptom has lasted.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::Timestamp;
use nodevouch_api::{
    Action, DaemonRun, Phase, Reason, Sensitivity, TransitionProposalSpec, UnattributedExit, UnitState, Verdict,
};
use nodevouch_model::{Moment, known_units, whole_seconds};
use serde_json::json;

use super::{
    Daemon, DaemonView, Effect, Nodes, Now, Proposal, Rollouts, Seen,
    audit::{self, AuditEvent, AuditLine},
};
use crate::decision::START_WITHIN;

/// Long enough to see whether other nodes fail too.
const FAULT_SETTLE: Duration = Duration::from_secs(3);
/// For someone to set an override, or for the daemon to come round.
const SETTLE: Duration = Duration::from_secs(10);
/// After the first attempt. It is four times as long after each further one.
const BACKOFF: Duration = Duration::from_secs(10);
const MOST_FAILURES: usize = 3;
const MOST_ATTEMPTS: usize = 5;
/// How long a finished attempt counts, and exists, once the trouble that it was for is over.
const MEMORY: Duration = Duration::from_secs(3600);
/// With more than one node and more than this share of them down, the cause is not on the nodes.
const MASS_PERCENT: usize = 20;

/// A daemon, and a node.
type Place = (String, String);

#[derive(Debug, Default)]
pub struct Repairs {
    episodes: BTreeMap<Place, Episode>,
    suspended: BTreeSet<String>,
    /// When each place that has attempts was last seen well. Until it has been, its trouble is the one that they were for.
    mended: BTreeMap<Place, Timestamp>,
}

/// From a daemon's first trouble on a node until it is seen well.
#[derive(Debug, Default)]
struct Episode {
    /// The symptom that it has had without a break, and since when.
    steady: Option<(Symptom, Moment)>,
    told: Vec<AuditEvent>,
}

#[derive(Clone, Debug, PartialEq)]
struct Symptom {
    reason: Reason,
    run: DaemonRun,
    /// No one can have meant it.
    fault: bool,
}

struct Round<'a, N> {
    world: &'a Rollouts,
    nodes: &'a N,
    now: Now,
    effects: Vec<Effect>,
    lines: Vec<AuditLine>,
}

impl Repairs {
    pub fn suspended(&self) -> impl Iterator<Item = &String> {
        self.suspended.iter()
    }

    pub fn step(&mut self, world: &Rollouts, nodes: &impl Nodes, now: Now) -> (Vec<Effect>, Vec<AuditLine>) {
        let mut round = Round { world, nodes, now, effects: Vec::new(), lines: Vec::new() };
        let (mut before, attempts) = (std::mem::take(self), attempts(world));
        let mut wanted = BTreeSet::new();
        for (name, daemon) in nodes.repaired().into_iter().filter_map(|name| Some((name, nodes.daemon(name)?))) {
            let troubled = nodes.troubled(name);
            if troubled.len() > (daemon.nodes * MASS_PERCENT / 100).max(1) {
                if !before.suspended.contains(name) {
                    let message = format!(
                        "{} of its {} nodes are down or unwell, so none is repaired",
                        troubled.len(),
                        daemon.nodes
                    );
                    round.tell(AuditEvent::RepairSuspended, (name, None), &message);
                }
                self.suspended.insert(name.into());
            }
            let known = before.episodes.keys().filter(|(of, _)| of == name).map(|(_, node)| node.clone());
            for node in troubled.keys().map(ToString::to_string).chain(known).collect::<BTreeSet<_>>() {
                let place = (name.to_owned(), node);
                let mut episode = before.episodes.remove(&place).unwrap_or_default();
                let tried = (attempts.get(&place).map_or(&[][..], Vec::as_slice), before.mended.get(&place).copied());
                match if self.suspended.contains(name) { None } else { Some(nodes.see(&place.1, name)) } {
                    Some(Seen::NotSelected) => continue,
                    Some(Seen::Visible(sight)) if is_over(&sight) => continue,
                    Some(Seen::Visible(sight)) => {
                        wanted.extend(round.tend(&place, &mut episode, (&daemon, &sight), tried).then(|| place.clone()))
                    }
                    unseen => {
                        episode.steady = None;
                        wanted.extend(unseen.map(|_| place.clone()));
                    }
                }
                self.episodes.insert(place, episode);
            }
        }
        for (place, tried) in &attempts {
            let (well, unheard) = match nodes.see(&place.1, &place.0) {
                Seen::NotSelected => (true, false),
                Seen::NoEvidence => (false, !self.suspended.contains(&place.0)),
                Seen::Visible(sight) => (is_over(&sight), false),
            };
            let mended = well.then_some(now.wall).or(before.mended.get(place).copied());
            self.mended.extend(mended.map(|time| (place.clone(), time)));
            tried.iter().for_each(|attempt| round.tidy(attempt, wanted.contains(place) || unheard, mended));
        }
        (round.effects, round.lines)
    }
}

/// The oldest first.
fn attempts(world: &Rollouts) -> BTreeMap<Place, Vec<&Proposal>> {
    let mut attempts = BTreeMap::<_, Vec<_>>::new();
    for proposal in world.proposals.values().filter(|proposal| world.is_automatic(proposal)) {
        if let Ok(spec @ TransitionProposalSpec { node_name: Some(node), .. }) = &proposal.spec {
            attempts.entry((spec.subject().name, node.to_string())).or_default().push(proposal);
        }
    }
    attempts.values_mut().for_each(|tried| tried.sort_by_key(|attempt| attempt.created));
    attempts
}

fn is_over(sight: &DaemonView) -> bool {
    let is_well = |reason: &Reason| !reason.is_down_or_unhealthy() && reason.verdict() != Verdict::Unknown;
    sight.unit.override_.is_some() || sight.reasons.iter().all(is_well)
}

/// Nothing that a restart cannot cure, and nothing that init is seeing to.
fn symptom(daemon: &Daemon, sight: &DaemonView) -> Option<Symptom> {
    let (unit, identity) = (sight.unit, *sight.reasons.first()?);
    let shows = |reason| sight.reasons.contains(&reason).then_some(reason);
    let reason = match unit.state {
        UnitState::Respawning | UnitState::Changing => None,
        UnitState::Stopped | UnitState::Failed => identity.is_down_or_unhealthy().then_some(identity),
        UnitState::Running if identity == Reason::ProcessExited => Some(identity),
        UnitState::Running if identity == Reason::CrashLooping || identity.verdict() == Verdict::Unknown => None,
        UnitState::Running => shows(Reason::HealthFailed).or(shows(Reason::HealthSilent).filter(|_| sight.lapsed)),
    }?;
    let guarded = !daemon.spec.infers_stops() || unit.names().any(|name| known_units::is(name, Sensitivity::Security));
    let fault = unit.ending.is_some_and(|ending| ending == UnattributedExit::Crashed || guarded);
    Some(Symptom { reason, run: sight.run.clone(), fault })
}

impl<N: Nodes> Round<'_, N> {
    fn tell(&mut self, event: AuditEvent, about: (&str, Option<&str>), message: &str) {
        self.lines.push(audit::of_daemon(event, about, message, self.nodes, self.now.wall));
    }

    fn tell_once(&mut self, event: AuditEvent, (daemon, node): &Place, episode: &mut Episode, message: &str) {
        if !episode.told.contains(&event) {
            episode.told.push(event);
            self.tell(event, (daemon, Some(node)), message);
        }
    }

    /// Says whether a restart is still wanted.
    fn tend(
        &mut self,
        place: &Place,
        episode: &mut Episode,
        (daemon, sight): (&Daemon, &DaemonView),
        (tried, mended): (&[&Proposal], Option<Timestamp>),
    ) -> bool {
        let (unit, now) = (&sight.unit.name, self.now);
        let found = symptom(daemon, sight).filter(|_| sight.unit.blocked_by.is_none());
        let Some(found) = found.clone().filter(|_| !self.world.explains(&place.1, unit)) else {
            episode.steady = None;
            return found.is_some();
        };
        episode.steady.take_if(|(steady, _)| *steady != found);
        let since = episode.steady.get_or_insert((found.clone(), now.moment)).1;
        if found.fault {
            self.tell_once(
                AuditEvent::Fault,
                place,
                episode,
                &format!("{unit} is {}, and no one is on record for it", found.reason),
            );
        }
        if now.moment < since + if found.fault { FAULT_SETTLE } else { SETTLE }
            || tried.iter().any(|it| !it.status.phase.is_final())
        {
            return true;
        }
        match next_attempt(tried, mended) {
            Ok(due) if due <= now.wall => self.effects.extend(self.propose(place, found.reason)),
            Ok(_) => {}
            Err(why) => self.tell_once(
                AuditEvent::RepairAbandoned,
                place,
                episode,
                &format!("{unit} is not restarted again: {why}"),
            ),
        }
        true
    }

    /// Under the first name that is free, so that an operator with a stale view collides with its own proposal.
    fn propose(&self, (daemon, node): &Place, reason: Reason) -> Option<Effect> {
        let [daemon_part, node_part] = [daemon, node].map(|name| format!("{name:.110}").replace('.', "-"));
        let mut names = (1..).map(|number| format!("repair-{daemon_part}-{node_part}-{number}"));
        let spec = json!({
            "daemon": daemon, "action": Action::Restart, "nodeName": node, "onlyIfReason": [reason],
            "reason": format!("Repair: the daemon is {reason}"), "notAfter": whole_seconds(self.now.wall + START_WITHIN),
            "rollout": {"soak": "10s", "timeout": "2m"},
        });
        let proposal = names.find(|name| !self.world.proposals.contains_key(name))?;
        Some(Effect::Propose { proposal, spec: TransitionProposalSpec::parse(&spec).ok()?.into() })
    }

    /// Takes back an attempt that has not begun and is no longer wanted, and lets an old one expire.
    fn tidy(&mut self, attempt: &Proposal, wanted: bool, mended: Option<Timestamp>) {
        let status = &attempt.status;
        let gone = match &status.finished_at {
            Some(end) => end.0 + MEMORY < self.now.wall && mended >= Some(end.0),
            None => !wanted && status.started_at.is_none() && status.nodes.running.is_empty(),
        };
        if gone && !attempt.deleting {
            self.effects
                .push(Effect::DeleteProposal { proposal: attempt.name.clone(), version: attempt.version.clone() });
        }
    }
}

/// When it is due, or why there is to be none. All of `tried` have ended.
fn next_attempt(tried: &[&Proposal], mended: Option<Timestamp>) -> Result<Timestamp, String> {
    let counted: Vec<_> = tried
        .iter()
        .filter(|attempt| attempt.status.nodes.skipped.is_empty() && !attempt.status.nodes.is_empty())
        .collect();
    let Some((last, end)) = counted.last().and_then(|last| Some((last, last.status.finished_at.as_ref()?.0))) else {
        return Ok(Timestamp::MIN);
    };
    let failures = counted.iter().rev().take_while(|attempt| attempt.status.phase != Phase::Succeeded).count();
    match last.status.phase {
        Phase::Cancelled | Phase::Rejected if mended < Some(end) => {
            Err(format!("{} has ended as {}", last.name, last.status.phase))
        }
        _ if failures >= MOST_FAILURES => Err(format!("{failures} attempts in a row have failed")),
        _ if counted.len() >= MOST_ATTEMPTS => {
            Err(format!("it has been repaired {} times within an hour", counted.len()))
        }
        _ => Ok(end + BACKOFF * 4u32.pow(counted.len() as u32 - 1)),
    }
}
