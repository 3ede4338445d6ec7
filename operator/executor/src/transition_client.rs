//! The node's NodeTransition. A task keeps its status at what the executor last said, so no transition waits on a write.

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

const LONGEST_BACKOFF: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(1);

type Stored = DeserializeGuard<NodeTransition>;

pub(crate) struct TransitionClient {
    /// Nothing until it has been listed. Then the object, if there is one that can be read.
    stored: watch::Receiver<Option<Option<NodeTransition>>>,
    said: watch::Sender<Option<NodeTransitionStatus>>,
    _task: JoinSet<()>,
}

impl TransitionClient {
    pub(crate) fn start(client: Client, node: String) -> Self {
        let ((show, stored), (said, mut wanted)) = (watch::channel(None), watch::channel(None::<NodeTransitionStatus>));
        let (api, (inbox, mut changes), mut task) = (Api::<Stored>::all(client), mpsc::channel(8), JoinSet::new());
        // The timeout bounds how long a connection that died without a word can hide an intent.
        let own = Config::default().fields(&format!("metadata.name={node}")).timeout(45);
        let watch = Watch::start(api.clone(), own, LONGEST_BACKOFF, inbox, |change| change);
        task.spawn(async move {
            let (mut object, mut again, mut failing) = (None::<NodeTransition>, Instant::now(), false);
            loop {
                let status = wanted.borrow().clone();
                let status = status.filter(|status| object.as_ref().is_some_and(|it| it.status.as_ref() != Some(status)));
                tokio::select! {
                    biased;
                    Some(change) = changes.recv() => {
                        match change {
                            Change::Applied { object: DeserializeGuard(read), .. } => {
                                object = read.inspect_err(|error| tracing::error!(%error, "cannot read the NodeTransition")).ok();
                            }
                            Change::Deleted { .. } => object = None,
                            Change::Synced => {}
                            Change::Lost => continue,
                        }
                        show.send_replace(Some(object.clone()));
                    }
                    Ok(()) = wanted.changed() => again = Instant::now(),
                    () = sleep_until(again), if status.is_some() => {
                        let written = write(&api, &node, &status).await;
                        match (&written, std::mem::replace(&mut failing, written.is_err())) {
                            (Err(error), false) => tracing::warn!(%error, "cannot write; trying again"),
                            // Whatever broke the writes has probably broken the watch too.
                            (Ok(()), true) => watch.restart(),
                            _ => {}
                        }
                        again = Instant::now() + RETRY;
                    }
                }
            }
        });
        Self { stored, said, _task: task }
    }

    /// Waits until [`Self::take_change`] has something.
    pub(crate) async fn changed(&mut self) {
        if self.stored.changed().await.is_err() {
            std::future::pending().await
        }
        self.stored.mark_changed();
    }

    /// The object, if it has changed since the last call.
    pub(crate) fn take_change(&mut self) -> Option<Event> {
        let stored = self.stored.borrow_and_update();
        let object = stored.as_ref().filter(|_| stored.has_changed())?;
        Some(Event::Stored(object.clone().map(Box::new)))
    }

    /// Also logs the status's record, if that is a new one.
    pub(crate) fn set_status(&self, status: NodeTransitionStatus) {
        let before = self.said.borrow().clone();
        if let Some(record) = &status.current
            && before.as_ref().and_then(|before| before.current.as_ref()) != Some(record)
        {
            let TransitionRecord { proposal, daemon, action, step, cause, .. } = record;
            tracing::info!(proposal, daemon, %action, %step, reason = %cause.reason, "{}", cause.message);
        }
        if before.as_ref() != Some(&status) {
            self.said.send_replace(Some(status));
        }
    }
}

async fn write(api: &Api<Stored>, node: &str, status: &Option<NodeTransitionStatus>) -> Result<(), Error> {
    let patch = nodevouch_cluster::json_patch(json!([{"op": "add", "path": "/status", "value": status}]))?;
    let params = PatchParams { field_manager: Some("nodevouch-executor".into()), ..Default::default() };
    within(RETRY * 5, api.patch_status(node, &params, &patch)).await.map(drop)
}
