//! Lists the instructions that one core has run, newest first, and can leap back over a call. It knows no lines.

use kscript_machine::{Address, CoreId, Event, Position, Register, Time};

use crate::error::Result;
use crate::history::{Stretches, Timeline};
use crate::program::code::ControlTransfer;

/// Every instruction of a stretch is kept, so a stretch has no more than this many.
const LONGEST_STRETCH: u64 = 1 << 19;

/// The core, about to run an instruction.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub time: Time,
    pub pc: u64,
    pub sp: u64,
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
}

/// Searches one core's past. The methods move the target back in time, so call them only during an excursion, which
/// restores the target afterwards.
pub(super) struct Trail {
    core: CoreId,
    stretches: Stretches,
    /// The arrivals of the last stretch that have not been taken yet, oldest first.
    arrivals: Vec<Arrival>,
}

impl Trail {
    pub fn new(core: CoreId, floor: Position, present: Position) -> Self {
        Self { core, stretches: Stretches::new(floor, present), arrivals: Vec::new() }
    }

    /// Replays up to `end`, and returns the core's next arrival: at any instruction, or else only at a breakpoint.
    fn replay_to_arrival(&self, timeline: &mut Timeline, end: Position, at_any: bool) -> Result<Option<Arrival>> {
        while let Some(event) = timeline.replayer()?.replay(end, at_any.then_some(self.core)) {
            let time = timeline.time();
            if matches!(event, Event::Stepped(core) | Event::Breakpoint(core) if core == self.core) && time < end.time {
                let target = timeline.target();
                return Ok(Some(Arrival {
                    time,
                    pc: target.pc(self.core)?,
                    sp: target.register(self.core, Register::SP)?,
                }));
            }
        }
        Ok(None)
    }

    /// Takes the next older arrival. Returns `None` at the floor.
    pub fn previous(&mut self, timeline: &mut Timeline) -> Result<Option<Arrival>> {
        while self.arrivals.is_empty()
            && let Some(end) = self.stretches.next_up_to(timeline, LONGEST_STRETCH)?
        {
            while let Some(arrival) = self.replay_to_arrival(timeline, end, true)? {
                self.arrivals.push(arrival);
            }
        }
        Ok(self.arrivals.pop())
    }

    /// Has the arrival that was taken last be taken again.
    pub fn put_back(&mut self, arrival: Arrival) {
        self.arrivals.push(arrival);
    }

    /// Goes on from just before an arrival, whatever has been taken since.
    fn restart_before(&mut self, timeline: &Timeline, arrival: Arrival) -> Result<()> {
        self.stretches.restart_from(timeline.log()?.before_inputs(arrival.time));
        Ok(())
    }

    /// Takes the arrival at the call that returns to a point, and skips all that came after it.
    pub fn call_of(&mut self, timeline: &mut Timeline, point: ReturnPoint) -> Result<Option<Arrival>> {
        let is_the_call = |arrival: &Arrival| point.call_sites().contains(&arrival.pc) && arrival.sp >= point.sp;
        while let Some(arrival) = self.arrivals.pop() {
            if is_the_call(&arrival) {
                return Ok(Some(arrival));
            }
        }
        // A call may be long, so the rest is replayed at full speed, with breakpoints where the call may be.
        let set_breakpoints = |timeline: &mut Timeline, present| {
            point.call_sites().into_iter().try_for_each(|site| timeline.target().set_breakpoint(Address(site), present))
        };
        set_breakpoints(timeline, true)?;
        let mut call = None;
        while call.is_none()
            && let Some(end) = self.stretches.next(timeline)?
        {
            while let Some(arrival) = self.replay_to_arrival(timeline, end, false)? {
                if is_the_call(&arrival) {
                    call = Some(arrival);
                }
            }
        }
        set_breakpoints(timeline, false)?;
        if let Some(call) = call {
            self.restart_before(timeline, call)?;
        }
        Ok(call)
    }

    /// Goes back from a return instruction, at which the core arrived `from`, to its call.
    ///
    /// The return by which an exception lands has no call. It is followed back to the first arrival that `is_thrower`.
    pub fn call_or_throw(
        &mut self,
        timeline: &mut Timeline,
        from: Arrival,
        point: ReturnPoint,
        mut is_thrower: impl FnMut(&mut Timeline, &Arrival) -> bool,
    ) -> Result<Option<Arrival>> {
        let is_call = |site| ControlTransfer::at(timeline.target(), CoreId(0), site).returns_to(point.pc);
        if point.call_sites().into_iter().any(is_call) {
            if let Some(call) = self.call_of(timeline, point)? {
                return Ok(Some(call));
            }
            self.restart_before(timeline, from)?;
        }
        while let Some(arrival) = self.previous(timeline)? {
            if is_thrower(timeline, &arrival) {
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
        let mut trail = Trail::new(CoreId(0), timeline.launches().beginning(), timeline.log().unwrap().position());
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
