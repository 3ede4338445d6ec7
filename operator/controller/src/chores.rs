//! Makes, updates and deletes each node's NodeReport and Lease, a few at a time. A chore is worked out when its turn
//! comes, so any number of edits before then cost the node one write.

use std::time::Duration;

use k8s_openapi::{
    api::coordination::v1::Lease,
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference},
};
use kube::{
    Api, Client,
    api::{DeleteParams, Patch, PostParams, Preconditions},
};
use nodevouch_api::NodeReport;
use nodevouch_cluster::within;
use nodevouch_rules::{
    Moment,
    fleet::{Chore, Fleet},
};
use serde_json::json;
use tokio::task::JoinSet;

use crate::{
    COMPONENT, Clock, FIELD_MANAGER, MANAGED_BY, WRITE_TIMEOUT,
    agenda::{Agenda, Attempt},
    node::patching,
};

/// `kubectl apply` sends a directory one object at a time. Wait for a lull, but not for ever.
const LULL: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(1);

pub(crate) struct Chores {
    client: Client,
    agenda: Agenda,
    writes: JoinSet<(String, bool)>,
    /// The first and the last edit of the present burst.
    edits: Option<(Moment, Moment)>,
}

impl Chores {
    pub(crate) fn new(client: Client) -> Self {
        Self { client, agenda: Agenda::default(), writes: JoinSet::new(), edits: None }
    }

    /// A declaration has changed.
    pub(crate) fn coalesce(&mut self, now: Moment) {
        self.edits.get_or_insert((now, now)).1 = now;
        self.agenda.edited();
    }

    /// Starts the chores that are due, and says when the next one is.
    pub(crate) fn write(&mut self, fleet: &Fleet, now: Moment) -> Option<Moment> {
        let resume = self.edits.map(|(first, last)| (last + LULL).min(first + LONGEST_WAIT));
        if resume.is_some_and(|resume| now < resume) {
            return resume;
        }
        self.edits = None;
        for (node, Attempt { chore, in_vain, .. }) in self.agenda.begin(fleet, now) {
            let client = self.client.clone();
            self.writes.spawn(async move {
                let deletes = chore.deletes();
                let written = within(WRITE_TIMEOUT, perform(client, &node, chore)).await;
                match &written {
                    Err(error) if error.is_race() && in_vain.tries == 0 => {
                        tracing::debug!(node, %error, "a chore was overtaken")
                    }
                    Err(error) => tracing::warn!(node, %error, "cannot write a node's NodeReport or Lease"),
                    Ok(()) if deletes && in_vain.accepted == 1 => {
                        tracing::warn!(node, "a deleted NodeReport or Lease is still there; check its finalizers");
                    }
                    Ok(()) => {}
                }
                (node, written.is_err())
            });
        }
        self.agenda.deadline()
    }

    /// Waits for one write to end.
    pub(crate) async fn finished(&mut self, clock: Clock) {
        let Some(Ok((node, refused))) = self.writes.join_next().await else { return std::future::pending().await };
        self.agenda.ended(&node, refused, clock.now());
    }
}

async fn perform(client: Client, node: &str, chore: Chore) -> kube::Result<()> {
    let (reports, leases) = (Api::<NodeReport>::all(client.clone()), Api::<Lease>::default_namespaced(client));
    let post = PostParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() };
    let only = |uid| DeleteParams::default().preconditions(Preconditions { uid: Some(uid), resource_version: None });
    match chore {
        Chore::CreateLease { node_uid } => {
            leases.create(&post, &Lease { metadata: metadata(node, node_uid, "reporter"), spec: None }).await.map(drop)
        }
        Chore::CreateReport { node_uid, spec } => reports
            .create(&post, &NodeReport { metadata: metadata(node, node_uid, "reporter"), spec, status: None })
            .await
            .map(drop),
        Chore::UpdateReport { spec } => {
            reports.patch_metadata(node, &patching(), &Patch::Merge(json!({"spec": spec}))).await.map(drop)
        }
        Chore::DeleteLease { uid } => leases.delete(node, &only(uid)).await.map(drop),
        Chore::DeleteReport { uid } => reports.delete(node, &only(uid)).await.map(drop),
    }
}

/// The owner reference ties the object to one Node, and has it collected even while no operator runs.
pub(crate) fn metadata(node: &str, uid: String, component: &str) -> ObjectMeta {
    let owner =
        OwnerReference { api_version: "v1".into(), kind: "Node".into(), name: node.into(), uid, ..Default::default() };
    ObjectMeta {
        name: Some(node.into()),
        labels: Some([MANAGED_BY, (COMPONENT, component)].map(|(key, value)| (key.into(), value.into())).into()),
        owner_references: Some(vec![owner]),
        ..Default::default()
    }
}
