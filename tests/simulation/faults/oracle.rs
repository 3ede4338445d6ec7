//! The oracle knows which daemons are up, and reads statuses as any client would. It shares no code with the operator.

use serde_json::Value;

use super::{NODES, cluster::LONGEST_DELAY};

/// The longest that a daemon may be down under a Ready status: three renewals of 2 s and their slack, the 3.5 s for
/// which the operator's watch may lag unnoticed, and the time that a renewal may have been on its way.
const BOUND: u64 = 6250 + 3500 + LONGEST_DELAY;

#[derive(Default)]
pub struct Oracle {
    last_up: [u64; NODES],
    /// The stored status's `validUntil`. `None` unless that status says Ready.
    valid_until: Option<u64>,
    /// How often Ready was written as True.
    pub ready_writes: u32,
}

impl Oracle {
    /// Fails if the status is Ready while a daemon has been down for too long.
    ///
    /// `disturbed_until` is the end of the last fault of the operator, its watches or the API server.
    pub fn check(
        &mut self,
        up: [bool; NODES],
        written: Option<Value>,
        disturbed_until: u64,
        now: u64,
    ) -> Result<(), String> {
        self.last_up.iter_mut().zip(up).filter(|(_, up)| *up).for_each(|(last, _)| *last = now);
        let down_for = now - self.last_up.iter().min().unwrap();
        if let Some(status) = &written {
            let conditions = status["conditions"].as_array().unwrap();
            let ready =
                conditions.iter().any(|condition| condition["type"] == "Ready" && condition["status"] == "True");
            let until: jiff::Timestamp = status["validUntil"].as_str().unwrap().parse().unwrap();
            self.valid_until = ready.then(|| until.as_millisecond() as u64);
            self.ready_writes += u32::from(ready);
        }
        // With no operator to take it back, a status stands for a minute.
        let bound = if written.is_some() || now > disturbed_until + BOUND { BOUND } else { BOUND + 60_000 };
        if self.is_ready(now) && down_for > bound {
            return Err(format!("at {now} ms it is Ready, and a daemon has been down for {down_for} ms"));
        }
        Ok(())
    }

    fn is_ready(&self, now: u64) -> bool {
        self.valid_until.is_some_and(|until| now < until)
    }

    pub fn expect_ready(&self, now: u64) -> Result<(), String> {
        if self.is_ready(now) { Ok(()) } else { Err(format!("at {now} ms it has not recovered")) }
    }
}
