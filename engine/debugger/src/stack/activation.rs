//! One real call on a core's stack, with the registers as that call sees them. It does not know how it was found.

use std::rc::Rc;

use kscript_symbols::register::F0;

/// Where an outer call's value of a register is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Saved {
    /// The value is still in the register.
    Live,
    /// The value is known, but is kept nowhere.
    Value(u64),
    InMemory {
        value: u64,
        address: u64,
    },
    Lost,
}

/// The integer and float registers of an outer call, by their DWARF numbers.
pub(super) type SavedRegisters = [Saved; 64];

/// Why an activation is on the stack.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Its pc is that of the next instruction to run. It is the innermost, or a signal has interrupted it.
    Running,
    /// It waits for a call, and its pc is the return address.
    Calling,
    /// It is the trampoline that a signal's handler returns to.
    SignalTrampoline,
}

/// One real call. The calls that were inlined into it share it.
#[derive(Clone)]
pub(crate) struct Activation {
    pc: u64,
    /// This is `None` in the innermost call, where every register is live.
    registers: Option<Rc<SavedRegisters>>,
    role: Role,
    /// If this call has already left by a tail call, this is its caller.
    caller_after_tail_call: Option<Rc<Activation>>,
}

/// Says whether the psABI has a call preserve the register with this DWARF number. `gp` and `tp` count, since nothing
/// changes them.
pub(super) fn is_preserved(number: u16) -> bool {
    let is_constant = matches!(number, 0 | 3 | 4);
    // `s0` to `s11` have the same numbers among the integer registers as `fs0` to `fs11` have among the float ones.
    is_constant || matches!(number % F0, 8 | 9 | 18..=27)
}

impl Activation {
    #[inline]
    pub fn innermost(pc: u64) -> Self {
        Self { pc, registers: None, role: Role::Running, caller_after_tail_call: None }
    }

    pub(super) fn outer(return_address: u64, registers: SavedRegisters) -> Self {
        Self {
            pc: return_address,
            registers: Some(Rc::new(registers)),
            role: Role::Calling,
            caller_after_tail_call: None,
        }
    }

    pub(super) fn in_role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    #[inline]
    pub(super) fn role(&self) -> Role {
        self.role
    }

    pub fn is_signal_trampoline(&self) -> bool {
        self.role == Role::SignalTrampoline
    }

    /// Makes the activation of a function that `caller` called, and that has since left by a tail call before `pc`.
    pub(super) fn left_by_tail_call(pc: u64, registers: SavedRegisters, caller: Self) -> Self {
        Self { caller_after_tail_call: Some(Rc::new(caller)), ..Self::outer(pc, registers) }
    }

    /// Returns the address at which the call goes on.
    pub fn pc(&self) -> u64 {
        self.pc
    }

    /// Returns the address by which to look up the call's line and scope. A return address may already belong to the
    /// next line, block or function, so it is looked up one byte before it.
    #[inline]
    pub fn lookup_pc(&self) -> u64 {
        if self.role == Role::Calling { self.pc.wrapping_sub(1) } else { self.pc }
    }

    #[inline]
    pub(super) fn is_innermost(&self) -> bool {
        self.registers.is_none()
    }

    pub(super) fn caller_after_tail_call(&self) -> Option<&Self> {
        self.caller_after_tail_call.as_deref()
    }

    /// Returns where the register with this DWARF number is. Vector registers and CSRs always count as live.
    #[inline]
    pub(super) fn saved(&self, number: u16) -> Saved {
        match &self.registers {
            None => Saved::Live,
            Some(_) if number == kscript_symbols::register::PC => Saved::Value(self.pc),
            Some(registers) => registers.get(usize::from(number)).copied().unwrap_or(Saved::Live),
        }
    }
}
