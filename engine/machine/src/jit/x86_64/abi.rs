//! The border between Rust and translated code: the call into that code, and its calls of handlers.
//!
//! Translated code lets MXCSR, the host's status register, gather the floating-point flags. They are handed over
//! here, whenever control crosses the border. With its exceptions masked, x86 raises the same flags as RISC-V, and
//! also tests for tininess after rounding. They raise different flags in only two cases: a fused multiply-add that
//! gives a NaN, and a conversion to an integer that is out of range. The interpreter's handler redoes those
//! instructions, and raises every flag that x86 has raised for them.
#![allow(unsafe_code)]

use std::arch::asm;

use crate::arithmetic::float::flag;
use crate::hart::Core;
use crate::interpreter::Op;
use crate::jit::context::{Context, run_handlers};
use crate::jit::journal;
use crate::jit::showing::{self, FlagsInCore, HostFlags};
use crate::memory::Memory;
use crate::probe::{JournalReader, Screen, ShowKind};

/// The guest's flag for each of MXCSR's lowest bits. RISC-V has none for a denormal operand, which is the second.
const GUEST_FLAGS: [u8; 6] = [flag::INVALID, 0, flag::DIVIDE_BY_ZERO, flag::OVERFLOW, flag::UNDERFLOW, flag::INEXACT];
/// The bits of MXCSR that stand for a flag of the guest.
const FLAG_BITS: u32 = 0b11_1101;

/// Runs translated code until it stops.
///
/// # Safety
/// `prologue` is the start of a translation, and `entry` is a block's outer entry, which first loads the guest's
/// registers from the core. All the assumptions that the `jit` module lists hold.
#[inline]
pub unsafe fn enter(prologue: *const u8, entry: *const u8, core: &mut Core, memory: &mut Memory) {
    type Prologue = unsafe extern "sysv64" fn(&mut Core, &mut Memory, *const u8);
    clear_foreign_flags(core);
    // SAFETY: the prologue takes these arguments, and the code restores the registers that this ABI preserves. The
    // caller promises the rest.
    unsafe { std::mem::transmute::<*const u8, Prologue>(prologue)(core, memory, entry) };
    collect_flags(core);
}

/// The host's address of the function that translated code calls to run handlers.
pub fn handler_trampoline(uses_float_flags: bool) -> i64 {
    let function = if uses_float_flags { trampoline::<true> } else { trampoline::<false> };
    function as *const () as i64
}

/// Runs `count` instructions by their handlers, and returns whether one gave an `Exit`, such as a jump or a fault.
/// `budget` is how many instructions could still run at the start of their block.
///
/// # Safety
/// The caller is translated code, and `first` points to that many instructions of one of its blocks.
unsafe extern "sysv64" fn trampoline<const USES_FLOAT_FLAGS: bool>(
    core: &mut Core,
    memory: &mut Memory,
    count: usize,
    first: *const Op,
    budget: u64,
) -> bool {
    if USES_FLOAT_FLAGS {
        collect_flags(core);
    }
    // SAFETY: the caller is translated code, whose `Jit` keeps these instructions alive.
    let has_exited = unsafe { run_handlers(core, memory, std::slice::from_raw_parts(first, count), budget) };
    if USES_FLOAT_FLAGS {
        clear_foreign_flags(core);
    }
    has_exited
}

/// Tells translated code which functions show its instructions to a screen of this type.
#[inline(always)]
pub fn set_trampolines<S: Screen>(context: &mut Context) {
    let show = [show::<S, { ShowKind::Jump as u8 }>, show_access::<S>, show::<S, { ShowKind::Vector as u8 }>];
    context.show = show.map(|function| function as *const () as u64);
    context.show_and_run =
        [show_and_run::<S, false>, show_and_run::<S, true>].map(|function| function as *const () as u64);
    context.repeat = repeat::<S> as *const () as u64;
}

/// Tells translated code which function previews its instructions for a reader of this type.
#[inline(always)]
pub fn set_preview<J: JournalReader>(context: &mut Context) {
    context.preview = preview::<J> as *const () as u64;
}

/// # Safety
/// The caller is translated code that keeps a journal for a `J`.
unsafe extern "sysv64" fn preview<J: JournalReader>(core: &mut Core, memory: &mut Memory, budget: u64, op: &Op) {
    // SAFETY: the caller has promised the same.
    unsafe { journal::preview::<J>(core, memory, op, budget) }
}

/// Tries the quick way to show a vector access, and returns whether it must still be shown.
///
/// # Safety
/// The caller is translated code that serves an `S`.
unsafe extern "sysv64" fn repeat<S: Screen>(core: &mut Core, memory: &mut Memory, size: usize, op: &Op) -> bool {
    // SAFETY: the caller has promised the same.
    !unsafe { showing::repeat::<S>(core, memory, op, size) }
}

/// Does what `show` does for a scalar access, but tries the quick way first.
///
/// # Safety
/// The caller is translated code that serves an `S`.
unsafe extern "sysv64" fn show_access<S: Screen>(core: &mut Core, memory: &mut Memory, budget: u64, op: &Op) -> bool {
    // SAFETY: the caller has promised the same.
    unsafe {
        !showing::repeat::<S>(core, memory, op, op.row.form.bytes.into())
            && show::<S, { ShowKind::Access as u8 }>(core, memory, budget, op)
    }
}

/// Shows an instruction, and returns whether the code must leave it to a handler.
///
/// # Safety
/// The caller is translated code that serves an `S`.
#[inline(never)]
unsafe extern "sysv64" fn show<S: Screen, const KIND: u8>(
    core: &mut Core,
    memory: &mut Memory,
    budget: u64,
    op: &Op,
) -> bool {
    let kind = [ShowKind::Jump, ShowKind::Access, ShowKind::Vector][usize::from(KIND)];
    // SAFETY: the caller has promised the same.
    unsafe { showing::show::<S, Mxcsr>(kind, core, memory, op, budget) }
}

/// Does what `trampoline` does, and shows the instructions to the screen.
///
/// # Safety
/// The caller is translated code that serves an `S`, and `first` points to `count` instructions of one of its blocks.
unsafe extern "sysv64" fn show_and_run<S: Screen, const USES_FLOAT_FLAGS: bool>(
    core: &mut Core,
    memory: &mut Memory,
    count: usize,
    first: *const Op,
    budget: u64,
) -> bool {
    // SAFETY: the caller's `Jit` keeps these instructions alive.
    let ops = unsafe { std::slice::from_raw_parts(first, count) };
    if !USES_FLOAT_FLAGS {
        // SAFETY: the caller is translated code.
        return unsafe { showing::show_and_run::<S, Mxcsr>(core, memory, ops, budget) };
    }
    collect_flags(core);
    // SAFETY: the caller is translated code.
    let has_exited = unsafe { showing::show_and_run::<S, FlagsInCore>(core, memory, ops, budget) };
    clear_foreign_flags(core);
    has_exited
}

/// The flags as this host keeps them.
struct Mxcsr;

impl HostFlags for Mxcsr {
    #[inline(always)]
    fn in_core<T>(core: &mut Core, work: impl FnOnce(&Core) -> T) -> T {
        collect_flags(core);
        let result = work(core);
        clear_foreign_flags(core);
        result
    }
}

#[inline(always)]
fn read_mxcsr() -> u32 {
    let mut mxcsr = 0;
    // SAFETY: the instruction only writes the four bytes of `mxcsr`.
    unsafe { asm!("stmxcsr [{}]", in(reg) &mut mxcsr, options(nostack, preserves_flags)) };
    mxcsr
}

#[inline(always)]
fn guest_flags(mxcsr: u32) -> u8 {
    let raised = (0..GUEST_FLAGS.len()).filter(|bit| mxcsr >> bit & 1 != 0);
    raised.fold(0, |flags, bit| flags | GUEST_FLAGS[bit])
}

/// Clears the host's flags if it has one that the core lacks. Writing MXCSR is slow, so it is otherwise left alone.
#[inline(always)]
fn clear_foreign_flags(core: &Core) {
    let mxcsr = read_mxcsr();
    if guest_flags(mxcsr) & !core.fflags != 0 {
        // SAFETY: only the flags change, and Rust's code does not rely on them.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &(mxcsr & !FLAG_BITS), options(nostack, readonly)) };
    }
}

/// Adds the flags that the host has raised to the core's.
#[inline(always)]
fn collect_flags(core: &mut Core) {
    core.fflags |= guest_flags(read_mxcsr());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_bit_of_mxcsr_becomes_the_bit_of_fflags_that_the_manuals_give() {
        // MXCSR has IE, DE, ZE, OE, UE and PE from bit 0 up, and `fflags` has NX, UF, OF, DZ and NV.
        assert_eq!([0, 1, 2, 3, 4, 5].map(|bit| guest_flags(1 << bit)), [16, 0, 8, 4, 2, 1]);
        assert_eq!(guest_flags(!FLAG_BITS), 0);
    }
}
