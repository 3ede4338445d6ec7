//! Watches the node's NodeTransition, and writes its status.
//!
//! A task keeps the status at what the executor last set, so that no transition waits for the API server.

use std::time::Duration;

use kube::{Api, Client, api::PatchParams, core::DeserializeGuard, runtime::watcher::Config};
use nodevouch_api::{NodeTransition, NodeTransitionStatus, TransitionRecord};
use nodevouch_cluster::{Change, Error, Watch, within};
use nodevouch_execute::Event;
use serde_json::json;
use tokio::{
    sync::{mpsc, watch},
    task::JoinSet,
    time::{Instant, sleep_until},
};

const LONGEST_WATCH_BACKOFF: Duration = Duration::from_secs(10);
/// How long after a write the same status is written again, if the watch does not show it by then.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
const WRITE_TIMEOUT: Duration = Duration::from_secs(5);

/// A NodeTransition, or the error from decoding it.
type Decoded = DeserializeGuard<NodeTransition>;

/// What the watch has shown.
enum Watched {
    NotSynced,
    /// The object, or `None` if it does not exist or cannot be decoded.
    Synced(Option<Box<NodeTransition>>),
}

/// A handle to the task that watches and writes. Dropping it ends the task.
pub(crate) struct TransitionClient {
    watched: watch::Receiver<Watched>,
    /// The status that the executor last set.
    desired_status: watch::Sender<Option<NodeTransitionStatus>>,
    _task: JoinSet<()>,
}

impl TransitionClient {
    pub(crate) fn start(client: Client, node: String) -> Self {
        let (watched_sender, watched) = watch::channel(Watched::NotSynced);
        let (desired_status, desired_receiver) = watch::channel(None);
        let mut task = JoinSet::new();
        task.spawn(watch_and_write(Api::all(client), node, watched_sender, desired_receiver));
        Self { watched, desired_status, _task: task }
    }

    /// Waits until the watch shows a change, and leaves that change for [`Self::take_change`].
    pub(crate) async fn changed(&mut self) {
        if self.watched.changed().await.is_err() {
            std::future::pending().await
        }
        self.watched.mark_changed();
    }

    /// Returns [`Event::Stored`] with the object, if the watch has shown a change since the last call.
    pub(crate) fn take_change(&mut self) -> Option<Event> {
        let watched = self.watched.borrow_and_update();
        match &*watched {
            Watched::Synced(object) if watched.has_changed() => Some(Event::Stored(object.clone())),
            Watched::Synced(_) | Watched::NotSynced => None,
        }
    }

    /// Has `status` written. Also logs its current record, if that is a new one.
    pub(crate) fn set_status(&self, status: NodeTransitionStatus) {
        let before = self.desired_status.borrow().clone();
        if let Some(record) = &status.current
            && before.as_ref().and_then(|before| before.current.as_ref()) != Some(record)
        {
            let TransitionRecord { proposal, daemon, action, step, cause, .. } = record;
            tracing::info!(proposal, daemon, %action, %step, reason = %cause.reason, "{}", cause.message);
        }
        if before.as_ref() != Some(&status) {
            self.desired_status.send_replace(Some(status));
        }
    }
}

/// Publishes each version of the object in `watched`, and writes `desired_status` whenever the object's status differs.
async fn watch_and_write(
    api: Api<Decoded>,
    node: String,
    watched: watch::Sender<Watched>,
    mut desired_status: watch::Receiver<Option<NodeTransitionStatus>>,
) {
    let (change_sender, mut changes) = mpsc::channel(8);
    // The timeout bounds how long a connection that has died silently can hide an intent.
    let config = Config::default().fields(&format!("metadata.name={node}")).timeout(45);
    let watch = Watch::start(api.clone(), config, LONGEST_WATCH_BACKOFF, change_sender, |change| change);
    let mut object = None::<NodeTransition>;
    let mut next_write = Instant::now();
    let mut failing = false;
    loop {
        let desired = desired_status.borrow().clone();
        let needs_write = desired.is_some() && object.as_ref().is_some_and(|object| object.status != desired);
        tokio::select! {
            biased;
            Some(change) = changes.recv() => {
                match change {
                    Change::Applied { object: DeserializeGuard(Ok(decoded)), .. } => object = Some(decoded),
                    Change::Applied { object: DeserializeGuard(Err(error)), .. } => {
                        tracing::error!(%error, "cannot read the NodeTransition");
                        object = None;
                    }
                    Change::Deleted { .. } => object = None,
                    Change::Synced => {}
                    Change::Lost => continue,
                }
                watched.send_replace(Watched::Synced(object.clone().map(Box::new)));
            }
            Ok(()) = desired_status.changed() => next_write = Instant::now(),
            () = sleep_until(next_write), if needs_write => {
                let written = write_status(&api, &node, &desired).await;
                match &written {
                    Err(error) if !failing => tracing::warn!(%error, "cannot write; trying again"),
                    // Whatever broke the writes has probably broken the watch too.
                    Ok(()) if failing => watch.restart(),
                    _ => {}
                }
                failing = written.is_err();
                next_write = Instant::now() + RETRY_INTERVAL;
            }
        }
    }
}

async fn write_status(api: &Api<Decoded>, node: &str, status: &Option<NodeTransitionStatus>) -> Result<(), Error> {
    let patch = nodevouch_cluster::json_patch(json!([{"op": "add", "path": "/status", "value": status}]))?;
    let params = PatchParams { field_manager: Some("nodevouch-executor".into()), ..Default::default() };
    within(WRITE_TIMEOUT, api.patch_status(node, &params, &patch)).await.map(drop)
}
