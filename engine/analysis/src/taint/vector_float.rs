//! Finds the NaNs and infinities in the result of a vector float instruction, and gives each its origin.
//!
//! A lane whose operands were all finite has its origin here. This module must not know where such a value is reported.

use std::ops::Range;

use kscript_isa::{Flow, Format, Operand};
use kscript_machine::observe::{Operands, Then, View};

use super::layout::Layout;
use crate::guest::bytes::little_endian;
use crate::guest::lanes::lane_value;
use crate::guest::registers::Slot;
use crate::shadow::{Cause, ExecutionPoint, Origin, Plane, RegisterTaints, VectorTaints};

/// What a vector float instruction may overwrite, but what is needed to judge its result.
pub struct VectorFloats {
    /// Whether NaNs and infinities are followed at all.
    is_wanted: bool,
    /// The bytes that the destination had before the instruction, if it may be made from them.
    old_destination: Vec<u8>,
}

impl VectorFloats {
    pub fn new(is_wanted: bool) -> Self {
        Self { is_wanted, old_destination: Vec::new() }
    }

    /// Says whether the result of an instruction may have to be judged.
    #[inline(always)]
    pub fn follows(&self, view: &View) -> bool {
        view.op.row.floats.result.is_some() & self.is_wanted
    }

    /// Prepares for any vector instruction, and returns whether [`Self::after`] must see its result.
    #[inline(always)]
    pub fn before(&mut self, view: &View, layout: &Layout) -> Then {
        if !self.follows(view) {
            return Then::Run;
        }
        self.old_destination.clear();
        if layout.may_overwrite_source() {
            self.old_destination.extend_from_slice(&view.vectors()[layout.operands().rd.bytes()]);
        }
        Then::RunAndShow
    }

    /// Sets the non-finite taint of the result of the instruction that has just run.
    #[inline(always)]
    pub fn after(
        &self,
        view: &View,
        layout: &Layout,
        taints: &mut RegisterTaints,
        point: impl FnOnce() -> ExecutionPoint,
    ) {
        let result = layout.operands().rd;
        let Some(format) = view.op.row.floats.result.map(|format| sized(format, result.width)) else { return };
        if !are_finite(format, &view.vectors()[result.bytes()]) {
            let run = FinishedRun { view, operands: layout.operands(), old_destination: &self.old_destination };
            taints.vectors.unfold(layout.touched_registers());
            run.taint_lanes(format, taints, point());
            taints.vectors.fold(layout.changed_registers());
        } else if taints.vectors.existing(Plane::NonFinite).is_some_and(|map| map.any(result.bits())) {
            taints.vectors.unfold(layout.changed_registers());
            layout.clear_result(taints.vectors.plane(Plane::NonFinite));
            taints.vectors.fold(layout.changed_registers());
        }
    }
}

/// An instruction that has just run, and whose result has a lane that is not finite.
struct FinishedRun<'a> {
    view: &'a View<'a>,
    operands: &'a Operands,
    old_destination: &'a [u8],
}

impl FinishedRun<'_> {
    #[cold]
    fn taint_lanes(&self, format: Format, taints: &mut RegisterTaints, point: ExecutionPoint) {
        let (op, result) = (self.view.op, self.operands.rd);
        let has_scalar = op.row.form.rs1 == Operand::F;
        let scalar_format = sized(op.row.floats.source.unwrap_or(format), self.view.element_bits());
        let is_scalar_finite = !has_scalar || scalar_format.is_finite(self.view.f(op.rs1));
        let scalar_origin = taints.scalars[Slot::rs1(op)].origin(Plane::NonFinite).filter(|_| has_scalar);
        let vectors = &mut taints.vectors;
        for lane in (0..result.count).filter(|&lane| op.row.flow == Flow::Reduce || self.was_active(lane)) {
            let value = lane_value(self.view, result, lane);
            let mut origin = None;
            if !format.is_finite(value) && !vectors.plane(Plane::Undefined).any(result.lane(lane)) {
                let (were_finite, inherited) = self.examine_sources(lane, format, vectors);
                let is_new = were_finite && is_scalar_finite;
                let new_origin = is_new.then(|| Origin::new(Cause::of_non_finite(format, value), point, op.pc));
                origin = scalar_origin.or(inherited).or(new_origin);
            }
            if origin.is_some() || vectors.existing(Plane::NonFinite).is_some() {
                vectors.plane(Plane::NonFinite).fill(result.lane(lane), origin);
            }
        }
    }

    /// Says whether all the elements that a lane is made from were finite, and returns the first origin among the
    /// others.
    fn examine_sources(&self, lane: usize, result_format: Format, vectors: &VectorTaints) -> (bool, Option<Origin>) {
        let (row, Operands { rd, rs1, rs2, .. }) = (self.view.op.row, *self.operands);
        let accumulator = (row.flow == Flow::Accumulate).then_some((rd, lane, Some(result_format)));
        let of_vs1 = (rs1.count > 0).then_some((rs1, lane, row.floats.source));
        let vs2_lanes = if row.flow == Flow::Reduce { 0..rs2.count } else { lane..lane + 1 };
        let of_vs2 = vs2_lanes.filter(|&lane| self.was_active(lane)).map(|lane| (rs2, lane, row.floats.source));
        let mut were_finite = true;
        let mut origin = None;
        for (operand, lane, format) in accumulator.into_iter().chain(of_vs1).chain(of_vs2) {
            if format.is_some_and(|format| !sized(format, operand.width).is_finite(self.old_value(operand.lane(lane))))
            {
                were_finite = false;
                origin = origin.or_else(|| vectors.existing(Plane::NonFinite)?.first_origin(operand.lane(lane)));
            }
        }
        (were_finite, origin)
    }

    fn was_active(&self, lane: usize) -> bool {
        let mask = self.operands.v0;
        mask.count == 0 || self.old_value(mask.lane(lane)) >> (lane % 8) & 1 != 0
    }

    /// Returns what the bytes around these bits held before the instruction ran.
    fn old_value(&self, bits: Range<usize>) -> u64 {
        let destination_start = self.operands.rd.start / 8;
        let old_byte = |byte: usize| match self.old_destination.get(byte.wrapping_sub(destination_start)) {
            Some(&overwritten) => overwritten,
            None => self.view.vectors()[byte],
        };
        (bits.start / 8..bits.end.div_ceil(8)).rfold(0, |value, byte| value << 8 | u64::from(old_byte(byte)))
    }
}

/// Returns the format of elements of `width` bits. A row's own format only tells bf16 from f16.
#[inline(always)]
fn sized(row_format: Format, width: usize) -> Format {
    match width {
        16 if row_format == Format::BFLOAT16 => row_format,
        16 => Format::HALF,
        32 => Format::SINGLE,
        _ => Format::DOUBLE,
    }
}

/// Says whether all the floats in some bytes are finite.
///
/// It tests a word of lanes at a time: adding one to an exponent of all ones carries into the sign's place.
#[inline]
fn are_finite(format: Format, bytes: &[u8]) -> bool {
    let lowest_bits: u64 = match format.bytes() {
        2 => 0x0001_0001_0001_0001,
        4 => 0x0000_0001_0000_0001,
        _ => 1,
    };
    let exponent_ones = lowest_bits << format.fraction_bits;
    let signs = lowest_bits << (8 * format.bytes() - 1);
    let exponents = signs - exponent_ones;
    let carries = |word: u64| (word & exponents) + exponent_ones;
    let (words, rest) = bytes.as_chunks::<8>();
    let all = words.iter().fold(carries(little_endian(rest)), |all, word| all | carries(u64::from_le_bytes(*word)));
    all & signs == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_lane_that_is_not_finite_is_found_wherever_it_is() {
        let finite = [f32::MAX, f32::MIN, -0.0, f32::MIN_POSITIVE, 1.0];
        assert!(are_finite(Format::SINGLE, &finite.map(f32::to_le_bytes).concat()));
        for lane in 0..finite.len() {
            for value in [f32::NAN, f32::NEG_INFINITY] {
                let mut lanes = finite;
                lanes[lane] = value;
                assert!(!are_finite(Format::SINGLE, &lanes.map(f32::to_le_bytes).concat()), "{value} in lane {lane}");
            }
        }
    }
}
