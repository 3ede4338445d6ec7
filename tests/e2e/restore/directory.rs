//! The lab's own directory, where tests keep their keys and charts, and record the processes that they start.

use std::{collections::BTreeSet, fs, path::PathBuf};

use anyhow::Result;
use nodevouch_lab::{Cluster, state::Process};
use rustix::process::Signal;

/// The entries of a lab's directory.
pub struct Entries(BTreeSet<PathBuf>);

impl Entries {
    pub fn list(cluster: &Cluster) -> Result<Self> {
        let paths = fs::read_dir(&cluster.state.directory)?.map(|entry| Ok(entry?.path()));
        paths.collect::<Result<_>>().map(Self)
    }

    /// Kills the processes that have been added since this list was made, and removes the files that have.
    pub fn remove_additions(&self, cluster: &Cluster) -> Result<()> {
        let found = Self::list(cluster)?;
        for record in found.0.difference(&self.0).filter(|path| path.extension() == Some("pid".as_ref())) {
            Process::load(record)?.end(Signal::KILL)?;
        }
        for path in Self::list(cluster)?.0.difference(&self.0) {
            if path.is_dir() { fs::remove_dir_all(path)? } else { fs::remove_file(path)? }
        }
        Ok(())
    }
}
