//! The profiler's part in each instruction of a turn: finds its site and its cost, and what memory it touches.
//!
//! An instruction may fault or ask for an answer, and is then shown again. So it is counted only once the next one is
//! shown, or its turn has ended. This module must not know the other cores.

use std::ops::Range;

use kscript_isa::abi::SP;
use kscript_isa::{Flow, Operand};
use kscript_machine::Time;
use kscript_machine::observe::{Instructions, Then, View};

use super::ledger::Ledger;
use super::model::{CoreModel, Device, Registers, Synchronisation, Work};
use super::sites::Class;
use super::timeline::Stall;
use crate::guest::lanes::{active_runs, lane_address};
use crate::guest::registers::unsigned;

/// The instruction that has been shown last, and that is not counted yet.
#[derive(Clone, Copy, Default)]
pub(super) struct Unretired {
    /// The instruction's time. There is none before the first instruction of a turn.
    time: Option<Time>,
    work: Work,
}

impl Unretired {
    /// Says whether the turn has shown no instruction.
    pub fn is_none(self) -> bool {
        self.time.is_none()
    }
}

/// Counts the instructions of one core's turn.
pub(super) struct Counter<'a> {
    core: &'a mut CoreModel,
    ledger: &'a mut Ledger,
    device: &'a Device,
    sync: &'a mut Synchronisation,
    unretired: Unretired,
}

impl<'a> Counter<'a> {
    #[inline]
    pub fn new(
        core: &'a mut CoreModel,
        ledger: &'a mut Ledger,
        device: &'a Device,
        sync: &'a mut Synchronisation,
        unretired: Unretired,
    ) -> Self {
        Self { core, ledger, device, sync, unretired }
    }

    pub fn into_unretired(self) -> Unretired {
        self.unretired
    }

    /// Counts the end of a turn that took these times, stopped at `pc`, and has left the core with the registers
    /// `after`.
    ///
    /// Says whether its last instruction was a call of the machine.
    pub fn end_turn(self, times: Range<Time>, pc: u64, after: Registers) -> bool {
        let site = &self.ledger.sites[self.core.site()];
        // The machine serves a turn at `pc`. A core that then goes on elsewhere has trapped.
        let is_served = self.unretired.time.is_some() && site.pc == pc;
        let is_call = is_served && site.cost().flow == Flow::System;
        let has_trapped = is_served && !is_call && ![pc, pc + 2, pc + 4].contains(&after.pc);
        let mut counted = self.unretired.time.unwrap_or(times.start);
        if self.unretired.time.is_some() && counted < times.end && !has_trapped {
            self.core.retire(after.pc, || after, self.unretired.work, self.device, self.ledger);
            counted = counted.after(1);
        }
        if counted < times.end {
            self.core.count_trap(pc, self.device, self.ledger);
        }
        self.core.count_instructions(times.end.0 - times.start.0);
        is_call
    }

    /// Holds the core back if it reads the word of a thread that has ended. Such a join makes no system call.
    #[inline(never)]
    fn join_thread(&mut self, address: u64) {
        if let Some(exit_cycle) = self.sync.take_thread_exit(address) {
            self.core.wait_for_vector_pipe(self.ledger);
            self.core.stall(Stall::Thread, exit_cycle + self.device.timing.sync_latency, self.ledger);
        }
    }

    /// Notes the memory that a masked, strided or indexed access touches, and says whether it is global. The first
    /// active lane decides that.
    #[inline(never)]
    fn touch_lanes(&mut self, view: &View, lane_bytes: u64) -> bool {
        let Some(operands) = view.operands() else { return false };
        let mut touch = |lane| self.core.touch(lane_address(view, &operands, lane, 0), lane_bytes);
        let mut runs = active_runs(view, operands.rd.count).filter(|run| !run.is_empty()).peekable();
        let Some(first_run) = runs.peek() else { return false };
        if touch(first_run.start) {
            return true;
        }
        // Local memory has a high-water mark. Only an indexed access can reach it in the middle of a run.
        let is_indexed = matches!(view.op.row.form.rs2, Operand::Lanes(_));
        for run in runs {
            let first = if is_indexed { run.start } else { run.end - 1 };
            for lane in first..run.end {
                touch(lane);
            }
        }
        false
    }
}

impl Instructions for Counter<'_> {
    #[inline(always)]
    fn before(&mut self, view: &View) -> Then {
        if self.unretired.time.replace(view.time).is_some() {
            let pc = view.op.pc;
            let after = || Registers { pc, sp: unsigned(view, SP), vl: view.vl() as u64 };
            self.core.retire(pc, after, self.unretired.work, self.device, self.ledger);
        }
        let device = self.device;
        let cost = self.core.arrive_at(view, &mut self.ledger.sites, || device.cost_of(view));
        match cost.class {
            Class::Scalar => {
                let is_failing_store_conditional = cost.flow == Flow::Atomic && !cost.loads && !view.is_reserved();
                let is_global = cost.lane_bytes > 0 && self.core.touch(view.address(), cost.lane_bytes.into());
                self.unretired.work = Work { lanes: u64::from(!is_failing_store_conditional), is_global };
                if is_global && self.sync.has_thread_exits() {
                    self.join_thread(view.address());
                }
            }
            Class::Vector => {
                if cost.layout_key != view.layout_key() {
                    device.fit_vector_cost(cost, view);
                }
                let lane_bytes = u64::from(cost.lane_bytes);
                let mut lanes = u64::from(cost.lanes);
                if view.op.masked {
                    lanes = active_runs(view, lanes as usize).map(|run| run.len() as u64).sum();
                }
                let is_global = match view.op.row.form.rs2 {
                    _ if lane_bytes * lanes == 0 => false,
                    Operand::None if !view.op.masked => self.core.touch(view.address(), lane_bytes * lanes),
                    _ => self.touch_lanes(view, lane_bytes),
                };
                self.unretired.work = Work { lanes, is_global };
            }
            Class::Plain | Class::WritesStackPointer | Class::Jump => {}
        }
        Then::Run
    }

    fn after(&mut self, _: &View) {}

    #[inline(always)]
    fn skips_plain(&self, _: Time, _: u64) -> bool {
        false
    }
}
