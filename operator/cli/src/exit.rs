//! How a command ends: what it prints last, and its exit code.

use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
};

use nodevouch_api::{Verdict, printable};

/// The exit code of a command that could not do its work, or whose check did not pass.
pub const FAILURE: u8 = 1;
/// The exit code of a command that did nothing because its arguments or its input are invalid.
pub const BAD_INPUT: u8 = 2;

/// Returns success for Verified only.
pub fn exit_code(verdict: Verdict) -> ExitCode {
    if verdict == Verdict::Verified { ExitCode::SUCCESS } else { FAILURE.into() }
}

/// Prints `error` and its causes on standard error, and returns `code`.
pub fn fail(code: u8, error: impl Display) -> ExitCode {
    eprintln!("error: {}", printable(&format!("{error:#}"), 2048));
    code.into()
}

/// Prints `text` and one newline on standard output. Returns `code`, or [`FAILURE`] if the text cannot be written.
pub fn finish(text: &str, code: ExitCode) -> ExitCode {
    match io::stdout().write_all(format!("{}\n", text.trim_end()).as_bytes()) {
        Ok(()) => code,
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => FAILURE.into(),
        Err(error) => fail(FAILURE, error),
    }
}
