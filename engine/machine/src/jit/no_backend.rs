//! Stands in for the back end on a host that has none, and shows what a new one must offer.
#![allow(unsafe_code)]

use super::code_memory::MachineCode;
use super::context::Context;
use super::directory::{Directory, Layout};
use super::plan::ir::{Region, VectorOperation};
use super::plan::{Host, RegisterBudget};
use crate::hart::Core;
use crate::memory::Memory;

/// No value of this type is ever made, so no `Jit` is either.
#[derive(Clone, Copy)]
pub struct Backend(());

impl Backend {
    pub fn detect(_is_baseline: bool) -> Option<Self> {
        None
    }

    pub fn set_trampolines<S>(self, _: &mut Context) {}

    pub fn set_preview<J>(self, _: &mut Context) {}

    pub fn assemble(self, _: &Region, _: Layout, _expects_mirror: bool, _: &mut Directory) -> Option<MachineCode> {
        unreachable!("the host has no back end")
    }

    pub unsafe fn enter(self, _prologue: *const u8, _entry: *const u8, _: &mut Core, _: &mut Memory) {
        unreachable!("the host has no back end")
    }
}

impl Host for Backend {
    fn register_budget(&self, _has_vectors: bool) -> RegisterBudget {
        unreachable!("the host has no back end")
    }

    fn can_emit(&self, _: &VectorOperation, _vlenb: usize) -> bool {
        unreachable!("the host has no back end")
    }
}
