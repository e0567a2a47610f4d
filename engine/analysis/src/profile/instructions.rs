//! The profiler's part in each instruction.
//!
//! One may fault or ask, and is then shown again. So it is counted only once the next is shown, or its turn has ended.

use kscript_machine::Time;
use kscript_machine::isa::{Flow, Linkage, Operand};
use kscript_machine::observe::{Instructions, Then, View};

use super::cost::{Cost, Kind};
use super::sites::Activation;
use super::{Core, Counts, Shared, Stall};
use crate::calls::SP;
use crate::vector::active;
use crate::vector_memory::lane_address;

/// What is known of the core's latest instruction, beyond its site.
#[derive(Clone, Copy, Default)]
pub(super) struct Shown {
    pub time: Option<Time>,
    lanes: u64,
    is_global: bool,
}

/// How an instruction has left its core.
#[derive(Clone, Copy)]
pub(super) struct After {
    pub pc: u64,
    pub sp: u64,
    pub vl: u64,
}

pub(super) struct Counter<'a> {
    pub core: &'a mut Core,
    pub shared: &'a mut Shared,
    pub shown: Shown,
}

impl Counter<'_> {
    #[inline(always)]
    pub fn retire(&mut self, pc: u64, after: impl FnOnce() -> After) {
        let site = &mut self.shared.sites.all[self.core.site as usize];
        site.runs += 1;
        site.passes += u64::from(pc == site.following);
        let Cost { kind, flow, issue, .. } = site.cost;
        if kind == Kind::Plain {
            self.core.clock += issue;
            return;
        }
        let after = after();
        match kind {
            Kind::Vector => self.vector(after.vl),
            Kind::Scalar => self.core.clock += issue + self.count_work(self.shown.lanes),
            Kind::Plain | Kind::Stack => self.core.clock += issue,
            Kind::Jump => self.jump(issue, after),
        }
        if after.sp != self.core.reach.sp {
            self.core.reach.move_stack(after.sp, flow);
        }
    }

    /// Counts the bytes or the arithmetic, and gives a load's latency.
    #[inline(always)]
    fn count_work(&mut self, lanes: u64) -> u64 {
        let (site, core) = (&mut self.shared.sites.all[self.core.site as usize], &mut self.core.counts);
        let (cost, mut latency) = (&site.cost, 0);
        macro_rules! add {
            ($field:ident, $amount:expr) => {
                (site.counts.$field, core.$field) = (site.counts.$field + $amount, core.$field + $amount)
            };
        }
        let bytes = lanes * u64::from(cost.bytes);
        if cost.loads {
            add!(loaded, bytes);
        }
        if cost.stores {
            add!(stored, bytes);
        }
        if self.shown.is_global {
            add!(global, bytes << u8::from(cost.loads && cost.stores));
            latency = if cost.loads { self.shared.timing.global_latency } else { 0 };
            self.core.cycles.loading += latency;
            site.counts.cycles += if cost.kind == Kind::Scalar { latency } else { 0 };
        }
        if cost.flops > 0 {
            add!(flops, lanes * u64::from(cost.flops));
        } else if cost.integer_ops > 0 {
            add!(integer_ops, lanes * u64::from(cost.integer_ops));
        }
        if cost.room > 0 {
            add!(elements, lanes);
            add!(room, u64::from(cost.room));
        }
        latency
    }

    #[inline(always)]
    fn vector(&mut self, vl: u64) {
        let Cost { issue, cycles, is_awaited, is_tentative, .. } = self.shared.sites.all[self.core.site as usize].cost;
        let latency = self.count_work(if is_tentative { self.shown.lanes.min(vl) } else { self.shown.lanes });
        let Self { core, shared, .. } = self;
        core.counts.vector_instructions += 1;
        core.drain(shared);
        core.occupy(cycles + latency, shared);
        core.clock += issue;
        if is_awaited {
            core.drain(shared);
        }
    }

    #[inline(never)]
    fn jump(&mut self, issue: u64, After { pc, sp, .. }: After) {
        let Self { core, shared, .. } = self;
        core.clock += issue;
        let site = &shared.sites.all[core.site as usize];
        let (linkage, return_address) = (site.cost.linkage, site.following);
        if linkage == Linkage::NONE && !shared.entries.contains(&pc) {
            return;
        }
        core.end_slices(shared);
        let has_returned = core.chain.leave(linkage, pc, sp);
        if let Some(link) = linkage.calls {
            core.is_entering = true;
            if core.chain.call(link, return_address, sp) {
                core.chain.top = Activation { caller: shared.sites.callee(core.site), function: pc };
            }
        } else if !has_returned && shared.entries.contains(&pc) {
            core.is_entering = true;
            core.chain.top.function = pc;
        }
    }

    /// A join that finds its thread ended makes no system call.
    #[inline(never)]
    fn join(&mut self, address: u64) {
        if let Some(end) = self.shared.ends.remove(&address) {
            self.core.drain(self.shared);
            self.core.stall(Stall::Thread, end + self.shared.timing.sync_latency, self.shared);
        }
    }

    /// For one that did nothing but enter the guest's trap handler.
    pub fn trap(&mut self, pc: u64) {
        let Self { core, shared, .. } = self;
        core.site = shared.sites.at(core.chain.top.caller, pc);
        let counts = Counts { instructions: 1, cycles: shared.timing.scalar_cycles, ..Counts::default() };
        shared.sites.all[core.site as usize].counts += &counts;
        core.clock += counts.cycles;
    }

    /// Says whether it reaches global memory, which its first lane decides.
    #[inline(never)]
    fn touch_lanes(&mut self, view: &View, size: u64) -> bool {
        let Some(operands) = view.operands() else { return false };
        let (reach, is_indexed) = (&mut self.core.reach, matches!(view.op.row.form.rs2, Operand::Lanes(_)));
        let mut touch = |lane| reach.touch(lane_address(view, &operands, lane, 0), size);
        let mut runs = active(view, operands.rd.count).filter(|run| !run.is_empty()).peekable();
        if runs.peek().is_none_or(|run| touch(run.start)) {
            return runs.peek().is_some();
        }
        for run in runs {
            if is_indexed { run.for_each(|lane| _ = touch(lane)) } else { _ = touch(run.end - 1) }
        }
        false
    }
}

impl Instructions for Counter<'_> {
    #[inline(always)]
    fn before(&mut self, view: &View) -> Then {
        if self.shown.time.replace(view.time).is_some() {
            let pc = view.op.pc;
            self.retire(pc, || After { pc, sp: view.xlen().unsigned(view.x(SP)), vl: view.vl() as u64 });
        }
        let (core, Shared { sites, timing, entries, .. }) = (&mut *self.core, &mut *self.shared);
        let cost = || Cost::of(view, timing, |target| entries.contains(&target));
        core.site = sites.follow(core.site, core.chain.top.caller, view, cost);
        let site = &mut sites.all[core.site as usize];
        if core.is_entering {
            (site.entered, core.is_entering) = (site.entered + 1, false);
        }
        let cost = &mut site.cost;
        match cost.kind {
            Kind::Scalar => {
                let fails = cost.flow == Flow::Atomic && !cost.loads && !view.is_reserved();
                self.shown.lanes = u64::from(!fails);
                self.shown.is_global = cost.bytes > 0 && core.reach.touch(view.address(), cost.bytes.into());
                if !self.shared.ends.is_empty() && self.shown.is_global {
                    self.join(view.address());
                }
            }
            Kind::Vector => {
                if cost.layout != view.layout_key() {
                    cost.fit(view, timing);
                }
                let (lanes, size) = (cost.lanes as usize, u64::from(cost.bytes));
                let lanes = if view.op.masked { active(view, lanes).map(|run| run.len()).sum() } else { lanes } as u64;
                self.shown.lanes = lanes;
                self.shown.is_global = match view.op.row.form.rs2 {
                    _ if size * lanes == 0 => false,
                    Operand::None if !view.op.masked => core.reach.touch(view.address(), size * lanes),
                    _ => self.touch_lanes(view, size),
                };
            }
            _ => {}
        }
        Then::Run
    }

    fn after(&mut self, _: &View) {}

    #[inline(always)]
    fn skips_plain(&self, _: Time) -> bool {
        false
    }
}
