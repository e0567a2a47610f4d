//! The rows of fences, environment calls and Zicsr.

use super::Operand::{None, X};
use super::{Encoding, Exit, Flow, Form, Immediate, Op, Step, Table};
use crate::hart::Core;

pub(super) fn declare(table: &mut Table) {
    let bare = Form::new(None, None, None);
    // Memory is sequentially consistent, and a store to code takes effect at once.
    table.scalar("fence", Encoding::opcode(0x0f).funct3(0), bare, Flow::Fence, |_, _, _| Ok(()));
    table.scalar("fence.i", Encoding::opcode(0x0f).funct3(1), bare, Flow::Fence, |_, _, _| Ok(()));
    let exactly = |bits| Encoding { mask: u32::MAX, bits };
    for (name, bits) in [("ecall", 0x0000_0073), ("ebreak", 0x0010_0073), ("mret", 0x3020_0073), ("wfi", 0x1050_0073)] {
        table.scalar(name, exactly(bits), bare, Flow::System, |_, _, _| Err(Exit::Call));
    }

    macro_rules! rows {
        (|$old:ident, $operand:ident| $($name:literal $funct3:literal, $always_writes:literal: $new:expr;)*) => {$(
            let encoding = |funct3| Encoding::opcode(0x73).funct3(funct3);
            table.scalar($name, encoding($funct3), Form::new(X, X, None), Flow::Csr, |core, _, op| {
                let $operand = core.x(op.rs1);
                access(core, op, $always_writes, |$old| $new)
            });
            let form = Form::new(X, None, None).with(Immediate::Unsigned5);
            table.scalar(concat!($name, "i"), encoding($funct3 + 4), form, Flow::Csr, |core, _, op| {
                let $operand = op.immediate();
                access(core, op, $always_writes, |$old| $new)
            });
        )*};
    }
    rows! { |_old, operand|
        "csrrw" 1, true: operand;
        "csrrs" 2, false: _old | operand;
        "csrrc" 3, false: _old & !operand;
    }
}

#[inline(always)]
fn access(core: &mut Core, op: &Op, always_writes: bool, new: impl FnOnce(u64) -> u64) -> Step {
    let number = (op.word >> 20) as u16;
    let retired = core.retired.wrapping_add(op.index.into());
    let old = core.csr(number, retired).ok_or_else(|| op.illegal(core, "the device has no such CSR"))?;
    if (always_writes || op.rs1 != 0) && core.set_csr(number, new(old), retired + 1).is_none() {
        return Err(op.illegal(core, "the CSR is read-only"));
    }
    core.set_x(op.rd, old);
    Ok(())
}
