//! The description of a launch, and the ways in which one can be refused.

use std::ops::Range;

use crate::base::{Address, Fault};
use crate::hart::Register;

/// The bytes that are left for a C library's record of a thread. That is more than glibc or musl needs.
pub const THREAD_RECORD: u64 = 4096;

/// A request to start `entry` on a run of cores, with fresh registers and local memory. The other cores become idle.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Launch {
    pub cores: Range<u32>,
    pub entry: Address,
    /// The registers that each core starts with, such as the arguments.
    pub registers: Vec<(Register, u64)>,
    /// The bytes that each core finds at its stack pointer.
    pub stack: Vec<u8>,
    /// The alignment that `stack` needs, if that is more than the psABI's.
    pub stack_align: u64,
    /// The `registers` whose value is an offset into `stack`. Each core gets the address of that place in its own copy.
    pub pointer_registers: Vec<Register>,
    /// The offsets of the words of `stack` that are themselves offsets into it. They too become addresses.
    pub pointer_words: Vec<usize>,
    /// The command line that semihosting gives. It is set when a whole program starts, and each core then has its id
    /// in `a0`.
    pub command_line: Option<String>,
    /// This is set once a C library has started up on core 0. It holds the thread pointer that the library chose, and
    /// how many bytes of the stack it still uses.
    pub library: Option<(u64, u64)>,
    /// When only a program's start-up code is to run, its threads leave this many cores to later launches. For any
    /// other launch it is 0.
    pub kept_cores: u32,
    /// The addresses of the jumps to themselves at which the function parks its spare cores.
    pub parking_places: Vec<u64>,
}

/// The reason that a core cannot be prepared for a launch.
#[derive(Debug, PartialEq)]
pub(crate) enum LaunchError {
    StackTooSmall,
    Memory(Fault),
    /// The launch gives a value to a register that cannot be written.
    Register(Register),
}

impl From<Fault> for LaunchError {
    fn from(fault: Fault) -> Self {
        Self::Memory(fault)
    }
}
