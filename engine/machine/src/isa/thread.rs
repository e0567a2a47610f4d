//! Threaded dispatch: each instruction's handler jumps straight to the next one's.
//!
//! Against a loop that calls each handler, this halves the cost of a simple instruction. Nothing
//! relies on the jumps being tail calls, since a block is too short to overflow the host's stack.
#![allow(unsafe_code)]

use super::{Op, Step};
use crate::core::Core;
use crate::memory::Memory;

/// Runs an instruction and then the rest, until one exits. That one's index is left in `Core::exited_at`.
pub(crate) type Threaded = fn(&mut Core, &mut Memory, &Op, &[Op]) -> Step;

pub(super) fn threaded<H: Fn(&mut Core, &mut Memory, &Op) -> Step + Copy + 'static>(_handler: H) -> Threaded {
    const { assert!(size_of::<H>() == 0, "a handler captures nothing") };
    |core, memory, op, rest| {
        // SAFETY: `H` has no bytes and is `Copy`, and the caller had one, so this is a copy of that.
        let handler: H = unsafe { std::mem::zeroed() };
        match (handler(core, memory, op), rest) {
            (Ok(()), [next, rest @ ..]) => (next.run)(core, memory, next, rest),
            (step, _) => {
                core.exited_at.0 = op.index;
                step
            }
        }
    }
}
