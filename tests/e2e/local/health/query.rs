//! The projection, as Idunn's consumers fetch it.

use std::{
    net::UdpSocket,
    time::{Duration, Instant},
};

use nodevouch_evidence::{Digest, Release};
use nodevouch_lab::{repository, shell::eventually};
use rustix::process::Signal;

use super::{
    consumer::{Consumer, ask, blind_exchange, decode, encode, now},
    *,
};

pub const ALL: [(&str, Test<Local>); 4] = tests![
    the_captured_requests_get_equivalent_answers_through_loss_duplicates_and_reordering,
    a_consumer_accepts_every_projection_across_heartbeats_and_a_restart_and_http_has_the_same_bytes,
    a_flood_of_queries_gets_bounded_replies_and_keeps_no_statement_out,
    a_damaged_projection_key_is_replaced_once_its_file_is_removed,
];

fn pinned(lab: &Local) -> Result<Consumer> {
    let mut anchor = Command::new(&lab.binary);
    let anchor = anchor.env("KUBECONFIG", lab.cluster.admin()).words(&format!("health anchor {LOCAL_NODE}")).read()?;
    Consumer::pinning(&serde_json::from_str(&anchor)?)
}

fn request_for_all() -> Vec<u8> {
    encode(&rmpv::Value::Map(vec![
        ("schemaVersion".into(), "cultnet.snapshot_request.v0".into()),
        ("messageId".into(), "m".into()),
    ]))
}

/// Returns a message without what differs between two servers: payloads, their times, and the wording of an error.
fn outline(message: &rmpv::Value) -> Value {
    match message {
        rmpv::Value::Map(fields) => {
            let kept = |name: &str, value| {
                if ["payload", "storedAt", "error"].contains(&name) { json!(true) } else { outline(value) }
            };
            let fields = fields.iter().map(|(name, value)| (name.as_str().unwrap(), value));
            json!(fields.map(|(name, value)| (name, kept(name, value))).collect::<std::collections::BTreeMap<_, _>>())
        }
        rmpv::Value::Array(items) => items.iter().map(outline).collect(),
        other => json!(other.to_string()),
    }
}

fn documents(response: &rmpv::Value) -> &[rmpv::Value] {
    response["documents"].as_array().map_or(&[], Vec::as_slice)
}

fn the_captured_requests_get_equivalent_answers_through_loss_duplicates_and_reordering(
    lab: &Local,
    statuses: &Statuses,
) -> Result<()> {
    let capture: Value =
        serde_json::from_slice(&fs::read(repository().join("operator/evidence/tests/vectors/snapshot-query.json"))?)?;
    let message = |exchange: &Value, from: &str| -> Vec<u8> {
        let datagrams =
            exchange["datagrams"].as_array().unwrap().iter().filter(|it| it["from"] == from && it["type"] == "data");
        datagrams.flat_map(|datagram| hex::decode(datagram["hex"].as_str().unwrap()).unwrap().split_off(42)).collect()
    };
    let release = Release::new("r1", &Digest::of(b"").to_tagged(), &"b".repeat(40))?;
    for (document, deployment) in documents(&decode(&message(&capture["exchanges"]["threeFragmented"], "server"))?)
        .iter()
        .zip([Some("d1"), Some("d2"), None])
    {
        let projection = decode(document["payload"].as_slice().unwrap())?;
        let [daemon, contract] = [2, 3].map(|slot| projection[slot].as_str().unwrap());
        let mut speaker = Speaker::new(daemon, LOCAL_NODE)?;
        let listed =
            json!({"id": release.id, "witness": release.witness, "commit": release.commit, "deployment": deployment});
        bind(
            lab,
            statuses,
            speaker.binding(json!({"healthContract": contract, "releases": [listed], "maxSilence": "10m"})),
        )?;
        let statement = speaker.signed(|statement| {
            statement.subject.contract = contract.into();
            (statement.release, statement.deployment) = (Some(release.clone()), deployment.map(Into::into));
        });
        assert_eq!(Line::open(&lab.health_socket())?.ask(&statement)?, "admitted");
    }
    let captured = capture["exchanges"]
        .as_object()
        .unwrap()
        .values()
        .map(|exchange| ["client", "server"].map(|from| message(exchange, from)));
    let by_hand = capture["handMadeRequestsToTheRealServer"].as_object().unwrap().values();
    let by_hand = by_hand
        .map(|exchange| ["request", "response"].map(|field| hex::decode(exchange[field].as_str().unwrap()).unwrap()));
    let exchanges: Vec<_> = captured.chain(by_hand).collect();
    assert_eq!(exchanges.len(), 10);
    for ([request, expected], first_seed) in exchanges.iter().zip((0..).step_by(8)) {
        let seeds = [None].into_iter().chain((first_seed..first_seed + 8).map(Some));
        let asked = now();
        let answers = std::thread::scope(|scope| {
            let threads: Vec<_> = seeds.map(|seed| scope.spawn(move || ask(lab.ports.query, request, seed))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).collect::<Result<Vec<_>>>()
        })?;
        let mut consumer = pinned(lab)?;
        for answer in answers {
            assert_eq!(outline(&answer), outline(&decode(expected)?));
            documents(&answer).iter().try_for_each(|document| consumer.check(document, asked).map(drop))?;
        }
    }
    Ok(())
}

fn a_consumer_accepts_every_projection_across_heartbeats_and_a_restart_and_http_has_the_same_bytes(
    lab: &Local,
    statuses: &Statuses,
) -> Result<()> {
    let (mut speaker, _, key) = healthy(lab, statuses, "polled", json!({}))?;
    let mut consumer = pinned(lab)?;
    let mut fetch = || {
        let asked = now();
        let response = ask(lab.ports.query, &request_for_all(), None)?;
        documents(&response).iter().map(|document| consumer.check(document, asked)).collect::<Result<Vec<_>>>()
    };
    for round in 0..30 {
        if round == 15 {
            restart_reporter(lab, Signal::TERM, || Ok(()))?;
        }
        eventually(|| holds!(Line::open(&lab.health_socket())?.ask(&speaker.active())? == "admitted"))?;
        let first = fetch()?;
        assert!(first.len() == 1 && fetch()? == first);
    }
    let over_http = get_bytes(lab.ports.projection, "/v1/health/polled/test%2Fv1")?;
    assert_eq!(over_http, encode(&fetch()?.remove(0).into()));
    lab.cluster.run(&format!("delete {key}"))?;
    eventually(|| holds!(fetch()?.is_empty()))
}

fn a_flood_of_queries_gets_bounded_replies_and_keeps_no_statement_out(lab: &Local, statuses: &Statuses) -> Result<()> {
    let (mut speaker, mut line, _) = healthy(lab, statuses, "flooded", json!({}))?;
    let sockets = (0..200).map(|_| UdpSocket::bind("127.0.0.1:0")).collect::<Result<Vec<_>, _>>()?;
    let exchange = blind_exchange(&request_for_all());
    let began = Instant::now();
    let mut replies = 0;
    for _ in 0..50 {
        for socket in &sockets {
            socket.set_nonblocking(true)?;
            exchange
                .iter()
                .try_for_each(|datagram| socket.send_to(datagram, ("127.0.0.1", lab.ports.query)).map(drop))?;
            replies += std::iter::from_fn(|| socket.recv(&mut [0; 2048]).ok()).count();
        }
        assert_eq!(line.ask(&speaker.active())?, "admitted");
        std::thread::sleep(Duration::from_millis(20));
    }
    // One address gets 250 datagrams at once, and 250 a second.
    assert!(replies > 0 && replies as f64 <= 250.0 * (1.0 + began.elapsed().as_secs_f64()), "{replies}");
    eventually(|| holds!(documents(&ask(lab.ports.query, &request_for_all(), None)?).len() == 1))
}

fn a_damaged_projection_key_is_replaced_once_its_file_is_removed(lab: &Local, statuses: &Statuses) -> Result<()> {
    let file = lab.health_socket().with_file_name("private/keys/projection.key");
    let notices = || lab.cluster.run("get nodereports --output jsonpath={..notices}");
    restart_reporter(lab, Signal::TERM, || Ok(fs::write(&file, "damaged")?))?;
    healthy(lab, statuses, "waiting", json!({}))?;
    assert!(notices()?.contains("remove it to have a new one made") && pinned(lab).is_err());
    fs::remove_file(&file)?;
    eventually(|| holds!(notices()? == "[]"))?;
    holds!(projected(lab, "waiting")? == "0 HealthActive")
}
