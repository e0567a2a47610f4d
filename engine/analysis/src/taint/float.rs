//! Propagates taint through scalar float arithmetic.
//!
//! A result is undefined as a whole if any bit of an operand is. A NaN or an infinity gets its origin at the
//! instruction whose operands were all finite. This module must not know where such a value is reported.

use kscript_isa::Format;
use kscript_machine::observe::{Then, View};

use super::flags::taint_flags;
use super::square_root::SquareRootGuard;
use crate::guest::bytes::low_bytes;
use crate::guest::registers::Slot;
use crate::shadow::{Cause, ExecutionPoint, Origin, Plane, RegisterTaints, ScalarTaints, StickyFlags};

/// What a float instruction may overwrite, but what is needed to judge its result.
pub struct ScalarFloats {
    /// Whether NaNs and infinities are followed at all.
    is_wanted: bool,
    operands: [u64; 3],
    /// The origin of the first operand that is tainted as a NaN or an infinity.
    inherited: Option<Origin>,
}

impl ScalarFloats {
    pub fn new(is_wanted: bool) -> Self {
        Self { is_wanted, operands: [0; 3], inherited: None }
    }

    /// Propagates undefined bits, and returns whether [`Self::after`] must see the result.
    #[inline(always)]
    pub fn before(&mut self, view: &View, taints: &mut RegisterTaints, square_root: &mut SquareRootGuard) -> Then {
        let op = view.op;
        let sources = [Slot::rs1(op), Slot::rs2(op), Slot::rs3(op)];
        self.inherited = None;
        if !taints.scalars.are_clean() {
            let read_bits = bits_of(op.row.floats.source);
            let first_origin =
                |plane| sources.iter().find_map(|&slot| taints.scalars[slot].origin_within(plane, read_bits));
            let undefined = first_origin(Plane::Undefined);
            self.inherited = first_origin(Plane::NonFinite);
            taints.scalars.clear(Slot::rd(op));
            if let Some(origin) = undefined {
                taints.scalars.set_plane(Slot::rd(op), Plane::Undefined, bits_of(op.row.floats.result), origin);
                taint_flags(view, &mut taints.flags, StickyFlags::FloatExceptions, origin);
                square_root.note_undefined_operand(view);
                return Then::Run;
            }
        }
        for (operand, slot) in self.operands.iter_mut().zip(sources) {
            *operand = slot.value(view);
        }
        if op.row.floats.result.is_some() && self.is_wanted { Then::RunAndShow } else { Then::Run }
    }

    /// Taints the result of the instruction that has just run, if it is a NaN or an infinity with a known origin.
    #[inline(always)]
    pub fn after(&self, view: &View, scalars: &mut ScalarTaints, point: impl FnOnce() -> ExecutionPoint) {
        let floats = view.op.row.floats;
        let result = view.f(view.op.rd);
        let Some(format) = floats.result.filter(|format| !format.is_finite(result)) else { return };
        let were_finite = floats.source.is_none_or(|source| self.operands.iter().all(|&it| source.is_finite(it)));
        let origin = match self.inherited {
            Some(origin) => origin,
            None if were_finite => Origin::new(Cause::of_non_finite(format, result), point(), view.op.pc),
            // The program has asked for this one, as a masked softmax does with `-INFINITY`.
            None => return,
        };
        scalars.set_plane(Slot::rd(view.op), Plane::NonFinite, bits_of(Some(format)), origin);
    }
}

/// Returns a mask of the bits that a register holds a float in. With no format it holds an integer, in all its bits.
#[inline(always)]
fn bits_of(format: Option<Format>) -> u64 {
    format.map_or(u64::MAX, |format| low_bytes(format.bytes()))
}
