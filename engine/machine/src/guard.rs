//! Tests that let a run pass a breakpoint without a pause, which costs several times as much as a condition does.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::hart::Core;
use crate::memory::Memory;
use crate::{Address, CoreId, Fault, Register, Xlen};

/// Says whether the run should pause. It is only a sieve: a step or a replay may report the hit without asking it.
pub type Guard = Rc<dyn Fn(Arrival) -> bool>;

pub(crate) type Breakpoints = BTreeMap<u64, Option<Guard>>;

/// A core that has come to a breakpoint.
#[derive(Clone, Copy)]
pub struct Arrival<'a> {
    pub(crate) core: &'a Core,
    pub(crate) memory: &'a Memory,
}

/// These are as the machine's own.
impl Arrival<'_> {
    pub fn core(&self) -> CoreId {
        self.core.id
    }

    pub fn xlen(&self) -> Xlen {
        self.core.xlen
    }

    #[inline]
    pub fn register(&self, register: Register) -> Option<u64> {
        self.core.register(register)
    }

    pub fn vector_registers(&self) -> &[u8] {
        self.core.v.registers()
    }

    #[inline]
    pub fn read(&self, address: Address, bytes: &mut [u8]) -> Result<(), Fault> {
        self.memory.peek(self.core.id, address.0, bytes)
    }
}
