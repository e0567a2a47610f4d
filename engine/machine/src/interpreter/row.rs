//! What the table says about one instruction.

use super::Handler;
use super::thread::Threaded;
use super::vector::LaneKind;
use crate::interpreter::ieee::Format;

pub struct Row {
    /// As the specification spells it.
    pub name: String,
    pub encoding: Encoding,
    pub form: Form,
    pub flow: Flow,
    pub floats: Floats,
    pub(crate) meaning: Meaning,
}

impl Row {
    #[inline(always)]
    pub fn is_vector(&self) -> bool {
        matches!(self.meaning, Meaning::Vector { .. })
    }

    /// Whether it may read memory, and whether it may write it.
    pub fn accesses(&self) -> (bool, bool) {
        match self.flow {
            Flow::Atomic => (!self.name.starts_with("sc."), self.form.rs2 != Operand::None),
            flow => (flow == Flow::Load, flow == Flow::Store),
        }
    }

    /// The arithmetic operations for each lane. A move, a conversion, a comparison, a change of sign or the logic of
    /// masks has none.
    pub fn operations(&self) -> u8 {
        let only_recasts = ["cvt", "sgnj", "class", "round"].iter().any(|part| self.name.contains(part));
        match self.flow {
            _ if only_recasts || self.form.rs2 == Operand::Mask => 0,
            Flow::Accumulate => 2,
            Flow::Float => 1 + u8::from(self.form.rs3 != Operand::None),
            Flow::Arithmetic | Flow::Bitwise | Flow::Shift | Flow::Carry | Flow::Reduce => 1,
            _ => 0,
        }
    }
}

/// What an instruction that computes with floats takes its sources and its result for. Moves have neither.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Floats {
    /// A vector operand's width says which format is meant by [`Format::SINGLE`].
    pub source: Option<Format>,
    pub result: Option<Format>,
}

pub(crate) enum Meaning {
    Scalar(Threaded),
    /// A handler for each element width that is legal, from 8 to 64 bits.
    Vector {
        kernels: [Option<Handler>; 4],
        result: LaneKind,
        uses_float: bool,
    },
}

/// The words for which `word & mask == bits`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    pub mask: u32,
    pub bits: u32,
}

impl Encoding {
    pub(super) const fn opcode(opcode: u32) -> Self {
        Self { mask: 0x7f, bits: opcode }
    }

    /// Also fixes the `width` bits from bit `low` up.
    pub(super) const fn with(self, low: u32, width: u32, value: u32) -> Self {
        let field = ((1 << width) - 1) << low;
        Self { mask: self.mask | field, bits: self.bits & !field | value << low }
    }

    pub(super) const fn funct3(self, value: u32) -> Self {
        self.with(12, 3, value)
    }

    pub(super) const fn funct7(self, value: u32) -> Self {
        self.with(25, 7, value)
    }

    pub(super) const fn rs1(self, value: u32) -> Self {
        self.with(15, 5, value)
    }

    pub(super) const fn rs2(self, value: u32) -> Self {
        self.with(20, 5, value)
    }

    pub fn matches(self, word: u32) -> bool {
        word & self.mask == self.bits
    }
}

/// The width of a vector operand's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    /// SEW times two to this power.
    Scaled(i8),
    /// Two to this power, in bytes, whatever SEW is.
    Fixed(u8),
}

/// What a register field of the word names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    None,
    X,
    F,
    /// A register group, with one element for each lane.
    Lanes(Width),
    /// One register, with one bit for each lane.
    Mask,
    /// Element 0 of one register.
    First(Width),
    /// This many whole registers, whatever `vl` is.
    Whole(u8, Width),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Immediate {
    None,
    I,
    S,
    B,
    U,
    J,
    /// In the `rs1` field.
    Signed5,
    Unsigned5,
    /// With bit 26 as its top bit.
    Unsigned6,
}

/// An instruction's operands, by the field that names each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Form {
    /// The result, or the data of a vector store.
    pub rd: Operand,
    pub rs1: Operand,
    pub rs2: Operand,
    pub rs3: Operand,
    pub immediate: Immediate,
    /// Whether `funct3` is a rounding mode.
    pub rounds: bool,
    /// The register groups of a segment access; otherwise 1.
    pub fields: u8,
    /// The bytes that a scalar memory access moves; otherwise 0.
    pub bytes: u8,
}

impl Form {
    pub(super) const fn new(rd: Operand, rs1: Operand, rs2: Operand) -> Self {
        Self { rd, rs1, rs2, rs3: Operand::None, immediate: Immediate::None, rounds: false, fields: 1, bytes: 0 }
    }

    pub(super) const fn with(self, immediate: Immediate) -> Self {
        Self { immediate, ..self }
    }

    pub(super) const fn moving(self, bytes: usize) -> Self {
        Self { bytes: bytes as u8, ..self }
    }
}

/// How the result depends on the operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// The result is an operand or a constant, perhaps extended.
    Copy,
    /// Each bit comes from the same bit of the operands.
    Bitwise,
    /// The first operand's bits, moved by the second.
    Shift,
    Arithmetic,
    /// Arithmetic that also reads the old result.
    Accumulate,
    /// Arithmetic in which `v0` holds carries, not a mask.
    Carry,
    /// `v0` chooses between the operands.
    Merge,
    Compare,
    Float,
    Load,
    Store,
    Atomic,
    Branch,
    Jump,
    Csr,
    Fence,
    /// Hands control to the machine.
    System,
    /// Sets `vl` and `vtype`.
    Configure,
    /// All active lanes give one value.
    Reduce,
    /// Each lane depends on the mask bits before it.
    Scan,
    SlideUp,
    SlideDown,
    Gather,
    Compress,
}
