//! Lets the simulator try a breakpoint's cores and condition itself, so that most hits need no pause.

use std::rc::Rc;
use std::sync::Arc;

use kscript_machine::{Address, Arrival, CoreId, Guard, Register, Xlen};
use kscript_symbols::{Expression, Inspector};

use crate::breakpoints::Candidate;
use crate::context::FrameContext;
use crate::error::refuse;
use crate::target::State;
use crate::unwind::Activation;
use crate::{Debugger, Result};

/// A condition never assigns.
impl State for Arrival<'_> {
    fn xlen(&self) -> Xlen {
        self.xlen()
    }

    fn register(&mut self, _: CoreId, register: Register) -> Result<u64> {
        Arrival::register(self, register).map_or_else(|| refuse!("the device has no scalar register `{register}`"), Ok)
    }

    fn set_register(&mut self, _: CoreId, _: Register, _: u64) -> Result<()> {
        refuse!("a condition cannot write")
    }

    fn vectors(&mut self, _: CoreId) -> Result<&[u8]> {
        Ok(self.vector_registers())
    }

    fn set_vectors(&mut self, _: CoreId, _: u8, _: Arc<Vec<u8>>) -> Result<()> {
        refuse!("a condition cannot write")
    }

    fn read(&mut self, _: CoreId, address: Address, bytes: &mut [u8]) -> Result<()> {
        Ok(Arrival::read(self, address, bytes)?)
    }

    fn write(&mut self, _: CoreId, _: Address, _: Arc<Vec<u8>>) -> Result<()> {
        refuse!("a condition cannot write")
    }
}

impl Debugger {
    /// `None` if every hit is wanted. A condition that fails to run gets its pause, where the error is reported.
    pub(crate) fn guard(&self, address: Address) -> Option<Guard> {
        let tests = |Candidate { id, condition, .. }: &Candidate| {
            let cores = self.breakpoint(*id).trigger.cores.clone();
            (condition.is_some() || !cores.is_empty()).then(|| (cores, condition.clone()))
        };
        let all: Vec<_> = self.breakpoints.at.get(&address)?.iter().map(tests).collect::<Option<_>>()?;
        let (symbols, activation) = (self.symbols.clone(), Activation::innermost(address.0));
        Some(Rc::new(move |mut arrival| {
            let core = arrival.core();
            let context = &mut FrameContext { target: &mut arrival, symbols: &symbols, core, activation: &activation };
            let mut holds =
                |condition: &Expression| condition.test(&mut Inspector { symbols: &symbols, context }).unwrap_or(true);
            all.iter().any(|(cores, condition)| {
                (cores.is_empty() || cores.contains(&core)) && condition.as_deref().is_none_or(&mut holds)
            })
        }))
    }
}
