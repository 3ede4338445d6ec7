//! What is particular to a DaemonIdentity: where its account and its process come from.

use std::collections::BTreeSet;

use nodevouch_api::{
    AbsolutePath, Conformance, DaemonIdentitySpec, Identifier, IdentityCheckSpec, IdentityRegistrySpec, Init, Outcome,
    Reason, Registration, Spec,
};

use super::Declarations;
use crate::registry::{Stream, Table};

fn invalid(message: impl AsRef<str>) -> Outcome {
    Outcome::new(Reason::InvalidSpec, message)
}

/// `registry` is the one that the spec names.
pub fn proof(
    (name, object_uid): (&str, &str),
    spec: DaemonIdentitySpec,
    registry: Option<&IdentityRegistrySpec>,
    all: &Declarations,
) -> Result<IdentityCheckSpec, Outcome> {
    let by_receipt = spec.init == Some(Init::None) && spec.pid_file.is_none();
    let (receipt, receipt_daemon_id) = by_receipt.then(|| receipt_path(name, all)).transpose()?.unzip();
    let mut proof = IdentityCheckSpec {
        name: name.into(),
        object_uid: object_uid.into(),
        unit: spec.unit.or_else(|| name.to_owned().try_into().ok().filter(|_| spec.init != Some(Init::None))),
        pid_file: spec.pid_file,
        receipt,
        receipt_daemon_id: receipt_daemon_id.flatten(),
        user: spec.user,
        uid: spec.uid,
        group: spec.group,
        gid: spec.gid,
        conformance: spec.conformance.filter(|level| *level != Conformance::None),
        registration: None,
        deviations: spec.deviations,
        replaces: spec.replaces,
    };
    if let Some(registry) = registry {
        register(&mut proof, registry)?;
    }
    let unit = proof.unit.as_ref().map(|unit| unit.qualified());
    if proof.conformance.is_some() && !unit.as_ref().is_some_and(|unit| unit.ends_with(".service")) {
        return Err(invalid("spec.conformance: only a service has a sandbox; name the service in spec.unit"));
    }
    if proof.replaces.iter().any(|replaced| Some(replaced.qualified()) == unit) {
        return Err(invalid("spec.replaces: must not name the daemon's own unit"));
    }
    Ok(proof)
}

fn register(proof: &mut IdentityCheckSpec, registry: &IdentityRegistrySpec) -> Result<(), Outcome> {
    let name = proof.name.clone();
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
    if row.session && (proof.unit.is_none() || proof.conformance == Some(Conformance::Hardened)) {
        return Err(invalid(format!("spec: {name} is a session row, which has a user unit and is at most Registered")));
    }
    let groups = registry.groups.iter().filter(|group| group.tombstoned.is_none() && group.members.contains(&name));
    proof.registration = Some(Registration {
        prefix: registry.prefix.clone(),
        broker: registry.broker.clone(),
        session: row.session,
        secrets: row.secrets,
        shared_groups: groups.map(|group| group.id).collect(),
    });
    (proof.uid, proof.gid) = (Some(row.id), Some(row.id));
    proof.user = name.try_into().ok();
    proof.group.clone_from(&proof.user);
    Ok(())
}

/// For an identity with neither a unit nor a PID file: the path and the daemon id that its receipts agree on.
fn receipt_path(daemon: &str, all: &Declarations) -> Result<(AbsolutePath, Option<Identifier>), Outcome> {
    let files = all.values().filter_map(|declaration| match &declaration.spec {
        Ok(Spec::Receipt(receipt)) if *receipt.daemon == *daemon => {
            Some((receipt.path.clone()?, receipt.daemon_id.clone()))
        }
        _ => None,
    });
    let mut files: BTreeSet<_> = files.collect();
    let message =
        "give spec.pidFile, or else StartupReceipts with one path and daemonId, to say which process is meant";
    files.pop_first().filter(|_| files.is_empty()).ok_or_else(|| Outcome::new(Reason::NoProcessSource, message))
}
