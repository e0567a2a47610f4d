//! Fetches an instruction, and turns it into an [`Op`] with the handler for its opcode.

use std::cell::Cell;

use kscript_isa::{Decoded, Flow, Opcode, Operand, Row, Xlen, decode, disassemble, length};

use super::dispatch::threaded;
use super::op::{Specialized, Threaded};
use super::{Exit, Op, Step, access, atomic, float, integer, system, vector};
use crate::base::{Access, CoreId, Fault};
use crate::hart::{Core, DISCARD};
use crate::memory::Memory;

/// Reads the instruction at `pc` into the low bits of the result. It reads no byte past the instruction's end.
pub(crate) fn fetch(memory: &Memory, core: CoreId, pc: u64) -> Result<u32, Fault> {
    let half = |address: u64| {
        let mut bytes = [0; 2];
        memory.check(Access::Execute, address, 2)?;
        memory.peek(core, address, &mut bytes).map(|()| u16::from_le_bytes(bytes))
    };
    let low = half(pc)?;
    let high = if length(low) == 4 { half(pc + 2)? } else { 0 };
    Ok(u32::from(low) | u32::from(high) << 16)
}

impl Op {
    /// Decodes an instruction as this core runs it. One that the core lacks is opaque, so neither the JIT nor an
    /// observer takes it for what it would have been.
    pub(crate) fn for_core(core: &Core, pc: u64, bits: u32, index: u8) -> Self {
        let decoded = decode(core.xlen, bits);
        if decoded.is_some_and(|decoded| core.features.extensions.missing_for(core.xlen, bits, &decoded).is_some()) {
            return Self::opaque(core.xlen, pc, bits, index, threaded(unavailable));
        }
        let mut op = Self::of(core.xlen, pc, bits, decoded, index);
        if let Opcode::Configure(opcode) = op.row.opcode
            && core.v.uses.as_ref().is_some_and(|uses| !uses.has(pc))
        {
            op.run = vector::configure::recording_handler(opcode);
        }
        op
    }

    /// Decodes an instruction for a core that has every extension.
    pub(crate) fn new(xlen: Xlen, pc: u64, bits: u32, index: u8) -> Self {
        Self::of(xlen, pc, bits, decode(xlen, bits), index)
    }

    fn of(xlen: Xlen, pc: u64, bits: u32, decoded: Option<Decoded>, index: u8) -> Self {
        let Some(Decoded { row, rd, rs1, rs2, immediate, length, word }) = decoded else {
            return Self::opaque(xlen, pc, bits, index, threaded(unknown));
        };
        // Unoptimised code is full of jumps to the next instruction, which need not end a block.
        let falls_through = row.opcode == Opcode::Jal && rd == 0 && immediate == length.into();
        let reads_v0 = kscript_isa::field::reads_v0(word);
        Self {
            run: match xlen {
                Xlen::Rv32 => handler::<32>(row),
                Xlen::Rv64 => handler::<64>(row),
            },
            pc,
            immediate,
            rd: if rd == 0 && row.form.rd == Operand::X { DISCARD } else { rd },
            rs1,
            rs2,
            length,
            word,
            rounding: if row.form.rounds { (word >> 12 & 7) as u8 } else { 0 },
            masked: reads_v0 && !matches!(row.flow, Flow::Carry | Flow::Merge),
            index,
            ends_block: matches!(row.flow, Flow::Jump | Flow::System) && !falls_through,
            row,
            specialized: Cell::new(Specialized::NONE),
        }
    }

    /// Makes an instruction that a hook has taken over.
    pub(crate) fn hooked(xlen: Xlen, pc: u64, bits: u32, index: u8) -> Self {
        Self::opaque(xlen, pc, bits, index, threaded(|_, _, _| Err(Exit::Call)))
    }

    /// Makes an instruction that no row describes. It borrows the row of `fence`, which has no operands.
    fn opaque(xlen: Xlen, pc: u64, bits: u32, index: u8, run: Threaded) -> Self {
        const FENCE: u32 = 0x0f;
        Self { run, word: bits, length: length(bits as u16), ends_block: true, ..Self::new(xlen, pc, FENCE, index) }
    }
}

/// Chooses the handler for a row. `XLEN` is a constant, so that no handler tests the width as it runs.
fn handler<const XLEN: u32>(row: &Row) -> Threaded {
    match row.opcode {
        Opcode::Integer(opcode) => integer::arithmetic::<XLEN>(opcode),
        Opcode::Load(opcode) => access::load::<XLEN>(opcode),
        Opcode::Store(opcode) => access::store::<XLEN>(opcode),
        Opcode::Branch(opcode) => integer::branch::<XLEN>(opcode),
        Opcode::Jal => threaded(integer::jal::<XLEN>),
        Opcode::Jalr => threaded(integer::jalr::<XLEN>),
        Opcode::Atomic(opcode) => atomic::handler(opcode, row.form.bytes, integer::xlen::<XLEN>()),
        Opcode::Fence(opcode) => system::fence(opcode),
        Opcode::System(opcode) => system::environment(opcode),
        Opcode::Csr(opcode) => system::csr(opcode),
        Opcode::Float(opcode, precision) => float::handler(opcode, precision),
        Opcode::Configure(opcode) => vector::configure::handler(opcode),
        Opcode::Vector(_) => threaded(vector::enter),
    }
}

/// The handler for an instruction of an extension that the device has been made without.
fn unavailable(core: &mut Core, memory: &mut Memory, op: &Op) -> Step {
    let missing = |decoded| core.features.extensions.missing_for(core.xlen, op.word, &decoded);
    match decode(core.xlen, op.word).and_then(missing) {
        Some(extension) => Err(op.illegal(core, extension.absence())),
        None => unknown(core, memory, op),
    }
}

/// The handler for a word that matches no row. It tells an extension that kscript lacks from a word that is no
/// instruction at all.
fn unknown(core: &mut Core, _: &mut Memory, op: &Op) -> Step {
    let fault = match disassemble(core.xlen, op.pc, op.word) {
        _ if op.word == 0 => Fault::Illegal {
            text: "unimp".into(),
            reason: "the program trapped, or jumped into memory that holds zeros",
        },
        Some(text) => Fault::Unsupported { text },
        None => Fault::Illegal { text: format!("{:#x}", op.word), reason: "no known extension has this encoding" },
    };
    Err(Exit::Fault(Box::new(fault)))
}

#[cfg(test)]
mod tests {
    use kscript_isa::Ordering;

    use super::*;

    fn op(bits: u32) -> Op {
        Op::new(Xlen::Rv64, 0x1000, bits, 0)
    }

    #[test]
    fn handlers_run_each_other_in_turn_until_one_exits() {
        // The words are `li a0, 5`, `slli a0, a0, 2`, `bnez a0, +8` and `li a0, 0`.
        let words = [0x0050_0513, 0x0025_1513, 0x0005_1463, 0x0000_0513];
        let ops: Vec<_> = (0..).zip(words).map(|(n, word)| Op::new(Xlen::Rv64, 4 * u64::from(n), word, n)).collect();
        let mut core = Core::new(CoreId(0), 0, Xlen::Rv64, &crate::base::Config::default());
        let mut memory = Memory::new(crate::memory::AddressSpace::new(1));
        let step = (ops[0].run)(&mut core, &mut memory, &ops[0], &ops[1..]);
        assert!(matches!(step, Err(Exit::Jump(16))));
        assert_eq!((core.x(10), core.exited_at.0), (20, 2));
    }

    #[test]
    fn a_jump_ends_its_block_unless_it_goes_to_the_next_instruction() {
        assert!(!op(0x0040_006f).ends_block, "j +4");
        assert!(op(0x0080_006f).ends_block, "j +8");
        assert!(op(0x0040_00ef).ends_block, "jal ra, +4");
    }

    #[test]
    fn an_unknown_word_is_opaque_and_orders_nothing() {
        let custom = op(0x0ff0_000b);
        assert!(custom.is_opaque());
        assert_eq!(custom.ordering(), Ordering::None);
        assert!(!op(0x0ff0_000f).is_opaque(), "fence");
    }

    #[test]
    fn arithmetic_is_plain_unless_it_moves_the_stack() {
        assert!(op(0x0015_0513).is_plain(), "addi a0, a0, 1");
        assert!(!op(0xff01_0113).is_plain(), "addi sp, sp, -16");
        assert!(!op(0x0005_3503).is_plain(), "ld a0, 0(a0)");
    }
}
