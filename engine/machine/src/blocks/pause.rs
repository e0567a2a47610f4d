//! Why a run of blocks pauses, and how the end of a block leads to that.

use crate::base::Fault;
use crate::interpreter::{Exit, Step};

/// Why a run returned. The core's pc is at its next instruction.
pub(crate) enum Pause {
    /// The budget is spent.
    Spent,
    Breakpoint,
    /// The instruction at this address retired, and touched a watch or decoded code.
    Attention(u64),
    /// The machine must serve the next instruction.
    Call,
    Fault(Box<Fault>),
    /// The probe asked for the pause.
    Noticed,
}

/// What follows from the last instruction that ran in a block.
pub struct Sequel {
    /// The address of the next instruction.
    pub pc: u64,
    /// Whether the last instruction retired.
    pub retires: bool,
    pub pause: Option<Pause>,
}

impl Sequel {
    /// Takes the result of the handler of the instruction at `pc`, which `next_pc` follows.
    #[inline(always)]
    pub fn of(step: Step, pc: u64, next_pc: u64) -> Self {
        match step {
            Err(Exit::Jump(target)) => Self { pc: target, retires: true, pause: None },
            other => Self::of_any(other, pc, next_pc),
        }
    }

    /// This is out of line so that the run loops test only for a jump, which is how most blocks end.
    #[inline(never)]
    fn of_any(step: Step, pc: u64, next_pc: u64) -> Self {
        match step {
            Ok(()) => Self { pc: next_pc, retires: true, pause: None },
            Err(Exit::Jump(target)) => Self { pc: target, retires: true, pause: None },
            Err(Exit::Attention) => Self { pc: next_pc, retires: true, pause: Some(Pause::Attention(pc)) },
            Err(Exit::Call) => Self { pc, retires: false, pause: Some(Pause::Call) },
            Err(Exit::Fault(fault)) => Self { pc, retires: false, pause: Some(Pause::Fault(fault)) },
        }
    }
}
