//! The plan of instructions that are not translated.

use std::ops::Range;
use std::rc::Rc;

use kscript_isa::{Floats, Opcode};

use super::Position;
use crate::interpreter::Op;

/// A call of the interpreter's handlers for consecutive instructions of a block.
#[derive(Clone)]
pub struct HandlerCall {
    pub block: Rc<[Op]>,
    pub indices: Range<usize>,
    /// How many instructions the block has taken from the budget when the call is made.
    pub charged: i32,
    /// Whether one of the instructions may read or raise floating-point flags.
    pub uses_float_flags: bool,
    /// Whether the last instruction may change a rounding mode, `vtype` or `vstart`.
    pub changes_modes: bool,
    /// Whether the screen is shown the instructions.
    pub is_shown: bool,
}

impl HandlerCall {
    /// Plans a call for some of a block's instructions, of which the last is at `last`.
    pub fn new(block: &Rc<[Op]>, last: Position, indices: Range<usize>, is_shown: bool) -> Self {
        let uses_flags = |op: &Op| op.row.floats != Floats::default() || matches!(op.row.opcode, Opcode::Csr(_));
        Self {
            block: block.clone(),
            charged: i32::from(last.index) + last.prepaid,
            uses_float_flags: block[indices.clone()].iter().any(uses_flags),
            changes_modes: matches!(block[indices.end - 1].row.opcode, Opcode::Csr(_) | Opcode::Configure(_)),
            indices,
            is_shown,
        }
    }

    pub fn ops(&self) -> &[Op] {
        &self.block[self.indices.clone()]
    }
}
