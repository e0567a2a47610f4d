//! Writes a scalar or a string as a person reads it. Laying out arrays and records is left to the caller.

use std::rc::Rc;

use kscript_tensor::DType;

use super::value::Value;
use super::{quad, scalar};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::types::model::{INCOMPLETE, Kind, Type};

/// The base in which numbers are shown. In any base but ten, a float is shown by its bits.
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

/// Reads and shows a value that has no members or elements.
pub(crate) fn show(context: &mut dyn Context, value: &Value, base: Base) -> Result<String> {
    match value.ty.kind {
        Kind::Opaque(size @ ..=16) => {
            let mut bytes = [0; 16];
            value.place.read(context, &mut bytes[..size as usize])?;
            Ok(show_opaque(&value.ty, u128::from_le_bytes(bytes), base))
        }
        Kind::Incomplete => Err(Error::unavailable(INCOMPLETE)),
        _ => show_scalar(context, value, base),
    }
}

/// Shows a value that no dtype holds, such as a `long double` or an `__int128`.
fn show_opaque(ty: &Type, bits: u128, base: Base) -> String {
    if base != Base::Ten {
        base.show(bits)
    } else if quad::is_quad(ty) {
        quad::to_f64(bits)
            .map_or_else(|| format!("<beyond a double's range: {bits:#x}>"), |value| show_float(DType::F64, value))
    } else if !ty.plain.contains("__int128") {
        Base::Sixteen.show(bits)
    } else if ty.plain.contains("unsigned") {
        bits.to_string()
    } else {
        (bits as i128).to_string()
    }
}

fn show_scalar(context: &mut dyn Context, Value { ty, place }: &Value, base: Base) -> Result<String> {
    let scalar = scalar::load(context, ty, place)?;
    let mut dtype = scalar::dtype_of(ty)?;
    // A float's own bits are read again, since a NaN's do not survive being loaded as a double.
    let bits = if dtype.is_float() { place.read_scalar(context, dtype.size())? } else { scalar };
    if matches!(ty.kind, Kind::FloatRegister) {
        dtype = DType::boxed(bits);
    }
    let bits = bits & (u64::MAX >> (64 - 8 * dtype.size()));
    Ok(match &ty.kind {
        _ if base != Base::Ten => base.show(bits.into()),
        Kind::Pointer { .. } => Base::Sixteen.show(bits.into()),
        Kind::Boolean if scalar <= 1 => (scalar == 1).to_string(),
        Kind::Enum { variants, .. } if let Some(name) = show_enumerator(variants, scalar) => name,
        _ if ty.is_character() => format!("{} {}", scalar as i64, quoted(&[scalar as u8], '\'')),
        _ if dtype.is_float() => show_float(dtype, f64::from_bits(scalar)),
        _ if dtype.is_signed() => (scalar as i64).to_string(),
        _ => scalar.to_string(),
    })
}

/// Writes the shortest decimal that rounds to the same float of this dtype.
fn show_float(dtype: DType, value: f64) -> String {
    const SHORT_DECIMALS: usize = 5;
    const DECIMALS_OF_A_DOUBLE: usize = 16;
    let rounded = |decimals: usize| format!("{value:.decimals$e}").parse().ok();
    // A number that is short as it is stays exact, since 2050 would be a strange way to write 2048.
    let shortest = if rounded(SHORT_DECIMALS) == Some(value) {
        None
    } else {
        (0..=DECIMALS_OF_A_DOUBLE).filter_map(rounded).find(|&near| dtype.round(near) == dtype.round(value))
    };
    format!("{:?}", shortest.unwrap_or(value)).trim_end_matches(".0").replace("NaN", "nan")
}

/// Writes the name of an enumerator, or the names of the flags that make up the value.
fn show_enumerator(variants: &[(Rc<str>, u64)], value: u64) -> Option<String> {
    if let Some((name, _)) = variants.iter().find(|(_, known)| *known == value) {
        return Some(name.to_string());
    }
    let are_flags = variants.iter().all(|(_, flag)| flag.count_ones() <= 1);
    let set: Vec<_> = variants.iter().filter(|(_, flag)| flag & value != 0).collect();
    let covered = set.iter().fold(0, |all, (_, flag)| all | flag);
    let names: Vec<_> = set.iter().map(|(name, _)| &**name).collect();
    (are_flags && value != 0 && covered == value).then(|| names.join(" | "))
}

/// Puts bytes between quotes, with C's escapes for all that is not plain text.
pub fn quoted(bytes: &[u8], quote: char) -> String {
    let octal = |byte: &u8| format!("\\{byte:03o}");
    let mut text = quote.to_string();
    for chunk in bytes.utf8_chunks() {
        for letter in chunk.valid().chars() {
            match letter {
                '\n' | '\t' | '\r' | '\\' => text.extend(letter.escape_default()),
                _ if letter == quote => text.extend(['\\', quote]),
                _ if letter.is_control() => text.extend(letter.to_string().as_bytes().iter().map(octal)),
                _ => text.push(letter),
            }
        }
        text.extend(chunk.invalid().iter().map(octal));
    }
    text.push(quote);
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dwarf::location::place::Storage;
    use crate::testing::FakeFrame;

    #[test]
    fn every_small_float_reads_back_as_itself() {
        for dtype in [DType::F16, DType::Bf16] {
            for bits in 0..=u64::from(u16::MAX) {
                let value = dtype.to_f64(dtype.decode(bits));
                let read: f64 = show_float(dtype, value).parse().unwrap();
                assert!(dtype.round(read) == bits || (value.is_nan() && read.is_nan()), "{dtype} {bits:#x}");
            }
        }
        assert_eq!([0.0999755859375, 2048.0, -0.0].map(|value| show_float(DType::F16, value)), ["0.1", "2048", "-0"]);
    }

    #[test]
    fn another_base_shows_the_bits_of_the_types_own_width() {
        let shown = |dtype, bits, base| {
            let value = Value { ty: Type::number(dtype), place: Storage::Bits(bits).into() };
            show(&mut FakeFrame::at(0), &value, base).unwrap()
        };
        assert_eq!(shown(DType::I8, u64::MAX, Base::Ten), "-1");
        assert_eq!(shown(DType::I8, u64::MAX, Base::Eight), "0377");
        assert_eq!(shown(DType::F32, 0x7f80_0001, Base::Sixteen), "0x7f800001");
    }

    #[test]
    fn flags_are_named_only_if_they_cover_the_value() {
        let access = [("READ".into(), 1), ("WRITE".into(), 2), ("RUN".into(), 4)];
        assert_eq!(show_enumerator(&access, 5).as_deref(), Some("READ | RUN"));
        assert_eq!(show_enumerator(&access, 9), None);
    }

    #[test]
    fn control_characters_and_broken_utf8_are_escaped() {
        assert_eq!(quoted(b"a\n\"\x1b\xff\xc3\xa9", '"'), r#""a\n\"\033\377é""#);
    }
}
