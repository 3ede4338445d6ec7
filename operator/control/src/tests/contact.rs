//! When a node counts as lost or as shutting down, and what an unready node or reporter does to its verdicts.

use super::*;

impl World {
    /// A verified node of a large fleet, which renews every 120 s and last did at second 500.
    fn in_large_fleet() -> Self {
        let mut world = Self::new(OLD);
        world.spec.renew_interval_seconds = 120;
        world.report("a", 1, Running);
        world.ready(0.0);
        world.renew("a", 1, 500.0);
        assert_eq!(world.ready(500.0), Verified);
        world
    }

    fn turn_unready(&mut self, now: f64) {
        self.change_node(now, NodeFacts { unready: true, ..node("node") });
    }

    fn contact(&mut self, now: f64) -> Contact {
        self.index.advance(at(now));
        self.index.contact("n1")
    }
}

#[test]
fn a_node_is_lost_once_both_its_kubelet_and_its_reporter_are_silent() {
    let mut world = World::in_large_fleet();
    world.turn_unready(560.0);
    assert_eq!((world.contact(560.0), world.ready(560.0)), (Contact::Fresh, NodeNotReady));
    // The reporter renews, so only the kubelet is gone.
    world.renew("a", 1, 620.0);
    assert_eq!([620.0, 749.0, 750.0].map(|now| world.contact(now)), [Contact::Fresh, Contact::Fresh, Contact::Lost]);
    // The last report is still young enough to count, but may be from before a soft reboot.
    world.index.extend_for_outage(Outage { from: at(751.0), to: at(755.0) });
    world.change_node(760.0, node("node"));
    assert_eq!(world.contact(760.0), Contact::Uncertain);
    world.renew("a", 1, 770.0);
    assert_eq!(world.contact(770.0), Contact::Fresh);
}

#[test]
fn a_stale_verdict_does_not_count_on_a_node_that_is_not_ready() {
    let mut world = World::in_large_fleet();
    world.report("a", 2, LibraryReplaced);
    assert_eq!(world.ready(501.0), LibraryReplaced);
    world.turn_unready(560.0);
    assert_eq!(world.ready(560.0), NodeNotReady);
}

#[test]
fn a_reporter_that_is_being_replaced_is_no_lost_node() {
    let mut world = World::in_large_fleet();
    world.index.set_lease("n1", Some((owned("lease"), LeaseState::Released)), Some(at(510.0)));
    assert_eq!([510.0, 5000.0].map(|now| world.contact(now)), [Contact::Uncertain; 2]);
}

#[test]
fn after_an_outage_a_node_gets_two_minutes_to_find_the_api_server() {
    let mut world = World::steady();
    world.index.extend_for_outage(Outage { from: at(11.0), to: at(600.0) });
    world.turn_unready(601.0);
    assert_eq!([601.0, 719.0, 720.0].map(|now| world.contact(now) == Contact::Lost), [false, false, true]);
}

#[test]
fn a_node_that_was_heard_since_the_operator_started_is_lost_without_that_wait() {
    let mut world = World::steady();
    world.renew("a", 1, 12.0);
    world.turn_unready(60.0);
    assert_eq!(world.contact(60.0), Contact::Lost);
}

#[test]
fn nothing_counts_on_a_node_that_is_shutting_down_until_it_is_in_another_boot() {
    let mut world = World::steady();
    let status = json!({"instance": "a", "sequence": 2, "bootId": "boot", "shuttingDown": true});
    let status = NodeReportStatus::deserialize(status).ok();
    world.index.set_report("n1", Some(ReportFacts { object: owned("report"), spec: None, status }));
    assert_eq!(
        [11.0, 99.0].map(|now| (world.contact(now), world.ready(now))),
        [(Contact::ShuttingDown, NodeShuttingDown); 2]
    );
    world.change_node(100.0, NodeFacts { boot_id: Some("next".into()), ..node("node") });
    assert_eq!(world.contact(100.0), Contact::Uncertain);
}

#[test]
fn a_new_operator_does_not_await_the_renewal_of_a_node_that_is_not_ready() {
    let mut world = World::new(OLD);
    world.report("a", 1, Running);
    world.lease("a", 1, 0.0, false);
    world.turn_unready(0.0);
    assert_eq!(world.ready(0.0), NodeNotReady);
}

#[test]
fn a_report_does_not_outlive_a_pod_that_vanishes_while_ready() {
    let mut world = World::in_large_fleet();
    world.index.set_reporter_pod("p".into(), Some(ReporterPod { node: "n1".into(), ready: true }), at(501.0));
    assert_eq!(world.ready(501.0), Verified);
    world.index.set_reporter_pod("p".into(), None, at(502.0));
    assert_eq!(world.ready(502.0), ReporterNotReady);
}
