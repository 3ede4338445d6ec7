//! One lab's directory, and the processes and cgroups that are recorded in it.
//!
//! Everything else lives in namespaces that end with those processes, so the record is enough to remove a lab. A lab is
//! removed when it is dropped. If its owner dies first, a janitor process removes it, and if that dies too, the next lab does.

use std::{
    fs::{self, DirBuilder, File},
    io::Write,
    os::unix::{
        fs::{DirBuilderExt, MetadataExt},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};
use procfs::process::ProcState;
use rustix::process::{Pid, Signal};
use walkdir::WalkDir;

use crate::shell::{copy_program, eventually};

const PREFIX: &str = "nodevouch-lab-";

/// A lab's directory. Dropping it removes the lab, unless the lab is kept.
pub struct State {
    pub directory: PathBuf,
    /// A copy of the `nodevouch-lab` program, which also runs the lab's helper processes.
    program: PathBuf,
    janitor: Child,
}

/// A process, identified by its PID and its start time, so that another process that reuses the PID is never signalled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Process {
    pub pid: i32,
    start_ticks: u64,
}

impl Process {
    pub fn find(pid: i32) -> Result<Self> {
        let stat = procfs::process::Process::new(pid)?.stat()?;
        // The first thread of a process can be a zombie while the others are still letting go of its ports.
        ensure!(stat.state()? != ProcState::Zombie || stat.num_threads > 1, "process {pid} has exited");
        Ok(Self { pid, start_ticks: stat.starttime })
    }

    pub fn alive(self) -> bool {
        Self::find(self.pid).is_ok_and(|found| found == self)
    }

    pub fn signal(self, signal: Signal) -> Result<()> {
        ensure!(self.alive(), "process {} has exited", self.pid);
        Ok(rustix::process::kill_process(Pid::from_raw(self.pid).context("no such PID")?, signal)?)
    }

    /// Sends the signal if the process is alive, and waits for it to exit.
    pub fn end(self, signal: Signal) -> Result<()> {
        let _ = self.signal(signal);
        eventually(|| {
            ensure!(!self.alive(), "process {} is alive", self.pid);
            Ok(())
        })
    }

    pub fn save(self, file: &Path) -> Result<()> {
        Ok(fs::write(file, format!("{} {}\n", self.pid, self.start_ticks))?)
    }

    pub fn load(file: &Path) -> Result<Self> {
        let text = fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
        let (pid, ticks) =
            text.strip_suffix('\n').and_then(|line| line.split_once(' ')).context("half-written record")?;
        Ok(Self { pid: pid.parse()?, start_ticks: ticks.parse()? })
    }
}

impl State {
    pub fn new(program: &Path) -> Result<Self> {
        for abandoned in labs()?.into_iter().filter(|lab| !is_kept(lab)) {
            if Process::load(&abandoned.join("owner")).is_ok_and(|owner| !owner.alive()) {
                remove(&abandoned)?;
            }
        }
        let directory = std::env::temp_dir().join(format!("{PREFIX}{:08x}", fastrand::u32(..)));
        // Unprivileged processes must pass through it. Whatever is secret in it has a mode of its own.
        DirBuilder::new().mode(0o711).create(&directory)?;
        Process::find(rustix::process::getpid().as_raw_pid())?.save(&directory.join("owner"))?;
        // A copy, because cargo may relink the program while a lab runs.
        let copy = directory.join("lab");
        copy_program(program, &copy)?;
        let program = copy;
        let mut janitor = Command::new(&program);
        janitor.arg("janitor").arg(&directory).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { janitor: janitor.process_group(0).spawn()?, directory, program })
    }

    /// The name by which `cargo lab on` and `cargo lab down` know this lab.
    pub fn name(&self) -> String {
        name_of(&self.directory)
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.directory.join(name)
    }

    pub fn program(&self) -> &Path {
        &self.program
    }

    /// Starts a process that logs to `NAME.log`, out of reach of the terminal's Ctrl-C.
    pub fn spawn(&self, name: &str, command: &mut Command) -> Result<Process> {
        self.spawn_with(name, command, Stdio::null())
    }

    pub fn spawn_with(&self, name: &str, command: &mut Command, stdin: Stdio) -> Result<Process> {
        ensure!(!self.process(name).is_ok_and(Process::alive), "{name} is running already");
        let log = File::options().create(true).append(true).open(self.path(format!("{name}.log")))?;
        command.current_dir(&self.directory).stdin(stdin).stdout(log.try_clone()?).stderr(log).process_group(0);
        let mut child = command.spawn().with_context(|| format!("cannot start {name}"))?;
        let process = Process::find(child.id().try_into()?).with_context(|| self.log_tail(name))?;
        std::thread::spawn(move || child.wait());
        process.save(&self.path(format!("{name}.pid")))?;
        Ok(process)
    }

    pub fn process(&self, name: &str) -> Result<Process> {
        Process::load(&self.path(format!("{name}.pid")))
    }

    pub fn log_tail(&self, name: &str) -> String {
        let log = fs::read_to_string(self.path(format!("{name}.log"))).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        format!("the end of {name}.log:\n{}", lines[lines.len().saturating_sub(15)..].join("\n"))
    }

    /// Records a cgroup for removal with the lab. Call this before creating the cgroup, so that a crash cannot leak it.
    pub fn record_cgroup(&self, cgroup: &Path) -> Result<()> {
        Ok(writeln!(File::options().create(true).append(true).open(self.path("cgroups"))?, "{}", cgroup.display())?)
    }

    /// Leaves the lab running until `cargo lab down`.
    pub fn keep(&self) -> Result<()> {
        Ok(fs::write(self.path("keep"), "")?)
    }
}

impl Drop for State {
    fn drop(&mut self) {
        if let Err(error) = remove_unless_kept(&self.directory) {
            eprintln!("cannot remove the lab in {}: {error:#}", self.directory.display());
        }
        // Waiting closes the janitor's standard input, which makes it exit.
        let _ = self.janitor.wait();
    }
}

/// Removes the lab at the end of standard input, which comes when the lab's owner exits for any reason.
pub fn janitor(directory: &Path) -> Result<()> {
    std::io::copy(&mut std::io::stdin(), &mut std::io::sink())?;
    remove_unless_kept(directory)
}

fn remove_unless_kept(directory: &Path) -> Result<()> {
    if is_kept(directory) || !directory.exists() { Ok(()) } else { remove(directory) }
}

/// The directories of this user's labs.
fn labs() -> Result<Vec<PathBuf>> {
    let ours = |entry: &fs::DirEntry| {
        let mine =
            entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == rustix::process::geteuid().as_raw());
        mine && entry.file_name().to_string_lossy().starts_with(PREFIX) && entry.path().join("owner").exists()
    };
    Ok(fs::read_dir(std::env::temp_dir())?.flatten().filter(ours).map(|entry| entry.path()).collect())
}

fn is_kept(directory: &Path) -> bool {
    directory.join("keep").exists()
}

/// A lab's name is that of its directory.
fn name_of(directory: &Path) -> String {
    directory.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn names(labs: &[PathBuf]) -> String {
    labs.iter().map(|lab| name_of(lab)).collect::<Vec<_>>().join(", ")
}

/// The directories of the labs that were left up with `--keep`, sorted by name.
pub fn kept() -> Result<Vec<PathBuf>> {
    let mut kept: Vec<_> = labs()?.into_iter().filter(|lab| is_kept(lab)).collect();
    kept.sort();
    Ok(kept)
}

/// The directory of the kept lab with this name.
pub fn kept_named(name: &str) -> Result<PathBuf> {
    let kept = kept()?;
    ensure!(!kept.is_empty(), "there is no kept lab named {name}; no lab is being kept");
    let found = kept.iter().find(|lab| name_of(lab) == name).cloned();
    found.with_context(|| format!("there is no kept lab named {name}; the kept labs are: {}", names(&kept)))
}

/// The directory of the kept lab, if there is exactly one.
pub fn only_kept() -> Result<PathBuf> {
    match &kept()?[..] {
        [] => bail!("no lab is being kept; start one with `cargo lab demo --nodes 2 --keep`"),
        [lab] => Ok(lab.clone()),
        labs => bail!("{} labs are being kept; choose one with --lab: {}", labs.len(), names(labs)),
    }
}

/// Kills a lab's processes, and removes its cgroups and its directory.
pub fn remove(directory: &Path) -> Result<()> {
    let records = fs::read_dir(directory)?.flatten().map(|entry| entry.path());
    let records = records.filter(|path| path.extension().is_some_and(|extension| extension == "pid"));
    let processes: Vec<_> = records.filter_map(|record| Process::load(&record).ok()).collect();
    let cgroups = fs::read_to_string(directory.join("cgroups")).unwrap_or_default();
    // Under cgroup v1, a frozen process does not die until it is thawed.
    let files = cgroups.lines().flat_map(WalkDir::new).flatten();
    for file in files.filter(|file| file.file_name() == "freezer.state") {
        let _ = fs::write(file.path(), "THAWED");
    }
    // Signal them all first, so that they exit in parallel.
    for process in &processes {
        let _ = process.signal(Signal::KILL);
    }
    processes.iter().try_for_each(|process| process.end(Signal::KILL))?;
    for cgroup in cgroups.lines() {
        remove_cgroup(Path::new(cgroup))?;
    }
    fs::remove_dir_all(directory).with_context(|| format!("cannot remove {}", directory.display()))
}

/// Removes a cgroup and those below it, once their last process has exited.
pub(crate) fn remove_cgroup(cgroup: &Path) -> Result<()> {
    eventually(|| {
        let mut groups =
            WalkDir::new(cgroup).contents_first(true).into_iter().flatten().filter(|entry| entry.file_type().is_dir());
        groups
            .try_for_each(|group| fs::remove_dir(group.path()))
            .with_context(|| format!("{} is in use", cgroup.display()))
    })
}
