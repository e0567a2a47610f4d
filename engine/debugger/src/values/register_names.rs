//! What a register's name means in an expression. It reads no register's value.
//!
//! A vector register stands for the whole group that it was last written as, with that instruction's element type.

use kscript_isa::LaneKind;
use kscript_machine::{CoreId, Register, VectorShape};
use kscript_symbols::Group;
use kscript_tensor::DType;
use kscript_text::suggestion;

use crate::target::{Target, number_of};

/// Returns the register with this name, or else a hint at the name that was meant.
pub(super) fn register_named(name: &str) -> Result<Register, String> {
    Register::named(name).ok_or_else(|| suggestion(name, Register::names().map(|(name, _)| name)))
}

/// Says whether an expression has a vector register in it, such as `$v8`.
pub(super) fn names_a_vector(text: &str) -> bool {
    text.as_bytes().windows(3).any(|name| matches!(name, [b'$', b'v', b'0'..=b'9']))
}

/// Returns how a vector register was last written. It holds plain bytes if it never was, or if the target cannot say.
pub(super) fn shape_of(target: &dyn Target, core: CoreId, register: u8, vlenb: u64) -> VectorShape {
    let bytes =
        VectorShape { kind: LaneKind::Unsigned, element_bytes: 1, registers: 1, groups: 1, lanes: vlenb as u16 };
    target.introspection().and_then(|introspection| introspection.vector_shape(core, register)).unwrap_or(bytes)
}

/// Returns the dtype of a shape's lanes. A mask has none.
pub(super) fn lane_dtype(VectorShape { kind, element_bytes, .. }: VectorShape) -> Option<DType> {
    match kind {
        LaneKind::Mask => None,
        LaneKind::BFloat16 => Some(DType::Bf16),
        LaneKind::Float => DType::float(element_bytes.into()),
        LaneKind::Signed | LaneKind::Unsigned => DType::integer(element_bytes.into(), kind == LaneKind::Signed),
    }
}

/// Returns a register's DWARF number, for an expression whose meaning must not depend on the moment.
pub(super) fn resolve(name: &str) -> Result<(u16, Option<Group>), String> {
    Ok((number_of(register_named(name)?), None))
}

/// Returns a register's DWARF number and, for a vector register, the group that it is part of now.
pub(super) fn resolve_now(target: &dyn Target, core: CoreId, name: &str) -> Result<(u16, Option<Group>), String> {
    let register = register_named(name)?;
    let (Register::V(number), Some(vlenb)) = (register, target.vlenb()) else { return resolve(name) };
    let shape = shape_of(target, core, number, vlenb);
    let group = Group {
        dtype: lane_dtype(shape),
        lanes: u64::from(shape.lanes) * 8 / vlenb,
        registers: shape.registers.into(),
    };
    Ok((number_of(register), Some(group)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vector_csr_is_no_vector_register() {
        assert!(names_a_vector("$v8[0] + 1"));
        assert!(!names_a_vector("$vl + v8"));
    }
}
