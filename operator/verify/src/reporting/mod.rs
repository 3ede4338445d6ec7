//! What a reporter publishes ([`CheckResults`]), and when it writes its report and renews its Lease ([`Outbox`]).

mod outbox;
mod results;

pub use outbox::{Outbox, Write};
pub use results::CheckResults;
