use serde_json::{from_value, json};

use super::*;

const HOSTILE: &str = "<script>alert(1)</script>\"><img src=x>\u{202e}";

#[test]
fn whatever_people_and_nodes_have_written_stays_text_in_a_proposals_page() {
    let status = json!({
        "phase": "Failed", "message": HOSTILE, "digest": HOSTILE,
        "facts": {"units": [HOSTILE], "settings": [HOSTILE]},
        "approvals": [{"name": "a", "author": HOSTILE, "decision": "Approve", "reason": HOSTILE, "ignored": HOSTILE}],
        "nodes": {"failed": [{"node": HOSTILE, "reason": "NotProven", "message": HOSTILE}]},
    });
    let spec =
        json!({"daemon": "d", "action": "Restart", "reason": HOSTILE, "author": {"name": HOSTILE, "sealed": "SEALED"}});
    let proposal = from_value(json!({"metadata": {"name": "p"}, "spec": spec, "status": status})).unwrap();
    let transition = json!({"id": "", "proposal": "p", "daemon": HOSTILE, "action": "Restart", "proposer": "", "step": "Failed",
        "reason": "NotProven", "message": "", "time": "2026-01-01T00:00:00Z", "before": {"executable": HOSTILE}});
    let report = ProposalReport::of(proposal, |_| vec![from_value(transition.clone()).unwrap()]);
    let origin = Origin { generated_at: Timestamp::UNIX_EPOCH, context: Some(HOSTILE.into()), version: "0" };
    let page = proposal_page::render(&report, &origin);
    assert_eq!(page.matches("&lt;script&gt;alert(1)").count(), 14);
    assert!(!page.contains("<script") && !page.contains("<img") && !page.contains('\u{202e}'), "{page}");
    assert!(!json!(report).to_string().contains("SEALED"));
}

#[test]
fn what_a_node_calls_its_units_stays_text_in_the_fleets_page_and_in_coverage() {
    use super::{
        super::coverage::{Coverage, Group},
        fleet::{Problem, Row, State},
    };
    let (name, node) = (format!("{HOSTILE}\x1b[2J"), "n1".to_owned());
    let group = || vec![Group { name: &name, nodes: vec![&node] }];
    let (nodes, reports) = (view::Nodes::new(), Reports::default());
    let problem = Problem {
        daemon: name.clone(),
        verdict: nodevouch_api::Verdict::Failed,
        reason: nodevouch_api::Reason::UnitFailed,
        message: name.clone(),
        nodes: vec![&node],
    };
    let report = FleetReport {
        matrix: vec![Row { pool: &name, states: Vec::new(), worst: State::Failed, nodes: vec![&node] }],
        problems: vec![problem],
        coverage: Coverage { undeclared_services: group(), unselected_nodes: group(), unknown_nodes: vec![&node] },
        ..FleetReport::of(&[], &nodes, &reports)
    };
    let page =
        fleet_page::render(&report, &Origin { generated_at: Timestamp::UNIX_EPOCH, context: None, version: "0" });
    assert_eq!(page.matches("&lt;script&gt;alert(1)").count(), 6);
    assert!(!page.contains("<script") && !page.contains("<img"), "{page}");
    assert!(
        [page, report.coverage.text()].iter().all(|text| text.contains("[2J") && !text.contains(['\x1b', '\u{202e}']))
    );
}
