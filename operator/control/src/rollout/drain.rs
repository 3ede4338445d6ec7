//! Prepares a node before the executor may act: cordons it, waits for pods and evicts them, as far as the proposal asks.

use nodevouch_api::{Drain, TransitionReason::DrainBlocked};

use super::{
    Effect, PodFacts, PodOwner,
    running::{Progress, RunningTransition, name_pods},
};

/// Takes the drain a step further. Once it is done, returns the pods that are left on the node.
pub(super) fn advance<'a>(running: &RunningTransition<'a>, effects: &mut Vec<Effect>) -> Progress<&'a [PodFacts]> {
    let RunningTransition { memory, now, .. } = running;
    let rollout = &running.spec.rollout;
    let is_overdue = now.is_past(memory.drain_began + rollout.timeout());
    let blocked_by = |obstacle: String| {
        if is_overdue { Progress::Failed(DrainBlocked.because(obstacle)) } else { Progress::Waiting(Some(obstacle)) }
    };
    // Only a list from after the cordon is sure to have every pod.
    let Some(cordoned_since) = memory.cordoned_since else {
        effects.push(Effect::Cordon { node: running.node.into(), cordoned: true });
        if is_overdue {
            return blocked_by("the Node cannot be cordoned; see the operator's log".into());
        }
        return Progress::Waiting(None);
    };
    let Some(pods) = running.pods(cordoned_since, effects) else {
        return memory.list_error().map_or(Progress::Waiting(None), blocked_by);
    };
    let waited_for: Vec<_> = pods.iter().filter(|pod| pod.is_waited_for(rollout.wait_for_pods.as_ref())).collect();
    if !waited_for.is_empty() {
        return Progress::Waiting(Some(format!("waiting for {} to finish", name_pods(&waited_for))));
    }
    let leaving: Vec<_> = pods.iter().filter(|pod| pod.must_leave()).collect();
    if rollout.drain() != Drain::Evict || leaving.is_empty() {
        return Progress::Done(pods);
    }
    // Nothing is evicted while the drain could not finish anyway.
    if let Some(unowned) = leaving.iter().find(|pod| pod.owner == PodOwner::None && !pod.deleting) {
        return blocked_by(format!("pod {} has no owner to make it again; delete it yourself", unowned.id));
    }
    let answer = |pod: &PodFacts| memory.evictions.get(&pod.id.uid);
    let to_evict = || leaving.iter().filter(|pod| !pod.deleting && answer(pod) != Some(&Ok(())));
    if !is_overdue {
        effects.extend(to_evict().map(|pod| Effect::Evict { transition: running.id.clone(), pod: pod.id.clone() }));
    }
    let refusal =
        to_evict().find_map(|pod| Some(format!("pod {} cannot be evicted: {}", pod.id, answer(pod)?.as_ref().err()?)));
    blocked_by(refusal.unwrap_or_else(|| format!("waiting for {} to end", name_pods(&leaving))))
}
