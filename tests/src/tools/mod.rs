//! The lab's tools: from PATH, else from its cache, which it fills without installing anything on the machine.

mod debian;
mod python;
pub mod releases;

use std::{
    env,
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
pub(crate) use debian::debian;
pub use python::python;

use crate::{
    node::rootfs::Rootfs,
    shell::{Run, step},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tool {
    Etcd,
    ApiServer,
    ControllerManager,
    Scheduler,
    Kubelet,
    Kubectl,
    Helm,
    Actionlint,
    CargoDeny,
}

const KUBERNETES: &str = "1.34.3";
const HELM: &str = "4.2.0";
/// conda-forge has no later etcd.
const CONDA_ETCD: &str = "3.4.16";

impl Tool {
    pub fn name(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::ApiServer => "kube-apiserver",
            Self::ControllerManager => "kube-controller-manager",
            Self::Scheduler => "kube-scheduler",
            Self::Kubelet => "kubelet",
            Self::Kubectl => "kubectl",
            Self::Helm => "helm",
            Self::Actionlint => "actionlint",
            Self::CargoDeny => "cargo-deny",
        }
    }

    fn conda_package(self) -> String {
        match self {
            Self::Etcd => format!("etcd={CONDA_ETCD}"),
            Self::ApiServer | Self::ControllerManager | Self::Scheduler => format!("kubernetes-server={KUBERNETES}"),
            Self::Kubelet => format!("kubernetes-node={KUBERNETES}"),
            Self::Kubectl => format!("kubernetes-client={KUBERNETES}"),
            Self::Helm => format!("kubernetes-helm={HELM}"),
            Self::Actionlint => "actionlint=1.7.12".into(),
            Self::CargoDeny => "cargo-deny=0.19.0".into(),
        }
    }

    pub fn path(self) -> Result<PathBuf> {
        if let Some(found) = on_path(self.name()).filter(|found| self.is_recent(found)) {
            return Ok(found);
        }
        let Some(micromamba) = on_path("micromamba") else { return releases::fetch(self) };
        let package = self.conda_package();
        let prefix = cached(&package.replace('=', "-"), &format!("Fetching {package} from conda-forge"), |prefix| {
            let mut create = Command::new(micromamba);
            // micromamba lists each prefix in ~/.conda, so it gets another home, and is pointed at the user's settings.
            let settings = env::home_dir().map(|home| home.join(".condarc")).filter(|settings| settings.exists());
            create.envs(settings.filter(|_| env::var_os("CONDARC").is_none()).map(|settings| ("CONDARC", settings)));
            create.env("HOME", cache()?.join("mamba")).env("MAMBA_ROOT_PREFIX", cache()?.join("mamba"));
            create
                .words("create --quiet --yes --override-channels --channel conda-forge --prefix")
                .arg(prefix)
                .arg(&package)
                .read()
                .map(drop)
        });
        let fallback =
            |error| releases::fetch(self).with_context(|| format!("{error:#}\nand so did the official release"));
        prefix.map(|prefix| prefix.join("bin").join(self.name())).or_else(fallback)
    }

    /// Whether a tool on PATH is new enough.
    ///
    /// The tests use Helm 4's `--wait`, which is kstatus, and a kubectl within one release of the API server.
    fn is_recent(self, found: &Path) -> bool {
        let (words, least) = match self {
            Self::Helm => ("version --short", [4, 0]),
            Self::Kubectl => ("version --client", [1, 33]),
            _ => return true,
        };
        let said = Command::new(found).words(words).read().unwrap_or_default();
        let version = said.split_whitespace().find_map(|word| word.strip_prefix('v')).unwrap_or_default();
        version.split('.').map_while(|number| number.parse::<u32>().ok()).ge(least)
    }
}

/// Fetches now what the tests would otherwise fetch when they first need it.
pub fn fetch() -> Result<()> {
    for tool in [Tool::Etcd, Tool::ApiServer, Tool::Kubectl, Tool::Helm, Tool::Kubelet] {
        tool.path()?;
    }
    lua()?;
    prometheus("prometheus")?;
    if crate::is_root() {
        Rootfs::get()?;
    }
    Ok(())
}

/// Lua 5.1, the version that Argo CD runs.
pub fn lua() -> Result<Command> {
    debian("lua5.1", "lua5.1").map(|lua| lua.command())
}

/// `prometheus` or `promtool`. conda-forge has only the first.
pub fn prometheus(program: &str) -> Result<Command> {
    debian(program, "prometheus").map(|program| program.command())
}

pub(crate) fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|directory| directory.join(name)).find(|path| path.is_file())
}

pub(crate) fn cache() -> Result<PathBuf> {
    let home = || env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    let cache = env::var_os("NODEVOUCH_LAB_CACHE").map(PathBuf::from).or_else(|| Some(home()?.join("nodevouch-lab")));
    let cache = std::path::absolute(cache.context("set HOME or NODEVOUCH_LAB_CACHE")?)?;
    fs::create_dir_all(&cache).with_context(|| format!("cannot make {}; set NODEVOUCH_LAB_CACHE", cache.display()))?;
    Ok(cache)
}

/// The cache's entry of this name, which `fill` makes if no earlier run finished doing so.
pub(crate) fn cached(name: &str, what: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let cache = cache()?;
    let entry = cache.join(name);
    let done = cache.join(format!("{name}.done"));
    let lock = File::create(cache.join(format!("{name}.lock")))?;
    lock.lock()?;
    if !(done.exists() && entry.exists()) {
        let _ = fs::remove_file(&done);
        if entry.exists() {
            fs::remove_dir_all(&entry)?;
        }
        step(what, || fill(&entry))?;
        fs::write(done, "")?;
    }
    Ok(entry)
}
