//! Tests of which statements are refused, and that a refusal changes nothing.

use ed25519_dalek::Signer;
use nodevouch_evidence::Refusal::*;

use super::*;
use crate::health::admissions::MAX_CHAINS;

/// Returns a statement signed with key 1 over a frame in which `new` overwrites the start of `old`. With
/// `in_statement`, the statement's own bytes get the same edit.
fn resigned(world: &mut World, old: &[u8], new: &[u8], in_statement: bool) -> Vec<u8> {
    let swap = |bytes: &mut [u8]| {
        let at = bytes.windows(old.len()).position(|window| window == old).unwrap();
        bytes[at..][..new.len()].copy_from_slice(new);
    };
    let mut bytes = world.signed(1, |_| {});
    let mut frame = Received::decode(&bytes).unwrap().signed_parts().0.to_vec();
    swap(&mut frame);
    if in_statement {
        swap(&mut bytes);
    }
    let signature = bytes.len() - 65..bytes.len() - 1;
    bytes[signature].copy_from_slice(&ed25519_dalek::SigningKey::from_bytes(&[1; 32]).sign(&frame).to_bytes());
    bytes
}

#[test]
fn each_wrong_statement_has_its_own_reason_and_changes_nothing() {
    let mut world = World::new(json!({}));
    world.bind(&[("b", json!({})), ("e", json!({"daemonId": "e", "publicKey": public(2)}))]);
    let retired = world.signed(1, |statement| statement.incarnation = "zero".into());
    world.send(&retired).unwrap();
    world.advance(1.0);
    let [earlier, last] = [(); 2].map(|()| world.signed(1, |_| {}));
    assert_eq!((world.send(&earlier), world.send(&last), world.advance(1.0)), (Ok(()), Ok(()), Reason::HealthActive));
    let now = world.clocks().wall;
    let signer = key(1).public().signer_id();
    let failed = |edit: fn(&mut Statement)| {
        move |statement: &mut Statement| {
            statement.state = State::Failed;
            edit(statement);
        }
    };
    let cases = [
        (world.signed(3, failed(|_| {})), WrongKey),
        (world.signed(2, failed(|_| {})), OtherDaemonsKey),
        (resigned(&mut world, signer.as_bytes(), b"ffff", true), WrongSignerId),
        (resigned(&mut world, b"signed_daemon", b"SIGNED", false), BadSignature),
        (resigned(&mut world, b"gamecult.provider", b"GAME", false), BadSignature),
        (world.signed(1, failed(|s| s.subject.daemon = "x".into())), UnknownDaemon),
        (world.signed(1, failed(|s| s.subject.contract = "x".into())), WrongContract),
        (world.signed(1, failed(|s| s.subject.runtime = "x-n1".into())), WrongRuntime),
        (world.signed(1, failed(|s| s.subject.runtime = "d-n2".into())), WrongNode),
        (world.signed(1, from_release("1", None)), WrongRelease),
        (world.signed(1, failed(|s| s.deployment = Some("x".into()))), WrongDeployment),
        (world.signed(1, failed(|s| s.observed += 1001)), FromTheFuture),
        (world.signed(1, failed(|s| s.observed = u64::MAX)), FromTheFuture),
        (world.signed(1, failed(|s| s.observed -= 15_000)), Stale),
        (world.signed(1, failed(|s| s.observed -= 3000)), BeforeReporterStarted),
        (world.signed(1, failed(|s| s.observed -= 1001)), TimeWentBack),
        (
            world.signed(
                1,
                failed(|s| {
                    s.observed -= 1000;
                    s.incarnation = "two".into();
                }),
            ),
            TimeWentBack,
        ),
        (world.signed(1, failed(|s| s.incarnation = "zero".into())), IncarnationRetired),
        (retired, IncarnationRetired),
        (earlier, SequenceWentBack),
        (last, Replayed),
    ];
    let state = |world: &mut World| {
        let projection = world.projection("c");
        (format!("{:?}", world.admissions.chains), world.admissions.deadline(), world.outcome(), projection)
    };
    let before = state(&mut world);
    for (bytes, refusal) in cases {
        assert_eq!(world.send(&bytes), Err(refusal));
        assert_eq!(state(&mut world), before, "{refusal}");
    }
    assert_eq!(world.send_edited(1, |statement| statement.observed = now - 1000), Ok(()), "time may stand still");
    assert_eq!(world.send_edited(1, |statement| statement.observed = now + 1000), Ok(()));
}

#[test]
fn a_release_must_equal_one_entry_as_a_whole() {
    let mut world = World::new(json!({"releases": [listed("1", Some("blue")), listed("2", None)]}));
    let mixed = |statement: &mut Statement| {
        from_release("1", Some("blue"))(statement);
        statement.release.as_mut().unwrap().commit = "2".repeat(40);
    };
    assert_eq!(
        [world.heartbeat(1), world.send_edited(1, mixed), world.send_edited(1, from_release("3", None))],
        [Err(WrongRelease); 3]
    );
    for (id, deployment) in [("1", None), ("1", Some("green")), ("2", Some("blue"))] {
        assert_eq!(world.send_edited(1, from_release(id, deployment)), Err(WrongDeployment));
    }
    assert_eq!(
        [world.send_edited(1, from_release("1", Some("blue"))), world.send_edited(1, from_release("2", None))],
        [Ok(()); 2]
    );
}

#[test]
fn forgeries_change_no_verdict_and_the_message_of_a_silence_names_the_last_refusal() {
    let mut world = World::healthy();
    let mut changes = 0;
    for tick in 1..=1000 {
        world.second += 0.1;
        let forged =
            if tick % 3 == 0 { world.heartbeat(3) } else { world.send_edited(3, |s| s.subject.contract = "x".into()) };
        assert!(forged.is_err());
        changes += world.take_findings();
        assert_eq!(world.reason(), if tick < 150 { Reason::HealthActive } else { Reason::HealthSilent }, "{tick}");
    }
    assert!(changes <= 4, "{changes} changes of the report in 100 s");
    world.heartbeat(3).unwrap_err();
    world.advance(80.0);
    assert!(world.outcome().message().contains("in 15 s; the last was refused as WrongKey: it is signed by"));
}

#[test]
fn nothing_that_a_killed_reporter_admitted_is_admitted_again() {
    let mut world = World::healthy();
    let ahead = world.signed(1, |statement| statement.observed += 1000);
    world.send(&ahead).unwrap();
    world.restart(&[]);
    assert_eq!((world.send(&ahead), world.reason()), (Err(BeforeReporterStarted), Reason::AwaitingHealth));
    world.advance(Admissions::STARTUP_DELAY.as_secs_f64());
    assert_eq!(world.heartbeat(1), Ok(()));
}

#[test]
fn a_record_prevents_replay_and_never_counts_as_health_even_if_the_clock_went_back() {
    let mut world = World::healthy();
    world.advance(1.0);
    let last = world.signed(1, |statement| statement.incarnation = "two".into());
    world.send(&last).unwrap();
    let records = world.admissions.take_unsaved(at(world.second));
    world.stepped = -5000;
    world.restart(&records);
    assert_eq!((world.advance(2.0), world.projected()), (Reason::AwaitingHealth, None));
    assert_eq!(world.heartbeat(1), Err(IncarnationRetired));
    world.advance(3.0);
    assert_eq!(world.send(&last), Err(Replayed));
    assert_eq!(world.send_edited(1, |s| (s.incarnation, s.observed) = ("two".into(), s.observed - 2000)), Ok(()));

    let stored = serde_json::to_string(&records[0].1).unwrap();
    for damaged in [stored.replace("dc0011", "dc0010"), stored.replace("6f6e", "6f6f"), stored.replace(":1,", ":2,")] {
        assert!(world.admissions.restore(&serde_json::from_str(&damaged).unwrap()).is_err(), "{damaged}");
    }
}

#[test]
fn a_binding_that_is_deleted_and_created_again_still_refuses_a_replay() {
    let mut world = World::new(json!({}));
    let statement = world.signed(1, |_| {});
    world.send(&statement).unwrap();
    world.bind(&[]);
    world.stepped = -5000;
    world.bind(&[("b", json!({}))]);
    world.advance(5.0);
    assert_eq!(
        (world.send(&statement), world.advance(0.1), world.heartbeat(1)),
        (Err(Replayed), Reason::AwaitingHealth, Ok(()))
    );
}

#[test]
fn chains_are_bounded_and_one_that_was_dropped_leaves_a_floor() {
    let mut world = World::new(json!({}));
    let bind =
        |world: &mut World, number: usize| world.bind(&[("b", json!({"healthContract": format!("{number:04}")}))]);
    let statements = (0..MAX_CHAINS + 2).map(|number| {
        bind(&mut world, number);
        world.second += 0.001;
        let statement = world.signed(1, |statement| statement.subject.contract = format!("{number:04}"));
        world.send(&statement).map(|()| statement).unwrap()
    });
    let statements: Vec<_> = statements.collect();
    assert_eq!(world.admissions.chains.len(), MAX_CHAINS + 1);
    bind(&mut world, 0);
    assert_eq!(world.send(&statements[0]), Err(Replayed));
}

#[test]
fn two_bindings_for_one_subject_admit_nothing() {
    let mut world = World::healthy();
    world.bind(&[("b", json!({})), ("rival", json!({"sourceRuntime": "d-n1", "publicKey": public(2)}))]);
    assert_eq!([world.heartbeat(1), world.heartbeat(2)], [Err(BindingConflict); 2]);
    assert_eq!((world.advance(20.0), world.projected()), (Reason::BindingConflict, None));
    assert!(world.findings["rival"].outcome.message().starts_with("TrustBinding b has"));
    world.bind(&[("b", json!({}))]);
    assert_eq!(
        (world.reason(), world.heartbeat(1), world.reason()),
        (Reason::AwaitingHealth, Ok(()), Reason::HealthActive)
    );
}
