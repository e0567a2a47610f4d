//! The psABI's calling convention: where a call's arguments and its result are.

use std::rc::Rc;

use crate::place::{OPTIMISED_OUT, Storage, unavailable};
use crate::types::{Count, Length, MAX_DEPTH, too_deep};
use crate::{Context, Error, Kind, Place, Result, Signature, Symbols, Type, Value, register};

const ARGUMENT_REGISTERS: u16 = 8;
const A0: u16 = 10;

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
}

/// A scalar within a value: its offset, its size and whether it is a float.
type Leaf = (u64, u64, bool);

struct Allocator<'a> {
    symbols: &'a Symbols,
    integers: u16,
    floats: u16,
    stack: u64,
}

impl Symbols {
    pub fn call_layout(&self, signature: &Signature) -> Result<CallLayout> {
        let fresh = || Allocator { symbols: self, integers: 0, floats: 0, stack: 0 };
        let result = if matches!(signature.result.kind, Kind::Void) {
            Passing::default()
        } else {
            fresh().pass(&signature.result)?
        };
        let mut allocator = Allocator { integers: result.by_reference.into(), ..fresh() };
        let arguments = signature.parameters.iter().map(|(_, ty)| allocator.pass(ty)).collect::<Result<_>>()?;
        Ok(CallLayout { arguments, result, stack_size: allocator.stack })
    }

    /// What a function has just returned. `buffer` is the address that it was given for a large result.
    pub fn returned(
        &self,
        signature: &Signature,
        buffer: Option<u64>,
        context: &mut dyn Context,
    ) -> Result<Option<Value>> {
        let result = self.call_layout(signature)?.result;
        let place = match result.by_reference {
            _ if result.parts.is_empty() => None,
            true => buffer.map(Place::memory),
            false => Some(self.place_of(&result, context)?),
        };
        Ok(place.map(|place| Value { ty: signature.result.clone(), place }))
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

    /// The alignment that the type's scalars need.
    pub fn align_of(&self, ty: &Type) -> Result<u64> {
        self.align_within(ty, 0)
    }

    fn align_within(&self, ty: &Type, depth: usize) -> Result<u64> {
        match &ty.kind {
            _ if depth > MAX_DEPTH => Err(too_deep()),
            Kind::Array { element, .. } => self.align_within(element, depth + 1),
            Kind::Record { .. } => self
                .fields(ty)?
                .iter()
                .try_fold(1, |most: u64, field| Ok(most.max(self.align_within(&field.ty, depth + 1)?))),
            _ => Ok(ty.fixed_size().unwrap_or(1).clamp(1, 16).next_power_of_two()),
        }
    }

    /// Whether it, or a part of it, cannot be copied as bytes.
    fn needs_address(&self, ty: &Type, depth: usize) -> Result<bool> {
        match &ty.kind {
            _ if depth > MAX_DEPTH => Err(too_deep()),
            Kind::Array { element, .. } => self.needs_address(element, depth + 1),
            Kind::Record { by_reference, .. } => self
                .fields(ty)?
                .iter()
                .try_fold(*by_reference, |needs, field| Ok(needs || self.needs_address(&field.ty, depth + 1)?)),
            _ => Ok(false),
        }
    }

    /// Adds a value's scalars, and says whether it is a struct of at most two that float registers could hold.
    fn flatten(&self, ty: &Type, offset: u64, depth: usize, leaves: &mut Vec<Leaf>) -> Result<bool> {
        let mut all = |parts: Vec<(Rc<Type>, u64)>| {
            parts.iter().try_fold(true, |flat, (ty, at)| {
                Ok(flat && self.flatten(ty, offset.wrapping_add(*at), depth + 1, leaves)?)
            })
        };
        match &ty.kind {
            _ if depth > MAX_DEPTH => Err(too_deep()),
            Kind::Record { is_union: false, .. } => {
                let fields = self.fields(ty)?;
                Ok(fields.iter().all(|field| field.route.bits.is_none_or(|(first, _)| first == 0))
                    && all(fields.into_iter().map(|field| (field.ty, field.route.offset)).collect())?)
            }
            Kind::Array { element, count: Count(Length::Fixed(count @ ..=2)) } => {
                all((0..*count).map(|index| (element.clone(), index * element.fixed_size().unwrap_or(0))).collect())
            }
            // Clang and GCC count no pointer as an integer here.
            Kind::Pointer { .. } if depth > 0 => Ok(false),
            _ => {
                leaves.extend(ty.dtype().map(|dtype| (offset, dtype.size() as u64, dtype.is_float())));
                Ok(ty.dtype().is_some() && leaves.len() <= 2)
            }
        }
    }
}

impl Allocator<'_> {
    fn integer(&mut self, offset: u64, size: u64) -> Part {
        let slot = if self.integers < ARGUMENT_REGISTERS {
            self.integers += 1;
            Slot::Register(A0 + self.integers - 1)
        } else {
            self.stack += self.symbols.address_size;
            Slot::Stack(self.stack - self.symbols.address_size)
        };
        Part { offset, size, slot }
    }

    fn pass(&mut self, ty: &Type) -> Result<Passing> {
        let (xlen, flen) = (self.symbols.address_size, self.symbols.float_abi_size);
        let size = ty
            .fixed_size()
            .ok_or_else(|| Error::Value(format!("a `{}` cannot be passed to or from a launch", ty.name)))?;
        let (mut leaves, by_reference) = (Vec::new(), self.symbols.needs_address(ty, 0)?);
        if !by_reference && self.symbols.flatten(ty, 0, 0, &mut leaves)? {
            let floats = leaves.iter().filter(|&&(.., is_float)| is_float).count() as u16;
            let fits = leaves.iter().all(|&(_, size, is_float)| size <= if is_float { flen } else { xlen });
            let integers = leaves.len() as u16 - floats;
            if floats > 0
                && fits
                && self.floats + floats <= ARGUMENT_REGISTERS
                && self.integers + integers <= ARGUMENT_REGISTERS
            {
                let part = |(offset, size, is_float): Leaf| match is_float {
                    false => self.integer(offset, size),
                    true => {
                        self.floats += 1;
                        Part { offset, size, slot: Slot::Register(register::F0 + A0 + self.floats - 1) }
                    }
                };
                return Ok(Passing { parts: leaves.into_iter().map(part).collect(), by_reference: false });
            }
        }
        if by_reference || size > 2 * xlen {
            return Ok(Passing { parts: vec![self.integer(0, xlen)], by_reference: true });
        }
        if self.integers == ARGUMENT_REGISTERS {
            self.stack = self.stack.next_multiple_of(self.symbols.align_of(ty)?.max(xlen));
        }
        let parts = (0..size).step_by(xlen as usize).map(|offset| self.integer(offset, xlen.min(size - offset)));
        Ok(Passing { parts: parts.collect(), by_reference: false })
    }
}
