//! A scalar or a string as a person reads it.

use std::fmt::Write;

use crate::{DType, Error, Inspector, Kind, Result, Value};

/// The base in which numbers are shown. In any but ten, a float is shown by its bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Base {
    Two,
    Eight,
    #[default]
    Ten,
    Sixteen,
}

impl Base {
    fn show(self, bits: u128) -> String {
        match self {
            Self::Two => format!("{bits:#b}"),
            Self::Eight if bits != 0 => format!("0{bits:o}"),
            Self::Eight | Self::Ten => bits.to_string(),
            Self::Sixteen => format!("{bits:#x}"),
        }
    }
}

/// The shortest decimal that gives this float of this type again.
fn float(dtype: DType, value: f64) -> String {
    let rounded = |digits: usize| format!("{value:.digits$e}").parse().ok();
    // One that is short as it is stays exact, since 2050 would be a strange way to write 2048.
    let is_short = rounded(5) == Some(value);
    let shortest = (0..17).filter_map(rounded).find(|&near| !is_short && dtype.round(near) == dtype.round(value));
    format!("{:?}", shortest.unwrap_or(value)).trim_end_matches(".0").replace("NaN", "nan")
}

/// A `long double`, to a double's precision.
fn quad(bits: u128) -> String {
    let (exponent, fraction) = ((bits >> 112) as i32 & 0x7fff, (bits & ((1 << 112) - 1)) as f64 / 2f64.powi(112));
    let magnitude = match exponent {
        0 if fraction == 0.0 => 0.0,
        0x7fff if fraction == 0.0 => f64::INFINITY,
        0x7fff => f64::NAN,
        15361..=17405 => (1.0 + fraction) * 2f64.powi(exponent - 16383),
        _ => return format!("<beyond a double's range: {bits:#x}>"),
    };
    float(DType::F64, if bits >> 127 == 1 { -magnitude } else { magnitude })
}

/// In quotes, with C's escapes for all that is not plain text.
pub fn quoted(bytes: &[u8], quote: char) -> String {
    let mut text = quote.to_string();
    for chunk in bytes.utf8_chunks() {
        for letter in chunk.valid().chars() {
            match letter {
                '\n' | '\t' | '\r' | '\\' => text.extend(letter.escape_default()),
                _ if letter == quote => text.extend(['\\', quote]),
                _ if letter.is_control() => {
                    letter.to_string().bytes().for_each(|byte| _ = write!(text, "\\{byte:03o}"))
                }
                _ => text.push(letter),
            }
        }
        chunk.invalid().iter().for_each(|byte| _ = write!(text, "\\{byte:03o}"));
    }
    text.push(quote);
    text
}

/// An enumerator's name, or those of the flags that make up the value.
fn enumerator(variants: &[(std::rc::Rc<str>, u64)], value: u64) -> Option<String> {
    let flags = || {
        let set: Vec<_> = variants.iter().filter(|&&(_, flag)| flag & value != 0).collect();
        let are_flags = variants.iter().all(|&(_, flag)| flag.count_ones() <= 1);
        let names: Vec<_> = set.iter().map(|(name, _)| &**name).collect();
        (are_flags && value != 0 && set.iter().fold(0, |all, (_, flag)| all | flag) == value).then(|| names.join(" | "))
    };
    variants.iter().find(|(_, known)| *known == value).map(|(name, _)| name.to_string()).or_else(flags)
}

impl Inspector<'_> {
    /// For a value that has no members or elements.
    pub fn text(&mut self, value: &Value, base: Base) -> Result<String> {
        let ty = &value.ty;
        match ty.kind {
            Kind::Opaque(size @ ..=16) => {
                let mut bytes = [0; 16];
                value.place.read(self.context, &mut bytes[..size as usize])?;
                let bits = u128::from_le_bytes(bytes);
                return Ok(match &*ty.plain {
                    _ if base != Base::Ten => base.show(bits),
                    "long double" | "_Float128" => quad(bits),
                    name if name.contains("__int128") && name.contains("unsigned") => bits.to_string(),
                    name if name.contains("__int128") => (bits as i128).to_string(),
                    _ => Base::Sixteen.show(bits),
                });
            }
            Kind::Incomplete => return Err(crate::place::unavailable(crate::value::INCOMPLETE)),
            _ => {}
        }
        let scalar = self.load(ty, &value.place)?;
        let mut dtype = ty.dtype().ok_or_else(|| Error::Value(format!("a `{}` is not a number", ty.name)))?;
        // A NaN's own bits do not survive being loaded as a double.
        let mut bytes = scalar.to_le_bytes();
        if dtype.is_float() {
            value.place.read(self.context, &mut bytes[..dtype.size()])?;
        }
        if matches!(ty.kind, Kind::FloatRegister) {
            dtype = DType::boxed(u64::from_le_bytes(bytes));
        }
        let bits = u64::from_le_bytes(bytes) & u64::MAX >> (64 - 8 * dtype.size());
        Ok(match &ty.kind {
            Kind::Pointer { .. } if base == Base::Ten => Base::Sixteen.show(bits.into()),
            _ if base != Base::Ten => base.show(bits.into()),
            Kind::Boolean if scalar <= 1 => (scalar == 1).to_string(),
            Kind::Enum { variants, .. } if let Some(name) = enumerator(variants, scalar) => name,
            _ if ty.is_character() => format!("{} {}", scalar as i64, quoted(&[scalar as u8], '\'')),
            _ if dtype.is_float() => float(dtype, f64::from_bits(scalar)),
            _ if dtype.is_signed() => (scalar as i64).to_string(),
            _ => scalar.to_string(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_small_float_reads_back_as_itself() {
        for dtype in [DType::F16, DType::Bf16] {
            for bits in 0..=u64::from(u16::MAX) {
                let value = dtype.to_f64(dtype.decode(bits));
                let read: f64 = float(dtype, value).parse().unwrap();
                assert!(dtype.round(read) == bits || (value.is_nan() && read.is_nan()), "{dtype} {bits:#x}");
            }
        }
        assert_eq!([0.0999755859375, 2048.0, -0.0].map(|value| float(DType::F16, value)), ["0.1", "2048", "-0"]);
    }
}
