//! Decides when a step is over. It needs only single steps, breakpoints and reads.
//!
//! A line's step ends where GDB's does, since that is what people expect of optimised code. So it stops before an
//! inlined call as it does before any other, and stepping into that call then runs nothing.

use std::ops::Range;
use std::rc::Rc;

use kscript_machine::isa::{Flow, Link, Linkage};
use kscript_machine::{Address, CoreId, Follow, Register, Status};
use kscript_symbols::register::{RA, SP};
use kscript_symbols::{Context, Frame, Signature, SourceFile};

use crate::error::refuse;
use crate::frames::is_in_header;
use crate::unwind::Activation;
use crate::{Debugger, Reason, Result, Stop, epilogue};

/// Every handler of a C++ exception starts by calling this.
const CATCH: &str = "__cxa_begin_catch";
/// The function that makes the jump: glibc's, and else that of musl, newlib and picolibc.
const LONG_JUMPS: [&str; 2] = ["__longjmp", "longjmp"];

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

/// The end of a call: this address with the stack no deeper than this, which tells recursive calls apart.
#[derive(Clone, Copy)]
struct Back {
    pc: u64,
    sp: u64,
    ends_step: bool,
}

/// What the core was last told to do.
#[derive(Clone, Copy)]
enum Leg {
    /// One instruction of this kind.
    Single(Jump),
    /// First report the breakpoint where it stands.
    Owed,
    To(Back),
    /// Run to its end.
    End,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Jump {
    None,
    /// With its return address, and the register that holds that.
    Call(u64, Link),
    Return,
    Other,
}

impl Jump {
    pub fn at(debugger: &mut Debugger, core: CoreId, pc: u64) -> Self {
        let (activation, xlen) = (Activation::innermost(pc), debugger.target.xlen());
        let instruction = epilogue::instruction_at(&mut debugger.context(core, &activation), xlen, pc);
        let Some(jump) = instruction.filter(|instruction| instruction.row.flow == Flow::Jump) else {
            return Self::None;
        };
        match jump.linkage() {
            Linkage { calls: Some(link), .. } => Self::Call(pc + u64::from(jump.length), link),
            Linkage { returns: Some(_), .. } => Self::Return,
            _ => Self::Other,
        }
    }
}

type Line = Option<(Rc<SourceFile>, u32)>;

/// What is being stepped over.
#[derive(Default)]
struct Position {
    line: Line,
    /// The function and the inlined calls, outermost first. Empty once the function has returned.
    copies: Vec<(usize, usize)>,
    code: Range<u64>,
}

pub(crate) struct Stepper {
    core: CoreId,
    stride: Stride,
    alone: bool,
    leg: Leg,
    position: Position,
    /// The prologue of the function that has just been entered.
    prologue: Option<Range<u64>>,
    /// Where an exception is caught and where a long jump is made. Either may skip a call's return.
    exits: [Option<u64>; 2],
    /// While a long jump is being followed, the return that it may skip.
    skipping: Option<Back>,
    /// The function that is being finished, for its result.
    finishing: Option<Signature>,
}

pub(crate) fn line_of(frame: &Frame) -> Line {
    frame.file.clone().zip(frame.line)
}

pub(crate) fn copies(frames: &[Frame]) -> Vec<(usize, usize)> {
    frames.iter().rev().map(|frame| frame.copy).collect()
}

/// How many of the innermost frames are calls that start here.
pub(crate) fn starting(frames: &[Frame]) -> usize {
    frames.iter().take_while(|frame| frame.starts_here).count()
}

/// How many of the innermost frames are the header's code, which counts as part of the line that uses it.
pub(crate) fn in_header(frames: &[Frame]) -> usize {
    frames[..frames.len() - 1].iter().take_while(|frame| is_in_header(frame)).count()
}

impl Debugger {
    pub(crate) fn check_lines(&self, stride: Stride) -> Result<()> {
        if matches!(stride, Stride::Into | Stride::Over) && !self.symbols.has_debug_info() {
            return refuse!("the program has no line information: build it with -g, or step by instruction");
        }
        Ok(())
    }

    /// The return address that the code at `pc` will load, if it only ends its caller, as `__riscv_restore_2` does.
    fn return_address_of_tail_call(&mut self, core: CoreId, pc: u64) -> Option<u64> {
        let (activation, xlen) = (Activation::innermost(pc), self.target.xlen());
        let caller = epilogue::caller(&mut self.context(core, &activation), xlen)?;
        caller.registers.iter().rfind(|(register, ..)| *register == RA)?.1
    }

    /// If the focused core is shown just before an inlined call, shows it in that call.
    pub(crate) fn enter_inlined_call(&mut self) -> Result<Option<Stop>> {
        let (core, unentered) = (self.focus, self.frames.unentered(self.focus));
        let pc = self.target.register(core, Register::Pc)?;
        if unentered <= in_header(&self.places(pc)) {
            return Ok(None);
        }
        self.frames.forget();
        self.frames.asked_for = Some((core, unentered - 1));
        self.stop(Reason::Step, core, "stepped").map(Some)
    }
}

impl Stepper {
    pub fn new(debugger: &mut Debugger, stride: Stride, alone: bool) -> Result<Self> {
        let (core, address) = (debugger.focus, |name: &str| debugger.symbols.symbol(name).map(|symbol| symbol.address));
        let mut stepper = Self {
            core,
            stride,
            alone,
            leg: Leg::End,
            position: Position::default(),
            prologue: None,
            exits: if stride == Stride::Instruction {
                [None; 2]
            } else {
                [address(CATCH), LONG_JUMPS.into_iter().find_map(address)]
            },
            skipping: None,
            finishing: None,
        };
        let Some(frame) = (if stride == Stride::Out { debugger.focused_frame()? } else { debugger.place(core)? })
        else {
            let is_over = (0..debugger.target.core_count())
                .all(|id| matches!(debugger.target.status(CoreId(id)), Status::Done | Status::Idle));
            let state = if debugger.target.status(core) == Status::Idle {
                "is not part of this launch"
            } else {
                "has finished"
            };
            return if is_over { Ok(stepper) } else { refuse!("core {core} {state}: focus another, or resume") };
        };
        debugger.check_lines(stride)?;
        let frames = &debugger.places(frame.scope.source_pc)[frame.scope.inlined..];
        let code = debugger.symbols.line_at(frame.scope.source_pc).map(|row| row.code).unwrap_or_default();
        stepper.position = Position { line: line_of(&frames[0]), copies: copies(frames), code };
        let finishes_call = stride == Stride::Out && !frame.is_inlined();
        if finishes_call {
            stepper.finishing = debugger.symbols.signature(frame.scope.pc)?;
        }
        // From within the runtime, a line's step first goes back to the frame that was shown.
        let level = if stride == Stride::Instruction { 0 } else { frame.level + usize::from(finishes_call) };
        if level == 0 && frame.scope.source_pc != frame.scope.pc && stride != Stride::Instruction {
            // The stop was shown at the instruction just run, so the next line may start right here.
            stepper.leg = Leg::Single(Jump::None);
        } else if level == 0 {
            stepper.single(debugger)?;
        } else if let Some(outer) = debugger.real_activation(core, level)? {
            let sp = debugger.context(core, &outer).register(SP)?.unwrap_or(0);
            stepper.head_for(debugger, Back { pc: outer.pc, sp, ends_step: finishes_call })?;
        }
        Ok(stepper)
    }

    pub fn follow(&self) -> Follow {
        Follow { core: self.core, step: matches!(self.leg, Leg::Single(_) | Leg::Owed), alone: self.alone }
    }

    fn single(&mut self, debugger: &mut Debugger) -> Result<()> {
        debugger.set_temporary(&[])?;
        let pc = debugger.target.register(self.core, Register::Pc)?;
        let jump = Jump::at(debugger, self.core, pc);
        self.leg = if debugger.target.pass(self.core) { Leg::Single(jump) } else { Leg::Owed };
        Ok(())
    }

    fn head_for(&mut self, debugger: &mut Debugger, back: Back) -> Result<()> {
        self.leg = Leg::To(back);
        debugger.set_temporary(&self.exits.into_iter().flatten().chain([back.pc]).map(Address).collect::<Vec<_>>())
    }

    /// The core is about to run an instruction. Gives the stop if the step is over, and otherwise sets the next leg.
    pub fn arrive(&mut self, debugger: &mut Debugger) -> Result<Option<Stop>> {
        let mut read = |register| debugger.target.register(self.core, register);
        let (pc, sp, ra) = (read(Register::Pc)?, read(Register::SP)?, read(Register::RA)?);
        let frames = debugger.places(pc);
        let is_entry = || {
            debugger.symbols.symbol_at(pc).is_some_and(|symbol| symbol.address == pc && symbol.size > 0)
                // GCC gives the rare half of a function a symbol of its own.
                && (frames[0].file.is_none() || self.position.copies.first() != copies(&frames).first())
        };
        let unentered = match (self.leg, self.skipping) {
            (Leg::End, _) => return Ok(None),
            (Leg::Owed, _) => None,
            (Leg::Single(Jump::Return), Some(back)) => {
                self.skipping = None;
                if sp < back.sp {
                    return self.head_for(debugger, back).map(|()| None);
                }
                self.skip_return(debugger, pc)
            }
            (_, Some(_)) => None,
            (Leg::To(back), _) if pc != back.pc || sp < back.sp => {
                if self.exits[0] == Some(pc) && sp >= back.sp {
                    (self.finishing, self.position) = (None, Position::default());
                    self.head_for(debugger, Back { pc: ra, sp, ..back })?;
                } else if self.exits[1] == Some(pc) {
                    self.skipping = Some(back);
                    self.single(debugger)?;
                }
                return Ok(None);
            }
            (Leg::To(Back { ends_step: true, .. }), _) => Some(starting(&frames)),
            (Leg::Single(_), _) if self.stride == Stride::Instruction => Some(0),
            (Leg::Single(Jump::Call(back, Link::Standard)), _) => return self.enter(debugger, pc, back, sp),
            // Millicode may return with a deeper stack, since it may have made its caller's frame.
            (Leg::Single(Jump::Call(back, Link::Alternate)), _) => return self.enter(debugger, pc, back, 0),
            // A tail call returns straight to this function's caller.
            (Leg::Single(Jump::Other), _) if is_entry() => {
                self.position.copies.clear();
                let back = debugger.return_address_of_tail_call(self.core, pc).unwrap_or(ra);
                return self.enter(debugger, pc, back, sp);
            }
            (Leg::Single(Jump::Return), _) => {
                (self.position.copies, self.prologue) = (Vec::new(), None);
                self.judge(debugger, pc)
            }
            (Leg::Single(_) | Leg::To(_), _) => self.judge(debugger, pc),
        };
        match unentered {
            Some(unentered) => self.stop(debugger, unentered).map(Some),
            None => self.single(debugger).map(|()| None),
        }
    }

    /// The call that was being waited for will never return.
    fn skip_return(&mut self, debugger: &mut Debugger, pc: u64) -> Option<usize> {
        (self.finishing, self.position) = (None, Position::default());
        self.judge(debugger, pc)
    }

    fn enter(&mut self, debugger: &mut Debugger, pc: u64, back: u64, sp: u64) -> Result<Option<Stop>> {
        let frames = debugger.places(pc);
        let has_source = frames.last().is_some_and(|function| function.file.is_some() && !is_in_header(function));
        if self.stride != Stride::Into || !has_source || self.prologue.is_some() {
            return self.head_for(debugger, Back { pc: back, sp, ends_step: false }).map(|()| None);
        }
        let outermost = &frames[frames.len() - 1..];
        self.position = Position { line: line_of(&outermost[0]), copies: copies(outermost), code: 0..0 };
        let is_tail_call = matches!(self.leg, Leg::Single(Jump::Other));
        self.prologue = Some(pc..debugger.symbols.first_statement(pc).filter(|_| !is_tail_call).unwrap_or(pc));
        match self.judge(debugger, pc) {
            Some(unentered) => self.stop(debugger, unentered).map(Some),
            None => self.single(debugger).map(|()| None),
        }
    }

    /// If the step ends here, how many inlined calls that start here it has not entered.
    fn judge(&mut self, debugger: &mut Debugger, pc: u64) -> Option<usize> {
        let frames = debugger.places(pc);
        let (header, starting) = (in_header(&frames), starting(&frames));
        match self.prologue.take() {
            Some(prologue) if prologue.end == pc => return Some(starting),
            Some(prologue) if prologue.contains(&pc) => {
                self.prologue = Some(prologue);
                return None;
            }
            _ => {}
        }
        let (position, unentered) = (&self.position, header + self::starting(&frames[header..]));
        if self.stride == Stride::Out {
            return (position.copies.is_empty() || !copies(&frames).starts_with(&position.copies)).then_some(starting);
        }
        let (shown, here) = (&frames[unentered], copies(&frames[unentered..]));
        let is_same_frame = here == position.copies;
        if position.code.contains(&pc) && !position.copies.is_empty() {
            return None;
        }
        if is_same_frame && unentered > header {
            return match self.stride {
                _ if line_of(shown) != position.line => Some(unentered),
                Stride::Into => Some(unentered - 1),
                _ => None,
            };
        }
        if !is_same_frame && !position.copies.is_empty() && here.starts_with(&position.copies) {
            return (self.stride == Stride::Into).then_some(unentered);
        }
        // Code without lines, such as a library's that called back, is run through.
        let row = debugger.symbols.line_at(pc).filter(|row| row.number != 0 && !is_in_header(&frames[header]))?;
        let line = line_of(&frames[header]);
        if row.code.start == pc && line != position.line {
            if row.is_statement {
                return Some(unentered);
            }
            // This is only a stray piece of a line, whose start is still to be stopped at.
            let line = self.position.line.take().filter(|_| is_same_frame);
            self.position = Position { line, copies: here, code: row.code };
            return None;
        }
        // A jump into the middle of a line goes on to that line's end.
        self.position = Position { line, copies: here, code: row.code };
        None
    }

    fn stop(&self, debugger: &mut Debugger, unentered: usize) -> Result<Stop> {
        debugger.frames.asked_for = Some((self.core, unentered));
        let mut stop = debugger.stop(Reason::Step, self.core, "stepped")?;
        self.add_result(debugger, &mut stop)?;
        Ok(stop)
    }

    fn add_result(&self, debugger: &mut Debugger, stop: &mut Stop) -> Result<()> {
        if let Some(signature) = &self.finishing {
            stop.result = stop.result.take().or(debugger.read_result(self.core, signature, None)?);
        }
        Ok(())
    }

    /// Finishing the launched function ends the core, and still has a result.
    pub fn add_result_at_end(&self, debugger: &mut Debugger, stop: &mut Stop) -> Result<()> {
        let has_returned = matches!(self.leg, Leg::End) && debugger.has_returned(self.core)?;
        if has_returned && stop.reason == Reason::Step { self.add_result(debugger, stop) } else { Ok(()) }
    }
}
