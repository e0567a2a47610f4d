//! Turns a block's instructions into steps. It cuts the block into stretches, makes selects of short branches, and
//! joins the instructions that are not translated into calls of their handlers.

use std::ops::Range;
use std::rc::Rc;

use kscript_isa::Opcode;

use super::ir::{HandlerCall, Instruction, Position, Screen, Step};
use super::lower::Lowering;
use super::screening;
use super::target::{Guest, Host};
use crate::interpreter::Op;
use crate::probe::scalar_registers;

pub fn of_block(ops: &Rc<[Op]>, guest: &Guest, host: &impl Host) -> Vec<Step> {
    let mut lowering = Lowering::new(guest, host);
    let selects: Vec<_> = (0..ops.len()).map(|index| lowering.select(&ops[index], ops.get(index + 1)?)).collect();
    let ends_stretch = |index: usize| matches!(ops[index].row.opcode, Opcode::Branch(_)) && selects[index].is_none();
    let position = |index: usize| {
        let last = (index..ops.len()).find(|&index| ends_stretch(index)).unwrap_or(ops.len() - 1);
        Position { pc: ops[index].pc, index: index as u8, prepaid: (last + 1 - index) as i32 }
    };
    let call = |indices: Range<usize>| {
        let is_shown = guest.screen.is_some() && !ops[indices.start].is_plain();
        HandlerCall::new(ops, position(indices.end - 1), indices, is_shown)
    };
    let step = |index, instruction, screen| Step { position: position(index), instruction, screen };
    let start_stretch = |index: usize| {
        let stretch = &ops[index..][..position(index).prepaid as usize];
        let registers = stretch.iter().map(scalar_registers).fold(0, |all, more| all | more);
        step(index, Instruction::StartStretch, guest.screen.map(|_| Screen::Registers(registers)))
    };

    let mut steps = vec![start_stretch(0)];
    let mut index = 0;
    while index < ops.len() {
        if let Some(select) = &selects[index] {
            steps.push(step(index, select.clone(), None));
            index += 2;
            continue;
        }
        let alone = call(index..index + 1);
        match lowering.lower(&ops[index], &alone) {
            Some(instruction) => {
                let screen = screening::of(&instruction, &ops[index], &alone, guest);
                steps.push(step(index, instruction, screen));
            }
            // What later instructions assume depends on the modes, so a call ends where they may change.
            None => match steps.last_mut().map(|step| &mut step.instruction) {
                Some(Instruction::CallHandlers(earlier))
                    if !earlier.changes_modes && earlier.is_shown == alone.is_shown && !guest.keeps_journal =>
                {
                    *earlier = call(earlier.indices.start..index + 1);
                }
                _ => steps.push(step(index, Instruction::CallHandlers(alone), None)),
            },
        }
        if ends_stretch(index) && index + 1 < ops.len() {
            steps.push(start_stretch(index + 1));
        }
        index += 1;
    }
    // A guess at `vl` gains nothing after the block's last vector instruction.
    for step in steps.iter_mut().rev().take_while(|step| !matches!(step.instruction, Instruction::Vector(_))) {
        if let Instruction::Configure(configure) = &mut step.instruction {
            configure.expected = None;
        }
    }
    steps
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jit::plan::testing::plan;

    /// The first instruction and the length of each stretch.
    fn stretches(words: &[u32]) -> Vec<(u8, i32)> {
        let starts = plan(words).steps.into_iter().filter(|step| matches!(step.instruction, Instruction::StartStretch));
        starts.map(|step| (step.position.index, step.position.prepaid)).collect()
    }

    #[test]
    fn a_branch_ends_a_stretch_unless_it_skips_one_cheap_instruction() {
        let block = |skipped| {
            [
                0x0005_0463, // beqz a0, 8
                skipped,
                0x0000_8067, // ret
            ]
        };
        assert_eq!(stretches(&block(0x0015_8593)), [(0, 3)], "addi a1, a1, 1");
        assert_eq!(stretches(&block(0x02c5_c5b3)), [(0, 1), (1, 2)], "div a1, a1, a2");
    }

    #[test]
    fn one_call_runs_neighbouring_handlers_up_to_a_change_of_modes() {
        let block = plan(&[
            0x0aa5_1533, // clmul a0, a0, a0
            0x0025_9073, // fsrm a1
            0x0aa5_2533, // clmulr a0, a0, a0
            0x0015_8593, // addi a1, a1, 1
            0x0aa5_3533, // clmulh a0, a0, a0
        ]);
        let calls = block.steps.iter().filter_map(|step| match &step.instruction {
            Instruction::CallHandlers(call) => Some((call.indices.clone(), call.uses_float_flags, call.charged)),
            _ => None,
        });
        assert_eq!(calls.collect::<Vec<_>>(), [(0..2, true, 5), (2..3, false, 5), (4..5, false, 5)]);
    }
}
