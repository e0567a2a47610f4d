//! The architectural state of the cores, which the RISC-V specification calls harts: registers, CSRs and traps.
//!
//! It knows nothing of memory, of what instructions mean, or of which core runs next.

mod cores;
mod csr;
mod register;
mod trap;
pub(crate) mod vector;

use std::collections::BTreeMap;

pub(crate) use cores::Cores;
pub(crate) use csr::clock_bits;
pub use register::Register;
pub(crate) use trap::Exception;

use crate::arithmetic::float::Float;
use crate::arithmetic::simd::Simd;
use crate::base::{Address, Config, CoreId, FIRST_PID, Features, Incidental, Owner, Xlen};
use vector::VectorUnit;

/// Whether a core can run, and if not, why. A waiting core's pc stays on the call that waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// The core is not part of the current launch.
    Idle,
    Ready,
    AtBarrier,
    AtFlag(u8),
    AtFutex(Address),
    Asleep,
    /// The core is in a system call that waits for a file or for another process.
    Blocked,
    /// The core is in a system call that only a signal can end, such as `pause`.
    AwaitsSignal,
    /// A signal has stopped the core's process, until it gets `SIGCONT`.
    Stopped,
    Done,
}

impl Status {
    pub fn is_waiting(self) -> bool {
        !matches!(self, Self::Idle | Self::Ready | Self::Done)
    }

    /// Says whether the core has started and has not ended.
    pub(crate) fn is_live(self) -> bool {
        !matches!(self, Self::Idle | Self::Done)
    }
}

/// The spare register that takes the results meant for `x0`, so that no instruction has to test for it.
pub(crate) const DISCARD: u8 = 32;

/// The integer registers, sign-extended on RV32. The spare second half makes any six bits a valid index.
#[derive(Clone)]
#[repr(transparent)]
struct Integers([u64; 64]);

impl PartialEq for Integers {
    fn eq(&self, other: &Self) -> bool {
        self.0[..32] == other.0[..32]
    }
}

/// One core. Its public fields are those that the interpreter and translated code work on directly.
#[derive(Clone, PartialEq)]
pub(crate) struct Core {
    x: Integers,
    /// The float registers. Values narrower than 64 bits are NaN-boxed.
    pub f: [u64; 32],
    /// While a basic block runs, `pc` and `retired` stay those of its first instruction.
    pub pc: u64,
    /// The number of instructions that this core has retired in the launch.
    pub retired: u64,
    /// During the core's turn, adding this to `retired` gives the machine's clock. The sum wraps.
    clock_offset: Incidental<u64>,
    pub fflags: u8,
    pub frm: u8,
    pub v: VectorUnit,
    /// The address of the last load-reserved, until something else may have written memory.
    pub reservation: Option<u64>,
    /// The machine-mode CSRs that have been written.
    machine_csrs: BTreeMap<u16, u64>,
    pub status: Status,
    /// Whether a signal waits that the thread does not block.
    pub has_signal: bool,
    /// How many handlers of signals the core has entered.
    pub signals_taken: u64,
    /// The address at which a waiting core goes on when it is woken.
    resume_at: Incidental<u64>,
    pub id: CoreId,
    pub owner: Owner,
    /// The index of the core's group.
    group: u32,
    pub xlen: Xlen,
    pub features: Features,
    /// The number of upper bits of an address that loads and stores ignore, which Supm calls PMLEN. It is 0 on RV32.
    pub pmlen: u8,
    /// The host's SIMD unit, or `None` if the core must not use the host's arithmetic.
    pub host: Incidental<Option<Simd>>,
    /// The index, within its basic block, of the instruction that ran last.
    pub exited_at: Incidental<u8>,
}

impl Core {
    /// The offset at which translated code finds the integer registers.
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    pub const X_OFFSET: usize = std::mem::offset_of!(Self, x);

    /// Makes an idle core with all its registers zero.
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
            machine_csrs: BTreeMap::new(),
            status: Status::Idle,
            has_signal: false,
            signals_taken: 0,
            resume_at: Incidental(0),
            id,
            owner: Owner::FIRST,
            group,
            xlen,
            features: Features::of(config),
            pmlen: 0,
            host: Incidental(Simd::detect().filter(|_| config.host_arithmetic)),
            exited_at: Incidental(0),
        }
    }

    /// Makes a new thread's core, which has this one's registers and has run nothing.
    pub fn clone_as(&self, id: CoreId) -> Self {
        Self { id, retired: 0, reservation: None, has_signal: false, signals_taken: 0, ..self.clone() }
    }

    /// Gives the id that `gettid` returns.
    pub fn thread_id(&self) -> u32 {
        if self.id == self.owner.leader { self.owner.pid } else { FIRST_PID + self.id.0 }
    }

    pub fn group(&self) -> u32 {
        self.group
    }

    /// Tells the core what the machine's clock shows as its turn starts, so that it can read the `time` CSR.
    #[inline]
    pub fn set_clock(&mut self, nanoseconds: u64) {
        self.clock_offset.0 = nanoseconds.wrapping_sub(self.retired);
    }

    /// Makes the core wait where it is. It goes on at `resume_at` when it is woken.
    pub fn suspend(&mut self, status: Status, resume_at: u64) {
        self.status = status;
        self.resume_at.0 = resume_at;
    }

    pub fn wake(&mut self) {
        self.status = Status::Ready;
        self.pc = self.resume_at.0;
    }

    /// Reads a register from outside the guest. It gives `None` for a vector register, or a CSR that does not exist.
    #[inline]
    pub fn register(&self, register: Register) -> Option<u64> {
        match register {
            Register::Pc => Some(self.pc),
            Register::X(n) => Some(self.x_unsigned(n)),
            Register::F(n) => self.f.get(usize::from(n)).copied(),
            Register::Csr(number) => self.csr(number, self.retired),
            Register::V(_) => None,
        }
    }

    /// Writes a register from outside the guest. It gives `None` if the register cannot be written in this way.
    pub fn set_register(&mut self, register: Register, value: u64) -> Option<()> {
        match register {
            Register::Pc => self.pc = self.xlen.unsigned(value) & !1,
            Register::X(n @ 1..32) => self.set_x(n, value),
            Register::F(n @ 0..32) => self.f[usize::from(n)] = value,
            Register::Csr(number) => self.set_csr(number, value, self.retired)?,
            Register::X(_) | Register::F(_) | Register::V(_) => return None,
        }
        Some(())
    }

    #[inline(always)]
    pub fn x(&self, register: u8) -> u64 {
        self.x.0[register as usize % 64]
    }

    /// Reads an integer register as an address or a size, which on RV32 is zero-extended.
    #[inline(always)]
    pub fn x_unsigned(&self, register: u8) -> u64 {
        self.xlen.unsigned(self.x(register))
    }

    /// Gives the address that a load or a store uses for a pointer, which is without the tag in its upper bits.
    #[inline(always)]
    pub fn data_address(&self, pointer: u64) -> u64 {
        self.xlen.unsigned(((pointer << self.pmlen) as i64 >> self.pmlen) as u64)
    }

    #[inline(always)]
    pub fn set_x(&mut self, register: u8, value: u64) {
        self.set_x_as(self.xlen, register, value);
    }

    /// Writes an integer register, for callers that know XLEN at compile time.
    #[inline(always)]
    pub fn set_x_as(&mut self, xlen: Xlen, register: u8, value: u64) {
        debug_assert_ne!(register, 0);
        self.x.0[register as usize % 64] = xlen.signed(value);
    }

    /// Gives the low `width` bits of a float register, or `nan` if they are not NaN-boxed.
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

/// Gives the one bits that NaN-boxing puts above a float of this width.
#[inline(always)]
pub(crate) const fn boxing(width: u32) -> u64 {
    !(u64::MAX >> (64 - width))
}
