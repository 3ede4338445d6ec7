//! Statements, projections and datagrams, against the test vectors that Idunn's own code made.

use nodevouch_evidence::{
    Digest, PublicKey, Received, Release, SigningKey, State, Statement, Subject,
    projection::{Admission, Projection, Rejection},
    rudp::{Packet, open_envelope},
};
use serde_json::Value;

/// Returns the vectors of statements and of a projection.
pub fn health() -> Value {
    serde_json::from_str(include_str!("../vectors/signed-health.json")).unwrap()
}

/// Returns the captured RUDP datagrams.
pub fn datagrams() -> Vec<Value> {
    let capture: Value = serde_json::from_str(include_str!("../vectors/rudp-capture.json")).unwrap();
    capture["datagrams"].as_array().unwrap().clone()
}

pub fn bytes(hex: &Value) -> Vec<u8> {
    hex::decode(hex.as_str().unwrap()).unwrap()
}

/// Returns the key whose seed is in `holder`.
pub fn key(holder: &Value) -> SigningKey {
    SigningKey::from_seed(&bytes(&holder["seed_hex"]).try_into().unwrap())
}

#[test]
fn statements_are_signed_and_read_byte_for_byte_as_idunn_does() {
    let health = health();
    let key = key(&health);
    assert_eq!(key.public(), health["public_key_hex"].as_str().unwrap().parse::<PublicKey>().unwrap());
    assert_eq!(key.public().signer_id(), health["signer_identity_id"]);
    for vector in health["vectors"].as_array().unwrap() {
        let maybe = |name: &str| vector["fields"][name].as_str();
        let text = |name| maybe(name).unwrap();
        let number = |name: &str| vector["fields"][name].as_u64().unwrap();
        let statement = Statement {
            subject: Subject::new(text("daemon_id"), text("health_contract"), text("source_runtime_id")).unwrap(),
            state: text("state").parse().unwrap(),
            detail: text("detail").into(),
            incarnation: text("publisher_incarnation_id").into(),
            sequence: number("publisher_sequence"),
            observed: number("observed_at_unix_millis"),
            release: maybe("release_id")
                .map(|id| Release::new(id, text("release_witness_sha256"), text("source_commit")).unwrap()),
            deployment: maybe("deployment_id").map(Into::into),
        };
        let payload = bytes(&vector["payload_hex"]);
        assert_eq!(statement.sign(&key).unwrap(), payload);
        let received = Received::decode(&payload).unwrap();
        assert!(received.claims() == &statement && received.is_signed_by(&key.public()));
        assert_eq!(received.signed_parts(), (&*bytes(&vector["signed_bytes_hex"]), &*bytes(&vector["signature_hex"])));
        assert_eq!(received.digest().to_tagged(), vector["signed_health_sha256"]);
    }
}

pub const EVALUATED: u64 = 1_767_225_601_000;
const EXPIRES: u64 = 1_767_225_660_000;

#[test]
fn a_projection_is_signed_byte_for_byte_as_idunn_does() {
    let health = health();
    let digest = |digit: &str| Digest::from_tagged(&format!("sha256-{}", digit.repeat(64))).unwrap();
    let statement = Received::decode(&bytes(&health["vectors"][0]["payload_hex"])).unwrap();
    let admission = Admission {
        admitted: 1_767_225_600_010,
        binding_id: "root/test-daemon".into(),
        binding_digest: digest("1"),
        digest: digest("2"),
        expires: EXPIRES,
    };
    let key = key(&health["projection"]);
    let incarnation = "00000000-0000-4000-8000-000000000002";
    let signed = Projection::new(&statement, admission).sign(&key, EVALUATED, incarnation, 1).unwrap();
    assert_eq!(signed, bytes(&health["projection"]["payload_hex"]));
}

#[test]
fn a_projection_holds_only_for_its_key_its_subject_and_its_time() {
    let health = health();
    let good = bytes(&health["projection"]["payload_hex"]);
    let pinned = key(&health["projection"]).public();
    let verify = |bytes: &[u8], key, daemon, now| {
        Projection::verify(bytes, key, daemon, "test.health.v1", now).map(|projection| projection.state())
    };
    let other = key(&health).public();
    assert_eq!(verify(&good, &pinned, "test-daemon", EXPIRES - 1), Ok(State::Active));
    assert_eq!(verify(&good, &pinned, "test-daemon", EXPIRES), Err(Rejection::Expired));
    assert_eq!(verify(&good, &pinned, "test-daemon", EVALUATED - 30_001), Err(Rejection::FromTheFuture));
    assert_eq!(verify(&good, &pinned, "other", EVALUATED), Err(Rejection::WrongSubject));
    assert_eq!(verify(&good, &other, "test-daemon", EVALUATED), Err(Rejection::WrongKey));
    for index in 0..good.len() {
        let mut altered = good.clone();
        altered[index] ^= 1;
        assert!(verify(&altered, &pinned, "test-daemon", EVALUATED).is_err(), "byte {index}");
    }
}

#[test]
fn the_captured_datagrams_are_read_and_written_back_and_carry_their_statement() {
    for datagram in datagrams() {
        let bytes = bytes(&datagram["hex"]);
        let packet = Packet::decode(&bytes).unwrap();
        assert_eq!(format!("{:?}", packet.kind), datagram["type"]);
        assert_eq!(packet.channel, datagram["channel"].as_str().unwrap().as_bytes());
        let numbers = [packet.flags.into(), packet.sequence, packet.ack, packet.ack_mask].map(Value::from);
        assert_eq!(numbers, ["flags", "sequence", "ack", "ack_mask"].map(|name| datagram[name].clone()));
        assert_eq!(packet.encode(), bytes);
    }
    let data = bytes(&datagrams()[3]["hex"]);
    let statement = open_envelope(Packet::decode(&data).unwrap().payload).unwrap();
    assert_eq!(statement.bytes(), bytes(&health()["vectors"][1]["payload_hex"]));
}
