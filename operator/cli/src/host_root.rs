//! The `--in-container` flag, which every command that reads this host takes.

use nodevouch_reporter::HostRoot;

#[derive(clap::Args)]
pub struct HostRootArgs {
    /// Run in a container with hostPID: reach the host through process 1, and not through /
    #[arg(long, env = "NODEVOUCH_IN_CONTAINER")]
    in_container: bool,
}

impl HostRootArgs {
    pub fn get(&self) -> HostRoot {
        if self.in_container { HostRoot::Container } else { HostRoot::Host }
    }
}
