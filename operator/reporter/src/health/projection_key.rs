//! Loads the key that signs projections, and tries again for as long as that fails.

use std::time::Duration;

use nodevouch_evidence::SigningKey;
use nodevouch_host::now;
use nodevouch_model::Moment;
use tokio::task::JoinSet;

use super::store::Store;

const RETRY_AFTER: Duration = Duration::from_secs(2);

/// A key that could not be loaded.
pub(super) struct MissingKey {
    store: Store,
    pub(super) why: String,
    pub(super) retry_at: Moment,
    /// The next attempt, on another thread so that a slow disk delays no verdict.
    loading: JoinSet<Result<SigningKey, String>>,
}

impl MissingKey {
    pub(super) fn new(store: Store, why: String) -> Self {
        Self { store, why, retry_at: now() + RETRY_AFTER, loading: JoinSet::new() }
    }

    /// Returns the key if the last attempt has loaded it. Otherwise starts another when that is due.
    pub(super) fn retry(&mut self) -> Option<SigningKey> {
        match self.loading.try_join_next() {
            Some(Ok(Ok(key))) => return Some(key),
            Some(Ok(Err(why))) => self.why = why,
            Some(Err(_)) | None => {}
        }
        if self.retry_at <= now() {
            self.retry_at = now() + RETRY_AFTER;
            if self.loading.is_empty() {
                let store = self.store.clone();
                self.loading.spawn_blocking(move || store.projection_key());
            }
        }
        None
    }
}
