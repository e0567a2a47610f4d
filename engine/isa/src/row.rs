//! Everything that the table says about one instruction.

use crate::{Effects, Encoding, Floats, Flow, Form, Immediate, LaneKinds, Opcode};

pub struct Row {
    /// The mnemonic is private, so that no code can decide anything by it. `Display` shows it.
    name: String,
    pub opcode: Opcode,
    pub encoding: Encoding,
    pub form: Form,
    pub flow: Flow,
    pub effects: Effects,
    pub floats: Floats,
    /// What the lanes of a vector instruction hold. It has no meaning for a scalar one.
    pub lanes: LaneKinds,
}

impl Row {
    pub(crate) fn new(
        opcode: impl Into<Opcode>,
        name: impl Into<String>,
        encoding: Encoding,
        form: Form,
        flow: Flow,
    ) -> Self {
        let opcode = opcode.into();
        Self {
            name: name.into(),
            opcode,
            encoding,
            form,
            flow,
            effects: Effects::of(opcode, form, flow),
            floats: Floats::default(),
            lanes: LaneKinds::default(),
        }
    }

    /// Whether the instruction works on vector registers. The `vsetvl` instructions do not.
    #[inline(always)]
    pub fn is_vector(&self) -> bool {
        matches!(self.opcode, Opcode::Vector(_))
    }

    /// The first byte of a scalar access, given the value of `rs1` and the immediate. The caller cuts it to XLEN bits.
    #[inline(always)]
    pub fn address(&self, base: u64, immediate: i32) -> u64 {
        base.wrapping_add_signed(immediate.into()) & !u64::from(self.form.ignored_address_bits)
    }

    /// The immediate as assembly states it. In a shift, the upper bits of that field belong to the operation.
    pub fn stated_immediate(&self, immediate: i32) -> i32 {
        if self.form.immediate == Immediate::I { immediate & !(self.encoding.mask as i32 >> 20) } else { immediate }
    }

    /// Whether a user who typed `text` means this instruction. `vadd.vx` and `vadd` both name the row `vadd.vx`.
    pub fn is_named(&self, text: &str) -> bool {
        self.names().contains(&text)
    }

    /// The names by which a user may refer to the instruction: its whole mnemonic, and the part before any dot.
    pub fn names(&self) -> [&str; 2] {
        let stem = self.name.split_once('.').map_or(&*self.name, |(stem, _)| stem);
        [&self.name, stem]
    }
}

/// Shows the mnemonic, as the specification spells it.
impl std::fmt::Display for Row {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.name.fmt(f)
    }
}
