//! Decides when a step is over. It needs only single steps, one breakpoint and reads.

use std::rc::Rc;

use kscript_machine::isa::Flow;
use kscript_machine::{Address, CoreId, Follow, Register, Status};
use kscript_symbols::register::SP;
use kscript_symbols::{Context, Signature, SourceFile};

use crate::error::refuse;
use crate::{Debugger, Reason, Result, Stop, epilogue};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stride {
    Instruction,
    /// To the start of another line, in a called function if there is one.
    Into,
    /// To the start of another line, over any calls.
    Over,
    /// Until the function returns.
    Out,
}

/// What the core was last told to do.
#[derive(Clone, Copy)]
enum Leg {
    /// One instruction of this kind.
    Single(Jump),
    /// First report the breakpoint where it stands.
    Owed,
    /// Reach this address with the stack no deeper than this, which tells recursive calls apart.
    To { pc: u64, sp: u64, ends_step: bool },
    /// Run to its end.
    End,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Jump {
    None,
    /// With its return address.
    Call(u64),
    Return,
    Other,
}

/// A line, and how many inlined calls deep it is.
#[derive(Clone, Default, PartialEq)]
struct Position {
    line: Option<(Rc<SourceFile>, u32)>,
    depth: usize,
}

pub(crate) struct Stepper {
    core: CoreId,
    stride: Stride,
    alone: bool,
    leg: Leg,
    position: Position,
    /// The function that is being finished, for its result.
    finishing: Option<Signature>,
}

impl Stepper {
    pub fn new(debugger: &mut Debugger, stride: Stride, alone: bool) -> Result<Self> {
        let core = debugger.focus;
        let mut stepper = Self { core, stride, alone, leg: Leg::End, position: Position::default(), finishing: None };
        let Some(frame) = debugger.place(core)? else {
            let is_over = (0..debugger.target.core_count())
                .all(|id| matches!(debugger.target.status(CoreId(id)), Status::Done | Status::Idle));
            let state = if debugger.target.status(core) == Status::Idle {
                "is not part of this launch"
            } else {
                "has finished"
            };
            return if is_over { Ok(stepper) } else { refuse!("core {core} {state}: focus another, or resume") };
        };
        if matches!(stride, Stride::Into | Stride::Over) && !debugger.symbols.has_debug_info() {
            return refuse!("the program has no line information: build it with -g, or step by instruction");
        }
        stepper.position = position(debugger, frame.scope.source_pc, frame.scope.inlined);
        let finishes_call = stride == Stride::Out && !frame.is_inlined();
        if finishes_call {
            stepper.finishing = debugger.symbols.signature(frame.scope.pc)?;
        }
        // From within the runtime, a line's step first goes back to the frame that was shown.
        let level = if stride == Stride::Instruction { 0 } else { frame.level + usize::from(finishes_call) };
        if level == 0 && frame.scope.source_pc != frame.scope.pc && matches!(stride, Stride::Into | Stride::Over) {
            // The stop was shown at the instruction just run, so the next line may start right here.
            stepper.leg = Leg::Single(Jump::None);
        } else if level == 0 {
            stepper.single(debugger)?;
        } else if let Some(outer) = debugger.activation(core, level)? {
            let sp = debugger.context(core, &outer).register(SP)?.unwrap_or(0);
            stepper.head_for(debugger, outer.pc, sp, finishes_call)?;
        }
        Ok(stepper)
    }

    pub fn follow(&self) -> Follow {
        Follow { core: self.core, step: matches!(self.leg, Leg::Single(_) | Leg::Owed), alone: self.alone }
    }

    fn single(&mut self, debugger: &mut Debugger) -> Result<()> {
        const LINKS: [u8; 2] = [1, 5];
        debugger.set_temporary(None)?;
        let (activation, xlen) = (debugger.innermost(self.core)?, debugger.target.xlen());
        let instruction = epilogue::instruction_at(&mut debugger.context(self.core, &activation), xlen, activation.pc);
        let jump = match instruction.filter(|instruction| instruction.row.flow == Flow::Jump) {
            None => Jump::None,
            Some(jump) if LINKS.contains(&jump.rd) => Jump::Call(activation.pc + u64::from(jump.length)),
            Some(jump) if jump.row.name == "jalr" && LINKS.contains(&jump.rs1) => Jump::Return,
            Some(_) => Jump::Other,
        };
        self.leg = if debugger.target.pass(self.core) { Leg::Single(jump) } else { Leg::Owed };
        Ok(())
    }

    fn head_for(&mut self, debugger: &mut Debugger, pc: u64, sp: u64, ends_step: bool) -> Result<()> {
        self.leg = Leg::To { pc, sp, ends_step };
        debugger.set_temporary(Some(Address(pc)))
    }

    /// The core is about to run an instruction. Gives the stop if the step is over, and otherwise sets the next leg.
    pub fn arrive(&mut self, debugger: &mut Debugger) -> Result<Option<Stop>> {
        let mut read = |register| debugger.target.register(self.core, register);
        let (pc, sp, ra) = (read(Register::Pc)?, read(Register::SP)?, read(Register::RA)?);
        let is_entry = || debugger.symbols.symbol_at(pc).is_some_and(|symbol| symbol.address == pc && symbol.size > 0);
        let is_over = match self.leg {
            Leg::End => return Ok(None),
            Leg::To { pc: wanted, sp: floor, .. } if pc != wanted || sp < floor => return Ok(None),
            Leg::Owed => false,
            Leg::To { ends_step: true, .. } => true,
            Leg::Single(_) if self.stride == Stride::Instruction => true,
            Leg::Single(Jump::Call(back)) => return self.enter(debugger, pc, back, sp),
            // A tail call returns straight to this function's caller.
            Leg::Single(Jump::Other) if is_entry() => return self.enter(debugger, pc, ra, sp),
            Leg::Single(Jump::Return) | Leg::To { .. } => {
                let call = position(debugger, pc.wrapping_sub(1), 0);
                let has_left = matches!(self.leg, Leg::Single(_));
                if has_left || call.depth <= self.position.depth {
                    self.position = call;
                }
                (has_left && self.stride == Stride::Out) || self.is_at_new_line(debugger, pc)
            }
            Leg::Single(_) => self.is_at_new_line(debugger, pc),
        };
        if is_over { self.stop(debugger).map(Some) } else { self.single(debugger).map(|()| None) }
    }

    fn enter(&mut self, debugger: &mut Debugger, pc: u64, back: u64, sp: u64) -> Result<Option<Stop>> {
        let has_source = debugger.symbols.line_at(pc).is_some_and(|line| !line.file.matches(kscript_sdk::HEADER));
        match debugger.symbols.body_at(pc).unwrap_or(pc) {
            _ if self.stride != Stride::Into || !has_source => self.head_for(debugger, back, sp, false)?,
            body if body == pc => return self.stop(debugger).map(Some),
            body => self.head_for(debugger, body, 0, true)?,
        }
        Ok(None)
    }

    fn is_at_new_line(&mut self, debugger: &Debugger, pc: u64) -> bool {
        let mut here = position(debugger, pc, 0);
        if self.stride == Stride::Out {
            return here.depth < self.position.depth;
        }
        if self.stride == Stride::Over && here.depth > self.position.depth {
            here = position(debugger, pc, here.depth - self.position.depth);
        }
        let Some(row) = debugger.symbols.line_at(pc).filter(|row| row.number != 0 && here != self.position) else {
            return false;
        };
        // A jump into the middle of a line goes on to that line's end.
        if row.code.start != pc {
            self.position = here;
        }
        row.code.start == pc && row.is_statement
    }

    fn stop(&self, debugger: &mut Debugger) -> Result<Stop> {
        let mut stop = debugger.stop(Reason::Step, self.core, "stepped")?;
        self.add_result(debugger, &mut stop)?;
        Ok(stop)
    }

    fn add_result(&self, debugger: &mut Debugger, stop: &mut Stop) -> Result<()> {
        if let Some(signature) = &self.finishing {
            stop.result = stop.result.take().or(debugger.returned(self.core, signature, None)?);
        }
        Ok(())
    }

    /// Finishing the launched function ends the core, and still has a result.
    pub fn add_result_at_end(&self, debugger: &mut Debugger, stop: &mut Stop) -> Result<()> {
        let has_returned = matches!(self.leg, Leg::End) && debugger.has_returned(self.core)?;
        if has_returned && stop.reason == Reason::Step { self.add_result(debugger, stop) } else { Ok(()) }
    }
}

/// The position at `pc`, leaving out this many of the innermost inlined calls.
fn position(debugger: &Debugger, pc: u64, skipped: usize) -> Position {
    let frames = debugger.symbols.frames_at(pc);
    let line = frames.get(skipped).and_then(|frame| frame.file.clone().zip(frame.line));
    Position { line, depth: frames.len().saturating_sub(skipped) }
}
