//! Carries shades through the vector instructions that touch no memory.

use std::ops::Range;

use kscript_machine::isa::{Flow, Operand};
use kscript_machine::observe::{Lanes, Operands, Then, View, mask_runs};

use crate::access::harmless;
use crate::layout::{Layout, keeps_lanes};
use crate::registers::{result_slot, slot, value};
use crate::scalar::TRIALS;
use crate::shade::{NON_FINITE, Shades, UNDEFINED, union};
use crate::shadow::PAGE;
use crate::sticky::Sticky;
use crate::{Checker, Origin};

#[inline(always)]
pub(crate) fn is_active(view: &View, lane: usize) -> bool {
    !view.op.masked || view.vectors()[lane / 8] >> (lane % 8) & 1 != 0
}

/// The runs of lanes whose bit in `v0` is `wanted`.
fn runs<'a>(view: &'a View, count: usize, wanted: bool) -> impl Iterator<Item = Range<usize>> + 'a {
    mask_runs(view.vectors(), 0..count, wanted)
}

/// The runs of lanes that are not masked off.
pub(crate) fn active<'a>(view: &'a View, count: usize) -> impl Iterator<Item = Range<usize>> + 'a {
    let masked = runs(view, if view.op.masked { count } else { 0 }, true);
    (!view.op.masked).then_some(0..count).into_iter().chain(masked)
}

/// Whether the lanes that a mask leaves of an operand have a suspect bit. `is_second` is for a merge.
#[inline(always)]
fn reads_suspect(view: &View, shades: &Shades, lanes: Lanes, is_second: bool) -> bool {
    shades.any(lanes.bits()) && uses_suspect(view, shades, lanes, is_second)
}

#[inline(never)]
fn uses_suspect(view: &View, shades: &Shades, lanes: Lanes, is_second: bool) -> bool {
    match view.op.row.flow {
        Flow::Merge => runs(view, lanes.count, is_second).any(|run| shades.any(lanes.of(run))),
        Flow::Copy
        | Flow::Bitwise
        | Flow::Shift
        | Flow::Arithmetic
        | Flow::Accumulate
        | Flow::Compare
        | Flow::Float => active(view, lanes.count).any(|run| shades.any(lanes.of(run))),
        _ => true,
    }
}

/// An integer's comparison with itself has one answer, so older code sets a mask that way.
fn compares_with_itself(view: &View, Operands { rs1, rs2, .. }: &Operands) -> bool {
    view.op.row.flow == Flow::Compare && view.op.row.floats.source.is_none() && rs1.count > 0 && rs1.start == rs2.start
}

impl Checker {
    /// A launch starts with every vector register undefined.
    #[inline(always)]
    pub(crate) fn vectors(&mut self, plane: usize) -> &mut Shades {
        let bytes = self.vector_bytes;
        self.thread.vectors[plane]
            .get_or_insert_with(|| Shades::new(bytes, if plane == UNDEFINED { u64::MAX } else { 0 }))
    }

    /// The usual case, in which no scalar register is suspect: the instruction reads nothing that is, and only touches
    /// plain memory. `None` if it may be another, and then nothing has changed.
    #[inline(never)]
    pub(crate) fn clean_vector(&mut self, view: &View) -> Option<Then> {
        let (layout, row) = (self.layouts.known(view)?, view.op.row);
        let [Some(undefined), non_finite] = &mut self.thread.vectors else { return None };
        let is_read = |shades: &Shades| {
            shades.may_have(layout.source_parts) && layout.sources.iter().any(|bits| shades.any(bits.clone()))
        };
        if is_read(undefined) || non_finite.as_ref().is_some_and(is_read) {
            return None;
        }
        if matches!(row.flow, Flow::Load | Flow::Store) {
            let (address, element) = (view.address(), layout.operands.rd.width as u64 / 8);
            let page = self.shadow.page(address)?;
            let marks = union(page.marks[..PAGE].get(address as usize % PAGE..)?.get(..layout.contiguous?)?);
            if marks & !harmless(row.flow) != 0 || address & (element - 1) != 0 || self.races.wants(page) {
                return None;
            }
        }
        (self.now.time, self.pc) = (view.time, view.op.pc);
        let clear = |shades: &mut Shades| {
            if shades.may_have(layout.result_parts) {
                shades.fill(layout.operands.rd.bits(), None);
            }
        };
        clear(undefined);
        non_finite.iter_mut().for_each(clear);
        layout.leave_agnostic(
            view,
            undefined,
            self.thread.calls.birth(self.now, self.pc),
            self.thread.calls.top().vectors_since,
        );
        Some(self.stash.before_vector(view, layout, self.reports.wanted))
    }

    #[inline(never)]
    pub(crate) fn vector(&mut self, view: &View) -> Then {
        let Some(layout) = self.layouts.take(view) else { return Then::Run };
        let then = self.check_vector(view, &layout);
        self.layouts.put(view, layout);
        then
    }

    #[inline(always)]
    fn check_vector(&mut self, view: &View, layout @ Layout { operands, .. }: &Layout) -> Then {
        let row = view.op.row;
        if matches!(row.flow, Flow::Load | Flow::Store) {
            self.vector_access(view, operands);
            if self.reports.is_due {
                return self.pause();
            }
        } else {
            self.carry(view, operands, UNDEFINED);
            let has_scalar = self.thread.scalars[slot(row.form.rs1, view.op.rs1)].bits[NON_FINITE] != 0;
            if row.floats.result.is_none() && (has_scalar || self.thread.vectors[NON_FINITE].is_some()) {
                self.carry(view, operands, NON_FINITE);
            } else {
                self.thread.scalars.set_plane(result_slot(view.op), NON_FINITE, 0, Origin::default());
            }
        }
        let (birth, since) = (self.birth(), self.thread.calls.top().vectors_since);
        layout.leave_agnostic(view, self.vectors(UNDEFINED), birth, since);
        self.stash.before_vector(view, layout, self.reports.wanted)
    }

    #[inline(always)]
    fn carry(&mut self, view: &View, operands: &Operands, plane: usize) {
        let (op, flow, result) = (view.op, view.op.row.flow, operands.rd);
        let scalar = self.thread.scalars[slot(op.row.form.rs1, op.rs1)].bits[plane];
        let shades = self.vectors(plane);
        // A comparison with a NaN is no NaN, and nor is a whole number that is made from one.
        let ends = plane == NON_FINITE && (flow == Flow::Compare || op.row.floats.source.is_some());
        let is_clean = ends
            || compares_with_itself(view, operands) && !shades.any(operands.v0.bits())
            || scalar == 0
                && !(shades.any(operands.v0.bits())
                    || reads_suspect(view, shades, operands.rs2, false)
                    || reads_suspect(view, shades, operands.rs1, true));
        match () {
            () if is_clean && !keeps_lanes(view) => shades.fill(result.bits(), None),
            () if is_clean && !shades.any(result.bits()) => {}
            () if is_clean && !matches!(flow, Flow::Accumulate | Flow::SlideUp | Flow::Compress) => {
                active(view, result.count).for_each(|run| shades.fill(result.of(run), None));
            }
            () if op.row.floats != Default::default() || flow == Flow::Compare => {
                return self.by_lane(view, operands, plane);
            }
            () => return self.by_trial(view, operands, plane),
        }
        self.thread.scalars.set_plane(result_slot(op), plane, 0, Origin::default());
    }

    /// A lane is suspect as a whole if any bit that it is made from is.
    #[inline(never)]
    fn by_lane(&mut self, view: &View, operands: &Operands, plane: usize) {
        let (op, result) = (view.op, operands.rd);
        let scalar = self.thread.scalars[slot(op.row.form.rs1, op.rs1)];
        let scalar = (scalar.bits[plane] << (64 - view.element_bits()) != 0).then_some(scalar.origins[plane]);
        let shades = self.vectors(plane);
        let of = |shades: &Shades, lanes: Lanes, lane| (lane < lanes.count).then(|| shades.first(lanes.lane(lane)))?;
        let of_element = |shades: &Shades, lane| {
            of(shades, operands.v0, lane).or_else(|| is_active(view, lane).then(|| of(shades, operands.rs2, lane))?)
        };
        if op.row.flow == Flow::Reduce {
            let origin = of(shades, operands.rs1, 0)
                .or_else(|| (0..operands.rs2.count).find_map(|lane| of_element(shades, lane)));
            shades.fill(result.bits(), origin);
            return self.spoil_float_flags(view, plane, origin);
        }
        let mut first = None;
        for lane in 0..result.count {
            let origin = of_element(shades, lane);
            if origin.is_some() || is_active(view, lane) {
                let own = (op.row.flow == Flow::Accumulate).then(|| of(shades, result, lane)).flatten();
                let origin = own.or(origin).or(of(shades, operands.rs1, lane)).or(scalar);
                shades.fill(result.lane(lane), origin);
                first = first.or(origin);
            }
        }
        self.spoil_float_flags(view, plane, first);
    }

    fn spoil_float_flags(&mut self, view: &View, plane: usize, origin: Option<Origin>) {
        let row = view.op.row;
        let only_classifies = row.flow == Flow::Compare && row.form.rs1 == Operand::None;
        let may_raise = row.floats != Default::default() && !only_classifies;
        if let Some(origin) = origin.filter(|_| plane == UNDEFINED && may_raise) {
            self.thread.flags.spoil(view, Sticky::FloatExceptions, origin);
        }
    }

    /// Runs the instruction with other values in the suspect bits, and sees which bits of the result change.
    #[inline(never)]
    fn by_trial(&mut self, view: &View, operands: &Operands, plane: usize) {
        let (op, result) = (view.op, operands.rd);
        let first = slot(op.row.form.rs1, op.rs1);
        let (scalar, shade) = (value(view, first), self.thread.scalars[first]);
        self.vectors(plane);
        let Some(shades) = &mut self.thread.vectors[plane] else { return };
        let origin = (shade.bits[plane] != 0)
            .then_some(shade.origins[plane])
            .or_else(|| origin_of(view, operands, shades))
            .unwrap_or_default();
        let actual = self.scratch.vector(view, operands, scalar, |_| ());
        let expected = self.scratch.vectors()[result.bytes()].to_vec();
        let (mut varying, mut varying_scalar) = (vec![0; expected.len()], 0);
        let (saturates, mut saturation_varies) = (self.scratch.has_saturated(), false);
        let is_copy = op.row.flow == Flow::Copy && !op.masked;
        for trial in TRIALS.into_iter().take(if is_copy { 2 } else { TRIALS.len() }) {
            let scalar = scalar & !shade.bits[plane] | trial & shade.bits[plane];
            varying_scalar |= actual
                ^ self.scratch.vector(view, operands, scalar, |registers| {
                    for lanes in operands.all() {
                        // Each register gets its own pattern, so that the difference of two is not always 0.
                        let pattern =
                            trial.rotate_left(8 * (lanes.start / (self.vector_bytes / 4)) as u32).to_le_bytes();
                        for at in lanes.bytes() {
                            registers[at] = registers[at] & !shades.bytes()[at] | pattern[at % 8] & shades.bytes()[at];
                        }
                    }
                });
            saturation_varies |= self.scratch.has_saturated() != saturates;
            let tried = &self.scratch.vectors()[result.bytes()];
            varying.iter_mut().zip(expected.iter().zip(tried)).for_each(|(all, (a, b))| *all |= a ^ b);
        }
        shades.put(result.start / 8, &varying, origin);
        self.thread.scalars.set_plane(result_slot(op), plane, varying_scalar, origin);
        if plane == UNDEFINED && saturation_varies {
            self.thread.flags.spoil(view, Sticky::Saturation, origin);
        } else if plane == UNDEFINED && saturates {
            self.thread.flags.raise(Sticky::Saturation);
        }
    }
}

/// That of a lane that the instruction uses, if there is a suspect one, and otherwise that of any.
fn origin_of(view: &View, operands: &Operands, shades: &Shades) -> Option<Origin> {
    let used = |lanes: Lanes| {
        let is_used = |lane: &usize| operands.v0.count == 0 || *lane < operands.v0.count && is_active(view, *lane);
        (0..lanes.count).filter(is_used).find_map(|lane| shades.first(lanes.lane(lane)))
    };
    let suspect = || operands.all().into_iter().filter(|lanes| shades.any(lanes.bits()));
    let is_read = |lanes: &Lanes| {
        view.op.row.flow == Flow::Accumulate || lanes.start != operands.rd.start || lanes.start == operands.rs2.start
    };
    suspect().filter(is_read).find_map(used).or_else(|| suspect().find_map(|lanes| shades.first(lanes.bits())))
}
