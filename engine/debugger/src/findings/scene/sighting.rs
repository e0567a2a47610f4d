//! Copies out what a core was doing at one moment: its stack, its source lines, and the name of an address.
//!
//! It knows nothing of reports.

use std::path::PathBuf;

use kscript_analysis::{Block, Moment};
use kscript_machine::{Address, CoreId};
use rustc_hash::FxHashMap;

use super::subject::Subject;
use crate::error::Result;
use crate::findings::finding::{Caller, Spot};
use crate::history::Timeline;
use crate::program::{Program, ProgramId};
use crate::stack::{Frame, Stacks};

/// The most frames that are kept of a stack, counted outwards from the innermost frame of the user's code.
const MAX_FRAMES: usize = 64;
/// The number of source lines that are kept on each side of a place.
const CONTEXT_LINES: u32 = 3;

/// A moment to look at, and perhaps an address to name as it was then.
#[derive(Clone, Copy)]
pub(crate) struct Question {
    at: Moment,
    address: Option<(Address, Option<Block>)>,
}

impl Question {
    pub fn at(moment: Moment) -> Self {
        Self { at: moment, address: None }
    }

    /// Asks about a moment, and for the name that an address had then. An address on the heap lies in or beside
    /// `block`.
    pub fn about(moment: Moment, address: u64, block: Option<Block>) -> Self {
        Self { at: moment, address: Some((Address(address), block)) }
    }
}

/// The answer to a [`Question`]. Its subject is empty if no address was asked about.
#[derive(Clone, Default)]
pub(crate) struct Sighting {
    pub spot: Spot,
    pub subject: Subject,
    /// The program that the core ran. A core that did not exist yet has none.
    program: Option<ProgramId>,
}

impl Sighting {
    pub fn program(&self) -> ProgramId {
        self.program.unwrap_or(ProgramId::FIRST)
    }
}

/// Answers the questions in one pass through the past, and returns the answers in the questions' order.
pub(crate) fn look_back(timeline: &mut Timeline, questions: &[Question]) -> Result<Vec<Sighting>> {
    let mut sightings = vec![Sighting::default(); questions.len()];
    if questions.is_empty() {
        return Ok(sightings);
    }
    let mut by_time: Vec<_> = questions.iter().zip(&mut sightings).collect();
    by_time.sort_by_key(|(question, _)| question.at.time);
    let mut sources = SourceCache::default();
    timeline.excursion(|timeline| {
        for (&Question { at, address }, sighting) in by_time {
            let position = timeline.log()?.after_inputs(at.time);
            timeline.go_to(position)?;
            // A thread that is only just being started has nothing to show.
            if at.core.0 >= timeline.target().core_count() {
                continue;
            }
            if let Some((address, block)) = address {
                sighting.subject = Subject::at(timeline.values(), at.core, address, block);
            }
            sighting.program = Some(timeline.stacks().program_of(at.core).id());
            sighting.spot = capture(timeline.stacks(), at.core, &mut sources)?;
        }
        Ok(())
    })?;
    Ok(sightings)
}

/// Copies out where a core is now.
pub(crate) fn spot_of(stacks: &mut Stacks, core: CoreId) -> Result<Spot> {
    capture(stacks, core, &mut SourceCache::default())
}

fn capture(stacks: &mut Stacks, core: CoreId, sources: &mut SourceCache) -> Result<Spot> {
    let program = stacks.program_of(core);
    let own = stacks.own_frame(core)?.map_or(0, |frame| frame.index);
    let stack: Vec<_> = stacks.backtrace(core, own + MAX_FRAMES)?.iter().map(|it| caller(program, it)).collect();
    let source = stack.get(own).and_then(|place| sources.excerpt(program, place.file.as_deref()?, place.line?));
    let target = stacks.target();
    Ok(Spot { core, time: target.time(), pc: Address(target.pc(core)?), stack, own, source })
}

fn caller(program: &Program, frame: &Frame) -> Caller {
    let (file, line, column) = frame.described().blamed();
    Caller {
        function: frame.function().map(str::to_owned),
        file: file.map(|it| it.name.clone()),
        line,
        column,
        pc: frame.pc,
        library: frame.library.as_deref().map(str::to_owned),
        file_address: Address(
            frame.pc.0.wrapping_sub(program.symbols().object_at(frame.pc.0).map_or(0, |it| it.bias())),
        ),
        is_own: Stacks::is_own(program, frame),
        definition: frame.described().definition,
    }
}

/// The path and the lines of each source file that has been sought, by the compiler's name for it.
#[derive(Default)]
struct SourceCache(FxHashMap<String, Option<(PathBuf, Vec<String>)>>);

impl SourceCache {
    /// Returns a file's path, and the lines around one line with the number of the first of them.
    fn excerpt(&mut self, program: &Program, file: &str, line: u32) -> Option<(PathBuf, u32, Vec<String>)> {
        let (path, lines) =
            self.0.entry(file.to_owned()).or_insert_with(|| program.sources().read(file).ok()).as_ref()?;
        let first = line.saturating_sub(CONTEXT_LINES).max(1);
        let last = line.saturating_add(CONTEXT_LINES);
        Some((path.clone(), first, lines.iter().take(last as usize).skip(first as usize - 1).cloned().collect()))
    }
}
