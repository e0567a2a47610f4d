//! From an instruction word to its row and operands, and on to an [`Op`] that is ready to run.

use std::cell::Cell;

use super::row::Meaning;
use super::thread::{Threaded, threaded};
use super::vector::{self, Plan};
use super::{Flow, Immediate, Operand, Row, compressed, table};
use crate::hart::{Core, DISCARD};
use crate::memory::Memory;
use crate::{Access, CoreId, Fault, Xlen};

/// Why an instruction does not simply pass on to the next.
pub(crate) enum Exit {
    Jump(u64),
    /// The instruction retired, but touched a watch or decoded code.
    Attention,
    /// The machine serves the instruction.
    Call,
    Fault(Box<Fault>),
}

impl From<Box<Fault>> for Exit {
    fn from(fault: Box<Fault>) -> Self {
        Self::Fault(fault)
    }
}

pub(crate) type Step = Result<(), Exit>;
pub(crate) type Handler = fn(&mut Core, &mut Memory, &Op) -> Step;

impl Memory {
    /// How an instruction that accessed memory ends.
    #[inline(always)]
    pub(super) fn finish(&self) -> Step {
        if self.needs_attention { Err(Exit::Attention) } else { Ok(()) }
    }
}

/// An instruction's row and the contents of its fields.
#[derive(Clone, Copy)]
pub struct Decoded {
    pub row: &'static Row,
    pub rd: u8,
    pub rs1: u8,
    pub rs2: u8,
    pub immediate: i32,
    /// 2 or 4 bytes.
    pub length: u8,
    /// The 32-bit form.
    pub word: u32,
}

/// The length in bytes of the instruction that starts with these bits.
pub fn length(low_bits: u16) -> u8 {
    if low_bits & 3 == 3 { 4 } else { 2 }
}

/// The instruction at `pc`, in the low bits.
pub(crate) fn fetch(memory: &Memory, core: CoreId, pc: u64) -> Result<u32, Fault> {
    let half = |address: u64| {
        let mut bytes = [0; 2];
        memory.check(Access::Execute, address, 2)?;
        memory.peek(core, address, &mut bytes).map(|()| u16::from_le_bytes(bytes))
    };
    let low = half(pc)?;
    Ok(u32::from(low) | if length(low) == 4 { u32::from(half(pc + 2)?) << 16 } else { 0 })
}

/// Decodes the instruction whose first bytes `read` gives. It asks for no byte past the instruction's end.
pub fn decode_from<E>(xlen: Xlen, mut read: impl FnMut(&mut [u8]) -> Result<(), E>) -> Option<Decoded> {
    let mut bytes = [0; 4];
    read(&mut bytes[..2]).ok()?;
    let length = length(u16::from_le_bytes([bytes[0], bytes[1]]));
    read(&mut bytes[..length.into()]).ok()?;
    decode(xlen, u32::from_le_bytes(bytes))
}

/// Decodes the instruction in the low bits of `bits`.
pub fn decode(xlen: Xlen, bits: u32) -> Option<Decoded> {
    let length = length(bits as u16);
    let word = if length == 2 { compressed::expand(xlen, bits as u16)? } else { bits };
    let row = table(xlen).find(word)?;
    let field = |low: u32, width: u32| (word >> low & ((1 << width) - 1)) as i32;
    let sign = word as i32 >> 31;
    let immediate = match row.form.immediate {
        Immediate::None => 0,
        Immediate::I => word as i32 >> 20,
        Immediate::S => sign << 11 | field(25, 6) << 5 | field(7, 5),
        Immediate::B => sign << 12 | field(7, 1) << 11 | field(25, 6) << 5 | field(8, 4) << 1,
        Immediate::U => word as i32 & !0xfff,
        Immediate::J => sign << 20 | field(12, 8) << 12 | field(20, 1) << 11 | field(21, 10) << 1,
        Immediate::Signed5 => field(15, 5) << 27 >> 27,
        Immediate::Unsigned5 => field(15, 5),
        Immediate::Unsigned6 => field(26, 1) << 5 | field(15, 5),
    };
    let register = |low| field(low, 5) as u8;
    Some(Decoded { row, rd: register(7), rs1: register(15), rs2: register(20), immediate, length, word })
}

/// The instruction as assembly, or `None` if it belongs to no known extension.
pub fn disassemble(xlen: Xlen, pc: u64, bits: u32) -> Option<String> {
    let isa = if xlen == Xlen::Rv32 { disc_v::Isa::Rv32 } else { disc_v::Isa::Rv64 };
    let instruction = disc_v::decode(isa, pc, bits.into());
    (!instruction.is_illegal()).then(|| instruction.to_string())
}

/// A decoded instruction at its address.
pub struct Op {
    pub(crate) run: Threaded,
    pub pc: u64,
    pub immediate: i32,
    /// A result for `x0` goes to [`DISCARD`].
    pub rd: u8,
    pub rs1: u8,
    pub rs2: u8,
    pub length: u8,
    /// The 32-bit form, or the bits as they are if no row matches.
    pub word: u32,
    /// The rounding mode, or 0 if there is none.
    pub rounding: u8,
    /// Whether `v0` says which lanes are active.
    pub masked: bool,
    /// The position in its block.
    pub index: u8,
    pub ends_block: bool,
    pub row: &'static Row,
    pub(crate) plan: Cell<Plan>,
}

impl Op {
    /// An instruction that a hook has taken over.
    pub(crate) fn hooked(xlen: Xlen, pc: u64, bits: u32, index: u8) -> Self {
        Self::opaque(xlen, pc, bits, index, threaded(|_, _, _| Err(Exit::Call)))
    }

    /// A row with no operands stands in for the one that it lacks.
    fn opaque(xlen: Xlen, pc: u64, bits: u32, index: u8, run: Threaded) -> Self {
        const FENCE: u32 = 0x0f;
        Self { run, word: bits, length: length(bits as u16), ends_block: true, ..Self::new(xlen, pc, FENCE, index) }
    }

    pub(crate) fn new(xlen: Xlen, pc: u64, bits: u32, index: u8) -> Self {
        let Some(Decoded { row, rd, rs1, rs2, immediate, length, word }) = decode(xlen, bits) else {
            return Self::opaque(xlen, pc, bits, index, threaded(unknown));
        };
        let run = match row.meaning {
            Meaning::Scalar(run) => run,
            Meaning::Vector { .. } => threaded(vector::enter),
        };
        let rounding = if row.form.rounds { (word >> 12 & 7) as u8 } else { 0 };
        let masked = word >> 25 & 1 == 0 && !matches!(row.flow, Flow::Carry | Flow::Merge);
        // Unoptimised code is full of jumps to the next instruction.
        let goes_on = word & 0xfff == 0x6f && immediate == length.into();
        let ends_block = matches!(row.flow, Flow::Jump | Flow::System) && !goes_on;
        let rd = if rd == 0 && row.form.rd == Operand::X { DISCARD } else { rd };
        let plan = Cell::new(Plan::NONE);
        Self { run, pc, immediate, rd, rs1, rs2, length, word, rounding, masked, index, ends_block, row, plan }
    }

    /// See [`crate::observe::Instructions::skips_plain`].
    pub(crate) fn is_plain(&self) -> bool {
        let moves_stack = self.row.form.rd == Operand::X && self.rd == 2;
        let computes =
            matches!(self.row.flow, Flow::Copy | Flow::Bitwise | Flow::Shift | Flow::Arithmetic | Flow::Compare);
        (computes || matches!(self.row.flow, Flow::Branch | Flow::Configure)) && !moves_stack && !self.row.is_vector()
    }

    /// Whether a hook has it, or no row does. Its `row` then says nothing about it.
    #[inline(always)]
    pub fn is_opaque(&self) -> bool {
        self.ends_block && self.row.flow == Flow::Fence
    }

    #[inline(always)]
    pub fn immediate(&self) -> u64 {
        i64::from(self.immediate) as u64
    }

    #[inline(always)]
    pub fn next_pc(&self) -> u64 {
        self.pc.wrapping_add(self.length.into())
    }

    #[cold]
    pub(crate) fn illegal(&self, core: &Core, reason: &'static str) -> Exit {
        let text = disassemble(core.xlen, self.pc, self.word).unwrap_or_else(|| self.row.name.clone());
        Exit::Fault(Box::new(Fault::Illegal { text, reason }))
    }
}

fn unknown(core: &mut Core, _: &mut Memory, op: &Op) -> Step {
    let fault = match disassemble(core.xlen, op.pc, op.word) {
        _ if op.word == 0 => Fault::Illegal { text: "unimp".into(), reason: "the program trapped, or ran into zeros" },
        Some(text) => Fault::Unsupported { text },
        None => Fault::Illegal { text: format!("{:#x}", op.word), reason: "no known extension has this encoding" },
    };
    Err(Exit::Fault(Box::new(fault)))
}
