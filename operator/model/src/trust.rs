//! Who can change or read what a path leads to, judged by the owner and mode of each step on that path.

use crate::facts::Ownership;

/// The sticky bit of a mode.
pub const STICKY: u32 = 0o1000;
/// The bit of a mode that lets the group write.
pub const GROUP_WRITE: u32 = 0o020;

const OTHERS_READ: u32 = 0o004;
const OTHERS_WRITE: u32 = 0o002;
const OTHERS_EXECUTE: u32 = 0o001;

const TYPE_BITS: u32 = 0o170000;
const CHARACTER_DEVICE: u32 = 0o020000;
const DIRECTORY: u32 = 0o040000;
const REGULAR_FILE: u32 = 0o100000;
const SYMBOLIC_LINK: u32 = 0o120000;

pub fn is_link(step: &Ownership) -> bool {
    step.mode & TYPE_BITS == SYMBOLIC_LINK
}

pub fn is_directory(step: &Ownership) -> bool {
    step.mode & TYPE_BITS == DIRECTORY
}

/// Fails if anyone but root can change one of the `steps` that lead to `path`. The error is a message with its fix.
pub fn only_root_can_change(path: &str, steps: &[Ownership]) -> Result<(), String> {
    let Some(Ownership { path: step, uid, gid, mode }) = steps.iter().find(|step| others_can_change(step)) else {
        return Ok(());
    };
    Err(format!(
        "only root may be able to change {path}, but {} is {uid}:{gid} with mode {:04o}; chown or chmod it",
        step.display(),
        mode & 0o7777
    ))
}

/// Whether anyone but root can change this step. A sticky directory is no exception: others could still add to it.
fn others_can_change(step: &Ownership) -> bool {
    // A masked drop-in is a link to /dev/null, which anyone may write to.
    let is_device = step.mode & TYPE_BITS == CHARACTER_DEVICE;
    let writable = step.mode & OTHERS_WRITE != 0 || (step.mode & GROUP_WRITE != 0 && step.gid != 0);
    step.uid != 0 || (writable && !is_link(step) && !is_device)
}

/// Whether every user can pass through `steps` and read the file at their end.
pub fn anyone_can_read(steps: &[Ownership]) -> bool {
    let is_readable = |step: &Ownership| step.mode & OTHERS_READ != 0;
    let is_readable_file = |step: &Ownership| step.mode & TYPE_BITS == REGULAR_FILE && is_readable(step);
    steps.iter().all(|step| step.mode & OTHERS_EXECUTE != 0 || is_readable_file(step))
        && steps.last().is_some_and(is_readable)
}
