//! The paragraphs in which `nodevouch why` explains one outcome each.

use jiff::Timestamp;
use nodevouch_api::{
    CheckResult, Outcome, Reason, Spec, TransitionRecord, UnitEvidence, UnitState, Verdict, printable,
};
use serde_json::Value;

use crate::fleet::{format::paint, view::DeclarationView};

/// The fields of a spec that the Expected line leaves out. They say where a declaration applies and how its daemon may
/// be changed, and not what must be true on a node.
const NOT_EXPECTATIONS: [&str; 14] = [
    "daemon",
    "nodeSelector",
    "nodeName",
    "maxUnverified",
    "allowEmpty",
    "gate",
    "gateAfter",
    "sensitivity",
    "disruption",
    "recovery",
    "repair",
    "inferStops",
    "restartWhenStale",
    "purge",
];

/// One declaration on the node.
pub(super) struct OnNode<'a> {
    pub(super) declaration: &'a DeclarationView,
    pub(super) outcome: Outcome,
    /// The node's own result, which the operator may not believe.
    pub(super) check: Option<&'a CheckResult>,
}

/// Formats one line for each pair of a label and a text.
pub(super) fn labelled(rows: &[(&str, String)], indent: &str) -> String {
    rows.iter().map(|(label, text)| format!("{indent}{label:12}{}\n", printable(text, 4096))).collect()
}

/// Returns the paragraph about an outcome that several daemons share, as they all do on a Node that is not Ready.
pub(super) fn of_several(node: &str, outcome: &Outcome, daemons: &[String]) -> String {
    let (found, fix) = outcome.finding_and_fix();
    let mut lines = vec![("Daemons", daemons.join(", ")), ("Found", found.to_owned())];
    lines.extend(fix.map(|fix| ("Next", fix.to_owned())));
    format!("{} daemons on {node}: {}\n{}\n", daemons.len(), heading(outcome), labelled(&lines, "  "))
}

fn heading(outcome: &Outcome) -> String {
    paint(outcome.verdict(), format!("{}/{}", outcome.verdict(), outcome.reason)).to_string()
}

/// Returns the paragraph about one declaration. `same` are its daemon's other declarations with that reason, and `unit`
/// is from its daemon's DaemonIdentity.
pub(super) fn of_one(
    node: &str,
    OnNode { declaration, outcome, check }: &OnNode,
    same: &[&OnNode],
    unit: Option<&UnitEvidence>,
    last_transition: Option<&TransitionRecord>,
) -> String {
    let (found, fix) = outcome.finding_and_fix();
    let mut lines = vec![("Expected", declaration.spec.as_ref().map(expected).unwrap_or_default())];
    if !found.is_empty() {
        lines.push(("Found", found.to_owned()));
    }
    match check {
        Some(check) if check.reason == outcome.reason => {
            lines.extend(unit.into_iter().flat_map(|unit| ending(unit, outcome.reason)));
            if outcome.reason.is_down_or_unhealthy() {
                let changed = unit.and_then(|unit| unit.pending.as_ref()).into_iter().flat_map(|all| &all.files);
                lines.extend(changed.map(|file| ("On disk", file.to_string())));
            }
            let mut others: Vec<_> = same
                .iter()
                .filter_map(|other| other.check)
                .chain([*check])
                .flat_map(|check| &check.other_failures)
                .collect();
            others.sort_by_key(|other| (other.reason.gravity(), other.reason));
            others.dedup_by_key(|other| other.reason);
            lines.extend(others.iter().map(|other| ("Also", format!("{}: {}", other.reason, other.message))));
            if let Some(evidence) = &check.evidence {
                lines.push(("Evidence", one_line(&serde_json::json!(evidence))));
            }
            if let Some(grade) = check.health.as_ref().and_then(|health| health.grade) {
                lines.push(("Grade", format!("{grade:?}")));
            }
            lines.push(("Since", ago(check.since.0)));
        }
        Some(check) => lines.push(("Last report", format!("{} since {}", check.reason, ago(check.since.0)))),
        None => {}
    }
    if !same.is_empty() {
        lines.push((
            "Same for",
            same.iter().map(|other| other.declaration.key.to_string()).collect::<Vec<_>>().join(", "),
        ));
    }
    let transition = match last_transition {
        Some(TransitionRecord { action, proposal, proposer, step, cause, time, .. }) => {
            format!("{action} {proposal} by {proposer}: {step}/{} at {}", cause.reason, ago(time.0))
        }
        None => "none on record".into(),
    };
    lines.push(("Transition", transition));
    if outcome.verdict() != Verdict::Verified {
        let command = suggested_command(outcome.reason, &declaration.subject(), node);
        let steps: Vec<_> = fix.map(String::from).into_iter().chain(command).collect();
        let next = if steps.is_empty() {
            format!("see {} in the manual's reasons", outcome.reason)
        } else {
            steps.join("; or ")
        };
        let publisher = check.and_then(|check| check.health.as_ref()?.publisher_unit.as_ref());
        if let Some(publisher) = publisher.filter(|_| outcome.reason.is_down_or_unhealthy()) {
            let text = format!("{publisher} logs the check's errors; declare it, and nodevouch logs can read them");
            lines.push(("Publisher", text));
        }
        if outcome.reason.is_down_or_unhealthy() && unit.is_some() {
            lines.push(("Log", format!("nodevouch logs {node} {}", declaration.subject())));
        }
        lines.push(("Next", next));
    }
    format!("{} on {node}: {}\n{}\n", declaration.key, heading(outcome), labelled(&lines, "  "))
}

/// Returns the lines that say how the unit's last run ended, and what its init system does about that.
fn ending(unit: &UnitEvidence, reason: Reason) -> Vec<(&'static str, String)> {
    let mut lines = Vec::from_iter(unit.last_exit.as_ref().map(|exit| ("Last exit", exit.to_string())));
    let count = unit.restarts;
    let restarts = match unit.state {
        UnitState::Failed if count == 0 => "0; the init system does not restart it".into(),
        UnitState::Failed => format!("{count}; the init system has given up"),
        UnitState::Respawning if reason == Reason::CrashLooping => {
            format!("at least {count}; the init system keeps restarting it")
        }
        UnitState::Respawning => format!("{count}; the init system will restart it"),
        UnitState::Running | UnitState::Stopped | UnitState::Changing if count == 0 => return lines,
        UnitState::Running | UnitState::Stopped | UnitState::Changing => count.to_string(),
    };
    lines.push(("Restarts", restarts));
    lines
}

/// Returns the nodevouch command that is likely to fix `reason`, if there is one.
fn suggested_command(reason: Reason, daemon: &str, node: &str) -> Option<String> {
    let action = match reason {
        Reason::UnitInactive => "start",
        Reason::UnitFailed | Reason::ProcessExited => "restart",
        _ if reason.is_stale() => "restart",
        Reason::Overridden | Reason::OverrideViolated => "lift-override",
        _ if reason.is_conformance_finding() => return Some(format!("nodevouch harden {daemon}")),
        _ => return None,
    };
    Some(format!("nodevouch propose {action} {daemon} --node {node}"))
}

/// Formats a time together with how long ago it was.
fn ago(time: Timestamp) -> String {
    let seconds = Timestamp::now().duration_since(time).as_secs().max(0);
    format!("{time} ({:#} ago)", jiff::SignedDuration::from_secs(seconds))
}

/// Says what a spec requires of a node.
fn expected(spec: &Spec) -> String {
    let mut required = match spec {
        Spec::Identity(spec) => serde_json::json!(spec),
        Spec::Receipt(spec) => serde_json::json!(spec),
        Spec::Binding(spec) => serde_json::json!(spec),
        Spec::Registry(spec) => return format!("the accounts and directories of the prefix {}", spec.prefix),
    };
    if let Some(fields) = required.as_object_mut() {
        fields.retain(|name, _| !NOT_EXPECTATIONS.contains(&name.as_str()));
    }
    let text = one_line(&required);
    if text.is_empty() { "a process that has started in this boot".into() } else { text }
}

/// Formats JSON on one line, with no braces or quotes.
fn one_line(value: &Value) -> String {
    match value {
        Value::Object(all) => {
            all.iter().map(|(name, value)| format!("{name} {}", one_line(value))).collect::<Vec<_>>().join(", ")
        }
        Value::Array(all) => format!("[{}]", all.iter().map(one_line).collect::<Vec<_>>().join("; ")),
        Value::String(text) => text.split_whitespace().collect::<Vec<_>>().join(" "),
        other => other.to_string(),
    }
}
