//! Decides where a step backwards ends: at the last place where the same step forwards would have stopped.

use std::rc::Rc;

use kscript_machine::{Address, CoreId, Event, Position, Register, Status, Time};
use kscript_symbols::register::SP;
use kscript_symbols::{Context, Frame};
use rustc_hash::FxHashMap;

use super::stretches::Stretches;
use crate::error::refuse;
use crate::frames::is_in_header;
use crate::stepping::{Jump, copies, in_header, line_of, starting};
use crate::{Debugger, Result, Stride};

/// Every instruction of a stretch is kept, so it is no longer than this.
const LONGEST: u64 = 1 << 19;

#[derive(Clone, Copy)]
pub(super) struct Goal {
    pub core: CoreId,
    pub time: Time,
    /// How many inlined calls that start there it is shown as not having entered.
    pub unentered: usize,
}

/// A core about to run an instruction.
#[derive(Clone, Copy)]
struct Arrival {
    time: Time,
    pc: u64,
    sp: u64,
}

/// One core's instructions, newest first.
struct Trail {
    core: CoreId,
    stretches: Stretches,
    arrivals: Vec<Arrival>,
}

impl Trail {
    /// Replays one more stretch for the arrivals that are `wanted`: all, or else the last of those at a breakpoint.
    fn extend(&mut self, debugger: &mut Debugger, wanted: Option<&dyn Fn(&Arrival) -> bool>) -> Result<bool> {
        let Some(end) = self.stretches.next(debugger, if wanted.is_some() { u64::MAX } else { LONGEST })? else {
            return Ok(false);
        };
        let machine = debugger.timeline()?;
        while let Some(event) = machine.replay(end, wanted.is_none().then_some(self.core)) {
            if matches!(event, Event::Stepped(core) | Event::Breakpoint(core) if core == self.core) {
                let [pc, sp] = [Register::Pc, Register::SP].map(|name| machine.register(self.core, name).unwrap_or(0));
                let arrival = Arrival { time: machine.time(), pc, sp };
                if arrival.time < end.time && wanted.is_none_or(|wanted| wanted(&arrival)) {
                    self.arrivals.truncate(if wanted.is_some() { 0 } else { usize::MAX });
                    self.arrivals.push(arrival);
                }
            }
        }
        Ok(true)
    }

    fn previous(&mut self, debugger: &mut Debugger) -> Result<Option<Arrival>> {
        while self.arrivals.is_empty() && self.extend(debugger, None)? {}
        Ok(self.arrivals.pop())
    }

    /// Goes back to the call that returns to `pc` with the stack at `sp`.
    fn call(&mut self, debugger: &mut Debugger, pc: u64, sp: u64) -> Result<Option<Arrival>> {
        let sites = [2, 4].map(|length| pc.wrapping_sub(length));
        let is_call = |arrival: &Arrival| sites.contains(&arrival.pc) && arrival.sp >= sp;
        self.arrivals.truncate(self.arrivals.iter().rposition(is_call).map_or(0, |index| index + 1));
        if self.arrivals.is_empty() {
            let set = |debugger: &mut Debugger, present| {
                sites.into_iter().try_for_each(|site| debugger.target.set_breakpoint(Address(site), present))
            };
            set(debugger, true)?;
            while self.arrivals.is_empty() && self.extend(debugger, Some(&is_call))? {}
            set(debugger, false)?;
            if let Some(call) = self.arrivals.last() {
                self.stretches = Stretches::new(self.stretches.floor, debugger.timeline()?.before_inputs(call.time));
            }
        }
        Ok(self.arrivals.pop())
    }

    /// The same from a return. An exception's comes from no call, and is followed back to the first arrival that is `wanted`.
    fn call_or_throw(
        &mut self,
        debugger: &mut Debugger,
        from: Arrival,
        (pc, sp): (u64, u64),
        mut wanted: impl FnMut(&mut Debugger, &Arrival) -> bool,
    ) -> Result<Option<Arrival>> {
        if [2, 4].into_iter().any(|length| matches!(Jump::at(debugger, CoreId(0), pc.wrapping_sub(length)), Jump::Call(back, _) if back == pc)) {
            if let Some(call) = self.call(debugger, pc, sp)? {
                return Ok(Some(call));
            }
            self.stretches = Stretches::new(self.stretches.floor, debugger.timeline()?.before_inputs(from.time));
        }
        while let Some(arrival) = self.previous(debugger)? {
            if wanted(debugger, &arrival) {
                return Ok(Some(arrival));
            }
        }
        Ok(None)
    }
}

/// What the code at an address is to a step.
struct Site {
    frames: Rc<[Frame]>,
    /// How many of those are the header's.
    header: usize,
    jump: Jump,
    /// Whether it is in the millicode that serves as the epilogue of a function built with `-msave-restore`.
    is_shared_epilogue: bool,
    has_source: bool,
    in_prologue: bool,
    in_statement: bool,
    starts_statement: bool,
}

impl Site {
    fn at(debugger: &mut Debugger, pc: u64) -> Self {
        let frames = debugger.places(pc);
        let header = in_header(&frames);
        let row = debugger.symbols.line_at(pc).filter(|row| row.number != 0 && !is_in_header(&frames[header]));
        let entry = debugger.symbols.symbol_at(pc).map(|symbol| symbol.address);
        Self {
            header,
            jump: Jump::at(debugger, CoreId(0), pc),
            is_shared_epilogue: debugger
                .symbols
                .symbol_at(pc)
                .is_some_and(|symbol| symbol.name().starts_with("__riscv_restore_")),
            has_source: frames.last().is_some_and(|function| function.file.is_some() && !is_in_header(function)),
            in_prologue: entry
                .and_then(|entry| debugger.symbols.first_statement(entry))
                .is_some_and(|first| pc < first),
            in_statement: row.as_ref().is_some_and(|row| row.is_statement),
            starts_statement: row.is_some_and(|row| row.is_statement && row.code.start == pc),
            frames,
        }
    }
}

impl Debugger {
    /// If the focused core is shown at the start of an inlined call, shows it just before that.
    pub(crate) fn leave_inlined_call(&mut self) -> Result<Option<crate::Stop>> {
        let core = self.focus;
        let Some(frame) = self.place(core)?.filter(|frame| frame.level == 0 && self.frames.anchor.is_none()) else {
            return Ok(None);
        };
        let frames = self.places(frame.scope.pc);
        if !frames[frame.scope.inlined].starts_here || !frame.is_inlined() {
            return Ok(None);
        }
        self.frames.forget();
        self.frames.asked_for = Some((core, frame.scope.inlined + 1));
        self.stop(crate::Reason::Step, core, "stepped back").map(Some)
    }

    /// `None` if the step goes back to `start`.
    pub(super) fn goal_behind(&mut self, stride: Stride, start: Position) -> Result<Option<Goal>> {
        let core = self.focus;
        if self.target.status(core) == Status::Idle {
            return refuse!("core {core} is not part of this launch: focus another");
        }
        self.check_lines(stride)?;
        let frame = if stride == Stride::Out { self.focused_frame()? } else { self.place(core)? };
        let base = frame.as_ref().map(|frame| copies(&self.places(frame.scope.source_pc)[frame.scope.inlined..]));
        let leaves_call = stride == Stride::Out && frame.as_ref().is_none_or(|frame| !frame.is_inlined());
        let level = frame.as_ref().filter(|_| stride != Stride::Instruction).map_or(0, |frame| frame.level);
        let level = level + usize::from(leaves_call);
        let now = match self.real_activation(core, level)? {
            Some(activation) => Some((activation.pc, self.context(core, &activation).register(SP)?.unwrap_or(0))),
            None if leaves_call => return Ok(None),
            None => None,
        };
        let stretches = Stretches::new(start, self.timeline()?.position());
        let mut trail = Trail { core, stretches, arrivals: Vec::new() };
        let found = self.excursion(|debugger| {
            let first = match now.filter(|_| level > 0) {
                Some((pc, sp)) => trail.call(debugger, pc, sp)?,
                None => trail.previous(debugger)?,
            };
            match first {
                Some(first) if leaves_call || stride == Stride::Instruction => Ok(Some((first.time, 0))),
                _ => {
                    trail.arrivals.extend(first);
                    debugger.walk_back(&mut trail, stride, base.unwrap_or_default(), now)
                }
            }
        })?;
        Ok(found.map(|(time, unentered)| Goal { core, time, unentered }))
    }

    /// Goes through the previous line to its first statement. `base` is the frame's function and inlined calls, and
    /// `later` is the pc and the stack pointer that the core came to next.
    fn walk_back(
        &mut self,
        trail: &mut Trail,
        stride: Stride,
        mut base: Vec<(usize, usize)>,
        mut later: Option<(u64, u64)>,
    ) -> Result<Option<(Time, usize)>> {
        let (mut sites, mut line, mut found) = (FxHashMap::<u64, Rc<Site>>::default(), None, None);
        let mut site_at =
            |debugger: &mut Self, pc| sites.entry(pc).or_insert_with(|| Site::at(debugger, pc).into()).clone();
        let mut is_first = true;
        while let Some(mut arrival) = trail.previous(self)? {
            let mut site = site_at(self, arrival.pc);
            match (site.jump, later) {
                (Jump::Return, _) if site.is_shared_epilogue && stride == Stride::Into => {}
                (Jump::Return, Some((pc, sp))) if !site.has_source || stride != Stride::Into && !base.is_empty() => {
                    let is_thrown = |debugger: &mut Self, call: &Arrival| {
                        if stride == Stride::Into { site_at(debugger, call.pc).has_source } else { call.sp >= sp }
                    };
                    let Some(call) = trail.call_or_throw(self, arrival, (pc, sp), is_thrown)? else { break };
                    (arrival, site) = (call, site_at(self, call.pc));
                }
                // The step began in this call, and is shown in its caller.
                (Jump::Call(back, _), Some((pc, _))) if is_first && back == pc => {}
                (Jump::Call(..), _) if found.is_some() => break,
                (Jump::Call(..), _) => base.clear(),
                _ => {}
            }
            (later, is_first) = (Some((arrival.pc, arrival.sp)), false);
            let (frames, here) = (&site.frames, copies(&site.frames[site.header..]));
            let shared = base.iter().zip(&here).take_while(|(ours, theirs)| ours == theirs).count();
            let depth = if stride == Stride::Into || shared == 0 { here.len() } else { shared };
            let shown = frames.len() - depth;
            match stride {
                Stride::Out if shared < base.len().max(1) => return Ok(Some((arrival.time, starting(frames)))),
                Stride::Out if frames[shown].starts_here => return Ok(Some((arrival.time, shown + 1))),
                Stride::Out => continue,
                _ => {}
            }
            let starts = site.starts_statement || site.has_source && shown > site.header && starting(frames) >= shown;
            if !(starts || site.in_statement || site.in_prologue) {
                continue;
            }
            let this = (!site.in_prologue).then(|| (line_of(&frames[shown]), here[..depth].to_vec()));
            if found.is_some() && this != line {
                break;
            }
            if let Some((_, copies)) = &this {
                base.clone_from(copies);
                found = starts.then_some((arrival.time, shown)).or(found);
            }
            line = this;
        }
        Ok(found)
    }
}
