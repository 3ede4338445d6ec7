//! Finds a [`Tool`]: on PATH, else from conda-forge, else from its own release.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use super::{
    cache::{cache, cached, on_path},
    releases,
    tool::{CONDA_ETCD, KUBERNETES, Tool, helm_version, is_oldest, kubernetes_version},
};
use crate::shell::Run;

impl Tool {
    fn conda_package(self) -> String {
        let kubernetes = kubernetes_version();
        match self {
            Self::Etcd => format!("etcd={CONDA_ETCD}"),
            Self::ApiServer | Self::ControllerManager | Self::Scheduler => format!("kubernetes-server={kubernetes}"),
            Self::Kubelet => format!("kubernetes-node={kubernetes}"),
            Self::Kubectl => format!("kubernetes-client={KUBERNETES}"),
            Self::Helm => format!("kubernetes-helm={}", helm_version()),
            Self::Actionlint => "actionlint=1.7.12".into(),
            Self::CargoDeny => "cargo-deny=0.19.0".into(),
        }
    }

    pub fn path(self) -> Result<PathBuf> {
        if let Some(found) = on_path(self.name()).filter(|found| !is_oldest() && self.is_recent(found)) {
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
        let output = Command::new(found).words(words).read().unwrap_or_default();
        let version = output.split_whitespace().find_map(|word| word.strip_prefix('v')).unwrap_or_default();
        version.split('.').map_while(|number| number.parse::<u32>().ok()).ge(least)
    }
}
