//! Interprets one block, and shows its instructions to a probe.

use super::block::Block;
use super::pause::{Pause, Sequel};
use crate::base::Time;
use crate::hart::Core;
use crate::memory::Memory;
use crate::probe::{Probe, Sight, Then};

/// Runs at most `budget` instructions of a block that starts at time `start`. Returns what follows from the last one,
/// and how many came before that.
#[inline(always)]
pub fn interpret(
    block: &Block,
    budget: u64,
    start: Time,
    core: &mut Core,
    memory: &mut Memory,
    probe: &mut impl Probe,
) -> (Sequel, u8) {
    let (ops, mut index) = (block.ops_within(budget), 0);
    loop {
        let (op, time) = (&ops[index], Time(start.0 + index as u64));
        let is_skipped = block.is_plain(index) && probe.skips_plain(time, block.plain_registers(index));
        let then = if is_skipped { Then::Run } else { probe.before(Sight { op, time, core, memory }) };
        // The handler runs on into the instructions after it that the probe need not see.
        let unseen = match then {
            Then::Pause => return (Sequel { pc: op.pc, retires: false, pause: Some(Pause::Noticed) }, op.index),
            Then::Run if probe.skips_plain(time, block.plain_registers(index + 1)) => block.plain_after(index),
            Then::Run | Then::RunAndShow => 0,
            Then::RunAndShowUnlessFinite => {
                probe.before_result(Sight { op, time, core, memory });
                0
            }
        };
        let step = (op.run)(core, memory, op, &ops[index + 1..ops.len().min(index + 1 + unseen)]);
        if then != Then::Run && step.is_ok() {
            probe.after(Sight { op, time, core, memory });
        }
        index = usize::from(core.exited_at.0) + 1;
        if step.is_err() || index == ops.len() {
            let last = &ops[index - 1];
            return (Sequel::of(step, last.pc, last.next_pc()), last.index);
        }
    }
}
