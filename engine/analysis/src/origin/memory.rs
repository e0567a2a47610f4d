//! Traces a cell through a load, a store or an atomic, scalar or vector. It must not know other instructions.

use std::ops::Range;

use kscript_isa::opcode::Atomic;
use kscript_isa::{Opcode, Operand as Field};
use kscript_machine::observe::{Lanes, View};

use super::cell::{Cell, Home, Operand, Source};
use crate::guest::lanes::{active_runs, lane_address};

/// Adjacent bits of a register that an access moves to or from one address.
pub(crate) struct Move {
    pub register_bits: Range<usize>,
    pub address: u64,
}

/// Returns what an access moves, in the order in which it does so.
pub(crate) fn moves(view: &View) -> Vec<Move> {
    let form = &view.op.row.form;
    let vector_operands = if view.op.row.is_vector() { view.operands() } else { None };
    let Some(operands) = vector_operands else {
        return vec![Move { register_bits: 0..8 * usize::from(form.bytes), address: view.address() }];
    };
    let data = operands.rd;
    let mut moves = Vec::new();
    for run in active_runs(view, data.count) {
        if form.rs2 == Field::None && form.fields == 1 {
            moves.push(Move { address: lane_address(view, &operands, run.start, 0), register_bits: data.of(run) });
            continue;
        }
        for lane in run {
            for field in 0..usize::from(form.fields) {
                let group = Lanes { start: data.start + field * operands.field_stride, ..data };
                moves.push(Move {
                    register_bits: group.lane(lane),
                    address: lane_address(view, &operands, lane, field),
                });
            }
        }
    }
    moves
}

/// Returns where a store or an atomic takes the bits of a cell in memory from, if it writes any of them.
pub(super) fn source_of_store(view: &View, cell: &Cell) -> Option<Source> {
    let (op, row) = (view.op, view.op.row);
    if row.opcode == Opcode::Atomic(Atomic::Amocas) {
        return view.parts().filter(|_| view.would_swap()).find_map(|part| {
            let bits = cell.bits_in_memory(part.address, part.size)?;
            let register = Home::of_scalar(Field::X, part.rs2);
            Some(register.map_or(Source::CONSTANT, |home| Source::Copied(cell.on_same_core(home, bits))))
        });
    }
    // Of two lanes with one address, the later one stays in memory.
    let (last_move, bits) = moves(view).into_iter().rev().find_map(|it| {
        let bits = cell.bits_in_memory(it.address, it.register_bits.len() / 8)?;
        Some((it, bits))
    })?;
    let first_bit = last_move.register_bits.start;
    let register = if row.is_vector() { Some(Home::Vectors) } else { Home::of_scalar(row.form.rs2, op.rs2) };
    let stored = register.map(|home| cell.on_same_core(home, first_bit + bits.start..first_bit + bits.end));
    let combines =
        row.effects.reads_memory && row.effects.writes_memory && row.opcode != Opcode::Atomic(Atomic::Amoswap);
    if combines {
        let old = cell.on_same_core(Home::Memory(last_move.address), bits);
        let operands = [Some(old), stored].into_iter().flatten().map(|cell| Operand { cell, format: None });
        return Some(Source::Computed(operands.collect()));
    }
    Some(stored.map_or(Source::CONSTANT, Source::Copied))
}

/// Returns the memory that a load or an atomic takes the bits of a cell in its destination from, if it loads any of
/// them.
pub(super) fn source_of_load(view: &View, cell: &Cell) -> Option<Source> {
    moves(view).into_iter().find_map(|Move { register_bits, address }| {
        let bits = cell.bits_copied_from(&register_bits, &(0..register_bits.len()))?;
        Some(Source::Loaded(cell.on_same_core(Home::Memory(address), bits)))
    })
}

/// Returns where an atomic that loads takes the bits of a cell in an integer register from, if it writes that register.
pub(super) fn source_of_atomic_result(view: &View, cell: &Cell, register: u8) -> Option<Source> {
    let part = view.parts().find(|part| part.rd == register)?;
    // The bits that extend a narrow value are loaded from nowhere.
    let bits = cell.bits_copied_from(&(0..8 * part.size), &(0..8 * part.size));
    Some(bits.map_or(Source::CONSTANT, |bits| Source::Loaded(cell.on_same_core(Home::Memory(part.address), bits))))
}
