//! `nodevouch health publish`.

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

use crate::{BAD_INPUT, FAILURE, fail};

#[derive(clap::Args)]
pub struct Args {
    /// The private key, as PKCS#8 PEM or in OpenSSH's format
    #[arg(long, value_name = "FILE", allow_hyphen_values = true)]
    key: PathBuf,
    /// The TrustBinding's daemon id
    #[arg(long, value_name = "ID")]
    daemon: String,
    /// Its healthContract
    #[arg(long)]
    contract: String,
    /// Its sourceRuntime. {node} stands for the Node's name, which the reporter supplies
    #[arg(long)]
    runtime: String,
    /// How often to check and publish
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = positive)]
    every: Duration,
    /// How long the check may take before it is killed, and counts as failed
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = positive)]
    timeout: Duration,
    /// For this long, until the check first passes, a failure is warming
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
    /// Its witness: sha256- and 64 hex digits
    #[arg(long, value_name = "DIGEST", requires = "release")]
    witness: Option<String>,
    /// Its source commit
    #[arg(long, requires = "release")]
    commit: Option<String>,
    /// Its deployment id
    #[arg(long, value_name = "ID", requires = "release")]
    deployment: Option<String>,
    /// The check and its arguments. With none, the statement says only that this publisher is running
    #[arg(last = true)]
    check: Vec<OsString>,
}

fn positive(text: &str) -> Result<Duration, String> {
    Some(text.parse::<DurationString>()?.duration())
        .filter(|duration| !duration.is_zero())
        .ok_or("must be more than zero".into())
}

pub fn run(args: &Args) -> ExitCode {
    match publisher(args) {
        Ok(publisher) => publish(args, publisher).map_or_else(|error| fail(FAILURE, error), |()| ExitCode::SUCCESS),
        Err(error) => fail(BAD_INPUT, error),
    }
}

fn publisher(args: &Args) -> Result<Publisher> {
    let subject = Subject::new(&args.daemon, &args.contract, &args.runtime)?;
    let mut publisher = Publisher::new(SigningKey::load(&args.key)?, subject).socket(&args.socket).every(args.every);
    if let (Some(id), Some(witness), Some(commit)) = (&args.release, &args.witness, &args.commit) {
        publisher = publisher.release(Release::new(id, witness, commit)?);
    }
    Ok(args.deployment.iter().try_fold(publisher, |publisher, id| publisher.deployment(id))?)
}

fn publish(args: &Args, mut publisher: Publisher) -> Result<()> {
    let (runtime, checker) = (crate::runtime()?, Checker::new(args));
    if args.once {
        return Ok(publisher.publish_once(|| runtime.block_on(checker.check()))?);
    }
    let (retire, mut retired) = mpsc::unbounded_channel();
    let publisher = publisher.on_change(move |ending| match ending {
        Ok(()) => eprintln!("statements are being admitted"),
        Err(error @ PublishError::Refused(Refusal::IncarnationRetired)) => drop(retire.send(error.to_string())),
        Err(error) => eprintln!("{error}"),
    });
    runtime.block_on(async {
        tokio::select! {
            () = nodevouch_cluster::termination()? => Ok(()),
            // It would never be heard again. Its unit's restart makes a new incarnation.
            Some(why) = retired.recv() => bail!(why),
            Err(error) = publisher.run(|| checker.check()) => Err(error.into()),
        }
    })
}

struct Checker<'a> {
    args: &'a Args,
    warming_until: Cell<Option<Instant>>,
    last: Cell<Option<Health>>,
}

/// A check and whatever it has started, all of which are killed if it is dropped before it has ended.
struct Running(process::Child);

impl Drop for Running {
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
        match health.state {
            State::Active => self.warming_until.set(None),
            _ if self.warming_until.get().is_some_and(|until| Instant::now() < until) => health.state = State::Warming,
            _ => {}
        }
        if self.last.replace(Some(health.clone())).as_ref() != Some(&health) {
            eprintln!(
                "{}",
                printable(format!("the check says {}: {}", health.state, health.detail).trim_end_matches(": "), 1024)
            );
        }
        health
    }
}

/// What the check writes to standard error goes to our log. None of its output is signed.
async fn execute(program: &OsString, arguments: &[OsString]) -> io::Result<ExitStatus> {
    let mut command = process::Command::new(program);
    command.args(arguments).stdin(Stdio::null()).stdout(Stdio::null()).process_group(0);
    Running(command.spawn()?).0.wait().await
}
