//! Boots a node: `nodevouch-lab` enters new namespaces, mounts the node's file systems, and executes its init.
//!
//! The kernel is the machine's. A node sees its settings read-only, and has no capability for its clock, its modules, its
//! audit system or a reboot.

use std::{
    env,
    ffi::CString,
    fs,
    os::unix::{fs::symlink, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use rustix::{
    fs::{CWD, FileType, Mode},
    mount::{self, MountFlags, MountPropagationFlags, UnmountFlags},
    thread::{CapabilitySet, remove_capability_from_bounding_set},
};

use super::{
    cgroups,
    init::{Init, init_record},
};
use crate::{shell::Run, state::Process};

/// The kubelet writes these unless they already have its values, so each node gets files that do.
const KUBELET_SETTINGS: [(&str, &str); 6] = [
    ("vm/overcommit_memory", "1"),
    ("vm/panic_on_oom", "0"),
    ("kernel/panic", "10"),
    ("kernel/panic_on_oops", "1"),
    ("kernel/keys/root_maxkeys", "1000000"),
    ("kernel/keys/root_maxbytes", "25000000"),
];
const DEVICES: [(&str, u32, u32); 6] =
    [("null", 1, 3), ("zero", 1, 5), ("full", 1, 7), ("random", 1, 8), ("urandom", 1, 9), ("tty", 5, 0)];

/// Joins the node's cgroups, and goes on as [`boot`] in new namespaces that are rooted there.
pub fn isolate(init: Init, node: &Path, rootfs: &Path, cgroups: &[PathBuf]) -> Result<()> {
    for cgroup in cgroups {
        fs::write(cgroup.join("cgroup.procs"), "0").with_context(|| format!("cannot join {}", cgroup.display()))?;
    }
    let mut unshare = Command::new("unshare");
    unshare.words("--pid --mount --net --uts --ipc --cgroup --fork --kill-child").arg(env::current_exe()?);
    Err(unshare.args(["boot", init.argument()]).arg(node).arg(rootfs).exec()).context("cannot run unshare")
}

/// Mounts the node's file systems, drops the capabilities that would reach the machine, and executes init.
pub fn boot(init: Init, node: &Path, rootfs: &Path) -> Result<()> {
    ensure!(std::process::id() == 1, "only the first process of a node's namespaces may boot it");
    let name = node.file_name().and_then(|name| name.to_str()).context("the node has no name")?;
    // /proc is still the machine's, and shows the PID by which the lab knows us.
    let outer_pid = fs::read_link("/proc/self")?.to_string_lossy().parse()?;
    Process::find(outer_pid)?.save(&init_record(node.parent().unwrap_or(node), name))?;
    let hierarchies = cgroups::hierarchies()?;

    env::set_current_dir(node)?;
    fs::create_dir_all("work")?;
    mount_new("overlay", "root", &format!("lowerdir={},upperdir=upper,workdir=work", rootfs.display()))?;
    env::set_current_dir("root")?;
    // An overlay cannot be the upper layer of another.
    for directory in ["containerd", "kubelet"] {
        let outside = node.join(directory);
        let inside = Path::new("var/lib").join(directory);
        [&outside, &inside].into_iter().try_for_each(fs::create_dir_all)?;
        mount::mount_bind(outside, inside)?;
    }
    mount_new("tmpfs", "run", "mode=755")?;
    mount_proc()?;
    mount_sys(&hierarchies)?;
    mount_dev()?;
    rustix::system::sethostname(name.as_bytes())?;
    rustix::process::pivot_root(".", ".")?;
    mount::unmount(".", UnmountFlags::DETACH)?;
    env::set_current_dir("/")?;
    mount::mount_change("/", MountPropagationFlags::SHARED | MountPropagationFlags::REC)?;

    use CapabilitySet as Cap;
    for capability in [Cap::SYS_TIME, Cap::SYS_MODULE, Cap::SYS_BOOT, Cap::SYS_RAWIO, Cap::AUDIT_CONTROL, Cap::SYSLOG] {
        remove_capability_from_bounding_set(capability)?;
    }
    Err(Command::new(init.program()).env_clear().env("container", "lab").exec()).context("cannot run init")
}

fn mount_new(kind: &str, at: impl AsRef<Path>, options: &str) -> Result<()> {
    let at = at.as_ref();
    let options = CString::new(options)?;
    fs::create_dir_all(at)?;
    mount::mount(kind, at, kind, MountFlags::empty(), &*options)
        .with_context(|| format!("cannot mount {kind} at {}", at.display()))
}

fn make_read_only(at: &str) -> Result<()> {
    Ok(mount::mount_remount(at, MountFlags::BIND | MountFlags::RDONLY, "")?)
}

fn mount_proc() -> Result<()> {
    mount_new("proc", "proc", "")?;
    mount::mount_bind("proc/sys", "proc/sys")?;
    // These belong to the node's own network namespace.
    mount::mount_bind("proc/sys/net", "proc/sys/net")?;
    make_read_only("proc/sys")?;
    let boot_id = fs::read_to_string("proc/sys/kernel/random/uuid")?;
    for (setting, value) in KUBELET_SETTINGS.into_iter().chain([("kernel/random/boot_id", boot_id.trim())]) {
        let stand_in = Path::new("run/lab").join(setting);
        let setting = Path::new("proc/sys").join(setting);
        if setting.exists() {
            crate::shell::write(&stand_in, 0o644, format!("{value}\n"))?;
            mount::mount_bind(stand_in, setting)?;
        }
    }
    Ok(())
}

fn mount_sys(hierarchies: &[cgroups::Hierarchy]) -> Result<()> {
    mount_new("sysfs", "sys", "")?;
    make_read_only("sys")?;
    if !hierarchies.iter().any(cgroups::Hierarchy::is_unified) {
        mount_new("tmpfs", "sys/fs/cgroup", "mode=755")?;
    }
    for hierarchy in hierarchies {
        let at = hierarchy.mount_point.strip_prefix("/")?;
        match &*hierarchy.controllers {
            "" => mount_new("cgroup2", at, "")?,
            named if named.starts_with("name=") => mount_new("cgroup", at, &format!("none,{named}"))?,
            controllers => mount_new("cgroup", at, controllers)?,
        }
        if hierarchy.controllers.contains(',') {
            let link = |controller| symlink(&hierarchy.controllers, at.with_file_name(controller));
            hierarchy.controllers.split(',').try_for_each(link)?;
        }
    }
    Ok(())
}

fn mount_dev() -> Result<()> {
    mount_new("tmpfs", "dev", "mode=755")?;
    let umask = rustix::process::umask(Mode::empty());
    for (name, major, minor) in DEVICES {
        let mode = Mode::from_raw_mode(0o666);
        let device = rustix::fs::makedev(major, minor);
        rustix::fs::mknodat(CWD, format!("dev/{name}"), FileType::CharacterDevice, mode, device)?;
    }
    rustix::process::umask(umask);
    mount_new("devpts", "dev/pts", "newinstance,ptmxmode=666")?;
    symlink("pts/ptmx", "dev/ptmx")?;
    // systemd would make these itself, and OpenRC only in a service that the node does not run.
    for (name, below) in [("fd", ""), ("stdin", "/0"), ("stdout", "/1"), ("stderr", "/2")] {
        symlink(format!("/proc/self/fd{below}"), format!("dev/{name}"))?;
    }
    // The kubelet will not start without /dev/kmsg.
    Ok(symlink("null", "dev/kmsg")?)
}
