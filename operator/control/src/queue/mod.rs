//! The one queue through which every write of the operator goes.
//!
//! Like client-go's work queue it holds keys, and the write is worked out only when its key comes out. So any number of
//! changes while a key waits cost one write, and that write is never stale.
//!
//! - At most one write is in flight for each key.
//! - After each write the key backs off, and then comes out again. It is removed once no write is needed. That retries
//!   the writes that failed, and also those that were accepted and changed nothing.
//! - Each [`WriteKind`] has its own first-in, first-out list and its own concurrency limit, and so do its retries. No
//!   kind can starve another, and writes that keep failing do not delay new ones.
//! - Each kind is in the urgent or the bulk lane. Bulk writes wait while a write that removes `Ready: True` is pending.

mod kind;
mod write_queue;

#[cfg(test)]
pub(crate) use kind::BULK_LIMIT;
pub(crate) use kind::WriteKind;
pub(crate) use write_queue::{Basis, WriteQueue};
