//! Names a core's scalar registers in one numbering, and reads them. It must not know any analysis.

use kscript_isa::abi::SP;
use kscript_isa::{Opcode, Operand};
use kscript_machine::Register;
use kscript_machine::observe::{Op, View};

/// An access less than this far above `sp` is taken to be to one of the function's own temporaries.
const TEMPORARIES: u64 = 4096;

/// An integer or float register, numbered so that one array can hold a fact about each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(usize);

impl Slot {
    /// The length of an array that has an element for every slot. It is a power of two, to spare bounds checks.
    pub const COUNT: usize = 128;
    /// The slot of an operand that is no scalar register. It is that of `x0`, which nothing writes.
    pub const ABSENT: Self = Self(0);
    /// The slot of a result that no scalar register receives. The decoder also gives this number for a write to `x0`.
    pub const DISCARD: Self = Self(32);
    const FIRST_FLOAT: usize = 64;

    /// Returns the slot of an integer register.
    #[inline(always)]
    pub fn x(register: u8) -> Self {
        Self(usize::from(register) % Self::FIRST_FLOAT)
    }

    /// Returns the slot of the register that a field of an instruction names.
    #[inline(always)]
    pub fn of(operand: Operand, register: u8) -> Self {
        match operand {
            Operand::X => Self::x(register),
            Operand::F => Self(Self::FIRST_FLOAT + usize::from(register) % 32),
            _ => Self::ABSENT,
        }
    }

    /// Returns the slot of a register that the debugger names. The pc and the CSRs have none, and get `DISCARD`.
    pub fn of_register(register: Register) -> Self {
        match register {
            Register::X(number) => Self::of(Operand::X, number),
            Register::F(number) => Self::of(Operand::F, number),
            _ => Self::DISCARD,
        }
    }

    /// Returns the slot that an instruction writes.
    #[inline(always)]
    pub fn rd(op: &Op) -> Self {
        match Self::of(op.row.form.rd, op.rd) {
            Self::ABSENT => Self::DISCARD,
            slot => slot,
        }
    }

    #[inline(always)]
    pub fn rs1(op: &Op) -> Self {
        Self::of(op.row.form.rs1, op.rs1)
    }

    #[inline(always)]
    pub fn rs2(op: &Op) -> Self {
        Self::of(op.row.form.rs2, op.rs2)
    }

    #[inline(always)]
    pub fn rs3(op: &Op) -> Self {
        Self::of(op.row.form.rs3, op.rs3())
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 % Self::COUNT
    }

    /// Returns the register's bit, as `scalar_registers` numbers them.
    #[inline(always)]
    pub fn bit(self) -> u64 {
        1 << (self.0 % 32 + if self.0 >= Self::FIRST_FLOAT { 32 } else { 0 })
    }

    /// Returns what the register holds.
    #[inline(always)]
    pub fn value(self, view: &View) -> u64 {
        match self.0.checked_sub(Self::FIRST_FLOAT) {
            Some(number) => view.f(number as u8),
            None => view.x(self.0 as u8),
        }
    }
}

/// Returns the integer register that a hook is taken to write when it answers for an instruction.
#[inline(always)]
pub fn hook_result_register(op: &Op) -> u8 {
    kscript_isa::field::rd(op.word)
}

/// Says whether an instruction's result goes to the stack pointer.
#[inline(always)]
pub fn writes_stack_pointer(op: &Op) -> bool {
    op.rd == SP && op.row.form.rd == Operand::X
}

/// Returns an integer register as an address or a size, without the sign extension that it has on RV32.
#[inline(always)]
pub fn unsigned(view: &View, register: u8) -> u64 {
    view.xlen().unsigned(view.x(register))
}

/// Returns the first few integer arguments of a function that is being entered, starting with the register `first`.
pub fn arguments<const COUNT: usize>(view: &View, first: u8) -> [u64; COUNT] {
    std::array::from_fn(|position| unsigned(view, first + position as u8))
}

/// Returns the address that a branch or a direct jump leads to.
#[inline(always)]
pub fn relative_target(view: &View) -> u64 {
    view.xlen().unsigned(view.op.pc.wrapping_add(view.op.immediate()))
}

/// Returns the address that a jump is about to go to.
#[inline(always)]
pub fn jump_target(view: &View) -> u64 {
    if view.op.row.opcode == Opcode::Jal { relative_target(view) } else { view.address() & !1 }
}

/// Says whether an address is close enough above `sp` to be one of the running function's temporaries.
#[inline(always)]
pub fn is_stack_temporary(view: &View, address: u64) -> bool {
    address.wrapping_sub(unsigned(view, SP)) < TEMPORARIES
}
