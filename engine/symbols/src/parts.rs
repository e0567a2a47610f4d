//! Which variable, and which part of it, is at an address.

use std::rc::Rc;

use crate::location::Locator;
use crate::spelling::{stem, variable_stems};
use crate::types::MAX_DEPTH;
use crate::{DType, Inspector, Kind, Sharing, Symbol, Symbols, Type, Value};

impl Symbols {
    /// The variable that a symbol stands for, if the debug information has it. The unit at `pc` is searched first.
    pub fn variable_of(&self, symbol: &Symbol, pc: u64) -> Option<Value> {
        let names = variable_stems(symbol.name());
        let globals = self.all_contents(Some(pc)).flat_map(|contents| &contents.globals);
        globals.filter(|global| names.contains(&stem(&global.name))).find_map(|global| {
            match self.locator(global.die, pc) {
                Ok(Locator::Fixed(place)) if place.address() == Some(symbol.address) => {
                    Some(Value { ty: self.type_of(global.die).ok()?, place })
                }
                _ => None,
            }
        })
    }
}

/// Whether it names one of the atomic types of C++ or Rust. A C++ library may put an inline namespace after `std`.
fn is_standard_atomic(name: &str) -> bool {
    match crate::spelling::scopes(name)[..] {
        ["std", .., "atomic" | "atomic_flag"] => true,
        ["core", "sync", "atomic", name] => name.starts_with("Atomic"),
        _ => false,
    }
}

impl Symbols {
    /// The types that hold the byte at an offset, outermost first, each with the byte's offset in it. In a union, that is
    /// the first member that reaches it.
    fn holders(&self, ty: &Rc<Type>, offset: u64) -> impl Iterator<Item = (Rc<Type>, u64)> {
        let inner = |(ty, offset): &(Rc<Type>, u64)| match &ty.kind {
            Kind::Array { element, .. } => Some((element.clone(), offset.checked_rem(element.fixed_size()?)?)),
            Kind::Record { .. } => self.fields(ty).ok()?.into_iter().find_map(|field| {
                let within = offset.checked_sub(field.route.offset).filter(|_| field.route.bits.is_none())?;
                (within < field.ty.fixed_size()?).then_some((field.ty, within))
            }),
            _ => None,
        };
        std::iter::successors(Some((ty.clone(), offset)), inner).take(MAX_DEPTH)
    }

    /// The offset and dtype of the number that holds a byte, unless it is a pointer.
    pub fn number_at(&self, ty: &Rc<Type>, offset: u64) -> Option<(u64, DType)> {
        let (ty, within) =
            self.holders(ty, offset).last().filter(|(ty, _)| !matches!(ty.kind, Kind::Pointer { .. }))?;
        Some((offset - within, ty.dtype()?))
    }

    pub fn sharing_at(&self, ty: &Rc<Type>, offset: u64) -> Sharing {
        let of = |(ty, _): (Rc<Type>, _)| if is_standard_atomic(&ty.plain) { Sharing::Atomic } else { ty.sharing };
        self.holders(ty, offset).map(of).max().unwrap_or_default()
    }

    /// Whether a value that is all set may still have undefined bits there: in padding, a bit-field or a union.
    pub fn may_be_padding(&self, ty: &Rc<Type>, offset: u64) -> bool {
        let holders: Vec<_> = self.holders(ty, offset).map(|(ty, _)| ty).collect();
        matches!(holders.last().map(|ty| &ty.kind), Some(Kind::Record { .. }))
            || holders.iter().any(|ty| matches!(ty.kind, Kind::Record { is_union: true, .. }))
    }
}

impl Inspector<'_> {
    /// The indices and members, such as `[2].rows[0]`, that lead from a variable to the `wanted` at an address in it.
    /// With nothing wanted, they lead to a scalar. If it is an array, also the flat index of the element. `None` if the address is outside it.
    pub fn path_to(&mut self, variable: &Value, address: u64, wanted: Option<&Type>) -> Option<(String, Option<u64>)> {
        let offset = self.offset_in(variable, address)?;
        let (mut part, mut path) = (variable.clone(), String::new());
        let (mut index, mut in_member) = (None, false);
        for _ in 0..MAX_DEPTH {
            let within = address - part.place.address()?;
            let is_wanted =
                |wanted: &Type| part.ty.plain == wanted.plain || (offset == 0 && matches!(wanted.kind, Kind::Void));
            if wanted.map_or(part.ty.dtype().is_some(), |wanted| within == 0 && is_wanted(wanted)) {
                break;
            }
            if part.ty.plain.starts_with("std::array<") {
                part = self.contents(&part).ok()?;
            }
            if let Kind::Array { element, .. } = &part.ty.kind {
                let size = self.size_of(element).ok()?.max(1);
                index = if in_member { index } else { Some(offset / size) };
                path += &format!("[{}]", within / size);
                part = self.element(&part, within / size).ok()?;
                continue;
            }
            // A library's own members would only be noise.
            let members = if part.ty.plain.starts_with("std::") { Vec::new() } else { self.members(&part).ok()? };
            let Some((name, member)) =
                members.into_iter().find(|(_, member)| self.offset_in(member, address).is_some())
            else {
                path.extend((within > 0).then(|| format!("+{within}")));
                break;
            };
            (part, in_member) = (member, true);
            path += &format!(".{name}");
        }
        Some((path, index))
    }

    fn offset_in(&mut self, value: &Value, address: u64) -> Option<u64> {
        let size = self.size_of(&value.ty).ok()?;
        address.checked_sub(value.place.address()?).filter(|&offset| offset < size)
    }
}
