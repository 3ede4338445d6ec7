//! The connection to systemd over the host's system bus. A task of its own keeps it up and drains its signals.
//!
//! While a lost connection is made again for the first time, callers wait, so that a restart of the bus or a re-exec of
//! systemd changes no verdict. Once that has failed, they get the fault at once.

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
    sync::{mpsc, watch},
    task::JoinSet,
    time::{sleep, timeout},
};
use zbus::{Connection, Message, MessageStream, message::Type, zvariant::DynamicType};

use crate::{HostRoot, root::Root, wake::Cause};

const SOCKET: &str = "/run/dbus/system_bus_socket";
pub const SYSTEMD: &str = "org.freedesktop.systemd1";
pub const MANAGER: (&str, &str) = ("/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager");
const MATCHES: [&str; 3] = [
    "type='signal',sender='org.freedesktop.systemd1',member='PropertiesChanged',arg0='org.freedesktop.systemd1.Unit'",
    "type='signal',sender='org.freedesktop.systemd1',member='Reloading'",
    "type='signal',sender='org.freedesktop.DBus',member='NameOwnerChanged',arg0='org.freedesktop.systemd1'",
];
/// A call and one reconnection must together fit in the two renewals that a node can miss.
const TIMEOUT: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_millis(500);

#[derive(Clone)]
enum Link {
    Connecting,
    Up(Connection),
    Down(Outcome),
}

pub(super) struct Bus {
    link: watch::Sender<Link>,
    causes: mpsc::Receiver<Cause>,
    overflowed: Arc<AtomicBool>,
    _task: JoinSet<()>,
}

impl Bus {
    pub(super) fn start(root: Root) -> Self {
        let (link, overflowed) = (watch::Sender::new(Link::Connecting), Arc::new(AtomicBool::new(false)));
        let (sender, causes) = mpsc::channel(256);
        let lost = overflowed.clone();
        let tell = move |cause| {
            lost.fetch_or(sender.try_send(cause).is_err(), Ordering::Relaxed);
        };
        let mut task = JoinSet::new();
        task.spawn(maintain(root, link.clone(), tell));
        Self { link, causes, overflowed, _task: task }
    }

    pub(super) async fn call(
        &self,
        (path, interface): (&str, &str),
        method: &str,
        body: &(impl serde::Serialize + DynamicType),
    ) -> Result<Message, Outcome> {
        let mut retried = false;
        loop {
            let mut links = self.link.subscribe();
            let link = links.wait_for(|link| !matches!(link, Link::Connecting)).await.map(|link| link.clone());
            let connection = match link.map_err(unavailable)? {
                Link::Up(connection) => connection,
                Link::Down(fault) => return Err(fault),
                Link::Connecting => continue,
            };
            match within_timeout(connection.call_method(Some(SYSTEMD), path, Some(interface), method, body)).await {
                Ok(reply) => return Ok(reply),
                Err(fault) if std::mem::replace(&mut retried, true) => return Err(fault),
                // Unless the task has noticed first.
                Err(_) if !links.has_changed().unwrap_or(true) => drop(self.link.send_replace(Link::Connecting)),
                Err(_) => {}
            }
        }
    }

    pub(super) async fn changed(&mut self) -> Vec<Cause> {
        let mut causes = Vec::new();
        if self.causes.recv_many(&mut causes, 256).await == 0 {
            return std::future::pending().await;
        }
        causes.extend(self.overflowed.swap(false, Ordering::Relaxed).then_some(Cause::Anything));
        causes
    }
}

async fn maintain(root: Root, link: watch::Sender<Link>, tell: impl Fn(Cause)) {
    loop {
        let (connection, signals) = match within_timeout(connect(&root)).await {
            Ok(connected) => connected,
            Err(fault) => {
                if !matches!(link.send_replace(Link::Down(fault.clone())), Link::Down(_)) {
                    tracing::warn!("{}", fault.message());
                }
                sleep(RETRY).await;
                continue;
            }
        };
        if matches!(link.send_replace(Link::Up(connection)), Link::Down(_)) {
            tracing::info!("systemd answers again");
            tell(Cause::Anything);
        }
        let mut links = link.subscribe();
        tokio::select! {
            () = relay(signals, &tell) => drop(link.send_replace(Link::Connecting)),
            _ = links.changed() => {}
        }
        // Signals may be missed from here on, and whoever looks now waits for the new subscription.
        tell(Cause::Anything);
    }
}

/// A plain connection to the host's system bus.
pub async fn open(host_root: HostRoot) -> Result<Connection, Outcome> {
    within_timeout(dial(&Root::open(host_root)?)).await
}

async fn dial(root: &Root) -> zbus::Result<Connection> {
    let socket = root.find(Path::new(SOCKET))?;
    let stream = UnixStream::connect(socket.alias()).await?;
    zbus::connection::Builder::unix_stream(stream).max_queued(1024).build().await
}

async fn connect(root: &Root) -> zbus::Result<(Connection, MessageStream)> {
    let connection = dial(root).await?;
    // First, because it waits for a systemd that is re-executing to come back.
    connection.call_method(Some(SYSTEMD), MANAGER.0, Some(MANAGER.1), "Subscribe", &()).await?;
    let signals = MessageStream::from(&connection);
    let bus = Some("org.freedesktop.DBus");
    for rule in MATCHES {
        connection.call_method(bus, "/org/freedesktop/DBus", bus, "AddMatch", &rule).await?;
    }
    Ok((connection, signals))
}

/// Ends when the connection does, or when systemd leaves the bus and its subscription with it.
async fn relay(mut signals: MessageStream, tell: &impl Fn(Cause)) {
    while let Some(Ok(message)) = signals.next().await {
        let header = message.header();
        match (header.message_type(), header.member().map(|member| member.as_str()), header.path()) {
            (Type::Signal, Some("PropertiesChanged"), Some(path)) => tell(Cause::Unit(path.to_string())),
            (Type::Signal, Some("Reloading"), _) if message.body().deserialize() == Ok(false) => tell(Cause::Anything),
            (Type::Signal, Some("NameOwnerChanged"), _) => return,
            _ => {}
        }
    }
}

async fn within_timeout<T>(call: impl Future<Output = zbus::Result<T>>) -> Result<T, Outcome> {
    timeout(TIMEOUT, call).await.map_err(|_| unavailable("no answer in 2 s"))?.map_err(unavailable)
}

pub(super) fn unavailable(error: impl std::fmt::Display) -> Outcome {
    let message = format!(
        "cannot ask systemd over {SOCKET}: {error}; check that dbus and systemd are running, \
         or use init: None on a host with neither them nor OpenRC"
    );
    Outcome::new(Reason::InitUnavailable, message)
}
