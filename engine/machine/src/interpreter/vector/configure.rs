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
        (0, DISCARD) => core.v.vl() as u64,
        (0, _) => u64::MAX,
        _ => core.x(op.rs1),
    }
}

#[inline(always)]
fn configure(core: &mut Core, op: &Op, requested: u64, vtype: u64) -> Step {
    core.v.configure(Vtype::new(vtype), requested);
    core.v.vstart = 0;
    core.set_x(op.rd, core.v.vl() as u64);
    Ok(())
}
