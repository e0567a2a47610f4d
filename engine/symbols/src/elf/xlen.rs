//! The width of the program's addresses and integer registers, which RISC-V calls XLEN.

use kscript_tensor::DType;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Xlen {
    Rv32,
    Rv64,
}

impl Xlen {
    #[inline]
    pub fn bytes(self) -> u64 {
        self.unsigned().size() as u64
    }

    /// Returns the type of an address, and of `size_t`.
    #[inline]
    pub fn unsigned(self) -> DType {
        match self {
            Self::Rv32 => DType::U32,
            Self::Rv64 => DType::U64,
        }
    }

    /// Returns the type of `long`, and of `ptrdiff_t`.
    pub fn signed(self) -> DType {
        match self {
            Self::Rv32 => DType::I32,
            Self::Rv64 => DType::I64,
        }
    }

    /// Drops the bits that an address of this width does not have.
    #[inline]
    pub fn wrap(self, address: u64) -> u64 {
        self.unsigned().wrap(address)
    }
}
