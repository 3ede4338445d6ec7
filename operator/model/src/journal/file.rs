//! The journal's file format: one event on each line, with a hash that also covers all earlier lines.
//!
//! When the file grows too long, its older half is replaced by one checkpoint, which continues the chain of hashes.

use nodevouch_evidence::Digest;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{
    overrides::NodeOverrides,
    state::{JournalEvent, JournalState},
};

/// The journal's path, relative to the executor's state directory.
pub const JOURNAL: &str = "private/journal.jsonl";
/// Where a Resolve keeps the last damaged journal, relative to the same directory.
pub const DAMAGED_JOURNAL: &str = "private/journal.damaged";
/// The executor's last refusals, as a JSON list of records. They change nothing on the host, so they are not journaled.
pub const REFUSALS: &str = "private/refusals.json";
const VERSION: u32 = 1;
const MAX_LINES: usize = 256;

/// One line of the file.
#[derive(Debug, Serialize, Deserialize)]
struct Line {
    version: u32,
    /// The hash of the line before this one.
    previous: String,
    hash: String,
    /// The event, kept as raw bytes so that a later release computes the same hash.
    event: Box<RawValue>,
}

impl Line {
    fn hash(previous: &str, event: &RawValue) -> String {
        Digest::in_domain("nodevouch.journal.v1", format!("{previous}\0{}", event.get()).as_bytes()).to_hex()
    }

    fn new(previous: String, event: Box<RawValue>) -> Self {
        Self { version: VERSION, hash: Self::hash(&previous, &event), previous, event }
    }

    fn event(&self) -> Option<JournalEvent> {
        serde_json::from_str(self.event.get()).ok()
    }
}

/// The lines of a journal, and the state that they add up to.
#[derive(Debug, Default)]
pub struct Journal {
    lines: Vec<Line>,
    state: JournalState,
}

impl Journal {
    /// Parses a journal and verifies its hashes. The error says which line is wrong, or that the file is empty.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let mut journal = Self::default();
        for (text, number) in bytes.split_inclusive(|byte| *byte == b'\n').zip(1..) {
            let error = |what| format!("line {number} {what}");
            let line: Line = serde_json::from_slice(text).map_err(|_| error("is not a record"))?;
            let event =
                line.event().filter(|_| line.version == VERSION).ok_or_else(|| error("is from another release"))?;
            let continues_chain = match journal.lines.last() {
                Some(last) => line.previous == last.hash,
                None => line.previous.is_empty() || matches!(event, JournalEvent::Checkpoint(_)),
            };
            if !continues_chain || line.hash != Line::hash(&line.previous, &line.event) {
                return Err(error("has been changed, or a line before it removed"));
            }
            journal.state.apply(event);
            journal.lines.push(line);
        }
        if journal.lines.is_empty() { Err("it is empty".into()) } else { Ok(journal) }
    }

    /// Starts a journal that has no history, only these overrides and generations.
    pub fn starting_from(settled: NodeOverrides) -> serde_json::Result<Self> {
        let mut state = JournalState::default();
        state.settled = settled;
        let mut journal = Self::default();
        journal.append(JournalEvent::Checkpoint(state.into())).map(|_| journal)
    }

    /// Says what would be lost with a damaged journal, from those of its lines that can still be read.
    pub fn describe_damaged(bytes: &[u8]) -> String {
        let mut state = JournalState::default();
        let mut unreadable = 0;
        for text in bytes.split_inclusive(|byte| *byte == b'\n') {
            match serde_json::from_slice::<Line>(text).ok().and_then(|line| line.event()) {
                Some(event) => state.apply(event),
                None => unreadable += 1,
            }
        }
        let mut lost = state.overrides().describe();
        lost.extend(state.in_flight.as_ref().map(|open| format!("the outcome of {}", open.intent.proposal)));
        if state.carried_out() > 0 {
            lost.push(format!("the record of proposals carried out ({})", state.carried_out()));
        }
        if unreadable > 0 {
            lost.push(format!("whatever its unreadable lines held ({unreadable})"));
        }
        if lost.is_empty() { "whatever it once held".into() } else { lost.join("; ") }
    }

    /// The state after the last event.
    pub fn state(&self) -> &JournalState {
        &self.state
    }

    /// Adds an event, and returns the new contents of the whole file.
    pub fn append(&mut self, event: JournalEvent) -> serde_json::Result<Vec<u8>> {
        if self.lines.len() >= MAX_LINES {
            self.compact()?;
        }
        self.push(serde_json::value::to_raw_value(&event)?);
        self.state.apply(event);
        let lines = self.lines.iter().map(|line| serde_json::to_string(line).map(|line| line + "\n"));
        Ok(lines.collect::<Result<String, _>>()?.into_bytes())
    }

    /// Replaces the older half of the lines with a checkpoint, and hashes the newer half again.
    fn compact(&mut self) -> serde_json::Result<()> {
        let newer = self.lines.split_off(MAX_LINES / 2);
        let mut folded = JournalState::default();
        for event in self.lines.iter().filter_map(Line::event) {
            folded.apply(event);
        }
        let checkpoint = serde_json::value::to_raw_value(&JournalEvent::Checkpoint(folded.into()))?;
        self.lines = vec![Line::new(self.last_hash(), checkpoint)];
        for line in newer {
            self.push(line.event);
        }
        Ok(())
    }

    fn push(&mut self, event: Box<RawValue>) {
        self.lines.push(Line::new(self.last_hash(), event));
    }

    /// The hash of the last line. Empty if there is no line.
    fn last_hash(&self) -> String {
        self.lines.last().map(|last| last.hash.clone()).unwrap_or_default()
    }
}
