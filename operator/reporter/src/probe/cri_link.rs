//! The link over which the reporter has its [helper](crate::helper) make `cri` probes.
//!
//! All that the reporter can ask for is the fixed probe of a socket that is named like a runtime's, and all that it
//! gets back is a [`CriResult`]. Each message is JSON behind a four-byte length.

use std::{collections::BTreeMap, io, os::unix::net, time::Duration};

use futures::{SinkExt, StreamExt};
use nodevouch_host::UnixSockets;
use tokio::{
    net::UnixStream,
    sync::{mpsc, oneshot},
    task::JoinSet,
    time::timeout,
};
use tokio_util::{
    bytes::Bytes,
    codec::{Framed, LengthDelimitedCodec},
};

use super::cri::{self, CriRequest, CriResult};

const MAX_FRAME: usize = 4096;
/// The most probes that are made at once.
const MAX_CONCURRENT: usize = 16;
/// How much longer than a probe's timeout the helper may take to answer.
const GRACE: Duration = Duration::from_secs(3);

fn framed(stream: net::UnixStream) -> io::Result<Framed<UnixStream, LengthDelimitedCodec>> {
    stream.set_nonblocking(true)?;
    Ok(LengthDelimitedCodec::builder().max_frame_length(MAX_FRAME).new_framed(UnixStream::from_std(stream)?))
}

/// Serves the helper's end of the link, until the other is closed.
pub(crate) async fn serve(link: net::UnixStream, sockets: Option<UnixSockets>) -> io::Result<()> {
    let mut link = framed(link)?;
    let mut probes = JoinSet::new();
    loop {
        tokio::select! {
            Some(Ok(answer)) = probes.join_next() => link.send(Bytes::from(serde_json::to_vec(&answer)?)).await?,
            frame = link.next(), if probes.len() < MAX_CONCURRENT => {
                let Some(frame) = frame else { return Ok(()) };
                let (id, request): (u64, CriRequest) = serde_json::from_slice(&frame?)?;
                let sockets = sockets.clone();
                probes.spawn(async move {
                    let Some(sockets) = sockets else { return (id, CriResult::Denied) };
                    (id, cri::check(&sockets, &request).await)
                });
            }
        }
    }
}

/// Asks the helper.
#[derive(Clone)]
pub(super) struct Client(mpsc::Sender<(CriRequest, oneshot::Sender<CriResult>)>);

impl Client {
    /// Returns a client, and the future that carries its requests. That ends if the helper exits.
    pub(super) fn new(link: net::UnixStream) -> (Self, impl Future<Output = io::Result<()>>) {
        let (client, mut requests) = mpsc::channel::<(CriRequest, oneshot::Sender<CriResult>)>(MAX_CONCURRENT);
        let carry = async move {
            let mut link = framed(link)?;
            let mut waiting = BTreeMap::new();
            let mut last_id = 0_u64;
            loop {
                tokio::select! {
                    Some((request, reply)) = requests.recv() => {
                        last_id += 1;
                        waiting.insert(last_id, reply);
                        link.send(Bytes::from(serde_json::to_vec(&(last_id, request))?)).await?;
                    }
                    frame = link.next() => {
                        let Some(frame) = frame else { return Ok(()) };
                        let (id, result): (u64, CriResult) = serde_json::from_slice(&frame?)?;
                        // The attempt may have been given up.
                        let _ = waiting.remove(&id).map(|reply| reply.send(result));
                    }
                }
            }
        };
        (Self(client), carry)
    }

    pub(super) async fn check(&self, request: CriRequest) -> CriResult {
        let limit = request.timeout + GRACE;
        let (reply, result) = oneshot::channel();
        let ask = async {
            self.0.send((request, reply)).await.ok()?;
            result.await.ok()
        };
        timeout(limit, ask).await.ok().flatten().unwrap_or(CriResult::Unavailable)
    }
}
