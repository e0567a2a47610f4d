//! Goes back to the moments that reports name, to see the stack and the variables there.

use std::path::PathBuf;

use kscript_analysis::{Block, Moment, Role, Side};
use kscript_machine::{Address, CoreId, Event, Position, Register, Time, Watch, WatchId};

use rustc_hash::FxHashMap;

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

/// The source files that have been read, by the compiler's names for them.
type Sources = FxHashMap<String, Option<(PathBuf, Vec<String>)>>;

/// Whether it is a function of a standard library's headers, which are compiled into the user's own objects.
fn is_standard(frame: &Frame) -> bool {
    let (name, is_rust) =
        (frame.function().unwrap_or_default(), frame.file().is_some_and(|file| file.ends_with(".rs")));
    match name.split_once("::") {
        Some((scope, _)) => matches!(scope, "std" | "__gnu_cxx") || is_rust && matches!(scope, "core" | "alloc"),
        None => name.starts_with("__gthread_") || frame.place().is_artificial && Role::of(name).is_some(),
    }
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
        let mut sources = Sources::default();
        self.excursion(|debugger| {
            for index in order {
                let Question { at, address } = questions[index];
                let position = debugger.timeline()?.after_inputs(at.time);
                debugger.go_to(position)?;
                if at.core.0 < debugger.target.core_count() {
                    let subject = address.map(|(address, block)| debugger.subject(at.core, Address(address), block));
                    sightings[index] = Sighting {
                        spot: debugger.spot_with(at.core, &mut sources)?,
                        subject: subject.unwrap_or_default(),
                    };
                }
            }
            Ok(sightings)
        })
    }

    /// Tells the frames that the user wrote from those of the header, the libraries and their headers.
    fn is_own(&self) -> impl Fn(&Frame) -> bool + use<> {
        let libraries = self.library_map();
        move |frame| libraries.is_own(frame.scope.source_pc) && !is_in_header(frame.place()) && !is_standard(frame)
    }

    /// The frame that a kernel's author would look at: the innermost of their own, with a line if any has one.
    pub(crate) fn own_frame(&mut self, core: CoreId) -> Result<Option<Frame>> {
        let (is_own, mut first) = (self.is_own(), None);
        let with_line = self.find_frame(core, |frame| {
            let is_own = is_own(frame);
            first = first.take().or_else(|| is_own.then(|| frame.clone()));
            is_own && frame.line().is_some()
                || first.as_ref().is_some_and(|first| frame.index > first.index + MAX_FRAMES)
        })?;
        with_line
            .filter(|frame| frame.line().is_some())
            .or(first)
            .map_or_else(|| self.place(core), |frame| Ok(Some(frame)))
    }

    pub(super) fn spot(&mut self, core: CoreId) -> Result<Spot> {
        self.spot_with(core, &mut Sources::default())
    }

    fn spot_with(&mut self, core: CoreId, sources: &mut Sources) -> Result<Spot> {
        let (own, is_own) = (self.own_frame(core)?.map_or(0, |frame| frame.index), self.is_own());
        let mut stack = Vec::new();
        self.find_frame(core, |frame| {
            let [function, file] = [frame.function(), frame.file()].map(|text| text.map(str::to_owned));
            stack.push(Caller {
                function,
                file,
                line: frame.line(),
                column: frame.column(),
                pc: frame.pc,
                is_own: is_own(frame),
                definition: frame.place().definition,
            });
            stack.len() >= own + MAX_FRAMES
        })?;
        let source = stack.get(own).and_then(|caller| {
            let (file, line) = caller.file.as_ref().zip(caller.line)?;
            let (path, lines) = sources.entry(file.clone()).or_insert_with(|| self.find_source(file).ok()).as_ref()?;
            let first = line.saturating_sub(CONTEXT).max(1);
            let kept = lines.iter().take(line.saturating_add(CONTEXT) as usize).skip(first as usize - 1);
            Some((path.clone(), first, kept.cloned().collect()))
        });
        Ok(Spot { core, time: self.time(), pc: Address(self.target.register(core, Register::Pc)?), stack, own, source })
    }
}
