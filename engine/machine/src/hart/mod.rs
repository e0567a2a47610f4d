//! One core's architectural state. It knows nothing of memory or of the other cores.

pub(crate) mod csr;
pub(crate) mod register;
pub(crate) mod vector;

use std::collections::BTreeMap;

use self::vector::VectorUnit;
use crate::arithmetic::float::Float;
use crate::arithmetic::simd::Simd;
use crate::types::Incidental;
use crate::{Address, Answer, Config, CoreId, Xlen};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// Not part of the current launch.
    Idle,
    Ready,
    /// A waiting core's pc stays on the call that waits.
    AtBarrier,
    AtFlag(u8),
    AtFutex(Address),
    Asleep,
    Done,
}

impl Status {
    pub fn is_waiting(self) -> bool {
        !matches!(self, Self::Idle | Self::Ready | Self::Done)
    }
}

/// Where results for `x0` go, so that no instruction has to test for it.
pub(crate) const DISCARD: u8 = 32;

/// Sign-extended on RV32. The second half makes any six bits a valid index.
#[derive(Clone)]
#[repr(transparent)]
struct Integers([u64; 64]);

impl PartialEq for Integers {
    fn eq(&self, other: &Self) -> bool {
        self.0[..32] == other.0[..32]
    }
}

#[derive(Clone, PartialEq)]
pub(crate) struct Core {
    x: Integers,
    /// Narrower floats are NaN-boxed.
    pub f: [u64; 32],
    /// While a block runs, `pc` and `retired` are those of its first instruction.
    pub pc: u64,
    pub retired: u64,
    /// During the core's turn, adding this to `retired` gives the machine's clock. The sum wraps.
    pub clock_offset: Incidental<u64>,
    pub fflags: u8,
    pub frm: u8,
    pub v: VectorUnit,
    /// The address of the last load-reserved, until something else may have written memory.
    pub reservation: Option<u64>,
    /// The machine-mode CSRs that have been written.
    pub machine: BTreeMap<u16, u64>,
    pub status: Status,
    /// Where it goes on when it is woken.
    pub resume_at: Incidental<u64>,
    /// What its next instruction has been told so far.
    pub answers: Incidental<Vec<Answer>>,
    pub id: CoreId,
    /// The index of the core's group.
    pub group: u32,
    pub xlen: Xlen,
    pub host: Incidental<Option<Simd>>,
    /// Which instruction of its block ran last.
    pub exited_at: Incidental<u8>,
}

impl Core {
    /// For translated code.
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    pub const X_OFFSET: usize = std::mem::offset_of!(Self, x);

    pub fn new(id: CoreId, group: u32, xlen: Xlen, config: &Config) -> Self {
        Self {
            x: Integers([0; 64]),
            f: [0; 32],
            pc: 0,
            retired: 0,
            clock_offset: Incidental(0),
            fflags: 0,
            frm: 0,
            v: VectorUnit::new(config),
            reservation: None,
            machine: BTreeMap::new(),
            status: Status::Idle,
            resume_at: Incidental(0),
            answers: Incidental(Vec::new()),
            id,
            group,
            xlen,
            host: Incidental(Simd::detect().filter(|_| config.host_arithmetic)),
            exited_at: Incidental(0),
        }
    }

    pub fn wake(&mut self) {
        (self.pc, self.status) = (self.resume_at.0, Status::Ready);
    }

    #[inline(always)]
    pub fn x(&self, register: u8) -> u64 {
        self.x.0[register as usize % 64]
    }

    /// The register as an address or a size.
    #[inline(always)]
    pub fn x_unsigned(&self, register: u8) -> u64 {
        self.xlen.unsigned(self.x(register))
    }

    #[inline(always)]
    pub fn set_x(&mut self, register: u8, value: u64) {
        self.set_x_as(self.xlen, register, value);
    }

    /// As `set_x`, for callers that know the width at compile time.
    #[inline(always)]
    pub fn set_x_as(&mut self, xlen: Xlen, register: u8, value: u64) {
        debug_assert_ne!(register, 0);
        self.x.0[register as usize % 64] = xlen.signed(value);
    }

    /// The low `width` bits of a register, or `nan` if they are not boxed.
    #[inline(always)]
    pub fn unboxed(&self, register: u8, width: u32, nan: u64) -> u64 {
        let bits = self.f[register as usize % 32];
        if bits & boxing(width) == boxing(width) { bits & !boxing(width) } else { nan }
    }

    #[inline(always)]
    pub fn float<F: Float>(&self, register: u8) -> F {
        F::truncated(self.unboxed(register, F::WIDTH, F::FORMAT.canonical_nan()))
    }

    #[inline(always)]
    pub fn set_float<F: Float>(&mut self, register: u8, value: F) {
        self.f[register as usize % 32] = value.extended() | boxing(F::WIDTH);
    }
}

/// The ones above a float of this width.
#[inline(always)]
pub(crate) const fn boxing(width: u32) -> u64 {
    !(u64::MAX >> (64 - width))
}
