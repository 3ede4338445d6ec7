//! The decoders, against input that is malformed, cut short or randomly damaged.

use std::sync::LazyLock;

use nodevouch_evidence::{
    Digest, PublicKey, Received,
    Refusal::{self, *},
    SigningKey,
    projection::Projection,
    receipt::Receipt,
    rudp::{MAX_PAYLOAD, Packet, open_envelope},
};
use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};

use crate::vectors::{EVALUATED, bytes, datagrams, health, key};

/// Returns one of Idunn's signed statements. The first has no release, and the second has one.
fn statement(index: usize) -> Vec<u8> {
    bytes(&health()["vectors"][index]["payload_hex"])
}

/// Returns the captured datagram that carries a statement.
fn data_packet() -> Vec<u8> {
    bytes(&datagrams()[3]["hex"])
}

/// Returns `bytes` with the first `old` replaced by `new`.
fn swap(bytes: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let at = bytes.windows(old.len()).position(|window| window == old).unwrap();
    [&bytes[..at], new, &bytes[at + old.len()..]].concat()
}

fn open(datagram: &[u8]) -> Result<Received, Refusal> {
    open_envelope(Packet::decode(datagram)?.payload)
}

#[test]
fn each_fault_of_form_has_its_reason() {
    let good = statement(0);
    let with_release = statement(1);
    let unsigned = bytes(&health()["vectors"][0]["unsigned_payload_hex"]);
    let long = |length: u16| [&[0xda][..], &length.to_be_bytes(), &vec![b'x'; length.into()]].concat();
    for (bytes, refusal) in [
        (vec![0; 4097], TooLarge),
        (vec![], Truncated),
        (b"GET / HTTP/1.1".to_vec(), Malformed),
        (swap(&good, b"\xa6active", b"\x01"), Malformed),
        ([&swap(&good, b"\xdc\0\x11", b"\xdc\0\x12")[..], &[0xc0]].concat(), Malformed),
        ([&good[..], &[0]].concat(), NonCanonical),
        (swap(&good, b"\xdc\0\x11", b"\xdd\0\0\0\x11"), NonCanonical),
        (swap(&good, b"\xa2ok", b"\xd9\x02ok"), NonCanonical),
        (swap(&good, b"\xa2ok", b"\xc4\x02ok"), NonCanonical),
        (swap(&good, b"\x01\xcf", b"\xcc\x01\xcf"), NonCanonical),
        (swap(&good, b"health.v1", b"health.v2"), WrongSchema),
        (swap(&good, b"\xbdidunn.signed_daemon_health.v1", b"\xbaidunn.signed_daemon_health"), WrongSchema),
        (b"\x92\xb6idunn.daemon_health.v1\xa6active".to_vec(), UnsignedDiagnostic),
        (swap(&good, b"active", b"Active"), InvalidField),
        (swap(&good, b"test-daemon", b"test\ndaemon"), InvalidField),
        (swap(&good, b"\xabtest-daemon", b"\xa1 "), InvalidField),
        (swap(&good, b"\xabtest-daemon", &long(257)), InvalidField),
        (swap(&good, b"\xa2ok", &long(513)), InvalidField),
        (swap(&good, b"\x01\xcf", b"\x00\xcf"), InvalidField),
        (swap(&good, b"\xc0\xc0\xc0", b"\xa1r\xc0\xc0"), InvalidField),
        (swap(&with_release, b"sha256-ab", b"sha256-AB"), InvalidField),
        (swap(&with_release, b"cdcd", b"cdcz"), InvalidField),
        ([&good[..good.len() - 1], &[0xc3]].concat(), InvalidField),
        (swap(&unsigned, b"\xc4\0\xc2", b"\xc0\xc2"), Unsigned),
        (swap(&good, b"\xa7ed25519", b"\xa4none"), Unsigned),
        (unsigned, Unsigned),
    ] {
        assert_eq!(Received::decode(&bytes).err(), Some(refusal), "{}", bytes.escape_ascii());
    }
    assert!(Received::decode(&swap(&swap(&good, b"\xa2ok", &long(512)), b"\xabtest-daemon", &long(256))).is_ok());
}

#[test]
fn whatever_is_cut_short_is_truncated() {
    let statement = statement(1);
    let data = data_packet();
    (0..statement.len())
        .for_each(|end| assert_eq!(Received::decode(&statement[..end]).err(), Some(Truncated), "{end}"));
    (0..data.len()).for_each(|end| assert_eq!(open(&data[..end]).err(), Some(Truncated), "{end}"));
}

#[test]
fn an_envelope_must_agree_with_its_statement() {
    let data = data_packet();
    let packet = Packet::decode(&data).unwrap();
    let with = |old: &[u8], new: &[u8]| open_envelope(&swap(packet.payload, old, new)).err();
    let schema = b"\xbaidunn.signed_daemon_health";
    assert_eq!(with(schema, b"\xbdidunn.signed_daemon_health.v1"), None);
    assert_eq!(with(schema, b"\xb3idunn.daemon_health"), Some(UnsignedDiagnostic));
    assert_eq!(with(schema, b"\xa5other"), Some(WrongSchema));
    // A NUL stands for the MessagePack marker that gives the length of the string after it.
    for old in ["put_raw", "recordKey\u{0}test", "messagepack", "RuntimeId\u{0}test", "health-publisher"] {
        let length = if old.starts_with("record") { 0xab } else { 0xac };
        let old: Vec<u8> = old.bytes().map(|byte| if byte == 0 { length } else { byte }).collect();
        assert_eq!(with(&old, &[&old[..old.len() - 1], b"X"].concat()), Some(WrongEnvelope), "{}", old.escape_ascii());
    }
    assert_eq!(with(b"\xa4tags\x91", &[&b"\xa4tags"[..], &[0x91; 5000]].concat()), Some(Malformed));
    assert_eq!(open(&Packet { payload: &[0; MAX_PAYLOAD + 1], ..packet }.encode()).err(), Some(TooLarge));
}

#[test]
fn a_signature_that_is_an_array_of_integers_is_refused_for_that() {
    let good = statement(0);
    let (fields, signature) = good[..good.len() - 1].split_at(good.len() - 67);
    let integers = signature[2..].iter().flat_map(|&byte| if byte < 0x80 { vec![byte] } else { vec![0xcc, byte] });
    let old = [fields, &[0xdc, 0, 64], &Vec::from_iter(integers), &[0xc2]].concat();
    assert_eq!(Received::decode(&old).err(), Some(SignatureIsArray));
}

/// Replaces a few stretches of `good`. That gets much further into a decoder than noise does.
pub fn damaged(good: Vec<u8>) -> impl Strategy<Value = Vec<u8>> {
    vec((any::<Index>(), 0..3usize, vec(any::<u8>(), 0..3)), 1..4).prop_map(move |edits| {
        edits.into_iter().fold(good.clone(), |mut bytes, (at, removed, inserted)| {
            let at = at.index(bytes.len());
            bytes.splice(at..bytes.len().min(at + removed), inserted);
            bytes
        })
    })
}

/// Returns `key` as base64, PEM or hex, for a `form` of 0, 1 or 2.
fn spelt(key: PublicKey, form: usize) -> String {
    [key.to_string(), key.to_pem(), hex::encode(key.as_bytes())][form].clone()
}

pub fn noise() -> impl Strategy<Value = Vec<u8>> {
    vec(any::<u8>(), 0..300)
}

/// Signed bytes, and the key under which they verify.
struct Signed {
    bytes: Vec<u8>,
    key: PublicKey,
}

static GOOD: LazyLock<Signed> = LazyLock::new(|| Signed { bytes: statement(1), key: key(&health()).public() });
static PROJECTION: LazyLock<Signed> = LazyLock::new(|| Signed {
    bytes: bytes(&health()["projection"]["payload_hex"]),
    key: key(&health()["projection"]).public(),
});
static PRIVATE: LazyLock<String> = LazyLock::new(|| key(&health()).to_pem().to_string());
static RECEIPT: LazyLock<Receipt> = LazyLock::new(|| {
    let fields = concat!(
        r#"{"schema":"nodevouch/startup-receipt@v1","daemon":"maild","author":"daemon","#,
        r#""bootId":"0b6f3c1e-7d52-4c0a-9e1b-2a8d4f6c7e90","activeBootAgeMs":1200,"processId":77,"#,
        r#""processStartTicks":"110","executable":"/usr/bin/mail d","version":"1.4.2""#,
    );
    let digest = Digest::in_domain("nodevouch.startup-receipt.v1", format!("{fields}}}").as_bytes()).to_hex();
    Receipt::parse(format!(r#"{fields},"sha256":"{digest}"}}"#).as_bytes()).unwrap()
});

proptest! {
    #![proptest_config(ProptestConfig { cases: 10_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_frame_but_the_signed_one_verifies(bytes in prop_oneof![4 => damaged(statement(1)), 1 => noise()]) {
        let verifies = Received::decode(&bytes).is_ok_and(|received| received.is_signed_by(&GOOD.key));
        prop_assert_eq!(verifies, bytes == GOOD.bytes);
    }

    #[test]
    fn no_projection_but_the_signed_one_verifies(bytes in damaged(PROJECTION.bytes.clone())) {
        let verified = Projection::verify(&bytes, &PROJECTION.key, "test-daemon", "test.health.v1", EVALUATED);
        prop_assert_eq!(verified.is_ok(), bytes == PROJECTION.bytes);
    }

    #[test]
    fn a_damaged_receipt_is_refused_or_says_what_it_said(bytes in damaged(RECEIPT.encode())) {
        if let Ok(receipt) = Receipt::parse(&bytes) {
            prop_assert_eq!(receipt.encode(), RECEIPT.encode());
        }
    }

    #[test]
    fn a_damaged_private_key_is_never_a_public_one_and_is_never_repeated(bytes in damaged(PRIVATE.as_bytes().into())) {
        let text = String::from_utf8_lossy(&bytes);
        let said = format!("{} {:?}", text.parse::<PublicKey>().unwrap_err(), text.parse::<SigningKey>());
        prop_assert!(!said.contains(&PRIVATE[52..68]));
    }

    #[test]
    fn a_pasted_key_is_refused_or_is_spelt_out_in_the_text((form, bytes) in (0..3usize).prop_flat_map(|form| (Just(form), damaged(spelt(GOOD.key, form).into())))) {
        let text = String::from_utf8_lossy(&bytes);
        if let Ok(key) = text.parse::<PublicKey>() {
            let bare = |text: &str| text.to_lowercase().replace(|c: char| c.is_whitespace() || c == '=', "");
            prop_assert!(bare(&text).contains(&bare(&spelt(key, form))));
        }
    }

    #[test]
    fn a_datagram_is_refused_or_means_exactly_its_bytes(
        bytes in prop_oneof![damaged(data_packet()), damaged(bytes(&datagrams()[0]["hex"])), noise()]
    ) {
        if let Ok(packet) = Packet::decode(&bytes) {
            prop_assert_eq!(packet.encode(), &bytes[..]);
        }
        if let Ok(received) = open(&bytes) {
            prop_assert_eq!(received.is_signed_by(&GOOD.key), received.bytes() == GOOD.bytes);
        }
    }
}
