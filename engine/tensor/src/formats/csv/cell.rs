//! Classifies and parses one cell of a CSV. It knows nothing of the cell's row or column.

use crate::dtype::DType;
use crate::error::{Error, Result, refuse};

/// Spreadsheets and data frames write these where a value is missing.
const MISSING: [&str; 8] = ["na", "n/a", "#n/a", "<na>", "null", "none", "-", "?"];
/// An error quotes at most this many characters of a cell.
const MAX_QUOTED: usize = 40;
const UNICODE_MINUS: char = '\u{2212}';

/// Tells whether a cell was meant as data, even if it is no number. Such a cell must never vanish as a heading.
pub(super) fn is_value(text: &str) -> bool {
    let starts_with_digit =
        text.trim_start_matches(|letter: char| !letter.is_alphanumeric()).starts_with(char::is_numeric);
    let is_spreadsheet_error = text.starts_with('#') && text.ends_with(['!', '?']);
    starts_with_digit
        || is_spreadsheet_error
        || text.parse::<f64>().is_ok()
        || MISSING.iter().any(|missing| text.eq_ignore_ascii_case(missing))
}

/// Tells whether a cell starts as the header of `numpy.savetxt` does.
pub(super) fn is_comment(text: &str) -> bool {
    text.starts_with("# ")
}

/// Tells whether a cell is like the `05` of `1,05` or the `000.5` of `1,000.5`. No number of its own starts that way.
pub(super) fn is_tail_of_number(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..])
}

/// Tells whether a cell is like `1.234`, which is over a thousand in much of Europe.
pub(super) fn may_group_thousands(text: &str) -> bool {
    let Some((head, tail)) = text.trim_start_matches(['-', '+']).split_once('.') else { return false };
    (1..=3).contains(&head.len())
        && !head.starts_with('0')
        && tail.len() == 3
        && tail.bytes().all(|byte| byte.is_ascii_digit())
}

/// Returns the bits of the element that a cell holds.
pub(super) fn parse(text: &str, dtype: DType, has_decimal_comma: bool) -> Result<u64> {
    if text.is_empty() {
        return refuse!("the cell is empty: fill it in");
    }
    if has_decimal_comma && text.contains('.') {
        return Err(refusal(text, "has a point, but `decimal` is \",\": remove thousands separators"));
    }
    let respelled = (has_decimal_comma || !text.is_ascii()).then(|| {
        let text = text.replace(UNICODE_MINUS, "-");
        if has_decimal_comma { text.replace(',', ".") } else { text }
    });
    let number = respelled.as_deref().unwrap_or(text);
    let Ok(value) = number.parse::<f64>() else { return Err(refusal(text, why_no_number(number))) };
    let bits = if dtype.is_float() {
        float_bits(number, value, dtype)
    } else {
        let Some(whole) = parse_whole(number) else {
            return Err(refusal(text, &format!("is not a whole number that {dtype} can hold: set `dtype` to a float")));
        };
        dtype.integer_range().contains(&whole).then_some(whole as u64)
    };
    bits.ok_or_else(|| refusal(text, &format!("does not fit {dtype}: choose another `dtype`")))
}

/// Rounds a number, given as text and as a double, to a float dtype. The result is `None` if it overflows.
fn float_bits(text: &str, value: f64, dtype: DType) -> Option<u64> {
    // Going through the double would round a single twice.
    let bits = if dtype == DType::F32 { text.parse::<f32>().ok()?.to_bits().into() } else { dtype.round(value) };
    // An infinity that is spelled out has no digit.
    let overflows = dtype.to_f64(dtype.decode(bits)).is_infinite() && text.contains(char::is_numeric);
    (!overflows).then_some(bits)
}

/// Parses a whole number exactly, even the `1.200e+01` that `numpy.savetxt` makes of an integer.
fn parse_whole(text: &str) -> Option<i128> {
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
    // The number is its significant digits times ten to this power, which is negative if it has a fraction.
    let power = i64::from(exponent.parse::<i32>().ok()?) + head.len() as i64 - significant.len() as i64;
    significant.parse::<i128>().ok()?.checked_mul(10i128.checked_pow(power.try_into().ok()?)?)
}

/// Guesses what is wrong with text that is no number.
fn why_no_number(text: &str) -> &'static str {
    if text.contains(char::is_alphabetic) && !text.contains(char::is_numeric) {
        "is not a number: replace it with one, or remove it"
    } else if text.contains(',') {
        "is not a number: for a decimal comma set `decimal` to \",\", or remove a thousands separator"
    } else if text.contains(char::is_whitespace) {
        "is not a number: remove thousands separators and units, or set `separator` to \" \""
    } else {
        "is not a number: write it like -1234.5, with no unit or thousands separator"
    }
}

/// Makes an error that quotes the start of a cell, and goes on with `why`.
fn refusal(text: &str, why: &str) -> Error {
    let quoted: String =
        text.chars().take(MAX_QUOTED).map(|letter| if letter.is_control() { ' ' } else { letter }).collect();
    let ellipsis = if text.chars().count() > MAX_QUOTED { "..." } else { "" };
    Error::Refused(format!("`{quoted}{ellipsis}` {why}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_number_may_be_written_as_a_float() {
        assert_eq!(["1.200e+01", "-0.0", "1200e-2", "1.5"].map(parse_whole), [Some(12), Some(0), Some(12), None]);
    }

    #[test]
    fn an_infinity_is_read_only_if_it_is_spelled_out() {
        assert_eq!(parse("\u{2212}inf", DType::F16, false).unwrap(), 0xfc00);
        assert_eq!(
            parse("65520", DType::F16, false).unwrap_err().to_string(),
            "`65520` does not fit f16: choose another `dtype`"
        );
    }

    #[test]
    fn a_missing_value_is_data_and_a_label_is_not() {
        assert!(["N/A", "#DIV/0!", "$5", "nan"].into_iter().all(is_value));
        assert!(!["x1", "# rows", ""].into_iter().any(is_value));
    }
}
