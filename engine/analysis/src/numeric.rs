//! Float arithmetic: a result is undefined as a whole, and a NaN or an infinity is born where the operands were finite.

use std::ops::Range;

use kscript_machine::isa::{Flow, Operand};
use kscript_machine::observe::{Format, Lanes, Operands, Then, View};

use crate::layout::Layout;
use crate::registers::{result_slot, slot, value};
use crate::routines::is_square_root;
use crate::scalar::Stash;
use crate::shade::{NON_FINITE, UNDEFINED, number};
use crate::sticky::Sticky;
use crate::{Cause, Checker, Kind, Kinds, Origin};

/// The format of a vector's lanes.
fn sized(format: Format, lanes: Lanes) -> Format {
    match lanes.width {
        16 if format == Format::BRAIN => format,
        16 => Format::HALF,
        32 => Format::SINGLE,
        _ => Format::DOUBLE,
    }
}

/// For a float that is not finite.
pub(crate) fn cause_of(format: Format, bits: u64) -> Cause {
    if bits & ((1 << format.fraction_bits) - 1) != 0 { Cause::Nan } else { Cause::Infinity }
}

fn all_of(format: Format) -> u64 {
    u64::MAX >> (64 - 8 * format.bytes())
}

/// Tests a word of lanes at a time: adding one to an exponent of all ones carries into the sign's place.
#[inline]
fn are_finite(format: Format, bytes: &[u8]) -> bool {
    let each: u64 = match format.bytes() {
        2 => 0x0001_0001_0001_0001,
        4 => 0x0000_0001_0000_0001,
        _ => 1,
    };
    let (one, sign) = (each << format.fraction_bits, each << (8 * format.bytes() - 1));
    let (words, rest) = bytes.as_chunks::<8>();
    let carries = |word: u64| (word & (sign - one)) + one;
    words.iter().fold(carries(number(rest)), |all, word| all | carries(u64::from_le_bytes(*word))) & sign == 0
}

impl Stash {
    /// Asks for a look at a vector result that is floats.
    #[inline(always)]
    pub(crate) fn before_vector(&mut self, view: &View, layout: &Layout, wanted: Kinds) -> Then {
        if view.op.row.floats.result.is_none() || !wanted.has(Kind::Numeric) {
            return Then::Run;
        }
        self.result.clear();
        if layout.overwrites_source {
            self.result.extend_from_slice(&view.vectors()[layout.operands.rd.bytes()]);
        }
        Then::Look
    }
}

impl Checker {
    fn non_finite_birth(&self, format: Format, bits: u64) -> Origin {
        Origin::new(cause_of(format, bits), self.birth(), self.pc)
    }

    #[inline]
    pub(crate) fn float(&mut self, view: &View, [first, second]: [usize; 2]) -> Then {
        let op = view.op;
        let sources = [first, second, slot(op.row.form.rs3, (op.word >> 27) as u8)];
        let (scalars, floats) = (&mut self.thread.scalars, op.row.floats);
        let read = floats.source.map_or(u64::MAX, all_of);
        let suspect = |plane: usize| {
            sources
                .iter()
                .map(|&slot| &scalars[slot])
                .find(|shade| shade.bits[plane] & read != 0)
                .map(|shade| shade.origins[plane])
        };
        let (undefined, inherited) = (suspect(UNDEFINED), suspect(NON_FINITE));
        scalars.clear(result_slot(op));
        if let Some(origin) = undefined {
            if is_square_root(op.row) {
                self.thread.undefined_root = Some(view.retired());
            }
            scalars.set_plane(result_slot(op), UNDEFINED, floats.result.map_or(u64::MAX, all_of), origin);
            self.thread.flags.spoil(view, Sticky::FloatExceptions, origin);
            return Then::Run;
        }
        (self.stash.values, self.stash.inherited) = (sources.map(|slot| value(view, slot)), inherited);
        if floats.result.is_some() { Then::Look } else { Then::Run }
    }

    #[inline]
    pub(crate) fn after_float(&mut self, view: &View) {
        let (floats, bits) = (view.op.row.floats, view.f(view.op.rd));
        let Some(format) = floats.result.filter(|format| !format.is_finite(bits)) else { return };
        let were_finite =
            floats.source.is_none_or(|source| self.stash.values.iter().all(|&value| source.is_finite(value)));
        if let Some(origin) = self.stash.inherited.or_else(|| were_finite.then(|| self.non_finite_birth(format, bits)))
        {
            self.thread.scalars.set_plane(result_slot(view.op), NON_FINITE, all_of(format), origin);
        }
    }

    #[inline]
    pub(crate) fn after_vector_float(&mut self, view: &View) {
        let Some((layout, format)) = self.layouts.last(view).zip(view.op.row.floats.result) else { return };
        let (result, format) = (layout.operands.rd, sized(format, layout.operands.rd));
        if !are_finite(format, &view.vectors()[result.bytes()]) {
            self.trace_lanes(view, layout.operands, format);
        } else if let Some(shades) =
            self.thread.vectors[NON_FINITE].as_mut().filter(|shades| shades.may_have(layout.result_parts))
        {
            shades.fill(result.bits(), None);
        }
    }

    #[cold]
    fn trace_lanes(&mut self, view: &View, operands: Operands, format: Format) {
        let (op, result) = (view.op, operands.rd);
        let old_result = std::mem::take(&mut self.stash.result);
        let was = |bits: Range<usize>| {
            let byte = |at: usize| old_result.get(at.wrapping_sub(result.start / 8)).unwrap_or(&view.vectors()[at]);
            (bits.start / 8..bits.end.div_ceil(8)).rfold(0, |value, at| value << 8 | u64::from(*byte(at)))
        };
        let is_active = |lane: &usize| operands.v0.count == 0 || was(operands.v0.lane(*lane)) >> (lane % 8) & 1 != 0;
        let scalar = (op.row.form.rs1 == Operand::F).then(|| self.thread.scalars[slot(Operand::F, op.rs1)]);
        let scalar_format =
            sized(op.row.floats.source.unwrap_or(format), Lanes { width: view.element_bits(), ..result });
        let is_reduction = op.row.flow == Flow::Reduce;
        for lane in (0..result.count).filter(|lane| is_reduction || is_active(lane)) {
            let bits = number(&view.vectors()[result.lane(lane).start / 8..][..format.bytes()]);
            let mut origin = None;
            if !format.is_finite(bits) && !self.vectors(UNDEFINED).any(result.lane(lane)) {
                let elements = if is_reduction { 0..operands.rs2.count } else { lane..lane + 1 };
                let sources = elements.filter(is_active).map(|lane| (operands.rs2, lane, op.row.floats.source));
                let first = (operands.rs1.count > 0).then_some((operands.rs1, lane, op.row.floats.source));
                let own = (op.row.flow == Flow::Accumulate).then_some((result, lane, Some(format)));
                let mut were_finite = scalar.is_none_or(|_| scalar_format.is_finite(view.f(op.rs1)));
                origin = scalar.filter(|shade| shade.bits[NON_FINITE] != 0).map(|shade| shade.origins[NON_FINITE]);
                for (lanes, lane, format) in own.into_iter().chain(first).chain(sources) {
                    if format.is_some_and(|format| !sized(format, lanes).is_finite(was(lanes.lane(lane)))) {
                        were_finite = false;
                        origin = origin.or(self.vectors(NON_FINITE).first(lanes.lane(lane)));
                    }
                }
                origin = origin.or_else(|| were_finite.then(|| self.non_finite_birth(format, bits)));
            }
            if origin.is_some() || self.thread.vectors[NON_FINITE].is_some() {
                self.vectors(NON_FINITE).fill(result.lane(lane), origin);
            }
        }
        self.stash.result = old_result;
    }
}
