//! Running commands, showing progress, and waiting on conditions.

use std::{
    fs,
    io::{IsTerminal, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
    process::{Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};

pub trait Run {
    /// Adds arguments that are separated by white space, and contain none.
    fn words(&mut self, words: &str) -> &mut Self;

    /// Runs the command with this standard input, and gives its standard output. An error includes both output streams.
    fn feed(&mut self, input: &[u8]) -> Result<String>;

    fn read(&mut self) -> Result<String> {
        self.feed(&[])
    }

    /// Runs with our own standard streams.
    fn show(&mut self) -> Result<()>;
}

impl Run for Command {
    fn words(&mut self, words: &str) -> &mut Self {
        self.args(words.split_whitespace())
    }

    fn feed(&mut self, input: &[u8]) -> Result<String> {
        let spawned = self.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.with_context(|| format!("cannot run {}", self.get_program().display()))?;
        let stdin = child.stdin.take();
        let output = std::thread::scope(|scope| {
            // A command that stops reading has failed, and its exit status says so.
            scope.spawn(move || stdin.map(|mut stdin| stdin.write_all(input)));
            child.wait_with_output()
        })?;
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).trim_end().to_owned());
        ensure!(output.status.success(), "{} ended with {}:\n{stdout}\n{stderr}", describe(self), output.status);
        Ok(stdout)
    }

    fn show(&mut self) -> Result<()> {
        let status = self.status().with_context(|| format!("cannot run {}", self.get_program().display()))?;
        ensure!(status.success(), "{} ended with {status}", describe(self));
        Ok(())
    }
}

fn describe(command: &Command) -> String {
    let words: Vec<_> =
        [command.get_program()].into_iter().chain(command.get_args()).map(|word| word.to_string_lossy()).collect();
    format!("`{}`", words.join(" "))
}

/// Does `work` under a spinner, or between two lines where there is no terminal.
pub fn step<T>(what: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let began = Instant::now();
    let spinner = ProgressBar::new_spinner().with_message(what.to_owned());
    spinner.set_style(ProgressStyle::with_template("{spinner} {msg} {elapsed}")?);
    spinner.enable_steady_tick(Duration::from_millis(100));
    if !std::io::stderr().is_terminal() {
        eprintln!("… {what}");
    }
    let result = work().with_context(|| format!("{what} failed"));
    spinner.finish_and_clear();
    eprintln!("{} {what} ({:.1} s)", if result.is_ok() { "✓" } else { "✗" }, began.elapsed().as_secs_f64());
    result
}

/// The default timeout of a wait. It is generous, because it only decides how long a failing test takes.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// Tries until `attempt` succeeds, and otherwise gives its last error.
pub fn eventually<T>(attempt: impl FnMut() -> Result<T>) -> Result<T> {
    within(PATIENCE, attempt)
}

/// Like [`eventually`], with another timeout.
pub fn within<T>(patience: Duration, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let began = Instant::now();
    loop {
        match attempt() {
            Ok(value) => return Ok(value),
            Err(error) if began.elapsed() > patience => bail!("still failing after {patience:?}: {error:#}"),
            // Most attempts run kubectl, and a long wait would take a core from what is being waited for.
            Err(_) => sleep((began.elapsed() / 10).clamp(Duration::from_millis(100), Duration::from_millis(500))),
        }
    }
}

/// Writes a file with this mode, and creates the directories above it.
pub fn write(path: &Path, mode: u32, content: impl AsRef<[u8]>) -> Result<()> {
    let write = || {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        fs::OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(mode)
            .open(path)?
            .write_all(content.as_ref())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Copies an executable.
///
/// Another process does the copying. If we opened the file for writing, a child could inherit the descriptor, and running
/// the file would then fail with ETXTBSY.
pub fn copy_program(from: &Path, to: &Path) -> Result<()> {
    Command::new("install").arg("-D").args([from, to]).read().map(drop)
}
