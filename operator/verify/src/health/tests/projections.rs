//! Tests of when a projection is signed and served, and of a statement's grade.

use nodevouch_api::Grade;

use super::*;

#[test]
fn a_projection_is_signed_once_for_each_admission_and_ends_with_it() {
    let mut world = World::healthy();
    let first = world.projection("c").unwrap();
    world.advance(5.0);
    world.bind(&[("b", json!({"nextPublicKey": public(2)}))]);
    assert_eq!(world.projection("c").as_ref(), Some(&first));
    world.heartbeat(1).unwrap();
    let second = world.projection("c").unwrap();
    assert_eq!([second.projector_sequence, second.evaluated], [first.projector_sequence + 1, first.evaluated + 5000]);
    world.bind(&[("b", json!({"maxSilence": "2s"}))]);
    assert_eq!(world.projected(), Some(State::Active));
    // The servers go by the time alone, with no update.
    assert!(world.projections.all(at(world.second + 2.0)).next().is_none());
}

#[test]
fn a_statement_that_is_ahead_is_served_from_its_own_time_and_bad_news_withdraws_the_last_at_once() {
    let mut world = World::healthy();
    let first = world.projection("c");
    let mut served = Vec::new();
    for _ in 0..20 {
        world.send_edited(1, |statement| statement.observed += 900).unwrap();
        served.push(world.projection("c"));
        world.advance(0.25);
    }
    served.dedup();
    assert!(served[0] == first && served.len() >= 5 && served.iter().all(Option::is_some), "{served:?}");
    world
        .send_edited(1, |statement| (statement.state, statement.observed) = (State::Failed, statement.observed + 900))
        .unwrap();
    assert_eq!(world.projected(), None);
    world.advance(0.9);
    assert_eq!(world.projected(), Some(State::Failed));
}

#[test]
fn the_grade_says_who_speaks_and_a_failed_check_points_to_its_publisher() {
    let mut world = World::healthy();
    let grade = |world: &World| world.findings["b"].health.as_ref().unwrap().grade;
    assert_eq!(grade(&world), Some(Grade::DaemonAuthored));
    for (unit, advice) in [
        ("d-health.service", "its publisher, d-health.service"),
        ("", "its publisher"),
        ("not a unit", "its publisher"),
    ] {
        world.advance(1.0);
        let incarnation = format!("health-publish/{unit}/1");
        world
            .send_edited(1, |statement| (statement.state, statement.incarnation) = (State::Failed, incarnation))
            .unwrap();
        assert_eq!(
            world.outcome().message(),
            format!("the check of d says that it has failed; see the log of {advice}")
        );
        assert_eq!(grade(&world), Some(Grade::CheckAuthored));
    }
}
