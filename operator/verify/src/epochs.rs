//! The reporter's half of the observer link. A new epoch begins when earlier evidence may no longer describe the host.

use std::time::Duration;

use nodevouch_model::{facts::Continuity, observer::FrameCause};

/// A smaller difference is not a suspend or a clock step: it comes from reading two clocks one after the other.
const CLOCK_TOLERANCE: Duration = Duration::from_millis(250);

/// Counts the breaks in a host's continuity: a suspend, a clock step, a re-exec of init, or a new network path.
#[derive(Debug, Default)]
pub struct Epochs {
    last: Option<Continuity>,
    epoch: u64,
    /// What began the current epoch. `None` in the first.
    cause: Option<FrameCause>,
}

impl Epochs {
    /// Compares the host with the previous observation. Returns the current epoch, and what began it.
    pub fn observe(&mut self, now: Continuity) -> (u64, Option<FrameCause>) {
        if let Some(cause) = self.last.as_ref().and_then(|last| break_between(last, &now)) {
            self.epoch += 1;
            self.cause = Some(cause);
        }
        self.last = Some(now);
        (self.epoch, self.cause)
    }
}

/// Returns what broke the host's continuity between two observations, if anything did.
fn break_between(last: &Continuity, now: &Continuity) -> Option<FrameCause> {
    // The wall-clock time of the boot moves only if the wall clock is stepped.
    let boot_time = |at: &Continuity| Duration::from_millis(at.clocks.wall).saturating_sub(at.clocks.now.0);
    if now.suspended.abs_diff(last.suspended) > CLOCK_TOLERANCE {
        Some(FrameCause::Resumed)
    } else if boot_time(now).abs_diff(boot_time(last)) > CLOCK_TOLERANCE {
        Some(FrameCause::ClockStepped)
    } else if now.init != last.init {
        Some(FrameCause::InitReexecuted)
    } else if now.path != last.path {
        Some(FrameCause::PathChanged)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use nodevouch_model::{
        Clocks,
        testing::{Change, at},
    };

    use super::*;

    #[test]
    fn a_suspend_a_clock_step_an_exec_of_init_or_a_new_path_begins_a_new_epoch() {
        let host = |now: u64| Continuity {
            clocks: Clocks { now: at(now as f64), wall: 1_800_000_000_000 + now * 1000 },
            suspended: Duration::ZERO,
            init: [1, 2, 3],
            path: "eth0".into(),
        };
        let cases: [(Change<Continuity>, Option<FrameCause>); 6] = [
            (|host| host.clocks.wall += 10, None),
            (|host| host.suspended += Duration::from_secs(1), Some(FrameCause::Resumed)),
            (|host| host.clocks.wall += 1000, Some(FrameCause::ClockStepped)),
            (|host| host.clocks.wall -= 1000, Some(FrameCause::ClockStepped)),
            (|host| host.init[1] = 9, Some(FrameCause::InitReexecuted)),
            (|host| host.path = "eth1".into(), Some(FrameCause::PathChanged)),
        ];
        for (change, cause) in cases {
            let mut epochs = Epochs::default();
            let mut next = host(11);
            epochs.observe(host(10));
            change(&mut next);
            assert_eq!(epochs.observe(next), (u64::from(cause.is_some()), cause));
        }
    }
}
