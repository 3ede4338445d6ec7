//! The init systems that a node can boot.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::state::Process;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Init {
    Systemd,
    Openrc,
}

impl Init {
    /// The value that names this init system on the lab's command line.
    pub(super) fn argument(self) -> &'static str {
        match self {
            Self::Systemd => "systemd",
            Self::Openrc => "openrc",
        }
    }

    pub(super) fn program(self) -> &'static str {
        match self {
            Self::Systemd => "/lib/systemd/systemd",
            Self::Openrc => "/sbin/openrc-init",
        }
    }

    /// Whether `process` has executed this init system's program.
    pub(super) fn is(self, process: Process) -> bool {
        fs::read_to_string(format!("/proc/{}/comm", process.pid))
            .is_ok_and(|name| Path::new(self.program()).ends_with(name.trim_end()))
    }
}

pub(super) fn init_record(lab: &Path, node: &str) -> PathBuf {
    lab.join(format!("{node}-init.pid"))
}
