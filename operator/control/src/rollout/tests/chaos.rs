//! Two real controllers that both think they lead. Their watches lag, their writes land late or never, and nodes fall
//! silent. With an odd seed the proposals need an approval, and only bob's counts.

use super::{replica::Replica, *};
use crate::write::WriteKey;

const BUDGET: usize = 3;

/// Runs one simulation. Returns whether any node was acted on while there were faults.
fn run(seed: u64, proposals: usize) -> bool {
    let needs_approval = seed % 2 == 1;
    let policy = json!({"maxTier": (!needs_approval).then_some("Runtime"), "maxUnavailable": BUDGET});
    let mut random = fastrand::Rng::with_seed(seed);
    let mut world = World::new(6, policy);
    world.revoked.push(("mallory", Capability::Approve));
    let mut approved = Vec::new();
    let names: Vec<_> = (0..proposals).map(|number| format!("p{number}")).collect();
    for name in &names {
        let drain = ["None", "Cordon"][random.usize(..2)];
        world.propose(name, json!({"rollout": {"maxUnavailable": random.u32(1..=2), "drain": drain}}));
    }
    let mut operators = [(); 2].map(|()| Replica::new(world.seconds));
    // Each write with the replica that waits for its result, if one does.
    let mut in_flight = Vec::<(Option<(usize, WriteKey)>, Effect)>::new();
    for _ in 0..3000 {
        world.seconds += 0.01;
        let which = random.usize(..2);
        let node = format!("n{}", random.u32(1..=6));
        let name = &names[random.usize(..proposals)];
        operators.iter_mut().for_each(|replica| replica.set_time(world.seconds));
        let replica = &mut operators[which];
        let store = &world.store;
        match random.u32(..400) {
            0 => {
                *replica = Replica::new(world.seconds);
                // The replica has restarted, so nobody waits for the results of its writes.
                for (caller, _) in &mut in_flight {
                    caller.take_if(|(replica, _)| *replica == which);
                }
            }
            1 => world.edit(name, |spec| spec.cancelled = true),
            2 => world.host(&node).outcome = Some(Step::Failed),
            3..6 => world.host(&node).outcome = Some(Step::Succeeded),
            6..12 => world.edit(name, |spec| spec.paused = random.u32(..4) == 0),
            12..14 => world.host(&node).is_silent = random.u32(..4) == 0,
            14..20 if store.proposals[name].status.digest.is_some() => {
                let who = ["alice", "mallory", "bob"][random.usize(..3)];
                if who == "bob" {
                    approved.push(name);
                }
                world.answer_to(name, who, ApprovalDecision::Approve);
            }
            14..30 | 160..180 => replica.see_approvals(store),
            30..50 => replica.see_proposals(store),
            50..90 => replica.see_transitions(store),
            90..130 => replica.see_slots_and_policy(store),
            130..160 => replica.see_hosts(&world.hosts),
            180..260 => world.execute(&node),
            _ if !replica.has_listed() => replica.list(store, &world.hosts),
            260..320 => in_flight.extend(replica.step().into_iter().map(|(key, effect)| (Some((which, key)), effect))),
            _ => {
                random.shuffle(&mut in_flight);
                for (caller, effect) in in_flight.split_off(in_flight.len() / 4) {
                    let result = match random.u32(..20) {
                        0 => WriteResult::Failed,
                        // The call times out, and the write still lands later.
                        1 => {
                            in_flight.push((None, effect));
                            WriteResult::Failed
                        }
                        _ => world.apply(effect),
                    };
                    if let Some((which, key)) = caller {
                        operators[which].finish(key, result);
                    }
                }
            }
        }
        let in_progress = world.in_progress();
        assert!(in_progress.len() <= BUDGET, "seed {seed}: {in_progress:?}");
        for node in in_progress {
            let spec = &world.store.transitions[node].spec;
            let (slots, _) = world.store.slots.as_ref().unwrap();
            assert_eq!(slots.held.get(node).map(|slot| slot.scheduled.serial), Some(spec.serial), "seed {seed}");
        }
        let mut acts = world.hosts.by_name.values().flat_map(|host| &host.acts);
        assert!(!needs_approval || acts.all(|acted| approved.contains(&acted)), "seed {seed}");
        for Proposal { spec, status, .. } in world.store.proposals.values() {
            assert!(status.nodes.running.len() <= spec.as_ref().unwrap().rollout.max_concurrent(6), "seed {seed}");
        }
    }
    // The faults end here. Every proposal must now finish.
    let acted_during_faults = world.hosts.by_name.values().any(|host| !host.acts.is_empty());
    world.hosts.by_name.values_mut().for_each(|host| host.is_silent = false);
    names.iter().for_each(|name| world.edit(name, |spec| spec.paused = false));
    (0..20).for_each(|_| world.tick(0.1));
    for name in &names {
        if !world.store.proposals[name].status.phase.is_final() {
            world.answer_to(name, "bob", ApprovalDecision::Approve);
        }
    }
    while !world.store.proposals.values().all(|proposal| proposal.status.phase.is_final()) {
        world.tick(0.1);
        assert!(world.in_progress().len() <= BUDGET && world.seconds < 1000.0, "seed {seed}");
    }
    (0..20).for_each(|_| world.tick(0.1));
    world.assert_nothing_is_left();
    for (Proposal { name, status, .. }, (node, host)) in
        world.store.proposals.values().flat_map(|proposal| world.hosts.by_name.iter().map(move |host| (proposal, host)))
    {
        let nodes = &status.nodes;
        let acts = host.acts.iter().filter(|acted| *acted == name).count();
        let touched = nodes.succeeded.contains(node) || nodes.failed.iter().any(|failure| failure.node == *node);
        // A replica that lags can withdraw a transition and give the node away. Then no one knows what was done.
        let unread = nodes.failed.iter().any(|failure| failure.node == *node && failure.cause.reason == NotProven);
        assert!(acts == usize::from(touched) || (unread && acts == 0), "seed {seed}: {name} on {node}: {status:#?}");
        assert_eq!(status.phase == Phase::Succeeded, nodes.succeeded.len() == 6, "seed {seed}");
        assert!(nodes.failed.len() <= 2, "seed {seed}");
    }
    acted_during_faults
}

#[test]
fn no_race_acts_unapproved_or_twice_overspends_leaks_a_slot_or_ends_in_a_false_phase() {
    for first in [0, 1] {
        let busy = (first..100).step_by(2).filter(|seed| run(*seed, 4)).count();
        assert!(busy > 25, "only {busy} runs acted at all");
    }
    run(100, 100);
}
