//! The executor's journal: one event a line, each with a hash that covers all before it.
//!
//! When it grows too long, its older half is folded into a checkpoint, which takes over their hash.

use nodevouch_evidence::Digest;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::state::{JournalEvent, JournalState};

/// Below the executor's state directory.
pub const JOURNAL: &str = "private/journal.jsonl";
const VERSION: u32 = 1;
const MAX_LINES: usize = 256;

/// The event keeps its bytes, so that a later release computes the same hash.
#[derive(Debug, Serialize, Deserialize)]
struct Line {
    version: u32,
    previous: String,
    hash: String,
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

#[derive(Debug, Default)]
pub struct Journal {
    lines: Vec<Line>,
    memory: JournalState,
}

impl Journal {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let mut journal = Self::default();
        for (text, number) in bytes.split_inclusive(|byte| *byte == b'\n').zip(1..) {
            let wrong = |what| format!("line {number} {what}");
            let line: Line = serde_json::from_slice(text).map_err(|_| wrong("is not a record"))?;
            let event =
                line.event().filter(|_| line.version == VERSION).ok_or_else(|| wrong("is from another release"))?;
            let follows = match journal.lines.last() {
                Some(last) => line.previous == last.hash,
                None => line.previous.is_empty() || matches!(event, JournalEvent::Checkpoint(_)),
            };
            if !follows || line.hash != Line::hash(&line.previous, &line.event) {
                return Err(wrong("has been changed, or a line before it removed"));
            }
            journal.memory.apply(event);
            journal.lines.push(line);
        }
        if journal.lines.is_empty() { Err("it is empty".into()) } else { Ok(journal) }
    }

    pub fn memory(&self) -> &JournalState {
        &self.memory
    }

    /// Gives the whole file.
    pub fn append(&mut self, event: JournalEvent) -> serde_json::Result<Vec<u8>> {
        if self.lines.len() >= MAX_LINES {
            let (kept, mut folded) = (self.lines.split_off(MAX_LINES / 2), JournalState::default());
            self.lines.iter().filter_map(Line::event).for_each(|event| folded.apply(event));
            let checkpoint = serde_json::value::to_raw_value(&JournalEvent::Checkpoint(folded.into()))?;
            self.lines = vec![Line::new(self.head(), checkpoint)];
            kept.into_iter().for_each(|line| self.lines.push(Line::new(self.head(), line.event)));
        }
        self.lines.push(Line::new(self.head(), serde_json::value::to_raw_value(&event)?));
        self.memory.apply(event);
        let lines = self.lines.iter().map(|line| serde_json::to_string(line).map(|line| line + "\n"));
        Ok(lines.collect::<Result<String, _>>()?.into_bytes())
    }

    fn head(&self) -> String {
        self.lines.last().map(|last| last.hash.clone()).unwrap_or_default()
    }
}
