use std::num::NonZeroU32;

use nodevouch_rules::{
    fleet::{Hold, NodeFacts, Owned, ReportFacts},
    plan::spec_digest,
};

use super::*;

fn at(second: u64) -> Moment {
    Moment(Duration::from_secs(second))
}

fn object() -> Owned {
    Owned { uid: String::new(), node_uid: Some(String::new()) }
}

fn old_report() -> ReportFacts {
    ReportFacts { object: object(), spec: None, renew_interval_seconds: None, status: None }
}

/// Each letter of a name says what there is of that node: its Node, its Lease, and a report with an old spec.
fn add(fleet: &mut Fleet, names: &[impl AsRef<str>]) {
    for name in names.iter().map(AsRef::as_ref) {
        fleet.set_node(name, name.contains('n').then(|| (NodeFacts::default(), Duration::ZERO)), at(0));
        fleet.set_lease(name, name.contains('l').then(|| (object(), Hold::Vacant)), None);
        fleet.set_report(name, name.contains('r').then(old_report));
    }
    fleet.advance(at(0));
}

fn start(names: &[impl AsRef<str>]) -> (Agenda, Fleet) {
    let mut fleet = Fleet::new(NonZeroU32::MAX);
    add(&mut fleet, names);
    (Agenda::default(), fleet)
}

fn numbered(count: usize, suffix: &str) -> Vec<String> {
    (0..count).map(|number| format!("{number:03}-{suffix}")).collect()
}

/// Every write ends at once, and changes nothing.
fn turn(agenda: &mut Agenda, fleet: &Fleet, refused: bool, second: u64) -> Vec<String> {
    let nodes = Vec::from_iter(agenda.begin(fleet, at(second)).into_iter().map(|(node, _)| node));
    nodes.iter().for_each(|node| agenda.ended(node, refused, at(second)));
    nodes
}

/// The nodes of every turn that fits in that second.
fn refuse_all(agenda: &mut Agenda, fleet: &Fleet, second: u64) -> Vec<String> {
    std::iter::repeat_with(|| turn(agenda, fleet, true, second))
        .take_while(|nodes| !nodes.is_empty())
        .flatten()
        .collect()
}

/// Every new spec is stored at once.
fn store(agenda: &mut Agenda, fleet: &mut Fleet, second: u64) -> Vec<String> {
    let nodes = turn(agenda, fleet, false, second);
    for node in &nodes {
        let Some(Chore::UpdateReport { spec }) = fleet.chore(node) else { panic!("{node} needs no spec") };
        fleet.set_report(node, Some(ReportFacts { spec: Some(spec_digest(&spec)), ..old_report() }));
    }
    fleet.advance(at(0));
    nodes
}

#[test]
fn new_nodes_and_an_edit_share_the_window() {
    let (mut agenda, fleet) = start(&["a-nlr", "b-nlr", "c-nlr", "x-n", "y-n"]);
    assert_eq!(turn(&mut agenda, &fleet, true, 0), ["x-n", "a-nlr"]);
    assert_eq!(turn(&mut agenda, &fleet, true, 0), ["y-n", "b-nlr"]);
    assert_eq!(turn(&mut agenda, &fleet, true, 2), ["x-n", "c-nlr"], "nor does a second try wait for the edit");
}

#[test]
fn writes_that_hang_keep_to_their_half() {
    let (mut agenda, fleet) = start(&["a-n", "b-n", "c-n", "x-nlr", "y-nlr"]);
    assert_eq!(agenda.begin(&fleet, at(0)).len(), 2);
    agenda.ended("x-nlr", true, at(0));
    assert_eq!(turn(&mut agenda, &fleet, true, 0), ["y-nlr"]);
}

#[test]
fn a_write_keeps_its_room_until_it_shows_unless_it_deletes() {
    for (suffix, second_turn) in [("nlr", 2), ("l", 4)] {
        let (mut agenda, fleet) = start(&numbered(9, suffix));
        assert_eq!([0, 0].map(|second| turn(&mut agenda, &fleet, false, second).len()), [2, second_turn]);
    }
    let (mut agenda, mut fleet) = start(&numbered(9, "nlr"));
    assert_eq!([0, 0].map(|second| store(&mut agenda, &mut fleet, second).len()), [2, 4]);
}

#[test]
fn frequent_edits_reach_every_node_in_turn() {
    let names = numbered(20, "nlr");
    let (mut agenda, mut fleet) = start(&names);
    let mut written = turn(&mut agenda, &fleet, true, 0);
    for second in 2..5 {
        written.extend(store(&mut agenda, &mut fleet, second));
        agenda.retire(&fleet, at(second));
        add(&mut fleet, &names);
        agenda.edited();
    }
    written.extend(store(&mut agenda, &mut fleet, 5));
    assert_eq!(written[..20], names);
    assert_eq!(written[20..22], names[..2], "nor do the two that were refused wait for the edits to stop");
}

#[test]
fn a_write_that_changes_nothing_is_tried_ever_more_slowly_and_after_the_others() {
    let (mut agenda, mut fleet) = start(&["a-l"]);
    let tried = (0..100).filter(|second| !turn(&mut agenda, &fleet, false, *second).is_empty());
    assert_eq!(Vec::from_iter(tried), [0, 2, 6, 14, 30, 60, 90]);
    add(&mut fleet, &["x-n", "y-n"]);
    assert_eq!(turn(&mut agenda, &fleet, true, 120), ["x-n", "y-n"]);
    assert_eq!(turn(&mut agenda, &fleet, false, 120), ["a-l"]);
    assert_eq!(agenda.window.width, Window::default().width);
}

#[test]
fn a_fleet_that_refuses_is_retried_slowly_and_then_widens_the_window_again() {
    let (mut agenda, mut fleet) = start(&numbered(500, "nlr"));
    assert_eq!([0, 1, 2, 3, 4].map(|second| refuse_all(&mut agenda, &fleet, second).len()), [500, 0, 16, 0, 16]);
    assert_eq!([60; 7].map(|second| store(&mut agenda, &mut fleet, second).len()), [2, 4, 8, 16, 16, 16, 16]);
    assert_eq!(agenda.window.width, 64);
}

#[test]
fn deletions_that_have_widened_the_window_are_retried_as_slowly() {
    let (mut agenda, fleet) = start(&numbered(500, "l"));
    let begun = |second| (0..20).map(|_| turn(&mut agenda, &fleet, false, second).len()).sum::<usize>();
    assert_eq!([0, 1, 2, 3, 4].map(begun), [500, 0, 16, 0, 16]);
}

#[test]
fn a_new_node_gets_its_report_before_later_ones_get_their_leases() {
    let (mut agenda, mut fleet) = start(&numbered(9, "n"));
    assert_eq!(turn(&mut agenda, &fleet, false, 0), ["000-n", "001-n"]);
    fleet.set_lease("000-n", Some((object(), Hold::Vacant)), None);
    fleet.advance(at(0));
    assert_eq!(turn(&mut agenda, &fleet, false, 0), ["000-n", "002-n", "003-n"]);
}

#[test]
fn a_write_that_has_failed_once_goes_before_those_that_always_do() {
    let (mut agenda, mut fleet) = start(&numbered(500, "l"));
    (0..200).for_each(|second| drop(refuse_all(&mut agenda, &fleet, second)));
    add(&mut fleet, &["x-n"]);
    assert_eq!([200, 202].map(|second| refuse_all(&mut agenda, &fleet, second).remove(0)), ["x-n", "x-n"]);
}

#[test]
fn another_kind_of_write_starts_afresh_and_a_node_that_is_gone_is_forgotten() {
    let (mut agenda, mut fleet) = start(&["a-l", "b-l"]);
    (0..40).for_each(|second| drop(turn(&mut agenda, &fleet, false, second)));
    ["a-l", "b-l"].into_iter().for_each(|node| fleet.set_lease(node, None, None));
    fleet.set_node("a-l", Some((NodeFacts::default(), Duration::ZERO)), at(0));
    fleet.advance(at(0));
    assert_eq!(turn(&mut agenda, &fleet, false, 40), ["a-l"]);
    assert!(agenda.stuck.is_empty() && !agenda.attempts["a-l"].is_retry());
}

#[test]
fn a_refused_deletion_is_no_sign_of_a_finalizer() {
    let (mut agenda, fleet) = start(&["a-l"]);
    let accepted = [(true, 0), (false, 2), (false, 6)].map(|(refused, second)| {
        turn(&mut agenda, &fleet, refused, second);
        agenda.attempts["a-l"].in_vain.accepted
    });
    assert_eq!(accepted, [0, 0, 1]);
}
