//! Translated code lets the host's own status register gather the floating-point flags.
//!
//! With its exceptions masked, x86 raises the same flags as RISC-V, and also tests for tininess after rounding. They differ
//! only where a fused result is a NaN or an integer does not fit, and those are left to the handlers. The host has then
//! raised no flag that the handler will not.

use std::arch::asm;

use crate::hart::Core;
use crate::interpreter::ieee::flag;

/// All but the one for denormal operands, which RISC-V lacks.
const FLAGS: u32 = 0x3d;

#[inline(always)]
fn status() -> u32 {
    let mut status = 0;
    // SAFETY: it only writes `status`.
    unsafe { asm!("stmxcsr [{}]", in(reg) &mut status, options(nostack, preserves_flags)) };
    status
}

#[inline(always)]
fn raised(status: u32) -> u8 {
    const GUEST: [u8; 6] = [flag::INVALID, 0, flag::DIVIDE_BY_ZERO, flag::OVERFLOW, flag::UNDERFLOW, flag::INEXACT];
    (0..6).filter(|bit| status >> bit & 1 != 0).fold(0, |flags, bit| flags | GUEST[bit])
}

/// Clears the host's flags, unless the core has them all anyway.
#[inline(always)]
pub fn lend(core: &Core) {
    let status = status();
    if raised(status) & !core.fflags != 0 {
        // SAFETY: only the flags change, which Rust's code does not rely on.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &(status & !FLAGS), options(nostack, readonly)) };
    }
}

#[inline(always)]
pub fn collect(core: &mut Core) {
    core.fflags |= raised(status());
}
