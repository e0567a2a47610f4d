//! The description of a launch, and the ways in which one can be refused.

use std::ops::Range;

use super::auxiliary::SystemFacts;
use crate::base::{Address, Fault, Xlen};
use crate::hart::Register;

/// The bytes that are left for a C library's record of a thread. That is more than glibc or musl needs.
pub const THREAD_RECORD: u64 = 4096;

/// The psABI asks for this alignment of the stack pointer.
pub(super) const STACK_ALIGN: u64 = 16;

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
    /// The part of `stack` that is Linux's auxiliary vector, in which the machine fills in the device's own facts.
    pub auxiliary_vector: Range<usize>,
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

impl Launch {
    /// Gives the stack pointer at which the launch's bytes end just below `top`.
    pub(super) fn stack_pointer_below(&self, top: u64) -> u64 {
        let highest = top - self.stack.len() as u64;
        highest - highest % self.stack_align.max(STACK_ALIGN)
    }

    /// Gives the launch's bytes for a stack at `sp`, with each offset into them turned into an address.
    pub(super) fn stack_at(&self, sp: u64, xlen: Xlen, facts: SystemFacts) -> Vec<u8> {
        let width = xlen.bytes();
        let mut stack = self.stack.clone();
        for &start in &self.pointer_words {
            let word = &mut stack[start..start + width];
            let mut offset = [0; 8];
            offset[..width].copy_from_slice(word);
            let address = sp + u64::from_le_bytes(offset);
            word.copy_from_slice(&address.to_le_bytes()[..width]);
        }
        facts.fill_in(&mut stack[self.auxiliary_vector.clone()], xlen);
        stack
    }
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
