//! The Unix socket for statements: it reads frames, and writes an answer for each.
//!
//! Any local user can connect, so each user has their own limits on rate and connections. A connection is
//! *authenticated* once a statement on it has been admitted. Authenticated connections have a separate, higher rate and
//! are never evicted, so not even a flood from a daemon's own user can silence the daemon while it stays connected.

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
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{UnixListener, UnixStream},
    task::{JoinHandle, yield_now},
    time::{sleep, timeout},
};

use super::intake::{HealthIntake, Transport, answer};

const MAX_CONNECTIONS_PER_USER: usize = 256;
const MAX_CONNECTIONS: usize = 1024;
/// How many times the configured rate a user's authenticated connections may send.
const AUTHENTICATED_RATE_FACTOR: NonZeroU32 = NonZeroU32::new(10).unwrap();
/// The time for the rest of a frame that has begun, and for a sender to read its answer.
const IO_TIMEOUT: Duration = Duration::from_secs(5);
/// A connection that is over its rate is not read for this long, so that refusing it costs next to nothing.
const PENALTY: Duration = Duration::from_millis(100);
/// A buffer of this size takes most frames in one read.
const USUAL_FRAME: usize = 1024;

/// The other end of one connection.
struct Peer {
    uid: u32,
    authenticated: AtomicBool,
}

/// An open connection, and the task that serves it.
struct Connection {
    peer: Arc<Peer>,
    task: JoinHandle<io::Result<()>>,
}

/// What all connections share.
struct Server {
    intake: HealthIntake,
    limiters: Mutex<Limiters>,
}

/// The rate limits, by uid.
struct Limiters {
    unauthenticated: Limiter<u32>,
    authenticated: Limiter<u32>,
}

/// Accepts connections, and serves each in a task of its own. `rate` is for each user's unauthenticated connections.
pub(super) async fn serve(listener: UnixListener, intake: HealthIntake, rate: NonZeroU32) {
    let limiters = Limiters {
        unauthenticated: Limiter::per_second(rate),
        authenticated: Limiter::per_second(rate.saturating_mul(AUTHENTICATED_RATE_FACTOR)),
    };
    let server = Arc::new(Server { intake, limiters: Mutex::new(limiters) });
    let mut connections = Vec::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(PENALTY).await;
            continue;
        };
        let Ok(credentials) = stream.peer_cred() else { continue };
        let peer = Arc::new(Peer { uid: credentials.uid(), authenticated: false.into() });
        match server.allow(&peer).and_then(|()| evict_if_full(&mut connections, peer.uid)) {
            Ok(()) => {
                let task = tokio::spawn(server.clone().serve_connection(stream, peer.clone()));
                connections.push(Connection { peer, task });
            }
            Err(refusal) => {
                let refused = encode_answer(server.intake.submit(Transport::Socket, Err(refusal)));
                let _ = stream.into_std().and_then(|mut stream| io::Write::write(&mut stream, &refused));
                // Do not yield: all users share the listen queue, so it must be emptied as fast as possible.
                continue;
            }
        }
        yield_now().await;
    }
}

/// Makes room for a new connection from `uid`, by closing an unauthenticated one if a limit has been reached.
///
/// At the user's own limit, that is the user's oldest. At the overall limit, it is the oldest of whichever user has the
/// most unauthenticated connections. Fails if there is none to close.
fn evict_if_full(connections: &mut Vec<Connection>, uid: u32) -> Result<(), Refusal> {
    connections.retain(|connection| !connection.task.is_finished());
    let at_user_limit =
        connections.iter().filter(|connection| connection.peer.uid == uid).count() >= MAX_CONNECTIONS_PER_USER;
    if !at_user_limit && connections.len() < MAX_CONNECTIONS {
        return Ok(());
    }
    // For each user: how many of their connections could be closed, and the index of the oldest of those.
    let mut candidates = BTreeMap::new();
    for (index, Connection { peer, .. }) in connections.iter().enumerate() {
        if !peer.authenticated.load(Relaxed) && (peer.uid == uid || !at_user_limit) {
            let (count, _) = candidates.entry(peer.uid).or_insert((0, index));
            *count += 1;
        }
    }
    let victim = candidates.into_values().max_by_key(|&(count, oldest)| (count, Reverse(oldest)));
    let (_, oldest) = victim.ok_or(Refusal::TooManyConnections)?;
    connections.remove(oldest).task.abort();
    Ok(())
}

/// Encodes the answer to one frame: its length in four bytes, and then its word.
fn encode_answer(result: Result<(), Refusal>) -> Vec<u8> {
    let answer = answer(result).as_bytes();
    [&(answer.len() as u32).to_be_bytes(), answer].concat()
}

impl Server {
    /// Counts one connect or frame against the peer's rate.
    fn allow(&self, peer: &Peer) -> Result<(), Refusal> {
        let mut limiters = self.limiters.lock().unwrap_or_else(PoisonError::into_inner);
        let limiter =
            if peer.authenticated.load(Relaxed) { &mut limiters.authenticated } else { &mut limiters.unauthenticated };
        if limiter.allows(peer.uid, now()) { Ok(()) } else { Err(Refusal::RateLimited) }
    }

    /// Answers each frame, until the sender goes away or sends a frame that cannot be read.
    async fn serve_connection(self: Arc<Self>, stream: UnixStream, peer: Arc<Peer>) -> io::Result<()> {
        let mut stream = BufReader::with_capacity(USUAL_FRAME, stream);
        loop {
            let received = read_frame(&mut stream).await?;
            // After a bad length there is no telling where the next frame starts.
            let lost_framing = received.is_err();
            let allowed =
                received.as_deref().map_err(|refusal| *refusal).and_then(|bytes| self.allow(&peer).map(|()| bytes));
            let result = self.intake.submit(Transport::Socket, allowed);
            peer.authenticated.fetch_or(result.is_ok(), Relaxed);
            timeout(IO_TIMEOUT, stream.write_all(&encode_answer(result))).await??;
            if lost_framing {
                return Ok(());
            }
            match result {
                Err(Refusal::RateLimited) => sleep(PENALTY).await,
                _ => yield_now().await,
            }
        }
    }
}

/// Reads one frame: a four-byte length, and then that many bytes. The outer error means that the sender has gone away
/// between frames. The inner one is for a frame that is too large or cut short.
async fn read_frame(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Result<Vec<u8>, Refusal>> {
    let mut length = [0; 4];
    let length_bytes_read = stream.read(&mut length).await?;
    if length_bytes_read == 0 {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    let rest = async {
        stream.read_exact(&mut length[length_bytes_read..]).await.map_err(|_| Refusal::Truncated)?;
        let length = Some(u32::from_be_bytes(length) as usize).filter(|length| *length <= MAX_FRAME);
        let mut bytes = vec![0; length.ok_or(Refusal::TooLarge)?];
        stream.read_exact(&mut bytes).await.map_err(|_| Refusal::Truncated)?;
        Ok(bytes)
    };
    Ok(timeout(IO_TIMEOUT, rest).await.unwrap_or(Err(Refusal::Truncated)))
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    /// Returns every frame up to the end or the first refusal, read through a pipe that holds `width` bytes.
    #[tokio::main(flavor = "current_thread")]
    async fn frames(bytes: Vec<u8>, width: usize) -> Vec<Result<Vec<u8>, Refusal>> {
        let (mut reader, mut writer) = tokio::io::duplex(width);
        let mut found = Vec::new();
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
    async fn eviction_hits_the_user_with_the_most_connections_and_never_an_authenticated_one() {
        let mut connections = Vec::new();
        let mut connect = |uid, authenticated: bool| {
            evict_if_full(&mut connections, uid)?;
            let peer = Arc::new(Peer { uid, authenticated: authenticated.into() });
            connections.push(Connection { peer, task: tokio::spawn(std::future::pending()) });
            Ok::<_, Refusal>(
                [1, 2, uid].map(|uid| connections.iter().filter(|connection| connection.peer.uid == uid).count()),
            )
        };
        connect(1, false).unwrap();
        assert!((0..MAX_CONNECTIONS_PER_USER).all(|_| connect(2, true).is_ok()));
        assert_eq!(connect(2, false), Err(Refusal::TooManyConnections));
        assert_eq!(
            (0..1000).map(|_| connect(3, false)).collect::<Vec<_>>().pop(),
            Some(Ok([1, MAX_CONNECTIONS_PER_USER, MAX_CONNECTIONS_PER_USER]))
        );
        for uid in (10..20).cycle().take(5000) {
            assert_eq!(connect(uid, false).unwrap()[..2], [1, MAX_CONNECTIONS_PER_USER]);
        }
        assert_eq!(connections.len(), MAX_CONNECTIONS);
    }
}
