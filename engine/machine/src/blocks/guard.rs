//! Guards, which let a run pass a breakpoint without pausing. A pause costs several times as much as a condition does.
//!
//! A guard is a closure that the debugger supplies. This module knows nothing of the condition that it tests.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::base::{Address, CoreId, Fault, Xlen};
use crate::hart::{Core, Register};
use crate::memory::Memory;

/// Says whether the run should pause at a breakpoint. A guard is only a first filter: a step or a replay may report
/// the hit without asking it.
pub type Guard = Rc<dyn Fn(Arrival) -> bool>;

/// The breakpoints by their addresses, each with its guard if it has one.
pub(crate) type Breakpoints = BTreeMap<u64, Option<Guard>>;

pub(super) fn never_pausing() -> Guard {
    std::rc::Rc::new(|_| false)
}

/// A read-only view of a core that has come to a breakpoint.
#[derive(Clone, Copy)]
pub struct Arrival<'a> {
    pub(crate) core: &'a Core,
    pub(crate) memory: &'a Memory,
}

impl Arrival<'_> {
    pub fn core(&self) -> CoreId {
        self.core.id
    }

    pub fn xlen(&self) -> Xlen {
        self.core.xlen
    }

    /// Reads one of the core's registers. It gives `None` for a vector register, or a CSR that does not exist.
    #[inline]
    pub fn register(&self, register: Register) -> Option<u64> {
        self.core.register(register)
    }

    /// Gives all 32 of the core's vector registers, one after another.
    pub fn vector_registers(&self) -> &[u8] {
        self.core.v.registers()
    }

    /// Reads memory as the core sees it.
    #[inline]
    pub fn read(&self, address: Address, bytes: &mut [u8]) -> Result<(), Fault> {
        self.memory.peek(self.core.id, address.0, bytes)
    }
}
