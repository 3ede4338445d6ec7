//! Finds libraries that have been overwritten in place, as by `cp`. Their inodes stay the same, so only their content
//! shows it. The kernel does not let that happen to a running executable.

use std::{collections::BTreeMap, sync::Arc};

use nodevouch_api::FileRole;
use nodevouch_model::facts::{FileContent, ProcessId, ReplacedCode};

use super::{code::CodeInUse, maps::Mapping};

/// The content that each library had when it was first seen in one run of a daemon.
#[derive(Clone, Default)]
pub(super) struct FirstContent {
    main: Option<ProcessId>,
    libraries: Arc<BTreeMap<Mapping, FileContent>>,
}

impl FirstContent {
    /// Adds each library whose content has changed to the replaced code of `running`.
    pub(super) fn mark_overwritten(&mut self, main: Option<ProcessId>, running: &mut CodeInUse) {
        if self.main != main || self.libraries.is_empty() {
            *self = Self { main, libraries: running.libraries.clone() };
        }
        for (mapping, content) in running.libraries.iter() {
            match self.libraries.get(mapping) {
                None => drop(Arc::make_mut(&mut self.libraries).insert(mapping.clone(), content.clone())),
                Some(first) if first.digest == content.digest => {}
                Some(_) => {
                    let replacement = Ok(Some(content.clone()));
                    let replaced = ReplacedCode { role: FileRole::Library, path: mapping.path.clone(), replacement };
                    Arc::make_mut(&mut running.code).replaced.push(replaced);
                }
            }
        }
    }
}
