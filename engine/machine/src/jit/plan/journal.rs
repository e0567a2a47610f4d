//! Adds the steps that write the journal. In code that keeps one, each step stands for one instruction.

use kscript_isa::abi::SP;

use super::ir::{HandlerCall, Instruction, Journal, Note, Region, Step};
use super::region::SourceBlock;
use crate::probe::{Noted, NotedResult, Stretch};

/// Has a region keep a journal. Its stretches get their numbers by being added to `stretches`.
pub fn add_journal(region: &mut Region, sources: &[SourceBlock], stretches: &mut Vec<Stretch>) {
    for (block, source) in region.blocks.iter_mut().zip(sources) {
        // The words of the present stretch that no step has written yet.
        let mut unwritten = 0;
        for step in std::mem::take(&mut block.steps) {
            let position = step.position;
            let journal = |action| Step { position, instruction: Instruction::Journal(action), screen: None };
            if matches!(step.instruction, Instruction::StartStretch) {
                let stretch = Stretch::new(&source.ops, position.index..position.index + position.prepaid as u8);
                unwritten = stretch.words();
                block.steps.extend((position.index == 0).then(|| journal(Journal::StopIfFull)));
                block.steps.extend([step, journal(Journal::Begin { number: stretches.len(), words: unwritten })]);
                stretches.push(stretch);
                continue;
            }
            let index = usize::from(position.index);
            let (op, noted) = (&source.ops[index], Noted::of(&source.ops[index]));
            let mut write = |note| {
                unwritten -= 1;
                journal(Journal::Write { note, from_end: unwritten + 1 })
            };
            let offset = if op.row.is_vector() { 0 } else { op.immediate };
            block.steps.extend(noted.address.then(|| write(Note::Address { base: op.rs1, offset })));
            block.steps.extend(noted.configuration.then(|| write(Note::Configuration)));
            if noted.is_previewed {
                let call = HandlerCall::new(&source.ops, position, index..index + 1, false);
                block.steps.push(journal(Journal::Preview(call)));
            }
            block.steps.push(step);
            block.steps.extend(noted.result.map(|result| match result {
                NotedResult::StackPointer => write(Note::Address { base: SP, offset: 0 }),
                NotedResult::VectorLength => write(Note::VectorLength),
            }));
        }
    }
}
