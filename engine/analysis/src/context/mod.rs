//! The state that all the checks share: the program, the present instruction, the calls, shadow memory, the heap and
//! the script's buffers. Most of it is the present core's address space's.
//!
//! The checker keeps it up to date, and a check can only read it. It must not know any check, or any report.

mod buffers;
mod heap;
mod per_core;
mod pools;
mod space;

use std::ops::Range;

use kscript_machine::observe::{DeferredCall, View};
use kscript_machine::{CoreId, ProcessId, Time};
use rustc_hash::FxHashMap;

pub use buffers::{Buffer, Purpose};
pub(crate) use buffers::{Buffers, StoredData};
pub use heap::Block;
pub(crate) use heap::Heap;
pub(crate) use per_core::PerCore;
pub(crate) use pools::{MAX_DESCRIBED, Pool};
pub(crate) use space::{Phase, SharedMemory, Space};

use crate::calls::{CallPaths, CallStack, Frame, Landing};
use crate::guest::Moment;
use crate::program::Program;
use crate::shadow::{ChunkTaint, ExecutionPoint, ShadowMemory};

/// What is known about the run at the instruction that is being checked.
pub(crate) struct Context {
    now: Moment,
    pc: u64,
    calls: PerCore<CallStack>,
    paths: CallPaths,
    /// The present core's address space.
    space: Space,
    /// Whether that has been freed, so that it is dropped as soon as another takes its place.
    is_space_freed: bool,
    other_spaces: FxHashMap<ProcessId, Space>,
    /// The space of each core, by its number. A core past the end has the first.
    space_ids: Vec<ProcessId>,
    buffers: Buffers,
}

impl Context {
    #[cfg(test)]
    pub fn new(program: Program, memory: ShadowMemory) -> Self {
        Self::with_space(Space::new(ProcessId::default(), program, memory, Time(0)))
    }

    /// Starts the context of a run that has one address space so far.
    pub fn with_space(space: Space) -> Self {
        Self {
            now: Moment::default(),
            pc: 0,
            calls: PerCore::new(CallStack::idle()),
            paths: CallPaths::default(),
            space,
            is_space_freed: false,
            other_spaces: FxHashMap::default(),
            space_ids: Vec::new(),
            buffers: Buffers::default(),
        }
    }

    #[inline(always)]
    pub fn program(&self) -> &Program {
        self.space.code.program()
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
        &self.space.memory
    }

    pub fn heap(&self) -> &Heap {
        &self.space.heap
    }

    #[inline(always)]
    pub fn space(&self) -> &Space {
        &self.space
    }

    /// Returns the block that holds an address. One of a pool's comes before the block that it lies in.
    pub fn block_containing(&self, address: u64) -> Option<Block> {
        self.space.pools.blocks().block_containing(address).or_else(|| self.heap().block_containing(address))
    }

    /// Returns the block that holds an address, or else the one that an access to it has most likely overrun.
    pub fn block_near(&self, address: u64) -> Option<Block> {
        let of_heap = self.heap().block_near(address);
        // A pool's block counts unless it lies outside the block that the address is nearest to.
        let is_meant = |block: &Block| {
            block.bytes().contains(&address) || of_heap.is_none_or(|outer| outer.bytes().contains(&block.start))
        };
        self.space.pools.blocks().block_near(address).filter(is_meant).or(of_heap)
    }

    /// Says whether an address may be that of a block from before the checks began.
    pub fn may_be_unseen_block(&self, address: u64) -> bool {
        let is_known = self.program().global_at(address).is_ok()
            || self.heap().block_containing(address).is_some()
            || self.calls().callers_frames().contains(&address);
        self.space.phase == Phase::CheckedLate && !is_known
    }

    /// Lists the open calls of the other cores that share the present one's address space.
    pub fn calls_of_other_cores(&self) -> impl Iterator<Item = &CallStack> {
        self.space.cores.iter().filter(|&&core| core != self.now.core).filter_map(|&core| self.calls.get(core))
    }

    pub fn buffers(&self) -> &Buffers {
        &self.buffers
    }

    /// Says whether the order between cores matters: the launch has had several, and races are looked for.
    #[inline(always)]
    pub fn is_concurrent(&self) -> bool {
        self.space.is_concurrent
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
        self.space.memory.read_taint(bytes, self.point(), self.frame().is_in_allocator)
    }

    /// Returns a number that tells apart the heap blocks, buffers and variables that an address may lie in or beside.
    /// All the blocks that are allocated at one place count as one object.
    pub fn object_at(&self, address: u64, block: Option<Block>) -> u64 {
        let variable = || self.program().global_at(address).map_or_else(|gap| gap.start, |variable| variable.bytes.end);
        block.map(|block| block.place).or_else(|| self.buffers.start_near(address)).unwrap_or_else(variable)
    }

    /// Makes a core the present one.
    pub fn select(&mut self, core: CoreId) {
        self.now.core = core;
        self.calls.select(core);
        let id = self.space_ids.get(core.index()).copied().unwrap_or_default();
        if id != self.space.id
            && let Some(next) = self.other_spaces.remove(&id)
        {
            let previous = std::mem::replace(&mut self.space, next);
            if !std::mem::take(&mut self.is_space_freed) {
                self.other_spaces.insert(previous.id, previous);
            }
        }
        self.space.memory.select(core);
    }

    pub fn has_other_spaces(&self) -> bool {
        !self.other_spaces.is_empty()
    }

    pub fn add_space(&mut self, space: Space) {
        self.other_spaces.insert(space.id, space);
    }

    pub fn free_space(&mut self, id: ProcessId) {
        self.is_space_freed |= id == self.space.id;
        self.other_spaces.remove(&id);
    }

    /// Starts a core in an address space, with these calls.
    pub fn start_core(&mut self, core: CoreId, id: ProcessId, calls: CallStack) {
        self.space_ids.resize(self.space_ids.len().max(core.index() + 1), ProcessId::default());
        self.space_ids[core.index()] = id;
        let cores = &mut self.other_spaces.get_mut(&id).unwrap_or(&mut self.space).cores;
        if !cores.contains(&core) {
            cores.push(core);
        }
        *self.calls.reset(core) = calls;
    }

    /// Forgets the calls of a core of the present address space.
    pub fn end_core(&mut self, core: CoreId) {
        self.space.cores.retain(|&live| live != core);
        self.calls.remove(core);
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
        self.calls.selected_mut().follow_jump(view, &mut self.space.code, &mut self.paths)
    }

    /// Opens a call of the present core that translated code has deferred.
    #[inline(always)]
    pub fn open_quiet_call(&mut self, call: &DeferredCall) {
        let calls = self.calls.selected_mut();
        calls.note_quiet_return(call.earlier_return);
        calls.open_quiet_call(call, self.space.code.destination(call.target).owner, &mut self.paths);
    }

    /// Completes a [`Landing::Return`].
    #[inline(always)]
    pub fn resume_caller(&mut self, view: &View, target: u64) {
        self.calls.selected_mut().resume(view, target, &mut self.space.code, &mut self.paths);
    }

    pub fn space_mut(&mut self) -> &mut Space {
        &mut self.space
    }

    #[inline(always)]
    pub fn calls_mut(&mut self) -> &mut PerCore<CallStack> {
        &mut self.calls
    }

    #[inline(always)]
    pub fn memory_mut(&mut self) -> &mut ShadowMemory {
        &mut self.space.memory
    }

    pub fn heap_mut(&mut self) -> &mut Heap {
        &mut self.space.heap
    }

    pub fn buffers_mut(&mut self) -> &mut Buffers {
        &mut self.buffers
    }
}
