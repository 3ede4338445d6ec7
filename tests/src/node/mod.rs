//! One node: Debian with systemd or OpenRC as process 1, in namespaces and cgroups of its own, on an overlay that
//! outlives a boot.

pub mod boot;
mod cgroups;
mod init;
pub(crate) mod rootfs;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use procfs::process::all_processes;
use rustix::process::Signal;

pub use self::init::Init;
use self::{init::init_record, rootfs::Rootfs};
use crate::{
    Cluster,
    network::node_name,
    shell::{Run, eventually},
    state::{Process, remove_cgroup},
};

pub struct Node<'a> {
    pub(crate) cluster: &'a Cluster,
    pub(crate) rootfs: &'a Rootfs,
    pub(crate) number: u8,
}

/// A command that runs its arguments as root on a node of the lab in this directory.
pub fn enter(lab: &Path, node: &str) -> Result<Command> {
    let init = Process::load(&init_record(lab, node)).ok().filter(|init| init.alive());
    let mut nsenter = Command::new("nsenter");
    nsenter.words(&format!("--all --target {}", init.with_context(|| format!("no node {node} is running"))?.pid));
    nsenter.words("/usr/bin/env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin TERM=xterm SYSTEMD_PAGER=");
    Ok(nsenter)
}

impl Node<'_> {
    pub fn name(&self) -> String {
        node_name(self.number)
    }

    fn directory(&self) -> PathBuf {
        self.cluster.state.path(self.name())
    }

    /// The layer of the node's root file system that holds every file which differs from the stock one.
    pub fn upper_layer(&self) -> PathBuf {
        self.directory().join("upper")
    }

    /// The stock file system, which all nodes share.
    pub fn lower_layer(&self) -> &Path {
        &self.rootfs.directory
    }

    fn init(&self) -> Result<Process> {
        Process::load(&init_record(&self.cluster.state.directory, &self.name()))
    }

    fn cgroups(&self) -> Result<Vec<PathBuf>> {
        let lab = self.cluster.state.directory.file_name().unwrap_or_default();
        cgroups::paths(&format!("{}-{}", lab.display(), self.name()))
    }

    pub(crate) fn install(&self) -> Result<()> {
        let kubeconfig = fs::read(self.cluster.state.path(format!("{}.kubeconfig", self.name())))?;
        rootfs::configure(&self.directory(), self.number, &kubeconfig)
    }

    pub fn runs(&self, init: Init) -> bool {
        self.init().is_ok_and(|process| init.is(process))
    }

    pub fn boot(&self) -> Result<()> {
        self.boot_with(Init::Systemd)
    }

    /// Boots the node with this init system. Both are installed, and they share the node's files.
    pub fn boot_with(&self, system: Init) -> Result<()> {
        let state = &self.cluster.state;
        let cgroups = self.cgroups()?;
        cgroups.iter().try_for_each(|cgroup| state.record_cgroup(cgroup).and_then(|()| cgroups::create(cgroup)))?;
        let mut isolate = Command::new(state.program());
        isolate.args(["isolate", system.argument()]).arg(self.directory()).arg(&self.rootfs.directory).args(cgroups);
        let outer = state.spawn(&self.name(), &mut isolate)?;
        // Gives `None` if the boot has failed, so as not to wait for the timeout.
        let booted = eventually(|| {
            let init = self.init().ok().filter(|init| init.alive() && system.is(*init));
            ensure!(init.is_some() || !outer.alive(), "init has not started");
            Ok(init)
        })?;
        let init = booted.with_context(|| state.log_tail(&self.name()))?;
        self.cluster.network()?.connect(self.number, init)
    }

    /// Kills every process of the node at once, as a power cut does.
    pub fn power_off(&self) -> Result<()> {
        self.init()?.end(Signal::KILL)?;
        self.cluster.state.process(&self.name())?.end(Signal::KILL)?;
        self.cgroups()?.iter().try_for_each(|cgroup| remove_cgroup(cgroup))
    }

    pub fn wait_until_ready(&self) -> Result<()> {
        let ready =
            eventually(|| self.cluster.run(&format!("wait node/{} --for condition=Ready --timeout 5s", self.name())));
        ready.map(drop).with_context(|| self.run("journalctl --lines 30").unwrap_or_default())
    }

    /// The path by which root on the machine reaches a file of the node.
    pub fn path(&self, path: &str) -> Result<PathBuf> {
        Ok(format!("/proc/{}/root{path}", self.init()?.pid).into())
    }

    /// A command that runs a shell script as root on the node.
    pub fn command(&self, script: &str) -> Result<Command> {
        let mut command = enter(&self.cluster.state.directory, &self.name())?;
        command.args(["sh", "-ec", script]);
        Ok(command)
    }

    pub fn run(&self, script: &str) -> Result<String> {
        self.command(script)?.read()
    }

    /// Writes a unit file or a drop-in below `/etc/systemd/system`, and has systemd load it.
    pub fn write_unit(&self, name: &str, content: &str) -> Result<()> {
        let script = format!("install -D -m 644 /dev/stdin '/etc/systemd/system/{name}'; systemctl daemon-reload");
        self.command(&script)?.feed(content.as_bytes()).map(drop)
    }

    /// The processes of this node, its pods' included, whose arguments pass `test`. Their PIDs are the machine's.
    pub fn processes(&self, test: impl Fn(&[String]) -> bool) -> Result<Vec<Process>> {
        let init = self.init()?.pid;
        let parent = |pid: &i32| {
            procfs::process::Process::new(*pid).and_then(|process| process.stat()).ok().map(|stat| stat.ppid)
        };
        let ours = |pid: i32| std::iter::successors(Some(pid), parent).any(|ancestor| ancestor == init);
        let found = all_processes()?
            .flatten()
            .filter(|process| process.cmdline().is_ok_and(|line| test(&line)) && ours(process.pid));
        Ok(found.filter_map(|process| Process::find(process.pid).ok()).collect())
    }

    /// The processes of `nodevouch SUBCOMMAND` and of `nodevouch-node SUBCOMMAND`.
    pub fn nodevouch(&self, subcommand: &str) -> Result<Vec<Process>> {
        let is_ours = |program: &str| program.trim_end_matches("-node").ends_with("/nodevouch");
        self.processes(|line| matches!(line, [program, first, ..] if is_ours(program) && first == subcommand))
    }

    /// Copies `nodevouch` from its reporter's image to `/usr/local/bin/nodevouch`, unless one is there.
    pub fn install_binary(&self) -> Result<()> {
        if self.run("test -e /usr/local/bin/nodevouch").is_ok() {
            return Ok(());
        }
        let binary = fs::read(format!("/proc/{}/root/usr/local/bin/nodevouch", self.reporter()?.pid))?;
        self.command("install -m 755 /dev/stdin /usr/local/bin/nodevouch")?.feed(&binary).map(drop)
    }

    pub fn reporter(&self) -> Result<Process> {
        let found = self.nodevouch("reporter")?;
        ensure!(found.len() == 1, "{} runs {} reporters", self.name(), found.len());
        Ok(found[0])
    }
}
