//! Which bits of a value are suspect, and where they came from.
//!
//! There are two planes, which flow through copies alike: the bits that are undefined, and those of a NaN or an
//! infinity that was made from finite values.

use std::ops::Range;

use kscript_machine::{CoreId, Time};

use crate::Moment;

pub(crate) const UNDEFINED: usize = 0;
pub(crate) const NON_FINITE: usize = 1;
pub(crate) const PLANES: [usize; 2] = [UNDEFINED, NON_FINITE];

/// The bytes that share one origin, which is that of the first suspect one among them.
const GRAIN: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A vector register that nothing has written since the launch.
    Register,
    /// The same, past the lanes that an instruction wrote.
    Rest,
    /// It was read from an address that nothing had written.
    Unwritten,
    /// It was read from an address past the end, by a load that may reach there.
    PastEnd,
    Tail,
    MaskedOff,
    Infinity,
    Nan,
}

/// Packed, since memory holds many.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// The time, 15 bits of the core, and 3 of the cause.
    packed: u64,
    /// What was read, or else the instruction's own.
    pub address: u64,
}

impl Origin {
    #[inline]
    pub(crate) fn new(cause: Cause, at: Moment, address: u64) -> Self {
        Self { packed: at.time.0 << 18 | u64::from(at.core.0) << 3 | cause as u64, address }
    }

    pub fn cause(self) -> Cause {
        use Cause::*;
        [Register, Rest, Unwritten, PastEnd, Tail, MaskedOff, Infinity, Nan][self.packed as usize & 7]
    }

    pub fn moment(self) -> Moment {
        Moment { time: Time(self.packed >> 18), core: CoreId(self.packed as u32 >> 3 & 0x7fff) }
    }
}

/// A scalar's suspect bits in each plane.
#[derive(Clone, Copy, Default)]
pub(crate) struct Shade {
    pub bits: [u64; 2],
    pub origins: [Origin; 2],
}

impl Shade {
    #[inline(always)]
    pub fn is_clean(&self) -> bool {
        self.bits[UNDEFINED] | self.bits[NON_FINITE] == 0
    }
}

/// One plane of a page or of the vector registers.
#[derive(Clone)]
pub(crate) struct Shades {
    pub bits: Box<[u8]>,
    origins: Box<[Origin]>,
}

/// The bytes that hold a run of bits, and which bits of the first and of the last belong to it.
#[inline(always)]
fn ends(bits: &Range<usize>) -> (Range<usize>, u8, u8) {
    (bits.start / 8..bits.end.div_ceil(8), 0xff << (bits.start % 8), 0xff >> (bits.end.wrapping_neg() % 8))
}

impl Shades {
    pub fn new(bytes: usize, bits: u8) -> Self {
        Self { bits: vec![bits; bytes].into(), origins: vec![Origin::default(); bytes / GRAIN].into() }
    }

    pub fn origin(&self, byte: usize) -> Origin {
        self.origins[byte / GRAIN]
    }

    #[inline]
    fn is_preceded(&self, byte: usize) -> bool {
        self.bits[byte / GRAIN * GRAIN..byte].iter().any(|&bits| bits != 0)
    }

    #[inline]
    pub fn any(&self, bits: Range<usize>) -> bool {
        let (bytes, first, last) = ends(&bits);
        match &self.bits[bytes] {
            _ if bits.is_empty() => false,
            [only] => only & first & last != 0,
            all if first & last == 0xff => union(all) != 0,
            all => all[0] & first | union(&all[1..all.len() - 1]) | all[all.len() - 1] & last != 0,
        }
    }

    /// The origin of the first suspect bit.
    pub fn first(&self, bits: Range<usize>) -> Option<Origin> {
        let is_suspect = |byte: &usize| self.any(bits.start.max(8 * byte)..bits.end.min(8 * byte + 8));
        self.any(bits.clone()).then(|| ends(&bits).0.find(is_suspect))?.map(|byte| self.origin(byte))
    }

    /// Makes the bits suspect, or with no origin clean.
    #[inline]
    pub fn fill(&mut self, bits: Range<usize>, origin: Option<Origin>) {
        if bits.is_empty() {
            return;
        }
        let ((bytes, first, last), value) = (ends(&bits), if origin.is_some() { 0xff } else { 0 });
        let kept = [(bytes.start, !first), (bytes.end - 1, !last)].map(|(at, kept)| (at, kept, self.bits[at] & kept));
        self.bits[bytes.clone()].fill(value);
        kept.into_iter().for_each(|(at, kept, old)| self.bits[at] = self.bits[at] & !kept | old);
        if let Some(origin) = origin {
            let first = bytes.start / GRAIN + usize::from(self.is_preceded(bytes.start));
            self.origins[first..bytes.end.div_ceil(GRAIN)].fill(origin);
        }
    }

    pub fn put(&mut self, at: usize, bits: &[u8], origin: Origin) {
        self.bits[at..at + bits.len()].copy_from_slice(bits);
        let taken = self.is_preceded(at).then_some(at / GRAIN);
        for (byte, _) in (at..).zip(bits).filter(|&(byte, bits)| *bits != 0 && Some(byte / GRAIN) != taken) {
            self.origins[byte / GRAIN] = origin;
        }
    }
}

/// All the bytes, or-ed together.
#[inline(always)]
pub(crate) fn union(bytes: &[u8]) -> u8 {
    let (words, rest) = bytes.as_chunks::<8>();
    let word = words.iter().fold(0, |all, word| all | u64::from_le_bytes(*word));
    let word = word | word >> 32;
    rest.iter().fold((word | word >> 16 | word >> 8 | word >> 24) as u8, |all, byte| all | byte)
}

/// A number from up to eight bytes.
#[inline]
pub(crate) fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
}
