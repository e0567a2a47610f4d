//! A summary of the vector registers' taint. A register is nearly always clean up to some bit, and undefined from there
//! on for one reason. That takes one number and one origin, where a map takes a bit for each of its bits.
//!
//! This module must not know the maps, or any instruction.

use kscript_machine::Time;

use super::origin::Origin;

const REGISTERS: usize = 32;

/// Returns a bit for each of `count` registers from `first` on.
#[inline(always)]
pub fn registers_from(first: usize, count: usize) -> u32 {
    (((1u64 << count) - 1) << first) as u32
}

/// How far each vector register is clean. The masks have a bit for each register.
#[derive(Clone)]
pub struct Extents {
    /// The base-2 logarithm of a register's bits.
    shift: u32,
    /// The registers that have a tainted bit. Only they have entries that count in the two arrays.
    partial: u32,
    /// The number of bits from a register's start that are clean in both planes.
    clean_bits: [u32; REGISTERS],
    /// The origin of the other bits, which are all undefined unless the register is mixed.
    origins: [Origin; REGISTERS],
    /// The registers whose other bits only the maps can tell.
    mixed: u32,
    /// Those among them that have a bit of a NaN or an infinity.
    non_finite: u32,
    /// The registers that have changed since their undefined bits were last written to the map.
    changed: u32,
}

impl Extents {
    /// Describes registers of this size that are all undefined.
    pub(super) fn new(register_bits: usize) -> Self {
        Self {
            shift: register_bits.ilog2(),
            partial: u32::MAX,
            clean_bits: [0; REGISTERS],
            origins: [Origin::default(); REGISTERS],
            mixed: 0,
            non_finite: 0,
            changed: 0,
        }
    }

    #[inline(always)]
    pub fn register_bits(&self) -> usize {
        1 << self.shift
    }

    /// Splits a number of bits into whole registers and the rest.
    #[inline(always)]
    fn split(&self, bits: usize) -> (usize, u32) {
        (bits >> self.shift, (bits & (self.register_bits() - 1)) as u32)
    }

    #[inline(always)]
    pub fn are_clean(&self, registers: u32) -> bool {
        self.partial & registers == 0
    }

    /// Says whether the first `bits` from a register's start are clean. They may run on into the next registers.
    #[inline(always)]
    pub fn is_clean(&self, first: usize, bits: usize) -> bool {
        let (whole, rest) = self.split(bits);
        let last = (first + whole) % REGISTERS;
        self.are_clean(registers_from(first, whole)) & (self.are_clean(1 << last) | (rest <= self.clean_bits[last]))
    }

    /// Returns how many bits are clean from the start of a group of registers.
    pub fn clean_prefix(&self, first: usize, count: usize) -> usize {
        let whole = ((self.partial >> first).trailing_zeros() as usize).min(count);
        (whole << self.shift) + if whole < count { self.clean_bits[first + whole] as usize } else { 0 }
    }

    /// Says whether the summary can follow a write to these registers, which perhaps `keeps_rest` of their bits.
    #[inline(always)]
    pub fn can_write(&self, registers: u32, keeps_rest: bool) -> bool {
        (if keeps_rest { self.mixed } else { self.non_finite }) & registers == 0
    }

    /// Makes the first `bits` of a group of `count` registers clean, and all its other bits undefined.
    #[inline(always)]
    pub fn write_with_tail(&mut self, first: usize, count: usize, bits: usize, origin: impl FnOnce() -> Origin) {
        let (whole, mut rest) = self.split(bits);
        let group = registers_from(first, count);
        self.partial = self.partial & !group | group & !registers_from(first, whole);
        self.mixed &= !group;
        self.changed |= group;
        if whole < count {
            let origin = origin();
            for register in first + whole..first + count {
                self.clean_bits[register % REGISTERS] = std::mem::take(&mut rest);
                self.origins[register % REGISTERS] = origin;
            }
        }
    }

    /// Makes the first `bits` from a register's start clean, and keeps the others. If the rest of the last register is
    /// undefined since before `live_since`, it gets the new origin.
    #[inline(always)]
    pub fn write(&mut self, first: usize, bits: usize, live_since: Option<Time>, origin: impl FnOnce() -> Origin) {
        let (whole, rest) = self.split(bits);
        let (written, last) = (registers_from(first, whole), (first + whole) % REGISTERS);
        self.changed |= self.partial & written;
        self.partial &= !written;
        if rest > 0 && !self.are_clean(1 << last) && self.clean_bits[last] <= rest {
            self.clean_bits[last] = rest;
            self.changed |= 1 << last;
            if live_since.is_some_and(|time| self.origins[last].is_older_than(time)) {
                self.origins[last] = origin();
            }
        }
    }

    /// Follows a copy of whole registers, of which none is mixed. Its undefined bits all get the origin of the first.
    pub fn copy(&mut self, from: usize, to: usize, count: usize) {
        let (source, group) = (registers_from(from, count), registers_from(to, count));
        let partial = (self.partial & source) >> from;
        if partial != 0 {
            let origin = self.origins[from + partial.trailing_zeros() as usize];
            self.clean_bits.copy_within(from..from + count, to);
            self.origins[to..to + count].fill(origin);
        }
        self.partial = self.partial & !group | partial << to;
        self.mixed &= !group;
        self.changed |= group;
    }

    /// Makes whole registers undefined.
    pub fn lose(&mut self, registers: u32, origin: Origin) {
        for register in each_register(registers) {
            self.clean_bits[register] = 0;
            self.origins[register] = origin;
        }
        self.partial |= registers;
        self.mixed = self.mixed & !registers | self.non_finite;
        self.changed |= registers;
    }

    /// Lists those of some registers that the map is out of date for, and forgets that it is. Each comes with its clean
    /// bits and the origin of the others.
    #[inline(always)]
    pub(super) fn take_changes(&mut self, registers: u32) -> impl Iterator<Item = (usize, usize, Origin)> {
        let changed = self.changed & registers;
        self.changed &= !registers;
        each_register(changed).map(|register| (register, self.clean_prefix(register, 1), self.origins[register]))
    }

    /// Sets a register from what the maps hold. `tail` is the origin of its other bits, if they are all alike.
    #[inline]
    pub(super) fn set(&mut self, register: usize, clean_bits: usize, tail: Option<Origin>, has_non_finite: bool) {
        let is_partial = clean_bits < self.register_bits();
        let put = |mask: &mut u32, is_set: bool| *mask = *mask & !(1 << register) | u32::from(is_set) << register;
        put(&mut self.partial, is_partial);
        put(&mut self.mixed, is_partial && tail.is_none() || has_non_finite);
        put(&mut self.non_finite, has_non_finite);
        self.clean_bits[register] = clean_bits as u32;
        self.origins[register] = tail.unwrap_or_default();
    }
}

/// Lists the registers in a mask.
#[inline(always)]
pub(super) fn each_register(mut registers: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let next = (registers != 0).then(|| registers.trailing_zeros() as usize);
        registers &= registers.wrapping_sub(1);
        next
    })
}
