//! The rows that work on masks.

use super::{LANES, LaneKind, Space, VectorUnit};
use crate::interpreter::Operand::{self, Mask, X};
use crate::interpreter::lane::Lane;
use crate::interpreter::{Flow, Form, Handler, Op, Step, Table};

/// For each 64 lanes up to `vl`, their index and which of them lie in the body.
fn words(unit: &VectorUnit) -> impl Iterator<Item = (usize, u64)> + use<> {
    let (vstart, vl) = (unit.vstart, unit.vl);
    let below = |lanes: usize, word: usize| !u64::MAX.unbounded_shl(lanes.saturating_sub(64 * word) as u32);
    (0..vl.div_ceil(64)).map(move |word| (word, below(vl, word) & !below(vstart, word)))
}

/// The active set bits of `vs2` in one word.
fn selected(unit: &VectorUnit, op: &Op, word: usize, body: u64) -> u64 {
    unit.get::<u64>(op.rs2, word) & active(unit, op, word, body)
}

fn active(unit: &VectorUnit, op: &Op, word: usize, body: u64) -> u64 {
    if op.masked { body & unit.get::<u64>(0, word) } else { body }
}

fn merge(unit: &mut VectorUnit, register: u8, word: usize, new: u64, active: u64) {
    unit.set(register, word, unit.get::<u64>(register, word) & !active | new & active);
}

/// `pattern` makes the result from the first active set bit of `vs2`, for the words up to the one that has it.
fn around_first(unit: &mut VectorUnit, op: &Op, pattern: impl Fn(u64) -> u64) -> Step {
    let mut found = false;
    for (word, body) in words(unit) {
        let set = selected(unit, op, word, body);
        let new = if found { 0 } else { pattern(set & set.wrapping_neg()) };
        merge(unit, op.rd, word, new, active(unit, op, word, body));
        found |= set != 0;
    }
    Ok(())
}

pub(super) fn declare(table: &mut Table) {
    let mut row = |name: &str, encoding, form, flow, kernel: Handler| {
        table.vector(name, encoding, form, flow, [Some(kernel); 4], LaneKind::Mask);
    };
    macro_rules! logic {
        (|$a:ident, $b:ident| $($name:literal $funct6:literal: $result:expr;)*) => {$(
            let encoding = Space::Multiply.vector($funct6).unmasked();
            row($name, encoding, Form::new(Mask, Mask, Mask), Flow::Bitwise, |core, _, op| {
                for (word, body) in words(&core.v) {
                    let ($a, $b): (u64, u64) = (core.v.get(op.rs2, word), core.v.get(op.rs1, word));
                    merge(&mut core.v, op.rd, word, $result, body);
                }
                Ok(())
            });
        )*};
    }
    logic! { |a, b|
        "vmandn.mm" 0x18: a & !b;
        "vmand.mm" 0x19: a & b;
        "vmor.mm" 0x1a: a | b;
        "vmxor.mm" 0x1b: a ^ b;
        "vmorn.mm" 0x1c: a | !b;
        "vmnand.mm" 0x1d: !(a & b);
        "vmnor.mm" 0x1e: !(a | b);
        "vmxnor.mm" 0x1f: !(a ^ b);
    }

    let (to_scalar, form) = (Space::Multiply.vector(0x10), Form::new(X, Operand::None, Mask));
    row("vcpop.m", to_scalar.rs1(0x10), form, Flow::Reduce, |core, _, op| {
        let count: u32 = words(&core.v).map(|(word, body)| selected(&core.v, op, word, body).count_ones()).sum();
        core.set_x(op.rd, count.into());
        Ok(())
    });
    row("vfirst.m", to_scalar.rs1(0x11), form, Flow::Reduce, |core, _, op| {
        let first =
            words(&core.v).map(|(word, body)| (word, selected(&core.v, op, word, body))).find(|&(_, set)| set != 0);
        core.set_x(op.rd, first.map_or(u64::MAX, |(word, set)| 64 * word as u64 + u64::from(set.trailing_zeros())));
        Ok(())
    });

    let (scan, form) = (Space::Multiply.vector(0x14), Form::new(Mask, Operand::None, Mask));
    row("vmsbf.m", scan.rs1(1), form, Flow::Scan, |core, _, op| {
        around_first(&mut core.v, op, |bit| bit.wrapping_sub(1))
    });
    row("vmsof.m", scan.rs1(2), form, Flow::Scan, |core, _, op| around_first(&mut core.v, op, |bit| bit));
    row("vmsif.m", scan.rs1(3), form, Flow::Scan, |core, _, op| {
        around_first(&mut core.v, op, |bit| bit | bit.wrapping_sub(1))
    });

    let iota = for_widths!([8 16 32 64] |core, _, op| {
        let mut count = 0;
        for lane in 0..core.v.vl {
            if core.v.is_active(op.masked, lane) {
                core.v.set(op.rd, lane, U::truncated(count));
                count += u64::from(core.v.bit(op.rs2, lane));
            }
        }
        Ok(())
    });
    table.vector(
        "viota.m",
        scan.rs1(0x10),
        Form::new(LANES, Operand::None, Mask),
        Flow::Scan,
        iota,
        LaneKind::Unsigned,
    );
    let index = for_widths!([8 16 32 64] |core, _, op| {
        super::permute::fill(&mut core.v, op, 0, |_, lane| U::truncated(lane as u64))
    });
    table.vector(
        "vid.v",
        scan.rs1(0x11).rs2(0),
        Form::new(LANES, Operand::None, Operand::None),
        Flow::Copy,
        index,
        LaneKind::Unsigned,
    );
}
