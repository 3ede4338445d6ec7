//! A watch that says when it is synced.
//!
//! kube's watcher resumes silently after an error, which leaves no way to know when it has caught up. This one lists
//! again instead, and turns what has vanished from the list into deletions.

use std::{collections::BTreeSet, fmt::Debug, pin::pin, sync::Arc, time::Duration};

use futures::StreamExt;
use kube::{
    Api, Resource, ResourceExt,
    runtime::watcher::{self, Event},
};
use serde::de::DeserializeOwned;
use tokio::{
    sync::{Notify, mpsc},
    task::JoinSet,
    time::{Instant, sleep, timeout},
};

const FIRST_BACKOFF: Duration = Duration::from_millis(200);
const PAGE_TIMEOUT: Duration = Duration::from_secs(60);
/// A watch that lasted this long was healthy, and its successor starts without the backoff that it had built up.
const HEALTHY_AFTER: Duration = Duration::from_secs(10);

/// What a [`Watch`] delivers.
pub enum Change<K> {
    /// The watch has ended or is listing. Objects may be stale or missing until the next `Synced`.
    Lost,
    /// The list is complete.
    Synced,
    /// An object exists in this state. `listed` means that it came in a list, so the change may be of any age.
    Applied {
        name: String,
        object: K,
        listed: bool,
    },
    Deleted {
        name: String,
    },
}

/// A running watch. Dropping this handle ends it.
pub struct Watch {
    restart: Arc<Notify>,
    _task: JoinSet<()>,
}

impl Watch {
    /// Starts a watch that sends each change to `inbox`. `to_message` first cuts the change down to what must be kept.
    pub fn start<K, M>(
        api: Api<K>,
        config: watcher::Config,
        longest_backoff: Duration,
        inbox: mpsc::Sender<M>,
        to_message: impl Fn(Change<K>) -> M + Send + Sync + 'static,
    ) -> Self
    where
        K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
        M: Send + 'static,
    {
        let restart = Arc::new(Notify::new());
        let restarted = restart.clone();
        let mut task = JoinSet::new();
        task.spawn(async move {
            // A closed inbox means that the process is ending.
            let send = |change| {
                let sent = inbox.send(to_message(change));
                async { drop(sent.await) }
            };
            let mut known = BTreeSet::new();
            let mut backoff = FIRST_BACKOFF;
            loop {
                let began = Instant::now();
                let error = tokio::select! {
                    error = follow(&api, &config, &mut known, &send) => error,
                    () = restarted.notified() => "it has fallen behind".to_owned(),
                };
                tracing::warn!(resource = api.resource_url(), error, "watch lost; listing again");
                send(Change::Lost).await;
                backoff =
                    if began.elapsed() > HEALTHY_AFTER { FIRST_BACKOFF } else { (backoff * 2).min(longest_backoff) };
                sleep(backoff.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            }
        });
        Self { restart, _task: task }
    }

    /// Has the watch connect and list again. Call it if there is reason to think that the connection is dead.
    pub fn restart(&self) {
        self.restart.notify_waiters();
    }
}

/// Lists and then watches, until that fails. Returns why it has. `known` has the names of the objects that exist.
async fn follow<K, F>(
    api: &Api<K>,
    config: &watcher::Config,
    known: &mut BTreeSet<String>,
    send: &impl Fn(Change<K>) -> F,
) -> String
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
    F: Future<Output = ()>,
{
    let mut events = pin!(watcher::watcher(api.clone(), config.clone()));
    // During a list, the known objects that it has not shown yet. Those that are left at its end have been deleted.
    let mut unlisted: Option<BTreeSet<String>> = None;
    loop {
        let limit = if unlisted.is_some() { PAGE_TIMEOUT } else { Duration::MAX };
        let event = match timeout(limit, events.next()).await {
            Ok(Some(Ok(event))) => event,
            Ok(Some(Err(error))) => return error.to_string(),
            Ok(None) | Err(_) => return "the API server did not finish its list".to_owned(),
        };
        match event {
            Event::Init => {
                unlisted = Some(known.clone());
                send(Change::Lost).await;
            }
            Event::InitApply(object) | Event::Apply(object) => {
                let name = object.name_any();
                if let Some(unlisted) = &mut unlisted {
                    unlisted.remove(&name);
                }
                known.insert(name.clone());
                send(Change::Applied { name, object, listed: unlisted.is_some() }).await;
            }
            Event::Delete(object) => {
                let name = object.name_any();
                send(Change::Deleted { name: name.clone() }).await;
                known.remove(&name);
            }
            Event::InitDone => {
                for name in unlisted.take().unwrap_or_default() {
                    send(Change::Deleted { name: name.clone() }).await;
                    known.remove(&name);
                }
                send(Change::Synced).await;
            }
        }
    }
}
