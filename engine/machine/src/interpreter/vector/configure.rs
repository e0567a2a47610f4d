//! The instructions that set `vl` and `vtype`.

use kscript_isa::opcode::Configure;

use crate::hart::vector::Vtype;
use crate::hart::{Core, DISCARD};
use crate::interpreter::dispatch::threaded;
use crate::interpreter::op::Threaded;
use crate::interpreter::{Op, Specialized, Step};

pub fn handler(opcode: Configure) -> Threaded {
    of::<false>(opcode)
}

/// Gives a handler that also records that its instruction has run.
pub fn recording_handler(opcode: Configure) -> Threaded {
    of::<true>(opcode)
}

fn of<const RECORDS: bool>(opcode: Configure) -> Threaded {
    match opcode {
        Configure::Vsetvli => {
            threaded(|core, _, op| configure::<RECORDS>(core, op, requested(core, op), op.vtype_immediate()))
        }
        Configure::Vsetivli => {
            threaded(|core, _, op| configure::<RECORDS>(core, op, op.immediate(), op.vtype_immediate()))
        }
        Configure::Vsetvl => {
            threaded(|core, _, op| configure::<RECORDS>(core, op, requested(core, op), core.x(op.rs2)))
        }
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
fn configure<const RECORDS: bool>(core: &mut Core, op: &Op, requested: u64, vtype: u64) -> Step {
    // The `vtype` in the instruction's cache has no other use, so it remembers that the record has been made.
    if RECORDS
        && op.specialized.get().vtype().is_none()
        && let Some(uses) = &core.v.uses
    {
        uses.record(op.pc);
        op.specialized.set(Specialized { vtype: Vtype::ILLEGAL, ..Specialized::NONE });
    }
    core.v.configure(Vtype::new(vtype).within(core.features.elen), requested);
    op.count_length(core.v.vl());
    core.v.vstart = 0;
    core.set_x(op.rd, core.v.vl() as u64);
    Ok(())
}
