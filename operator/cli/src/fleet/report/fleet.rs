//! What the report on the fleet says.

use std::{cmp::Reverse, collections::BTreeMap};

use nodevouch_api::{ConditionStatus, Directive, Gate, Kind, Outcome, Reason, Spec, Verdict};
use nodevouch_model::node_pools::pool_name;
use serde::Serialize;
use strum::VariantArray;

use crate::fleet::{
    coverage::Coverage,
    inventory::stale,
    node_reports::Reports,
    reboots,
    status::{fleet_verdict, worst_verdict},
    view::{self, DeclarationView, Nodes, by_subject},
};

const NOT_PROVEN: [&str; 6] = [
    "This is one moment. It says nothing of the time before or after it.",
    "Each verdict is the word of the reporter on that node. Whoever is root on a node can deceive it.",
    "Only what is declared is checked. Coverage lists the services that are not, except those that the chart is set to ignore.",
    "A daemon with no probe and no signed health is known to run. Whether it answers is not known.",
    "A daemon is compared with the files on its own node. That does not show that those files are the right ones, unless a declaration pins their digests.",
    "This file is not signed. Whoever has it can edit it.",
];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct FleetReport<'a> {
    pub(super) verdict: Verdict,
    pub(super) daemons: Vec<Daemon>,
    /// The nodes of one pool that have the same state for every daemon share a row. The worst rows come first.
    pub(super) matrix: Vec<Row<'a>>,
    /// Why daemons are Failed or Unknown. Those that are only stale are in `stale`.
    pub(super) problems: Vec<Problem<'a>>,
    pub(super) stale: Vec<stale::Row<'a>>,
    pub(super) reboot_required: Vec<reboots::Group<'a>>,
    pub(super) tainted_nodes: Vec<&'a String>,
    pub(super) coverage: Coverage<'a>,
    pub(super) deviations: Vec<Deviation<'a>>,
    pub(super) overrides: Vec<Override<'a>>,
    pub(super) not_proven: &'static [&'static str],
}

/// How one daemon stands on one node, by the worst of its declarations.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, strum::Display, VariantArray)]
pub(super) enum State {
    Failed,
    Unknown,
    Stale,
    Verified,
    NotApplicable,
    NotSelected,
}

nodevouch_api::ranked!(State { Failed = 0, Unknown = 1, Stale = 2, Verified = 3, NotApplicable = 4, NotSelected = 5 });

impl State {
    fn of(outcome: &Outcome) -> Self {
        match outcome.verdict() {
            Verdict::Failed if outcome.reason.is_stale() => Self::Stale,
            Verdict::Failed => Self::Failed,
            Verdict::Unknown => Self::Unknown,
            Verdict::Verified if outcome.reason == Reason::NotApplicable => Self::NotApplicable,
            Verdict::Verified => Self::Verified,
        }
    }
}

#[derive(Serialize)]
pub(super) struct Daemon {
    pub(super) name: String,
    pub(super) verdict: Verdict,
    /// Its declarations, each as `Kind/name`.
    pub(super) declarations: Vec<String>,
    pub(super) gate: Gate,
    /// How many nodes have each state.
    pub(super) nodes: BTreeMap<State, usize>,
}

#[derive(Serialize)]
pub(super) struct Row<'a> {
    pub(super) pool: &'a str,
    /// One state for each of the report's daemons, in their order.
    pub(super) states: Vec<State>,
    /// The worst of those. A registry that passes does not make a node Verified on which no daemon is checked.
    pub(super) worst: State,
    pub(super) nodes: Vec<&'a String>,
}

#[derive(Serialize)]
pub(super) struct Problem<'a> {
    pub(super) daemon: String,
    pub(super) verdict: Verdict,
    pub(super) reason: Reason,
    /// The message of the first node.
    pub(super) message: String,
    /// Empty for a declaration that no node can check.
    pub(super) nodes: Vec<&'a String>,
}

#[derive(Serialize)]
pub(super) struct Deviation<'a> {
    pub(super) daemon: String,
    pub(super) directive: Directive,
    pub(super) reason: String,
    pub(super) nodes: Vec<&'a String>,
}

#[derive(Serialize)]
pub(super) struct Override<'a> {
    pub(super) daemon: String,
    pub(super) terms: String,
    /// `None` if the override was inferred from a stop.
    pub(super) holder: Option<String>,
    pub(super) proposal: Option<String>,
    pub(super) nodes: Vec<&'a String>,
}

impl<'a> FleetReport<'a> {
    /// The declarations must have been resolved.
    pub(super) fn of(declarations: &[DeclarationView], nodes: &'a Nodes, reports: &'a Reports) -> Self {
        let by_daemon = by_subject(declarations);
        let mut daemons: Vec<_> = by_daemon.iter().map(|(name, own)| daemon(name, own)).collect();
        let mut rows = BTreeMap::<_, Vec<_>>::new();
        let mut problems = BTreeMap::new();
        for (node, view) in nodes {
            let mut states = Vec::new();
            for (daemon, own) in daemons.iter_mut().zip(by_daemon.values()) {
                let outcomes = own.iter().filter_map(|declaration| declaration.resolved_on(node));
                let worst = outcomes.min_by_key(|outcome| (State::of(outcome), outcome.reason.gravity()));
                let state = worst.as_ref().map_or(State::NotSelected, State::of);
                *daemon.nodes.entry(state).or_default() += 1;
                states.push(state);
                if let Some(outcome) = worst.filter(|_| state < State::Stale) {
                    add_problem(&mut problems, &daemon.name, &outcome).nodes.push(node);
                }
            }
            rows.entry((pool_name(&view.facts.labels), states)).or_default().push(node);
        }
        for declaration in declarations.iter().filter(|declaration| declaration.selected.is_empty()) {
            if declaration.outcome().verdict() != Verdict::Verified {
                add_problem(&mut problems, &declaration.subject(), &declaration.outcome());
            }
        }
        let worst = |states: &[State]| {
            let is_daemon = by_daemon.values().map(|own| own.iter().any(|one| one.key.kind != Kind::IdentityRegistry));
            let counted =
                states.iter().zip(is_daemon).filter(|(state, is_daemon)| *is_daemon || **state < State::Verified);
            counted.map(|(state, _)| *state).min().unwrap_or(State::NotSelected)
        };
        let mut matrix: Vec<_> = rows
            .into_iter()
            .map(|((pool, states), nodes)| Row { pool, worst: worst(&states), states, nodes })
            .collect();
        matrix.sort_by_key(|row| (row.worst, Reverse(row.nodes.len())));
        let (deviations, overrides) = exceptions(declarations, nodes, reports);
        Self {
            verdict: fleet_verdict(declarations, &view::unselected(declarations, nodes)),
            daemons,
            matrix,
            problems: problems.into_values().collect(),
            stale: stale::rows(declarations, nodes, reports).0,
            reboot_required: reboots::with_status(nodes, ConditionStatus::True),
            tainted_nodes: view::tainted(nodes),
            coverage: Coverage::of(declarations, nodes, reports, &[]),
            deviations,
            overrides,
            not_proven: &NOT_PROVEN,
        }
    }
}

fn daemon(name: &str, own: &[&DeclarationView]) -> Daemon {
    let gate =
        own.iter().find_map(|one| if let Some(Spec::Identity(spec)) = &one.spec { Some(spec.gate()) } else { None });
    Daemon {
        name: name.into(),
        verdict: worst_verdict(own.iter().copied()),
        declarations: own.iter().map(|one| one.key.to_string()).collect(),
        gate: gate.unwrap_or(Gate::None),
        nodes: BTreeMap::new(),
    }
}

fn add_problem<'p, 'a>(
    problems: &'p mut BTreeMap<(Verdict, String, Reason), Problem<'a>>,
    daemon: &str,
    outcome: &Outcome,
) -> &'p mut Problem<'a> {
    let verdict = outcome.verdict();
    let reason = outcome.reason;
    let new =
        || Problem { daemon: daemon.into(), verdict, reason, message: outcome.message().into(), nodes: Vec::new() };
    problems.entry((verdict, daemon.into(), reason)).or_insert_with(new)
}

/// Returns the deviations and the overrides that the nodes' current reports show.
fn exceptions<'a>(
    declarations: &[DeclarationView],
    nodes: &'a Nodes,
    reports: &Reports,
) -> (Vec<Deviation<'a>>, Vec<Override<'a>>) {
    let mut deviations = BTreeMap::<_, Vec<_>>::new();
    let mut overrides = BTreeMap::<_, Vec<_>>::new();
    for identity in declarations.iter().filter(|declaration| declaration.key.kind == Kind::DaemonIdentity) {
        let daemon = &identity.key.name;
        // A deviation that is declared is listed even if no node reports it.
        if let Some(Spec::Identity(spec)) = &identity.spec {
            deviations.extend(
                spec.deviations.iter().map(|one| ((daemon.clone(), one.directive, one.reason.to_string()), Vec::new())),
            );
        }
        for node in nodes.keys() {
            let Some(Ok(check)) = reports.current_check(identity, node, nodes) else { continue };
            for one in check.conformance.iter().flat_map(|conformance| &conformance.deviations) {
                deviations.entry((daemon.clone(), one.directive, one.reason.to_string())).or_default().push(node);
            }
            let mut units = check.instances.iter().map(|instance| &instance.unit).chain([&check.unit]).flatten();
            if let Some(found) = units.find_map(|unit| unit.override_.as_ref()) {
                overrides
                    .entry((daemon.clone(), found.terms.to_string(), found.holder.clone(), found.proposal.clone()))
                    .or_default()
                    .push(node);
            }
        }
    }
    (
        deviations
            .into_iter()
            .map(|((daemon, directive, reason), nodes)| Deviation { daemon, directive, reason, nodes })
            .collect(),
        overrides
            .into_iter()
            .map(|((daemon, terms, holder, proposal), nodes)| Override { daemon, terms, holder, proposal, nodes })
            .collect(),
    )
}
