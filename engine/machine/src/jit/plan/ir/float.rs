//! The plan of a scalar floating-point instruction. Only single and double precision are translated, with the
//! conversions to and from half precision. Only a conversion to or from an integer may round other than to nearest.

use kscript_isa::opcode::IntegerType;

/// The instruction `rd = operation(sources)`, with the tests that it needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Float {
    pub operation: FloatOperation,
    /// The precision of the result if that is a float, and otherwise of the sources.
    pub precision: Precision,
    /// The result's register, which is an integer register for a comparison and for a conversion to an integer.
    pub rd: u8,
    pub sources: Vec<FloatSource>,
    /// Whether the code must test that `frm` says to round to nearest, and decline if it does not.
    pub tests_rounding_mode: bool,
    /// Whether a result that is a NaN must become RISC-V's canonical NaN. That is needless if nothing can see it.
    pub canonicalizes_nan: bool,
    /// Whether arithmetic must be declined if its result is a NaN or an infinity.
    pub tests_finite: bool,
}

/// The two float formats that hosts compute in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    Single,
    Double,
}

impl Precision {
    /// The precision of floats with this many bytes, if it is one of the two.
    pub fn of_bytes(bytes: usize) -> Option<Self> {
        [Self::Single, Self::Double].into_iter().find(|precision| precision.bytes() == bytes)
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::Single => 4,
            Self::Double => 8,
        }
    }
}

/// A float register that an instruction reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatSource {
    pub register: u8,
    /// Whether the code must test that the register holds a NaN-boxed single, and decline if it does not.
    pub tests_boxing: bool,
}

impl FloatSource {
    pub fn new(register: u8, precision: Precision) -> Self {
        Self { register, tests_boxing: precision == Precision::Single }
    }
}

/// What a float instruction computes from its sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatOperation {
    Add,
    Subtract,
    Multiply,
    Divide,
    SquareRoot,
    /// The first two sources are multiplied, and the third is added.
    Fused(Fused),
    Min,
    Max,
    InjectSign(SignInjection),
    Compare(Comparison),
    /// The result is a signed integer of 32 or 64 bits.
    ToInteger {
        is_word: bool,
        direction: Direction,
    },
    /// The source is an integer register, so the instruction has no float sources.
    FromInteger {
        rs1: u8,
        source: IntegerType,
        /// Whether the code must decline an integer that may need rounding.
        must_be_exact: bool,
    },
    /// The source has the other precision.
    Convert,
    /// The source is this float register, which holds a half. The code must test its NaN-boxing.
    FromHalf {
        rs1: u8,
    },
    /// The source is a single, and the result is a half.
    ToHalf,
}

/// How a float is rounded to an integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    NearestEven,
    TowardZero,
    Down,
    Up,
    NearestAway,
}

/// The signs in a fused multiply-add.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fused {
    pub negates_product: bool,
    pub negates_addend: bool,
}

/// Where the result's sign comes from. Its other bits are those of the first source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SignInjection {
    Second,
    NegatedSecond,
    XorOfBoth,
}

/// How the first source must compare with the second for the result to be 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    Less,
    LessOrEqual,
}

impl Float {
    /// Whether `rd` is an integer register.
    pub fn writes_integer(&self) -> bool {
        matches!(self.operation, FloatOperation::Compare(_) | FloatOperation::ToInteger { .. })
    }
}
