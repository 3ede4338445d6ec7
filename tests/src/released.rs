//! The released version of nodevouch, taken out of Git and built in the lab's cache, for the test that upgrades from it.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use crate::{
    Cluster, build,
    package::{IMAGE, debug_image_of},
    repository,
    shell::{Run, copy_program},
    tools::cached,
};

const COMMIT: &str = "6e3f73b52877e705a27bf0c1d44efe0b1f431dcd";
/// The commit's short name, which is the tag of its image.
const TAG: &str = "6e3f73b";

pub struct Release {
    pub source: PathBuf,
    /// The debug binary.
    pub binary: PathBuf,
    /// The archive of an image around that binary.
    pub image: PathBuf,
}

impl Release {
    /// The first call on a machine builds the release and all its dependencies, which takes minutes.
    pub fn get() -> Result<Self> {
        let source = cached(&format!("released-{TAG}-source"), &format!("Taking {TAG} out of Git"), extract)?;
        let binary = cached(&format!("released-{TAG}-binary"), &format!("Building {TAG}"), |directory| {
            compile(&source, directory)
        })?
        .join("nodevouch");
        let image = cached(&format!("released-{TAG}-image"), &format!("Packaging {TAG}"), |directory| {
            fs::create_dir(directory)?;
            debug_image_of(&source, TAG, &binary, &directory.join("image.tar"))
        })?
        .join("image.tar");
        Ok(Self { source, binary, image })
    }

    /// Installs the release's own chart with its image, which the nodes must have imported, and waits for its pods.
    pub fn install(&self, cluster: &Cluster, options: &str) -> Result<()> {
        let image = format!("--set image.repository={},image.tag={TAG}", IMAGE.0);
        let mut helm = cluster.helm("install nodevouch charts/nodevouch --create-namespace --wait --timeout 3m");
        helm.words(&image).words(options).current_dir(&self.source).read().map(drop)
    }
}

fn extract(directory: &Path) -> Result<()> {
    fs::create_dir(directory)?;
    let archive = directory.join("source.tar");
    let mut git = Command::new("git");
    git.current_dir(repository()).words("archive --output").arg(&archive).arg(COMMIT);
    git.read()
        .with_context(|| format!("this needs the commit {TAG}; in a shallow clone, run git fetch --unshallow"))?;
    Command::new("tar").words("--extract --no-same-owner --file").arg(&archive).current_dir(directory).read()?;
    Ok(fs::remove_file(archive)?)
}

/// Leaves only the binary in `directory`, because the rest of the target directory takes gigabytes.
fn compile(source: &Path, directory: &Path) -> Result<()> {
    let target = directory.join("target");
    build::cargo("build --locked --package nodevouch --target-dir").arg(&target).current_dir(source).show()?;
    copy_program(&target.join("debug/nodevouch"), &directory.join("nodevouch"))?;
    Ok(fs::remove_dir_all(target)?)
}
