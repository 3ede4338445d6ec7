//! A `cri` probe: two fixed, read-only calls to a container runtime.
//!
//! A runtime goes on answering `Version` and `Status` while its listings hang. So the probe also lists the pod
//! sandboxes that have a label which no pod has. The runtime must look at each of them, and the reply says nothing of
//! any.

use std::{collections::BTreeMap, io::ErrorKind, path::PathBuf, time::Duration};

use nodevouch_api::{Outcome, Reason};
use nodevouch_host::UnixSockets;
use nodevouch_verify::daemon::ProbeError;
use prost::Message;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout_at};

use super::grpc::{CallError, Client, UNIMPLEMENTED};

/// Which runtime to probe.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct CriRequest {
    /// The path of its socket on the host.
    pub(super) path: PathBuf,
    /// Nothing is sent unless one of these processes has created that socket.
    pub(super) pids: Vec<u32>,
    pub(super) timeout: Duration,
}

/// All that the reporter learns from a runtime.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum CriResult {
    Ready,
    NotReady,
    /// The socket answers, and has no CRI service.
    NotServed,
    NoStatus,
    NoListing,
    Call(CallError),
    Refused,
    NotOwned,
    /// The socket may not be opened.
    Denied,
    /// The helper has not answered.
    Unavailable,
}

impl CriResult {
    /// `limit` is the probe's timeout.
    pub(super) fn into_result(self, limit: Duration) -> Result<(), ProbeError> {
        let fault = |reason, message| ProbeError::Fault(Outcome::new(reason, message));
        Err(match self {
            Self::Ready => return Ok(()),
            Self::NotReady => ProbeError::Failed("its status is not RuntimeReady".into()),
            Self::NotServed => {
                ProbeError::Failed("it does not serve the CRI, so its plugin is off or has not loaded".into())
            }
            Self::NoStatus => ProbeError::Failed(format!("it has not given its status in {limit:?}")),
            Self::NoListing => ProbeError::Failed(format!("it has not listed its pod sandboxes in {limit:?}")),
            Self::Call(error) => ProbeError::Failed(error.describe()),
            Self::Refused => ProbeError::Failed("its socket is gone, or refuses connections".into()),
            Self::NotOwned => ProbeError::NotOwned,
            Self::Denied => fault(
                Reason::AccessDenied,
                "the container runtime's socket may not be opened; run as root, or set probes: []",
            ),
            Self::Unavailable => {
                fault(Reason::HostUnreadable, "the reporter's helper has not answered; check the node's load")
            }
        })
    }
}

pub(super) async fn check(sockets: &UnixSockets, request: &CriRequest) -> CriResult {
    let deadline = Instant::now() + request.timeout;
    let client = match timeout_at(deadline, ask_status(sockets, request)).await {
        Ok(Ok(client)) => client,
        Ok(Err(result)) => return result,
        Err(_) => return CriResult::NoStatus,
    };
    let label_selector = [("nodevouch.dev/probe".into(), "none".into())].into();
    let list = ListPodSandboxRequest { filter: Some(PodSandboxFilter { label_selector }) };
    match timeout_at(deadline, client.call::<()>("/runtime.v1.RuntimeService/ListPodSandbox", list)).await {
        Ok(Ok(())) => CriResult::Ready,
        Ok(Err(error)) => CriResult::Call(error),
        Err(_) => CriResult::NoListing,
    }
}

/// Connects, and returns the connection if the runtime says that it is ready.
async fn ask_status(sockets: &UnixSockets, request: &CriRequest) -> Result<Client, CriResult> {
    let stream = sockets.connect_to_runtime(&request.path).await.map_err(|error| match error.kind() {
        ErrorKind::PermissionDenied => CriResult::Denied,
        _ => CriResult::Refused,
    })?;
    let creator = stream.peer_cred().ok().and_then(|peer| peer.pid());
    if !creator.is_some_and(|pid| request.pids.contains(&pid.unsigned_abs())) {
        return Err(CriResult::NotOwned);
    }
    let client = Client::new(stream).await.map_err(CriResult::Call)?;
    let response: StatusResponse =
        client.call("/runtime.v1.RuntimeService/Status", ()).await.map_err(|error| match error {
            CallError::Status(UNIMPLEMENTED) => CriResult::NotServed,
            error => CriResult::Call(error),
        })?;
    // NetworkReady is left alone. It is false until a CNI plugin is installed, which takes a pod.
    let mut conditions = response.status.into_iter().flat_map(|status| status.conditions);
    if conditions.any(|condition| condition.kind == "RuntimeReady" && condition.status) {
        Ok(client)
    } else {
        Err(CriResult::NotReady)
    }
}

// The fields of the CRI's messages that the probe needs, numbered as in runtime/v1/api.proto.

#[derive(Message)]
struct StatusResponse {
    #[prost(message, tag = "1")]
    status: Option<RuntimeStatus>,
}

#[derive(Message)]
struct RuntimeStatus {
    #[prost(message, repeated, tag = "1")]
    conditions: Vec<RuntimeCondition>,
}

#[derive(Message)]
struct RuntimeCondition {
    #[prost(string, tag = "1")]
    kind: String,
    #[prost(bool, tag = "2")]
    status: bool,
}

#[derive(Message)]
struct ListPodSandboxRequest {
    #[prost(message, tag = "1")]
    filter: Option<PodSandboxFilter>,
}

#[derive(Message)]
struct PodSandboxFilter {
    #[prost(btree_map = "string, string", tag = "3")]
    label_selector: BTreeMap<String, String>,
}
