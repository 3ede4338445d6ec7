//! Probes of servers that hang, flood or mislead.

use std::time::Duration;

use hyper::{HeaderMap, Response, body::Bytes};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, UnixListener},
};

use super::{grpc::CallError, *};

/// More than the kernel buffers for a connection that nobody reads.
const BUFFERED: usize = 32 << 20;

/// Makes one probe of the server that `serve` is. Returns what went wrong, if anything, and the server's result.
async fn probe<T>(kind: &str, serve: impl AsyncFnOnce(TcpStream) -> T) -> (String, T) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let addresses = [listener.local_addr().unwrap()];
    let mut fields = json!({"timeoutSeconds": 1});
    fields[kind] = json!({"port": addresses[0].port()});
    let probe = serde_json::from_value::<Probe>(Value::take(&mut fields)).unwrap();
    let server = async { serve(listener.accept().await.unwrap().0).await };
    let (result, served) = tokio::join!(over_tcp(&probe, &addresses), server);
    match result {
        Ok(()) => (String::new(), served),
        Err(ProbeError::Failed(why)) => (why, served),
        Err(other) => panic!("{other:?}"),
    }
}

/// Answers with `head`, and then with `rest` again and again until the probe hangs up. Returns how much it has sent.
async fn answer(mut stream: TcpStream, head: &str, rest: &str) -> usize {
    assert!(stream.read(&mut [0; 1024]).await.unwrap() > 0);
    stream.write_all(head.as_bytes()).await.unwrap();
    let rest = rest.repeat(1024);
    let mut sent = 0;
    while !rest.is_empty() && stream.write_all(rest.as_bytes()).await.is_ok() {
        sent += rest.len();
    }
    sent
}

#[tokio::test]
async fn a_server_that_accepts_and_never_answers_is_given_up() {
    for kind in ["httpGet", "grpc"] {
        let (why, _) = probe(kind, async |mut stream| stream.read_to_end(&mut Vec::new()).await).await;
        assert_eq!(why, "no answer in 1s");
    }
}

#[tokio::test]
async fn a_server_that_answers_byte_by_byte_is_given_up() {
    let drip = async |mut stream: TcpStream| {
        assert!(stream.read(&mut [0; 1024]).await.unwrap() > 0);
        stream.write_all(b"HTTP/1.1 200 OK\r\nName: ").await.unwrap();
        while stream.write_all(b"x").await.is_ok() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    assert_eq!(probe("httpGet", drip).await.0, "no answer in 1s");
}

#[tokio::test]
async fn an_answer_without_end_is_not_read_and_nothing_of_an_answer_is_repeated() {
    for (head, rest, expected) in [
        ("HTTP/1.1 200 OK\r\n\r\n", "secret", ""),
        ("HTTP/1.1 500 secret\r\n\r\n", "secret", "it answers 500"),
        ("HTTP/1.1 200 OK\r\nName: ", "secret", "the head of its answer is too large"),
        ("HTTP/1.1 200 OK\r\n", "Name: secret\r\n", "the head of its answer is too large"),
        ("SSH-2.0-secret\r\n", "secret", "its answer is not HTTP"),
        ("", "", "it has closed the connection"),
    ] {
        let (why, sent) = probe("httpGet", async |stream| answer(stream, head, rest).await).await;
        assert_eq!(why, expected);
        assert!(sent < BUFFERED, "{head:?}: {sent}");
    }
}

#[tokio::test]
async fn interim_answers_without_end_are_given_up() {
    let (why, _) = probe("httpGet", async |stream| answer(stream, "", "HTTP/1.1 100 Continue\r\n\r\n").await).await;
    assert_eq!(why, "no answer in 1s");
}

#[tokio::test]
async fn a_redirect_fails_and_is_not_followed() {
    let elsewhere = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    elsewhere.set_nonblocking(true).unwrap();
    let head = format!("HTTP/1.1 302 Found\r\nLocation: http://{}/\r\n\r\n", elsewhere.local_addr().unwrap());
    let (why, _) = probe("httpGet", async |stream| answer(stream, &head, "").await).await;
    assert_eq!(why, "it answers 302, and redirects are not followed");
    assert_eq!(elsewhere.accept().unwrap_err().kind(), io::ErrorKind::WouldBlock);
}

/// What a gRPC server does with a call.
#[derive(Clone, Copy)]
enum Reply {
    Message(&'static [u8]),
    Status(u8),
    Flood,
    Hang,
}

/// Serves one connection until it closes, with these replies in turn. Returns the paths of the calls.
async fn serve_grpc(stream: impl AsyncRead + AsyncWrite + Unpin, replies: &[Reply]) -> Vec<String> {
    let mut paths = Vec::new();
    let Ok(mut connection) = h2::server::handshake(stream).await else { return paths };
    let mut open = Vec::new();
    while let Some(Ok((request, mut respond))) = connection.accept().await {
        let mut body = respond.send_response(Response::new(()), false).unwrap();
        let status = |code: u8| HeaderMap::from_iter([("grpc-status".parse().unwrap(), u16::from(code).into())]);
        match replies[paths.len()] {
            Reply::Message(message) => {
                body.send_data([&[0, 0, 0, 0, message.len() as u8], message].concat().into(), false).unwrap();
                body.send_trailers(status(0)).unwrap();
            }
            Reply::Status(code) => body.send_trailers(status(code)).unwrap(),
            Reply::Flood => body.send_data(Bytes::from(vec![0; BUFFERED]), false).unwrap(),
            Reply::Hang => {}
        }
        paths.push(request.uri().path().to_owned());
        open.push((request, body));
    }
    paths
}

#[tokio::test]
async fn a_grpc_server_passes_only_if_it_says_serving() {
    for (reply, expected) in [
        (Reply::Message(&[8, 1]), ""),
        (Reply::Message(&[8, 2]), "it does not answer SERVING"),
        (Reply::Message(&[]), "it does not answer SERVING"),
        (Reply::Message(&[8]), "its answer is not gRPC"),
        (Reply::Status(0), "its answer is not gRPC"),
        (Reply::Status(5), "it answers with the gRPC status 5"),
        (Reply::Flood, "its answer is too large"),
        (Reply::Hang, "no answer in 1s"),
    ] {
        assert_eq!(probe("grpc", async |stream| serve_grpc(stream, &[reply]).await).await.0, expected);
    }
}

const RUNTIME_READY: Reply = Reply::Message(b"\x0a\x12\x0a\x10\x0a\x0cRuntimeReady\x10\x01");
const RUNTIME_NOT_READY: Reply = Reply::Message(b"\x0a\x10\x0a\x0e\x0a\x0cRuntimeReady");

/// Probes, through a link, a runtime that listens on a socket of this name, and that must be process `pid`. Returns the
/// result, and the paths of the calls.
async fn probe_runtime(name: &str, pid: u32, replies: &'static [Reply]) -> (CriResult, Vec<String>) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join(name);
    let listener = UnixListener::bind(&path).unwrap();
    let link = directory.path().join("crio.sock");
    std::os::unix::fs::symlink(path, &link).unwrap();
    let server = tokio::spawn(async move { serve_grpc(listener.accept().await.unwrap().0, replies).await });
    let request = CriRequest { path: link, pids: vec![pid], timeout: Duration::from_secs(1) };
    let result = cri::check(&UnixSockets::open(HostRoot::Host).unwrap(), &request).await;
    // This ends a server that the probe has not connected to.
    drop(UnixStream::connect(&request.path));
    (result, server.await.unwrap())
}

#[tokio::test]
async fn a_runtime_passes_only_if_it_is_ready_and_lists_its_sandboxes() {
    let calls = ["Status", "ListPodSandbox"].map(|method| format!("/runtime.v1.RuntimeService/{method}"));
    for (replies, expected) in [
        (&[RUNTIME_READY, Reply::Message(&[])][..], CriResult::Ready),
        (&[RUNTIME_READY, Reply::Hang], CriResult::NoListing),
        (&[RUNTIME_READY, Reply::Flood], CriResult::Call(CallError::TooLarge)),
        (&[RUNTIME_NOT_READY], CriResult::NotReady),
        (&[Reply::Hang], CriResult::NoStatus),
        (&[Reply::Status(12)], CriResult::NotServed),
    ] {
        let (result, paths) = probe_runtime("containerd.sock", std::process::id(), replies).await;
        assert_eq!((result, &paths[..]), (expected, &calls[..replies.len()]));
    }
}

#[tokio::test]
async fn nothing_is_sent_to_a_socket_that_is_not_a_runtimes_or_not_the_daemons() {
    assert_eq!(probe_runtime("docker.sock", std::process::id(), &[]).await, (CriResult::Denied, vec![]));
    assert_eq!(probe_runtime("containerd.sock", 1, &[]).await, (CriResult::NotOwned, vec![]));
}
