//! The lanes that an instruction leaves agnostic.
//!
//! The specification lets a device either keep an agnostic lane or fill it with ones. Kernels always keep it. This
//! module finds those lanes afterwards, so that a device can fill them and the checks can mark them as undefined.

use std::ops::Range;

use kscript_isa::{Flow, Operand};

use super::cross_lane::permute::lanes_below_slide;
use super::groups::{Group, overlaps_other_width};
use super::mask_runs::mask_runs;
use crate::hart::Core;
use crate::hart::vector::{VectorUnit, Vtype};
use crate::interpreter::Op;

/// Which parts of an instruction's result are agnostic under a `vtype`, if the result has such parts.
#[derive(Clone, Copy)]
pub(crate) struct Policy {
    pub result: Group,
    pub has_agnostic_tail: bool,
    pub has_agnostic_masked_lanes: bool,
}

impl Policy {
    /// Gives `None` for an instruction that writes either no vector register or whole ones.
    #[inline]
    pub fn of(op: &Op, vtype: Vtype) -> Option<Self> {
        let result = Group::result(op, vtype)?;
        if op.row.flow == Flow::Store || matches!(op.row.form.rd, Operand::Whole(..)) {
            return None;
        }
        let is_forced = overlaps_other_width(op, result, vtype);
        Some(Self {
            result,
            // A mask's tail is agnostic whatever `vtype` says.
            has_agnostic_tail: vtype.tail_agnostic() || is_forced || op.row.form.rd == Operand::Mask,
            has_agnostic_masked_lanes: op.masked && (vtype.mask_agnostic() || is_forced),
        })
    }
}

/// The state that decides an instruction's agnostic lanes, saved before the instruction can overwrite it.
pub(crate) struct Before {
    /// A copy of `v0`. It is empty if no lane of the result can be masked off.
    mask: Vec<u8>,
    /// The first lane that may be agnostic for being masked off.
    first_lane: usize,
    /// The first lane that the instruction may touch, by `vstart`.
    start: usize,
    /// Where the tail starts, if not at `vl`.
    tail: Option<usize>,
}

impl Before {
    #[inline]
    pub fn note(core: &Core, op: &Op) -> Self {
        let (unit, form) = (&core.v, op.row.form);
        let loads_mask = op.row.flow == Flow::Load && form.rd == Operand::Mask;
        let tail = match (op.row.flow, form.rd) {
            (_, Operand::First(_)) => Some(1),
            (Flow::Compress, _) => Some((0..unit.vl()).filter(|&lane| unit.bit(op.rs1, lane)).count()),
            _ => loads_mask.then(|| unit.vl().next_multiple_of(8)),
        };
        let untouched = lanes_below_slide(core, op);
        Self {
            mask: if op.masked && tail.is_none() { unit.bytes[..unit.vlenb()].to_vec() } else { Vec::new() },
            first_lane: unit.vstart.max(untouched),
            start: if loads_mask { 8 * unit.vstart } else { unit.vstart },
            tail,
        }
    }

    /// Calls `visit` with each run of agnostic bits, counted through all the registers, and with whether the run is a
    /// tail.
    ///
    /// After a fault, only the lanes below `vstart` are done, and a retry will not come back to them.
    #[inline]
    pub fn each(&self, unit: &VectorUnit, op: &Op, faulted: bool, mut visit: impl FnMut(Range<usize>, bool)) {
        let done = if faulted { unit.vstart } else { unit.vl() };
        let Some(policy @ Policy { result: group, .. }) = Policy::of(op, unit.vtype()) else { return };
        // With no body, not even the tail changes. A fault-only-first load may just have cut the body away.
        if self.start >= unit.vl() {
            return;
        }
        let bits = 1 << (group.eew + 3);
        for register in (0..group.fields).map(|field| group.first + field * group.registers()) {
            let (start, end) = (8 * unit.offset(register), 8 * unit.offset(register + group.registers()));
            if policy.has_agnostic_masked_lanes && !self.mask.is_empty() {
                for lanes in mask_runs(&self.mask, self.first_lane..done, false) {
                    visit(start + lanes.start * bits..start + lanes.end * bits, false);
                }
            }
            let tail = start + self.tail.unwrap_or(unit.vl()) * bits..end;
            if !faulted && !tail.is_empty() && policy.has_agnostic_tail {
                visit(tail, true);
            }
        }
    }

    pub fn fill_with_ones(&self, core: &mut Core, op: &Op, faulted: bool) {
        // The registers are taken out for the while, because `each` borrows the rest of the unit.
        let mut bytes = std::mem::replace(&mut core.v.bytes, aligned_vec::AVec::new(0).into_boxed_slice());
        self.each(&core.v, op, faulted, |bits, is_tail| {
            if core.v.agnostic.fills(is_tail) {
                set_bits(&mut bytes, bits);
            }
        });
        core.v.bytes = bytes;
    }
}

fn set_bits(bytes: &mut [u8], bits: Range<usize>) {
    // The bits from `first_whole` to `last_whole` make up whole bytes.
    let first_whole = bits.start.next_multiple_of(8).min(bits.end);
    let last_whole = (bits.end / 8 * 8).max(first_whole);
    for bit in (bits.start..first_whole).chain(last_whole..bits.end) {
        bytes[bit / 8] |= 1 << (bit % 8);
    }
    bytes[first_whole / 8..last_whole / 8].fill(0xff);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_run_of_bits_is_set_and_no_other_bit() {
        for end in 0..=32 {
            for start in 0..=end {
                let mut bytes = [0; 4];
                set_bits(&mut bytes, start..end);
                assert_eq!(u64::from(u32::from_le_bytes(bytes)), (1 << end) - (1 << start), "{start}..{end}");
            }
        }
    }
}
