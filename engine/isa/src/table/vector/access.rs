//! The rows of the vector loads and stores.

use super::family::LANES;
use crate::encoding::major;
use crate::opcode::{Addressing, Vector};
use crate::{Encoding, Flow, Form, Operand, Row, Width, Xlen};

/// The values of the `mop` field, which says how the elements are addressed.
const UNIT_STRIDE: u32 = 0;
const UNORDERED: u32 = 1;
const STRIDED: u32 = 2;
const ORDERED: u32 = 3;

pub(super) fn declare(rows: &mut Vec<Row>, xlen: Xlen) {
    one_direction(rows, xlen, false);
    one_direction(rows, xlen, true);
}

fn one_direction(rows: &mut Vec<Row>, xlen: Xlen, is_store: bool) {
    use Addressing::*;
    let (prefix, major, flow) =
        if is_store { ("vs", major::STORE_FP, Flow::Store) } else { ("vl", major::LOAD_FP, Flow::Load) };
    let mut add = |addressing, name: String, encoding, form| {
        let opcode = if is_store { Vector::Store(addressing) } else { Vector::Load(addressing) };
        rows.push(Row::new(opcode, format!("{prefix}{name}.v"), encoding, form, flow));
    };
    // `size` is the logarithm of the bytes in an element or, for an indexed access, in an index.
    let encoding = |size: u8, fields: u8, mop| {
        let width = if size == 0 { 0 } else { 4 + u32::from(size) };
        Encoding::major(major).funct3(width).field(26, 3, mop).field(29, 3, u32::from(fields) - 1)
    };

    for size in 0..4 {
        let bits = 8 << size;
        let sized = Operand::Lanes(Width::Fixed(size));
        for fields in 1..=8 {
            let seg = if fields == 1 { String::new() } else { format!("seg{fields}") };
            let encoding = |mop| encoding(size, fields, mop);
            let form = |data, rs2| Form { fields, ..Form::new(data, Operand::X, rs2) };

            // The `rs2` field tells the kinds of unit-stride access apart.
            add(UnitStride, format!("{seg}e{bits}"), encoding(UNIT_STRIDE).rs2(0), form(sized, Operand::None));
            add(Strided, format!("s{seg}e{bits}"), encoding(STRIDED), form(sized, Operand::X));
            if bits <= xlen.bits() {
                add(IndexedUnordered, format!("ux{seg}ei{bits}"), encoding(UNORDERED), form(LANES, sized));
                add(IndexedOrdered, format!("ox{seg}ei{bits}"), encoding(ORDERED), form(LANES, sized));
            }
            if !is_store {
                let name = format!("{seg}e{bits}ff");
                add(FaultOnlyFirst, name, encoding(UNIT_STRIDE).rs2(0x10), form(sized, Operand::None));
            }
            // Here `fields` counts whole registers. A store has no element width, and is encoded as one of bytes.
            if fields.is_power_of_two() && (!is_store || size == 0) {
                let name = if is_store { format!("{fields}r") } else { format!("{fields}re{bits}") };
                let form = Form::new(Operand::Whole(fields, Width::Fixed(size)), Operand::X, Operand::None);
                add(WholeRegisters, name, encoding(UNIT_STRIDE).rs2(8).unmasked(), form);
            }
        }
    }
    let form = Form::new(Operand::Mask, Operand::X, Operand::None);
    add(Mask, "m".into(), encoding(0, 1, UNIT_STRIDE).rs2(0x0b).unmasked(), form);
}
