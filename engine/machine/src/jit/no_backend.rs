//! Stands in for the back end on a host that has none, and shows what a new one must offer.
#![allow(unsafe_code)]

use super::code_memory::MachineCode;
use super::directory::{Directory, Layout};
use super::plan::ir::{Formula, Region};
use super::plan::{Host, RegisterBudget};
use crate::hart::Core;
use crate::memory::Memory;

/// No value of this type exists, so no `Jit` does either.
#[derive(Clone, Copy)]
pub enum Backend {}

impl Backend {
    pub fn detect() -> Option<Self> {
        None
    }

    pub fn assemble(self, _: &Region, _: Layout, _expects_mirror: bool, _: &mut Directory) -> Option<MachineCode> {
        match self {}
    }

    pub unsafe fn enter(self, _prologue: *const u8, _entry: *const u8, _: &mut Core, _: &mut Memory) {
        match self {}
    }
}

impl Host for Backend {
    fn register_budget(&self, _has_vectors: bool) -> RegisterBudget {
        match *self {}
    }

    fn has_formula(&self, _: Formula, _lane_bytes: usize, _has_scalar: bool) -> bool {
        match *self {}
    }
}
