//! The executor's journal, and the drop-in that goes with it.

use nodevouch_api::TransitionProposal;
use nodevouch_control::decision::manifest_digest;
use nodevouch_model::{
    Clocks, Moment, change,
    journal::{JOURNAL, Journal, JournalEvent},
};
use serde_json::{Value, json};

use crate::{BOOT_ID, bytes, object, round_trip};

fn journal(node: &str) -> Journal {
    Journal::parse(&bytes(&format!("{node}/journal.jsonl"))).unwrap()
}

fn lines(node: &str) -> Vec<Value> {
    let text = String::from_utf8(bytes(&format!("{node}/journal.jsonl"))).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn at(time: &str) -> Clocks {
    Clocks { now: Moment::default(), wall: time.parse::<jiff::Timestamp>().unwrap().as_millisecond().unsigned_abs() }
}

#[test]
fn every_event_of_both_journals_is_read_whole() {
    let (first, second) = (lines("n1"), lines("n2"));
    assert_eq!((first.len(), second.len()), (146, 15));
    assert!(matches!(round_trip(&first[0]["event"]), JournalEvent::Checkpoint(_)));
    for line in first.iter().chain(&second) {
        round_trip::<JournalEvent>(&line["event"]);
    }
}

#[test]
fn the_overrides_are_in_force_for_as_long_as_they_say() {
    let standing = journal("n1").state().overrides();
    let held = |unit, boot_id, time| {
        standing.override_on(unit, boot_id, at(time)).map(|held| json!([held.terms, held.holder, held.proposal]))
    };
    let (soon, late) = ("2027-01-01T00:00:00Z", "2099-01-01T00:00:00Z");

    // The first two are only in the checkpoint.
    let explicit = json!([{"desired": "Stopped", "until": "Explicit"}, "proposer", "stop-idle"]);
    assert_eq!(held("lab-idle.service", "another boot", late), Some(explicit));
    let timed = json!([{"desired": "LeaveAlone", "until": late}, "proposer", "leave-alone"]);
    assert_eq!(held("lab-alone.service", "another boot", soon), Some(timed));
    assert_eq!(held("lab-alone.service", BOOT_ID, late), None);
    assert_eq!(held("lab-gone.service", BOOT_ID, late), Some(json!([{"desired": "Stopped"}, "proposer", "stop-gone"])));
    assert_eq!(held("lab-gone.service", "another boot", soon), None);

    let through = standing.override_through("lab-follows.service", BOOT_ID, at(soon));
    assert_eq!(through.map(|(unit, _)| unit), Some("lab-idle.service"));
}

#[test]
fn the_generations_are_kept_and_the_undone_one_is_not_in_force() {
    let second = json!({"LimitNOFILE": "4000", "Nice": "3", "StartLimitBurst": "9"});
    let third = json!({"LimitNOFILE": "4000", "Nice": "3", "ProtectSystem": "strict", "StartLimitBurst": "9"});
    let kept = json!([
        {"number": 1, "parent": 0, "proven": true, "settings": {"LimitNOFILE": "4000"}},
        {"number": 2, "parent": 1, "proven": true, "settings": second},
        {"number": 3, "parent": 2, "proven": false, "settings": third},
    ]);
    let generations = journal("n1").state().overrides().generations("lab-tuned.service");
    assert_eq!(json!(generations), json!({"current": 2, "kept": kept}));
}

/// A drop-in that differs by one byte counts as edited by hand.
#[test]
fn the_current_generation_renders_to_the_stored_drop_in() {
    let generations = journal("n1").state().overrides().generations("lab-tuned.service");
    let rendered = change::render(generations.current, &change::settings(&generations, generations.current));
    assert_eq!(rendered, String::from_utf8(bytes("n1/zz-nodevouch.conf")).unwrap());
    assert_eq!(change::path("lab-tuned.service"), "/etc/systemd/system/lab-tuned.service.d/zz-nodevouch.conf");
}

#[test]
fn the_history_is_the_one_that_the_release_showed() {
    for (node, length) in [("n1", 16), ("n2", 4)] {
        let (journal, shown) = (journal(node), object::<Value>("nodetransitions", node));
        assert_eq!(journal.state().history.len(), length);
        assert_eq!(json!(journal.state().history), shown["status"]["history"]);
    }
}

#[test]
fn the_restart_that_was_soaking_is_still_open() {
    let open = json!(journal("n1").state().in_flight);
    assert_eq!(open["id"], "4702f618-c958-454e-ac0a-67aa7a97ffd2-73");
    assert_eq!(open["intent"], object::<Value>("nodetransitions", "n1")["spec"]["intent"]);
    assert_eq!(open["acted"], 1_067_827_194);
    assert_eq!(open["first"]["invocationId"], "4452d0a9a932495cb16880b493d912d6");
}

#[test]
fn the_node_whose_undo_failed_is_still_blocked() {
    assert_eq!(journal("n1").state().overrides().blocked_by, None);
    assert_eq!(journal("n2").state().overrides().blocked_by.as_deref(), Some("lab-tuned.service"));
}

/// This is what keeps a restore from Git from running a proposal twice.
#[test]
fn the_proposals_that_were_carried_out_are_recognized_by_their_manifests() {
    let journal = journal("n1");
    let carried_out = |name| {
        let proposal: TransitionProposal = object("transitionproposals", name);
        journal.state().has_carried_out(&manifest_digest(name, &proposal.spec))
    };
    for name in ["stop-idle", "leave-alone", "tune-1", "tune-2", "stop-gone", "provision", "breaks"] {
        assert!(carried_out(name), "{name}");
    }
    // It was for n2.
    assert!(!carried_out("blocks"));
}

#[test]
fn a_new_event_continues_the_stored_file() {
    let stored = bytes("n1/journal.jsonl");
    let written = journal("n1").append(JournalEvent::Acted(Moment::from(7))).unwrap();
    assert!(written.starts_with(&stored));
    let added: Value = serde_json::from_slice(&written[stored.len()..]).unwrap();
    assert_eq!(added["previous"], "d603f1ae119b010723d070862c5f9cac74742b5dd76da50b25f004bbe4e0c2aa");
    assert_eq!(JOURNAL, "private/journal.jsonl");
}
