//! [`RunningTransition`]: one running transition, with all that its drain and its proof read.

use std::time::Duration;

use nodevouch_api::{Cause, TransitionProposalSpec as Spec};
use nodevouch_model::Moment;

use super::{Effect, Now, PodFacts, PodList, memory::TransitionMemory};

/// A list of pods is renewed once it is this old, for as long as a transition needs it.
const RENEW_AFTER: Duration = Duration::from_secs(2);
/// An older list of pods is not used.
const MAX_AGE: Duration = Duration::from_secs(10);

/// One transition that a proposal lists as running, during one step.
pub(super) struct RunningTransition<'a> {
    pub(super) id: String,
    pub(super) node: &'a str,
    pub(super) spec: &'a Spec,
    pub(super) memory: &'a TransitionMemory,
    /// The name of a Ready operator pod on the node, if no other node has one.
    pub(super) last_operator: Option<&'a str>,
    pub(super) now: Now,
}

/// How far a drain or a proof has got.
pub(super) enum Progress<T> {
    Done(T),
    /// The text says what is in the way, if that is worth showing in the proposal's status.
    Waiting(Option<String>),
    Failed(Cause),
}

impl<'a> RunningTransition<'a> {
    /// Returns the node's pods, if a list is recent and was asked for no earlier than `since`. Asks for a new list if
    /// one is due.
    pub(super) fn pods(&self, since: Moment, effects: &mut Vec<Effect>) -> Option<&'a [PodFacts]> {
        let now = self.now.moment;
        let age = |list: &PodList| now.since(list.requested);
        let list = self.memory.last_pods().filter(|list| list.requested >= since && age(list) <= MAX_AGE);
        if now >= since && list.is_none_or(|list| age(list) >= RENEW_AFTER) {
            effects.push(Effect::ListPods { transition: self.id.clone(), node: self.node.into(), requested: now });
        }
        list.map(|list| &*list.pods)
    }
}

/// Names the first few of these pods, and counts the rest.
pub(super) fn name_pods(pods: &[&PodFacts]) -> String {
    const NAMED: usize = 3;
    let named: Vec<_> = pods.iter().take(NAMED).map(|pod| pod.id.to_string()).collect();
    match pods.len() {
        1 => format!("pod {}", named.concat()),
        count if count <= NAMED => format!("pods {}", named.join(", ")),
        count => format!("pods {} and {} more", named.join(", "), count - NAMED),
    }
}
