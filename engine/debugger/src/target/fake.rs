//! What the unit tests run on: a few encoded instructions, bare registers and memory, and a minimal ELF.

#[path = "../../../../tests/common/elf.rs"]
mod elf_file;

use std::sync::Arc;

use kscript_isa::Xlen;
use kscript_machine::{Address, CoreId, Register};
use rustc_hash::FxHashMap;

use super::State;
use crate::error::{Result, refuse};

/// The address of a test's first instruction.
pub const CODE: u64 = 0x1_0000;

/// Encodes RV64 instructions, by the formats in the ISA manual. Registers are given by their numbers.
pub mod asm {
    pub const NOP: u32 = addi(0, 0, 0);
    pub const RET: u32 = jalr(0, 1);

    const fn i_type(opcode: u32, funct3: u32, rd: u8, rs1: u8, immediate: i32) -> u32 {
        (immediate as u32) << 20 | (rs1 as u32) << 15 | funct3 << 12 | (rd as u32) << 7 | opcode
    }

    pub const fn addi(rd: u8, rs1: u8, immediate: i32) -> u32 {
        i_type(0x13, 0, rd, rs1, immediate)
    }

    pub const fn ld(rd: u8, base: u8, offset: i32) -> u32 {
        i_type(0x03, 3, rd, base, offset)
    }

    pub const fn jalr(link: u8, rs1: u8) -> u32 {
        i_type(0x67, 0, link, rs1, 0)
    }

    pub const fn sd(source: u8, base: u8, offset: i32) -> u32 {
        let offset = offset as u32;
        (offset >> 5) << 25 | (source as u32) << 20 | (base as u32) << 15 | 3 << 12 | (offset & 0x1f) << 7 | 0x23
    }

    pub const fn beq(rs1: u8, rs2: u8, offset: i32) -> u32 {
        let offset = offset as u32;
        let high = (offset >> 12 & 1) << 31 | (offset >> 5 & 0x3f) << 25;
        let low = (offset >> 1 & 0xf) << 8 | (offset >> 11 & 1) << 7;
        high | (rs2 as u32) << 20 | (rs1 as u32) << 15 | low | 0x63
    }

    pub const fn jal(link: u8, offset: i32) -> u32 {
        let offset = offset as u32;
        let scattered =
            (offset >> 20 & 1) << 31 | (offset >> 1 & 0x3ff) << 21 | (offset >> 11 & 1) << 20 | (offset & 0xf_f000);
        scattered | (link as u32) << 7 | 0x6f
    }
}

fn bytes_of(code: &[u32]) -> Vec<u8> {
    code.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// Builds an RV64 ELF that starts at [`CODE`], with one executable segment and no symbols.
pub fn elf(code: &[u32]) -> Vec<u8> {
    elf_file::minimal_elf(CODE, code, size_of_val(code) as u64)
}

/// One core's scalar registers and some memory, with nothing that runs. Only bytes that were written are mapped.
#[derive(Default)]
pub struct FakeState {
    registers: FxHashMap<Register, u64>,
    memory: FxHashMap<u64, u8>,
}

impl FakeState {
    pub fn with_code(code: &[u32]) -> Self {
        Self { memory: (CODE..).zip(bytes_of(code)).collect(), ..Self::default() }
    }
}

impl State for FakeState {
    fn xlen(&self) -> Xlen {
        Xlen::Rv64
    }

    fn register(&mut self, _: CoreId, register: Register) -> Result<u64> {
        Ok(self.registers.get(&register).copied().unwrap_or(0))
    }

    fn set_register(&mut self, _: CoreId, register: Register, value: u64) -> Result<()> {
        self.registers.insert(register, value);
        Ok(())
    }

    fn vectors(&mut self, _: CoreId) -> Result<&[u8]> {
        refuse!("there is no vector unit")
    }

    fn set_vectors(&mut self, _: CoreId, _: u8, _: Arc<Vec<u8>>) -> Result<()> {
        refuse!("there is no vector unit")
    }

    fn read(&mut self, _: CoreId, address: Address, bytes: &mut [u8]) -> Result<()> {
        for (address, byte) in (address.0..).zip(bytes) {
            let Some(stored) = self.memory.get(&address) else { return refuse!("{address:#x} is unmapped") };
            *byte = *stored;
        }
        Ok(())
    }

    fn write(&mut self, _: CoreId, address: Address, bytes: Arc<Vec<u8>>) -> Result<()> {
        self.memory.extend((address.0..).zip(bytes.iter().copied()));
        Ok(())
    }
}
