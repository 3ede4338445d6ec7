//! Waits for a file that is being rewritten. An editor or `cp` first empties the file, and `install` first removes it.
//! That wakes the reporter, which would otherwise take the missing account or key for a failure.

use std::{os::unix::fs::MetadataExt, path::Path, thread::sleep, time::Duration};

use crate::{
    clock::{from_file_time, now},
    files::{Files, begin},
};

/// After this long, an incomplete file is reported as it is.
const LIMIT: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

impl Files<'_> {
    /// Calls `read` again, for up to a second, while its result is incomplete and the file at `path` has just changed.
    /// Without inotify it calls it once, since no rewrite can have triggered the read.
    pub fn read_after_rewrite<T>(
        &mut self,
        path: &Path,
        mut read: impl FnMut(&mut Self) -> T,
        is_incomplete: impl Fn(&T) -> bool,
    ) -> T {
        let until = now() + LIMIT;
        loop {
            let result = read(self);
            if !(is_incomplete(&result) && self.inotify.is_active() && now() < until && self.has_just_changed(path)) {
                return result;
            }
            sleep(POLL_INTERVAL);
        }
    }

    /// Whether the file has changed within [`LIMIT`]. For a missing file, whether its directory has.
    fn has_just_changed(&mut self, path: &Path) -> bool {
        let Ok(walk) = begin(path).and_then(|_call| self.walk(path)) else { return false };
        let Some((_, last)) = walk.steps.last() else { return false };
        let changed = from_file_time(last.ctime(), last.ctime_nsec());
        // A time far ahead comes from a clock that has been set back.
        now() < changed + LIMIT && changed < now() + LIMIT
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::{inotify::Inotify, root::Root, watch_set::WatchSet};

    #[tokio::test]
    async fn an_incomplete_file_is_read_again_only_while_it_has_just_changed() {
        let directory = tempfile::tempdir().unwrap();
        let file = directory.path().join("file");
        let root = Root::at(directory.path()).unwrap();
        let mut files = Files { root: &root, inotify: &Inotify::new(), watches: &mut WatchSet::default() };
        // Counts the reads. `writer` runs after each.
        let mut reads = |writer: &dyn Fn()| {
            let path = Path::new("/file");
            let mut count = 0;
            let read = |files: &mut Files| {
                count += 1;
                let text = files.text(path).unwrap();
                writer();
                text
            };
            files.read_after_rewrite(path, read, String::is_empty);
            count
        };
        let write = || fs::write(&file, "text").unwrap();
        assert_eq!([reads(&write), reads(&write)], [2, 1]);

        // A writer that never finishes does not keep the read from ending.
        let empty = || fs::write(&file, "").unwrap();
        empty();
        assert!(reads(&empty) > 1);
        sleep(LIMIT + 2 * POLL_INTERVAL);
        assert_eq!(reads(&|| {}), 1);
    }
}
