//! Purging a row: what each node must check, where the row may have left something, and the token of a verified purge.

use nodevouch_api::{IdentityRegistrySpec, PurgeCheckSpec};
use nodevouch_evidence::Digest;

use super::{Table, short};
use crate::unit_file::UnitText;

/// Returns a check spec for each row in `spec.purge` that still reserves its id.
pub fn check_specs(registry: &str, object_uid: &str, spec: &IdentityRegistrySpec) -> Vec<PurgeCheckSpec> {
    let rows = spec.purge.iter().filter_map(|name| spec.row(name)).filter(|row| row.reserves_id());
    rows.map(|row| PurgeCheckSpec {
        name: format!("{registry}/{}", row.name),
        object_uid: object_uid.into(),
        prefix: spec.prefix.clone(),
        account: row.name.into(),
        id: row.id,
    })
    .collect()
}

/// Returns the token that a registry's status shows for a verified purge.
///
/// The token stays the same for as long as the registry exists, so that a pull request with it does not go stale. It is
/// a record and not a secret: a reclaim is admitted only because the status shows the token at that moment.
pub fn token(purge: &PurgeCheckSpec) -> String {
    let subject = format!("{}\0{}\0{}", purge.object_uid, purge.account, purge.id);
    format!("purge-{:.16}", Digest::in_domain("nodevouch.purge-token.v1", subject.as_bytes()).to_hex())
}

/// Returns the directories in which the row may have left something, each with the name to look for, without any
/// extension.
pub fn footprint(purge: &PurgeCheckSpec) -> Vec<(String, &str)> {
    let own = ["/etc", "/var/lib", "/run", "/var/cache", "/var/log", "/usr/share", "/usr/lib", "/usr/libexec"];
    let own = own.map(|top| (format!("{top}/{}", purge.prefix), short(&purge.prefix, &purge.account)));
    let scripts = ["/usr/bin", "/usr/local/bin", "/etc/init.d"].map(|directory| (directory.into(), &*purge.account));
    own.into_iter().chain(scripts).collect()
}

/// Whether a unit file or a drop-in is the row's own, or gives its account to a process.
pub fn is_used_by(purge: &PurgeCheckSpec, name: &str, unit: &UnitText) -> bool {
    let named =
        ["User", "Group", "SupplementaryGroups", "SocketUser", "SocketGroup"].iter().flat_map(|key| unit.anywhere(key));
    let mut accounts = named.flat_map(|assignment| assignment.value.split_whitespace());
    name.split(['.', '@']).next() == Some(&purge.account)
        || accounts.any(|account| account == purge.account || account.parse() == Ok(purge.id))
}
