//! Traces a cell through a scalar instruction that writes its register.
//!
//! Whether the instruction only copies the cell's bits is found by trial. So this module must not know what any one
//! instruction computes.

use kscript_isa::{Flow, Operand as Field};
use kscript_machine::observe::{Scratch, View};

use super::cell::{Cell, Home, Operand, Source};
use super::memory::source_of_load;
use crate::guest::TRIAL_PATTERNS;
use crate::guest::registers::Slot;

/// Returns where an instruction takes the bits of a cell in its result from.
pub(crate) fn source_of_result(view: &View, cell: &Cell, scratch: &mut Scratch) -> Source {
    let (op, row) = (view.op, view.op.row);
    if row.effects.reads_memory {
        // The bits that extend a narrow value are loaded from nowhere.
        return source_of_load(view, cell).unwrap_or(Source::CONSTANT);
    }
    if row.flow == Flow::Jump {
        return Source::CONSTANT;
    }
    let can_be_tried = !matches!(row.flow, Flow::Atomic | Flow::Csr | Flow::Configure);
    if can_be_tried && let Some(home) = copied_register(view, cell, scratch) {
        return Source::Copied(cell.on_same_core(home, cell.bits.clone()));
    }
    let fields = [(row.form.rs1, op.rs1), (row.form.rs2, op.rs2), (row.form.rs3, op.rs3())];
    Source::Computed(
        fields.into_iter().filter_map(|(field, register)| scalar_operand(view, cell, field, register)).collect(),
    )
}

/// Returns the scalar register in a field as an operand, as wide as the instruction takes it. `cell` gives the core.
pub(super) fn scalar_operand(view: &View, cell: &Cell, field: Field, register: u8) -> Option<Operand> {
    let row = view.op.row;
    let register_bits = if field == Field::F { 64 } else { view.xlen().bits() as usize };
    let format = row.floats.source.filter(|_| field == Field::F);
    let width = match format {
        _ if row.is_vector() => view.element_bits(),
        Some(format) => 8 * format.bytes(),
        None if row.effects.on_words => 32,
        None => register_bits,
    };
    Some(Operand { cell: cell.on_same_core(Home::of_scalar(field, register)?, 0..width.min(register_bits)), format })
}

/// Returns the operand whose bits the result has in the cell's place, whatever those bits and the other operand's are.
fn copied_register(view: &View, cell: &Cell, scratch: &mut Scratch) -> Option<Home> {
    let (op, form) = (view.op, &view.op.row.form);
    if form.rs3 != Field::None {
        return None;
    }
    let homes = [Home::of_scalar(form.rs1, op.rs1), Home::of_scalar(form.rs2, op.rs2)];
    let values = [Slot::rs1(op).value(view), Slot::rs2(op).value(view)];
    let mask = (u64::MAX >> (64 - cell.bits.len())) << cell.bits.start;
    let mut passes_trial = |candidate: usize, own_pattern: u64, other_pattern: u64| {
        let own = values[candidate] & !mask | own_pattern & mask;
        // Both fields may name the same register.
        let tried = [0, 1]
            .map(|index| if homes[index] == homes[candidate] { own } else { values[index] ^ other_pattern & mask });
        (scratch.scalar(view, tried) ^ own) & mask == 0
    };
    let is_copied = |&candidate: &usize| {
        homes[candidate].is_some()
            && TRIAL_PATTERNS.iter().all(|&own| TRIAL_PATTERNS.iter().all(|&other| passes_trial(candidate, own, other)))
    };
    homes[(0..2).find(is_copied)?]
}
