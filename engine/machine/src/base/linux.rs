//! What the simulated Linux is told when the machine is made, and the type that names its processes.

use super::inheritance::Inheritance;
use super::types::CoreId;

/// A process of the guest. This is an index that starts at 0, and not the id that `getpid` gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProcessId(pub u32);

/// The id that `getpid` gives in the first process. Each later thread or process has this plus the number of its core.
pub(crate) const FIRST_PID: u32 = 1000;

/// Gives the id that `gettid` returns on a core, unless `execve` has made that core.
pub fn thread_id(core: CoreId) -> i64 {
    (FIRST_PID + core.0).into()
}

/// What a core belongs to, for all its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Owner {
    pub process: ProcessId,
    /// The process that the core's address space was made for. A child of `vfork` runs in its parent's.
    pub space: ProcessId,
    /// The process that first ran the core's program, which `fork` passes on.
    pub program: ProcessId,
    /// The id that `getpid` gives, which `execve` does not change.
    pub pid: u32,
    /// The core of the thread whose id is `pid`.
    pub leader: CoreId,
}

impl Owner {
    pub const FIRST: Self =
        Self { process: ProcessId(0), space: ProcessId(0), program: ProcessId(0), pid: FIRST_PID, leader: CoreId(0) };
}

/// The settings that only a Linux program notices.
#[derive(Clone, Debug, Default)]
pub struct LinuxConfig {
    /// The kernel's release, as `uname` gives it, in place of the default.
    pub release: Option<String>,
    /// The size of the main thread's stack in bytes, in place of the default.
    pub stack_size: Option<u64>,
    pub inheritance: Inheritance,
    /// Whether a program may run on a smaller VLEN than its attributes name, as it may if it chooses code at run time.
    pub allows_any_vlen: bool,
    /// Whether each system call is shown, as QEMU's `-strace` does.
    pub traces_calls: bool,
    /// Whether Valgrind's client requests are served. A program that asks is then told that it runs under Valgrind.
    pub answers_valgrind: bool,
    /// The signals that the first process starts by ignoring, as under `nohup`. Bit 0 stands for signal 1.
    pub ignored_signals: u64,
    /// The signals that its first thread starts with blocked.
    pub blocked_signals: u64,
}
