//! Goes back to the moments that reports name, to see the stack and the variables there.

use kscript_analysis::{Block, Moment, Side};
use kscript_machine::{Address, CoreId, Event, Position, Register, Time, Watch, WatchId};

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
    /// For each access, when its instruction last touched the address before a time.
    pub(super) fn date(&mut self, accesses: &[(Side, u64, Time)]) -> Result<Vec<Option<Time>>> {
        let mut times: Vec<_> = accesses.iter().map(|(side, ..)| side.time).collect();
        let mut unknown: Vec<_> = (0..accesses.len()).filter(|&index| times[index].is_none()).collect();
        if unknown.is_empty() {
            return Ok(times);
        }
        unknown.sort_by_key(|&index| accesses[index].2);
        self.excursion(|debugger| {
            let (machine, id) = (debugger.timeline()?, |index: usize| WatchId(index as u32 + 1));
            machine.seek(Position::default());
            for &index in &unknown {
                let watch = Watch { start: Address(accesses[index].1), size: 1, reads: true, writes: true };
                machine.set_watch(id(index), Some(watch));
            }
            for index in unknown {
                while let Some(event) = machine.replay(machine.after_inputs(accesses[index].2), None) {
                    let Event::Watch(hit) = event else { continue };
                    let index = hit.id.0 as usize - 1;
                    if (hit.core, hit.pc.0) == (accesses[index].0.core, accesses[index].0.pc) {
                        times[index] = Some(Time(machine.time().0 - 1));
                    }
                }
                machine.set_watch(id(index), None);
            }
            Ok(times)
        })
    }

    pub(super) fn look_back(&mut self, questions: &[Question]) -> Result<Vec<Sighting>> {
        let mut sightings = vec![Sighting::default(); questions.len()];
        if questions.is_empty() {
            return Ok(sightings);
        }
        let mut order: Vec<_> = (0..questions.len()).collect();
        order.sort_by_key(|&index| questions[index].at.time);
        self.excursion(|debugger| {
            for index in order {
                let Question { at, address } = questions[index];
                let position = debugger.timeline()?.after_inputs(at.time);
                debugger.go_to(position)?;
                if at.core.0 < debugger.target.core_count() {
                    let subject = address.map(|(address, block)| debugger.subject(at.core, Address(address), block));
                    sightings[index] = Sighting { spot: debugger.spot(at.core)?, subject: subject.unwrap_or_default() };
                }
            }
            Ok(sightings)
        })
    }

    /// The frame that a kernel's author would look at: outside the header, the libraries and their headers.
    pub(crate) fn own_frame(&mut self, core: CoreId) -> Result<Option<Frame>> {
        let own = self.checks.as_ref().map(|checks| checks.program.own.clone());
        let is_own_code =
            |frame: &Frame| own.iter().all(|own| own.iter().any(|code| code.contains(&frame.scope.source_pc)));
        let is_system = |file: &str| {
            file.starts_with("/usr/") || file.contains("/include/c++/") || file.contains("/libcxx/include/")
        };
        let is_own = |frame: &Frame| {
            is_own_code(frame)
                && !is_in_header(frame.place())
                && frame.file().map_or(own.is_some(), |file| !is_system(file))
        };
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
