//! The [`InitReader`] for OpenRC, which keeps all of its state in files.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use async_trait::async_trait;
use nodevouch_api::{MAX_AFFECTED, Outcome};
use nodevouch_model::{
    facts::{ActiveState, LoadState, PidFile, Reach, Service, SubState, SystemState, Tracking, Unit},
    init::InitSystem,
};

use super::reader::InitReader;
use crate::{
    files::Files,
    process::{ProcessHandle, named_by},
    watch_set::Wakeup,
};

const STATE_DIRECTORY: &str = "/run/openrc";
/// The directories that may hold a service's `init.d` script and `conf.d` file.
const PREFIXES: [&str; 2] = ["/etc", "/usr/local/etc"];
/// The directories in which OpenRC lists its services by state. A service can be in several at once, and then the first
/// counts.
const STATES: [(&str, ActiveState); 5] = [
    ("stopping", ActiveState::Deactivating),
    ("starting", ActiveState::Activating),
    // In OpenRC, an inactive service has been started, and waits for something.
    ("inactive", ActiveState::Activating),
    ("started", ActiveState::Active),
    ("failed", ActiveState::Failed),
];
/// The paths at which a host may have supervise-daemon.
pub(crate) const SUPERVISORS: [&str; 3] =
    ["/sbin/supervise-daemon", "/usr/sbin/supervise-daemon", "/usr/bin/supervise-daemon"];

/// The name of supervise-daemon's process, which the kernel cuts to 15 bytes.
const SUPERVISOR_COMMAND: &str = "supervise-daemo";

pub(crate) struct OpenRc;

#[async_trait]
impl InitReader for OpenRc {
    fn is_running(&self, files: &mut Files) -> Result<bool, Outcome> {
        files.exists(format!("{STATE_DIRECTORY}/softlevel"))
    }

    async fn system_state(&self, files: &mut Files) -> Result<SystemState, Outcome> {
        let runlevel = files.text(Path::new(&format!("{STATE_DIRECTORY}/softlevel")))?;
        Ok(if runlevel.trim() == "shutdown" { SystemState::ShuttingDown } else { SystemState::Running })
    }

    async fn running_services(&self, files: &mut Files) -> Result<Vec<String>, Outcome> {
        Ok(files.list(&format!("{STATE_DIRECTORY}/started"))?.unwrap_or_default())
    }

    async fn is_installed(&self, name: &str, files: &mut Files) -> Result<bool, Outcome> {
        Ok(service(files, name)?.load != LoadState::NotFound)
    }

    /// OpenRC has no templates.
    async fn instances(&self, _: &str, _: &mut Files) -> Result<BTreeSet<String>, Outcome> {
        Ok(BTreeSet::new())
    }

    async fn unit(&self, name: &str, files: &mut Files) -> Result<Unit, Outcome> {
        let mut unit = service(files, name)?;
        if let Some(Service { tracking: Tracking::PidFile { file, supervised, .. }, main_pid, .. }) = &mut unit.service
            && let Some(main) = named_by(file)?
        {
            let parent = ProcessHandle::open(main.process.parent)?.map(|parent| parent.process);
            *supervised = parent.is_some_and(|parent| parent.command == SUPERVISOR_COMMAND && parent.uids == [0; 4]);
            *main_pid = Some(main.process.id.pid);
            files.watches.processes.push(main);
        } else if unit.active == ActiveState::Active
            && supervisor(files, &unit.id)?.is_some_and(|supervisor| supervisor.process.command == SUPERVISOR_COMMAND)
        {
            // The process is gone, and its supervisor is still there to bring it back.
            unit.sub = SubState::AutoRestart;
        }
        Ok(unit)
    }

    async fn reach(&self, unit: &Unit, _: &[String], files: &mut Files) -> Result<Reach, Outcome> {
        reach(files, &unit.id)
    }

    async fn processes(&self, _: &Unit) -> Result<Option<Vec<u32>>, Outcome> {
        Ok(None)
    }

    /// All of OpenRC's state is in files, which are watched as they are read.
    async fn changed(&self) -> Vec<Wakeup> {
        std::future::pending().await
    }
}

/// Reads what OpenRC's files say of a service, without looking at any process. `requested` is the service's name, or a
/// name that only this service provides.
pub(crate) fn service(files: &mut Files, requested: &str) -> Result<Unit, Outcome> {
    let requested = requested.strip_suffix(".service").unwrap_or(requested);
    let mut unit = Unit {
        init: InitSystem::OpenRc,
        id: requested.into(),
        load: LoadState::NotFound,
        service: Some(Service { tracking: Tracking::Untracked, ..Default::default() }),
        extension_paths: vec!["/etc/conf.d".into(), "/etc/rc.conf".into()],
        // Only running its script could tell whether it can reload.
        can_reload: true,
        ..Default::default()
    };
    let mut prefix = find_prefix(files, requested)?;
    if prefix.is_none()
        && let Some(provider) = provider(files, requested)?
    {
        prefix = find_prefix(files, &provider)?;
        unit.id = provider;
    }
    let Some(prefix) = prefix else { return Ok(unit) };
    let name = unit.id.clone();
    unit.load = LoadState::Loaded;
    unit.files.push(format!("{prefix}/init.d/{name}"));
    let conf_file = format!("{prefix}/conf.d/{name}");
    if files.exists(&conf_file)? {
        unit.files.push(conf_file);
    }
    for runlevel in ["sysinit", "boot", "default"] {
        unit.enabled |= files.exists(format!("/etc/runlevels/{runlevel}/{name}"))?;
    }
    // Every directory is read, so that every one is watched. The first in `STATES` is read last, and wins.
    for (directory, state) in STATES.into_iter().rev() {
        if files.exists(format!("{STATE_DIRECTORY}/{directory}/{name}"))? {
            unit.active = state;
        }
    }
    if unit.active == ActiveState::Active {
        let restarts = read_option(files, &name, "start_count")?.and_then(|count| count.parse().ok()).unwrap_or(0);
        let tracking = match pid_file(files, &name, requested)? {
            Some((path, file)) => Tracking::PidFile { path, file, supervised: false },
            None => Tracking::Untracked,
        };
        unit.service = Some(Service { restarts, tracking, ..Default::default() });
    }
    Ok(unit)
}

/// Returns the one of [`PREFIXES`] that has the service's script. `None` if the service is not installed.
fn find_prefix(files: &mut Files, name: &str) -> Result<Option<&'static str>, Outcome> {
    for prefix in PREFIXES {
        if files.on_disk(Path::new(&format!("{prefix}/init.d/{name}")))?.file.is_some() {
            return Ok(Some(prefix));
        }
    }
    Ok(None)
}

/// OpenRC's `deptree` file: for a service and a kind of relation, the related services. The file has lines such as
/// `depinfo_7_providedby_0='ssh'`.
struct DependencyTree(BTreeMap<(String, String), Vec<String>>);

impl DependencyTree {
    fn read(files: &mut Files) -> Result<Self, Outcome> {
        let mut tree = BTreeMap::<_, Vec<_>>::new();
        // The service that the following lines are about.
        let mut service = String::new();
        files.each_line(&Path::new(STATE_DIRECTORY).join("deptree"), |line| {
            let Some((key, value)) = line.split_once('=') else { return };
            match (key.split('_').nth(2), value.trim_matches('\'').to_owned()) {
                (Some("service"), name) => service = name,
                (Some(kind), name) => tree.entry((service.clone(), kind.to_owned())).or_default().push(name),
                (None, _) => {}
            }
        })?;
        Ok(Self(tree))
    }

    fn get(&self, service: &str, kind: &str) -> &[String] {
        self.0.get(&(service.into(), kind.into())).map_or(&[], Vec::as_slice)
    }
}

/// Returns the service that provides `name`, if exactly one does.
fn provider(files: &mut Files, name: &str) -> Result<Option<String>, Outcome> {
    Ok(if let [only] = DependencyTree::read(files)?.get(name, "providedby") { Some(only.clone()) } else { None })
}

/// Reads which other services a job on the service `name` would reach.
pub(crate) fn reach(files: &mut Files, name: &str) -> Result<Reach, Outcome> {
    let tree = DependencyTree::read(files)?;
    let provides = tree.get(name, "iprovide").iter().map(|name| format!("{name}.service")).collect();
    let mut reach = Reach { provides, ..Default::default() };
    add_dependents(files, &tree, name, &mut reach)?;
    add_pulled_in(files, &tree, name, &mut reach)?;
    reach.truncated = reach.dependents.len() > MAX_AFFECTED;
    Ok(reach)
}

/// Adds the services that a restart stops and starts: every started one that needs `name`, by any of its names.
fn add_dependents(files: &mut Files, tree: &DependencyTree, name: &str, reach: &mut Reach) -> Result<(), Outcome> {
    let mut pending = vec![name];
    let mut seen = BTreeSet::from([name]);
    while let Some(service) = pending.pop() {
        let names = tree.get(service, "iprovide").iter().map(String::as_str).chain([service]);
        for dependent in names.flat_map(|name| tree.get(name, "needsme")).filter(|dependent| seen.insert(dependent)) {
            pending.push(dependent);
            if files.exists(format!("{STATE_DIRECTORY}/started/{dependent}"))?
                || files.exists(format!("{STATE_DIRECTORY}/inactive/{dependent}"))?
            {
                reach.dependents.insert(format!("{dependent}.service"));
                if let Some(run) = current_run(files, dependent)? {
                    reach.running_dependents.insert(format!("{dependent}.service"), run.to_string());
                }
            }
        }
    }
    Ok(())
}

/// Returns what tells one run of a started service from the next: its process's start time. `None` if that has exited.
fn current_run(files: &mut Files, name: &str) -> Result<Option<u64>, Outcome> {
    // A service that records no process is up for as long as OpenRC says so.
    let Some((_, file)) = pid_file(files, name, name)? else { return Ok(Some(0)) };
    Ok(named_by(&file)?.map(|handle| handle.process.id.start_ticks))
}

/// Adds the services that a start would start too: those that `name` needs or wants, and that are not started.
fn add_pulled_in(files: &mut Files, tree: &DependencyTree, name: &str, reach: &mut Reach) -> Result<(), Outcome> {
    let mut pending = vec![name];
    while let Some(service) = pending.pop() {
        for needed in ["ineed", "iwant"].into_iter().flat_map(|kind| tree.get(service, kind)) {
            let is_started = files.exists(format!("{STATE_DIRECTORY}/started/{needed}"))?;
            if !is_started && reach.would_start.insert(format!("{needed}.service")) {
                pending.push(needed);
            }
        }
    }
    Ok(())
}

/// Opens the process in the service's `pidfile`. For a supervised service, that is supervise-daemon.
fn supervisor(files: &mut Files, name: &str) -> Result<Option<ProcessHandle>, Outcome> {
    read_option(files, name, "pidfile")?.map_or(Ok(None), |path| named_by(&files.pid_file(Path::new(&path))?))
}

/// Reads a value that OpenRC has saved for a started service.
fn read_option(files: &mut Files, service: &str, option: &str) -> Result<Option<String>, Outcome> {
    let mut value = None;
    files.each_line(Path::new(&format!("{STATE_DIRECTORY}/options/{service}/{option}")), |line| {
        value = Some(line.to_owned())
    })?;
    Ok(value)
}

/// Finds and reads the file in which supervise-daemon or start-stop-daemon has recorded the service's process. Returns
/// its path and content.
///
/// A SysV script records nothing with OpenRC, so the customary `/run/NAME.pid` is the last resort.
fn pid_file(files: &mut Files, name: &str, requested: &str) -> Result<Option<(String, PidFile)>, Outcome> {
    let child = format!("{STATE_DIRECTORY}/options/{name}/child_pid");
    let mut recorded = if files.exists(&child)? { Some(child) } else { read_option(files, name, "pidfile")? };
    if recorded.is_none() {
        files.each_line(Path::new(&format!("{STATE_DIRECTORY}/daemons/{name}/001")), |line| {
            if let Some(path) = line.strip_prefix("pidfile=").filter(|path| !path.is_empty()) {
                recorded = Some(path.to_owned());
            }
        })?;
    }
    for customary in [name, requested].map(|name| format!("/run/{name}.pid")) {
        if recorded.is_none() && files.exists(&customary)? {
            recorded = Some(customary);
        }
    }
    let Some(path) = recorded else { return Ok(None) };
    let file = files.pid_file(Path::new(&path))?;
    Ok(Some((path, file)))
}
