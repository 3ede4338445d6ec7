//! Reads what tells whether a daemon runs the code and configuration that are on disk.
//!
//! - `processes` picks the processes that count, and `image` and `maps` read the files that each has mapped.
//! - `code` finds which of those files have been replaced, `seen` which have been changed in place, and `launch`
//!   how the main process was started.
//! - `sets` reads the files that a daemon loads without mapping them, `file` hashes each, and `syntax` parses it.

mod code;
mod file;
pub(crate) mod image;
mod launch;
pub(crate) mod maps;
mod processes;
mod seen;
mod sets;
mod syntax;

use std::{collections::BTreeSet, path::Path, sync::Arc};

use nodevouch_api::{FileRole, Outcome, ReceiptCheckSpec};
use nodevouch_model::{
    facts::{ActiveState, ContentFacts, DaemonFacts, FileSet, LoadTime, SetContent, Unit},
    known_files, known_programs,
};

pub use self::seen::SeenContent;
use self::{
    code::{CodeInUse, CodeRequest},
    sets::{UnitContent, UnitRequest},
};
use crate::{cached::Cached, open_host::OpenHost, watch_set::WatchSet};

/// The last reads of one daemon's content.
#[derive(Clone, Default)]
pub(crate) struct ContentCache {
    running: Cached<CodeRequest, CodeInUse>,
    was_stale: bool,
    pub(crate) seen: Arc<SeenContent>,
    unit: Cached<UnitRequest, UnitContent>,
    paths: Cached<Vec<(FileRole, String, bool)>, Vec<SetResult>>,
}

type SetResult = Result<Arc<SetContent>, Outcome>;

impl OpenHost {
    /// A part that cannot be read has an error in its place, and the rest is still read.
    pub(crate) async fn content(
        &self,
        receipts: &[ReceiptCheckSpec],
        daemon: &DaemonFacts,
        cache: &mut ContentCache,
        watches: &mut WatchSet,
    ) -> ContentFacts {
        let request = self.code_request(receipts, daemon, cache.was_stale).await;
        let mut files = self.files(watches);
        let mut running = request.and_then(|request| match request {
            Some(request) => {
                cache.running.get(&mut files, request, |files, request| code::read(files, &self.digests, request))
            }
            None => Ok(CodeInUse::default()),
        });
        if let Ok(running) = &mut running {
            cache.seen.update(daemon.processes.first(), running);
        }
        cache.was_stale = running.as_ref().is_ok_and(|running| !running.code.replaced.is_empty());
        let started = start_time(daemon);
        let code = running.clone().map(|running| running.code);
        let mut facts = ContentFacts { sets: Vec::new(), unit_is_loaded: true, code };
        if let Some(unit) = daemon.supervisor.unit().filter(|unit| !unit.files.is_empty()) {
            let read = cache
                .unit
                .get(&mut files, UnitRequest::of(unit), |files, unit| sets::of_unit(files, &self.digests, unit));
            let is_loaded = |read: &UnitContent| {
                let changed = read.content.files.values().map(|file| file.changed).max().unwrap_or_default();
                read.is_loaded && unit.files_loaded.are_current(changed, daemon.suspended)
            };
            facts.unit_is_loaded = read.as_ref().is_ok_and(is_loaded);
            let content = read.map(|read| read.content);
            facts.sets.push(FileSet {
                role: FileRole::Unit,
                name: unit.id.clone(),
                is_declared: false,
                load_time: started,
                content,
            });
        }
        let paths = paths_to_read(receipts, daemon, &running.unwrap_or_default());
        let is_declared = |role| role == FileRole::Config && receipts.iter().any(|receipt| !receipt.files.is_empty());
        let key = paths.iter().map(|(role, path, _)| (*role, path.clone(), is_declared(*role))).collect();
        let contents = cache.paths.get(&mut files, key, |files, paths| {
            let read = |(role, path, is_declared): &(FileRole, String, bool)| {
                sets::of_path(files, &self.digests, *role, path, *is_declared).inspect_err(|_| files.forbid_caching())
            };
            Ok(paths.iter().map(read).collect())
        });
        for ((role, name, load_time), content) in paths.into_iter().zip(contents.unwrap_or_default()) {
            facts.sets.push(FileSet { role, name, is_declared: is_declared(role), load_time, content });
        }
        facts
    }
}

/// Returns each path or glob that the daemon loads, apart from its unit's files, with its role and when it was loaded.
fn paths_to_read(
    receipts: &[ReceiptCheckSpec],
    daemon: &DaemonFacts,
    running: &CodeInUse,
) -> Vec<(FileRole, String, Option<LoadTime>)> {
    let started = start_time(daemon);
    let declared = receipts.iter().flat_map(|receipt| &receipt.files);
    let mut configuration: BTreeSet<_> = declared.map(|file| file.path.to_string()).collect();
    if configuration.is_empty() {
        let named = running.named_configuration.iter().map(String::as_str).collect();
        let of_program = |executable| known_files::configuration_of(executable, named);
        configuration.extend(running.well_known.as_deref().map(of_program).into_iter().flatten().map(String::from));
    }
    let mut paths: Vec<_> =
        configuration.into_iter().map(|path| (FileRole::Config, path, reload_time(daemon))).collect();
    let mut programs = Vec::new();
    if let Some(launch) = daemon.supervisor.unit().and_then(Unit::launch) {
        paths.extend(launch.environment_files.iter().map(|path| (FileRole::Environment, path.clone(), started)));
        if launch.has_own_root && launch.root_directory.is_none() {
            return paths;
        }
        let is_wrapper = |path: &String| {
            Path::new(path).file_name().is_some_and(|name| known_programs::is_wrapper(&name.to_string_lossy()))
        };
        let role = if running.interprets_its_program { FileRole::Script } else { FileRole::Executable };
        programs.extend(launch.program.clone().filter(|path| !is_wrapper(path)).map(|path| (role, path, started)));
        programs.extend(launch::scripts(launch).into_iter().map(|path| (FileRole::Script, path, started)));
        if let Some(root) = launch.root_directory.as_deref().map(|root| root.trim_end_matches('/')) {
            paths.extend(programs.into_iter().map(|(role, path, loaded)| (role, format!("{root}{path}"), loaded)));
            return paths;
        }
    }
    for (path, began) in &running.scripts {
        programs.push((
            FileRole::Script,
            path.clone(),
            Some(LoadTime { began: *began, recorded: *began, is_reload: false }),
        ));
    }
    let mut seen = BTreeSet::new();
    paths.extend(programs.into_iter().filter(|(_, path, _)| seen.insert(path.clone())));
    paths
}

/// When the daemon's current run started or, if it has none, its last. `None` if it is not known to have run.
fn start_time(daemon: &DaemonFacts) -> Option<LoadTime> {
    let process = daemon.processes.first().map(|process| process.started);
    let unit = daemon.supervisor.unit();
    let times = unit.and_then(Unit::timestamps);
    let by_init = times.map(|times| times.main_started).filter(|at| *at != Default::default());
    let by_init = by_init.map(|at| at + daemon.suspended);
    let mut began = process.or(by_init)?;
    // A daemon may hand over to a new main process, which has the settings and the environment of the first.
    if let Some(times) = times.filter(|_| unit.is_some_and(|unit| unit.active == ActiveState::Active)) {
        began = began.min(times.activated + daemon.suspended);
    }
    Some(LoadTime { began, recorded: process.max(by_init)?, is_reload: false })
}

/// When the daemon last read its configuration: at the start of its main process, or in a later reload.
fn reload_time(daemon: &DaemonFacts) -> Option<LoadTime> {
    let mut started = start_time(daemon)?;
    started.began = daemon.processes.first().map_or(started.began, |main| main.started);
    let Some(times) = daemon.supervisor.unit().and_then(Unit::timestamps) else { return Some(started) };
    let reloaded = times.reloaded.map(|ended| LoadTime {
        began: started.began.max(times.reload_began.unwrap_or(ended) + daemon.suspended),
        recorded: ended + daemon.suspended,
        is_reload: true,
    });
    reloaded.filter(|reloaded| reloaded.recorded > started.recorded).or(Some(started))
}
