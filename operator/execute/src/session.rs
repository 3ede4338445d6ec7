//! The executor's half of the observer link: checks that the reporter's frames are continuous and recent.
//!
//! A [`Session`] is the only source of an [`Observed`] snapshot.

use std::time::Duration;

use nodevouch_model::{
    Moment,
    observer::{Frame, FrameCause, HANDSHAKE, HEARTBEAT, SCHEMA, SNAPSHOT_AGE, SNAPSHOT_DEADLINE, Snapshot},
};
use strum::Display;

/// How many heartbeat intervals may pass without a frame before the session ends.
const MISSED_HEARTBEATS: u32 = 2;

/// Why a session has ended. The executor has no authority to act until the next one is established.
#[derive(Clone, Copy, Debug, Display, PartialEq)]
pub enum Revocation {
    /// The connection could not be made, or has been closed.
    Closed,
    /// No frame came before [`Session::deadline`].
    Silent,
    /// A frame cannot be decoded, has another schema, is dated in the future, or does not fit the handshake.
    BadFrame,
    /// A frame is missing from the sequence.
    Gap,
    /// A frame's sequence number, time or epoch has gone backwards, or its sequence number is a repeat.
    Rollback,
    /// A frame comes from another reporter process.
    NewInstance,
    /// The host has resumed, its clock has been stepped, its init has re-executed, or its network path has changed.
    #[strum(to_string = "NewEpoch: {0}")]
    NewEpoch(FrameCause),
}

/// A snapshot that came in time, over an unbroken session.
#[derive(Clone, Debug)]
pub struct Observed {
    session: u64,
    snapshot: Snapshot,
}

impl Observed {
    /// The number of the session over which the snapshot came.
    pub fn session(&self) -> u64 {
        self.session
    }

    /// Returns the snapshot, or `None` if it is too old to act on at `now`.
    pub fn at(&self, now: Moment) -> Option<&Snapshot> {
        (now.since(self.snapshot.taken) <= SNAPSHOT_AGE).then_some(&self.snapshot)
    }
}

/// The state of one connection to the reporter.
#[derive(Debug)]
pub struct Session {
    number: u64,
    opened: Moment,
    last_frame: Option<Frame>,
    /// The number of the latest request.
    request: u64,
    /// When the latest request was made. `None` before the first.
    requested_at: Option<Moment>,
}

/// Returns the backoff before the next connection. `failures` counts the connections in a row that have ended.
pub fn reconnect_after(failures: usize) -> Duration {
    Duration::from_millis([250, 500, 1000, 2000].get(failures).copied().unwrap_or(5000))
}

impl Session {
    pub fn new(number: u64, now: Moment) -> Self {
        Self { number, opened: now, last_frame: None, request: 0, requested_at: None }
    }

    /// Whether the reporter's `Hello` has arrived.
    pub fn is_established(&self) -> bool {
        self.last_frame.is_some()
    }

    /// When the session ends as [`Revocation::Silent`], unless a frame comes first.
    ///
    /// The time counts from when the last frame was sent, by the clock that the reporter and the executor share. So a
    /// frame that has waited in the socket does not extend the session.
    pub fn deadline(&self) -> Moment {
        self.last_frame.as_ref().map_or(self.opened + HANDSHAKE, |last| last.monotonic + HEARTBEAT * MISSED_HEARTBEATS)
    }

    /// Starts a request for a snapshot, and returns its number. The reply to any earlier request will be dropped.
    pub fn ask(&mut self, now: Moment) -> u64 {
        self.request += 1;
        self.requested_at = Some(now);
        self.request
    }

    /// Takes in one frame. Returns its snapshot, if it has one that answers the latest request in time.
    pub fn receive(&mut self, bytes: &[u8], now: Moment) -> Result<Option<Observed>, Revocation> {
        let mut frame = serde_json::from_slice::<Frame>(bytes).map_err(|_| Revocation::BadFrame)?;
        self.check_continuity(&frame, now)?;
        let snapshot = frame.snapshot.take().filter(|snapshot| self.is_timely_reply(snapshot, now));
        self.last_frame = Some(frame);
        Ok(snapshot.map(|snapshot| Observed { session: self.number, snapshot }))
    }

    /// Whether `snapshot` answers the latest request, was taken after it, and has arrived within the deadline.
    fn is_timely_reply(&self, snapshot: &Snapshot, now: Moment) -> bool {
        let Some(requested_at) = self.requested_at else { return false };
        snapshot.request == self.request
            && (requested_at..=now).contains(&snapshot.taken)
            && now.since(requested_at) <= SNAPSHOT_DEADLINE
    }

    /// Checks that `frame` follows the last frame without a break of any kind.
    fn check_continuity(&self, frame: &Frame, now: Moment) -> Result<(), Revocation> {
        if frame.schema != SCHEMA || frame.monotonic > now {
            return Err(Revocation::BadFrame);
        }
        if now >= self.deadline() {
            return Err(Revocation::Silent);
        }
        let is_hello = frame.cause == FrameCause::Hello;
        let Some(last) = &self.last_frame else {
            return if is_hello && frame.sequence == 0 { Ok(()) } else { Err(Revocation::BadFrame) };
        };
        if frame.instance != last.instance {
            Err(Revocation::NewInstance)
        } else if frame.sequence <= last.sequence || frame.monotonic < last.monotonic || frame.epoch < last.epoch {
            Err(Revocation::Rollback)
        } else if frame.sequence > last.sequence + 1 {
            Err(Revocation::Gap)
        } else if frame.epoch != last.epoch {
            Err(Revocation::NewEpoch(frame.cause))
        } else if frame.path != last.path {
            Err(Revocation::NewEpoch(FrameCause::PathChanged))
        } else if is_hello {
            Err(Revocation::BadFrame)
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use nodevouch_model::testing::{Change, at};

    use super::*;

    fn frame(sequence: u64, time: f64) -> Frame {
        let cause = if sequence == 0 { FrameCause::Hello } else { FrameCause::Heartbeat };
        Frame {
            schema: SCHEMA.into(),
            instance: "one".into(),
            sequence,
            epoch: 3,
            monotonic: at(time),
            cause,
            path: "path".into(),
            snapshot: None,
        }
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
    fn any_discontinuity_or_two_seconds_of_silence_ends_the_session() {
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
            (
                |frame| {
                    frame.epoch = 4;
                    frame.cause = FrameCause::Resumed;
                },
                Some(NewEpoch(FrameCause::Resumed)),
            ),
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
    fn only_a_prompt_reply_to_the_latest_request_counts_and_it_soon_expires() {
        let reply = |request, taken, now| {
            let mut session = established();
            session.ask(at(10.1));
            session.ask(at(10.2));
            let snapshot = Some(Snapshot { request, taken: at(taken), boot_id: "boot".into(), unit_snapshot: None });
            receive(&mut session, &Frame { snapshot, ..frame(1, now) }, now).unwrap()
        };
        let observed = reply(2, 10.25, 10.45).unwrap();
        assert!(observed.at(at(11.0)).is_some() && observed.at(at(11.001)).is_none());
        assert!([reply(1, 10.25, 10.3), reply(2, 10.15, 10.3), reply(2, 10.25, 10.451)].iter().all(Option::is_none));
    }
}
