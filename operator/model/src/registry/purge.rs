//! Purging a row: what each node is asked to check, where a row may have left something, and the token that proves it.

use nodevouch_api::{IdentityRegistrySpec, PurgeCheckSpec};
use nodevouch_evidence::Digest;

use super::{Table, short};
use crate::unit_file::UnitText;

pub fn proofs(registry: &str, object_uid: &str, spec: &IdentityRegistrySpec) -> Vec<PurgeCheckSpec> {
    let rows = spec.purge.iter().filter_map(|name| spec.row(name)).filter(|row| row.holds_number());
    rows.map(|row| PurgeCheckSpec {
        name: format!("{registry}/{}", row.name),
        object_uid: object_uid.into(),
        prefix: spec.prefix.clone(),
        account: row.name.into(),
        id: row.id,
    })
    .collect()
}

/// The same for as long as the registry lives, so that a pull request does not go stale. It is a record and no secret:
/// what admits a reclaim is that the status shows it at that moment.
pub fn token(proof: &PurgeCheckSpec) -> String {
    let subject = format!("{}\0{}\0{}", proof.object_uid, proof.account, proof.id);
    format!("purge-{:.16}", Digest::in_domain("nodevouch.purge-token.v1", subject.as_bytes()).to_hex())
}

/// The directories in which it may have left something, each with the name to look for before any extension.
pub fn footprint(proof: &PurgeCheckSpec) -> Vec<(String, &str)> {
    let own = ["/etc", "/var/lib", "/run", "/var/cache", "/var/log", "/usr/share", "/usr/lib", "/usr/libexec"];
    let own = own.map(|top| (format!("{top}/{}", proof.prefix), short(&proof.prefix, &proof.account)));
    let scripts = ["/usr/bin", "/usr/local/bin", "/etc/init.d"].map(|directory| (directory.into(), &*proof.account));
    own.into_iter().chain(scripts).collect()
}

/// Whether a unit file or a drop-in is the row's own, or gives its account to a process.
pub fn is_used_by(proof: &PurgeCheckSpec, name: &str, unit: &UnitText) -> bool {
    let named =
        ["User", "Group", "SupplementaryGroups", "SocketUser", "SocketGroup"].iter().flat_map(|key| unit.anywhere(key));
    let mut accounts = named.flat_map(|assignment| assignment.value.split_whitespace());
    name.split(['.', '@']).next() == Some(&proof.account)
        || accounts.any(|account| account == proof.account || account.parse() == Ok(proof.id))
}
