//! The executor's half of the observer link. A [`Session`] is the only source of an [`Observed`] snapshot.

use std::time::Duration;

use nodevouch_model::{
    Moment,
    observer::{Frame, FrameCause, HANDSHAKE, HEARTBEAT, SCHEMA, SNAPSHOT_AGE, SNAPSHOT_DEADLINE, Snapshot},
};
use strum::Display;

const MISSED_HEARTBEATS: u32 = 2;

/// Each ends the session, and with it the executor's authority.
#[derive(Clone, Copy, Debug, Display, PartialEq)]
pub enum Revocation {
    Closed,
    Silent,
    BadFrame,
    Gap,
    Rollback,
    NewInstance,
    #[strum(to_string = "NewEpoch: {0}")]
    NewEpoch(FrameCause),
}

/// A snapshot that came in time, over a session that was whole.
#[derive(Clone, Debug)]
pub struct Observed {
    session: u64,
    snapshot: Snapshot,
}

impl Observed {
    pub fn session(&self) -> u64 {
        self.session
    }

    /// Nothing, once it is too old to act on.
    pub fn at(&self, now: Moment) -> Option<&Snapshot> {
        (now.since(self.snapshot.taken) <= SNAPSHOT_AGE).then_some(&self.snapshot)
    }
}

/// One connection.
#[derive(Debug)]
pub struct Session {
    number: u64,
    opened: Moment,
    last: Option<Frame>,
    /// The request that is open, and when it was made.
    asked: (u64, Option<Moment>),
}

/// `failures` counts the connections in a row that have ended.
pub fn reconnect_after(failures: usize) -> Duration {
    Duration::from_millis([250, 500, 1000, 2000].get(failures).copied().unwrap_or(5000))
}

impl Session {
    pub fn new(number: u64, now: Moment) -> Self {
        Self { number, opened: now, last: None, asked: (0, None) }
    }

    pub fn is_established(&self) -> bool {
        self.last.is_some()
    }

    /// The session is [`Revocation::Silent`] then, unless a frame comes first. The reporter's clock is also ours, so a
    /// frame that has waited in the socket buys no time.
    pub fn deadline(&self) -> Moment {
        self.last.as_ref().map_or(self.opened + HANDSHAKE, |last| last.monotonic + HEARTBEAT * MISSED_HEARTBEATS)
    }

    /// Gives the number for a request. The reply to any earlier one is dropped.
    pub fn ask(&mut self, now: Moment) -> u64 {
        self.asked = (self.asked.0 + 1, Some(now));
        self.asked.0
    }

    pub fn receive(&mut self, bytes: &[u8], now: Moment) -> Result<Option<Observed>, Revocation> {
        let mut frame = serde_json::from_slice::<Frame>(bytes).map_err(|_| Revocation::BadFrame)?;
        self.follows(&frame, now)?;
        let (request, asked) = self.asked;
        let timely = |snapshot: &Snapshot| {
            snapshot.request == request
                && asked.is_some_and(|asked| {
                    (asked..=now).contains(&snapshot.taken) && now.since(asked) <= SNAPSHOT_DEADLINE
                })
        };
        let snapshot = frame.snapshot.take().filter(timely);
        self.last = Some(frame);
        Ok(snapshot.map(|snapshot| Observed { session: self.number, snapshot }))
    }

    fn follows(&self, frame: &Frame, now: Moment) -> Result<(), Revocation> {
        let hello = frame.cause == FrameCause::Hello;
        Err(match &self.last {
            _ if frame.schema != SCHEMA || frame.monotonic > now => Revocation::BadFrame,
            _ if now >= self.deadline() => Revocation::Silent,
            None if hello && frame.sequence == 0 => return Ok(()),
            None => Revocation::BadFrame,
            Some(last) if frame.instance != last.instance => Revocation::NewInstance,
            Some(last)
                if frame.sequence <= last.sequence || frame.monotonic < last.monotonic || frame.epoch < last.epoch =>
            {
                Revocation::Rollback
            }
            Some(last) if frame.sequence > last.sequence + 1 => Revocation::Gap,
            Some(last) if frame.epoch != last.epoch => Revocation::NewEpoch(frame.cause),
            Some(last) if frame.path != last.path => Revocation::NewEpoch(FrameCause::PathChanged),
            Some(_) if hello => Revocation::BadFrame,
            Some(_) => return Ok(()),
        })
    }
}

#[cfg(test)]
mod tests {
    use nodevouch_model::testing::{Change, at};

    use super::*;

    fn frame(sequence: u64, time: f64) -> Frame {
        let cause = if sequence == 0 { FrameCause::Hello } else { FrameCause::Heartbeat };
        let (schema, instance, path) = (SCHEMA.into(), "one".into(), "path".into());
        Frame { schema, instance, sequence, epoch: 3, monotonic: at(time), cause, path, snapshot: None }
    }

    fn receive(session: &mut Session, frame: &Frame, now: f64) -> Result<Option<Observed>, Revocation> {
        session.receive(&serde_json::to_vec(frame).unwrap(), at(now))
    }

    fn established() -> Session {
        let mut session = Session::new(1, at(10.0));
        receive(&mut session, &frame(0, 10.0), 10.0).unwrap();
        session
    }

    #[test]
    fn each_discontinuity_revokes_at_its_frame_and_silence_after_two_seconds() {
        use Revocation::*;
        let cases: [(Change<Frame>, Option<Revocation>); 11] = [
            (|_| {}, None),
            (|frame| frame.schema = "other".into(), Some(BadFrame)),
            (|frame| frame.monotonic = at(12.0), Some(BadFrame)),
            (|frame| frame.cause = FrameCause::Hello, Some(BadFrame)),
            (|frame| frame.sequence = 2, Some(Gap)),
            (|frame| frame.sequence = 0, Some(Rollback)),
            (|frame| frame.monotonic = at(9.0), Some(Rollback)),
            (|frame| frame.epoch = 2, Some(Rollback)),
            (|frame| frame.instance = "two".into(), Some(NewInstance)),
            (|frame| (frame.epoch, frame.cause) = (4, FrameCause::Resumed), Some(NewEpoch(FrameCause::Resumed))),
            (|frame| frame.path = "other".into(), Some(NewEpoch(FrameCause::PathChanged))),
        ];
        for (index, (change, expected)) in cases.into_iter().enumerate() {
            let mut next = frame(1, 11.0);
            change(&mut next);
            assert_eq!(receive(&mut established(), &next, 11.0).err(), expected, "case {index}");
        }
        assert_eq!(established().receive(b"{", at(11.0)).err(), Some(BadFrame));
        assert_eq!(established().deadline(), at(12.0));
        assert_eq!(receive(&mut established(), &frame(1, 11.0), 12.0).err(), Some(Silent));
        assert_eq!(receive(&mut Session::new(1, at(10.0)), &frame(1, 10.0), 10.0).err(), Some(BadFrame));
        assert_eq!([0, 1, 2, 3, 4, 9].map(|n| reconnect_after(n).as_millis()), [250, 500, 1000, 2000, 5000, 5000]);
    }

    #[test]
    fn only_a_prompt_reply_to_the_open_request_counts_and_not_for_long() {
        let reply = |request, taken, now| {
            let mut session = established();
            session.ask(at(10.1));
            session.ask(at(10.2));
            let snapshot = Some(Snapshot { request, taken: at(taken), boot_id: "boot".into(), look: None });
            receive(&mut session, &Frame { snapshot, ..frame(1, now) }, now).unwrap()
        };
        let observed = reply(2, 10.25, 10.45).unwrap();
        assert!(observed.at(at(11.0)).is_some() && observed.at(at(11.001)).is_none());
        assert!([reply(1, 10.25, 10.3), reply(2, 10.15, 10.3), reply(2, 10.25, 10.451)].iter().all(Option::is_none));
    }
}
