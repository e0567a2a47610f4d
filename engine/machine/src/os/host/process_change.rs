//! What happens to a Linux program's processes, as both the debugger and an observer are told of it.
//!
//! These are plain values. This module does not know how a process is made or a signal is delivered.

use std::ops::Range;
use std::sync::Arc;

use crate::base::{Address, CoreId, ProcessId, Time};

/// One change to the guest's processes, which the core that it is reported for has made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ProcessChange {
    /// The core has made a process, whose only thread runs on `child` with a copy of the core's registers. The child's
    /// address space is a copy of the core's or, after `vfork`, the very same one.
    Forked { child: CoreId },
    /// The core has called `execve`. All the cores of its process have ended, and the new program starts on `successor`
    /// in a new address space.
    Executed { successor: CoreId },
    /// The core's process has ended, with all its cores.
    Ended { process: ProcessId, ending: Ending },
    /// No process uses this address space any more, and its memory is gone.
    SpaceFreed(ProcessId),
    /// The core is about to take this signal, whatever its action is. Only the run reports this, and no observer sees it.
    SignalDue(u8),
    /// The core's registers are saved in `frame`, and it is about to run the first instruction of a signal's handler.
    /// It has new values in `ra`, `sp` and `a0` to `a2`.
    SignalDelivered { signal: u8, frame: SignalFrame, interrupted_pc: Address, interrupted_sp: Address },
    /// A handler has returned, and the core has taken all its registers from `frame`.
    SignalReturned { frame: SignalFrame },
    /// The core's process has mapped the ELF object with this index for execution. None of its code has run there yet.
    Loaded(usize),
}

/// How a process has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(u8),
    /// The process was killed by the signal with this number.
    Killed(u8),
}

/// The story of one [`ProcessId`], which lasts from a `fork` or an `execve` to the next `execve` or the end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProcessRecord {
    pub id: ProcessId,
    pub pid: u32,
    /// The process that made this one: its parent, or the one that `execve` replaced with it.
    pub parent: Option<ProcessId>,
    pub origin: Origin,
    /// The first time at which the process exists.
    pub started: Time,
    /// The core whose call made the process.
    pub maker: Option<CoreId>,
    pub first_core: CoreId,
    /// The absolute path of its executable.
    pub path: Arc<[u8]>,
    /// What has become of it, unless it still runs.
    pub fate: Option<Fate>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Launch,
    Fork,
    Exec,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Ended(Ending),
    /// The process has called `execve`.
    Replaced,
}

/// The place on a stack where a thread's registers are kept while it handles a signal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SignalFrame {
    /// All of the frame. It starts at the handler's stack pointer.
    pub bytes: Range<u64>,
    /// The address of the pc, which `x1` to `x31` follow. Each is as wide as a register.
    pub integers: u64,
    /// The address of `f0` to `f31`, which take eight bytes each.
    pub floats: u64,
    /// The address of `v0` to `v31`, if the frame has them.
    pub vectors: Option<u64>,
}
