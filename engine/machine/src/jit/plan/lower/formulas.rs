//! Gives each lane-wise vector instruction its formula, or says that it is interpreted.
//!
//! The operands' widths and signs are not part of a formula. They come from the instruction's row.

use kscript_isa::opcode::{VectorConversion, VectorFloat, VectorInteger};

use crate::jit::plan::ir::{FloatRelation, Formula, Fused, IntegerRelation, SignInjection};

pub fn of_integer(opcode: VectorInteger) -> Option<Formula> {
    use VectorInteger::*;
    let signed = |relation| Formula::Compare { relation, is_signed: true };
    let unsigned = |relation| Formula::Compare { relation, is_signed: false };
    Some(match opcode {
        Vadd | Vwadd | Vwaddu | VwaddW | VwadduW => Formula::Add,
        Vsub | Vwsub | Vwsubu | VwsubW | VwsubuW => Formula::Subtract,
        Vrsub => Formula::ReverseSubtract,
        Vand => Formula::And,
        Vor => Formula::Or,
        Vxor => Formula::Xor,
        Vmin => Formula::Min { is_signed: true },
        Vminu => Formula::Min { is_signed: false },
        Vmax => Formula::Max { is_signed: true },
        Vmaxu => Formula::Max { is_signed: false },
        Vmul | Vwmul | Vwmulu | Vwmulsu => Formula::Multiply,
        Vmacc | Vwmacc | Vwmaccu | Vwmaccsu | Vwmaccus => Formula::MultiplyAccumulate { subtracts: false },
        Vnmsac => Formula::MultiplyAccumulate { subtracts: true },
        Vmadd => Formula::MultiplyAdd { subtracts: false },
        Vnmsub => Formula::MultiplyAdd { subtracts: true },
        Vsll | Vwsll => Formula::ShiftLeft,
        Vsrl | Vnsrl => Formula::ShiftRightLogical,
        Vsra | Vnsra => Formula::ShiftRightArithmetic,
        Vnclip => Formula::Clip { is_signed: true },
        Vnclipu => Formula::Clip { is_signed: false },
        VzextVf2 | VzextVf4 | VzextVf8 | VsextVf2 | VsextVf4 | VsextVf8 => Formula::First,
        Vmv => Formula::Second,
        Vmerge => Formula::Merge,
        Vmseq => signed(IntegerRelation::Equal),
        Vmsne => signed(IntegerRelation::NotEqual),
        Vmslt => signed(IntegerRelation::Less),
        Vmsle => signed(IntegerRelation::LessOrEqual),
        Vmsgt => signed(IntegerRelation::Greater),
        Vmsltu => unsigned(IntegerRelation::Less),
        Vmsleu => unsigned(IntegerRelation::LessOrEqual),
        Vmsgtu => unsigned(IntegerRelation::Greater),
        Vandn => Formula::AndNot,
        Vmulh | Vmulhu | Vmulhsu => Formula::MultiplyHigh,
        Vrol => Formula::Rotate { is_left: true },
        Vror => Formula::Rotate { is_left: false },
        Vrev8 => Formula::ReverseBytes,
        Vcpop => Formula::CountOnes,
        Vssrl => Formula::RoundingShift { is_signed: false },
        Vssra => Formula::RoundingShift { is_signed: true },
        Vsadd => Formula::SaturatingAdd { subtracts: false, is_signed: true },
        Vsaddu => Formula::SaturatingAdd { subtracts: false, is_signed: false },
        Vssub => Formula::SaturatingAdd { subtracts: true, is_signed: true },
        Vssubu => Formula::SaturatingAdd { subtracts: true, is_signed: false },
        Vaadd | Vaaddu => Formula::Average { subtracts: false },
        Vasub | Vasubu => Formula::Average { subtracts: true },
        Vsmul => Formula::FractionalMultiply,

        // These are interpreted.
        Vadc | Vmadc | Vsbc | Vmsbc | Vdivu | Vdiv | Vremu | Vrem => return None,
        Vbrev8 | Vbrev | Vclz | Vctz | Vclmul | Vclmulh => return None,
    })
}

pub fn of_float(opcode: VectorFloat) -> Option<Formula> {
    use VectorFloat::*;
    let signs = |negates_product, negates_addend| Fused { negates_product, negates_addend };
    Some(match opcode {
        Vfadd | Vfwadd | VfwaddW => Formula::FloatAdd,
        Vfsub | Vfwsub | VfwsubW => Formula::FloatSubtract,
        Vfrsub => Formula::FloatReverseSubtract,
        Vfmul | Vfwmul => Formula::FloatMultiply,
        Vfdiv => Formula::FloatDivide,
        Vfrdiv => Formula::FloatReverseDivide,
        Vfsqrt => Formula::FloatSquareRoot,
        Vfmacc | Vfwmacc => Formula::FloatMultiplyAccumulate(signs(false, false)),
        Vfmsac | Vfwmsac => Formula::FloatMultiplyAccumulate(signs(false, true)),
        Vfnmsac | Vfwnmsac => Formula::FloatMultiplyAccumulate(signs(true, false)),
        Vfnmacc | Vfwnmacc => Formula::FloatMultiplyAccumulate(signs(true, true)),
        Vfmadd => Formula::FloatMultiplyAdd(signs(false, false)),
        Vfmsub => Formula::FloatMultiplyAdd(signs(false, true)),
        Vfnmsub => Formula::FloatMultiplyAdd(signs(true, false)),
        Vfnmadd => Formula::FloatMultiplyAdd(signs(true, true)),
        Vfmin => Formula::FloatMin,
        Vfmax => Formula::FloatMax,
        Vmfeq => Formula::FloatCompare(FloatRelation::Equal),
        Vmfne => Formula::FloatCompare(FloatRelation::NotEqual),
        Vmflt => Formula::FloatCompare(FloatRelation::Less),
        Vmfle => Formula::FloatCompare(FloatRelation::LessOrEqual),
        Vmfgt => Formula::FloatCompare(FloatRelation::Greater),
        Vmfge => Formula::FloatCompare(FloatRelation::GreaterOrEqual),
        Vfsgnj => Formula::InjectSign(SignInjection::Second),
        Vfsgnjn => Formula::InjectSign(SignInjection::NegatedSecond),
        Vfsgnjx => Formula::InjectSign(SignInjection::XorOfBoth),
        Vfmv => Formula::Second,
        Vfmerge => Formula::Merge,
        Convert(conversion) => return of_conversion(conversion),

        // These are interpreted.
        Vfrsqrt7 | Vfrec7 | Vfclass | Vfwmaccbf16 => return None,
    })
}

fn of_conversion(opcode: VectorConversion) -> Option<Formula> {
    use VectorConversion::*;
    match opcode {
        VfcvtFX | VfcvtFXu | VfwcvtFX | VfwcvtFXu => Some(Formula::IntegerToFloat),
        VfcvtXF | VfcvtXuF | VfwcvtXF | VfwcvtXuF | VfncvtXF | VfncvtXuF => {
            Some(Formula::FloatToInteger { truncates: false })
        }
        VfcvtRtzXF | VfcvtRtzXuF | VfwcvtRtzXF | VfwcvtRtzXuF | VfncvtRtzXF | VfncvtRtzXuF => {
            Some(Formula::FloatToInteger { truncates: true })
        }
        VfwcvtFF | VfncvtFF => Some(Formula::FloatToFloat),

        // These are interpreted.
        VfncvtFX | VfncvtFXu | VfncvtRodFF | Vfwcvtbf16FF | Vfncvtbf16FF => None,
    }
}
