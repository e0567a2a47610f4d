//! The interface through which this crate reaches a stopped frame. It does not say what runs the program.

use crate::base::error::Result;

/// The numbers that the RISC-V psABI gives to registers in DWARF.
pub mod register {
    pub const RA: u16 = 1;
    pub const SP: u16 = 2;
    pub const TP: u16 = 4;
    pub const F0: u16 = 32;
    pub const V0: u16 = 96;
    pub const CSR0: u16 = 4096;
    pub const VLENB: u16 = CSR0 + 0xc22;
    /// DWARF has no number for the program counter, so this one is kscript's own.
    pub const PC: u16 = u16::MAX;

    pub fn is_vector(number: u16) -> bool {
        (V0..V0 + 32).contains(&number)
    }
}

/// One frame of one stopped core. Registers go by their DWARF numbers.
pub trait Context {
    /// Reads a scalar register. The result is `None` if the frame is an outer one and no callee saved the register.
    fn register(&mut self, number: u16) -> Result<Option<u64>>;
    fn set_register(&mut self, number: u16, value: u64) -> Result<()>;
    /// Reads bytes from `offset` in vector register `first`, reaching into the registers after it. The result is
    /// `false` if the frame is an outer one, whose vector registers are lost.
    fn read_vectors(&mut self, first: u16, offset: u64, bytes: &mut [u8]) -> Result<bool>;
    fn write_vectors(&mut self, first: u16, offset: u64, bytes: &[u8]) -> Result<()>;
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<()>;
    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()>;
    /// Returns the canonical frame address (CFA), which is what the stack pointer was just before the frame's call.
    fn cfa(&mut self) -> Result<u64>;
    /// Returns the address by which the frame's variables are located.
    fn pc(&self) -> u64;
    /// Calls `work` in the frame that called this one, if that frame can be found.
    fn in_caller(&mut self, work: &mut dyn FnMut(&mut dyn Context) -> Option<u64>) -> Option<u64>;
}
