//! Tells `swbrk()` from a trap. Both are an `ebreak`, which is what GCC writes for `__builtin_trap()`.

use super::{After, Served};
use crate::{Address, CoreId, Event, Fault, Machine};

/// `slti zero, zero, 0x6b`, which `swbrk()` puts before its `ebreak`. The ISA leaves such hints for custom use.
const HINT: u32 = 0x06b0_2013;

/// How an ELF writes `swbrk()`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SwbrkForm {
    Hinted,
    /// As a plain `ebreak`, which the first release did.
    Plain,
}

impl SwbrkForm {
    /// Whether an `ebreak` is `swbrk()`, given the four bytes before it.
    pub fn matches(self, before: Option<u32>) -> bool {
        self == Self::Plain || before == Some(HINT)
    }
}

impl Machine {
    pub(super) fn ebreak(&mut self, id: CoreId, bits: u32) -> Served<After> {
        let (pc, mut bytes) = (self.state.cores[id.index()].pc, [0; 4]);
        let before = self.memory.peek(id, pc.wrapping_sub(4), &mut bytes).ok().map(|()| u32::from_le_bytes(bytes));
        if !self.swbrk_form.matches(before) {
            return self.trap_on(id, bits, Fault::Trap);
        }
        self.events.push_back(Event::Swbrk(id, Address(pc)));
        Ok(After::Next)
    }
}
