//! What an observer learns of the calls that the machine serves, whose work it cannot see as instructions.

use std::ops::Range;

use super::{Message, ProcessChange};
use crate::base::{Access, CoreId, Fault, Time};
use crate::devices::Transfer;

/// The argument registers that decide what a call does, counted from `a0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arguments {
    /// A call of `kscript.h` reads this many.
    Device(u8),
    /// A system call or a semihosting operation reads this many.
    System(u8),
    /// The low byte of this register is the program's exit code.
    ExitCode { register: u8 },
}

/// One thing that the machine did for an instruction that it served.
#[derive(Clone, Debug)]
pub enum Happening {
    /// The service read or wrote these bytes of memory.
    Touched {
        access: Access,
        bytes: Range<u64>,
    },
    /// What the service read has been printed or dumped.
    Printed,
    /// The program ends, and these bytes of memory decide its exit code. `asked` is the time of the instruction that
    /// asked for that, if it was an earlier one.
    Exited {
        bytes: Range<u64>,
        asked: Option<Time>,
    },
    /// These bytes are newly mapped, or are zeros again.
    Mapped(Range<u64>),
    /// The program has given these bytes back.
    Unmapped(Range<u64>),
    /// `mremap` has moved the bytes that started at `from`.
    Moved {
        from: u64,
        to: Range<u64>,
    },
    /// Other processes and other mappings may write these bytes unseen, until they are unmapped. `object` is the same
    /// number for the same file or anonymous memory in every process, and the bytes start at `offset` in it.
    Shared {
        bytes: Range<u64>,
        object: u64,
        offset: u64,
    },
    /// All that the core has done comes before whatever follows the receipt of this message.
    Sent(Message),
    Received(Message),
    /// The service's write of these bytes, which are a lock's word, was an atomic that acquires and releases.
    LockUpdated(Range<u64>),
    /// The pipe, counter or timer with this number is gone, with all that was sent through it.
    Closed(u64),
    /// These bytes of memory were read into a pipe, or written from it, after `offset` others.
    Piped {
        pipe: u64,
        offset: u64,
        access: Access,
        bytes: Range<u64>,
    },
    /// The core has started this transfer.
    Transfer(Transfer),
    /// The core has waited for its transfers with this tag.
    Awaited {
        tag: u8,
    },
    /// The core has arrived at the barrier.
    Barrier,
    /// The core has signalled this flag.
    Signal(u8),
    /// The core waits for this flag, or has taken one of its signals.
    Wait(u8),
    /// The core has started a thread on this other one.
    Spawned(CoreId),
    /// The core has marked the start or the end of a range for the profiler. `pipe` is one of the header's `ks_pipe`.
    Mark {
        starts: bool,
        pipe: u64,
        id: i64,
    },
    /// The instruction has faulted.
    Fault(Fault),
    /// A system call has failed with `EFAULT`, because of this access. The program goes on.
    BadPointer(Fault),
    /// The core has changed the processes, or has entered or left a signal's handler.
    Process(ProcessChange),
    /// The core has made one of Valgrind's client requests. These are its code and its five arguments.
    ClientRequest([u64; 6]),
}

/// Gathers the happenings of one turn. Without an observer to show them to, it drops them.
pub(crate) struct Happenings {
    is_recording: bool,
    list: Vec<Happening>,
}

impl Happenings {
    #[inline]
    pub fn new(is_recording: bool) -> Self {
        Self { is_recording, list: Vec::new() }
    }

    #[inline]
    pub fn is_recording(&self) -> bool {
        self.is_recording
    }

    pub fn push(&mut self, happening: Happening) {
        if self.is_recording {
            self.list.push(happening);
        }
    }

    pub fn list(&self) -> &[Happening] {
        &self.list
    }
}
