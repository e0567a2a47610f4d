//! Where a value is kept, and how a stopped frame is reached.

use std::rc::Rc;

use crate::symbols::Die;
use crate::{Error, Result};

/// The psABI's DWARF register numbers.
pub mod register {
    pub const RA: u16 = 1;
    pub const SP: u16 = 2;
    pub const TP: u16 = 4;
    pub const F0: u16 = 32;
    pub const V0: u16 = 96;
    pub const CSR0: u16 = 4096;
    pub const VLENB: u16 = CSR0 + 0xc22;
    /// DWARF has no number for it.
    pub const PC: u16 = u16::MAX;

    pub fn is_vector(number: u16) -> bool {
        (V0..V0 + 32).contains(&number)
    }
}

/// One frame of one stopped core. Registers go by their DWARF numbers.
pub trait Context {
    /// `None` if the frame is an outer one and the register was not saved.
    fn register(&mut self, number: u16) -> Result<Option<u64>>;
    fn set_register(&mut self, number: u16, value: u64) -> Result<()>;
    /// Bytes from the start of vector register `first` on, reaching into those after it. `false` as for `None` above.
    fn read_vectors(&mut self, first: u16, offset: u64, bytes: &mut [u8]) -> Result<bool>;
    fn write_vectors(&mut self, first: u16, offset: u64, bytes: &[u8]) -> Result<()>;
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<()>;
    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()>;
    /// The canonical frame address.
    fn cfa(&mut self) -> Result<u64>;
    /// The address by which the frame's variables are located.
    fn pc(&self) -> u64;
    /// Calls `work` in the frame that called this one, if that can be found.
    fn in_caller(&mut self, work: &mut dyn FnMut(&mut dyn Context) -> Option<u64>) -> Option<u64>;
}

pub const OPTIMISED_OUT: &str = "it was optimised out";
pub(crate) const NOT_SAVED: &str = "it was in a register that a later call overwrote";
const IMPLICIT: &str = "it was optimised out, though what it points at may be there";

#[derive(Clone, Debug)]
pub(crate) enum Storage {
    Memory,
    Register(u16),
    /// A result, or a constant that the compiler kept nowhere.
    Bits(u64),
    Bytes(Rc<[u8]>),
    /// Parts in order, each with its size.
    Pieces(Rc<[(u64, Place)]>),
    /// A pointer that was optimised away, though what it points at was not: so many bytes into this variable.
    Implicit(Die, i64),
    Missing(&'static str),
}

#[derive(Clone, Debug)]
pub struct Place {
    pub(crate) storage: Storage,
    /// Bytes into the storage. In memory, that is the address.
    pub(crate) offset: u64,
    /// For a bit-field or a mask's lane: its first bit, and its width.
    pub(crate) bits: Option<(u8, u8)>,
}

impl From<Storage> for Place {
    #[inline]
    fn from(storage: Storage) -> Self {
        Self { storage, offset: 0, bits: None }
    }
}

/// The name is filled in by the expression that asked.
pub(crate) fn unavailable(why: &'static str) -> Error {
    Error::Unavailable { name: String::new(), why }
}

impl Place {
    #[inline]
    pub fn memory(address: u64) -> Self {
        Self { offset: address, ..Storage::Memory.into() }
    }

    pub(crate) fn missing(why: &'static str) -> Self {
        Storage::Missing(why).into()
    }

    pub fn address(&self) -> Option<u64> {
        matches!(self.storage, Storage::Memory).then_some(self.offset)
    }

    /// The register that its first byte is in, or none for memory, that byte's offset or address, and a bit-field's first bit
    /// and width. `None` if it is kept nowhere.
    #[allow(clippy::type_complexity)]
    pub fn whereabouts(&self) -> Option<(Option<u16>, u64, Option<(u8, u8)>)> {
        match &self.storage {
            Storage::Memory => Some((None, self.offset, self.bits)),
            Storage::Register(number) => Some((Some(*number), self.offset, self.bits)),
            Storage::Pieces(pieces) => self.spans(pieces, 1).first()?.0.part(0, self.bits).whereabouts(),
            _ => None,
        }
    }

    /// What an expression gave that computes a number, and not a location.
    pub(crate) fn number(&self, context: &mut dyn Context) -> Option<u64> {
        match self.storage {
            Storage::Memory => Some(self.offset),
            Storage::Bits(bits) => Some(bits),
            Storage::Register(number) => context.register(number).ok()?,
            _ => None,
        }
    }

    /// What a pointer here would point at, if it was optimised away.
    pub(crate) fn implicit(&self) -> Option<(Die, i64)> {
        match &self.storage {
            Storage::Implicit(die, offset) => Some((*die, *offset)),
            Storage::Pieces(pieces) => self.spans(pieces, 1).first()?.0.implicit(),
            _ => None,
        }
    }

    /// The bytes that hold a bit-field.
    pub fn bit_field_size(&self) -> Option<u64> {
        self.bits.map(|(first, width)| u64::from(first + width).div_ceil(8))
    }

    /// Whether it can be read without the frame that it was found in.
    pub fn needs_no_frame(&self) -> bool {
        matches!(self.storage, Storage::Memory | Storage::Bits(_) | Storage::Bytes(_))
    }

    /// Why none of it can be read, if that is so.
    pub fn absence(&self) -> Option<&'static str> {
        if let Storage::Missing(why) = self.storage { Some(why) } else { None }
    }

    pub fn is_in_register(&self) -> bool {
        match &self.storage {
            Storage::Pieces(pieces) => pieces.iter().any(|(_, piece)| piece.is_in_register()),
            other => matches!(other, Storage::Register(_)),
        }
    }

    pub(crate) fn part(&self, offset: u64, bits: Option<(u8, u8)>) -> Self {
        Self { storage: self.storage.clone(), offset: self.offset.wrapping_add(offset), bits }
    }

    fn within<'a>(&self, source: &'a [u8], length: usize) -> Result<&'a [u8]> {
        let part = source.get(self.offset as usize..).and_then(|rest| rest.get(..length));
        part.ok_or_else(|| Error::Value("that lies outside the value, which is not in memory".into()))
    }

    /// For each piece that holds some of `length` bytes here: where they start in it, and which they are.
    fn spans(&self, pieces: &[(u64, Place)], length: usize) -> Vec<(Place, std::ops::Range<usize>)> {
        let (mut skip, mut done, mut spans) = (self.offset, 0, Vec::new());
        for (size, piece) in pieces.iter().chain([&(u64::MAX, Storage::Missing(OPTIMISED_OUT).into())]) {
            let taken = size.saturating_sub(skip).min((length - done) as u64) as usize;
            spans.extend((taken > 0).then(|| (piece.part(skip, None), done..done + taken)));
            (skip, done) = (skip.saturating_sub(*size), done + taken);
        }
        spans
    }

    /// Up to eight bytes. It reads them back at the width that they were written, which the host does without a stall.
    #[inline]
    pub(crate) fn read_scalar(&self, context: &mut dyn Context, size: usize) -> Result<u64> {
        if let (&Storage::Register(number), 0) = (&self.storage, self.offset)
            && !register::is_vector(number)
        {
            return Ok(context.register(number)?.ok_or_else(|| unavailable(NOT_SAVED))? & u64::MAX >> (64 - 8 * size));
        }
        let mut bytes = [0; 8];
        self.read(context, &mut bytes[..size])?;
        let [a, b, c, d, ..] = bytes;
        Ok(if size <= 4 { u32::from_le_bytes([a, b, c, d]).into() } else { u64::from_le_bytes(bytes) })
    }

    pub(crate) fn read(&self, context: &mut dyn Context, bytes: &mut [u8]) -> Result<()> {
        match &self.storage {
            Storage::Memory => context.read(self.offset, bytes)?,
            Storage::Register(number) if register::is_vector(*number) => {
                context
                    .read_vectors(*number, self.offset, bytes)?
                    .then_some(())
                    .ok_or_else(|| unavailable(NOT_SAVED))?;
            }
            Storage::Register(number) => {
                let bits = context.register(*number)?.ok_or_else(|| unavailable(NOT_SAVED))?;
                bytes.copy_from_slice(self.within(&bits.to_le_bytes(), bytes.len())?);
            }
            Storage::Bits(bits) => bytes.copy_from_slice(self.within(&bits.to_le_bytes(), bytes.len())?),
            Storage::Bytes(source) => bytes.copy_from_slice(self.within(source, bytes.len())?),
            Storage::Pieces(pieces) => {
                self.spans(pieces, bytes.len())
                    .into_iter()
                    .try_for_each(|(piece, span)| piece.read(context, &mut bytes[span]))?;
            }
            Storage::Implicit(..) => return Err(unavailable(IMPLICIT)),
            Storage::Missing(why) => return Err(unavailable(why)),
        }
        Ok(())
    }

    pub(crate) fn write(&self, context: &mut dyn Context, bytes: &[u8]) -> Result<()> {
        match &self.storage {
            Storage::Memory => context.write(self.offset, bytes),
            Storage::Register(number) if register::is_vector(*number) => {
                context.write_vectors(*number, self.offset, bytes)
            }
            Storage::Register(number) => {
                let mut bits = context.register(*number)?.ok_or_else(|| unavailable(NOT_SAVED))?.to_le_bytes();
                self.within(&bits, bytes.len())?;
                bits[self.offset as usize..][..bytes.len()].copy_from_slice(bytes);
                context.set_register(*number, u64::from_le_bytes(bits))
            }
            Storage::Pieces(pieces) => self
                .spans(pieces, bytes.len())
                .into_iter()
                .try_for_each(|(piece, span)| piece.write(context, &bytes[span])),
            Storage::Bits(_) | Storage::Bytes(_) => {
                Err(Error::Value("it is a constant here, so it cannot be changed".into()))
            }
            Storage::Implicit(..) => Err(unavailable(IMPLICIT)),
            Storage::Missing(why) => Err(unavailable(why)),
        }
    }
}
