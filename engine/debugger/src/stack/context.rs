//! Gives the symbols the registers and memory of one activation, so that they can evaluate locations and expressions.
//!
//! It knows nothing of what is being evaluated.

use std::ops::Range;
use std::sync::Arc;

use kscript_machine::{Address, CoreId, Register};
use kscript_symbols::register::{F0, V0};
use kscript_symbols::{Context, Error, Result, Symbols};

use super::activation::{Activation, Saved};
use super::unwind::unwind;
use crate::target::{State, register_numbered};

pub(crate) struct FrameContext<'a> {
    target: &'a mut dyn State,
    symbols: &'a Symbols,
    core: CoreId,
    activation: &'a Activation,
}

fn access_error(error: crate::error::Error) -> Error {
    Error::Access(error.to_string())
}

#[inline]
fn known_register(number: u16) -> Result<Register> {
    register_numbered(number)
        .ok_or_else(|| Error::Damaged(format!("it names register {number}, which RISC-V does not have")))
}

impl<'a> FrameContext<'a> {
    #[inline]
    pub fn new(target: &'a mut dyn State, symbols: &'a Symbols, core: CoreId, activation: &'a Activation) -> Self {
        Self { target, symbols, core, activation }
    }

    /// Returns the caller's activation. A stack that cannot be read simply ends.
    pub(super) fn caller(&mut self) -> Option<Activation> {
        let (symbols, xlen, callee) = (self.symbols, self.target.xlen(), self.activation);
        unwind(self, symbols, xlen, callee)
    }

    /// Returns all the vector registers, and where among them lie `length` bytes at `offset` from register `first`.
    fn vector_bytes(&mut self, first: u16, offset: u64, length: usize) -> Result<(&[u8], Range<usize>)> {
        let all = self.target.vectors(self.core).map_err(access_error)?;
        let vlenb = all.len() / 32;
        let start = (usize::from(first - V0) * vlenb).saturating_add(offset as usize);
        match start.checked_add(length) {
            Some(end) if end <= all.len() => Ok((all, start..end)),
            _ => Err(Error::Value("that lane lies outside v0 to v31".into())),
        }
    }
}

impl Context for FrameContext<'_> {
    #[inline]
    fn register(&mut self, number: u16) -> Result<Option<u64>> {
        match self.activation.saved(number) {
            Saved::Live => self.target.register(self.core, known_register(number)?).map(Some).map_err(access_error),
            Saved::Value(value) | Saved::InMemory { value, .. } => Ok(Some(value)),
            Saved::Lost => Ok(None),
        }
    }

    fn set_register(&mut self, number: u16, value: u64) -> Result<()> {
        let register = known_register(number)?;
        match self.activation.saved(number) {
            Saved::Live => self.target.set_register(self.core, register, value).map_err(access_error),
            Saved::InMemory { address, .. } => {
                let size = if number < F0 { self.target.xlen().bytes() } else { 8 };
                self.write(address, &value.to_le_bytes()[..size])
            }
            Saved::Value(_) | Saved::Lost => {
                Err(Error::Value(format!("`{register}` was not saved for this frame, so it cannot be changed")))
            }
        }
    }

    /// No call preserves the vector registers, so an outer frame has none.
    fn read_vectors(&mut self, first: u16, offset: u64, bytes: &mut [u8]) -> Result<bool> {
        let (all, span) = self.vector_bytes(first, offset, bytes.len())?;
        bytes.copy_from_slice(&all[span]);
        Ok(self.activation.is_innermost())
    }

    fn write_vectors(&mut self, first: u16, offset: u64, bytes: &[u8]) -> Result<()> {
        if !self.activation.is_innermost() {
            return Err(Error::Value("an outer frame has no vector registers".into()));
        }
        // A target writes from the start of a register, so the bytes before these are written back as they are.
        let (all, span) = self.vector_bytes(first, offset, bytes.len())?;
        let vlenb = all.len() / 32;
        let register = span.start / vlenb;
        let merged = [&all[register * vlenb..span.start], bytes].concat();
        self.target.set_vectors(self.core, register as u8, merged.into()).map_err(access_error)
    }

    #[inline]
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<()> {
        self.target.read(self.core, Address(address), bytes).map_err(access_error)
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        self.target.write(self.core, Address(address), Arc::new(bytes.to_vec())).map_err(access_error)
    }

    fn cfa(&mut self) -> Result<u64> {
        let cfa = self.symbols.cfa(self)?;
        cfa.ok_or(Error::Unavailable { name: String::new(), why: "the function has no unwind information".into() })
    }

    fn in_caller(&mut self, work: &mut dyn FnMut(&mut dyn Context) -> Option<u64>) -> Option<u64> {
        let caller = self.caller()?;
        work(&mut FrameContext::new(self.target, self.symbols, self.core, &caller))
    }

    fn pc(&self) -> u64 {
        self.activation.lookup_pc()
    }
}
