//! The profiler's part in each instruction.
//!
//! One may fault or ask, and is then shown again. So it is counted only once the next is shown, or its turn has ended.

use kscript_machine::Time;
use kscript_machine::isa::{Flow, Operand};
use kscript_machine::observe::{Instructions, Then, View};

use super::cost::{Cost, Kind};
use super::{Core, Counts, Shared};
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
    pub shown: &'a mut Shown,
}

impl Counter<'_> {
    #[inline(always)]
    pub fn retire(&mut self, after: After) {
        let site = &mut self.shared.sites.all[self.core.site as usize];
        let Cost { kind, flow, issue, length, .. } = site.cost;
        site.entered += u64::from(std::mem::take(&mut self.core.is_entering));
        for counts in [&mut site.counts, &mut self.core.counts] {
            (counts.instructions, counts.cycles) = (counts.instructions + 1, counts.cycles + issue);
        }
        match kind {
            Kind::Plain => self.core.issue(issue),
            Kind::Branch => {
                site.taken += u64::from(after.pc != site.pc.wrapping_add(length.into()));
                self.core.issue(issue);
            }
            Kind::Scalar | Kind::Vector => self.work(after.vl),
            Kind::Call | Kind::Return | Kind::Leap => self.jump(kind, issue, after),
        }
        if after.sp != self.core.reach.sp {
            self.core.reach.move_stack(after.sp, flow);
        }
    }

    #[inline(always)]
    fn work(&mut self, vl: u64) {
        let (Shown { lanes, is_global, .. }, Self { core, shared, .. }) = (*self.shown, self);
        let site = &mut shared.sites.all[core.site as usize];
        let cost = &site.cost;
        let lanes = if cost.is_tentative { lanes.min(vl) } else { lanes };
        let (bytes, is_vector) = (lanes * u64::from(cost.bytes), cost.kind == Kind::Vector);
        let (loaded, stored) = (bytes * u64::from(cost.loads), bytes * u64::from(cost.stores));
        let latency = if is_global && cost.loads { shared.timing.global_latency } else { 0 };
        let counts = Counts {
            cycles: if is_vector { 0 } else { latency },
            vector_instructions: is_vector.into(),
            loaded,
            stored,
            global: if is_global { loaded + stored } else { 0 },
            flops: lanes * u64::from(cost.flops),
            integer_ops: lanes * u64::from(cost.integer_ops),
            elements: if cost.room == 0 { 0 } else { lanes },
            room: cost.room.into(),
            ..Counts::default()
        };
        let Cost { issue, cycles, is_awaited, .. } = *cost;
        site.counts += &counts;
        core.counts += &counts;
        if is_vector {
            core.drain(shared);
            core.occupy(cycles + latency, shared);
        }
        core.issue(issue + counts.cycles);
        if is_vector && is_awaited {
            core.drain(shared);
        }
    }

    #[inline(never)]
    fn jump(&mut self, kind: Kind, issue: u64, After { pc, sp, .. }: After) {
        let Self { core, shared, .. } = self;
        core.issue(issue);
        if kind == Kind::Leap && !shared.entries.contains(&pc) {
            return;
        }
        core.end_slices(shared);
        core.is_entering = kind != Kind::Return;
        match kind {
            Kind::Call => core.chain.call(&mut shared.sites, core.site, pc, sp),
            Kind::Return => core.chain.back(sp),
            _ => core.chain.top.function = pc,
        }
    }

    /// For one that did nothing but enter the guest's trap handler.
    pub fn trap(&mut self, pc: u64) {
        let Self { core, shared, .. } = self;
        core.site = shared.sites.at(core.chain.top.caller, pc);
        let counts = Counts { instructions: 1, cycles: shared.timing.scalar_cycles, ..Counts::default() };
        shared.sites.all[core.site as usize].counts += &counts;
        core.counts += &counts;
        core.issue(counts.cycles);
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
            self.retire(After { pc: view.op.pc, sp: view.xlen().unsigned(view.x(SP)), vl: view.vl() as u64 });
        }
        let (core, Shared { sites, timing, entries, .. }) = (&mut *self.core, &mut *self.shared);
        let cost = || Cost::of(view, timing, |target| entries.contains(&target));
        core.site = sites.follow(core.site, core.chain.top.caller, view, cost);
        let cost = &mut sites.all[core.site as usize].cost;
        match cost.kind {
            Kind::Scalar => {
                let fails = cost.flow == Flow::Atomic && !cost.loads && !view.is_reserved();
                self.shown.lanes = u64::from(!fails);
                self.shown.is_global = cost.bytes > 0 && core.reach.touch(view.address(), cost.bytes.into());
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
