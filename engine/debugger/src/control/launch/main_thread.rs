//! Describes the thread on which a C library has started up.

use kscript_isa::abi::TP;
use kscript_machine::Register;

pub(super) const THREAD_POINTER: Register = Register::X(TP);

/// What a C library's start-up code has left on the first core, which every launch must keep.
#[derive(Clone, Copy)]
pub(super) struct MainThread {
    pub thread_pointer: u64,
    /// How many bytes at the top of the stack are still in use.
    pub stack_in_use: u64,
}
