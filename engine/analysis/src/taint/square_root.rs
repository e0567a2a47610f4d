//! Recognises the branch that compilers put around an inlined `sqrt`.
//!
//! That branch only chooses between `fsqrt` and the library's square root, which gives the same result and sets `errno`
//! too. So it is no use of an undefined operand. GCC branches to one or the other, and clang runs `fsqrt` first. This
//! module must not know how other branches are checked.

use kscript_isa::opcode::Integer;
use kscript_isa::{Opcode, decode};
use kscript_machine::observe::View;

use crate::guest::opcodes::is_square_root;
use crate::guest::registers::relative_target;
use crate::program::{Program, Role};

/// At most this many instructions lie between the parts of an inlined square root.
const NEARBY: u64 = 12;

/// A way to take a square root.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Root {
    Instruction,
    Call,
}

/// What one core must remember to recognise the branch.
#[derive(Clone, Default)]
pub struct SquareRootGuard {
    /// How many instructions the core had run when it last took the square root of an undefined value.
    latest_undefined_root: Option<u64>,
}

impl SquareRootGuard {
    /// Notes a float instruction that has an undefined operand.
    pub(super) fn note_undefined_operand(&mut self, view: &View) {
        if is_square_root(view.op.row) {
            self.latest_undefined_root = Some(view.retired());
        }
    }

    /// Says whether a branch only chooses between the two ways to take a square root.
    #[cold]
    pub fn is_guard(&self, view: &View, program: &Program) -> bool {
        let arms = [relative_target(view), view.op.next_pc()].map(|start| first_root(view, start, program));
        let has_just_run = self.latest_undefined_root.is_some_and(|then| view.retired().wrapping_sub(then) <= NEARBY);
        arms.contains(&Some(Root::Call)) && (has_just_run || arms.contains(&Some(Root::Instruction)))
    }
}

/// Returns the square root that the code at `pc` soon comes to, before any branch or other call.
fn first_root(view: &View, mut pc: u64, program: &Program) -> Option<Root> {
    // A far call is an `auipc`, which gives this base, and then a `jalr`.
    let mut far_base = None;
    for _ in 0..NEARBY {
        let next = decode(view.xlen(), view.peek(pc, 4)? as u32)?;
        let offset_from = |base: u64| view.xlen().unsigned(base.wrapping_add_signed(next.immediate.into()));
        let target = match next.row.opcode {
            _ if is_square_root(next.row) => return Some(Root::Instruction),
            Opcode::Branch(_) => return None,
            Opcode::Jal => offset_from(pc),
            Opcode::Jalr => offset_from(far_base?),
            other => {
                far_base = (other == Opcode::Integer(Integer::Auipc)).then(|| offset_from(pc));
                pc = pc.wrapping_add(next.length.into());
                continue;
            }
        };
        match program.role_at(target) {
            Some(Role::Arithmetic(routine)) if routine.is_square_root => return Some(Root::Call),
            _ if next.linkage().calls.is_some() => return None,
            _ => pc = target,
        }
    }
    None
}
