//! Admission beside bare `verify_strict`, on the same statements: `cargo bench --bench admission`.
#![allow(clippy::disallowed_methods, clippy::unwrap_used, reason = "a benchmark reads the clock, and may panic")]

use std::{hint::black_box, process::ExitCode, time::Instant};

use ed25519_dalek::{Signature, VerifyingKey};
use nodevouch_evidence::{Received, SigningKey, State, Statement, Subject};
use nodevouch_model::{Clocks, Moment};
use nodevouch_verify::health::Admissions;
use serde_json::json;

const DAEMONS: u8 = 20;
const BEATS: u64 = 250;
const ROUNDS: usize = 15;
const TARGET: f64 = 0.7;
const START: u64 = 1_800_000_000_000;

fn main() -> ExitCode {
    let keys: Vec<_> = (0..DAEMONS).map(|n| (format!("daemon-{n}"), SigningKey::from_seed(&[n; 32]))).collect();
    let binding = |(name, key): &(String, SigningKey)| {
        let proof = json!({
            "name": name, "objectUid": name, "daemon": name, "daemonId": name, "healthContract": "acme.health.v1",
            "sourceRuntime": "{node}", "maxSilenceMillis": 60_000, "publicKeys": [key.public().to_string()],
        });
        serde_json::from_value(proof).unwrap()
    };
    let bindings: Vec<_> = keys.iter().map(binding).collect();
    let beats = (1..=BEATS).flat_map(|sequence| keys.iter().map(move |daemon| (sequence, daemon)));
    let signed = beats.map(|(sequence, (name, key))| {
        let statement = Statement {
            subject: Subject::new(name, "acme.health.v1", "n1").unwrap(),
            state: State::Active,
            detail: "queue: 0".into(),
            incarnation: "00000000-0000-4000-8000-000000000001".into(),
            sequence,
            observed: START + 1500 + sequence,
            release: None,
            deployment: None,
        };
        let key_alone = VerifyingKey::from_bytes(key.public().as_bytes()).unwrap();
        (Received::decode(&statement.sign(key).unwrap()).unwrap(), key_alone)
    });
    let signed: Vec<_> = signed.collect();
    let per_second = |work: &mut dyn FnMut(&Received, &VerifyingKey)| {
        let began = Instant::now();
        signed.iter().for_each(|(statement, key)| work(black_box(statement), key));
        signed.len() as f64 / began.elapsed().as_secs_f64()
    };
    let round = |_| {
        let clocks = |millis| Clocks { now: Moment(std::time::Duration::from_millis(millis)), wall: START + millis };
        let mut admissions = Admissions::new("n1", clocks(0));
        admissions.set_bindings(&bindings, clocks(0));
        let bare = per_second(&mut |statement, key| {
            let (message, signature) = statement.signed_parts();
            key.verify_strict(message, &Signature::from_slice(signature).unwrap()).unwrap();
        });
        let whole = per_second(&mut |statement, _| {
            admissions.admit(&Received::decode(statement.bytes()).unwrap(), clocks(2000)).unwrap();
        });
        (whole / bare, whole, bare)
    };
    let mut rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    rounds.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (ratio, whole, bare) = rounds[ROUNDS / 2];
    println!("Admission, from bytes: {whole:.0} a second. Bare verify_strict: {bare:.0} a second.");
    println!("Ratio, the median of {ROUNDS} rounds: {:.0}% (target: {:.0}%)", ratio * 100.0, TARGET * 100.0);
    if ratio >= TARGET { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
