//! Which variable, and which part of it, is at an address.

use crate::location::Locator;
use crate::spelling::{stem, variable_stems};
use crate::types::MAX_DEPTH;
use crate::{Inspector, Kind, Symbol, Symbols, Type, Value};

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

impl Inspector<'_> {
    /// The indices and members, such as `[2].rows[0]`, that lead from a variable to the `wanted` at an address in it.
    /// If it is an array, also the flat index of the element. `None` if the address is outside it.
    pub fn path_to(&mut self, variable: &Value, address: u64, wanted: &Type) -> Option<(String, Option<u64>)> {
        let offset = self.offset_in(variable, address)?;
        let (mut part, mut path) = (variable.clone(), String::new());
        let (mut index, mut in_member) = (None, false);
        for _ in 0..MAX_DEPTH {
            let within = address - part.place.address()?;
            if within == 0 && (part.ty.plain == wanted.plain || (offset == 0 && matches!(wanted.kind, Kind::Void))) {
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
