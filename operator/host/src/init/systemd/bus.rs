//! The connection to systemd. A task keeps it connected, and reads its signals.
//!
//! While systemd does not answer, a call gets the [reply](super::replies) that it got last. If there is none, the
//! caller waits for the first moments of reconnecting, and after those gets the error at once.

use std::{
    fmt::Debug,
    pin::pin,
    sync::{
        self, Arc, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::StreamExt;
use nodevouch_api::Outcome;
use tokio::{
    sync::{Mutex, mpsc, watch},
    task::JoinSet,
    time::{sleep, timeout},
};
use zbus::{
    Connection, Message, MessageStream,
    message::Type,
    zvariant::{DynamicType, OwnedObjectPath},
};

use super::{
    dial::dial,
    failure::{Failure, NO_ANSWER, bad_reply},
    names::{BUS, BusObject, MANAGER, SYSTEMD},
    relay::PrivateSocket,
    replies::{CallKey, Replies},
};
use crate::{clock::now, root::Root, watch_set::Wakeup};

/// The signals to receive: a unit has changed, systemd reloads, and systemd has left or joined the bus. On its private
/// socket, systemd sends every signal unasked.
const MATCH_RULES: [&str; 3] = [
    "type='signal',sender='org.freedesktop.systemd1',member='PropertiesChanged',arg0='org.freedesktop.systemd1.Unit'",
    "type='signal',sender='org.freedesktop.systemd1',member='Reloading'",
    "type='signal',sender='org.freedesktop.DBus',member='NameOwnerChanged',arg0='org.freedesktop.systemd1'",
];
/// How long a caller waits for an answer, and for a connection. Both must together fit in the two Lease renewals that a
/// node can miss.
const TIMEOUT: Duration = Duration::from_secs(2);
/// How long an attempt to connect goes on after its callers have stopped waiting for it.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_INTERVAL: Duration = Duration::from_millis(500);

/// A row of systemd's list of units: the name and description, the load, active and sub states, the unit that it
/// follows, its object path, and its job's id, type and path.
pub(super) type ListedUnit =
    (String, String, String, String, String, String, OwnedObjectPath, u32, String, OwnedObjectPath);

#[derive(Clone)]
enum ConnectionState {
    Connecting,
    Up(Connection),
    Down(Failure),
}

/// What the task and the callers share.
struct Shared {
    state: watch::Sender<ConnectionState>,
    replies: sync::Mutex<Replies>,
    wakeups: mpsc::Sender<Wakeup>,
    /// Set when a wakeup has been dropped because the channel was full.
    overflowed: AtomicBool,
    /// systemd has announced a reload or a re-exec, and has not answered since.
    is_reloading: AtomicBool,
}

/// A handle to the connection. Dropping it ends the task.
pub(super) struct Bus {
    shared: Arc<Shared>,
    wakeups: Mutex<mpsc::Receiver<Wakeup>>,
    _task: JoinSet<()>,
}

impl Bus {
    pub(super) fn start(root: Root, private: PrivateSocket) -> Self {
        let (sender, wakeups) = mpsc::channel(256);
        let shared = Arc::new(Shared {
            state: watch::Sender::new(ConnectionState::Connecting),
            replies: Default::default(),
            wakeups: sender,
            overflowed: AtomicBool::new(false),
            is_reloading: AtomicBool::new(false),
        });
        let mut task = JoinSet::new();
        task.spawn(shared.clone().keep_connected(root, private));
        Self { shared, wakeups: wakeups.into(), _task: task }
    }

    /// Returns the cgroup, the PID and the command line of every process in a unit's cgroup.
    pub(super) async fn unit_processes(&self, unit: &str) -> Result<Vec<(String, u32, String)>, Outcome> {
        self.call(MANAGER, "GetUnitProcesses", &unit).await?.body().deserialize().map_err(bad_reply)
    }

    /// Calls a method of systemd that only reads. If there is no answer, reconnects and tries once more.
    pub(super) async fn call(
        &self,
        object: BusObject<'_>,
        method: &str,
        body: &(impl serde::Serialize + DynamicType + Debug),
    ) -> Result<Message, Outcome> {
        let call = CallKey { path: object.path.to_owned(), method: format!("{method}{body:?}") };
        let last_reply = || self.shared.replies().get(&call, now());
        let mut states = self.shared.state.subscribe();
        let mut has_retried = false;
        let failure = loop {
            let state = states.borrow_and_update().clone();
            let connection = match state {
                ConnectionState::Up(connection) => connection,
                ConnectionState::Down(failure) => break failure,
                ConnectionState::Connecting => {
                    if let Some(reply) = last_reply() {
                        return Ok(reply);
                    }
                    // `self` holds the sender, so this cannot fail.
                    let _ = states.changed().await;
                    continue;
                }
            };
            let answer = connection.call_method(Some(SYSTEMD), object.path, Some(object.interface), method, body);
            match within(TIMEOUT, async { Ok(answer.await?) }).await {
                Ok(reply) => {
                    self.shared.replies().insert(call.clone(), reply.clone(), now());
                    return Ok(reply);
                }
                Err(Failure::Silent(_)) if !has_retried => has_retried = true,
                Err(failure) => break failure,
            }
            // Have the task reconnect, unless it has noticed the failure first.
            if !states.has_changed().unwrap_or(true) {
                self.shared.state.send_replace(ConnectionState::Connecting);
            }
        };
        match failure {
            Failure::Silent(_) => last_reply().ok_or_else(|| failure.into()),
            Failure::Denied(_) | Failure::NoBus(_) | Failure::BadReply(_) => Err(failure.into()),
        }
    }

    /// Fails if calls get old replies for another cause than a reload or a re-exec. Units may then be changing unseen.
    pub(super) fn ensure_replies_are_current(&self) -> Result<(), Outcome> {
        match &*self.shared.state.borrow() {
            ConnectionState::Down(failure) if !self.shared.is_reloading.load(Ordering::Relaxed) => {
                Err(failure.clone().into())
            }
            ConnectionState::Connecting | ConnectionState::Up(_) | ConnectionState::Down(_) => Ok(()),
        }
    }

    /// Notes that the unit which has just been read at `alias_path` signals its changes on `unit_path`.
    pub(super) fn set_alias(&self, alias_path: &str, unit_path: &str) {
        self.shared.replies().set_alias(alias_path, unit_path);
    }

    /// Waits for signals from systemd.
    pub(super) async fn changed(&self) -> Vec<Wakeup> {
        let mut wakeups = Vec::new();
        self.wakeups.lock().await.recv_many(&mut wakeups, 256).await;
        if self.shared.overflowed.swap(false, Ordering::Relaxed) {
            wakeups.push(Wakeup::Anything);
        }
        wakeups
    }
}

impl Shared {
    fn replies(&self) -> MutexGuard<'_, Replies> {
        self.replies.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wake(&self, wakeup: Wakeup) {
        self.overflowed.fetch_or(self.wakeups.try_send(wakeup).is_err(), Ordering::Relaxed);
    }

    /// Connects, relays signals, and reconnects whenever the connection is lost.
    async fn keep_connected(self: Arc<Self>, root: Root, private: PrivateSocket) {
        let mut is_first_attempt = true;
        loop {
            let mut attempt = pin!(within(CONNECT_TIMEOUT, connect(&root, &private)));
            let connected = match timeout(TIMEOUT, &mut attempt).await {
                Ok(connected) => connected,
                Err(_) => {
                    self.set_down(Failure::Silent(NO_ANSWER.into()));
                    attempt.await
                }
            };
            let may_have_missed_signals = !std::mem::take(&mut is_first_attempt);
            let (connection, signals) = match connected {
                Ok(connected) => connected,
                Err(failure) => {
                    self.set_down(failure);
                    sleep(RETRY_INTERVAL).await;
                    continue;
                }
            };
            let was_down = matches!(self.state.send_replace(ConnectionState::Up(connection)), ConnectionState::Down(_));
            self.is_reloading.store(false, Ordering::Relaxed);
            if was_down {
                tracing::info!("systemd answers again");
            }
            if was_down || may_have_missed_signals {
                self.wake(Wakeup::Anything);
            }
            let mut states = self.state.subscribe();
            tokio::select! {
                () = self.relay_signals(signals) => {
                    self.state.send_replace(ConnectionState::Connecting);
                }
                // A call has failed, and asks for a new connection.
                _ = states.changed() => {}
            }
        }
    }

    fn set_down(&self, failure: Failure) {
        if !matches!(self.state.send_replace(ConnectionState::Down(failure.clone())), ConnectionState::Down(_)) {
            tracing::warn!("{}", Outcome::from(failure).message());
            self.wake(Wakeup::Anything);
        }
    }

    /// Turns signals into wakeups. Returns when the connection ends, or when systemd leaves the bus, which ends the
    /// subscription.
    async fn relay_signals(&self, mut signals: MessageStream) {
        while let Some(Ok(message)) = signals.next().await {
            let header = message.header();
            match (header.message_type(), header.member().map(|member| member.as_str()), header.path()) {
                (Type::Signal, Some("PropertiesChanged"), Some(path)) => {
                    self.replies().remove_unit(path);
                    self.wake(Wakeup::Unit(path.to_string()));
                }
                (Type::Signal, Some("Reloading"), _) => {
                    let has_begun = message.body().deserialize() == Ok(true);
                    self.is_reloading.store(has_begun, Ordering::Relaxed);
                    if !has_begun {
                        self.wake(Wakeup::Anything);
                    }
                }
                (Type::Signal, Some("NameOwnerChanged"), _) => return,
                _ => {}
            }
        }
    }
}

/// Connects, and subscribes to systemd's signals.
async fn connect(root: &Root, private: &PrivateSocket) -> Result<(Connection, MessageStream), Failure> {
    let connection = dial(root, private).await?;
    // Subscribe comes first, because that call waits for a systemd that is re-executing to come back.
    connection.call_method(Some(SYSTEMD), MANAGER.path, Some(MANAGER.interface), "Subscribe", &()).await?;
    let signals = MessageStream::from(&connection);
    if connection.is_bus() {
        for rule in MATCH_RULES {
            connection.call_method(Some(BUS), "/org/freedesktop/DBus", Some(BUS), "AddMatch", &rule).await?;
        }
    }
    Ok((connection, signals))
}

async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    timeout(limit, work).await.map_err(|_| Failure::Silent(NO_ANSWER.into()))?
}
