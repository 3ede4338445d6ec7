//! Computes and caches the digests of executables, libraries and other large files.
//!
//! The hashing runs on a thread of its own, which exists only while there is work. The thread takes one chunk of each
//! file in turn, so that a large file holds up no other. If it hangs on one file, another thread takes the rest.

use std::{
    collections::VecDeque,
    fs::{File, Metadata},
    io::{self, Read},
    os::unix::fs::MetadataExt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use nodevouch_evidence::{Digest, Hasher};
use nodevouch_model::{Moment, facts::FileId};
use tokio::sync::Notify;

use crate::{clock::now, files::file_id, hung::HUNG_AFTER};

const MAX_BYTES: u64 = 4 << 30;
const CHUNK_BYTES: usize = 128 << 10;
/// Room for the executables and libraries of all the daemons that a node can have.
const CACHE_SIZE: usize = 8192;

/// Identifies one content of one file. Every write changes the ctime, and no system call can set it back.
#[derive(Clone, Copy, PartialEq)]
struct Version {
    file: FileId,
    size: u64,
    ctime: i64,
    ctime_nsec: i64,
}

impl Version {
    fn of(metadata: &Metadata) -> Self {
        Self {
            file: file_id(metadata),
            size: metadata.size(),
            ctime: metadata.ctime(),
            ctime_nsec: metadata.ctime_nsec(),
        }
    }
}

/// The cache of digests, and the queue of files to hash.
#[derive(Default)]
pub(crate) struct Digests(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    finished: Notify,
}

#[derive(Default)]
struct State {
    /// The cache, with the most recently requested entry at the back.
    known: VecDeque<Entry>,
    jobs: VecDeque<Job>,
    /// When a thread last took a job. `None` if a thread has found none since, and has ended.
    worked_at: Option<Moment>,
}

struct Entry {
    version: Version,
    /// `None` until the first job has ended.
    result: Option<Result<Digest, Arc<io::Error>>>,
    has_job: bool,
}

/// A file that has been hashed up to its current offset.
struct Job {
    version: Version,
    file: File,
    hasher: Hasher,
}

impl Digests {
    /// Returns the file's digest if it is cached. Otherwise has the file hashed and returns `None`: ask again after
    /// [`Self::finished`]. If the last try has failed, returns its error.
    pub(crate) fn of(&self, file: File) -> io::Result<Option<Digest>> {
        let metadata = file.metadata()?;
        let mut state = self.0.lock();
        if metadata.size() > MAX_BYTES {
            return Err(io::Error::other("it is over the limit of 4 GiB"));
        }
        let version = Version::of(&metadata);
        let index = state.known.iter().position(|known| known.version == version);
        let known = index.and_then(|index| state.known.remove(index));
        let mut entry = known.unwrap_or(Entry { version, result: None, has_job: false });
        let result = entry.result.clone();
        // After a failure the file is hashed again. Until that succeeds the error is kept, so that no verdict flaps.
        if !entry.has_job && !matches!(result, Some(Ok(_))) {
            entry.has_job = true;
            state.jobs.push_back(Job { version, file, hasher: Digest::hasher() });
        }
        // A file that keeps changing must not push the others out.
        state.known.retain(|known| known.version.file != version.file);
        if state.known.len() >= CACHE_SIZE {
            state.known.pop_front();
        }
        state.known.push_back(entry);
        if !state.jobs.is_empty() && state.worked_at.is_none_or(|at| now() > at + HUNG_AFTER) {
            let shared = self.0.clone();
            std::thread::Builder::new().name("hasher".into()).spawn(move || shared.work())?;
            state.worked_at = Some(now());
        }
        result.transpose().map_err(|error| io::Error::new(error.kind(), error))
    }

    /// Waits until the hashing of some file has ended.
    pub(crate) async fn finished(&self) {
        self.0.finished.notified().await;
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes the next job. If there is none, records that the thread ends.
    fn next_job(&self) -> Option<Job> {
        let mut state = self.lock();
        let job = state.jobs.pop_front();
        state.worked_at = job.is_some().then(now);
        job
    }

    /// The thread's loop, which ends when no job is left.
    fn work(&self) {
        let mut buffer = vec![0; CHUNK_BYTES];
        while let Some(Job { version, mut file, mut hasher }) = self.next_job() {
            // A file that changes meanwhile is another version, so this digest will never be asked for.
            let changed = file.metadata().is_ok_and(|now| Version::of(&now) != version);
            let result = match file.read(&mut buffer) {
                Ok(length) if length > 0 && !changed => {
                    hasher.update(&buffer[..length]);
                    self.lock().jobs.push_back(Job { version, file, hasher });
                    continue;
                }
                Ok(_) if changed => Err(io::Error::other("it changed as it was read")),
                ended => ended.map(|_| hasher.finish()),
            };
            if let Some(entry) = self.lock().known.iter_mut().find(|known| known.version == version) {
                *entry = Entry { version, result: Some(result.map_err(Arc::new)), has_job: false };
            }
            self.finished.notify_one();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_small_file_overtakes_a_large_one_and_a_changed_file_is_hashed_again() {
        let digests = Digests::default();
        let large = tempfile::tempfile().unwrap();
        let small = tempfile::NamedTempFile::new().unwrap();
        large.set_len(MAX_BYTES).unwrap();
        let ask_large = || digests.of(large.try_clone().unwrap());
        assert_eq!(ask_large().unwrap(), None);
        for content in ["one", "longer"] {
            std::fs::write(&small, content).unwrap();
            let ask = || digests.of(small.reopen().unwrap()).unwrap();
            assert_eq!(ask(), None);
            digests.finished().await;
            assert_eq!([ask(), ask(), ask_large().unwrap()], [Some(Digest::of(content.as_bytes())), ask(), None]);
        }
        assert_eq!(digests.0.lock().known.len(), 2);
        large.set_len(MAX_BYTES + 1).unwrap();
        assert!(ask_large().is_err());
    }

    #[tokio::test]
    async fn a_failure_stays_the_answer_until_another_try_succeeds() {
        let digests = Digests::default();
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "text").unwrap();
        let write_only = || File::options().write(true).open(&file).unwrap();
        assert_eq!(digests.of(write_only()).unwrap(), None);
        for next_try in [write_only(), file.reopen().unwrap()] {
            digests.finished().await;
            assert!(digests.of(next_try).is_err());
        }
        digests.finished().await;
        assert_eq!(digests.of(write_only()).unwrap(), Some(Digest::of(b"text")));
    }
}
