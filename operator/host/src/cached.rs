//! [`Cached`]: the result of a read of files, which is used again until one of those files changes.

use std::{collections::BTreeSet, sync::Arc};

use nodevouch_api::Outcome;

use crate::{
    clock::now,
    files::Files,
    stamps::Stamps,
    watch_set::{FileWatch, WatchSet},
};

/// The last result of one read. Checking that it still holds costs one `stat` for each path, and opens nothing.
pub(crate) struct Cached<K, T>(Option<Arc<Entry<K, T>>>);

struct Entry<K, T> {
    key: K,
    value: T,
    stamps: Stamps,
    watches: BTreeSet<FileWatch>,
}

impl<K, T> Default for Cached<K, T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<K, T> Clone for Cached<K, T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K: PartialEq, T: Clone> Cached<K, T> {
    /// Returns what `read` gives for `key`, and watches the files that it reads.
    ///
    /// `read` must depend on nothing but `key` and those files, or else call [`Files::forbid_caching`]. An error is not
    /// kept, and neither is a result that waits for a file to be hashed.
    pub(crate) fn get(
        &mut self,
        files: &mut Files,
        key: K,
        read: impl FnOnce(&mut Files, &K) -> Result<T, Outcome>,
    ) -> Result<T, Outcome> {
        self.0.take_if(|entry| {
            entry.key != key || !files.inotify.has_all(&entry.watches) || !entry.stamps.still_hold(files.root)
        });
        if let Some(entry) = &self.0 {
            files.watches.files.extend(entry.watches.iter().cloned());
            return Ok(entry.value.clone());
        }
        let began = now();
        let mut own = WatchSet { stamps: Some(Stamps::default()), ..Default::default() };
        let result = read(&mut Files { root: files.root, inotify: files.inotify, watches: &mut own }, &key);
        files.watches.files.extend(own.files.iter().cloned());
        files.watches.hashing |= own.hashing;
        let value = result?;
        let stamps = own.stamps.filter(|stamps| !own.hashing && !stamps.changed_since(began));
        self.0 = stamps.map(|stamps| Arc::new(Entry { key, value: value.clone(), stamps, watches: own.files }));
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use std::{path::Path, process::Command, thread::sleep, time::Duration};

    use super::*;
    use crate::Tree;

    #[test]
    fn a_result_is_used_again_only_until_something_that_it_has_read_changes() {
        let root = tempfile::tempdir().unwrap();
        let run = |script: &str| {
            assert!(Command::new("sh").args(["-ec", script]).current_dir(&root).status().unwrap().success());
            // A file that has only just changed is not cached.
            sleep(Duration::from_millis(30));
        };
        run("mkdir v1 v2 listed; echo 1 > v1/f; echo 2 > v2/f; ln -s /v1 current");
        let mut tree = Tree::at(root.path()).unwrap();
        let mut cached = Cached::default();
        let mut is_read = |key: u8| {
            let mut was_read = false;
            let read = |files: &mut Files, _: &u8| {
                was_read = true;
                Ok((files.text(Path::new("/current/f"))?, files.exists("/absent/f")?, files.list("/listed")?))
            };
            cached.get(&mut tree.files(), key, read).unwrap();
            was_read
        };
        assert!(is_read(0) && is_read(1));
        run("touch other v1/other");
        assert!(!is_read(1));
        for change in ["echo 3 > v1/f", "ln -sfn /v2 current", "ln -s /v1 absent", "touch listed/new", "chmod 700 v2"] {
            run(change);
            assert!(is_read(1) && !is_read(1), "{change}");
        }
    }
}
