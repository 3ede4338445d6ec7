//! A node's cgroups, in whichever layout the machine has.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

const ROOT: &str = "/sys/fs/cgroup";
/// What the kubelet insists on under cgroup v2.
const V2_CONTROLLERS: [&str; 4] = ["cpu", "cpuset", "memory", "pids"];

pub(super) struct Hierarchy {
    /// Such as `cpu,cpuacct` or `name=systemd`. Empty for cgroup v2.
    pub(super) controllers: String,
    pub(super) mount_point: PathBuf,
    /// This process's cgroup in it.
    own: PathBuf,
}

/// The hierarchies that are mounted where systemd would mount them: one under cgroup v2, and several under v1.
pub(super) fn hierarchies() -> Result<Vec<Hierarchy>> {
    let unified = Path::new(ROOT).join("cgroup.controllers").exists();
    let hierarchy = |line: &str| {
        let (controllers, own) = line.split_once(':')?.1.split_once(':')?;
        let mount_point = match controllers {
            "" if unified => ROOT.into(),
            "" => Path::new(ROOT).join("unified"),
            named => Path::new(ROOT).join(named.trim_start_matches("name=")),
        };
        let own = mount_point.join(own.trim_start_matches('/'));
        mount_point.join("cgroup.procs").exists().then(|| Hierarchy {
            controllers: controllers.into(),
            mount_point,
            own,
        })
    };
    Ok(fs::read_to_string("/proc/self/cgroup")?.lines().filter_map(hierarchy).collect())
}

impl Hierarchy {
    /// Whether this is the single hierarchy of a machine that has only cgroup v2.
    pub(super) fn is_unified(&self) -> bool {
        self.mount_point == Path::new(ROOT)
    }
}

/// The paths of a node's cgroup in each hierarchy.
///
/// They are below our own cgroup, so that the machine's limits on us hold for the node too. Under v2 a cgroup that has
/// processes delegates no controllers, so there the path is below the nearest ancestor that does.
pub(super) fn paths(name: &str) -> Result<Vec<PathBuf>> {
    let delegates = |cgroup: &&Path| {
        let enabled = fs::read_to_string(cgroup.join("cgroup.subtree_control")).unwrap_or_default();
        V2_CONTROLLERS.iter().all(|needed| enabled.split_whitespace().any(|controller| controller == *needed))
    };
    let path = |hierarchy: &Hierarchy| {
        let parent =
            if hierarchy.is_unified() { hierarchy.own.ancestors().find(delegates) } else { Some(&*hierarchy.own) };
        parent.map(|parent| parent.join(name)).context(
            "no cgroup above this process delegates cpu, cpuset, memory and pids; \
             run the lab under `systemd-run --scope --property Delegate=yes`",
        )
    };
    let paths = hierarchies()?.iter().map(path).collect::<Result<Vec<_>>>()?;
    ensure!(!paths.is_empty(), "no cgroups are mounted at {ROOT}");
    Ok(paths)
}

pub(super) fn create(cgroup: &Path) -> Result<()> {
    fs::create_dir(cgroup).with_context(|| format!("cannot make {}", cgroup.display()))?;
    // Under v1 a new cpuset is empty, and takes no process.
    if cgroup.join("tasks").exists() {
        for file in ["cpuset.cpus", "cpuset.mems"].into_iter().filter(|file| cgroup.join(file).exists()) {
            fs::write(cgroup.join(file), fs::read(cgroup.with_file_name(file))?)?;
        }
    }
    Ok(())
}
