//! One frame of one core, as the symbols see it.

use std::sync::Arc;

use kscript_machine::{Address, CoreId, Register};
use kscript_symbols::register::{CSR0, F0, PC, V0};
use kscript_symbols::{Context, Error, Result, Symbols};

use crate::target::State;
use crate::unwind::{Activation, Saved};

pub(crate) fn register_numbered(number: u16) -> Option<Register> {
    match number {
        PC => Some(Register::Pc),
        ..F0 => Some(Register::X(number as u8)),
        F0..64 => Some(Register::F((number - F0) as u8)),
        V0..128 => Some(Register::V((number - V0) as u8)),
        CSR0..8192 => Some(Register::Csr(number - CSR0)),
        _ => None,
    }
}

/// DWARF's.
pub fn number_of(register: Register) -> u16 {
    match register {
        Register::Pc => PC,
        Register::X(n) => n.into(),
        Register::F(n) => F0 + u16::from(n),
        Register::V(n) => V0 + u16::from(n),
        Register::Csr(number) => CSR0 + number,
    }
}

pub(crate) struct FrameContext<'a> {
    pub target: &'a mut dyn State,
    pub symbols: &'a Symbols,
    pub core: CoreId,
    pub activation: &'a Activation,
}

fn access(error: crate::Error) -> Error {
    Error::Access(error.to_string())
}

fn known(number: u16) -> Result<Register> {
    register_numbered(number)
        .ok_or_else(|| Error::Damaged(format!("it names register {number}, which RISC-V does not have")))
}

impl FrameContext<'_> {
    fn saved(&self, number: u16) -> Saved {
        match (&self.activation.registers, number) {
            (None, _) => Saved::Live,
            (Some(_), PC) => Saved::Value(self.activation.pc),
            (Some(registers), _) => registers.get(usize::from(number)).copied().unwrap_or(Saved::Live),
        }
    }

    /// Where these bytes lie among all the vector registers, and all of those.
    fn vector_span(&mut self, first: u16, offset: u64, length: usize) -> Result<(std::ops::Range<usize>, &[u8])> {
        let all = self.target.vectors(self.core).map_err(access)?;
        let start = (usize::from(first - V0) * (all.len() / 32)).saturating_add(offset as usize);
        let end = start.checked_add(length).filter(|&end| end <= all.len());
        Ok((start..end.ok_or_else(|| Error::Value("that lane lies outside v0 to v31".into()))?, all))
    }
}

impl Context for FrameContext<'_> {
    #[inline]
    fn register(&mut self, number: u16) -> Result<Option<u64>> {
        match self.saved(number) {
            Saved::Live => self.target.register(self.core, known(number)?).map(Some).map_err(access),
            Saved::Value(value) | Saved::At(value, _) => Ok(Some(value)),
            Saved::Lost => Ok(None),
        }
    }

    fn set_register(&mut self, number: u16, value: u64) -> Result<()> {
        let register = known(number)?;
        match self.saved(number) {
            Saved::Live => self.target.set_register(self.core, register, value).map_err(access),
            Saved::At(_, address) => {
                let size = if number < F0 { self.target.xlen().bytes() } else { 8 };
                self.write(address, &value.to_le_bytes()[..size])
            }
            _ => Err(Error::Value(format!("`{register}` is kept nowhere for this frame, so it cannot be changed"))),
        }
    }

    /// No call preserves the vector registers, so an outer frame has none.
    fn read_vectors(&mut self, first: u16, offset: u64, bytes: &mut [u8]) -> Result<bool> {
        let (span, all) = self.vector_span(first, offset, bytes.len())?;
        bytes.copy_from_slice(&all[span]);
        Ok(self.activation.registers.is_none())
    }

    fn write_vectors(&mut self, first: u16, offset: u64, bytes: &[u8]) -> Result<()> {
        if self.activation.registers.is_some() {
            return Err(Error::Value("an outer frame has no vector registers".into()));
        }
        let (span, all) = self.vector_span(first, offset, bytes.len())?;
        let register = span.start / (all.len() / 32);
        let merged = [&all[register * (all.len() / 32)..span.start], bytes].concat();
        self.target.set_vectors(self.core, register as u8, merged.into()).map_err(access)
    }

    #[inline]
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<()> {
        self.target.read(self.core, Address(address), bytes).map_err(access)
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        self.target.write(self.core, Address(address), Arc::new(bytes.to_vec())).map_err(access)
    }

    fn cfa(&mut self) -> Result<u64> {
        self.symbols
            .cfa(self)?
            .ok_or(Error::Unavailable { name: String::new(), why: "the function has no unwind information" })
    }

    fn in_caller(&mut self, work: &mut dyn FnMut(&mut dyn Context) -> Option<u64>) -> Option<u64> {
        let activation = &self.unwind()?;
        work(&mut FrameContext { target: self.target, symbols: self.symbols, core: self.core, activation })
    }

    fn pc(&self) -> u64 {
        self.activation.lookup_pc()
    }
}
