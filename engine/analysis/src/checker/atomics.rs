//! Follows the atomic instructions: works out which bytes of its word each is about, and moves its taint.
//!
//! Compilers and libraries do an atomic of a byte or two on its whole word, so the word may reach into another
//! variable. This module must not know what an atomic orders.

use std::ops::Range;

use kscript_isa::Ordering;
use kscript_isa::opcode::Atomic;
use kscript_machine::Access;
use kscript_machine::observe::{Then, View};

use super::monitor::Monitor;
use super::scalar_memory::{accessed_bytes, is_around_atomic_variable, loaded_taint, store_taint};
use crate::events::{AtomicOrdering, Event};
use crate::guest::bytes::{little_endian_at, span};
use crate::guest::registers::Slot;
use crate::report::{Style, Use};
use crate::shadow::{ChunkTaint, Marks, Plane, ScalarTaints, Taint};

#[inline(never)]
pub(super) fn follow(view: &View, atomic: Atomic, scalars: &mut ScalarTaints, monitor: &mut Monitor) -> Then {
    let op = view.op;
    monitor.require_defined(scalars, Slot::x(op.rs1), Use::Address);
    if atomic == Atomic::Sc && !view.is_reserved() {
        scalars.clear(Slot::rd(op));
        return monitor.pause_or_run();
    }
    let marks = check(view, atomic, monitor);
    if monitor.take_pause() {
        return Then::Pause;
    }
    if atomic == Atomic::Amocas {
        compare_and_swap(view, marks, scalars, monitor);
        return Then::Run;
    }
    let context = monitor.context();
    let reads_taint =
        op.row.effects.reads_memory && marks.has_any(Marks::TAINTED) && !is_around_atomic_variable(view, context);
    let loaded = if reads_taint { loaded_taint(view, context) } else { Taint::default() };
    if op.row.effects.writes_memory {
        let keeps_undefined = atomic != Atomic::Amoswap && loaded.bits[Plane::Undefined] != 0;
        store_taint(view, if keeps_undefined { &loaded } else { &scalars[Slot::rs2(op)] }, marks, monitor);
    }
    scalars.set(Slot::rd(op), loaded);
    Then::Run
}

/// Moves the taint of a compare-and-swap, whose operands may be pairs of registers. Its bytes have `marks` among them.
fn compare_and_swap(view: &View, marks: Marks, scalars: &mut ScalarTaints, monitor: &mut Monitor) {
    let swaps = view.would_swap();
    for part in view.parts() {
        let bytes = span(part.address, part.size as u64);
        let loaded = monitor.context().read_taint(bytes.clone()).to_scalar(part.size, true);
        if swaps {
            let value = view.x(part.rs2).to_le_bytes();
            let data = |offset, length| little_endian_at(&value[..part.size], offset, length);
            monitor.store_tainted(bytes, marks, &ChunkTaint::of_scalar(&scalars[Slot::x(part.rs2)], part.size), &data);
        }
        scalars.set(Slot::x(part.rd), loaded);
    }
}

/// Shows an atomic's accesses to the checks, and returns the union of their bytes' marks.
fn check(view: &View, atomic: Atomic, monitor: &mut Monitor) -> Marks {
    let writes = if atomic == Atomic::Amocas { view.would_swap() } else { view.op.row.effects.writes_memory };
    let access = if writes { Access::Write } else { Access::Read };
    let context = monitor.context();
    let is_user_code = context.frame().is_user_code;
    let word = accessed_bytes(view);
    // One of the library's atomic functions has been told its variable. Otherwise the bounds of the object are a clue.
    let variable = context.calls().atomic_variable();
    let knows_variable = !variable.is_empty() && word.contains(&variable.start);
    let bytes = if knows_variable {
        variable.start..variable.end.min(word.end)
    } else {
        trim(&word, |address| context.memory().is_free_of(address, Marks::forbidding(access)))
    };
    let affected = if is_user_code && !knows_variable { affected_bits(view, atomic) } else { u64::MAX };
    // An atomic on a pair of registers has 16 bytes, and is about all of them.
    let affected = (u128::MAX << 64 | u128::from(affected)).to_le_bytes();
    let affected = &affected[(bytes.start - word.start) as usize..(bytes.end - word.start) as usize];

    // GCC 12 leaves the fence off some of the library's own releases.
    let ordering = match view.op.ordering() {
        Ordering::Atomic { acquire, release } if is_user_code => {
            AtomicOrdering { acquires: acquire, releases: release }
        }
        _ => AtomicOrdering { acquires: true, releases: true },
    };
    monitor.emit(Event::AtomicBegins { bytes: &bytes, access, ordering });
    let mut marks = Marks::NONE;
    let mut start = bytes.start;
    for run in affected.chunk_by(|a, b| (*a == 0) == (*b == 0)) {
        let style = if run[0] == 0 { Style::Enclosing } else { Style::Atomic };
        marks |= monitor.check_bytes(access, span(start, run.len() as u64), style);
        start += run.len() as u64;
    }
    monitor.emit(Event::AtomicEnds);
    monitor.edit_marks(bytes, Marks::NONE, Marks::ATOMIC);
    marks
}

/// Returns a word without the bytes at its ends that are not allowed. If none is allowed, it returns the whole word.
fn trim(word: &Range<u64>, is_allowed: impl Fn(u64) -> bool) -> Range<u64> {
    let first = word.clone().find(|&address| is_allowed(address));
    let last = word.clone().rfind(|&address| is_allowed(address));
    first.zip(last).map_or(word.clone(), |(first, last)| first..last + 1)
}

/// Returns the bits of its word that an atomic is sure to be about.
///
/// A narrow atomic is done on 32 bits, with a mask or with a reservation, and leaves the other variables' bits alone.
fn affected_bits(view: &View, atomic: Atomic) -> u64 {
    if view.op.row.form.bytes != 4 {
        return u64::MAX;
    }
    let operand = Slot::rs2(view.op).value(view);
    match atomic {
        Atomic::Lr => 0,
        Atomic::Sc => view.peek(view.address(), 4).map_or(u64::MAX, |old| old ^ operand),
        Atomic::Amoxor | Atomic::Amoor => operand,
        Atomic::Amoand => !operand,
        Atomic::Amocas => u64::MAX,
        Atomic::Amoadd | Atomic::Amoswap | Atomic::Amomin | Atomic::Amomax | Atomic::Amominu | Atomic::Amomaxu => {
            u64::MAX
        }
    }
}
