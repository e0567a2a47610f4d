//! The tables through which translated code follows vector instructions for an observer, without showing them.
//!
//! Nothing here knows why a bit of a register, or a byte of memory, is of concern.

use std::cell::Cell;
use std::mem::offset_of;
use std::rc::Rc;

use super::DeferredCall;
use crate::base::Time;

const REGISTERS: usize = 32;

/// The run of an instruction that has left an agnostic tail in a register.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Writer {
    pub time: Time,
    pub pc: u64,
    /// The [`VectorConcerns::writer_tag`] of that time.
    pub tag: u64,
}

/// How far each vector register is *clean*, which means of no concern.
///
/// Code follows an instruction that reads only clean bits. Its result becomes clean, and an agnostic tail becomes the
/// rest of each register that it reaches.
#[derive(Clone, Default)]
#[repr(C)]
pub struct ExtentTable {
    /// The number of bits that follow the clean ones in each register.
    pub rests: [Cell<u16>; REGISTERS],
    pub writers: [Cell<Writer>; REGISTERS],
}

#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
impl ExtentTable {
    pub(crate) const RESTS: usize = offset_of!(Self, rests);
    pub(crate) const WRITERS: usize = offset_of!(Self, writers);
}

/// The bytes within which a vector access need not be shown.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Window {
    pub start: u64,
    pub end: u64,
    /// The window is open only while this is the [`VectorConcerns::window_stamp`], unless it is [`Self::ALWAYS`].
    pub stamp: u64,
}

impl Window {
    pub const ALWAYS: u64 = u64::MAX;
}

/// A window for each instruction. Instructions whose addresses are far apart may share one.
#[repr(transparent)]
pub struct Windows([Cell<Window>; Self::COUNT]);

impl Windows {
    const COUNT: usize = 512;

    pub fn new(each: Window) -> Self {
        Self(std::array::from_fn(|_| Cell::new(each)))
    }

    #[inline(always)]
    pub(crate) fn index_of(pc: u64) -> usize {
        (pc / 4) as usize % Self::COUNT
    }

    #[inline(always)]
    pub fn of(&self, pc: u64) -> &Cell<Window> {
        &self.0[Self::index_of(pc)]
    }

    pub fn fill(&self, each: Window) {
        self.0.iter().for_each(|window| window.set(each));
    }
}

/// What an observer tells translated code after it has been shown a vector instruction. It holds until the code stops
/// or shows a jump.
pub struct VectorConcerns<'a> {
    /// An instruction that names one of these vector registers is shown.
    pub registers: u32,
    pub extents: &'a Rc<ExtentTable>,
    pub windows: &'a Rc<Windows>,
    pub writer_tag: u64,
    pub window_stamp: u64,
    /// These bits are added to `Concerns::call_state`.
    pub call_state: u8,
}

/// What translated code has done since it last told its observer.
#[derive(Clone, Copy)]
pub struct Unseen<'a> {
    /// The lowest that `sp` has been.
    pub lowest_sp: u64,
    /// A bit for the first register of each vector result.
    pub vector_results: u32,
    /// The deferred calls that are still open, the outermost first. They all came after those results.
    pub calls: &'a [DeferredCall],
    /// When the running function's latest deferred call returned, or time 0 if it has made none.
    pub latest_return: Time,
    /// The time of the first instruction that has not run.
    pub now: Time,
}
