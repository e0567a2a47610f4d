//! Gives a type to a register that an expression names after `$`. The caller supplies the registers' names.

use std::rc::Rc;

use kscript_tensor::DType;

use crate::base::context::register;
use crate::base::error::{Error, Result};
use crate::dwarf::location::place::Storage;
use crate::elf::xlen::Xlen;
use crate::expression::node::{Node, Op};
use crate::types::model::{Count, Kind, Length, Member, Type};
use crate::values::locator::Locator;

/// The shape in which a group of vector registers was last written.
#[derive(Clone, Copy)]
pub struct Group {
    /// A mask has no dtype.
    pub dtype: Option<DType>,
    /// The group has this many lanes for each 64 bits of VLEN.
    pub lanes: u64,
    pub registers: u64,
}

/// Looks up the name after a `$`. It gives the register's DWARF number and, for a vector register whose shape is known
/// and may be relied on, its group. For an unknown name it gives a hint to add to the error.
pub type RegisterNames<'a> = dyn Fn(&str) -> std::result::Result<(u16, Option<Group>), String> + 'a;

/// This is the [`RegisterNames`] for text that has no use for registers.
pub(in crate::expression) fn no_registers(_name: &str) -> std::result::Result<(u16, Option<Group>), String> {
    Err(String::new())
}

/// Builds the node for a register. If a member follows, a vector register is a union of its lanes in each dtype, as in
/// `$v8.f32[0]`.
pub(in crate::expression) fn named(
    names: &RegisterNames,
    xlen: Xlen,
    name: &str,
    member_follows: bool,
) -> Result<Node> {
    let shown = format!("${name}");
    let (number, group) = names(name).map_err(|hint| Error::Unknown { what: "register", name: shown.clone(), hint })?;
    let ty = match (number, group.filter(|_| !member_follows)) {
        (_, Some(Group { dtype: None, lanes, .. })) => Type::new("mask", Kind::Mask(Count(Length::Lanes(lanes)))),
        (_, Some(Group { dtype: Some(dtype), lanes, registers })) => vector(dtype, lanes, registers),
        _ if register::is_vector(number) => union_of_vectors(group.map_or(1, |group| group.registers)),
        (register::F0..register::V0, _) => Type::new("float register", Kind::FloatRegister),
        (register::PC | register::RA | register::SP, _) => Type::pointer(Type::void(), xlen),
        _ => Type::number(xlen.signed()),
    };
    Ok(Node { ty, op: Op::Variable(shown.into(), Locator::fixed(Storage::Register(number).into())) })
}

/// Makes a vector type that is named as the intrinsics' suffixes are, such as `f16m2` or `i8mf4`.
fn vector(dtype: DType, lanes: u64, registers: u64) -> Rc<Type> {
    let fraction = 8 / (lanes * dtype.size() as u64).max(1);
    let name = if fraction > 1 { format!("{dtype}mf{fraction}") } else { format!("{dtype}m{registers}") };
    Type::new(name, Kind::Array { element: Type::number(dtype), count: Count(Length::Lanes(lanes)) })
}

fn union_of_vectors(registers: u64) -> Rc<Type> {
    let member =
        |dtype: DType| Member::new(dtype.name(), vector(dtype, registers * 8 / dtype.size() as u64, registers), 0);
    Type::new(
        "vector register",
        Kind::Record { size: 0, members: DType::ALL.map(member).into(), is_union: true, by_reference: false },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn type_name(number: u16, group: Option<Group>, member_follows: bool) -> String {
        named(&|_| Ok((number, group)), Xlen::Rv32, "r", member_follows).unwrap().ty.name.to_string()
    }

    #[test]
    fn a_vector_register_has_the_type_that_it_was_written_as() {
        let group = |dtype, lanes, registers| Some(Group { dtype: Some(dtype), lanes, registers });
        assert_eq!(type_name(register::V0, group(DType::F16, 8, 2), false), "f16m2");
        assert_eq!(type_name(register::V0, group(DType::I8, 2, 1), false), "i8mf4");
        assert_eq!(type_name(register::V0, group(DType::I8, 2, 1), true), "vector register");
        assert_eq!(type_name(register::V0, None, false), "vector register");
    }

    #[test]
    fn only_the_registers_that_hold_addresses_are_pointers() {
        assert_eq!(type_name(register::SP, None, false), "void *");
        assert_eq!(type_name(10, None, false), "int");
    }
}
