//! Finds whether a process's cgroup is frozen. `/proc` shows such a process as merely sleeping.

use std::path::{Component, Path, PathBuf};

use nodevouch_api::Outcome;
use nodevouch_model::facts::Freezer;

use crate::files::Files;

/// Where cgroup v2 is mounted by itself, and beside v1.
const V2_MOUNTS: [&str; 2] = ["/sys/fs/cgroup", "/sys/fs/cgroup/unified"];
const V1_MOUNT: &str = "/sys/fs/cgroup/freezer";

/// Returns the file through which a process has been frozen, if it has. `table` is its `/proc/PID/cgroup`.
///
/// That table gives paths from this process's cgroup namespace, which may not say where they begin on the host.
/// `unit_cgroup` is tried too in that case.
pub(crate) fn of(files: &mut Files, table: &str, unit_cgroup: Option<&str>) -> Result<Option<Freezer>, Outcome> {
    for line in table.lines() {
        let [_, controllers, path] = line.splitn(3, ':').collect::<Vec<_>>()[..] else { continue };
        for cgroup in [path].into_iter().chain(unit_cgroup.filter(|_| path.starts_with("/.."))) {
            let names = Path::new(cgroup).components().filter(|component| matches!(component, Component::Normal(_)));
            let cgroup: PathBuf = names.collect();
            let freezer = match controllers {
                "" => in_v2(files, &cgroup)?,
                _ if controllers.split(',').any(|controller| controller == "freezer") => in_v1(files, &cgroup)?,
                _ => None,
            };
            if freezer.is_some() {
                return Ok(freezer);
            }
        }
    }
    Ok(None)
}

fn in_v2(files: &mut Files, cgroup: &Path) -> Result<Option<Freezer>, Outcome> {
    for directory in V2_MOUNTS.map(|mount| Path::new(mount).join(cgroup)) {
        if files.text(&directory.join("cgroup.events"))?.lines().any(|line| line == "frozen 1") {
            return Ok(Some(Freezer::V2(origin(files, &directory, "cgroup.freeze")?.join("cgroup.freeze"))));
        }
    }
    Ok(None)
}

fn in_v1(files: &mut Files, cgroup: &Path) -> Result<Option<Freezer>, Outcome> {
    let directory = Path::new(V1_MOUNT).join(cgroup);
    if !matches!(files.text(&directory.join("freezer.state"))?.trim(), "FROZEN" | "FREEZING") {
        return Ok(None);
    }
    Ok(Some(Freezer::V1(origin(files, &directory, "freezer.self_freezing")?.join("freezer.state"))))
}

/// Returns the cgroup that has itself been told to freeze: `frozen`, or the nearest above it whose file `flag` holds 1.
fn origin<'a>(files: &mut Files, frozen: &'a Path, flag: &str) -> Result<&'a Path, Outcome> {
    for cgroup in frozen.ancestors() {
        if files.text(&cgroup.join(flag))?.trim() == "1" {
            return Ok(cgroup);
        }
    }
    Ok(frozen)
}
