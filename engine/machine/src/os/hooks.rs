//! Serves the instructions that a hook has taken over, and the accesses to a hook's peripheral.
//!
//! Each becomes one or two requests to whoever plays the hook. This module knows nothing of the script that answers.

use kscript_isa::opcode::Csr;
use kscript_isa::{Decoded, Opcode, Operand, decode};

use super::context::{Completion, Context, Served};
use super::host::{HookAccess, Request};
use crate::base::Fault;
use crate::devices::{Hook, Hooks};
use crate::hart::{Register, boxing};

/// Serves an instruction through its hook. It gives `None` if no hook takes the instruction.
pub(super) fn serve_instruction(cx: &mut Context, hooks: &Hooks, bits: u32) -> Option<Served<Completion>> {
    let (index, hook) = hooks.for_instruction(bits)?;
    if let Hook::Csr(_) = hook
        && let Some(instruction) = decode(cx.xlen(), bits)
        && let Opcode::Csr(opcode) = instruction.row.opcode
    {
        return Some(access_csr(cx, index, opcode, &instruction));
    }
    Some(execute(cx, index, bits))
}

/// Serves the access that raised a fault through a peripheral. It gives `None` if the access is to no peripheral.
pub(super) fn serve_peripheral(
    cx: &mut Context,
    hooks: &Hooks,
    bits: u32,
    fault: &Fault,
) -> Option<Served<Completion>> {
    let &Fault::Unmapped { address, size, .. } = fault else { return None };
    let (index, offset) = hooks.for_address(address)?;
    let is_scalar_access = |decoded: &Decoded| {
        matches!(decoded.row.opcode, Opcode::Load(_) | Opcode::Store(_)) && decoded.row.form.bytes <= 8
    };
    Some(match decode(cx.xlen(), bits).filter(is_scalar_access) {
        Some(instruction) => access_peripheral(cx, index, &instruction, offset, size),
        None => Err(Fault::Peripheral(address).into()),
    })
}

/// Pairs an integer register with its new value, unless it is `x0`.
fn integer_result(rd: u8, value: u64) -> Option<(Register, u64)> {
    (rd != 0).then_some((Register::X(rd), value))
}

/// Serves an instruction whose whole meaning is the hook's.
fn execute(cx: &mut Context, hook: usize, word: u32) -> Served<Completion> {
    let answer = cx.ask(Request::Hook(hook, HookAccess::Execute { word }))?;
    // A custom instruction has no row, but has its `rd` field where the standard ones do.
    let rd = kscript_isa::field::rd(word);
    let result = answer.value.and_then(|value| integer_result(rd, value as u64));
    Ok(Completion::Effects { effects: answer.effects, result })
}

/// Serves a Zicsr instruction. As the specification has it, `csrrw` into `x0` does not read, and the others do not
/// write if their source is `x0`.
fn access_csr(cx: &mut Context, hook: usize, opcode: Csr, instruction: &Decoded) -> Served<Completion> {
    let Decoded { rd, rs1, .. } = *instruction;
    let is_swap = matches!(opcode, Csr::Csrrw | Csr::Csrrwi);
    let operand = match opcode {
        Csr::Csrrw | Csr::Csrrs | Csr::Csrrc => cx.core().x(rs1),
        Csr::Csrrwi | Csr::Csrrsi | Csr::Csrrci => rs1.into(),
    };
    let size = cx.xlen().bytes() as u64;

    let mut effects = Vec::new();
    let mut old = 0;
    if !is_swap || rd != 0 {
        let answer = cx.ask(Request::Hook(hook, HookAccess::Read { offset: 0, size }))?;
        old = answer.value.unwrap_or(0) as u64;
        effects.extend(answer.effects);
    }
    if is_swap || rs1 != 0 {
        let value = cx.xlen().unsigned(match opcode {
            Csr::Csrrw | Csr::Csrrwi => operand,
            Csr::Csrrs | Csr::Csrrsi => old | operand,
            Csr::Csrrc | Csr::Csrrci => old & !operand,
        });
        effects.extend(cx.ask(Request::Hook(hook, HookAccess::Write { offset: 0, size, value }))?.effects);
    }
    Ok(Completion::Effects { effects, result: integer_result(rd, old) })
}

/// Serves a scalar load or store of `size` bytes, at an offset into a peripheral.
fn access_peripheral(
    cx: &mut Context,
    hook: usize,
    instruction: &Decoded,
    offset: u64,
    size: u64,
) -> Served<Completion> {
    let Decoded { row, rd, rs2, .. } = *instruction;
    let unused_bits = 64 - 8 * size;
    let zero_extend = |value: u64| value << unused_bits >> unused_bits;
    let sign_extend = |value: u64| ((value << unused_bits) as i64 >> unused_bits) as u64;

    let access = match row.form.rs2 {
        Operand::X => HookAccess::Write { offset, size, value: zero_extend(cx.core().x(rs2)) },
        Operand::F => HookAccess::Write { offset, size, value: zero_extend(cx.core().f[usize::from(rs2)]) },
        _ => HookAccess::Read { offset, size },
    };
    let answer = cx.ask(Request::Hook(hook, access))?;
    let loaded = answer.value.unwrap_or(0) as u64;
    let result = match row.form.rd {
        Operand::X if row.effects.zero_extends => integer_result(rd, zero_extend(loaded)),
        Operand::X => integer_result(rd, sign_extend(loaded)),
        Operand::F => Some((Register::F(rd), zero_extend(loaded) | boxing(8 * size as u32))),
        _ => None,
    };
    Ok(Completion::Effects { effects: answer.effects, result })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::{Access, Address};
    use crate::os::Unserved;
    use crate::os::testing::Bench;

    fn only(hook: Hook) -> Hooks {
        let mut hooks = Hooks::default();
        hooks.add(hook);
        hooks
    }

    fn giving(register: Register, value: u64) -> Option<Served<Completion>> {
        Some(Ok(Completion::Effects { effects: Vec::new(), result: Some((register, value)) }))
    }

    #[test]
    fn setting_bits_of_a_hooked_csr_asks_for_a_read_and_then_a_write() {
        const CSRRSI_A0_0X7C0_1: u32 = 0x7c00_e573;
        let hooks = only(Hook::Csr(0x7c0));
        let mut bench = Bench::new();
        let accesses = [HookAccess::Read { offset: 0, size: 8 }, HookAccess::Write { offset: 0, size: 8, value: 0x11 }];
        for access in accesses {
            let served = serve_instruction(&mut bench.context(), &hooks, CSRRSI_A0_0X7C0_1);
            assert_eq!(served, Some(Err(Unserved::Request(Request::Hook(0, access)))));
            bench.answer(0x10, b"");
        }
        assert_eq!(serve_instruction(&mut bench.context(), &hooks, CSRRSI_A0_0X7C0_1), giving(Register::X(10), 0x10));
    }

    #[test]
    fn a_load_from_a_peripheral_is_extended_as_its_instruction_says() {
        const LW_A0: u32 = 0x0005_a503;
        const LWU_A0: u32 = 0x0005_e503;
        const FLW_FA0: u32 = 0x0005_a507;
        const LR_W_A0: u32 = 0x1005_a52f;
        let address = Address(0x4000);
        let hooks = only(Hook::Peripheral { start: address, size: 4 });
        let fault = Fault::Unmapped { access: Access::Read, address, size: 4 };
        let mut bench = Bench::new();
        bench.answer(0x7_8000_0001, b"");
        let mut load = |bits| serve_peripheral(&mut bench.context(), &hooks, bits, &fault);
        assert_eq!(load(LW_A0), giving(Register::X(10), 0xffff_ffff_8000_0001));
        assert_eq!(load(LWU_A0), giving(Register::X(10), 0x8000_0001));
        assert_eq!(load(FLW_FA0), giving(Register::F(10), 0xffff_ffff_8000_0001));
        assert_eq!(load(LR_W_A0), Some(Err(Fault::Peripheral(address).into())));
    }
}
