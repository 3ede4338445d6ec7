//! Packages the binary as an image or a .deb.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;

use crate::{
    build::{chart, debug_binary, release_binary},
    repository,
    shell::{Run, copy_program, step, write},
    target_directory,
    tools::debian,
};

pub const IMAGE: (&str, &str) = ("localhost/nodevouch", "dev");

/// Builds the image that users get, and gives the path of its archive.
pub fn image() -> Result<PathBuf> {
    let (binary, archive) = (release_binary()?, target_directory().join("nodevouch.tar"));
    product_image(repository(), IMAGE.1, &binary, &[], &archive).map(|()| archive)
}

/// The same Containerfile around the debug binary, which spares the tests a second build of everything. That binary is
/// not static, so one more layer holds its libraries.
pub fn debug_image() -> Result<PathBuf> {
    let archive = target_directory().join("nodevouch-debug.tar");
    // The Containerfile goes with the chart, which may be the last release's.
    let source = repository().join(chart()).join("../..");
    debug_image_of(&source, IMAGE.1, &debug_binary(), &archive).map(|()| archive)
}

/// A debug image from the Containerfile of the source tree at `source`.
pub(crate) fn debug_image_of(source: &Path, tag: &str, binary: &Path, archive: &Path) -> Result<()> {
    let linked = Command::new("ldd").arg(binary).read()?;
    let libraries: Vec<_> = linked.split_whitespace().filter(|word| word.starts_with('/')).map(Path::new).collect();
    product_image(source, tag, binary, &libraries, archive)
}

/// A package of `binary` for hosts, with the plugin's name and the completions. Gives its path, in `directory`.
pub fn deb(binary: &Path, directory: &Path) -> Result<PathBuf> {
    let scratch = tempfile::tempdir()?;
    let version = env!("CARGO_PKG_VERSION");
    let root = scratch.path().join("root");
    let arch = Command::new("dpkg").arg("--print-architecture").read()?;
    let control = format!(
        "Package: nodevouch\nVersion: {version}\nArchitecture: {arch}\nMaintainer: The nodevouch project\nSection: admin\n\
         Priority: optional\nDescription: Proves the host daemons under a Kubernetes cluster\n"
    );
    write(&root.join("DEBIAN/control"), 0o644, control)?;
    copy_program(binary, &root.join("usr/bin/nodevouch"))?;
    std::os::unix::fs::symlink("nodevouch", root.join("usr/bin/kubectl-nodevouch"))?;
    write(&root.join("usr/share/doc/nodevouch/copyright"), 0o644, fs::read(repository().join("LICENSE"))?)?;
    for (shell, path) in [
        ("bash", "bash-completion/completions/nodevouch"),
        ("zsh", "zsh/vendor-completions/_nodevouch"),
        ("fish", "fish/vendor_completions.d/nodevouch.fish"),
    ] {
        write(
            &root.join("usr/share").join(path),
            0o644,
            Command::new(binary).args(["completions", shell]).read()? + "\n",
        )?;
    }
    let package = directory.join(format!("nodevouch_{version}_{arch}.deb"));
    Command::new("dpkg-deb")
        .words("--root-owner-group -Zgzip -z1 --build")
        .arg(root)
        .arg(&package)
        .read()
        .map(|_| package)
}

fn product_image(source: &Path, tag: &str, binary: &Path, libraries: &[&Path], archive: &Path) -> Result<()> {
    let mut recipe = fs::read_to_string(source.join("config/Containerfile"))?;
    for library in libraries {
        recipe += &format!("COPY {} {}\n", library.file_name().unwrap_or_default().display(), library.display());
    }
    let name = format!("{}:{tag}", IMAGE.0);
    // The last release has no such second binary.
    let for_nodes = binary.with_file_name("nodevouch-node");
    let files = [binary, &for_nodes].into_iter().filter(|file| file.exists()).chain(libraries.iter().copied());
    any_image(&recipe, "--build-arg BINARY=prebuilt", &Vec::from_iter(files), &name, archive)
}

/// Builds an image whose context is `files`, with neither a daemon nor a registry.
pub(crate) fn any_image(recipe: &str, options: &str, files: &[&Path], name: &str, archive: &Path) -> Result<()> {
    let buildah = debian("buildah", "buildah")?;
    step(&format!("Building the image {name}"), || {
        let scratch = tempfile::tempdir_in(archive.parent().unwrap_or(archive))?;
        let context = scratch.path().join("context");
        let policy = scratch.path().join("policy.json");
        write(&context.join("Containerfile"), 0o644, recipe)?;
        for file in files {
            fs::copy(file, context.join(file.file_name().unwrap_or_default()))?;
        }
        // Nothing is pulled, so there is nothing whose signature could be checked.
        write(&policy, 0o644, r#"{"default": [{"type": "insecureAcceptAnything"}]}"#)?;
        let run = |subcommand: &str| {
            let mut run = buildah.command();
            // Without _CONTAINERS_ROOTLESS_UID, root's cache of blobs would go to /var/lib/containers.
            run.env("TMPDIR", scratch.path()).env("XDG_DATA_HOME", scratch.path());
            if crate::is_root() {
                run.env("_CONTAINERS_ROOTLESS_UID", "65534");
            }
            run.arg("--root").arg(scratch.path().join("root")).arg("--runroot").arg(scratch.path().join("run"));
            run.words("--storage-driver vfs").words(subcommand).arg("--quiet").arg("--signature-policy").arg(&policy);
            run
        };
        let mut build = run("build --isolation chroot --format docker --timestamp 0 --pull-never");
        build.words(options).args(["--tag", name]).arg(context).read()?;
        run("push").arg(name).arg(format!("docker-archive:image.tar:{name}")).current_dir(scratch.path()).read()?;
        Ok(fs::rename(scratch.path().join("image.tar"), archive)?)
    })
}
