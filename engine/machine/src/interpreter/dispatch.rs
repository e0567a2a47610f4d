//! Threaded dispatch: each instruction's handler jumps straight to the next one's.
//!
//! That is about a third faster than a loop of calls. Nothing relies on the compiler turning the calls into jumps,
//! since a block is too short to overflow the host's stack.
#![allow(unsafe_code)]

use super::op::Threaded;
use super::{Op, Step};
use crate::hart::Core;
use crate::memory::Memory;

/// Makes a function pointer that has the handler inlined, followed by the jump to the next instruction.
///
/// A function pointer cannot capture the handler, so it makes a new value of the handler's type. Safe Rust has no way
/// to do that for a closure.
pub(super) fn threaded<H: Fn(&mut Core, &mut Memory, &Op) -> Step + Copy + 'static>(_handler: H) -> Threaded {
    const { assert!(size_of::<H>() == 0, "a handler captures nothing") };
    |core, memory, op, rest| {
        // SAFETY: `H` has no bytes and is `Copy`, and the caller had one, so this is a copy of that.
        let handler: H = unsafe { std::mem::zeroed() };
        let step = handler(core, memory, op);
        if let (Ok(()), [next, rest @ ..]) = (&step, rest) {
            return (next.run)(core, memory, next, rest);
        }
        core.exited_at.0 = op.index;
        step
    }
}
