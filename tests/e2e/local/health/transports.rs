//! The health socket and the RUDP listener, under bad input and interference.

use std::{
    net::{Shutdown, UdpSocket},
    os::unix::net::UnixListener,
    time::Instant,
};

use nodevouch_evidence::rudp::{Fragment, Packet};
use nodevouch_lab::{
    repository,
    shell::{PATIENCE, eventually},
};
use rustix::process::Signal;

use super::*;
use crate::speaker::frame;

pub const ALL: [(&str, Test<Local>); 6] = tests![
    a_bad_frame_is_refused_and_good_ones_are_still_admitted,
    too_many_idle_connections_close_the_oldest_and_spare_a_proven_one,
    the_listener_answers_idunns_captured_exchange_byte_for_byte_even_after_garbage,
    a_sender_over_its_rate_does_not_keep_anothers_fragments_from_being_admitted,
    a_replaced_socket_is_unknown_and_never_the_daemons_fault,
    a_frozen_reporter_does_not_blame_the_daemon_for_its_silence,
];

fn a_bad_frame_is_refused_and_good_ones_are_still_admitted(lab: &Local, statuses: &Statuses) -> Result<()> {
    let (mut speaker, _, key) = healthy(lab, statuses, "steady", json!({}))?;
    let began = Instant::now();
    let open = || Line::open(&lab.health_socket());
    let mut stalled = open()?;
    stalled.0.write_all(&frame(&speaker.active())[..100])?;
    for (bytes, hangs_up, answer) in [
        (4097u32.to_be_bytes().to_vec(), false, "TooLarge"),
        (b"GET / HTTP/1.1\r\n\r\n".to_vec(), false, "TooLarge"),
        (frame(&speaker.active())[..100].to_vec(), true, "Truncated"),
        (vec![0, 0], true, "Truncated"),
    ] {
        let mut line = open()?;
        line.0.write_all(&bytes)?;
        if hangs_up {
            line.0.shutdown(Shutdown::Write)?;
        }
        assert!(line.answer()? == answer && line.answer().is_err());
    }
    let mut line = open()?;
    let answers = [&[][..], &[0xc1; 4096], &speaker.active()].map(|bytes| line.ask(bytes).unwrap());
    assert_eq!(answers, ["Truncated", "Malformed", "admitted"]);

    assert_eq!(stalled.answer()?, "Truncated");
    assert_stayed_true(statuses, &key, began);
    Ok(())
}

fn too_many_idle_connections_close_the_oldest_and_spare_a_proven_one(lab: &Local, statuses: &Statuses) -> Result<()> {
    let (mut speaker, mut proven, key) = healthy(lab, statuses, "steady", json!({}))?;
    let began = Instant::now();
    let open = || Line::open(&lab.health_socket());
    let mut idle = (0..300).map(|_| open()).collect::<Result<Vec<_>>>()?;
    let probes =
        (0..100).map(|_| TcpStream::connect(("127.0.0.1", lab.ports.probes))).collect::<Result<Vec<_>, _>>()?;
    assert_eq!([open()?.ask(&speaker.active())?, proven.ask(&speaker.active())?], ["admitted"; 2]);
    assert!(idle[0].answer().is_err() && idle[299].ask(&[])? == "Truncated");
    assert_eq!(get(lab.ports.probes, "/livez")?, "ok\n");
    drop((idle, probes));
    assert_stayed_true(statuses, &key, began);
    Ok(())
}

/// One datagram of the exchange that was captured from Idunn.
fn datagram(index: usize) -> Vec<u8> {
    let capture = fs::read(repository().join("operator/evidence/tests/vectors/rudp-capture.json")).unwrap();
    let capture: Value = serde_json::from_slice(&capture).unwrap();
    hex::decode(capture["datagrams"][index]["hex"].as_str().unwrap()).unwrap()
}

/// Opens a socket to the reporter's RUDP listener.
fn connect(lab: &Local) -> Result<UdpSocket> {
    let socket = UdpSocket::bind("127.0.0.1:0")?;
    socket.connect(("127.0.0.1", lab.ports.rudp))?;
    socket.set_read_timeout(Some(PATIENCE))?;
    Ok(socket)
}

/// Sends a datagram, and gives the reply.
fn reply(socket: &UdpSocket, datagram: &[u8]) -> Result<Vec<u8>> {
    let mut buffer = [0; 2048];
    socket.send(datagram)?;
    let length = socket.recv(&mut buffer)?;
    Ok(buffer[..length].to_vec())
}

/// Binds the daemon of the captured exchange. Gives a publisher with its key, and the binding's status key.
fn bind_captured_daemon(lab: &Local, statuses: &Statuses) -> Result<(Speaker, String)> {
    let mut speaker = Speaker::new("test-daemon", LOCAL_NODE)?;
    speaker.key = nodevouch_evidence::SigningKey::from_seed(&std::array::from_fn(|index| index as u8 + 1));
    let data = datagram(3);
    let data = Packet::decode(&data).unwrap();
    let captured = nodevouch_evidence::rudp::open_envelope(data.payload).unwrap();
    let claims = captured.claims();
    let release = captured.claims().release.clone().unwrap();
    let release = json!({"id": release.id, "witness": release.witness, "commit": release.commit, "deployment": claims.deployment});
    let spec = json!({"healthContract": claims.subject.contract, "sourceRuntime": claims.subject.runtime, "releases": [release]});
    let key = bind(lab, statuses, speaker.binding(spec))?;
    Ok((speaker, key))
}

fn the_listener_answers_idunns_captured_exchange_byte_for_byte_even_after_garbage(
    lab: &Local,
    statuses: &Statuses,
) -> Result<()> {
    let (_, key) = bind_captured_daemon(lab, statuses)?;
    let data = datagram(3);
    let data = Packet::decode(&data).unwrap();
    let socket = connect(lab)?;
    for garbage in
        [&[][..], b"garbage", &datagram(3)[..500], &vec![0; 60_000], &Packet { payload: &[0; 9000], ..data }.encode()]
    {
        socket.send(garbage)?;
    }
    assert_eq!(reply(&socket, &datagram(0))?, datagram(1));
    socket.send(&datagram(2))?;
    assert_eq!(reply(&socket, &datagram(3))?, datagram(4));
    // The captured statement is authentic, but it is dated the first of January.
    statuses.wait(&key, |seen| seen.ready() == "Unknown/AwaitingHealth" && message(seen).contains("as Stale"))?;
    let counts = ["Stale", "Truncated", "Malformed", "TooLarge"].map(|result| counted(lab, "rudp", result).unwrap());
    assert_eq!(counts, [1, 2, 2, 1]);
    Ok(())
}

fn a_sender_over_its_rate_does_not_keep_anothers_fragments_from_being_admitted(
    lab: &Local,
    statuses: &Statuses,
) -> Result<()> {
    let (mut speaker, key) = bind_captured_daemon(lab, statuses)?;
    let data = datagram(3);
    let data = Packet::decode(&data).unwrap();
    let captured = nodevouch_evidence::rudp::open_envelope(data.payload).unwrap();
    let claims = captured.claims();
    let socket = connect(lab)?;
    let acknowledgement = datagram(2);
    eventually(|| {
        (0..100).try_for_each(|_| socket.send(&acknowledgement).map(drop))?;
        holds!(counted(lab, "rudp", "RateLimited")? > 0)
    })?;

    // Another sender puts today's statement, of the same length, in the same envelope, and sends it in two fragments.
    let fresh = speaker.signed(|statement| {
        *statement =
            nodevouch_evidence::Statement { state: statement.state, observed: statement.observed, ..claims.clone() };
        statement.detail.push('!');
    });
    let at = data.payload.windows(fresh.len()).position(|window| window == captured.bytes()).unwrap();
    let envelope = [&data.payload[..at], &fresh, &data.payload[at + fresh.len()..]].concat();
    let socket = connect(lab)?;
    for (index, payload) in (0..2).zip(envelope.chunks(500)) {
        let fragment = Fragment { id: 1, index, count: 2 };
        let sequence = u32::from(index) + 2;
        reply(&socket, &Packet { fragment, sequence, payload, ..data }.encode())?;
    }
    statuses.until(&key, "True").map(drop)
}

fn a_replaced_socket_is_unknown_and_never_the_daemons_fault(lab: &Local, statuses: &Statuses) -> Result<()> {
    let (mut speaker, _, key) = healthy(lab, statuses, "cut-off", json!({}))?;
    fs::remove_file(lab.health_socket())?;
    let _impostor = UnixListener::bind(lab.health_socket())?;
    assert!(message(&statuses.until(&key, "Unknown/SocketReplaced")?).contains("restart the reporter"));
    let replaced = Instant::now();
    edit(lab, &key, json!({"maxSilence": "1s"}))?;
    await_renewals(&lab.cluster, LOCAL_NODE, 2)?;
    assert!(readies(statuses, &key, replaced).iter().all(|ready| ready.starts_with("Unknown")));
    edit(lab, &key, json!({"maxSilence": null}))?;
    restart_reporter(lab, Signal::TERM, || Ok(()))?;
    assert_eq!(Line::open(&lab.health_socket())?.ask(&speaker.active())?, "admitted");
    statuses.until(&key, "True").map(drop)
}

fn a_frozen_reporter_does_not_blame_the_daemon_for_its_silence(lab: &Local, statuses: &Statuses) -> Result<()> {
    let (mut speaker, mut line, key) = healthy(lab, statuses, "unheard", json!({"maxSilence": "5s"}))?;
    let reporter = lab.cluster.state.process("reporter")?;
    line.ask(&speaker.active())?;
    reporter.signal(Signal::STOP)?;
    let frozen = statuses.until(&key, "Unknown/ReporterSilent")?.at;
    await_renewals(&lab.cluster, LEADER_LEASE, 1)?;
    reporter.signal(Signal::CONT)?;
    statuses.until(&key, "False/HealthSilent")?;
    assert_eq!(
        readies(statuses, &key, frozen),
        ["Unknown/ReporterSilent", "Unknown/AwaitingHealth", "False/HealthSilent"]
    );
    Ok(())
}
