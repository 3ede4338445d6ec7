//! Reads the nodes' histories, from the three objects that have parts of them.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::api::core::v1::Node;
use kube::{
    Api, Client, ResourceExt,
    api::ListParams,
    core::{DeserializeGuard, PartialObjectMeta},
};
use nodevouch_api::{
    HistoryEntry, HistoryEvent, NodeHistory, NodeTransition, TAINT_HISTORY_ANNOTATION, TaintChange, TransitionEntry,
};
use nodevouch_cluster::each_matching;

/// Returns the entries that pass `keep`, oldest first, for each Node or only for `node`. A Node that has none is
/// returned too.
pub(super) async fn read(
    client: &Client,
    node: Option<&str>,
    mut keep: impl FnMut(&HistoryEntry) -> bool,
) -> Result<BTreeMap<String, Vec<HistoryEntry>>> {
    let params = || node.iter().fold(ListParams::default(), |all, node| all.fields(&format!("metadata.name={node}")));
    let mut by_node = BTreeMap::<_, Vec<_>>::new();
    each_matching(&Api::all(client.clone()), params(), |history: NodeHistory| {
        by_node.insert(history.name_any(), history.spec.entries.into_iter().filter(&mut keep).collect());
    })
    .await?;
    // The NodeTransition adds the transition that is still running, and any that the reporter has not recorded yet.
    each_matching(&Api::all(client.clone()), params(), |object: DeserializeGuard<NodeTransition>| {
        let entries = by_node.entry(object.name_any()).or_default();
        for record in object.0.ok().and_then(|object| object.status).unwrap_or_default().records() {
            if let Some(known) = entries
                .iter_mut()
                .filter_map(|entry| entry.transition.as_mut())
                .find(|known| known.record.id == record.id)
            {
                known.record = record;
            } else {
                entries.extend(
                    Some(TransitionEntry { record, began: None, before: None, after: None }.into()).filter(&mut keep),
                );
            }
        }
    })
    .await?;
    each_matching(&Api::all(client.clone()), params(), |node: PartialObjectMeta<Node>| {
        let entry = |TaintChange { time, tainted, why }| {
            HistoryEntry::new(if tainted { HistoryEvent::Tainted } else { HistoryEvent::Untainted }, None, &why, time)
        };
        let changes = TaintChange::parse_all(node.annotations().get(TAINT_HISTORY_ANNOTATION));
        by_node.entry(node.name_any()).or_default().extend(changes.into_iter().map(entry).filter(&mut keep));
    })
    .await?;
    by_node.values_mut().for_each(|entries| entries.sort_by_key(|entry| entry.time.0));
    Ok(by_node)
}
