//! Hot code as host code.
//!
//! A translation covers a region: blocks of one page that jumps and calls connect. Within it, the guest's busiest registers
//! stay in the host's. Common instructions are inlined, and any others are run by their handlers. Whatever is unusual, such as a page
//! that is not cached or a slice that is nearly spent, is left to the interpreter, which therefore decides every fault.
#![allow(unsafe_code)]
// A host with no back end uses little of this.
#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]

mod directory;
#[cfg(target_arch = "x86_64")]
mod x86_64;

use std::rc::Rc;

use crate::hart::Core;
use crate::interpreter::{Exit, Op};
use crate::memory::Memory;
pub(crate) use directory::Directory;
use directory::{Entry, Layout};

#[cfg(target_arch = "x86_64")]
use x86_64 as host;

#[cfg(not(target_arch = "x86_64"))]
mod host {
    use super::{Assembled, Core, Directory, Memory, Part};

    pub fn is_available() -> bool {
        false
    }

    pub(super) fn assemble(_: &[Part], _: &Core, _: bool, _: &mut Directory) -> Option<Assembled> {
        None
    }

    pub(super) unsafe fn enter(_: *const u8, _: *const u8, _: &mut Core, _: &mut Memory) {}
}

pub(crate) use host::is_available;

/// `left` is compared as a signed number.
const LONGEST_RUN: u64 = 1 << 62;
/// How many ranges of memory one block may have checked for its later accesses.
const PLACES: usize = 8;

/// What translated code reads and writes besides the core and the pages. It lies in [`Memory`], to need no register of its own.
#[derive(Default)]
pub(crate) struct Context {
    pc: u64,
    /// The instructions that may still run.
    left: u64,
    /// What `Core::retired` would be with none left.
    end: u64,
    /// Whether the interpreter must run the instruction at `pc`.
    declined: bool,
    /// A handler's exit, with its instruction. `left` is then as it was at the start of that one's block.
    exit: Option<(Exit, *const Op)>,
    /// The host's stack pointer at the entry, and during a handler's call.
    stacks: [u64; 2],
    /// The lowest that the guest's calls may take it.
    deepest: u64,
    /// The core's vector registers.
    vectors: usize,
    /// Where the memory's mirror starts, once it is open.
    pub mirror: usize,
    /// For each range that has been checked, its address on the host or, on the stack, its page's distance.
    places: [u64; PLACES],
    /// For a loop's streams, from the guest's address to the host's, and the least `left` for which those hold.
    streams: [u64; PLACES],
    floor: u64,
    /// The address just below a page of the stack that is cached for writing, or all ones, and that page's distance.
    frame: [u64; 2],
}

/// A block of a region.
pub(crate) struct Part {
    pub ops: Rc<[Op]>,
    /// How often it runs, beside the others.
    pub weight: u64,
    /// Whether one look at the cache of pages may serve several accesses.
    pub shares_looks: bool,
}

/// Code that starts with its way in, and the offsets of each block's inner and outer entry.
struct Assembled(Vec<u8>, Layout, Vec<[usize; 2]>);

pub(crate) struct Translation {
    code: *const u8,
    entries: Vec<Entry>,
    /// The code holds pointers to these.
    parts: Vec<Part>,
}

/// Where translated code stopped.
pub(crate) struct Outcome<'a> {
    pub pc: u64,
    /// With an exit, it counts to the start of that block, less the instructions that a choice there has skipped. So it may
    /// have wrapped.
    pub retired: u64,
    pub declined: bool,
    pub exit: Option<(Exit, &'a Op)>,
}

impl Translation {
    /// `None` if the host does not let a program make code, and then none of the directory's may run again. Vector code is
    /// made for the core's VLEN.
    pub fn new(parts: Vec<Part>, core: &Core, memory: &mut Memory, directory: &mut Directory) -> Option<Self> {
        let Assembled(bytes, layout, offsets) = host::assemble(&parts, core, memory.offer_mirror(), directory)?;
        let code = directory.place(&bytes)?;
        let entry = |(part, offsets): (&Part, [usize; 2])| {
            let [inner, outer] = offsets.map(|offset| code.wrapping_add(offset));
            Entry { pc: part.ops[0].pc, layout, inner, outer }
        };
        Some(Self { entries: parts.iter().zip(offsets).map(entry).collect(), code, parts })
    }

    /// Lets other translations jump to one of its blocks.
    pub fn publish(&self, index: usize, directory: &mut Directory) {
        directory.link(self.entries[index].pc).set(self.entries[index]);
    }

    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// Runs at most `left` instructions, from the start of one of its blocks and on through other translations.
    #[inline]
    pub fn run(
        &self,
        index: usize,
        directory: &mut Directory,
        core: &mut Core,
        memory: &mut Memory,
        left: u64,
    ) -> Outcome<'_> {
        directory.note(self.entries[index]);
        let (left, context) = (left.min(LONGEST_RUN), &mut memory.context);
        (context.left, context.end, context.declined) = (left, core.retired.wrapping_add(left), false);
        context.vectors = core.v.bytes.as_mut_ptr().expose_provenance();
        // SAFETY: both are `assemble`'s, and so is all that the directory leads to. That code writes only the core's
        // registers, the context, and guest pages through slots that it has checked as `Memory::cached` does.
        unsafe { host::enter(self.code, self.entries[index].outer, core, memory) };
        let context = &mut memory.context;
        core.retired = context.end.wrapping_sub(context.left);
        // SAFETY: the pointer is into a translation of the directory, and none can be dropped while this one is borrowed.
        let exit = context.exit.take().map(|(exit, op)| (exit, unsafe { &*op }));
        Outcome { pc: context.pc, retired: left.wrapping_sub(context.left), declined: context.declined, exit }
    }
}
