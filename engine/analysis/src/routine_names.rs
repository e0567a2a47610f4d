//! The arithmetic functions of the toolchain's libraries, and what each takes and gives.

use kscript_machine::observe::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Float(Format),
    /// With its size in bytes.
    Integer(u8),
    /// A `long`.
    Word,
}

pub(crate) const QUAD: Format = Format { exponent_bits: 15, fraction_bits: 112 };
const INT: Number = Number::Integer(4);

/// A function whose results depend on its numbers alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Routine {
    pub(crate) operands: [Option<Number>; 3],
    pub(crate) result: Option<Number>,
    /// What it stores through the pointers that follow its operands.
    pub(crate) stored: [Option<Number>; 2],
    pub(crate) is_square_root: bool,
}

const UNARY: &str = "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp10 exp2 expm1 floor lgamma log \
    log10 log1p log2 logb nearbyint rint round roundeven sin sinh sqrt tan tanh tgamma trunc";
const BINARY: &str = "atan2 fdim fmax fmin fmod hypot nextafter pow remainder";

impl Routine {
    fn new(operands: &[Number], result: Number) -> Self {
        let operands = std::array::from_fn(|index| operands.get(index).copied());
        Self { operands, result: Some(result), stored: [None; 2], is_square_root: false }
    }

    /// The name has no leading underscores.
    pub(crate) fn of(name: &str) -> Option<Self> {
        let with = |suffix: &str, format| Self::of_libm(name.strip_suffix(suffix)?, Number::Float(format));
        with("", Format::DOUBLE)
            .or_else(|| with("f", Format::SINGLE))
            .or_else(|| with("l", QUAD))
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

    /// libgcc's names are an operation and one or two machine modes, as in `addtf3` and `truncsfhf2`.
    fn of_libgcc(name: &str) -> Option<Self> {
        let (rest, last) = without_mode(name.trim_end_matches(['2', '3']))?;
        if let Some((operation, first)) = without_mode(rest) {
            let converts = matches!(operation, "extend" | "trunc" | "fix" | "fixuns" | "float" | "floatun");
            return converts.then(|| Self::new(&[first], last));
        }
        let is_float = matches!(last, Number::Float(_));
        Some(match rest {
            _ if !name.ends_with(['2', '3']) => return None,
            "div" | "udiv" | "mod" | "umod" => Self::new(&[last, last], last),
            "add" | "sub" | "mul" if is_float => Self::new(&[last, last], last),
            "eq" | "ne" | "lt" | "le" | "gt" | "ge" | "unord" if is_float => Self::new(&[last, last], Number::Word),
            "powi" => Self::new(&[last, INT], last),
            _ => return None,
        })
    }
}

/// Splits off the machine mode that a name ends with.
fn without_mode(name: &str) -> Option<(&str, Number)> {
    let (rest, mode) = name.split_at_checked(name.len().checked_sub(2)?)?;
    let number = match mode {
        "hf" => Number::Float(Format::HALF),
        "bf" => Number::Float(Format::BRAIN),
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
