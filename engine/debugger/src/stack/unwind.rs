//! Finds a call's caller, and the registers as the caller had them.
//!
//! It tries the code of an epilogue, then the ELF's unwind rules, then the code of the prologue, and last the guess
//! that the function is a leaf. It knows one call at a time, and nothing of frames.

use kscript_isa::Xlen;
use kscript_symbols::register::{PC, RA, SP};
use kscript_symbols::{Caller, Context, Symbols, is_signal_trampoline};

use super::activation::{Activation, Role, Saved, SavedRegisters, is_preserved};
use super::{epilogue, prologue};

/// Returns the activation that is shown as the caller of `callee`, whose registers `context` reads.
///
/// If the debug information shows that the real caller reached `callee` through tail calls, the last of those comes
/// first.
pub(super) fn unwind(
    context: &mut dyn Context,
    symbols: &Symbols,
    xlen: Xlen,
    callee: &Activation,
) -> Option<Activation> {
    if let Some(caller) = callee.caller_after_tail_call() {
        return Some(caller.clone());
    }
    if callee.is_signal_trampoline() {
        return interrupted(context, symbols);
    }
    let (return_address, mut registers) = real_caller(context, symbols, xlen, callee)?;
    let mut caller = Activation::outer(return_address, registers);
    if !symbols.is_code(caller.lookup_pc()) {
        return is_signal_trampoline(context, return_address).then(|| caller.in_role(Role::SignalTrampoline));
    }
    // A function that has made a tail call has given its caller's registers back, and has no stack of its own any more.
    registers[usize::from(SP)] = Saved::Lost;
    for pc in symbols.tail_calls(return_address, callee.lookup_pc()) {
        caller = Activation::left_by_tail_call(pc, registers, caller);
    }
    Some(caller)
}

/// Returns the activation that a signal has interrupted, from the frame that Linux has pushed for its handler.
fn interrupted(context: &mut dyn Context, symbols: &Symbols) -> Option<Activation> {
    let frame = symbols.caller(context).ok()?.filter(Caller::is_signal_frame)?;
    let mut registers = [Saved::Lost; 64];
    registers[0] = Saved::Value(0);
    let mut pc = None;
    for (number, value, address) in frame.registers {
        if number == PC {
            pc = value;
        } else if let Some(register) = registers.get_mut(usize::from(number)) {
            *register = saved(value, address);
        }
    }
    let pc = pc?;
    // One signal may come just as the handler of another has returned.
    let is_trampoline = !symbols.is_code(pc) && is_signal_trampoline(context, pc);
    Some(Activation::outer(pc, registers).in_role(if is_trampoline { Role::SignalTrampoline } else { Role::Running }))
}

fn saved(value: Option<u64>, address: Option<u64>) -> Saved {
    match (value, address) {
        (Some(value), Some(address)) => Saved::InMemory { value, address },
        (Some(value), None) => Saved::Value(value),
        (None, _) => Saved::Lost,
    }
}

/// Returns the address that `callee` will return to, and the registers that its caller will then have.
fn real_caller(
    context: &mut dyn Context,
    symbols: &Symbols,
    xlen: Xlen,
    callee: &Activation,
) -> Option<(u64, SavedRegisters)> {
    let is_running = callee.role() == Role::Running;
    if is_running && let Some(return_address) = epilogue::return_from_outlined(context, xlen, |pc| symbols.is_code(pc))
    {
        return Some((return_address, std::array::from_fn(|number| callee.saved(number as u16))));
    }
    // Only the caller of an outlined function still has its own `ra` while it waits.
    let may_be_leaf = is_running || callee.saved(RA) != Saved::Lost;
    let sp = context.register(SP).ok()??;
    let caller = match described_caller(context, symbols, xlen, callee) {
        Some(caller) => caller,
        // Code with no frame, or a wild jump, is taken for a leaf if `ra` leads out of it.
        None => {
            let function_at = |pc| symbols.function_range(pc).or_else(|| Some(symbols.symbol_at(pc)?.range()));
            let return_address = context.register(RA).ok()??;
            let leads_out = may_be_leaf
                && (function_at(return_address) != function_at(callee.pc())
                    || is_signal_trampoline(context, return_address));
            leads_out.then_some(Caller { cfa: sp, registers: Vec::new(), return_register: RA })?
        }
    };

    let inherited = |number| if is_preserved(number) { callee.saved(number) } else { Saved::Lost };
    let mut registers: SavedRegisters = std::array::from_fn(|number| inherited(number as u16));
    let mut return_address = context.register(caller.return_register).ok()?;
    for &(number, value, address) in &caller.registers {
        if number == caller.return_register {
            return_address = value;
        }
        if let Some(register) = registers.get_mut(usize::from(number)).filter(|_| is_preserved(number)) {
            *register = saved(value, address);
        }
    }
    registers[usize::from(SP)] = Saved::Value(caller.cfa);

    // The canonical frame address (CFA) must rise, or a damaged stack could be unwound for ever.
    let makes_progress = caller.cfa > sp || (may_be_leaf && caller.cfa == sp);
    Some((return_address.filter(|_| makes_progress)?, registers))
}

/// Finds where `callee` has saved its caller's registers, from its code or from the unwind rules.
fn described_caller(context: &mut dyn Context, symbols: &Symbols, xlen: Xlen, callee: &Activation) -> Option<Caller> {
    let from_epilogue = if callee.role() == Role::Running { epilogue::caller(context, xlen) } else { None };
    from_epilogue
        .or_else(|| symbols.caller(context).ok()?)
        .or_else(|| prologue::caller(context, xlen, symbols.symbol_at(callee.lookup_pc())?.address))
}

#[cfg(test)]
mod tests {
    use kscript_machine::{Address, CoreId, Register};

    use super::super::context::FrameContext;
    use super::*;
    use crate::program::Program;
    use crate::target::State;
    use crate::target::fake::{CODE, FakeState, asm, elf};

    const S1: u8 = 9;
    /// This function saves `ra` and `s1` in a frame of 32 bytes, makes a call, and restores them.
    const FUNCTION: [u32; 8] = [
        asm::addi(2, 2, -32),
        asm::sd(1, 2, 24),
        asm::sd(S1, 2, 8),
        asm::jal(1, 64),
        asm::ld(1, 2, 24),
        asm::ld(S1, 2, 8),
        asm::addi(2, 2, 32),
        asm::RET,
    ];

    /// Lets `find` unwind the function just after its call, with `sp` at 0x1000 and the frame's words numbered 10 to
    /// 13.
    fn after_the_call(find: impl FnOnce(&mut dyn Context) -> Option<Caller>) -> Caller {
        let program = Program::parse("test.elf".as_ref(), elf(&FUNCTION), Default::default()).unwrap();
        let mut state = FakeState::with_code(&FUNCTION);
        state.set_register(CoreId(0), Register::SP, 0x1000).unwrap();
        state.write(CoreId(0), Address(0x1000), [10u64, 11, 12, 13].map(u64::to_le_bytes).concat().into()).unwrap();
        find(&mut FrameContext::new(&mut state, program.symbols(), CoreId(0), &Activation::innermost(CODE + 16)))
            .unwrap()
    }

    #[test]
    fn the_prologue_and_the_epilogue_both_show_the_callers_registers() {
        let from_prologue = after_the_call(|context| prologue::caller(context, Xlen::Rv64, CODE));
        let from_epilogue = after_the_call(|context| epilogue::caller(context, Xlen::Rv64));
        for caller in [from_prologue, from_epilogue] {
            assert_eq!(caller.cfa, 0x1020);
            assert_eq!(caller.registers, [(RA, Some(13), Some(0x1018)), (S1.into(), Some(11), Some(0x1008))]);
        }
    }
}
