//! Describes where a call puts its arguments and its result. It does not know the rules that put them there.

use crate::base::context::{Context, register};
use crate::base::error::{Absence, Error, Result};
use crate::dwarf::location::place::{Piece, Place, Storage};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// The slot is the register with this DWARF number.
    Register(u16),
    /// The slot is this many bytes above the stack pointer.
    Stack(u64),
}

/// Some of a value's bytes, and the slot that they go in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    pub offset: u64,
    pub size: u64,
    pub slot: Slot,
}

/// Says where one argument or result goes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Passing {
    pub parts: Vec<Part>,
    /// A value that goes by reference has one part, which is the address of a copy.
    pub by_reference: bool,
}

/// Says where all of a call's arguments and its result go.
pub struct CallLayout {
    pub arguments: Vec<Passing>,
    /// If the result goes by reference, its address is a hidden first argument.
    pub result: Passing,
    /// The arguments take this many bytes of the stack.
    pub stack_size: u64,
    /// In a usual layout, each struct goes as its visible members say that it should.
    pub is_usual: bool,
}

impl Passing {
    /// Finds the value in a frame that has just been entered, or has just been returned to.
    pub(crate) fn place(&self, context: &mut dyn Context) -> Result<Place> {
        let sp = context.register(register::SP)?.ok_or_else(|| Error::unavailable(Absence::OptimisedOut))?;
        let place_of = |part: &Part| match part.slot {
            Slot::Register(number) => Storage::Register(number).into(),
            Slot::Stack(offset) => Place::memory(sp.wrapping_add(offset)),
        };
        match &self.parts[..] {
            [pointer] if self.by_reference => {
                Ok(Place::memory(place_of(pointer).read_scalar(context, pointer.size as usize)?))
            }
            [whole] if whole.offset == 0 => Ok(place_of(whole)),
            parts => {
                let mut pieces = Vec::new();
                let mut end = 0;
                for part in parts {
                    let padding = part.offset.saturating_sub(end);
                    pieces.push(Piece { size: padding, place: Place::missing(Absence::OptimisedOut) });
                    pieces.push(Piece { size: part.size, place: place_of(part) });
                    end = part.offset + part.size;
                }
                Ok(Storage::Pieces(pieces.into()).into())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::FakeFrame;

    #[test]
    fn parts_are_joined_with_their_padding() {
        let parts = vec![
            Part { offset: 0, size: 1, slot: Slot::Register(17) },
            Part { offset: 4, size: 4, slot: Slot::Stack(8) },
        ];
        let frame = &mut FakeFrame::at(0).with_register(register::SP, 1000);
        let place = Passing { parts, by_reference: false }.place(frame).unwrap();
        let whereabouts = [0, 1, 5].map(|offset| place.part(offset, None).whereabouts());
        assert_eq!(whereabouts, [Some((Some(17), 0, None)), None, Some((None, 1009, None))]);
    }

    #[test]
    fn a_value_that_goes_by_reference_is_at_the_address_that_was_passed() {
        let passing =
            Passing { parts: vec![Part { offset: 0, size: 8, slot: Slot::Register(10) }], by_reference: true };
        let frame = &mut FakeFrame::at(0).with_register(register::SP, 1000).with_register(10, 2000);
        assert_eq!(passing.place(frame).unwrap().address(), Some(2000));
    }
}
