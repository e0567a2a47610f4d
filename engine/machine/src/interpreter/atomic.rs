//! The rows of the A extension. Cores take turns on one host thread, so every ordering is already kept.

use super::Operand::{None, X};
use super::{Encoding, Exit, Flow, Form, Op, Table};
use crate::hart::Core;
use crate::interpreter::lane::Lane;
use crate::{Access, Address, Fault, Xlen};

pub(super) fn declare(table: &mut Table, xlen: Xlen) {
    sized::<i32>(table, "w", 2);
    if xlen == Xlen::Rv64 {
        sized::<i64>(table, "d", 3);
    }
}

fn aligned<T>(core: &Core, op: &Op) -> Result<u64, Exit> {
    let (address, size) = (core.x_unsigned(op.rs1), size_of::<T>() as u64);
    if address % size == 0 {
        Ok(address)
    } else {
        Err(Exit::Fault(Box::new(Fault::MisalignedAtomic { address: Address(address), size })))
    }
}

/// `T` is signed, so both operands are sign-extended, which keeps their unsigned order too.
fn sized<T: Lane>(table: &mut Table, suffix: &str, funct3: u32) {
    let encoding = |funct5| Encoding::opcode(0x2f).funct3(funct3).with(27, 5, funct5);
    let form = |rs2| Form::new(X, X, rs2).moving(size_of::<T>());
    table.scalar(format!("lr.{suffix}"), encoding(0x02).rs2(0), form(None), Flow::Atomic, |core, memory, op| {
        let address = aligned::<T>(core, op)?;
        core.set_x(op.rd, memory.load::<T>(address)?.extended());
        core.reservation = Some(address);
        memory.finish()
    });
    table.scalar(format!("sc.{suffix}"), encoding(0x03), form(X), Flow::Atomic, |core, memory, op| {
        let address = aligned::<T>(core, op)?;
        let reserved = core.reservation == Some(address);
        if reserved {
            memory.store(address, T::truncated(core.x(op.rs2)))?;
        }
        core.reservation = Option::None;
        core.set_x(op.rd, (!reserved).into());
        memory.finish()
    });
    macro_rules! rows {
        (|$old:ident, $operand:ident| $($name:literal $funct5:literal: $new:expr;)*) => {$(
            table.scalar(format!("{}.{suffix}", $name), encoding($funct5), form(X), Flow::Atomic, |core, memory, op| {
                let address = aligned::<T>(core, op)?;
                memory.check(Access::Write, address, size_of::<T>() as u64).map_err(Box::new)?;
                let ($old, $operand) = (memory.load::<T>(address)?.extended(), T::truncated(core.x(op.rs2)).extended());
                memory.store(address, T::truncated($new))?;
                core.set_x(op.rd, $old);
                memory.finish()
            });
        )*};
    }
    rows! { |old, operand|
        "amoadd" 0x00: old.wrapping_add(operand);
        "amoswap" 0x01: operand;
        "amoxor" 0x04: old ^ operand;
        "amoor" 0x08: old | operand;
        "amoand" 0x0c: old & operand;
        "amomin" 0x10: (old as i64).min(operand as i64) as u64;
        "amomax" 0x14: (old as i64).max(operand as i64) as u64;
        "amominu" 0x18: old.min(operand);
        "amomaxu" 0x1c: old.max(operand);
    }
}
