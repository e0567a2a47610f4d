//! Which jumps are calls and which are returns, by the hints that the ISA gives for a return-address stack.

use super::{Decoded, Flow, Immediate, Op, Row};

/// A register that holds a return address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// `ra`, which the calling convention uses.
    Standard,
    /// `t0`, which serves millicode such as `__riscv_save_2` and outlined functions. Those work in their caller's
    /// frame, so they may return with `sp` changed.
    Alternate,
}

impl Link {
    fn of(register: u8) -> Option<Self> {
        match register {
            1 => Some(Self::Standard),
            5 => Some(Self::Alternate),
            _ => None,
        }
    }
}

/// What an instruction does to the stack of calls. A switch of coroutines first returns and then calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Linkage {
    /// The register that it returns through.
    pub returns: Option<Link>,
    /// The register in which it leaves a return address.
    pub calls: Option<Link>,
}

impl Linkage {
    /// That of any instruction which neither calls nor returns.
    pub const NONE: Self = Self { returns: None, calls: None };

    #[inline]
    fn of(row: &Row, rd: u8, rs1: u8) -> Self {
        if row.flow != Flow::Jump {
            return Self::NONE;
        }
        let is_indirect = row.form.immediate != Immediate::J;
        let returns = Link::of(rs1).filter(|_| is_indirect && rs1 != rd);
        Self { returns, calls: Link::of(rd) }
    }
}

impl Op {
    #[inline]
    pub fn linkage(&self) -> Linkage {
        Linkage::of(self.row, self.rd, self.rs1)
    }
}

impl Decoded {
    pub fn linkage(&self) -> Linkage {
        Linkage::of(self.row, self.rd, self.rs1)
    }
}
