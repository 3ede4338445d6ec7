//! The connection to systemd over the host's system bus. A task keeps it connected, and reads its signals.
//!
//! During the first attempt to reconnect, callers wait, so that a restart of the bus or a re-exec of systemd changes no
//! verdict. Once that attempt has failed, they get the error at once.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::StreamExt;
use nodevouch_api::{Outcome, Reason};
use tokio::{
    net::UnixStream,
    sync::{Mutex, mpsc, watch},
    task::JoinSet,
    time::{sleep, timeout},
};
use zbus::{
    Connection, Message, MessageStream,
    message::Type,
    zvariant::{DynamicType, OwnedObjectPath},
};

use crate::{
    root::{HostRoot, Root},
    watch_set::Wakeup,
};

const SOCKET: &str = "/run/dbus/system_bus_socket";
/// systemd's name on the bus.
pub const SYSTEMD: &str = "org.freedesktop.systemd1";
/// systemd's manager object.
pub const MANAGER: BusObject =
    BusObject { path: "/org/freedesktop/systemd1", interface: "org.freedesktop.systemd1.Manager" };
/// The signals to receive: a unit has changed, systemd reloads, and systemd has left or joined the bus.
const MATCH_RULES: [&str; 3] = [
    "type='signal',sender='org.freedesktop.systemd1',member='PropertiesChanged',arg0='org.freedesktop.systemd1.Unit'",
    "type='signal',sender='org.freedesktop.systemd1',member='Reloading'",
    "type='signal',sender='org.freedesktop.DBus',member='NameOwnerChanged',arg0='org.freedesktop.systemd1'",
];
/// The timeout of a call, and of a connection. A call and one reconnection must together fit in the two Lease renewals
/// that a node can miss.
const TIMEOUT: Duration = Duration::from_secs(2);
const RETRY_INTERVAL: Duration = Duration::from_millis(500);

/// An object of systemd's on the bus, and the interface to call on it.
#[derive(Clone, Copy)]
pub struct BusObject<'a> {
    pub path: &'a str,
    pub interface: &'a str,
}

/// A row of systemd's list of units: the name and description, the load, active and sub states, the unit that it
/// follows, its object path, and its job's id, type and path.
pub(super) type ListedUnit =
    (String, String, String, String, String, String, OwnedObjectPath, u32, String, OwnedObjectPath);

#[derive(Clone)]
enum ConnectionState {
    Connecting,
    Up(Connection),
    Down(Outcome),
}

/// A handle to the connection. Dropping it ends the task.
pub(super) struct Bus {
    state: watch::Sender<ConnectionState>,
    wakeups: Mutex<mpsc::Receiver<Wakeup>>,
    /// Set when a wakeup has been dropped because the channel was full.
    overflowed: Arc<AtomicBool>,
    _task: JoinSet<()>,
}

impl Bus {
    pub(super) fn start(root: Root) -> Self {
        let state = watch::Sender::new(ConnectionState::Connecting);
        let overflowed = Arc::new(AtomicBool::new(false));
        let (sender, wakeups) = mpsc::channel(256);
        let lost = overflowed.clone();
        let wake = move |wakeup| {
            lost.fetch_or(sender.try_send(wakeup).is_err(), Ordering::Relaxed);
        };
        let mut task = JoinSet::new();
        task.spawn(keep_connected(root, state.clone(), wake));
        Self { state, wakeups: wakeups.into(), overflowed, _task: task }
    }

    /// Returns the cgroup, the PID and the command line of every process in a unit's cgroup.
    pub(super) async fn unit_processes(&self, unit: &str) -> Result<Vec<(String, u32, String)>, Outcome> {
        self.call(MANAGER, "GetUnitProcesses", &unit).await?.body().deserialize().map_err(unavailable)
    }

    /// Calls a method of systemd. After a failure, reconnects and tries once more.
    pub(super) async fn call(
        &self,
        object: BusObject<'_>,
        method: &str,
        body: &(impl serde::Serialize + DynamicType),
    ) -> Result<Message, Outcome> {
        let mut retried = false;
        loop {
            let mut states = self.state.subscribe();
            let state =
                states.wait_for(|state| !matches!(state, ConnectionState::Connecting)).await.map(|state| state.clone());
            let connection = match state.map_err(unavailable)? {
                ConnectionState::Up(connection) => connection,
                ConnectionState::Down(fault) => return Err(fault),
                ConnectionState::Connecting => continue,
            };
            let call = connection.call_method(Some(SYSTEMD), object.path, Some(object.interface), method, body);
            let result = within_timeout(call).await;
            if result.is_ok() || retried {
                return result;
            }
            retried = true;
            // Have the task reconnect, unless it has noticed the failure first.
            if !states.has_changed().unwrap_or(true) {
                self.state.send_replace(ConnectionState::Connecting);
            }
        }
    }

    /// Waits for signals from systemd.
    pub(super) async fn changed(&self) -> Vec<Wakeup> {
        let mut wakeups = Vec::new();
        if self.wakeups.lock().await.recv_many(&mut wakeups, 256).await == 0 {
            return std::future::pending().await;
        }
        if self.overflowed.swap(false, Ordering::Relaxed) {
            wakeups.push(Wakeup::Anything);
        }
        wakeups
    }
}

/// Connects, relays signals to `wake`, and reconnects whenever the connection is lost.
async fn keep_connected(root: Root, state: watch::Sender<ConnectionState>, wake: impl Fn(Wakeup)) {
    loop {
        let (connection, signals) = match within_timeout(connect(&root)).await {
            Ok(connected) => connected,
            Err(fault) => {
                let was_down =
                    matches!(state.send_replace(ConnectionState::Down(fault.clone())), ConnectionState::Down(_));
                if !was_down {
                    tracing::warn!("{}", fault.message());
                }
                sleep(RETRY_INTERVAL).await;
                continue;
            }
        };
        let was_down = matches!(state.send_replace(ConnectionState::Up(connection)), ConnectionState::Down(_));
        if was_down {
            tracing::info!("systemd answers again");
            wake(Wakeup::Anything);
        }
        let mut states = state.subscribe();
        tokio::select! {
            () = relay_signals(signals, &wake) => {
                state.send_replace(ConnectionState::Connecting);
            }
            // A call has failed, and asks for a new connection.
            _ = states.changed() => {}
        }
        // Signals may be missed from here on, so every daemon is read again. Those reads wait for the new subscription.
        wake(Wakeup::Anything);
    }
}

/// Opens a plain connection to the host's system bus, with no subscription and no reconnection.
pub async fn system_bus(host_root: HostRoot) -> Result<Connection, Outcome> {
    within_timeout(dial(&Root::open(host_root)?)).await
}

async fn dial(root: &Root) -> zbus::Result<Connection> {
    let socket = root.find(Path::new(SOCKET))?;
    let stream = UnixStream::connect(socket.alias()).await?;
    zbus::connection::Builder::unix_stream(stream).max_queued(1024).build().await
}

/// Connects, and subscribes to systemd's signals.
async fn connect(root: &Root) -> zbus::Result<(Connection, MessageStream)> {
    let connection = dial(root).await?;
    // Subscribe comes first, because that call waits for a systemd that is re-executing to come back.
    connection.call_method(Some(SYSTEMD), MANAGER.path, Some(MANAGER.interface), "Subscribe", &()).await?;
    let signals = MessageStream::from(&connection);
    let bus = Some("org.freedesktop.DBus");
    for rule in MATCH_RULES {
        connection.call_method(bus, "/org/freedesktop/DBus", bus, "AddMatch", &rule).await?;
    }
    Ok((connection, signals))
}

/// Turns signals into wakeups. Returns when the connection ends, or when systemd leaves the bus, which ends the
/// subscription.
async fn relay_signals(mut signals: MessageStream, wake: &impl Fn(Wakeup)) {
    while let Some(Ok(message)) = signals.next().await {
        let header = message.header();
        match (header.message_type(), header.member().map(|member| member.as_str()), header.path()) {
            (Type::Signal, Some("PropertiesChanged"), Some(path)) => wake(Wakeup::Unit(path.to_string())),
            (Type::Signal, Some("Reloading"), _) if message.body().deserialize() == Ok(false) => wake(Wakeup::Anything),
            (Type::Signal, Some("NameOwnerChanged"), _) => return,
            _ => {}
        }
    }
}

async fn within_timeout<T>(call: impl Future<Output = zbus::Result<T>>) -> Result<T, Outcome> {
    timeout(TIMEOUT, call).await.map_err(|_| unavailable("no answer in 2 s"))?.map_err(unavailable)
}

/// Returns the outcome for a failure to ask systemd.
pub(super) fn unavailable(error: impl std::fmt::Display) -> Outcome {
    let message = format!(
        "cannot ask systemd over {SOCKET}: {error}; check that dbus and systemd are running, \
         or use init: None on a host with neither them nor OpenRC"
    );
    Outcome::new(Reason::InitUnavailable, message)
}
