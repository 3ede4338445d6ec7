//! What the operator's other tasks send to its main loop.

use nodevouch_control::Event;
use tokio::sync::oneshot;

/// One message to the main loop.
pub(crate) enum Message {
    Event(Box<Event>),
    /// Someone asks for the metrics.
    Scrape(oneshot::Sender<String>),
}

impl From<Event> for Message {
    fn from(event: Event) -> Self {
        Self::Event(event.into())
    }
}
