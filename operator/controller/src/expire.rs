//! Turns statuses and Node conditions Unknown, for the watchdog and after an uninstall.

use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use kube::{Api, Client, ResourceExt, api::DynamicObject};
use nodevouch_api::{DeclarationKey, Kind, Reason, RebootReason};
use nodevouch_cluster::{Error, each};
use nodevouch_control::{
    objects::StoredDeclaration,
    watchdog::{expired, expired_status},
};
use strum::VariantArray;

use crate::{
    watches::{declaration, node_facts},
    writes::{node, status},
};

/// How many Nodes are patched at a time.
const CONCURRENCY: usize = 32;

/// Lists the declarations of one kind. There are none if its CRD is gone.
pub(crate) async fn declarations(
    client: &Client,
    kind: Kind,
) -> Result<Vec<(DeclarationKey, StoredDeclaration)>, Error> {
    let mut found = Vec::new();
    let listed = each(&Api::<DynamicObject>::all_with(client.clone(), &kind.resource()), |object| {
        let key = DeclarationKey::new(kind, &object.name_any());
        let (_, stored) = declaration(kind, object);
        found.push((key, stored));
    })
    .await;
    Error::ignore_race(listed).map(|()| found)
}

/// Makes a declaration's Ready Unknown, unless the declaration has changed since it was read.
pub(crate) async fn status(client: &Client, key: &DeclarationKey, stored: &StoredDeclaration) -> Result<(), Error> {
    let Some(expired) = stored.status.as_ref().and_then(|status| expired_status(status, Timestamp::now())) else {
        return Ok(());
    };
    status::replace(client.clone(), key, stored, &expired).await?;
    tracing::warn!(declaration = %key, "its status has expired, and is now Unknown");
    Ok(())
}

/// Makes every declaration's Ready Unknown. A failure does not stop the rest, and the first is returned at the end.
pub(crate) async fn all_statuses(client: &Client) -> Result<(), Error> {
    let mut result = Ok(());
    for kind in Kind::VARIANTS {
        match declarations(client, *kind).await {
            Ok(found) => {
                for (key, stored) in found {
                    result = result.and(status(client, &key, &stored).await);
                }
            }
            Err(error) => result = result.and(Err(error)),
        }
    }
    result
}

/// Makes `DaemonsVerified` Unknown on every Node that has it, and then `RebootRequired`. A failure does not stop the
/// rest, and the first is returned at the end.
pub(crate) async fn all_conditions(client: &Client) -> Result<(), Error> {
    let nodes = Api::<Node>::all(client.clone());
    let mut conditions = Vec::new();
    let mut reboots = Vec::new();
    each(&nodes, |node| {
        let name = node.name_any();
        let (facts, _) = node_facts(node, &Default::default());
        let condition = facts.gate.condition.filter(|condition| condition.reason != Reason::StatusExpired);
        let reboot = facts.reboot.filter(|found| found.reason != RebootReason::StatusExpired);
        reboots.extend(reboot.map(|found| (name.clone(), found)));
        conditions.extend(condition.map(|condition| (name, condition)));
    })
    .await?;
    if !conditions.is_empty() {
        tracing::warn!(nodes = conditions.len(), "no operator updates the Nodes' conditions, so they become Unknown");
    }
    let expired = expired();
    let writes =
        conditions.iter().map(|(name, condition)| node::set_condition(&nodes, name, Some(condition), Some(&expired)));
    let mut results: Vec<_> = stream::iter(writes).buffer_unordered(CONCURRENCY).collect().await;
    let expired = RebootReason::StatusExpired.because(expired.message());
    let writes =
        reboots.iter().map(|(name, found)| node::set_reboot_condition(&nodes, name, Some(found), Some(&expired)));
    results.extend(stream::iter(writes).buffer_unordered(CONCURRENCY).collect::<Vec<_>>().await);
    results.into_iter().try_for_each(Error::ignore_race)
}
