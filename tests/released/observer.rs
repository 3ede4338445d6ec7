//! The observer link. During an upgrade, a reporter and an executor of different versions share it.

use nodevouch_execute::session::Session;
use nodevouch_model::observer::{Frame, Request};
use serde_json::{Value, json};

use crate::{BOOT_ID, bytes, round_trip};

/// Splits a stream into its messages, each of which follows its length in four bytes.
fn messages(file: &str) -> Vec<Vec<u8>> {
    let stream = bytes(file);
    let (mut rest, mut messages) = (&stream[..], Vec::new());
    while let Some((length, body)) = rest.split_first_chunk() {
        let (message, after) = body.split_at(u32::from_be_bytes(*length) as usize);
        messages.push(message.to_vec());
        rest = after;
    }
    messages
}

#[test]
fn an_executor_accepts_the_session_of_a_released_reporter() {
    let (mut session, mut snapshots) = (None, Vec::new());
    for message in messages("observer/frames.bin") {
        let frame: Frame = round_trip(&serde_json::from_slice(&message).unwrap());
        let session = session.get_or_insert_with(|| Session::new(1, frame.monotonic));
        if let Some(snapshot) = &frame.snapshot {
            session.ask(snapshot.taken);
        }
        let observed = session.receive(&message, frame.monotonic).unwrap();
        snapshots.push(json!(observed.as_ref().and_then(|observed| observed.at(frame.monotonic))));
    }
    let [hello, running, stopped, changed, registry, undeclared, heartbeat] = &snapshots[..] else {
        panic!("there are {} frames", snapshots.len())
    };
    assert_eq!([hello, heartbeat], [&Value::Null; 2]);
    assert_eq!(running["bootId"], BOOT_ID);
    assert_eq!(running["look"]["run"]["invocationId"], "4452d0a9a932495cb16880b493d912d6");
    assert_eq!(running["look"]["verdicts"][2]["reason"], "HealthActive");
    assert_eq!(stopped["look"]["unit"]["override"]["proposal"], "stop-idle");
    assert_eq!(changed["look"]["unit"]["generations"]["current"], 2);
    assert_eq!(registry["look"]["site"]["table"]["daemons"][1]["name"], "acme-maild");
    assert_eq!((&undeclared["request"], &undeclared["look"]), (&json!(5), &Value::Null));
}

#[test]
fn a_reporter_reads_the_requests_that_the_release_answered() {
    let request = |message: &Vec<u8>| {
        let request: Request = round_trip(&serde_json::from_slice(message).unwrap());
        assert_eq!(request.schema, nodevouch_model::observer::SCHEMA);
        json!([request.request, request.daemon, request.registry])
    };
    let expected = json!([
        [1, "maild", false],
        [2, "lab-idle", false],
        [3, "lab-tuned", false],
        [4, "acme", true],
        [5, "undeclared", false],
    ]);
    assert_eq!(messages("observer/requests.bin").iter().map(request).collect::<Value>(), expected);
}
