//! Converts to and from IEEE 754's quadruple precision, which is RISC-V's `long double`. It does no arithmetic.

use kscript_tensor::Number;

use crate::types::model::Type;

const FRACTION_BITS: u32 = 112;
const BIAS: i32 = 16383;
/// An infinity or a NaN has this exponent field.
const SPECIAL_EXPONENT: i32 = 0x7fff;

const DOUBLE_FRACTION_BITS: u32 = 52;
const DOUBLE_BIAS: i32 = 1023;
const DOUBLE_SPECIAL_EXPONENT: i32 = 0x7ff;

pub(super) fn is_quad(ty: &Type) -> bool {
    matches!(&*ty.plain, "long double" | "_Float128")
}

/// Returns a quad's value to a double's precision, or `None` if it is too large or too small for a normal double.
pub(super) fn to_f64(bits: u128) -> Option<f64> {
    let exponent = (bits >> FRACTION_BITS) as i32 & SPECIAL_EXPONENT;
    let fraction = (bits & ((1 << FRACTION_BITS) - 1)) as f64 / 2f64.powi(FRACTION_BITS as i32);
    let magnitude = match exponent {
        0 if fraction == 0.0 => 0.0,
        SPECIAL_EXPONENT if fraction == 0.0 => f64::INFINITY,
        SPECIAL_EXPONENT => f64::NAN,
        _ if (exponent - BIAS).abs() < DOUBLE_BIAS => (1.0 + fraction) * 2f64.powi(exponent - BIAS),
        _ => return None,
    };
    Some(if bits >> 127 == 1 { -magnitude } else { magnitude })
}

/// Returns the bits of a number as a quad, which holds every double and every 64-bit integer exactly.
pub(super) fn from_number(number: Number) -> u128 {
    let (is_negative, magnitude) = match number {
        Number::Integer(value) => (value < 0, scaled(value.unsigned_abs(), 0)),
        Number::Float(value) => (value.is_sign_negative(), from_magnitude(value.abs())),
    };
    u128::from(is_negative) << 127 | magnitude
}

fn from_magnitude(value: f64) -> u128 {
    let exponent = (value.to_bits() >> DOUBLE_FRACTION_BITS) as i32;
    let fraction = value.to_bits() & ((1 << DOUBLE_FRACTION_BITS) - 1);
    let power_of_last_bit = |exponent| exponent - DOUBLE_BIAS - DOUBLE_FRACTION_BITS as i32;
    match exponent {
        DOUBLE_SPECIAL_EXPONENT => {
            (SPECIAL_EXPONENT as u128) << FRACTION_BITS | u128::from(fraction) << (FRACTION_BITS - DOUBLE_FRACTION_BITS)
        }
        // A subnormal number has no leading one, and the scale of the smallest normal exponent.
        0 => scaled(fraction, power_of_last_bit(1)),
        _ => scaled(fraction | 1 << DOUBLE_FRACTION_BITS, power_of_last_bit(exponent)),
    }
}

/// Returns the bits of `significand` times two to the `power`.
fn scaled(significand: u64, power: i32) -> u128 {
    let Some(leading_one) = significand.checked_ilog2() else { return 0 };
    let fraction = u128::from(significand ^ (1 << leading_one)) << (FRACTION_BITS - leading_one);
    let exponent = BIAS + power + leading_one as i32;
    (exponent as u128) << FRACTION_BITS | fraction
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_numbers_have_the_bits_that_ieee_754_gives() {
        assert_eq!(from_number(Number::Integer(1)), 0x3fff << 112);
        assert_eq!(from_number(Number::Float(-2.5)), 0xc000_4000 << 96);
        assert_eq!(from_number(Number::Float(f64::INFINITY)), 0x7fff << 112);
        assert_eq!(from_number(Number::Float(f64::from_bits(1))), (16383 - 1074) << 112);
    }

    #[test]
    fn a_quad_reads_back_unless_a_double_cannot_hold_it() {
        for value in [0.0, 0.1, -1e300, f64::MIN_POSITIVE, f64::NEG_INFINITY] {
            assert_eq!(to_f64(from_number(Number::Float(value))), Some(value));
        }
        assert_eq!(to_f64((16383 + 2000) << 112), None);
    }
}
