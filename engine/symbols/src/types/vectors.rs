//! Works out the shape of an RVV intrinsic type from its name, since clang's DWARF gives masks and tuples wrong
//! lengths.

use super::model::{Count, Kind, Length, Type};

/// Returns the kind of a typedef such as `__rvv_int16mf2x3_t` or `__rvv_bool8_t`, and `None` for any other name.
/// `described` is what the debug information says that the typedef stands for. Only its element type is used.
pub(super) fn kind_from_name(name: &str, described: &Type) -> Option<Kind> {
    let name = name.strip_prefix("__rvv_")?.strip_suffix("_t")?;
    if let Some(bits_per_lane) = name.strip_prefix("bool") {
        let lanes = 64u64.checked_div(bits_per_lane.parse().ok()?)?;
        return Some(Kind::Mask(Count(Length::Lanes(lanes))));
    }
    let Kind::Array { element, .. } = &described.kind else { return None };
    // After the last `m` comes LMUL, with an `f` before it if it is a fraction. A tuple then has `x` and its field
    // count.
    let (_, suffix) = name.rsplit_once('m')?;
    let (lmul, fields) = match suffix.split_once('x') {
        Some((lmul, fields)) => (lmul, fields.parse().ok()),
        None => (suffix, None),
    };
    let lanes_in_64_bits = 8u64.checked_div(element.fixed_size()?)?;
    let lanes = match lmul.strip_prefix('f') {
        Some(divisor) => lanes_in_64_bits.checked_div(divisor.parse().ok()?)?,
        None => lanes_in_64_bits * u64::from(lmul.parse::<u8>().ok()?),
    };
    let mut ty = Type::array(element.clone(), Length::Lanes(lanes));
    if let Some(fields) = fields {
        ty = Type::array(ty, Length::Fixed(fields));
    }
    Some(ty.kind.clone())
}

#[cfg(test)]
mod tests {
    use kscript_tensor::DType;

    use super::*;

    /// Returns the size in bytes of a type with 16-bit elements, where VLEN is 512.
    fn size(name: &str) -> Option<u64> {
        let described = Type::array(Type::number(DType::I16), Length::Fixed(0));
        Type::new(name, kind_from_name(name, &described)?).size_at(64)
    }

    #[test]
    fn the_name_gives_the_size() {
        assert_eq!(size("__rvv_int16m4_t"), Some(4 * 64));
        assert_eq!(size("__rvv_int16mf2x3_t"), Some(3 * 32));
        assert_eq!(size("__rvv_bool8_t"), Some(512 / 8 / 8));
    }

    #[test]
    fn other_names_are_not_vectors() {
        for name in ["int16_t", "__rvv_bool0_t", "__rvv_int16mf0_t", "__rvv_int16_t"] {
            assert_eq!(size(name), None, "{name}");
        }
    }
}
