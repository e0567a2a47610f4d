//! An instruction that has been fetched and decoded, and is ready to run.

use std::cell::Cell;

use kscript_isa::abi::SP;
use kscript_isa::{Flow, Linkage, Operand, Ordering, Row, disassemble, field};

use super::{Exit, Step};
use crate::base::Fault;
use crate::hart::Core;
use crate::hart::vector::{VectorShape, Vtype};
use crate::memory::Memory;

/// Runs one instruction alone.
pub(crate) type Handler = fn(&mut Core, &mut Memory, &Op) -> Step;

/// Runs an instruction and then the ones after it, until one gives an `Exit` or none is left. The index of the last one
/// that ran is left in `Core::exited_at`.
pub(crate) type Threaded = fn(&mut Core, &mut Memory, &Op, &[Op]) -> Step;

/// A decoded instruction at its address.
#[derive(Clone)]
pub struct Op {
    /// Runs this instruction, and then the rest of its block.
    pub(crate) run: Threaded,
    pub pc: u64,
    pub immediate: i32,
    /// The destination register. In place of `x0` it holds 32, a register that nothing reads.
    pub rd: u8,
    pub rs1: u8,
    pub rs2: u8,
    /// The instruction's length in memory, which is 2 or 4 bytes.
    pub length: u8,
    /// The instruction's 32-bit form. For an opaque instruction, these are the bits as they were fetched.
    pub word: u32,
    /// The rounding mode in the word, or 0 if it has none.
    pub rounding: u8,
    /// For a vector instruction, whether `v0` says which lanes are active.
    pub masked: bool,
    /// The instruction's position in its block.
    pub index: u8,
    pub ends_block: bool,
    pub row: &'static Row,
    /// For a vector instruction, what it meant under the `vtype` that it last ran with.
    pub(crate) specialized: Cell<Specialized>,
}

impl Op {
    /// Whether a hook has taken the instruction over, the device lacks its extension, or no row matches it. Its `row`
    /// then says nothing about it.
    #[inline(always)]
    pub fn is_opaque(&self) -> bool {
        // A real fence never ends a block.
        self.ends_block && self.row.flow == Flow::Fence
    }

    /// Whether the instruction is scalar integer arithmetic, a copy, a comparison, a branch or a `vsetvl`, and leaves
    /// `sp` alone. A division does not count. An observer may ask not to see these.
    pub(crate) fn is_plain(&self) -> bool {
        let moves_stack = self.row.form.rd == Operand::X && self.rd == SP;
        let computes = matches!(
            self.row.flow,
            Flow::Copy | Flow::Bitwise | Flow::Shift | Flow::Arithmetic | Flow::Compare | Flow::Mix | Flow::Gather
        );
        (computes || matches!(self.row.flow, Flow::Branch | Flow::Configure))
            && !moves_stack
            && !self.row.is_vector()
            && !self.row.opcode.divides_integers()
    }

    /// For a vector instruction, whether it reads `v0`, either as a mask or as an operand.
    #[inline(always)]
    pub fn reads_v0(&self) -> bool {
        field::reads_v0(self.word)
    }

    /// The third source register, which only the fused multiply-adds have.
    #[inline(always)]
    pub fn rs3(&self) -> u8 {
        field::rs3(self.word)
    }

    /// The number of the CSR that a CSR instruction accesses.
    #[inline(always)]
    pub fn csr(&self) -> u16 {
        (self.word >> 20) as u16
    }

    /// The `vtype` that a `vsetvli` or a `vsetivli` holds in its word.
    #[inline(always)]
    pub fn vtype_immediate(&self) -> u64 {
        // `vsetivli` has its top bit set, and a field that is one bit shorter.
        let mask = if self.word >> 31 == 1 { 0x3ff } else { 0x7ff };
        (self.word >> 20 & mask).into()
    }

    /// The immediate, sign-extended to 64 bits.
    #[inline(always)]
    pub fn immediate(&self) -> u64 {
        i64::from(self.immediate) as u64
    }

    #[inline(always)]
    pub fn next_pc(&self) -> u64 {
        self.pc.wrapping_add(self.length.into())
    }

    #[inline]
    pub fn linkage(&self) -> Linkage {
        Linkage::of(self.row.opcode, self.rd, self.rs1)
    }

    #[inline]
    pub fn ordering(&self) -> Ordering {
        if self.is_opaque() { Ordering::None } else { Ordering::of(self.row.opcode, self.word) }
    }

    /// Notes the `vl` that a `vsetvli` has granted.
    #[inline(always)]
    pub(crate) fn count_length(&self, vl: usize) {
        self.specialized.update(|cache| Specialized { lengths: cache.lengths.count(vl), ..cache });
    }

    /// Takes a `vl` for the one that a `vsetvli` usually grants.
    pub(crate) fn assume_length(&self, vl: u16) {
        self.specialized.update(|cache| Specialized { lengths: LengthVotes { vl, lead: u8::MAX }, ..cache });
    }

    /// Makes the fault for this instruction being illegal in the core's present state.
    #[cold]
    pub(crate) fn illegal(&self, core: &Core, reason: &'static str) -> Exit {
        let text = disassemble(core.xlen, self.pc, self.word).unwrap_or_else(|| self.row.to_string());
        Exit::Fault(Box::new(Fault::Illegal { text, reason }))
    }
}

/// An instruction's kernel and the shape of its result under one `vtype`, under which it is known to be legal.
///
/// Each [`Op`] caches the one for the `vtype` that it last ran with, which is nearly always the next `vtype` too.
#[derive(Clone, Copy)]
pub(crate) struct Specialized {
    pub(super) kernel: Handler,
    pub(super) vtype: Vtype,
    pub shape: VectorShape,
    /// This is for a `vsetvli`, which has no kernel.
    pub lengths: LengthVotes,
}

/// Finds the `vl` that a `vsetvli` nearly always grants, if there is one.
#[derive(Clone, Copy)]
pub(crate) struct LengthVotes {
    vl: u16,
    /// This rises while more than four in five runs grant `vl`.
    lead: u8,
}

impl LengthVotes {
    pub const NONE: Self = Self { vl: 0, lead: 0 };

    #[inline(always)]
    fn count(self, vl: usize) -> Self {
        match self.lead {
            _ if vl == self.vl.into() => Self { lead: self.lead.saturating_add(1), ..self },
            0 => Self { vl: vl as u16, lead: 1 },
            lead => Self { lead: lead.saturating_sub(4), ..self },
        }
    }

    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    pub fn usual(self) -> Option<usize> {
        (self.lead >= 64).then_some(self.vl.into())
    }
}

impl Specialized {
    /// What an instruction holds until it first runs. It matches no `vtype`.
    pub const NONE: Self = Self {
        kernel: |_, _, _| unreachable!("no core has this `vtype`"),
        vtype: Vtype::NEVER,
        shape: VectorShape::NONE,
        lengths: LengthVotes::NONE,
    };

    /// The `vtype` that the instruction last ran with, or `None` if it has not run.
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    pub fn vtype(self) -> Option<Vtype> {
        (self.vtype != Vtype::NEVER).then_some(self.vtype)
    }
}
