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

const MAX_SESSIONS: usize = 4;

/// A request, and where its snapshot goes.
pub(crate) type Asked = (Request, mpsc::Sender<Snapshot>);

/// Only the user who starts the reporter can reach the socket, so this comes before root is given up.
pub(crate) fn bind(path: &Path) -> io::Result<net::UnixListener> {
    DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
    let _ = fs::remove_file(path);
    let mask = rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o077));
    let listener = net::UnixListener::bind(path);
    rustix::process::umask(mask);
    fs::set_permissions(path, Permissions::from_mode(0o600))?;
    listener.and_then(|listener| listener.set_nonblocking(true).map(|()| listener))
}

pub(crate) async fn serve(listener: net::UnixListener, instance: String, asked: mpsc::Sender<Asked>) -> io::Result<()> {
    let (listener, epochs, mut sessions) = (UnixListener::from_std(listener)?, Arc::default(), JoinSet::new());
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            time::sleep(HEARTBEAT).await;
            continue;
        };
        while sessions.try_join_next().is_some() {}
        if sessions.len() < MAX_SESSIONS {
            sessions.spawn(session(stream, instance.clone(), Arc::clone(&epochs), asked.clone()));
        }
    }
}

/// Ends on anything that it does not understand, and on a peer that stops reading.
async fn session(
    stream: UnixStream,
    instance: String,
    epochs: Arc<Mutex<Epochs>>,
    asked: mpsc::Sender<Asked>,
) -> Option<()> {
    let mut framed = LengthDelimitedCodec::builder().max_frame_length(MAX_FRAME).new_framed(stream);
    let ((replies, mut snapshots), mut key) = (mpsc::channel(4), [0; 32]);
    getrandom::fill(&mut key).ok()?;
    let (keyed, mut beats) = (Hmac::<Sha256>::new_from_slice(&key).ok()?, time::interval(HEARTBEAT));
    beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut sequence, mut known) = (0, None);
    loop {
        let snapshot = tokio::select! {
            biased;
            _ = beats.tick() => None,
            snapshot = snapshots.recv() => snapshot,
            request = framed.next() => {
                let request = serde_json::from_slice::<Request>(&request?.ok()?).ok().filter(|it| it.schema == SCHEMA)?;
                // A request that finds no room misses its deadline.
                let _ = asked.try_send((request, replies.clone()));
                continue;
            }
        };
        // After the snapshot, so that a break before or during the look is in the same frame.
        let host = nodevouch_host::continuity();
        let (monotonic, path) =
            (host.clocks.now, hex::encode(keyed.clone().chain_update(&host.path).finalize().into_bytes()));
        let (epoch, turned) = epochs.lock().unwrap_or_else(PoisonError::into_inner).observe(host);
        let cause = match known.replace(epoch) {
            None => FrameCause::Hello,
            Some(before) if before != epoch => turned?,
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
        time::timeout(HEARTBEAT, framed.send(Bytes::from(serde_json::to_vec(&frame).ok()?))).await.ok()?.ok()?;
        sequence += 1;
    }
}
