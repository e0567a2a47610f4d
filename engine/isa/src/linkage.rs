//! The one definition of a call and of a return.
//!
//! RISC-V has no call instruction. The specification gives hints for a return-address stack instead: a jump that
//! writes a link register is a call, and a jump through one is a return.

use crate::Opcode;
use crate::abi::{RA, T0};

/// A register that holds a return address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// `ra`, which the calling convention uses.
    Standard,
    /// `t0`, which serves millicode such as `__riscv_save_2`, and outlined functions. Those work in their caller's
    /// frame, so they may return with `sp` changed.
    Alternate,
}

impl Link {
    #[inline]
    fn of(register: u8) -> Option<Self> {
        match register {
            RA => Some(Self::Standard),
            T0 => Some(Self::Alternate),
            _ => None,
        }
    }
}

/// What an instruction does to the stack of calls. A switch between coroutines does both: it returns and then calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Linkage {
    /// The register that the instruction returns through.
    pub returns: Option<Link>,
    /// The register in which the instruction leaves a return address.
    pub calls: Option<Link>,
}

impl Linkage {
    /// The linkage of an instruction that neither calls nor returns.
    pub const NONE: Self = Self { returns: None, calls: None };
    /// The linkages of an ordinary call and of an ordinary return.
    pub const CALL: Self = Self { returns: None, calls: Some(Link::Standard) };
    pub const RETURN: Self = Self { returns: Some(Link::Standard), calls: None };

    #[inline]
    pub fn of(opcode: Opcode, rd: u8, rs1: u8) -> Self {
        match opcode {
            Opcode::Jal => Self { returns: None, calls: Link::of(rd) },
            Opcode::Jalr => Self { returns: Link::of(rs1).filter(|_| rs1 != rd), calls: Link::of(rd) },
            _ => Self::NONE,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::abi::A0;

    #[test]
    fn jumps_follow_the_specifications_table_of_hints() {
        const ZERO: u8 = 0;
        let (standard, alternate) = (Some(Link::Standard), Some(Link::Alternate));
        for (rd, rs1, returns, calls) in [
            (ZERO, A0, None, None),
            (ZERO, RA, standard, None),
            (RA, A0, None, standard),
            (RA, RA, None, standard),
            (RA, T0, alternate, standard),
        ] {
            assert_eq!(Linkage::of(Opcode::Jalr, rd, rs1), Linkage { returns, calls }, "jalr x{rd}, x{rs1}");
        }
        assert_eq!(Linkage::of(Opcode::Jal, T0, RA), Linkage { returns: None, calls: alternate });
    }
}
