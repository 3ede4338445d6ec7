//! Runs cargo on the product.

use std::{env, path::PathBuf, process::Command};

use anyhow::Result;

use crate::{repository, shell::Run, target_directory};

/// If this variable is set, the tests on real nodes use the release image, and not the debug one.
pub const TEST_RELEASE: &str = "NODEVOUCH_TEST_RELEASE";

/// If this variable holds a number, the end-to-end tests run in an order that is shuffled with that seed.
pub const TEST_SHUFFLE: &str = "NODEVOUCH_TEST_SHUFFLE";

/// If this variable is set, the tests that normally try a sample of their cases try them all.
pub const TEST_LONG: &str = "NODEVOUCH_TEST_LONG";

/// If this variable is set, only the end-to-end tests on the virtual machine run.
pub const TEST_VM: &str = "NODEVOUCH_TEST_VM";

/// These variables name another binary and another chart for the end-to-end tests than those of the working tree.
pub const TEST_BINARY: &str = "NODEVOUCH_TEST_BINARY";
pub const TEST_CHART: &str = "NODEVOUCH_TEST_CHART";

pub fn is_long() -> bool {
    env::var_os(TEST_LONG).is_some()
}

pub fn cargo(words: &str) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // cargo set these for us. Build scripts that watch them would run again each time they come and go.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix))
        {
            cargo.env_remove(name);
        }
    }
    cargo.current_dir(repository()).words(words);
    cargo
}

pub fn debug_binary() -> PathBuf {
    env::var_os(TEST_BINARY).map_or_else(|| target_directory().join("debug/nodevouch"), PathBuf::from)
}

/// Where the end-to-end tests leave their errors, in a file for each test that has failed.
pub fn failures_directory() -> PathBuf {
    target_directory().join("lab-logs/failures")
}

pub(crate) fn chart() -> PathBuf {
    env::var_os(TEST_CHART).map_or_else(|| "charts/nodevouch".into(), PathBuf::from)
}

fn host() -> Result<String> {
    Command::new("rustc").current_dir(repository()).words("--print host-tuple").read()
}

/// A cargo command for a statically linked release build, with the same flags as the Containerfile's.
pub fn release(words: &str) -> Result<Command> {
    let flags = format!("{} -C target-feature=+crt-static", env::var("RUSTFLAGS").unwrap_or_default());
    let mut cargo = cargo(words);
    cargo.words("--locked --profile release --target").arg(host()?).env("RUSTFLAGS", flags);
    Ok(cargo)
}

pub fn release_binary() -> Result<PathBuf> {
    release("build --package nodevouch")?.show()?;
    Ok(target_directory().join(host()?).join("release/nodevouch"))
}
