//! Lists for the approver what a proposal would newly load, and where that already runs.

use std::{cmp::Reverse, collections::BTreeMap};

use nodevouch_api::{Load, PendingFile, PendingFiles, ProposalStatus, TransitionProposalSpec as Spec, UnitEvidence};
use nodevouch_model::action::HostOp;

use crate::{
    decision::facts,
    rollout::{Nodes, Seen},
};

/// The nodes on which an approver would be shown the same files.
struct Group<'a> {
    pending: &'a PendingFiles,
    nodes: Vec<&'a String>,
}

/// Puts into `status` the files that the decision's facts allow its unfinished nodes to load.
pub(super) fn list(spec: &Spec, nodes: &impl Nodes, status: &mut ProposalStatus) {
    let decided = status.facts.as_ref().map(|facts| &facts.loads).filter(|loads| !loads.is_empty());
    let mut groups = BTreeMap::<_, Group>::new();
    for node in status.nodes.unfinished().filter(|_| decided.is_some()) {
        let loads = on_node(spec, nodes, node).into_iter();
        for (daemon, pending) in loads.filter(|(_, pending)| decided.is_some_and(|ids| ids.contains(&pending.id))) {
            // A private file gives each node another id, so the id is used only where the listed files are not all.
            let id = (pending.unlisted > 0).then_some(&pending.id);
            let key = (daemon, &pending.files, &pending.fingerprints, id);
            let group = groups.entry(key).or_insert(Group { pending, nodes: Vec::new() });
            if group.nodes.last() != Some(&node) {
                group.nodes.push(node);
            }
        }
    }
    let mut groups: Vec<_> = groups.into_iter().map(|((daemon, ..), group)| (daemon, group)).collect();
    groups.sort_by_key(|(_, group)| (first_syntax_error(&group.pending.files).is_none(), Reverse(group.nodes.len())));
    let load = |(daemon, Group { pending, nodes: own }): &(&str, Group)| Load {
        daemon: (*daemon).into(),
        files: pending.files.clone(),
        unlisted_files: pending.unlisted,
        node_count: own.len() as u32,
        nodes: own.iter().take(Load::MAX_NAMED).map(|node| (*node).clone()).collect(),
        fingerprints: pending.fingerprints.clone(),
        proven_on: None,
    };
    let listed = groups.iter().take(Load::MAX_LISTED).map(load).collect();
    let unlisted = groups.len().saturating_sub(Load::MAX_LISTED) as u32;
    status.loads = listed;
    status.unlisted_loads = unlisted;
    find_proofs(nodes, &mut status.loads);
}

/// Returns the changed files that the proposal's action could load on one node, each with the name of its daemon.
fn on_node<'a>(spec: &'a Spec, nodes: &'a impl Nodes, node: &str) -> Vec<(&'a str, &'a PendingFiles)> {
    if HostOp::from(spec) == HostOp::Reboot {
        return nodes.view_node(node).map(|view| facts::loads_of_reboot(&view.declared)).unwrap_or_default();
    }
    let mut loads = Vec::new();
    for daemon in spec.daemon_names() {
        if let Seen::Visible(view) = nodes.view_daemon(node, daemon) {
            loads.extend(view.units().iter().flat_map(|view| facts::loads(spec, daemon, view.unit, &view.declared)));
        }
    }
    loads
}

/// Sets for each listed set of files a node on which the daemon is now verified, and has loaded that content.
pub(super) fn find_proofs(nodes: &impl Nodes, loads: &mut [Load]) {
    for Load { daemon, fingerprints, proven_on, .. } in loads {
        let Some(wanted) = fingerprints else { continue };
        let has_loaded = |unit: &UnitEvidence| unit.loaded.as_ref().is_some_and(|loaded| loaded.includes(wanted));
        let is_proof = |node: &&str| {
            nodes.units(node, daemon).into_iter().any(has_loaded)
                && matches!(nodes.view_daemon(node, daemon), Seen::Visible(view) if view.unverified.is_empty())
        };
        if proven_on.as_deref().filter(is_proof).is_none() {
            *proven_on = nodes.all().map(|(node, _)| node).find(is_proof).map(String::from);
        }
    }
}

/// Returns the nodes that have yet to start, and whose own units would load files that the decision's facts do not
/// have.
pub(super) fn undecided_nodes<'a>(spec: &Spec, nodes: &impl Nodes, status: &'a ProposalStatus) -> Vec<&'a String> {
    let host_op = HostOp::from(spec);
    let is_decided = |id: &str| status.facts.as_ref().is_some_and(|facts| facts.loads.contains(id));
    let has_undecided = |node: &&String| {
        if host_op == HostOp::Reboot {
            return !nodes.changed_files(node).into_iter().all(is_decided);
        }
        let units = spec.daemon_names().flat_map(|daemon| nodes.units(node, daemon));
        units.filter_map(|unit| host_op.loads(unit)).any(|pending| !is_decided(&pending.id))
    };
    status.nodes.pending.iter().filter(has_undecided).collect()
}

/// Says where the first syntax error is. `None` if the listed files have none.
pub(super) fn describe_syntax_error(loads: &[Load]) -> Option<String> {
    let load = loads.first()?;
    let (path, line) = first_syntax_error(&load.files)?;
    Some(format!("on {}, it would load {path}, which has a syntax error in line {line}", load.nodes.first()?))
}

fn first_syntax_error(files: &[PendingFile]) -> Option<(&str, u32)> {
    files.iter().find_map(|file| Some((&*file.path, file.syntax_error_line?)))
}
