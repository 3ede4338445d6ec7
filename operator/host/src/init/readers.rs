//! Holds one reader for each init system, and detects which of them the host runs.

use std::sync::OnceLock;

use nodevouch_api::Outcome;
use nodevouch_model::init::InitSystem;
use strum::VariantArray;

use super::{
    openrc::OpenRc,
    reader::InitReader,
    systemd::{PrivateSocket, Systemd},
};
use crate::{files::Files, root::Root};

/// The readers of all init systems. A new init system needs a field here, and an arm in [`Self::get`].
pub(crate) struct InitReaders {
    /// The host's init system. Empty until one has been found.
    detected: OnceLock<InitSystem>,
    pub(crate) systemd: Systemd,
    openrc: OpenRc,
}

impl InitReaders {
    pub(crate) fn new(root: Root, private: PrivateSocket) -> Self {
        Self { detected: OnceLock::new(), systemd: Systemd::new(root, private), openrc: OpenRc }
    }

    pub(crate) fn get(&self, init: InitSystem) -> &dyn InitReader {
        match init {
            InitSystem::Systemd => &self.systemd,
            InitSystem::OpenRc => &self.openrc,
        }
    }

    pub(crate) fn detected(&self) -> Option<InitSystem> {
        self.detected.get().copied()
    }

    /// Returns the reader for the host's init system. If none has been found, that is systemd's, whose error says what
    /// to do.
    pub(crate) fn current(&self) -> &dyn InitReader {
        self.get(self.detected().unwrap_or(InitSystem::Systemd))
    }

    /// Looks for the host's init system if none has been found yet, and returns [`Self::current`].
    pub(crate) fn detect(&self, files: &mut Files) -> Result<&dyn InitReader, Outcome> {
        for init in InitSystem::VARIANTS {
            if self.detected.get().is_none() && self.get(*init).is_running(files)? {
                self.detected.get_or_init(|| *init);
            }
        }
        Ok(self.current())
    }

    /// Like [`Self::detect`], and `None` on a host that has no init system that can be read.
    pub(crate) fn find(&self, files: &mut Files) -> Result<Option<&dyn InitReader>, Outcome> {
        Ok(Some(self.detect(files)?).filter(|_| self.detected.get().is_some()))
    }
}
