//! How much time a node gets back after an outage of the operator's watches.

use super::*;

#[test]
fn a_node_is_not_blamed_for_the_operators_outage_nor_vouched_for_until_it_renews() {
    let mut world = World::steady();
    world.index.extend_for_outage(Outage { from: at(11.0), to: at(71.0) });
    let summary = world.summary(71.0);
    assert_eq!((summary.ready.reason, summary.update(None, 1, wall(0))), (Verified, None));
    world.index.extend_for_outage(Outage { from: at(72.0), to: at(76.0) });
    assert_eq!([world.ready(76.2), world.ready(76.25)], [Verified, ReporterSilent], "one extension for one renewal");
}

#[test]
fn an_outage_makes_no_work_for_a_node_that_it_has_not_touched() {
    for (now, reason) in [(11.0, Verified), (17.0, ReporterSilent)] {
        let mut world = World::steady();
        assert_eq!(world.ready(now), reason);
        world.index.extend_for_outage(Outage { from: at(now), to: at(now + 4.0) });
        assert_eq!(world.index.dirty, BTreeSet::new(), "{reason}");
    }
}

#[test]
fn a_short_outage_does_not_use_up_the_extension_for_a_long_outage() {
    let mut world = World::steady();
    world.index.extend_for_outage(Outage { from: at(10.0), to: at(14.0) });
    assert_eq!(world.ready(14.0), Verified);
    world.index.extend_for_outage(Outage { from: at(15.0), to: at(75.0) });
    assert!(world.summary(75.0).is_ready_only_by_extension());
    assert_eq!(world.ready(76.25), ReporterSilent);
}

#[test]
fn an_outage_extends_a_report_that_is_behind_and_never_vouches_for_it() {
    let behind = |until| {
        let mut world = World::steady();
        world.renew("a", 2, 10.0);
        assert_eq!(world.ready(10.0), Verified);
        world.ready(until);
        world.index.extend_for_outage(Outage { from: at(10.0), to: at(14.0) });
        world
    };
    assert!(behind(11.0).summary(14.0).is_ready_only_by_extension());
    assert_eq!(behind(11.0).ready(16.0), ReportBehind);
    assert_eq!(behind(12.0).ready(14.0), ReportBehind, "it was overdue already");
}

#[test]
fn a_report_that_fell_behind_during_an_outage_is_only_extended() {
    for live in [false, true] {
        let mut world = World::steady();
        world.lease("a", 2, 11.0, live);
        world.index.extend_for_outage(Outage { from: at(10.5), to: at(14.0) });
        assert!(world.summary(14.0).is_ready_only_by_extension(), "{live}");
        assert_eq!([world.ready(15.9), world.ready(16.0)], [Verified, ReportBehind]);
    }
}

#[test]
fn a_renewal_whose_report_arrives_during_an_outage_keeps_the_extension() {
    let mut world = World::steady();
    world.renew("a", 2, 11.0);
    assert_eq!(world.ready(11.0), Verified);
    world.report("a", 2, Running);
    world.index.extend_for_outage(Outage { from: at(11.0), to: at(71.0) });
    assert!(world.summary(71.0).is_ready_only_by_extension());
    assert_eq!([world.ready(77.2), world.ready(77.25)], [Verified, ReporterSilent]);
}

#[test]
fn a_renewal_that_counts_from_an_earlier_time_does_not_shorten_the_last() {
    let mut world = World::steady();
    world.index.set_reporter_unready("n1", true, at(11.0));
    world.index.set_reporter_unready("n1", false, at(12.0));
    world.renew("a", 1, 13.0);
    assert_eq!(world.ready(13.0), Verified);
    world.renew("a", 1, 10.0);
    assert_eq!([world.ready(19.2), world.ready(19.25)], [Verified, ReporterSilent]);
}

#[test]
fn a_node_that_was_already_silent_gets_no_extension() {
    let mut world = World::steady();
    assert_eq!(world.ready(17.0), ReporterSilent);
    world.index.extend_for_outage(Outage { from: at(15.0), to: at(60.0) });
    assert_eq!(world.ready(60.0), ReporterSilent);
}
