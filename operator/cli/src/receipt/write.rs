//! `nodevouch receipt write`.

use std::{
    env, fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use nodevouch_api::DurationString;
use nodevouch_evidence::receipt::{Name, Receipt, WriteError, active_path};
use rustix::{
    io::Errno,
    process::{Gid, Pid, Uid},
    thread,
};

use super::peek;
use crate::{BAD_INPUT, FAILURE, fail};

/// What a main process is still running between its fork and its exec.
const LAUNCHERS: [&str; 4] = ["systemd", "systemd-executor", "supervise-daemon", "start-stop-daemon"];
const GLANCE: Duration = Duration::from_millis(5);

#[derive(clap::Args)]
pub struct Args {
    /// The startup receipt, in a directory that belongs to the daemon's user
    path: PathBuf,
    /// The daemon's name, as its StartupReceipt has it
    #[arg(long, value_name = "NAME")]
    daemon: String,
    /// The daemon's main process. With --stopped, the one that has ended
    #[arg(long, value_parser = clap::value_parser!(i32).range(1..))]
    pid: Option<i32>,
    /// The version to state
    #[arg(long, default_value = "")]
    version: String,
    /// Wait until the process runs this file, for a unit whose command execs the daemon
    #[arg(long, value_name = "PATH")]
    executable: Option<PathBuf>,
    /// How long to wait for the process to run the daemon
    #[arg(long, value_name = "DURATION", default_value = "10s")]
    timeout: DurationString,
    /// Write the shutdown receipt beside PATH, unless systemd says that the stop went wrong. A PATH that ends in
    /// stopped.json means the same
    #[arg(long, alias = "stop")]
    stopped: bool,
    /// The signal that stopped it. Without systemd it must be given, and is your word that the stop was graceful
    #[arg(long, value_name = "NAME")]
    signal: Option<String>,
}

pub fn run(args: &Args) -> ExitCode {
    let active = active_path(&args.path);
    let receipt = match (args.stopped || active.is_some(), args.pid.and_then(Pid::from_raw)) {
        (true, _) if args.signal.is_none() && env::var_os("SERVICE_RESULT").is_none() => {
            return fail(BAD_INPUT, "nothing says how the daemon ended; run this as ExecStopPost=, or give --signal");
        }
        (true, _) => shutdown(args, active.as_ref().unwrap_or(&args.path)),
        (false, Some(pid)) => startup(args, pid).map(Some),
        (false, None) => return fail(BAD_INPUT, "give --pid, or --stopped"),
    };
    let path = active.as_ref().unwrap_or(&args.path);
    let write = |receipt: Receipt| become_owner(path).and_then(|()| Ok(receipt.write(path)?));
    receipt
        .and_then(|receipt| receipt.map_or(Ok(()), write))
        .map_or_else(|error| fail(FAILURE, error), |()| ExitCode::SUCCESS)
}

fn startup(args: &Args, pid: Pid) -> Result<Receipt> {
    let (deadline, link) = (Instant::now() + args.timeout.duration(), format!("/proc/{pid}/exe"));
    let id = |path: &Path| fs::metadata(path).map(|file| (file.dev(), file.ino()));
    let wanted =
        args.executable.as_ref().map(|path| id(path).with_context(|| format!("cannot find {path:?}"))).transpose()?;
    // Until it has changed user and executed, ProtectProc= may hide it, or it may not be ours to read.
    let waiting_for = || -> io::Result<Option<PathBuf>> {
        let running = fs::read_link(&link)?;
        let name = running.file_name().unwrap_or_default().to_string_lossy();
        let is_daemon = match wanted {
            Some(wanted) => id(Path::new(&link))? == wanted,
            None => !LAUNCHERS.contains(&name.trim_end_matches(" (deleted)")),
        };
        Ok((!is_daemon).then_some(running))
    };
    loop {
        ensure!(rustix::process::test_kill_process(pid) != Err(Errno::SRCH), "process {pid} has exited");
        match waiting_for() {
            Ok(None) => return Ok(Receipt::of_process(pid.as_raw_pid().unsigned_abs(), &args.daemon, &args.version)?),
            _ if Instant::now() < deadline => std::thread::sleep(GLANCE),
            Ok(Some(running)) => bail!("process {pid} still runs {running:?}, and not the daemon"),
            Err(error) => bail!(
                "cannot read {link}: {error}; if the daemon hides itself from its own user, prefix this command with +"
            ),
        }
    }
}

/// Nothing, if the stop was not graceful. That is no failure of the hook.
fn shutdown(args: &Args, active: &Path) -> Result<Option<Receipt>> {
    let variable = |name| env::var(name).unwrap_or_default();
    let (result, killed_by) =
        (variable("SERVICE_RESULT"), Some(variable("EXIT_STATUS")).filter(|_| variable("EXIT_CODE") == "killed"));
    // With KillSignal= or SuccessExitStatus=, systemd can call even a SIGKILL a success.
    if !["", "success"].contains(&&*result)
        || killed_by.as_deref() == Some("KILL")
        || args.signal.as_deref() == Some("SIGKILL")
    {
        eprintln!("the stop was not graceful, so no shutdown receipt is written");
        return Ok(None);
    }
    ensure!(
        result.is_empty() || env::var_os("EXIT_CODE").is_some(),
        "the main process has not ended; run this as ExecStopPost="
    );
    // A failure here would mark a good stop as failed.
    let is_this_run = |startup: &Receipt| {
        startup.name == Name::Daemon(args.daemon.clone())
            && args.pid.is_none_or(|pid| pid.unsigned_abs() == startup.process_id)
            && !is_from_an_earlier_activation(active)
    };
    let signal = args.signal.clone().or(killed_by.map(|name| format!("SIG{name}")));
    match peek(active).ok().filter(is_this_run).map(|startup| startup.stopped(signal.as_deref().unwrap_or("none"))) {
        None | Some(Err(WriteError::NotStarted)) => {
            eprintln!("{active:?} is not the receipt of the run that has ended, so no shutdown receipt is written");
            Ok(None)
        }
        Some(shutdown) => Ok(Some(shutdown?)),
    }
}

/// systemd does not tell a stop hook which process has ended. It does keep a link to each activation's id, made as that began.
fn is_from_an_earlier_activation(active: &Path) -> bool {
    let id = env::var_os("INVOCATION_ID").map(PathBuf::from);
    let mut links = fs::read_dir("/run/systemd/units").into_iter().flatten().flatten();
    let ours = links.find(|link| id.is_some() && fs::read_link(link.path()).ok() == id);
    let began = ours.and_then(|link| link.metadata().and_then(|link| link.modified()).ok());
    fs::metadata(active).and_then(|file| file.modified()).is_ok_and(|written| Some(written) < began)
}

/// A receipt must belong to its daemon's user, and root has no business writing in a directory that another controls.
fn become_owner(path: &Path) -> Result<()> {
    let parent = std::path::absolute(path)?.parent().map(fs::metadata);
    let Some(Ok(directory)) = parent.filter(|_| rustix::process::geteuid().is_root()) else { return Ok(()) };
    if directory.uid() != 0 {
        let (uid, gid) = (Uid::from_raw(directory.uid()), Gid::from_raw(directory.gid()));
        let dropped = thread::set_thread_groups(&[])
            .and_then(|()| thread::set_thread_res_gid(gid, gid, gid))
            .and_then(|()| thread::set_thread_res_uid(uid, uid, uid));
        dropped
            .with_context(|| format!("cannot become uid {}, who owns the directory of {path:?}", directory.uid()))?;
    }
    Ok(())
}
