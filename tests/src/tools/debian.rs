//! Debian's programs, unpacked into the cache with whichever of their dependencies this machine lacks.

use std::{
    env,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use super::{cached, on_path};
use crate::shell::Run;

/// A program, and the environment in which it finds its libraries and helpers.
pub(crate) struct Program {
    pub(crate) path: OsString,
    pub(crate) environment: Vec<(&'static str, OsString)>,
    /// The directory into which its package was unpacked. `None` if the program is the machine's own.
    pub(crate) prefix: Option<PathBuf>,
}

pub(crate) fn debian(program: &str, package: &str) -> Result<Program> {
    if let Some(path) = on_path(program) {
        return Ok(Program { path: path.into(), environment: Vec::new(), prefix: None });
    }
    on_path("apt-get")
        .with_context(|| format!("the lab needs {program}: install it, since there is no apt-get to fetch it with"))?;
    let prefix = cached(&format!("debian-{package}"), &format!("Fetching Debian's {package}"), |prefix| {
        unpack(package, prefix)
    })?;
    let below = |directories: &[&str]| directories.iter().map(|directory| prefix.join(directory)).collect::<Vec<_>>();
    let programs = below(&["usr/bin", "usr/sbin", "bin", "sbin"]);
    let path = programs.iter().map(|directory| directory.join(program)).find(|path| path.is_file());
    let libraries = format!("lib/{}-linux-gnu", env::consts::ARCH);
    let inherited = env::var_os("PATH").unwrap_or_default();
    Ok(Program {
        path: path.with_context(|| format!("{package} has no {program}"))?.into(),
        environment: vec![
            ("PATH", env::join_paths(env::split_paths(&inherited).chain(programs))?),
            ("LD_LIBRARY_PATH", env::join_paths(below(&[&libraries, &format!("usr/{libraries}")]))?),
            ("PERL5LIB", prefix.join("usr/share/perl5").into()),
            ("QEMU_MODULE_DIR", prefix.join(format!("usr/{libraries}/qemu")).into()),
        ],
        prefix: Some(prefix),
    })
}

/// Downloads and unpacks a package. apt gets lists and archives of its own, so that the machine's stay as they are.
fn unpack(package: &str, prefix: &Path) -> Result<()> {
    let lists = prefix.join("apt/lists");
    let archives = prefix.join("apt/archives");
    [&lists, &archives].iter().try_for_each(|directory| fs::create_dir_all(directory.join("partial")))?;
    let apt = |words: &str| {
        let mut apt = Command::new("apt-get");
        apt.arg(format!("-oDir::State::Lists={}", lists.display()))
            .arg(format!("-oDir::Cache={}", prefix.join("apt").display()));
        apt.words("-oDebug::NoLocking=1 -oAPT::Sandbox::User=root --quiet --yes").words(words).read()
    };
    // One unreachable third-party source fails the update, and may not matter.
    let updated = apt("update");
    apt(&format!("install --reinstall --download-only --no-install-recommends {package}"))
        .with_context(|| updated.map_or_else(|error| format!("{error:#}"), |_| format!("cannot download {package}")))?;
    for archive in fs::read_dir(&archives)?.flatten().map(|entry| entry.path()) {
        if archive.extension().is_some_and(|extension| extension == "deb") {
            Command::new("dpkg-deb").arg("--extract").arg(archive).arg(prefix).read()?;
        }
    }
    Ok(fs::remove_dir_all(prefix.join("apt"))?)
}

impl Program {
    pub(crate) fn command(&self) -> Command {
        self.under(Command::new("env"))
    }

    /// Appends the program to a command that runs another, such as `nsenter`.
    pub(crate) fn under(&self, mut wrapper: Command) -> Command {
        wrapper.arg(&self.path).envs(self.environment.iter().cloned());
        wrapper
    }
}

/// Lua 5.1, the version that Argo CD runs.
pub fn lua() -> Result<Command> {
    debian("lua5.1", "lua5.1").map(|lua| lua.command())
}

/// `prometheus` or `promtool`. conda-forge has only the first.
pub fn prometheus(program: &str) -> Result<Command> {
    debian(program, "prometheus").map(|program| program.command())
}
