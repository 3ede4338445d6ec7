//! The executor's end of the observer link. A task keeps it up, and there is no other way to evidence.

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

/// The number of the request is yet to be given.
type Asked = (Request, oneshot::Sender<Observed>);

pub(crate) struct Link {
    asking: mpsc::Sender<Asked>,
    /// The number of the session that is whole, if one is.
    session: watch::Receiver<Option<u64>>,
    _task: JoinSet<()>,
}

impl Link {
    pub(crate) fn start(socket: PathBuf) -> Self {
        let ((asking, mut asked), (whole, session), mut task) =
            (mpsc::channel(1), watch::channel(None), JoinSet::new());
        task.spawn(async move {
            let mut failures = 0;
            for number in 1.. {
                let revocation = match UnixStream::connect(&socket).await {
                    Ok(stream) => follow(stream, Session::new(number, now()), &mut asked, || {
                        if whole.send_replace(Some(number)).is_none() {
                            tracing::info!(session = number, "authority granted");
                        }
                    })
                    .await,
                    Err(_) => Revocation::Closed,
                };
                if whole.send_replace(None).is_some() {
                    tracing::warn!(session = number, cause = %revocation, "authority revoked");
                    failures = 0;
                } else if failures == 4 {
                    tracing::warn!(socket = %socket.display(), cause = %revocation, "cannot reach the reporter; trying again");
                }
                sleep(reconnect_after(failures)).await;
                failures += 1;
            }
        });
        Self { asking, session, _task: task }
    }

    pub(crate) fn is_up(&self) -> bool {
        self.session.borrow().is_some()
    }

    /// Nothing, unless it comes in time over a session that is still whole.
    pub(crate) async fn observe(&self, daemon: String, registry: bool) -> Option<Observed> {
        let request = Request { schema: SCHEMA.into(), request: 0, daemon, registry };
        let (reply, replied) = oneshot::channel();
        self.is_up().then(|| self.asking.try_send((request, reply)))?.ok()?;
        let observed = timeout(SNAPSHOT_DEADLINE, replied).await.ok()?.ok()?;
        (*self.session.borrow() == Some(observed.session())).then_some(observed)
    }
}

async fn follow(
    stream: UnixStream,
    mut session: Session,
    asked: &mut mpsc::Receiver<Asked>,
    heard: impl Fn(),
) -> Revocation {
    let (mut framed, mut waiting) =
        (LengthDelimitedCodec::builder().max_frame_length(MAX_FRAME).new_framed(stream), None);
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
                        if let Some(reply) = waiting.take() {
                            let _ = oneshot::Sender::send(reply, observed);
                        }
                    }
                    Ok(None) => heard(),
                    Err(revocation) => return revocation,
                }
            }
            () = sleep(session.deadline().since(now())) => return Revocation::Silent,
            Some((request, reply)) = asked.recv(), if session.is_established() => {
                let request = Request { request: session.ask(now()), ..request };
                let sent = timeout(SNAPSHOT_DEADLINE, framed.send(Bytes::from(serde_json::to_vec(&request).unwrap_or_default())));
                let Ok(Ok(())) = sent.await else { return Revocation::Closed };
                waiting = Some(reply);
            }
        }
    }
}
