//! Makes the operator's own proposals, which restart a daemon that is down or unhealthy. They are decided and approved
//! like any other.
//!
//! The attempts so far are the proposals that still exist, so a failover forgets only how long a symptom has lasted.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::Timestamp;
use nodevouch_api::{
    Action, AuditEvent, DaemonRun, Phase, Reason, Sensitivity, TransitionProposalSpec, UnattributedExit, UnitState,
    Verdict,
};
use nodevouch_model::{Moment, known_units, whole_seconds};
use serde_json::json;

use super::{Daemon, DaemonView, Effect, Nodes, Now, Proposal, Rollouts, Seen};
use crate::{audit_line::AuditLine, decision::START_WITHIN};

/// How long a fault must last before it is repaired. That is long enough to see whether other nodes fail too.
const FAULT_DELAY: Duration = Duration::from_secs(3);
/// How long any other symptom must last. That lets someone set an override, or the daemon recover.
const SYMPTOM_DELAY: Duration = Duration::from_secs(10);
/// The wait after the first attempt. It is four times as long after each further one.
const BACKOFF: Duration = Duration::from_secs(10);
/// Repair gives up after this many failed attempts in a row.
const MAX_FAILURES: usize = 3;
/// Repair also gives up once there are this many attempts, whatever their outcomes.
const MAX_ATTEMPTS: usize = 5;
/// How long after its end an attempt is kept, and so counts. It is kept for longer if the daemon has not recovered.
const RETENTION: Duration = Duration::from_secs(3600);
/// If a daemon is unhealthy on more than one node, and on more than this percentage of its nodes, the cause is not on
/// the nodes. Its repair is then suspended.
const MAX_UNHEALTHY_PERCENT: usize = 20;

/// One daemon on one node.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Placement {
    daemon: String,
    node: String,
}

/// What repair remembers from one step to the next.
#[derive(Debug, Default)]
pub struct Repairs {
    incidents: BTreeMap<Placement, Incident>,
    /// The daemons that are unhealthy on too many nodes.
    suspended: BTreeSet<String>,
    /// When each placement that has attempts was last seen to need no repair. An attempt that ended later than that was
    /// for the trouble that the daemon still has.
    recovered_at: BTreeMap<Placement, Timestamp>,
}

/// Lasts from when a daemon turns unhealthy on a node until it is seen to need no repair.
#[derive(Debug, Default)]
struct Incident {
    /// The symptom that the daemon has had without a break, and since when.
    steady: Option<(Symptom, Moment)>,
    /// The audit lines that have been written for this incident.
    audited: Vec<AuditEvent>,
}

/// A trouble that a restart may cure.
#[derive(Clone, Debug, PartialEq)]
struct Symptom {
    reason: Reason,
    run: DaemonRun,
    /// No one can have meant the daemon to be down: it has crashed, or a stop of it is never taken as intentional.
    is_fault: bool,
}

/// The inputs and outputs of one step.
struct RepairStep<'a> {
    rollouts: &'a Rollouts,
    now: Now,
    effects: Vec<Effect>,
    lines: Vec<AuditLine>,
}

impl Repairs {
    /// The daemons that are not repaired, because they are unhealthy on too many nodes.
    pub fn suspended(&self) -> impl Iterator<Item = &String> {
        self.suspended.iter()
    }

    /// Whether the daemon has turned unhealthy on the node, and has not been seen to need no repair since.
    pub(crate) fn has_incident(&self, daemon: &str, node: &str) -> bool {
        self.incidents.contains_key(&Placement { daemon: daemon.into(), node: node.into() })
    }

    /// Returns the repair proposals to create or delete now, and the audit lines to write.
    pub fn step(&mut self, rollouts: &Rollouts, nodes: &impl Nodes, now: Now) -> (Vec<Effect>, Vec<AuditLine>) {
        let mut step = RepairStep { rollouts, now, effects: Vec::new(), lines: Vec::new() };
        // The state is built anew, so that whatever this step does not carry over is forgotten.
        let mut before = std::mem::take(self);
        let attempts = attempts(rollouts);
        // The placements whose waiting attempts are to stay.
        let mut wanted = BTreeSet::new();
        for name in nodes.daemon_names() {
            let Some(daemon) = nodes.daemon(name).filter(|daemon| daemon.spec.repairs()) else { continue };
            let unhealthy = nodes.unhealthy(name);
            let is_suspended = unhealthy.len() > (daemon.nodes * MAX_UNHEALTHY_PERCENT / 100).max(1);
            if is_suspended {
                if !before.suspended.contains(name) {
                    step.audit_suspension(name, unhealthy.len(), daemon.nodes);
                }
                self.suspended.insert(name.into());
            }
            let with_incident = before.incidents.keys().filter(|known| known.daemon == name).map(|known| &*known.node);
            let affected: BTreeSet<_> = unhealthy.keys().copied().chain(with_incident).map(str::to_owned).collect();
            for node in affected {
                let placement = Placement { daemon: name.to_owned(), node };
                let mut incident = before.incidents.remove(&placement).unwrap_or_default();
                if is_suspended {
                    incident.steady = None;
                    self.incidents.insert(placement, incident);
                    continue;
                }
                let is_wanted = match nodes.view_daemon(&placement.node, name) {
                    Seen::NotSelected => continue,
                    Seen::Visible(view) if needs_no_repair(&view) => continue,
                    Seen::Visible(view) => {
                        let tried = attempts.get(&placement).map_or(&[][..], Vec::as_slice);
                        let recovered_at = before.recovered_at.get(&placement).copied();
                        let curable =
                            view.units().iter().find(|unit| !needs_no_repair(unit) && symptom(&daemon, unit).is_some());
                        step.repair(&placement, &mut incident, &daemon, curable.unwrap_or(&view), tried, recovered_at)
                    }
                    Seen::NoEvidence => {
                        incident.steady = None;
                        true
                    }
                };
                if is_wanted {
                    wanted.insert(placement.clone());
                }
                self.incidents.insert(placement, incident);
            }
        }
        for (placement, tried) in &attempts {
            let mut recovered_at = before.recovered_at.get(placement).copied();
            let mut is_wanted = wanted.contains(placement);
            match nodes.view_daemon(&placement.node, &placement.daemon) {
                Seen::NotSelected => recovered_at = Some(now.wall),
                Seen::Visible(view) if needs_no_repair(&view) => recovered_at = Some(now.wall),
                Seen::Visible(_) => {}
                // A lack of evidence is no recovery, so a waiting attempt stays.
                Seen::NoEvidence => is_wanted |= !self.suspended.contains(&placement.daemon),
            }
            if let Some(time) = recovered_at {
                self.recovered_at.insert(placement.clone(), time);
            }
            for attempt in tried {
                step.delete_if_obsolete(attempt, is_wanted, recovered_at);
            }
        }
        (step.effects, step.lines)
    }
}

/// Returns the repair proposals of each placement, oldest first.
fn attempts(rollouts: &Rollouts) -> BTreeMap<Placement, Vec<&Proposal>> {
    let mut attempts = BTreeMap::<_, Vec<_>>::new();
    for proposal in rollouts.proposals.values().filter(|proposal| rollouts.is_repair(proposal)) {
        if let Ok(spec) = &proposal.spec
            && let Some(node) = &spec.node_name
        {
            let placement = Placement { daemon: spec.subject_names(), node: node.to_string() };
            attempts.entry(placement).or_default().push(proposal);
        }
    }
    for tried in attempts.values_mut() {
        tried.sort_by_key(|attempt| attempt.created);
    }
    attempts
}

/// Whether the daemon is overridden, or is known to be neither down nor unhealthy.
fn needs_no_repair(view: &DaemonView) -> bool {
    let is_well = |reason: &Reason| !reason.is_down_or_unhealthy() && reason.verdict() != Verdict::Unknown;
    view.units().iter().all(|view| view.unit.override_.is_some() || view.reasons.iter().all(is_well))
}

/// Returns the daemon's symptom. `None` if a restart cannot cure its trouble, or the init system is dealing with that.
fn symptom(daemon: &Daemon, view: &DaemonView) -> Option<Symptom> {
    let unit = view.unit;
    let of_identity = *view.reasons.first()?;
    let shows = |reason| view.reasons.contains(&reason);
    let reason = match unit.state {
        UnitState::Respawning | UnitState::Changing => return None,
        UnitState::Stopped | UnitState::Failed if of_identity.is_down_or_unhealthy() => of_identity,
        UnitState::Stopped | UnitState::Failed => return None,
        UnitState::Running if of_identity == Reason::ProcessExited => of_identity,
        UnitState::Running if of_identity == Reason::DescriptorsExhausted => of_identity,
        // A probe or a child that has never worked may be declared wrongly, which no restart cures.
        UnitState::Running if matches!(of_identity, Reason::ProbeFailed | Reason::ChildMissing) && unit.lapsed => {
            of_identity
        }
        UnitState::Running if of_identity == Reason::CrashLooping => return None,
        UnitState::Running if of_identity.verdict() == Verdict::Unknown => return None,
        UnitState::Running if shows(Reason::HealthFailed) => Reason::HealthFailed,
        UnitState::Running if shows(Reason::HealthSilent) && view.lapsed => Reason::HealthSilent,
        UnitState::Running => return None,
    };
    let stop_is_fault = !daemon.spec.infers_stops()
        || unit.names().any(|name| known_units::has_sensitivity(name, Sensitivity::Security));
    let is_fault = unit.ending.is_some_and(|ending| ending == UnattributedExit::Crashed || stop_is_fault);
    Some(Symptom { reason, run: view.run.clone(), is_fault })
}

impl RepairStep<'_> {
    fn audit(&mut self, event: AuditEvent, daemon: &str, node: Option<&str>, message: &str) {
        self.lines.push(AuditLine::of_daemon(event, daemon, node, message, self.now.wall));
    }

    fn audit_suspension(&mut self, daemon: &str, unhealthy: usize, nodes: usize) {
        let message = format!("{unhealthy} of its {nodes} nodes are down or unwell, so none is repaired");
        self.audit(AuditEvent::RepairSuspended, daemon, None, &message);
    }

    /// Writes an audit line, unless the incident has had one of that kind.
    fn audit_once(&mut self, event: AuditEvent, placement: &Placement, incident: &mut Incident, message: &str) {
        if !incident.audited.contains(&event) {
            incident.audited.push(event);
            self.audit(event, &placement.daemon, Some(&placement.node), message);
        }
    }

    /// Proposes a restart if the symptom has lasted and the backoff allows it. Returns whether a restart is wanted.
    fn repair(
        &mut self,
        placement: &Placement,
        incident: &mut Incident,
        daemon: &Daemon,
        view: &DaemonView,
        tried: &[&Proposal],
        recovered_at: Option<Timestamp>,
    ) -> bool {
        let unit = &view.unit.name;
        let Some(symptom) = symptom(daemon, view).filter(|_| view.unit.blocked_by.is_none()) else {
            incident.steady = None;
            return false;
        };
        // The time that the daemon is down for a transition does not count.
        if self.rollouts.explains(&placement.node, unit) {
            incident.steady = None;
            return true;
        }
        let since = match &incident.steady {
            Some((steady, since)) if *steady == symptom => *since,
            _ => self.now.moment,
        };
        incident.steady = Some((symptom.clone(), since));
        if symptom.is_fault {
            let message = format!("{unit} is {}, and no one is on record for it", symptom.reason);
            self.audit_once(AuditEvent::Fault, placement, incident, &message);
        }
        let delay = if symptom.is_fault { FAULT_DELAY } else { SYMPTOM_DELAY };
        if self.now.moment < since + delay || tried.iter().any(|attempt| !attempt.status.phase.is_final()) {
            return true;
        }
        match next_attempt(tried, recovered_at) {
            Ok(due) if due <= self.now.wall => self.effects.extend(self.propose(placement, symptom.reason)),
            Ok(_) => {}
            Err(why) => {
                let message = format!("{unit} is not restarted again: {why}");
                self.audit_once(AuditEvent::RepairAbandoned, placement, incident, &message);
            }
        }
        true
    }

    /// Returns the call that creates a repair proposal. It takes the first name that is free, so that a replica with a
    /// stale view collides with the proposal that exists, and does not make a second.
    fn propose(&self, placement: &Placement, reason: Reason) -> Option<Effect> {
        let Placement { daemon, node } = placement;
        let part = |name: &str| format!("{name:.110}").replace('.', "-");
        let prefix = format!("repair-{}-{}", part(daemon), part(node));
        let mut names = (1..).map(|number| format!("{prefix}-{number}"));
        let spec = json!({
            "daemon": daemon,
            "action": Action::Restart,
            "nodeName": node,
            "onlyIfReason": [reason],
            "reason": format!("Repair: the daemon is {reason}"),
            "notAfter": whole_seconds(self.now.wall + START_WITHIN),
            "rollout": {"soak": "10s", "timeout": "2m"},
        });
        let proposal = names.find(|name| !self.rollouts.proposals.contains_key(name))?;
        Some(Effect::Propose { proposal, spec: TransitionProposalSpec::parse(&spec).ok()?.into() })
    }

    /// Deletes an attempt that has not begun and is no longer wanted, or one that is past its [`RETENTION`].
    fn delete_if_obsolete(&mut self, attempt: &Proposal, is_wanted: bool, recovered_at: Option<Timestamp>) {
        let status = &attempt.status;
        let is_obsolete = match &status.finished_at {
            Some(end) => end.0 + RETENTION < self.now.wall && recovered_at.is_some_and(|time| time >= end.0),
            None => !is_wanted && status.started_at.is_none() && status.nodes.running.is_empty(),
        };
        if is_obsolete && !attempt.deleting {
            self.effects
                .push(Effect::DeleteProposal { proposal: attempt.name.clone(), version: attempt.version.clone() });
        }
    }
}

/// Returns when the next attempt is due, or else why there is to be none. All of `tried` must have ended.
fn next_attempt(tried: &[&Proposal], recovered_at: Option<Timestamp>) -> Result<Timestamp, String> {
    // An attempt that found nothing to do does not count.
    let counted: Vec<_> = tried
        .iter()
        .filter(|attempt| attempt.status.nodes.skipped.is_empty() && !attempt.status.nodes.is_empty())
        .collect();
    let Some((last, end)) = counted.last().and_then(|last| Some((last, last.status.finished_at.as_ref()?.0))) else {
        return Ok(Timestamp::MIN);
    };
    let has_recovered_since = recovered_at.is_some_and(|time| time >= end);
    let failures = counted.iter().rev().take_while(|attempt| attempt.status.phase != Phase::Succeeded).count();
    match last.status.phase {
        Phase::Cancelled | Phase::Rejected if !has_recovered_since => {
            Err(format!("{} has ended as {}", last.name, last.status.phase))
        }
        _ if failures >= MAX_FAILURES => Err(format!("{failures} attempts in a row have failed")),
        _ if counted.len() >= MAX_ATTEMPTS => {
            Err(format!("it has been repaired {} times within an hour", counted.len()))
        }
        _ => Ok(end + BACKOFF * 4u32.pow(counted.len() as u32 - 1)),
    }
}
