//! Whether anyone but root can change what a path leads to.

use crate::facts::Ownership;

pub const STICKY: u32 = 0o1000;

pub fn is_link(step: &Ownership) -> bool {
    step.mode & 0o170000 == 0o120000
}

pub fn is_directory(step: &Ownership) -> bool {
    step.mode & 0o170000 == 0o040000
}

/// What is wrong with the way to `path`, as a sentence with its cure.
pub fn only_root_can_change(path: &str, trail: &[Ownership]) -> Result<(), String> {
    let Some(Ownership { path: step, uid, gid, mode }) = trail.iter().find(|step| others_can_change(step)) else {
        return Ok(());
    };
    Err(format!(
        "only root may be able to change {path}, but {} is {uid}:{gid} with mode {:04o}; chown or chmod it",
        step.display(),
        mode & 0o7777
    ))
}

/// A sticky directory is no exception: others could still add to it.
fn others_can_change(step: &Ownership) -> bool {
    let device = step.mode & 0o170000 == 0o020000; // A drop-in that is masked by a link to /dev/null.
    let writable = step.mode & 0o002 != 0 || (step.mode & 0o020 != 0 && step.gid != 0);
    step.uid != 0 || (writable && !is_link(step) && !device)
}

pub fn anyone_can_read(trail: &[Ownership]) -> bool {
    trail.iter().all(|step| step.mode & 0o001 != 0 || step.mode & 0o170004 == 0o100004)
        && trail.last().is_some_and(|file| file.mode & 0o004 != 0)
}
