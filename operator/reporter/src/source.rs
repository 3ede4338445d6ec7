//! What the reporter's main loop needs from whatever verifies the host.

use std::sync::Arc;

use nodevouch_api::{DeclarationKey, Discovery, NodeReportSpec, NodeReportStatus, RebootEvidence, TransitionRecord};
use nodevouch_host::HostRoot;
use nodevouch_model::{Moment, journal::InFlight};
use nodevouch_verify::daemon::Finding;

/// The finding for one declaration, whatever its verdict.
#[derive(Clone)]
pub struct DeclarationFinding {
    pub key: DeclarationKey,
    /// The digest of the spec that was checked.
    pub digest: String,
    pub finding: Finding,
}

/// The executor's transitions, as its files show them.
#[derive(Clone, Default, PartialEq)]
pub struct TransitionsView {
    pub in_flight: Option<InFlight>,
    /// Those that have ended, with or without an action.
    pub ended: Vec<TransitionRecord>,
}

/// Where findings come from: a real host, or in a benchmark, one of thousands of simulated hosts.
pub trait Source {
    /// Returns the host's boot id. `None` if the host cannot be read.
    fn boot(&self) -> Option<&str>;
    /// Returns an id that differs after any reboot, a soft one included. `None` until the init system has answered.
    fn userspace_id(&self) -> Option<String> {
        self.boot().map(Into::into)
    }
    /// Returns how this process reaches the host's files.
    fn host_root(&self) -> HostRoot {
        HostRoot::Host
    }
    /// Returns the executor's transitions. The pointer stays the same for as long as they do.
    fn transitions(&self) -> Option<&Arc<TransitionsView>> {
        None
    }
    /// Returns the running services that nothing declares. `None` until they have been listed.
    fn undeclared_services(&self) -> Option<&Arc<[String]>> {
        None
    }
    /// Returns how many soft reboots that boot has had. `None` if the init system has not said.
    fn soft_reboots(&self) -> Option<u32> {
        None
    }
    /// Whether the host has begun to shut down or to reboot.
    fn is_shutting_down(&self) -> bool {
        false
    }
    /// Returns whether the host requires a reboot. `None` until that has been checked.
    fn reboot_evidence(&self) -> Option<&RebootEvidence> {
        None
    }

    /// Takes the NodeReport's latest spec. `earlier` is the previous reporter's status, until this one has written its
    /// own.
    fn adopt(&mut self, spec: &NodeReportSpec, earlier: Option<&NodeReportStatus>);
    /// Called when the NodeReport is gone.
    fn abandon(&mut self);
    /// Whether the current spec has this declaration.
    fn covers(&self, key: &DeclarationKey) -> bool;
    /// Checks whatever is due, and returns those findings. After that, every finding so far is current.
    fn verify(&mut self) -> impl Future<Output = Vec<DeclarationFinding>>;
    /// Waits until something may be due, and no longer than `until`. Nothing is lost if the wait is cancelled.
    fn wait(&mut self, until: Option<Moment>) -> impl Future<Output = ()>;
    /// Returns the messages about the node as a whole, for the NodeReport's `notices`.
    fn notices(&self) -> Vec<String>;
    /// Returns the public key that signs projections. `None` if they are not served.
    fn projection_key(&self) -> Option<String>;
    /// Lists the host's services, in answer to the discovery request with this id.
    fn discover(&self, request: String) -> impl Future<Output = Discovery> + Send + 'static;
}
