//! The instructions that set `vl` and `vtype`.

use kscript_isa::opcode::Configure;

use crate::hart::vector::Vtype;
use crate::hart::{Core, DISCARD};
use crate::interpreter::dispatch::threaded;
use crate::interpreter::op::Threaded;
use crate::interpreter::{Op, Step};

pub fn handler(opcode: Configure) -> Threaded {
    match opcode {
        Configure::Vsetvli => threaded(|core, _, op| configure(core, op, requested(core, op), op.vtype_immediate())),
        Configure::Vsetivli => threaded(|core, _, op| configure(core, op, op.immediate(), op.vtype_immediate())),
        Configure::Vsetvl => threaded(|core, _, op| configure(core, op, requested(core, op), core.x(op.rs2))),
    }
}

/// The length that the program asks for, which the specification calls AVL. With `x0` as the source, the program asks
/// for the most, unless the destination is `x0` too, which keeps `vl`.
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
    let mut granted = requested.min(vlmax);
    // For a request between one and two times VLMAX, a device may grant anything from half the request up to VLMAX.
    if requested > vlmax && requested.div_ceil(2) < vlmax {
        if let Some(choice) = &unit.vl_choice {
            choice.record();
        }
        if unit.smallest_vl {
            granted = requested.div_ceil(2);
        }
    }
    unit.vl = granted as usize;
    unit.vstart = 0;
    core.set_x(op.rd, granted);
    Ok(())
}
