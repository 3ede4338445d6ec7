//! Reads processes from `/proc`, and holds each by a pidfd.
//!
//! What is read counts only if the pidfd shows that the process was still alive afterwards. So the facts of a process
//! that has reused a PID are never taken for those of the process that had it before.

use std::{
    collections::BTreeSet,
    fs::{self, File, Metadata},
    io::{self, Read},
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    task::{Context, Poll},
};

use nodevouch_api::Outcome;
use nodevouch_model::facts::{Mounts, PidFile, Process, ProcessId};
use procfs::{
    FromRead,
    process::{Stat, StatFlags},
};
use rustix::{
    event::{PollFd, PollFlags, Timespec},
    io::Errno,
    process::{Pid, PidfdFlags},
};
use tokio::io::unix::AsyncFd;

use crate::{
    clock,
    fault::fault,
    fd::readable,
    hung::Call,
    mountinfo,
    proc_status::{activity, confinement, field, ids},
};

/// How many process trees a unit with no main process may have. The root of each takes a file descriptor.
const MAX_ROOTS: usize = 64;
/// A sandbox sets a lower limit on file descriptors so that its process can open nothing more.
const LEAST_REAL_LIMIT: u64 = 16;
const MAX_ANCESTORS: usize = 8;
/// How much of a command line is read. This is more than any that can be declared.
const MAX_COMMAND_LINE: u64 = 1 << 20;

/// A process's facts, and the pidfd that ties later reads to that same process.
pub(crate) struct ProcessHandle {
    pub(crate) process: Process,
    pidfd: AsyncFd<OwnedFd>,
}

impl ProcessHandle {
    /// Opens and reads a process. `None` if no process with this id is alive.
    pub(crate) fn open(pid: u32) -> Result<Option<Self>, Outcome> {
        let Some(raw) = i32::try_from(pid).ok().and_then(Pid::from_raw) else { return Ok(None) };
        let pidfd = match rustix::process::pidfd_open(raw, PidfdFlags::empty()) {
            // The last two mean that the number is a thread's.
            Err(Errno::SRCH | Errno::INVAL | Errno::NOENT) => return Ok(None),
            opened => opened.map_err(io::Error::from).and_then(readable),
        };
        let pidfd = pidfd.map_err(|error| fault(format_args!("process {pid}"), error))?;
        let facts = while_alive(pid, pidfd.get_ref(), || {
            let stat = stat(pid)?;
            let status = fs::read(directory_given(pid, Some(&stat)).join("status"))?;
            let status = String::from_utf8_lossy(&status);
            let (state, context_switches) = activity(&status);
            let process = Process {
                id: ProcessId { pid, start_ticks: stat.starttime },
                started: clock::from_ticks(stat.starttime),
                parent: stat.ppid.unsigned_abs(),
                command: stat.comm,
                uids: ids(&status, "Uid:")?,
                gids: ids(&status, "Gid:")?,
                confinement: confinement(&status),
                state,
                context_switches,
            };
            Ok(process)
        })?;
        Ok(facts.map(|process| Self { process, pidfd }))
    }

    /// Returns the kernel's name for the process's executable, and that file's metadata. `None` if the process has
    /// exited.
    pub(crate) fn executable(&self) -> Result<Option<(PathBuf, Metadata)>, Outcome> {
        let pid = self.process.id.pid;
        while_alive(pid, self.pidfd.get_ref(), || executable(pid))
    }

    /// Opens the process's executable, even if the file has been deleted. `None` if the process has exited.
    pub(crate) fn open_executable(&self) -> Result<Option<File>, Outcome> {
        self.read("exe", |path| File::open(path))
    }

    /// Returns the command line, from `argv[0]` on. `None` if the process has exited.
    pub(crate) fn arguments(&self) -> Result<Option<Vec<String>>, Outcome> {
        self.read("cmdline", |path| {
            let mut line = Vec::new();
            File::open(path)?.take(MAX_COMMAND_LINE).read_to_end(&mut line)?;
            let line = String::from_utf8_lossy(&line);
            Ok(line.strip_suffix('\0').unwrap_or(&line).split('\0').map(String::from).collect())
        })
    }

    /// Reads the process's mounts. `None` if the process has exited, or has no mount at `/`.
    pub(crate) fn mounts(&self) -> Result<Option<Mounts>, Outcome> {
        Ok(self.text("mountinfo")?.and_then(|table| mountinfo::mounts(&table)))
    }

    /// Returns the limit on the process's file descriptors, if it has used them all.
    pub(crate) fn exhausted_descriptors(&self) -> Result<Option<u64>, Outcome> {
        let limit =
            self.text("limits")?.and_then(|limits| field(&limits, "Max open files").split(' ').next()?.parse().ok());
        let slots: Option<u64> = self.text("status")?.and_then(|status| field(&status, "FDSize:").parse().ok());
        // The descriptors are counted only if the table is large enough to hold them all.
        let Some(limit) = limit.filter(|limit| *limit >= LEAST_REAL_LIMIT && slots >= Some(*limit)) else {
            return Ok(None);
        };
        let used = self.read("fd", |path| {
            let numbers =
                fs::read_dir(path)?.flatten().filter_map(|entry| entry.file_name().to_str()?.parse::<u64>().ok());
            // They come in order, so counting stops at the first that is free.
            Ok(numbers.zip(0..limit).take_while(|(number, expected)| number == expected).count() as u64)
        })?;
        Ok(used.filter(|used| *used == limit))
    }

    /// Returns the text of a file in the process's directory in `/proc`. `None` if the process has exited.
    pub(crate) fn text(&self, name: &str) -> Result<Option<String>, Outcome> {
        self.read(name, |path| Ok(String::from_utf8_lossy(&fs::read(path)?).into_owned()))
    }

    /// Runs `read` on the path of a file in the process's directory. Some of those block if the process is stuck.
    pub(crate) fn read<T>(&self, name: &str, read: impl FnOnce(&Path) -> io::Result<T>) -> Result<Option<T>, Outcome> {
        let pid = self.process.id.pid;
        while_alive(pid, self.pidfd.get_ref(), || {
            let path = directory(pid).join(name);
            Call::begin(&path).and_then(|_call| read(&path))
        })
    }

    /// Ready once the process has exited.
    pub(crate) fn poll_exit(&self, context: &mut Context) -> Poll<()> {
        self.pidfd.poll_read_ready(context).map(drop)
    }
}

/// Opens the roots of the process trees in `pids`: the live processes whose parent is not among them. The oldest comes
/// first.
pub(crate) fn roots(pids: &[u32]) -> Result<Vec<ProcessHandle>, Outcome> {
    let mut roots = Vec::new();
    for pid in pids {
        roots.extend(ProcessHandle::open(*pid)?.filter(|handle| !pids.contains(&handle.process.parent)));
        if roots.len() > MAX_ROOTS {
            let message =
                format!("the unit has no main process and over {MAX_ROOTS} process trees; give it a PIDFile=");
            return Err(Outcome::new(nodevouch_api::Reason::HostUnreadable, message));
        }
    }
    roots.sort_by_key(|handle| (handle.process.started, handle.process.id.pid));
    Ok(roots)
}

/// Returns the PIDs of a process's ancestors, the nearest first. No pidfd holds them, so they may explain a verdict but
/// must not decide one.
pub(crate) fn ancestors(pid: u32) -> impl Iterator<Item = u32> {
    let parent = |pid: &u32| stat(*pid).ok().map(|stat| stat.ppid.unsigned_abs()).filter(|parent| *parent > 0);
    std::iter::successors(parent(&pid), parent).take(MAX_ANCESTORS)
}

/// Returns every PID in `/proc`.
pub(crate) fn all() -> impl Iterator<Item = u32> {
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// Finds a process that has `id` as one of its user or group ids.
pub(crate) fn with_id(id: u32) -> Result<Option<u32>, Outcome> {
    for pid in all() {
        let status = match fs::read(format!("/proc/{pid}/status")) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                return Err(fault(format_args!("/proc/{pid}"), error));
            }
            status => String::from_utf8_lossy(&status.unwrap_or_default()).into_owned(),
        };
        let mut ids =
            ["Uid:", "Gid:", "Groups:"].into_iter().flat_map(|label| field(&status, label).split_whitespace());
        if ids.any(|found| found.parse() == Ok(id)) {
            return Ok(Some(pid));
        }
    }
    Ok(None)
}

/// Runs `read`, and returns its result only if the process is still alive afterwards. `None` if it has exited or is
/// exiting.
fn while_alive<T>(pid: u32, pidfd: &OwnedFd, read: impl FnOnce() -> io::Result<T>) -> Result<Option<T>, Outcome> {
    let value = read();
    // A large process takes a while to exit, and its pidfd becomes readable only at the end.
    let exiting = stat(pid).is_ok_and(|stat| is_exiting(&stat)) && surviving_thread(pid).is_none();
    let exited = rustix::event::poll(&mut [PollFd::new(pidfd, PollFlags::IN)], Some(&Timespec::default()));
    match (exited, value) {
        (Ok(ready), _) if ready > 0 || exiting => Ok(None),
        (Ok(_), Ok(value)) => Ok(Some(value)),
        (Err(error), _) => Err(fault(format_args!("process {pid}"), error)),
        (_, Err(error)) => Err(fault(format_args!("/proc/{pid}"), error)),
    }
}

pub(crate) fn stat(pid: u32) -> io::Result<Stat> {
    stat_in(Path::new(&format!("/proc/{pid}")))
}

fn stat_in(directory: &Path) -> io::Result<Stat> {
    let path = directory.join("stat");
    let _call = Call::begin(&path)?;
    Stat::from_read(&fs::read(path)?[..]).map_err(io::Error::other)
}

fn is_exiting(thread: &Stat) -> bool {
    thread.flags & StatFlags::PF_EXITING.bits() != 0
}

/// Returns the directory of the process's oldest thread that is not exiting, and is not about to.
fn surviving_thread(pid: u32) -> Option<PathBuf> {
    const SIGKILL_PENDING: u64 = 1 << 8;
    let mut threads = fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten().map(|entry| entry.path());
    threads.find(|thread| stat_in(thread).is_ok_and(|stat| !is_exiting(&stat) && stat.signal & SIGKILL_PENDING == 0))
}

/// Returns the processes that any of a process's threads has started.
pub(crate) fn children(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists: String = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    lists.split_whitespace().filter_map(|pid| pid.parse().ok()).collect()
}

/// Returns a process and all its descendants. `None` if the kernel does not list a process's children.
pub(crate) fn with_descendants(pid: u32) -> Option<Vec<u32>> {
    fs::metadata("/proc/thread-self/children").ok()?;
    let mut found = BTreeSet::new();
    let mut pending = vec![pid];
    while let Some(pid) = pending.pop() {
        if found.insert(pid) {
            pending.extend(children(pid));
        }
    }
    Some(found.into_iter().collect())
}

/// Returns the directory in `/proc` that describes a process. Once its main thread has exited, only another thread's
/// directory still shows its executable, its files and its state.
pub(crate) fn directory(pid: u32) -> PathBuf {
    directory_given(pid, stat(pid).ok().as_ref())
}

/// Like [`directory`], for a caller that has just read the process's `stat`.
fn directory_given(pid: u32, stat: Option<&Stat>) -> PathBuf {
    let other = stat.filter(|stat| is_exiting(stat)).and_then(|_| surviving_thread(pid));
    other.unwrap_or_else(|| format!("/proc/{pid}").into())
}

/// Returns the kernel's name for a process's executable, and that file's metadata.
pub(crate) fn executable(pid: u32) -> io::Result<(PathBuf, Metadata)> {
    let link = directory(pid).join("exe");
    let _call = Call::begin(&link)?;
    Ok((fs::read_link(&link)?, fs::metadata(&link)?))
}

/// Opens the process that a PID file names. `None` if it names none that is alive.
pub(crate) fn named_by(file: &PidFile) -> Result<Option<ProcessHandle>, Outcome> {
    if let PidFile::Names { pid, .. } = file { ProcessHandle::open(*pid) } else { Ok(None) }
}
