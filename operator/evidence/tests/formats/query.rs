//! The snapshot query's messages, against a capture of Idunn's real client and server, and against damaged bytes.

use nodevouch_evidence::{
    query::{QueryError, Record, Request},
    rudp::{Connection, Kind, Packet},
};
use proptest::{collection::btree_set, option, prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::{
    decoders::{damaged, noise},
    vectors::bytes,
};

fn capture() -> Value {
    serde_json::from_str(include_str!("../vectors/snapshot-query.json")).unwrap()
}

/// Returns the message that one side of a captured exchange has sent.
fn message(exchange: &Value, from: &str) -> Vec<u8> {
    let datagrams = exchange["datagrams"].as_array().unwrap().iter().filter(|datagram| datagram["from"] == from);
    let payload = |datagram: &Value| {
        let datagram = bytes(&datagram["hex"]);
        let packet = Packet::decode(&datagram).unwrap();
        assert_eq!((packet.connection, packet.encode()), (Connection::Query, datagram.clone()));
        if packet.kind == Kind::Data { packet.payload.to_vec() } else { Vec::new() }
    };
    datagrams.flat_map(payload).collect()
}

/// The three records that the real server had.
fn records() -> Vec<Record> {
    let record = |document: &Value| {
        let [key, stored_at, payload] =
            ["recordKey", "storedAt", "payload"].map(|field| document[field].as_str().unwrap());
        Record { key: key.into(), stored_at: stored_at.into(), bytes: hex::decode(&payload["hex:".len()..]).unwrap() }
    };
    capture()["exchanges"]["threeFragmented"]["response"]["documents"].as_array().unwrap().iter().map(record).collect()
}

#[test]
fn each_captured_request_gets_the_real_servers_response_byte_for_byte() {
    for (name, exchange) in capture()["exchanges"].as_object().unwrap() {
        assert_eq!(
            Request::decode(&message(exchange, "client")).unwrap().answer(&records()),
            message(exchange, "server"),
            "{name}"
        );
    }
}

#[test]
fn each_hand_made_request_is_answered_or_refused_as_by_the_real_server() {
    let errors = [
        ("duplicate key", QueryError::InvalidFilter),
        ("other message", QueryError::OtherMessage),
        ("not a message", QueryError::Malformed),
    ];
    for (name, exchange) in capture()["handMadeRequestsToTheRealServer"].as_object().unwrap() {
        let expected = errors
            .iter()
            .find(|(failing, _)| failing == name)
            .map_or(Ok(bytes(&exchange["response"])), |(_, error)| Err(*error));
        assert_eq!(
            Request::decode(&bytes(&exchange["request"])).map(|request| request.answer(&records())),
            expected,
            "{name}"
        );
    }
}

fn encode(request: &Value) -> Vec<u8> {
    rmp_serde::to_vec_named(request).unwrap()
}

#[test]
fn a_blank_id_a_blank_entry_an_array_and_deep_nesting_are_refused() {
    let schema = "cultnet.snapshot_request.v0";
    let nested = (0..100).fold(json!(1), |inner, _| json!([inner]));
    for (request, error) in [
        (json!({"schemaVersion": schema, "messageId": " "}), QueryError::BlankMessageId),
        (json!({"schemaVersion": schema, "messageId": "m", "schemaIds": [""]}), QueryError::InvalidFilter),
        (json!([schema, "m", null, null]), QueryError::Malformed),
        (json!({"schemaVersion": schema, "messageId": "m", "more": nested}), QueryError::Malformed),
    ] {
        assert_eq!(Request::decode(&encode(&request)), Err(error));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 5000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_damaged_request_is_refused_or_gets_no_record_that_it_does_not_name(
        request in prop_oneof![4 => damaged(message(&capture()["exchanges"]["one"], "client")), 1 => noise()],
    ) {
        let has = |bytes: &[u8], text: &str| bytes.windows(text.len()).any(|window| window == text.as_bytes());
        let record = Record { key: "some other key".into(), stored_at: String::new(), bytes: Vec::new() };
        if let Ok(decoded) = Request::decode(&request) {
            prop_assert!(has(&request, "cultnet.snapshot_request.v0"));
            prop_assert!(has(&request, "recordKeys") <= !has(&decoded.answer([&record]), &record.key));
        }
    }

    #[test]
    fn a_response_has_the_requests_id_and_exactly_the_records_that_it_asks_for(
        id in "\\S\\PC{0,40}", stored in btree_set("[a-e]", 0..5), wanted in option::of(btree_set("[a-g]", 0..5)),
    ) {
        let records: Vec<_> = stored.iter().map(|key| Record { key: key.clone(), stored_at: String::new(), bytes: Vec::new() }).collect();
        let request = json!({"schemaVersion": "cultnet.snapshot_request.v0", "messageId": id, "recordKeys": wanted});
        #[derive(serde::Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Response { message_id: String, documents: Vec<Document> }
        #[derive(serde::Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Document { record_key: String }
        let response: Response = rmp_serde::from_slice(&Request::decode(&encode(&request)).unwrap().answer(&records)).unwrap();
        let expected = stored.iter().filter(|key| wanted.as_ref().is_none_or(|wanted| wanted.contains(*key)));
        prop_assert!(response.documents.iter().map(|document| &document.record_key).eq(expected));
        prop_assert_eq!(response.message_id, id);
    }
}
