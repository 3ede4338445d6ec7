//! Formats a proposal with all that an approver needs to see.

use kube::ResourceExt;
use nodevouch_api::{
    Action, Author, EmptyDirPods, Hazard, Load, TransitionProposal, TransitionProposalSpec, printable,
};

const MAX_LISTED: usize = 50;

/// Joins up to [`MAX_LISTED`] items with commas, and counts the rest.
fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    match items.len() {
        0 => "none".into(),
        count if count > MAX_LISTED => format!("{}, and {} more", items[..MAX_LISTED].join(", "), count - MAX_LISTED),
        _ => items.join(", "),
    }
}

pub(super) fn proposal(proposal: &TransitionProposal) -> String {
    let spec = &proposal.spec;
    let status = proposal.status.clone().unwrap_or_default();
    let nodes = &status.nodes;
    let mut rows = vec![
        ("Proposal", format!("{}: {} {}", proposal.name_any(), spec.action, spec.subject_names()).trim_end().into()),
        ("Author", spec.author.as_ref().map(Author::label).unwrap_or_default()),
    ];
    rows.extend(spec.reason.as_ref().map(|reason| ("Reason", reason.to_string())));
    rows.extend(spec.requested_override().map(|terms| ("Override", terms.to_string())));
    rows.extend(spec.only_if_stale.then(|| ("Only if", "the daemon is stale on the node".into())));
    rows.extend(spec.only_if_required.then(|| ("Only if", "the node requires a reboot".into())));
    rows.extend(spec.generation.map(|number| ("Target", format!("generation {number}"))));
    let remaining = nodes.running.iter().map(|running| &running.node).chain(&nodes.pending);
    rows.push(("Nodes", format!("{}: {}", nodes.pending.len() + nodes.running.len(), list(remaining))));
    if nodes.done() > 0 {
        rows.push(("Done", list(nodes.succeeded.iter().chain(&nodes.skipped))));
    }
    rows.push(("Rollout", rollout(spec)));
    if let Some(facts) = &status.facts {
        let reboots = spec.action == Action::Reboot;
        rows.push(("Units", if reboots { "all".into() } else { list(&facts.units) }));
        if !facts.daemons.is_empty() {
            rows.push(("Reaches", list(&facts.daemons)));
        }
        rows.extend(facts.settings.iter().map(|setting| ("Setting", setting.clone())));
        let mut sensitivity = if reboots { "of all daemons".into() } else { list(&facts.sensitivity) };
        if facts.hazards.contains(&Hazard::ChangesNotRoutine) {
            sensitivity += ", but a changed setting is Security or External";
        }
        let disruption = list(&facts.disruption);
        rows.push((
            "Effects",
            format!("sensitivity {sensitivity}; disruption {disruption}; recovery {}", facts.recovery),
        ));
    }
    rows.extend(status.loads.iter().flat_map(load));
    if status.unlisted_loads > 0 {
        rows.push(("Loads", format!("{} more sets of files; see nodevouch inventory", status.unlisted_loads)));
    }
    if let Some(EmptyDirPods { count, names }) = &status.empty_dir_pods {
        let unnamed = (*count as usize).saturating_sub(names.len());
        let more = if unnamed > 0 { format!(", and {unnamed} more") } else { String::new() };
        rows.push(("Data loss", format!("pods whose emptyDir the drain would delete: {}{more}", list(names))));
    }
    if let Some(decision) = &status.decision {
        let needs = decision
            .class
            .zip(status.approvals_needed)
            .map(|(class, count)| format!("; needs {count} of class {class}"));
        rows.push(("Decision", format!("{} at tier {}{}", decision.outcome, decision.tier, needs.unwrap_or_default())));
        rows.extend(decision.rules.iter().map(|fired| ("Rule", format!("{}: {}", fired.rule, fired.message))));
        rows.extend(decision.warnings.iter().map(|fired| ("Warning", format!("{}: {}", fired.rule, fired.message))));
    }
    rows.extend(status.approvers().into_iter().map(|approver| ("Approver", approver)));
    rows.extend(status.digest.clone().map(|digest| ("Digest", digest)));
    rows.push(("Phase", format!("{}: {}", status.phase, status.message)));
    rows.iter().map(|(label, text)| format!("{label:10}{}\n", printable(text, 16 << 10))).collect()
}

/// Returns the rows for one set of files that the action would newly load.
fn load(load: &Load) -> Vec<(&'static str, String)> {
    let unnamed = (load.node_count as usize).saturating_sub(load.nodes.len());
    let more = if unnamed > 0 { format!(" and {unnamed} more") } else { String::new() };
    let proof = match &load.proven_on {
        Some(node) => format!("already proven on {node}"),
        None if load.fingerprints.is_none() => "which cannot be compared with other nodes".into(),
        None => "not proven on any node".into(),
    };
    let mut rows = vec![("Loads", format!("{} on {}{more}, {proof}:", load.daemon, load.nodes.join(", ")))];
    rows.extend(load.files.iter().map(|file| ("", format!("  {}", file))));
    if load.unlisted_files > 0 {
        rows.push(("", format!("  and {} more files", load.unlisted_files)));
    }
    rows
}

/// Formats the pace of the rollout, with the defaults filled in.
fn rollout(spec: &TransitionProposalSpec) -> String {
    let rollout = &spec.rollout;
    let width = rollout.max_unavailable.map_or("1".into(), |most| most.to_string());
    let each = rollout.per_topology.as_ref().map(|key| format!(" for each {key}")).unwrap_or_default();
    let waits =
        rollout.wait_for_pods.as_ref().map(|selector| format!("; wait for pods {}", serde_json::json!(selector)));
    let pauses = rollout.pause_after.map(|count| format!("; pause after {count}"));
    let more: String = waits.into_iter().chain(pauses).collect();
    format!(
        "{width} at a time{each}; soak {:?}; timeout {:?}; drain {}{more}",
        rollout.soak(),
        spec.timeout(),
        spec.drain()
    )
}
