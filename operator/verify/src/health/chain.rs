//! Replay protection for one subject: as much of what has been admitted as it takes to admit nothing twice, and its
//! record on disk.
//!
//! An *incarnation* is one run of a publisher. Its sequence numbers must rise. Once a new incarnation has been
//! admitted, the one before it is retired, and may not come back.

use std::{cmp::Ordering, collections::VecDeque, time::Duration};

use nodevouch_evidence::{Digest, Received, Refusal, State, Subject};
use nodevouch_model::Moment;
use serde::{Deserialize, Serialize};

/// How many retired incarnations are remembered. An older one could return only with a newly signed statement that is
/// later than all of theirs.
const MAX_RETIRED: usize = 64;
/// How often the record is saved while the statements are only heartbeats.
const SAVE_EVERY: Duration = Duration::from_secs(60);
/// The version of [`Record`]'s format.
const VERSION: u32 = 1;

/// Where one subject's statements have got to.
#[derive(Debug)]
pub(super) struct Chain {
    /// The last admitted statement, as it was received.
    last: Vec<u8>,
    incarnation: Digest,
    sequence: u64,
    state: State,
    /// The last statement's time, which the next may not precede. It is moved with each step of the wall clock.
    pub(super) observed: u64,
    /// The earlier incarnations, the oldest first.
    retired: VecDeque<Digest>,
    /// When the record on disk must next be replaced. `None` if it is up to date.
    save_at: Option<Moment>,
    saved_at: Moment,
}

/// A chain as it is stored on disk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    version: u32,
    /// The last statement, in hex.
    statement: String,
    /// The digest of that statement, which shows damage.
    digest: String,
    /// The digests of incarnation ids, the oldest first.
    retired: Vec<String>,
}

impl Chain {
    /// Starts a chain at its first statement, due to be saved at once.
    pub(super) fn begin(statement: &Received) -> Self {
        let claims = statement.claims();
        Self {
            last: statement.bytes().to_vec(),
            incarnation: Digest::of(claims.incarnation.as_bytes()),
            sequence: claims.sequence,
            state: claims.state,
            observed: claims.observed,
            retired: VecDeque::new(),
            save_at: Some(Moment::default()),
            saved_at: Moment::default(),
        }
    }

    /// Makes `statement` the chain's last, unless it is a replay or out of order.
    pub(super) fn extend(&mut self, statement: &Received) -> Result<(), Refusal> {
        let mut next = Self::begin(statement);
        let same_incarnation = next.incarnation == self.incarnation;
        if self.retired.contains(&next.incarnation) {
            return Err(Refusal::IncarnationRetired);
        }
        if same_incarnation {
            match next.sequence.cmp(&self.sequence) {
                Ordering::Equal => return Err(Refusal::Replayed),
                Ordering::Less => return Err(Refusal::SequenceWentBack),
                Ordering::Greater => {}
            }
        }
        // Time may stand still within an incarnation, but a new one must be later.
        let earliest = if same_incarnation { self.observed } else { self.observed + 1 };
        if next.observed < earliest {
            return Err(Refusal::TimeWentBack);
        }
        next.retired = std::mem::take(&mut self.retired);
        next.saved_at = self.saved_at;
        if !same_incarnation {
            next.retired.push_back(self.incarnation);
            next.retired.drain(..next.retired.len().saturating_sub(MAX_RETIRED));
        } else if next.state == self.state {
            // A heartbeat can wait. A new incarnation or state is saved at once.
            next.save_at = self.save_at.or(Some(self.saved_at + SAVE_EVERY));
        }
        *self = next;
        Ok(())
    }

    /// Returns the record if it is due to be written, and counts it as written.
    pub(super) fn take_due_record(&mut self, now: Moment) -> Option<Record> {
        if self.save_at.is_none_or(|due| due > now) {
            return None;
        }
        self.save_at = None;
        self.saved_at = now;
        Some(Record {
            version: VERSION,
            statement: hex::encode(&self.last),
            digest: Digest::of(&self.last).to_tagged(),
            retired: self.retired.iter().map(|incarnation| incarnation.to_tagged()).collect(),
        })
    }

    /// Rebuilds a chain from its record. An error says why the record cannot be used.
    ///
    /// The statement's time is not restored. The reporter's start is a later floor, unless the clock was stepped back
    /// in the meantime, and then the old time would lock the daemon out.
    pub(super) fn restore(record: &Record) -> Result<(Subject, Self), &'static str> {
        if record.version != VERSION {
            return Err("it is from another release");
        }
        let statement = hex::decode(&record.statement).ok().and_then(|bytes| Received::decode(&bytes).ok());
        let statement = statement.filter(|statement| statement.digest().to_tagged() == record.digest);
        let retired = record.retired.iter().map(|digest| Digest::from_tagged(digest)).collect::<Option<_>>();
        let (statement, retired) = statement.zip(retired).ok_or("it does not match its digest")?;
        let chain = Self { observed: 0, retired, save_at: None, ..Self::begin(&statement) };
        Ok((statement.claims().subject.clone(), chain))
    }
}
