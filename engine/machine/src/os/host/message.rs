//! The order that the kernel puts cores in, told as messages that one core sends and another receives.
//!
//! These are plain values, for the race check. This module does not know how a pipe or a signal works.

use crate::base::CoreId;

/// Something of the kernel's, through which one core's past comes before another's future.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Medium {
    /// A pipe, a socket, a counter, a timer or a file's lock.
    File(u64),
    /// The end of the process with this id.
    Exit(u32),
    /// A signal for the process with this id.
    ProcessSignal(u32, u8),
    /// A signal for one thread.
    ThreadSignal(CoreId, u8),
    /// The end of the `vfork` that this core waits in.
    Vfork(CoreId),
}

/// A position in a medium. To receive it is to come after all that was sent at that position or an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Message {
    pub medium: Medium,
    pub position: u64,
}

impl Message {
    /// The position of what only a receiver of everything sees, such as the closing of a pipe.
    pub const LAST: u64 = u64::MAX;

    /// Makes a message that every later receiver from the medium sees.
    pub fn first(medium: Medium) -> Self {
        Self { medium, position: 0 }
    }

    /// Makes a message at the end of a medium.
    pub fn last(medium: Medium) -> Self {
        Self { medium, position: Self::LAST }
    }

    /// Makes the message for the byte at an offset of a pipe.
    pub(crate) fn in_pipe(pipe: u64, offset: u64) -> Self {
        Self { medium: Medium::File(pipe), position: offset }
    }

    /// Makes the message for all that has happened to a file.
    pub(crate) fn of_file(number: u64) -> Self {
        Self::last(Medium::File(number))
    }
}
