//! Gives the reporter read-only access to systemd's private socket, through a process that is root.
//!
//! The two processes speak D-Bus over a pair of sockets. The relay passes on the calls that only read, and refuses the
//! rest. It passes back whatever systemd sends.

use std::{
    io::{self, ErrorKind},
    os::unix::net,
};

use futures::StreamExt;
use tokio::{net::UnixStream, task::JoinSet};
use zbus::{Connection, Guid, Message, MessageStream, connection::Builder, message::Type, zvariant::Structure};

use super::{
    names::{ACCESS_DENIED, BUS, MANAGER, NO_SERVER, PROPERTIES, SYSTEMD},
    private,
};
use crate::root::{Root, UnixSockets};

/// The calls that are passed on, each with its interface. systemd allows them to every user of the system bus.
const READS: [(&str, &str); 6] = [
    (PROPERTIES, "Get"),
    (PROPERTIES, "GetAll"),
    (MANAGER.interface, "GetUnitProcesses"),
    (MANAGER.interface, "ListUnitsByNames"),
    (MANAGER.interface, "ListUnitsByPatterns"),
    (MANAGER.interface, "Subscribe"),
];

/// How a process reaches systemd's private socket.
#[derive(Clone)]
pub enum PrivateSocket {
    /// The process connects to the socket itself, which takes root.
    Direct,
    /// The process sends its calls to a relay, over this connection.
    Relayed(Connection),
}

impl PrivateSocket {
    /// Connects to a relay that serves the other end of `link`.
    pub async fn relayed(link: net::UnixStream) -> io::Result<Self> {
        let connect = async { on_link(link)?.build().await };
        connect.await.map(Self::Relayed).map_err(io::Error::other)
    }

    pub(super) async fn connect(&self, root: &Root) -> zbus::Result<Connection> {
        match self {
            Self::Direct => private::connect(root).await,
            Self::Relayed(connection) => Ok(connection.clone()),
        }
    }
}

/// Only the two processes hold the link, so it needs no authentication.
fn on_link(link: net::UnixStream) -> zbus::Result<Builder<'static>> {
    link.set_nonblocking(true)?;
    Ok(Builder::authenticated_socket(UnixStream::from_std(link)?, Guid::generate())?.p2p().max_queued(1024))
}

/// Runs the relay until the other end of `link` is closed. It opens systemd's socket only once it has a call to pass
/// on.
pub async fn relay(link: net::UnixStream, sockets: Option<UnixSockets>) -> io::Result<()> {
    serve(link, sockets.map(UnixSockets::into_root)).await.map_err(io::Error::other)
}

async fn serve(link: net::UnixStream, root: Option<Root>) -> zbus::Result<()> {
    let mut calls = on_link(link)?.build_message_stream().await?;
    let reporter = Connection::from(&calls);
    let mut upstream: Option<(Connection, JoinSet<()>)> = None;
    while let Some(Ok(call)) = calls.next().await {
        let Ok(Some(checked)) = rebuild_if_read(&call) else {
            reporter.reply_error(&call.header(), ACCESS_DENIED, &"the relay passes on only calls that read").await?;
            continue;
        };
        let pass_on = async {
            let connected = match upstream.take().filter(|(systemd, _)| !systemd.is_closed()) {
                Some(connected) => connected,
                None => connect(root.as_ref(), reporter.clone()).await?,
            };
            let (systemd, _) = upstream.insert(connected);
            systemd.send(&checked).await
        };
        if let Err(error) = pass_on.await {
            let name = match &error {
                zbus::Error::InputOutput(error) if error.kind() == ErrorKind::NotFound => NO_SERVER,
                zbus::Error::InputOutput(error) if error.kind() == ErrorKind::PermissionDenied => ACCESS_DENIED,
                // systemd refuses connections while it re-executes.
                _ => "org.freedesktop.DBus.Error.Disconnected",
            };
            reporter.reply_error(&call.header(), name, &error.to_string()).await?;
        }
    }
    Ok(())
}

/// Returns a new message with the same call, if that is one of [`READS`]. The caller's own bytes never reach systemd,
/// which might parse them differently.
fn rebuild_if_read(call: &Message) -> zbus::Result<Option<Message>> {
    let header = call.header();
    let (Type::MethodCall, Some(path), Some(interface), Some(member)) =
        (call.message_type(), header.path(), header.interface(), header.member())
    else {
        return Ok(None);
    };
    if !READS.contains(&(interface.as_str(), member.as_str())) {
        return Ok(None);
    }
    let new = Message::method_call(path, member)?.interface(interface)?.serial(call.primary_header().serial_num());
    let body = call.body();
    if body.is_empty() { new.build(&()) } else { new.build(&body.deserialize::<Structure>()?) }.map(Some)
}

/// Connects to systemd, and starts the task that passes its replies and signals back.
async fn connect(root: Option<&Root>, reporter: Connection) -> zbus::Result<(Connection, JoinSet<()>)> {
    let systemd = private::connect(root.ok_or_else(|| io::Error::other("the host cannot be read"))?).await?;
    let mut messages = MessageStream::from(&systemd);
    let mut task = JoinSet::new();
    task.spawn(async move {
        while let Some(Ok(message)) = messages.next().await {
            let _ = reporter.send(&message).await;
        }
        // systemd closes its connections when it re-executes. A bus would tell of that with this signal.
        let _ = reporter.emit_signal(None::<&str>, "/", BUS, "NameOwnerChanged", &(SYSTEMD, "", "")).await;
    });
    Ok((systemd, task))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_call_that_could_change_the_host_is_refused_before_systemd_is_looked_for() {
        let (near, far) = net::UnixStream::pair().unwrap();
        tokio::spawn(relay(far, None));
        let PrivateSocket::Relayed(relay) = PrivateSocket::relayed(near).await.unwrap() else { unreachable!() };
        for (interface, method, error) in [
            (Some(MANAGER.interface), "RestartUnit", "AccessDenied"),
            (Some(MANAGER.interface), "StartTransientUnit", "AccessDenied"),
            (Some(MANAGER.interface), "Reload", "AccessDenied"),
            (Some(PROPERTIES), "Set", "AccessDenied"),
            (Some("org.freedesktop.systemd1.Unit"), "Get", "AccessDenied"),
            (None, "GetAll", "AccessDenied"),
            (Some(PROPERTIES), "GetAll", "Disconnected"),
        ] {
            let answer = relay.call_method(Some(SYSTEMD), MANAGER.path, interface, method, &"").await;
            assert!(answer.unwrap_err().to_string().contains(error), "{method}");
        }
    }
}
