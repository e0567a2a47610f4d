//! A summary of the vector registers' taint. A register is nearly always clean up to some bit, and undefined from there
//! on for one reason. That takes one number and one origin, where a map takes a bit for each of its bits.
//!
//! This module must not know the maps, or any instruction.

use std::cell::Cell;
use std::rc::Rc;

use kscript_machine::Time;
use kscript_machine::observe::ExtentTable;

use super::origin::Origin;

const REGISTERS: usize = 32;

/// Returns a bit for each of `count` registers from `first` on.
#[inline(always)]
pub fn registers_from(first: usize, count: usize) -> u32 {
    (((1u64 << count) - 1) << first) as u32
}

/// How far each vector register is clean. The masks have a bit for each register.
pub struct Extents {
    /// The base-2 logarithm of a register's bits.
    shift: u32,
    /// The bits that follow those which are clean in both planes, and their origin. They are all undefined unless the
    /// register is mixed. Translated code changes this table too.
    table: Rc<ExtentTable>,
    /// The registers whose other bits only the maps can tell.
    mixed: u32,
    /// Those among them that have a bit of a NaN or an infinity.
    non_finite: u32,
    /// The registers that may have changed since their undefined bits were last written to the map.
    changed: u32,
}

impl Clone for Extents {
    fn clone(&self) -> Self {
        Self { table: Rc::new((*self.table).clone()), ..*self }
    }
}

impl Extents {
    /// Describes registers of this size that are all undefined.
    pub(super) fn new(register_bits: usize) -> Self {
        let table =
            ExtentTable { rests: std::array::from_fn(|_| Cell::new(register_bits as u16)), ..ExtentTable::default() };
        Self { shift: register_bits.ilog2(), table: Rc::new(table), mixed: 0, non_finite: 0, changed: 0 }
    }

    /// Returns the table, and the registers that translated code must leave alone.
    #[inline(always)]
    pub fn lend(&self) -> (&Rc<ExtentTable>, u32) {
        (&self.table, self.mixed)
    }

    /// Notes that translated code has written groups that start at these registers.
    #[inline(always)]
    pub fn note_results(&mut self, firsts: u32) {
        let pairs = firsts | firsts << 1;
        let fours = pairs | pairs << 2;
        self.changed |= (fours | fours << 4) & !self.mixed;
    }

    #[inline(always)]
    pub fn register_bits(&self) -> usize {
        1 << self.shift
    }

    /// Splits a number of bits into whole registers and the rest.
    #[inline(always)]
    fn split(&self, bits: usize) -> (usize, usize) {
        (bits >> self.shift, bits & (self.register_bits() - 1))
    }

    #[inline(always)]
    fn rest(&self, register: usize) -> usize {
        self.table.rests[register % REGISTERS].get().into()
    }

    #[inline(always)]
    fn clean_bits(&self, register: usize) -> usize {
        self.register_bits() - self.rest(register)
    }

    #[inline(always)]
    fn set_clean_bits(&self, register: usize, bits: usize) {
        self.table.rests[register % REGISTERS].set((self.register_bits() - bits) as u16);
    }

    #[inline(always)]
    fn origin(&self, register: usize) -> Origin {
        Origin::of_writer(self.table.writers[register % REGISTERS].get())
    }

    #[inline(always)]
    fn set_origin(&self, register: usize, origin: Origin) {
        self.table.writers[register % REGISTERS].set(origin.to_writer());
    }

    /// Says whether the first `bits` from a register's start are clean. They may run on into the next registers.
    #[inline(always)]
    pub fn is_clean(&self, first: usize, bits: usize) -> bool {
        let (whole, rest) = self.split(bits);
        (first..first + whole).all(|register| self.rest(register) == 0) && rest <= self.clean_bits(first + whole)
    }

    /// Returns how many bits are clean from the start of a group of registers.
    pub fn clean_prefix(&self, first: usize, count: usize) -> usize {
        let whole = (first..first + count).take_while(|&register| self.rest(register) == 0).count();
        (whole << self.shift) + if whole < count { self.clean_bits(first + whole) } else { 0 }
    }

    /// Says whether the summary can follow a write to these registers, which perhaps `keeps_rest` of their bits.
    #[inline(always)]
    pub fn can_write(&self, registers: u32, keeps_rest: bool) -> bool {
        (if keeps_rest { self.mixed } else { self.non_finite }) & registers == 0
    }

    #[inline(always)]
    fn clean_whole(&self, first: usize, count: usize) {
        (first..first + count).for_each(|register| self.table.rests[register % REGISTERS].set(0));
    }

    /// Makes the first `bits` of a group of `count` registers clean, and all its other bits undefined.
    #[inline(always)]
    pub fn write_with_tail(&mut self, first: usize, count: usize, bits: usize, origin: impl FnOnce() -> Origin) {
        let (whole, mut rest) = self.split(bits);
        let group = registers_from(first, count);
        self.clean_whole(first, whole);
        self.mixed &= !group;
        self.changed |= group;
        if whole < count {
            let origin = origin();
            for register in first + whole..first + count {
                self.set_clean_bits(register, std::mem::take(&mut rest));
                self.set_origin(register, origin);
            }
        }
    }

    /// Makes the first `bits` from a register's start clean, and keeps the others. If the rest of the last register is
    /// undefined since before `live_since`, it gets the new origin.
    #[inline(always)]
    pub fn write(&mut self, first: usize, bits: usize, live_since: Option<Time>, origin: impl FnOnce() -> Origin) {
        let (whole, rest) = self.split(bits);
        let last = (first + whole) % REGISTERS;
        self.clean_whole(first, whole);
        self.changed |= registers_from(first, whole);
        if rest > 0 && self.clean_bits(last) <= rest {
            self.set_clean_bits(last, rest);
            self.changed |= 1 << last;
            if live_since.is_some_and(|time| self.origin(last).is_older_than(time)) {
                self.set_origin(last, origin());
            }
        }
    }

    /// Follows a copy of whole registers, of which none is mixed. Its undefined bits all get the origin of the first.
    pub fn copy(&mut self, from: usize, to: usize, count: usize) {
        let origin =
            (from..from + count).find(|&register| self.rest(register) != 0).map(|register| self.origin(register));
        for index in 0..count {
            self.set_clean_bits(to + index, self.clean_bits(from + index));
            if let Some(origin) = origin {
                self.set_origin(to + index, origin);
            }
        }
        self.mixed &= !registers_from(to, count);
        self.changed |= registers_from(to, count);
    }

    /// Makes whole registers undefined.
    pub fn lose(&mut self, registers: u32, origin: Origin) {
        for register in each_register(registers) {
            self.set_clean_bits(register, 0);
            self.set_origin(register, origin);
        }
        self.mixed = self.mixed & !registers | self.non_finite;
        self.changed |= registers;
    }

    /// Lists those of some registers that the map may be out of date for, and forgets that it is. Each comes with its
    /// clean bits and the origin of the others.
    #[inline(always)]
    pub(super) fn take_changes(&mut self, registers: u32) -> impl Iterator<Item = (usize, usize, Origin)> {
        let changed = self.changed & registers;
        self.changed &= !registers;
        each_register(changed).map(|register| (register, self.clean_bits(register), self.origin(register)))
    }

    /// Sets a register from what the maps hold. `tail` is the origin of its other bits, if they are all alike.
    #[inline]
    pub(super) fn set(&mut self, register: usize, clean_bits: usize, tail: Option<Origin>, has_non_finite: bool) {
        let is_partial = clean_bits < self.register_bits();
        let put = |mask: &mut u32, is_set: bool| *mask = *mask & !(1 << register) | u32::from(is_set) << register;
        put(&mut self.mixed, is_partial && tail.is_none() || has_non_finite);
        put(&mut self.non_finite, has_non_finite);
        self.set_clean_bits(register, clean_bits);
        self.set_origin(register, tail.unwrap_or_default());
    }
}

/// Lists the registers in a mask.
#[inline(always)]
pub fn each_register(mut registers: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let next = (registers != 0).then(|| registers.trailing_zeros() as usize);
        registers &= registers.wrapping_sub(1);
        next
    })
}
