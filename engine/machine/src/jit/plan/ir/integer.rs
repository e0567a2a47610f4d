//! The plan of an instruction that computes an integer register from integer operands.

/// The instruction `rd = operation(rs1, second)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Integer {
    pub operation: IntegerOperation,
    pub rd: u8,
    pub rs1: u8,
    pub second: Second,
    /// Whether it works on the low 32 bits and sign-extends its result. RV32's registers are held sign-extended, so
    /// its instructions are RV64's instructions on words.
    pub is_word: bool,
}

/// The second operand. An operation with only one has the immediate 0 here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Second {
    Register(u8),
    Immediate(i32),
}

/// What an integer instruction computes from its two operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntegerOperation {
    /// The result is known beforehand, and the operands are not used.
    Constant(u64),
    Add,
    Subtract,
    And,
    Or,
    Xor,
    AndNot,
    OrNot,
    XorNot,
    RotateLeft,
    RotateRight,
    ReverseBytes,
    ShiftLeft,
    ShiftRightLogical,
    ShiftRightArithmetic,
    Multiply,
    /// The result is the upper half of the product.
    MultiplyHigh {
        is_signed: bool,
    },
    /// A division, like a remainder, is declined if the divisor is 0 or -1.
    Divide {
        is_signed: bool,
    },
    Remainder {
        is_signed: bool,
    },
    SetIfLess {
        is_signed: bool,
    },
    Min {
        is_signed: bool,
    },
    Max {
        is_signed: bool,
    },
    /// The result is zero if the second operand is zero, and otherwise the first operand.
    ZeroIfZero,
    /// The result is zero if the second operand is not zero, and otherwise the first operand.
    ZeroIfNonzero,
    SignExtendByte,
    SignExtendHalf,
    ZeroExtendHalf,
    /// The first operand, or only its low 32 bits, is shifted left and added to the second.
    ShiftAdd {
        shift: u8,
        takes_low_word: bool,
    },
    /// The low 32 bits of the first operand are shifted left as a 64-bit number.
    ShiftLowWordLeft,
    /// These four work on the bit of the first operand that the second names.
    SetBit,
    ClearBit,
    InvertBit,
    ExtractBit,
    CountLeadingZeros,
    CountTrailingZeros,
    CountOnes,
    FillNonzeroBytes,
}

impl Integer {
    /// An instruction that sets a register to a number.
    pub fn constant(rd: u8, value: u64) -> Self {
        Self { operation: IntegerOperation::Constant(value), rd, rs1: 0, second: Second::Immediate(0), is_word: false }
    }

    /// Whether it is quick and is never declined, so that it may be run although its result is not wanted.
    pub fn is_cheap(&self) -> bool {
        use IntegerOperation::{Divide, MultiplyHigh, Remainder};
        !matches!(self.operation, MultiplyHigh { .. } | Divide { .. } | Remainder { .. })
    }
}
