//! The model of one core: its clock, its pipes and its chain of calls. This is where the profile's cycles come from.
//!
//! The clock is that of the scalar pipe, which issues every instruction. The vector pipe and the DMA pipes run beside
//! it, and hold it up only when it needs them. The model must not know the other cores.

use std::ops::Range;

use kscript_isa::Linkage;
use kscript_machine::observe::Op;
use kscript_machine::{CoreId, Transfer};

use super::cost::Device;
use super::dma::{DmaPipes, direction};
use super::reach::Reach;
use super::sync::Signal;
use super::totals::{Core, Cycles};
use crate::calls::{CallTracker, Jump, Transition};
use crate::profile::counts::Counts;
use crate::profile::ledger::Ledger;
use crate::profile::ranges::{Mark, OpenRanges};
use crate::profile::sites::{Class, Cost, Site, Sites};
use crate::profile::timeline::{Arrow, Label, Pipe, Slice, Stall, Track};

/// Vector instructions that are no more than this many cycles apart are one slice of the timeline.
const MAX_VECTOR_GAP: u64 = 16;
/// Calls that are deeper than this count as their caller's.
const MAX_DEPTH: usize = 1 << 16;

/// The registers that the model needs, as an instruction has left them.
#[derive(Clone, Copy)]
pub struct Registers {
    pub pc: u64,
    pub sp: u64,
    pub vl: u64,
}

/// What one run of an instruction does, beyond what its site's cost says.
#[derive(Clone, Copy, Default)]
pub struct Work {
    /// The number of active lanes. A scalar instruction has one.
    pub lanes: u64,
    /// Whether the instruction accesses global memory outside the stack.
    pub is_global: bool,
}

/// What some scalar instructions do between them.
#[derive(Clone, Copy, Default)]
pub struct SkippedWork {
    /// The cycles that go to global loads.
    pub latency: u64,
    pub loaded: u16,
    pub stored: u16,
    pub global: u16,
    pub flops: u16,
}

impl SkippedWork {
    pub fn add(&mut self, other: Self) {
        self.latency += other.latency;
        self.loaded += other.loaded;
        self.stored += other.stored;
        self.global += other.global;
        self.flops += other.flops;
    }
}

/// The profiler's record of one open call.
#[derive(Clone, Copy, Default)]
struct Activation {
    /// The `caller` of the sites that the call runs.
    caller: u32,
    /// The address at which the function was entered.
    function: u64,
}

/// The vector pipe, with the slice of the timeline that it is in.
#[derive(Clone, Default)]
struct VectorPipe {
    /// The cycle from which the pipe is free.
    free_at: u64,
    /// The site of the last instruction that went into the pipe.
    site: u32,
    slice_start: u64,
    slice_busy_cycles: u64,
}

/// One core in the timing model.
#[derive(Clone, Default)]
pub(in crate::profile) struct CoreModel {
    id: CoreId,
    totals: Core,
    /// The cycle from which the scalar pipe is free.
    clock: u64,
    /// The cycle at which the core was last started.
    started_at: u64,
    /// The number of cycles so far in which no launch had the core.
    absent_cycles: u64,
    calls: CallTracker<Activation, MAX_DEPTH>,
    /// The site of the latest instruction.
    site: u32,
    /// Whether the next instruction is the first of a function.
    is_entering: bool,
    blocked_by: Option<Stall>,
    /// The cycle at which the scalar pipe's present slice starts.
    slice_start: u64,
    /// The cycles that the scalar pipe had waited for the vector pipe before that slice.
    behind_vector_before_slice: u64,
    vector: VectorPipe,
    dma: DmaPipes,
    ranges: OpenRanges,
}

impl CoreModel {
    pub fn new(id: CoreId, local_memory: impl Iterator<Item = Range<u64>>) -> Self {
        Self { id, totals: Core { reach: Reach::new(local_memory), ..Core::default() }, ..Self::default() }
    }

    /// Returns the totals. Their cycles are up to date only after [`Self::settle`].
    pub fn totals(&self) -> &Core {
        &self.totals
    }

    pub fn into_totals(self) -> Core {
        self.totals
    }

    pub fn clock(&self) -> u64 {
        self.clock
    }

    /// Returns the cycles since the core was last started.
    pub fn lifetime(&self) -> u64 {
        self.clock - self.started_at
    }

    /// Returns the site of the latest instruction.
    pub fn site(&self) -> u32 {
        self.site
    }

    #[inline]
    pub fn blocked_by(&self) -> Option<Stall> {
        self.blocked_by
    }

    /// Returns the signal that the core would give another now.
    pub fn signal(&self) -> Signal {
        Signal { cycle: self.clock, core: self.id }
    }

    /// Starts the core at a cycle, with empty pipes. It keeps its totals.
    pub fn start(&mut self, cycle: u64, registers: Registers) {
        let mut totals = std::mem::take(&mut self.totals);
        totals.has_run = true;
        totals.reach.start(registers.sp);
        *self = Self {
            id: self.id,
            clock: cycle,
            started_at: cycle,
            absent_cycles: cycle - totals.counts.cycles,
            calls: CallTracker::new(Activation { function: registers.pc, ..Activation::default() }),
            is_entering: true,
            slice_start: cycle,
            behind_vector_before_slice: totals.cycles.behind_vector,
            totals,
            ..Self::default()
        };
    }

    /// Has the first function of a core that has just been started count under this site.
    pub fn set_root(&mut self, root: u32) {
        self.calls.current_mut().caller = root;
    }

    /// Gives a core that `fork` has just started the calls that its parent has open.
    pub fn inherit_calls(&mut self, parent: &Self) {
        self.calls = parent.calls.clone();
        self.site = parent.site;
        self.is_entering = false;
    }

    /// Opens the call of a signal's handler, as if the latest site had made it. The core has the handler's `registers`.
    pub fn enter_handler(
        &mut self,
        Registers { pc, sp, .. }: Registers,
        interrupted_pc: u64,
        return_address: u64,
        ledger: &mut Ledger,
    ) {
        self.end_slices(ledger);
        // The signal may come between a call and its function's first instruction.
        if self.is_entering {
            let entry = ledger.sites.find_or_add(self.calls.current().caller, interrupted_pc);
            ledger.sites[entry].entered += 1;
        }
        self.is_entering = true;
        let transition = self.calls.follow(Jump { linkage: Linkage::CALL, target: pc, next_pc: return_address, sp });
        if matches!(transition, Transition::Called { is_recorded: true, .. }) {
            *self.calls.current_mut() = Activation { caller: ledger.sites.caller_for_callee(self.site), function: pc };
        }
    }

    /// Brings the totals that follow from the clock up to date. The instructions leave those alone, for speed.
    pub fn settle(&mut self) {
        let Core { counts, cycles, .. } = &mut self.totals;
        counts.cycles = self.clock - self.absent_cycles;
        cycles.busy[Pipe::Scalar as usize] = counts.cycles - counts.stalls - cycles.behind_vector;
    }

    /// Sets the cycles and the stack's depth to zero, and keeps the exact counts.
    pub fn forget_cycles(&mut self) {
        self.totals.counts.cycles = 0;
        self.totals.counts.stalls = 0;
        self.totals.cycles = Cycles::default();
        self.totals.reach.stack = 0;
    }

    /// Lets all that the core has begun come to an end.
    pub fn finish(&mut self, ledger: &mut Ledger) {
        self.wait_for_vector_pipe(ledger);
        self.await_transfers(None, ledger);
        self.end_slices(ledger);
        self.settle();
    }

    /// Ends the core's launch at a cycle. A core that is still blocked waits until then, and its open ranges stop.
    pub fn end_launch(&mut self, cycle: u64, ledger: &mut Ledger) {
        if let Some(stall) = self.blocked_by {
            self.stall(stall, cycle, ledger);
        }
        while let Some(id) = self.ranges.innermost() {
            self.stop_range(id, Pipe::Scalar, ledger);
        }
    }

    /// Makes an instruction the latest one, and returns its class. `cost` is called if the site does not have that.
    #[inline(always)]
    pub fn arrive_at(&mut self, op: &Op, sites: &mut Sites, cost: impl FnOnce() -> Cost) -> Class {
        self.site = sites.successor(self.site, self.caller(), op, cost);
        self.note_arrival(sites, self.site);
        sites[self.site].cost().class
    }

    /// Notes that a site is the next to run, which counts as an entry if a function has just been called.
    #[inline(always)]
    pub fn note_arrival(&mut self, sites: &mut Sites, site: u32) {
        if self.is_entering {
            self.is_entering = false;
            sites[site].entered += 1;
        }
    }

    /// Returns the `caller` of the running function's sites.
    #[inline(always)]
    pub fn caller(&self) -> u32 {
        self.calls.current().caller
    }

    /// Makes a site the latest one, after some cycles of instructions that their own sites count later.
    #[inline(always)]
    pub fn skip_to(&mut self, site: u32, cycles: u64) {
        self.site = site;
        self.clock += cycles;
    }

    /// Adds what such instructions have done to the core's totals.
    #[inline(always)]
    pub fn count_skipped(&mut self, work: &SkippedWork) {
        self.totals.counts.loaded += u64::from(work.loaded);
        self.totals.counts.stored += u64::from(work.stored);
        self.totals.counts.global += u64::from(work.global);
        self.totals.counts.flops += u64::from(work.flops);
        self.totals.cycles.loading += work.latency;
    }

    #[inline(always)]
    pub fn reach(&mut self) -> &mut Reach {
        &mut self.totals.reach
    }

    pub fn is_local(&self, address: u64) -> bool {
        self.totals.reach.local.iter().any(|(region, _)| region.contains(&address))
    }

    /// Notes an access, and says whether it is to global memory outside the stack.
    #[inline(always)]
    pub fn touch(&mut self, address: u64, size: u64) -> bool {
        self.totals.reach.touch(address, size)
    }

    /// Counts the latest instruction, which has left the core at `pc`. Most instructions have no need of `after`.
    #[inline(always)]
    pub fn retire(
        &mut self,
        pc: u64,
        after: impl FnOnce() -> Registers,
        work: Work,
        device: &Device,
        ledger: &mut Ledger,
    ) {
        let site = &mut ledger.sites[self.site];
        site.count_run(pc);
        let Cost { class, flow, issue_cycles, .. } = *site.cost();
        if class == Class::Plain {
            self.clock += issue_cycles;
            return;
        }
        let after = after();
        match class {
            Class::Plain | Class::WritesStackPointer => self.clock += issue_cycles,
            Class::Scalar => self.clock += issue_cycles + self.count_work(site, work, device),
            Class::Vector => self.retire_vector(work, after.vl, device, ledger),
            Class::Jump => {
                self.clock += issue_cycles;
                self.follow_jump(after, device, ledger);
            }
        }
        self.totals.reach.follow_stack_pointer(after.sp, flow);
    }

    /// Counts an instruction's bytes and arithmetic, for its site and for the core. Returns the latency of its load.
    #[inline(always)]
    fn count_work(&mut self, site: &mut Site, Work { lanes, is_global }: Work, device: &Device) -> u64 {
        let Cost { class, loads, stores, lane_bytes, lane_flops, lane_integer_ops, vlmax, .. } = *site.cost();
        macro_rules! add_to_both {
            ($field:ident, $amount:expr) => {
                site.counts.$field += $amount;
                self.totals.counts.$field += $amount;
            };
        }
        let bytes = lanes * u64::from(lane_bytes);
        if loads {
            add_to_both!(loaded, bytes);
        }
        if stores {
            add_to_both!(stored, bytes);
        }
        if lane_flops > 0 {
            add_to_both!(flops, lanes * u64::from(lane_flops));
        } else if lane_integer_ops > 0 {
            add_to_both!(integer_ops, lanes * u64::from(lane_integer_ops));
        }
        if vlmax > 0 {
            add_to_both!(elements, lanes);
            add_to_both!(room, u64::from(vlmax));
        }
        if !is_global {
            return 0;
        }
        add_to_both!(global, if loads && stores { 2 * bytes } else { bytes });
        let latency = if loads { device.timing.global_latency } else { 0 };
        self.totals.cycles.loading += latency;
        // A vector load's latency is spent in the vector pipe, and counts only when the scalar pipe waits for that.
        if class == Class::Scalar {
            site.counts.cycles += latency;
        }
        latency
    }

    #[inline(always)]
    fn retire_vector(&mut self, mut work: Work, new_vl: u64, device: &Device, ledger: &mut Ledger) {
        let site = &mut ledger.sites[self.site];
        let Cost { issue_cycles, vector_cycles, is_awaited, is_fault_only_first, .. } = *site.cost();
        if is_fault_only_first {
            work.lanes = work.lanes.min(new_vl);
        }
        let cycles = vector_cycles + self.count_work(site, work, device);
        self.totals.counts.vector_instructions += 1;
        self.wait_for_vector_pipe(ledger);
        if self.clock > self.vector.free_at + MAX_VECTOR_GAP || self.vector.slice_busy_cycles == 0 {
            self.end_vector_slice(ledger);
            self.vector.slice_start = self.clock;
        }
        self.vector.free_at = self.clock + cycles;
        self.vector.slice_busy_cycles += cycles;
        self.vector.site = self.site;
        self.totals.cycles.busy[Pipe::Vector as usize] += cycles;
        self.clock += issue_cycles;
        if is_awaited {
            self.wait_for_vector_pipe(ledger);
        }
    }

    /// Follows the latest instruction, which is a jump that has left the core with these registers.
    #[inline(never)]
    pub fn follow_jump(&mut self, Registers { pc: target, sp, .. }: Registers, device: &Device, ledger: &mut Ledger) {
        let site = &ledger.sites[self.site];
        let jump = Jump { linkage: site.cost().linkage, target, next_pc: site.next_pc(), sp };
        if jump.linkage == Linkage::NONE && !device.entries.contains(&target) {
            return;
        }
        self.end_slices(ledger);
        match self.calls.follow(jump) {
            Transition::Called { is_recorded, .. } => {
                self.is_entering = true;
                if is_recorded {
                    let caller = ledger.sites.caller_for_callee(self.site);
                    *self.calls.current_mut() = Activation { caller, function: target };
                }
            }
            // A jump to a function's entry is a tail call.
            Transition::Stayed if device.entries.contains(&target) => {
                self.is_entering = true;
                self.calls.current_mut().function = target;
            }
            Transition::Stayed | Transition::Returned => {}
        }
    }

    /// Counts an instruction that did nothing but enter the guest's trap handler.
    pub fn count_trap(&mut self, pc: u64, device: &Device, ledger: &mut Ledger) {
        let cycles = device.timing.scalar_cycles;
        self.site = ledger.sites.find_or_add(self.calls.current().caller, pc);
        ledger.sites[self.site].counts += &Counts { instructions: 1, cycles, ..Counts::default() };
        self.clock += cycles;
    }

    /// Adds a whole turn's instructions to the core's total.
    pub fn count_instructions(&mut self, count: u64) {
        self.totals.counts.instructions += count;
    }

    /// Counts cycles that another core has waited for this one.
    pub fn count_being_awaited(&mut self, cycles: u64) {
        self.totals.cycles.awaited += cycles;
    }

    /// Holds the scalar pipe until the vector pipe is free. Those cycles go to the instruction that is in it.
    #[inline(always)]
    pub fn wait_for_vector_pipe(&mut self, ledger: &mut Ledger) {
        let cycles = self.vector.free_at.saturating_sub(self.clock);
        self.clock += cycles;
        self.totals.cycles.behind_vector += cycles;
        ledger.sites[self.vector.site].counts.cycles += cycles;
    }

    /// Makes the core wait for another, once its vector pipe is free.
    pub fn block(&mut self, stall: Stall, ledger: &mut Ledger) {
        self.wait_for_vector_pipe(ledger);
        self.blocked_by = Some(stall);
    }

    /// Lets a core that has waited for another go on at a cycle.
    pub fn unblock(&mut self, stall: Stall, cycle: u64, ledger: &mut Ledger) {
        self.blocked_by = None;
        self.stall(stall, cycle, ledger);
    }

    /// Holds the core at its latest instruction until a cycle, if its clock is not there yet.
    pub fn stall(&mut self, stall: Stall, until: u64, ledger: &mut Ledger) {
        let cycles = until.saturating_sub(self.clock);
        if cycles == 0 {
            return;
        }
        self.end_slices(ledger);
        if stall != Stall::Dma {
            ledger.timeline.add(
                self.id,
                Track::OtherWaits,
                Slice::new(self.clock, until, Label::Stall(stall, self.site)),
            );
        }
        self.totals.cycles.exposed += until.min(self.dma.all_done_at()).saturating_sub(self.clock);
        self.totals.cycles.stalled[stall as usize] += cycles;
        self.count(&Counts { cycles, stalls: cycles, ..Counts::default() }, ledger);
        self.clock = until;
        self.slice_start = until;
    }

    pub fn start_transfer(&mut self, transfer: &Transfer, device: &Device, ledger: &mut Ledger) {
        let bytes = transfer.rows * transfer.row_bytes;
        let writes_global = bytes > 0 && self.touch_rows(transfer, transfer.to, transfer.to_stride);
        let reads_global = bytes > 0 && self.touch_rows(transfer, transfer.from, transfer.from_stride);
        let pipe = if writes_global { Pipe::DmaOut } else { Pipe::DmaIn };
        let streaming_cycles = device.timing.streaming_cycles(bytes, device.core_count);
        let already_transferring_until = self.clock.max(self.dma.all_done_at());
        let busy = self.dma.start(pipe, transfer.tag, self.clock, streaming_cycles, device.timing.dma_latency);

        let cycles = &mut self.totals.cycles;
        cycles.transferring += busy.end.saturating_sub(already_transferring_until);
        cycles.busy[pipe as usize] += busy.end - busy.start;
        cycles.streaming[direction(pipe)] += streaming_cycles;
        let mut slice = Slice::new(busy.start, busy.end, Label::Transfer(self.site));
        slice.bytes = bytes;
        ledger.timeline.add(self.id, Track::Pipe(pipe), slice);
        let (dma_in, dma_out) = if writes_global { (0, bytes) } else { (bytes, 0) };
        let global = bytes * (u64::from(reads_global) + u64::from(writes_global));
        self.count(&Counts { dma_in, dma_out, global, ..Counts::default() }, ledger);
    }

    /// Notes the first and the last row of one side of a transfer, and says whether the first is in global memory.
    fn touch_rows(&mut self, transfer: &Transfer, first_row: u64, stride: u64) -> bool {
        let last_row = first_row.wrapping_add(stride.wrapping_mul(transfer.rows.saturating_sub(1)));
        self.touch(last_row, transfer.row_bytes);
        self.touch(first_row, transfer.row_bytes)
    }

    /// Holds the core until its transfers with a tag have ended. With no tag, it waits for all of them.
    pub fn await_transfers(&mut self, tag: Option<u8>, ledger: &mut Ledger) {
        let start = self.clock;
        self.stall(Stall::Dma, tag.map_or(self.dma.all_done_at(), |tag| self.dma.tag_done_at(tag)), ledger);
        ledger.sites[self.site].awaits_dma |= self.clock > start;
        // The slice takes in the last cycle of the call that waits, so that an arrow has somewhere to end.
        let mut slice = Slice::new(start - u64::from(tag.is_some()), self.clock, Label::Stall(Stall::Dma, self.site));
        slice.busy = self.clock - start;
        ledger.timeline.add(self.id, Track::DmaWaits, slice);
        let Some(tag) = tag else { return };
        for (pipe, from) in self.dma.take_awaited(tag) {
            ledger.timeline.add_arrow(self.id, Arrow { pipe, from, to: self.clock - 1 });
        }
    }

    pub fn start_range(&mut self, id: i64, pipe: Pipe, ledger: &mut Ledger) {
        self.ranges.start(self.mark(id, pipe), self.site, &mut ledger.ranges);
    }

    pub fn stop_range(&mut self, id: i64, pipe: Pipe, ledger: &mut Ledger) {
        self.ranges.stop(self.mark(id, pipe), &mut ledger.ranges, &mut ledger.timeline);
    }

    /// Returns a trace mark that passes through a pipe, behind all that is in it.
    fn mark(&self, id: i64, pipe: Pipe) -> Mark {
        let pipe_done_at = match pipe {
            Pipe::Scalar => self.clock,
            Pipe::Vector => self.vector.free_at,
            Pipe::DmaIn | Pipe::DmaOut => self.dma.pipe_done_at(pipe),
        };
        Mark { core: self.id, id, cycle: self.clock.max(pipe_done_at), counts: self.totals.counts }
    }

    /// Adds counts to the latest instruction's site and to the core.
    fn count(&mut self, counts: &Counts, ledger: &mut Ledger) {
        self.totals.counts += counts;
        ledger.sites[self.site].counts += counts;
    }

    /// Ends the scalar and the vector pipe's slices, before the core leaves a function or stalls.
    #[inline]
    fn end_slices(&mut self, ledger: &mut Ledger) {
        let mut slice = Slice::new(self.slice_start, self.clock, Label::Code(self.calls.current().function));
        slice.busy -= self.totals.cycles.behind_vector - self.behind_vector_before_slice;
        ledger.timeline.add(self.id, Track::Pipe(Pipe::Scalar), slice);
        self.slice_start = self.clock;
        self.behind_vector_before_slice = self.totals.cycles.behind_vector;
        self.end_vector_slice(ledger);
    }

    fn end_vector_slice(&mut self, ledger: &mut Ledger) {
        if self.vector.slice_busy_cycles > 0 {
            let label = Label::Code(self.calls.current().function);
            let mut slice = Slice::new(self.vector.slice_start, self.vector.free_at, label);
            slice.busy = std::mem::take(&mut self.vector.slice_busy_cycles);
            ledger.timeline.add(self.id, Track::Pipe(Pipe::Vector), slice);
        }
    }
}
