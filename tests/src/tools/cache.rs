//! The lab's cache, and PATH.

use std::{
    env,
    fs::{self, File},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use crate::shell::step;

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
