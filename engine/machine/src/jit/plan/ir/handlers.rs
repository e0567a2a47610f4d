//! The plan of instructions that are not translated.

use std::ops::Range;
use std::rc::Rc;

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
    pub fn ops(&self) -> &[Op] {
        &self.block[self.indices.clone()]
    }
}
