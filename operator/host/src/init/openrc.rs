//! Reads services from OpenRC, which keeps all of its state in files.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use async_trait::async_trait;
use nodevouch_api::{MAX_AFFECTED, Outcome, UnitName};
use nodevouch_model::{
    facts::{ActiveState, LoadState, PidFile, Reach, Service, SubState, Tracking, Unit},
    init::InitSystem,
};

use super::reader::InitReader;
use crate::{
    files::Files,
    process::{ProcessHandle, named_by},
    wake::Cause,
};

const STATE: &str = "/run/openrc";
const PREFIXES: [&str; 2] = ["/etc", "/usr/local/etc"];
/// A service can be in several at once, and the first tells the most.
const STATES: [(&str, ActiveState); 5] = [
    ("stopping", ActiveState::Deactivating),
    ("starting", ActiveState::Activating),
    // Started, and waiting for something.
    ("inactive", ActiveState::Activating),
    ("started", ActiveState::Active),
    ("failed", ActiveState::Failed),
];
pub(crate) const SUPERVISORS: [&str; 3] =
    ["/sbin/supervise-daemon", "/usr/sbin/supervise-daemon", "/usr/bin/supervise-daemon"];

/// The name of supervise-daemon's process, which the kernel cuts to 15 bytes.
const SUPERVISOR_COMMAND: &str = "supervise-daemo";

pub(crate) struct OpenRc;

#[async_trait]
impl InitReader for OpenRc {
    fn is_running(&self, files: &mut Files) -> Result<bool, Outcome> {
        files.exists(format!("{STATE}/softlevel"))
    }

    async fn running_services(&mut self, files: &mut Files) -> Result<Vec<String>, Outcome> {
        Ok(files.list(&format!("{STATE}/started"))?.unwrap_or_default())
    }

    async fn unit(&mut self, name: &UnitName, files: &mut Files) -> Result<Unit, Outcome> {
        let mut unit = service(files, name)?;
        if let Some(Service { tracking: Tracking::PidFile { file, supervised, .. }, main_pid, .. }) = &mut unit.service
            && let Some(main) = named_by(file)?
        {
            let parent = ProcessHandle::open(main.process.parent)?.map(|parent| parent.process);
            *supervised = parent.is_some_and(|parent| parent.command == SUPERVISOR_COMMAND && parent.uids == [0; 4]);
            *main_pid = Some(main.process.id.pid);
            files.interest.processes.push(main);
        } else if unit.active == ActiveState::Active
            && supervisor(files, &unit.id)?.is_some_and(|supervisor| supervisor.process.command == SUPERVISOR_COMMAND)
        {
            // The process is gone, and its supervisor is still there to bring it back.
            unit.sub = SubState::AutoRestart;
        }
        Ok(unit)
    }

    async fn reach(&mut self, unit: &Unit, _: &[String], files: &mut Files) -> Result<Reach, Outcome> {
        reach(files, &unit.id)
    }

    async fn processes(&mut self, _: &Unit) -> Option<Vec<u32>> {
        None
    }

    /// All of OpenRC's state is in files, which are watched as they are read.
    async fn changed(&mut self) -> Vec<Cause> {
        std::future::pending().await
    }
}

/// What OpenRC's files say of a service, without looking at any process.
pub(crate) fn service(files: &mut Files, asked: &str) -> Result<Unit, Outcome> {
    let asked = asked.strip_suffix(".service").unwrap_or(asked);
    let mut unit = Unit {
        init: InitSystem::OpenRc,
        id: asked.into(),
        load: LoadState::NotFound,
        service: Some(Service { tracking: Tracking::Untracked, ..Default::default() }),
        extension_paths: vec!["/etc/conf.d".into(), "/etc/rc.conf".into()],
        // Only running its script could tell whether it can reload.
        can_reload: true,
        ..Default::default()
    };
    let mut prefix = installed(files, asked)?;
    if prefix.is_none()
        && let Some(provider) = provider(files, asked)?
    {
        prefix = installed(files, &provider)?;
        unit.id = provider;
    }
    let Some(prefix) = prefix else { return Ok(unit) };
    let name = unit.id.clone();
    unit.load = LoadState::Loaded;
    unit.files.push(format!("{prefix}/init.d/{name}"));
    let settings = format!("{prefix}/conf.d/{name}");
    unit.files.extend(files.exists(&settings)?.then_some(settings));
    for runlevel in ["sysinit", "boot", "default"] {
        unit.enabled |= files.exists(format!("/etc/runlevels/{runlevel}/{name}"))?;
    }
    // All are looked at, so that all are watched.
    for (directory, state) in STATES.into_iter().rev() {
        if files.exists(format!("{STATE}/{directory}/{name}"))? {
            unit.active = state;
        }
    }
    if unit.active == ActiveState::Active {
        let restarts = value(files, &name, "start_count")?.and_then(|count| count.parse().ok()).unwrap_or(0);
        let tracking = match pid_file(files, &name, asked)? {
            Some((path, file)) => Tracking::PidFile { path, file, supervised: false },
            None => Tracking::Untracked,
        };
        unit.service = Some(Service { restarts, tracking, ..Default::default() });
    }
    Ok(unit)
}

fn installed(files: &mut Files, name: &str) -> Result<Option<&'static str>, Outcome> {
    for prefix in PREFIXES {
        if files.on_disk(Path::new(&format!("{prefix}/init.d/{name}")))?.file.is_some() {
            return Ok(Some(prefix));
        }
    }
    Ok(None)
}

/// Each service's related services by kind. The file has lines such as `depinfo_7_providedby_0='ssh'`.
struct DependencyTree(BTreeMap<(String, String), Vec<String>>);

impl DependencyTree {
    fn read(files: &mut Files) -> Result<Self, Outcome> {
        let (mut tree, mut service) = (BTreeMap::<_, Vec<_>>::new(), String::new());
        files.each_line(&Path::new(STATE).join("deptree"), |line| {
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

/// The one service that provides `name`.
fn provider(files: &mut Files, name: &str) -> Result<Option<String>, Outcome> {
    Ok(if let [only] = DependencyTree::read(files)?.get(name, "providedby") { Some(only.clone()) } else { None })
}

/// A restart stops and starts every started service that needs this one, by any of its names.
pub(crate) fn reach(files: &mut Files, name: &str) -> Result<Reach, Outcome> {
    let (tree, mut reach) = (DependencyTree::read(files)?, Reach::default());
    reach.provides = tree.get(name, "iprovide").iter().map(|name| format!("{name}.service")).collect();
    let (mut ahead, mut seen) = (vec![name], BTreeSet::from([name]));
    while let Some(service) = ahead.pop() {
        let names = tree.get(service, "iprovide").iter().map(String::as_str).chain([service]);
        for needer in names.flat_map(|name| tree.get(name, "needsme")).filter(|needer| seen.insert(needer)) {
            ahead.push(needer);
            if files.exists(format!("{STATE}/started/{needer}"))?
                || files.exists(format!("{STATE}/inactive/{needer}"))?
            {
                reach.dependents.insert(format!("{needer}.service"));
                let process = pid_file(files, needer, needer)?.map(|(_, file)| named_by(&file)).transpose()?;
                // One that records no process is up for as long as OpenRC says so.
                let run = process.map_or(Some(0), |held| held.map(|held| held.process.id.start_ticks));
                reach.company.extend(run.map(|run| (format!("{needer}.service"), run.to_string())));
            }
        }
    }
    let mut ahead = vec![name];
    while let Some(service) = ahead.pop() {
        for needed in ["ineed", "iwant"].into_iter().flat_map(|kind| tree.get(service, kind)) {
            if !files.exists(format!("{STATE}/started/{needed}"))? && reach.pulls.insert(format!("{needed}.service")) {
                ahead.push(needed);
            }
        }
    }
    Ok(Reach { truncated: reach.dependents.len() > MAX_AFFECTED, ..reach })
}

/// The process in its `pidfile`, which for a supervised service is supervise-daemon.
fn supervisor(files: &mut Files, name: &str) -> Result<Option<ProcessHandle>, Outcome> {
    value(files, name, "pidfile")?.map_or(Ok(None), |path| named_by(&files.pid_file(Path::new(&path))?))
}

fn value(files: &mut Files, service: &str, option: &str) -> Result<Option<String>, Outcome> {
    let mut value = None;
    files.each_line(Path::new(&format!("{STATE}/options/{service}/{option}")), |line| value = Some(line.to_owned()))?;
    Ok(value)
}

/// Where supervise-daemon or start-stop-daemon has recorded the process. A SysV script records nothing, so for one of
/// those it is the customary `/run/NAME.pid`.
fn pid_file(files: &mut Files, name: &str, asked: &str) -> Result<Option<(String, PidFile)>, Outcome> {
    let child = format!("{STATE}/options/{name}/child_pid");
    let mut recorded = if files.exists(&child)? { Some(child) } else { value(files, name, "pidfile")? };
    if recorded.is_none() {
        files.each_line(Path::new(&format!("{STATE}/daemons/{name}/001")), |line| {
            recorded =
                line.strip_prefix("pidfile=").filter(|path| !path.is_empty()).map(str::to_owned).or(recorded.take());
        })?;
    }
    for customary in [name, asked].map(|name| format!("/run/{name}.pid")) {
        if recorded.is_none() && files.exists(&customary)? {
            recorded = Some(customary);
        }
    }
    recorded.map(|path| files.pid_file(Path::new(&path)).map(|file| (path, file))).transpose()
}
