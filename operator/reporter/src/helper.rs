//! The helper: a second process, which holds the sockets that the reporter must never hold.
//!
//! Whoever can write to a container runtime's socket, or to systemd's private one, is root on the node. So the reporter
//! starts the helper before it gives up root, and can then ask it only for `cri` probes, and for the calls to systemd
//! that read. Each of the two has a link of its own: the helper's standard input, and its standard output.

use std::{
    io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
    process::Command,
};

use nodevouch_host::{HostRoot, UnixSockets};

use crate::{confine, error::Error, probe::serve_cri};

/// The hidden command that runs the helper.
pub const SUBCOMMAND: &str = "helper";

/// The reporter's ends of its links to a helper that has been started.
pub(crate) struct Helper {
    pub(crate) cri: UnixStream,
    pub(crate) systemd: UnixStream,
}

impl Helper {
    /// Starts the helper from this same program. It ends when a link closes.
    pub(crate) fn start(host_root: HostRoot) -> io::Result<Self> {
        let (cri, their_cri) = UnixStream::pair()?;
        let (systemd, their_systemd) = UnixStream::pair()?;
        let mut command = Command::new(std::env::current_exe()?);
        command.arg(SUBCOMMAND).env_clear().stdin(OwnedFd::from(their_cri)).stdout(OwnedFd::from(their_systemd));
        if matches!(host_root, HostRoot::Container) {
            command.arg("--in-container");
        }
        command.spawn().map(|_| Self { cri, systemd })
    }
}

/// Runs the helper. Returns when the reporter has exited.
pub fn run(host_root: HostRoot) -> Result<(), Error> {
    // The reporter itself says why the host cannot be opened.
    let sockets = UnixSockets::open(host_root).ok();
    let cri = io::stdin().as_fd().try_clone_to_owned().map_err(Error::Helper)?;
    let systemd = io::stdout().as_fd().try_clone_to_owned().map_err(Error::Helper)?;
    confine::helper()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::Runtime)?;
    let serve = async {
        tokio::select! {
            result = serve_cri(cri.into(), sockets.clone()) => result,
            result = nodevouch_host::relay(systemd.into(), sockets.clone()) => result,
        }
    };
    runtime.block_on(serve).map_err(Error::Helper)
}
