//! Records every version of every declaration, so that a test can assert that some status never appeared.

use std::{
    io::{BufRead, BufReader},
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{
    Cluster,
    shell::{PATIENCE, Run, eventually},
};

/// The resource names of the four kinds of declaration.
pub const DECLARATIONS: [&str; 4] = ["daemonidentities", "identityregistries", "startupreceipts", "trustbindings"];

/// One version of a declaration, as the watch delivered it.
#[derive(Clone, Debug)]
pub struct Seen {
    pub at: Instant,
    /// The declaration, as `Kind/name`.
    pub key: String,
    pub deleted: bool,
    pub object: Value,
}

impl Seen {
    /// Whether the status's `validUntil` is still in the future.
    pub fn is_valid(&self) -> bool {
        self.object["status"]["validUntil"].as_str().and_then(|time| time.parse().ok()) > Some(jiff::Timestamp::now())
    }

    /// The Ready condition, as `False/UnitInactive`. Empty if the status is of an earlier generation.
    pub fn ready(&self) -> String {
        let status = &self.object["status"];
        let current = !self.deleted && status["observedGeneration"] == self.object["metadata"]["generation"];
        let ready = status["conditions"]
            .as_array()
            .into_iter()
            .flatten()
            .find(|condition| current && condition["type"] == "Ready");
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        ready.map(|ready| format!("{}/{}", text(&ready["status"]), text(&ready["reason"]))).unwrap_or_default()
    }
}

struct Recorder {
    kubectl: PathBuf,
    kubeconfig: PathBuf,
    log: Mutex<Log>,
    grew: Condvar,
}

#[derive(Default)]
struct Log {
    seen: Vec<Seen>,
    /// When a watch last could not be resumed, so that versions may be missing.
    gap: Option<Instant>,
    watchers: Vec<Child>,
    stopped: bool,
}

impl Log {
    fn latest(&self, key: &str) -> Option<&Seen> {
        self.seen.iter().rfind(|seen| seen.key == key)
    }
}

/// The record of every declaration's versions, from [`Statuses::watch`] until it is dropped.
pub struct Statuses(Arc<Recorder>);

impl Statuses {
    pub fn watch(cluster: &Cluster) -> Result<Self> {
        Self::watch_collections(cluster, DECLARATIONS.map(collection))
    }

    /// Records the objects at these paths of the API, such as `/api/v1/nodes`.
    pub fn watch_collections(cluster: &Cluster, paths: impl IntoIterator<Item = String>) -> Result<Self> {
        let kubectl = cluster.kubectl.clone();
        let kubeconfig = cluster.admin();
        let statuses = Self(Arc::new(Recorder { kubectl, kubeconfig, log: Mutex::default(), grew: Condvar::new() }));
        for path in paths {
            let recorder = statuses.0.clone();
            let mut version = eventually(|| statuses.0.record_list(&path))?;
            std::thread::spawn(move || {
                while recorder.follow(&path, &mut version).is_some() {
                    std::thread::sleep(Duration::from_millis(200));
                }
            });
        }
        Ok(statuses)
    }

    /// Waits until the latest version of `key` passes `test`.
    pub fn wait(&self, key: &str, test: impl Fn(&Seen) -> bool) -> Result<Seen> {
        let waited = self.0.grew.wait_timeout_while(self.0.lock(), PATIENCE, |log| !log.latest(key).is_some_and(&test));
        let (log, _) = waited.unwrap_or_else(PoisonError::into_inner);
        let last = log.latest(key).cloned().with_context(|| format!("there is no {key}"))?;
        ensure!(test(&last), "after {PATIENCE:?}, {key} has {:#}", last.object["status"]);
        Ok(last)
    }

    /// Waits until the Ready condition starts with `ready`, such as `True` or `False/UnitInactive`.
    pub fn until(&self, key: &str, ready: &str) -> Result<Seen> {
        self.wait(key, |seen| seen.ready().starts_with(ready)).with_context(|| format!("waiting for {ready}"))
    }

    pub fn latest(&self, key: &str) -> Option<Seen> {
        self.0.lock().latest(key).cloned()
    }

    pub fn all(&self) -> Vec<Seen> {
        self.0.lock().seen.clone()
    }

    /// Every version of `key` from then until now. Fails if the watch may have missed one.
    pub fn since(&self, key: &str, then: Instant) -> Result<Vec<Seen>> {
        let kind = key.split('/').next().unwrap_or_default().to_lowercase();
        let resource = DECLARATIONS.iter().find(|resource| resource[..6] == kind[..6]).context("no such kind")?;
        let list = eventually(|| self.0.list(&collection(resource)))?;
        let version = |object: &Value| object["metadata"]["resourceVersion"].as_str()?.parse::<u64>().ok();
        if let Some(stored) = list["items"].as_array().into_iter().flatten().find(|object| key_of(object) == key) {
            self.wait(key, |seen| version(&seen.object) >= version(stored))?;
        }
        let log = self.0.lock();
        ensure!(
            log.gap.is_none_or(|gap| gap < then),
            "a watch could not be resumed, so versions of {key} may be missing"
        );
        Ok(log.seen.iter().filter(|seen| seen.key == key && seen.at >= then).cloned().collect())
    }
}

fn collection(resource: &str) -> String {
    format!("/apis/nodevouch.dev/v1alpha1/{resource}")
}

fn key_of(object: &Value) -> String {
    let [kind, name] = [&object["kind"], &object["metadata"]["name"]].map(|text| text.as_str().unwrap_or_default());
    format!("{kind}/{name}")
}

impl Recorder {
    fn lock(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn get(&self, path: &str) -> Command {
        let mut kubectl = Command::new(&self.kubectl);
        kubectl.env("KUBECONFIG", &self.kubeconfig).env("KUBECACHEDIR", self.kubeconfig.with_file_name("client"));
        kubectl.words(&format!("get --raw {path}"));
        kubectl
    }

    fn list(&self, path: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.get(path).read()?)?)
    }

    /// Records the objects that exist now, and gives the resource version to watch from.
    fn record_list(&self, path: &str) -> Result<Value> {
        let mut list = self.list(path)?;
        list["items"].as_array().into_iter().flatten().for_each(|object| self.add(object.clone(), false));
        Ok(list["metadata"]["resourceVersion"].take())
    }

    /// Records events until the watch ends. Gives `None` if no further watch should be started.
    fn follow(&self, path: &str, version: &mut Value) -> Option<()> {
        let mut kubectl =
            self.get(&format!("{path}?watch=1&timeoutSeconds=86400&resourceVersion={}", version.as_str()?));
        let mut log = self.lock();
        if log.stopped {
            return None;
        }
        let mut child = kubectl.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
        let lines = BufReader::new(child.stdout.take()?).lines();
        log.watchers.push(child);
        drop(log);
        for mut event in lines.map_while(|line| serde_json::from_str::<Value>(&line.ok()?).ok()) {
            if event["type"] == "ERROR" {
                *version = self.record_list(path).unwrap_or_else(|_| version.take());
                self.lock().gap = Some(Instant::now());
                break;
            }
            *version = event["object"]["metadata"]["resourceVersion"].clone();
            self.add(event["object"].take(), event["type"] == "DELETED");
        }
        Some(())
    }

    fn add(&self, object: Value, deleted: bool) {
        self.lock().seen.push(Seen { at: Instant::now(), key: key_of(&object), deleted, object });
        self.grew.notify_all();
    }
}

impl Drop for Statuses {
    fn drop(&mut self) {
        let mut log = self.0.lock();
        log.stopped = true;
        for watcher in &mut log.watchers {
            let _ = watcher.kill().and_then(|()| watcher.wait());
        }
    }
}
