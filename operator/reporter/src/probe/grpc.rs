//! Unary gRPC calls with a bounded reply, and the `grpc` probe.

use h2::client::SendRequest;
use hyper::{HeaderMap, Request, body::Bytes, header};
use nodevouch_api::Grpc;
use prost::Message;
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    task::JoinSet,
};

/// The most bytes in a reply, and in its headers. That is within HTTP/2's first window, so the server can send no more.
const MAX_REPLY: usize = 60 << 10;
/// The gRPC status of a method that the server does not have.
pub(super) const UNIMPLEMENTED: u8 = 12;

/// Why a call has given no reply.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum CallError {
    /// The server has answered with this gRPC status.
    Status(u8),
    TooLarge,
    Broken,
}

impl CallError {
    pub(super) fn describe(self) -> String {
        match self {
            Self::Status(code) => format!("it answers with the gRPC status {code}"),
            Self::TooLarge => "its answer is too large".into(),
            Self::Broken => "its answer is not gRPC".into(),
        }
    }
}

/// One connection. Dropping this closes it.
pub(super) struct Client {
    sender: SendRequest<Bytes>,
    _connection: JoinSet<Result<(), h2::Error>>,
}

impl Client {
    pub(super) async fn new(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) -> Result<Self, CallError> {
        let mut builder = h2::client::Builder::new();
        builder.enable_push(false).max_header_list_size(MAX_REPLY as u32);
        let (sender, connection) = builder.handshake(stream).await.map_err(|_| CallError::Broken)?;
        let mut task = JoinSet::new();
        task.spawn(connection);
        Ok(Self { sender, _connection: task })
    }

    /// Calls the method at `path`, such as `/grpc.health.v1.Health/Check`.
    pub(super) async fn call<R: Message + Default>(&self, path: &str, message: impl Message) -> Result<R, CallError> {
        let broken = |_| CallError::Broken;
        let head = Request::post(format!("http://localhost{path}"))
            .header(header::CONTENT_TYPE, "application/grpc")
            .header(header::TE, "trailers");
        let head = head.body(()).map_err(|_| CallError::Broken)?;
        let (response, mut body) =
            self.sender.clone().ready().await.map_err(broken)?.send_request(head, false).map_err(broken)?;
        // A message follows a byte that says whether it is compressed, and its length.
        let message = message.encode_to_vec();
        let framed = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
        // The server may have answered with an error already, which the response then shows.
        let _ = body.send_data(framed.into(), true);

        let (head, mut body) = response.await.map_err(broken)?.into_parts();
        if let Some(code @ 1..) = status(&head.headers) {
            return Err(CallError::Status(code));
        }
        let mut reply = Vec::new();
        while let Some(data) = body.data().await {
            reply.extend(data.map_err(broken)?);
            if reply.len() > MAX_REPLY {
                return Err(CallError::TooLarge);
            }
        }
        match (body.trailers().await.map_err(broken)?.as_ref().and_then(status), &reply[..]) {
            (Some(0), [0, _, _, _, _, message @ ..]) => R::decode(message).map_err(|_| CallError::Broken),
            (Some(code @ 1..), _) => Err(CallError::Status(code)),
            _ => Err(CallError::Broken),
        }
    }
}

fn status(headers: &HeaderMap) -> Option<u8> {
    headers.get("grpc-status")?.to_str().ok()?.parse().ok()
}

#[derive(Message)]
struct HealthCheckRequest {
    #[prost(string, tag = "1")]
    service: String,
}

#[derive(Message)]
struct HealthCheckResponse {
    #[prost(int32, tag = "1")]
    status: i32,
}

/// Asks the standard health service. An error says what happened, in our own words.
pub(super) async fn check_health(stream: TcpStream, probe: &Grpc) -> Result<(), String> {
    const SERVING: i32 = 1;
    let request = HealthCheckRequest { service: probe.service.as_deref().unwrap_or_default().into() };
    let client = Client::new(stream).await.map_err(CallError::describe)?;
    let response: HealthCheckResponse =
        client.call("/grpc.health.v1.Health/Check", request).await.map_err(CallError::describe)?;
    if response.status == SERVING { Ok(()) } else { Err("it does not answer SERVING".into()) }
}
