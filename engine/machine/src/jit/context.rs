//! The variables that translated code shares with the runtime, and its way of calling the interpreter's handlers.
//!
//! This module knows no host.
#![allow(unsafe_code)]

use super::plan::ir::SAVED_LOOKUPS;
use crate::hart::Core;
use crate::interpreter::{Exit, Op};
use crate::memory::{Memory, Scratch};

/// What translated code reads and writes besides the core and the guest's pages. It lies in the memory's scratch
/// words, so the host register that points to the TLB reaches it too.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Context {
    /// The address at which the code stopped.
    pub pc: u64,
    /// How many instructions may still retire. While the code runs, a host register has the live count.
    pub budget: u64,
    /// What `Core::retired` will be when the budget is spent.
    pub retired_at_end: u64,
    /// This is nonzero if the code stopped because the interpreter must run the instruction at `pc`.
    pub declined: u64,
    /// This is nonzero if a `vsetvl` has had a choice of `vl`.
    pub had_vl_choice: u64,
    /// The host's address of the `Option<HandlerExit<Option<Exit>>>` that receives a handler's exit.
    pub exit_address: u64,
    /// The host's address of the core's vector registers.
    pub vector_registers: u64,
    /// The host's stack pointer after the prologue, and just before the call of a handler.
    pub entry_stack: u64,
    pub handler_stack: u64,
    /// The lowest that the guest's calls may take the host's stack pointer.
    pub stack_limit: u64,
    /// The result of each TLB lookup that later accesses of the block reuse. It is the host's address of the group's
    /// first byte or, for a group on the guest's stack, the page's addend.
    pub group_lookups: [u64; SAVED_LOOKUPS],
    /// The addend of the page that each stream of a loop is in.
    pub stream_addends: [u64; SAVED_LOOKUPS],
    /// The streams stay in their pages for as long as the budget is at least this.
    pub stream_floor: u64,
    /// The address just below the latest page of the guest's stack that was found writable, or all ones if there is
    /// none, and that page's addend.
    pub below_stack_page: u64,
    pub stack_page_addend: u64,

    /// The next fields are for code that serves a screen. These are the offsets to the marks for each of the lookups above.
    pub group_marks: [u64; SAVED_LOOKUPS],
    pub stream_marks: [u64; SAVED_LOOKUPS],
    pub stack_page_marks: u64,
    /// The host's address of the marks that pages with none share.
    pub blank_marks: u64,
    /// The screen's `Concerns`.
    pub concerned_registers: u64,
    pub stack_ceiling: u64,
    /// The lowest that `sp` has been since the screen was last told.
    pub lowest_sp: u64,
    /// The screen's `VectorConcerns`, with the host's addresses of its two tables. Those are valid unless every register
    /// is of concern.
    pub concerned_vectors: u64,
    pub vector_extents: u64,
    pub windows: u64,
    pub writer_tag: u64,
    pub window_stamp: u64,
    /// A bit for the first register of each vector result that has been followed since the screen was last told.
    pub vector_results: u64,
    /// This is nonzero if a handler is taking over a vector instruction that has been either followed or shown.
    pub is_fallback: u64,
    /// The host's address of the `QuietCalls`, and the bits in which an entry must equal a call's address.
    pub quiet_calls: u64,
    pub quiet_call_mask: u64,
    /// The host's addresses of the first `DeferredCall`, of the one after the latest, and of the one past the limit.
    pub deferred_start: u64,
    pub deferred_end: u64,
    pub deferred_limit: u64,
    /// When the running function's latest deferred call returned, or 0 if the screen knows.
    pub latest_return: u64,
    /// What the time will be when the budget is spent.
    pub time_at_end: u64,
    /// The host's address of the `Screening`, or of the journal's reader.
    pub probe: u64,
    /// The host's addresses of the functions that show an instruction of each `ShowKind`.
    pub show: [u64; 3],
    /// Those of the functions that show instructions and run their handlers, without and with floating-point flags.
    pub show_and_run: [u64; 2],
    /// That of the function which tries the quick way to show a vector access.
    pub repeat: u64,

    /// The rest is for code that keeps a journal. These are the host's addresses of the word after its last, and of the
    /// one from which it begins no block.
    pub journal_end: u64,
    pub journal_limit: u64,
    /// The reader's `Bounds`.
    pub stack_end: u64,
    pub special_start: u64,
    pub special_size: u64,
    /// The host's address of the function that previews an instruction.
    pub preview: u64,
}

// SAFETY: a `Context` has C's layout and only `u64`s, so it has no padding and any bits are valid for it.
unsafe impl bytemuck::Zeroable for Context {}
// SAFETY: a `Context` is `Copy`, has C's layout and holds only `u64`s, so it has no padding and no invalid values.
unsafe impl bytemuck::Pod for Context {}

impl Context {
    #[inline(always)]
    pub fn of(memory: &mut Memory) -> &mut Self {
        const { assert!(size_of::<Self>() <= size_of::<Scratch>()) };
        let words = &mut memory.scratch()[..size_of::<Self>() / size_of::<u64>()];
        &mut bytemuck::cast_slice_mut(words)[0]
    }
}

/// An instruction whose handler did not simply pass on to the next.
pub struct HandlerExit<E = Exit> {
    pub exit: E,
    pub pc: u64,
    pub next_pc: u64,
    /// How many instructions of its block come before it.
    pub index: u8,
}

/// Runs consecutive instructions of one block by their handlers, and returns whether one gave an `Exit`, such as a jump
/// or a fault. `budget` is how many instructions could still run at the start of the block.
///
/// # Safety
/// The caller is translated code that `Jit::run` has entered with this memory.
#[inline(always)]
pub unsafe fn run_handlers(core: &mut Core, memory: &mut Memory, ops: &[Op], budget: u64) -> bool {
    core.retired = Context::of(memory).retired_at_end.wrapping_sub(budget);
    let Err(exit) = (ops[0].run)(core, memory, &ops[0], &ops[1..]) else { return false };
    let op = &ops[usize::from(core.exited_at.0 - ops[0].index)];
    // SAFETY: the caller is translated code.
    unsafe { report_exit(memory, op, Some(exit)) };
    true
}

/// Tells `Jit::run` why the code stops at an instruction. With no `exit`, the instruction is declined.
///
/// # Safety
/// The caller was called by translated code that `Jit::run` has entered with this memory.
#[inline(always)]
pub unsafe fn report_exit(memory: &mut Memory, op: &Op, exit: Option<Exit>) {
    let receiver = std::ptr::with_exposed_provenance_mut(Context::of(memory).exit_address as usize);
    // SAFETY: `Jit::run` has set the address to that of a variable of this type, which it leaves alone until the
    // translated code returns.
    unsafe { *receiver = Some(HandlerExit { exit, pc: op.pc, next_pc: op.next_pc(), index: op.index }) };
}
