//! The control and status registers (CSRs), as a core with only machine mode has them.
//!
//! This module gives their values. Which instructions reach them, and what a trap does, is decided elsewhere.

use super::Core;
use crate::base::{Random, Xlen};

const FFLAGS: u16 = 0x001;
const FRM: u16 = 0x002;
const FCSR: u16 = 0x003;
const VSTART: u16 = 0x008;
const VXSAT: u16 = 0x009;
const VXRM: u16 = 0x00a;
const VCSR: u16 = 0x00f;
const SEED: u16 = 0x015;
const SATP: u16 = 0x180;
pub(super) const MSTATUS: u16 = 0x300;
const MISA: u16 = 0x301;
const MEDELEG: u16 = 0x302;
const MIDELEG: u16 = 0x303;
const MIE: u16 = 0x304;
pub(super) const MTVEC: u16 = 0x305;
const MCOUNTEREN: u16 = 0x306;
const MENVCFG: u16 = 0x30a;
const MSTATUSH: u16 = 0x310;
const MENVCFGH: u16 = 0x31a;
const MCOUNTINHIBIT: u16 = 0x320;
const MHPMEVENT3: u16 = 0x323;
const MHPMEVENT31: u16 = 0x33f;
const MSCRATCH: u16 = 0x340;
pub(super) const MEPC: u16 = 0x341;
pub(super) const MCAUSE: u16 = 0x342;
pub(super) const MTVAL: u16 = 0x343;
const MIP: u16 = 0x344;
const PMPCFG0: u16 = 0x3a0;
const PMPADDR63: u16 = 0x3ef;
const MCYCLE: u16 = 0xb00;
const MINSTRET: u16 = 0xb02;
const MHPMCOUNTER3: u16 = 0xb03;
const MHPMCOUNTER31: u16 = 0xb1f;
const CYCLE: u16 = 0xc00;
const TIME: u16 = 0xc01;
const INSTRET: u16 = 0xc02;
const HPMCOUNTER3: u16 = 0xc03;
const HPMCOUNTER31: u16 = 0xc1f;
const VL: u16 = 0xc20;
const VTYPE: u16 = 0xc21;
pub(super) const VLENB: u16 = 0xc22;
const MVENDORID: u16 = 0xf11;
const MARCHID: u16 = 0xf12;
const MIMPID: u16 = 0xf13;
const MHARTID: u16 = 0xf14;
const MCONFIGPTR: u16 = 0xf15;

/// Every CSR from this number up is read-only.
const FIRST_READ_ONLY: u16 = 0xc00;
/// On RV32, a counter's number with this bit set names its upper half.
const UPPER_HALF: u16 = 0x80;
/// The bits of `mstatus` that can be written: the interrupt enables, and the state of the float and vector units.
const MSTATUS_WRITABLE: u64 = 0x6688;
/// `mstatus.MPP` always says machine mode, since there is no other mode to have trapped from.
const MSTATUS_MPP: u64 = 0x1800;
/// `mstatus.VS` has both these bits when the vector unit is dirty.
const MSTATUS_VS: u64 = 3 << 9;
/// `mstatus.FS` has both these bits when the float unit is dirty.
const MSTATUS_FS: u64 = 3 << 13;
/// `seed` has this status, which the specification calls ES16, when its low 16 bits hold entropy.
const SEED_IS_READY: u64 = 0b10 << 30;
/// `fcsr` holds the exception flags in this many low bits, and the rounding mode above them.
const FFLAGS_BITS: u8 = 5;
const FFLAGS_MASK: u8 = (1 << FFLAGS_BITS) - 1;

/// The CSRs that can be named. A remote target may have some of them that the simulator lacks.
pub(super) const NAMES: [(&str, u16); 38] = [
    ("mstatus", MSTATUS),
    ("misa", MISA),
    ("mtvec", MTVEC),
    ("mscratch", MSCRATCH),
    ("mepc", MEPC),
    ("mcause", MCAUSE),
    ("mtval", MTVAL),
    ("mcycle", MCYCLE),
    ("minstret", MINSTRET),
    ("fflags", FFLAGS),
    ("frm", FRM),
    ("fcsr", FCSR),
    ("vstart", VSTART),
    ("vxsat", VXSAT),
    ("vxrm", VXRM),
    ("vcsr", VCSR),
    ("cycle", CYCLE),
    ("time", TIME),
    ("instret", INSTRET),
    ("vl", VL),
    ("vtype", VTYPE),
    ("vlenb", VLENB),
    ("mhartid", MHARTID),
    ("medeleg", MEDELEG),
    ("mideleg", MIDELEG),
    ("mie", MIE),
    ("mip", MIP),
    ("mcounteren", MCOUNTEREN),
    ("satp", SATP),
    ("sstatus", 0x100),
    ("sie", 0x104),
    ("stvec", 0x105),
    ("sscratch", 0x140),
    ("sepc", 0x141),
    ("scause", 0x142),
    ("stval", 0x143),
    ("sip", 0x144),
    ("dcsr", 0x7b0),
];

/// Says whether a CSR keeps all that is written to it, and reads back just that.
fn is_plain_storage(number: u16) -> bool {
    let is_for_traps = matches!(number, MEDELEG | MIDELEG | MIE | MTVEC | MSCRATCH..=MIP);
    let has_no_effect = matches!(number, SATP | MCOUNTEREN | MENVCFG | MCOUNTINHIBIT | PMPCFG0..=PMPADDR63);
    is_for_traps || has_no_effect
}

/// Says whether a CSR always reads as zero, as the performance counters and their events do.
fn is_always_zero(number: u16, xlen: Xlen) -> bool {
    let is_counter = |number| matches!(number, MHPMCOUNTER3..=MHPMCOUNTER31 | HPMCOUNTER3..=HPMCOUNTER31);
    let is_upper_half = is_counter(number & !UPPER_HALF) || matches!(number, MSTATUSH | MENVCFGH);
    is_counter(number)
        || matches!(number, MHPMEVENT3..=MHPMEVENT31 | MCONFIGPTR)
        || (xlen == Xlen::Rv32 && is_upper_half)
}

/// The part of a 64-bit counter that one CSR shows.
struct CounterPart {
    /// The counter is `MCYCLE`, `MINSTRET` or `TIME`.
    counter: u16,
    /// The CSR shows the counter's bits from this one up.
    shift: u32,
}

impl CounterPart {
    fn of(number: u16, xlen: Xlen) -> Option<Self> {
        let shift = match (number & UPPER_HALF, xlen) {
            (0, _) => 0,
            (_, Xlen::Rv32) => 32,
            (_, Xlen::Rv64) => return None,
        };
        let counter = match number & !UPPER_HALF {
            CYCLE | MCYCLE => MCYCLE,
            INSTRET | MINSTRET => MINSTRET,
            TIME => TIME,
            _ => return None,
        };
        Some(Self { counter, shift })
    }
}

/// Gives the part of the machine's clock that a CSR holds, if the CSR is `time` or `timeh`.
pub(crate) fn clock_bits(number: u16, xlen: Xlen, clock: u64) -> Option<u64> {
    let part = CounterPart::of(number, xlen)?;
    (part.counter == TIME).then_some(clock >> part.shift)
}

impl Core {
    pub(super) fn stored_csr(&self, number: u16) -> u64 {
        self.machine_csrs.get(&number).copied().unwrap_or(0)
    }

    fn store_csr(&mut self, number: u16, value: u64) {
        self.machine_csrs.insert(number, value);
    }

    /// Reads a CSR, if it exists. `retired` is the core's instruction count, which also serves as its count of cycles.
    pub fn csr(&self, number: u16, retired: u64) -> Option<u64> {
        Some(match number {
            FFLAGS => self.fflags.into(),
            FRM => self.frm.into(),
            FCSR => (self.frm << FFLAGS_BITS | self.fflags).into(),
            VSTART => self.v.vstart as u64,
            VXSAT => self.v.vxsat.into(),
            VXRM => self.v.vxrm.into(),
            VCSR => u64::from(self.v.vxrm << 1) | u64::from(self.v.vxsat),
            VL => self.v.vl() as u64,
            VTYPE => self.v.vtype().bits(self.xlen),
            VLENB => self.v.vlenb() as u64,
            MHARTID => self.id.0.into(),
            MVENDORID => self.features.identity.mvendorid,
            MARCHID => self.features.identity.marchid,
            MIMPID => self.features.identity.mimpid,
            MISA => self.features.extensions.misa(self.xlen),
            SEED => {
                // No two instructions run at one time on the clock, so each read draws afresh and needs no state.
                let clock = retired.wrapping_add(self.clock_offset.0);
                let stream = Random::new(self.features.seed).below(u64::MAX);
                SEED_IS_READY | Random::new(stream.wrapping_add(clock)).below(1 << 16)
            }
            MSTATUS => {
                let status = self.stored_csr(MSTATUS);
                let is_dirty = status & MSTATUS_VS == MSTATUS_VS || status & MSTATUS_FS == MSTATUS_FS;
                status | MSTATUS_MPP | u64::from(is_dirty) << (self.xlen.bits() - 1)
            }
            _ if is_plain_storage(number) => self.stored_csr(number),
            _ if is_always_zero(number, self.xlen) => 0,
            _ => {
                // A counter is kept as its distance from the instruction count.
                let CounterPart { counter, shift } = CounterPart::of(number, self.xlen)?;
                let distance = if counter == TIME { self.clock_offset.0 } else { self.stored_csr(counter) };
                retired.wrapping_add(distance) >> shift
            }
        })
    }

    /// Writes a CSR, and gives `None` if it does not exist or is read-only. A counter will show the new value when the
    /// core's instruction count is `retired`.
    pub fn set_csr(&mut self, number: u16, value: u64, retired: u64) -> Option<()> {
        let value = self.xlen.unsigned(value);
        let low = value as u8;
        match number {
            FFLAGS => self.fflags = low & FFLAGS_MASK,
            FRM => self.frm = low & 0b111,
            FCSR => {
                self.frm = low >> FFLAGS_BITS;
                self.fflags = low & FFLAGS_MASK;
            }
            VSTART => self.v.vstart = value as usize & (self.v.vlenb() * 8 - 1),
            VXSAT => self.v.vxsat = low & 1 != 0,
            VXRM => self.v.vxrm = low & 0b11,
            VCSR => {
                self.v.vxrm = low >> 1 & 0b11;
                self.v.vxsat = low & 1 != 0;
            }
            FIRST_READ_ONLY.. => return None,
            MSTATUS => self.store_csr(MSTATUS, value & MSTATUS_WRITABLE),
            MEPC => self.store_csr(MEPC, value & !1),
            _ if is_plain_storage(number) => self.store_csr(number, value),
            _ if matches!(number, MISA | SEED) || is_always_zero(number, self.xlen) => {}
            _ => {
                let CounterPart { counter, shift } = CounterPart::of(number, self.xlen)?;
                let written_bits = self.xlen.unsigned(u64::MAX) << shift;
                let old = retired.wrapping_add(self.stored_csr(counter));
                let new = old & !written_bits | value << shift;
                self.store_csr(counter, new.wrapping_sub(retired));
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::{Config, CoreId};

    fn core(xlen: Xlen) -> Core {
        Core::new(CoreId(3), 0, xlen, &Config::default())
    }

    #[test]
    fn fcsr_is_the_rounding_mode_and_the_flags() {
        let mut core = core(Xlen::Rv64);
        core.set_csr(FCSR, 0x1_65, 0).unwrap();
        assert_eq!([FRM, FFLAGS, FCSR].map(|csr| core.csr(csr, 0).unwrap()), [3, 5, 0x65]);
    }

    #[test]
    fn a_counter_goes_on_from_what_was_written_to_either_half() {
        let mut core = core(Xlen::Rv32);
        core.set_csr(MCYCLE, 100, 10).unwrap();
        core.set_csr(0xb80, 2, 10).unwrap();
        assert_eq!(core.csr(CYCLE, 15).map(|cycles| cycles as u32), Some(105));
        assert_eq!(core.csr(0xc80, 15), Some(2));
        assert_eq!(core.csr(INSTRET, 15), Some(15));
    }

    #[test]
    fn only_rv32_has_upper_halves() {
        for number in [0xc80, 0xc83, 0xb9f, 0x310] {
            assert_eq!([Xlen::Rv32, Xlen::Rv64].map(|xlen| core(xlen).csr(number, 0)), [Some(0), None]);
        }
    }

    #[test]
    fn entropy_depends_only_on_the_seed_and_the_clock() {
        let draws = |seed| {
            let core = Core::new(CoreId(0), 0, Xlen::Rv64, &Config { seed, ..Config::default() });
            (0..64).map(|retired| core.csr(SEED, retired).unwrap()).collect::<Vec<_>>()
        };
        assert_eq!(draws(1), draws(1));
        assert_ne!(draws(1), draws(2));
        let (any, all) = draws(0).iter().fold((0, u64::MAX), |(any, all), draw| (any | draw, all & draw));
        assert_eq!((any, all), (0x8000_ffff, 0x8000_0000));
    }

    #[test]
    fn the_identity_of_a_core_cannot_be_changed() {
        let mut core = core(Xlen::Rv64);
        assert_eq!([core.set_csr(MHARTID, 0, 0), core.set_csr(MISA, 0, 0)], [None, Some(())]);
        assert_eq!([core.csr(MHARTID, 0), core.csr(MISA, 0)], [Some(3), Some(0x8000_0000_0020_112f)]);
    }
}
