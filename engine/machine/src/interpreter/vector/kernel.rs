//! Helpers for the kernels of vector instructions. A *kernel* here is the interpreter's handler for one instruction at
//! one element width, and not a guest's kernel. `for_widths!` compiles one for each width, and `scalar_operand` reads a
//! scalar operand.
//!
//! The code inside `for_widths!` may use these types, which are relative to the element width, SEW:
//!
//! | Type | Lane |
//! |---|---|
//! | `U`, `S` | An unsigned or a signed integer of SEW bits |
//! | `F`, `B` | The bits of an IEEE 754 float or of a bfloat16, of SEW bits |
//! | `WU`, `WS`, `WF` | The same at twice SEW |
//! | `U2`, `S2`, `U4`, `S4`, `U8`, `S8` | An integer of a half, a quarter or an eighth of SEW |
//! | `Bit` | One bit of a mask |
//! | `No` | Nothing, because the instruction has no such operand |

use kscript_isa::Format;

use crate::hart::Core;
use crate::interpreter::Op;
use crate::interpreter::op::Handler;

/// An instruction's kernels for elements of 8, 16, 32 and 64 bits. `None` means that the instruction is illegal at that
/// width.
pub(super) type Kernels = [Option<Handler>; 4];

/// Makes [`Kernels`] by compiling `$kernel` once for each element width in the list.
macro_rules! for_widths {
    ([$($sew:tt)*], $kernel:expr) => {{
        let mut kernels: $crate::interpreter::vector::kernel::Kernels = [None; 4];
        $(kernels[($sew as u32).ilog2() as usize - 3] = Some({
            $crate::interpreter::vector::kernel::lane_types!($sew);
            $kernel
        });)*
        kernels
    }};
}
pub(super) use for_widths;

/// Defines the types of the table above for one element width. A type that would be narrower than a byte is defined as
/// a byte, and is never used.
macro_rules! lane_types {
    (8) => { $crate::interpreter::vector::kernel::lane_types!(u8 i8, u16 i16, u8 i8, u8 i8); };
    (16) => { $crate::interpreter::vector::kernel::lane_types!(u16 i16, u32 i32, u8 i8, u8 i8); };
    (32) => { $crate::interpreter::vector::kernel::lane_types!(u32 i32, u64 i64, u16 i16, u8 i8); };
    (64) => { $crate::interpreter::vector::kernel::lane_types!(u64 i64, u128 i128, u32 i32, u16 i16); };
    ($u:ident $s:ident, $wu:ident $ws:ident, $u2:ident $s2:ident, $u4:ident $s4:ident) => {
        $crate::interpreter::vector::kernel::lane_types!(
            U = $u, S = $s, F = $u, B = $u, WU = $wu, WS = $ws, WF = $wu,
            U2 = $u2, S2 = $s2, U4 = $u4, S4 = $s4, U8 = u8, S8 = i8, Bit = bool, No = ()
        );
    };
    ($($name:ident = $type:ty),*) => { $(#[allow(dead_code)] type $name = $type;)* };
}
pub(super) use lane_types;

/// The values of an arithmetic instruction's `funct3` field, under the specification's names. The last letter says
/// whether the second operand is a vector, an immediate or a float register.
const OPIVV: u32 = 0;
const OPFVV: u32 = 1;
const OPMVV: u32 = 2;
const OPIVI: u32 = 3;
const OPFVF: u32 = 5;

/// Reads the second operand, if that is not a vector. `bits` is its width: a float that is not NaN-boxed from that
/// width reads as a NaN.
#[inline(always)]
pub(super) fn scalar_operand(core: &Core, op: &Op, bits: u32) -> Option<u64> {
    let format = match bits {
        16 => Format::HALF,
        32 => Format::SINGLE,
        _ => Format::DOUBLE,
    };
    // `op.row.form` also gives the operand's kind, but `funct3` in `op.word` can be read without following a pointer.
    match op.word >> 12 & 7 {
        OPIVV | OPFVV | OPMVV => None,
        OPIVI => Some(op.immediate()),
        OPFVF => Some(core.unboxed(op.rs1, bits.max(16), format.canonical_nan())),
        _ => Some(core.x(op.rs1)),
    }
}
