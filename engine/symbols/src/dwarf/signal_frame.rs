//! Unwinds the frame that Linux pushes for a signal's handler, which holds all the registers of the interrupted code.
//!
//! The handler returns to a trampoline that makes the system call `rt_sigreturn`. That has no symbol and no unwind
//! rules, so it is known by its instructions.

use super::location::place::Place;
use super::unwind::Caller;
use crate::base::context::{Context, register};
use crate::base::error::Result;
use crate::elf::xlen::Xlen;

/// This is `li a7, 139` and then `ecall`.
const TRAMPOLINE: u64 = 0x0000_0073_08b0_0893;
const SIGINFO_SIZE: u64 = 128;
/// A `ucontext` has room for a mask of 1024 signals.
const MASK_SIZE: u64 = 128;

/// Tells whether `pc` is at either instruction of a signal's trampoline.
pub fn is_signal_trampoline(context: &mut dyn Context, pc: u64) -> bool {
    [pc, pc.wrapping_sub(4)].into_iter().any(|start| Place::memory(start).read_scalar(context, 8) == Ok(TRAMPOLINE))
}

/// Recovers the registers of the code that a signal interrupted, if the frame is at a trampoline.
pub(crate) fn interrupted(context: &mut dyn Context, xlen: Xlen) -> Result<Option<Caller>> {
    // An outer frame's pc is one byte before its return address.
    let pc = context.pc().wrapping_add(1) & !1;
    if !is_signal_trampoline(context, pc) {
        return Ok(None);
    }
    let Some(sp) = context.register(register::SP)? else { return Ok(None) };
    let word = xlen.bytes();
    // The `ucontext` starts with its flags, a link and the three words of a `stack_t`.
    let integers = sp.wrapping_add(SIGINFO_SIZE + (5 * word + MASK_SIZE).next_multiple_of(16));
    let floats = integers.wrapping_add(32 * word);
    let mut registers = Vec::new();
    for number in 0..register::F0 + 32 {
        let (address, size) = match number.checked_sub(register::F0) {
            None => (integers.wrapping_add(u64::from(number) * word), word),
            Some(float) => (floats.wrapping_add(u64::from(float) * 8), 8),
        };
        let value = Place::memory(address).read_scalar(context, size as usize)?;
        // The pc is kept in the place of `x0`.
        registers.push((if number == 0 { register::PC } else { number }, Some(value), Some(address)));
    }
    let cfa = registers[usize::from(register::SP)].1;
    Ok(cfa.map(|cfa| Caller { cfa, registers, return_register: register::PC }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::FakeFrame;

    #[test]
    fn the_registers_are_where_linuxs_headers_put_them() {
        // `offsetof(ucontext_t, uc_mcontext)` is 176, and the float registers follow 32 words.
        let saved: Vec<u8> = (100..164u64).flat_map(u64::to_le_bytes).collect();
        for pc in [0x4fff, 0x5000, 0x5004] {
            let mut frame = FakeFrame::at(pc)
                .with_memory(0x5000, &[0x93, 0x08, 0xb0, 0x08, 0x73, 0, 0, 0])
                .with_register(register::SP, 0x1000)
                .with_memory(0x1000 + 128 + 176, &saved);
            let caller = interrupted(&mut frame, Xlen::Rv64).unwrap().unwrap();
            assert!(caller.is_signal_frame());
            assert_eq!((caller.cfa, caller.registers[0]), (102, (register::PC, Some(100), Some(0x1130))));
            assert_eq!(caller.registers[33], (register::F0 + 1, Some(133), Some(0x1238)));
        }
        assert!(interrupted(&mut FakeFrame::at(0x6000), Xlen::Rv64).unwrap().is_none());
    }
}
