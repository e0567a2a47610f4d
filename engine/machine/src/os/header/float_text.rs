//! Writes the magnitude of a finite double in the four styles of C's `printf`. Signs and padding are left to the
//! caller.

/// A double's decimals end within this many places, and Rust refuses a precision far beyond it.
const EXACT_PLACES: usize = 1100;
const FRACTION_BITS: u32 = 52;
const EXPONENT_BIAS: i64 = 1023;
/// A double's fraction has this many hexadecimal digits.
const HEX_PLACES: usize = 13;

/// A number as text. The parts are apart so that the caller can add a point to the digits, or trim their zeros.
pub(super) struct FloatText {
    pub digits: String,
    /// The exponent with its letter, such as `e+03`. It is empty in the fixed style.
    pub exponent: String,
}

/// Writes a number as `%f` does.
pub(super) fn fixed(magnitude: f64, places: usize) -> FloatText {
    let digits = format!("{magnitude:.*}", places.min(EXACT_PLACES)) + &zeros_past_exact(places);
    FloatText { digits, exponent: String::new() }
}

/// Writes a number as `%e` does.
pub(super) fn exponential(magnitude: f64, places: usize) -> FloatText {
    let (digits, exponent) = scientific(magnitude, places);
    FloatText { digits, exponent: format!("e{exponent:+03}") }
}

/// Writes a number as `%#g` does, with its trailing zeros.
pub(super) fn general(magnitude: f64, significant: usize) -> FloatText {
    let (_, exponent) = scientific(magnitude, significant - 1);
    if (-4..significant as i64).contains(&exponent) {
        fixed(magnitude, (significant as i64 - 1 - exponent) as usize)
    } else {
        exponential(magnitude, significant - 1)
    }
}

/// Writes a number as `%a` does, without the `0x`. With no `places`, it has as many as it needs to be exact.
pub(super) fn hexadecimal(magnitude: f64, places: Option<usize>) -> FloatText {
    let biased_exponent = (magnitude.to_bits() >> FRACTION_BITS) as i64;
    let fraction = magnitude.to_bits() & ((1 << FRACTION_BITS) - 1);
    let exponent = if magnitude == 0.0 { 0 } else { biased_exponent.max(1) - EXPONENT_BIAS };
    let significand = u64::from(biased_exponent != 0) << FRACTION_BITS | fraction;

    let places = places.unwrap_or(HEX_PLACES.saturating_sub(fraction.trailing_zeros() as usize / 4));
    let kept = places.min(HEX_PLACES);
    let rounded = divide_to_nearest_even(significand, 1 << (4 * (HEX_PLACES - kept)));
    let mut digits = format!("{rounded:0width$x}", width = kept + 1) + &"0".repeat(places - kept);
    if places > 0 {
        digits.insert(1, '.');
    }
    FloatText { digits, exponent: format!("p{exponent:+}") }
}

fn divide_to_nearest_even(dividend: u64, divisor: u64) -> u64 {
    let (quotient, remainder) = (dividend / divisor, dividend % divisor);
    let rounds_up = 2 * remainder > divisor || (2 * remainder == divisor && quotient % 2 == 1);
    quotient + u64::from(rounds_up)
}

/// Gives a number's digits, with one before the point and `places` after it, and its power of ten.
fn scientific(magnitude: f64, places: usize) -> (String, i64) {
    let text = format!("{magnitude:.*e}", places.min(EXACT_PLACES));
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (digits.to_owned() + &zeros_past_exact(places), exponent.parse().unwrap_or(0))
}

fn zeros_past_exact(places: usize) -> String {
    "0".repeat(places.saturating_sub(EXACT_PLACES))
}
