//! Follows a core into a signal's handler and out again.
//!
//! The taint of its registers goes through the signal's frame as their values do, so a handler may read or replace
//! them. This module must not know any particular check.

use kscript_isa::abi::{A0, A1, A2, RA, SP};
use kscript_isa::{Linkage, Operand};
use kscript_machine::{Register, SignalFrame, System};

use crate::calls::Jump;
use crate::checker::monitor::Monitor;
use crate::checker::thread::Thread;
use crate::guest::bytes::span;
use crate::guest::registers::Slot;
use crate::shadow::{ChunkTaint, Marks, chunks};

/// A handler that leaves by `siglongjmp` never returns, so only this many interrupted calls are kept.
const MAX_INTERRUPTED: usize = 64;

/// Lists each scalar register with the address and the size of its place in a frame.
fn scalar_places(system: &System, frame: &SignalFrame) -> impl Iterator<Item = (Slot, u64, usize)> {
    let word_bytes = system.xlen().bytes();
    let integers = (1..32).map(move |n| (Slot::x(n), frame.integers + u64::from(n) * word_bytes as u64, word_bytes));
    integers.chain((0..32).map(|n| (Slot::of(Operand::F, n), frame.floats + 8 * u64::from(n), 8)))
}

/// Follows the delivery of a signal to the present core, which it has interrupted with this pc and stack pointer.
pub(super) fn enter_handler(
    system: &System,
    frame: &SignalFrame,
    [pc, sp]: [u64; 2],
    thread: &mut Thread,
    monitor: &mut Monitor,
) {
    let core = monitor.context().now().core;
    monitor.edit_marks(frame.bytes.clone(), Marks::TAINTED | Marks::ATOMIC, Marks::NONE);
    let mut save = |address, size: usize, taint: &ChunkTaint| {
        monitor.store_tainted(span(address, size as u64), Marks::NONE, taint, &|_, _| None);
    };
    let taints = &mut thread.taints;
    for (slot, address, size) in scalar_places(system, frame) {
        save(address, size, &ChunkTaint::of_scalar(&taints.scalars[slot], size));
    }
    if let Some(address) = frame.vectors {
        taints.vectors.unfold(u32::MAX);
        for (offset, size) in chunks(system.vector_registers(core).len() as u64) {
            save(address + offset, size, &taints.vectors.read(offset as usize..offset as usize + size));
        }
    }
    for register in [RA, SP, A0, A1, A2] {
        taints.scalars.clear(Slot::x(register));
    }

    if thread.interrupted.len() == MAX_INTERRUPTED {
        thread.interrupted.remove(0);
    }
    thread.interrupted.push((frame.bytes.start, std::mem::take(&mut thread.library_calls)));
    let read = |register| system.xlen().unsigned(system.register(core, register).unwrap_or(0));
    let call = Jump {
        linkage: Linkage::NONE,
        target: read(Register::Pc),
        next_pc: read(Register::X(RA)),
        sp: frame.bytes.start,
    };
    let (owner, now) = (monitor.context().program().owner_of(call.target), system.time());
    monitor.context_mut().calls_mut().selected_mut().enter_handler(pc, sp, call, owner, now);
}

/// Follows the present core's return from a handler.
pub(super) fn leave_handler(system: &System, frame: &SignalFrame, thread: &mut Thread, monitor: &mut Monitor) {
    let context = monitor.context();
    let taints = &mut thread.taints;
    for (slot, address, size) in scalar_places(system, frame) {
        taints.scalars.set(slot, context.read_taint(span(address, size as u64)).to_scalar(size, true));
    }
    if let Some(address) = frame.vectors {
        taints.vectors.with_maps(|vectors| {
            for (offset, size) in chunks(system.vector_registers(context.now().core).len() as u64) {
                let taint = context.read_taint(span(address + offset, size as u64));
                vectors.write(offset as usize..offset as usize + size, &taint);
            }
        });
    }
    if let Some(index) = thread.interrupted.iter().rposition(|(start, _)| *start == frame.bytes.start) {
        thread.library_calls = thread.interrupted.swap_remove(index).1;
        thread.interrupted.truncate(index);
    }
    monitor.context_mut().calls_mut().selected_mut().leave_handler(frame.bytes.start);
}
