//! The psABI's calling convention: where a call's arguments and its result are.

use std::rc::Rc;

use crate::place::{OPTIMISED_OUT, Storage, unavailable};
use crate::types::{Count, Length, MAX_DEPTH, too_deep};
use crate::{Context, Error, Inspector, Kind, Place, Result, Signature, Symbols, Type, Value, register};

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
        let result = self.result_passing(&signature.result)?;
        let mut allocator = Allocator { symbols: self, integers: result.by_reference.into(), floats: 0, stack: 0 };
        let arguments = signature.parameters.iter().map(|(_, ty)| allocator.pass(ty)).collect::<Result<_>>()?;
        Ok(CallLayout { arguments, result, stack_size: allocator.stack })
    }

    fn result_passing(&self, result: &Type) -> Result<Passing> {
        let mut allocator = Allocator { symbols: self, integers: 0, floats: 0, stack: 0 };
        if matches!(result.kind, Kind::Void) { Ok(Passing::default()) } else { allocator.pass(result) }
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

impl Inspector<'_> {
    /// What a function has just returned, copied out of any registers. `buffer` is the address that it was given for a
    /// large result.
    pub fn returned(&mut self, ty: &Rc<Type>, buffer: Option<u64>) -> Result<Option<Value>> {
        let place = match &ty.kind {
            Kind::Void => return Ok(None),
            Kind::Mask(_) => Storage::Register(register::V0).into(),
            Kind::Array { .. } if ty.fixed_size().is_none() => Storage::Register(register::V0 + 8).into(),
            _ => match self.symbols.result_passing(ty)? {
                Passing { by_reference: true, .. } => {
                    buffer.map_or(Place::missing("it is in memory whose address the call does not keep"), Place::memory)
                }
                passing => self.symbols.place_of(&passing, self.context)?,
            },
        };
        let value = Value { ty: ty.clone(), place };
        if !value.place.is_in_register() {
            return Ok(Some(value));
        }
        // The fields of a tuple each start a register, however little of it they fill.
        let (size, vlenb) = (self.size_of(ty)?, self.context.register(register::VLENB).ok().flatten().unwrap_or(0));
        let field = if let Kind::Array { element, .. } = &ty.kind { self.size_of(element)? } else { 0 };
        let is_tuple =
            matches!(&ty.kind, Kind::Array { element, .. } if element.dtype().is_none()) && (1..vlenb).contains(&field);
        let at = |byte: u64| if is_tuple { byte / field * vlenb + byte % field } else { byte };
        // Padding is in no register.
        let mut bytes = vec![0; size.min(8 * vlenb.max(2)) as usize];
        bytes.chunks_mut(1).zip(0..).for_each(|(to, byte)| _ = value.place.part(at(byte), None).read(self.context, to));
        Ok(Some(Value { place: Storage::Bytes(bytes.into()).into(), ..value }))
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
