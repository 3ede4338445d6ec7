//! Two real controllers that both think they lead, each with views that lag apart, and writes that land late or never.
//! Nodes go out of sight. With an odd seed proposals need approval, which only bob's counts for.

use super::{replica::Replica, *};
use crate::write::WriteKey;

const BUDGET: usize = 3;

/// Says whether any node was acted on while there were faults.
fn run(seed: u64, proposals: usize) -> bool {
    let asks = seed % 2 == 1;
    let policy = json!({"maxTier": (!asks).then_some("Runtime"), "maxUnavailable": BUDGET});
    let (mut random, mut world) = (fastrand::Rng::with_seed(seed), World::new(6, policy));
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
        let (which, node, name) =
            (random.usize(..2), format!("n{}", random.u32(1..=6)), &names[random.usize(..proposals)]);
        operators.iter_mut().for_each(|replica| replica.set_time(world.seconds));
        let (replica, store) = (&mut operators[which], &world.store);
        match random.u32(..400) {
            0 => {
                *replica = Replica::new(world.seconds);
                in_flight.iter_mut().for_each(|(caller, _)| drop(caller.take_if(|(of, _)| *of == which)));
            }
            1 => world.edit(name, |spec| spec.cancelled = true),
            2 => world.host(&node).outcome = Some(Step::Failed),
            3..6 => world.host(&node).outcome = Some(Step::Succeeded),
            6..12 => world.edit(name, |spec| spec.paused = random.u32(..4) == 0),
            12..14 => world.host(&node).blind = random.u32(..4) == 0,
            14..20 if store.proposals[name].status.digest.is_some() => {
                let who = ["alice", "mallory", "bob"][random.usize(..3)];
                approved.extend((who == "bob").then_some(name));
                world.answer_to(name, who, ApprovalDecision::Approve);
            }
            14..30 => replica.see_approvals(store),
            30..50 => replica.see_proposals(store),
            50..90 => replica.see_transitions(store),
            90..130 => replica.see_slots_and_policy(store),
            130..160 => replica.see_hosts(&world.hosts),
            160..260 => world.execute(&node),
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
                    caller.into_iter().for_each(|(which, key)| operators[which].finish(key, result.clone()));
                }
            }
        }
        let under_way = world.under_way();
        assert!(under_way.len() <= BUDGET, "seed {seed}: {under_way:?}");
        for node in under_way {
            let (spec, held) = (&world.store.transitions[node].spec, &world.store.slots.as_ref().unwrap().0.held);
            assert_eq!(held.get(node).map(|slot| slot.turn.serial), Some(spec.serial), "seed {seed}");
        }
        let mut acts = world.hosts.0.values().flat_map(|host| &host.acts);
        assert!(!asks || acts.all(|acted| approved.contains(&acted)), "seed {seed}");
        for Proposal { spec, status, .. } in world.store.proposals.values() {
            assert!(status.nodes.running.len() <= spec.as_ref().unwrap().rollout.max_concurrent(6), "seed {seed}");
        }
    }
    let early = world.hosts.0.values().any(|host| !host.acts.is_empty());
    world.hosts.0.values_mut().for_each(|host| host.blind = false);
    names.iter().for_each(|name| world.edit(name, |spec| spec.paused = false));
    (0..20).for_each(|_| world.tick(0.1));
    for name in &names {
        if !world.store.proposals[name].status.phase.is_final() {
            world.answer_to(name, "bob", ApprovalDecision::Approve);
        }
    }
    while !world.store.proposals.values().all(|proposal| proposal.status.phase.is_final()) {
        world.tick(0.1);
        assert!(world.under_way().len() <= BUDGET && world.seconds < 1000.0, "seed {seed}");
    }
    (0..20).for_each(|_| world.tick(0.1));
    world.assert_nothing_is_left();
    for (Proposal { name, status, .. }, (node, host)) in
        world.store.proposals.values().flat_map(|it| world.hosts.0.iter().map(move |host| (it, host)))
    {
        let (nodes, acts) = (&status.nodes, host.acts.iter().filter(|acted| *acted == name).count());
        let touched = nodes.succeeded.contains(node) || nodes.failed.iter().any(|failure| failure.node == *node);
        // An operator that lags can take a turn back and give the node away, and then no one knows what was done.
        let unread = nodes.failed.iter().any(|failure| failure.node == *node && failure.cause.reason == NotProven);
        assert!(acts == usize::from(touched) || (unread && acts == 0), "seed {seed}: {name} on {node}: {status:#?}");
        assert_eq!(status.phase == Phase::Succeeded, nodes.succeeded.len() == 6, "seed {seed}");
        assert!(nodes.failed.len() <= 2, "seed {seed}");
    }
    early
}

#[test]
fn no_race_acts_unapproved_or_twice_overspends_leaks_a_slot_or_ends_in_a_false_phase() {
    for first in [0, 1] {
        let busy = (first..100).step_by(2).filter(|seed| run(*seed, 4)).count();
        assert!(busy > 25, "only {busy} runs acted at all");
    }
    run(100, 100);
}
