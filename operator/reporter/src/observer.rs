//! The reporter's end of the observer link. An executor can ask for a snapshot of one daemon, and for nothing else.

use std::{
    fs::{self, DirBuilder, Permissions},
    io,
    os::unix::{
        fs::{DirBuilderExt, PermissionsExt},
        net,
    },
    path::Path,
    sync::{Arc, Mutex, PoisonError},
};

use futures::{SinkExt, StreamExt};
use hmac::{Hmac, KeyInit, Mac};
use nodevouch_model::observer::{Frame, FrameCause, HEARTBEAT, MAX_FRAME, Request, SCHEMA, Snapshot};
use nodevouch_verify::epochs::Epochs;
use sha2::Sha256;
use tokio::{
    net::{UnixListener, UnixStream},
    sync::mpsc,
    task::JoinSet,
    time::{self, MissedTickBehavior},
};
use tokio_util::{bytes::Bytes, codec::LengthDelimitedCodec};

/// A connection beyond this many is closed at once.
const MAX_SESSIONS: usize = 4;

/// An executor's request, and the channel for its snapshot.
pub(crate) struct SnapshotRequest {
    pub(crate) request: Request,
    pub(crate) reply: mpsc::Sender<Snapshot>,
}

/// Creates the socket, which only the user who starts the reporter can reach. Call this before root is given up.
pub(crate) fn bind(path: &Path) -> io::Result<net::UnixListener> {
    DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
    let _ = fs::remove_file(path);
    let mask = rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o077));
    let listener = net::UnixListener::bind(path);
    rustix::process::umask(mask);
    let listener = listener?;
    fs::set_permissions(path, Permissions::from_mode(0o600))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// Accepts executors' connections, and passes their requests to the main loop through `requests`.
pub(crate) async fn serve(
    listener: net::UnixListener,
    instance: String,
    requests: mpsc::Sender<SnapshotRequest>,
) -> io::Result<()> {
    let listener = UnixListener::from_std(listener)?;
    let epochs = Arc::default();
    let mut sessions = JoinSet::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            time::sleep(HEARTBEAT).await;
            continue;
        };
        while sessions.try_join_next().is_some() {}
        if sessions.len() < MAX_SESSIONS {
            sessions.spawn(session(stream, instance.clone(), Arc::clone(&epochs), requests.clone()));
        }
    }
}

/// Serves one connection: sends a frame for each heartbeat and each snapshot.
///
/// The session ends, by returning `None`, on anything that it does not understand, and when the peer stops reading.
async fn session(
    stream: UnixStream,
    instance: String,
    epochs: Arc<Mutex<Epochs>>,
    requests: mpsc::Sender<SnapshotRequest>,
) -> Option<()> {
    let mut framed = LengthDelimitedCodec::builder().max_frame_length(MAX_FRAME).new_framed(stream);
    let (replies, mut snapshots) = mpsc::channel(4);
    // The network path is sent only as an HMAC under a key of this session, which shows no more than that it changed.
    let mut key = [0; 32];
    getrandom::fill(&mut key).ok()?;
    let hmac = Hmac::<Sha256>::new_from_slice(&key).ok()?;
    let mut heartbeats = time::interval(HEARTBEAT);
    heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut sequence = 0;
    let mut last_epoch = None;
    loop {
        let snapshot = tokio::select! {
            biased;
            _ = heartbeats.tick() => None,
            snapshot = snapshots.recv() => snapshot,
            request = framed.next() => {
                let request = serde_json::from_slice::<Request>(&request?.ok()?).ok()?;
                if request.schema != SCHEMA {
                    return None;
                }
                // If the queue is full, the request is dropped, and the executor sees it miss its deadline.
                let _ = requests.try_send(SnapshotRequest { request, reply: replies.clone() });
                continue;
            }
        };
        // Read this after the snapshot, so that a break before or during the snapshot shows in the same frame.
        let host = nodevouch_host::continuity();
        let monotonic = host.clocks.now;
        let path = hex::encode(hmac.clone().chain_update(&host.path).finalize().into_bytes());
        let (epoch, epoch_cause) = epochs.lock().unwrap_or_else(PoisonError::into_inner).observe(host);
        let cause = match last_epoch.replace(epoch) {
            None => FrameCause::Hello,
            Some(before) if before != epoch => epoch_cause?,
            Some(_) if snapshot.is_some() => FrameCause::Reply,
            Some(_) => FrameCause::Heartbeat,
        };
        let frame = Frame {
            schema: SCHEMA.into(),
            instance: instance.clone(),
            sequence,
            epoch,
            monotonic,
            cause,
            path,
            snapshot,
        };
        let bytes = Bytes::from(serde_json::to_vec(&frame).ok()?);
        let Ok(Ok(())) = time::timeout(HEARTBEAT, framed.send(bytes)).await else { return None };
        sequence += 1;
    }
}
