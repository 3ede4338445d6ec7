//! What a reporter answers to `nodevouch discover`: the services that run on its node.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{MAX_CHILDREN, MAX_DECLARED_FILES, reason::MAX_MESSAGE};

/// The maximum number of services in `status.discovery`, and in `status.undeclaredServices`.
pub const MAX_DISCOVERED: usize = 256;

/// The reporter's answer to a discovery request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Discovery {
    /// The value of the nodevouch.dev/discover annotation that this answers.
    #[schemars(length(max = 64))]
    pub request: String,
    /// Why the node's services could not be listed. Absent on success.
    #[schemars(length(max = MAX_MESSAGE))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
    /// The services that have a running process.
    #[schemars(length(max = MAX_DISCOVERED))]
    pub daemons: Vec<DiscoveredService>,
}

/// A running service, with the values that a declaration for it would need.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DiscoveredService {
    /// The unit's canonical name.
    #[schemars(length(max = 256))]
    pub unit: String,
    /// The name of the user that the service runs as, if that user has a name.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub user: Option<String>,
    /// The user id that the service runs as, if the user has no name. Both user and uid are absent if a DaemonIdentity
    /// for the service would not be verified.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<u32>,
    /// A path that leads to the service's executable, and will after an upgrade too. Absent if there is no such path,
    /// or if a StartupReceipt for the service would fail.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub executable: Option<String>,
    /// The paths of the programs that the service keeps running, if its main process is a shell or a supervisor.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_CHILDREN), inner(length(max = 1024)))]
    pub children: Vec<String>,
    /// The service's configuration, as paths and globs for a StartupReceipt's files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_DECLARED_FILES), inner(length(max = 1024)))]
    pub files: Vec<String>,
    /// True if the unit starts at boot.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub enabled: bool,
    /// Why a DaemonIdentity or a StartupReceipt for the service would fail.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_MESSAGE))]
    pub problem: Option<String>,
}
