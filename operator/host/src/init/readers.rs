//! One reader for each init system, and which of them the host has.

use nodevouch_api::Outcome;
use nodevouch_model::init::InitSystem;
use strum::VariantArray;

use super::{openrc::OpenRc, reader::InitReader, systemd::Systemd};
use crate::{files::Files, root::Root};

pub(crate) struct InitReaders {
    /// Absent until the host has shown which init system it has.
    detected: Option<InitSystem>,
    pub(crate) systemd: Systemd,
    openrc: OpenRc,
}

impl InitReaders {
    pub(crate) fn new(root: Root) -> Self {
        Self { detected: None, systemd: Systemd::new(root), openrc: OpenRc }
    }

    pub(crate) fn get(&mut self, init: InitSystem) -> &mut dyn InitReader {
        match init {
            InitSystem::Systemd => &mut self.systemd,
            InitSystem::OpenRc => &mut self.openrc,
        }
    }

    /// The reader for the host's init system. A host that shows none gets systemd's, which gives the fault to report.
    pub(crate) fn current(&mut self) -> &mut dyn InitReader {
        self.get(self.detected.unwrap_or(InitSystem::Systemd))
    }

    /// The same, after looking for the init system if none has been found yet.
    pub(crate) fn detect(&mut self, files: &mut Files) -> Result<&mut dyn InitReader, Outcome> {
        for init in InitSystem::VARIANTS {
            if self.detected.is_none() && self.get(*init).is_running(files)? {
                self.detected = Some(*init);
            }
        }
        Ok(self.current())
    }
}
