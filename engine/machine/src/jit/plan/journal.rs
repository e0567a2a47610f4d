//! Adds the steps that write the journal. In code that keeps one, each step stands for one instruction.

use kscript_isa::abi::SP;

use super::ir::{HandlerCall, Instruction, Journal, Note, Region, Step};
use super::region::SourceBlock;
use crate::probe::{Heading, Noted, NotedResult, Stretch};

/// Has a region keep a journal. Its stretches get their numbers by being added to `stretches`.
pub fn add_journal(region: &mut Region, sources: &[SourceBlock], stretches: &mut Vec<Stretch>) {
    for (block, source) in region.blocks.iter_mut().zip(sources) {
        // The words of the present stretch that no step has written yet.
        let mut unwritten = 0;
        let (mut heading, mut scalar_accesses) = (Heading::default(), 0);
        for step in std::mem::take(&mut block.steps) {
            let position = step.position;
            let journal = |action| Step { position, instruction: Instruction::Journal(action), screen: None };
            if matches!(step.instruction, Instruction::StartStretch) {
                let stretch = Stretch::new(&source.ops, position.index..position.index + position.prepaid as u8);
                unwritten = stretch.ops().iter().map(|op| Noted::of(op).words()).sum();
                (heading, scalar_accesses) = (Heading::new(stretches.len(), unwritten), 0);
                block.steps.extend((position.index == 0).then(|| journal(Journal::StopIfFull)));
                block.steps.extend([step, journal(Journal::Begin(heading))]);
                stretches.push(stretch);
                continue;
            }
            let index = usize::from(position.index);
            let (op, noted) = (&source.ops[index], Noted::of(&source.ops[index]));
            if noted.address && !op.row.is_vector() {
                let (base, offset, bit) = (op.rs1, op.immediate, Heading::SPECIAL_BIT.min(scalar_accesses));
                block.steps.push(journal(Journal::WriteAccess { base, offset, from_end: unwritten, heading, bit }));
                (unwritten, scalar_accesses) = (unwritten - 1, scalar_accesses + 1);
            }
            let mut write = |note| {
                unwritten -= 1;
                journal(Journal::Write { note, from_end: unwritten + 1 })
            };
            block.steps.extend((noted.address && op.row.is_vector()).then(|| write(Note::Address(op.rs1))));
            block.steps.extend(noted.configuration.then(|| write(Note::Configuration)));
            if noted.is_previewed {
                let call = HandlerCall::new(&source.ops, position, index..index + 1, false);
                block.steps.push(journal(Journal::Preview(call)));
            }
            block.steps.push(step);
            block.steps.extend(noted.result.map(|result| match result {
                NotedResult::StackPointer => write(Note::Address(SP)),
                NotedResult::VectorLength => write(Note::VectorLength),
            }));
        }
    }
}
