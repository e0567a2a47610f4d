//! Owns the checks, their shared context and their reports, and is the only way to reach them.
//!
//! Every change to shadow memory that a check must hear of is made here, together with its event. The monitor must not
//! know how instructions are taken apart, or any particular check.

use std::ops::Range;

use kscript_machine::observe::{Then, View};
use kscript_machine::{Access, CoreId, ProcessId, System, Time};

use crate::calls::Frame;
use crate::checks::Checks;
use crate::context::{Context, StoredData};
use crate::events::{Event, MemoryAccess, PlainAccess, Shape, TaintedUse};
use crate::guest::bytes::span;
use crate::guest::registers::Slot;

use crate::report::{Kind, Kinds, Reporter, Shortfall, Style, Use};
use crate::shadow::{ChunkTaint, Coverage, Marks, Origin, Plane, ScalarTaints};

/// The checks, with what they read and what they write.
pub(super) struct Monitor {
    context: Context,
    checks: Checks,
    reporter: Reporter,
    /// A limit that the checker itself has met.
    shortfall: Option<Shortfall>,
    /// Whether the checks watched all accesses to global memory in the last turn, and all those to local memory.
    was_watching: [bool; 2],
}

impl Monitor {
    pub fn new(context: Context, wanted: Kinds) -> Self {
        let checks = Checks::new(&context, wanted);
        Self { checks, context, reporter: Reporter::new(wanted), shortfall: None, was_watching: [false; 2] }
    }

    #[inline(always)]
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Returns the context, for a change that no check need hear of.
    #[inline(always)]
    pub fn context_mut(&mut self) -> &mut Context {
        &mut self.context
    }

    #[inline(always)]
    pub fn frame(&self) -> &Frame {
        self.context.frame()
    }

    pub fn checks(&self) -> &Checks {
        &self.checks
    }

    #[inline(always)]
    pub fn reporter(&self) -> &Reporter {
        &self.reporter
    }

    pub fn reporter_mut(&mut self) -> &mut Reporter {
        &mut self.reporter
    }

    pub fn shortfalls(&self) -> impl Iterator<Item = Shortfall> + use<> {
        let of_memory = self.context.memory().is_full().then_some(Shortfall::Memory);
        self.reporter.shortfall().into_iter().chain(of_memory).chain(self.shortfall).chain(self.checks.shortfalls())
    }

    pub fn note_shortfall(&mut self, shortfall: Shortfall) {
        self.shortfall.get_or_insert(shortfall);
    }

    /// Drops what is known about an address space, which nothing uses any more.
    pub fn free_space(&mut self, id: ProcessId) {
        if self.context.memory().is_full() {
            self.note_shortfall(Shortfall::Memory);
        }
        self.context.free_space(id);
        self.emit(Event::SpaceFreed(id));
    }

    /// Shows an event to every check.
    #[inline(always)]
    pub fn emit(&mut self, event: Event) {
        self.checks.observe(event, &self.context, &mut self.reporter);
    }

    pub fn finds_deadlock(&mut self, system: &System) -> bool {
        self.checks.find_deadlock(system)
    }

    /// Makes a core the present one.
    pub fn select(&mut self, core: CoreId) {
        let program = self.context.program().id;
        self.context.select(core);
        if self.context.program().id != program {
            self.emit(Event::ProgramChanged);
        }
        self.emit(Event::CoreSelected);
    }

    /// Notes whether several cores have reached the present one's memory.
    pub fn note_several_cores(&mut self, has_several: bool) {
        let wants_races = self.reporter.wants(Kind::Race) || self.reporter.wants(Kind::DmaRace);
        self.context.space_mut().is_concurrent = has_several && wants_races;
        if self.context.is_concurrent() {
            self.emit(Event::BecameConcurrent);
        }
    }

    /// Says whether nothing here needs to see the instruction at this time, if it is plain.
    #[inline(always)]
    pub fn is_idle(&self, time: Time) -> bool {
        !self.reporter.is_pause_due() & (time < self.checks.watch_from())
    }

    /// Makes an instruction the present one, unless the run must first pause for an earlier report.
    #[inline(always)]
    pub fn begin_instruction(&mut self, view: &View) -> Then {
        if self.reporter.take_pause() {
            return Then::Pause;
        }
        self.context.move_to(view.time, view.op.pc);
        self.emit(Event::Instruction(view));
        Then::Run
    }

    /// Says whether the run must pause for a new report before the present instruction, which is then shown again.
    #[inline(always)]
    pub fn take_pause(&mut self) -> bool {
        self.reporter.take_pause()
    }

    /// Lets the present instruction run, unless it has a new report to pause for.
    #[inline(always)]
    pub fn pause_or_run(&mut self) -> Then {
        if self.take_pause() { Then::Pause } else { Then::Run }
    }

    /// Says whether a scalar access of a clean value concerns no check. An unmapped one is checked when it faults.
    #[inline(always)]
    pub fn is_plain_scalar(&mut self, access: Access, address: u64, size: usize) -> bool {
        let Some(page) = self.context.memory_mut().page(address) else { return true };
        let is_aligned = address & (size as u64 - 1) == 0;
        page.is_plain_scalar(access, address, size) & is_aligned & !self.checks.watch_accesses(page.is_local())
    }

    /// Tries the quick way to show the checks an access that they watch. Its bytes have `marks` among them, and the
    /// registers that it names are clean.
    #[inline(always)]
    pub fn repeat_access(&mut self, access: &PlainAccess, marks: Marks) -> bool {
        let allowed = match access.access {
            Access::Write => Marks::TAINTED,
            _ if access.is_constant => Marks::NO_WRITE,
            _ => Marks::NONE,
        };
        let is_plain = marks.without(allowed) == Marks::NONE || marks == Marks::OUTPUT;
        let is_repeat = is_plain && self.checks.repeat_access(access, &self.context);
        if is_repeat && marks.has_any(Marks::TAINTED) {
            self.edit_marks(span(access.address, access.size as u64), Marks::TAINTED, Marks::NONE);
        }
        is_repeat
    }

    /// Says whether a check needs to see every access to the page of an address.
    #[inline(always)]
    pub fn watches_accesses(&self, address: u64) -> bool {
        let [global, local] = [false, true].map(|is_local| self.checks.watch_accesses(is_local));
        if global == local || !self.context.memory().is_local(address) { global } else { local }
    }

    /// Recalls the marks that translated code has been lent, if a check has begun to watch the accesses to them.
    #[inline(always)]
    pub fn begin_turn(&mut self, now: Time) {
        self.context.memory_mut().sweep(now);
        let watched = [false, true].map(|is_local| self.checks.watch_accesses(is_local));
        let earlier = std::mem::replace(&mut self.was_watching, watched);
        if watched[0] & !earlier[0] | watched[1] & !earlier[1] {
            self.context.memory_mut().recall_all();
        }
    }

    /// Says whether the vector instruction at `pc` can access these bytes with no [`Event::VectorAccess`].
    #[inline(always)]
    pub fn are_plain_lanes(&self, pc: u64, bytes: &Range<u64>) -> bool {
        !self.checks.watch_lanes(pc, bytes, &self.context)
    }

    /// Has every check judge an access, and returns the union of its bytes' marks.
    ///
    /// After a read that is wrong, those marks show no taint, so that one mistake is one finding.
    #[inline(always)]
    pub fn check_access(&mut self, access: &MemoryAccess) -> Marks {
        let coverage = self.context.memory_mut().touch(access.bytes.clone());
        self.check_covered(access, coverage)
    }

    /// Does the same for an access whose bytes have been looked up.
    #[inline(always)]
    pub fn check_covered(&mut self, access: &MemoryAccess, coverage: Coverage) -> Marks {
        let is_wrong = self.checks.check_access(access, coverage, &self.context, &mut self.reporter);
        if is_wrong && access.access == Access::Read {
            coverage.marks.without(Marks::TAINTS_LOAD)
        } else {
            coverage.marks
        }
    }

    /// Does [`Self::check_access`] for a run of bytes that has no other shape.
    #[inline(never)]
    pub fn check_bytes(&mut self, access: Access, bytes: Range<u64>, style: Style) -> Marks {
        self.check_access(&MemoryAccess::new(self.frame(), access, bytes, style, Shape::Bytes))
    }

    /// Notes a store of clean values to bytes that have `marks` among them.
    #[inline(always)]
    pub fn store_clean(&mut self, bytes: Range<u64>, marks: Marks) {
        if !marks.has_any(Marks::TAINTED) {
            return;
        }
        if marks.has_any(Marks::OUTPUT) {
            self.reporter.overwrite_output(bytes.clone());
            self.emit(Event::OutputFilled(&bytes));
        }
        self.context.memory_mut().edit(bytes, Marks::TAINTED, Marks::NONE);
    }

    /// Notes a store of one chunk of `data` that may be tainted, to bytes that have `marks` among them.
    pub fn store_tainted(&mut self, bytes: Range<u64>, marks: Marks, taint: &ChunkTaint, data: StoredData) {
        self.store_clean(bytes.clone(), marks);
        // Another process may overwrite shared memory unseen, so that keeps no taint.
        if self.context.space().shared.contains_key(&bytes.start) {
            return;
        }
        for plane in Plane::BOTH {
            let Some(origin) = taint.origins[plane] else { continue };
            let mut in_outputs = Vec::new();
            let mut reaches_peripheral = false;
            let memory = self.context.memory_mut();
            memory.write_taint(bytes.clone(), plane, &taint.bits[plane], origin, |address, marks| {
                reaches_peripheral |= marks.has_any(Marks::PERIPHERAL);
                if marks.has_any(Marks::OUTPUT) {
                    in_outputs.push(address);
                }
            });
            match plane {
                Plane::Undefined if reaches_peripheral => self.use_tainted(plane, Use::Peripheral, origin),
                Plane::Undefined => {}
                // Bits that came from a NaN may no longer make one, or may land in a buffer of integers.
                Plane::NonFinite => {
                    in_outputs.retain(|&at| self.context.buffers().stores_non_finite(at, bytes.start, data))
                }
            }
            if let Some(&first) = in_outputs.first() {
                let runs = in_outputs.chunk_by(|a, b| a + 1 == *b).map(|run| span(run[0], run.len() as u64));
                let output_bytes = &runs.collect::<Vec<_>>();
                self.emit(Event::TaintedUse(&TaintedUse { plane, usage: Use::Output(first), origin, output_bytes }));
            }
        }
    }

    /// Tells the checks that a tainted value decides something, or leaves the program.
    #[cold]
    pub fn use_tainted(&mut self, plane: Plane, usage: Use, origin: Origin) {
        self.emit(Event::TaintedUse(&TaintedUse { plane, usage, origin, output_bytes: &[] }));
    }

    /// Tells the checks if a register is undefined. It then counts as defined, so that one mistake is one finding.
    #[inline(always)]
    pub fn require_defined(&mut self, scalars: &mut ScalarTaints, slot: Slot, usage: Use) {
        if let Some(origin) = scalars[slot].origin(Plane::Undefined) {
            scalars.clear_plane(slot, Plane::Undefined);
            self.use_tainted(Plane::Undefined, usage, origin);
        }
    }

    /// Maps bytes anew with these marks, or with `None` unmaps them.
    pub fn map(&mut self, bytes: Range<u64>, marks: Option<Marks>) {
        self.context.space_mut().forget_mapping(&bytes);
        self.context.memory_mut().map(bytes.clone(), marks);
        self.emit(Event::MemoryReused(&bytes));
    }

    /// Gives mapped bytes to a new object, or takes them from an old one, and replaces their marks.
    pub fn reuse(&mut self, bytes: Range<u64>, marks: Marks) {
        self.context.memory_mut().set(bytes.clone(), marks);
        self.emit(Event::MemoryReused(&bytes));
    }

    /// Takes some marks off bytes and adds others. The bytes still belong to the same object.
    #[inline(always)]
    pub fn edit_marks(&mut self, bytes: Range<u64>, removed: Marks, added: Marks) {
        self.context.memory_mut().edit(bytes, removed, added);
    }

    /// Turns the pending reports into real ones. Their bytes then count as defined, so that one mistake is one finding.
    pub fn settle_outputs(&mut self) {
        for (core, bytes) in self.reporter.settle_pending() {
            self.select(core);
            self.edit_marks(bytes, Marks::TAINTED, Marks::NONE);
        }
    }
}
