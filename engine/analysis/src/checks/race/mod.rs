//! The `race` and `dma-race` checks: two accesses to one byte, of which one writes, with no happens-before between
//! them.
//!
//! Races are judged by what orders two accesses, and not by when they ran. A transfer starts after all that its core
//! has done, and ends when that core has waited for it.
//!
//! This file turns events into the steps of the `Detector`, and its conflicts into reports. The check must not know any
//! other check.

mod bundles;
mod comparison;
mod detector;
mod hand_over;
mod happens_before;
mod history;
mod history_page;
mod in_order;
mod locations;
mod messages;
mod records;
mod repeats;
mod thread_clock;
mod vector_clock;
mod verdict;

use std::ops::Range;

use kscript_isa::Ordering;
use kscript_isa::abi::A0;
use kscript_machine::observe::{Happening, Medium, View};
use kscript_machine::{Access, Address, CoreId, RegionKind, Register, Status, System};
use rustc_hash::FxHashMap;

use crate::calls::PendingCall;
use crate::context::Context;
use crate::events::{Call, Check, Event, MemoryAccess, PlainAccess, Shape};
use crate::guest::bytes::span;
use crate::guest::registers::unsigned;
use crate::program::Role;
use crate::report::{Draft, Kind, Kinds, Problem, Reporter, Shortfall, Side, Style};
use crate::shadow::{Coverage, Marks, page_pieces};
use comparison::{Conflict, PageAccess};
use detector::Detector;
use locations::{Locations, all_private, private};
use thread_clock::FenceOrder;

/// A read-write lock that a call is trying to take.
#[derive(Clone)]
struct LockRequest {
    address: u64,
    to_write: bool,
}

/// The check for races between cores, and between a core and a transfer.
pub struct RaceCheck {
    is_wanted: bool,
    detector: Detector,
    locations: Locations,
    /// Whether any memory has been reached by several cores. Until then, no order between cores needs keeping.
    has_been_concurrent: bool,
    /// The cores that are in a call which takes a read-write lock.
    lock_requests: FxHashMap<CoreId, PendingCall<LockRequest>>,
}

impl Check for RaceCheck {
    fn new(context: &Context, wanted: Kinds) -> Self {
        Self {
            is_wanted: wanted.has(Kind::Race) || wanted.has(Kind::DmaRace),
            detector: Detector::new(context.memory().new_table(), context.program().is_in_order),
            lock_requests: FxHashMap::default(),
            locations: Locations::default(),
            has_been_concurrent: false,
        }
    }

    #[inline(always)]
    fn observe(&mut self, event: Event, context: &Context, _: &mut Reporter) {
        match event {
            Event::Launch { live_cores, .. } => self.detector.launch(live_cores.clone(), context.is_concurrent()),
            Event::CoreSelected => self.detector.select(context.now().core, context.is_concurrent()),
            Event::BecameConcurrent => {
                self.has_been_concurrent = true;
                self.detector.happens_before().wake(context.now().core);
                self.detector.select(context.now().core, true);
            }
            Event::ProcessStarted(_)
            | Event::CoreKilled(_)
            | Event::SpaceFreed(_)
            | Event::Sent(..)
            | Event::Received(..)
                if self.has_been_concurrent =>
            {
                self.follow_process(event, context)
            }
            Event::CoreStarted(core) => {
                self.lock_requests.remove(&core);
            }
            Event::CoreEnded => self.detector.happens_before().end(context.now().core),
            Event::Call(call) if !call.caller.ignores_sync => self.enter_lock_function(call, context),
            Event::Return(returning) if !self.lock_requests.is_empty() => self.leave_function(returning.view, context),
            Event::Fence(view) if !context.frame().ignores_sync => {
                if let Ordering::Fence { before, after } = view.op.ordering() {
                    self.detector.fence(FenceOrder {
                        earlier: [before.reads, before.writes],
                        later: [after.reads, after.writes],
                    });
                }
            }
            Event::AtomicBegins { bytes, access, ordering } if !context.frame().ignores_sync => {
                self.detector.begin_atomic(self.locations.of_run(bytes, context), access, ordering);
            }
            Event::AtomicEnds => self.detector.end_operation(),
            Event::Happening(system, happening) => self.follow(system, happening, context),
            Event::MemoryReused(bytes) => self.detector.forget(&private(context.space().id, bytes)),
            _ => {}
        }
    }

    #[inline(always)]
    fn check_access(
        &mut self,
        access: &MemoryAccess,
        found: Coverage,
        context: &Context,
        reporter: &mut Reporter,
    ) -> bool {
        self.detector.is_active() && self.check(access, found, context, reporter)
    }

    #[inline(always)]
    fn watches_accesses(&self, is_local: bool) -> bool {
        self.detector.watches(is_local)
    }

    #[inline(always)]
    fn repeat_access(&mut self, access: &PlainAccess, context: &Context) -> bool {
        let frame = context.frame();
        let Some(site) = self.detector.site(access.pc, access.access, frame) else { return false };
        self.detector.repeat(site, access, self.locations.of(access.address, context), frame.ignores_sync)
    }

    fn shortfall(&self) -> Option<Shortfall> {
        self.detector.has_forgotten().then_some(Shortfall::Histories)
    }
}

impl RaceCheck {
    fn follow_process(&mut self, event: Event, context: &Context) {
        let order = self.detector.happens_before();
        match event {
            Event::ProcessStarted(child) => order.spawn(context.now().core, child),
            Event::CoreKilled(core) => order.end(core),
            Event::Sent(core, message) => order.send(core, message),
            Event::Received(core, message) => order.receive(core, message),
            Event::SpaceFreed(space) => self.detector.forget(&all_private(space)),
            _ => {}
        }
    }

    fn enter_lock_function(&mut self, call: &Call, context: &Context) {
        let core = context.now().core;
        let mut location = || self.locations.of(unsigned(call.view, A0), context);
        match call.role {
            Role::Lock { to_write } => {
                let request = LockRequest { address: location(), to_write };
                self.lock_requests.entry(core).or_default().begin(context.calls().depth(), request);
            }
            Role::Unlock => self.detector.happens_before().unlock(core, location()),
            _ => {}
        }
    }

    fn leave_function(&mut self, view: &View, context: &Context) {
        let core = context.now().core;
        let Some(pending) = self.lock_requests.get_mut(&core) else { return };
        let Some(request) = pending.take_if_returned(context.calls().depth()) else { return };
        self.lock_requests.remove(&core);
        if view.x(A0) == 0 {
            self.detector.happens_before().lock(core, request.address, request.to_write);
        }
    }

    fn follow(&mut self, system: &System, happening: &Happening, context: &Context) {
        let core = context.now().core;
        match *happening {
            // The word that a thread's end clears is what `pthread_join` waits for.
            Happening::Touched { access: Access::Write, ref bytes }
                if system.status(core) == Status::Done && context.is_concurrent() =>
            {
                self.detector.release_at_exit(self.locations.of_run(bytes, context));
            }
            Happening::Transfer(ref transfer) if self.is_wanted => {
                let style = Style::Transfer { tag: transfer.tag };
                self.detector.begin_transfer([Access::Read, Access::Write].map(|access| side(context, access, style)));
            }
            Happening::Closed(file) => self.detector.happens_before().messages_mut().forget(Medium::File(file)),
            Happening::Awaited { tag } => self.detector.await_transfers(tag),
            Happening::Barrier => self.detector.happens_before().barrier(core, system.team_size()),
            Happening::Signal(flag) => self.detector.happens_before().signal(core, flag),
            Happening::Wait(flag) => self.detector.happens_before().wait(core, flag),
            Happening::Spawned(child) => {
                // The library may give a thread the stack of one that has ended, under a lock that orders nothing.
                if let Some(stack) = mapped_stack(system, child, context) {
                    self.detector.forget(&private(context.space().id, &stack));
                }
                self.detector.happens_before().spawn(core, child);
            }
            _ => {}
        }
    }

    /// Adds an access to the histories of its bytes, reports its conflicts, and says whether one is certainly a race.
    #[inline(always)]
    fn check(&mut self, access: &MemoryAccess, found: Coverage, context: &Context, reporter: &mut Reporter) -> bool {
        let frame = context.frame();
        let mut side = side(context, access.access, access.style);
        match access.shape {
            Shape::Scalar { is_aligned, is_stack_temporary, .. } => {
                side.is_narrow = access.size() < 4;
                if is_aligned && !frame.ignores_sync {
                    self.detector.begin_scalar(&mut side, access.bytes.start, is_stack_temporary);
                }
            }
            // What the runtime has the machine print for it is one place, whoever has called the runtime.
            Shape::Service if !frame.acts_for_user => side.place = 0,
            Shape::Service | Shape::Lanes { .. } | Shape::Bytes => {}
        }
        let (mut conflicts, mut key) = (Vec::new(), None);
        let may_be_exempt = found.marks.has_any(Marks::NO_WRITE | Marks::PERIPHERAL);
        for (address, offsets) in page_pieces(access.bytes.start..found.end) {
            if !(may_be_exempt && cannot_race(span(address, offsets.len() as u64), context)) {
                let location = self.locations.of(address, context);
                let piece =
                    PageAccess { side, address, location, time: context.now().time, ignores_sync: frame.ignores_sync };
                key = self.detector.check(piece, offsets, &mut conflicts);
            }
        }
        let is_plain = matches!(access.shape, Shape::Scalar { is_aligned: true, .. } | Shape::Lanes { .. });
        if let Some(key) = key.filter(|_| is_plain && !found.marks.has_any(Marks::ATOMIC))
            && let Some(site) = self.detector.site(side.pc, side.access, frame)
            && !self.detector.remembers(site, &side)
            && !context.program().is_atomic(side.pc)
        {
            self.detector.remember(site, &side, key);
        }
        let is_race = !conflicts.is_empty() && self.report(side, &conflicts, context, reporter);
        if matches!(access.shape, Shape::Scalar { .. }) {
            self.detector.end_operation();
        }
        is_race
    }

    /// Reports the conflicts of an access, and says whether one of them is a race whatever the debug information says.
    #[cold]
    fn report(&self, this: Side, conflicts: &[Conflict], context: &Context, reporter: &mut Reporter) -> bool {
        for conflict in conflicts {
            let Conflict { address, ref earlier, .. } = *conflict;
            let other = earlier.side();
            let kind = if this.style.is_transfer() || other.style.is_transfer() { Kind::DmaRace } else { Kind::Race };
            let has_landed = !earlier.is_in_flight();
            let problem = Problem::Race { address, this, other, has_landed, hand_overs: Vec::new() };
            let draft = Draft::about(kind, problem, context, address, context.block_containing(address));
            let new_problem = reporter.report(context, Draft { other_place: other.place.into(), ..draft });
            if let Some(Problem::Race { hand_overs, .. }) = new_problem {
                *hand_overs = self.detector.hand_overs(earlier, this.access);
            }
        }
        conflicts.iter().any(|conflict| conflict.is_certain)
    }
}

/// Describes an access by the present instruction as one side of a possible race.
#[inline(always)]
fn side(context: &Context, access: Access, style: Style) -> Side {
    let now = context.now();
    let time = (style.is_transfer() || style == Style::Free).then_some(now.time);
    // A hidden access is never reported, so all its callers can share one record.
    let place = if style == Style::Hidden { 0 } else { context.place() as u32 };
    Side { core: now.core, pc: context.pc(), place, access, style, is_narrow: false, is_update: false, time }
}

/// Says whether bytes within one page are all read-only, or include a peripheral's.
#[inline(never)]
fn cannot_race(bytes: Range<u64>, context: &Context) -> bool {
    let (in_any, in_all) = context.memory().marks_in_any_and_all(bytes);
    in_all.has_any(Marks::NO_WRITE) || in_any.has_any(Marks::PERIPHERAL)
}

/// Returns the mapping that a new thread has for its stack, unless that stack is a heap block.
fn mapped_stack(system: &System, thread: CoreId, context: &Context) -> Option<Range<u64>> {
    let sp = system.register(thread, Register::SP).unwrap_or(0);
    let region = system.regions_of(thread).iter().find(|region| (region.start..region.end()).contains(&Address(sp)))?;
    let is_mapping = matches!(region.kind, RegionKind::Mapping { .. })
        && context.block_containing(sp).is_none()
        && context.program().global_at(sp).is_err();
    is_mapping.then(|| region.start.0..region.end().0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::guest::testing::Checked;

    #[test]
    fn a_plain_counter_races_and_an_atomic_one_does_not() {
        let plain = [
            0x0005_2583, // lw a1, 0(a0)
            0x0015_8593, // addi a1, a1, 1
            0x00b5_2023, // sw a1, 0(a0)
            0x0000_8067, // ret
        ];
        let atomic = [
            0x0010_0593, // li a1, 1
            0x00b5_202f, // amoadd.w zero, a1, (a0)
            0x0000_8067, // ret
        ];
        let reports = Checked::new(&plain).on_cores(2).reports();
        let Problem::Race { this, other, .. } = reports[0].problem else { panic!("{reports:?}") };
        assert!(other.is_update && this.core != other.core);
        assert_eq!(Checked::new(&atomic).on_cores(2).findings(), []);
    }
}
