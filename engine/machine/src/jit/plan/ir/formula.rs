//! What a lane-wise vector instruction computes. The widths and the kinds of its operands are no part of that.

use super::float::{Fused, SignInjection};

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
    /// The result is `a & !b`.
    AndNot,
    Min {
        is_signed: bool,
    },
    Max {
        is_signed: bool,
    },
    Multiply,
    /// The result is the upper half of the product.
    MultiplyHigh,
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
    Rotate {
        is_left: bool,
    },
    ReverseBytes,
    CountOnes,
    /// The result is `a` shifted right by `b` and rounded as `vxrm` says.
    RoundingShift {
        is_signed: bool,
    },
    /// The result is the same, saturated to half the width.
    Clip {
        is_signed: bool,
    },
    /// The result is `a + b` or `a - b`, saturated.
    SaturatingAdd {
        subtracts: bool,
        is_signed: bool,
    },
    /// The result is half of `a + b` or of `a - b`, rounded as `vxrm` says.
    Average {
        subtracts: bool,
    },
    /// The result is the product of two signed fractions, rounded as `vxrm` says and saturated.
    FractionalMultiply,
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
    IntegerToFloat,
    FloatToInteger {
        truncates: bool,
    },
    /// The result is `a`, in a wider or a narrower format.
    FloatToFloat,
    /// The result is the lane's number.
    Index,
    /// The result is the number of active lanes before this one that are set in the mask at this offset.
    CountEarlier {
        mask: i32,
    },
    /// The result is a lane of the table, or zero for a lane past its end.
    Pick {
        table: Table,
        lane: Pick,
    },
}

/// The first VLMAX lanes of a group of registers, which have the result's width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Table {
    /// The offset in the vector registers.
    pub offset: i32,
    pub lanes: usize,
}

/// Which lane of a table the result's lane `i` gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pick {
    /// The lane is `b`.
    Indexed,
    /// The lane is `i - b`. The lanes below `b` are inactive.
    SlideUp,
    /// The lane is `i + b`.
    SlideDown,
    /// The lane is `i - 1`, and the first lane gets `b`.
    SlideOneUp,
    /// The lane is `i + 1`, and the last lane gets `b`.
    SlideOneDown,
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
                | Self::FloatToFloat
        )
    }

    /// Whether the formula rounds as `vxrm` says.
    pub fn rounds_integers(self) -> bool {
        matches!(self, Self::RoundingShift { .. } | Self::Clip { .. } | Self::Average { .. } | Self::FractionalMultiply)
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
