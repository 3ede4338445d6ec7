//! The identity registry: a table of accounts with fixed ids. Its rows are in three lists, called streams: daemons,
//! groups and citizens.
//!
//! - [`check`] validates one table, and [`Edit`] the change from one version to the next. The lint, the webhook and
//!   the operator all call these.
//! - [`sysusers`] and [`layout`] say what a table puts on a host.
//! - [`provision`] and [`purge`] have what the programs share about installing a table and removing a row.

mod allocation;
mod edit;
mod ids;
pub mod layout;
pub mod provision;
pub mod purge;
mod row;
pub mod sysusers;
mod table;
#[cfg(test)]
mod tests;
pub mod usage;

pub use allocation::allocate;
pub use edit::{Edit, Purges, deletion};
pub use ids::next_ids;
pub use row::{Row, State, Stream, Table, check_spec, short};
pub use table::{check, overlap};
