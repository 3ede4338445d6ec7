//! Builds the check spec of a DaemonIdentity, which says where the daemon's account and process come from.

use std::collections::BTreeSet;

use nodevouch_api::{
    AbsolutePath, Conformance, DaemonIdentitySpec, Identifier, IdentityCheckSpec, IdentityRegistrySpec, Init, Outcome,
    Reason, Registration, Spec,
};

use super::declaration::Declarations;
use crate::registry::{Stream, Table};

fn invalid(message: impl AsRef<str>) -> Outcome {
    Outcome::new(Reason::InvalidSpec, message)
}

/// Returns what a node must check for an identity. `registry` is the registry that the spec names, if any.
pub fn identity_check_spec(
    name: &str,
    object_uid: &str,
    spec: DaemonIdentitySpec,
    registry: Option<&IdentityRegistrySpec>,
    all: &Declarations,
) -> Result<IdentityCheckSpec, Outcome> {
    let unmanaged = spec.init == Some(Init::None);
    let (receipt, receipt_daemon_id) = if unmanaged && spec.pid_file.is_none() {
        let (path, daemon_id) = receipt_path(name, all)?;
        (Some(path), daemon_id)
    } else {
        (None, None)
    };
    let default_unit = || if unmanaged { None } else { name.to_owned().try_into().ok() };
    let mut identity = IdentityCheckSpec {
        name: name.into(),
        object_uid: object_uid.into(),
        unit: spec.unit.or_else(default_unit),
        pid_file: spec.pid_file,
        receipt,
        receipt_daemon_id,
        user: spec.user,
        uid: spec.uid,
        group: spec.group,
        gid: spec.gid,
        conformance: spec.conformance.filter(|level| *level != Conformance::None),
        registration: None,
        deviations: spec.deviations,
        replaces: spec.replaces,
        probes: spec.probes,
        children: spec.children,
        only_if: spec.only_if,
    };
    if let Some(registry) = registry {
        apply_registry(&mut identity, registry)?;
    }
    let unit = identity.unit.as_ref().map(|unit| unit.qualified());
    if identity.conformance.is_some() && !unit.as_ref().is_some_and(|unit| unit.ends_with(".service")) {
        return Err(invalid("spec.conformance: only a service has a sandbox; name the service in spec.unit"));
    }
    if identity.replaces.iter().any(|replaced| Some(replaced.qualified()) == unit) {
        return Err(invalid("spec.replaces: must not name the daemon's own unit"));
    }
    Ok(identity)
}

/// Fills in the account and the registration from the registry's row that has the identity's name.
fn apply_registry(identity: &mut IdentityCheckSpec, registry: &IdentityRegistrySpec) -> Result<(), Outcome> {
    let name = identity.name.clone();
    let row = registry.row(&name).filter(|row| row.is_live() && row.stream != Stream::Group).ok_or_else(|| {
        Outcome::new(
            Reason::RowNotFound,
            format!("its registry has no live daemon or citizen {name}; name the identity after its row"),
        )
    })?;
    if registry.purge.contains(&name) {
        let message =
            format!("its registry is purging {name}; remove the identity, or take the name out of spec.purge");
        return Err(Outcome::new(Reason::RowNotFound, message));
    }
    if row.session && (identity.unit.is_none() || identity.conformance == Some(Conformance::Hardened)) {
        return Err(invalid(format!("spec: {name} is a session row, which has a user unit and is at most Registered")));
    }
    let groups = registry.groups.iter().filter(|group| group.tombstoned.is_none() && group.members.contains(&name));
    identity.registration = Some(Registration {
        prefix: registry.prefix.clone(),
        broker: registry.broker.clone(),
        session: row.session,
        secrets: row.secrets,
        shared_groups: groups.map(|group| group.id).collect(),
    });
    identity.uid = Some(row.id);
    identity.gid = Some(row.id);
    identity.user = name.try_into().ok();
    identity.group.clone_from(&identity.user);
    Ok(())
}

/// Returns the receipt path and daemon id for an identity that has neither a unit nor a PID file. Fails unless the
/// identity's StartupReceipts name exactly one such pair.
fn receipt_path(daemon: &str, all: &Declarations) -> Result<(AbsolutePath, Option<Identifier>), Outcome> {
    let files = all.values().filter_map(|declaration| match &declaration.spec {
        Ok(Spec::Receipt(receipt)) if *receipt.daemon == *daemon => {
            Some((receipt.path.clone()?, receipt.daemon_id.clone()))
        }
        _ => None,
    });
    let mut files: BTreeSet<_> = files.collect();
    if let Some(file) = files.pop_first()
        && files.is_empty()
    {
        return Ok(file);
    }
    let message =
        "give spec.pidFile, or else StartupReceipts with one path and daemonId, to say which process is meant";
    Err(Outcome::new(Reason::NoProcessSource, message))
}
