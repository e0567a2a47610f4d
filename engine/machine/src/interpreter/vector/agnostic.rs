//! The lanes that an instruction leaves agnostic. Kernels always leave them as they were.

use std::ops::Range;

use super::VectorUnit;
use super::legal::{Group, overlaps_other_width};
use crate::hart::Core;
use crate::interpreter::{Flow, Op, Operand};

/// What the instruction may overwrite, but which decides its agnostic lanes.
pub(crate) struct Before {
    mask: Vec<u8>,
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
            (Flow::Compress, _) => Some((0..unit.vl).filter(|&lane| unit.bit(op.rs1, lane)).count()),
            _ => loads_mask.then(|| unit.vl.next_multiple_of(8)),
        };
        let untouched = super::permute::lanes_below_slide(core, op);
        Self {
            mask: if op.masked && tail.is_none() { unit.bytes[..unit.vlenb].to_vec() } else { Vec::new() },
            first_lane: unit.vstart.max(untouched),
            start: if loads_mask { 8 * unit.vstart } else { unit.vstart },
            tail,
        }
    }

    /// After a fault, only the lanes below `vstart` are done, and a retry will not come back to them.
    #[inline]
    pub fn each(&self, unit: &VectorUnit, op: &Op, faulted: bool, mut visit: impl FnMut(Range<usize>, bool)) {
        let done = if faulted { unit.vstart } else { unit.vl };
        let Some(group) = Group::result(op, unit.vtype) else { return };
        // With no body, not even the tail changes. A fault-only-first load may just have cut the body away.
        if self.start >= unit.vl || op.row.flow == Flow::Store || matches!(op.row.form.rd, Operand::Whole(..)) {
            return;
        }
        let bits = 1 << (group.eew + 3);
        let is_forced = overlaps_other_width(op, group, unit.vtype);
        for register in (0..group.fields).map(|field| group.first + field * group.registers()) {
            let (start, end) = (8 * unit.offset(register), 8 * unit.offset(register + group.registers()));
            if (unit.vtype.mask_agnostic() || is_forced) && !self.mask.is_empty() {
                for lanes in super::mask_runs(&self.mask, self.first_lane..done, false) {
                    visit(start + lanes.start * bits..start + lanes.end * bits, false);
                }
            }
            let tail = start + self.tail.unwrap_or(unit.vl) * bits..end;
            // A mask's tail is agnostic whatever `vtype` says.
            if !faulted && !tail.is_empty() && (unit.vtype.tail_agnostic() || is_forced || bits == 1) {
                visit(tail, true);
            }
        }
    }

    pub fn fill(&self, core: &mut Core, op: &Op, faulted: bool) {
        let mut bytes = std::mem::replace(&mut core.v.bytes, aligned_vec::AVec::new(0).into_boxed_slice());
        self.each(&core.v, op, faulted, |bits, _| {
            let whole = bits.start.next_multiple_of(8).min(bits.end);
            (bits.start..whole)
                .chain((bits.end / 8 * 8).max(whole)..bits.end)
                .for_each(|bit| bytes[bit / 8] |= 1 << (bit % 8));
            bytes[whole / 8..bits.end / 8].fill(0xff);
        });
        core.v.bytes = bytes;
    }
}
