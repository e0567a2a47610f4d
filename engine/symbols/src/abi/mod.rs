//! The psABI's calling convention: where a call's arguments and its result are.
//!
//! The debug information does not always settle that. It describes a vector with `riscv_rvv_vector_bits`, which goes in
//! vector registers, exactly as one with `vector_size`, which goes as a struct does. It also leaves out unnamed
//! bit-fields, which can keep a struct out of float registers. So a signature may have several layouts, and only the
//! function's code can tell them apart.

mod aggregates;
mod allocator;

use std::rc::Rc;

use self::allocator::Allocator;
use crate::location::Locator;
use crate::place::{OPTIMISED_OUT, Storage, unavailable};
use crate::types::ArrayForm;
use crate::{Binding, Context, DType, Inspector, Kind, Place, Result, Signature, Symbols, Type, Value, register};

/// Once a signature has this many layouts, its further types are taken to go their likeliest way.
const MAX_LAYOUTS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// By DWARF number.
    Register(u16),
    /// At this distance from the stack pointer.
    Stack(u64),
}

/// Some of a value's bytes, and where they go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    pub offset: u64,
    pub size: u64,
    pub slot: Slot,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Passing {
    pub parts: Vec<Part>,
    /// Whether the one part is the address of a copy.
    pub by_reference: bool,
}

pub struct CallLayout {
    pub arguments: Vec<Passing>,
    /// By reference, its address is a hidden first argument.
    pub result: Passing,
    pub stack_size: u64,
    /// Whether each struct goes as its visible members say that it should.
    pub is_usual: bool,
}

/// Where a type goes while there is room.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Floats,
    Integers,
    Vector,
    Mask,
}

impl Symbols {
    /// Each layout that the debug information allows, the likeliest first. There is at least one.
    pub fn call_layouts(&self, signature: &Signature, vlenb: Option<u64>) -> Result<Vec<CallLayout>> {
        let types: Vec<_> = signature.parameters.iter().map(|(_, ty)| ty).chain([&signature.result]).collect();
        let producer = self.producer_of(signature);
        // A choice has a way for each of the types, and says whether those are usual.
        let mut choices = vec![(Vec::new(), true)];
        for (index, ty) in types.iter().enumerate() {
            // The two kinds of vector differ only in the names of their typedefs.
            let same = types[..index]
                .iter()
                .position(|earlier| earlier.name.trim_start_matches("const ") == ty.name.trim_start_matches("const "));
            let mut ways = self.ways(ty, signature, vlenb)?;
            ways.truncate(if choices.len() < MAX_LAYOUTS { ways.len() } else { 1 });
            let mut longer = Vec::new();
            for (chosen, is_usual) in &choices {
                let ways = same.map_or(&ways[..], |same| std::slice::from_ref(&chosen[same]));
                longer.extend(ways.iter().enumerate().map(|(rank, way)| {
                    ([chosen, &[*way][..]].concat(), *is_usual && (rank == 0 || ty.form == ArrayForm::Vector))
                }));
            }
            choices = longer;
        }
        let has_vector = |ways: &[Way]| ways.iter().any(|way| matches!(way, Way::Vector | Way::Mask));
        if !signature.asks_for_vector_convention && has_vector(&choices[0].0) {
            choices.retain(|(ways, _)| has_vector(ways));
        }
        // GCC 12 records no alignment for a struct that is declared with one, but it does record where each parameter is.
        let function = self.function_at(signature.entry).filter(|_| producer.starts_with("GNU"));
        let parameters = function.into_iter().flat_map(|function| self.parameters(function));
        let offsets: Vec<_> = parameters.map(|it| self.offset_in_callers_frame(it.die, signature.entry)).collect();
        let layout = |(ways, is_usual): &(Vec<Way>, bool)| {
            let result = Allocator::new(self, &producer, vlenb, 0).pass(&signature.result, ways[types.len() - 1])?;
            let mut allocator = Allocator::new(self, &producer, vlenb, result.by_reference.into());
            let arguments = signature.parameters.iter().zip(ways).enumerate().map(|(index, ((_, ty), way))| {
                if let Some(&Some(offset)) = offsets.get(index) {
                    allocator.align_to(offset);
                }
                allocator.pass(ty, *way)
            });
            let arguments = arguments.collect::<Result<_>>()?;
            Ok(CallLayout { arguments, result, stack_size: allocator.stack, is_usual: *is_usual })
        };
        choices.iter().map(layout).collect()
    }

    /// Where a function's result is. `None` if that depends on its parameters and its code, as [`Self::call_layouts`] does.
    pub fn result_passing(&self, signature: &Signature, vlenb: Option<u64>) -> Result<Option<Passing>> {
        let producer = self.producer_of(signature);
        match self.ways(&signature.result, signature, vlenb)?[..] {
            [Way::Vector, _, ..] => Ok(None),
            ref ways => Allocator::new(self, &producer, vlenb, 0).pass(&signature.result, ways[0]).map(Some),
        }
    }

    fn producer_of(&self, signature: &Signature) -> String {
        self.unit_at(signature.entry).and_then(|unit| self.producer(unit)).unwrap_or_default()
    }

    /// The likeliest comes first.
    fn ways(&self, ty: &Type, signature: &Signature, vlenb: Option<u64>) -> Result<Vec<Way>> {
        let size = ty.fixed_size().unwrap_or(0);
        Ok(match &ty.kind {
            Kind::Mask(_) => vec![Way::Mask],
            _ if ty.is_scalable() => vec![Way::Vector],
            Kind::Array { element, .. } if ty.form == ArrayForm::Vector && signature.has_vector_convention => {
                match vlenb {
                    Some(vlenb) if size <= vlenb && element.dtype() == Some(DType::U8) => {
                        vec![Way::Vector, Way::Mask, Way::Integers]
                    }
                    Some(vlenb) if !(vlenb / 8..=vlenb.saturating_mul(8)).contains(&size) => vec![Way::Integers],
                    _ => vec![Way::Vector, Way::Integers],
                }
            }
            Kind::Record { .. } if let Some(flat) = self.flatten(ty)? => {
                if flat.is_refused_by(&self.producer_of(signature), size) {
                    vec![Way::Integers, Way::Floats]
                } else {
                    vec![Way::Floats, Way::Integers]
                }
            }
            _ => vec![Way::Floats],
        })
    }

    /// The first parameter that is not where the layout puts it, going by its own location at the function's entry. An
    /// optimiser that sees every caller may drop a parameter, move it or take it for a constant.
    pub fn misplaced_parameter<'a>(&self, signature: &'a Signature, layout: &CallLayout) -> Option<&'a str> {
        // Any other keeps the convention, though clang may give a parameter the register that it is about to move to.
        self.symbol_at(signature.entry).filter(|symbol| signature.is_rewritten || symbol.binding == Binding::Local)?;
        let parameters = self.parameters(self.function_at(signature.entry)?).zip(&signature.parameters);
        parameters.zip(&layout.arguments).find_map(|((parameter, (name, ty)), passing)| {
            let is_right = match (self.locator(parameter.die, signature.entry), &passing.parts[..]) {
                (Ok(Locator::Fixed(Place { storage: Storage::Register(number), .. })), [only])
                    if ty.dtype().is_some() =>
                {
                    only.slot == Slot::Register(number)
                }
                _ => !signature.is_rewritten,
            };
            (!is_right).then_some(&**name)
        })
    }

    pub(crate) fn place_of(&self, passing: &Passing, context: &mut dyn Context) -> Result<Place> {
        let sp = context.register(register::SP)?.ok_or_else(|| unavailable(OPTIMISED_OUT))?;
        let place = |part: &Part| match part.slot {
            Slot::Register(number) => Storage::Register(number).into(),
            Slot::Stack(offset) => Place::memory(sp.wrapping_add(offset)),
        };
        let (mut pieces, mut end) = (Vec::new(), 0);
        match &passing.parts[..] {
            [pointer] if passing.by_reference => {
                let mut address = [0; 8];
                place(pointer).read(context, &mut address[..pointer.size as usize])?;
                return Ok(Place::memory(u64::from_le_bytes(address)));
            }
            [whole] if whole.offset == 0 => return Ok(place(whole)),
            parts => {
                for part in parts {
                    pieces.extend([
                        (part.offset.saturating_sub(end), Storage::Missing(OPTIMISED_OUT).into()),
                        (part.size, place(part)),
                    ]);
                    end = part.offset + part.size;
                }
            }
        }
        Ok(Storage::Pieces(Rc::from(pieces)).into())
    }
}

impl Inspector<'_> {
    /// What a function has just returned, copied out of any registers. `buffer` is the address that it was given for a
    /// large result.
    pub fn returned(&mut self, ty: &Rc<Type>, passing: &Passing, buffer: Option<u64>) -> Result<Option<Value>> {
        let place = match passing.by_reference {
            _ if matches!(ty.kind, Kind::Void) => return Ok(None),
            true => {
                buffer.map_or(Place::missing("it is in memory whose address the call does not keep"), Place::memory)
            }
            false => self.symbols.place_of(passing, self.context)?,
        };
        let value = Value { ty: ty.clone(), place };
        if !value.place.is_in_register() {
            return Ok(Some(value));
        }
        let (size, vlenb) = (self.size_of(ty)?, self.context.register(register::VLENB).ok().flatten().unwrap_or(0));
        // Padding is in no register.
        let mut bytes = vec![0; size.min(8 * vlenb.max(32)) as usize];
        bytes.chunks_mut(1).zip(0..).for_each(|(to, byte)| _ = value.place.part(byte, None).read(self.context, to));
        Ok(Some(Value { place: Storage::Bytes(bytes.into()).into(), ..value }))
    }
}
