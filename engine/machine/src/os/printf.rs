//! C's `printf`, done by the host in one step so that no other core's output can come in between.

use super::string;
use crate::memory::Memory;
use crate::{Fault, Xlen};

/// For the format, each width and precision, each string and the whole result.
const MAX_LENGTH: usize = 1 << 24;

/// The guest's `va_list`, which on RISC-V is a pointer to the arguments in order.
struct Arguments<'a> {
    memory: &'a mut Memory,
    xlen: Xlen,
    next: u64,
}

impl Arguments<'_> {
    /// An argument of `bytes` bytes. One wider than a register is aligned to its own size.
    fn take(&mut self, bytes: usize) -> Result<u64, Fault> {
        let slot = bytes.max(self.xlen.bytes()) as u64;
        let at = self.next.wrapping_add(slot - 1) & !(slot - 1);
        self.next = at.wrapping_add(slot);
        let mut value = [0; 8];
        self.memory.read(at, &mut value[..bytes]).map_err(|fault| *fault)?;
        Ok(u64::from_le_bytes(value))
    }
}

#[derive(Default)]
struct Spec {
    flags: Vec<u8>,
    width: usize,
    precision: Option<usize>,
    /// The size of an integer argument.
    bytes: usize,
    conversion: u8,
}

pub(super) fn format(memory: &mut Memory, xlen: Xlen, format: u64, arguments: u64) -> Result<Vec<u8>, Fault> {
    let too_long = Fault::Limit { what: "bytes in one printf", limit: MAX_LENGTH as u64 };
    let format = string(memory, format, MAX_LENGTH + 1)?;
    let mut arguments = Arguments { memory, xlen, next: arguments };
    let (mut rest, mut text) = (&format[..], Vec::new());
    while let Some(start) = rest.iter().position(|&byte| byte == b'%') {
        text.extend_from_slice(&rest[..start]);
        let directive = &rest[start..];
        rest = &directive[1..];
        let spec = Spec::parse(&mut rest, &mut arguments)?;
        if spec.width.max(spec.precision.unwrap_or(0)).max(text.len()) > MAX_LENGTH {
            return Err(too_long);
        }
        let unknown =
            || Fault::Format(String::from_utf8_lossy(&directive[..directive.len() - rest.len()]).into_owned());
        text.extend(spec.convert(&mut arguments)?.ok_or_else(unknown)?);
    }
    text.extend_from_slice(rest);
    if text.len() > MAX_LENGTH { Err(too_long) } else { Ok(text) }
}

fn take_while<'a>(rest: &mut &'a [u8], allowed: &[u8]) -> &'a [u8] {
    let taken;
    (taken, *rest) = rest.split_at(rest.iter().take_while(|byte| allowed.contains(byte)).count());
    taken
}

fn take_byte(rest: &mut &[u8], wanted: u8) -> bool {
    rest.strip_prefix(&[wanted]).map(|after| *rest = after).is_some()
}

impl Spec {
    fn parse(rest: &mut &[u8], arguments: &mut Arguments) -> Result<Self, Fault> {
        let mut number = |rest: &mut &[u8]| -> Result<i64, Fault> {
            if take_byte(rest, b'*') {
                return Ok((arguments.take(4)? as i32).into());
            }
            let digits = take_while(rest, b"0123456789").iter();
            Ok(digits.fold(0i64, |value, digit| value.saturating_mul(10).saturating_add((digit - b'0').into())))
        };
        let mut spec = Self { flags: take_while(rest, b"-+ #0").to_vec(), ..Self::default() };
        let width = number(rest)?;
        spec.width = width.unsigned_abs() as usize;
        spec.flags.extend((width < 0).then_some(b'-'));
        if take_byte(rest, b'.') {
            spec.precision = usize::try_from(number(rest)?).ok();
        }
        spec.bytes = match take_while(rest, b"hljztL") {
            b"hh" => 1,
            b"h" => 2,
            b"" => 4,
            b"l" | b"z" | b"t" => arguments.xlen.bytes(),
            b"ll" | b"j" => 8,
            _ => 0,
        };
        spec.conversion = rest.split_off_first().copied().unwrap_or(0);
        Ok(spec)
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    /// `None` for what is not supported: `%n`, wide text and `long double`.
    fn convert(&self, arguments: &mut Arguments) -> Result<Option<Vec<u8>>, Fault> {
        let mut text = match (self.conversion.to_ascii_lowercase(), self.conversion, self.bytes) {
            (.., 0) => return Ok(None),
            (_, b'%', _) => return Ok(Some(vec![b'%'])),
            (_, b'c', 4) => self.pad("", &[arguments.take(1)? as u8], false),
            (_, b's', 4) => match arguments.take(arguments.xlen.bytes())? {
                0 => self.pad("", b"(null)", false),
                at => self.pad("", &string(arguments.memory, at, self.precision.unwrap_or(MAX_LENGTH + 1))?, false),
            },
            (_, b'p', _) => match arguments.take(arguments.xlen.bytes())? {
                0 => self.pad("", b"(nil)", false),
                address => self.pad("0x", format!("{address:x}").as_bytes(), true),
            },
            (_, b'd' | b'i' | b'u' | b'o' | b'x' | b'X' | b'b', bytes) => self.integer(arguments.take(bytes)?),
            (b'a' | b'e' | b'f' | b'g', ..) => self.float(f64::from_bits(arguments.take(8)?)),
            _ => return Ok(None),
        };
        if self.conversion.is_ascii_uppercase() {
            text.make_ascii_uppercase();
        }
        Ok(Some(text))
    }

    fn pad(&self, prefix: &str, body: &[u8], numeric: bool) -> Vec<u8> {
        let fill = |byte| vec![byte; self.width.saturating_sub(prefix.len() + body.len())];
        match (self.has(b'-'), self.has(b'0') && numeric) {
            (true, _) => [prefix.as_bytes(), body, &fill(b' ')].concat(),
            (_, true) => [prefix.as_bytes(), &fill(b'0'), body].concat(),
            _ => [&fill(b' '), prefix.as_bytes(), body].concat(),
        }
    }

    fn sign(&self, negative: bool) -> &'static str {
        match (negative, self.has(b'+'), self.has(b' ')) {
            (true, ..) => "-",
            (_, true, _) => "+",
            (.., true) => " ",
            _ => "",
        }
    }

    fn integer(&self, value: u64) -> Vec<u8> {
        let spare = 64 - 8 * self.bytes;
        let signed = (value << spare) as i64 >> spare;
        let marked = |prefix| if self.has(b'#') && value != 0 { prefix } else { "" };
        let (prefix, digits) = match self.conversion {
            b'd' | b'i' => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
            b'u' => ("", value.to_string()),
            b'o' => ("", format!("{value:o}")),
            b'b' => (marked("0b"), format!("{value:b}")),
            _ => (marked("0x"), format!("{value:x}")),
        };
        let digits = digits.trim_start_matches('0');
        let octal_zero = usize::from(self.conversion == b'o' && self.has(b'#'));
        let zeros = self.precision.unwrap_or(1).saturating_sub(digits.len()).max(octal_zero);
        self.pad(prefix, ("0".repeat(zeros) + digits).as_bytes(), self.precision.is_none())
    }

    fn float(&self, value: f64) -> Vec<u8> {
        let (sign, magnitude) = (self.sign(value.is_sign_negative()), value.abs());
        if !value.is_finite() {
            return self.pad(sign, if value.is_nan() { b"nan" } else { b"inf" }, false);
        }
        let precision = self.precision.unwrap_or(6);
        let conversion = self.conversion.to_ascii_lowercase();
        let (mut digits, exponent) = match conversion {
            b'a' => hexadecimal(magnitude, self.precision),
            b'f' => (fixed(magnitude, precision), String::new()),
            b'e' => exponential(magnitude, precision),
            _ => general(magnitude, precision.max(1)),
        };
        match (self.has(b'#'), digits.contains('.')) {
            (true, false) => digits.push('.'),
            (false, true) if conversion == b'g' => {
                digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len())
            }
            _ => {}
        }
        let prefix = if conversion == b'a' { format!("{sign}0x") } else { sign.to_owned() };
        self.pad(&prefix, (digits + &exponent).as_bytes(), true)
    }
}

/// A double's decimals end within this many places, and Rust refuses a precision far beyond it.
const EXACT_PLACES: usize = 1100;

fn fixed(magnitude: f64, places: usize) -> String {
    format!("{magnitude:.*}", places.min(EXACT_PLACES)) + &"0".repeat(places.saturating_sub(EXACT_PLACES))
}

fn scientific(magnitude: f64, places: usize) -> (String, i64) {
    let text = format!("{magnitude:.*e}", places.min(EXACT_PLACES));
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (digits.to_owned() + &"0".repeat(places.saturating_sub(EXACT_PLACES)), exponent.parse().unwrap_or(0))
}

fn exponential(magnitude: f64, places: usize) -> (String, String) {
    let (digits, exponent) = scientific(magnitude, places);
    (digits, format!("e{exponent:+03}"))
}

fn general(magnitude: f64, significant: usize) -> (String, String) {
    match scientific(magnitude, significant - 1).1 {
        exponent if (-4..significant as i64).contains(&exponent) => {
            (fixed(magnitude, (significant as i64 - 1 - exponent) as usize), String::new())
        }
        _ => exponential(magnitude, significant - 1),
    }
}

fn hexadecimal(magnitude: f64, places: Option<usize>) -> (String, String) {
    const PLACES: usize = 13;
    let (biased, fraction) = ((magnitude.to_bits() >> 52) as i64, magnitude.to_bits() & ((1 << 52) - 1));
    let exponent = if magnitude == 0.0 { 0 } else { biased.max(1) - 1023 };
    let places = places.unwrap_or(PLACES.saturating_sub(fraction.trailing_zeros() as usize / 4));
    let kept = places.min(PLACES);
    let significand = u128::from(fraction | u64::from(biased != 0) << 52);
    let (rounded, _) =
        crate::interpreter::ieee::Rounding::NearestEven.shift(false, significand, 4 * (PLACES - kept) as i32);
    let mut digits = format!("{rounded:00$x}", kept + 1) + &"0".repeat(places - kept);
    if places > 0 {
        digits.insert(1, '.');
    }
    (digits, format!("p{exponent:+}"))
}
