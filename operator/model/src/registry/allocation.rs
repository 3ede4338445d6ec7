//! Chooses the id and the position of a new row.

use nodevouch_api::{CitizenRow, DaemonRow, GroupRow, IdentityRegistrySpec};

use super::{
    ids::{lowest_free, range, range_full, reserved_ids},
    row::{Stream, Table},
    table::check,
};
use crate::diagnostic::Diagnostic;

/// Returns the id for a new row, and its index in its stream. Fails with the errors that the table would have with
/// that row in it.
pub fn allocate(
    spec: &IdentityRegistrySpec,
    stream: Stream,
    name: &str,
    description: &str,
) -> Result<(u32, usize), Vec<Diagnostic>> {
    let rows = spec.rows();
    let id = lowest_free(range(spec, stream), &reserved_ids(&rows)).ok_or_else(|| vec![range_full(spec, stream)])?;
    // A new citizen goes last. The other streams are in the order of their ids.
    let index = rows.iter().filter(|row| row.stream == stream && (stream == Stream::Citizen || row.id < id)).count();
    let mut grown = spec.clone();
    let name = name.to_owned();
    let description = description.to_owned();
    match stream {
        Stream::Daemon => {
            let row = DaemonRow {
                name,
                id,
                description,
                service_name: None,
                session: false,
                secrets: false,
                tombstoned: None,
            };
            grown.daemons.insert(index, row);
        }
        Stream::Group => {
            grown.groups.insert(index, GroupRow { name, id, description, members: vec![], tombstoned: None });
        }
        Stream::Citizen => {
            let row = CitizenRow {
                name,
                id,
                description,
                service_name: None,
                secrets: false,
                retired: None,
                reclaimed: None,
            };
            grown.citizens.push(row);
        }
    }
    let errors: Vec<_> = check(&grown).into_iter().filter(|diagnostic| !diagnostic.is_warning()).collect();
    if errors.is_empty() { Ok((id, index)) } else { Err(errors) }
}
