//! Opens a connection to systemd: over the system bus or, where that is missing or hung, over systemd's private socket.

use std::{path::Path, time::Duration};

use nodevouch_api::Outcome;
use tokio::{net::UnixStream, time::timeout};
use zbus::{Connection, connection::Builder};

use super::{
    failure::{Failure, NO_ANSWER},
    relay::PrivateSocket,
};
use crate::root::{HostRoot, Root};

const SYSTEM_BUS: &str = "/run/dbus/system_bus_socket";
/// How long the bus itself may take to accept a connection. systemd has no part in that.
const BUS_TIMEOUT: Duration = Duration::from_millis(1500);

/// Opens a plain connection, with no subscription and no reconnection, for a process that is root. This waits for as
/// long as systemd is busy.
pub async fn connect_to_systemd(host_root: HostRoot) -> Result<Connection, Outcome> {
    Ok(dial(&Root::open(host_root)?, &PrivateSocket::Direct).await?)
}

pub(super) async fn dial(root: &Root, private: &PrivateSocket) -> Result<Connection, Failure> {
    let connect = async {
        let stream = UnixStream::connect(root.find(Path::new(SYSTEM_BUS))?.alias()).await?;
        Builder::unix_stream(stream).max_queued(1024).build().await
    };
    let bus_error = match timeout(BUS_TIMEOUT, connect).await.map(|result| result.map_err(Failure::from)) {
        Ok(Ok(connection)) => return Ok(connection),
        // A denial must not be bypassed by way of the private socket.
        Ok(Err(denial @ Failure::Denied(_))) => return Err(denial),
        Ok(Err(failure)) => failure.to_string(),
        Err(_) => NO_ANSWER.to_owned(),
    };
    let connected = private.connect(root).await;
    connected.map_err(|error| Failure::NoBus(format!("{SYSTEM_BUS}: {bus_error}; its private socket: {error}")))
}
