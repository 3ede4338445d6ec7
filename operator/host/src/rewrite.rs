//! Waits for a file that is being rewritten. An editor or `cp` first empties the file, and `install` first removes it.
//! That wakes the reporter, which would otherwise take the missing account or key for a failure.

use std::{os::unix::fs::MetadataExt, path::Path, thread::sleep, time::Duration};

use crate::{
    clock::{from_file_time, now},
    files::{Files, begin},
};

/// A file that has been empty or missing for this long is taken as it is.
const LIMIT: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

impl Files<'_> {
    /// Waits, for at most a second in all, while one of these files has only just been emptied or removed. Does not wait
    /// if files are not being watched, because it is then no change that has caused this read.
    pub fn await_rewrites(&mut self, paths: &[impl AsRef<Path>]) {
        let until = now() + LIMIT;
        while self.inotify.is_active() && now() < until && paths.iter().any(|path| self.is_just_emptied(path.as_ref()))
        {
            sleep(POLL_INTERVAL);
        }
    }

    fn is_just_emptied(&mut self, path: &Path) -> bool {
        let Ok(walk) = begin(path).and_then(|_call| self.walk(path)) else { return false };
        // For a missing file, the last step is its directory, which has changed with the removal.
        let Some((_, last)) = walk.steps.last() else { return false };
        let changed = from_file_time(last.ctime(), last.ctime_nsec());
        // A time far ahead comes from a clock that has been set back.
        let is_recent = now() < changed + LIMIT && changed < now() + LIMIT;
        is_recent && walk.found.is_none_or(|(_, file)| file.len() == 0)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::{inotify::Inotify, root::Root, watch_set::WatchSet};

    #[tokio::test]
    async fn a_file_that_stays_empty_or_missing_is_waited_for_only_at_first() {
        let directory = tempfile::tempdir().unwrap();
        fs::write(directory.path().join("empty"), "").unwrap();
        fs::write(directory.path().join("written"), "text").unwrap();
        let root = Root::at(directory.path()).unwrap();
        let mut files = Files { root: &root, inotify: &Inotify::new(), watches: &mut WatchSet::default() };
        assert!(!files.is_just_emptied(Path::new("/written")));
        files.await_rewrites(&["/empty", "/missing"]);
        sleep(2 * POLL_INTERVAL);
        assert_eq!(["/empty", "/missing"].map(|path| files.is_just_emptied(Path::new(path))), [false; 2]);
    }
}
