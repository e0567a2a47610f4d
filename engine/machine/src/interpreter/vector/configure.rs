//! The rows that set `vl` and `vtype`.

use super::unit::Vtype;
use crate::VlChoice;
use crate::hart::{Core, DISCARD};
use crate::interpreter::Operand::{None, X};
use crate::interpreter::{Encoding, Flow, Form, Immediate, Op, Step, Table};

pub(super) fn declare(table: &mut Table) {
    let encoding = Encoding::opcode(0x57).funct3(7);
    table.scalar("vsetvli", encoding.with(31, 1, 0), Form::new(X, X, None), Flow::Configure, |core, _, op| {
        configure(core, op, requested(core, op), (op.word >> 20).into())
    });
    let form = Form::new(X, None, None).with(Immediate::Unsigned5);
    table.scalar("vsetivli", encoding.with(30, 2, 3), form, Flow::Configure, |core, _, op| {
        configure(core, op, op.immediate(), (op.word >> 20 & 0x3ff).into())
    });
    table.scalar("vsetvl", encoding.funct7(0x40), Form::new(X, X, X), Flow::Configure, |core, _, op| {
        configure(core, op, requested(core, op), core.x(op.rs2))
    });
}

#[inline(always)]
fn requested(core: &Core, op: &Op) -> u64 {
    match (op.rs1, op.rd) {
        (0, DISCARD) => core.v.vl as u64,
        (0, _) => u64::MAX,
        _ => core.x(op.rs1),
    }
}

#[inline(always)]
fn configure(core: &mut Core, op: &Op, requested: u64, vtype: u64) -> Step {
    let unit = &mut core.v;
    unit.vtype = Vtype::new(vtype);
    let vlmax = if unit.vtype == Vtype::ILLEGAL { 0 } else { unit.vlmax() as u64 };
    // Between one and two times VLMAX, the specification allows anything from half the request up.
    let mut granted = requested.min(vlmax);
    if requested > vlmax && requested.div_ceil(2) < vlmax {
        unit.vl_choice.iter().for_each(VlChoice::record);
        if unit.smallest_vl {
            granted = requested.div_ceil(2);
        }
    }
    unit.vl = granted as usize;
    unit.vstart = 0;
    core.set_x(op.rd, core.v.vl as u64);
    Ok(())
}
