//! One core at a breakpoint's address or after a watched access, and its way through the breakpoints that may want it.
//!
//! That way can pause for a callback and go on afterwards. It does not run the target.

use std::rc::Rc;

use kscript_machine::{Address, CoreId, WatchHit};

use super::breakpoint::BreakpointId;
use super::table::{Breakpoints, Candidate};
use crate::error::Result;
use crate::stack::{Frame, Stacks, Touch};
use crate::values::Values;

pub(crate) struct Hit {
    core: CoreId,
    pc: Address,
    watch: Option<WatchHit>,
    candidates: Rc<[Candidate]>,
    /// How many of the candidates have been tested.
    tested: usize,
    /// The index of the first candidate that wants to stop. The later ones still count the hit and have their
    /// callbacks.
    stopper: Option<usize>,
}

/// Describes a watchpoint's hit with its line.
pub(crate) fn touch_of(stacks: &mut Stacks, hit: WatchHit) -> Result<Touch> {
    let WatchHit { core, access, address, size, pc, by_transfer, .. } = hit;
    // The core that started a transfer has moved on by the time that it lands.
    let (file, line) = if by_transfer {
        stacks.program_of(core).symbols().line_at(pc.0).map(|line| (line.file.name.clone(), line.number)).unzip()
    } else {
        stacks.place(core)?.and_then(|place| place.file().map(str::to_owned).zip(place.line())).unzip()
    };
    Ok(Touch { access, address, size, by_transfer, file, line })
}

impl Hit {
    /// Makes the hit of a core that has come to a breakpoint. Returns `None` if that is only a temporary one.
    #[inline]
    pub fn at_breakpoint(stacks: &mut Stacks, breakpoints: &Breakpoints, core: CoreId) -> Result<Option<Self>> {
        let pc = Address(stacks.target().pc(core)?);
        Ok(breakpoints.at(pc).map(|candidates| Self { core, pc, watch: None, candidates, tested: 0, stopper: None }))
    }

    /// Makes the hit of a watchpoint, and has the core shown at the instruction that made the access.
    pub fn of_watchpoint(stacks: &mut Stacks, hit: WatchHit) -> Self {
        if !hit.by_transfer {
            stacks.state().show_at_last_instruction(hit.core, hit.pc);
        }
        let candidates =
            [Candidate { id: BreakpointId(hit.id.0), holder: None, condition: None, skipped_frames: 0 }].into();
        Self { core: hit.core, pc: hit.pc, watch: Some(hit), candidates, tested: 0, stopper: None }
    }

    pub fn core(&self) -> CoreId {
        self.core
    }

    pub fn watch(&self) -> Option<WatchHit> {
        self.watch
    }

    /// Says whether any candidate would count the hit, and changes nothing. One whose condition fails to run would, so
    /// that its error comes in its turn.
    pub fn would_count(&self, values: &mut Values, breakpoints: &Breakpoints) -> bool {
        self.candidates.iter().any(|candidate| self.is_for(values, breakpoints, candidate).unwrap_or(true))
    }

    /// Says whether the hit passes a candidate's tests.
    #[inline]
    fn is_for(&self, values: &mut Values, breakpoints: &Breakpoints, candidate: &Candidate) -> Result<bool> {
        if candidate.holder.is_some_and(|holder| !holder.holds(values.stacks(), self.core, self.pc)) {
            return Ok(false);
        }
        breakpoints.get(candidate.id).accepts(values, self.core, self.pc, candidate.condition.as_deref())
    }

    /// Has the core shown as a candidate's breakpoint sees it, which may be before some inlined calls.
    #[inline]
    fn show_as(&self, stacks: &mut Stacks, candidate: &Candidate) {
        if self.watch.is_none() {
            stacks.state().note_requested_stop(self.core, candidate.skipped_frames);
        }
    }

    /// Tests and counts the remaining candidates until one has a callback, and returns that one with the frame for it.
    #[inline]
    pub fn next_callback(
        &mut self,
        values: &mut Values,
        breakpoints: &mut Breakpoints,
    ) -> Result<Option<(BreakpointId, Frame)>> {
        while let Some(candidate) = self.candidates.get(self.tested) {
            let id = candidate.id;
            self.tested += 1;
            self.show_as(values.stacks(), candidate);
            let accepts = self.is_for(values, breakpoints, candidate);
            let stacks = values.stacks();
            // After an error in a condition, the user will want to look at the core that it failed on.
            if !accepts.inspect_err(|_| stacks.state().set_focus(self.core))? || !breakpoints.count_hit(stacks, id)? {
                continue;
            }
            if breakpoints.get(id).trigger.has_callback {
                stacks.state().set_focus(self.core);
                let mut frame = stacks.place_or_end(self.core)?;
                frame.touch = self.watch.map(|hit| touch_of(stacks, hit)).transpose()?.map(Rc::new);
                return Ok(Some((id, frame)));
            }
            self.request_stop();
        }
        Ok(None)
    }

    /// Notes that the candidate which was tested last wants the run to stop.
    pub fn request_stop(&mut self) {
        self.stopper.get_or_insert(self.tested - 1);
    }

    /// Returns the breakpoint that the run stops for, if any, and has the core shown as that one sees it.
    #[inline]
    pub fn stopper(&self, stacks: &mut Stacks) -> Option<BreakpointId> {
        let candidate = &self.candidates[self.stopper?];
        self.show_as(stacks, candidate);
        Some(candidate.id)
    }
}

#[cfg(test)]
mod tests {
    use kscript_machine::Event;

    use super::super::breakpoint::Trigger;
    use super::*;
    use crate::history::rig::Rig;
    use crate::program::Where;
    use crate::target::fake::{CODE, asm};

    /// Runs a loop that counts `a5` from 1 up, with these triggers on its second instruction. Returns the id that each
    /// of the first four rounds stops for, and how many hits each trigger has counted.
    fn four_rounds(triggers: &[Trigger]) -> (Vec<Option<u32>>, Vec<u64>) {
        let mut rig = Rig::launch(&[asm::addi(15, 15, 1), asm::jal(0, -4)]);
        let mut breakpoints = Breakpoints::default();
        let mut add = |trigger: &Trigger| {
            breakpoints.add_breakpoint(&mut rig.timeline(), Where::Address(Address(CODE + 4)), trigger.clone()).unwrap()
        };
        let ids: Vec<_> = triggers.iter().map(&mut add).collect();
        let mut stoppers = vec![None; 4];
        while let Event::Breakpoint(core) = rig.run(8) {
            let timeline = &mut rig.timeline();
            let mut hit = Hit::at_breakpoint(timeline.stacks(), &breakpoints, core).unwrap().unwrap();
            assert!(hit.next_callback(timeline.values(), &mut breakpoints).unwrap().is_none());
            stoppers[timeline.time().0 as usize / 2] = hit.stopper(timeline.stacks()).map(|id| id.0);
        }
        (stoppers, ids.into_iter().map(|id| breakpoints.get(id).hits).collect())
    }

    #[test]
    fn only_hits_that_meet_the_condition_are_counted_and_ignored() {
        let trigger = Trigger { condition: Some("$a5 != 2".into()), ignore: 1, ..Trigger::default() };
        assert_eq!(four_rounds(&[trigger]), (vec![None, None, Some(1), Some(1)], vec![3]));
    }

    #[test]
    fn the_oldest_breakpoint_at_an_address_stops_and_the_others_still_count() {
        let triggers = [Trigger { once: true, ..Trigger::default() }, Trigger::default()];
        assert_eq!(four_rounds(&triggers), (vec![Some(1), Some(2), Some(2), Some(2)], vec![1, 4]));
    }
}
