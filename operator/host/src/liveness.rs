//! Reads what tells whether a daemon that is up also works: what holds its processes back, its children, and the
//! sockets of its probes.

use std::{io::ErrorKind, iter::successors, path::Path};

use nodevouch_api::{Child, IdentityCheckSpec, Outcome};
use nodevouch_model::{
    facts::{ChildFacts, DaemonFacts, Listener, LivenessFacts, ProbeFacts, ProcessLiveness, Supervised},
    known_programs::{self, STABLE_DIRECTORIES},
};

use crate::{
    fault::fault,
    files::{Files, file_id},
    freezer,
    inotify::Inotify,
    kubelet,
    listeners::listens_anywhere,
    open_host::OpenHost,
    own_processes::{OwnProcess, main_pid},
    process::{self, ProcessHandle},
    watch_set::WatchSet,
};

impl OpenHost {
    /// `watches` must begin with the daemon's processes. Its children are added to it.
    pub(crate) async fn liveness(
        &self,
        spec: &IdentityCheckSpec,
        daemon: &DaemonFacts,
        watches: &mut WatchSet,
    ) -> Result<LivenessFacts, Outcome> {
        let mut facts = LivenessFacts::default();
        for handle in watches.processes.iter().take(daemon.processes.len()) {
            facts.processes.push(self.process_liveness(handle, daemon)?);
        }
        let children = daemon.processes.first().map(|main| children_of(spec, &main.command)).unwrap_or_default();
        if !children.is_empty() {
            let mut own = self.own_processes(daemon).await?;
            own.retain(|process| Some(process.pid) != main_pid(daemon));
            for child in children {
                let found = find_child(&mut self.files(watches), &child, &own)?;
                let process = found.as_ref().map(|handle| handle.process.clone());
                let is_default = !spec.children.contains(&child);
                facts.children.push(ChildFacts { child, is_default, process });
                facts.processes.extend(found.as_ref().map(|handle| self.process_liveness(handle, daemon)).transpose()?);
                watches.processes.extend(found);
            }
        }
        let declared = spec.probes.iter().flatten().map(|probe| (probe.clone(), None));
        let by_default = facts.processes.iter().filter(|_| spec.probes.is_none()).filter_map(
            |ProcessLiveness { process, .. }| {
                Some((known_programs::default_probe(&process.command)?, Some(process.clone())))
            },
        );
        for (mut probe, default_of) in declared.chain(by_default) {
            let mut listener = match probe.action().port() {
                Some(port) => self.tcp_listener(daemon, port).await?,
                None => self.cri_listener(daemon).await?,
            };
            // A kubelet that does not hold the usual port may have been given another.
            if let (Listener::Missing | Listener::Foreign, Some(http_get), Some(process)) =
                (&listener, &mut probe.http_get, &default_of)
                && let Some(port) = kubelet::configured_health_port(&mut self.files(watches), process)
                && let own @ Listener::Own(_) = self.tcp_listener(daemon, port.get()).await?
            {
                http_get.port = port;
                listener = own;
            }
            let listener = match (listener, &default_of) {
                (Listener::Missing, Some(process)) if listens_anywhere(process.id.pid, &probe)? => Listener::Elsewhere,
                (listener, _) => listener,
            };
            facts.probes.push(ProbeFacts { probe, default_of, listener });
        }
        Ok(facts)
    }

    fn process_liveness(&self, handle: &ProcessHandle, daemon: &DaemonFacts) -> Result<ProcessLiveness, Outcome> {
        // The periodic check is soon enough for a cgroup, whose files would each take an inotify watch.
        let mut unwatched = Files { root: &self.root, inotify: &Inotify::default(), watches: &mut WatchSet::default() };
        let unit_cgroup = daemon.supervisor.unit().and_then(|unit| unit.cgroup.as_deref());
        Ok(ProcessLiveness {
            process: handle.process.clone(),
            frozen: freezer::of(&mut unwatched, &handle.text("cgroup")?.unwrap_or_default(), unit_cgroup)?,
            exhausted_descriptors: handle.exhausted_descriptors()?,
        })
    }

    /// Returns the programs that the main process runs, directly or through shells and supervisors.
    pub(crate) async fn supervised(
        &self,
        daemon: &DaemonFacts,
        watches: &mut WatchSet,
    ) -> Result<Vec<Supervised>, Outcome> {
        let runs_others = |command: &str| known_programs::is_shell(command) || known_programs::is_supervisor(command);
        let Some(main) = daemon.processes.first().filter(|main| runs_others(&main.command)) else {
            return Ok(Vec::new());
        };
        let own = self.own_processes(daemon).await?;
        let parent_of = |child: &&OwnProcess| own.iter().find(|process| process.pid == child.parent);
        let mut files = self.files(watches);
        let mut supervised = Vec::new();
        for process in
            own.iter().filter(|process| !runs_others(&process.command) && !known_programs::is_guest(&process.command))
        {
            let above = successors(parent_of(&process), parent_of).take(own.len());
            if !above.take_while(|ancestor| runs_others(&ancestor.command)).any(|ancestor| ancestor.pid == main.id.pid)
            {
                continue;
            }
            let Some(handle) = ProcessHandle::open(process.pid)? else { continue };
            let Some((link, metadata)) = handle.executable()? else { continue };
            let running = files.running(link, &metadata)?;
            let mut executable = running.path;
            for directory in STABLE_DIRECTORIES {
                let stable = Path::new(directory).join(executable.file_name().unwrap_or_default());
                if files.on_disk(&stable)?.file == Some(running.file) {
                    executable = stable;
                }
            }
            supervised.push(Supervised { process: handle.process, executable });
        }
        Ok(supervised)
    }
}

/// Returns the declared children, and the default ones of the main process's `command`. A declared child takes the place
/// of a default one with the same file name.
fn children_of(spec: &IdentityCheckSpec, command: &str) -> Vec<Child> {
    let file_name = |child: &Child| Path::new(&*child.executable).file_name().map(ToOwned::to_owned);
    let mut defaults = known_programs::default_children(command);
    defaults.retain(|default| spec.children.iter().all(|declared| file_name(declared) != file_name(default)));
    [spec.children.clone(), defaults].concat()
}

/// Returns the oldest of `own` that runs the child's executable, or the file that its path led to before an upgrade.
fn find_child(files: &mut Files, child: &Child, own: &[OwnProcess]) -> Result<Option<ProcessHandle>, Outcome> {
    let declared = files.on_disk(Path::new(&*child.executable))?;
    let name = declared.path.file_name().unwrap_or_default().as_encoded_bytes();
    // An upgrade replaces the file, or points a link on its path at another directory.
    let is_earlier_version = |link: &Path, started| {
        let own_name = link.file_name().unwrap_or_default().as_encoded_bytes();
        declared.changed >= started && own_name.strip_suffix(b" (deleted)").unwrap_or(own_name) == name
    };
    for candidate in own {
        let is_child = match process::executable(candidate.pid) {
            Ok((link, metadata)) => {
                declared.file == Some(file_id(&metadata)) || is_earlier_version(&link, candidate.started)
            }
            Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::TimedOut) => {
                return Err(fault(format_args!("/proc/{}/exe", candidate.pid), error));
            }
            // It has exited.
            Err(_) => false,
        };
        let handle = if is_child { ProcessHandle::open(candidate.pid)? } else { None };
        if let Some(handle) = handle.filter(|handle| handle.process.started == candidate.started) {
            return Ok(Some(handle));
        }
    }
    Ok(None)
}
