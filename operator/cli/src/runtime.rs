//! The async runtime of the commands.

/// Builds a Tokio runtime that runs on the calling thread.
pub fn current_thread() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}
