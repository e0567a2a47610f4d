//! Decides where a step backwards ends: at the last place where the same step forwards would have stopped.
//!
//! It only finds that moment, and leaves the target where it was. It knows nothing of breakpoints on the way.

use std::rc::Rc;

use kscript_machine::{CoreId, Position, Status, Time};
use kscript_symbols::Frame;
use rustc_hash::FxHashMap;

use super::trail::{Arrival, Next, ReturnPoint, Trail};
use crate::control::stepping::Stride;
use crate::error::{Result, refuse};
use crate::history::Timeline;
use crate::program::Program;
use crate::program::code::ControlTransfer;
use crate::program::inlining::{
    CopyId, SourceLine, call_path, calls_starting, has_source, header_frames, is_in_header, line_of,
};

/// The millicode with this prefix serves as the epilogue of functions that were built with `-msave-restore`.
const SHARED_EPILOGUE: &str = "__riscv_restore_";

#[derive(Clone, Copy)]
pub(super) struct Goal {
    pub core: CoreId,
    pub time: Time,
    /// How many of the inlined calls that start there the core is shown as not having entered.
    pub skipped_frames: usize,
}

impl Goal {
    fn at(Arrival { core, time, .. }: Arrival, skipped_frames: usize) -> Self {
        Self { core, time, skipped_frames }
    }
}

/// Finds where a step of the focused core backwards ends. Returns `None` if it goes back to `start`.
pub(super) fn find_goal(timeline: &mut Timeline, stride: Stride, start: Position) -> Result<Option<Goal>> {
    let stacks = timeline.stacks();
    let core = stacks.focus();
    if stacks.target().status(core) == Status::Idle {
        return refuse!("core {core} is not part of this launch: focus another core");
    }
    let program = stacks.program();
    stride.check_possible(program.symbols())?;
    let frame = if stride == Stride::Out { stacks.focused_frame()? } else { stacks.place(core)? };
    let leaves_call = stride == Stride::Out && frame.as_ref().is_none_or(|frame| !frame.is_inlined());
    let shown_level = frame.as_ref().filter(|_| stride != Stride::Instruction).map_or(0, |frame| frame.level());
    let level = shown_level + usize::from(leaves_call);
    let present = stacks.resume_point(core, level)?.map(|(pc, sp)| ReturnPoint { pc, sp: sp.unwrap_or(0) });
    if leaves_call && present.is_none() {
        return Ok(None);
    }

    let mut trail = Trail::new(timeline, core, start)?;
    timeline.excursion(|timeline| {
        let first = match present {
            Some(point) if level > 0 => trail.call_of(timeline, point)?,
            _ if stride == Stride::Instruction => trail.previous(timeline)?,
            _ => trail.previous_past_handlers(timeline)?,
        };
        let Some(first) = first else { return Ok(None) };
        if leaves_call || stride == Stride::Instruction {
            return Ok(Some(Goal::at(first, 0)));
        }
        trail.put_back(first);
        let path = frame.map_or_else(Vec::new, |frame| call_path(frame.described_outwards()));
        let walk = Walk { program, stride, path, line: None, found: None, facts: FxHashMap::default() };
        walk.run(timeline, &mut trail, present)
    })
}

/// What the code at one address is to a step.
struct Facts {
    frames: Rc<[Frame]>,
    /// How many of those frames are from `kscript.h`.
    header: usize,
    is_shared_epilogue: bool,
    in_prologue: bool,
    in_statement: bool,
    starts_statement: bool,
}

impl Facts {
    fn at(program: &Program, pc: u64) -> Self {
        let symbols = program.symbols();
        let frames = program.frames_at(pc);
        let header = header_frames(&frames);
        let row = symbols.line_at(pc).filter(|row| row.number != 0 && !is_in_header(&frames[header]));
        let statement = row.filter(|row| row.is_statement);
        let function = symbols.symbol_at(pc);
        Self {
            frames,
            header,
            is_shared_epilogue: function.is_some_and(|function| function.name().starts_with(SHARED_EPILOGUE)),
            in_prologue: function.and_then(|it| symbols.first_statement(it.address)).is_some_and(|body| pc < body),
            in_statement: statement.is_some(),
            starts_statement: statement.is_some_and(|row| row.code.start == pc),
        }
    }
}

/// A walk back through the previous line, to its first statement.
struct Walk<'a> {
    program: &'a Program,
    stride: Stride,
    /// The function and the inlined calls that the step is in, outermost first. It is empty once the walk has gone back
    /// out of that function.
    path: Vec<CopyId>,
    /// The line of the last statement that was passed, with the path that it is shown in. A prologue has none.
    line: Option<(SourceLine, Vec<CopyId>)>,
    /// The earliest end for the step so far.
    found: Option<Goal>,
    facts: FxHashMap<u64, Rc<Facts>>,
}

impl Walk<'_> {
    fn facts_at(&mut self, pc: u64) -> Rc<Facts> {
        self.facts.entry(pc).or_insert_with(|| Rc::new(Facts::at(self.program, pc))).clone()
    }

    /// Returns the step's end. `later` is where the core came to after the trail's newest arrival.
    fn run(
        mut self,
        timeline: &mut Timeline,
        trail: &mut Trail,
        mut later: Option<ReturnPoint>,
    ) -> Result<Option<Goal>> {
        let (program, mut is_first) = (self.program, true);
        while let Some(mut arrival) = trail.previous_past_handlers(timeline)? {
            let mut facts = self.facts_at(arrival.pc);
            match (arrival.next, later) {
                (Next::Ran(ControlTransfer::Return { .. }), Some(point)) if self.skips_callee(&facts) => {
                    let is_thrower = |earlier: &Arrival| match self.stride {
                        Stride::Into => has_source(&self.facts_at(earlier.pc).frames),
                        _ => earlier.sp >= point.sp,
                    };
                    let Some(call) = trail.call_or_throw(timeline, arrival, point, program, is_thrower)? else { break };
                    arrival = call;
                    facts = self.facts_at(call.pc);
                }
                // The step began within this call, and is shown in its caller.
                (Next::Ran(call), Some(point)) if is_first && call.returns_to(point.pc) => {}
                (Next::Ran(ControlTransfer::Call { .. }) | Next::EnteredHandler { .. }, _) if self.found.is_some() => {
                    break;
                }
                (Next::Ran(ControlTransfer::Call { .. }) | Next::EnteredHandler { .. }, _) => self.path.clear(),
                _ => {}
            }
            later = Some(ReturnPoint { pc: arrival.pc, sp: arrival.sp });
            is_first = false;
            if self.is_over_at(arrival, &facts) {
                break;
            }
        }
        Ok(self.found)
    }

    /// Says whether the walk, which has come back to a return instruction, leaps over that whole call.
    fn skips_callee(&self, facts: &Facts) -> bool {
        match self.stride {
            // A shared epilogue has no source, but the function that it ends may have.
            Stride::Into => !facts.is_shared_epilogue && !has_source(&facts.frames),
            _ => !has_source(&facts.frames) || !self.path.is_empty(),
        }
    }

    /// Takes in one instruction, and says whether the step's end has been found.
    fn is_over_at(&mut self, arrival: Arrival, facts: &Facts) -> bool {
        let frames = &facts.frames;
        let path = call_path(&frames[facts.header..]);
        let shared = self.path.iter().zip(&path).take_while(|(ours, theirs)| ours == theirs).count();
        // Unless the step goes into calls, the code of an inlined call counts as the line that makes that call.
        let depth = if self.stride == Stride::Into || shared == 0 { path.len() } else { shared };
        let skipped = frames.len() - depth;

        if self.stride == Stride::Out {
            if shared < self.path.len().max(1) {
                self.found = Some(Goal::at(arrival, calls_starting(frames)));
            } else if frames[skipped].starts_here {
                self.found = Some(Goal::at(arrival, skipped + 1));
            }
            return self.found.is_some();
        }

        let starts_inlined_call = has_source(frames) && skipped > facts.header && calls_starting(frames) >= skipped;
        let may_end_here = facts.starts_statement || starts_inlined_call;
        if !(may_end_here || facts.in_statement || facts.in_prologue) {
            return false;
        }
        let line = (!facts.in_prologue).then(|| (line_of(&frames[skipped]), path[..depth].to_vec()));
        if self.found.is_some() && line != self.line {
            return true;
        }
        if let Some((_, shown_path)) = &line {
            self.path.clone_from(shown_path);
            if may_end_here {
                self.found = Some(Goal::at(arrival, skipped));
            }
        }
        self.line = line;
        false
    }
}
