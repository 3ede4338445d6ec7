//! A publisher and its reporter under seeded faults. Each verdict is compared with when the daemon was really last
//! well.

use super::*;

/// The length of one step, in seconds.
const STEP: f64 = 0.1;
const LONGEST_DELAY: f64 = 3.0;
/// How long an unwell daemon may stay verified: the binding's maxSilence, plus the longest delay, because after a step
/// of the clock a statement that was on its way may pass for a new one.
const BOUND: f64 = 15.0 + LONGEST_DELAY;
/// The steps in a round. The last [`CALM`] have no faults, and by their end the binding must be verified again.
const ROUND: u32 = 5000;
const CALM: u32 = 900;

/// Returns how many steps were verified, or else what was wrong. With `forged`, a dead daemon's statements go on.
fn simulate(seed: u64, steps: u32, forged: bool) -> Result<u32, String> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut world = World::healthy();
    // Each statement with the time at which it arrives.
    let mut in_flight = Vec::<(f64, Vec<u8>)>::new();
    let mut admitted = std::collections::BTreeSet::new();
    let mut records = Vec::new();
    let mut incarnation = 0;
    let mut verified_steps = 0;
    let mut last_well = world.second;
    let mut dead_until = 0.0;
    let mut ill_until = 0.0;
    let mut stalled_until = 0.0;
    for step in 1..=steps {
        world.second += STEP;
        let now = world.second;
        let faulty = step % ROUND < ROUND - CALM;
        let until = now + random.f64() * 40.0;
        let fault = if faulty { random.u32(..6000) } else { u32::MAX };
        match fault {
            0..4 => {
                dead_until = until;
                incarnation += 1;
                world.sequence = 0;
            }
            4..6 => ill_until = until,
            6..10 => world.stepped += random.i64(-600_000..=600_000),
            10..14 => world.stepped += random.i64(-20_000..=20_000),
            14..17 => stalled_until = until,
            // The reporter crashes, and may have lost its disk.
            17..20 => world.restart(if random.bool() { &records } else { &[] }),
            _ => {}
        }
        if now >= dead_until.max(ill_until) {
            last_well = now;
        }
        if step % 10 == 0 && (now >= dead_until || forged) {
            let state = if now < ill_until { State::Failed } else { State::Active };
            let bytes = world.signed(1, |statement| {
                statement.state = state;
                statement.incarnation = incarnation.to_string();
            });
            // Lost, delivered or doubled.
            let copies = if faulty { [0, 1, 1, 1, 2][random.usize(..5)] } else { 1 };
            for _ in 0..copies {
                let delay = if faulty && random.u8(..5) == 0 { random.f64() * LONGEST_DELAY } else { 0.0 };
                in_flight.push((now + delay, bytes.clone()));
            }
        }
        if now < stalled_until {
            continue;
        }
        for (_, bytes) in in_flight.extract_if(.., |(arrives, _)| *arrives <= now) {
            if world.send(&bytes).is_ok() && !admitted.insert(bytes) {
                return Err(format!("at {now:.1} s a statement was admitted twice"));
            }
        }
        let unsaved = world.admissions.take_unsaved(at(now));
        if !unsaved.is_empty() {
            records = unsaved;
        }
        let verified = world.reason() == Reason::HealthActive;
        if verified && now - last_well > BOUND {
            return Err(format!("at {now:.1} s it is verified, and was last well at {last_well:.1} s"));
        }
        if !verified && step % ROUND == ROUND - 1 {
            return Err(format!("at {now:.1} s it has not recovered: {:?}", world.outcome()));
        }
        verified_steps += u32::from(verified);
    }
    Ok(verified_steps)
}

#[test]
fn no_fault_keeps_a_daemon_verified_past_its_silence_or_admits_a_statement_twice_and_it_recovers() {
    for seed in 0..5 {
        let verified_steps = simulate(seed, 100_000, false).unwrap_or_else(|found| panic!("seed {seed}: {found}"));
        assert!(verified_steps > 30_000, "seed {seed} was verified in only {verified_steps} steps");
    }
    assert!(simulate(0, 100_000, true).unwrap_err().contains("last well"));
}
