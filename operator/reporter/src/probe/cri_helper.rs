//! The CRI helper: the process that makes `cri` probes for the reporter, and the reporter's link to it.
//!
//! Whoever can write to a runtime's socket is root on the node, so the reporter must never hold one. It starts the
//! helper before it gives up root. All that it can then ask for is the fixed probe of a socket that is named like a
//! runtime's, and all that it gets back is a [`CriResult`]. Each message is JSON behind a four-byte length.

use std::{
    collections::BTreeMap,
    io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::net,
    },
    process::Command,
    time::Duration,
};

use futures::{SinkExt, StreamExt};
use nodevouch_host::{HostRoot, UnixSockets};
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
use crate::{confine, error::Error};

/// The hidden command that runs the helper.
pub const SUBCOMMAND: &str = "cri-helper";
const MAX_FRAME: usize = 4096;
/// The most probes that are made at once.
const MAX_CONCURRENT: usize = 16;
/// How much longer than a probe's timeout the helper may take to answer.
const GRACE: Duration = Duration::from_secs(3);

fn framed(stream: net::UnixStream) -> io::Result<Framed<UnixStream, LengthDelimitedCodec>> {
    stream.set_nonblocking(true)?;
    Ok(LengthDelimitedCodec::builder().max_frame_length(MAX_FRAME).new_framed(UnixStream::from_std(stream)?))
}

/// Runs the helper, whose standard input is its link to the reporter. Returns when the reporter has exited.
pub fn run(host_root: HostRoot) -> Result<(), Error> {
    // The reporter itself says why the host cannot be opened.
    let sockets = UnixSockets::open(host_root).ok();
    let link = io::stdin().as_fd().try_clone_to_owned().map_err(Error::CriHelper)?;
    confine::cri_helper()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::Runtime)?;
    runtime.block_on(serve(link.into(), sockets)).map_err(Error::CriHelper)
}

async fn serve(link: net::UnixStream, sockets: Option<UnixSockets>) -> io::Result<()> {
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

/// The reporter's end of the link to a helper that has been started.
pub(crate) struct CriHelper(net::UnixStream);

/// Asks the helper.
#[derive(Clone)]
pub(super) struct Client(mpsc::Sender<(CriRequest, oneshot::Sender<CriResult>)>);

impl CriHelper {
    /// Starts the helper from this same program. It ends when the link closes.
    pub(crate) fn start(host_root: HostRoot) -> io::Result<Self> {
        let (ours, theirs) = net::UnixStream::pair()?;
        let mut command = Command::new(std::env::current_exe()?);
        command.arg(SUBCOMMAND).env_clear().stdin(OwnedFd::from(theirs));
        if matches!(host_root, HostRoot::Container) {
            command.arg("--in-container");
        }
        command.spawn().map(|_| Self(ours))
    }

    /// Returns a client, and the future that carries its requests. That ends if the helper exits.
    pub(super) fn into_client(self) -> (Client, impl Future<Output = io::Result<()>>) {
        let (client, mut requests) = mpsc::channel::<(CriRequest, oneshot::Sender<CriResult>)>(MAX_CONCURRENT);
        let link = async move {
            let mut link = framed(self.0)?;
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
        (Client(client), link)
    }
}

impl Client {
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
