//! The width of the integer registers, which the specification calls XLEN.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Xlen {
    Rv32,
    Rv64,
}

impl Xlen {
    pub const fn bits(self) -> u32 {
        match self {
            Self::Rv32 => 32,
            Self::Rv64 => 64,
        }
    }

    pub const fn bytes(self) -> usize {
        self.bits() as usize / 8
    }

    /// Zero-extends the low XLEN bits of a value. Addresses are held in this form.
    #[inline(always)]
    pub const fn unsigned(self, value: u64) -> u64 {
        match self {
            Self::Rv32 => value as u32 as u64,
            Self::Rv64 => value,
        }
    }

    /// Sign-extends the low XLEN bits of a value. Registers are held in this form, so that a 64-bit comparison is
    /// right for both widths.
    #[inline(always)]
    pub const fn signed(self, value: u64) -> u64 {
        match self {
            Self::Rv32 => value as i32 as u64,
            Self::Rv64 => value,
        }
    }
}
