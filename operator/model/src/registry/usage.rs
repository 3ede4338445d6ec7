//! Who may use a registry's accounts and its prefix. The lint applies these rules to unit files, and the reporter to the
//! processes that run.

use nodevouch_api::{IdentityCheckSpec, Reason, RegistryCheckSpec, UnitName};

use super::row::{Row, Stream, Table};
use crate::diagnostic::{Diagnostic, Place};

/// Something that runs on a host, or would, with its user and groups.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Workload {
    /// What to call it, such as `pod default/web-0`.
    pub name: String,
    pub placement: Placement,
    pub uids: Vec<u32>,
    pub gids: Vec<u32>,
}

/// Where a [`Workload`] runs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Placement {
    /// A system service, by its full name.
    Service(String),
    Pod,
    /// A login session, a container that is no pod's, or any other place on a host with systemd.
    Elsewhere,
    /// The host has no systemd, so no unit is known.
    Unknown,
}

/// The live rows of a registry, each with the unit that is declared for it.
pub struct Usage<'a> {
    prefix: &'a str,
    rows: Vec<Row<'a>>,
    identities: Vec<&'a IdentityCheckSpec>,
}

impl<'a> Usage<'a> {
    /// `identities` may include those of other registries, or of none.
    pub fn new(registry: &'a RegistryCheckSpec, identities: impl IntoIterator<Item = &'a IdentityCheckSpec>) -> Self {
        let is_registered = |identity: &&IdentityCheckSpec| {
            identity.registration.as_ref().is_some_and(|own| own.prefix == registry.prefix)
        };
        let rows = registry.rows().into_iter().filter(Row::is_live).collect();
        Self { prefix: &registry.prefix, rows, identities: identities.into_iter().filter(is_registered).collect() }
    }

    /// Returns the id that a unit's `User=` or `Group=` stands for. `None` for a name that is neither root's nor a row's.
    pub fn id_of(&self, account: &str) -> Option<u32> {
        let of_row = self.rows.iter().find(|row| row.name == account).map(|row| row.id);
        of_row.or(account.parse().ok()).or((account == "root").then_some(0))
    }

    fn identity_of(&self, row: &Row) -> Option<&IdentityCheckSpec> {
        self.identities.iter().copied().find(|identity| identity.name == row.name)
    }

    /// Whether a system service is the row's own: the declared unit or an instance of it, or else the unit with the
    /// row's name.
    fn is_unit_of(&self, row: &Row, service: &str) -> bool {
        let declared = self.identity_of(row).and_then(|identity| identity.unit.as_ref());
        let own = declared.map_or_else(|| format!("{}.service", row.name), |unit| unit.qualified());
        row.stream != Stream::Group && !row.session && (own == service || UnitName::template_of(service) == Some(own))
    }

    /// Returns the row whose daemon this workload is, if any.
    fn row_of(&self, workload: &Workload) -> Option<&Row<'a>> {
        self.rows.iter().find(|row| {
            let has_its_uid = row.stream != Stream::Group && workload.uids.contains(&row.id);
            let has_no_unit = || self.identity_of(row).is_some_and(|identity| identity.unit.is_none());
            match &workload.placement {
                Placement::Service(service) => self.is_unit_of(row, service) || (has_its_uid && has_no_unit()),
                Placement::Elsewhere => has_its_uid && has_no_unit(),
                Placement::Unknown => has_its_uid,
                Placement::Pod => false,
            }
        })
    }

    /// Returns the first rule that a workload breaks, as a diagnostic at `place`.
    pub fn check(&self, workload: &Workload, place: Place) -> Option<Diagnostic> {
        let Workload { name, placement, uids, gids } = workload;
        let own = self.row_of(workload);
        let mut others = self.rows.iter().filter(|row| own.is_none_or(|own| own.id != row.id));
        let is_member = |group: &Row| own.is_some_and(|own| group.members.iter().any(|member| member == own.name));
        // Root can read a group's files anyway.
        let is_root = !uids.is_empty() && uids.iter().all(|uid| *uid == 0);
        let has_prefix = |service: &str| service.strip_prefix(self.prefix).is_some_and(|rest| rest.starts_with('-'));
        let (reason, message, fix) = if let Some(row) =
            others.clone().find(|row| row.stream != Stream::Group && uids.contains(&row.id))
        {
            let message = format!("{name} runs as user {} ({}), outside that daemon's unit", row.name, row.id);
            (Reason::AccountMisused, message, "give it an account of its own, or declare it as that daemon's unit")
        } else if let Some(row) = others.find(|row| gids.contains(&row.id) && !is_member(row) && !is_root) {
            let message = format!("{name} has group {} ({}), which the registry does not give it", row.name, row.id);
            (Reason::AccountMisused, message, "take the group away, or list the daemon in a shared group's members")
        } else if own.is_none()
            && uids.contains(&0)
            && matches!(placement, Placement::Service(service) if has_prefix(service))
        {
            let message = format!("{name} has the registry's prefix and no row, and runs as root");
            (Reason::UnitWithoutRow, message, "give it a row and run it as that row's user, or rename it")
        } else {
            return None;
        };
        Some(Diagnostic::new(reason, place, message, fix))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::registry::{check_spec, registry};

    #[test]
    fn only_a_rows_own_unit_has_its_user_and_the_groups_that_the_registry_gives_it() {
        let registry = registry(json!({}));
        let identities = [
            check_spec("acme-cache", json!({"registry": "acme", "unit": "varnish@"})),
            check_spec("acme-noded", json!({"registry": "acme", "init": "None", "pidFile": "/run/noded.pid"})),
        ];
        let service = |name| Placement::Service(format!("{name}.service"));
        for (placement, uid, gids, expected) in [
            (service("acme-maild"), 501, &[501, 510, 4][..], ""),
            (service("acme-maild@2"), 501, &[501], "AccountMisused"),
            (service("acme-cache"), 600, &[600], "AccountMisused"),
            (service("acme-notifyd"), 0, &[0], "UnitWithoutRow"),
            (service("cron"), 0, &[0, 510], ""),
            (service("acme-maild"), 0, &[0], ""),
            (service("varnish@a"), 600, &[600], ""),
            (service("rc-local"), 500, &[500], ""),
            (Placement::Unknown, 501, &[501, 510], ""),
            (service("acmed"), 0, &[0], ""),
            (service("acme-tool"), 65534, &[65534], ""),
            (Placement::Pod, 502, &[502], ""),
            (Placement::Pod, 510, &[0], ""),
            (service("acme-maild"), 501, &[501, 500], "AccountMisused"),
            (service("varnish@a"), 600, &[600, 510], "AccountMisused"),
            (service("acme-maild"), 600, &[501], "AccountMisused"),
            (service("acme-maild-helper"), 501, &[501], "AccountMisused"),
            (service("nginx"), 33, &[33, 510], "AccountMisused"),
            (Placement::Elsewhere, 501, &[501], "AccountMisused"),
            (Placement::Pod, 500, &[0], "AccountMisused"),
            (service("acme-backup"), 0, &[0], "UnitWithoutRow"),
            (service("acme-oldd"), 0, &[0], "UnitWithoutRow"),
        ] {
            let workload = Workload { name: "it".into(), placement, uids: vec![uid], gids: gids.into() };
            let found = Usage::new(&registry, &identities).check(&workload, "spec".into());
            assert_eq!(found.map(|found| found.code.to_string()).unwrap_or_default(), expected, "{workload:?}");
        }
    }
}
