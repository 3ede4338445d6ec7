//! The executor's end of the observer link, which is its only source of evidence. A task keeps the link connected.

use std::path::PathBuf;

use futures::{SinkExt, StreamExt};
use nodevouch_execute::session::{Observed, Revocation, Session, reconnect_after};
use nodevouch_host::now;
use nodevouch_model::observer::{MAX_FRAME, Request, SCHEMA, SNAPSHOT_DEADLINE};
use tokio::{
    net::UnixStream,
    sync::{mpsc, oneshot, watch},
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::{bytes::Bytes, codec::LengthDelimitedCodec};

/// The backoff has reached its longest delay after this many failures in a row. That is logged, once.
const FAILURES_BEFORE_WARNING: usize = 4;

/// A request for a snapshot, on its way to the link's task.
struct PendingRequest {
    /// The session fills in the request's number.
    request: Request,
    reply: oneshot::Sender<Observed>,
}

/// A handle to the observer link. Dropping it ends the task.
pub(crate) struct Link {
    requests: mpsc::Sender<PendingRequest>,
    /// The number of the established session. `None` while there is none.
    session: watch::Receiver<Option<u64>>,
    _task: JoinSet<()>,
}

impl Link {
    pub(crate) fn start(socket: PathBuf) -> Self {
        let (requests, request_receiver) = mpsc::channel(1);
        let (session_sender, session) = watch::channel(None);
        let mut task = JoinSet::new();
        task.spawn(keep_connected(socket, request_receiver, session_sender));
        Self { requests, session, _task: task }
    }

    pub(crate) fn is_up(&self) -> bool {
        self.session.borrow().is_some()
    }

    /// Asks the reporter for a snapshot. `None` unless it comes in time, over a session that is still established.
    pub(crate) async fn observe(&self, daemon: String, unit: String, registry: bool) -> Option<Observed> {
        if !self.is_up() {
            return None;
        }
        let request = Request { schema: SCHEMA.into(), request: 0, daemon, unit, registry };
        let (reply, replied) = oneshot::channel();
        self.requests.try_send(PendingRequest { request, reply }).ok()?;
        let observed = timeout(SNAPSHOT_DEADLINE, replied).await.ok()?.ok()?;
        (*self.session.borrow() == Some(observed.session())).then_some(observed)
    }
}

/// Runs one session after another, with a backoff between them. Publishes the current one's number in `established`.
async fn keep_connected(
    socket: PathBuf,
    mut requests: mpsc::Receiver<PendingRequest>,
    established: watch::Sender<Option<u64>>,
) {
    let mut failures = 0;
    for number in 1.. {
        let mark_established = || {
            if established.send_replace(Some(number)).is_none() {
                tracing::info!(session = number, "authority granted");
            }
        };
        let revocation = match UnixStream::connect(&socket).await {
            Ok(stream) => run_session(stream, Session::new(number, now()), &mut requests, mark_established).await,
            Err(_) => Revocation::Closed,
        };
        let was_established = established.send_replace(None).is_some();
        if was_established {
            tracing::warn!(session = number, cause = %revocation, "authority revoked");
            failures = 0;
        } else if failures == FAILURES_BEFORE_WARNING {
            tracing::warn!(socket = %socket.display(), cause = %revocation, "cannot reach the reporter; trying again");
        }
        sleep(reconnect_after(failures)).await;
        failures += 1;
    }
}

/// Sends requests and receives frames until the session ends, and returns why it has ended.
///
/// Calls `mark_established` for each valid frame that does not answer a request.
async fn run_session(
    stream: UnixStream,
    mut session: Session,
    requests: &mut mpsc::Receiver<PendingRequest>,
    mark_established: impl Fn(),
) -> Revocation {
    let mut framed = LengthDelimitedCodec::builder().max_frame_length(MAX_FRAME).new_framed(stream);
    let mut awaiting_reply: Option<oneshot::Sender<Observed>> = None;
    loop {
        tokio::select! {
            biased;
            frame = framed.next() => {
                let received = match frame {
                    Some(Ok(bytes)) => session.receive(&bytes, now()),
                    Some(Err(error)) if error.kind() == std::io::ErrorKind::InvalidData => Err(Revocation::BadFrame),
                    _ => Err(Revocation::Closed),
                };
                match received {
                    Ok(Some(observed)) => {
                        if let Some(reply) = awaiting_reply.take() {
                            let _ = reply.send(observed);
                        }
                    }
                    Ok(None) => mark_established(),
                    Err(revocation) => return revocation,
                }
            }
            () = sleep(session.deadline().since(now())) => return Revocation::Silent,
            Some(PendingRequest { request, reply }) = requests.recv(), if session.is_established() => {
                let request = Request { request: session.ask(now()), ..request };
                let bytes = Bytes::from(serde_json::to_vec(&request).unwrap_or_default());
                let sent = timeout(SNAPSHOT_DEADLINE, framed.send(bytes)).await;
                let Ok(Ok(())) = sent else { return Revocation::Closed };
                awaiting_reply = Some(reply);
            }
        }
    }
}
