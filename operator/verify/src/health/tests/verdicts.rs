//! Tests of a binding's verdict as statements, keys, releases and clocks change.

use nodevouch_api::Reason::*;
use nodevouch_evidence::KeyError;
use nodevouch_model::facts::{KeyFile, Ownership};

use super::*;

#[test]
fn each_state_has_its_verdict_and_silence_is_counted_from_the_observation() {
    let mut world = World::new(json!({}));
    assert_eq!([world.advance(14.9), world.advance(0.1)], [AwaitingHealth, HealthSilent]);
    for (state, reason) in [
        (State::Warming, HealthWarming),
        (State::Degraded, HealthDegraded),
        (State::Failed, HealthFailed),
        (State::Active, HealthActive),
    ] {
        world
            .send_edited(1, |statement| {
                statement.state = state;
                statement.observed -= 5000;
            })
            .unwrap();
        assert_eq!((world.reason(), world.projected()), (reason, Some(state)));
    }
    assert_eq!(world.admissions.deadline(), Some(at(world.second + 10.0)));
    assert_eq!((world.advance(9.9), world.projected()), (HealthActive, Some(State::Active)));
    assert_eq!((world.advance(0.1), world.projected(), world.admissions.deadline()), (HealthSilent, None, None));
}

#[test]
fn heartbeats_change_no_finding_and_are_saved_once_a_minute_but_changes_are_saved_at_once() {
    let mut world = World::healthy();
    let save = |world: &mut World| world.admissions.take_unsaved(at(world.second)).len();
    assert_eq!(save(&mut world), 1);
    let mut saves = 0;
    for _ in 0..600 {
        world.second += 1.0;
        world.heartbeat(1).unwrap();
        assert!(!world.admissions.has_changes() && world.take_findings() == 0);
        saves += save(&mut world);
    }
    assert_eq!(saves, 10);
    world.send_edited(1, |statement| statement.state = State::Failed).unwrap();
    assert_eq!((world.admissions.has_changes(), save(&mut world), save(&mut world)), (true, 1, 0));
    let sizes = (0..200).map(|incarnation| {
        world.second += 0.001;
        world.send_edited(1, |statement| statement.incarnation = format!("{incarnation:03}")).unwrap();
        serde_json::to_string(&world.admissions.take_unsaved(at(world.second))[0].1).unwrap().len()
    });
    let sizes: Vec<_> = sizes.collect();
    assert_eq!(sizes[64], sizes[199]);
}

#[test]
fn a_key_rotates_with_no_change_of_verdict_and_the_old_one_is_refused_once_removed() {
    let mut world = World::healthy();
    world.bind(&[("b", json!({"nextPublicKey": public(2)}))]);
    assert_eq!((world.advance(1.0), world.heartbeat(1), world.advance(1.0)), (HealthActive, Ok(()), HealthActive));
    world.send_edited(2, |statement| statement.incarnation = "two".into()).unwrap();
    world.bind(&[("b", json!({"publicKey": public(2)}))]);
    assert_eq!(world.advance(1.0), HealthActive);
    assert_eq!(world.findings["b"].health.as_ref().unwrap().signed_by, Some(public(2)));
    assert_eq!(world.send_edited(1, |statement| statement.incarnation = "three".into()), Err(Refusal::WrongKey));

    world.bind(&[("b", json!({"publicKey": public(3)}))]);
    assert_eq!((world.reason(), world.projected()), (HealthVoided, None));
    world.bind(&[("b", json!({"publicKey": public(2)}))]);
    assert_eq!([world.reason(), world.advance(14.0)], [HealthVoided, HealthSilent], "what was voided stays so");
}

#[test]
fn a_release_that_is_no_longer_listed_is_voided_and_an_edit_judges_the_last_statement_anew() {
    let mut world = World::new(json!({"releases": [listed("1", None)]}));
    world.send_edited(1, from_release("1", None)).unwrap();
    world.bind(&[("b", json!({"releases": [listed("2", None), listed("1", None)]}))]);
    assert_eq!(world.reason(), HealthActive);
    world.bind(&[("b", json!({"releases": [listed("2", None)]}))]);
    assert_eq!((world.reason(), world.projected()), (HealthVoided, None));

    let mut world = World::healthy();
    world.advance(5.0);
    for (changes, reason) in [
        (json!({"maxSilence": "6s"}), HealthActive),
        (json!({"maxSilence": "5s"}), HealthSilent),
        (json!({"healthContract": "v2"}), AwaitingHealth),
        (json!({}), AwaitingHealth),
    ] {
        world.bind(&[("b", changes)]);
        assert_eq!(world.reason(), reason);
    }
}

#[test]
fn a_clock_step_either_way_is_unknown_until_the_next_statement_and_opens_no_replay() {
    for step in [600_000, -600_000] {
        let mut world = World::healthy();
        let old = world.signed(1, |_| {});
        world.send(&old).unwrap();
        world.stepped = step;
        assert_eq!((world.advance(1.0), world.projected()), (ClockStepped, None));
        assert_eq!(world.send_edited(1, |statement| statement.observed -= 1001), Err(Refusal::TimeWentBack));
        assert_eq!(world.send_edited(1, |statement| statement.sequence = 1), Err(Refusal::SequenceWentBack));
        assert_eq!((world.heartbeat(1), world.reason()), (Ok(()), HealthActive));
        for _ in 0..620 {
            world.advance(1.0);
            assert!(world.send(&old).is_err());
        }
        assert_eq!(world.reason(), HealthSilent);
    }
}

#[test]
fn a_statement_that_is_the_first_sign_of_a_step_is_admitted_and_slewing_is_no_step() {
    let mut world = World::healthy();
    for step in [-600_000, 1_200_000] {
        world.stepped += step;
        world.second += 0.5;
        assert_eq!((world.heartbeat(1), world.reason()), (Ok(()), HealthActive));
    }
    for _ in 0..10 {
        world.stepped -= 83;
        assert_eq!(world.advance(1.0), HealthActive);
    }
}

#[test]
fn a_daemon_is_not_blamed_for_the_reporters_own_faults() {
    let mut world = World::healthy();
    world.second += 60.0;
    assert_eq!(world.reason(), AwaitingHealth);
    world.second += 60.0;
    assert_eq!(world.reason(), HealthSilent, "one stall is excused for each statement");

    world.admissions.set_fault(Some(SocketUnavailable.into()));
    assert_eq!((world.reason(), world.heartbeat(1), world.reason()), (SocketUnavailable, Ok(()), HealthActive));
    world.admissions.set_fault(Some(SocketReplaced.into()));
    assert_eq!([world.reason(), world.advance(20.0)], [SocketReplaced; 2]);
    world.admissions.set_fault(None);
    assert_eq!(world.reason(), AwaitingHealth);

    world.restart(&[]);
    world.bind(&[("b", json!({"maxSilence": "1s"}))]);
    assert_eq!(
        [world.advance(2.5), world.advance(0.01)],
        [AwaitingHealth, HealthSilent],
        "it counted while it was deaf"
    );
}

#[test]
fn a_nodes_own_key_counts_only_from_a_valid_file_that_only_root_can_change() {
    let mut world = World::new(json!({"publicKey": null, "keyFrom": {"hostPath": "/etc/key.pub"}}));
    let found = |key: Result<_, _>, uid, mode| {
        Ok(KeyFile::Found {
            key: key.map(Box::new),
            labelled: true,
            path_steps: vec![Ownership { path: "/etc".into(), uid, gid: 0, mode }],
        })
    };
    let own = |number| found(Ok(key(number).public()), 0, 0o40755);
    let bare = |modes: [u32; 2]| {
        let path_steps = modes.map(|mode| Ownership { path: "/etc".into(), uid: 0, gid: 0, mode }).into();
        Ok(KeyFile::Found { key: Ok(key(1).public().into()), labelled: false, path_steps })
    };
    for (file, reason, admission) in [
        (bare([0o40755, 0o100644]), AwaitingHealth, Ok(())),
        (bare([0o40755, 0o100600]), KeyFileInvalid, Err(Refusal::KeyUnavailable)),
        (bare([0o40700, 0o100644]), KeyFileInvalid, Err(Refusal::KeyUnavailable)),
        (Ok(KeyFile::Missing), KeyFileMissing, Err(Refusal::KeyUnavailable)),
        (own(1), AwaitingHealth, Ok(())),
        (own(1), HealthActive, Ok(())),
        (own(2), HealthVoided, Err(Refusal::WrongKey)),
        (own(1), HealthVoided, Ok(())),
        (found(Ok(key(1).public()), 7, 0o40755), KeyFileUntrusted, Err(Refusal::KeyUnavailable)),
        (found(Ok(key(1).public()), 0, 0o41777), KeyFileUntrusted, Err(Refusal::KeyUnavailable)),
        (found(Err(KeyError::Weak), 0, 0o40755), KeyFileInvalid, Err(Refusal::WeakKey)),
        (Ok(KeyFile::NotRegular), KeyFileInvalid, Err(Refusal::KeyUnavailable)),
        (Err(AccessDenied.into()), AccessDenied, Err(Refusal::KeyUnavailable)),
    ] {
        world.admissions.set_key_files(|_| file.clone(), world.clocks());
        assert_eq!((world.reason(), world.heartbeat(1)), (reason, admission));
        assert_eq!(world.projected().is_some(), admission.is_ok());
    }
}

#[test]
fn several_runtimes_project_as_their_worst_and_only_while_all_are_heard() {
    let mut world = World::healthy();
    world.bind(&[("b", json!({})), ("twin", json!({"sourceRuntime": "twin-{node}"}))]);
    assert_eq!(world.projected(), None);
    world
        .send_edited(1, |statement| {
            statement.subject.runtime = "twin-n1".into();
            statement.state = State::Degraded;
        })
        .unwrap();
    assert_eq!(world.projected(), Some(State::Degraded));
    assert_eq!(world.projection("other"), None);

    // The worst statement is now the other runtime's, which Idunn's consumers would refuse as older than the last.
    world.advance(1.0);
    world.send_edited(1, |statement| statement.subject.runtime = "twin-n1".into()).unwrap();
    assert_eq!(world.projected(), None);
    world.advance(1.0);
    world.heartbeat(1).unwrap();
    assert_eq!(world.projected(), Some(State::Active));
}
