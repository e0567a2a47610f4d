//! The plan of a vector instruction. Each is made for one `vtype`, so the widths and places of its lanes are known.

use super::float::{FloatSource, Fused, Precision, SignInjection};
use super::handlers::HandlerCall;
use crate::hart::vector::{VectorShape, Vtype};

/// A `vsetvli` or a `vsetivli` with a legal `vtype`. It grants the requested length or VLMAX, whichever is less.
#[derive(Clone, Copy)]
pub struct Configure {
    pub rd: u8,
    pub vtype: Vtype,
    pub vlmax: usize,
    pub request: RequestedLength,
    /// Whether `vstart` may be other than zero, so that the code must clear it.
    pub clears_vstart: bool,
}

/// How many lanes a [`Configure`] asks for.
#[derive(Clone, Copy)]
pub enum RequestedLength {
    /// The request is known beforehand, and has already been limited to VLMAX.
    Constant(usize),
    /// The request is the present `vl`.
    Unchanged,
    Register(u8),
}

/// An instruction that works on vector registers.
#[derive(Clone)]
pub struct Vector {
    pub operation: VectorOperation,
    pub tests: VectorTests,
    /// The register that the instruction writes, and the shape to record for the debugger. The shape is
    /// [`VectorShape::NONE`] if it writes no vector register.
    pub rd: u8,
    pub shape: VectorShape,
    /// The tail to fill with ones afterwards, on a device that does so.
    pub filled_tail: Option<Tail>,
    /// The call that takes over if the code meets a TLB miss or a lane that it cannot compute.
    pub fallback: HandlerCall,
}

/// The bits of a result's registers that follow its last lane. An instruction has none if `vl` is zero.
#[derive(Clone, Copy)]
pub struct Tail {
    /// The offset of the result in the vector registers.
    pub offset: i32,
    pub group_bytes: usize,
    pub lane_bits: usize,
    /// Whether the result is one lane, and not `vl` lanes.
    pub follows_first_lane: bool,
}

/// What the code must test before a vector instruction. It declines the instruction if a test fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VectorTests {
    /// The `vtype` that the core must have.
    pub vtype: Option<Vtype>,
    pub vstart_is_zero: bool,
    pub rounds_to_nearest: bool,
}

/// What a vector instruction does once its tests have passed.
#[derive(Clone, Copy)]
pub enum VectorOperation {
    /// A unit-stride or whole-register load or store, at the address in `base`.
    Access {
        base: u8,
        is_store: bool,
        lanes: Lanewise,
    },
    /// A copy of `count` whole registers from those that start at `source`.
    CopyRegisters {
        source: u8,
        count: u8,
        lanes: Lanewise,
    },
    /// A computation whose lanes are independent of each other.
    Compute(Lanewise),
    /// A copy of a scalar to the element at this offset in the vector registers, unless `vl` is zero.
    SetFirst {
        offset: i32,
        scalar: Scalar,
    },
    /// A copy of the element at this offset in the vector registers to a scalar register.
    GetFirst {
        offset: i32,
        bytes: usize,
        to: ScalarRegister,
    },
    Reduce(Reduce),
}

/// An instruction that applies one formula to each active lane. Inactive lanes keep their values.
#[derive(Clone, Copy)]
pub struct Lanewise {
    pub formula: Formula,
    /// The width in which the formula works, which is that of the widest operand.
    pub lane_bytes: usize,
    /// The most lanes that there can be.
    pub capacity: usize,
    /// The number of lanes, if it is known beforehand. Otherwise it is `vl`, which usually equals the capacity.
    pub length: Option<usize>,
    pub is_masked: bool,
    /// The first operand is `vs2`, or the data of a move.
    pub first: Option<Lanes>,
    /// The second operand is either `vs1` or a scalar.
    pub second: Option<Lanes>,
    pub scalar: Option<Scalar>,
    /// Whether the formula also reads the result's old lanes.
    pub accumulates: bool,
    pub result: Lanes,
    /// Whether float arithmetic must be left to the fallback if it gives an infinity, as it is for a NaN.
    pub tests_finite: bool,
}

/// A vector operand. If it is narrower than the formula, it is extended.
#[derive(Clone, Copy)]
pub struct Lanes {
    pub location: Location,
    /// The bytes in one lane, or 0 for a mask, which has one bit for each.
    pub bytes: usize,
    pub is_signed: bool,
}

impl Lanes {
    pub fn is_mask(self) -> bool {
        self.bytes == 0
    }
}

/// Where the lanes of a vector operand are.
#[derive(Clone, Copy)]
pub enum Location {
    /// The lanes start at this offset in the vector registers.
    Registers(i32),
    /// The lanes are the memory that the instruction accesses.
    Memory,
}

/// A scalar operand, which is cut to `bytes` and then extended.
#[derive(Clone, Copy)]
pub struct Scalar {
    pub source: ScalarSource,
    pub bytes: usize,
    pub is_signed: bool,
}

/// The register or the immediate that a scalar operand comes from.
#[derive(Clone, Copy)]
pub enum ScalarSource {
    Integer(u8),
    Float(FloatSource),
    Immediate(i32),
}

/// A scalar register, by its bank and its number.
#[derive(Clone, Copy)]
pub enum ScalarRegister {
    Integer(u8),
    Float(u8),
}

/// What one lane of the result is. `a` is the first operand, `b` the second and `d` the old result. A widening or
/// narrowing instruction has the formula of its plain sibling, in the wider lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Formula {
    /// The result is `a`.
    First,
    /// The result is `b`.
    Second,
    /// The result is `b` where the lane's bit of `v0` is set, and `a` elsewhere.
    Merge,
    Add,
    Subtract,
    /// The result is `b - a`.
    ReverseSubtract,
    And,
    Or,
    Xor,
    Min {
        is_signed: bool,
    },
    Max {
        is_signed: bool,
    },
    Multiply,
    /// The result is `d + a * b`, or `d - a * b`.
    MultiplyAccumulate {
        subtracts: bool,
    },
    /// The result is `a + b * d`, or `a - b * d`.
    MultiplyAdd {
        subtracts: bool,
    },
    ShiftLeft,
    ShiftRightLogical,
    ShiftRightArithmetic,
    /// The result is `a` shifted right by `b`, rounded as `vxrm` says and saturated to half the width.
    Clip {
        is_signed: bool,
    },
    Compare {
        relation: IntegerRelation,
        is_signed: bool,
    },
    InjectSign(SignInjection),
    FloatAdd,
    FloatSubtract,
    FloatReverseSubtract,
    FloatMultiply,
    FloatDivide,
    FloatReverseDivide,
    FloatSquareRoot,
    /// The product is `a * b`, and the addend is `d`.
    FloatMultiplyAccumulate(Fused),
    /// The product is `b * d`, and the addend is `a`.
    FloatMultiplyAdd(Fused),
    FloatMin,
    FloatMax,
    FloatCompare(FloatRelation),
    /// The two conversions are between floats and signed integers of the same width.
    IntegerToFloat,
    FloatToInteger {
        truncates: bool,
    },
}

/// How `a` must compare with `b` for a mask's bit to be set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntegerRelation {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
}

/// How the float `a` must compare with `b` for a mask's bit to be set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatRelation {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Formula {
    /// Whether the formula rounds to a float, which is a NaN for some operands.
    pub fn is_float_arithmetic(self) -> bool {
        matches!(
            self,
            Self::FloatAdd
                | Self::FloatSubtract
                | Self::FloatReverseSubtract
                | Self::FloatMultiply
                | Self::FloatDivide
                | Self::FloatReverseDivide
                | Self::FloatSquareRoot
                | Self::FloatMultiplyAccumulate(_)
                | Self::FloatMultiplyAdd(_)
        )
    }

    /// Whether the formula can raise floating-point flags, which an inactive lane must not.
    pub fn raises_flags(self) -> bool {
        self.is_float_arithmetic()
            || matches!(
                self,
                Self::FloatMin
                    | Self::FloatMax
                    | Self::FloatCompare(_)
                    | Self::IntegerToFloat
                    | Self::FloatToInteger { .. }
            )
    }
}

/// An unmasked reduction of floats. The offsets are in the vector registers.
#[derive(Clone, Copy)]
pub struct Reduce {
    pub reduction: Reduction,
    pub precision: Precision,
    pub vlmax: usize,
    pub result_offset: i32,
    /// The offset of the element that the reduction starts from.
    pub initial_offset: i32,
    pub lanes_offset: i32,
    /// Whether a sum that is infinite must be left to the fallback, as a NaN is.
    pub tests_finite: bool,
}

/// How a reduction combines its lanes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reduction {
    /// The lanes are added in order, which serves the unordered sum too.
    Sum,
    Min,
    Max,
}
