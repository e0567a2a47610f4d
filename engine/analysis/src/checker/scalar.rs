//! Follows each scalar instruction: says which of its operands must be defined, and hands it to the rules for its kind.
//!
//! An instruction that is reported may be paused and shown again. So its checks come before any change to the taint of
//! its result. This module must not know any particular check.

use kscript_isa::abi::{A0, SP};
use kscript_isa::opcode::{Csr, System};
use kscript_isa::{Flow, Opcode};
use kscript_machine::CLIENT_REQUEST;
use kscript_machine::observe::{Arguments, Scratch, Then, View};

use super::monitor::Monitor;
use super::thread::Thread;
use super::{atomics, scalar_memory};
use crate::calls::FrameChange;
use crate::events::Event;
use crate::guest::registers::{Slot, hook_result_register, unsigned, writes_stack_pointer};
use crate::report::{Kind, Use};
use crate::shadow::{Marks, Plane, RegisterTaints, ScalarTaints};
use crate::taint::{ScalarFloats, dependent_bits, propagate_csr, propagate_integer, taint_scalar_quotient};

/// What must be kept from before a scalar instruction until it has run.
pub(super) struct ScalarInstructions {
    floats: ScalarFloats,
    old_sp: u64,
}

impl ScalarInstructions {
    pub fn new(follows_non_finite: bool) -> Self {
        Self { floats: ScalarFloats::new(follows_non_finite), old_sp: 0 }
    }

    #[inline(always)]
    pub fn before(&mut self, view: &View, thread: &mut Thread, monitor: &mut Monitor, scratch: &mut Scratch) -> Then {
        let op = view.op;
        let scalars = &mut thread.taints.scalars;
        if writes_stack_pointer(op) && !matches!(op.row.opcode, Opcode::Integer(_) | Opcode::Float(..)) {
            monitor.context_mut().calls_mut().selected_mut().note_stack_leap();
        }
        match op.row.opcode {
            Opcode::Integer(_) if op.row.opcode.divides_integers() && monitor.reporter().wants(Kind::DivideByZero) => {
                let then = self.compute(view, scalars, scratch);
                taint_scalar_quotient(view, scalars, monitor.context().point());
                then
            }
            Opcode::Integer(_) => self.compute(view, scalars, scratch),
            Opcode::Float(..) if op.row.flow != Flow::Float => self.compute(view, scalars, scratch),
            Opcode::Float(..) => self.floats.before(view, &mut thread.taints, &mut thread.square_root),
            Opcode::Load(_) => follow_load(view, thread, monitor),
            Opcode::Store(_) => scalar_memory::store(view, scalars, monitor),
            Opcode::Atomic(atomic) => atomics::follow(view, atomic, scalars, monitor),
            Opcode::Branch(_) => {
                if has_tainted_operand(view, scalars)
                    && dependent_bits(view, scalars, Plane::Undefined, scratch) != 0
                    && !thread.square_root.is_guard(view, monitor.context().program())
                {
                    require_operands(view, Use::Branch, scalars, monitor);
                }
                monitor.pause_or_run()
            }
            Opcode::Jal | Opcode::Jalr => {
                monitor.require_defined(scalars, Slot::rs1(op), Use::Address);
                let then = follow_jump(view, thread, monitor);
                if then == Then::Run {
                    thread.taints.scalars.clear(Slot::rd(op));
                }
                then
            }
            Opcode::Configure(_) => {
                require_operands(view, Use::Length, scalars, monitor);
                scalars.clear(Slot::rd(op));
                monitor.pause_or_run()
            }
            Opcode::Csr(csr) => follow_csr(view, csr, &mut thread.taints, monitor),
            Opcode::Fence(_) => follow_fence(view, scalars, monitor),
            Opcode::System(_) => follow_system_call(view, thread, monitor),
            // These take the vector path.
            Opcode::Vector(_) => Then::Run,
        }
    }

    /// Follows an instruction that computes its result from its operands' bits.
    #[inline(always)]
    fn compute(&mut self, view: &View, scalars: &mut ScalarTaints, scratch: &mut Scratch) -> Then {
        if has_tainted_operand(view, scalars) {
            propagate_integer(view, scalars, scratch);
        } else {
            scalars.clear(Slot::rd(view.op));
        }
        if !writes_stack_pointer(view.op) {
            return Then::Run;
        }
        self.old_sp = unsigned(view, SP);
        Then::RunAndShow
    }

    /// Follows the result of float arithmetic, or of an instruction that has written `sp`.
    #[inline(always)]
    pub fn after(&mut self, view: &View, taints: &mut RegisterTaints, monitor: &mut Monitor) {
        if view.op.row.flow == Flow::Float {
            return self.floats.after(view, &mut taints.scalars, || monitor.context().point());
        }
        let calls = monitor.context_mut().calls_mut().selected_mut();
        let filled = calls.take_stored_below();
        match calls.follow_stack_pointer(view, self.old_sp) {
            Some(FrameChange::Pushed(frame)) if !monitor.context().space().pools.is_stack_switch(&frame) => {
                let filled = filled.unwrap_or(frame.start..frame.start);
                for empty in [frame.start..filled.start.min(frame.end), frame.start.max(filled.end)..frame.end] {
                    monitor.edit_marks(empty, Marks::LOST_IN_NEW_FRAME, Marks::UNWRITTEN);
                }
            }
            // A pointer that a finished call has left behind must not keep its block.
            Some(FrameChange::Popped(frame)) if monitor.reporter().wants(Kind::Leak) => {
                monitor.edit_marks(frame, Marks::TAINTED, Marks::UNWRITTEN);
            }
            _ => {}
        }
    }
}

#[inline(always)]
pub(super) fn follow_load(view: &View, thread: &mut Thread, monitor: &mut Monitor) -> Then {
    let scalars = &mut thread.taints.scalars;
    match thread.library_calls.load_for_string_function(view, scalars, monitor) {
        Some(then) => then,
        None => scalar_memory::load(view, scalars, monitor),
    }
}

/// Follows a jump, apart from the taint of its own registers.
#[inline(always)]
pub(super) fn follow_jump(view: &View, thread: &mut Thread, monitor: &mut Monitor) -> Then {
    let scalars = &mut thread.taints.scalars;
    let ended_call = thread.convention.check_return(view, scalars, monitor);
    if monitor.take_pause() {
        return Then::Pause;
    }
    thread.library_calls.follow_jump(view, scalars, monitor);
    thread.convention.follow_jump(view, ended_call, &mut thread.taints.vectors, monitor);
    Then::Run
}

#[inline(always)]
fn has_tainted_operand(view: &View, scalars: &ScalarTaints) -> bool {
    !scalars.are_clean() && !(scalars[Slot::rs1(view.op)].is_clean() & scalars[Slot::rs2(view.op)].is_clean())
}

fn require_operands(view: &View, usage: Use, scalars: &mut ScalarTaints, monitor: &mut Monitor) {
    monitor.require_defined(scalars, Slot::rs1(view.op), usage);
    monitor.require_defined(scalars, Slot::rs2(view.op), usage);
}

#[inline(never)]
fn follow_csr(view: &View, opcode: Csr, taints: &mut RegisterTaints, monitor: &mut Monitor) -> Then {
    propagate_csr(view, opcode, taints);
    monitor.pause_or_run()
}

/// Follows a fence, or an instruction that a hook has taken over. The row of a fence stands in for the one that it
/// lacks.
#[inline(never)]
fn follow_fence(view: &View, scalars: &mut ScalarTaints, monitor: &mut Monitor) -> Then {
    if !view.op.is_opaque() {
        monitor.emit(Event::Fence(view));
    } else if !CLIENT_REQUEST.matches(view.op.word) {
        scalars.clear(Slot::x(hook_result_register(view.op)));
    }
    monitor.pause_or_run()
}

/// Follows an instruction that the machine serves. The arguments that decide what it does must be defined.
#[inline(never)]
fn follow_system_call(view: &View, thread: &mut Thread, monitor: &mut Monitor) -> Then {
    let scalars = &mut thread.taints.scalars;
    let (registers, usage) = match view.deciding_arguments() {
        Arguments::Device(count) => (A0..A0 + count, Use::Argument),
        Arguments::System(count) => (A0..A0 + count, Use::SystemCall),
        Arguments::ExitCode { register } => {
            // Only the low byte of an exit code counts.
            let is_undefined = scalars[Slot::x(A0 + register)].origin_within(Plane::Undefined, 0xff).is_some();
            (A0 + register..A0 + register + u8::from(is_undefined), Use::ExitCode)
        }
    };
    for register in registers {
        monitor.require_defined(scalars, Slot::x(register), usage);
    }
    if view.gives_result() {
        scalars.clear(Slot::x(A0));
    }
    if monitor.take_pause() {
        return Then::Pause;
    }
    if view.op.row.opcode == Opcode::System(System::Ecall) && view.gives_result() && usage != Use::Argument {
        thread.convention.follow_system_call(view, &mut thread.taints.vectors, monitor);
    }
    Then::Run
}
