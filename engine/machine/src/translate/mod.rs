//! Hot code as host code.
//!
//! A translation covers the blocks that direct jumps connect within one page, so loops stay inside
//! it. Integer instructions are inlined, and any others are run by their handlers. Whatever is unusual,
//! such as a page that is not cached or a slice that is nearly spent, is left to the interpreter,
//! which therefore decides everything that a guest could notice.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod x86_64;

use std::rc::Rc;

use dynasmrt::mmap::{ExecutableBuffer, MutableBuffer};

use crate::core::Core;
use crate::isa::{Exit, Op};
use crate::memory::Memory;

/// What translated code reads and writes, besides the core and the memory.
#[repr(C)]
pub(crate) struct Outcome {
    pub pc: u64,
    /// The instructions that may still run.
    pub left: u64,
    /// What `Core::retired` would be with none left.
    end: u64,
    /// Whether the interpreter must run the instruction at `pc`.
    pub declined: bool,
    /// A handler's exit, with its instruction. `left` is then as it was at the start of that one's block.
    pub exit: Option<(Exit, *const Op)>,
}

pub(crate) struct Translation {
    code: ExecutableBuffer,
    /// The code holds pointers to these. The first is the entry.
    blocks: Vec<Rc<[Op]>>,
}

#[cfg(target_arch = "x86_64")]
pub(crate) use x86_64::gains_from_translation;
#[cfg(target_arch = "x86_64")]
use x86_64::{Entry, assemble};

#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn gains_from_translation(_: &[Op]) -> bool {
    false
}

#[cfg(not(target_arch = "x86_64"))]
type Entry = unsafe extern "C" fn(&mut Core, &mut Memory, &mut Outcome);

#[cfg(not(target_arch = "x86_64"))]
fn assemble(_: &[Rc<[Op]>]) -> Option<Vec<u8>> {
    None
}

impl Translation {
    /// `None` if the host has no back end or does not let a program make code. The blocks are RV64's.
    pub fn new(blocks: Vec<Rc<[Op]>>) -> Option<Self> {
        let bytes = assemble(&blocks)?;
        let mut code = MutableBuffer::new(bytes.len()).ok()?;
        code.set_len(bytes.len());
        code.copy_from_slice(&bytes);
        Some(Self { code: code.make_exec().ok()?, blocks })
    }

    pub fn blocks(&self) -> &[Rc<[Op]>] {
        &self.blocks
    }

    /// Runs at most `left` instructions. Gives where it stopped, and any exit that a handler made.
    #[inline]
    pub fn run(&self, core: &mut Core, memory: &mut Memory, left: u64) -> (Outcome, Option<(Exit, &Op)>) {
        let mut outcome = Outcome { pc: 0, left, end: core.retired.wrapping_add(left), declined: false, exit: None };
        // SAFETY: `assemble` made a function of this type. It writes only the core's integer registers,
        // `outcome`, and guest pages through slots that it has checked as `Memory::cached` does.
        unsafe { std::mem::transmute::<*const u8, Entry>(self.code.as_ptr())(core, memory, &mut outcome) };
        core.retired = outcome.end.wrapping_sub(outcome.left);
        // SAFETY: the pointer is to one of `self.blocks`' instructions.
        let exit = outcome.exit.take().map(|(exit, op)| (exit, unsafe { &*op }));
        (outcome, exit)
    }
}
