//! Gives up the reporter's privileges, so that it can read the host and cannot change it.
//!
//! systemd lets UID 0 restart units even with no capability, so root is given up altogether. Kubernetes grants
//! capabilities only to root, so the process starts as root and changes its account itself. It keeps the two
//! capabilities that let it read. `SYS_PTRACE` would also let it take over any process, which the seccomp filter
//! prevents.

use std::collections::BTreeMap;

use rustix::{
    process::{Gid, Uid},
    thread::{self, CapabilitySet, CapabilitySets},
};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use crate::error::Error;

/// `nobody`. The system bus drops a client whose UID the host does not know.
const NOBODY: u32 = 65534;

/// The system calls that fail with `EPERM`.
const DENIED: [libc::c_long; 13] = [
    libc::SYS_execve,
    libc::SYS_execveat,
    libc::SYS_ptrace,
    libc::SYS_process_vm_readv,
    libc::SYS_process_vm_writev,
    libc::SYS_pidfd_getfd,
    libc::SYS_open_by_handle_at,
    libc::SYS_kill,
    libc::SYS_pidfd_send_signal,
    libc::SYS_setns,
    libc::SYS_unshare,
    libc::SYS_userfaultfd,
    libc::SYS_io_uring_setup,
];

/// Confines the calling thread, and the threads that it starts from now on.
pub(crate) fn reporter() -> Result<(), Error> {
    drop_privileges().map_err(Error::Privileges)?;
    filter_system_calls().map_err(Error::Seccomp)
}

/// Confines the helper. It stays root, which owns the sockets of the runtime and of systemd, and keeps no capability.
pub(crate) fn helper() -> Result<(), Error> {
    let none = CapabilitySet::empty();
    let dropped =
        thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none });
    dropped.map_err(Error::Privileges)?;
    filter_system_calls().map_err(Error::Seccomp)
}

/// Changes from root to `nobody`, and drops every capability but `SYS_PTRACE` and `DAC_READ_SEARCH`.
fn drop_privileges() -> rustix::io::Result<()> {
    if rustix::process::geteuid().is_root() || rustix::process::getuid().is_root() {
        let uid = Uid::from_raw(NOBODY);
        let gid = Gid::from_raw(NOBODY);
        thread::set_keep_capabilities(true)?;
        thread::set_thread_groups(&[])?;
        thread::set_thread_res_gid(gid, gid, gid)?;
        thread::set_thread_res_uid(uid, uid, uid)?;
        thread::set_keep_capabilities(false)?;
    }
    let kept = thread::capabilities(None)?.permitted & (CapabilitySet::SYS_PTRACE | CapabilitySet::DAC_READ_SEARCH);
    thread::set_capabilities(
        None,
        CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() },
    )
}

/// Installs the seccomp filter, which also sets `no_new_privs`.
fn filter_system_calls() -> Result<(), seccompiler::Error> {
    let mut denied = DENIED.to_vec();
    if cfg!(target_arch = "x86_64") {
        // The x32 ABI passes for x86-64 in a filter, with the same calls under other numbers.
        denied.extend(DENIED.into_iter().chain([520, 521, 539, 540, 545]).map(|call| call | 0x4000_0000));
    }
    let rules: BTreeMap<_, _> = denied.into_iter().map(|call| (call, Vec::new())).collect();
    let refuse = SeccompAction::Errno(libc::EPERM.unsigned_abs());
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refuse, std::env::consts::ARCH.try_into()?)?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}

#[cfg(test)]
mod tests {
    use std::{io::ErrorKind, process::Command};

    use rustix::{
        io::Errno,
        process::{PidfdFlags, PidfdGetfdFlags},
    };

    use super::*;

    #[test]
    fn a_confined_thread_cannot_run_a_program_signal_a_process_or_take_its_files() {
        let attempts = || {
            let me = rustix::process::getpid();
            let pidfd = rustix::process::pidfd_open(me, PidfdFlags::empty()).unwrap();
            (
                Command::new("/bin/sh").args(["-c", ":"]).status().map(drop).map_err(|error| error.kind()),
                rustix::process::test_kill_process(me),
                rustix::process::pidfd_getfd(&pidfd, 1, PidfdGetfdFlags::empty()).map(drop),
            )
        };
        let (executed, signalled, _) = attempts();
        assert_eq!((executed, signalled), (Ok(()), Ok(())));
        let confined = std::thread::spawn(move || {
            reporter().unwrap();
            assert!(!rustix::process::geteuid().is_root());
            attempts()
        });
        assert_eq!(confined.join().unwrap(), (Err(ErrorKind::PermissionDenied), Err(Errno::PERM), Err(Errno::PERM)));
    }
}
