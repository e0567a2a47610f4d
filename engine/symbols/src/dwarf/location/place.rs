//! Says where a value's bytes are in one stopped frame, and reads and writes them. A place has no type.

use std::ops::Range;
use std::rc::Rc;

use crate::base::context::{Context, register};
use crate::base::error::{Absence, Error, Result};
use crate::dwarf::entry::Die;

const IMPLICIT_POINTER: &str = "it was optimised out, though what it points at may be there";

/// The kinds of storage that can hold a value.
#[derive(Clone, Debug)]
pub(crate) enum Storage {
    Memory,
    Register(u16),
    /// The value is a result, or a constant that the compiler kept nowhere.
    Bits(u64),
    /// The value is a constant or a copy, and may be longer than eight bytes.
    Bytes(Rc<[u8]>),
    /// The value is split into these pieces, in order.
    Pieces(Rc<[Piece]>),
    /// The value is a pointer that was optimised away, though the variable that it points into was not.
    ImplicitPointer {
        variable: Die,
        offset: i64,
    },
    /// The value cannot be found, for this reason.
    Missing(Absence),
}

/// Some consecutive bytes of a value that is split between several places.
#[derive(Clone, Debug)]
pub(crate) struct Piece {
    pub size: u64,
    pub place: Place,
}

/// The bits that hold a bit-field or a mask's lane, counted from the lowest bit of its first byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BitField {
    /// The first bit is less than 8.
    pub first: u8,
    /// The width is from 1 to 64.
    pub width: u8,
}

impl BitField {
    /// Returns the number of bytes that the field touches.
    pub fn size(self) -> usize {
        usize::from(self.first + self.width).div_ceil(8)
    }

    /// Keeps as many low bits of a value as the field has, and extends them to 64 again.
    #[inline]
    pub fn truncate(self, value: u64, is_signed: bool) -> u64 {
        let spare = 64 - self.width;
        let top_aligned = value << spare;
        if is_signed { (top_aligned as i64 >> spare) as u64 } else { top_aligned >> spare }
    }

    /// Stores the low bits of a value in the field, and leaves the other bits of `bytes` as they are.
    pub fn insert(self, bytes: &mut [u8], value: u64) {
        for bit in 0..usize::from(self.width) {
            let position = usize::from(self.first) + bit;
            let mask = 1 << (position % 8);
            if value >> bit & 1 == 1 {
                bytes[position / 8] |= mask;
            } else {
                bytes[position / 8] &= !mask;
            }
        }
    }
}

/// The position of a value's first byte or bit.
#[derive(Clone, Debug)]
pub struct Place {
    storage: Storage,
    /// The value starts this many bytes into its storage. In memory, that is its address.
    offset: u64,
    bit_field: Option<BitField>,
}

impl From<Storage> for Place {
    #[inline]
    fn from(storage: Storage) -> Self {
        Self { storage, offset: 0, bit_field: None }
    }
}

impl Place {
    #[inline]
    pub fn memory(address: u64) -> Self {
        Self { storage: Storage::Memory, offset: address, bit_field: None }
    }

    pub(crate) fn missing(why: impl Into<Absence>) -> Self {
        Storage::Missing(why.into()).into()
    }

    /// Returns the place `offset` bytes further on in the same storage, or a bit-field there.
    pub(crate) fn part(&self, offset: u64, bit_field: Option<BitField>) -> Self {
        Self { storage: self.storage.clone(), offset: self.offset.wrapping_add(offset), bit_field }
    }

    /// Returns the place at another offset from the start of the same storage.
    pub(crate) fn with_offset(&self, offset: u64) -> Self {
        Self { storage: self.storage.clone(), offset, bit_field: None }
    }

    pub(crate) fn offset(&self) -> u64 {
        self.offset
    }

    #[inline]
    pub(crate) fn bit_field(&self) -> Option<BitField> {
        self.bit_field
    }

    /// Returns the number of bytes that hold a bit-field, or `None` for any other value.
    pub fn bit_field_size(&self) -> Option<u64> {
        self.bit_field.map(|field| field.size() as u64)
    }

    /// Returns the address of a value that is in memory.
    pub fn address(&self) -> Option<u64> {
        matches!(self.storage, Storage::Memory).then_some(self.offset)
    }

    /// Returns the register that holds the whole value.
    pub(crate) fn register(&self) -> Option<u16> {
        if let Storage::Register(number) = self.storage { Some(number) } else { None }
    }

    /// Returns the integer or float register at whose lowest byte the value starts.
    #[inline]
    pub(crate) fn scalar_register(&self) -> Option<u16> {
        match self.storage {
            Storage::Register(number) if self.offset == 0 && !register::is_vector(number) => Some(number),
            _ => None,
        }
    }

    /// Says where the value's first byte is, or gives `None` if it is kept nowhere. The parts of the result are the
    /// register (`None` for memory), the byte's offset or address, and a bit-field's first bit and width.
    #[allow(clippy::type_complexity)]
    pub fn whereabouts(&self) -> Option<(Option<u16>, u64, Option<(u8, u8)>)> {
        let bits = self.bit_field.map(|field| (field.first, field.width));
        match &self.storage {
            Storage::Memory => Some((None, self.offset, bits)),
            Storage::Register(number) => Some((Some(*number), self.offset, bits)),
            Storage::Pieces(pieces) => self.first_piece(pieces)?.part(0, self.bit_field).whereabouts(),
            _ => None,
        }
    }

    /// Takes the result of a DWARF expression as a number, for an expression that computes one and not a location.
    pub(crate) fn as_number(&self, context: &mut dyn Context) -> Option<u64> {
        match self.storage {
            Storage::Memory => Some(self.offset),
            Storage::Bits(bits) => Some(bits),
            Storage::Register(number) => context.register(number).ok()?,
            _ => None,
        }
    }

    /// Returns the variable, and the offset in it, that a pointer here would point at had it not been optimised away.
    pub(crate) fn implicit_target(&self) -> Option<(Die, i64)> {
        match &self.storage {
            Storage::ImplicitPointer { variable, offset } => Some((*variable, *offset)),
            Storage::Pieces(pieces) => self.first_piece(pieces)?.implicit_target(),
            _ => None,
        }
    }

    /// Tells whether the value can be read without the frame that it was found in.
    pub fn needs_no_frame(&self) -> bool {
        matches!(self.storage, Storage::Memory | Storage::Bits(_) | Storage::Bytes(_))
    }

    /// Returns the reason why none of the value can be read, if that is so.
    pub fn absence(&self) -> Option<Absence> {
        if let Storage::Missing(why) = self.storage { Some(why) } else { None }
    }

    /// Tells whether any piece of the value is in a register.
    pub fn is_in_register(&self) -> bool {
        match &self.storage {
            Storage::Register(_) => true,
            Storage::Pieces(pieces) => pieces.iter().any(|piece| piece.place.is_in_register()),
            _ => false,
        }
    }

    pub(crate) fn is_in_pieces(&self) -> bool {
        matches!(self.storage, Storage::Pieces(_))
    }

    /// Reads an unsigned number of up to eight bytes.
    #[inline]
    pub(crate) fn read_scalar(&self, context: &mut dyn Context, size: usize) -> Result<u64> {
        if let Some(number) = self.scalar_register() {
            let mask = u64::MAX >> (64 - 8 * size);
            return Ok(read_register(context, number)? & mask);
        }
        let mut bytes = [0; 8];
        self.read(context, &mut bytes[..size])?;
        // Loading the bytes at the width at which they were just stored spares the host a store-forwarding stall.
        let [a, b, c, d, ..] = bytes;
        Ok(if size <= 4 { u32::from_le_bytes([a, b, c, d]).into() } else { u64::from_le_bytes(bytes) })
    }

    pub(crate) fn read(&self, context: &mut dyn Context, bytes: &mut [u8]) -> Result<()> {
        match &self.storage {
            Storage::Memory => context.read(self.offset, bytes)?,
            Storage::Register(number) if register::is_vector(*number) => {
                if !context.read_vectors(*number, self.offset, bytes)? {
                    return Err(Error::unavailable(Absence::NotSaved));
                }
            }
            Storage::Register(number) => {
                let register = read_register(context, *number)?.to_le_bytes();
                bytes.copy_from_slice(self.slice_of(&register, bytes.len())?);
            }
            Storage::Bits(bits) => bytes.copy_from_slice(self.slice_of(&bits.to_le_bytes(), bytes.len())?),
            Storage::Bytes(source) => bytes.copy_from_slice(self.slice_of(source, bytes.len())?),
            Storage::Pieces(pieces) => {
                for (place, span) in self.spans(pieces, bytes.len()) {
                    place.read(context, &mut bytes[span])?;
                }
            }
            Storage::ImplicitPointer { .. } => return Err(Error::unavailable(IMPLICIT_POINTER)),
            Storage::Missing(why) => return Err(Error::unavailable(*why)),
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
                let mut register = read_register(context, *number)?.to_le_bytes();
                self.slice_of(&register, bytes.len())?;
                register[self.offset as usize..][..bytes.len()].copy_from_slice(bytes);
                context.set_register(*number, u64::from_le_bytes(register))
            }
            Storage::Pieces(pieces) => self
                .spans(pieces, bytes.len())
                .into_iter()
                .try_for_each(|(place, span)| place.write(context, &bytes[span])),
            Storage::Bits(_) | Storage::Bytes(_) => {
                Err(Error::Value("it is a constant here, so it cannot be changed".into()))
            }
            Storage::ImplicitPointer { .. } => Err(Error::unavailable(IMPLICIT_POINTER)),
            Storage::Missing(why) => Err(Error::unavailable(*why)),
        }
    }

    /// Picks `length` bytes at this place's offset out of the contents of its storage.
    fn slice_of<'a>(&self, contents: &'a [u8], length: usize) -> Result<&'a [u8]> {
        let slice = contents.get(self.offset as usize..).and_then(|rest| rest.get(..length));
        slice.ok_or_else(|| Error::Value("that lies outside the value, which is not in memory".into()))
    }

    /// Returns the place, within one of the pieces, of the byte at this place's offset.
    fn first_piece(&self, pieces: &[Piece]) -> Option<Place> {
        self.spans(pieces, 1).into_iter().next().map(|(place, _)| place)
    }

    /// Divides `length` bytes at this place's offset among the pieces. Each result is a place within a piece, and the
    /// range of those bytes that it holds. Bytes past the last piece count as optimised out.
    fn spans(&self, pieces: &[Piece], length: usize) -> Vec<(Place, Range<usize>)> {
        let rest = Piece { size: u64::MAX, place: Place::missing(Absence::OptimisedOut) };
        let mut to_skip = self.offset;
        let mut done = 0;
        let mut spans = Vec::new();
        for piece in pieces.iter().chain([&rest]) {
            let taken = piece.size.saturating_sub(to_skip).min((length - done) as u64) as usize;
            if taken > 0 {
                spans.push((piece.place.part(to_skip, None), done..done + taken));
            }
            to_skip = to_skip.saturating_sub(piece.size);
            done += taken;
        }
        spans
    }
}

/// Reads a register, and fails if the frame no longer has it.
#[inline]
pub(crate) fn read_register(context: &mut dyn Context, number: u16) -> Result<u64> {
    context.register(number)?.ok_or_else(|| Error::unavailable(Absence::NotSaved))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::FakeFrame;

    /// Makes a place whose first two bytes are in `a0`, and whose next two are at address 100.
    fn split() -> (Place, FakeFrame) {
        let pieces =
            [Piece { size: 2, place: Storage::Register(10).into() }, Piece { size: 2, place: Place::memory(100) }];
        (
            Storage::Pieces(pieces.into()).into(),
            FakeFrame::at(0).with_register(10, 0xffff_2211).with_memory(100, &[0x33, 0x44]),
        )
    }

    #[test]
    fn a_read_joins_the_pieces() {
        let (place, mut frame) = split();
        assert_eq!(place.read_scalar(&mut frame, 4), Ok(0x4433_2211));
        assert_eq!(place.part(3, None).whereabouts(), Some((None, 101, None)));
        assert_eq!(place.part(3, None).read_scalar(&mut frame, 2), Err(Error::unavailable(Absence::OptimisedOut)));
    }

    #[test]
    fn a_write_across_pieces_keeps_the_bytes_around_it() {
        let (place, mut frame) = split();
        place.part(1, None).write(&mut frame, &[0xaa, 0xbb]).unwrap();
        assert_eq!(frame.register(10), Ok(Some(0xffff_aa11)));
        assert_eq!(Place::memory(100).read_scalar(&mut frame, 2), Ok(0x44bb));
    }

    #[test]
    fn a_bit_field_may_cross_a_byte() {
        let field = BitField { first: 6, width: 4 };
        let mut bytes = [0xff, 0x00];
        field.insert(&mut bytes, 0b1001);
        assert_eq!((field.size(), bytes), (2, [0b0111_1111, 0b0000_0010]));
        assert_eq!(field.truncate(0b1_1001, false), 9);
        assert_eq!(field.truncate(0b1_1001, true) as i64, -7);
    }
}
