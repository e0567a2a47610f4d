//! Goes back to the moments that reports name, on a second machine, to see the stack and the variables there.

use kscript_analysis::{Block, Moment, Side};
use kscript_machine::{Address, CoreId, Event, Machine, Register, Replay, Time, Watch, WatchId};

use super::naming::Subject;
use super::{Caller, Spot};
use crate::frames::is_in_header;
use crate::{Debugger, Frame, Result};

/// How much of a stack is kept.
const MAX_FRAMES: usize = 64;
/// The source lines that are kept on each side of a place.
const CONTEXT: u32 = 3;

/// A moment, and an address to name as it was then.
#[derive(Clone, Copy)]
pub(super) struct Question {
    pub at: Moment,
    pub address: Option<(u64, Option<Block>)>,
}

impl From<Moment> for Question {
    fn from(at: Moment) -> Self {
        Self { at, address: None }
    }
}

#[derive(Clone, Default)]
pub(super) struct Sighting {
    pub spot: Spot,
    pub subject: Subject,
}

impl Debugger {
    fn past(&self) -> Result<(Machine, Replay)> {
        Ok(self.machine("a check")?.replay(&self.program.image)?)
    }

    /// For each access, when its instruction last touched the address before a time.
    pub(super) fn date(&self, accesses: &[(Side, u64, Time)]) -> Result<Vec<Option<Time>>> {
        let mut times: Vec<_> = accesses.iter().map(|(side, ..)| side.time).collect();
        let mut unknown: Vec<_> = (0..accesses.len()).filter(|&index| times[index].is_none()).collect();
        if unknown.is_empty() {
            return Ok(times);
        }
        unknown.sort_by_key(|&index| accesses[index].2);
        let ((mut machine, mut replay), id) = (self.past()?, |index: usize| WatchId(index as u32 + 1));
        for &index in &unknown {
            machine.set_watch(
                id(index),
                Some(Watch { start: Address(accesses[index].1), size: 1, reads: true, writes: true }),
            );
        }
        for index in unknown {
            while let Some(event) = replay.advance(&mut machine, accesses[index].2) {
                let Event::Watch(hit) = event else { continue };
                let index = hit.id.0 as usize - 1;
                if (hit.core, hit.pc.0) == (accesses[index].0.core, accesses[index].0.pc) {
                    times[index] = Some(Time(machine.time().0 - 1));
                }
            }
            machine.set_watch(id(index), None);
        }
        Ok(times)
    }

    /// Answers them all in one replay.
    pub(super) fn look_back(&mut self, questions: &[Question]) -> Result<Vec<Sighting>> {
        let mut sightings = vec![Sighting::default(); questions.len()];
        if questions.is_empty() {
            return Ok(sightings);
        }
        let mut order: Vec<_> = (0..questions.len()).collect();
        order.sort_by_key(|&index| questions[index].at.time);
        let (machine, mut replay) = self.past()?;
        let present = (std::mem::replace(&mut self.target, Box::new(machine)), std::mem::take(&mut self.frames));
        let looked = order.into_iter().try_for_each(|index| {
            let Question { at, address } = questions[index];
            while replay.advance(self.machine_mut("a check")?, at.time).is_some() {}
            self.frames.forget();
            if at.core.0 < self.target.core_count() {
                let subject = address.map(|(address, block)| self.subject(at.core, Address(address), block));
                sightings[index] = Sighting { spot: self.spot(at.core)?, subject: subject.unwrap_or_default() };
            }
            Ok(())
        });
        (self.target, self.frames) = present;
        looked.map(|()| sightings)
    }

    /// The frame that a kernel's author would look at: outside the header, the libraries and their headers.
    pub(super) fn own_frame(&mut self, core: CoreId) -> Result<Option<Frame>> {
        let own = self.checks.as_ref().map(|checks| checks.program.own.clone());
        let is_own_code =
            |frame: &Frame| own.iter().all(|own| own.iter().any(|code| code.contains(&frame.scope.source_pc)));
        let is_system = |file: &str| {
            file.starts_with("/usr/") || file.contains("/include/c++/") || file.contains("/libcxx/include/")
        };
        let is_own =
            |frame: &Frame| is_own_code(frame) && !is_in_header(frame.place()) && !frame.file().is_some_and(is_system);
        self.find_frame(core, is_own)?.map_or_else(|| self.place(core), |frame| Ok(Some(frame)))
    }

    pub(super) fn spot(&mut self, core: CoreId) -> Result<Spot> {
        let (own, mut stack) = (self.own_frame(core)?.map_or(0, |frame| frame.index), Vec::new());
        self.find_frame(core, |frame| {
            let [function, file] = [frame.function(), frame.file()].map(|text| text.map(str::to_owned));
            stack.push(Caller { function, file, line: frame.line(), column: frame.column(), pc: frame.pc });
            stack.len() >= own + MAX_FRAMES
        })?;
        let source = stack.get(own).and_then(|caller| {
            let ((path, lines), line) = (self.find_source(caller.file.as_ref()?).ok()?, caller.line?);
            let first = line.saturating_sub(CONTEXT).max(1);
            Some((
                path,
                first,
                lines.into_iter().take(line.saturating_add(CONTEXT) as usize).skip(first as usize - 1).collect(),
            ))
        });
        Ok(Spot { core, time: self.time(), pc: Address(self.target.register(core, Register::Pc)?), stack, own, source })
    }
}
