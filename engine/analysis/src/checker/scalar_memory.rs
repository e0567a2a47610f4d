//! Follows the scalar loads and stores: shows each access to the checks, and moves its taint.
//!
//! This module must not know any particular check.

use std::ops::Range;

use kscript_isa::abi::SP;
use kscript_isa::{Flow, Operand};
use kscript_machine::Access;
use kscript_machine::observe::{Op, Then, View};

use super::monitor::Monitor;
use crate::context::Context;
use crate::events::{MemoryAccess, PlainAccess, Shape};
use crate::guest::bytes::{little_endian_at, span};
use crate::guest::registers::{Slot, is_stack_temporary, writes_stack_pointer};
use crate::report::{Style, Use};
use crate::shadow::{ChunkTaint, Marks, ScalarTaints, Taint};

/// Tells the kind of a scalar load or store, unless the instruction is another or always takes the general path.
#[inline(always)]
fn usual_access(op: &Op) -> Option<Access> {
    let access = match op.row.flow {
        Flow::Load if !writes_stack_pointer(op) => Access::Read,
        Flow::Store if !is_below_stack(op) => Access::Write,
        _ => return None,
    };
    matches!(op.row.form.bytes, 1..=8).then_some(access)
}

/// Says whether an instruction is a load or a store that concerns no check, given that its registers are clean.
#[inline(always)]
pub(super) fn is_plain_access(view: &View, monitor: &mut Monitor) -> bool {
    usual_access(view.op)
        .is_some_and(|access| monitor.is_plain_scalar(access, view.address(), view.op.row.form.bytes.into()))
}

/// Tries the quick way to follow a load or a store that a check watches, given that its registers are clean.
#[inline(always)]
pub(super) fn repeat_access(view: &View, monitor: &mut Monitor) -> bool {
    let (address, size) = (view.address(), usize::from(view.op.row.form.bytes));
    let Some(access) = usual_access(view.op).filter(|_| address & (size as u64 - 1) == 0) else { return false };
    let Some(page) = monitor.context_mut().memory_mut().page(address) else { return false };
    let (marks, is_constant) = page.scalar_marks(address, size);
    let is_variable = !is_stack_temporary(view, address);
    monitor.repeat_access(
        &PlainAccess { pc: view.op.pc, access, address, size, count: 1, stride: 0, is_variable, is_constant },
        marks,
    )
}

#[inline(always)]
pub(super) fn load(view: &View, scalars: &mut ScalarTaints, monitor: &mut Monitor) -> Then {
    let marks = check(view, Access::Read, scalars, monitor);
    if monitor.take_pause() {
        return Then::Pause;
    }
    // Nameless code keeps the taint only of the registers that it saves in its own frame.
    if marks.has_any(Marks::TAINTS_LOAD) && (!monitor.frame().is_nameless || view.op.rs1 == SP) {
        scalars.set(Slot::rd(view.op), loaded_taint(view, monitor.context()));
    } else {
        scalars.clear(Slot::rd(view.op));
    }
    Then::Run
}

#[inline(always)]
pub(super) fn store(view: &View, scalars: &mut ScalarTaints, monitor: &mut Monitor) -> Then {
    let marks = check(view, Access::Write, scalars, monitor);
    if is_below_stack(view.op) {
        monitor.context_mut().calls_mut().selected_mut().note_store_below(accessed_bytes(view));
    }
    let taint = &scalars[Slot::rs2(view.op)];
    if taint.is_clean() {
        monitor.store_clean(accessed_bytes(view), marks);
    } else {
        store_taint(view, taint, marks, monitor);
    }
    monitor.pause_or_run()
}

#[inline(always)]
fn is_below_stack(op: &Op) -> bool {
    (op.rs1 == SP) & (op.immediate < 0)
}

/// Shows a load or a store to the checks, and returns the union of its bytes' marks.
#[inline(always)]
fn check(view: &View, access: Access, scalars: &mut ScalarTaints, monitor: &mut Monitor) -> Marks {
    let op = view.op;
    monitor.require_defined(scalars, Slot::x(op.rs1), Use::Address);
    let address = view.address();
    let size = u64::from(op.row.form.bytes);
    // An access to an unmapped page is checked when it faults.
    let Some(page) = monitor.context_mut().memory_mut().page(address) else { return Marks::NONE };
    let has_seen_atomic = page.marks_at(address).has_any(Marks::ATOMIC);
    let context = monitor.context();
    if access == Access::Read && is_around_atomic_variable(view, context) {
        return Marks::NONE;
    }
    // A store to a whole cache block is no scalar, however it is aligned.
    let is_aligned = address & (size - 1) == 0 && size <= 8;
    let style = if !is_aligned {
        Style::Bulk
    } else if context.is_concurrent() && !context.frame().ignores_sync && context.program().is_atomic(op.pc) {
        Style::Atomic
    } else if has_seen_atomic {
        Style::Flag
    } else {
        Style::Word
    };
    let loads_word = access == Access::Read && size == view.xlen().bytes() as u64 && op.row.form.rd == Operand::X;
    let is_stack_temporary = is_stack_temporary(view, address);
    let shape = Shape::Scalar { is_aligned, is_stack_temporary, may_overhang: is_aligned && loads_word };
    let marks = monitor.check_access(&MemoryAccess::new(context.frame(), access, span(address, size), style, shape));
    if style == Style::Atomic && !has_seen_atomic {
        monitor.edit_marks(span(address, size), Marks::NONE, Marks::ATOMIC);
    }
    marks
}

/// Returns the bytes that a scalar load, store or atomic accesses.
#[inline(always)]
pub(super) fn accessed_bytes(view: &View) -> Range<u64> {
    span(view.address(), view.op.row.form.bytes.into())
}

/// Says whether one of the library's atomic functions is reading a word that holds more than its variable.
///
/// The rest of the word decides nothing, although a compare-and-swap of the word may seem to depend on it.
#[inline(always)]
pub(super) fn is_around_atomic_variable(view: &View, context: &Context) -> bool {
    let is_sound = |address: u64| context.memory().is_free_of(address, Marks::TAINTS_LOAD);
    context.frame().atomic_size != 0 && accessed_bytes(view).any(is_sound) && !accessed_bytes(view).all(is_sound)
}

/// Returns the taint of the register that a load or an atomic fills.
#[inline(never)]
pub(super) fn loaded_taint(view: &View, context: &Context) -> Taint {
    taint_in_register(view.op, &context.read_taint(accessed_bytes(view)))
}

/// Returns the taint of the register that a load fills from bytes with this taint.
pub(super) fn taint_in_register(op: &Op, bytes: &ChunkTaint) -> Taint {
    let extends_sign = op.row.form.rd == Operand::X && !op.row.effects.zero_extends;
    bytes.to_scalar(op.row.form.bytes.into(), extends_sign)
}

/// Gives the bytes that a store or an atomic writes this taint. They have `marks` among them.
#[inline(never)]
pub(super) fn store_taint(view: &View, taint: &Taint, marks: Marks, monitor: &mut Monitor) {
    let size = usize::from(view.op.row.form.bytes);
    let value = Slot::rs2(view.op).value(view).to_le_bytes();
    let data = |offset, length| little_endian_at(&value[..size], offset, length);
    monitor.store_tainted(accessed_bytes(view), marks, &ChunkTaint::of_scalar(taint, size), &data);
}
