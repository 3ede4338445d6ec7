//! Makes a daemon's probes. An attempt takes no longer than its probe's timeout, reads a bounded reply, and passes on
//! nothing of that but a status code.

mod cri;
mod cri_link;
mod grpc;
mod http;
#[cfg(test)]
mod tests;

use std::{io, net::SocketAddr, os::unix::net::UnixStream};

use nodevouch_api::{Outcome, Probe, ProbeAction, Reason};
use nodevouch_host::{HostRoot, UnixSockets};
use nodevouch_model::facts::Endpoint;
use nodevouch_verify::daemon::{Attempt, ProbeError};
use tokio::{net::TcpStream, time::timeout};

use self::cri::{CriRequest, CriResult};
pub(crate) use self::cri_link::serve as serve_cri;

/// Makes attempts.
#[derive(Clone)]
pub struct Prober(CriAccess);

/// How a container runtime's socket is reached.
#[derive(Clone)]
enum CriAccess {
    Direct(Result<UnixSockets, Outcome>),
    Helper(cri_link::Client),
}

impl Prober {
    /// A prober that opens a runtime's socket itself, for a command that someone runs with their own rights.
    pub fn direct(host_root: HostRoot) -> Self {
        Self(CriAccess::Direct(UnixSockets::open(host_root)))
    }

    /// Returns a prober that asks the helper, and the future that carries its requests. That ends if the helper exits.
    pub(crate) fn through_helper(link: UnixStream) -> (Self, impl Future<Output = io::Result<()>>) {
        let (client, carry) = cri_link::Client::new(link);
        (Self(CriAccess::Helper(client)), carry)
    }

    pub(crate) async fn attempt(&self, attempt: &Attempt) -> Result<(), ProbeError> {
        let limit = attempt.probe.timeout();
        match &attempt.endpoint {
            Endpoint::Tcp(addresses) => over_tcp(&attempt.probe, addresses).await,
            Endpoint::Cri { path, pids, .. } => {
                let request = CriRequest { path: path.clone(), pids: pids.clone(), timeout: limit };
                let result = match &self.0 {
                    CriAccess::Direct(Ok(sockets)) => cri::check(sockets, &request).await,
                    CriAccess::Direct(Err(fault)) => return Err(ProbeError::Fault(fault.clone())),
                    CriAccess::Helper(helper) => helper.check(request).await,
                };
                if result == CriResult::NotServed && attempt.may_lack_cri {
                    return Ok(());
                }
                result.into_result(limit)
            }
        }
    }
}

async fn over_tcp(probe: &Probe, addresses: &[SocketAddr]) -> Result<(), ProbeError> {
    let limit = probe.timeout();
    let no_answer = |_| Err(ProbeError::Failed(format!("no answer in {limit:?}")));
    timeout(limit, ask(probe.action(), addresses)).await.unwrap_or_else(no_answer)
}

async fn ask(action: ProbeAction<'_>, addresses: &[SocketAddr]) -> Result<(), ProbeError> {
    let stream = TcpStream::connect(addresses).await.map_err(not_connected)?;
    match action {
        ProbeAction::HttpGet(request) => http::get(stream, request).await.map_err(ProbeError::Failed),
        ProbeAction::Grpc(request) => grpc::check_health(stream, request).await.map_err(ProbeError::Failed),
        ProbeAction::TcpSocket(_) | ProbeAction::Cri => Ok(()),
    }
}

/// Only a refused or broken connection is the daemon's fault. The reporter may lack descriptors or ports of its own.
fn not_connected(error: io::Error) -> ProbeError {
    match error.kind() {
        io::ErrorKind::ConnectionRefused | io::ErrorKind::ConnectionReset => {
            ProbeError::Failed("it refuses connections".into())
        }
        _ => ProbeError::Fault(Outcome::new(
            Reason::HostUnreadable,
            format!("cannot connect for a probe: {error}; check the node's network"),
        )),
    }
}
