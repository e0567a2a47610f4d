//! Threaded dispatch: each instruction's handler jumps straight to the next one's.
//!
//! That is about a third faster than a loop of calls. Nothing relies on the jumps being tail
//! calls, since a block is too short to overflow the host's stack.
#![allow(unsafe_code)]

use super::{Op, Step};
use crate::hart::Core;
use crate::memory::Memory;

/// Runs an instruction and then the rest, until one exits. That one's index is left in `Core::exited_at`.
pub(crate) type Threaded = fn(&mut Core, &mut Memory, &Op, &[Op]) -> Step;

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
