//! The reporter's half of the observer link. A new epoch begins when earlier evidence may no longer describe the host.

use std::time::Duration;

use nodevouch_model::{facts::Continuity, observer::FrameCause};

/// Reading two clocks one after the other is off by less.
const JUMP: Duration = Duration::from_millis(250);

#[derive(Debug, Default)]
pub struct Epochs {
    last: Option<Continuity>,
    epoch: u64,
    cause: Option<FrameCause>,
}

impl Epochs {
    /// Gives the epoch, and what began it.
    pub fn observe(&mut self, now: Continuity) -> (u64, Option<FrameCause>) {
        let booted = |at: &Continuity| Duration::from_millis(at.clocks.wall).saturating_sub(at.clocks.now.0);
        let turned = self.last.as_ref().and_then(|last| match () {
            () if now.suspended.abs_diff(last.suspended) > JUMP => Some(FrameCause::Resumed),
            () if booted(&now).abs_diff(booted(last)) > JUMP => Some(FrameCause::ClockStepped),
            () if now.init != last.init => Some(FrameCause::InitReexecuted),
            () => (now.path != last.path).then_some(FrameCause::PathChanged),
        });
        (self.last, self.epoch, self.cause) =
            (Some(now), self.epoch + u64::from(turned.is_some()), turned.or(self.cause));
        (self.epoch, self.cause)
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
    fn the_epoch_turns_on_a_suspend_a_clock_step_an_exec_of_init_and_a_new_path() {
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
            let (mut epochs, mut next) = (Epochs::default(), host(11));
            epochs.observe(host(10));
            change(&mut next);
            assert_eq!(epochs.observe(next), (u64::from(cause.is_some()), cause));
        }
    }
}
