//! The range of ids of each stream, and which ids are free.

use std::collections::BTreeSet;

use nodevouch_api::{IdRange, IdentityRegistrySpec, NextIds};

use super::row::{Row, Stream, Table};
use crate::diagnostic::{Diagnostic, Rule};

/// The ids that rows of this stream may have.
pub(super) fn range(spec: &IdentityRegistrySpec, stream: Stream) -> IdRange {
    match stream {
        Stream::Daemon => spec.daemon_range(),
        Stream::Group => spec.group_range(),
        Stream::Citizen => spec.citizen_range(),
    }
}

/// The field of the spec that sets the end of the stream's range.
pub(super) fn range_field(stream: Stream) -> &'static str {
    match stream {
        Stream::Daemon | Stream::Group => "spec.daemonRange",
        Stream::Citizen => "spec.citizenRange",
    }
}

/// The ids that these rows keep from being used again.
pub(super) fn reserved_ids(rows: &[Row]) -> BTreeSet<u32> {
    rows.iter().filter(|row| row.reserves_id()).map(|row| row.id).collect()
}

pub(super) fn lowest_free(range: IdRange, reserved: &BTreeSet<u32>) -> Option<u32> {
    (range.first..=range.last).find(|id| !reserved.contains(id))
}

/// Returns the lowest free id of each stream.
pub fn next_ids(spec: &IdentityRegistrySpec) -> NextIds {
    let reserved = reserved_ids(&spec.rows());
    let next = |stream| lowest_free(range(spec, stream), &reserved);
    NextIds { daemon: next(Stream::Daemon), group: next(Stream::Group), citizen: next(Stream::Citizen) }
}

/// The diagnostic for a stream with no free id.
pub(super) fn range_full(spec: &IdentityRegistrySpec, stream: Stream) -> Diagnostic {
    let IdRange { first, last } = range(spec, stream);
    let field = range_field(stream);
    let message = format!("every number for a {stream}, from {first} to {last}, is taken");
    Diagnostic::new(Rule::RangeFull, field, message, format!("raise {field}.last"))
}
