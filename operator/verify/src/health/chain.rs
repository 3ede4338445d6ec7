//! What has been admitted for one subject, as far as it takes to admit nothing twice; and its record on disk.

use std::{cmp::Ordering, collections::VecDeque, time::Duration};

use nodevouch_evidence::{Digest, Received, Refusal, State, Subject};
use nodevouch_model::Moment;
use serde::{Deserialize, Serialize};

/// An older incarnation could return only with a statement that is newly signed, and later than all of these.
const MAX_RETIRED: usize = 64;
const SAVE_EVERY: Duration = Duration::from_secs(60);
const VERSION: u32 = 1;

#[derive(Debug)]
pub(super) struct Chain {
    last: Vec<u8>,
    incarnation: Digest,
    sequence: u64,
    state: State,
    /// Moves with each step of the clock.
    pub(super) observed: u64,
    retired: VecDeque<Digest>,
    /// When the record on disk must next be replaced, if it is behind.
    save_at: Option<Moment>,
    saved_at: Moment,
}

/// The stored form.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    version: u32,
    /// The last statement, in hex.
    statement: String,
    digest: String,
    /// The digests of incarnation ids, the oldest first.
    retired: Vec<String>,
}

impl Chain {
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

    pub(super) fn extend(&mut self, statement: &Received) -> Result<(), Refusal> {
        let mut next = Self::begin(statement);
        let continues = next.incarnation == self.incarnation;
        match next.sequence.cmp(&self.sequence) {
            _ if self.retired.contains(&next.incarnation) => return Err(Refusal::IncarnationRetired),
            Ordering::Equal if continues => return Err(Refusal::Replayed),
            Ordering::Less if continues => return Err(Refusal::SequenceWentBack),
            _ if next.observed < self.observed + u64::from(!continues) => return Err(Refusal::TimeWentBack),
            _ => {}
        }
        (next.retired, next.saved_at) = (std::mem::take(&mut self.retired), self.saved_at);
        if !continues {
            next.retired.push_back(self.incarnation);
            next.retired.drain(..next.retired.len().saturating_sub(MAX_RETIRED));
        } else if next.state == self.state {
            next.save_at = self.save_at.or(Some(self.saved_at + SAVE_EVERY));
        }
        *self = next;
        Ok(())
    }

    /// Nothing, unless a write is due.
    pub(super) fn save(&mut self, now: Moment) -> Option<Record> {
        self.save_at.take_if(|due| *due <= now)?;
        self.saved_at = now;
        Some(Record {
            version: VERSION,
            statement: hex::encode(&self.last),
            digest: Digest::of(&self.last).to_tagged(),
            retired: self.retired.iter().map(|incarnation| incarnation.to_tagged()).collect(),
        })
    }

    /// The time is left behind. The reporter's start is a later floor, unless the clock was stepped back meanwhile, and
    /// then the old time would lock the daemon out.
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
