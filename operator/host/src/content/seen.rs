//! What one run of a daemon has been seen to load, where the host would not show it again.
//!
//! - A library that is overwritten in place, as by `cp`, keeps its inode, so only its earlier content shows the change. The
//!   kernel does not let that happen to a running executable.
//! - A word of a command line is taken for a file only while that file exists, so its removal would end the comparison.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Arc,
};

use nodevouch_api::FileRole;
use nodevouch_model::{
    facts::{Process, ProcessId, ReplacedCode},
    known_files,
};
use serde::{Deserialize, Serialize};

use super::code::CodeInUse;

/// What has been seen in one run. It holds digests of private files, and must not leave the host.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SeenContent {
    main: Option<ProcessId>,
    /// The SHA-256 that each library had when it was first seen, by its inode and its path.
    libraries: BTreeMap<String, String>,
    /// The configuration that the main process's command line names.
    configuration: BTreeSet<String>,
    /// The main process's scripts.
    scripts: BTreeSet<String>,
}

impl SeenContent {
    /// Records what is new in `running`, and adds to that what has been overwritten or removed since it was first seen.
    pub(super) fn update(self: &mut Arc<Self>, main: Option<&Process>, running: &mut CodeInUse) {
        let Some(main) = main else { return };
        if self.main != Some(main.id) {
            *self = Arc::new(Self { main: Some(main.id), ..Default::default() });
        }
        for (mapping, content) in running.libraries.iter() {
            let key = format!("{} {}", mapping.inode, mapping.path.display());
            match self.libraries.get(&key) {
                None => drop(Arc::make_mut(self).libraries.insert(key, content.digest.to_hex())),
                Some(first) if *first == content.digest.to_hex() => {}
                Some(_) => {
                    let replacement = Ok(Some(content.clone()));
                    let replaced = ReplacedCode { role: FileRole::Library, path: mapping.path.clone(), replacement };
                    Arc::make_mut(&mut running.code).replaced.push(replaced);
                }
            }
        }
        // A daemon may remove a temporary file once it has read it.
        let is_new = |path: &String, known: &BTreeSet<String>| {
            !known.contains(path) && !known_files::is_temporary(Path::new(path))
        };
        for path in &running.named_configuration {
            if is_new(path, &self.configuration) {
                Arc::make_mut(self).configuration.insert(path.clone());
            }
        }
        for path in &running.main_scripts {
            if is_new(path, &self.scripts) {
                Arc::make_mut(self).scripts.insert(path.clone());
            }
        }
        running.named_configuration.extend(self.configuration.iter().cloned());
        for path in &self.scripts {
            running.scripts.entry(path.clone()).or_insert(main.started);
        }
    }
}
