//! The signatures of the arithmetic functions in libm and libgcc, worked out from their names.
//!
//! This module must not know what the checks do with such a call.

use kscript_isa::Format;

/// The format of a `long double`.
pub const QUAD: Format = Format { exponent_bits: 15, fraction_bits: 112 };
const INT: Number = Number::Integer(4);

/// The libm functions of one float, without the suffixes `f` and `l`.
const UNARY: &str = "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp10 exp2 expm1 floor lgamma \
    log log10 log1p log2 logb nearbyint rint round roundeven sin sinh sqrt tan tanh tgamma trunc";
/// The libm functions of two floats.
const BINARY: &str = "atan2 fdim fmax fmin fmod hypot nextafter pow remainder";

/// The type of an operand or a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Float(Format),
    /// An integer of this many bytes.
    Integer(u8),
    /// A `long`, which is as wide as an integer register.
    Word,
}

impl Number {
    /// Returns the size of the number on a core whose integer registers have `word_bytes`.
    pub(crate) fn bytes(self, word_bytes: usize) -> usize {
        match self {
            Self::Float(format) => format.bytes(),
            Self::Integer(bytes) => bytes.into(),
            Self::Word => word_bytes,
        }
    }

    pub(crate) fn format(self) -> Option<Format> {
        match self {
            Self::Float(format) => Some(format),
            Self::Integer(_) | Self::Word => None,
        }
    }
}

/// Returns the format of a float's highest word, read as a float of its own. That word has the sign and the exponent,
/// so it says whether the whole is finite.
pub fn top_word(format: Format, word_bytes: usize) -> Format {
    let bits_below = 8 * format.bytes().saturating_sub(word_bytes) as u32;
    Format { fraction_bits: format.fraction_bits - bits_below, ..format }
}

/// The signature of a function whose results depend on its numeric operands alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Routine {
    pub(crate) operands: [Option<Number>; 3],
    pub(crate) result: Option<Number>,
    /// The results that the function stores through the pointers which follow its operands.
    pub(crate) stored: [Option<Number>; 2],
    pub(crate) is_square_root: bool,
}

impl Routine {
    fn new(operands: &[Number], result: Number) -> Self {
        let operands = std::array::from_fn(|index| operands.get(index).copied());
        Self { operands, result: Some(result), stored: [None; 2], is_square_root: false }
    }

    /// Looks a function up by its name, without leading underscores.
    pub(super) fn named(name: &str) -> Option<Self> {
        let with_suffix = |suffix: &str, format| Self::of_libm(name.strip_suffix(suffix)?, Number::Float(format));
        with_suffix("", Format::DOUBLE)
            .or_else(|| with_suffix("f", Format::SINGLE))
            .or_else(|| with_suffix("l", QUAD))
            .or_else(|| Self::of_libgcc(name))
    }

    fn of_libm(name: &str, float: Number) -> Option<Self> {
        let is_in = |names: &str| names.split(' ').any(|known| known == name);
        let unary = Self::new(&[float], float);
        Some(match name {
            _ if is_in(UNARY) => Self { is_square_root: name == "sqrt", ..unary },
            _ if is_in(BINARY) => Self::new(&[float, float], float),
            "fma" => Self::new(&[float, float, float], float),
            "ldexp" | "scalbn" => Self::new(&[float, INT], float),
            "ilogb" => Self::new(&[float], INT),
            "lrint" | "lround" => Self::new(&[float], Number::Word),
            "llrint" | "llround" => Self::new(&[float], Number::Integer(8)),
            "frexp" => Self { stored: [Some(INT), None], ..unary },
            "modf" => Self { stored: [Some(float), None], ..unary },
            "sincos" => Self { result: None, stored: [Some(float); 2], ..unary },
            _ => return None,
        })
    }

    /// Parses one of libgcc's names, which are an operation and one or two machine modes: `addtf3` or `truncsfhf2`.
    fn of_libgcc(name: &str) -> Option<Self> {
        let (rest, last) = split_off_mode(name.trim_end_matches(['2', '3']))?;
        if let Some((operation, first)) = split_off_mode(rest) {
            let converts = matches!(operation, "extend" | "trunc" | "fix" | "fixuns" | "float" | "floatun");
            return converts.then(|| Self::new(&[first], last));
        }
        if !name.ends_with(['2', '3']) {
            return None;
        }
        let is_float = last.format().is_some();
        Some(match rest {
            "div" | "udiv" | "mod" | "umod" => Self::new(&[last, last], last),
            "add" | "sub" | "mul" if is_float => Self::new(&[last, last], last),
            "eq" | "ne" | "lt" | "le" | "gt" | "ge" | "unord" if is_float => Self::new(&[last, last], Number::Word),
            "powi" => Self::new(&[last, INT], last),
            _ => return None,
        })
    }
}

/// Splits a name into its start and the GCC machine mode that it ends with.
fn split_off_mode(name: &str) -> Option<(&str, Number)> {
    let (rest, mode) = name.split_at_checked(name.len().checked_sub(2)?)?;
    let number = match mode {
        "hf" => Number::Float(Format::HALF),
        "bf" => Number::Float(Format::BFLOAT16),
        "sf" => Number::Float(Format::SINGLE),
        "df" => Number::Float(Format::DOUBLE),
        "tf" => Number::Float(QUAD),
        "si" => INT,
        "di" => Number::Integer(8),
        "ti" => Number::Integer(16),
        _ => return None,
    };
    Some((rest, number))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FLOAT: Number = Number::Float(Format::SINGLE);

    #[test]
    fn a_suffix_gives_the_format_unless_it_is_part_of_the_name() {
        assert_eq!(Routine::named("erf").unwrap().result, Some(Number::Float(Format::DOUBLE)));
        assert_eq!(Routine::named("erff").unwrap().result, Some(FLOAT));
        assert_eq!(Routine::named("ceill").unwrap().result, Some(Number::Float(QUAD)));
    }

    #[test]
    fn a_conversion_goes_from_its_first_mode_to_its_second() {
        let routine = Routine::named("truncsfhf2").unwrap();
        assert_eq!(routine.operands, [Some(FLOAT), None, None]);
        assert_eq!(routine.result, Some(Number::Float(Format::HALF)));
    }

    #[test]
    fn a_name_that_only_ends_like_a_mode_is_unknown() {
        assert_eq!(Routine::named("divdi"), None);
    }

    #[test]
    fn the_top_word_of_an_infinite_double_is_not_finite() {
        let top = top_word(Format::DOUBLE, 4);
        assert!(!top.is_finite(f64::INFINITY.to_bits() >> 32));
        assert!(top.is_finite(f64::MAX.to_bits() >> 32));
    }
}
