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

impl Cause {
    /// Whether the value was read from memory, as against made by an instruction.
    pub fn is_read(self) -> bool {
        matches!(self, Self::Unwritten | Self::PastEnd)
    }
}

/// When a suspect value is made, and a hash of the instruction with the user's calls that led to it.
#[derive(Clone, Copy)]
pub(crate) struct Birth {
    pub at: Moment,
    pub place: u32,
}

/// Packed, since memory holds many.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, packed(4))]
pub struct Origin {
    /// The time, 15 bits of the core, and 3 of the cause.
    packed: u64,
    /// What was read, or else the instruction's own.
    pub address: u64,
    place: u32,
}

impl Origin {
    #[inline]
    pub(crate) fn new(cause: Cause, Birth { at, place }: Birth, address: u64) -> Self {
        Self { packed: at.time.0 << 18 | u64::from(at.core.0) << 3 | cause as u64, address, place }
    }

    pub(crate) fn place(self) -> u32 {
        self.place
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

/// One plane of a page or of the vector registers. Each word has one origin, that of its first suspect bit.
#[derive(Clone)]
pub(crate) struct Shades {
    words: Box<[u64]>,
    origins: Box<[Origin]>,
    /// The [`parts`] that may have a suspect bit. The others have none.
    doubtful: u64,
}

/// The bits in each of 64 equal parts, as a power of two. A part is half a vector register.
#[inline(always)]
fn part_shift(bytes: usize) -> u32 {
    (bytes / 8).trailing_zeros()
}

/// A mask of those from `first` to `last`.
#[inline(always)]
fn between(first: usize, last: usize) -> u64 {
    u64::MAX << first & u64::MAX >> (63 - last)
}

/// A mask of the parts of so many bytes that a run of bits lies in.
#[inline(always)]
pub(crate) fn parts(bytes: usize, bits: &Range<usize>) -> u64 {
    let shift = part_shift(bytes);
    if bits.is_empty() { 0 } else { between(bits.start >> shift, (bits.end - 1) >> shift) }
}

/// The first and the last word of a run of bits that is not empty, each with the bits that belong to the run.
#[inline(always)]
fn ends(bits: &Range<usize>) -> [(usize, u64); 2] {
    [
        (bits.start / 64, u64::MAX << (bits.start % 64)),
        ((bits.end - 1) / 64, u64::MAX >> (bits.end.wrapping_neg() % 64)),
    ]
}

impl Shades {
    pub fn new(bytes: usize, bits: u64) -> Self {
        Self {
            words: vec![bits; bytes / 8].into(),
            origins: vec![Origin::default(); bytes / 8].into(),
            doubtful: if bits == 0 { 0 } else { u64::MAX },
        }
    }

    /// If not, no bit of these [`parts`] is suspect.
    #[inline(always)]
    pub fn may_have(&self, parts: u64) -> bool {
        self.doubtful & parts != 0
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.words)
    }

    #[inline(always)]
    pub fn origin(&self, byte: usize) -> Origin {
        self.origins[byte / 8]
    }

    /// The word of the first suspect bit.
    #[inline(always)]
    fn find(&self, bits: Range<usize>) -> Option<usize> {
        if bits.is_empty() {
            return None;
        }
        let [(mut at, mut mask), (last, last_mask)] = ends(&bits);
        while at < last {
            if self.words[at] & mask != 0 {
                return Some(at);
            }
            (at, mask) = (at + 1, u64::MAX);
        }
        (self.words[last] & mask & last_mask != 0).then_some(last)
    }

    #[inline(always)]
    pub fn any(&self, bits: Range<usize>) -> bool {
        self.find(bits).is_some()
    }

    /// The origin of the first suspect bit.
    #[inline]
    pub fn first(&self, bits: Range<usize>) -> Option<Origin> {
        self.find(bits).map(|word| self.origins[word])
    }

    /// Makes the bits suspect, or with no origin clean.
    #[inline(always)]
    pub fn fill(&mut self, bits: Range<usize>, origin: Option<Origin>) {
        if bits.is_empty() {
            return;
        }
        let (bytes, shift) = (self.bytes().len(), part_shift(self.bytes().len()));
        match (origin, (bits.start + (1 << shift) - 1) >> shift, bits.end >> shift) {
            (Some(_), ..) => self.doubtful |= parts(bytes, &bits),
            (None, first, end) if first < end => self.doubtful &= !between(first, end - 1),
            (None, ..) => {}
        }
        let [(first, mut mask), (last, last_mask)] = ends(&bits);
        for at in first..last + 1 {
            let (earlier, word) = (!mask, &mut self.words[at]);
            mask &= if at == last { last_mask } else { u64::MAX };
            match origin {
                Some(origin) if *word & earlier == 0 => (*word, self.origins[at]) = (*word | mask, origin),
                Some(_) => *word |= mask,
                None => *word &= !mask,
            }
            mask = u64::MAX;
        }
    }

    pub fn put(&mut self, at: usize, bits: &[u8], origin: Origin) {
        bytemuck::cast_slice_mut(&mut self.words)[at..at + bits.len()].copy_from_slice(bits);
        self.doubtful |= parts(self.bytes().len(), &(8 * at..8 * (at + bits.len())));
        let taken = self.any(at / 8 * 64..8 * at).then_some(at / 8);
        for (byte, _) in (at..).zip(bits).filter(|&(byte, bits)| *bits != 0 && Some(byte / 8) != taken) {
            self.origins[byte / 8] = origin;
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
