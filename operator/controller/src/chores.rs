//! Makes, updates and deletes each node's NodeReport and Lease, a few at a time. A chore is worked out when its turn
//! comes, so any number of edits before then cost the node one write.

use std::{collections::BTreeMap, time::Duration};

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

use crate::{COMPONENT, Clock, FIELD_MANAGER, MANAGED_BY, WRITE_TIMEOUT, node::patching, window::Window};

/// How long to wait for the watch to show a chore done, before doing it again; and for an answer.
const RETRY: Duration = Duration::from_secs(2);
/// `kubectl apply` sends a directory one object at a time. Wait for a lull, but not for ever.
const LULL: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(1);

pub(crate) struct Chores {
    client: Client,
    window: Window,
    attempts: BTreeMap<String, Attempt>,
    /// The nodes whose last attempt changed nothing, with when it ended.
    stuck: BTreeMap<String, Moment>,
    writes: JoinSet<(String, bool)>,
    /// The first and the last edit of the present burst.
    edits: Option<(Moment, Moment)>,
}

struct Attempt {
    chore: Chore,
    repeated: bool,
    refused: bool,
    began: Moment,
    ended: Option<Moment>,
}

impl Chores {
    pub(crate) fn new(client: Client) -> Self {
        Self {
            client,
            window: Window::default(),
            attempts: BTreeMap::new(),
            stuck: BTreeMap::new(),
            writes: JoinSet::new(),
            edits: None,
        }
    }

    /// A declaration has changed.
    pub(crate) fn coalesce(&mut self, now: Moment) {
        self.edits.get_or_insert((now, now)).1 = now;
    }

    /// Starts the chores that are due, and says when the next one is.
    pub(crate) fn write(&mut self, fleet: &Fleet, now: Moment) -> Option<Moment> {
        let resume = self.edits.map(|(first, last)| (last + LULL).min(first + LONGEST_WAIT));
        if resume.is_some_and(|resume| now < resume) {
            return resume;
        }
        self.edits = None;
        self.retire(fleet, now);
        if self.attempts.is_empty() && fleet.untidy().next().is_none() {
            self.window = Window::default();
        }
        for (node, chore) in self.due(fleet) {
            let repeated = self.stuck.remove(&node).is_some();
            let attempt = Attempt { chore: chore.clone(), repeated, refused: false, began: now, ended: None };
            self.attempts.insert(node.clone(), attempt);
            let client = self.client.clone();
            self.writes.spawn(async move {
                let written = within(WRITE_TIMEOUT, perform(client, &node, chore)).await;
                match &written {
                    Err(error) if error.is_race() && !repeated => {
                        tracing::debug!(node, %error, "a chore was overtaken")
                    }
                    Err(error) => tracing::warn!(node, %error, "cannot write a node's NodeReport or Lease"),
                    Ok(()) => {}
                }
                (node, written.is_err())
            });
        }
        self.attempts.values().filter_map(|attempt| attempt.ended).min().map(|ended| ended + RETRY)
    }

    /// Forgets the attempts that have taken effect, or have had their time to.
    fn retire(&mut self, fleet: &Fleet, now: Moment) {
        self.stuck.retain(|node, _| fleet.is_untidy(node));
        self.attempts.retain(|node, attempt| {
            let Some(ended) = attempt.ended else { return true };
            let Some(chore) = fleet.chore(node) else { return now < ended + RETRY && fleet.owes_answer(node) };
            if chore == attempt.chore && now >= ended + RETRY {
                self.stuck.insert(node.clone(), ended);
            }
            chore == attempt.chore && now < ended + RETRY
        });
    }

    /// Nodes that are stuck take turns at one place in the window, and have the rest only if no other node wants it.
    fn due(&self, fleet: &Fleet) -> Vec<(String, Chore)> {
        let under_way = || self.attempts.values().filter(|attempt| !attempt.refused);
        let room = self.window.width.saturating_sub(under_way().count());
        let mut stuck = Vec::from_iter(self.stuck.keys().map(String::as_str).filter(|_| room > 0));
        stuck.sort_by_key(|node| self.stuck[*node]);
        let (first, rest) = stuck.split_at(stuck.len().min((!under_way().any(|attempt| attempt.repeated)).into()));
        let untried =
            fleet.untidy().filter(|node| !self.attempts.contains_key(*node) && !self.stuck.contains_key(*node));
        let nodes = first.iter().copied().chain(untried).chain(rest.iter().copied());
        nodes.filter_map(|node| Some((node.to_owned(), fleet.chore(node)?))).take(room).collect()
    }

    /// Waits for one write to end.
    pub(crate) async fn finished(&mut self, clock: Clock) {
        let Some(Ok((node, refused))) = self.writes.join_next().await else { return std::future::pending().await };
        if let Some(attempt) = self.attempts.get_mut(&node) {
            (attempt.ended, attempt.refused) = (Some(clock.now()), refused);
            if refused { self.window.narrow() } else { self.window.written(clock.now().since(attempt.began)) }
        }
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
