//! The table of hooks. A hook is a peripheral, a CSR or an instruction that a script plays in the device's place.
//!
//! The table only says which hook an instruction or an address belongs to. It knows nothing of what a hook does.

use kscript_isa::Encoding;

use crate::base::Address;

/// A part of a board that someone outside the machine plays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hook {
    /// A range of addresses that scalar loads and stores reach. It hides any memory there.
    Peripheral { start: Address, size: u64 },
    /// The CSR with this number. It hides any CSR of the device's own.
    Csr(u16),
    /// The instructions that match an encoding. It hides any of the device's own.
    Instruction(Encoding),
}

impl Hook {
    /// Lists the instructions that the hook takes over.
    fn encodings(self) -> Vec<Encoding> {
        const OPCODE_AND_CSR: u32 = 0xfff0_007f;
        const SYSTEM_OPCODE: u32 = 0x73;
        /// Every Zicsr instruction has at least one of these two bits of `funct3`, and no other system instruction
        /// does.
        const ZICSR_BITS: [u32; 2] = [1 << 12, 1 << 13];
        match self {
            Self::Peripheral { .. } => Vec::new(),
            Self::Instruction(encoding) => vec![encoding],
            Self::Csr(number) => {
                let bits = u32::from(number) << 20 | SYSTEM_OPCODE;
                ZICSR_BITS.map(|bit| Encoding { mask: OPCODE_AND_CSR | bit, bits: bits | bit }).into()
            }
        }
    }
}

/// The hooks, oldest first. A hook is known by its index, and a newer one hides an older one.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Hooks {
    hooks: Vec<Hook>,
}

impl Hooks {
    pub fn add(&mut self, hook: Hook) {
        self.hooks.push(hook);
    }

    pub fn count(&self) -> usize {
        self.hooks.len()
    }

    /// Lists the instructions that the interpreter must leave to the hooks.
    pub fn encodings(&self) -> Vec<Encoding> {
        self.hooks.iter().flat_map(|hook| hook.encodings()).collect()
    }

    /// Finds the hook that takes over an instruction, with its index.
    pub fn for_instruction(&self, bits: u32) -> Option<(usize, Hook)> {
        let matches = |hook: &Hook| hook.encodings().iter().any(|encoding| encoding.matches(bits));
        let index = self.hooks.iter().rposition(matches)?;
        Some((index, self.hooks[index]))
    }

    /// Finds the peripheral at an address. It gives the hook's index and the offset into the peripheral.
    pub fn for_address(&self, address: Address) -> Option<(usize, u64)> {
        self.hooks.iter().enumerate().rev().find_map(|(index, hook)| {
            let Hook::Peripheral { start, size } = *hook else { return None };
            let offset = address.0.checked_sub(start.0)?;
            (offset < size).then_some((index, offset))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_peripheral_at_an_address_gets_the_access() {
        let mut hooks = Hooks::default();
        hooks.add(Hook::Peripheral { start: Address(0x1000), size: 0x100 });
        hooks.add(Hook::Peripheral { start: Address(0x1010), size: 4 });
        let found = [0xfff, 0x1012, 0x1014, 0x1100].map(|address| hooks.for_address(Address(address)));
        assert_eq!(found, [None, Some((1, 2)), Some((0, 0x14)), None]);
    }

    #[test]
    fn a_hooked_csr_takes_its_own_instructions_and_no_others() {
        let mut hooks = Hooks::default();
        hooks.add(Hook::Csr(0x001));
        // These are `csrr a0, fflags`, `csrwi fflags, 1`, `csrr a0, frm`, and `ebreak`, whose top bits are also 1.
        let is_hooked =
            [0x0010_2573, 0x0010_d073, 0x0020_2573, 0x0010_0073].map(|bits| hooks.for_instruction(bits).is_some());
        assert_eq!(is_hooked, [true, true, false, false]);
    }
}
