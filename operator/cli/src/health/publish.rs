//! `nodevouch health publish`: runs a check command, and signs and publishes each result.

use std::{
    cell::Cell,
    ffi::OsString,
    io,
    path::PathBuf,
    process::{ExitCode, ExitStatus, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use nodevouch_api::{DurationString, printable};
use nodevouch_evidence::{Health, PublishError, Publisher, Refusal, Release, SOCKET, SigningKey, State, Subject};
use rustix::process::{Pid, Signal};
use tokio::{process, sync::mpsc};

use crate::exit::{BAD_INPUT, FAILURE, fail};

#[derive(clap::Args)]
pub struct Args {
    /// The private key, as PKCS#8 PEM or in OpenSSH's format
    #[arg(long, value_name = "FILE", allow_hyphen_values = true)]
    key: PathBuf,
    /// The TrustBinding's daemon id
    #[arg(long, value_name = "ID")]
    daemon: String,
    /// The TrustBinding's healthContract
    #[arg(long)]
    contract: String,
    /// The TrustBinding's sourceRuntime. {node} stands for the Node's name, which the reporter supplies
    #[arg(long)]
    runtime: String,
    /// How often to check and publish
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = positive)]
    every: Duration,
    /// How long the check may take before it is killed, and counts as failed
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = positive)]
    timeout: Duration,
    /// Publish a failure as warming for this long, or until the check first passes
    #[arg(long, value_name = "DURATION", value_parser = positive)]
    warm_up: Option<Duration>,
    /// An exit status of the check that means degraded, such as 1 for a Nagios plugin
    #[arg(long, value_name = "STATUS", value_parser = clap::value_parser!(u8).range(1..))]
    degraded_on: Option<u8>,
    /// Publish one statement, and exit 0 if it is admitted. It retires any other publisher for this daemon
    #[arg(long)]
    once: bool,
    /// The reporter's socket
    #[arg(long, value_name = "PATH", env = "NODEVOUCH_HEALTH_SOCKET", default_value = SOCKET)]
    socket: PathBuf,
    /// The release id, for a binding that lists releases
    #[arg(long, value_name = "ID", requires_all = ["witness", "commit"])]
    release: Option<String>,
    /// The release's witness: sha256- and 64 hex digits
    #[arg(long, value_name = "DIGEST", requires = "release")]
    witness: Option<String>,
    /// The release's source commit
    #[arg(long, requires = "release")]
    commit: Option<String>,
    /// The release's deployment id
    #[arg(long, value_name = "ID", requires = "release")]
    deployment: Option<String>,
    /// The check and its arguments. With none, the statement says only that this publisher is running
    #[arg(last = true)]
    check: Vec<OsString>,
}

fn positive(text: &str) -> Result<Duration, String> {
    let duration = text.parse::<DurationString>()?.duration();
    if duration.is_zero() { Err("must be more than zero".into()) } else { Ok(duration) }
}

pub fn run(args: &Args) -> ExitCode {
    let publisher = match build_publisher(args) {
        Ok(publisher) => publisher,
        Err(error) => return fail(BAD_INPUT, error),
    };
    match publish(args, publisher) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => fail(FAILURE, error),
    }
}

fn build_publisher(args: &Args) -> Result<Publisher> {
    let subject = Subject::new(&args.daemon, &args.contract, &args.runtime)?;
    let mut publisher = Publisher::new(SigningKey::load(&args.key)?, subject).socket(&args.socket).every(args.every);
    let cgroups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    publisher = publisher.graded_as_check(nodevouch_model::cgroup::Cgroups(&cgroups).service());
    if let (Some(id), Some(witness), Some(commit)) = (&args.release, &args.witness, &args.commit) {
        publisher = publisher.release(Release::new(id, witness, commit)?);
    }
    if let Some(id) = &args.deployment {
        publisher = publisher.deployment(id)?;
    }
    Ok(publisher)
}

/// Publishes one statement under `--once`. Otherwise publishes until the process is told to stop, or is retired.
fn publish(args: &Args, mut publisher: Publisher) -> Result<()> {
    let runtime = crate::runtime::current_thread()?;
    let checker = Checker::new(args);
    if args.once {
        return Ok(publisher.publish_once(|| runtime.block_on(checker.check()))?);
    }
    let (retire, mut retired) = mpsc::unbounded_channel();
    let publisher = publisher.on_change(move |result| match result {
        Ok(()) => eprintln!("statements are being admitted"),
        Err(error @ PublishError::Refused(Refusal::IncarnationRetired)) => {
            let _ = retire.send(error.to_string());
        }
        Err(error) => eprintln!("{error}"),
    });
    runtime.block_on(async {
        tokio::select! {
            () = nodevouch_cluster::termination()? => Ok(()),
            // A retired publisher is refused for good. Exit, so that the unit restarts it as a new incarnation.
            Some(why) = retired.recv() => bail!(why),
            Err(error) = publisher.run(|| checker.check()) => Err(error.into()),
        }
    })
}

/// Runs the check command, and turns its exit status into a [`Health`].
struct Checker<'a> {
    args: &'a Args,
    /// The end of `--warm-up`. `None` once the check has passed.
    warming_until: Cell<Option<Instant>>,
    /// The previous result, so that only a change is logged.
    last: Cell<Option<Health>>,
}

/// A running check. If it is dropped before the check has ended, the check's whole process group is killed.
struct RunningCheck(process::Child);

impl Drop for RunningCheck {
    fn drop(&mut self) {
        // There is an id only until the child is reaped, so the group cannot be someone else's yet.
        if let Some(group) = self.0.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            let _ = rustix::process::kill_process_group(group, Signal::KILL);
        }
    }
}

impl<'a> Checker<'a> {
    fn new(args: &'a Args) -> Self {
        Self { args, warming_until: args.warm_up.map(|warm_up| Instant::now() + warm_up).into(), last: Cell::default() }
    }

    async fn check(&self) -> Health {
        let Some((program, arguments)) = self.args.check.split_first() else { return Health::active() };
        let mut health = match tokio::time::timeout(self.args.timeout, execute(program, arguments)).await {
            Ok(Ok(status)) if status.success() => Health::active(),
            Ok(Ok(status)) if self.args.degraded_on.is_some_and(|code| status.code() == Some(code.into())) => {
                Health::degraded(status.to_string())
            }
            Ok(Ok(status)) => Health::failed(status.to_string()),
            Ok(Err(error)) => Health::failed(format!("cannot run {program:?}: {error}")),
            Err(_) => Health::failed(format!("killed after {:?}", self.args.timeout)),
        };
        if health.state == State::Active {
            self.warming_until.set(None);
        } else if self.warming_until.get().is_some_and(|until| Instant::now() < until) {
            health.state = State::Warming;
        }
        let previous = self.last.replace(Some(health.clone()));
        if previous.as_ref() != Some(&health) {
            let line = format!("the check says {}: {}", health.state, health.detail);
            eprintln!("{}", printable(line.trim_end_matches(": "), 1024));
        }
        health
    }
}

/// Runs the check in its own process group. Its standard error goes to ours. None of its output is signed.
async fn execute(program: &OsString, arguments: &[OsString]) -> io::Result<ExitStatus> {
    let mut command = process::Command::new(program);
    command.args(arguments).stdin(Stdio::null()).stdout(Stdio::null()).process_group(0);
    let mut running = RunningCheck(command.spawn()?);
    running.0.wait().await
}
