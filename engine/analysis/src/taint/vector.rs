//! Propagates taint through the vector instructions that do not access memory.
//!
//! Floats and comparisons taint whole lanes. Every other instruction is tried on other values of its tainted bits. This
//! module must not know what any one instruction computes.

use kscript_isa::{Floats, Flow, Operand};
use kscript_machine::observe::{Lanes, Operands, Scratch, View, mask_runs};

use super::flags::taint_flags;
use super::layout::keeps_lanes;
use super::trials::Trial;
use crate::guest::bytes::low_bytes;
use crate::guest::lanes::{active_runs, is_active};
use crate::guest::registers::Slot;
use crate::shadow::{Origin, Plane, RegisterTaints, StickyFlags, TaintMap};

/// Sets the taint of an instruction's result, apart from its agnostic bits and from NaNs among float results.
#[inline(always)]
pub fn propagate_vector(view: &View, operands: &Operands, taints: &mut RegisterTaints, scratch: &mut Scratch) {
    propagate_plane(view, operands, Plane::Undefined, taints, scratch);
    let may_read_non_finite = taints.scalars[Slot::rs1(view.op)].bits[Plane::NonFinite] != 0
        || taints.vectors.existing(Plane::NonFinite).is_some();
    // A float result is judged once the instruction has run, by `VectorFloats`.
    if may_read_non_finite && view.op.row.floats.result.is_none() {
        propagate_plane(view, operands, Plane::NonFinite, taints, scratch);
    } else {
        taints.scalars.clear_plane(Slot::rd(view.op), Plane::NonFinite);
    }
}

#[inline(always)]
fn propagate_plane(view: &View, operands: &Operands, plane: Plane, taints: &mut RegisterTaints, scratch: &mut Scratch) {
    let row = view.op.row;
    let is_scalar_clean = taints.scalars[Slot::rs1(view.op)].bits[plane] == 0;
    let map = taints.vectors.plane(plane);
    // A comparison with a NaN is no NaN, and nor is an integer that is made from one.
    let drops_taint = plane == Plane::NonFinite && (row.flow == Flow::Compare || row.floats.source.is_some());
    let are_sources_clean = drops_taint
        || !map.any(operands.v0.bits())
            && (compares_with_itself(view, operands)
                || is_scalar_clean
                    && !uses_taint(view, map, operands.rs2, false)
                    && !uses_taint(view, map, operands.rs1, true));
    if are_sources_clean && clear_written_lanes(view, operands.rd, map) {
        taints.scalars.clear_plane(Slot::rd(view.op), plane);
    } else if row.floats != Floats::default() || row.flow == Flow::Compare {
        propagate_by_lane(view, operands, plane, taints);
    } else {
        propagate_by_trial(view, operands, plane, taints, scratch);
    }
}

/// An integer's comparison with itself has only one answer, so older code sets a mask that way.
fn compares_with_itself(view: &View, Operands { rs1, rs2, .. }: &Operands) -> bool {
    view.op.row.flow == Flow::Compare && view.op.row.floats.source.is_none() && rs1.count > 0 && rs1.start == rs2.start
}

/// Says whether the lanes that an instruction uses of an operand have a tainted bit. A merge uses those whose bit in
/// `v0` is `merge_bit`.
#[inline(always)]
fn uses_taint(view: &View, map: &TaintMap, operand: Lanes, merge_bit: bool) -> bool {
    map.any(operand.bits()) && uses_tainted_lane(view, map, operand, merge_bit)
}

#[inline(never)]
fn uses_tainted_lane(view: &View, map: &TaintMap, operand: Lanes, merge_bit: bool) -> bool {
    match view.op.row.flow {
        Flow::Merge => mask_runs(view.vectors(), 0..operand.count, merge_bit).any(|run| map.any(operand.of(run))),
        Flow::Copy
        | Flow::Bitwise
        | Flow::Shift
        | Flow::Arithmetic
        | Flow::Accumulate
        | Flow::Compare
        | Flow::Float => active_runs(view, operand.count).any(|run| map.any(operand.of(run))),
        // These may move data between lanes, or have no mask, so they may use any lane.
        Flow::Carry | Flow::Reduce | Flow::Scan | Flow::SlideUp | Flow::SlideDown | Flow::Gather | Flow::Compress => {
            true
        }
        Flow::Mix | Flow::Load | Flow::Store | Flow::Atomic | Flow::Branch | Flow::Jump => true,
        Flow::Csr | Flow::Fence | Flow::System | Flow::Configure => true,
    }
}

/// Makes clean the lanes that an instruction with clean sources writes. Returns false, and does nothing, if the
/// destination has taint and it is not plain which lanes keep it.
#[inline(always)]
fn clear_written_lanes(view: &View, result: Lanes, map: &mut TaintMap) -> bool {
    if !keeps_lanes(view) {
        map.clear(result.bits());
    } else if map.any(result.bits()) {
        if view.op.row.effects.reads_destination || matches!(view.op.row.flow, Flow::SlideUp | Flow::Compress) {
            return false;
        }
        for run in active_runs(view, result.count) {
            map.clear(result.of(run));
        }
    }
    true
}

/// Taints each lane as a whole if any bit that it is made from is tainted.
#[inline(never)]
fn propagate_by_lane(view: &View, operands: &Operands, plane: Plane, taints: &mut RegisterTaints) {
    let (row, result) = (view.op.row, operands.rd);
    let element_mask = u64::MAX >> (64 - view.element_bits());
    let scalar_origin = taints.scalars[Slot::rs1(view.op)].origin_within(plane, element_mask);
    let map = taints.vectors.plane(plane);
    let mut first_origin = None;
    if row.flow == Flow::Reduce {
        let of_elements = || (0..operands.rs2.count).find_map(|lane| element_origin(view, operands, map, lane));
        first_origin = lane_origin(map, operands.rs1, 0).or_else(of_elements);
        map.fill(result.bits(), first_origin);
    } else {
        for lane in 0..result.count {
            let of_element = element_origin(view, operands, map, lane);
            if of_element.is_none() && !is_active(view, lane) {
                continue;
            }
            let of_accumulator = if row.flow == Flow::Accumulate { lane_origin(map, result, lane) } else { None };
            let origin = of_accumulator.or(of_element).or(lane_origin(map, operands.rs1, lane)).or(scalar_origin);
            map.fill(result.lane(lane), origin);
            first_origin = first_origin.or(origin);
        }
    }
    let only_classifies = row.flow == Flow::Compare && row.form.rs1 == Operand::None;
    let may_raise_exceptions = row.floats != Floats::default() && !only_classifies;
    if let Some(origin) = first_origin
        && plane == Plane::Undefined
        && may_raise_exceptions
    {
        taint_flags(view, &mut taints.flags, StickyFlags::FloatExceptions, origin);
    }
}

#[inline]
fn lane_origin(map: &TaintMap, operand: Lanes, lane: usize) -> Option<Origin> {
    if lane < operand.count { map.first_origin(operand.lane(lane)) } else { None }
}

/// Returns the origin of a lane's mask bit, or else that of its element in `vs2` if the lane is active.
#[inline]
fn element_origin(view: &View, operands: &Operands, map: &TaintMap, lane: usize) -> Option<Origin> {
    match lane_origin(map, operands.v0, lane) {
        None if is_active(view, lane) => lane_origin(map, operands.rs2, lane),
        of_mask => of_mask,
    }
}

/// Runs the instruction with other values in its tainted bits, and taints the bits of the result that change.
#[inline(never)]
fn propagate_by_trial(
    view: &View,
    operands: &Operands,
    plane: Plane,
    taints: &mut RegisterTaints,
    scratch: &mut Scratch,
) {
    let (op, result) = (view.op, operands.rd);
    let scalar = Slot::rs1(op).value(view);
    let scalar_taint = taints.scalars[Slot::rs1(op)];
    let map = taints.vectors.plane(plane);
    let origin = scalar_taint.origin(plane).or_else(|| likeliest_origin(view, operands, map)).unwrap_or_default();

    let actual_scalar = scratch.vector(view, operands, scalar, |_| ());
    let actual_bytes = scratch.vectors()[result.bytes()].to_vec();
    let saturates = scratch.has_saturated();
    let mut changed_scalar = 0;
    let mut changed_bytes = vec![0; actual_bytes.len()];
    let mut saturation_changes = false;
    for trial in Trial::for_flow(op.row.flow, op.masked) {
        if op.row.flow == Flow::Mix && changed_bytes.iter().all(|&changed| changed == u8::MAX) {
            break;
        }
        let tried_scalar = scalar & !scalar_taint.bits[plane] | trial.scalar() & scalar_taint.bits[plane];
        let prepare = |registers: &mut [u8]| put_patterns(registers, operands, map, trial);
        changed_scalar |= actual_scalar ^ scratch.vector(view, operands, tried_scalar, prepare);
        saturation_changes |= scratch.has_saturated() != saturates;
        let tried_bytes = &scratch.vectors()[result.bytes()];
        for (changed, (actual, tried)) in changed_bytes.iter_mut().zip(actual_bytes.iter().zip(tried_bytes)) {
            *changed |= actual ^ tried;
        }
    }

    map.copy_from(result.start / 8, &changed_bytes, origin);
    taints.scalars.set_plane(Slot::rd(op), plane, changed_scalar, origin);
    if plane == Plane::Undefined && saturation_changes {
        taint_flags(view, &mut taints.flags, StickyFlags::Saturation, origin);
    } else if plane == Plane::Undefined && saturates {
        taints.flags.raise(StickyFlags::Saturation);
    }
}

/// Puts a trial's patterns in the tainted bits of all the operands.
#[inline]
fn put_patterns(registers: &mut [u8], operands: &Operands, map: &TaintMap, trial: Trial) {
    let register_bits = 8 * registers.len() / 32;
    let taint = map.bytes();
    // The destination comes first, so that a source in the same registers has the last word.
    for (operand, is_second) in
        [(operands.rd, false), (operands.v0, false), (operands.rs2, false), (operands.rs1, true)]
    {
        let (bytes, register) = (operand.bytes(), operand.start / register_bits);
        for start in bytes.clone().step_by(8) {
            let pattern = trial.word(is_second, register, start / 8);
            let word = |bytes: &[u8]| u64::from_le_bytes(std::array::from_fn(|index| bytes[index]));
            let tainted = word(&taint[start..start + 8]) & low_bytes((bytes.end - start).min(8));
            let target = &mut registers[start..start + 8];
            target.copy_from_slice(&(word(target) & !tainted | pattern & tainted).to_le_bytes());
        }
    }
}

/// Returns the origin of a tainted lane that the instruction uses, or failing that of any tainted lane of an operand.
fn likeliest_origin(view: &View, operands: &Operands, map: &TaintMap) -> Option<Origin> {
    let tainted_operands = || operands.all().into_iter().filter(|operand| map.any(operand.bits()));
    let is_source = |operand: &Lanes| {
        view.op.row.effects.reads_destination
            || operand.start != operands.rd.start
            || operand.start == operands.rs2.start
    };
    let is_used = |lane: &usize| operands.v0.count == 0 || *lane < operands.v0.count && is_active(view, *lane);
    let of_used_lane =
        |operand: Lanes| (0..operand.count).filter(is_used).find_map(|lane| lane_origin(map, operand, lane));
    let of_any_lane = || tainted_operands().find_map(|operand| map.first_origin(operand.bits()));
    tainted_operands().filter(is_source).find_map(of_used_lane).or_else(of_any_lane)
}

#[cfg(test)]
mod tests {
    use crate::guest::testing::Checked;
    use crate::{Cause, Kind, Problem};

    /// Runs an instruction on `v8` and `v16`, of which the given ones are undefined and the others are zero. Says
    /// whether each of the first 32 bits of `v8` is undefined afterwards.
    fn undefined_bits(instruction: u32, [v8, v16]: [bool; 2]) -> Vec<bool> {
        const NOP: u32 = 0x13;
        let is_undefined = |bit: u32| {
            let code = [
                0xcd02_7057,                         // vsetivli zero, 4, e32, m1, ta, ma
                if v8 { NOP } else { 0x5e00_3457 },  // vmv.v.i v8, 0
                if v16 { NOP } else { 0x5e00_3857 }, // vmv.v.i v16, 0
                instruction,
                0x4280_25d7,             // vmv.x.s a1, v8
                0x4805_d593 | bit << 20, // bexti a1, a1, bit
                0x0005_8263,             // beqz a1, 1f
                0x0000_8067,             // 1: ret
            ];
            Checked::new(&code).findings() == [(Kind::Uninitialized, 6)]
        };
        (0..32).map(is_undefined).collect()
    }

    #[test]
    fn every_bit_that_is_made_from_a_secret_is_undefined() {
        const VXOR: u32 = 0x2e88_0457;
        const VAESZ: u32 = 0xa703_a477;
        const VAESEM: u32 = 0xa301_2477;
        for instruction in [VXOR, VAESZ, VAESEM] {
            for secrets in [[true, true], [true, false], [false, true]] {
                assert_eq!(undefined_bits(instruction, secrets), [true; 32], "{instruction:#x} on {secrets:?}");
            }
            assert_eq!(undefined_bits(instruction, [false, false]), [false; 32]);
        }
    }

    #[test]
    fn a_key_expansion_that_only_writes_its_destination_defines_it() {
        const VAESKF1: u32 = 0x8b00_a477;
        assert_eq!(undefined_bits(VAESKF1, [true, false]), [false; 32]);
    }

    #[test]
    fn a_reduction_over_an_agnostic_tail_has_that_tail_as_its_origin() {
        let code = [
            0xcd04_7057, // vsetivli zero, 8, e32, m1, ta, ma
            0x5e00_30d7, // vmv.v.i v1, 0
            0xcd01_f057, // vsetivli zero, 3, e32, m1, ta, ma
            0x0210_b0d7, // vadd.vi v1, v1, 1
            0x0210_a157, // vredsum.vs v2, v1, v1
            0x4220_25d7, // vmv.x.s a1, v2
            0x0005_8263, // beqz a1, 1f
            0xcd04_7057, // 1: vsetivli zero, 8, e32, m1, ta, ma
            0x0210_a157, // vredsum.vs v2, v1, v1
            0x4220_25d7, // vmv.x.s a1, v2
            0x0005_8263, // beqz a1, 2f
            0x0000_8067, // 2: ret
        ];
        let reports = Checked::new(&code).reports();
        let [report] = &reports[..] else { panic!("{reports:?}") };
        let Problem::Undefined { origin, .. } = report.problem else { panic!("{report:?}") };
        assert_eq!((report.at.time.0, origin.cause(), origin.moment().time.0), (10, Cause::Tail, 3));
    }
}
