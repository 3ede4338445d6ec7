//! The reporter's health records, which keep a statement from being admitted twice, and its signed projection.

use std::time::Duration;

use nodevouch_api::NodeReport;
use nodevouch_evidence::{PublicKey, Received, Refusal, SigningKey, State, Statement, projection::Projection};
use nodevouch_model::{Clocks, Moment};
use nodevouch_verify::health::{Admissions, Record};
use serde_json::Value;

use crate::{bytes, object, path, read, round_trip};

/// A reporter starts at this time, which is after every stored statement.
const START: Clocks = Clocks { now: Moment(Duration::ZERO), wall: 1_800_000_000_000 };

fn restored(file: &str) -> Admissions {
    let mut admissions = Admissions::new("n1", START);
    admissions.restore(&round_trip::<Record>(&read(file))).unwrap();
    admissions
}

fn last_statement(file: &str) -> Received {
    Received::decode(&hex::decode(read::<Value>(file)["statement"].as_str().unwrap()).unwrap()).unwrap()
}

#[test]
fn a_restored_record_refuses_what_was_admitted_or_retired_and_admits_what_follows() {
    let mut admissions = restored("n1/health/maild");
    admissions.set_bindings(&object::<NodeReport>("nodereports", "n1").spec.trust_bindings, START);
    let key = SigningKey::load(path("keys/maild.key")).unwrap();
    let later = Clocks { now: Moment(Duration::from_secs(2)), wall: START.wall + 2000 };
    // Each is signed again with a fresh time, so that only the record can refuse it.
    let mut admit = |like: &Received, sequence| {
        let statement = Statement { sequence, observed: later.wall, ..like.claims().clone() };
        admissions.admit(&Received::decode(&statement.sign(&key).unwrap()).unwrap(), later)
    };
    let (last, retired) = (last_statement("n1/health/maild"), last_statement("n1/maild-before-restart"));
    assert_eq!(admit(&last, 1), Err(Refusal::SequenceWentBack));
    assert_eq!(admit(&last, 2), Err(Refusal::Replayed));
    assert_eq!(admit(&retired, 1000), Err(Refusal::IncarnationRetired));
    assert_eq!(admit(&last, 3), Ok(()));
}

#[test]
fn a_record_with_a_release_is_restored_and_its_statement_verifies() {
    restored("n1/health/lab-hooked");
    let statement = last_statement("n1/health/lab-hooked");
    assert!(statement.is_signed_by(&PublicKey::load(path("keys/hooked.key.pub")).unwrap()));
    let claims = statement.claims();
    assert_eq!((&*claims.subject.runtime, claims.state, claims.sequence), ("hooked-n1", State::Active, 126));
    assert_eq!((&*claims.release.as_ref().unwrap().id, claims.deployment.as_deref()), ("2.1", Some("blue")));
}

#[test]
fn the_projection_verifies_and_the_stored_key_signs_it_the_same_again() {
    let (stored, key) = (bytes("n1/projection.msgpack"), SigningKey::load(path("keys/projection.key")).unwrap());
    let served_at = 1_798_586_830_945;
    let projection = Projection::verify(&stored, &key.public(), "hooked", "hooked.v1", served_at).unwrap();
    assert_eq!((projection.state(), &*projection.binding_id, projection.sequence), (State::Active, "lab-hooked", 129));
    assert_eq!(projection.sign(&key, served_at, "aac11e312abe66a7", 1).unwrap(), stored);
}
