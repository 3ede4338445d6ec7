//! The [`InitDriver`] for OpenRC.
//!
//! OpenRC has no daemon to ask: whoever runs a service's script becomes the service's ancestor. So the executor starts
//! a copy of itself, which leaves the pod for the namespaces, cgroups and resource limits of process 1, and then runs
//! the script. Otherwise the service would see the pod's files, and die with the pod.

use std::{
    fs::{self, File},
    io,
    os::{fd::AsFd, unix::process::CommandExt},
    path::Path,
    process::{Command, Stdio},
};

use async_trait::async_trait;
use nodevouch_api::{
    Cause, Provisioning,
    TransitionReason::{ActionFailed, Unsupported},
    UnitName, UnitState,
};
use nodevouch_execute::Job;
use nodevouch_host::HostRoot;
use nodevouch_model::registry::provision::Site;
use procfs::process::{LimitValue, Process};
use rustix::process::{Resource, Rlimit};
use strum::{Display, EnumString};

use super::driver::InitDriver;

/// The hidden subcommand that calls [`become_script`].
pub const SUBCOMMAND: &str = "executor-openrc";

/// What to have a service's script do. The executor passes it to its copy as an argument.
#[derive(Clone, Copy, Debug, Display, EnumString)]
pub enum Verb {
    Start,
    Restart,
    Reload,
    /// Make OpenRC forget that the service was started, and start it. A stop would fail, because the process is gone.
    Revive,
    Stop,
    /// Only make OpenRC forget that the service was started.
    Forget,
}

pub(super) struct OpenRc {
    pub(super) host_root: HostRoot,
}

#[async_trait]
impl InitDriver for OpenRc {
    async fn run(&mut self, job: Job, unit: &str, state: UnitState) -> Result<(), Cause> {
        // OpenRC goes on calling a service started when its process has died.
        let has_died = state == UnitState::Failed;
        let verb = match job {
            Job::Stop if has_died => Verb::Forget,
            Job::Start | Job::Restart if has_died => Verb::Revive,
            Job::Stop => Verb::Stop,
            Job::Start => Verb::Start,
            Job::Restart => Verb::Restart,
            Job::Reload => Verb::Reload,
        };
        run_script(self.host_root, verb, unit).await
    }

    /// OpenRC reads a service's script each time that it runs it.
    async fn reload_units(&mut self) -> Result<(), Cause> {
        Ok(())
    }

    /// OpenRC has no start limit.
    async fn clear_start_limit(&mut self, _: &str) {}

    async fn provision(&mut self, _: &Site, _: &Provisioning) -> Result<(), Cause> {
        Err(Unsupported.because("provisioning needs systemd-sysusers and systemd-tmpfiles"))
    }

    async fn reboot(&mut self) -> Result<(), Cause> {
        Err(Unsupported.because("a reboot needs systemd"))
    }
}

/// Runs a copy of this program that becomes the service's script, and waits for it to end.
async fn run_script(host_root: HostRoot, verb: Verb, unit: &str) -> Result<(), Cause> {
    let mut helper = tokio::process::Command::new("/proc/self/exe");
    helper.args([SUBCOMMAND, &verb.to_string(), unit]).env_clear().stdin(Stdio::null());
    if matches!(host_root, HostRoot::Container) {
        helper.arg("--in-container");
    }
    let output = helper.output().await.map_err(|error| ActionFailed.because(format!("cannot run OpenRC: {error}")))?;
    if output.status.success() {
        return Ok(());
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    let message = format!("the {verb} of {unit} ended with {}; see its log. {}", output.status, stderr.trim());
    Err(ActionFailed.because(message))
}

/// Replaces this process with the service's script. Returns only on a failure.
///
/// The process must have only one thread, or it could not enter the host's namespaces.
pub fn become_script(host_root: HostRoot, verb: Verb, unit: &UnitName) -> io::Result<()> {
    if matches!(host_root, HostRoot::Container) {
        leave_pod()?;
    }
    rustix::process::setsid()?;
    let name = unit.strip_suffix(".service").unwrap_or(unit);
    let scripts = ["/etc/init.d", "/usr/local/etc/init.d"].map(|directory| Path::new(directory).join(name));
    let script =
        scripts.into_iter().find(|script| script.exists()).ok_or_else(|| io::Error::other("it has no script"))?;
    let commands: &[_] = match verb {
        Verb::Start => &["start"],
        Verb::Restart => &["restart"],
        Verb::Reload => &["reload"],
        Verb::Revive => &["zap", "start"],
        Verb::Stop => &["stop"],
        Verb::Forget => &["zap"],
    };
    let mut openrc = Command::new("openrc-run");
    openrc.arg(script).args(commands).env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin").current_dir("/");
    // The daemon would inherit the pipes to the executor, and keep them open for as long as it runs.
    Err(openrc.stdout(Stdio::null()).stderr(Stdio::null()).exec())
}

/// Moves this process into the namespaces of process 1 and the root of each of its cgroup hierarchies, and takes over
/// its OOM score and its limit on open files.
fn leave_pod() -> io::Result<()> {
    let namespaces = ["cgroup", "ipc", "uts", "net", "mnt"].map(|kind| File::open(format!("/proc/1/ns/{kind}")));
    for namespace in namespaces {
        rustix::thread::move_into_link_name_space(namespace?.as_fd(), None)?;
    }
    let init = Process::new(1).map_err(io::Error::other)?;
    let mounts = init.mountinfo().map_err(io::Error::other)?.into_iter();
    for hierarchy in
        mounts.filter(|mount| mount.fs_type.starts_with("cgroup") && mount.mount_point.starts_with("/sys/fs/cgroup"))
    {
        fs::write(hierarchy.mount_point.join("cgroup.procs"), "0")?;
    }
    // These two are only the defaults that a boot would have given, and may fail. A script that needs either sets it.
    let _ = fs::read("/proc/1/oom_score_adj").and_then(|score| fs::write("/proc/self/oom_score_adj", score));
    let files = init.limits().map_err(io::Error::other)?.max_open_files;
    let value = |limit| if let LimitValue::Value(value) = limit { Some(value) } else { None };
    let _ = rustix::process::setrlimit(
        Resource::Nofile,
        Rlimit { current: value(files.soft_limit), maximum: value(files.hard_limit) },
    );
    Ok(())
}
