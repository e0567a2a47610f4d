//! Reads a remote target's instructions for what its stub does not say: which trap a core is at, which bytes it is
//! about to access, and where a reserved sequence ends. It changes nothing in the target.

use std::ops::Range;

use kscript_isa::opcode::{Atomic, System, Vector};
use kscript_isa::{Decoded, Flow, Opcode};
use kscript_machine::{Access, CoreId, Register, SEMIHOSTING_ENTRY, SwbrkForm};

use super::breakpoints::{Breakpoints, length};
use super::cores::Cores;
use crate::error::Result;
use crate::target::State;

/// The length, in instructions, of the longest `lr`/`sc` sequence for which the ISA guarantees progress.
const LONGEST_RESERVATION: usize = 16;

/// The program's code, as it is without the debugger's breakpoints.
pub(super) struct Code<'a> {
    cores: &'a mut Cores,
    breakpoints: &'a Breakpoints,
    swbrk_form: SwbrkForm,
}

impl<'a> Code<'a> {
    pub fn new(cores: &'a mut Cores, breakpoints: &'a Breakpoints, swbrk_form: SwbrkForm) -> Self {
        Self { cores, breakpoints, swbrk_form }
    }

    pub fn bits_at(&mut self, address: u64) -> Option<u32> {
        self.breakpoints.instruction(self.cores, address).ok()
    }

    fn decode(&self, bits: u32) -> Option<Decoded> {
        kscript_isa::decode(self.cores.xlen(), bits)
    }

    fn opcode_of(&self, bits: u32) -> Option<Opcode> {
        self.decode(bits).map(|decoded| decoded.row.opcode)
    }

    fn decode_at(&mut self, address: u64) -> Option<Decoded> {
        let bits = self.bits_at(address)?;
        self.decode(bits)
    }

    /// Says whether `bits`, which are at `address`, are an `ebreak` that asks for no semihosting service.
    fn is_plain_ebreak(&mut self, address: u64, bits: u32) -> bool {
        self.opcode_of(bits) == Some(Opcode::System(System::Ebreak))
            && self.bits_at(address.wrapping_sub(4)) != Some(SEMIHOSTING_ENTRY)
    }

    /// Says whether `bits`, which are at `address`, are the `ebreak` of a `swbrk()`.
    pub fn is_swbrk(&mut self, address: u64, bits: u32) -> bool {
        if !self.is_plain_ebreak(address, bits) {
            return false;
        }
        let previous = self.bits_at(address.wrapping_sub(4));
        self.swbrk_form.matches(previous)
    }

    pub fn is_wfi(&self, bits: u32) -> bool {
        self.opcode_of(bits) == Some(Opcode::System(System::Wfi))
    }

    /// Says whether an instruction may leave the pc where it was. One that cannot be decoded may.
    pub fn may_jump_to_itself(&self, bits: u32) -> bool {
        self.decode(bits).is_none_or(|decoded| matches!(decoded.row.flow, Flow::Jump | Flow::Branch))
    }

    /// Says whether there is an `ebreak` at `pc` that a core cannot pass, such as GCC's `__builtin_trap()`.
    pub fn is_trap(&mut self, pc: u64) -> bool {
        self.bits_at(pc).is_some_and(|bits| self.is_plain_ebreak(pc, bits) && !self.is_swbrk(pc, bits))
    }

    /// Finds the `swbrk()` that ends at `pc`. Some stubs, such as kscript's own, report an `ebreak` once it has run.
    pub fn swbrk_before(&mut self, pc: u64) -> Option<u64> {
        [2, 4].into_iter().map(|size| pc.wrapping_sub(size)).find(|&start| {
            self.bits_at(start).is_some_and(|bits| start.wrapping_add(length(bits)) == pc && self.is_swbrk(start, bits))
        })
    }

    /// Returns the addresses at which control leaves the `lr`/`sc` sequence that starts at `start` with `bits`, if one
    /// does.
    ///
    /// A single step within such a sequence would lose the reservation, so a step from its start runs to these
    /// addresses.
    pub fn exits_of_reserved_sequence(&mut self, start: u64, bits: u32) -> Option<Vec<u64>> {
        if self.opcode_of(bits) != Some(Opcode::Atomic(Atomic::Lr)) {
            return None;
        }
        let mut pc = start;
        let mut exits = Vec::new();
        for _ in 0..LONGEST_RESERVATION {
            let decoded = self.decode_at(pc)?;
            if decoded.row.flow == Flow::Branch {
                exits.push(pc.wrapping_add_signed(decoded.immediate.into()));
            }
            pc = pc.wrapping_add(decoded.length.into());
            if decoded.row.opcode == Opcode::Atomic(Atomic::Sc) {
                exits.retain(|exit| !(start..pc).contains(exit));
                exits.push(pc);
                return Some(exits);
            }
        }
        None
    }

    /// Returns the bytes that a core accesses with the instruction at `pc`, if that reads or writes one scalar.
    pub fn scalar_access(&mut self, core: CoreId, pc: u64) -> Result<Option<(Access, Range<u64>)>> {
        let Some(decoded) = self.decode_at(pc).filter(|decoded| !decoded.row.is_vector()) else { return Ok(None) };
        let row = decoded.row;
        let access = match (row.effects.reads_memory, row.effects.writes_memory) {
            (_, true) => Access::Write,
            (true, false) => Access::Read,
            (false, false) => return Ok(None),
        };
        let base = self.cores.register(core, Register::X(decoded.rs1))?;
        let start = self.cores.xlen().unsigned(row.address(base, decoded.immediate));
        Ok(Some((access, start..start.saturating_add(row.form.bytes.into()))))
    }

    pub fn is_vector_access(&mut self, pc: u64) -> bool {
        self.decode_at(pc).is_some_and(|it| matches!(it.row.opcode, Opcode::Vector(Vector::Load(_) | Vector::Store(_))))
    }
}
