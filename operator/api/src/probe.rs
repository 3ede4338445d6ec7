//! Probes: requests with which the reporter asks a daemon whether it works.

use std::{fmt, num::NonZeroU16, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{GrpcService, HttpPath, InvalidSpec};

pub(crate) const MAX_PROBES: usize = 4;
const MAX_SECONDS: u32 = 3600;
const MAX_TIMEOUT_SECONDS: u32 = 60;
const MAX_FAILURES: u32 = 100;
const ONE_ACTION_RULE: &str = "give exactly one of httpGet, tcpSocket, grpc and cri";

/// A request that the reporter sends to the daemon at intervals. It goes only to a listening socket that the daemon's
/// own processes hold, or that systemd holds for it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "[has(self.httpGet), has(self.tcpSocket), has(self.grpc), has(self.cri)].exists_one(given, given)", "message": ONE_ACTION_RULE},
]))]
pub struct Probe {
    /// Sends an HTTP GET request, which must be answered with a status from 200 to 299. Redirects are not followed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub http_get: Option<HttpGet>,
    /// Opens a TCP connection. The kernel accepts one even for a daemon that hangs, so prefer another kind of probe.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tcp_socket: Option<TcpSocket>,
    /// Calls the standard gRPC health service without TLS, which must answer SERVING.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grpc: Option<Grpc>,
    /// Asks a container runtime for its status, which must be ready, and has it list pod sandboxes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cri: Option<Cri>,
    /// How long after the daemon's start to wait before the first probe, in seconds. Defaults to 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = MAX_SECONDS))]
    pub initial_delay_seconds: Option<u32>,
    /// How often to probe, in seconds. Defaults to 5.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub period_seconds: Option<u32>,
    /// How long the daemon may take to answer, in seconds. Defaults to 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_TIMEOUT_SECONDS))]
    pub timeout_seconds: Option<u32>,
    /// How many failures in a row make the daemon Failed. Defaults to 3.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_FAILURES))]
    pub failure_threshold: Option<u32>,
}

/// An HTTP GET request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HttpGet {
    /// The number of the TCP port.
    pub port: NonZeroU16,
    /// The path to request. Defaults to /.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<HttpPath>,
    /// HTTP or HTTPS. The server's certificate is not verified. Defaults to HTTP.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheme: Option<Scheme>,
}

/// Whether an HTTP request uses TLS.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Scheme {
    Http,
    Https,
}

/// A TCP connection.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TcpSocket {
    /// The number of the TCP port.
    pub port: NonZeroU16,
}

/// A gRPC health check.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Grpc {
    /// The number of the TCP port.
    pub port: NonZeroU16,
    /// The name of the service to ask about. Defaults to the whole server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service: Option<GrpcService>,
}

/// A check of a container runtime. It has no fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cri {}

/// What a probe does.
#[derive(Clone, Copy, Debug)]
pub enum ProbeAction<'a> {
    HttpGet(&'a HttpGet),
    TcpSocket(&'a TcpSocket),
    Grpc(&'a Grpc),
    Cri,
}

impl Probe {
    /// The probe's action. A valid probe has exactly one.
    pub fn action(&self) -> ProbeAction<'_> {
        match (&self.http_get, &self.tcp_socket, &self.grpc) {
            (Some(http_get), ..) => ProbeAction::HttpGet(http_get),
            (_, Some(tcp_socket), _) => ProbeAction::TcpSocket(tcp_socket),
            (.., Some(grpc)) => ProbeAction::Grpc(grpc),
            (None, None, None) => ProbeAction::Cri,
        }
    }

    /// Whether the daemon itself must answer. The kernel accepts a connection even for a daemon that hangs.
    pub fn needs_an_answer(&self) -> bool {
        self.tcp_socket.is_none()
    }

    pub fn initial_delay(&self) -> Duration {
        Duration::from_secs(self.initial_delay_seconds.unwrap_or(0).into())
    }

    pub fn period(&self) -> Duration {
        Duration::from_secs(self.period_seconds.unwrap_or(5).into())
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds.unwrap_or(2).into())
    }

    pub fn failure_threshold(&self) -> u32 {
        self.failure_threshold.unwrap_or(3)
    }

    /// `field` is the probe's own path in the spec.
    pub(crate) fn validate(&self, field: &str) -> Result<(), InvalidSpec> {
        let actions = [self.http_get.is_some(), self.tcp_socket.is_some(), self.grpc.is_some(), self.cri.is_some()];
        InvalidSpec::ensure(actions.into_iter().filter(|given| *given).count() == 1, field, ONE_ACTION_RULE)?;
        for (name, value, range) in [
            ("initialDelaySeconds", self.initial_delay_seconds, 0..=MAX_SECONDS),
            ("periodSeconds", self.period_seconds, 1..=MAX_SECONDS),
            ("timeoutSeconds", self.timeout_seconds, 1..=MAX_TIMEOUT_SECONDS),
            ("failureThreshold", self.failure_threshold, 1..=MAX_FAILURES),
        ] {
            let rule = format!("must be from {} to {}", range.start(), range.end());
            InvalidSpec::ensure(value.is_none_or(|value| range.contains(&value)), &format!("{field}.{name}"), &rule)?;
        }
        Ok(())
    }
}

impl HttpGet {
    pub fn path(&self) -> &str {
        self.path.as_deref().unwrap_or("/")
    }
}

impl ProbeAction<'_> {
    /// The TCP port. `None` for `cri`, which uses a Unix socket.
    pub fn port(self) -> Option<u16> {
        match self {
            Self::HttpGet(HttpGet { port, .. })
            | Self::TcpSocket(TcpSocket { port })
            | Self::Grpc(Grpc { port, .. }) => Some(port.get()),
            Self::Cri => None,
        }
    }
}

impl fmt::Display for ProbeAction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::HttpGet(http_get) => write!(f, "httpGet :{}{}", http_get.port, http_get.path()),
            Self::TcpSocket(tcp_socket) => write!(f, "tcpSocket :{}", tcp_socket.port),
            Self::Grpc(grpc) => write!(f, "grpc :{}", grpc.port),
            Self::Cri => write!(f, "cri"),
        }
    }
}
