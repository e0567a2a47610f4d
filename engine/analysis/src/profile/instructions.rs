//! The profiler's part in each instruction of a turn: finds its site and its cost, and what memory it touches.
//!
//! An instruction may fault or ask for an answer, and is then shown again. So it is counted only once the next one is
//! shown, or its turn has ended. This module must not know the other cores.

use std::ops::Range;

use kscript_isa::abi::SP;
use kscript_isa::{Flow, Xlen};
use kscript_machine::Time;
use kscript_machine::observe::{Bounds, Op, View};

use super::ledger::Ledger;
use super::model::{CoreModel, Device, Registers, Synchronisation, Work};
use super::sample::Sample;
use super::sites::{Class, Cost, Sites};
use super::timeline::Stall;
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

    /// Counts the instruction that was shown last, which has left the core at `pc`.
    #[inline(always)]
    pub fn retire(&mut self, pc: u64, after: impl FnOnce() -> Registers) {
        if self.unretired.time.take().is_some() {
            self.core.retire(pc, after, self.unretired.work, self.device, self.ledger);
        }
    }

    /// Makes an instruction the latest one. It is counted once [`Self::retire`] is called.
    #[inline(always)]
    pub fn arrive_at(&mut self, op: &Op, xlen: Xlen, time: Time) -> Class {
        self.unretired.time = Some(time);
        self.core.arrive_at(op, &mut self.ledger.sites, || self.device.cost_of(op, xlen))
    }

    /// Notes what the latest instruction does, if it is of [`Class::Scalar`].
    #[inline(always)]
    pub fn sample_scalar(&mut self, Sample { address, lanes, .. }: Sample) {
        let bytes = self.ledger.sites[self.core.site()].cost().lane_bytes;
        let is_global = bytes > 0 && self.core.touch(address, bytes.into());
        self.unretired.work = Work { lanes: lanes.unwrap_or(1).into(), is_global };
        if is_global && self.sync.has_thread_exits() {
            self.join_thread(address);
        }
    }

    /// Does the same for [`Class::Vector`]. `fit` must complete its cost for the sample's `vl` and `vtype`.
    #[inline(always)]
    pub fn sample_vector(&mut self, sample: Sample, fit: impl FnOnce(&Device, &mut Cost)) {
        let cost = self.ledger.sites[self.core.site()].cost_mut();
        if cost.configuration != sample.configuration {
            fit(self.device, cost);
        }
        let (lanes, lane_bytes) = (u64::from(sample.lanes.unwrap_or(cost.lanes)), u64::from(cost.lane_bytes));
        let size = if sample.is_scattered { lane_bytes } else { lane_bytes * lanes };
        self.unretired.work =
            Work { lanes, is_global: lane_bytes * lanes > 0 && self.core.touch(sample.address, size) };
    }

    /// Takes the sample of an instruction that translated code previews.
    #[inline(always)]
    pub fn preview(&mut self, view: &View) -> Sample {
        if view.op.row.is_vector() { Sample::of_vector(view, self.core) } else { Sample::of_scalar(view) }
    }

    /// Takes in an instruction that is about to be interpreted.
    #[inline(always)]
    pub fn show(&mut self, view: &View) {
        let pc = view.op.pc;
        self.retire(pc, || Registers { pc, sp: unsigned(view, SP), vl: view.vl() as u64 });
        match self.arrive_at(view.op, view.xlen(), view.time) {
            Class::Scalar => self.sample_scalar(Sample::of_scalar(view)),
            Class::Vector => {
                let sample = Sample::of_vector(view, self.core);
                self.sample_vector(sample, |device, cost| device.fit_vector_cost(cost, view));
            }
            Class::Plain | Class::WritesStackPointer | Class::Jump => {}
        }
    }

    /// Counts the latest instruction at once, after it has been sampled.
    #[inline(always)]
    pub fn retire_now(&mut self, after: Registers) {
        self.core.retire(after.pc, || after, self.unretired.work, self.device, self.ledger);
    }

    /// Follows the latest instruction, which is a jump whose cycles have been counted.
    #[inline(always)]
    pub fn follow_jump(&mut self, after: Registers) {
        self.core.follow_jump(after, self.device, self.ledger);
    }

    pub fn bounds(&self) -> Bounds {
        self.core.totals().reach.bounds()
    }

    /// Gives `Reach::floor`, unless accesses must be followed one by one because one may join a thread.
    pub fn floor(&self, sp: u64, bounds: &Bounds) -> Option<u64> {
        self.core.totals().reach.floor(sp, bounds).filter(|_| !self.sync.has_thread_exits())
    }

    #[inline(always)]
    pub fn core(&mut self) -> &mut CoreModel {
        self.core
    }

    #[inline(always)]
    pub fn begin_segment(&mut self, first_site: u32) {
        self.core.note_arrival(&mut self.ledger.sites, first_site);
    }

    /// Lends the sites, with the device that gives new ones their costs.
    pub fn sites(&mut self) -> (&mut Sites, &Device) {
        (&mut self.ledger.sites, self.device)
    }
}
