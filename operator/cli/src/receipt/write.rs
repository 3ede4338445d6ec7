//! `nodevouch receipt write`: writes a receipt from a unit's hook, for a daemon that cannot write its own.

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

use super::peek::peek;
use crate::exit::{BAD_INPUT, FAILURE, fail};

/// The programs that a main process may still be running between its fork and its exec.
const LAUNCHERS: [&str; 4] = ["systemd", "systemd-executor", "supervise-daemon", "start-stop-daemon"];
const POLL_INTERVAL: Duration = Duration::from_millis(5);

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
    #[arg(long)]
    stopped: bool,
    /// The signal that stopped the daemon. Without systemd it is required, and asserts that the stop was graceful
    #[arg(long, value_name = "NAME")]
    signal: Option<String>,
}

pub fn run(args: &Args) -> ExitCode {
    // `Some` if PATH is a shutdown receipt.
    let active = active_path(&args.path);
    let path = active.as_ref().unwrap_or(&args.path);
    let receipt = if args.stopped || active.is_some() {
        if args.signal.is_none() && env::var_os("SERVICE_RESULT").is_none() {
            return fail(BAD_INPUT, "nothing says how the daemon ended; run this as ExecStopPost=, or give --signal");
        }
        shutdown_receipt(args, path)
    } else if let Some(pid) = args.pid.and_then(Pid::from_raw) {
        startup_receipt(args, pid).map(Some)
    } else {
        return fail(BAD_INPUT, "give --pid, or --stopped");
    };
    let written = match receipt {
        Ok(Some(receipt)) => write_as_owner(&receipt, path),
        Ok(None) => Ok(()),
        Err(error) => Err(error),
    };
    match written {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => fail(FAILURE, error),
    }
}

fn write_as_owner(receipt: &Receipt, path: &Path) -> Result<()> {
    become_owner(path)?;
    Ok(receipt.write(path)?)
}

/// Waits until process `pid` has executed the daemon, and then makes its startup receipt.
fn startup_receipt(args: &Args, pid: Pid) -> Result<Receipt> {
    let deadline = Instant::now() + args.timeout.duration();
    let link = format!("/proc/{pid}/exe");
    let file_id = |path: &Path| fs::metadata(path).map(|file| (file.dev(), file.ino()));
    let wanted = args
        .executable
        .as_ref()
        .map(|path| file_id(path).with_context(|| format!("cannot find {path:?}")))
        .transpose()?;
    // Returns what the process runs, if that is not yet the daemon. An error is worth a retry: until the process has
    // changed user and executed, ProtectProc= may hide it, or its link may not be ours to read.
    let other_program = || -> io::Result<Option<PathBuf>> {
        let running = fs::read_link(&link)?;
        let name = running.file_name().unwrap_or_default().to_string_lossy();
        let is_daemon = match wanted {
            Some(wanted) => file_id(Path::new(&link))? == wanted,
            None => !LAUNCHERS.contains(&name.trim_end_matches(" (deleted)")),
        };
        Ok((!is_daemon).then_some(running))
    };
    loop {
        ensure!(rustix::process::test_kill_process(pid) != Err(Errno::SRCH), "process {pid} has exited");
        match other_program() {
            Ok(None) => return Ok(Receipt::of_process(pid.as_raw_pid().unsigned_abs(), &args.daemon, &args.version)?),
            _ if Instant::now() < deadline => std::thread::sleep(POLL_INTERVAL),
            Ok(Some(running)) => bail!("process {pid} still runs {running:?}, and not the daemon"),
            Err(error) => bail!(
                "cannot read {link}: {error}; if the daemon hides itself from its own user, prefix this command with +"
            ),
        }
    }
}

/// Makes the shutdown receipt that ends the startup receipt at `active`.
///
/// `None` if the stop was not graceful, or if that startup receipt is of another run. Neither is a failure of the hook.
fn shutdown_receipt(args: &Args, active: &Path) -> Result<Option<Receipt>> {
    let variable = |name| env::var(name).unwrap_or_default();
    let result = variable("SERVICE_RESULT");
    let killed_by = (variable("EXIT_CODE") == "killed").then(|| variable("EXIT_STATUS"));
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
    // A mismatch is not an error, because a failed hook would make systemd mark a good stop as failed.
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

/// Whether the startup receipt was written before the unit's current activation began.
///
/// systemd does not tell a stop hook which process has ended. But it makes a link to each activation's id as that
/// activation begins, so the link's time can be compared with the receipt's.
fn is_from_an_earlier_activation(active: &Path) -> bool {
    let id = env::var_os("INVOCATION_ID").map(PathBuf::from);
    let mut links = fs::read_dir("/run/systemd/units").into_iter().flatten().flatten();
    let ours = links.find(|link| id.is_some() && fs::read_link(link.path()).ok() == id);
    let began = ours.and_then(|link| link.metadata().and_then(|link| link.modified()).ok());
    fs::metadata(active).and_then(|file| file.modified()).is_ok_and(|written| Some(written) < began)
}

/// If run as root, switches to the owner of the receipt's directory. A receipt must belong to its daemon's user, and it
/// is unsafe for root to write in a directory that another user controls.
fn become_owner(path: &Path) -> Result<()> {
    let parent = std::path::absolute(path)?.parent().map(fs::metadata);
    let Some(Ok(directory)) = parent.filter(|_| rustix::process::geteuid().is_root()) else { return Ok(()) };
    if directory.uid() != 0 {
        let uid = Uid::from_raw(directory.uid());
        let gid = Gid::from_raw(directory.gid());
        let dropped = thread::set_thread_groups(&[])
            .and_then(|()| thread::set_thread_res_gid(gid, gid, gid))
            .and_then(|()| thread::set_thread_res_uid(uid, uid, uid));
        dropped
            .with_context(|| format!("cannot become uid {}, who owns the directory of {path:?}", directory.uid()))?;
    }
    Ok(())
}
