//! The bit patterns that identify instructions.

/// The values of an instruction's lowest seven bits, under the names that the specification's opcode map gives them.
pub(crate) mod major {
    pub const LOAD: u32 = 0x03;
    pub const LOAD_FP: u32 = 0x07;
    pub const MISC_MEM: u32 = 0x0f;
    pub const OP_IMM: u32 = 0x13;
    pub const AUIPC: u32 = 0x17;
    pub const OP_IMM_32: u32 = 0x1b;
    pub const STORE: u32 = 0x23;
    pub const STORE_FP: u32 = 0x27;
    pub const AMO: u32 = 0x2f;
    pub const OP: u32 = 0x33;
    pub const LUI: u32 = 0x37;
    pub const OP_32: u32 = 0x3b;
    pub const MADD: u32 = 0x43;
    pub const MSUB: u32 = 0x47;
    pub const NMSUB: u32 = 0x4b;
    pub const NMADD: u32 = 0x4f;
    pub const OP_FP: u32 = 0x53;
    pub const OP_V: u32 = 0x57;
    pub const BRANCH: u32 = 0x63;
    pub const JALR: u32 = 0x67;
    pub const JAL: u32 = 0x6f;
    pub const SYSTEM: u32 = 0x73;
    pub const OP_VE: u32 = 0x77;
}

/// The set of instruction words for which `word & mask == bits`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    pub mask: u32,
    pub bits: u32,
}

impl Encoding {
    /// Matches every word with this major opcode. The methods below narrow that down, a field at a time.
    pub(crate) const fn major(opcode: u32) -> Self {
        Self { mask: 0x7f, bits: opcode }
    }

    /// Matches one word alone.
    pub(crate) const fn exactly(bits: u32) -> Self {
        Self { mask: u32::MAX, bits }
    }

    /// Requires the `width` bits from bit `low` up to hold `value`.
    pub(crate) const fn field(self, low: u32, width: u32, value: u32) -> Self {
        let field = ((1 << width) - 1) << low;
        Self { mask: self.mask | field, bits: self.bits & !field | value << low }
    }

    pub(crate) const fn funct3(self, value: u32) -> Self {
        self.field(12, 3, value)
    }

    pub(crate) const fn funct5(self, value: u32) -> Self {
        self.field(27, 5, value)
    }

    pub(crate) const fn funct6(self, value: u32) -> Self {
        self.field(26, 6, value)
    }

    pub(crate) const fn funct7(self, value: u32) -> Self {
        self.field(25, 7, value)
    }

    pub(crate) const fn funct12(self, value: u32) -> Self {
        self.field(20, 12, value)
    }

    pub(crate) const fn rs1(self, value: u32) -> Self {
        self.field(15, 5, value)
    }

    pub(crate) const fn rs2(self, value: u32) -> Self {
        self.field(20, 5, value)
    }

    /// Fixes a vector instruction's `vm` bit, which is clear if the instruction reads `v0`.
    pub(crate) const fn reading_v0(self, reads_v0: bool) -> Self {
        self.field(25, 1, !reads_v0 as u32)
    }

    pub(crate) const fn unmasked(self) -> Self {
        self.reading_v0(false)
    }

    pub(crate) const fn fixes_funct3(self) -> bool {
        self.mask & 0x7000 != 0
    }

    pub fn matches(self, word: u32) -> bool {
        word & self.mask == self.bits
    }
}
