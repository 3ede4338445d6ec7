//! What a reporter publishes ([`CheckResults`]), and when it writes its report and renews its Lease ([`Outbox`]).
//! [`shrink_to_fit`] bounds the report's size, and [`UndeliveredFailures`] tells how long a failure has waited to be
//! written.

mod outbox;
mod results;
mod size;
mod undelivered;

pub use outbox::{Outbox, Write};
pub use results::CheckResults;
pub use size::shrink_to_fit;
pub use undelivered::UndeliveredFailures;
