//! Waits a moment before a change of a file counts. A tool that writes the same bytes again empties the file first.

use std::{collections::BTreeMap, mem, sync::Arc, time::Duration};

use nodevouch_api::FileRole;
use nodevouch_model::{
    Moment,
    facts::{FileSet, SetContent},
};

use crate::daemon::dating::is_later_load;

/// How long after a change is first seen the files are taken as they then are.
const DELAY: Duration = Duration::from_millis(500);

/// The content that counts for each set of files, by the set's role and name.
#[derive(Clone, Debug, Default)]
pub(super) struct Debounce(BTreeMap<(FileRole, String), Accepted>);

#[derive(Clone, Debug)]
struct Accepted {
    set: FileSet,
    /// When to accept the other content that is on disk. `None` if there is no other.
    until: Option<Moment>,
}

impl Debounce {
    /// Returns the sets, with the earlier content of each that has only just changed.
    pub(super) fn settle(&mut self, sets: Vec<FileSet>, now: Moment) -> Vec<FileSet> {
        let mut before = mem::take(&mut self.0);
        let settle = |set: FileSet| {
            let key = (set.role, set.name.clone());
            let accepted = match before.remove(&key) {
                Some(earlier) => earlier.next(set, now),
                None => Accepted { set, until: None },
            };
            self.0.entry(key).or_insert(accepted).set.clone()
        };
        sets.into_iter().map(settle).collect()
    }

    /// Whether other content than the one that counts is on disk for a set with this role.
    pub(super) fn holds_back(&self, role: FileRole) -> bool {
        self.0.values().any(|accepted| accepted.set.role == role && accepted.until.is_some())
    }

    /// When the files must be read again. `None` unless some content is being held back.
    pub(super) fn settles_at(&self) -> Option<Moment> {
        self.0.values().filter_map(|accepted| accepted.until).min()
    }
}

impl Accepted {
    fn next(self, mut set: FileSet, now: Moment) -> Self {
        let Ok(earlier) = &self.set.content else { return Self { set, until: None } };
        let is_loaded_again = is_later_load(set.load_time, self.set.load_time.map(|load| load.recorded));
        let is_same = set.content.as_ref().is_ok_and(|content| has_same_content(earlier, content));
        let until = self.until.unwrap_or(now + DELAY);
        if !is_same && !is_loaded_again && now < until {
            return Self { until: Some(until), ..self };
        }
        if let Ok(content) = &mut set.content {
            keep_private_versions(earlier, content);
        }
        Self { set, until: None }
    }
}

fn has_same_content(one: &SetContent, other: &SetContent) -> bool {
    one.files.keys().eq(other.files.keys())
        && one.files.values().zip(other.files.values()).all(|(one, other)| one.digest == other.digest)
}

/// Gives each private file that has kept its content the version that it had, so that a `touch` voids no approval.
fn keep_private_versions(earlier: &SetContent, content: &mut Arc<SetContent>) {
    for (path, old) in earlier.files.iter().filter(|(_, old)| old.private_version.is_some()) {
        let file = Arc::make_mut(content).files.get_mut(path);
        if let Some(file) = file.filter(|file| file.private_version.is_some() && file.digest == old.digest) {
            file.private_version = old.private_version;
        }
    }
}
