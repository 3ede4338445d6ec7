//! Compares the throughput of admission with that of a bare `verify_strict`: `cargo bench --bench admission`.
#![allow(clippy::disallowed_methods, clippy::unwrap_used, reason = "a benchmark reads the clock, and may panic")]

use std::{hint::black_box, process::ExitCode, time::Instant};

use ed25519_dalek::{Signature, VerifyingKey};
use nodevouch_evidence::{Received, SigningKey, State, Statement, Subject};
use nodevouch_model::{Clocks, Moment};
use nodevouch_verify::health::Admissions;
use serde_json::json;

const DAEMONS: u8 = 20;
const STATEMENTS_PER_DAEMON: u64 = 250;
const ROUNDS: usize = 15;
/// The least share of the bare throughput that admission must reach.
const TARGET: f64 = 0.7;
const START: u64 = 1_800_000_000_000;

/// Statements a second, in one round.
struct Throughput {
    admission: f64,
    bare: f64,
}

impl Throughput {
    fn ratio(&self) -> f64 {
        self.admission / self.bare
    }
}

fn main() -> ExitCode {
    let keys: Vec<_> = (0..DAEMONS).map(|n| (format!("daemon-{n}"), SigningKey::from_seed(&[n; 32]))).collect();
    let binding = |(name, key): &(String, SigningKey)| {
        let spec = json!({
            "name": name, "objectUid": name, "daemon": name, "daemonId": name, "healthContract": "acme.health.v1",
            "sourceRuntime": "{node}", "maxSilenceMillis": 60_000, "publicKeys": [key.public().to_string()],
        });
        serde_json::from_value(spec).unwrap()
    };
    let bindings: Vec<_> = keys.iter().map(binding).collect();
    let unsigned = (1..=STATEMENTS_PER_DAEMON).flat_map(|sequence| keys.iter().map(move |daemon| (sequence, daemon)));
    let signed = unsigned.map(|(sequence, (name, key))| {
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
        let admission = per_second(&mut |statement, _| {
            admissions.admit(&Received::decode(statement.bytes()).unwrap(), clocks(2000)).unwrap();
        });
        Throughput { admission, bare }
    };
    let mut rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    rounds.sort_by(|a, b| a.ratio().total_cmp(&b.ratio()));
    let median = &rounds[ROUNDS / 2];
    let Throughput { admission, bare } = median;
    let ratio = median.ratio();
    println!("Admission, from bytes: {admission:.0} a second. Bare verify_strict: {bare:.0} a second.");
    println!("Ratio, the median of {ROUNDS} rounds: {:.0}% (target: {:.0}%)", ratio * 100.0, TARGET * 100.0);
    if ratio >= TARGET { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
