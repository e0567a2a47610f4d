//! The control and status registers.

use crate::core::Core;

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
/// On RV32, the upper halves of the counters.
const COUNTERS_HIGH: std::ops::RangeInclusive<u16> = 0xc80..=0xc82;

pub(crate) const NAMES: [(&str, u16); 14] = [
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
];

impl Core {
    /// `retired` is the core's instruction count, which also serves as its clock.
    pub fn csr(&self, number: u16, retired: u64) -> Option<u64> {
        Some(match number {
            FFLAGS => self.fflags.into(),
            FRM => self.frm.into(),
            FCSR => (self.frm << 5 | self.fflags).into(),
            VSTART => self.v.vstart as u64,
            VXSAT => self.v.vxsat.into(),
            VXRM => self.v.vxrm.into(),
            VCSR => u64::from(self.v.vxrm << 1) | u64::from(self.v.vxsat),
            CYCLE | TIME | INSTRET => retired,
            _ if COUNTERS_HIGH.contains(&number) && self.xlen.bits() == 32 => retired >> 32,
            VL => self.v.vl as u64,
            VTYPE => self.v.vtype.bits(self.xlen),
            VLENB => self.v.vlenb as u64,
            MHARTID => self.id.0.into(),
            _ => return None,
        })
    }

    /// `None` if the register does not exist or is read-only.
    pub fn set_csr(&mut self, number: u16, value: u64) -> Option<()> {
        let low = value as u8;
        match number {
            FFLAGS => self.fflags = low & 31,
            FRM => self.frm = low & 7,
            FCSR => (self.frm, self.fflags) = (low >> 5, low & 31),
            VSTART => self.v.vstart = value as usize & (self.v.vlenb * 8 - 1),
            VXSAT => self.v.vxsat = low & 1 != 0,
            VXRM => self.v.vxrm = low & 3,
            VCSR => (self.v.vxrm, self.v.vxsat) = (low >> 1 & 3, low & 1 != 0),
            _ => return None,
        }
        Some(())
    }
}
