//! Lists the instructions that one thread has run, newest first, and can leap back over a call or a signal's handler.
//!
//! Before a `fork`, the child's instructions are its parent's. This module knows no lines.

use kscript_machine::{Address, CoreId, Event, Position, ProcessChange, Register, Time};
use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::history::{Stretches, Timeline};
use crate::program::Program;
use crate::program::code::ControlTransfer;
use crate::target::Lineage;

/// Every instruction of a stretch is kept, so a stretch has no more than this many.
const LONGEST_STRETCH: u64 = 1 << 19;

/// A core, about to run an instruction.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub core: CoreId,
    pub time: Time,
    pub pc: u64,
    pub sp: u64,
    pub next: Next,
}

/// What a core did after an arrival. A signal's frame is known by its address.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Next {
    Ran(ControlTransfer),
    /// It did not run the instruction, but entered a handler.
    EnteredHandler {
        frame: u64,
    },
    LeftHandler {
        frame: u64,
    },
    /// It did not run the instruction before it had run through a handler, which the trail has leapt over.
    RanHandler,
}

/// The address that a call returns to, and the stack pointer that it leaves.
#[derive(Clone, Copy)]
pub(super) struct ReturnPoint {
    pub pc: u64,
    pub sp: u64,
}

impl ReturnPoint {
    /// Returns where the call may be, which has 2 or 4 bytes.
    fn call_sites(self) -> [u64; 2] {
        [2, 4].map(|length| self.pc.wrapping_sub(length))
    }

    /// Says whether an arrival led to what comes back here: a call, or a handler. That returns first to the trampoline,
    /// with its frame at the stack pointer, and from there to the place that the signal interrupted.
    fn is_left_by(self, arrival: &Arrival) -> bool {
        match arrival.next {
            Next::EnteredHandler { frame } => frame == self.sp || (arrival.pc, arrival.sp) == (self.pc, self.sp),
            Next::Ran(_) => self.call_sites().contains(&arrival.pc) && arrival.sp >= self.sp,
            Next::LeftHandler { .. } | Next::RanHandler => false,
        }
    }
}

/// Searches one thread's past. The methods move the target back in time, so call them only during an excursion, which
/// restores the target afterwards.
pub(super) struct Trail {
    lineage: Lineage,
    stretches: Stretches,
    /// The arrivals of the last stretch that have not been taken yet, oldest first.
    arrivals: Vec<Arrival>,
    /// The instructions that have been decoded. Each is read when it runs, since its library may be closed later.
    transfers: FxHashMap<u64, ControlTransfer>,
}

impl Trail {
    /// Starts a trail from the present back to `floor`, or to the `execve` that began the core's program.
    pub fn new(timeline: &Timeline, core: CoreId, floor: Position) -> Result<Self> {
        let (lineage, log) = (Lineage::of_thread(timeline.target_ref(), core), timeline.log()?);
        let stretches = Stretches::new(floor.max(log.before_inputs(lineage.start())), log.position());
        Ok(Self { lineage, stretches, arrivals: Vec::new(), transfers: FxHashMap::default() })
    }

    /// Replays up to `end`, and returns the next arrival: at any instruction, or else only at a breakpoint. The entry
    /// into a handler and the return from one always count, and come after any other arrival of the same time.
    fn replay_to_arrival(&mut self, timeline: &mut Timeline, end: Position, at_any: bool) -> Result<Option<Arrival>> {
        loop {
            let now = timeline.time();
            let Some(core) = self.lineage.core_at(now) else { return Ok(None) };
            let limit = self
                .lineage
                .next_change(now)
                .map_or(Ok(end), |time| timeline.log().map(|log| log.before_inputs(time).min(end)))?;
            while let Some(event) = timeline.replayer()?.replay(limit, at_any.then_some(core)) {
                if let Some(arrival) = self.arrival_of(timeline, core, event)?.filter(|it| it.time < limit.time) {
                    return Ok(Some(arrival));
                }
            }
            if limit == end || timeline.time() == now {
                return Ok(None);
            }
        }
    }

    fn arrival_of(&mut self, timeline: &mut Timeline, core: CoreId, event: Event) -> Result<Option<Arrival>> {
        let now = timeline.time();
        let before = Time(now.0.saturating_sub(1));
        Ok(match event {
            Event::Stepped(of) | Event::Breakpoint(of) if of == core => {
                let target = timeline.target();
                let (pc, sp) = (target.pc(core)?, target.register(core, Register::SP)?);
                let transfer = *self.transfers.entry(pc).or_insert_with(|| ControlTransfer::at(target, core, pc));
                Some(Arrival { core, time: now, pc, sp, next: Next::Ran(transfer) })
            }
            Event::Process(of, ProcessChange::SignalDelivered { frame, interrupted_pc, interrupted_sp, .. })
                if of == core =>
            {
                let next = Next::EnteredHandler { frame: frame.bytes.start };
                Some(Arrival { core, time: before, pc: interrupted_pc.0, sp: interrupted_sp.0, next })
            }
            Event::Process(of, ProcessChange::SignalReturned { frame }) if of == core => {
                let (pc, frame) =
                    (timeline.target().introspection().and_then(|it| it.signal_trampoline()), frame.bytes.start);
                Some(Arrival {
                    core,
                    time: before,
                    pc: pc.map_or(0, |code| code.start),
                    sp: frame,
                    next: Next::LeftHandler { frame },
                })
            }
            _ => None,
        })
    }

    /// Takes the next older arrival. Returns `None` at the floor.
    pub fn previous(&mut self, timeline: &mut Timeline) -> Result<Option<Arrival>> {
        while self.arrivals.is_empty()
            && let Some(end) = self.stretches.next_up_to(timeline, LONGEST_STRETCH)?
        {
            while let Some(arrival) = self.replay_to_arrival(timeline, end, true)? {
                self.arrivals.pop_if(|last| last.time == arrival.time);
                self.arrivals.push(arrival);
            }
        }
        Ok(self.arrivals.pop())
    }

    /// Takes the next older arrival that is not in a handler which has returned since.
    pub fn previous_past_handlers(&mut self, timeline: &mut Timeline) -> Result<Option<Arrival>> {
        let arrival = self.previous(timeline)?;
        let Some(returning @ Arrival { next: Next::LeftHandler { frame }, .. }) = arrival else { return Ok(arrival) };
        match self.leap_to(timeline, &[], |arrival| arrival.next == Next::EnteredHandler { frame })? {
            Some(entry) => Ok(Some(Arrival { next: Next::RanHandler, ..entry })),
            // The program has made the frame itself.
            None => self.restart_before(timeline, returning).map(|()| arrival),
        }
    }

    /// Has the arrival that was taken last be taken again.
    pub fn put_back(&mut self, arrival: Arrival) {
        self.arrivals.push(arrival);
    }

    /// Goes on from just before an arrival, whatever has been taken since.
    fn restart_before(&mut self, timeline: &Timeline, arrival: Arrival) -> Result<()> {
        self.arrivals.clear();
        self.stretches.restart_from(timeline.log()?.before_inputs(arrival.time));
        Ok(())
    }

    /// Takes the arrival at the call that returns to a point, and skips all that came after it.
    pub fn call_of(&mut self, timeline: &mut Timeline, point: ReturnPoint) -> Result<Option<Arrival>> {
        self.leap_to(timeline, &point.call_sites(), |arrival| point.is_left_by(arrival))
    }

    /// Takes the newest arrival that is `wanted`, and skips all that came after it. Unless it enters a handler, it must
    /// be at one of the `addresses`.
    fn leap_to(
        &mut self,
        timeline: &mut Timeline,
        addresses: &[u64],
        wanted: impl Fn(&Arrival) -> bool,
    ) -> Result<Option<Arrival>> {
        while let Some(arrival) = self.arrivals.pop() {
            if wanted(&arrival) {
                return Ok(Some(arrival));
            }
        }
        // A call may be long, so the rest is replayed at full speed, with breakpoints where the call may be.
        let set_breakpoints = |timeline: &mut Timeline, present| {
            addresses.iter().try_for_each(|&site| timeline.target().set_breakpoint(Address(site), present))
        };
        set_breakpoints(timeline, true)?;
        let mut found = None;
        while found.is_none()
            && let Some(end) = self.stretches.next(timeline)?
        {
            while let Some(arrival) = self.replay_to_arrival(timeline, end, false)? {
                if wanted(&arrival) {
                    found = Some(arrival);
                }
            }
        }
        set_breakpoints(timeline, false)?;
        if let Some(found) = found {
            self.restart_before(timeline, found)?;
        }
        Ok(found)
    }

    /// Goes back from a return instruction, at which the core arrived `from`, to its call.
    ///
    /// The return by which an exception lands has no call. It is followed back to the first arrival that `is_thrower`.
    pub fn call_or_throw(
        &mut self,
        timeline: &mut Timeline,
        from: Arrival,
        point: ReturnPoint,
        program: &Program,
        mut is_thrower: impl FnMut(&Arrival) -> bool,
    ) -> Result<Option<Arrival>> {
        let is_call =
            |site| ControlTransfer::in_program(timeline.target(), program, from.core, site).returns_to(point.pc);
        if point.call_sites().into_iter().any(is_call) {
            if let Some(call) = self.call_of(timeline, point)? {
                return Ok(Some(call));
            }
            self.restart_before(timeline, from)?;
        }
        while let Some(arrival) = self.previous_past_handlers(timeline)? {
            if is_thrower(&arrival) {
                return Ok(Some(arrival));
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::rig::Rig;
    use crate::target::fake::{CODE, asm};

    #[test]
    fn a_trail_leaps_from_a_return_to_its_call_and_goes_on_before_that() {
        let mut rig = Rig::launch(&[asm::NOP, asm::jal(1, 8), asm::NOP, asm::NOP, asm::NOP, asm::RET]);
        rig.run(5);
        let timeline = &mut rig.timeline();
        let sp = timeline.target().register(CoreId(0), Register::SP).unwrap();
        let mut trail = Trail::new(timeline, CoreId(0), timeline.launches().beginning()).unwrap();
        let offset_and_time = |arrival: Option<Arrival>| arrival.map(|it| (it.pc - CODE, it.time.0));
        let walk = |timeline: &mut Timeline| {
            assert_eq!(offset_and_time(trail.call_of(timeline, ReturnPoint { pc: CODE + 8, sp })?), Some((4, 1)));
            assert_eq!(offset_and_time(trail.previous(timeline)?), Some((0, 0)));
            assert_eq!(offset_and_time(trail.previous(timeline)?), None);
            Ok(())
        };
        timeline.excursion(walk).unwrap();
    }
}
