//! The publisher, against a socket that the test answers. The real reporter meets it in the end-to-end tests.

use std::{
    io::{Read, Write},
    os::unix::net::{UnixListener, UnixStream},
    sync::mpsc,
    time::Duration,
};

use nodevouch_evidence::{Health, PublishError, Publisher, Received, Refusal, SigningKey, State, Statement, Subject};
use tempfile::TempDir;

const TIMEOUT: Duration = Duration::from_secs(30);

/// Makes a publisher whose interval never elapses, so that each statement in a test has some other cause.
fn publisher(directory: &TempDir) -> Publisher {
    std::fs::write(directory.path().join("node-name"), "n1\n").unwrap();
    let publisher = Publisher::new(SigningKey::from_seed(&[1; 32]), Subject::new("d", "c", "d-{node}").unwrap());
    publisher.socket(directory.path().join("socket")).every(Duration::MAX)
}

fn listen(directory: &TempDir) -> UnixListener {
    let listener = UnixListener::bind(directory.path().join("socket")).unwrap();
    socket2::SockRef::from(&listener).set_read_timeout(Some(TIMEOUT)).unwrap();
    listener
}

fn accept(listener: &UnixListener) -> UnixStream {
    let stream = listener.accept().unwrap().0;
    stream.set_read_timeout(Some(TIMEOUT)).unwrap();
    stream
}

/// Reads one statement, checks its signature, sends `answer`, and returns the statement.
fn answer(stream: &mut UnixStream, answer: &str) -> Statement {
    let mut length = [0; 4];
    stream.read_exact(&mut length).unwrap();
    let mut frame = vec![0; u32::from_be_bytes(length) as usize];
    stream.read_exact(&mut frame).unwrap();
    stream.write_all(&[&(answer.len() as u32).to_be_bytes(), answer.as_bytes()].concat()).unwrap();
    let received = Received::decode(&frame).unwrap();
    assert!(received.is_signed_by(&SigningKey::from_seed(&[1; 32]).public()));
    received.claims().clone()
}

#[test]
fn it_publishes_as_soon_as_a_reporter_comes_or_comes_back_or_it_is_asked_to() {
    let directory = tempfile::tempdir().unwrap();
    let (tell, told) = mpsc::channel();
    let publisher = publisher(&directory).on_change(move |result| {
        let _ = tell.send(result.map_err(|error| error.to_string()));
    });
    let publishing = publisher.spawn(|| Health::degraded("é".repeat(300))).unwrap();
    let told = || told.recv_timeout(TIMEOUT).unwrap();
    assert!(told().unwrap_err().starts_with("cannot reach the reporter"));

    let listener = listen(&directory);
    let first = answer(&mut accept(&listener), "UnknownDaemon");
    assert_eq!((&*first.subject.runtime, first.state, first.sequence), ("d-n1", State::Degraded, 1));
    assert_eq!(first.detail, "é".repeat(256));
    assert!(told().unwrap_err().contains("UnknownDaemon: no TrustBinding"));

    let mut stream = accept(&listener);
    let second = answer(&mut stream, "admitted");
    assert_eq!((second.incarnation, second.sequence, told()), (first.incarnation, 2, Ok(())));
    publishing.refresh();
    assert_eq!(answer(&mut stream, "admitted").sequence, 3);
    publishing.refresh();
    answer(&mut stream, "Novel");
    assert!(told().unwrap_err().contains("Unrecognized"), "a result that was the same as the last was told");
    drop(publishing);
    assert_eq!(stream.read(&mut [0]).unwrap(), 0);
}

#[test]
fn neither_a_frozen_reporter_nor_a_stuck_check_holds_up_the_daemon() {
    let directory = tempfile::tempdir().unwrap();
    let _frozen = listen(&directory);
    let error = publisher(&directory).publish_once(Health::active).unwrap_err();
    assert!(matches!(&error, PublishError::Unreachable(_, io) if io.kind() == std::io::ErrorKind::TimedOut), "{error}");

    let (enter, entered) = mpsc::channel();
    let (release, released) = mpsc::channel::<()>();
    let publishing = publisher(&directory).spawn(move || {
        let _ = enter.send(());
        let _ = released.recv();
        Health::active()
    });
    let publishing = publishing.unwrap();
    entered.recv_timeout(TIMEOUT).unwrap();
    (0..1000).for_each(|_| publishing.refresh());
    drop(publishing);
    assert!(release.send(()).is_ok(), "the check had ended, so nothing was shown");
}

#[test]
fn a_refusal_that_comes_with_a_hang_up_is_still_heard() {
    let directory = tempfile::tempdir().unwrap();
    let listener = listen(&directory);
    let result = publisher(&directory).publish_once(|| {
        accept(&listener).write_all(b"\0\0\0\x12TooManyConnections").unwrap();
        Health::active()
    });
    assert!(matches!(result, Err(PublishError::Refused(Refusal::TooManyConnections))), "{result:?}");
}

#[tokio::test]
async fn an_async_check_runs_on_the_daemons_runtime_until_the_future_is_dropped() {
    let directory = tempfile::tempdir().unwrap();
    let listener = listen(&directory);
    let runtime_thread = std::thread::current().id();
    let task = tokio::spawn(publisher(&directory).every(Duration::from_millis(10)).run(move || async move {
        tokio::task::yield_now().await;
        if std::thread::current().id() == runtime_thread { Health::active() } else { Health::failed("elsewhere") }
    }));
    let heard = tokio::task::spawn_blocking(move || {
        let mut stream = accept(&listener);
        let heard = [(); 3].map(|()| answer(&mut stream, "admitted")).map(|heard| (heard.state, heard.sequence));
        task.abort();
        stream.read_to_end(&mut Vec::new()).unwrap();
        heard
    });
    assert_eq!(heard.await.unwrap(), [1, 2, 3].map(|sequence| (State::Active, sequence)));
}
