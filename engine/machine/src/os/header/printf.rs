//! C's `printf`, done by the host in one step so that no other core's output can come in between.

use super::float_text::{self, FloatText};
use crate::base::{Fault, Xlen};
use crate::os::context::Context;

/// The limit on the format, on each width, precision and string, and on the whole result.
const MAX_LENGTH: usize = 1 << 24;
const TOO_LONG: Fault = Fault::Limit { what: "bytes in one printf", limit: MAX_LENGTH as u64 };
/// The size of C's `int`, which is also that of an argument with no length modifier.
const INT: usize = 4;

/// Formats the guest's string at `format` with the arguments of a `va_list`.
pub(super) fn format(cx: &mut Context, format: u64, va_list: u64) -> Result<Vec<u8>, Fault> {
    let format = cx.read_string(format, MAX_LENGTH + 1)?;
    let mut arguments = VaList { cx, next: va_list };
    let mut rest = &format[..];
    let mut text = Vec::new();
    while let Some(start) = rest.iter().position(|&byte| byte == b'%') {
        text.extend_from_slice(&rest[..start]);
        let from_percent = &rest[start..];
        rest = &from_percent[1..];
        let directive = Directive::parse(&mut rest, &mut arguments)?;
        if directive.width.max(directive.precision.unwrap_or(0)).max(text.len()) > MAX_LENGTH {
            return Err(TOO_LONG);
        }
        let Some(converted) = directive.convert(&mut arguments)? else {
            let spelling = &from_percent[..from_percent.len() - rest.len()];
            return Err(Fault::Format(String::from_utf8_lossy(spelling).into_owned()));
        };
        text.extend(converted);
    }
    text.extend_from_slice(rest);
    if text.len() > MAX_LENGTH { Err(TOO_LONG) } else { Ok(text) }
}

/// The guest's `va_list`, which on RISC-V is a pointer to the arguments in order.
struct VaList<'a, 'b> {
    cx: &'a mut Context<'b>,
    next: u64,
}

impl VaList<'_, '_> {
    /// Takes an argument of `size` bytes. One that is wider than a register is aligned to its own size.
    fn take(&mut self, size: usize) -> Result<u64, Fault> {
        let slot = size.max(self.cx.xlen().bytes()) as u64;
        let address = self.next.wrapping_add(slot - 1) & !(slot - 1);
        self.next = address.wrapping_add(slot);
        let mut value = [0; 8];
        self.cx.memory_mut().read(address, &mut value[..size]).map_err(|fault| *fault)?;
        Ok(u64::from_le_bytes(value))
    }

    fn take_pointer(&mut self) -> Result<u64, Fault> {
        self.take(self.cx.xlen().bytes())
    }
}

/// Takes the bytes at the start of `rest` that are among the `allowed` ones.
fn take_while<'a>(rest: &mut &'a [u8], allowed: &[u8]) -> &'a [u8] {
    let count = rest.iter().take_while(|byte| allowed.contains(byte)).count();
    let (taken, after) = rest.split_at(count);
    *rest = after;
    taken
}

/// Takes the first byte of `rest` if it is the `wanted` one, and says whether it was.
fn take_byte(rest: &mut &[u8], wanted: u8) -> bool {
    let Some(after) = rest.strip_prefix(&[wanted]) else { return false };
    *rest = after;
    true
}

/// Takes a width or a precision. It is either digits, or a `*` that stands for the next argument.
fn take_number(rest: &mut &[u8], arguments: &mut VaList) -> Result<i64, Fault> {
    if take_byte(rest, b'*') {
        return Ok((arguments.take(INT)? as i32).into());
    }
    let digits = take_while(rest, b"0123456789").iter();
    Ok(digits.fold(0i64, |value, digit| value.saturating_mul(10).saturating_add((digit - b'0').into())))
}

/// Gives the size of the integer that a length modifier names, or `None` if the modifier is not supported.
fn integer_size(modifier: &[u8], xlen: Xlen) -> Option<usize> {
    match modifier {
        b"hh" => Some(1),
        b"h" => Some(2),
        b"" => Some(INT),
        b"l" | b"z" | b"t" => Some(xlen.bytes()),
        b"ll" | b"j" => Some(8),
        _ => None,
    }
}

/// One conversion of a format, such as `%-8.3lx`.
struct Directive {
    flags: Vec<u8>,
    width: usize,
    precision: Option<usize>,
    /// The size of an integer argument, or `None` if the length modifier is not supported.
    size: Option<usize>,
    /// The final letter, or 0 if the format ends before it.
    conversion: u8,
}

impl Directive {
    /// Takes a directive, after its `%`, from the start of `rest`.
    fn parse(rest: &mut &[u8], arguments: &mut VaList) -> Result<Self, Fault> {
        let mut flags = take_while(rest, b"-+ #0").to_vec();
        let width = take_number(rest, arguments)?;
        if width < 0 {
            flags.push(b'-');
        }
        // A negative precision counts as none.
        let precision = if take_byte(rest, b'.') { usize::try_from(take_number(rest, arguments)?).ok() } else { None };
        let size = integer_size(take_while(rest, b"hljztL"), arguments.cx.xlen());
        let conversion = rest.split_off_first().copied().unwrap_or(0);
        Ok(Self { flags, width: width.unsigned_abs() as usize, precision, size, conversion })
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    /// Formats the next argument. It gives `None` for what is not supported: `%n`, wide text and `long double`.
    fn convert(&self, arguments: &mut VaList) -> Result<Option<Vec<u8>>, Fault> {
        let Some(size) = self.size else { return Ok(None) };
        let mut text = match self.conversion {
            b'%' => vec![b'%'],
            b'c' if size == INT => self.pad("", &[arguments.take(1)? as u8], false),
            b's' if size == INT => match arguments.take_pointer()? {
                0 => self.pad("", b"(null)", false),
                address => {
                    let string = arguments.cx.read_string(address, self.precision.unwrap_or(MAX_LENGTH + 1))?;
                    self.pad("", &string, false)
                }
            },
            b'p' => match arguments.take_pointer()? {
                0 => self.pad("", b"(nil)", false),
                address => self.pad("0x", format!("{address:x}").as_bytes(), true),
            },
            b'd' | b'i' | b'u' | b'o' | b'x' | b'X' | b'b' => self.integer(arguments.take(size)?, size),
            b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => self.float(f64::from_bits(arguments.take(8)?)),
            _ => return Ok(None),
        };
        if self.conversion.is_ascii_uppercase() {
            text.make_ascii_uppercase();
        }
        Ok(Some(text))
    }

    /// Fills a text out to the directive's width. Zeros, where they are allowed, go between the prefix and the body.
    fn pad(&self, prefix: &str, body: &[u8], allows_zeros: bool) -> Vec<u8> {
        let fill = |byte| vec![byte; self.width.saturating_sub(prefix.len() + body.len())];
        if self.has(b'-') {
            [prefix.as_bytes(), body, &fill(b' ')].concat()
        } else if self.has(b'0') && allows_zeros {
            [prefix.as_bytes(), &fill(b'0'), body].concat()
        } else {
            [&fill(b' '), prefix.as_bytes(), body].concat()
        }
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        if is_negative {
            "-"
        } else if self.has(b'+') {
            "+"
        } else if self.has(b' ') {
            " "
        } else {
            ""
        }
    }

    fn integer(&self, value: u64, size: usize) -> Vec<u8> {
        let unused_bits = 64 - 8 * size;
        let signed = (value << unused_bits) as i64 >> unused_bits;
        let base_prefix = |prefix| if self.has(b'#') && value != 0 { prefix } else { "" };
        let (prefix, digits) = match self.conversion {
            b'd' | b'i' => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
            b'u' => ("", value.to_string()),
            b'o' => ("", format!("{value:o}")),
            b'b' => (base_prefix("0b"), format!("{value:b}")),
            _ => (base_prefix("0x"), format!("{value:x}")),
        };
        // The precision is the least number of digits, so with a precision of 0 a zero has none.
        let digits = digits.trim_start_matches('0');
        let octal_zero = usize::from(self.conversion == b'o' && self.has(b'#'));
        let zeros = self.precision.unwrap_or(1).saturating_sub(digits.len()).max(octal_zero);
        self.pad(prefix, ("0".repeat(zeros) + digits).as_bytes(), self.precision.is_none())
    }

    fn float(&self, value: f64) -> Vec<u8> {
        let sign = self.sign(value.is_sign_negative());
        if !value.is_finite() {
            return self.pad(sign, if value.is_nan() { b"nan" } else { b"inf" }, false);
        }
        let precision = self.precision.unwrap_or(6);
        let style = self.conversion.to_ascii_lowercase();
        let FloatText { mut digits, exponent } = match style {
            b'a' => float_text::hexadecimal(value.abs(), self.precision),
            b'f' => float_text::fixed(value.abs(), precision),
            b'e' => float_text::exponential(value.abs(), precision),
            _ => float_text::general(value.abs(), precision.max(1)),
        };
        let has_point = digits.contains('.');
        if self.has(b'#') && !has_point {
            digits.push('.');
        } else if !self.has(b'#') && has_point && style == b'g' {
            digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
        }
        let prefix = if style == b'a' { format!("{sign}0x") } else { sign.to_owned() };
        self.pad(&prefix, (digits + &exponent).as_bytes(), true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::testing::{Bench, DATA};

    fn printed(text: &str, arguments: &[u64]) -> Result<String, Fault> {
        let mut bench = Bench::new();
        let mut cx = bench.context();
        cx.write_bytes(DATA, text.as_bytes()).unwrap();
        cx.write_words(DATA + 0x100, arguments).unwrap();
        Ok(String::from_utf8(format(&mut cx, DATA, DATA + 0x100)?).unwrap())
    }

    #[test]
    fn integers_and_strings_follow_the_c_standard() {
        assert_eq!(printed("%+05d|%-4x|%#o|%hhd|%.0d|", &[42, 255, 8, 0x1ff, 0]).unwrap(), "+0042|ff  |010|-1||");
        assert_eq!(printed("%.2s%*s", &[DATA, -7i64 as u64, 0]).unwrap(), "%.(null) ");
    }

    #[test]
    fn floats_follow_the_c_standard() {
        let arguments = [2.5, 1234.5, 0.0001, 1e6, 1.5, 1.03125, f64::INFINITY].map(f64::to_bits);
        let text = printed("%.0f %.2e %g %g %.0a %.1a %F", &arguments).unwrap();
        assert_eq!(text, "2 1.23e+03 0.0001 1e+06 0x2p+0 0x1.0p+0 INF");
    }

    #[test]
    fn an_unsupported_directive_is_named() {
        assert_eq!(printed("a %5Lf b", &[0]), Err(Fault::Format("%5Lf".into())));
    }
}
