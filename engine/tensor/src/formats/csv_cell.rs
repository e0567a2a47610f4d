//! One cell of a CSV, to and from an element.

use crate::error::refuse;
use crate::{DType, Number, Result};

/// What spreadsheets and data frames write where a value is missing.
const MISSING: [&str; 8] = ["na", "n/a", "#n/a", "<na>", "null", "none", "-", "?"];
/// How many characters of a cell an error quotes.
const QUOTED: usize = 40;

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether it was meant as data, even if it is no number. Such a cell must never vanish as a heading.
pub(super) fn is_value(text: &str) -> bool {
    text.trim_start_matches(|c: char| !c.is_alphanumeric()).starts_with(char::is_numeric)
        || text.parse::<f64>().is_ok()
        || MISSING.iter().any(|missing| text.eq_ignore_ascii_case(missing))
        || text.starts_with('#') && text.ends_with(['!', '?'])
}

/// As `numpy.savetxt` starts a header.
pub(super) fn is_comment(text: &str) -> bool {
    text.starts_with("# ")
}

/// Like the `05` of `1,05` or the `000.5` of `1,000.5`. No number starts that way.
pub(super) fn is_tail(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..])
}

/// Like `1.234`, which is over a thousand in much of Europe.
pub(super) fn may_be_grouped(text: &str) -> bool {
    text.trim_start_matches(['-', '+']).split_once('.').is_some_and(|(head, tail)| {
        (1..=3).contains(&head.len()) && !head.starts_with('0') && tail.len() == 3 && is_digits(tail)
    })
}

/// The element's bits.
pub(super) fn parse(text: &str, dtype: DType, decimal_comma: bool) -> Result<u64> {
    let refused = |why: &str| {
        let shown = text.chars().take(QUOTED).map(|c| if c.is_control() { ' ' } else { c }).collect::<String>();
        refuse!("`{shown}{}` {why}", if text.chars().count() > QUOTED { "..." } else { "" })
    };
    if decimal_comma && text.contains('.') {
        return refused("has a point, but `decimal` is \",\": remove thousands separators");
    }
    let respelled = (decimal_comma || !text.is_ascii()).then(|| {
        let text = text.replace('\u{2212}', "-");
        if decimal_comma { text.replace(',', ".") } else { text }
    });
    let plain = respelled.as_deref().unwrap_or(text);
    let Ok(value) = plain.parse::<f64>() else {
        return match text {
            "" => refuse!("the cell is empty: fill it in"),
            _ if text.contains(char::is_alphabetic) && !text.contains(char::is_numeric) => {
                refused("is not a number: replace it with one, or remove it")
            }
            _ if plain.contains(',') => {
                refused("is not a number: for a decimal comma set `decimal` to \",\", or remove a thousands separator")
            }
            _ if plain.contains(char::is_whitespace) => {
                refused("is not a number: remove thousands separators and units, or set `separator` to \" \"")
            }
            _ => refused("is not a number: write it like -1234.5, with no unit or thousands separator"),
        };
    };
    let bits = match dtype {
        // Going through an f64 would round twice.
        DType::F32 => plain.parse::<f32>().ok().map(|value| value.to_bits().into()),
        _ if dtype.is_float() => dtype.encode(Number::Float(value)).ok(),
        _ => {
            let Some(whole) = whole(plain) else {
                return refused(&format!("is not a whole number that {dtype} can hold: set `dtype` to a float"));
            };
            let bits = dtype.wrap(whole as u64);
            (whole == if dtype.is_signed() { (bits as i64).into() } else { bits.into() }).then_some(bits)
        }
    };
    let overflows = |&bits: &u64| dtype.to_f64(dtype.decode(bits)).is_infinite() && plain.contains(char::is_numeric);
    match bits.filter(|bits| !overflows(bits)) {
        Some(bits) => Ok(bits),
        None => refused(&format!("does not fit {dtype}: choose another `dtype`")),
    }
}

/// Exact, also for the `1.200e+01` that `numpy.savetxt` makes of an integer.
fn whole(text: &str) -> Option<i128> {
    if let Ok(whole) = text.parse() {
        return Some(whole);
    }
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (head, tail) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{head}{tail}");
    let significant = digits.trim_end_matches('0');
    if matches!(significant, "" | "-" | "+") {
        return Some(0);
    }
    let power = i64::from(exponent.parse::<i32>().ok()?) + head.len() as i64 - significant.len() as i64;
    significant.parse::<i128>().ok()?.checked_mul(10i128.checked_pow(power.try_into().ok()?)?)
}

/// Text that reads back as the same element, except for a NaN's sign and payload.
pub(super) fn show(number: Number, dtype: DType) -> String {
    match (number, dtype) {
        (Number::Integer(value), DType::U64) => (value as u64).to_string(),
        (Number::Float(value), DType::F16 | DType::Bf16 | DType::F32) => format!("{:?}", value as f32),
        _ => number.to_string(),
    }
}
