//! Lists the ways in which a function with a given signature may be called.
//!
//! The debug information does not always settle that. It describes a vector with `riscv_rvv_vector_bits`, which goes in
//! vector registers, exactly as one with `vector_size`, which goes as a struct does. It also leaves out unnamed
//! bit-fields, which can keep a struct out of float registers. So a signature may have several layouts. Only the
//! function's instructions can tell them apart, and this module does not read those.

use std::rc::Rc;

use kscript_tensor::DType;

use super::aggregates::Flattened;
use super::allocator::{Allocator, Class, Platform};
use super::passing::{CallLayout, Passing, Slot};
use super::signature::Signature;
use crate::base::error::Result;
use crate::dwarf::code::variables::Variable;
use crate::dwarf::location::compiled::Location;
use crate::elf::symbol::Binding;
use crate::objects::list::Objects;
use crate::objects::object_file::ObjectFile;
use crate::types::model::{ArrayForm, Kind, Type};
use crate::types::reader::Types;

/// Once a signature has this many layouts, each of its further types is given only its likeliest class.
const MAX_LAYOUTS: usize = 256;

/// One way to classify a signature's types.
struct Classification {
    /// There is a class for each parameter, and then one for the result.
    classes: Vec<Class>,
    /// In a usual classification, each struct has its likeliest class.
    is_usual: bool,
}

impl Classification {
    fn followed_by(&self, class: Class, is_usual: bool) -> Self {
        Self { classes: [&self.classes[..], &[class]].concat(), is_usual: self.is_usual && is_usual }
    }

    fn uses_vector_registers(&self) -> bool {
        self.classes.iter().any(|class| matches!(class, Class::Vector | Class::Mask))
    }
}

pub(crate) struct Convention {
    /// Floats up to this many bytes go in float registers.
    float_abi_size: u64,
    objects: Rc<Objects>,
    types: Rc<Types>,
}

impl Convention {
    pub fn new(float_abi_size: u64, objects: &Rc<Objects>, types: &Rc<Types>) -> Self {
        Self { float_abi_size, objects: objects.clone(), types: types.clone() }
    }

    fn file_of(&self, signature: &Signature) -> &ObjectFile {
        self.objects.at(signature.entry).file()
    }

    /// Lists each layout that the debug information allows, the likeliest first. There is at least one.
    pub fn call_layouts(&self, signature: &Signature, vlenb: Option<u64>) -> Result<Vec<CallLayout>> {
        let platform = self.platform(signature, vlenb);
        // GCC 12 records no alignment for a struct that is declared with one, but it does record where each parameter
        // is.
        let mut stack_offsets = Vec::new();
        if platform.is_gcc {
            let offset = |parameter: Variable| {
                self.file_of(signature).locations().offset_from_frame_base(parameter.die, signature.entry)
            };
            stack_offsets.extend(self.parameters(signature).into_iter().map(offset));
        }
        let classifications = self.classifications(signature, vlenb)?;
        classifications
            .iter()
            .map(|classification| self.lay_out(signature, classification, platform, &stack_offsets))
            .collect()
    }

    /// Says where a function's result is. The answer is `None` if it differs between [`Self::call_layouts`].
    pub fn result_passing(&self, signature: &Signature, vlenb: Option<u64>) -> Result<Option<Passing>> {
        let classes = self.classes_of(&signature.result, signature, vlenb)?;
        if classes.len() > 1 && classes[0] == Class::Vector {
            return Ok(None);
        }
        Allocator::new(&self.types, self.platform(signature, vlenb)).pass(&signature.result, classes[0]).map(Some)
    }

    /// Names the first parameter that is not where a layout puts it, going by its own location at the function's entry.
    /// An optimiser that sees every caller may drop a parameter, move it or take it for a constant.
    pub fn misplaced_parameter<'a>(&self, signature: &'a Signature, layout: &CallLayout) -> Option<&'a str> {
        // A function that other files can call keeps the convention. Its locations are not checked, since clang may
        // give a parameter the register that it is about to move to.
        let symbol = self.file_of(signature).elf().symbol_at(signature.entry)?;
        if !signature.is_rewritten && symbol.binding != Binding::Local {
            return None;
        }
        let declared = signature.parameters.iter().zip(&layout.arguments);
        for (parameter, ((name, ty), passing)) in self.parameters(signature).iter().zip(declared) {
            let register = match self.file_of(signature).locations().of_variable(parameter.die, signature.entry) {
                Ok(Location::Fixed(place)) => place.register(),
                _ => None,
            };
            let is_in_place = match (register, &passing.parts[..]) {
                (Some(register), [only]) if ty.dtype().is_some() => only.slot == Slot::Register(register),
                _ => !signature.is_rewritten,
            };
            if !is_in_place {
                return Some(name);
            }
        }
        None
    }

    fn parameters(&self, signature: &Signature) -> Vec<Variable> {
        let file = self.file_of(signature);
        file.index()
            .function_at(signature.entry)
            .map(|function| file.variables().parameters(function))
            .unwrap_or_default()
    }

    fn producer(&self, signature: &Signature) -> String {
        let units = self.file_of(signature).units();
        units.containing(signature.entry).and_then(|unit| units.producer(unit)).unwrap_or_default()
    }

    fn platform(&self, signature: &Signature, vlenb: Option<u64>) -> Platform {
        let is_gcc = self.producer(signature).starts_with("GNU");
        Platform { xlen: self.objects.xlen().bytes(), flen: self.float_abi_size, vlenb, is_gcc }
    }

    /// Lists the ways to classify all of a signature's types, the likeliest first.
    fn classifications(&self, signature: &Signature, vlenb: Option<u64>) -> Result<Vec<Classification>> {
        let types: Vec<_> = signature.parameters.iter().map(|(_, ty)| ty).chain([&signature.result]).collect();
        let mut all = vec![Classification { classes: Vec::new(), is_usual: true }];
        for (position, ty) in types.iter().enumerate() {
            let mut classes = self.classes_of(ty, signature, vlenb)?;
            if all.len() >= MAX_LAYOUTS {
                classes.truncate(1);
            }
            // A type has one class throughout a call. The two kinds of vector differ only in the names of their
            // typedefs.
            let same_type =
                types[..position].iter().position(|earlier| unqualified_name(earlier) == unqualified_name(ty));
            let mut longer = Vec::new();
            for start in &all {
                if let Some(earlier) = same_type {
                    longer.push(start.followed_by(start.classes[earlier], true));
                    continue;
                }
                for (rank, &class) in classes.iter().enumerate() {
                    longer.push(start.followed_by(class, rank == 0 || ty.form == ArrayForm::Vector));
                }
            }
            all = longer;
        }
        // Unless an attribute asks for the vector convention, a function has it because some value is in those
        // registers.
        if !signature.asks_for_vector_convention && all[0].uses_vector_registers() {
            all.retain(Classification::uses_vector_registers);
        }
        Ok(all)
    }

    /// Lists the classes that one type may have, the likeliest first.
    fn classes_of(&self, ty: &Type, signature: &Signature, vlenb: Option<u64>) -> Result<Vec<Class>> {
        let size = ty.fixed_size().unwrap_or(0);
        Ok(match &ty.kind {
            Kind::Mask(_) => vec![Class::Mask],
            _ if ty.is_scalable() => vec![Class::Vector],
            Kind::Array { element, .. } if ty.form == ArrayForm::Vector && signature.has_vector_convention => {
                match vlenb {
                    // A mask of a fixed size is described as bytes.
                    Some(vlenb) if size <= vlenb && element.dtype() == Some(DType::U8) => {
                        vec![Class::Vector, Class::Mask, Class::Integer]
                    }
                    // A register group is from an eighth of a register to eight of them.
                    Some(vlenb) if !(vlenb / 8..=vlenb.saturating_mul(8)).contains(&size) => vec![Class::Integer],
                    _ => vec![Class::Vector, Class::Integer],
                }
            }
            Kind::Record { .. } if let Some(flattened) = Flattened::of(&self.types, ty)? => {
                if flattened.is_refused_by(&self.producer(signature), size) {
                    vec![Class::Integer, Class::Float]
                } else {
                    vec![Class::Float, Class::Integer]
                }
            }
            _ => vec![Class::Float],
        })
    }

    /// Allocates the slots for one classification. `stack_offsets` holds what is known of the parameters' own places.
    fn lay_out(
        &self,
        signature: &Signature,
        classification: &Classification,
        platform: Platform,
        stack_offsets: &[Option<u64>],
    ) -> Result<CallLayout> {
        let result_class = classification.classes[signature.parameters.len()];
        let result = Allocator::new(&self.types, platform).pass(&signature.result, result_class)?;
        let mut allocator = Allocator::new(&self.types, platform);
        if result.by_reference {
            allocator.pass_by_reference();
        }
        let mut arguments = Vec::new();
        for (position, (_, ty)) in signature.parameters.iter().enumerate() {
            if let Some(&Some(offset)) = stack_offsets.get(position) {
                allocator.align_to(offset);
            }
            arguments.push(allocator.pass(ty, classification.classes[position])?);
        }
        Ok(CallLayout { arguments, result, stack_size: allocator.stack_size(), is_usual: classification.is_usual })
    }
}

fn unqualified_name(ty: &Type) -> &str {
    ty.name.trim_start_matches("const ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{entry_of, object};

    fn layouts(elf: &str, function: &str) -> Vec<CallLayout> {
        let object = object(elf);
        let signature = object.signatures().at(entry_of(&object, function)).unwrap().unwrap();
        object.convention().call_layouts(&signature, None).unwrap()
    }

    /// Writes a layout as `ARGUMENT, ... -> RESULT`. A value's slots are joined by `:`, and `&` marks a reference.
    fn show(layout: &CallLayout) -> String {
        let show_slot = |slot| match slot {
            Slot::Register(number @ ..32) => format!("a{}", number - 10),
            Slot::Register(number) => format!("fa{}", number - 42),
            Slot::Stack(offset) => format!("sp+{offset}"),
        };
        let show_value = |passing: &Passing| {
            let slots: Vec<_> = passing.parts.iter().map(|part| show_slot(part.slot)).collect();
            format!("{}{}", if passing.by_reference { "&" } else { "" }, slots.join(":"))
        };
        let arguments: Vec<_> = layout.arguments.iter().map(show_value).collect();
        format!("{} -> {}", arguments.join(", "), show_value(&layout.result))
    }

    #[test]
    fn the_likeliest_layout_is_the_psabis() {
        for (elf, function, expected) in [
            ("abi.elf", "ten", "a0, a1, a2, a3, a4, a5, a6, a7, sp+0, sp+8 -> a0"),
            ("abi.elf", "floats", "fa0, fa1, fa2, fa3, fa4, fa5, fa6, fa7, a0, a1, a2 -> fa0"),
            ("abi.elf", "structs", "fa0:a0, fa1:fa2, a1 -> fa0:fa1"),
            ("abi.elf", "large", "&a1, a2 -> &a0"),
            ("abi32.elf", "wide", "a0:a1, a2, a3, a4, a5, a6, a7:sp+0, sp+8:sp+12 -> a0:a1"),
        ] {
            assert_eq!(show(&layouts(elf, function)[0]), expected, "{function}");
        }
    }

    #[test]
    fn a_struct_with_floats_may_also_go_in_integer_registers() {
        let layouts: Vec<_> =
            layouts("calls.elf", "swap").iter().map(|layout| (show(layout), layout.is_usual)).collect();
        assert_eq!(layouts, [("fa0:fa1 -> fa0:fa1".to_owned(), true), ("a0:a1 -> a0:a1".to_owned(), false)]);
    }
}
