//! What the leader remembers of each running transition, beyond what the cluster stores.
//!
//! Losing this is safe. A new leader lists the pods again, and its waits start over.

use std::collections::BTreeMap;

use nodevouch_model::Moment;

use super::{PodFacts, PodList, soak::Soak};

/// The API server's answer to a call that was made for a transition. An error is its message.
pub(crate) enum CallResult {
    Pods(Result<PodList, String>),
    Eviction { pod_uid: String, result: Result<(), String> },
    CanaryRefused(String),
}

/// What is remembered of one running transition.
#[derive(Clone, Debug, Default)]
pub(crate) struct TransitionMemory {
    /// The last list of the node's pods, or why there is none.
    pods: Option<Result<PodList, String>>,
    /// When each of those pods was last listed as Ready, by its UID.
    last_ready: BTreeMap<String, Moment>,
    /// Some list has shown a restarted pod as Ready. Such a pod needs time to show that it stays up.
    pub(super) has_seen_restarted_pod: bool,
    /// The answer to the last eviction of each of those pods, by its UID.
    pub(super) evictions: BTreeMap<String, Result<(), String>>,
    /// Since when the node has been cordoned without a break.
    pub(super) cordoned_since: Option<Moment>,
    /// From when the timeout of the drain counts. It moves forward while `waitForPods` holds the drain up.
    pub(super) drain_began: Moment,
    /// When the transition was first seen.
    pub(super) began: Moment,
    /// The soak of the node's daemons that are done, or of the whole node after its reboot.
    pub(super) soak: Option<Soak>,
    /// When the executor's success was first seen.
    pub(super) succeeded_at: Option<Moment>,
    /// Why the last canary pod could not be created, or has failed.
    pub(super) canary_failure: Option<String>,
}

impl TransitionMemory {
    pub(super) fn new(now: Moment) -> Self {
        Self { began: now, drain_began: now, ..Default::default() }
    }

    pub(crate) fn record(&mut self, answer: CallResult) {
        match answer {
            CallResult::Pods(listed) => self.record_pods(listed),
            CallResult::Eviction { pod_uid, result } => {
                self.evictions.insert(pod_uid, result);
            }
            CallResult::CanaryRefused(error) => self.canary_failure = Some(error),
        }
    }

    /// Takes in a list of the node's pods, and forgets the pods that are gone.
    fn record_pods(&mut self, listed: Result<PodList, String>) {
        if let Ok(PodList { requested, pods }) = &listed {
            let exists = |uid: &String| pods.iter().any(|pod| pod.id.uid == *uid);
            self.evictions.retain(|uid, _| exists(uid));
            self.last_ready.retain(|uid, _| exists(uid));
            for pod in pods.iter().filter(|pod| pod.ready_since.is_some()) {
                self.last_ready.insert(pod.id.uid.clone(), *requested);
                self.has_seen_restarted_pod |= pod.must_stay_up();
            }
        }
        self.pods = Some(listed);
    }

    /// The last list, whatever its age. `None` if there is none.
    pub(super) fn last_pods(&self) -> Option<&PodList> {
        self.pods.as_ref()?.as_ref().ok()
    }

    /// Says why the last list has failed. `None` if it has not.
    pub(super) fn list_error(&self) -> Option<String> {
        let error = self.pods.as_ref()?.as_ref().err()?;
        Some(format!("its pods cannot be listed: {error}"))
    }

    /// Whether a list that was asked for no earlier than `since` has shown the pod as Ready.
    pub(super) fn was_ready(&self, pod: &PodFacts, since: Moment) -> bool {
        self.last_ready.get(&pod.id.uid).is_some_and(|listed| *listed >= since)
    }
}
