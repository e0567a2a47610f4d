//! Steers one core through a step: an instruction at a time within a line, and at full speed over a call.
//!
//! The run loop runs the target, and tells the stepper each time that its core arrives at an instruction.

use kscript_isa::Link;
use kscript_machine::{Address, CoreId, Follow, Register, Status};
use kscript_symbols::Signature;

use super::lines::CurrentLine;
use super::stride::Stride;
use crate::control::breakpoints::Breakpoints;
use crate::error::{Result, refuse};
use crate::program::code::ControlTransfer;
use crate::program::inlining::{calls_starting, has_source};
use crate::stack::Stacks;

/// Every handler of a C++ exception starts by calling this function.
const BEGIN_CATCH: &str = "__cxa_begin_catch";
/// These functions make a long jump: the first in glibc, and the second in musl, newlib and picolibc.
const LONG_JUMPS: [&str; 2] = ["__longjmp", "longjmp"];

/// The end of a call: this address, with the stack no deeper than this, which tells recursive calls apart.
#[derive(Clone, Copy)]
struct Return {
    pc: u64,
    sp: u64,
    /// Whether the step is over there, as against going on by lines.
    ends_step: bool,
}

/// What the core was last told to do.
#[derive(Clone, Copy)]
enum Order {
    /// The core runs one instruction. The value says whether that instruction calls, returns, jumps or branches.
    SingleStep(ControlTransfer),
    /// The core first reports the breakpoint at its present address.
    ReportBreakpoint,
    RunTo(Return),
    /// The core runs to its end, since there is no caller to return to.
    RunToEnd,
}

/// What is to happen after an arrival.
enum Next {
    /// The step is over, and is shown before this many inlined calls.
    Stop(usize),
    SingleStep,
    RunTo(Return),
    /// The last order still stands.
    KeepRunning,
}

pub(crate) struct Stepper {
    core: CoreId,
    stride: Stride,
    alone: bool,
    order: Order,
    line: CurrentLine,
    /// The addresses at which an exception is caught and a long jump is made. Either may skip a call's return.
    begin_catch: Option<Address>,
    long_jump: Option<Address>,
    /// While a long jump is being single-stepped, this is the return that it may skip.
    may_skip: Option<Return>,
    /// The function that is being finished, whose result is to be read.
    finishing: Option<Signature>,
}

impl Stepper {
    /// Begins a step of the focused core. With `alone`, the other cores are held.
    pub fn begin(stacks: &mut Stacks, breakpoints: &mut Breakpoints, stride: Stride, alone: bool) -> Result<Self> {
        let (program, core) = (stacks.program(), stacks.focus());
        let mut stepper = Self {
            core,
            stride,
            alone,
            order: Order::RunToEnd,
            line: CurrentLine::default(),
            begin_catch: program.address_of(BEGIN_CATCH),
            long_jump: LONG_JUMPS.into_iter().find_map(|name| program.address_of(name)),
            may_skip: None,
            finishing: None,
        };
        let frame = if stride == Stride::Out { stacks.focused_frame()? } else { stacks.place(core)? };
        let Some(frame) = frame else {
            let target = stacks.target_ref();
            if !target.cores().any(|core| target.is_active(core)) {
                return Ok(stepper);
            }
            let state = if target.status(core) == Status::Idle { "is not part of this launch" } else { "has finished" };
            return refuse!("core {core} {state}: focus another core, or resume");
        };
        stride.check_possible(program.symbols())?;
        stepper.line = CurrentLine::of(program, &frame);
        let finishes_call = stride == Stride::Out && !frame.is_inlined();
        if finishes_call {
            stepper.finishing = program.symbols().signature(frame.scope().pc)?;
        }

        let level = frame.level() + usize::from(finishes_call);
        if stride == Stride::Instruction {
            stepper.single_step(stacks, breakpoints)?;
        } else if level > 0 {
            // From within the runtime, even a line's step first goes back to the frame that was shown.
            if let Some((pc, sp)) = stacks.resume_point(core, level)? {
                stepper.run_to(stacks, breakpoints, Return { pc, sp: sp.unwrap_or(0), ends_step: finishes_call })?;
            }
        } else if frame.scope().source_pc != frame.scope().pc {
            // The stop was shown at the instruction that had just run, so the next line may start right here.
            stepper.order = Order::SingleStep(ControlTransfer::None);
        } else {
            stepper.single_step(stacks, breakpoints)?;
        }
        Ok(stepper)
    }

    pub fn core(&self) -> CoreId {
        self.core
    }

    /// Says how the target is to run the core next.
    pub fn follow(&self) -> Follow {
        let step = matches!(self.order, Order::SingleStep(_) | Order::ReportBreakpoint);
        Follow { core: self.core, step, alone: self.alone }
    }

    /// Returns the signature of the function whose return ends this step, if it is a step out of a real call.
    pub fn finishing(&self) -> Option<&Signature> {
        self.finishing.as_ref()
    }

    /// Says whether the step ends only with its core, as a step out of the launched function does.
    pub fn runs_to_end(&self) -> bool {
        matches!(self.order, Order::RunToEnd)
    }

    fn single_step(&mut self, stacks: &mut Stacks, breakpoints: &mut Breakpoints) -> Result<()> {
        breakpoints.set_temporary(stacks, &[])?;
        let target = stacks.target();
        let pc = target.pc(self.core)?;
        let transfer = ControlTransfer::at(target, self.core, pc);
        self.order = if target.prepare_step(self.core) { Order::SingleStep(transfer) } else { Order::ReportBreakpoint };
        Ok(())
    }

    fn run_to(&mut self, stacks: &mut Stacks, breakpoints: &mut Breakpoints, to: Return) -> Result<()> {
        self.order = Order::RunTo(to);
        let addresses: Vec<_> =
            [self.begin_catch, self.long_jump, Some(Address(to.pc))].into_iter().flatten().collect();
        breakpoints.set_temporary(stacks, &addresses)
    }

    /// Takes note that the core is about to run an instruction. Returns `true` if the step is over, and has the core
    /// shown as it should be then. Otherwise it gives the core its next order.
    pub fn arrive(&mut self, stacks: &mut Stacks, breakpoints: &mut Breakpoints) -> Result<bool> {
        match self.decide(stacks)? {
            Next::Stop(skipped) => {
                stacks.state().note_requested_stop(self.core, skipped);
                return Ok(true);
            }
            Next::SingleStep => self.single_step(stacks, breakpoints)?,
            Next::RunTo(to) => self.run_to(stacks, breakpoints, to)?,
            Next::KeepRunning => {}
        }
        Ok(false)
    }

    fn decide(&mut self, stacks: &mut Stacks) -> Result<Next> {
        let mut read = |register| stacks.target().register(self.core, register);
        let at = Registers { pc: read(Register::Pc)?, sp: read(Register::SP)?, ra: read(Register::RA)? };
        Ok(match (self.order, self.may_skip) {
            (Order::RunToEnd, _) => Next::KeepRunning,
            (Order::SingleStep(ControlTransfer::Return { .. }), Some(awaited)) => {
                self.after_long_jump(stacks, at, awaited)
            }
            (Order::ReportBreakpoint, _) | (_, Some(_)) => Next::SingleStep,
            (Order::RunTo(awaited), None) => self.on_the_way_to(stacks, at, awaited),
            (Order::SingleStep(_), None) if self.stride == Stride::Instruction => Next::Stop(0),
            (Order::SingleStep(transfer), None) => self.after_instruction(stacks, at, transfer),
        })
    }

    fn judge(&mut self, stacks: &Stacks, pc: u64) -> Next {
        self.line.judge(stacks.program(), self.stride, pc).map_or(Next::SingleStep, Next::Stop)
    }

    /// Notes that the call which was being waited for will never return.
    fn give_up_return(&mut self) {
        self.finishing = None;
        self.line.note_unwinding();
    }

    /// The core has come to a breakpoint while it runs to a call's return.
    fn on_the_way_to(&mut self, stacks: &Stacks, at: Registers, awaited: Return) -> Next {
        let is_outside_call = at.sp >= awaited.sp;
        if at.pc == awaited.pc && is_outside_call {
            if awaited.ends_step {
                return Next::Stop(calls_starting(&stacks.program().frames_at(at.pc)));
            }
            self.judge(stacks, at.pc)
        } else if self.begin_catch == Some(Address(at.pc)) && is_outside_call {
            self.give_up_return();
            Next::RunTo(Return { pc: at.ra, sp: at.sp, ..awaited })
        } else if self.long_jump == Some(Address(at.pc)) {
            self.may_skip = Some(awaited);
            Next::SingleStep
        } else {
            Next::KeepRunning
        }
    }

    /// The core has made a long jump, which may have stayed within the call that is being waited for.
    fn after_long_jump(&mut self, stacks: &Stacks, at: Registers, awaited: Return) -> Next {
        self.may_skip = None;
        if at.sp < awaited.sp {
            return Next::RunTo(awaited);
        }
        self.give_up_return();
        self.judge(stacks, at.pc)
    }

    fn after_instruction(&mut self, stacks: &mut Stacks, at: Registers, transfer: ControlTransfer) -> Next {
        match transfer {
            ControlTransfer::Call { return_address, link } => {
                // Millicode may return with a deeper stack, since it may have made its caller's frame.
                let sp = if link == Link::Alternate { 0 } else { at.sp };
                self.enter(stacks, at.pc, Return { pc: return_address, sp, ends_step: false }, false)
            }
            // A tail call returns straight to this function's caller.
            ControlTransfer::Jump { .. } if self.is_other_functions_entry(stacks, at.pc) => {
                self.line.note_tail_call();
                let pc = stacks.return_address_restored_at(self.core, at.pc).unwrap_or(at.ra);
                self.enter(stacks, at.pc, Return { pc, sp: at.sp, ends_step: false }, true)
            }
            ControlTransfer::Return { .. } => {
                self.line.note_return();
                self.judge(stacks, at.pc)
            }
            ControlTransfer::None | ControlTransfer::Branch { .. } | ControlTransfer::Jump { .. } => {
                self.judge(stacks, at.pc)
            }
        }
    }

    fn is_other_functions_entry(&self, stacks: &Stacks, pc: u64) -> bool {
        let frames = stacks.program().frames_at(pc);
        // GCC gives the rarely run half of a function a symbol of its own.
        let is_same_function = frames[0].file.is_some() && self.line.is_in_function_of(&frames);
        !is_same_function
            && stacks.symbols().symbol_at(pc).is_some_and(|symbol| symbol.address == pc && symbol.size > 0)
    }

    /// The core has entered a function at `pc`. The step goes into it if it should and can, and otherwise over it.
    fn enter(&mut self, stacks: &Stacks, pc: u64, its_return: Return, is_tail_call: bool) -> Next {
        let program = stacks.program();
        if self.stride != Stride::Into || !has_source(&program.frames_at(pc)) || self.line.is_in_prologue() {
            return Next::RunTo(its_return);
        }
        self.line = CurrentLine::at_entry(program, pc, is_tail_call);
        self.judge(stacks, pc)
    }
}

/// The registers that a step goes by.
#[derive(Clone, Copy)]
struct Registers {
    pc: u64,
    sp: u64,
    ra: u64,
}

#[cfg(test)]
mod tests {
    use kscript_machine::{Run, Time};

    use super::*;
    use crate::history::rig::Rig;
    use crate::target::Interrupt;
    use crate::target::fake::{CODE, asm};

    #[test]
    fn without_lines_only_an_instruction_can_be_stepped_and_that_enters_a_call() {
        let mut rig = Rig::launch(&[asm::jal(1, 12), asm::NOP, asm::NOP, asm::RET]);
        let mut timeline = rig.timeline();
        let (stacks, breakpoints) = (timeline.stacks(), &mut Breakpoints::default());
        assert!(Stepper::begin(stacks, breakpoints, Stride::Over, false).is_err());

        let mut stepper = Stepper::begin(stacks, breakpoints, Stride::Instruction, false).unwrap();
        stacks.target().run(Run { until: Time(100), follow: Some(stepper.follow()) }, &Interrupt::default()).unwrap();
        assert!(stepper.arrive(stacks, breakpoints).unwrap());
        assert_eq!(stacks.target().pc(CoreId(0)).unwrap(), CODE + 12);
    }
}
