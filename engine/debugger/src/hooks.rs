//! A board's own parts, which the debugger's user plays.

use kscript_machine::isa::Encoding;
use kscript_machine::{Address, Answer, CoreId, FileRequest, Hook, HookAccess, Input, Register};

use crate::error::refuse;
use crate::{Debugger, Result};

/// Counts from 0, in the order in which hooks were added.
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

impl Debugger {
    fn add_hook(&mut self, hook: Hook) -> Result<HookId> {
        self.drop_future()?;
        let machine = self.machine_mut("a hook")?;
        machine.apply(Input::Hook(hook))?;
        Ok(HookId(machine.hook_count() - 1))
    }

    pub fn add_peripheral(&mut self, start: Address, size: u64) -> Result<HookId> {
        if size == 0 || start.0.checked_add(size - 1).is_none_or(|last| self.target.xlen().unsigned(last) != last) {
            return refuse!("a peripheral of {size} bytes at {start} is empty, or lies outside the address space");
        }
        self.add_hook(Hook::Peripheral { start, size })
    }

    pub fn add_csr(&mut self, number: u64) -> Result<HookId> {
        if number > 0xfff {
            refuse!("a CSR's number is 0 to 0xfff, not {number:#x}")
        } else {
            self.add_hook(Hook::Csr(number as u16))
        }
    }

    pub fn add_instruction(&mut self, mask: u64, bits: u64) -> Result<HookId> {
        match (u32::try_from(mask), u32::try_from(bits)) {
            (Ok(mask), Ok(bits)) if bits & !mask == 0 => self.add_hook(Hook::Instruction(Encoding { mask, bits })),
            (Ok(_), Ok(_)) => {
                refuse!("`match`, {bits:#x}, has bits outside `mask`, {mask:#x}, so no instruction could match")
            }
            _ => refuse!("`mask` and `match` have at most 32 bits"),
        }
    }

    /// The integer register that a field of a hooked instruction names.
    pub fn hook_operand(&mut self, call: &HookCall, low_bit: u32) -> Result<Option<i64>> {
        let HookAccess::Execute { word } = call.access else { return Ok(None) };
        Ok(Some(self.target.register(call.core, Register::X((word >> low_bit & 31) as u8))? as i64))
    }

    /// Also moves the focus to the core.
    pub(crate) fn hook_call(&mut self, core: CoreId, id: HookId, access: HookAccess) -> Result<HookCall> {
        self.focus = core;
        Ok(HookCall { id, core, pc: Address(self.target.register(core, Register::Pc)?), access })
    }

    /// Follow it with [`Self::advance`].
    pub fn answer_hook(&mut self, call: &HookCall, answer: Answer) -> Result<()> {
        self.leave_start_up_hook();
        Ok(self.machine_mut("a hook")?.apply(Input::Answer { core: call.core, pc: call.pc, answer })?)
    }

    pub(crate) fn answer_file(&mut self, core: CoreId, request: &FileRequest) -> Result<()> {
        let (pc, had_refused) = (Address(self.target.register(core, Register::Pc)?), self.host.refused.is_some());
        let now = self.machine("a file")?.position();
        let answer = self.host.answer(request, now);
        if let Some(path) = self.host.refused.clone().filter(|_| !had_refused) {
            self.warn(&format!("the program tried to open `{}`, which is in none of its mounts", path.display()))?;
        }
        Ok(self.machine_mut("a file")?.apply(Input::Answer { core, pc, answer })?)
    }
}
