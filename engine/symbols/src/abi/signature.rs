//! Reads a function's signature: the types that it takes and returns. It does not say where they are passed.

use std::rc::Rc;

use gimli::AttributeValue;

use crate::base::error::Result;
use crate::objects::list::Objects;
use crate::types::model::Type;
use crate::types::reader::Types;

/// Clang gives `DW_AT_calling_convention` this value for the attribute `riscv_vector_cc`.
const VECTOR_CALL: gimli::DwCc = gimli::DwCc(0xcc);

#[derive(Clone)]
pub struct Signature {
    pub name: Rc<str>,
    pub entry: u64,
    pub parameters: Vec<(Rc<str>, Rc<Type>)>,
    pub result: Rc<Type>,
    /// This is set if an optimiser has changed how the function is called.
    pub(super) is_rewritten: bool,
    /// This is set if the function's symbol says that it takes, returns or preserves vector registers.
    pub(super) has_vector_convention: bool,
    /// This is set if an attribute asks for the vector convention, so that no vector need be in a register.
    pub(super) asks_for_vector_convention: bool,
}

pub(crate) struct Signatures {
    objects: Rc<Objects>,
    types: Rc<Types>,
}

impl Signatures {
    pub fn new(objects: &Rc<Objects>, types: &Rc<Types>) -> Self {
        Self { objects: objects.clone(), types: types.clone() }
    }

    /// Returns the signature of the function whose own code holds `pc`, if that has debug information.
    pub fn at(&self, pc: u64) -> Result<Option<Signature>> {
        let file = self.objects.at(pc).file();
        let Some(function) = file.index().function_at(pc) else { return Ok(None) };
        let convention = file.units().entry(function.die)?.attr_value(gimli::DW_AT_calling_convention);
        let has_convention = |wanted| convention == Some(AttributeValue::CallingConvention(wanted));
        // GCC names each clone of a function after the pass that made it.
        let symbol = file.elf().symbol_at(function.entry);
        let is_clone = |suffix| symbol.is_some_and(|symbol| symbol.linker_name().contains(suffix));
        // An optimiser that sees every caller may drop a result that none of them uses.
        let may_lack_result = has_convention(gimli::DW_CC_nocall) || is_clone(".isra");
        let mut parameters = Vec::new();
        for parameter in file.variables().parameters(function) {
            parameters.push((parameter.name, self.types.type_of(parameter.die)?));
        }
        Ok(Some(Signature {
            name: file.names().qualified(function.die),
            entry: function.entry,
            parameters,
            result: if may_lack_result { Type::void() } else { self.types.type_of(function.die)? },
            is_rewritten: may_lack_result || is_clone(".constprop") || is_clone(".part"),
            has_vector_convention: symbol.is_some_and(|symbol| symbol.passes_vectors),
            asks_for_vector_convention: has_convention(VECTOR_CALL),
        }))
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{entry_of, object};

    #[test]
    fn a_signature_is_what_the_source_declares() {
        let object = object("calls.elf");
        let signature = object.signatures().at(entry_of(&object, "halve") + 2).unwrap().unwrap();
        let parameters: Vec<_> = signature.parameters.iter().map(|(name, ty)| (&**name, &*ty.name)).collect();
        assert_eq!((&*signature.result.name, &*signature.name), ("Pair", "halve"));
        assert_eq!(parameters, [("p", "const Pair *"), ("i", "int")]);
    }
}
