//! The plan of a vector instruction. Each is made for one `vtype`, so the widths and places of its lanes are known.

use kscript_isa::LaneKind;

use super::float::{FloatSource, Precision};
use super::formula::{Formula, Table};
use super::handlers::HandlerCall;
use super::integer::Second;
use crate::hart::vector::{VectorShape, Vtype};

/// A `vsetvli` or a `vsetivli` with a legal `vtype`. It grants at most VLMAX of the requested lanes.
#[derive(Clone, Copy)]
pub struct Configure {
    pub rd: u8,
    pub vtype: Vtype,
    pub vlmax: usize,
    pub request: RequestedLength,
    /// Whether `vstart` may be other than zero, so that the code must clear it.
    pub clears_vstart: bool,
    /// Whether the code must note a request that leaves the device a choice of `vl`.
    pub notes_choice: bool,
    /// Whether such a request is granted half of its lanes, and not VLMAX.
    pub halves_choice: bool,
    pub expected: Option<ExpectedLength>,
}

/// The `vl` that the rest of a block is made for.
#[derive(Clone, Copy)]
pub struct ExpectedLength {
    pub vl: usize,
    /// With any other, the code leaves for the block that starts at this address, which is the next instruction's.
    pub next_pc: u64,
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
    /// The `vtype` that the plan is made for.
    pub vtype: Vtype,
    pub tests: VectorTests,
    /// The value of `vl`, if it is known beforehand. Otherwise it usually equals VLMAX.
    pub vl: Option<usize>,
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
    /// A load or a store of one run of bytes, at the address in `base`.
    Access {
        base: u8,
        is_store: bool,
        /// Whether the fallback may shorten `vl`.
        may_shorten: bool,
        lanes: Lanewise,
    },
    /// An unmasked access to segments that lie next to each other.
    Segments(Elements),
    /// Any load or store, an element at a time.
    Elements(Elements),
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
    ReduceFloats(FloatReduction),
    ReduceIntegers(IntegerReduction),
    Compress(Compress),
    Masks(Masks),
}

impl VectorOperation {
    /// The scalar operand, if the instruction has one that is a value.
    pub fn scalar_mut(&mut self) -> Option<&mut Scalar> {
        match self {
            Self::Compute(lanes) => lanes.scalar.as_mut(),
            Self::SetFirst { scalar, .. } => Some(scalar),
            _ => None,
        }
    }

    pub fn scalar(mut self) -> Option<Scalar> {
        self.scalar_mut().copied()
    }

    pub fn integer_result(&self) -> Option<u8> {
        match *self {
            Self::GetFirst { to: ScalarRegister::Integer(rd), .. }
            | Self::Masks(Masks { operation: MaskOperation::Count { rd } | MaskOperation::FindFirst { rd }, .. }) => {
                Some(rd)
            }
            _ => None,
        }
    }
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

/// A vector operand. If it is narrower than the formula, it is extended or converted, as its kind says.
#[derive(Clone, Copy)]
pub struct Lanes {
    pub location: Location,
    /// The bytes in one lane, or 0 for a mask, which has one bit for each.
    pub bytes: usize,
    pub kind: LaneKind,
}

impl Lanes {
    pub fn in_registers(offset: i32, bytes: usize) -> Self {
        Self { location: Location::Registers(offset), bytes, kind: LaneKind::Unsigned }
    }

    pub fn is_signed(self) -> bool {
        self.kind == LaneKind::Signed
    }

    pub fn is_float(self) -> bool {
        self.kind == LaneKind::Float
    }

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

/// Where a scalar operand comes from.
#[derive(Clone, Copy)]
pub enum ScalarSource {
    Integer(u8),
    Float(FloatSource),
    /// A float register with a half-precision value, which the code must always test for its NaN-boxing.
    Half(u8),
    Immediate(i32),
    /// A number of lanes, which is limited to the table's.
    Distance(Table, Second),
    /// The table's lane with this number, or zero if it has none.
    Lane(Table, Second),
    /// The bytes at the address in an integer register. The fallback takes over if they are not in the TLB.
    Memory(u8),
}

impl Scalar {
    pub fn is_float(self) -> bool {
        matches!(self.source, ScalarSource::Float(_) | ScalarSource::Half(_))
    }
}

/// A scalar register, by its bank and its number.
#[derive(Clone, Copy)]
pub enum ScalarRegister {
    Integer(u8),
    Float(u8),
}

/// An unmasked reduction of floats. The offsets are in the vector registers.
#[derive(Clone, Copy)]
pub struct FloatReduction {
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

/// How a reduction combines floats.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reduction {
    /// The lanes are added in order, which serves the unordered sum too.
    Sum,
    Min,
    Max,
}

/// A reduction of integers. The offsets are in the vector registers.
#[derive(Clone, Copy)]
pub struct IntegerReduction {
    /// The formula that combines two values.
    pub formula: Formula,
    pub lanes: Lanes,
    pub vlmax: usize,
    pub is_masked: bool,
    /// The width of the result, and of the element that the reduction starts from.
    pub result_bytes: usize,
    pub result_offset: i32,
    pub initial_offset: i32,
}

/// A copy of the lanes that are set in a mask to the first lanes of the result.
#[derive(Clone, Copy)]
pub struct Compress {
    pub lanes: Lanes,
    pub vlmax: usize,
    pub mask_offset: i32,
    pub result_offset: i32,
}

/// A load or a store of elements, or of segments of them, from the address in `base` on.
#[derive(Clone, Copy)]
pub struct Elements {
    pub base: u8,
    pub is_store: bool,
    pub is_masked: bool,
    pub spacing: Spacing,
    pub vlmax: usize,
    /// The offset of the first field's lanes in the vector registers, and the distance from each field to the next.
    pub offset: i32,
    pub field_distance: i32,
    pub fields: usize,
    pub element_bytes: usize,
}

/// How far each lane's bytes are from the base address.
#[derive(Clone, Copy)]
pub enum Spacing {
    Adjacent,
    /// The bytes are adjacent, and there is one for every eight lanes.
    MaskBytes,
    /// The distance between two lanes is in this integer register.
    Strided(u8),
    /// The distances are unsigned lanes of this width, at this offset in the vector registers.
    Indexed {
        offset: i32,
        bytes: usize,
    },
}

/// An instruction that reads the mask at `offset` in the vector registers, and computes no lanes but a mask's.
#[derive(Clone, Copy)]
pub struct Masks {
    pub operation: MaskOperation,
    pub offset: i32,
    pub is_masked: bool,
    pub vlmax: usize,
}

/// What an instruction makes of a mask. `other` and `result` are offsets in the vector registers.
#[derive(Clone, Copy)]
pub enum MaskOperation {
    Combine {
        logic: Logic,
        negates_other: bool,
        negates_result: bool,
        other: i32,
        result: i32,
    },
    /// The integer register gets the number of active lanes that are set.
    Count {
        rd: u8,
    },
    /// The integer register gets the number of the first such lane, or -1.
    FindFirst {
        rd: u8,
    },
    /// The result has that lane set, or those before it, or both.
    AroundFirst {
        sets_earlier: bool,
        sets_first: bool,
        result: i32,
    },
}

/// How two masks are combined.
#[derive(Clone, Copy)]
pub enum Logic {
    And,
    Or,
    Xor,
}
