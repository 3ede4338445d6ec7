//! Fixtures for times, keys and declarations.

use std::time::Duration;

use nodevouch_api::{DeclarationKey, Kind};
use nodevouch_evidence::SigningKey;
use serde_json::{Value, json};

use crate::{Moment, plan::Declaration};

/// A monotonic time, rounded to milliseconds.
pub fn at(seconds: f64) -> Moment {
    Moment(Duration::from_millis((seconds * 1000.0).round() as u64))
}

/// A wall-clock time, in seconds after an arbitrary start.
pub fn wall(seconds: i64) -> jiff::Timestamp {
    jiff::Timestamp::from_second(1_800_000_000 + seconds).unwrap()
}

/// A declaration with the uid `uid-NAME`, and its key.
pub fn declare(kind: Kind, name: &str, spec: Value) -> (DeclarationKey, Declaration) {
    (DeclarationKey::new(kind, name), Declaration::read(kind, &format!("uid-{name}"), &spec))
}

/// A signing key that is always the same for the same number.
pub fn key(number: u8) -> SigningKey {
    SigningKey::from_seed(&[number; 32])
}

/// The spec of a TrustBinding for daemon `d` and key 1, with these fields changed. A null removes one.
pub fn binding(changes: Value) -> Value {
    let spec = json!({
        "daemon": "d", "healthContract": "c", "sourceRuntime": "d-{node}", "publicKey": key(1).public().to_pem(), "maxSilence": "15s",
    });
    merged(spec, changes)
}

/// Returns `object` with the top-level fields of `changes` added or replaced.
pub fn merged(mut object: Value, changes: Value) -> Value {
    object.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    object
}

/// One variation of a fixture, for tables of test cases.
pub type Change<T> = fn(&mut T);

/// Both clocks, that many seconds after `at(0.0)` and `wall(0)`.
pub fn clocks(seconds: f64) -> crate::Clocks {
    crate::Clocks { now: at(seconds), wall: (wall(0) + at(seconds).0).as_millisecond() as u64 }
}
