//! A process, as `/proc` shows it.

use crate::Moment;

/// Identifies one process within one boot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct ProcessId {
    pub pid: u32,
    pub start_ticks: u64,
}

/// A live process.
#[derive(Clone, Debug)]
pub struct Process {
    pub id: ProcessId,
    pub started: Moment,
    /// The parent's PID.
    pub parent: u32,
    /// The name under which the process was executed, cut to 15 bytes, unless it has renamed itself.
    pub command: String,
    /// The effective, real, saved and file-system user ids.
    pub uids: [u32; 4],
    /// The group ids, in the same order as `uids`.
    pub gids: [u32; 4],
    pub confinement: Confinement,
    /// The state of the main thread or, if that has exited, of the oldest that is left.
    pub state: ThreadState,
    /// How often that thread has left a CPU. While this stays the same, the thread has not run.
    pub context_switches: u64,
}

/// The states of a thread that the checks tell apart.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ThreadState {
    /// Running, or sleeping until something happens.
    #[default]
    Normal,
    /// `T`: stopped by a signal.
    Stopped,
    /// `t`: stopped by a debugger or a tracer.
    Traced,
    /// `D`: waiting in the kernel, usually for I/O.
    Uninterruptible,
}

/// What `/proc/PID/status` shows of a sandbox.
#[derive(Clone, Copy, Debug, Default)]
pub struct Confinement {
    pub no_new_privileges: bool,
    pub seccomp: bool,
    /// The bounding set, with one bit for each capability.
    pub bounding: u64,
    /// The ambient set, with one bit for each capability.
    pub ambient: u64,
    pub umask: u32,
}
