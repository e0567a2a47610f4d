//! Hooks, by which the debugger's user plays a board's own peripherals, CSRs and instructions.
//!
//! This checks a hook's description and names its calls. It never runs the user's code.

use kscript_isa::{Encoding, Xlen};
use kscript_machine::{Address, CoreId, Hook, HookAccess, Register};

use crate::error::{Result, refuse};
use crate::stack::Stacks;
use crate::target::State;

const MAX_CSR: u64 = 0xfff;
/// A register's field in an instruction has five bits.
const REGISTER_FIELD: u32 = 0x1f;

/// Identifies a hook. The ids count from 0, in the order in which the hooks were added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HookId(pub usize);

/// An instruction that waits for a hook. It has had no effect yet.
#[derive(Clone, Copy, Debug)]
pub struct HookCall {
    pub id: HookId,
    pub core: CoreId,
    pub pc: Address,
    pub access: HookAccess,
}

impl HookCall {
    /// Describes a core's request of the hook with this index, and moves the focus to that core.
    pub(super) fn begin(stacks: &mut Stacks, core: CoreId, index: usize, access: HookAccess) -> Result<Self> {
        stacks.state().set_focus(core);
        Ok(Self { id: HookId(index), core, pc: Address(stacks.target().pc(core)?), access })
    }

    /// Reads the integer register that a hooked instruction names in the field at `low_bit`.
    pub(crate) fn operand(&self, target: &mut dyn State, low_bit: u32) -> Result<Option<i64>> {
        let HookAccess::Execute { word } = self.access else { return Ok(None) };
        let register = Register::X(((word >> low_bit) & REGISTER_FIELD) as u8);
        Ok(Some(target.register(self.core, register)? as i64))
    }
}

pub(crate) fn peripheral(xlen: Xlen, start: Address, size: u64) -> Result<Hook> {
    let last = size.checked_sub(1).and_then(|offset| start.0.checked_add(offset));
    if last.is_none_or(|last| xlen.unsigned(last) != last) {
        return refuse!("a peripheral of {size} bytes at {start} is empty, or lies outside the address space");
    }
    Ok(Hook::Peripheral { start, size })
}

pub(crate) fn csr(number: u64) -> Result<Hook> {
    if number > MAX_CSR {
        return refuse!("a CSR's number is 0 to 0xfff, not {number:#x}");
    }
    Ok(Hook::Csr(number as u16))
}

/// Describes the instructions whose words have `bits` wherever `mask` is set.
pub(crate) fn instruction(mask: u64, bits: u64) -> Result<Hook> {
    let (Ok(mask), Ok(bits)) = (u32::try_from(mask), u32::try_from(bits)) else {
        return refuse!("`mask` and `match` have at most 32 bits");
    };
    if bits & !mask != 0 {
        return refuse!("`match`, {bits:#x}, has bits outside `mask`, {mask:#x}, so no instruction could match");
    }
    Ok(Hook::Instruction(Encoding { mask, bits }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peripheral_may_end_at_the_last_address_but_not_beyond() {
        assert!(peripheral(Xlen::Rv32, Address(0xffff_fff0), 16).is_ok());
        assert!(peripheral(Xlen::Rv32, Address(0xffff_fff0), 17).is_err());
        assert!(peripheral(Xlen::Rv64, Address(0x1000), 0).is_err());
    }
}
