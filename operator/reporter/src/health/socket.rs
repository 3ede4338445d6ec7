//! The Unix socket: frames in, an answer for each out.
//!
//! Any local user can connect, so each has a rate and a number of connections of their own. A connection is *proven*
//! once a statement on it has been admitted. Proven ones have a separate, larger rate and are never pushed out, so not
//! even a flood from a daemon's own user silences it while it stays connected.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    io::{self, ErrorKind},
    num::NonZeroU32,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use nodevouch_evidence::{MAX_FRAME, Refusal};
use nodevouch_host::now;
use nodevouch_verify::health::Limiter;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    net::{UnixListener, UnixStream},
    task::{JoinHandle, yield_now},
    time::{sleep, timeout},
};

use super::desk::{HealthIntake, Transport, answer};

const MAX_FOR_USER: usize = 256;
const MAX_CONNECTIONS: usize = 1024;
const PROVEN_FACTOR: NonZeroU32 = NonZeroU32::MIN.saturating_add(9);
/// For the rest of a frame that has begun, and for a sender to take its answer.
const PATIENCE: Duration = Duration::from_secs(5);
/// A connection that is over its rate is not read for this long, so that refusing it costs next to nothing.
const PENALTY: Duration = Duration::from_millis(100);

struct Peer {
    uid: u32,
    proven: AtomicBool,
}

struct Server {
    desk: HealthIntake,
    /// For connections that are not proven, and for those that are.
    limiters: Mutex<[Limiter<u32>; 2]>,
}

pub(super) async fn serve(listener: UnixListener, desk: HealthIntake, rate: NonZeroU32) {
    let limiters = Mutex::new([rate, rate.saturating_mul(PROVEN_FACTOR)].map(Limiter::per_second));
    let (server, mut open) = (Arc::new(Server { desk, limiters }), Vec::new());
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(PENALTY).await;
            continue;
        };
        let Ok(credentials) = stream.peer_cred() else { continue };
        let peer = Arc::new(Peer { uid: credentials.uid(), proven: false.into() });
        match server.allow(&peer).and_then(|()| make_room(&mut open, peer.uid)) {
            Ok(()) => open.push((peer.clone(), tokio::spawn(server.clone().converse(stream, peer)))),
            Err(refusal) => {
                let refused = frame(server.desk.submit(Transport::Socket, Err(refusal)));
                let _ = stream.into_std().and_then(|mut stream| io::Write::write(&mut stream, &refused));
                // The queue of connects is the one thing that all users share, so it is emptied as fast as can be.
                continue;
            }
        }
        yield_now().await;
    }
}

/// Past a limit, a connection that is not proven makes way: the oldest of whichever user has the most of them.
fn make_room(open: &mut Vec<(Arc<Peer>, JoinHandle<io::Result<()>>)>, uid: u32) -> Result<(), Refusal> {
    open.retain(|(_, task)| !task.is_finished());
    let over_own = open.iter().filter(|(peer, _)| peer.uid == uid).count() >= MAX_FOR_USER;
    if over_own || open.len() >= MAX_CONNECTIONS {
        let mut users = BTreeMap::new();
        for (index, (peer, _)) in open.iter().enumerate() {
            if !peer.proven.load(Relaxed) && (peer.uid == uid || !over_own) {
                users.entry(peer.uid).or_insert((0, Reverse(index))).0 += 1;
            }
        }
        let (_, Reverse(oldest)) = users.into_values().max().ok_or(Refusal::TooManyConnections)?;
        open.remove(oldest).1.abort();
    }
    Ok(())
}

fn frame(result: Result<(), Refusal>) -> Vec<u8> {
    let answer = answer(result).as_bytes();
    [&(answer.len() as u32).to_be_bytes(), answer].concat()
}

impl Server {
    fn allow(&self, peer: &Peer) -> Result<(), Refusal> {
        let mut limiters = self.limiters.lock().unwrap_or_else(PoisonError::into_inner);
        let allowed = limiters[usize::from(peer.proven.load(Relaxed))].allows(peer.uid, now());
        if allowed { Ok(()) } else { Err(Refusal::RateLimited) }
    }

    async fn converse(self: Arc<Self>, mut stream: UnixStream, peer: Arc<Peer>) -> io::Result<()> {
        loop {
            let received = read_frame(&mut stream).await?;
            // After a bad length there is no telling where the next frame starts.
            let lost = received.is_err();
            let allowed =
                received.as_deref().map_err(|refusal| *refusal).and_then(|bytes| self.allow(&peer).map(|()| bytes));
            let result = self.desk.submit(Transport::Socket, allowed);
            peer.proven.fetch_or(result.is_ok(), Relaxed);
            timeout(PATIENCE, stream.write_all(&frame(result))).await??;
            match result {
                _ if lost => return Ok(()),
                Err(Refusal::RateLimited) => sleep(PENALTY).await,
                _ => yield_now().await,
            }
        }
    }
}

/// An error means that the sender has gone, between frames.
async fn read_frame(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Result<Vec<u8>, Refusal>> {
    let mut length = [0; 4];
    let begun = stream.read(&mut length).await?;
    if begun == 0 {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    let rest = async {
        stream.read_exact(&mut length[begun..]).await.map_err(|_| Refusal::Truncated)?;
        let length = Some(u32::from_be_bytes(length) as usize).filter(|length| *length <= MAX_FRAME);
        let mut bytes = vec![0; length.ok_or(Refusal::TooLarge)?];
        stream.read_exact(&mut bytes).await.map_err(|_| Refusal::Truncated)?;
        Ok(bytes)
    };
    Ok(timeout(PATIENCE, rest).await.unwrap_or(Err(Refusal::Truncated)))
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    /// Every frame up to the end or the first refusal, from a pipe that holds `width` bytes.
    #[tokio::main(flavor = "current_thread")]
    async fn frames(bytes: Vec<u8>, width: usize) -> Vec<Result<Vec<u8>, Refusal>> {
        let ((mut reader, mut writer), mut found) = (tokio::io::duplex(width), Vec::new());
        tokio::spawn(async move { writer.write_all(&bytes).await });
        while found.last().is_none_or(Result::is_ok)
            && let Ok(frame) = read_frame(&mut reader).await
        {
            found.push(frame);
        }
        found
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn frames_come_back_however_they_are_split_and_what_follows_them_is_refused(
            sent in vec(vec(any::<u8>(), 0..9), 0..4),
            (length, cut) in (prop_oneof![9..MAX_FRAME as u32, Just(MAX_FRAME as u32), Just(MAX_FRAME as u32 + 1), any::<u32>()], 0..13usize),
            width in 1..20usize,
        ) {
            let whole = sent.iter().flat_map(|frame| [&(frame.len() as u32).to_be_bytes(), &frame[..]].concat());
            let rest = length.to_be_bytes().into_iter().chain([0; 8]).take(cut);
            let refusal = if cut >= 4 && length as usize > MAX_FRAME { Refusal::TooLarge } else { Refusal::Truncated };
            let expected: Vec<_> = sent.iter().cloned().map(Ok).chain((cut > 0).then_some(Err(refusal))).collect();
            prop_assert_eq!(frames(whole.chain(rest).collect(), width), expected);
        }
    }

    #[tokio::test]
    async fn room_is_made_at_the_cost_of_whoever_hoards_and_never_of_a_proven_connection() {
        let mut open = Vec::new();
        let mut connect = |uid, proven: bool| {
            make_room(&mut open, uid)?;
            open.push((Arc::new(Peer { uid, proven: proven.into() }), tokio::spawn(std::future::pending())));
            Ok::<_, Refusal>([1, 2, uid].map(|uid| open.iter().filter(|(peer, _)| peer.uid == uid).count()))
        };
        connect(1, false).unwrap();
        assert!((0..MAX_FOR_USER).all(|_| connect(2, true).is_ok()));
        assert_eq!(connect(2, false), Err(Refusal::TooManyConnections));
        assert_eq!(
            (0..1000).map(|_| connect(3, false)).collect::<Vec<_>>().pop(),
            Some(Ok([1, MAX_FOR_USER, MAX_FOR_USER]))
        );
        for uid in (10..20).cycle().take(5000) {
            assert_eq!(connect(uid, false).unwrap()[..2], [1, MAX_FOR_USER]);
        }
        assert_eq!(open.len(), MAX_CONNECTIONS);
    }
}
