//! What the simulated Linux is told when the machine is made, and the type that names its processes.

/// A process of the guest. This is an index that starts at 0, and not the id that `getpid` gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProcessId(pub u32);

/// The settings that only a Linux program notices.
#[derive(Clone, Debug, Default)]
pub struct LinuxConfig {
    /// The kernel's release, as `uname` gives it, in place of the default.
    pub release: Option<String>,
    /// The size of the main thread's stack in bytes, in place of the default.
    pub stack_size: Option<u64>,
    /// Whether each system call is shown, as QEMU's `-strace` does.
    pub traces_calls: bool,
}
