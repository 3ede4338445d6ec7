//! Prepares a node before the executor may act: cordons it, waits for pods and evicts them, as far as the proposal
//! asks.

use nodevouch_api::{Drain, TransitionReason::DrainBlocked};
use nodevouch_model::action::HostOp;

use super::{
    Effect, PodFacts, PodOwner,
    running::{Progress, RunningTransition, name_pods},
};
use crate::objects::Cordon;

/// Takes the drain a step further. Once it is done, returns the pods that are left on the node.
pub(super) fn advance<'a>(running: &RunningTransition<'a>, effects: &mut Vec<Effect>) -> Progress<&'a [PodFacts]> {
    let RunningTransition { spec, memory, now, .. } = running;
    let is_overdue = now.is_past(memory.drain_began + spec.timeout());
    let blocked_by = |obstacle: String| {
        if is_overdue { Progress::Failed(DrainBlocked.because(obstacle)) } else { Progress::Waiting(Some(obstacle)) }
    };
    // Only a list from after the cordon is sure to have every pod.
    let Some(cordoned_since) = memory.cordoned_since else {
        effects.push(Effect::Cordon { node: running.node.into(), to: Cordon::Full });
        if is_overdue {
            return blocked_by("the Node cannot be cordoned; see the operator's log".into());
        }
        return Progress::Waiting(None);
    };
    let Some(pods) = running.pods(cordoned_since, effects) else {
        return memory.list_error().map_or(Progress::Waiting(None), blocked_by);
    };
    let waited_for: Vec<_> = pods.iter().filter(|pod| pod.is_waited_for(spec.rollout.wait_for_pods.as_ref())).collect();
    if !waited_for.is_empty() {
        return Progress::Waiting(Some(format!("waiting for {} to finish", name_pods(&waited_for))));
    }
    // The last operator stays. It may have nowhere else to go, and nothing would then uncordon the node.
    let is_last_operator = |pod: &PodFacts| pod.is_ours && running.last_operator == Some(&pod.id.name);
    // Only the kubelet removes a pod that has ended, and until then a StatefulSet cannot replace it.
    let awaits_removal = |pod: &PodFacts| {
        HostOp::from(*spec) == HostOp::Reboot && pod.deleting && memory.evictions.contains_key(&pod.id.uid)
    };
    let leaving: Vec<_> =
        pods.iter().filter(|pod| (pod.must_leave() && !is_last_operator(pod)) || awaits_removal(pod)).collect();
    if spec.drain() != Drain::Evict || leaving.is_empty() {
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
