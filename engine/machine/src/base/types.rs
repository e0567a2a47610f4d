//! Addresses, core numbers and times. Each has a type of its own, so that one cannot be passed for another.

use std::fmt;

/// A place in the guest's address space.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(pub u64);

impl Address {
    /// Gives the address `bytes` further on, wrapping as the guest's own arithmetic does.
    #[must_use]
    pub fn offset(self, bytes: u64) -> Self {
        Self(self.0.wrapping_add(bytes))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

/// A core's number on the device, from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CoreId(pub u32);

impl CoreId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for CoreId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The number of instructions that all cores together have retired.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Time(pub u64);

impl Time {
    /// A time that no run reaches.
    pub const NEVER: Self = Self(u64::MAX);

    #[must_use]
    pub fn after(self, instructions: u64) -> Self {
        Self(self.0.saturating_add(instructions))
    }
}

/// A part of the state that the guest cannot observe. Any two are equal, so it never makes two states differ.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Incidental<T>(pub T);

impl<T> PartialEq for Incidental<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}
