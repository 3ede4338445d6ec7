//! Makes the operator's own proposals, other than repairs. They are decided and approved like any other.
//!
//! | Name | Action | Asked for by |
//! |---|---|---|
//! | `stale-DAEMON-N` | Restart | The identity's `restartWhenStale` |
//! | `reboot-N` | Reboot | The policy's `rebootWhenRequired` |
//! | `start-after-PROPOSAL-N` | Start | An override with `thenStart` that has ended |
//!
//! The proposals whose names differ only in `N` are a series, of which one runs at a time. All that is remembered of a
//! series is the proposals that still exist.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use nodevouch_api::{Action, Phase, Reason, TransitionProposalSpec as Spec, TransitionReason::Denied};
use nodevouch_model::whole_seconds;
use serde_json::{Value, json};

use super::{Effect, Nodes, Now, Proposal, Rollouts, need, work::Need};
use crate::decision::START_WITHIN;

/// A proposal waits for all of its nodes to be quiet, but no longer than until one has been quiet for this long.
const LONGEST_WAIT: Duration = Duration::from_secs(1800);
/// How long a proposal is kept after its end, at the least.
const RETENTION: Duration = Duration::from_secs(3600);
/// A series pauses once this many of its proposals that are still kept have proven nothing.
const MAX_UNSUCCESSFUL: usize = 5;

/// What a series is to do now.
struct SeriesPlan<'a> {
    /// The spec, without its nodes and its deadline.
    spec: Value,
    nodes: BTreeSet<&'a str>,
    /// The action brings upgraded files into service. It waits for the nodes to be quiet, and is done to a node at most
    /// once within [`RETENTION`].
    follows_upgrade: bool,
}

impl Rollouts {
    /// Returns the calls that create or delete these proposals now.
    pub fn step_unattended(&mut self, nodes: &impl Nodes, now: Now) -> Vec<Effect> {
        let mut wanted = stale_restarts(nodes);
        wanted.extend(starts_after_stops(nodes));
        if self.policy.as_ref().is_ok_and(|policy| policy.spec.reboot_when_required) {
            wanted.insert("reboot".into(), required_reboots(nodes));
        }
        for wanted in wanted.values_mut() {
            wanted.nodes.retain(|node| {
                self.executors.on(node).is_some() && nodes.node(node).is_some_and(|facts| !facts.terminating)
            });
        }
        let upgraded = wanted.values().filter(|wanted| wanted.follows_upgrade).flat_map(|wanted| &wanted.nodes);
        self.quiet.observe(&upgraded.copied().collect(), nodes, now.moment);

        let mut all_series: BTreeMap<_, Vec<_>> = wanted.keys().map(|prefix| (&**prefix, Vec::new())).collect();
        for proposal in
            self.proposals.values().filter(|proposal| self.is_unattended(proposal) && !self.is_repair(proposal))
        {
            let prefix = proposal.name.rsplit_once('-').map_or("", |(prefix, _)| prefix);
            all_series.entry(prefix).or_default().push(proposal);
        }
        let step = |(prefix, proposals)| {
            Series { rollouts: self, nodes, now, prefix, proposals, wanted: wanted.get(prefix) }.step()
        };
        all_series.into_iter().flat_map(step).collect()
    }
}

/// Makes the start of a series' names.
fn prefix(kind: &str, name: &str) -> String {
    format!("{kind}-{name:.220}").trim_end_matches(['.', '-']).into()
}

fn stale_restarts(nodes: &impl Nodes) -> BTreeMap<String, SeriesPlan<'_>> {
    let asks = |name: &&str| nodes.daemon(name).is_some_and(|daemon| daemon.spec.restarts_when_stale());
    let restart = |name| {
        let spec = json!({"daemon": name, "action": Action::Restart, "onlyIfStale": true, "reason": "The daemon is stale, and has restartWhenStale"});
        (
            prefix("stale", name),
            SeriesPlan { spec, nodes: nodes.stale(name).into_iter().collect(), follows_upgrade: true },
        )
    };
    nodes.daemon_names().into_iter().filter(asks).map(restart).collect()
}

fn required_reboots(nodes: &impl Nodes) -> SeriesPlan<'_> {
    let required = nodes.all().filter(|(_, facts)| facts.required_reboot().is_some());
    SeriesPlan {
        spec: json!({"action": Action::Reboot, "onlyIfRequired": true, "reason": "The nodes require a reboot, and the policy has rebootWhenRequired"}),
        nodes: required.map(|(node, _)| node).collect(),
        follows_upgrade: true,
    }
}

fn starts_after_stops(nodes: &impl Nodes) -> BTreeMap<String, SeriesPlan<'_>> {
    let mut starts = BTreeMap::new();
    for daemon in nodes.daemon_names() {
        for node in nodes.unhealthy(daemon).into_keys() {
            for stop in nodes.units(node, daemon).into_iter().filter_map(|unit| unit.start_approved_with.as_ref()) {
                let start =
                    || SeriesPlan { spec: start_spec(daemon, stop), nodes: BTreeSet::new(), follows_upgrade: false };
                starts.entry(prefix("start-after", stop)).or_insert_with(start).nodes.insert(node);
            }
        }
    }
    starts
}

/// The daemon is down on all of these nodes, so they need not take turns. `onlyIfReason` spares a template's instances
/// that run.
fn start_spec(daemon: &str, stop: &str) -> Value {
    json!({
        "daemon": daemon,
        "action": Action::Start,
        "onlyIfReason": [Reason::UnitInactive, Reason::UnitFailed],
        "reason": format!("The stop by {stop:.200} has ended"),
        "rollout": {"maxUnavailable": "100%", "soak": "10s"},
    })
}

/// One series during one step.
struct Series<'a, N> {
    rollouts: &'a Rollouts,
    nodes: &'a N,
    now: Now,
    prefix: &'a str,
    proposals: Vec<&'a Proposal>,
    /// `None` if nothing asks for the series any more.
    wanted: Option<&'a SeriesPlan<'a>>,
}

impl<N: Nodes> Series<'_, N> {
    fn step(&self) -> Vec<Effect> {
        let due = self.due_nodes();
        let obsolete = self.proposals.iter().filter(|proposal| !proposal.deleting && self.is_obsolete(proposal, &due));
        let delete = |proposal: &&Proposal| Effect::DeleteProposal {
            proposal: proposal.name.clone(),
            version: proposal.version.clone(),
        };
        obsolete.map(delete).chain(self.propose(&due)).collect()
    }

    /// The nodes that a new proposal would have now.
    fn due_nodes(&self) -> BTreeSet<&str> {
        let Some(wanted) = self.wanted else { return BTreeSet::new() };
        let mut nodes = wanted.nodes.clone();
        if !wanted.follows_upgrade {
            return nodes;
        }
        nodes.retain(|node| self.proposals.iter().all(|proposal| !proposal.status.nodes.succeeded.contains(*node)));
        let quiet = &self.rollouts.quiet;
        let is_changing = |node: &&str| quiet.is_changing(node, self.now.moment);
        let has_waited_enough = nodes.iter().any(|node| quiet.since(node, self.now.moment) >= Some(LONGEST_WAIT));
        if nodes.iter().any(is_changing) && !has_waited_enough {
            return BTreeSet::new();
        }
        nodes.retain(|node| !is_changing(node));
        nodes
    }

    /// Returns the call that creates the next proposal. It takes the first name that is free, so that a replica with a
    /// stale view collides with the proposal that exists, and does not make a second.
    fn propose(&self, nodes: &BTreeSet<&str>) -> Option<Effect> {
        let unsuccessful = self.proposals.iter().filter(|proposal| !proposal.status.nodes.has_proven_any()).count();
        if nodes.is_empty()
            || unsuccessful >= MAX_UNSUCCESSFUL
            || self.proposals.iter().any(|proposal| holds_up_series(proposal))
        {
            return None;
        }
        let mut spec = self.wanted?.spec.clone();
        spec["nodeNames"] = json!(nodes);
        spec["notAfter"] = json!(whole_seconds(self.now.wall + START_WITHIN));
        let mut names = (1..).map(|number| format!("{}-{number}", self.prefix));
        let proposal = names.find(|name| !self.rollouts.proposals.contains_key(name))?;
        Some(Effect::Propose { proposal, spec: Spec::parse(&spec).ok()?.into() })
    }

    fn is_obsolete(&self, proposal: &Proposal, due: &BTreeSet<&str>) -> bool {
        let Ok(spec) = &proposal.spec else { return false };
        let status = &proposal.status;
        if let Some(end) = &status.finished_at {
            // After a failure or a refusal, the next proposal would only take the same files to the next node.
            let was_stopped =
                [Phase::Failed, Phase::Cancelled].contains(&status.phase) || status.reason == Some(Denied);
            return end.0 + RETENTION < self.now.wall && (!was_stopped || self.no_node_still_needs(proposal, spec));
        }
        if status.phase == Phase::Pending || status.nodes.pending.len() < status.nodes.len() {
            return false;
        }
        // One that nobody has answered makes way for one with more nodes, so that a single approval covers them all.
        let is_unanswered = status.phase == Phase::AwaitingApproval && status.approvals.is_empty() && !spec.paused;
        let lacks_nodes = || {
            let named: BTreeSet<_> = spec.node_names.iter().flatten().map(String::as_str).collect();
            !due.is_subset(&named)
        };
        self.wanted.is_none() || (is_unanswered && (lacks_nodes() || self.no_node_still_needs(proposal, spec)))
    }

    /// Whether each node that the proposal has not finished is seen to work, and to need its action no more.
    fn no_node_still_needs(&self, proposal: &Proposal, spec: &Spec) -> bool {
        let lists = &proposal.status.nodes;
        let failed = || lists.failed.iter().map(|failure| &failure.node);
        let needs_nothing =
            |node: &String| matches!(need::of(spec, self.nodes, node, None, None), Need::Nothing | Need::NotSelected);
        lists.compact.is_none() && lists.pending.iter().chain(failed()).all(needs_nothing) && {
            let unhealthy = need::unhealthy_nodes(spec, self.nodes);
            failed().all(|node| !unhealthy.contains_key(&**node))
        }
    }
}

/// Whether no other proposal of the series may be made while this one exists.
fn holds_up_series(proposal: &Proposal) -> bool {
    match proposal.status.phase {
        Phase::Pending | Phase::AwaitingApproval | Phase::Running | Phase::Failed | Phase::Cancelled => true,
        // A rejection with no nodes means that a named node was just deleted, so try again.
        Phase::Rejected => !proposal.status.nodes.is_empty(),
        Phase::Succeeded | Phase::Expired | Phase::DryRun => false,
    }
}
