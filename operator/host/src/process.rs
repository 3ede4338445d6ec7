//! Processes, held by pidfd. What is read from `/proc` counts only if the held process was still alive afterwards, so
//! a reused PID can never lend its facts to the process that had it before.

use std::{
    fs::{self, File, Metadata},
    io::{self, Read},
    os::{fd::OwnedFd, unix::fs::MetadataExt},
    path::PathBuf,
    task::{Context, Poll},
};

use nodevouch_api::Outcome;
use nodevouch_model::facts::{Confinement, Mounts, PidFile, Process, ProcessId};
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

use crate::{clock, fault, wake::readable};

/// Of a unit with no main process. Each root holds a descriptor.
const MAX_ROOTS: usize = 64;
const MAX_ANCESTORS: usize = 8;
/// More than any command line that can be declared.
const MAX_COMMAND_LINE: u64 = 1 << 20;

pub(crate) struct ProcessHandle {
    pub(crate) process: Process,
    pidfd: AsyncFd<OwnedFd>,
}

impl ProcessHandle {
    /// Nothing, if no such process is alive.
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
            let status = fs::read(format!("/proc/{pid}/status"))?;
            let status = String::from_utf8_lossy(&status);
            let process = Process {
                id: ProcessId { pid, start_ticks: stat.starttime },
                started: clock::from_ticks(stat.starttime),
                parent: stat.ppid.unsigned_abs(),
                command: stat.comm,
                uids: ids(&status, "Uid:")?,
                gids: ids(&status, "Gid:")?,
                confinement: confinement(&status),
            };
            Ok(process)
        })?;
        Ok(facts.map(|process| Self { process, pidfd }))
    }

    /// The kernel's name for what it is running, and the file itself. Nothing, if it has exited.
    pub(crate) fn executable(&self) -> Result<Option<(PathBuf, Metadata)>, Outcome> {
        let pid = self.process.id.pid;
        let link = format!("/proc/{pid}/exe");
        while_alive(pid, self.pidfd.get_ref(), || Ok((fs::read_link(&link)?, fs::metadata(&link)?)))
    }

    /// The file that it is running, even if that has no name any more.
    pub(crate) fn open_executable(&self) -> Result<Option<File>, Outcome> {
        let pid = self.process.id.pid;
        while_alive(pid, self.pidfd.get_ref(), || File::open(format!("/proc/{pid}/exe")))
    }

    pub(crate) fn arguments(&self) -> Result<Option<Vec<Vec<u8>>>, Outcome> {
        let pid = self.process.id.pid;
        while_alive(pid, self.pidfd.get_ref(), || {
            let mut line = Vec::new();
            File::open(format!("/proc/{pid}/cmdline"))?.take(MAX_COMMAND_LINE).read_to_end(&mut line)?;
            Ok(line.strip_suffix(&[0]).unwrap_or(&line).split(|byte| *byte == 0).map(Vec::from).collect())
        })
    }

    pub(crate) fn mounts(&self) -> Result<Option<Mounts>, Outcome> {
        let pid = self.process.id.pid;
        let table = while_alive(pid, self.pidfd.get_ref(), || fs::read(format!("/proc/{pid}/mountinfo")))?;
        Ok(table.and_then(|table| mounts(&String::from_utf8_lossy(&table))))
    }

    pub(crate) fn poll_exit(&self, context: &mut Context) -> Poll<()> {
        self.pidfd.poll_read_ready(context).map(drop)
    }
}

/// The live ones of `pids` whose parent is not among them, the oldest first.
pub(crate) fn roots(pids: &[u32]) -> Result<Vec<ProcessHandle>, Outcome> {
    let mut roots = Vec::new();
    for pid in pids {
        roots.extend(ProcessHandle::open(*pid)?.filter(|held| !pids.contains(&held.process.parent)));
        if roots.len() > MAX_ROOTS {
            let message =
                format!("the unit has no main process and over {MAX_ROOTS} process trees; give it a PIDFile=");
            return Err(Outcome::new(nodevouch_api::Reason::HostUnreadable, message));
        }
    }
    roots.sort_by_key(|held| (held.process.started, held.process.id.pid));
    Ok(roots)
}

/// The nearest first. They are not held, so they may explain a verdict and must not decide one.
pub(crate) fn ancestors(pid: u32) -> impl Iterator<Item = u32> {
    let parent = |pid: &u32| stat(*pid).ok().map(|stat| stat.ppid.unsigned_abs()).filter(|parent| *parent > 0);
    std::iter::successors(parent(&pid), parent).take(MAX_ANCESTORS)
}

pub(crate) fn all() -> impl Iterator<Item = u32> {
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// A process that has `id` as a user or a group.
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

pub(crate) fn runs_an_unlinked_file(pid: u32) -> bool {
    fs::metadata(format!("/proc/{pid}/exe")).is_ok_and(|file| file.nlink() == 0)
        || fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|link| {
            // On an overlay, a lower file that has been replaced keeps its links.
            link.as_os_str().as_encoded_bytes().ends_with(b" (deleted)")
                && fs::metadata(
                    PathBuf::from(format!("/proc/{pid}/root")).join(link.strip_prefix("/").unwrap_or(&link)),
                )
                .is_err()
        })
}

fn while_alive<T>(pid: u32, pidfd: &OwnedFd, read: impl FnOnce() -> io::Result<T>) -> Result<Option<T>, Outcome> {
    let value = read();
    // A large process takes a while to die, and its pidfd speaks only at the end.
    let exiting = stat(pid).is_ok_and(|stat| stat.flags & StatFlags::PF_EXITING.bits() != 0);
    let exited = rustix::event::poll(&mut [PollFd::new(pidfd, PollFlags::IN)], Some(&Timespec::default()));
    match (exited, value) {
        (Ok(ready), _) if ready > 0 || exiting => Ok(None),
        (Ok(_), Ok(value)) => Ok(Some(value)),
        (Err(error), _) => Err(fault(format_args!("process {pid}"), error)),
        (_, Err(error)) => Err(fault(format_args!("/proc/{pid}"), error)),
    }
}

pub(crate) fn stat(pid: u32) -> io::Result<Stat> {
    Stat::from_read(&fs::read(format!("/proc/{pid}/stat"))?[..]).map_err(io::Error::other)
}

/// procfs refuses the whole file when the process's name is not UTF-8, as happens when the kernel cuts it short.
pub(crate) fn ids(status: &str, label: &str) -> io::Result<[u32; 4]> {
    match field(status, label).split_whitespace().map_while(|id| id.parse().ok()).collect::<Vec<u32>>()[..] {
        [real, effective, saved, file_system] => Ok([effective, real, saved, file_system]),
        _ => Err(io::Error::other(format!("its status has no {label} line"))),
    }
}

fn field<'a>(status: &'a str, label: &str) -> &'a str {
    status.lines().find_map(|line| line.strip_prefix(label)).unwrap_or_default().trim()
}

/// What the kernel does not show counts as unconfined.
pub(crate) fn confinement(status: &str) -> Confinement {
    let capabilities = |label| u64::from_str_radix(field(status, label), 16).unwrap_or(u64::MAX);
    Confinement {
        no_new_privileges: field(status, "NoNewPrivs:") == "1",
        seccomp: field(status, "Seccomp:") == "2",
        bounding: capabilities("CapBnd:"),
        ambient: capabilities("CapAmb:"),
        umask: u32::from_str_radix(field(status, "Umask:"), 8).unwrap_or(0),
    }
}

pub(crate) fn mounts(table: &str) -> Option<Mounts> {
    // The last at a path is the topmost. Each gives the directory that was mounted, and whether it is read-only.
    let at = |path: &str| {
        table.lines().rev().find_map(|line| match line.split(' ').skip(3).take(3).collect::<Vec<_>>()[..] {
            [source, point, options] if point == path => Some((source, options.starts_with("ro"))),
            _ => None,
        })
    };
    let homes = ["/home", "/root", "/run/user", "/var/home"];
    Some(Mounts {
        root_read_only: at("/")?.1,
        home_read_only: homes.into_iter().filter_map(at).any(|(_, read_only)| read_only),
        // A recent systemd may mount a tmpfs of its own in place of a directory.
        private_tmp: ["/tmp", "/var/tmp"].into_iter().all(|path| at(path).is_some())
            || at("/tmp").is_some_and(|(source, _)| source.contains("systemd-private")),
    })
}

/// The live process that a PID file names.
pub(crate) fn named_by(file: &PidFile) -> Result<Option<ProcessHandle>, Outcome> {
    if let PidFile::Names { pid, .. } = file { ProcessHandle::open(*pid) } else { Ok(None) }
}
