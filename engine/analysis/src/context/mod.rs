//! The state that all the checks share: the program, the present instruction, the calls, shadow memory, the heap and
//! the script's buffers.
//!
//! The checker keeps it up to date, and a check can only read it. It must not know any check, or any report.

mod buffers;
mod heap;
mod per_core;

use std::ops::Range;

use kscript_machine::observe::View;
use kscript_machine::{CoreId, Time};

pub use buffers::{Buffer, Purpose};
pub(crate) use buffers::{Buffers, StoredData};
pub use heap::Block;
pub(crate) use heap::Heap;
pub(crate) use per_core::PerCore;

use crate::calls::{CallPaths, CallStack, Frame, Landing};
use crate::guest::Moment;
use crate::program::Program;
use crate::shadow::{ChunkTaint, ExecutionPoint, ShadowMemory};

/// What is known about the run at the instruction that is being checked.
pub(crate) struct Context {
    program: Program,
    now: Moment,
    pc: u64,
    calls: PerCore<CallStack>,
    paths: CallPaths,
    memory: ShadowMemory,
    heap: Heap,
    buffers: Buffers,
    is_concurrent: bool,
}

impl Context {
    pub fn new(program: Program, memory: ShadowMemory) -> Self {
        Self {
            program,
            now: Moment::default(),
            pc: 0,
            calls: PerCore::new(CallStack::idle()),
            paths: CallPaths::default(),
            memory,
            heap: Heap::default(),
            buffers: Buffers::default(),
            is_concurrent: false,
        }
    }

    #[inline(always)]
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// Returns the time and the core of the present instruction.
    #[inline(always)]
    pub fn now(&self) -> Moment {
        self.now
    }

    #[inline(always)]
    pub fn pc(&self) -> u64 {
        self.pc
    }

    /// Returns the open calls of the present core.
    #[inline(always)]
    pub fn calls(&self) -> &CallStack {
        self.calls.selected()
    }

    /// Returns the frame of the function that is running.
    #[inline(always)]
    pub fn frame(&self) -> &Frame {
        self.calls().frame()
    }

    #[inline(always)]
    pub fn memory(&self) -> &ShadowMemory {
        &self.memory
    }

    pub fn heap(&self) -> &Heap {
        &self.heap
    }

    pub fn buffers(&self) -> &Buffers {
        &self.buffers
    }

    /// Says whether the order between cores matters: the launch has had several, and races are looked for.
    #[inline(always)]
    pub fn is_concurrent(&self) -> bool {
        self.is_concurrent
    }

    /// Returns the place of the present instruction: a hash of its address and of the user's calls that led to it.
    #[inline(always)]
    pub fn place(&self) -> u64 {
        self.frame().place(self.pc)
    }

    /// Returns the present run of the present instruction, for the origin of a tainted value that it makes.
    #[inline(always)]
    pub fn point(&self) -> ExecutionPoint {
        ExecutionPoint { at: self.now, place: self.place() as u32 }
    }

    /// Returns the taint that the present instruction would read from one chunk of memory.
    pub fn read_taint(&self, bytes: Range<u64>) -> ChunkTaint {
        // The allocator keeps its records in the bytes that are forbidden to everyone else.
        self.memory.read_taint(bytes, self.point(), self.frame().is_in_allocator)
    }

    /// Returns a number that tells apart the heap blocks, buffers and variables that an address may lie in or beside.
    /// All the blocks that are allocated at one place count as one object.
    pub fn object_at(&self, address: u64, block: Option<Block>) -> u64 {
        let variable = || self.program.variables.partition_point(|&start| start <= address) as u64;
        block.map(|block| block.place).or_else(|| self.buffers.start_near(address)).unwrap_or_else(variable)
    }

    /// Makes a core the present one.
    pub fn select(&mut self, core: CoreId) {
        self.now.core = core;
        self.calls.select(core);
        self.memory.select(core);
    }

    /// Makes an instruction of the present core the present one.
    #[inline(always)]
    pub fn move_to(&mut self, time: Time, pc: u64) {
        self.now.time = time;
        self.pc = pc;
    }

    /// Follows a jump of the present core.
    #[inline(always)]
    pub fn follow_jump(&mut self, view: &View) -> Landing {
        self.calls.selected_mut().follow_jump(view, &self.program, &mut self.paths)
    }

    /// Completes a [`Landing::Return`].
    #[inline(always)]
    pub fn resume_caller(&mut self, view: &View, target: u64) {
        self.calls.selected_mut().resume(view, target, &self.program, &mut self.paths);
    }

    pub fn set_concurrent(&mut self, is_concurrent: bool) {
        self.is_concurrent = is_concurrent;
    }

    #[inline(always)]
    pub fn calls_mut(&mut self) -> &mut PerCore<CallStack> {
        &mut self.calls
    }

    #[inline(always)]
    pub fn memory_mut(&mut self) -> &mut ShadowMemory {
        &mut self.memory
    }

    pub fn heap_mut(&mut self) -> &mut Heap {
        &mut self.heap
    }

    pub fn buffers_mut(&mut self) -> &mut Buffers {
        &mut self.buffers
    }
}
