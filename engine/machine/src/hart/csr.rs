//! The control and status registers.

use crate::Xlen;
use crate::hart::Core;

pub(crate) const FFLAGS: u16 = 0x001;
pub(crate) const FRM: u16 = 0x002;
pub(crate) const FCSR: u16 = 0x003;
pub(crate) const VSTART: u16 = 0x008;
pub(crate) const VXSAT: u16 = 0x009;
pub(crate) const VXRM: u16 = 0x00a;
pub(crate) const VCSR: u16 = 0x00f;
pub(crate) const CYCLE: u16 = 0xc00;
pub(crate) const TIME: u16 = 0xc01;
pub(crate) const INSTRET: u16 = 0xc02;
pub(crate) const VL: u16 = 0xc20;
pub(crate) const VTYPE: u16 = 0xc21;
pub(crate) const VLENB: u16 = 0xc22;
pub(crate) const MHARTID: u16 = 0xf14;
pub(crate) const MSTATUS: u16 = 0x300;
const MISA: u16 = 0x301;
const MTVEC: u16 = 0x305;
pub(crate) const MEPC: u16 = 0x341;
pub(crate) const MCAUSE: u16 = 0x342;
pub(crate) const MTVAL: u16 = 0x343;
const MCYCLE: u16 = 0xb00;
const MINSTRET: u16 = 0xb02;
/// On RV32, what sets a counter's upper half apart.
const HIGH: u16 = 0x80;
/// The bits of `mstatus` that can be written: the interrupt enables, and the state of the float and vector units.
const STATUS_BITS: u64 = 0x6688;
/// There is only machine mode, so that is always the mode before a trap.
const PREVIOUS_MODE: u64 = 0x1800;

/// Those that keep what is written and do nothing more: delegation, interrupts, counter control, trap state, `satp` and PMP.
fn is_plain(number: u16) -> bool {
    matches!(number, 0x180 | 0x302..=0x304 | 0x306 | 0x30a | 0x320 | 0x340..=0x344 | 0x3a0..=0x3ef)
}

/// Those that are always zero: the performance counters with their events, and the identifiers.
fn is_zero(number: u16, xlen: Xlen) -> bool {
    let number = if xlen == Xlen::Rv32 && matches!(number >> 8, 0xb | 0xc) { number & !HIGH } else { number };
    matches!(number, 0x323..=0x33f | 0xb03..=0xb1f | 0xc03..=0xc1f | 0xf11..=0xf13 | 0xf15)
        || (xlen == Xlen::Rv32 && matches!(number, 0x310 | 0x31a))
}

/// The counter that a number names, by the machine-mode number that writes it, and how far up its bits are.
fn counter(number: u16, xlen: Xlen) -> Option<(u16, u32)> {
    let shift = if number & HIGH == 0 { 0 } else { (xlen == Xlen::Rv32).then_some(32)? };
    match number & !HIGH {
        CYCLE | MCYCLE => Some((MCYCLE, shift)),
        INSTRET | MINSTRET => Some((MINSTRET, shift)),
        TIME => Some((TIME, shift)),
        _ => None,
    }
}

pub(crate) const NAMES: [(&str, u16); 38] = [
    ("mstatus", MSTATUS),
    ("misa", MISA),
    ("mtvec", MTVEC),
    ("mscratch", 0x340),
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
    ("medeleg", 0x302),
    ("mideleg", 0x303),
    ("mie", 0x304),
    ("mip", 0x344),
    ("mcounteren", 0x306),
    ("satp", 0x180),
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

/// The part of the machine's clock that a CSR holds, if it is `time` or `timeh`.
pub(crate) fn clock_bits(number: u16, xlen: Xlen, clock: u64) -> Option<u64> {
    counter(number, xlen).filter(|&(counter, _)| counter == TIME).map(|(_, shift)| clock >> shift)
}

impl Core {
    pub fn stored_csr(&self, number: u16) -> u64 {
        self.machine.get(&number).copied().unwrap_or(0)
    }

    /// The handler's address, once one has been set.
    pub fn trap_vector(&self) -> Option<u64> {
        self.machine.get(&MTVEC).map(|vector| vector & !3)
    }

    /// `retired` is the core's instruction count, which also serves as its count of cycles.
    pub fn csr(&self, number: u16, retired: u64) -> Option<u64> {
        Some(match number {
            FFLAGS => self.fflags.into(),
            FRM => self.frm.into(),
            FCSR => (self.frm << 5 | self.fflags).into(),
            VSTART => self.v.vstart as u64,
            VXSAT => self.v.vxsat.into(),
            VXRM => self.v.vxrm.into(),
            VCSR => u64::from(self.v.vxrm << 1) | u64::from(self.v.vxsat),
            VL => self.v.vl as u64,
            VTYPE => self.v.vtype.bits(self.xlen),
            VLENB => self.v.vlenb as u64,
            MHARTID => self.id.0.into(),
            MISA => {
                "IMAFDCBV".bytes().map(|letter| 1 << (letter - b'A')).sum::<u64>()
                    | (self.xlen.bytes() as u64 / 4) << (self.xlen.bits() - 2)
            }
            MSTATUS => {
                let status = self.stored_csr(MSTATUS);
                let is_dirty = status >> 9 & 3 == 3 || status >> 13 & 3 == 3;
                status | PREVIOUS_MODE | u64::from(is_dirty) << (self.xlen.bits() - 1)
            }
            _ if number == MTVEC || is_plain(number) => self.stored_csr(number),
            _ if is_zero(number, self.xlen) => 0,
            _ if let Some(time) = clock_bits(number, self.xlen, retired.wrapping_add(self.clock_offset.0)) => time,
            // What is stored for a counter is its distance from the instruction count.
            _ if let Some((counter, shift)) = counter(number, self.xlen) => {
                retired.wrapping_add(self.stored_csr(counter)) >> shift
            }
            _ => return None,
        })
    }

    /// `None` if the register does not exist or is read-only. `retired` is the count at which the new value is read.
    pub fn set_csr(&mut self, number: u16, value: u64, retired: u64) -> Option<()> {
        let (low, value) = (value as u8, self.xlen.unsigned(value));
        match number {
            FFLAGS => self.fflags = low & 31,
            FRM => self.frm = low & 7,
            FCSR => (self.frm, self.fflags) = (low >> 5, low & 31),
            VSTART => self.v.vstart = value as usize & (self.v.vlenb * 8 - 1),
            VXSAT => self.v.vxsat = low & 1 != 0,
            VXRM => self.v.vxrm = low & 3,
            VCSR => (self.v.vxrm, self.v.vxsat) = (low >> 1 & 3, low & 1 != 0),
            0xc00.. => return None,
            MSTATUS => _ = self.machine.insert(number, value & STATUS_BITS),
            MEPC => _ = self.machine.insert(number, value & !1),
            _ if number == MTVEC || is_plain(number) => _ = self.machine.insert(number, value),
            _ if number == MISA || is_zero(number, self.xlen) => {}
            _ if let Some((counter, shift)) = counter(number, self.xlen) => {
                let kept = retired.wrapping_add(self.stored_csr(counter)) & !(self.xlen.unsigned(u64::MAX) << shift);
                self.machine.insert(counter, (kept | value << shift).wrapping_sub(retired));
            }
            _ => return None,
        }
        Some(())
    }
}
