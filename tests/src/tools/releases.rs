//! The projects' own releases, each checked against the checksum that is published beside it.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};

use super::{
    cache::cached,
    tool::{KUBERNETES, Tool, helm_version, kubernetes_version},
};
use crate::shell::Run;

const ETCD: &str = "3.6.5";

pub struct Release {
    pub url: String,
    pub checksums: String,
    /// The program's path in the download, if that is a `.tar.gz`.
    pub member: Option<String>,
}

pub(super) fn fetch(tool: Tool) -> Result<PathBuf> {
    let name = tool.name();
    let arch = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => bail!("there is no release of {name} for {other}; put one on PATH"),
    };
    let (version, release) = match tool {
        Tool::Etcd => {
            let base = format!("https://github.com/etcd-io/etcd/releases/download/v{ETCD}");
            let stem = format!("etcd-v{ETCD}-linux-{arch}");
            let url = format!("{base}/{stem}.tar.gz");
            let checksums = format!("{base}/SHA256SUMS");
            (ETCD, Release { url, checksums, member: Some(format!("{stem}/etcd")) })
        }
        Tool::Helm => {
            let version = helm_version();
            let url = format!("https://get.helm.sh/helm-v{version}-linux-{arch}.tar.gz");
            (
                version,
                Release { checksums: format!("{url}.sha256sum"), url, member: Some(format!("linux-{arch}/helm")) },
            )
        }
        Tool::Actionlint | Tool::CargoDeny => {
            bail!("put {name} or micromamba on PATH")
        }
        _ => {
            let version = if tool == Tool::Kubectl { KUBERNETES } else { kubernetes_version() };
            let url = format!("https://dl.k8s.io/release/v{version}/bin/linux/{arch}/{name}");
            (version, Release { checksums: format!("{url}.sha256"), url, member: None })
        }
    };
    let what = format!("Fetching the release of {name} {version}");
    Ok(cached(&format!("release-{name}-{version}"), &what, |directory| release.install(&directory.join(name)))?
        .join(name))
}

impl Release {
    pub fn install(&self, program: &Path) -> Result<()> {
        let curl = |url: &str| {
            let mut curl = Command::new("curl");
            curl.words("--fail --silent --show-error --location --retry 2 --create-dirs").arg(url);
            curl
        };
        let download = program.with_extension("download");
        curl(&self.url).arg("--output").arg(&download).read()?;
        let checksums = curl(&self.checksums).read()?;
        let file = self.url.rsplit('/').next();
        // A line is a checksum, and a file name unless the list is for one file only.
        let lines =
            checksums.lines().map(str::split_whitespace).filter_map(|mut words| Some((words.next()?, words.next())));
        let expected = lines.filter(|(_, name)| name.is_none() || *name == file).map(|(sum, _)| sum).next_back();
        let expected = expected.with_context(|| format!("{} has no checksum for {}", self.checksums, self.url))?;
        let found = hex::encode(Sha256::digest(fs::read(&download)?));
        ensure!(found == expected, "{} has the checksum {found}, expected {expected}", self.url);
        match &self.member {
            Some(member) => {
                Command::new("tar")
                    .arg("-xzOf")
                    .arg(&download)
                    .arg(member)
                    .stdout(fs::File::create(program)?)
                    .show()?;
                fs::remove_file(download)?;
            }
            None => fs::rename(download, program)?,
        }
        Ok(fs::set_permissions(program, fs::Permissions::from_mode(0o755))?)
    }
}
