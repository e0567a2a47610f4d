//! The instructions that work on masks. Most take a mask 64 lanes at a time, as one word.

use kscript_isa::opcode::Mask;

use super::permute::fill;
use crate::arithmetic::lane::Lane;
use crate::hart::Core;
use crate::hart::vector::VectorUnit;
use crate::interpreter::op::Handler;
use crate::interpreter::vector::kernel::{Kernels, for_widths};
use crate::interpreter::{Op, Step};
use crate::memory::Memory;

pub fn kernels(opcode: Mask) -> Kernels {
    let at_any_width = |kernel: Handler| [Some(kernel); 4];
    match opcode {
        Mask::Vmandn => at_any_width(|core, _, op| combine(&mut core.v, op, |a, b| a & !b)),
        Mask::Vmand => at_any_width(|core, _, op| combine(&mut core.v, op, |a, b| a & b)),
        Mask::Vmor => at_any_width(|core, _, op| combine(&mut core.v, op, |a, b| a | b)),
        Mask::Vmxor => at_any_width(|core, _, op| combine(&mut core.v, op, |a, b| a ^ b)),
        Mask::Vmorn => at_any_width(|core, _, op| combine(&mut core.v, op, |a, b| a | !b)),
        Mask::Vmnand => at_any_width(|core, _, op| combine(&mut core.v, op, |a, b| !(a & b))),
        Mask::Vmnor => at_any_width(|core, _, op| combine(&mut core.v, op, |a, b| !(a | b))),
        Mask::Vmxnor => at_any_width(|core, _, op| combine(&mut core.v, op, |a, b| !(a ^ b))),
        Mask::Vcpop => at_any_width(count_set),
        Mask::Vfirst => at_any_width(find_first),
        Mask::Vmsbf => at_any_width(|core, _, op| around_first(&mut core.v, op, |bit| bit.wrapping_sub(1))),
        Mask::Vmsof => at_any_width(|core, _, op| around_first(&mut core.v, op, |bit| bit)),
        Mask::Vmsif => at_any_width(|core, _, op| around_first(&mut core.v, op, |bit| bit | bit.wrapping_sub(1))),
        Mask::Viota => for_widths!([8 16 32 64], |core, _, op| iota::<U>(&mut core.v, op)),
        Mask::Vid => {
            for_widths!([8 16 32 64], |core, _, op| fill(&mut core.v, op, 0, |_, lane| U::truncated(lane as u64)))
        }
    }
}

/// Gives the index of each word that holds lanes below `vl`, with the bits that lie in the body: from `vstart` up to
/// `vl`.
fn words(unit: &VectorUnit) -> impl Iterator<Item = (usize, u64)> + use<> {
    let (vstart, vl) = (unit.vstart, unit.vl());
    let below = |lanes: usize, word: usize| !u64::MAX.unbounded_shl(lanes.saturating_sub(64 * word) as u32);
    (0..vl.div_ceil(64)).map(move |word| (word, below(vl, word) & !below(vstart, word)))
}

/// The lanes of one word's body that `v0` does not mask off.
fn active(unit: &VectorUnit, op: &Op, word: usize, body: u64) -> u64 {
    if op.masked { body & unit.get::<u64>(0, word) } else { body }
}

/// The lanes of one word that are active and are set in `vs2`.
fn active_and_set(unit: &VectorUnit, op: &Op, word: usize, body: u64) -> u64 {
    unit.get::<u64>(op.rs2, word) & active(unit, op, word, body)
}

/// Writes the bits of `new` that are set in `active` to one word of a register.
fn write_active(unit: &mut VectorUnit, register: u8, word: usize, new: u64, active: u64) {
    unit.set(register, word, unit.get::<u64>(register, word) & !active | new & active);
}

#[inline(always)]
fn combine(unit: &mut VectorUnit, op: &Op, logic: impl Fn(u64, u64) -> u64) -> Step {
    for (word, body) in words(unit) {
        let new = logic(unit.get(op.rs2, word), unit.get(op.rs1, word));
        write_active(unit, op.rd, word, new, body);
    }
    Ok(())
}

fn count_set(core: &mut Core, _: &mut Memory, op: &Op) -> Step {
    let count: u32 = words(&core.v).map(|(word, body)| active_and_set(&core.v, op, word, body).count_ones()).sum();
    core.set_x(op.rd, count.into());
    Ok(())
}

/// Gives the number of the first active lane that is set, or -1.
fn find_first(core: &mut Core, _: &mut Memory, op: &Op) -> Step {
    let first = words(&core.v).find_map(|(word, body)| {
        let set = active_and_set(&core.v, op, word, body);
        (set != 0).then(|| 64 * word as u64 + u64::from(set.trailing_zeros()))
    });
    core.set_x(op.rd, first.unwrap_or(u64::MAX));
    Ok(())
}

/// Sets lanes by their place relative to the first active lane that is set in `vs2`.
///
/// `pattern` gives a word of the result. Its argument is that lane's bit, or 0 in the words before it. The words after
/// it become 0.
fn around_first(unit: &mut VectorUnit, op: &Op, pattern: impl Fn(u64) -> u64) -> Step {
    let mut found = false;
    for (word, body) in words(unit) {
        let set = active_and_set(unit, op, word, body);
        let lowest = set & set.wrapping_neg();
        let new = if found { 0 } else { pattern(lowest) };
        write_active(unit, op.rd, word, new, active(unit, op, word, body));
        found |= set != 0;
    }
    Ok(())
}

/// Gives each active lane the number of active lanes before it that are set in `vs2`.
fn iota<T: Lane>(unit: &mut VectorUnit, op: &Op) -> Step {
    let mut count = 0;
    for lane in 0..unit.vl() {
        if unit.is_active(op.masked, lane) {
            unit.set(op.rd, lane, T::truncated(count));
            count += u64::from(unit.bit(op.rs2, lane));
        }
    }
    Ok(())
}
