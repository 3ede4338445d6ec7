//! The report on one proposal, as a page.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use maud::{Markup, html};
use nodevouch_api::{ApprovalDecision, FiredRule, Phase, RunningDigests, Step, TransitionEntry};
use strum::VariantArray;

use super::{
    page::{Origin, Tone, badge, document, table, text, tile},
    proposal::{NodeRecord, NodeResult, ProposalReport},
};

fn tone(result: NodeResult) -> Tone {
    match result {
        NodeResult::Failed => Tone::Bad,
        NodeResult::Running => Tone::Stale,
        NodeResult::Succeeded => Tone::Good,
        NodeResult::Skipped | NodeResult::Pending => Tone::Plain,
    }
}

fn time(time: Option<&Time>) -> String {
    time.map_or_else(|| "–".into(), |time| time.0.to_string())
}

fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| text(&item.to_string())).collect();
    if items.is_empty() { "none".into() } else { items.join(", ") }
}

pub(super) fn render(report: &ProposalReport, origin: &Origin) -> String {
    let phase_tone = match report.phase {
        Phase::Succeeded => Tone::Good,
        Phase::Failed | Phase::Rejected | Phase::Expired => Tone::Bad,
        Phase::Pending | Phase::AwaitingApproval | Phase::Running => Tone::Unsure,
        Phase::Cancelled | Phase::DryRun => Tone::Plain,
    };
    let headline = html! { (badge(phase_tone, report.phase)) " " (text(&report.message)) };
    let headings = ["Node", "Result", "Daemon", "Began", "Ended", "Before", "After"];
    let body = html! {
        div.tiles {
            @for result in NodeResult::VARIANTS {
                (tile(tone(*result), report.nodes.iter().filter(|node| node.result == *result).count(), &result.to_string().to_lowercase()))
            }
        }
        div.pair { (request(report)) (decision(report)) }
        (approvals(report))
        section { h2 { "Nodes" } (table(&headings, report.nodes.iter().flat_map(node_rows), "The proposal has no nodes.")) }
    };
    let title = format!("{} {}", report.spec.action, report.spec.subject_names());
    document(title.trim_end(), headline, origin, body, report.not_proven)
}

fn request(report: &ProposalReport) -> Markup {
    let spec = &report.spec;
    html! {
        section {
            h2 { "Request" }
            dl {
                dt { "Proposal" } dd { (text(&report.name)) }
                dt { "Asked by" } dd { strong { (text(&report.proposer)) } }
                dt { "Reason" } dd { (text(spec.reason.as_deref().unwrap_or("none given"))) }
                @if let Some(terms) = spec.requested_override() { dt { "Override" } dd { (terms) } }
                dt { "Created" } dd { (time(report.created_at.as_ref())) }
                dt { "Started" } dd { (time(report.started_at.as_ref())) }
                dt { "Finished" } dd { (time(report.finished_at.as_ref())) }
                dt { "Drain" } dd { (spec.drain()) }
                dt { "Soak" } dd { (format!("{:?}", spec.rollout.soak())) }
                dt { "Digest" } dd { code { (text(report.digest.as_deref().unwrap_or_default())) } }
            }
        }
    }
}

fn decision(report: &ProposalReport) -> Markup {
    let rule =
        |label, fired: &FiredRule| html! { dt { (label) } dd { strong { (fired.rule) } ": " (text(&fired.message)) } };
    html! {
        section {
            h2 { "Decision" }
            dl {
                @if let Some(decision) = &report.decision {
                    dt { "Outcome" } dd { (decision.outcome) " at tier " (decision.tier) }
                    @for fired in &decision.rules { (rule("Rule", fired)) }
                    @for fired in &decision.warnings { (rule("Warning", fired)) }
                }
                @if let Some(facts) = &report.facts {
                    dt { "Units" } dd { (list(&facts.units)) }
                    dt { "Sensitivity" } dd { (list(&facts.sensitivity)) }
                    dt { "Disruption" } dd { (list(&facts.disruption)) }
                    @for setting in &facts.settings { dt { "Setting" } dd { code { (text(setting)) } } }
                }
                @for load in &report.loads {
                    dt { "Loads" } dd { (text(&load.daemon)) " on " (load.node_count) " nodes: " code { (list(load.files.iter().map(|file| &file.path))) } }
                }
            }
        }
    }
}

fn approvals(report: &ProposalReport) -> Markup {
    let rows = report.approvals.iter().map(|approval| {
        let tone = match approval.decision {
            _ if approval.ignored.is_some() => Tone::Plain,
            ApprovalDecision::Approve => Tone::Good,
            ApprovalDecision::Deny => Tone::Bad,
        };
        html! {
            td { strong { (text(&approval.author)) } }
            td { (badge(tone, approval.decision)) @if let Some(why) = &approval.ignored { " does not count: " (text(why)) } }
            td.word { (time(approval.time.as_ref())) }
            td { (text(approval.reason.as_deref().unwrap_or("none given"))) }
        }
    });
    html! { section { h2 { "Approvals" } (table(&["Who", "Answer", "When", "Reason"], rows, "No one has approved or denied it.")) } }
}

/// One row for each of the node's transitions, or one with no details.
fn node_rows(node: &NodeRecord) -> Vec<Markup> {
    let result = html! {
        td.word { (text(&node.name)) }
        td { (badge(tone(node.result), node.result)) @if let Some(cause) = &node.failure { " " (cause.reason) ": " (text(&cause.message)) } }
    };
    let row = |TransitionEntry { record, began, before, after }: &TransitionEntry| {
        html! {
            (result)
            td { (text(&record.daemon)) @if record.step != Step::Succeeded { " " small { (record.step) ", " (record.cause.reason) } } }
            td.word { (time(began.as_ref())) }
            td.word { (time(Some(&record.time).filter(|_| record.step.is_final()))) }
            td.word { (digests(before.as_ref())) }
            td.word { (digests(after.as_ref())) }
        }
    };
    if node.transitions.is_empty() {
        return vec![html! { (result) td.none colspan="5" { "The node has no record of this proposal." } }];
    }
    node.transitions.iter().map(row).collect()
}

fn digests(digests: Option<&RunningDigests>) -> Markup {
    let RunningDigests { executable, loaded } = digests.cloned().unwrap_or_default();
    html! {
        @for (label, digest) in [("executable", executable), ("all loaded", loaded)] {
            @if let Some(digest) = digest.as_deref().map(text) { div { code title=(digest) { (format!("{digest:.12}")) } " " small { (label) } } }
        }
    }
}
