//! An instruction's operands: which registers it reads and writes, and what its other fields hold.
//!
//! SEW is the specification's name for the element width that `vtype` selects.

/// An instruction's operands, by the field of the word that names each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Form {
    /// The result. A vector store names its data in this field.
    pub rd: Operand,
    pub rs1: Operand,
    pub rs2: Operand,
    pub rs3: Operand,
    pub immediate: Immediate,
    /// Whether the `funct3` field holds a rounding mode.
    pub rounds: bool,
    /// The number of register groups that a segment access moves. It is 1 for any other instruction.
    pub fields: u8,
    /// The number of adjacent elements that a cryptographic instruction takes as one value, which the specification
    /// calls EGS. It is 1 for any other instruction.
    pub element_group: u8,
    /// The number of bytes that a scalar memory access moves. It is 0 for any other instruction.
    pub bytes: u8,
    /// The low bits of the address that a scalar access ignores. `cbo.zero` clears the whole block that holds its
    /// address.
    pub ignored_address_bits: u8,
}

impl Form {
    /// The form of an instruction that names no register.
    pub(crate) const BARE: Self = Self::new(Operand::None, Operand::None, Operand::None);

    pub(crate) const fn new(rd: Operand, rs1: Operand, rs2: Operand) -> Self {
        Self {
            rd,
            rs1,
            rs2,
            rs3: Operand::None,
            immediate: Immediate::None,
            rounds: false,
            fields: 1,
            element_group: 1,
            bytes: 0,
            ignored_address_bits: 0,
        }
    }

    pub(crate) const fn with(self, immediate: Immediate) -> Self {
        Self { immediate, ..self }
    }

    pub(crate) const fn moving(self, bytes: u8) -> Self {
        Self { bytes, ..self }
    }

    /// Makes the form of an access to the whole aligned block of this size that holds its address.
    pub(crate) const fn moving_block(self, bytes: u8) -> Self {
        Self { bytes, ignored_address_bits: bytes - 1, ..self }
    }
}

/// What a register field of the word names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// The field names no register.
    None,
    /// An integer register.
    X,
    /// A floating-point register.
    F,
    /// A group of vector registers, with one element for each lane.
    Lanes(Width),
    /// One vector register, with one bit for each lane.
    Mask,
    /// Element 0 of one vector register, or its first element group.
    First(Width),
    /// The given number of whole vector registers, whatever `vl` is.
    Whole(u8, Width),
}

/// The width of a vector operand's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    /// `Scaled(n)` is SEW times 2 to the power n, so the result of a widening instruction is `Scaled(1)`.
    Scaled(i8),
    /// `Fixed(n)` is 2 to the power n bytes, whatever SEW is.
    Fixed(u8),
}

/// Where the word holds its immediate. The single letters are the specification's instruction formats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Immediate {
    None,
    I,
    S,
    B,
    U,
    J,
    /// The `rs1` field holds a signed number.
    Signed5,
    /// The `rs1` field holds an unsigned number.
    Unsigned5,
    /// The `rs1` field holds the low five bits of an unsigned number, and bit 26 holds the sixth.
    Unsigned6,
    /// The top two bits choose a byte of `rs2`.
    ByteSelect,
    /// Bits 20 to 23 hold the number of a round of AES.
    Round,
}

/// What kind of value the lanes of a vector operand hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u8)]
pub enum LaneKind {
    /// Unsigned integers. This also stands for plain bits, such as a load gives.
    #[default]
    Unsigned,
    Signed,
    /// IEEE 754 floats of the element's width.
    Float,
    BFloat16,
    /// One bit for each lane.
    Mask,
}

/// How a vector instruction interprets the lanes of each operand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LaneKinds {
    pub rd: LaneKind,
    /// The second operand of a formula, whether that is a vector, a scalar or an immediate.
    pub rs1: LaneKind,
    pub rs2: LaneKind,
}

impl LaneKinds {
    pub(crate) const fn all(kind: LaneKind) -> Self {
        Self { rd: kind, rs1: kind, rs2: kind }
    }
}
