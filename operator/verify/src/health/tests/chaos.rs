//! A publisher and its reporter under seeded faults. The truth is when the daemon was last well.

use super::*;

const STEP: f64 = 0.1;
const LONGEST_DELAY: f64 = 3.0;
/// The binding's maxSilence. After a step of the clock, a statement that was on its way may pass for a new one.
const BOUND: f64 = 15.0 + LONGEST_DELAY;
/// In steps. Faults stop for the end of each round, by when the binding must be verified again.
const ROUND: u32 = 5000;
const CALM: u32 = 900;

/// Gives how many steps were verified, or else what was wrong. With `forged`, a dead daemon's statements go on.
fn simulate(seed: u64, steps: u32, forged: bool) -> Result<u32, String> {
    let (mut random, mut world) = (fastrand::Rng::with_seed(seed), World::healthy());
    let (mut on_their_way, mut admitted) = (Vec::<(f64, Vec<u8>)>::new(), std::collections::BTreeSet::new());
    let (mut records, mut incarnation, mut greens) = (Vec::new(), 0, 0);
    let (mut last_well, mut dead_until, mut ill_until, mut wakes_at) = (world.second, 0.0, 0.0, 0.0);
    for step in 1..=steps {
        world.second += STEP;
        let (now, faulty) = (world.second, step % ROUND < ROUND - CALM);
        let until = now + random.f64() * 40.0;
        match if faulty { random.u32(..6000) } else { u32::MAX } {
            0..4 => (dead_until, incarnation, world.sequence) = (until, incarnation + 1, 0),
            4..6 => ill_until = until,
            6..10 => world.stepped += random.i64(-600_000..=600_000),
            10..14 => world.stepped += random.i64(-20_000..=20_000),
            14..17 => wakes_at = until,
            // The reporter crashes, and may have lost its disk.
            17..20 => world.restart(if random.bool() { &records } else { &[] }),
            _ => {}
        }
        if now >= dead_until.max(ill_until) {
            last_well = now;
        }
        if step % 10 == 0 && (now >= dead_until || forged) {
            let state = if now < ill_until { State::Failed } else { State::Active };
            let bytes = world.signed(1, |it| (it.state, it.incarnation) = (state, incarnation.to_string()));
            // Lost, delivered or doubled.
            for _ in 0..if faulty { [0, 1, 1, 1, 2][random.usize(..5)] } else { 1 } {
                let delay = if faulty && random.u8(..5) == 0 { random.f64() * LONGEST_DELAY } else { 0.0 };
                on_their_way.push((now + delay, bytes.clone()));
            }
        }
        if now < wakes_at {
            continue;
        }
        for (_, bytes) in on_their_way.extract_if(.., |(arrives, _)| *arrives <= now) {
            if world.send(&bytes).is_ok() && !admitted.insert(bytes) {
                return Err(format!("at {now:.1} s a statement was admitted twice"));
            }
        }
        records = Some(world.admissions.unsaved(at(now))).filter(|new| !new.is_empty()).unwrap_or(records);
        let verified = world.reason() == Reason::HealthActive;
        if verified && now - last_well > BOUND {
            return Err(format!("at {now:.1} s it is verified, and was last well at {last_well:.1} s"));
        }
        if !verified && step % ROUND == ROUND - 1 {
            return Err(format!("at {now:.1} s it has not recovered: {:?}", world.outcome()));
        }
        greens += u32::from(verified);
    }
    Ok(greens)
}

#[test]
fn no_fault_keeps_a_daemon_verified_past_its_silence_or_admits_a_statement_twice_and_it_recovers() {
    for seed in 0..5 {
        let greens = simulate(seed, 100_000, false).unwrap_or_else(|found| panic!("seed {seed}: {found}"));
        assert!(greens > 30_000, "seed {seed} was verified in only {greens} steps");
    }
    assert!(simulate(0, 100_000, true).unwrap_err().contains("last well"));
}
