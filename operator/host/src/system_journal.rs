//! Reads the last lines of some units from systemd's journal files.

use std::path::Path;

use jiff::Timestamp;
use nodevouch_api::{LogExcerpt, LogLine, MAX_INSTANCES};
use sdjournal::{EntryRef, Journal, JournalConfig, SdJournalError};

use crate::root::{HostRoot, Root};

/// Where journald keeps its volatile and its persistent files.
const DIRECTORIES: [&str; 2] = ["/run/log/journal", "/var/log/journal"];
/// A longer message is cut to this many bytes.
const MAX_MESSAGE: usize = 4096;

/// Returns up to `count` of the last lines that `journalctl --unit` would show for these units. This blocks.
pub fn last_lines(host_root: HostRoot, units: &[String], count: usize) -> Result<LogExcerpt, String> {
    let root = Root::open(host_root).map_err(|fault| fault.message().to_owned())?;
    let directories: Vec<_> = DIRECTORIES.iter().filter_map(|path| root.find(Path::new(path)).ok()).collect();
    let config = JournalConfig {
        // The reporter has little memory, and a verdict matters more than a huge line.
        max_object_size_bytes: 4 << 20,
        max_query_terms: 7 * MAX_INSTANCES,
        // journald gives these names to the files that were open at a crash, which hold the lines before it.
        include_journal_tilde: true,
        ..Default::default()
    };
    let paths: Vec<_> = directories.iter().map(|directory| directory.alias()).collect();
    let journal =
        if paths.is_empty() { Err(SdJournalError::NotFound) } else { Journal::open_dirs_with_config(&paths, config) };
    let describe = |error| match error {
        SdJournalError::NotFound => format!("{} have no journal files", DIRECTORIES.join(" and ")),
        error => format!("cannot read the journal: {error}"),
    };
    let mut query = journal.map_err(describe)?.query();
    for unit in units {
        query.or_group(|group| _ = group.match_exact("_SYSTEMD_UNIT", unit.as_bytes()));
        // Any process can claim to write about a unit, so that counts only from systemd itself, or from root.
        for (field, sender, id) in
            [("UNIT", "_PID", b"1"), ("COREDUMP_UNIT", "_UID", b"0"), ("OBJECT_SYSTEMD_UNIT", "_UID", b"0")]
        {
            query.or_group(|group| _ = group.match_exact(field, unit.as_bytes()).match_exact(sender, id));
        }
    }
    let newest_first = query.seek_tail().limit(count).iter().map_err(describe)?;
    Ok(excerpt(newest_first.map(|entry| entry.map(|entry| line_of(&entry)).map_err(describe))))
}

fn line_of(entry: &EntryRef) -> LogLine {
    let text =
        |field, max: usize| entry.get(field).map(|bytes| String::from_utf8_lossy(&bytes[..bytes.len().min(max)]));
    let program = text("SYSLOG_IDENTIFIER", 64).or_else(|| text("_COMM", 64)).unwrap_or_default();
    LogLine {
        time: Timestamp::from_microsecond(entry.realtime_usec().cast_signed()).unwrap_or_default(),
        source: format!("{program}[{}]", text("_PID", 16).unwrap_or_default()),
        message: text("MESSAGE", MAX_MESSAGE).unwrap_or_default().into(),
    }
}

/// Takes lines until one cannot be read, or the excerpt is full.
fn excerpt(newest_first: impl Iterator<Item = Result<LogLine, String>>) -> LogExcerpt {
    let mut excerpt = LogExcerpt::default();
    let mut bytes = 0;
    for line in newest_first {
        bytes += line.as_ref().map_or(0, |line| serde_json::json!(line).to_string().len() + 1);
        match line {
            Ok(line) if bytes <= LogExcerpt::MAX_BYTES => excerpt.lines.push(line),
            Ok(_) => excerpt.cut_short = Some(format!("an answer holds {} KiB", LogExcerpt::MAX_BYTES >> 10)),
            Err(error) => excerpt.cut_short = Some(error),
        }
        if excerpt.cut_short.is_some() {
            break;
        }
    }
    excerpt.lines.reverse();
    excerpt
}
