//! The two kinds of taint, and the record of where a tainted value was made. It must not know how taint spreads.

use std::ops::{Index, IndexMut};

use kscript_isa::Format;
use kscript_machine::observe::Writer;
use kscript_machine::{CoreId, Time};

use crate::guest::Moment;

/// A kind of taint. The two flow through copies alike, and each has its own bit for every bit of data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plane {
    /// The bits are undefined.
    Undefined,
    /// The bits belong to a NaN or an infinity that was made from finite values.
    NonFinite,
}

impl Plane {
    pub const BOTH: [Self; 2] = [Self::Undefined, Self::NonFinite];
}

impl<T> Index<Plane> for [T; 2] {
    type Output = T;

    #[inline(always)]
    fn index(&self, plane: Plane) -> &T {
        &self.as_slice()[plane as usize]
    }
}

impl<T> IndexMut<Plane> for [T; 2] {
    #[inline(always)]
    fn index_mut(&mut self, plane: Plane) -> &mut T {
        &mut self.as_mut_slice()[plane as usize]
    }
}

/// Why a value is tainted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The value is in a vector register that nothing has written since the launch.
    Register,
    /// The value is in the rest of such a register, past the lanes that an instruction wrote.
    Rest,
    /// The value was read from an address that nothing had written.
    Unwritten,
    /// The value was read from past the end of an object, by a load that is allowed to reach there.
    PastEnd,
    /// The value is in the agnostic tail of a vector result.
    Tail,
    /// The value is in an agnostic lane that a mask switched off.
    MaskedOff,
    /// The value is an infinity that was made from finite values.
    Infinity,
    /// The value is a NaN that was made from finite values.
    Nan,
    /// The program has declared the value undefined, by one of Valgrind's client requests.
    Declared,
    /// The value is in a register that a call or a system call was free to change.
    Clobbered,
    /// The value is the result of an integer division by zero.
    DividedByZero,
}

impl Cause {
    /// Every cause, in the order of the declaration.
    const ALL: [Self; 11] = [
        Self::Register,
        Self::Rest,
        Self::Unwritten,
        Self::PastEnd,
        Self::Tail,
        Self::MaskedOff,
        Self::Infinity,
        Self::Nan,
        Self::Declared,
        Self::Clobbered,
        Self::DividedByZero,
    ];

    /// Returns the cause for a float that is not finite.
    pub(crate) fn of_non_finite(format: Format, bits: u64) -> Self {
        let fraction = bits & ((1 << format.fraction_bits) - 1);
        if fraction == 0 { Self::Infinity } else { Self::Nan }
    }

    /// Says whether the value was read from memory, as against made by an instruction.
    pub fn is_read(self) -> bool {
        matches!(self, Self::Unwritten | Self::PastEnd)
    }
}

/// One run of one instruction.
#[derive(Clone, Copy, Default)]
pub struct ExecutionPoint {
    pub at: Moment,
    /// The low half of the instruction's place, which is a hash of its address and of the user's calls that led to it.
    pub place: u32,
}

/// An [`Origin`] has this many bits for its core, and the rest of a word for its time.
const CORE_BITS: u32 = 17;
/// It keeps these bits of its place, and has its cause in those above them.
pub const PLACE_MASK: u32 = u32::MAX >> CAUSE_BITS;
const CAUSE_BITS: u32 = 4;
const _: () = assert!(Cause::ALL.len() <= 1 << CAUSE_BITS);

/// Where and why a tainted value was made. It is packed, since shadow memory holds one for each tainted word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, packed(4))]
pub struct Origin {
    /// The time, and below it the core.
    packed: u64,
    /// The address that was read, or else that of the instruction.
    pub address: u64,
    /// The cause, and below it the place.
    place: u32,
}

impl Origin {
    #[inline]
    pub(crate) fn new(cause: Cause, ExecutionPoint { at, place }: ExecutionPoint, address: u64) -> Self {
        let packed = at.time.0 << CORE_BITS | u64::from(at.core.0);
        Self { packed, address, place: (cause as u32) << PLACE_MASK.count_ones() | place & PLACE_MASK }
    }

    /// Returns the tag for the tails that translated code leaves in a call with this path. With `adds_pc`, each one's
    /// place is made from its instruction's address too.
    #[inline(always)]
    pub(crate) fn tag_of_tails(core: CoreId, path: u64, adds_pc: bool) -> u64 {
        let point = ExecutionPoint { at: Moment { time: Time(0), core }, place: path as u32 };
        Self::new(Cause::Tail, point, 0).to_writer().tag | u64::from(adds_pc) << 63
    }

    #[inline(always)]
    pub(super) fn to_writer(self) -> Writer {
        let Moment { time, core } = self.moment();
        Writer { time, pc: self.address, tag: u64::from(core.0) << 32 | u64::from(self.place) }
    }

    #[inline(always)]
    pub(super) fn of_writer(Writer { time, pc, tag }: Writer) -> Self {
        let from_pc = if tag >> 63 == 0 { 0 } else { pc as u32 & PLACE_MASK };
        Self {
            packed: time.0 << CORE_BITS | (tag >> 32) & ((1 << CORE_BITS) - 1),
            address: pc,
            place: tag as u32 ^ from_pc,
        }
    }

    /// Returns the low bits of the place of the instruction that made the value.
    pub(crate) fn place(self) -> u32 {
        self.place & PLACE_MASK
    }

    pub fn cause(self) -> Cause {
        Cause::ALL[(self.place >> PLACE_MASK.count_ones()) as usize]
    }

    /// Says whether the value was made before a time, or has been there since the launch.
    #[inline(always)]
    pub(crate) fn is_older_than(self, time: Time) -> bool {
        self == Self::default() || self.moment().time < time
    }

    /// Returns when the value was made.
    pub fn moment(self) -> Moment {
        let core = self.packed % (1 << CORE_BITS);
        Moment { time: Time(self.packed >> CORE_BITS), core: CoreId(core as u32) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_gives_back_every_cause_at_the_largest_core_and_a_late_time() {
        let at = Moment { time: Time(30_000_000_000_000), core: CoreId(131_071) };
        for cause in Cause::ALL {
            let origin = Origin::new(cause, ExecutionPoint { at, place: 7 }, 0x1000);
            assert_eq!((origin.cause(), origin.moment(), origin.place()), (cause, at, 7));
        }
    }

    #[test]
    fn a_fraction_tells_a_nan_from_an_infinity() {
        let cause = |value: f32| Cause::of_non_finite(Format::SINGLE, value.to_bits().into());
        assert_eq!(cause(f32::NEG_INFINITY), Cause::Infinity);
        assert_eq!(cause(f32::NAN), Cause::Nan);
    }
}
