//! Steers one core through a step: an instruction at a time within a line, and at full speed over a call.
//!
//! The run loop runs the target, and tells the stepper each time that its core arrives at an instruction. As in
//! GDB, a step by lines runs over the handler of a signal that comes meanwhile.

use kscript_isa::Link;
use kscript_machine::{Address, CoreId, Follow, ProcessChange, Register, Status};
use kscript_symbols::Signature;

use super::lines::CurrentLine;
use super::stride::Stride;
use super::stubs::Leg;
use crate::control::breakpoints::Breakpoints;
use crate::error::{Result, refuse};
use crate::program::Program;
use crate::program::code::ControlTransfer;
use crate::program::inlining::{calls_starting, has_source};
use crate::stack::Stacks;

/// Every handler of a C++ exception starts by calling this function.
const BEGIN_CATCH: &str = "__cxa_begin_catch";
/// All of glibc's long jumps go through this function, which has no name in its shared object.
const INNER_LONG_JUMP: &str = "__longjmp";
/// These functions make a long jump in any C library. Most are other names for the same code.
const LONG_JUMPS: [&str; 3] = ["longjmp", "siglongjmp", "__longjmp_chk"];

/// The end of a call: this address, with the stack no deeper than this, which tells recursive calls apart.
#[derive(Clone, Copy, PartialEq)]
struct Return {
    pc: u64,
    sp: u64,
    /// Whether the step is over there, as against going on by lines.
    ends_step: bool,
}

/// What the core was last told to do.
#[derive(Clone, Copy, PartialEq)]
enum Order {
    /// The core runs one instruction. The value says whether that instruction calls, returns, jumps or branches.
    SingleStep(ControlTransfer),
    /// The core first reports the breakpoint at its present address.
    ReportBreakpoint,
    RunTo(Return),
    /// The core runs to its end, since there is no caller to return to.
    RunToEnd,
    /// The core runs through a signal's handler.
    RunHandler,
    /// The core has returned from a handler, and first reports where it is.
    ReportReturn,
}

/// A signal's handler that has come in the way of a step.
#[derive(Clone, Copy)]
struct Interruption {
    /// The address of the signal's frame.
    frame: u64,
    /// Where the core was, and what it had been told to do there.
    pc: u64,
    order: Order,
}

/// A call that is on its way through the procedure linkage table, to a function that the step may enter.
#[derive(Clone, Copy)]
struct LinkedCall {
    leg: Leg,
    its_return: Return,
    is_tail_call: bool,
}

/// What is to happen after an arrival.
enum Next {
    /// The step is over, and is shown before this many inlined calls.
    Stop(usize),
    SingleStep,
    RunTo(Return),
    /// The core goes on with an earlier order.
    Resume(Order),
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
    long_jumps: Vec<Address>,
    /// While a long jump is being single-stepped, this has the order that it came under, and the return addresses of
    /// the calls that it has open.
    jumping: Option<(Order, Vec<u64>)>,
    interruption: Option<Interruption>,
    linked_call: Option<LinkedCall>,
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
            long_jumps: match program.address_of(INNER_LONG_JUMP) {
                Some(inner) => vec![inner],
                None => LONG_JUMPS.into_iter().filter_map(|name| program.address_of(name)).collect(),
            },
            jumping: None,
            interruption: None,
            linked_call: None,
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
                let to = Return { pc, sp: sp.unwrap_or(0), ends_step: finishes_call };
                stepper.run(stacks, breakpoints, Order::RunTo(to))?;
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
        let step = matches!(self.order, Order::SingleStep(_) | Order::ReportBreakpoint | Order::ReportReturn);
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

    /// Has the core run at full speed, with breakpoints wherever it may come out of what it runs through.
    fn run(&mut self, stacks: &mut Stacks, breakpoints: &mut Breakpoints, order: Order) -> Result<()> {
        self.order = order;
        let mut addresses: Vec<_> = self.begin_catch.iter().chain(&self.long_jumps).copied().collect();
        if let Order::RunTo(to) = order {
            addresses.push(Address(to.pc));
        }
        breakpoints.set_temporary(stacks, &addresses)
    }

    /// Takes note that the core has entered or left a signal's handler.
    pub fn note_change(
        &mut self,
        stacks: &mut Stacks,
        breakpoints: &mut Breakpoints,
        change: &ProcessChange,
    ) -> Result<()> {
        match (change, self.interruption) {
            (ProcessChange::SignalDelivered { frame, interrupted_pc, .. }, None)
                if self.stride != Stride::Instruction && !self.runs_to_end() =>
            {
                let (frame, pc) = (frame.bytes.start, interrupted_pc.0);
                self.interruption = Some(Interruption { frame, pc, order: self.order });
                self.run(stacks, breakpoints, Order::RunHandler)?;
            }
            (ProcessChange::SignalReturned { frame }, Some(interruption))
                if frame.bytes.start == interruption.frame =>
            {
                self.order = Order::ReportReturn;
            }
            _ => {}
        }
        Ok(())
    }

    fn program<'a>(&self, stacks: &Stacks<'a>) -> &'a Program {
        stacks.program_of(self.core)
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
            Next::RunTo(to) => self.run(stacks, breakpoints, Order::RunTo(to))?,
            Next::Resume(order) => self.run(stacks, breakpoints, order)?,
            Next::KeepRunning => {}
        }
        Ok(false)
    }

    fn decide(&mut self, stacks: &mut Stacks) -> Result<Next> {
        let mut read = |register| stacks.target().register(self.core, register);
        let at = Registers { pc: read(Register::Pc)?, sp: read(Register::SP)?, ra: read(Register::RA)? };
        self.obey(stacks, at, self.order)
    }

    /// Decides what follows from an order, now that the core has come to an instruction under it.
    fn obey(&mut self, stacks: &mut Stacks, at: Registers, order: Order) -> Result<Next> {
        Ok(match order {
            Order::RunToEnd => Next::KeepRunning,
            Order::ReportBreakpoint => Next::SingleStep,
            Order::RunHandler => self.in_handler(stacks, at)?,
            Order::ReportReturn => self.after_handler(stacks, at)?,
            Order::RunTo(awaited) => self.on_the_way_to(stacks, at, awaited),
            Order::SingleStep(_) if self.stride == Stride::Instruction => Next::Stop(0),
            Order::SingleStep(transfer) if self.jumping.is_some() => self.in_long_jump(stacks, at, transfer)?,
            Order::SingleStep(transfer) => match self.linked_call {
                Some(call) => self.in_linked_call(stacks, at, transfer, call),
                None => self.after_instruction(stacks, at, transfer),
            },
        })
    }

    fn judge(&mut self, stacks: &Stacks, pc: u64) -> Next {
        self.line.judge(self.program(stacks), self.stride, pc).map_or(Next::SingleStep, Next::Stop)
    }

    /// Notes that the call which was being waited for will never return.
    fn give_up_return(&mut self) {
        self.finishing = None;
        self.linked_call = None;
        self.line.note_unwinding();
    }

    /// The core has come to a breakpoint while it runs to a call's return.
    fn on_the_way_to(&mut self, stacks: &Stacks, at: Registers, awaited: Return) -> Next {
        let is_outside_call = at.sp >= awaited.sp;
        if at.pc == awaited.pc && is_outside_call {
            if awaited.ends_step {
                return Next::Stop(calls_starting(&self.program(stacks).frames_at(at.pc)));
            }
            if self.linked_call.is_some() { Next::SingleStep } else { self.judge(stacks, at.pc) }
        } else if self.begin_catch == Some(Address(at.pc)) && is_outside_call {
            self.give_up_return();
            Next::RunTo(Return { pc: at.ra, sp: at.sp, ..awaited })
        } else {
            self.run_on(at, Order::RunTo(awaited))
        }
    }

    /// Lets the core go on under an order, unless it is about to make a long jump, which is single-stepped.
    fn run_on(&mut self, at: Registers, order: Order) -> Next {
        if self.long_jumps.contains(&Address(at.pc)) {
            self.jumping = Some((order, Vec::new()));
            Next::SingleStep
        } else if self.order == order {
            Next::KeepRunning
        } else {
            Next::Resume(order)
        }
    }

    /// The core has run an instruction of a long jump. The jump itself is a return that matches no call.
    fn in_long_jump(&mut self, stacks: &mut Stacks, at: Registers, transfer: ControlTransfer) -> Result<Next> {
        let Some((order, open_calls)) = &mut self.jumping else { return Ok(Next::SingleStep) };
        match transfer {
            ControlTransfer::Call { return_address, .. } => open_calls.push(return_address),
            ControlTransfer::Return { .. } if open_calls.pop() != Some(at.pc) => {
                let order = *order;
                self.jumping = None;
                return self.after_long_jump(stacks, at, order);
            }
            _ => {}
        }
        Ok(Next::SingleStep)
    }

    /// The core has made a long jump, which may have stayed within the handler or the call that it was running through.
    fn after_long_jump(&mut self, stacks: &mut Stacks, at: Registers, order: Order) -> Result<Next> {
        match (order, self.interruption) {
            (Order::RunHandler, Some(Interruption { frame, .. })) if stacks.is_in_handler(self.core, frame)? => {
                Ok(Next::Resume(order))
            }
            (Order::RunHandler, Some(Interruption { order, .. })) => {
                self.interruption = None;
                self.after_long_jump(stacks, at, order)
            }
            (Order::RunTo(awaited), _) if at.sp < awaited.sp => Ok(Next::RunTo(awaited)),
            _ => {
                self.give_up_return();
                Ok(self.judge(stacks, at.pc))
            }
        }
    }

    /// The core has come to a breakpoint while it runs through a handler, which an exception or a long jump may leave.
    fn in_handler(&mut self, stacks: &mut Stacks, at: Registers) -> Result<Next> {
        match self.interruption {
            Some(Interruption { frame, order, .. })
                if self.begin_catch == Some(Address(at.pc)) && !stacks.is_in_handler(self.core, frame)? =>
            {
                self.interruption = None;
                Ok(match order {
                    Order::RunTo(awaited) if at.sp < awaited.sp => Next::RunTo(awaited),
                    _ => {
                        self.give_up_return();
                        Next::RunTo(Return { pc: at.ra, sp: at.sp, ends_step: false })
                    }
                })
            }
            _ => Ok(self.run_on(at, Order::RunHandler)),
        }
    }

    /// The core has returned from a handler, which may have chosen another instruction to go on at.
    fn after_handler(&mut self, stacks: &mut Stacks, at: Registers) -> Result<Next> {
        let Some(Interruption { pc, order, .. }) = self.interruption.take() else { return Ok(Next::SingleStep) };
        match order {
            Order::SingleStep(_) if at.pc == pc => Ok(Next::SingleStep),
            Order::SingleStep(_) => self.obey(stacks, at, Order::SingleStep(ControlTransfer::None)),
            _ => self.obey(stacks, at, order),
        }
    }

    /// The core has run an instruction of a stub or of the loader's resolver.
    fn in_linked_call(&mut self, stacks: &Stacks, at: Registers, transfer: ControlTransfer, call: LinkedCall) -> Next {
        if let ControlTransfer::Call { return_address, .. } = transfer {
            return Next::RunTo(Return { pc: return_address, sp: at.sp, ends_step: false });
        }
        self.linked_call =
            call.leg.after(self.program(stacks).symbols(), transfer, at.pc).map(|leg| LinkedCall { leg, ..call });
        match self.linked_call {
            Some(_) => Next::SingleStep,
            None => self.enter(stacks, at, call.its_return, call.is_tail_call),
        }
    }

    fn after_instruction(&mut self, stacks: &mut Stacks, at: Registers, transfer: ControlTransfer) -> Next {
        match transfer {
            ControlTransfer::Call { return_address, link } => {
                // Millicode may return with a deeper stack, since it may have made its caller's frame.
                let sp = if link == Link::Alternate { 0 } else { at.sp };
                self.enter(stacks, at, Return { pc: return_address, sp, ends_step: false }, false)
            }
            // A tail call returns straight to this function's caller.
            ControlTransfer::Jump { .. } if self.is_other_functions_entry(stacks, at.pc) => {
                self.line.note_tail_call();
                let pc = stacks.return_address_restored_at(self.core, at.pc).unwrap_or(at.ra);
                self.enter(stacks, at, Return { pc, sp: at.sp, ends_step: false }, true)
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
        let program = self.program(stacks);
        let frames = program.frames_at(pc);
        // GCC gives the rarely run half of a function a symbol of its own.
        let is_same_function = frames[0].file.is_some() && self.line.is_in_function_of(&frames);
        !is_same_function
            && program.symbols().symbol_at(pc).is_some_and(|symbol| symbol.address == pc && symbol.size > 0)
    }

    /// The core has entered a function or its stub. The step goes into it if it should and can, and otherwise over it.
    fn enter(&mut self, stacks: &Stacks, at: Registers, its_return: Return, is_tail_call: bool) -> Next {
        let program = self.program(stacks);
        let may_enter = self.stride == Stride::Into && !self.line.is_in_prologue();
        if may_enter && program.symbols().is_plt(at.pc) {
            self.linked_call = Some(LinkedCall { leg: Leg::Stub, its_return, is_tail_call });
            return Next::SingleStep;
        }
        if !may_enter || !has_source(&program.frames_at(at.pc)) {
            return self.run_on(at, Order::RunTo(its_return));
        }
        self.line = CurrentLine::at_entry(program, at.pc, is_tail_call);
        self.judge(stacks, at.pc)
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
