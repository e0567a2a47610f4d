//! Propagates taint through the scalar instructions that neither do float arithmetic nor access memory.
//!
//! A bit of the result is tainted only if a trial shows that it changes, so there is never a false alarm. This module
//! must not know what any one instruction computes.

use kscript_isa::{Flow, Operand};
use kscript_machine::observe::{Scratch, View};

use super::trials::{NOISE_TRIALS, noise};
use crate::guest::TRIAL_PATTERNS;
use crate::guest::registers::Slot;
use crate::shadow::{Plane, ScalarTaints, Taint};

/// The bits of the result of `fclass`.
const CLASS_BITS: u64 = 0x3ff;

/// Sets the taint of the result of an instruction that has a tainted operand.
#[inline(never)]
pub fn propagate_integer(view: &View, scalars: &mut ScalarTaints, scratch: &mut Scratch) {
    let op = view.op;
    let mut result = Taint::default();
    for plane in Plane::BOTH {
        let Some(origin) = scalars[Slot::rs1(op)].origin(plane).or(scalars[Slot::rs2(op)].origin(plane)) else {
            continue;
        };
        let compares_floats = op.row.floats.source.is_some();
        result.origins[plane] = origin;
        let is_comparison = op.row.flow == Flow::Compare;
        result.bits[plane] = if is_comparison && plane == Plane::NonFinite {
            // A comparison with a NaN is no NaN.
            0
        } else if is_comparison && compares_floats {
            if op.row.form.rs2 == Operand::None { CLASS_BITS } else { 1 }
        } else {
            dependent_bits(view, scalars, plane, scratch)
        };
    }
    scalars.set(Slot::rd(op), result);
}

/// Returns the bits of the result that depend on the operands' tainted bits in a plane. A branch's result is whether it
/// is taken.
#[inline(never)]
pub fn dependent_bits(view: &View, scalars: &ScalarTaints, plane: Plane, scratch: &mut Scratch) -> u64 {
    let slots = [Slot::rs1(view.op), Slot::rs2(view.op)];
    let [first, second] = slots.map(|slot| slot.value(view));
    let [first_taint, second_taint] = slots.map(|slot| scalars[slot].bits[plane]);
    if first_taint | second_taint == 0 {
        return 0;
    }
    let actual = scratch.scalar(view, [first, second]);
    // Each trial is a pair of patterns for the two operands' tainted bits.
    let mut changed_by = |trials: &[(u64, u64)]| {
        let mut changed = 0;
        for &(first_pattern, second_pattern) in trials {
            let first = first & !first_taint | first_pattern & first_taint;
            let second = second & !second_taint | second_pattern & second_taint;
            changed |= actual ^ scratch.scalar(view, [first, second]);
        }
        changed
    };
    // Some kinds of flow have their own trials, in place of the general ones below.
    let flow = view.op.row.flow;
    if matches!(flow, Flow::Copy | Flow::Shift | Flow::Gather) && second_taint == 0 {
        return changed_by(&[(0, 0), (!0, 0)]);
    }
    if flow == Flow::Bitwise {
        return changed_by(&[(0, 0), (0, !0), (!0, 0), (!0, !0)]);
    }
    if flow == Flow::Gather {
        // Every index is tried in every place, whether the elements have four bits or eight.
        let indices = (0..16).flat_map(|index| [index * 0x1111_1111_1111_1111, index * 0x0101_0101_0101_0101]);
        return indices.fold(0, |changed, indices| changed | changed_by(&[(0, indices), (!0, indices)]));
    }
    if flow == Flow::Mix {
        let mut changed = changed_by(&[(0, 0), (!0, !0)]);
        for trial in 0..NOISE_TRIALS {
            if changed == u64::MAX {
                break;
            }
            changed |= changed_by(&[(noise(trial, 0), noise(trial, 1))]);
        }
        return changed;
    }
    // Two values are equal only if each takes the other's bits, which no fixed pattern would find.
    let other = if slots[1] == Slot::ABSENT { view.op.immediate() } else { second };
    let equalising = [(other, second), (other, first), (other & !second_taint, first & !first_taint)];
    let opposite = TRIAL_PATTERNS.map(|pattern| (pattern, !pattern));
    changed_by(&opposite) | changed_by(&[(0, 0), (!0, !0)]) | changed_by(&equalising)
}

#[cfg(test)]
mod tests {
    use crate::Kind;
    use crate::guest::testing::Checked;

    /// Runs an instruction from `a1`, of which only the low byte is undefined, to `a2`. Gives the undefined bits.
    fn undefined_bits(instruction: u32) -> u64 {
        let is_undefined = |bit: &u32| {
            let code = [
                0xff01_0113, // addi sp, sp, -16
                0x0001_4583, // lbu a1, 0(sp)
                0xf000_0693, // li a3, -256
                instruction,
                0x4806_5613 | bit << 20, // bexti a2, a2, bit
                0x0006_0263,             // beqz a2, 1f
                0x0101_0113,             // 1: addi sp, sp, 16
                0x0000_8067,             // ret
            ];
            !Checked::new(&code).findings().is_empty()
        };
        (0..64).filter(is_undefined).map(|bit| 1 << bit).sum()
    }

    #[test]
    fn a_secret_byte_reaches_just_the_bits_that_are_made_from_it() {
        assert_eq!(undefined_bits(0x32d5_8633), 0xff, "aes64es a2, a1, a3");
        assert_eq!(undefined_bits(0x36d5_8633), 0xffff_ffff, "aes64esm a2, a1, a3");
        assert_eq!(undefined_bits(0x1085_9613), 0xff | 0xff << 9 | 0xff << 17, "sm3p0 a2, a1");
        assert_eq!(undefined_bits(0x28b6_c633), 0xff, "xperm8 a2, a3, a1");
    }

    #[test]
    fn only_a_branch_that_the_undefined_bits_can_turn_is_reported() {
        // Only the low byte of `a1` is undefined.
        let code = [
            0xff01_0113, // addi sp, sp, -16
            0x0001_4583, // lbu a1, 0(sp)
            0x1005_f613, // andi a2, a1, 0x100
            0x0006_0263, // beqz a2, 1f
            0x1000_0613, // 1: li a2, 256
            0x00c5_e263, // bltu a1, a2, 2f
            0x04d0_0613, // 2: li a2, 77
            0x00c5_8263, // beq a1, a2, 3f
            0x0101_0113, // 3: addi sp, sp, 16
            0x0000_8067, // ret
        ];
        assert_eq!(Checked::new(&code).findings(), [(Kind::Uninitialized, 7)]);
    }
}
