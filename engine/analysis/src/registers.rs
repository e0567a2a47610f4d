//! The shades of a core's scalar registers, which are nearly always all clean.

use std::ops::Index;

use kscript_machine::Register;
use kscript_machine::isa::Operand;
use kscript_machine::observe::{Op, View};

use crate::Origin;
use crate::shade::Shade;

/// Where the float registers start. The integer ones come first, and then the one that takes results for `x0`.
const F0: usize = 64;
/// Stands for no register. It is `x0`, which nothing writes.
pub(crate) const NONE: usize = 0;
const DISCARD: usize = 32;
pub(crate) const A0: u8 = 10;

#[inline(always)]
pub(crate) fn slot(operand: Operand, register: u8) -> usize {
    match operand {
        Operand::X => usize::from(register) % 64,
        Operand::F => F0 + usize::from(register) % 32,
        _ => NONE,
    }
}

pub(crate) fn slot_of(register: Register) -> usize {
    match register {
        Register::X(number) => slot(Operand::X, number),
        Register::F(number) => slot(Operand::F, number),
        _ => DISCARD,
    }
}

#[inline(always)]
pub(crate) fn result_slot(op: &Op) -> usize {
    match slot(op.row.form.rd, op.rd) {
        NONE => DISCARD,
        slot => slot,
    }
}

#[inline(always)]
pub(crate) fn value(view: &View, slot: usize) -> u64 {
    if slot >= F0 { view.f((slot - F0) as u8) } else { view.x(slot as u8) }
}

#[derive(Clone)]
pub(crate) struct Scalars {
    shades: [Shade; 128],
    /// How many are not clean.
    suspect: u32,
}

impl Scalars {
    pub fn new() -> Self {
        Self { shades: [Shade::default(); 128], suspect: 0 }
    }

    #[inline(always)]
    pub fn are_clean(&self) -> bool {
        self.suspect == 0
    }

    #[inline]
    pub fn set(&mut self, slot: usize, shade: Shade) {
        if slot != DISCARD {
            let old = std::mem::replace(&mut self.shades[slot % 128], shade);
            self.suspect = self.suspect + u32::from(!shade.is_clean()) - u32::from(!old.is_clean());
        }
    }

    #[inline]
    pub fn set_plane(&mut self, slot: usize, plane: usize, bits: u64, origin: Origin) {
        if bits != self[slot].bits[plane] || bits != 0 {
            let mut shade = self[slot];
            (shade.bits[plane], shade.origins[plane]) = (bits, origin);
            self.set(slot, shade);
        }
    }

    #[inline(always)]
    pub fn clear(&mut self, slot: usize) {
        if !self.are_clean() && !self[slot].is_clean() {
            self.set(slot, Shade::default());
        }
    }
}

impl Index<usize> for Scalars {
    type Output = Shade;

    #[inline(always)]
    fn index(&self, slot: usize) -> &Shade {
        &self.shades[slot % 128]
    }
}
